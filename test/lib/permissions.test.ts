import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CfnParameter, NestedStack } from 'aws-cdk-lib';
import { PermissionsBoundary, Stack, Tags, aws_ec2 as ec2, aws_iam as iam, aws_logs as logs } from 'aws-cdk-lib';
import * as nag from 'cdk-nag';
import { EniJanitor, EniJanitorProvider, Leftover } from 'eni-janitor';
import { addFunction, importVpc, createApp, getOnlyResource, POLICY, getStatements } from './support.ts';

const READING = [
  'cloudformation:DescribeStackEvents',
  'cloudformation:DescribeStacks',
  'cloudformation:GetTemplate',
  'cloudformation:ListStackResources',
  'ec2:DescribeInstances',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSecurityGroupRules',
  'ec2:DescribeSecurityGroups',
  'ec2:DescribeSubnets',
  'ec2:DescribeVpcEndpoints',
  'lambda:GetAccountSettings',
  'lambda:ListFunctions',
];
const RUNNING = ['lambda:InvokeFunction', 'logs:CreateLogStream', 'logs:PutLogEvents'];
const REMOVING = ['ec2:DeleteNetworkInterface', 'ec2:DetachNetworkInterface'];
const EVERY_OPTION = { alsoRemove: Object.values(Leftover) };

function createStack(propsFor = {}, stackProps = {}) {
  const stack = new Stack(createApp(), 'Service', stackProps);
  new EniJanitor(stack, importVpc(stack, 'vpc-0aa1'), typeof propsFor === 'function' ? propsFor(stack) : propsFor);
  return stack;
}
const buildHandlerVpcProps = (stack) => ({
  vpc: importVpc(stack, 'vpc-0cc3', 'Tools'),
  securityGroups: [ec2.SecurityGroup.fromSecurityGroupId(stack, 'Group', 'sg-0bb2')],
});
const getActions = (stack) => [...new Set(getStatements(stack).flatMap(({ Action }) => Action))].sort();

describe('the role', () => {
  test.each([
    [[], []],
    [[Leftover.GUARDDUTY], ['ec2:DeleteSecurityGroup', 'ec2:DeleteVpcEndpoints', 'ec2:ModifyVpcEndpoint']],
    [
      [Leftover.SERVICE_SECURITY_GROUPS],
      ['ec2:DeleteSecurityGroup', 'ec2:RevokeSecurityGroupEgress', 'ec2:RevokeSecurityGroupIngress'],
    ],
    [[Leftover.SERVICE_INTERFACES], []],
  ])('with alsoRemove %j gains %j, and has no AWS managed policy', (alsoRemove, added) => {
    const stack = createStack({ alsoRemove });

    expect(getActions(stack)).toEqual([...READING, ...RUNNING, ...REMOVING, ...added].sort());
    expect(getOnlyResource(stack, 'AWS::IAM::Role').Properties.ManagedPolicyArns).toBeUndefined();
  });

  test('has no mutating action in a dry run, whatever the other props', () => {
    expect(getActions(createStack({ dryRun: true, wholeVpc: true, ...EVERY_OPTION }))).toEqual(
      [...READING, ...RUNNING].sort(),
    );
  });

  test('restricts mutating actions to the VPC, except where IAM has no ec2:Vpc key', () => {
    const unlimited = getStatements(createStack(EVERY_OPTION))
      .filter(({ Action }) => [Action].flat().some((action) => ![...READING, ...RUNNING].includes(action)))
      .filter(({ Condition }) => !JSON.stringify(Condition?.ArnLike?.['ec2:Vpc'] ?? '').includes(':vpc/vpc-0aa1"'));

    expect(Object.fromEntries(unlimited.map(({ Sid, Condition }) => [Sid, Condition]))).toEqual({
      DetachFromLambdasInstance: { StringNotEquals: { 'aws:ResourceAccount': { Ref: 'AWS::AccountId' } } },
      RemoveGuardDutyEndpoint: { StringEquals: { 'aws:ResourceTag/GuardDutyManaged': 'true' } },
    });
  });

  test('has no action that docs/permissions.md leaves out', () => {
    const page = readFileSync(join(__dirname, '../../docs/permissions.md'), 'utf8');
    const actions = getActions(createStack((stack) => ({ ...EVERY_OPTION, handler: buildHandlerVpcProps(stack) })));

    expect(actions.filter((action) => !page.includes(`\`${action}\``))).toEqual([]);
  });
});

