// What an update does to the janitor, its guards and its policy.
import { CfnParameter, Duration, Fn, NestedStack, RemovalPolicy, Stack, aws_ec2 as ec2 } from 'aws-cdk-lib';
import { EniJanitor, EniJanitorProvider } from 'eni-janitor';
import { simulateUpdate } from 'eni-janitor/testing';
import {
  addBareFunction,
  addFunction,
  addGroup,
  addVpc,
  addCondition,
  getGuardedGroups,
  importVpc,
  createApp,
} from './support.ts';
import { GUARD, JANITOR, getOnlyResource, POLICY, PROVIDER_ARN, findResources } from './support.ts';

const getLogicalIds = (stack, type) => Object.keys(findResources(stack, type));

function createPreview(change, name = 'Preview', props?) {
  const stack = new Stack(createApp(), name);
  const vpc = addVpc(stack);
  const janitor = new EniJanitor(stack, vpc, props);
  const group = addGroup(stack, 'Group', vpc);
  addFunction(stack, 'Worker', { vpc, securityGroups: [group], ...change({ stack, vpc, group, janitor }) });
  return stack;
}
const set = (construct, property, value) => construct.node.defaultChild.addPropertyOverride(property, value);

describe("the janitor's logical id", () => {
  const usual = createPreview(() => {});

  test.each([
    [
      'a function is added',
      ({ stack, vpc, group }) => void addFunction(stack, 'Second', { vpc, securityGroups: [group] }),
    ],
    [
      'a function has another security group',
      ({ stack, vpc, group }) => ({ securityGroups: [group, addGroup(stack, 'More', vpc)] }),
    ],
    [
      'a function has other subnets',
      ({ vpc }) => ({ vpcSubnets: { subnets: vpc.publicSubnets }, allowPublicSubnet: true }),
    ],
    ['a subnet is replaced', ({ vpc }) => set(vpc.privateSubnets[0], 'AvailabilityZone', 'us-east-1f')],
    ['the VPC is replaced', ({ vpc }) => set(vpc, 'CidrBlock', '10.0.0.0/15')],
  ])("changes when %s, and the guard's is unchanged", (_, change) => {
    const changed = createPreview(change);

    expect(getLogicalIds(changed, JANITOR)).not.toEqual(getLogicalIds(usual, JANITOR));
    expect(getLogicalIds(changed, GUARD)).toEqual(expect.arrayContaining(getLogicalIds(usual, GUARD)));
  });

  test("is unchanged when a function's settings, a subnet's tags, the stack's name or anything outside the VPC changes", () => {
    const change = ({ stack, vpc }) => {
      addFunction(stack, 'Outside', {});
      set(vpc.privateSubnets[0], 'Tags', []);
      return { memorySize: 1024 };
    };
    const changed = createPreview(change, 'Renamed', { dryRun: true });

    for (const type of [JANITOR, GUARD, POLICY])
      expect(getLogicalIds(changed, type)).toEqual(getLogicalIds(usual, type));
  });

  test('is no longer than CloudFormation allows', () => {
    const [id] = getLogicalIds(
      createPreview(() => {}, 'Preview', { id: 'J'.repeat(300) }),
      JANITOR,
    );

    expect(id).toHaveLength(255);
  });
});

test('no two service tokens give a janitor or a guard the same logical id', () => {
  const withToken = (serviceToken) => createPreview(() => {}, 'Preview', { serviceToken });
  const stacks = [
    createPreview(() => {}),
    createPreview(({ janitor }) => set(janitor.handlerFunction, 'FunctionName', 'named')),
    createPreview(({ janitor }) => janitor.handlerFunction.node.defaultChild.overrideLogicalId('Renamed')),
    ...[PROVIDER_ARN, `${PROVIDER_ARN}-2`, Fn.importValue('one'), Fn.importValue('other')].map(withToken),
  ];

  for (const type of [JANITOR, GUARD]) expect(new Set(stacks.flatMap((it) => getLogicalIds(it, type))).size).toBe(7);
});

