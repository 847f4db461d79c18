import { CfnResource, Duration, NestedStack, RemovalPolicy, Stack, aws_ec2 as ec2 } from 'aws-cdk-lib';
import { EniJanitor } from 'eni-janitor';
import { simulateDeletion, simulateUpdate } from 'eni-janitor/testing';
import {
  addFunction,
  addCondition,
  importVpc,
  JANITOR,
  getResourceNames,
  createApp,
  getOnlyResource,
  POLICY,
  findResources,
  getWarnings,
} from './support.ts';

const CLEAN = { status: 'DELETE_COMPLETE', failures: [], orphanedInterfaces: [] };
/** Longer than CloudFormation retries a subnet. */
const SLOW = { releaseAfter: Duration.minutes(20) };

/** Each resource is created in the stack at that path under `Top`. An absent VPC is imported. */
function createSplitNetwork(stackPaths, props?) {
  const top = new Stack(createApp(), 'Top');
  const getStack = (path) =>
    path
      .split('/')
      .slice(1)
      .reduce((outer, id) => outer.node.tryFindChild(id) ?? new NestedStack(outer, id), top);
  const vpcId = stackPaths.vpc
    ? new ec2.CfnVPC(getStack(stackPaths.vpc), 'Vpc', { cidrBlock: '10.0.0.0/16' }).ref
    : 'vpc-0aa1';
  const subnet =
    stackPaths.subnet && new ec2.CfnSubnet(getStack(stackPaths.subnet), 'Subnet', { vpcId, cidrBlock: '10.0.0.0/24' });
  const group = new ec2.CfnSecurityGroup(getStack(stackPaths.group), 'Group', { vpcId, groupDescription: 'workers' });
  const worker = stackPaths.worker && addFunction(getStack(stackPaths.worker), 'Worker', {}).node.defaultChild;
  if (worker) worker.vpcConfig = { subnetIds: [subnet.ref], securityGroupIds: [group.attrGroupId] };
  EniJanitor.protect(top, props);
  return { top, getStack, vpcId, subnet };
}

const SIBLINGS = { vpc: 'Top/A', subnet: 'Top/B', group: 'Top', worker: 'Top/B' };
const AROUND = { vpc: 'Top/A', subnet: 'Top', group: 'Top', worker: 'Top' };

test.each([
  SIBLINGS,
  { vpc: 'Top', subnet: 'Top/B', group: 'Top', worker: 'Top' },
  { subnet: 'Top/B', group: 'Top/B', worker: 'Top/B' },
  AROUND,
  { ...AROUND, group: 'Top/A' },
  { vpc: 'Top/A/N', subnet: 'Top/A', group: 'Top/A/N', worker: 'Top' },
])('%j deletes when Lambda is slow, with no warning', async (stackPaths) => {
  const { top } = createSplitNetwork(stackPaths);

  expect(getWarnings(top)).toEqual([]);
  expect(await simulateDeletion(top, SLOW)).toMatchObject(CLEAN);
});

test.each([SIBLINGS, { vpc: 'Top/A/N', subnet: 'Top/A/N', group: 'Top/A', worker: 'Top/A' }])(
  "in %j the function's wait ends soon after Lambda releases the ENIs",
  async (stackPaths) => {
    const result = await simulateDeletion(createSplitNetwork(stackPaths).top, { functionWait: true });

    expect(result).toMatchObject(CLEAN);
    expect(result.simulatedSeconds).toBeLessThan(6 * 60);
  },
);

test('an update may drop the nested stack that has the subnet', async () => {
  const after = createSplitNetwork({ vpc: 'Top/A', group: 'Top' });

  expect(await simulateUpdate(createSplitNetwork(SIBLINGS).top, after.top, SLOW)).toMatchObject({
    status: 'UPDATE_COMPLETE',
    failures: [],
  });
});

test("the janitor beside a subnet reports its blocker, although the VPC's janitor never starts", async () => {
  const { failures } = await simulateDeletion(createSplitNetwork(SIBLINGS).top, { outsiders: [{ type: 'instance' }] });

  expect(failures).toContainEqual(
    expect.objectContaining({
      logicalId: expect.stringMatching(/^EniJanitorNested/),
      reason: expect.stringMatching(/ i-[0-9a-f]+/),
    }),
  );
});

