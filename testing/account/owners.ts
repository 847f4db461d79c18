// Owners of ENIs other than Lambda.
import type { NetworkInterfaceAttachment, NetworkInterfaceType, Tag } from '@aws-sdk/client-ec2';
import { MINUTE, SECOND } from './clock.ts';
import type { Endpoint, Eni, Instance, NatGateway, Placement } from './model.ts';
import type { Network } from './network.ts';

export const PUBLIC_ADDRESS = { PublicIp: '203.0.113.10', IpOwnerId: 'amazon' };

export function createAttachment(
  network: Network,
  prefix: 'ela-attach' | 'eni-attach',
  InstanceOwnerId: string,
): NetworkInterfaceAttachment {
  const AttachmentId = network.names.generateId(prefix);
  return { AttachmentId, InstanceOwnerId, DeviceIndex: 1, Status: 'attached', DeleteOnTermination: false };
}

/** Adds an attached, requester-managed ENI, such as a load balancer's. */
export function addManagedEni(network: Network, placement: Placement, fields: Partial<Eni>): Eni {
  const Attachment = createAttachment(network, 'ela-attach', 'amazon-aws');
  return network.addEni(placement, { RequesterManaged: true, RequesterId: '727180483921', Attachment, ...fields });
}

export function addInstance(network: Network, placement: Placement, { isPublic = false } = {}): Instance {
  const InstanceId = network.names.generateId('i');
  const eni = network.addEni(placement, {
    Association: isPublic ? PUBLIC_ADDRESS : undefined,
    Attachment: { ...createAttachment(network, 'eni-attach', network.names.account), InstanceId, DeviceIndex: 0 },
  });
  const instance: Instance = {
    InstanceId,
    VpcId: eni.VpcId,
    SubnetId: eni.SubnetId,
    State: { Code: 16, Name: 'running' },
    NetworkInterfaces: [eni],
    enis: [eni],
    deletionDelayMs: 45 * SECOND,
  };
  network.instances.set(InstanceId, instance);
  return instance;
}

export function addNatGateway(network: Network, subnetId: string, { isPublic = true } = {}): NatGateway {
  const NatGatewayId = network.names.generateId('nat');
  const fields = {
    // EC2 returns this spelling, which the SDK's enumeration lacks.
    InterfaceType: 'nat_gateway' as NetworkInterfaceType,
    Description: `Interface for NAT Gateway ${NatGatewayId}`,
    Association: isPublic ? PUBLIC_ADDRESS : undefined,
  };
  const eni = addManagedEni(network, { subnetId, groupIds: [] }, fields);
  const gateway: NatGateway = {
    NatGatewayId,
    VpcId: eni.VpcId,
    SubnetId: subnetId,
    State: 'available',
    NatGatewayAddresses: [{ NetworkInterfaceId: eni.NetworkInterfaceId }],
    enis: [eni],
    deletionDelayMs: MINUTE,
  };
  network.natGateways.set(NatGatewayId, gateway);
  return gateway;
}

export interface EndpointSettings {
  readonly VpcId: string;
  readonly ServiceName: string;
  readonly SubnetIds?: string[];
  readonly SecurityGroupIds?: string[];
  readonly Tags?: Tag[];
}

/** Replaces the endpoint's ENIs with one in each of `settings.SubnetIds`. */
export function replaceEndpointEnis(network: Network, endpoint: Endpoint, settings: EndpointSettings): void {
  const { SubnetIds = [], SecurityGroupIds: groupIds } = settings;
  const Description = `VPC Endpoint Interface ${endpoint.VpcEndpointId}`;
  network.removeEnis(endpoint.enis);
  endpoint.enis = SubnetIds.map((subnetId) =>
    addManagedEni(network, { subnetId, groupIds }, { InterfaceType: 'vpc_endpoint', Description }),
  );
  endpoint.SubnetIds = SubnetIds;
  endpoint.Groups = endpoint.enis[0]?.Groups;
  endpoint.NetworkInterfaceIds = endpoint.enis.map((eni) => eni.NetworkInterfaceId);
}

export function addEndpoint(network: Network, settings: EndpointSettings): Endpoint {
  const { VpcId, ServiceName, SubnetIds = [], Tags } = settings;
  const VpcEndpointId = network.names.generateId('vpce');
  const endpoint: Endpoint = {
    VpcEndpointId,
    VpcId,
    ServiceName,
    SubnetIds,
    Tags,
    OwnerId: network.names.account,
    VpcEndpointType: SubnetIds.length > 0 ? 'Interface' : 'Gateway',
    State: 'available',
    enis: [],
    deletionDelayMs: SubnetIds.length > 0 ? 3 * MINUTE : 5 * SECOND,
  };
  replaceEndpointEnis(network, endpoint, settings);
  network.endpoints.set(VpcEndpointId, endpoint);
  return endpoint;
}
