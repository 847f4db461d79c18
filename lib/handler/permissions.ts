// The handler's IAM statements. docs/permissions.md gives the reason for each action.
import { Aws, Fn, Token, aws_lambda as lambda } from 'aws-cdk-lib';
import { GUARDDUTY_TAG } from '../../core/contract.ts';
import type { OptIn } from '../../core/contract.ts';
import { asJsonObject } from '../../core/template/values.ts';
import type { EniJanitorHandlerProps } from '../props.ts';

export interface Statement {
  readonly Sid: string;
  readonly Effect: 'Allow' | 'Deny';
  readonly Action: string[];
  readonly Resource: string | string[];
  readonly Condition?: Record<string, Record<string, string | string[]>>;
}

const buildStatement = (
  Sid: string,
  Action: string[],
  Resource: string,
  Condition?: Statement['Condition'],
): Statement => ({
  Sid,
  Effect: 'Allow',
  Action,
  Resource,
  ...(Condition && { Condition }),
});

/** The account defaults to `*`, because a shared VPC belongs to another account. */
const buildEc2Arn = (resource: string, account = '*'): string =>
  `arn:${Aws.PARTITION}:ec2:${Aws.REGION}:${account}:${resource}`;
const buildAccountArn = (type: string): string => buildEc2Arn(`${type}/*`, Aws.ACCOUNT_ID);
export const buildStackArn = (pattern: string): string =>
  `arn:${Aws.PARTITION}:cloudformation:${Aws.REGION}:${Aws.ACCOUNT_ID}:stack/${pattern}`;
const buildVpcCondition = (vpcId: string): Statement['Condition'] => ({
  ArnLike: { 'ec2:Vpc': buildEc2Arn(`vpc/${vpcId}`) },
});
const GUARDDUTY_TAGGED = { StringEquals: { [`aws:ResourceTag/${GUARDDUTY_TAG}`]: 'true' } };

const READ_STATEMENTS = [
  buildStatement(
    'SeeWhoHoldsTheNetwork',
    [
      'ec2:DescribeInstances',
      'ec2:DescribeNetworkInterfaces',
      'ec2:DescribeSecurityGroupRules',
      'ec2:DescribeSecurityGroups',
      'ec2:DescribeSubnets',
      'ec2:DescribeVpcEndpoints',
      'lambda:GetAccountSettings',
      'lambda:ListFunctions',
    ],
    '*',
  ),
  buildStatement(
    'SeeWhatIsBeingDeleted',
    [
      'cloudformation:DescribeStackEvents',
      'cloudformation:DescribeStacks',
      'cloudformation:GetTemplate',
      'cloudformation:ListStackResources',
    ],
    buildStackArn('*'),
  ),
];

export const buildContinuationStatement = (functionArn: string): Statement =>
  buildStatement('HandOffBeforeTheTimeLimit', ['lambda:InvokeFunction'], functionArn);

const buildEniStatements = (condition: Statement['Condition']): Statement[] => [
  buildStatement(
    'RemoveOrphans',
    ['ec2:DeleteNetworkInterface', 'ec2:DetachNetworkInterface'],
    buildAccountArn('network-interface'),
    condition,
  ),
  // IAM also authorizes a detach against the instance, which belongs to Lambda and has no ec2:Vpc key.
  buildStatement('DetachFromLambdasInstance', ['ec2:DetachNetworkInterface'], buildEc2Arn('instance/*'), {
    StringNotEquals: { 'aws:ResourceAccount': Aws.ACCOUNT_ID },
  }),
];