test("the janitor lists its own template's subnets that are not retained, under their conditions", () => {
  const stack = new Stack(createApp(), 'Preview');
  const vpc = importVpc(stack, 'vpc-0aa1');
  new EniJanitor(stack, vpc);
  const addSubnet = (scope, id) => new ec2.CfnSubnet(scope, id, { vpcId: vpc.vpcId });
  const [plain, retained, optional] = ['Plain', 'Kept', 'Optional', 'Unused'].map((id) => addSubnet(stack, id));
  retained.applyRemovalPolicy(RemovalPolicy.RETAIN);
  optional.cfnOptions.condition = addCondition(stack, 'Wanted');
  const inner = addSubnet(new NestedStack(stack, 'Nested'), 'Inner');
  const SubnetIds = [plain.ref, retained.ref, optional.ref, inner.ref, 'subnet-0aa1'];
  addBareFunction(stack, 'Worker', { SubnetIds, SecurityGroupIds: [addGroup(stack, 'Group', vpc).securityGroupId] });

  expect(getOnlyResource(stack, JANITOR).Properties.SubnetIds).toEqual([
    { Ref: 'Plain' },
    { 'Fn::If': ['Wanted', { Ref: 'Optional' }, { Ref: 'AWS::NoValue' }] },
    { Ref: 'Unused' },
  ]);
});

test('a resource with a computed DeletionPolicy gets a dependency or a guard, but is not listed in SubnetIds', () => {
  const stack = new Stack(createApp(), 'Preview');
  const vpc = importVpc(stack, 'vpc-0aa1');
  new EniJanitor(stack, vpc);
  const [subnet, group] = [new ec2.CfnSubnet(stack, 'Subnet', { vpcId: vpc.vpcId }), addGroup(stack, 'Group', vpc)];
  const policy = Fn.conditionIf(addCondition(stack, 'Prod').logicalId, 'Retain', 'Delete');
  for (const resource of [subnet, group.node.defaultChild]) resource.addOverride('DeletionPolicy', policy);
  addBareFunction(stack, 'Worker', { SubnetIds: [subnet.ref], SecurityGroupIds: [group.securityGroupId] });

  const { DependsOn, Properties } = getOnlyResource(stack, JANITOR);
  expect([DependsOn.includes('Subnet'), Properties.SubnetIds, getGuardedGroups(stack)]).toEqual([
    true,
    undefined,
    ['Group'],
  ]);
});

test("a subnet under the VPC's own condition is listed without one", () => {
  const stack = new Stack(createApp(), 'Preview');
  const vpc = new ec2.CfnVPC(stack, 'Vpc');
  const subnet = new ec2.CfnSubnet(stack, 'Subnet', { vpcId: vpc.ref });
  vpc.cfnOptions.condition = subnet.cfnOptions.condition = addCondition(stack, 'Wanted');
  EniJanitor.protect(stack);

  expect(getOnlyResource(stack, JANITOR)).toMatchObject({
    Condition: 'Wanted',
    Properties: { SubnetIds: [{ Ref: 'Subnet' }] },
  });
});

describe("the janitor's policy outlasts the old network's guards", () => {
  function createImportingStack(networkIn) {
    const stack = new Stack(createApp(), 'Service');
    const { vpcId, subnetIds } = networkIn(stack);
    if (vpcId) new EniJanitor(stack, importVpc(stack, vpcId));
    else EniJanitor.protect(stack);
    addBareFunction(stack, 'Worker', { SubnetIds: subnetIds ?? ['subnet-0aa1'], SecurityGroupIds: ['sg-0bb2'] });
    return stack;
  }

  test.each([
    ['VPC', { vpcId: 'vpc-0aa1' }, { vpcId: 'vpc-0bb2' }],
    ['subnets', { subnetIds: ['subnet-0aa1', 'subnet-0bb2'] }, { subnetIds: ['subnet-0aa1'] }],
  ])('by a new logical id and Description where the template names other %s', (_, before, after) => {
    const [one, other] = [before, after].map((network) => createImportingStack(() => network));

    expect(getLogicalIds(one, POLICY)).not.toEqual(getLogicalIds(other, POLICY));
    expect(getOnlyResource(one, POLICY).Properties.Description).not.toEqual(
      getOnlyResource(other, POLICY).Properties.Description,
    );
  });

  test.each([
    ['VPC', (stack) => ({ vpcId: new CfnParameter(stack, 'Id').valueAsString }), { Ref: 'Id' }],
    [
      'subnets',
      (stack) => ({ subnetIds: new CfnParameter(stack, 'Ids', { type: 'CommaDelimitedList' }).valueAsList }),
      { 'Fn::Join': [',', { Ref: 'Ids' }] },
    ],
  ])('by a Description that follows the parameter for its %s', (_, networkIn, id) => {
    const { Description, ...rest } = getOnlyResource(createImportingStack(networkIn), POLICY).Properties;

    expect(Description['Fn::Join'][1].at(-1)).toEqual(id);
    expect(Object.keys(rest).sort()).toEqual(['PolicyDocument', 'Roles']);
  });
});

