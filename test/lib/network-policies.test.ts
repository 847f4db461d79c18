// The simulator enforces IAM's quotas, so a deployment that exceeds one fails here.
import { Aws, CfnCondition, CfnMapping, CfnParameter, Duration, Fn, NestedStack, Stack, Token } from 'aws-cdk-lib';
import { RemovalPolicies, RemovalPolicy, aws_ec2 as ec2, aws_iam as iam } from 'aws-cdk-lib';
import { EniJanitor } from 'eni-janitor';
import { simulateDeletion, simulateUpdate } from 'eni-janitor/testing';
import { CLEAN, start } from '../templates/support.ts';
import {
  addFunction,
  addGroup,
  addVpc,
  getGuardedGroups,
  importVpc,
  createApp,
  createStackWithVpc,
} from './support.ts';
import { GUARD, JANITOR, getOnlyResource, POLICY, findResources, getWarnings } from './support.ts';

const countResources = (stack, type) => Object.keys(findResources(stack, type)).length;
const addCondition = (stack, id, isTrue) =>
  new CfnCondition(stack, id, {
    expression: Fn.conditionEquals(new CfnParameter(stack, `${id}Flag`, { default: isTrue ? 'yes' : 'no' }), 'yes'),
  });

function addWorker(scope, id, subnetIds, securityGroupIds = ['sg-0bb2']) {
  const worker = addFunction(scope, id, {}).node.defaultChild;
  worker.vpcConfig = { subnetIds, securityGroupIds };
  return worker;
}

function createProtectedStack() {
  const stack = new Stack(createApp(), 'Service');
  EniJanitor.protect(stack);
  return stack;
}

describe('janitors on one network', () => {
  function createNestedServices(stackCount) {
    const stack = createProtectedStack();
    const nestedStacks = Array.from({ length: stackCount }, (_, index) => {
      const SubnetIds = index % 2 ? 'subnet-0aa1,subnet-0aa2' : 'subnet-0aa2, subnet-0aa1';
      const nested = new NestedStack(stack, `Nested${index}`, { parameters: { SubnetIds } });
      addWorker(nested, 'Worker', new CfnParameter(nested, 'SubnetIds', { type: 'CommaDelimitedList' }).valueAsList);
      return nested;
    });
    return { stack, nestedStacks };
  }

  test('share one policy across 14 nested stacks that receive the subnets as a parameter', () => {
    const { stack, nestedStacks } = createNestedServices(14);

    expect(getWarnings(stack)).toEqual([]);
    expect(countResources(stack, POLICY)).toBe(1);
    expect(nestedStacks.map((nested) => [POLICY, JANITOR, GUARD].map((type) => countResources(nested, type)))).toEqual(
      Array(14).fill([0, 1, 1]),
    );
  });

  test('delete their ENIs with a policy that the parent stack owns', async () => {
    expect(await simulateDeletion(createNestedServices(2).stack)).toMatchObject(CLEAN);
  });

  test('share one policy across 14 conditions, which exists when only the last is true', async () => {
    const stack = createProtectedStack();
    for (let index = 0; index < 14; index++) {
      const worker = addWorker(stack, `Worker${index}`, ['subnet-0aa1']);
      worker.cfnOptions.condition = addCondition(stack, `Has${index}`, index === 13);
      worker.node.scope.node.tryRemoveChild('LogGroup');
    }

    expect([JANITOR, POLICY].map((type) => countResources(stack, type))).toEqual([14, 1]);
    expect(await simulateDeletion(stack)).toMatchObject(CLEAN);
  });

  test("retain the old VPC's shared policy until the old guards in the nested stacks have responded", async () => {
    const [before, after] = ['vpc-0aa1', 'vpc-0cc3'].map((VpcId) => {
      const stack = createProtectedStack();
      for (const id of ['A', 'B']) {
        const nested = new NestedStack(stack, id, { parameters: { VpcId } });
        const vpcId = new CfnParameter(nested, 'VpcId').valueAsString;
        const group = new ec2.CfnSecurityGroup(nested, 'Group', { vpcId, groupDescription: 'workers' });
        addWorker(nested, 'Worker', [VpcId.replace('vpc', 'subnet')], [group.attrGroupId]);
      }
      return stack;
    });

    expect(countResources(before, POLICY)).toBe(1);
    expect(await simulateUpdate(before, after, { releaseAfter: Duration.minutes(16) })).toMatchObject({
      ...CLEAN,
      status: 'UPDATE_COMPLETE',
    });
  });

  test('do not share a policy when the parameter is an SSM parameter name', () => {
    const stack = createProtectedStack();
    const nestedStacks = ['A', 'B'].map((id) => {
      const nested = new NestedStack(stack, id, { parameters: { VpcId: '/network/vpc' } });
      const vpcId = new CfnParameter(nested, 'VpcId', { type: 'AWS::SSM::Parameter::Value<String>' }).valueAsString;
      new ec2.CfnSubnet(nested, 'Subnet', { vpcId });
      return nested;
    });

    expect([stack, ...nestedStacks].map((scope) => countResources(scope, POLICY))).toEqual([0, 1, 1]);
  });
});

