import { addGuardDuty } from '../../testing/account/orphans.ts';
import { CLEAN, deployNetwork, copyExample, getLogText, read, save, getShippedPath, start } from './support.ts';

function withoutJanitor(template) {
  delete template.Resources.EniJanitor;
  return save(template);
}

describe.each(['cloudformation/parent.yaml', 'sam/template.yaml'])('%s', (path) => {
  test('deletes with its janitor, and fails without', async () => {
    const simulation = await start();

    await simulation.deployTemplate('with', copyExample(path));
    expect(await simulation.destroy('with')).toMatchObject(CLEAN);

    await simulation.deployTemplate('without', withoutJanitor(read(copyExample(path))));
    expect(await simulation.destroy('without')).toMatchObject({ status: 'DELETE_FAILED' });
  });
});

test("shared-provider.yaml's guard delays its security group's deletion until Lambda releases the ENIs, which the janitor alone does not", async () => {
  const simulation = await start({ eniReleaseDelayMs: 17 * 60_000 });
  await deployNetwork(simulation);
  await simulation.deployTemplate('provider', getShippedPath('provider.yaml'));
  const template = read(copyExample('cloudformation/shared-provider.yaml'));

  await simulation.deployTemplate('with', save(template));
  expect(await simulation.destroy('with')).toMatchObject(CLEAN);

  delete template.Resources.WorkerGroupGuard;
  delete template.Resources.Worker.DependsOn;
  await simulation.deployTemplate('without', save(template));
  expect(await simulation.destroy('without')).toMatchObject({ status: 'DELETE_FAILED' });
});

test("imported-vpc.yaml deletes its own orphans, and not the ENI of another stack's function", async () => {
  const simulation = await start();
  const { vpcId, subnetId } = await deployNetwork(simulation);
  const { network, functions } = simulation.account;
  const VpcConfig = { SubnetIds: [subnetId], SecurityGroupIds: [network.getVpc(vpcId).defaultGroupId] };
  functions.put({ FunctionName: 'neighbour', VpcConfig });
  const neighbours = [...network.enis.keys()];
  await simulation.deployTemplate('service', copyExample('cloudformation/imported-vpc.yaml'));
  expect(network.enis.size).toBe(2);

  expect(await simulation.destroy('service')).toMatchObject(CLEAN);

  expect([...network.enis.keys()]).toEqual(neighbours);
});

describe('the nested template', () => {
  async function deployParent(parameters) {
    const simulation = await start();
    const parent = read(copyExample('cloudformation/parent.yaml'));
    Object.assign(parent.Resources.EniJanitor.Properties.Parameters, parameters);
    await simulation.deployTemplate('parent', save(parent));
    const [vpcId] = simulation.getPhysicalIds('AWS::EC2::VPC');
    const subnetIds = simulation.getPhysicalIds('AWS::EC2::Subnet');
    const addEndpoint = () =>
      addGuardDuty(simulation.account.network, vpcId, subnetIds, { removableSubnetIds: subnetIds });
    return { simulation, addEndpoint };
  }

  test('with DryRun logs the orphans, removes none, and is not what fails', async () => {
    const { simulation } = await deployParent({ DryRun: 'true', AlsoRemove: 'GUARDDUTY', Patience: '1m' });
    const { network, journal } = simulation.account;
    const [orphanId] = network.enis.keys();

    const { failures } = await simulation.destroy();

    expect(failures.map(({ logicalId }) => logicalId).sort()).toEqual(['SubnetA', 'SubnetB', 'WorkerGroup']);
    expect(journal.deletions).toEqual([]);
    expect(getLogText(simulation)).toContain(orphanId);
  });

  test("names GuardDuty's endpoint by default, with the option that removes it", async () => {
    const { simulation, addEndpoint } = await deployParent({ Patience: '1m' });
    const { VpcEndpointId } = addEndpoint();

    const { failures } = await simulation.destroy();

    const { reason } = failures.find(({ logicalId }) => logicalId === 'Janitor');
    expect(reason).toContain(VpcEndpointId);
    expect(reason).toContain('GUARDDUTY');
  });

  test('removes that endpoint with AlsoRemove', async () => {
    const { simulation, addEndpoint } = await deployParent({ AlsoRemove: 'SERVICE_INTERFACES, GUARDDUTY' });
    addEndpoint();

    expect(await simulation.destroy()).toMatchObject(CLEAN);
  });

  test('makes no log group when it is given one', async () => {
    const { simulation } = await deployParent({ LogGroupName: '/previews' });
    const [handler] = simulation.getPhysicalIds('AWS::Lambda::Function', /^Handler$/);

    expect(simulation.getPhysicalIds('AWS::Logs::LogGroup')).toEqual([]);
    expect(simulation.account.functions.get(handler).LoggingConfig).toEqual({ LogGroup: '/previews' });
  });

  test('removes nothing when it has no parent', async () => {
    const simulation = await start();
    const { vpcId, subnetId } = await deployNetwork(simulation);
    const orphan = simulation.account.hyperplane.addOrphan({ subnetId });
    const parameters = { VpcId: vpcId, SubnetIds: subnetId, WholeVpc: 'true' };
    await simulation.deployTemplate('alone', getShippedPath('eni-janitor.yaml'), parameters);

    expect(await simulation.destroy('alone')).toMatchObject({ orphanedInterfaces: [orphan.NetworkInterfaceId] });
  });
});
