// Runs each of our EC2 calls through the real SDK against moto.
import { createEc2Api } from '../../core/aws/ec2.ts';
import { createVpcApi } from '../../cli/aws/ec2.ts';
import { createVpcComponentApi } from '../../cli/aws/vpc-components.ts';
import { systemClock } from '../../core/util/system-clock.ts';
import { addNetwork, addVpcComponents, startMoto } from './support/moto.ts';

let moto, ec2, networkApi, vpcApi, componentApi, network, otherNetwork;

beforeAll(async () => {
  moto = await startMoto();
  ({ ec2 } = moto);
  networkApi = createEc2Api({}, systemClock);
  vpcApi = createVpcApi({});
  componentApi = createVpcComponentApi({});
});
afterAll(() => moto?.stop());
beforeEach(async () => {
  [network, otherNetwork] = [await addNetwork(ec2), await addNetwork(ec2)];
});

test('listEnis filters by VPC, subnet and security group, and returns the fields that decisions read', async () => {
  const TagSpecifications = [{ ResourceType: 'network-interface', Tags: [{ Key: 'team', Value: 'a&b' }] }];
  const id = await network.addEni('AWS Lambda VPC ENI-worker', { TagSpecifications });
  await otherNetwork.addEni('Another');
  const { VpcId: vpcId, SubnetId: subnetId, GroupId } = network;
  const expected = {
    ...{ id, subnetId, securityGroupIds: [GroupId], accountId: '123456789012', status: 'available' },
    ...{ description: 'AWS Lambda VPC ENI-worker', tags: { team: 'a&b' }, attachment: undefined },
  };

  for (const filter of [{}, { subnetIds: [subnetId] }, { securityGroupIds: [GroupId] }]) {
    expect(await networkApi.listEnis({ vpcId, ...filter })).toMatchObject([expected]);
  }
});

test('an attached ENI has its instance and address, and can be detached and deleted', async () => {
  const [id, instanceId] = [await network.addEni('Second'), await network.addInstance()];
  const attach = { NetworkInterfaceId: id, InstanceId: instanceId, DeviceIndex: 1 };
  const { AttachmentId: attachmentId } = await ec2.attachNetworkInterface(attach);
  const { AllocationId, PublicIp } = await ec2.allocateAddress({ Domain: 'vpc' });
  await ec2.associateAddress({ AllocationId, NetworkInterfaceId: id });
  const findEni = async () => (await networkApi.listEnis({ vpcId: network.VpcId })).find((eni) => eni.id === id);

  expect(await findEni()).toMatchObject({
    status: 'in-use',
    attachment: { id: attachmentId, instanceId },
    publicAddress: { ip: PublicIp },
  });
  await networkApi.executeMutation({ action: 'detach-interface', id, attachmentId });
  expect((await findEni()).attachment).toBeUndefined();
  await networkApi.executeMutation({ action: 'delete-interface', id });
  expect(await findEni()).toBeUndefined();
});

test('deleting an ENI that does not exist throws a non-retryable error', async () => {
  await expect(networkApi.executeMutation({ action: 'delete-interface', id: 'eni-0a1b2c3d' })).rejects.toMatchObject({
    kind: 'rejected',
    code: 'InvalidNetworkInterfaceID.NotFound',
  });
});

test.each([false, true])(
  'a rule that references a security group is listed and revoked (egress: %s)',
  async (egress) => {
    const groupId = await network.addSecurityGroup('database');
    const IpPermissions = [
      { IpProtocol: 'tcp', FromPort: 1, ToPort: 1, UserIdGroupPairs: [{ GroupId: network.GroupId }] },
    ];
    await ec2[`authorizeSecurityGroup${egress ? 'Egress' : 'Ingress'}`]({ GroupId: groupId, IpPermissions });

    const groups = await networkApi.listSecurityGroups(network.VpcId);
    expect(groups.find(({ id }) => id === groupId)).toMatchObject({
      name: 'database',
      referencedIds: [network.GroupId],
    });
    const rules = await networkApi.listSecurityGroupRules([groupId]);
    expect(rules).toMatchObject([{ groupId, referencedId: network.GroupId, egress }]);
    await networkApi.executeMutation({ action: 'revoke-rule', ...rules[0] });
    expect(await networkApi.listSecurityGroupRules([groupId])).toEqual([]);
  },
);

test('delete-group deletes the security group', async () => {
  await networkApi.executeMutation({ action: 'delete-group', id: network.GroupId });

  expect(await networkApi.listSecurityGroups(network.VpcId)).toMatchObject([{ name: 'default' }]);
});