export const OPT_IN_STATEMENTS: Record<OptIn, (vpcId: string) => Statement[]> = {
  GUARDDUTY: (vpcId) => [
    // A VPC endpoint has no ec2:Vpc key.
    buildStatement(
      'RemoveGuardDutyEndpoint',
      ['ec2:DeleteVpcEndpoints', 'ec2:ModifyVpcEndpoint'],
      buildAccountArn('vpc-endpoint'),
      GUARDDUTY_TAGGED,
    ),
    buildStatement(
      'TakeSubnetOffEndpoint',
      ['ec2:ModifyVpcEndpoint'],
      buildEc2Arn('subnet/*'),
      buildVpcCondition(vpcId),
    ),
    buildStatement('RemoveGuardDutyGroup', ['ec2:DeleteSecurityGroup'], buildAccountArn('security-group'), {
      ...buildVpcCondition(vpcId),
      ...GUARDDUTY_TAGGED,
    }),
  ],
  SERVICE_SECURITY_GROUPS: (vpcId) => [
    buildStatement(
      'RemoveServiceGroups',
      ['ec2:DeleteSecurityGroup', 'ec2:RevokeSecurityGroupEgress', 'ec2:RevokeSecurityGroupIngress'],
      buildAccountArn('security-group'),
      buildVpcCondition(vpcId),
    ),
  ],
  // ec2:DeleteNetworkInterface is already allowed, and IAM has no condition key for an ENI's owner.
  SERVICE_INTERFACES: () => [],
};

/** A `vpcId` of `*` matches every VPC. */
export const buildVpcStatements = (vpcId: string, alsoRemove: OptIn[] = []): Statement[] => [
  ...buildEniStatements(buildVpcCondition(vpcId)),
  ...[...new Set(alsoRemove)].flatMap((optIn) => OPT_IN_STATEMENTS[optIn](vpcId)),
];

/** `subnetIds` is a list, or an expression that returns one. */
export function buildSubnetStatements(subnetIds: unknown): Statement[] {
  // Only Fn::Join can prefix each item of a deploy-time list, and its delimiter must be a literal string.
  const prefix = 'arn:*:ec2:*:*:subnet/';
  const isPlainList = Array.isArray(subnetIds) && !subnetIds.some((id) => asJsonObject(id)['Fn::If']);
  const arns = isPlainList
    ? subnetIds.map((id) => buildEc2Arn(`subnet/${Token.asString(id)}`))
    : Fn.split(',', prefix + Token.asString({ 'Fn::Join': [`,${prefix}`, subnetIds] }));
  return buildEniStatements({ ArnLike: { 'ec2:Subnet': arns } });
}

/**
 * The permissions that Lambda needs to run a function in a VPC. The condition withholds them from the function's code.
 */
const VPC_ACCESS = buildStatement(
  'LetLambdaJoinTheVpc',
  [
    'ec2:AssignPrivateIpAddresses',
    'ec2:CreateNetworkInterface',
    'ec2:DeleteNetworkInterface',
    'ec2:DescribeNetworkInterfaces',
    'ec2:DescribeSubnets',
    'ec2:UnassignPrivateIpAddresses',
  ],
  '*',
  { Null: { 'lambda:SourceFunctionArn': 'true' } },
);

/**
 * The statements that do not depend on a network. A role has them once, because IAM limits the size of its policies.
 */
export function buildRuntimeStatements(
  logGroupArn: string,
  { vpc, role, tracing = lambda.Tracing.DISABLED, deadLetterQueue }: EniJanitorHandlerProps,
): Statement[] {
  const statements = [
    buildStatement('WriteLogs', ['logs:CreateLogStream', 'logs:PutLogEvents'], logGroupArn),
    ...READ_STATEMENTS,
  ];
  if (vpc) statements.push(VPC_ACCESS);
  // The CDK adds these two statements itself unless the role is passed in.
  if (role && tracing !== lambda.Tracing.DISABLED) {
    statements.push(buildStatement('WriteTraces', ['xray:PutTelemetryRecords', 'xray:PutTraceSegments'], '*'));
  }
  if (role && deadLetterQueue)
    statements.push(buildStatement('WriteDeadLetters', ['sqs:SendMessage'], deadLetterQueue.queueArn));
  return statements;
}
