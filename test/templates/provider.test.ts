import { addGuardDuty } from '../../testing/account/orphans.ts';
import { deleteEvent } from '../../testing/events.ts';
import { CLEAN, deployNetwork, copyExample, getLogText, read, save, getShippedPath, start } from './support.ts';

const ServiceToken = { 'Fn::ImportValue': 'eni-janitor-service-token' };
const createJanitor = (properties) => ({ Type: 'Custom::EniJanitor', Properties: { ServiceToken, ...properties } });

async function withProvider(parameters?) {
  const simulation = await start();
  const { outputs } = await simulation.deployTemplate('provider', getShippedPath('provider.yaml'), parameters);
  return { simulation, provider: outputs.ServiceToken };
}

/** The raw example, with a hand-written janitor instead of the nested stack. */
function createNetworkTemplate(properties = {}) {
  const template = read(copyExample('cloudformation/parent.yaml'));
  const { Parameters } = template.Resources.EniJanitor.Properties;
  template.Resources.EniJanitor = createJanitor({ ...Parameters, Patience: '1m', ...properties });
  return template;
}

test.each([
  ['GUARDDUTY', 'DELETE_COMPLETE'],
  ['SERVICE_INTERFACES', 'DELETE_FAILED'],
  ['', 'DELETE_FAILED'],
])('where the provider allows "%s", a stack that asks for GUARDDUTY ends %s', async (AlsoRemove, status) => {
  const { simulation } = await withProvider({ AlsoRemove });
  await simulation.deployTemplate('service', save(createNetworkTemplate({ AlsoRemove: ['GUARDDUTY'] })));
  const subnetIds = simulation.getPhysicalIds('AWS::EC2::Subnet');
  const removableSubnetIds = AlsoRemove === 'GUARDDUTY' ? subnetIds : undefined;
  addGuardDuty(simulation.account.network, simulation.getPhysicalIds('AWS::EC2::VPC')[0], subnetIds, {
    removableSubnetIds: removableSubnetIds,
  });

  expect(await simulation.destroy('service')).toMatchObject({ status, orphanedInterfaces: [] });
});

test.each([
  [{ WholeVpc: 'true' }, 0],
  [{}, 1],
])('where the provider has %j, a stack that asks for WholeVpc leaves %d orphans', async (parameters, orphans) => {
  const { simulation } = await withProvider(parameters);
  const { vpcId } = await deployNetwork(simulation);
  const template = read(copyExample('cloudformation/imported-vpc.yaml'));
  template.Resources.EniJanitor = createJanitor({ VpcId: vpcId, WholeVpc: true });
  await simulation.deployTemplate('service', save(template));

  expect(await simulation.destroy('service')).toMatchObject({ status: 'DELETE_COMPLETE' });

  expect(simulation.account.network.enis.size).toBe(orphans);
});

test("a stack cannot have another's orphans removed by naming that one's subnet", async () => {
  const { simulation } = await withProvider();
  const { vpcId, subnetId, groupId } = await deployNetwork(simulation);
  simulation.account.hyperplane.addOrphan({ subnetId, groupIds: [groupId] }, { live: true });
  const EniJanitor = createJanitor({ VpcId: vpcId, SubnetIds: subnetId, SecurityGroupIds: groupId });
  await simulation.deployTemplate('intruder', save({ Resources: { EniJanitor } }));

  expect(await simulation.destroy('intruder')).toMatchObject({ status: 'DELETE_COMPLETE' });

  expect(simulation.account.network.enis.size).toBe(1);
});

describe('a forged Delete removes nothing', () => {
  /** The provider allows all that it can, so that only its checks of the request stand in the way. */
  async function deployTargetStack(template) {
    const { simulation, provider } = await withProvider({ WholeVpc: 'true', AlsoRemove: 'SERVICE_INTERFACES' });
    const { id } = await simulation.deployTemplate('victim', save(template));
    const [[VpcId], [subnetId]] = [
      simulation.getPhysicalIds('AWS::EC2::VPC'),
      simulation.getPhysicalIds('AWS::EC2::Subnet'),
    ];
    simulation.account.hyperplane.addOrphan({ subnetId });
    const forged = {
      RequestType: 'Delete',
      StackId: id,
      LogicalResourceId: 'EniJanitor',
      PhysicalResourceId: 'eni-janitor',
      ResourceType: 'Custom::EniJanitor',
      ResourceProperties: { VpcId, WholeVpc: 'true' },
    };
    return { simulation, provider, forged, journal: simulation.account.journal };
  }

  test('for the janitor of a live stack, whose real Delete then works', async () => {
    const { simulation, provider, forged, journal } = await deployTargetStack(createNetworkTemplate());

    expect(await simulation.request(provider, forged)).toMatchObject({ status: 'SUCCESS' });

    expect(getLogText(simulation)).toContain('CREATE_COMPLETE');
    expect(journal.deletions).toEqual([]);
    expect(await simulation.destroy('victim')).toMatchObject(CLEAN);
  });

  test.each(['janitor', 'guard', 'subnet'])(
    'for a %s of a stack that is being deleted and has no janitor',
    async (kind) => {
      const template = createNetworkTemplate();
      delete template.Resources.EniJanitor;
      const { simulation, provider, forged, journal } = await deployTargetStack(template);
      const [[GroupId], [subnetId]] = [
        simulation.getPhysicalIds('AWS::EC2::SecurityGroup'),
        simulation.getPhysicalIds('AWS::EC2::Subnet', /A/),
      ];
      const { VpcId } = forged.ResourceProperties;
      const claims = {
        janitor: {},
        guard: {
          LogicalResourceId: 'WorkerGroup',
          PhysicalResourceId: GroupId,
          ResourceType: 'Custom::EniJanitorGuard',
          ResourceProperties: { VpcId, GroupId },
        },
        subnet: { LogicalResourceId: 'SubnetA', PhysicalResourceId: subnetId, ResourceType: 'AWS::EC2::Subnet' },
      };
      let response;
      simulation.account.clock.scheduleTimer(
        120_000,
        () => (response = simulation.request(provider, { ...forged, ...claims[kind] })),
      );

      expect(await simulation.destroy('victim')).toMatchObject({ status: 'DELETE_FAILED' });

      expect(await response).toMatchObject({ status: 'SUCCESS' });
      expect(getLogText(simulation)).toMatch(/the stack has no (janitor|guard) with the request's LogicalResourceId/);
      expect(journal.deletions).toEqual([]);
    },
  );

  test('and makes no connection at all, if its response URL is plain http and not on loopback', async () => {
    const { simulation, provider, forged, journal } = await deployTargetStack(createNetworkTemplate());

    // The simulator blocks a handler's connections to any other host, and records each attempt as a violation.
    await simulation.invoke(provider, deleteEvent({ ...forged, ResponseURL: 'http://response.invalid/answer' }));

    expect(getLogText(simulation)).toContain('the ResponseURL is neither https nor on loopback');
    expect([journal.calls, journal.protocolViolations]).toEqual([{}, []]);
  });
});
