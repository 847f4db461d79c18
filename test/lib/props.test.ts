import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CfnParameter, Duration, Fn, Stack, aws_sqs as sqs } from 'aws-cdk-lib';
import { aws_ec2 as ec2, aws_iam as iam, aws_kms as kms, aws_lambda as lambda, aws_logs as logs } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { EniJanitor } from 'eni-janitor';
import { simulateDeletion } from 'eni-janitor/testing';
import { addFunction, addUsedGroup, importVpc, createApp, PROVIDER_ARN, createStackWithVpc } from './support.ts';
import {
  GUARD,
  getDependencyNames,
  JANITOR,
  getResourceNames,
  getOnlyResource,
  findResources,
  getStatements,
  getPolicies,
} from './support.ts';

const FUNCTION = 'AWS::Lambda::Function';
const ROLE_ARN = 'arn:aws:iam::111122223333:role/central';
const addRole = (stack) => new iam.Role(stack, 'Role', { assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com') });
const buildHandlerVpcProps = (stack, vpcId) => ({
  vpc: importVpc(stack, vpcId, 'Tools'),
  securityGroups: [ec2.SecurityGroup.fromSecurityGroupId(stack, 'ToolsGroup', 'sg-0bb2')],
});

describe('invalid input fails synthesis with a remediation', () => {
  const createImportingStack = () => {
    const stack = new Stack(createApp(), 'Service');
    return { stack, vpc: importVpc(stack, Fn.importValue('vpc')) };
  };

  test.each(
    [
      [() => ({ dryrun: true }), 'there is no prop dryrun. Did you mean dryRun?'],
      [() => ({ dry_run: true }), 'there is no prop dry_run. Did you mean dryRun?'],
      [() => ({ dyrRun: true }), 'there is no prop dyrRun. Did you mean dryRun?'],
      [() => ({ groupGuard: false }), 'Did you mean groupGuards?'],
      [() => ({ dry: true }), 'there is no prop dry. Did you mean dryRun?'],
      [() => ({ enabled: false }), 'there is no prop enabled. Use one of id, onBlocked,'],
      [() => ({ handler: { dryRun: true } }), 'there is no prop handler.dryRun. Use one of role,'],
      [() => ({ 'a\nb': 1 }), 'there is no prop "a\\nb".'],
      [() => ({ handler: false }), 'handler must be an object of settings'],
      [() => 'dryRun', 'props must be an object of settings'],
      [() => ({ id: '' }), 'id must be a string that is not empty'],
      [() => ({ id: 'EniJanitorHandler' }), 'the id EniJanitorHandler is reserved for the handler'],
      [() => ({ onBlocked: 'fail' }), 'onBlocked must be OnBlocked.FAIL or OnBlocked.CONTINUE'],
      [() => ({ dryRun: 'false' }), 'dryRun must be true or false'],
      [() => ({ wholeVpc: 1 }), 'wholeVpc must be true or false'],
      [() => ({ groupGuards: 'no' }), 'groupGuards must be true or false'],
      [() => ({ alsoRemove: ['RDS'] }), 'alsoRemove must be a list of Leftover.GUARDDUTY'],
      [() => ({ patience: 25 }), 'such as Duration.minutes(25)'],
      [
        (stack) => ({ patience: Duration.minutes(new CfnParameter(stack, 'P', { type: 'Number' }).valueAsNumber) }),
        'fixed',
      ],
      [() => ({ patience: Duration.seconds(59) }), 'patience must be from 1 to 55 minutes'],
      [() => ({ patience: Duration.hours(1) }), 'To never fail, set onBlocked: OnBlocked.CONTINUE'],
      [() => ({ serviceToken: 'eni-janitor-service-token' }), "such as Fn.importValue('eni-janitor-service-token')"],
      [() => ({ serviceToken: PROVIDER_ARN, handler: {} }), 'Remove one of serviceToken and handler'],
      [() => ({ handler: { memorysize: 512 } }), 'Did you mean handler.memorySize?'],
      [() => ({ handler: { memorySize: 128 } }), 'handler.memorySize must be a whole number of megabytes from 256'],
      [() => ({ handler: { tracing: true } }), 'handler.tracing must be Tracing.ACTIVE'],
      [() => ({ handler: { deadLetterQueue: 'arn' } }), 'handler.deadLetterQueue must be a queue'],
      [() => ({ handler: { runtime: lambda.Runtime.NODEJS_24_X } }), 'handler.runtime must be Node.js 26 or later'],
      [() => ({ handler: { runtime: lambda.Runtime.PYTHON_3_13 } }), 'such as nodejs26.x'],
      [() => ({ handler: { vpcSubnets: {} } }), 'need handler.vpc'],
      [(stack) => ({ handler: { vpc: importVpc(stack, 'vpc-0cc3', 'Tools') } }), 'needs handler.securityGroups'],
      [
        (stack) => ({ handler: { logGroup: new logs.LogGroup(stack, 'Logs'), logRetention: 7 } }),
        'Set them on your handler.logGroup',
      ],
    ].map(([props, message]) => ({ props, message })),
  )('$message', ({ props, message }) => {
    const { stack, vpc } = createImportingStack();

    expect(() => new EniJanitor(stack, vpc, props(stack))).toThrow(message);
  });

  test('an id where the VPC belongs', () => {
    const { stack, vpc } = createImportingStack();

    expect(() => new EniJanitor(stack, 'Janitor', { vpc })).toThrow('pass the VPC second: new EniJanitor(this, vpc)');
  });

  test('a raw VPC, which the message says how to wrap', () => {
    const stack = new Stack(createApp(), 'Raw');
    const cfnVpc = new ec2.CfnVPC(stack, 'Vpc');

    expect(() => new EniJanitor(stack, cfnVpc)).toThrow('wrap the CfnVPC: ec2.Vpc.fromVpcAttributes(');
    const attributes = { vpcId: cfnVpc.ref, availabilityZones: stack.availabilityZones };
    new EniJanitor(stack, ec2.Vpc.fromVpcAttributes(stack, 'Wrapped', attributes));
    expect(getOnlyResource(stack, JANITOR).Properties.VpcId).toEqual({ Ref: 'Vpc' });
  });

  test('a second janitor for one VPC, or with other settings for the handler', () => {
    const { stack, vpc } = createImportingStack();
    new EniJanitor(stack, vpc);
    const other = importVpc(stack, 'vpc-0cc3', 'Other');

    expect(() => new EniJanitor(stack, vpc)).toThrow('One janitor for each VPC is enough');
    expect(() => new EniJanitor(stack, other, { handler: { logRetention: 7 } })).toThrow('to the first of them only');
  });

  test("a janitor for the VPC that an earlier janitor's handler runs in", () => {
    const { stack, vpc } = createImportingStack();
    const handler = buildHandlerVpcProps(stack, 'vpc-0cc3');
    new EniJanitor(stack, vpc, { handler });
    new EniJanitor(stack, handler.vpc);

    expect(() => stack.node.root.synth()).toThrow('Give handler.vpc another VPC');
  });

  test('a handler in the VPC that it cleans, however that is imported', () => {
    const { stack, vpc } = createImportingStack();
    new EniJanitor(stack, vpc, { handler: buildHandlerVpcProps(stack, Fn.importValue('vpc')) });

    expect(() => stack.node.root.synth()).toThrow('Give handler.vpc another VPC');
  });
});

test('the function, role and log group are there for alarms and grants, unless serviceToken is set', () => {
  const { stack, vpc } = createStackWithVpc();
  const { handlerFunction, role, logGroup } = new EniJanitor(stack, vpc);
  const shared = new EniJanitor(stack, importVpc(stack, 'vpc-0aa1'), { serviceToken: PROVIDER_ARN });
  handlerFunction.metricErrors().createAlarm(stack, 'Errors', { threshold: 1, evaluationPeriods: 1 });

  const { Role, LoggingConfig } = getOnlyResource(stack, FUNCTION).Properties;
  expect(stack.resolve([role.roleArn, logGroup.logGroupName])).toEqual([Role, LoggingConfig.LogGroup]);
  expect(getOnlyResource(stack, 'AWS::CloudWatch::Alarm').Properties.Dimensions).toEqual([
    { Name: 'FunctionName', Value: { Ref: Object.keys(findResources(stack, FUNCTION))[0] } },
  ]);
  expect([shared.handlerFunction, shared.role, shared.logGroup]).toEqual([undefined, undefined, undefined]);
});

test('with serviceToken, the stack has no asset, role, function or log group for the janitor', () => {
  const stack = new Stack(createApp(), 'Service');
  const vpc = importVpc(stack, 'vpc-0aa1');
  new EniJanitor(stack, vpc, { serviceToken: PROVIDER_ARN });
  addUsedGroup(stack, 'Group', vpc);

  const types = Object.values(Template.fromStack(stack).toJSON().Resources).map(({ Type }) => Type);
  expect(types).toEqual([JANITOR, 'AWS::EC2::SecurityGroup', GUARD, 'AWS::IAM::Role', FUNCTION, 'AWS::Logs::LogGroup']);
  expect(getOnlyResource(stack, GUARD).Properties.ServiceToken).toBe(PROVIDER_ARN);
});

describe('the handler', () => {
  test('runs outside any VPC, and retains its log group for a month after the stack is deleted', () => {
    const { stack, vpc } = createStackWithVpc();
    new EniJanitor(stack, vpc);

    expect(getOnlyResource(stack, FUNCTION).Properties.VpcConfig).toBeUndefined();
    expect(getOnlyResource(stack, FUNCTION).Properties.MemorySize).toBe(512);
    expect(getOnlyResource(stack, 'AWS::Logs::LogGroup')).toMatchObject({
      DeletionPolicy: 'Retain',
      Properties: { RetentionInDays: 30 },
    });
  });

  test('takes a runtime, an architecture, and a retention and a key for its log', () => {
    const { stack, vpc } = createStackWithVpc();
    const keyArn = 'arn:aws:kms:us-east-1:111122223333:key/logs';
    const handler = {
      runtime: lambda.Runtime.NODEJS_26_X,
      architecture: lambda.Architecture.ARM_64,
      logRetention: logs.RetentionDays.ONE_WEEK,
      encryptionKey: kms.Key.fromKeyArn(stack, 'Key', keyArn),
    };
    new EniJanitor(stack, vpc, { handler });

    expect(getOnlyResource(stack, FUNCTION).Properties).toMatchObject({
      Runtime: 'nodejs26.x',
      Architectures: ['arm64'],
    });
    expect(getOnlyResource(stack, 'AWS::Logs::LogGroup').Properties).toEqual({ RetentionInDays: 7, KmsKeyId: keyArn });
  });

  test.each([
    ['its own role', () => undefined],
    ['a given role', (stack) => iam.Role.fromRoleName(stack, 'Role', 'central')],
  ])('takes tracing and a dead-letter queue, and %s may use them', (_, roleFor) => {
    const { stack, vpc } = createStackWithVpc();
    const TargetArn = 'arn:aws:sqs:us-east-1:111122223333:dead-letters';
    const deadLetterQueue = sqs.Queue.fromQueueArn(stack, 'Queue', TargetArn);
    new EniJanitor(stack, vpc, { handler: { role: roleFor(stack), tracing: lambda.Tracing.ACTIVE, deadLetterQueue } });

    expect(getOnlyResource(stack, FUNCTION).Properties).toMatchObject({
      TracingConfig: { Mode: 'Active' },
      DeadLetterConfig: { TargetArn },
    });
    expect(getStatements(stack).flatMap(({ Action }) => Action)).toEqual(
      expect.arrayContaining(['sqs:SendMessage', 'xray:PutTraceSegments']),
    );
  });

  test('writes to a given log group, and makes none', () => {
    const { stack, vpc } = createStackWithVpc();
    new EniJanitor(stack, vpc, { handler: { logGroup: logs.LogGroup.fromLogGroupName(stack, 'Logs', 'previews') } });

    expect(getResourceNames(stack, 'AWS::Logs::LogGroup')).toEqual([]);
    expect(getOnlyResource(stack, FUNCTION).Properties.LoggingConfig).toEqual({ LogGroup: 'previews' });
    expect(JSON.stringify(getStatements(stack).find(({ Sid }) => Sid === 'WriteLogs'))).toContain(
      'log-group:previews:*',
    );
  });

  test('can run in another VPC, with permissions for that which its own code cannot use', () => {
    const { stack, vpc } = createStackWithVpc();
    new EniJanitor(stack, vpc, {
      handler: { ...buildHandlerVpcProps(stack, 'vpc-0cc3'), vpcSubnets: { onePerAz: true } },
    });

    const { VpcConfig } = getOnlyResource(stack, FUNCTION).Properties;
    expect(VpcConfig).toEqual({ SubnetIds: ['subnet-0aa1'], SecurityGroupIds: ['sg-0bb2'] });
    expect(getStatements(stack).filter(({ Action }) => Action.includes('ec2:CreateNetworkInterface'))).toMatchObject([
      { Condition: { Null: { 'lambda:SourceFunctionArn': 'true' } } },
    ]);
  });

  test.each([
    ['made by another stack', (_, owned) => owned],
    ['imported', (stack) => iam.Role.fromRoleName(stack, 'Role', 'central')],
  ])('gives a role that is %s policies named after the stack, so that stacks can share it', (_, roleFor) => {
    const { app, stack, vpc } = createStackWithVpc();
    const shared = new Stack(app, 'Shared');
    new EniJanitor(stack, vpc, { handler: { role: roleFor(stack, addRole(shared)) } });

    // CloudFormation generates a unique name for the managed policy.
    const names = getPolicies(stack).map(({ PolicyName, ManagedPolicyName }) =>
      JSON.stringify(PolicyName ?? ManagedPolicyName),
    );
    expect(names).toEqual([expect.stringContaining('AWS::StackId'), undefined]);
    expect(getOnlyResource(stack, 'AWS::IAM::ManagedPolicy').Properties.Roles).toHaveLength(1);
    expect([getStatements(shared), getResourceNames(stack, 'AWS::IAM::Role')]).toEqual([[], []]);
  });

  test("does not delay a function's deletion when handler.role may invoke that function", async () => {
    const { stack, vpc } = createStackWithVpc();
    const role = addRole(stack);
    addFunction(stack, 'Worker', { vpc }).grantInvoke(role);
    new EniJanitor(stack, vpc, { handler: { role } });

    expect(await simulateDeletion(stack)).toMatchObject({ status: 'DELETE_COMPLETE', failures: [] });
  });

  test('leaves an immutable role as it is', () => {
    const { stack, vpc } = createStackWithVpc();
    new EniJanitor(stack, vpc, {
      handler: { role: iam.Role.fromRoleArn(stack, 'Role', ROLE_ARN, { mutable: false }) },
    });

    expect(getStatements(stack)).toEqual([]);
    expect(getOnlyResource(stack, FUNCTION).Properties.Role).toBe(ROLE_ARN);
    expect(getDependencyNames(getOnlyResource(stack, JANITOR))).not.toContain('EniJanitorHandlerEniJanitorVpcPolicy');
  });

  test("under customizeRoles, has all that it needs in the CDK's report and no role in the template", () => {
    const { app, stack, vpc } = createStackWithVpc();
    const service = new Stack(app, 'Service');
    iam.Role.customizeRoles(service, { usePrecreatedRoles: { 'Service/EniJanitorHandler/Role': 'central' } });
    new EniJanitor(service, vpc);

    expect([getStatements(service), getStatements(stack)]).toEqual([[], []]);
    const report = readFileSync(join(app.outdir, 'iam-policy-report.txt'), 'utf8');
    for (const action of ['logs:PutLogEvents', 'lambda:InvokeFunction', 'ec2:DeleteNetworkInterface']) {
      expect(report).toContain(action);
    }
  });
});