test('an endpoint is listed, removed from a subnet and deleted', async () => {
  const serviceName = 'com.amazonaws.eu-west-1.guardduty-data';
  const settings = { VpcEndpointType: 'Interface', ServiceName: serviceName, SubnetIds: [network.SubnetId] };
  const id = (await ec2.createVpcEndpoint({ VpcId: network.VpcId, ...settings })).VpcEndpoint.VpcEndpointId;

  const subnetIds = [network.SubnetId];
  expect(await networkApi.listEndpoints(network.VpcId)).toMatchObject([
    { id, serviceName, subnetIds, state: 'available' },
  ]);
  expect(await networkApi.listEndpoints(otherNetwork.VpcId)).toEqual([]);
  await networkApi.executeMutation({ action: 'withdraw-endpoint', id, subnetIds });
  expect(await networkApi.listEndpoints(network.VpcId)).toMatchObject([{ subnetIds: [] }]);
  await networkApi.executeMutation({ action: 'delete-endpoint', id });
  expect(await networkApi.listEndpoints(network.VpcId)).toMatchObject([{ state: 'deleted' }]);
});

test('getInstanceStates returns each state, and omits an unknown instance', async () => {
  const [running, terminated] = [await network.addInstance(), await network.addInstance()];
  await ec2.terminateInstances({ InstanceIds: [terminated] });

  const states = await networkApi.getInstanceStates([running, terminated, 'i-0123456789abcdef0']);

  expect(Object.fromEntries(states)).toEqual({ [running]: 'running', [terminated]: 'terminated' });
  expect(await networkApi.listShuttingDownInstanceIds(network.VpcId)).toEqual([]);
});

test('a VPC, subnet, security group, ENI and instance are found by ID, and an unknown ID is omitted', async () => {
  const { VpcId: vpcId, SubnetId, GroupId } = network;
  const [eniId, instanceId] = [await network.addEni('Created manually'), await network.addInstance()];
  await ec2.createTags({ Resources: [instanceId], Tags: [{ Key: 'Name', Value: 'web' }] });

  expect(await vpcApi.findVpcs([vpcId, 'vpc-0a1b2c3d'])).toMatchObject([{ id: vpcId, isDefault: false }]);
  expect(await networkApi.findSubnets([SubnetId, 'subnet-0a1b2c3d'])).toMatchObject([{ id: SubnetId, vpcId }]);
  expect(await networkApi.findSecurityGroups('id', [GroupId, 'sg-0a1b2c3d'])).toMatchObject([{ id: GroupId, vpcId }]);
  expect(await vpcApi.findEnis([eniId, 'eni-0a1b2c3d'])).toMatchObject([{ id: eniId, vpcId }]);
  expect(await networkApi.listInstances([instanceId, 'i-0a1b2c3d'])).toMatchObject([
    { id: instanceId, tags: { Name: 'web' } },
  ]);
});

test('the enabled Regions are listed', async () => {
  expect(await vpcApi.listEnabledRegions()).toEqual(expect.arrayContaining(['eu-west-1', 'us-east-1']));
});

const PEERING = 'vpc-peering-connection';
// moto has no regional NAT gateways.
const UNSHARED_TYPES = Object.keys(createVpcComponentApi({})).filter(
  (type) => type !== PEERING && type !== 'nat-gateway',
);

test('a peering is listed once from either side, until it is deleted', async () => {
  const { VpcId: PeerVpcId } = await addNetwork(ec2, '10.1.0.0/16');
  const { VpcPeeringConnection } = await ec2.createVpcPeeringConnection({ VpcId: network.VpcId, PeerVpcId });
  const { VpcPeeringConnectionId } = VpcPeeringConnection;
  const listPeerings = async (vpcId) =>
    (await componentApi[PEERING](vpcId)).filter(({ id }) => id === VpcPeeringConnectionId);

  expect(await listPeerings(network.VpcId)).toHaveLength(1);
  expect(await listPeerings(PeerVpcId)).toHaveLength(1);
  expect(await listPeerings(otherNetwork.VpcId)).toEqual([]);
  await ec2.deleteVpcPeeringConnection({ VpcPeeringConnectionId });
  expect(await listPeerings(network.VpcId)).toEqual([]);
});

test.each(UNSHARED_TYPES)("a VPC's %s is listed, but not a default one or another VPC's", async (type) => {
  const components = await addVpcComponents(ec2, network);
  await addVpcComponents(ec2, otherNetwork);

  expect(await componentApi[type](network.VpcId)).toMatchObject([{ id: components[type] }]);
});

test("a volume's attachments are read", async () => {
  const instanceId = await network.addInstance();
  const { VolumeId } = await ec2.createVolume({ AvailabilityZone: 'eu-west-1a', Size: 1 });
  await ec2.attachVolume({ VolumeId, InstanceId: instanceId, Device: '/dev/sdf' });

  expect(await vpcApi.listVolumeAttachments(VolumeId)).toEqual([{ instanceId, state: 'attached' }]);
  expect(await vpcApi.listVolumeAttachments('vol-0a1b2c3d')).toBeUndefined();
});
