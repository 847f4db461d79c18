// Providers of EC2 resources: the VPC and its components, and the ENI owners that the EC2 API describes.
import type { Tag } from '@aws-sdk/client-ec2';
import type { Account } from '../../account/account.ts';
import { SECOND } from '../../account/clock.ts';
import { AwsError } from '../../account/errors.ts';
import { toTags } from '../../account/model.ts';
import type { SecurityGroupRule, Owner } from '../../account/model.ts';
import type { Network } from '../../account/network.ts';
import { deleteGateway, deleteSecurityGroup, deleteSubnet, deleteVpc, detachGateway } from '../../account/network.ts';
import { addRule, removeRule } from '../../account/rules.ts';
import { generateName, createReplacingProvider, createUnsupportedResource } from '../provider.ts';
import type { ResourceProvider, ResourceRequest } from '../provider.ts';
import { addEndpoint, addInstance, addNatGateway, replaceEndpointEnis, PUBLIC_ADDRESS } from '../../account/owners.ts';
import type { EndpointSettings } from '../../account/owners.ts';

const RETRY_INTERVAL_MS = 5 * SECOND;

async function retryWhileBlocked({ clock, assumptions }: Account, attempt: () => void): Promise<void> {
  const deadline = clock.now + assumptions.dependencyRetryTimeoutMs;
  for (await clock.sleep(SECOND); ; await clock.sleep(RETRY_INTERVAL_MS)) {
    try {
      return attempt();
    } catch (error) {
      const isBlocked = error instanceof AwsError && error.code === 'DependencyViolation';
      if (!isBlocked || clock.now >= deadline) throw error;
    }
  }
}

interface Common {
  readonly VpcId: string;
  readonly CidrBlock?: string;
  readonly Ipv4NetmaskLength?: number;
  readonly Ipv4IpamPoolId?: string;
  readonly Tags?: Tag[];
}

function buildTags({ stack, logicalId, properties }: ResourceRequest<Common>): Tag[] {
  const stackTags = toTags({
    'aws:cloudformation:stack-id': stack.id,
    'aws:cloudformation:stack-name': stack.name,
    'aws:cloudformation:logical-id': logicalId,
  });
  return [...(properties.Tags ?? []), ...stackTags];
}

const RANGE = ['CidrBlock', 'Ipv4IpamPoolId', 'Ipv4NetmaskLength'] as const;

const vpc = createReplacingProvider<Common>([...RANGE], (request) => {
  const { network } = request.account;
  const { CidrBlock = '10.0.0.0/16' } = request.properties;
  const { VpcId, defaultGroupId } = network.addVpc({ CidrBlock, Tags: buildTags(request) });
  return {
    physicalId: VpcId,
    attributes: { VpcId, CidrBlock, DefaultSecurityGroup: defaultGroupId },
    remove: () => retryWhileBlocked(request.account, () => deleteVpc(network, VpcId)),
  };
});

interface SubnetProperties extends Common {
  readonly AvailabilityZone?: string;
  readonly AvailabilityZoneId?: string;
  readonly MapPublicIpOnLaunch?: boolean | string;
}

const subnet = createReplacingProvider<SubnetProperties>(
  ['VpcId', ...RANGE, 'AvailabilityZone', 'AvailabilityZoneId'],
  (request) => {
    const { network } = request.account;
    const { VpcId, CidrBlock, AvailabilityZone, MapPublicIpOnLaunch: isPublic } = request.properties;
    const fields = { CidrBlock, AvailabilityZone, MapPublicIpOnLaunch: String(isPublic) === 'true' };
    const created = network.addSubnet(VpcId, { ...fields, Tags: buildTags(request) });
    return {
      physicalId: created.SubnetId,
      attributes: { ...created },
      remove: () => retryWhileBlocked(request.account, () => deleteSubnet(network, created.SubnetId)),
    };
  },
);

interface RuleProperties {
  readonly GroupId?: string;
  /** Identifies a security group in the default VPC, instead of `GroupId`. */
  readonly GroupName?: string;
  readonly IpProtocol: string | number;
  readonly FromPort?: number;
  readonly CidrIp?: string;
  readonly SourceSecurityGroupId?: string;
  readonly DestinationSecurityGroupId?: string;
}

