// The CloudFormation API: stale statuses, generic resource types, service roles and exports.
import { CloudFormation } from '@aws-sdk/client-cloudformation';
import { SECOND } from '../../testing/account/clock.ts';
import { createClient, NETWORK, ref, createSource, start } from './support.ts';

const PLAIN = 'AWS::CloudFormation::CustomResource';
const Widget = { Type: 'Custom::Widget', Properties: { ServiceToken: 'first' } };
const SLOW = { ...NETWORK, Nat: { Type: 'AWS::EC2::NatGateway', Properties: { SubnetId: ref('Subnet') } } };

async function deployStack(template, assumptions?, options?) {
  const simulation = await start({ assumptions });
  const stack = await simulation.deployTemplate('App', createSource(template), {}, options);
  return { simulation, stack, api: createClient(CloudFormation, simulation) };
}

test.each([
  [{}, PLAIN, PLAIN],
  [{ genericTypeSources: ['events'] }, PLAIN, Widget.Type],
  [{ genericTypeSources: [] }, Widget.Type, Widget.Type],
])(
  'with the assumptions %j, an update cleanup reports %s in events and %s in resources',
  async (assumptions, inEvents, inResources) => {
    const { simulation, stack } = await deployStack({ Resources: { ...SLOW, Widget, Kept: Widget } }, assumptions);
    const updating = simulation.deployTemplate('App', createSource({ Resources: { ...NETWORK, Kept: Widget } }));
    await simulation.wait(30 * SECOND);
    const listed = stack.resources.get('Widget').ResourceType;
    await updating;
    await simulation.destroy();
    const getLastType = (id) => stack.events.findLast(({ LogicalResourceId }) => LogicalResourceId === id).ResourceType;

    expect([getLastType('Widget'), listed, getLastType('Kept')]).toEqual([inEvents, inResources, Widget.Type]);
  },
);

test.each([
  [{}, 'CREATE_COMPLETE'],
  [{ statusLagMs: 0 }, 'DELETE_IN_PROGRESS'],
])('with the assumptions %j, a stack is reported as %s just after DeleteStack', async (assumptions, initialStatus) => {
  const { simulation, api } = await deployStack({ Resources: SLOW }, assumptions);
  const read = async () => [
    (await api.describeStacks({ StackName: 'App' })).Stacks[0].StackStatus,
    (await api.listStacks({})).StackSummaries[0].StackStatus,
  ];
  await api.deleteStack({ StackName: 'App' });

  expect(await read()).toEqual([initialStatus, initialStatus]);
  await simulation.wait(10 * SECOND);
  expect(await read()).toEqual(['DELETE_IN_PROGRESS', 'DELETE_IN_PROGRESS']);
});

test('a stack whose service role is deleted can be deleted only with another RoleARN', async () => {
  const simulation = await start();
  const { roles, names } = simulation.account;
  const [roleArn, RoleARN] = ['first', 'second'].map((name) => names.buildArn('iam', `role/${name}`));
  for (const role of [roleArn, RoleARN]) roles.put(role, []);
  const stack = await simulation.deployTemplate('App', createSource({ Resources: NETWORK }), {}, { roleArn });
  const api = createClient(CloudFormation, simulation);
  roles.remove(roleArn);

  expect((await api.describeStacks({ StackName: 'App' })).Stacks).toMatchObject([{ RoleARN: roleArn }]);
  await expect(api.deleteStack({ StackName: 'App' })).rejects.toThrow('cannot be assumed');
  await api.deleteStack({ StackName: 'App', RoleARN });
  await simulation.wait(60 * SECOND);
  expect(stack.status).toBe('DELETE_COMPLETE');
});

test('ListExports and ListImports return an export and its importers, and ListImports is throttled to 2 calls per second', async () => {
  const Outputs = { Id: { Value: 'value', Export: { Name: 'name' } } };
  const { simulation, api } = await deployStack({ Resources: NETWORK, Outputs });
  await simulation.deployTemplate('User', createSource({ Outputs: { Id: { Value: { 'Fn::ImportValue': 'name' } } } }));
  const listImporters = () => api.listImports({ ExportName: 'name' });
  for (let burst = 0; burst < 10; burst += 1) await listImporters();

  expect((await api.listExports({})).Exports).toMatchObject([{ Name: 'name', Value: 'value' }]);
  await expect(listImporters()).rejects.toThrow('Rate exceeded');
  await simulation.wait(SECOND / 2);
  expect((await listImporters()).Imports).toEqual(['User']);
});

describe('an update', () => {
  const buildCidr = (block) => ({ 'Fn::Select': [0, { 'Fn::Cidr': [block, 2, 8] }] });
  const buildPolicy = (PolicyName) => ({ RoleName: 'role', PolicyName, PolicyDocument: { Statement: [] } });
  const buildSubnet = (overrides) => ({ VpcId: ref('Vpc'), ...overrides });

  test.each([
    ['AWS::IAM::RolePolicy', buildPolicy('a'), buildPolicy('b'), true],
    ['AWS::IAM::RolePolicy', buildPolicy('a'), { ...buildPolicy('a'), PolicyDocument: {} }, false],
    ['AWS::EC2::VPC', { CidrBlock: '10.0.0.0/16' }, { CidrBlock: '10.1.0.0/16' }, true],
    [
      'AWS::EC2::Subnet',
      buildSubnet({ CidrBlock: buildCidr('10.0.0.0/16') }),
      buildSubnet({ CidrBlock: buildCidr('10.1.0.0/16') }),
      true,
    ],
    [
      'AWS::EC2::Subnet',
      buildSubnet({ AvailabilityZoneId: 'use1-az1' }),
      buildSubnet({ AvailabilityZoneId: 'use1-az2' }),
      true,
    ],
  ])('of %s from %j to %j replaces it: %s', async (Type, before, after, isReplaced) => {
    const buildTemplate = (Properties) => ({ Resources: { Vpc: NETWORK.Vpc, Subject: { Type, Properties } } });
    const { simulation, stack } = await deployStack(buildTemplate(before));
    await simulation.deployTemplate('App', createSource(buildTemplate(after)));

    expect(stack.events.some(({ ResourceStatus }) => ResourceStatus === 'DELETE_COMPLETE')).toBe(isReplaced);
  });

  test('fails when it changes a ServiceToken', async () => {
    const { simulation } = await deployStack({ Resources: { Widget } });
    const after = createSource({ Resources: { Widget: { ...Widget, Properties: { ServiceToken: 'second' } } } });

    await expect(simulation.deployTemplate('App', after)).rejects.toThrow('Modifying service token is not allowed');
  });
});
