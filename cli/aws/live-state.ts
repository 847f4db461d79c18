// Reads the current state of EC2 resources, which takes precedence over what CloudFormation recorded about them.
import {
  EC2Client,
  paginateDescribeInternetGateways,
  paginateDescribeNatGateways,
  paginateDescribeNetworkAcls,
  paginateDescribeRouteTables,
  paginateDescribeVpcEndpointConnections,
  paginateDescribeVpcEndpoints,
  paginateDescribeVpcEndpointServiceConfigurations,
} from '@aws-sdk/client-ec2';
import { buildClientConfig, readAllPages } from '../../core/aws/client.ts';
import type { Connection } from '../../core/aws/client.ts';
import { buildFilters } from '../../core/aws/ec2.ts';

/** `vpcId` is `undefined` for a detached internet gateway. */
export interface ComponentLocation {
  readonly vpcId?: string;
}

export interface EndpointService {
  readonly id: string;
  readonly loadBalancerArns: readonly string[];
}

export interface LiveStateApi {
  /** Returns `[]` if the resource does not exist. `id` must match `COMPONENT_ID`. */
  readonly locateComponent: (id: string) => Promise<ComponentLocation[]>;
  /** The state of each NAT gateway in the VPC, by ID. */
  readonly getNatGatewayStates: (vpcId: string) => Promise<Map<string, string>>;
  readonly listEndpointServices: () => Promise<EndpointService[]>;
  /** The endpoints whose connections block the deletion of the endpoint service. */
  readonly listConnectedEndpointIds: (serviceId: string) => Promise<string[]>;
}

export const COMPONENT_ID = /^(?:igw|nat|vpce|rtb|acl)-[0-9a-f]+$/;

const isExisting = (state = ''): boolean => !/^(deleted|failed)$/i.test(state);

export function createLiveStateApi(connection: Connection): LiveStateApi {
  const paging = { client: new EC2Client(buildClientConfig(connection)), pageSize: 100 };
  const listNatGateways = (filter: Record<string, string>) =>
    readAllPages(
      'ec2:DescribeNatGateways',
      paginateDescribeNatGateways(paging, { Filter: buildFilters(filter).Filters }),
      (page) => page.NatGateways,
    );

  const finders: Record<string, (id: string) => Promise<{ VpcId?: string; State?: string }[]>> = {
    nat: (id) => listNatGateways({ 'nat-gateway-id': id }),
    igw: (id) =>
      readAllPages(
        'ec2:DescribeInternetGateways',
        paginateDescribeInternetGateways(paging, buildFilters({ 'internet-gateway-id': id })),
        (page) => page.InternetGateways?.map(({ Attachments }) => ({ VpcId: Attachments?.[0]?.VpcId })),
      ),
    vpce: (id) =>
      readAllPages(
        'ec2:DescribeVpcEndpoints',
        paginateDescribeVpcEndpoints(paging, buildFilters({ 'vpc-endpoint-id': id })),
        (page) => page.VpcEndpoints,
      ),
    rtb: (id) =>
      readAllPages(
        'ec2:DescribeRouteTables',
        paginateDescribeRouteTables(paging, buildFilters({ 'route-table-id': id })),
        (page) => page.RouteTables,
      ),
    acl: (id) =>
      readAllPages(
        'ec2:DescribeNetworkAcls',
        paginateDescribeNetworkAcls(paging, buildFilters({ 'network-acl-id': id })),
        (page) => page.NetworkAcls,
      ),
  };

  return {
    async locateComponent(id) {
      const found = (await finders[id.replace(/-.*/, '')]?.(id)) ?? [];
      return found.filter(({ State }) => isExisting(State)).map(({ VpcId }) => ({ vpcId: VpcId }));
    },
    async getNatGatewayStates(vpcId) {
      const gateways = await listNatGateways({ 'vpc-id': vpcId });
      return new Map(gateways.map(({ NatGatewayId = '', State = '' }) => [NatGatewayId, State]));
    },
    listEndpointServices: () =>
      readAllPages(
        'ec2:DescribeVpcEndpointServiceConfigurations',
        paginateDescribeVpcEndpointServiceConfigurations(paging, {}),
        (page) =>
          page.ServiceConfigurations?.filter(({ ServiceState }) => isExisting(ServiceState)).map((service) => ({
            id: service.ServiceId ?? '',
            loadBalancerArns: [...(service.NetworkLoadBalancerArns ?? []), ...(service.GatewayLoadBalancerArns ?? [])],
          })),
      ),
    listConnectedEndpointIds: (serviceId) =>
      readAllPages(
        'ec2:DescribeVpcEndpointConnections',
        paginateDescribeVpcEndpointConnections(paging, buildFilters({ 'service-id': serviceId })),
        (page) =>
          page.VpcEndpointConnections?.filter(({ VpcEndpointState = '' }) =>
            /^(available|pendingAcceptance)$/i.test(VpcEndpointState),
          ).map(({ VpcEndpointId = '' }) => VpcEndpointId),
      ),
  };
}