function authorizeRule(network: Network, rule: RuleProperties, egress: boolean): SecurityGroupRule {
  const peer = rule.SourceSecurityGroupId ?? rule.DestinationSecurityGroupId ?? rule.CidrIp ?? '0.0.0.0/0';
  const named = [...network.groups.values()].find(({ GroupName }) => GroupName === rule.GroupName);
  return addRule(network, rule.GroupId ?? named?.GroupId ?? String(rule.GroupName), peer, {
    egress,
    protocol: String(rule.IpProtocol),
    port: rule.FromPort,
  });
}

const createRuleProvider = (egress: boolean): ResourceProvider<RuleProperties> =>
  createReplacingProvider(
    ['GroupId', 'SourceSecurityGroupId', 'DestinationSecurityGroupId'],
    ({ account, properties }) => {
      const created = authorizeRule(account.network, properties, egress);
      return { physicalId: created.SecurityGroupRuleId, remove: () => removeRule(account.network, created) };
    },
  );

interface GroupProperties extends Common {
  readonly GroupName?: string;
  readonly GroupDescription?: string;
  readonly SecurityGroupIngress?: RuleProperties[];
  readonly SecurityGroupEgress?: RuleProperties[];
}

const getDefaultVpcId = (network: Network): string =>
  ([...network.vpcs.values()].find(({ IsDefault }) => IsDefault) ?? network.addVpc({ IsDefault: true })).VpcId;

const group = createReplacingProvider<GroupProperties>(['VpcId', 'GroupName', 'GroupDescription'], (request) => {
  const { network } = request.account;
  const { properties } = request;
  // Without `VpcId`, a security group is in the default VPC, and its physical ID is its name.
  const { VpcId = getDefaultVpcId(network), GroupName = generateName(request) } = properties;
  const fields = { GroupName, Description: properties.GroupDescription, Tags: buildTags(request) };
  const { GroupId } = network.addGroup(VpcId, fields);
  const addRules = ({ SecurityGroupIngress, SecurityGroupEgress }: GroupProperties): SecurityGroupRule[] => [
    ...(SecurityGroupIngress ?? []).map((inline) => authorizeRule(network, { ...inline, GroupId }, false)),
    ...(SecurityGroupEgress ?? []).map((inline) => authorizeRule(network, { ...inline, GroupId }, true)),
  ];
  let rules = addRules(properties);
  return {
    physicalId: properties.VpcId ? GroupId : GroupName,
    attributes: { GroupId, VpcId },
    modify(next) {
      for (const old of rules) removeRule(network, old);
      rules = addRules(next);
    },
    remove: () => retryWhileBlocked(request.account, () => deleteSecurityGroup(network, GroupId)),
  };
});

/** A resource that blocks the VPC while it exists, such as a route table. */
const vpcComponent = createReplacingProvider<Common>(['VpcId'], (request) => {
  const { componentIds } = request.account.network.getVpc(request.properties.VpcId);
  const physicalId = generateName(request);
  componentIds.add(physicalId);
  return { physicalId, remove: () => componentIds.delete(physicalId) };
});

const internetGateway = createReplacingProvider([], (request) => {
  const physicalId = generateName(request);
  const { account } = request;
  return {
    physicalId,
    attributes: { InternetGatewayId: physicalId },
    remove: () => retryWhileBlocked(account, () => deleteGateway(account.network, physicalId)),
  };
});

interface AttachmentProperties extends Common {
  readonly InternetGatewayId?: string;
  readonly VpnGatewayId?: string;
}

const gatewayAttachment = createReplacingProvider<AttachmentProperties>(['VpcId'], ({ account, properties }) => {
  const { VpcId, VpnGatewayId } = properties;
  const { componentIds } = account.network.getVpc(VpcId);
  const physicalId = `${VpnGatewayId ? 'VGW' : 'IGW'}|${VpcId}`;
  let attached = properties.InternetGatewayId ?? physicalId;
  componentIds.add(attached);
  return {
    physicalId,
    modify({ InternetGatewayId = physicalId }) {
      componentIds.delete(attached);
      componentIds.add((attached = InternetGatewayId));
    },
    async remove() {
      if (!VpnGatewayId) await retryWhileBlocked(account, () => detachGateway(account.network, VpcId));
      componentIds.delete(attached);
    },
  };
});

