import type { Clock } from './clock.ts';
import { AwsError } from './errors.ts';
import type {
  Endpoint,
  Eni,
  SecurityGroup,
  Instance,
  NatGateway,
  Placement,
  SecurityGroupRule,
  Subnet,
  Vpc,
} from './model.ts';
import type { Names } from './names.ts';

function getRequired<Item>(items: Map<string, Item>, id: string, code: string): Item {
  const item = items.get(id);
  if (!item) throw new AwsError(code, `The ID '${id}' does not exist`);
  return item;
}

/** The account's EC2 resources, by ID. */
export class Network {
  readonly vpcs = new Map<string, Vpc>();
  readonly subnets = new Map<string, Subnet>();
  readonly groups = new Map<string, SecurityGroup>();
  readonly enis = new Map<string, Eni>();
  readonly instances = new Map<string, Instance>();
  readonly natGateways = new Map<string, NatGateway>();
  readonly endpoints = new Map<string, Endpoint>();
  readonly names: Names;
  readonly clock: Clock;

  constructor(names: Names, clock: Clock) {
    this.names = names;
    this.clock = clock;
  }

  getVpc(id: string): Vpc {
    return getRequired(this.vpcs, id, 'InvalidVpcID.NotFound');
  }

  getSubnet(id: string): Subnet {
    return getRequired(this.subnets, id, 'InvalidSubnetID.NotFound');
  }

  getSecurityGroup(id: string): SecurityGroup {
    return getRequired(this.groups, id, 'InvalidGroup.NotFound');
  }

  listRules(): SecurityGroupRule[] {
    return [...this.groups.values()].flatMap((group) => group.rules);
  }

  addVpc({ VpcId = this.names.generateId('vpc'), ...fields }: Partial<Vpc> = {}): Vpc {
    const defaultGroupId = this.names.generateId('sg');
    const vpc: Vpc = {
      ...this.getOwnerFields(),
      State: 'available',
      CidrBlock: '10.0.0.0/16',
      ...fields,
      VpcId,
      defaultGroupId,
      componentIds: new Set(),
    };
    this.vpcs.set(VpcId, vpc);
    this.addGroup(VpcId, { GroupId: defaultGroupId, GroupName: 'default' });
    return vpc;
  }

  addSubnet(vpcId: string, fields: Partial<Subnet> = {}): Subnet {
    const { VpcId, OwnerId } = this.getVpc(vpcId);
    const { SubnetId = this.names.generateId('subnet'), AvailabilityZone = `${this.names.region}a` } = fields;
    const subnet: Subnet = { OwnerId, State: 'available', ...fields, SubnetId, VpcId, AvailabilityZone };
    this.subnets.set(SubnetId, subnet);
    return subnet;
  }

  addGroup(vpcId: string, fields: Partial<SecurityGroup> = {}): SecurityGroup {
    const { VpcId } = this.getVpc(vpcId);
    const { GroupId = this.names.generateId('sg'), GroupName = GroupId } = fields;
    const group: SecurityGroup = {
      ...this.getOwnerFields(),
      live: true,
      rules: [],
      ...fields,
      GroupId,
      GroupName,
      VpcId,
    };
    this.groups.set(GroupId, group);
    return group;
  }

  /** Returns the value of an ENI's `Groups`. `groupIds` defaults to the VPC's default security group. */
  getGroupIdentifiers(vpcId: string, groupIds = [this.getVpc(vpcId).defaultGroupId]): Eni['Groups'] {
    return groupIds.map((id) => this.getSecurityGroup(id)).map(({ GroupId, GroupName }) => ({ GroupId, GroupName }));
  }

  /** The ENI is live unless `fields.live` is false. */
  addEni({ subnetId, groupIds }: Placement, fields: Partial<Eni> = {}): Eni {
    const { VpcId, AvailabilityZone } = this.getSubnet(subnetId);
    const eni: Eni = {
      ...this.getOwnerFields(),
      NetworkInterfaceId: this.names.generateId('eni'),
      VpcId,
      SubnetId: subnetId,
      AvailabilityZone,
      Description: '',
      InterfaceType: 'interface',
      RequesterManaged: false,
      Status: fields.Attachment ? 'in-use' : 'available',
      PrivateIpAddress: `10.0.${Math.floor(this.enis.size / 256)}.${this.enis.size % 256}`,
      Groups: this.getGroupIdentifiers(VpcId, groupIds),
      TagSet: [],
      live: true,
      deletableAt: this.clock.now,
      ...fields,
    };
    this.enis.set(eni.NetworkInterfaceId, eni);
    return eni;
  }

  /** Detaches an ENI. Its type changes to `interface`, so it no longer identifies the owner. */
  release(eni: Eni): void {
    delete eni.Attachment;
    eni.Status = 'available';
    eni.InterfaceType = 'interface';
    eni.deletableAt = this.clock.now;
  }

  removeEnis(enis: Eni[]): void {
    for (const eni of enis) this.enis.delete(eni.NetworkInterfaceId);
  }

  findEni(predicate: (eni: Eni) => boolean): Eni | undefined {
    return this.enis.values().find(predicate);
  }

  private getOwnerFields(): { OwnerId: string } {
    return { OwnerId: this.names.account };
  }
}

// The EC2 deletions that fail with DependencyViolation.

const createDependencyViolation = (message: string): AwsError => new AwsError('DependencyViolation', message);

export function hasSecurityGroup(eni: Eni, groupId: string): boolean {
  return eni.Groups.some(({ GroupId }) => GroupId === groupId);
}

export function deleteSecurityGroup(network: Network, id: string): void {
  if (network.groups.get(id)?.GroupName === 'default') {
    throw new AwsError('CannotDelete', `the specified group: "${id}" name: "default" cannot be deleted by a user`);
  }
  const isReferenced = network
    .listRules()
    .some((rule) => rule.ReferencedGroupInfo?.GroupId === id && rule.GroupId !== id);
  if (isReferenced || network.findEni((eni) => hasSecurityGroup(eni, id)))
    throw createDependencyViolation(`resource ${id} has a dependent object`);
  network.groups.delete(id);
}

export function deleteSubnet(network: Network, id: string): void {
  if (network.findEni((eni) => eni.SubnetId === id)) {
    throw createDependencyViolation(`The subnet '${id}' has dependencies and cannot be deleted.`);
  }
  network.subnets.delete(id);
}

export function detachGateway(network: Network, vpcId: string): void {
  if (network.findEni((eni) => eni.VpcId === vpcId && eni.Association?.PublicIp !== undefined)) {
    const advice = 'Please unmap those public address(es) before detaching the gateway.';
    throw createDependencyViolation(`Network ${vpcId} has some mapped public address(es). ${advice}`);
  }
}

export function deleteGateway(network: Network, id: string): void {
  if ([...network.vpcs.values()].some(({ componentIds }) => componentIds.has(id))) {
    throw createDependencyViolation(`The internetGateway '${id}' has dependencies and cannot be deleted.`);
  }
}

export function deleteVpc(network: Network, id: string): void {
  const { defaultGroupId, componentIds } = network.getVpc(id);
  const contents = [
    ...network.subnets.values(),
    ...[...network.groups.values()].filter((group) => group.GroupId !== defaultGroupId),
    ...[...network.endpoints.values()].filter((endpoint) => endpoint.State !== 'deleted'),
  ];
  if (componentIds.size > 0 || contents.some(({ VpcId }) => VpcId === id)) {
    throw createDependencyViolation(`The vpc '${id}' has dependencies and cannot be deleted.`);
  }
  network.groups.delete(defaultGroupId);
  network.vpcs.delete(id);
}
