import { Aspects, Aws, CfnOutput, CfnParameter, CfnStack, Fn, NestedStack, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { aws_ec2 as ec2, aws_iam as iam, aws_kms as kms, aws_lambda as lambda, aws_msk as msk } from 'aws-cdk-lib';
import { aws_lambda_event_sources as sources, aws_secretsmanager as secrets, aws_ssm as ssm } from 'aws-cdk-lib';
import { Annotations, Duration } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { EniJanitor } from 'eni-janitor';
import { simulateDeletion } from 'eni-janitor/testing';
import { addBareFunction, addFunction, addGroup, addUsedGroup, addVpc, addCondition, importGroup } from './support.ts';
import {
  GUARD,
  getGuardedGroups,
  getGuardDependencies,
  importVpc,
  getResourceNames,
  createApp,
  getOnlyResource,
  findResources,
} from './support.ts';
import { createStackWithVpc, getWarnings, JANITOR } from './support.ts';

function createStackWithJanitor(context?, props?) {
  const made = createStackWithVpc(context);
  return { ...made, janitor: new EniJanitor(made.stack, made.vpc, props) };
}

describe('an in-stack security group', () => {
  test('gets no guard if Lambda does not use it', () => {
    const { stack, vpc } = createStackWithJanitor();
    addGroup(stack, 'Database', vpc);

    expect(getGuardedGroups(stack)).toEqual([]);
  });

  test.each([
    ['an override', (bare, config) => bare.addPropertyOverride('VpcConfig', config)],
    ['Fn::If', (bare, config) => bare.addPropertyOverride('VpcConfig', Fn.conditionIf('Wanted', config, Aws.NO_VALUE))],
  ])('gets one if a function has it through %s', (_, configure) => {
    const { stack, vpc } = createStackWithJanitor();
    addCondition(stack, 'Wanted');
    const SecurityGroupIds = [addGroup(stack, 'Group', vpc).securityGroupId];
    configure(addBareFunction(stack, 'Worker', undefined), {
      SubnetIds: [vpc.privateSubnets[0].subnetId],
      SecurityGroupIds,
    });

    expect(getGuardDependencies(stack, 'Worker')).toEqual(['GroupEniGuard']);
  });

  test.each([
    ['an output', (stack, value) => new CfnOutput(stack, 'Shared', { value })],
    ['an export', (stack, value) => stack.exportValue(value)],
    ['an SSM parameter', (stack, stringValue) => new ssm.StringParameter(stack, 'Shared', { stringValue })],
    [
      'a template from elsewhere',
      (stack, Group) => new CfnStack(stack, 'Other', { templateUrl: 'https://example.com/t', parameters: { Group } }),
    ],
  ])('gets one if %s passes it to unknown consumers', (_, share) => {
    const { stack, vpc } = createStackWithJanitor();
    share(stack, addGroup(stack, 'Group', vpc).securityGroupId);

    expect(getGuardedGroups(stack)).toEqual(['Group']);
  });

  test("gets one if a nested stack's function has it through a parameter", () => {
    const { stack, vpc } = createStackWithJanitor();
    const nested = new NestedStack(stack, 'Service', {
      parameters: { Groups: addGroup(stack, 'Group', vpc).securityGroupId },
    });
    const groups = new CfnParameter(nested, 'Groups', { type: 'CommaDelimitedList' });
    addBareFunction(nested, 'Worker', {
      SubnetIds: [vpc.privateSubnets[0].subnetId],
      SecurityGroupIds: groups.valueAsList,
    });

    expect(getGuardDependencies(stack, 'ServiceNestedStackServiceNestedStackResource')).toEqual(['GroupEniGuard']);
    expect(getResourceNames(nested, GUARD)).toEqual([]);
  });

  test('gets one in the default VPC, where it names no VPC', () => {
    const stack = new Stack(createApp(), 'Service');
    new EniJanitor(stack, importVpc(stack, 'vpc-0aa1'));
    const group = new ec2.CfnSecurityGroup(stack, 'Group', { groupDescription: 'a' });
    addBareFunction(stack, 'Worker', { SubnetIds: ['subnet-0aa1'], SecurityGroupIds: [group.attrGroupId] });

    expect(getGuardDependencies(stack, 'Worker')).toEqual(['GroupEniGuard']);
  });
});

describe('an ENI consumer other than a function', () => {
  const addSecret = (stack) => new secrets.Secret(stack, 'Secret');
  const startingPosition = lambda.StartingPosition.LATEST;

  function addHostedRotation(stack, vpc, group) {
    const rotation = secrets.HostedRotation.mysqlSingleUser({ vpc, securityGroups: [group] });
    addSecret(stack).addRotationSchedule('Schedule', { hostedRotation: rotation });
  }
  function addRotationApplication(stack, vpc, securityGroup) {
    const application = secrets.SecretRotationApplication.MYSQL_ROTATION_SINGLE_USER;
    const target = new ec2.Connections({ defaultPort: ec2.Port.tcp(3306) });
    new secrets.SecretRotation(stack, 'Rotation', {
      application,
      secret: addSecret(stack),
      target,
      vpc,
      securityGroup,
    });
  }
  function addSelfManagedKafka(stack, vpc, securityGroup) {
    const network = { vpc, vpcSubnets: {}, securityGroup };
    const kafka = { bootstrapServers: ['kafka.example.com:9092'], topic: 'orders', startingPosition, ...network };
    addFunction(stack, 'Reader', {}).addEventSource(new sources.SelfManagedKafkaEventSource(kafka));
  }
  function addManagedKafka(stack, vpc, group) {
    const clientSubnets = vpc.privateSubnets.map(({ subnetId }) => subnetId);
    const cluster = new msk.CfnCluster(stack, 'Cluster', {
      clusterName: 'orders',
      kafkaVersion: '3.6.0',
      numberOfBrokerNodes: 1,
      brokerNodeGroupInfo: { instanceType: 'kafka.t3.small', clientSubnets, securityGroups: [group.securityGroupId] },
    });
    const kafka = { clusterArn: cluster.attrArn, topic: 'orders', startingPosition };
    addFunction(stack, 'Reader', {}).addEventSource(new sources.ManagedKafkaEventSource(kafka));
  }

  test.each([
    ['a hosted rotation', addHostedRotation, 'AWS::SecretsManager::RotationSchedule'],
    ['a rotation application', addRotationApplication, 'AWS::Serverless::Application'],
    ['a self-managed Kafka source', addSelfManagedKafka, 'AWS::Lambda::EventSourceMapping'],
    ["a source on the stack's MSK cluster", addManagedKafka, 'AWS::Lambda::EventSourceMapping'],
  ])("%s depends on its security group's guard", (_, add, type) => {
    const { stack, vpc } = createStackWithJanitor();
    add(stack, vpc, addGroup(stack, 'Group', vpc));

    expect(getOnlyResource(stack, type).DependsOn).toContain(Object.keys(findResources(stack, GUARD))[0]);
  });

  test.each([
    ['a hosted rotation', addHostedRotation],
    ['a self-managed Kafka source', addSelfManagedKafka],
  ])('a stack with %s deletes when Lambda is slow, which it does not without guards', async (_, add) => {
    const getDeletionStatus = async (groupGuards) => {
      const { stack, vpc } = createStackWithJanitor({}, { groupGuards });
      add(stack, vpc, addGroup(stack, 'Group', vpc));
      return (await simulateDeletion(stack, { releaseAfter: Duration.minutes(17) })).status;
    };

    expect([await getDeletionStatus(true), await getDeletionStatus(false)]).toEqual([
      'DELETE_COMPLETE',
      'DELETE_FAILED',
    ]);
  });

  test.each([addHostedRotation, addSelfManagedKafka])(
    'on an imported security group, %p has a guard with that ID',
    (add) => {
      const { stack, vpc } = createStackWithJanitor();
      add(stack, vpc, importGroup(stack, 'sg-0bb2'));

      expect(getOnlyResource(stack, GUARD).Properties.GroupId).toBe('sg-0bb2');
    },
  );
});

describe('a function with no in-stack security group', () => {
  function createImportingStack(props?, name = 'Service') {
    const stack = new Stack(createApp(), name);
    new EniJanitor(stack, importVpc(stack, 'vpc-0aa1'), props);
    const add = (id, SecurityGroupIds) => addBareFunction(stack, id, { SubnetIds: ['subnet-0aa1'], SecurityGroupIds });
    return { stack, add };
  }
  const getGuardedGroupIds = (stack) =>
    Object.values(findResources(stack, GUARD)).map(({ Properties }) => Properties.GroupId);

  test('depends on a guard on its first security group, which functions share, and whose ID is the same in every preview', () => {
    const [one, other] = ['pr-1', 'pr-2'].map((name) => {
      const { stack, add } = createImportingStack({}, name);
      add('A', ['sg-0bb2', 'sg-0cc3']);
      add('B', ['sg-0bb2']);
      return stack;
    });

    expect(getGuardedGroupIds(one)).toEqual(['sg-0bb2']);
    expect([...getGuardDependencies(one, 'A'), ...getGuardDependencies(one, 'B')]).toEqual([
      ...getResourceNames(other, GUARD),
      ...getResourceNames(other, GUARD),
    ]);
  });

  test('may have its security groups as a list that is known only at deployment', () => {
    const { stack, add } = createImportingStack();
    add('Worker', new CfnParameter(stack, 'Groups', { type: 'List<AWS::EC2::SecurityGroup::Id>' }).valueAsList);

    expect(getGuardedGroupIds(stack)).toEqual([{ 'Fn::Select': [0, { Ref: 'Groups' }] }]);
  });

  test('has a guard only under the condition that assigns it the security group', () => {
    const { stack, add } = createImportingStack();
    addCondition(stack, 'Public');
    add('Worker', Fn.conditionIf('Public', Aws.NO_VALUE, [Fn.importValue('group')]));

    const { Conditions } = Template.fromStack(stack).toJSON();
    expect(Conditions[getOnlyResource(stack, GUARD).Condition]).toEqual({ 'Fn::Not': [{ Condition: 'Public' }] });
    expect(getGuardDependencies(stack, 'Worker')).toEqual([]);
  });

  test('has none with wholeVpc off, if it is retained, or if its only security group is in-stack and retained', () => {
    const [narrow, retaining] = [createImportingStack({ wholeVpc: false }), createImportingStack()];
    narrow.add('Worker', ['sg-0bb2']);
    retaining.add('Kept', ['sg-0bb2']).applyRemovalPolicy(RemovalPolicy.RETAIN);
    const group = addGroup(retaining.stack, 'Group', importVpc(retaining.stack, 'vpc-0aa1', 'Again'));
    group.applyRemovalPolicy(RemovalPolicy.RETAIN);
    retaining.add('Worker', [group.securityGroupId]);

    expect([getGuardedGroupIds(narrow.stack), getGuardedGroupIds(retaining.stack)]).toEqual([[], []]);
  });

  test('has none, and a warning, when the security group ID is a secret', () => {
    const { stack, add } = createImportingStack();
    add('Worker', ['{{resolve:secretsmanager:network:SecretString:group}}']);

    expect(getGuardedGroupIds(stack)).toEqual([]);
    expect(getWarnings(stack)).toEqual([expect.stringMatching(/^Service\/Worker: guardLeftOut: .*secret/)]);
  });
});

describe('a function does not depend on its guard', () => {
  test('where the guard has a condition', () => {
    const { stack, vpc } = createStackWithJanitor();
    const condition = addCondition(stack, 'Wanted');
    for (const node of addFunction(stack, 'Worker', { vpc }).node.findAll())
      if (node.cfnOptions) node.cfnOptions.condition = condition;

    expect([getGuardedGroups(stack), getGuardDependencies(stack, 'Worker')]).toEqual([['WorkerSecurityGroup'], []]);
  });

  test.each([
    [true, ['WorkerSecurityGroupEniGuard']],
    [false, []],
  ])("only if recognizeVersionProps is off, so that with it %s the function's version is unchanged", (flag, guards) => {
    const context = { '@aws-cdk/aws-lambda:recognizeVersionProps': flag };
    const [before, after] = [createStackWithVpc(context), createStackWithJanitor(context)].map(({ stack, vpc }) => {
      addFunction(stack, 'Worker', { vpc }).addAlias('live');
      return stack;
    });

    const getVersionIds = (stack) => Object.keys(findResources(stack, 'AWS::Lambda::Version'));
    expect(getVersionIds(after)).toEqual(getVersionIds(before));
    expect([getGuardedGroups(after), getGuardDependencies(after, 'Worker')]).toEqual([['WorkerSecurityGroup'], guards]);
  });

  const createInvokeStatement = (worker) =>
    new iam.PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: [worker.functionArn] });

  test.each([
    [
      'handler.role',
      (stack, worker) => ({
        role: new iam.Role(stack, 'Role', {
          assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com'),
          inlinePolicies: { Invoke: new iam.PolicyDocument({ statements: [createInvokeStatement(worker)] }) },
        }),
      }),
    ],
    [
      'handler.encryptionKey',
      (stack, worker) => ({ encryptionKey: new kms.Key(stack, 'Key', { description: worker.functionName }) }),
    ],
  ])('with a warning, where %s names that function', (_, handlerFor) => {
    const { stack, vpc } = createStackWithVpc();
    new EniJanitor(stack, vpc, { handler: handlerFor(stack, addFunction(stack, 'Worker', { vpc })) });
    addFunction(stack, 'Other', { vpc });

    expect([getGuardDependencies(stack, 'Worker'), getGuardDependencies(stack, 'Other')]).toEqual([
      [],
      ['OtherSecurityGroupEniGuard'],
    ]);
    expect(getWarnings(stack)).toEqual([
      expect.stringMatching(/^Preview\/Worker\/Resource: handlerDependsOnFunction: /),
    ]);
  });

  describe.each([true, false])('with aspect stabilization %s', (stabilization) => {
    test.each([0, 500, 1000, 5000])('where an Aspect of priority %d makes the handler depend on it', (priority) => {
      const { app, stack, vpc, janitor } = createStackWithJanitor({
        '@aws-cdk/core:aspectStabilization': stabilization,
      });
      const worker = addFunction(stack, 'Worker', { vpc });
      const visit = (node) => {
        // Reading this is how the CDK sets off the construct's last step, so an Aspect must be free to do it first.
        expect(node.node.dependencies).toBeDefined();
        if (node === worker) janitor.handlerFunction.node.addDependency(worker.node.defaultChild);
      };
      Aspects.of(app).add({ visit }, { priority });

      expect([getGuardedGroups(stack), getGuardDependencies(stack, 'Worker')]).toEqual([['WorkerSecurityGroup'], []]);
    });
  });
});