describe("IAM's quota of managed policies", () => {
  const QUOTA_WARNING = expect.stringMatching(/notProtected: .*quota of 10 managed policies.*serviceToken/);

  test('omits the janitors after the fifth network, so that an update of every network succeeds', async () => {
    const [before, after] = ['a', 'b'].map((letter) => {
      const stack = createProtectedStack();
      for (let index = 0; index < 7; index++)
        addWorker(stack, `Worker${index}`, [`subnet-0${letter}${index}`], [`sg-0${letter}${index}`]);
      return stack;
    });

    expect(getWarnings(before)).toEqual([QUOTA_WARNING, QUOTA_WARNING]);
    expect(countResources(before, JANITOR)).toBe(5);
    expect(await simulateUpdate(before, after)).toMatchObject({ status: 'UPDATE_COMPLETE', failures: [] });
  });

  test('counts networks with mutually exclusive conditions once', () => {
    const stack = createProtectedStack();
    let subnetIds = ['subnet-0ff'];
    for (let index = 0; index < 6; index++) {
      const { logicalId } = addCondition(stack, `Is${index}`, false);
      subnetIds = Token.asList(Fn.conditionIf(logicalId, [`subnet-0a${index}`], subnetIds));
    }
    addWorker(stack, 'Worker', subnetIds);

    expect([getWarnings(stack), countResources(stack, JANITOR)]).toEqual([[], 7]);
  });

  test("counts the app's own managed policies on the role", () => {
    const { stack, vpc } = createStackWithVpc();
    const { role } = new EniJanitor(stack, vpc);
    for (let index = 0; index < 9; index++)
      role.addManagedPolicy(iam.ManagedPolicy.fromAwsManagedPolicyName(`P${index}`));

    expect(getWarnings(stack)).toEqual([QUOTA_WARNING]);
    expect([JANITOR, POLICY].map((type) => countResources(stack, type))).toEqual([0, 0]);
  });

  test('lets 9 stacks share handler.role, and further stacks deploy without a janitor', async () => {
    const app = createApp();
    const role = new iam.Role(new Stack(app, 'Shared'), 'Role', {
      assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com'),
    });
    const stacks = Array.from({ length: 13 }, (_, index) => new Stack(app, `Service${index}`));
    for (const stack of stacks) new EniJanitor(stack, importVpc(stack, 'vpc-0aa1'), { handler: { role } });
    const simulation = await start();

    await simulation.deploy(app);

    expect(stacks.map((stack) => countResources(stack, JANITOR))).toEqual([...Array(9).fill(1), ...Array(4).fill(0)]);
    expect(getWarnings(app)).toEqual(Array(4).fill(QUOTA_WARNING));
  });

  test.each([
    [70, 1],
    [71, 0],
  ])('with %d subnets in an unknown VPC, the stack deploys with %d janitors', async (subnetCount, janitorCount) => {
    const stack = createProtectedStack();
    addWorker(
      stack,
      'Worker',
      Array.from({ length: subnetCount }, (_, index) => `subnet-${String(index).padStart(17, '0')}`),
    );

    expect([countResources(stack, JANITOR), getWarnings(stack).length]).toEqual([janitorCount, 1 - janitorCount]);
    expect(await simulateDeletion(stack)).toMatchObject({ failures: [] });
  });
});