describe("a nested stack's janitor", () => {
  test("has the settings of the VPC's, but covers only its own subnets, and exists only while they do", () => {
    const { getStack, subnet } = createSplitNetwork(SIBLINGS, { dryRun: true, wholeVpc: true });
    subnet.cfnOptions.condition = addCondition(getStack('Top/B'), 'Wanted');

    const { Condition, Properties } = getOnlyResource(getStack('Top/B'), JANITOR);
    expect([Condition, Properties.DryRun, Properties.WholeVpc]).toEqual(['Wanted', 'true', undefined]);
    expect(findResources(getStack('Top/B'), POLICY)).toEqual({});
  });

  test('is not added for a retained subnet, or where an outer one is enough', () => {
    const retained = createSplitNetwork(SIBLINGS);
    retained.subnet.applyRemovalPolicy(RemovalPolicy.RETAIN);
    const unused = createSplitNetwork({ vpc: 'Top', subnet: 'Top/B', group: 'Top' });

    const apps = [retained, unused];
    expect(apps.map(({ getStack }) => findResources(getStack('Top/B'), JANITOR))).toEqual([{}, {}]);
  });

  test('is omitted if there is an explicit janitor', () => {
    const { getStack, vpcId } = createSplitNetwork(SIBLINGS);
    new EniJanitor(getStack('Top/B'), importVpc(getStack('Top/B'), vpcId));

    expect(getResourceNames(getStack('Top/B'), JANITOR)).toEqual(['EniJanitorBImported']);
  });
});

describe('the janitor above a nested VPC', () => {
  const countJanitors = ({ getStack }, ...paths) =>
    paths.map((path) => getResourceNames(getStack(path), JANITOR).length);

  test("is added to each ancestor stack that uses the VPC outside the VPC's nested stack", () => {
    const paths = ['Top', 'Top/A', 'Top/A/N'];
    const inner = { vpc: 'Top/A/N', subnet: 'Top/A/N', group: 'Top/A/N', worker: 'Top/A/N' };

    expect(countJanitors(createSplitNetwork(inner), ...paths)).toEqual([0, 0, 1]);
    expect(countJanitors(createSplitNetwork({ ...inner, group: 'Top/A', worker: 'Top/A' }), ...paths)).toEqual([
      0, 1, 1,
    ]);
    expect(countJanitors(createSplitNetwork({ ...inner, worker: 'Top/B' }), ...paths)).toEqual([1, 0, 1]);
  });

  test("depends on its own template's subnets, and exists only while the VPC's stack does", () => {
    const { top, getStack } = createSplitNetwork(AROUND, { wholeVpc: true, handler: { memorySize: 1024 } });
    getStack('Top/A').nestedStackResource.cfnOptions.condition = addCondition(top, 'Wanted');

    const { Condition, Properties } = getOnlyResource(top, JANITOR);
    expect([Condition, Properties.SubnetIds, Properties.WholeVpc]).toEqual(['Wanted', [{ Ref: 'Subnet' }], undefined]);
    expect(getOnlyResource(top, POLICY).Condition).toBe('Wanted');
    expect(findResources(top, 'AWS::Lambda::Function')[Properties.ServiceToken['Fn::GetAtt'][0]]).toMatchObject({
      Properties: { MemorySize: 1024 },
    });
  });

  test("reports the blocker of the parent's network, although the VPC's janitor never starts", async () => {
    const { failures } = await simulateDeletion(createSplitNetwork(AROUND).top, { outsiders: [{ type: 'instance' }] });

    expect(failures).toContainEqual(
      expect.objectContaining({
        logicalId: expect.stringMatching(/Above/),
        reason: expect.stringMatching(/ i-[0-9a-f]+/),
      }),
    );
  });
});

test('a subnet that no janitor can depend on gets a warning that says where to move it', () => {
  const { top, getStack } = createSplitNetwork({ vpc: 'Top', subnet: 'Top/B', group: 'Top', worker: 'Top' });
  for (let i = 0; i < 492; i++) new CfnResource(getStack('Top/B'), `Filler${i}`, { type: 'Test::Some::Thing' });

  expect(getWarnings(top)).toEqual([expect.stringMatching(/^Top\/B\/Subnet: subnetNotHeld: .* Move it to Top,/)]);
});