test('a guard that would be in a cycle is omitted, with a warning that can be acknowledged', () => {
  const collectWarnings = (acknowledge) => {
    const { stack, vpc, janitor } = createStackWithJanitor();
    janitor.handlerFunction.node.addDependency(addUsedGroup(stack, 'Group', vpc));
    if (acknowledge) Annotations.of(stack).acknowledgeWarning('eni-janitor:guardLeftOut');
    expect(getGuardedGroups(stack)).toEqual([]);
    return getWarnings(stack);
  };

  expect(collectWarnings(false)).toEqual([
    expect.stringMatching(/^Preview\/Group\/Resource: guardLeftOut: .*circular/),
  ]);
  expect(collectWarnings(true)).toEqual([]);
});

test('130 functions in one stack synthesize, with as many guards as fit and a warning', () => {
  const { stack, vpc } = createStackWithJanitor({ '@aws-cdk/aws-lambda:useCdkManagedLogGroup': false });
  for (let i = 0; i < 130; i++) addFunction(stack, `Worker${i}`, { vpc });

  const types = Object.values(Template.fromStack(stack).toJSON().Resources).map(({ Type }) => Type);
  const guards = types.filter((type) => type === GUARD).length;
  expect(types.length).toBeGreaterThan(490);
  expect(types).toContain(JANITOR);
  expect(getWarnings(stack)).toEqual([
    expect.stringContaining(`resourceLimit: ${130 - guards} of this stack's 130 guards`),
  ]);
});

test("a janitor beside a nested stack's VPC guards every security group under the root stack", () => {
  const stack = new Stack(createApp(), 'Preview');
  const [network, service] = [new NestedStack(stack, 'Network'), new NestedStack(stack, 'Service')];
  const vpc = addVpc(network);
  new EniJanitor(network, vpc);
  addFunction(stack, 'Top', { vpc });
  addFunction(service, 'Worker', { vpc });

  expect([getGuardedGroups(stack), getGuardedGroups(service), getWarnings(stack)]).toEqual([
    ['TopSecurityGroup'],
    ['WorkerSecurityGroup'],
    [],
  ]);
  expect([stack, network, service].map((each) => getResourceNames(each, JANITOR).length)).toEqual([1, 1, 0]);
});