describe('a valid template deploys and deletes', () => {
  test.each([true, false])('when a security group has an optional VpcId, and its condition is %s', async (isTrue) => {
    const stack = createProtectedStack();
    const vpcId = Fn.conditionIf(
      addCondition(stack, 'UsesDefaultVpc', isTrue).logicalId,
      Aws.NO_VALUE,
      'vpc-0aa1',
    ).toString();
    const group = new ec2.CfnSecurityGroup(stack, 'Group', { vpcId, groupDescription: 'workers' });
    addWorker(stack, 'Worker', ['subnet-0aa1'], [group.attrGroupId]);

    expect(getGuardedGroups(stack)).toEqual(['Group']);
    expect(await simulateDeletion(stack)).toMatchObject(CLEAN);
  });

  test.each([
    [
      'AWS::NoValue',
      (stack) => Fn.conditionIf(addCondition(stack, 'HasVpc', false).logicalId, 'vpc-0aa1', Aws.NO_VALUE).toString(),
    ],
    ['an empty string', (stack) => new CfnParameter(stack, 'VpcId', { default: '' }).valueAsString],
  ])("when an explicit janitor's VPC ID is %s", async (_, getVpcId) => {
    const stack = new Stack(createApp(), 'Service');
    new EniJanitor(stack, importVpc(stack, getVpcId(stack)));

    expect(await simulateDeletion(stack)).toMatchObject(CLEAN);
  });

  test.each(['dev', 'prod'])('when a mapping gives empty lists for dev, and the stage is %s', async (stage) => {
    const stack = createProtectedStack();
    const key = new CfnParameter(stack, 'Stage', { default: stage }).valueAsString;
    const mapping = { dev: { Subnets: [], Groups: [] }, prod: { Subnets: ['subnet-0aa1'], Groups: ['sg-0bb2'] } };
    new CfnMapping(stack, 'Networks', { mapping });
    const findList = (name) => Token.asList({ 'Fn::FindInMap': ['Networks', key, name] });
    addWorker(stack, 'Worker', findList('Subnets'), findList('Groups'));

    expect(await simulateDeletion(stack)).toMatchObject(CLEAN);
  });
});

test('a janitor depends on a conditional subnet with a computed DeletionPolicy, without listing it in SubnetIds', () => {
  const stack = createProtectedStack();
  const subnet = new ec2.CfnSubnet(stack, 'Subnet', { vpcId: new ec2.CfnVPC(stack, 'Vpc').ref });
  subnet.cfnOptions.condition = addCondition(stack, 'HasSubnet', true);
  subnet.addOverride(
    'DeletionPolicy',
    Fn.conditionIf(addCondition(stack, 'IsProd', false).logicalId, 'Retain', 'Delete'),
  );

  const { Metadata, Properties } = getOnlyResource(stack, JANITOR);
  expect(Metadata['eni-janitor'].dependsOn).toEqual([
    { 'Fn::If': ['HasSubnet', { Ref: 'Subnet' }, { Ref: 'AWS::NoValue' }] },
  ]);
  expect(Properties.SubnetIds).toBeUndefined();
});

describe('RetainExceptOnCreate', () => {
  test('gets a guard and a dependency, because a create rollback deletes it, but is not in SubnetIds', async () => {
    const stack = createProtectedStack();
    const vpc = addVpc(stack);
    const group = addGroup(stack, 'Group', vpc);
    addFunction(stack, 'Worker', { vpc, securityGroups: [group] });
    for (const scope of [vpc, group]) RemovalPolicies.of(scope).apply(RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE);

    const { DependsOn, Properties } = getOnlyResource(stack, JANITOR);
    expect(getGuardedGroups(stack)).toEqual(['Group']);
    expect(DependsOn.filter((id) => /Subnet1Subnet/.test(id))).toHaveLength(2);
    expect(Properties.SubnetIds).toBeUndefined();
    expect(await simulateDeletion(stack)).toMatchObject({ status: 'DELETE_COMPLETE', failures: [] });
  });

  test('on a nested stack gets no guard, which would outlive its handler', () => {
    const stack = createProtectedStack();
    const nested = new NestedStack(stack, 'Nested', { removalPolicy: RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE });
    addFunction(nested, 'Worker', { vpc: addVpc(stack) });

    expect(getGuardedGroups(nested)).toEqual([]);
  });
});