describe('an update succeeds and leaves no orphaned ENI', () => {
  /** Each of `vpc`, `worker` and `janitor` is the id of a nested stack, or '' for the top-level stack. */
  function buildApp({ vpc: vpcIn = '', worker = '', janitor = '', cidr = '10.0.0.0/16', provider = undefined }) {
    const top = new Stack(createApp(), 'Top');
    const getStack = (id) => (id ? (top.node.tryFindChild(id) ?? new NestedStack(top, id)) : top);
    const vpc =
      vpcIn === 'imported'
        ? importVpc(getStack(worker), 'vpc-0aa1')
        : new ec2.Vpc(getStack(vpcIn), 'Vpc', {
            maxAzs: 1,
            natGateways: 0,
            restrictDefaultSecurityGroup: false,
            ipAddresses: ec2.IpAddresses.cidr(cidr),
          });
    if (worker !== null) addFunction(getStack(worker), 'Worker', { vpc });
    const props = provider && {
      serviceToken: new EniJanitorProvider(top, provider, { exportServiceToken: false }).serviceToken,
    };
    if (janitor === 'protect') EniJanitor.protect(top, props);
    else if (janitor !== null) new EniJanitor(getStack(janitor), vpc, props);
    return top;
  }
  const inService = { vpc: 'imported', worker: 'Service' };

  test.each([
    ['the VPC moves into a nested stack', {}, { vpc: 'Network' }],
    ['the VPC moves out of it', { vpc: 'Network' }, { janitor: 'protect' }],
    ['its nested stack is renamed', { vpc: 'Network' }, { vpc: 'Renamed' }],
    ['its range changes', { vpc: 'Network' }, { vpc: 'Network', cidr: '10.8.0.0/16' }],
    [
      'the last function is removed with the janitor',
      { vpc: 'Network' },
      { vpc: 'Network', worker: null, janitor: null },
    ],
    ['protect takes over', { ...inService, janitor: 'Service' }, { ...inService, janitor: 'protect' }],
    ['a nested janitor takes over', { ...inService, janitor: 'protect' }, { ...inService, janitor: 'Service' }],
    ['one provider is replaced by another', { provider: 'One' }, { provider: 'Other' }],
  ])('where %s', async (_, before, after) => {
    const result = await simulateUpdate(buildApp(before), buildApp(after), { releaseAfter: Duration.minutes(16) });

    expect(result).toMatchObject({ status: 'UPDATE_COMPLETE', failures: [], orphanedInterfaces: [] });
  });
});

test('a subnet that only a parameter replaces has its ENIs deleted too', async () => {
  const [before, after] = ['10.1.0.0/26', '10.1.4.0/22'].map((range) => {
    const stack = new Stack(createApp(), 'Top');
    const vpc = addVpc(stack);
    const cidrBlock = new CfnParameter(stack, 'Range', { default: range }).valueAsString;
    const subnet = new ec2.Subnet(stack, 'Subnet', { vpcId: vpc.vpcId, cidrBlock, availabilityZone: 'us-east-1a' });
    addFunction(stack, 'Worker', { vpc, vpcSubnets: { subnets: [subnet] } });
    new EniJanitor(stack, vpc);
    return stack;
  });

  expect(getLogicalIds(after, JANITOR)).toEqual(getLogicalIds(before, JANITOR));
  expect(await simulateUpdate(before, after, { releaseAfter: Duration.minutes(16) })).toMatchObject({
    status: 'UPDATE_COMPLETE',
    failures: [],
    orphanedInterfaces: [],
  });
});