describe("cdk-nag's packs", () => {
  const PACKS = ['AwsSolutions', 'HIPAASecurity', 'NIST80053R4', 'NIST80053R5', 'PCIDSS321', 'Serverless'];
  const getViolatedRules = (stack) => {
    stack.node.root.synth();
    const violations = PACKS.flatMap((pack) => new nag[`${pack}Checks`]().validateScope(stack).violations);
    return violations.map(({ ruleName }) => ruleName);
  };

  test.each([
    ['the defaults', {}],
    ['every option', EVERY_OPTION],
    ['tracing', { handler: { tracing: 'Active' } }],
    ['a handler in a VPC', (stack) => ({ handler: buildHandlerVpcProps(stack) })],
    ['a given role', (stack) => ({ handler: { role: iam.Role.fromRoleName(stack, 'Role', 'central') } })],
    [
      'a given role and a handler in a VPC',
      (stack) => ({
        handler: { ...buildHandlerVpcProps(stack), role: iam.Role.fromRoleName(stack, 'Role', 'central') },
      }),
    ],
    [
      'a log group given by name',
      (stack) => ({ handler: { logGroup: logs.LogGroup.fromLogGroupName(stack, 'Logs', 'previews') } }),
    ],
  ])('pass with %s', (_, props) => {
    expect(getViolatedRules(createStack(props))).toEqual([]);
  });

  test('pass with a shared provider, and with a janitor that protect puts in a nested stack', () => {
    const stack = new Stack(createApp(), 'Platform');
    new EniJanitorProvider(stack, 'Provider', EVERY_OPTION);
    const nested = new NestedStack(stack, 'Nested');
    new ec2.CfnSubnet(nested, 'Subnet', { vpcId: new CfnParameter(nested, 'VpcId').valueAsString });
    EniJanitor.protect(stack);

    expect(getViolatedRules(stack)).toEqual([]);
    expect(getOnlyResource(nested, POLICY)).toBeDefined();
  });

  test("leave only the app's own suppressions in the template", () => {
    const stack = createStack();
    const own = { rules_to_suppress: [{ id: 'Own-Rule', reason: 'It is the rule of the app.' }] };
    stack.node.findChild('EniJanitorHandler').node.findChild('Role').node.defaultChild.addMetadata('cdk_nag', own);

    expect(getOnlyResource(stack, 'AWS::IAM::Role').Metadata).toEqual({ cdk_nag: own });
    expect(getOnlyResource(stack, 'AWS::Lambda::Function').Metadata).toBeUndefined();
  });

  test("still catch the app's own wildcards", () => {
    const stack = createStack();
    addFunction(stack, 'Worker', { initialPolicy: [new iam.PolicyStatement({ actions: ['s3:*'], resources: ['*'] })] });

    expect(getViolatedRules(stack)).toContain('AwsSolutions-IAM5[Resource::*]');
  });
});

test("the app's permissions boundary and tags reach the handler", () => {
  const boundary = 'arn:aws:iam::111122223333:policy/boundary';
  const stack = createStack({}, { permissionsBoundary: PermissionsBoundary.fromArn(boundary) });
  Tags.of(stack.node.root).add('team', 'payments');

  expect(getOnlyResource(stack, 'AWS::IAM::Role').Properties.PermissionsBoundary).toBe(boundary);
  for (const type of ['AWS::IAM::Role', 'AWS::Lambda::Function', 'AWS::Logs::LogGroup']) {
    expect(getOnlyResource(stack, type).Properties.Tags).toEqual([{ Key: 'team', Value: 'payments' }]);
  }
});