export const NETWORK_PROVIDERS = {
  'AWS::EC2::VPC': vpc,
  'AWS::EC2::Subnet': subnet,
  'AWS::EC2::SecurityGroup': group,
  'AWS::EC2::SecurityGroupIngress': createRuleProvider(false),
  'AWS::EC2::SecurityGroupEgress': createRuleProvider(true),
  'AWS::EC2::InternetGateway': internetGateway,
  'AWS::EC2::VPCGatewayAttachment': gatewayAttachment,
  'AWS::EC2::RouteTable': vpcComponent,
  'AWS::EC2::NetworkAcl': vpcComponent,
  'AWS::EC2::EgressOnlyInternetGateway': vpcComponent,
};

// ENI owners. Those of other services are rows in eni-consumer-types.ts.

async function deleteOwnerEnis(network: Network, owner: Owner): Promise<void> {
  await network.clock.sleep(owner.deletionDelayMs);
  network.removeEnis(owner.enis);
}

const natGateway = createReplacingProvider<{ SubnetId?: string; ConnectivityType?: string }>(
  ['SubnetId'],
  (request) => {
    const { network } = request.account;
    const { SubnetId, ConnectivityType } = request.properties;
    if (!SubnetId) return createUnsupportedResource(request);
    const gateway = addNatGateway(network, SubnetId, { isPublic: ConnectivityType !== 'private' });
    return {
      physicalId: gateway.NatGatewayId,
      async remove() {
        gateway.State = 'deleting';
        await deleteOwnerEnis(network, gateway);
        gateway.State = 'deleted';
      },
    };
  },
);

const endpoint = createReplacingProvider<EndpointSettings>(
  ['VpcId', 'ServiceName'],
  ({ account: { network }, properties }) => {
    const created = addEndpoint(network, properties);
    return {
      physicalId: created.VpcEndpointId,
      modify: (next) => replaceEndpointEnis(network, created, next),
      async remove() {
        created.State = 'deleting';
        await deleteOwnerEnis(network, created);
        created.State = 'deleted';
      },
    };
  },
);

interface InstanceProperties {
  readonly SubnetId?: string;
  readonly SecurityGroupIds?: string[];
  readonly NetworkInterfaces?: { SubnetId?: string; GroupSet?: string[]; AssociatePublicIpAddress?: boolean }[];
}

const instance = createReplacingProvider<InstanceProperties>(['SubnetId', 'NetworkInterfaces'], (request) => {
  const { network } = request.account;
  const [primary] = request.properties.NetworkInterfaces ?? [];
  const { SubnetId: subnetId = primary?.SubnetId, SecurityGroupIds: groupIds = primary?.GroupSet } = request.properties;
  if (!subnetId) return createUnsupportedResource(request);
  const isPublic = primary?.AssociatePublicIpAddress ?? network.getSubnet(subnetId).MapPublicIpOnLaunch;
  const created = addInstance(network, { subnetId, groupIds }, { isPublic });
  return {
    physicalId: created.InstanceId,
    modify({ SecurityGroupIds = primary?.GroupSet }) {
      for (const eni of created.enis) eni.Groups = network.getGroupIdentifiers(eni.VpcId, SecurityGroupIds);
    },
    async remove() {
      created.State = { Code: 32, Name: 'shutting-down' };
      await deleteOwnerEnis(network, created);
      created.State = { Code: 48, Name: 'terminated' };
    },
  };
});

/** An Elastic IP on an instance blocks the gateway attachment. A NAT gateway gets its public address without this. */
const elasticIp = createReplacingProvider<{ InstanceId?: string }>(['InstanceId'], (request) => {
  const physicalId = generateName(request);
  const [eni] = request.account.network.instances.get(String(request.properties.InstanceId))?.enis ?? [];
  if (!eni || eni.Association) return { physicalId };
  eni.Association = PUBLIC_ADDRESS;
  return { physicalId, remove: () => delete eni.Association };
});

export const OWNER_PROVIDERS = {
  'AWS::EC2::NatGateway': natGateway,
  'AWS::EC2::VPCEndpoint': endpoint,
  'AWS::EC2::Instance': instance,
  'AWS::EC2::EIP': elasticIp,
  'AWS::EC2::EIPAssociation': elasticIp,
};
