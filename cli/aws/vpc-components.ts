// Lists the components of a VPC other than ENIs, security groups and endpoints.
import {
  DescribeVpnGatewaysCommand,
  EC2Client,
  paginateDescribeEgressOnlyInternetGateways,
  paginateDescribeInternetGateways,
  paginateDescribeNatGateways,
  paginateDescribeNetworkAcls,
  paginateDescribeRouteTables,
  paginateDescribeSubnets,
  paginateDescribeVpcPeeringConnections,
} from '@aws-sdk/client-ec2';
import type { NatGateway, RouteTable, VpcPeeringConnection } from '@aws-sdk/client-ec2';
import { buildClientConfig, readAllPages, wrapSdkErrors } from '../../core/aws/client.ts';
import type { Connection } from '../../core/aws/client.ts';
import { buildFilters } from '../../core/aws/ec2.ts';

export type VpcComponentType =
  | 'nat-gateway'
  | 'vpc-peering-connection'
  | 'internet-gateway'
  | 'egress-only-internet-gateway'
  | 'vpn-gateway'
  | 'subnet'
  | 'route-table'
  | 'network-acl';

export interface VpcComponent {
  readonly id: string;
  /** `undefined` for the types that EC2 lists only for the caller's account. */
  readonly accountId?: string;
  readonly isBeingDeleted?: boolean;
  /** The route table that AWS created for a regional NAT gateway, and deletes with it. */
  readonly routeTableId?: string;
}

/** Each function returns the components of its type that block the deletion of the VPC. */
export type VpcComponentApi = Record<VpcComponentType, (vpcId: string) => Promise<VpcComponent[]>>;

const OPEN_PEERING_STATUSES = ['active', 'provisioning', 'pending-acceptance', 'initiating-request'];

/** Repeats the filter on the response, because a wrong match would print a command that deletes an unrelated peering connection. */
const isOpenPeering = ({ Status, RequesterVpcInfo, AccepterVpcInfo }: VpcPeeringConnection, vpcId: string): boolean =>
  OPEN_PEERING_STATUSES.includes(Status?.Code ?? '') &&
  [RequesterVpcInfo?.VpcId, AccepterVpcInfo?.VpcId].includes(vpcId);

const isAttached = (vpcId: string, attachments: { VpcId?: string; State?: string }[] = []): boolean =>
  attachments.some(({ VpcId, State }) => VpcId === vpcId && State !== 'detached');

/** A zonal NAT gateway is found through its ENI instead. */
const isRegional = ({ SubnetId, State }: NatGateway): boolean => !SubnetId && State !== 'deleted' && State !== 'failed';

/** AWS deletes the main route table with the VPC, and a regional NAT gateway's route table with the gateway. */
const isBlockingRouteTable = ({ Associations = [] }: RouteTable): boolean =>
  !Associations.some(({ Main, GatewayId }) => Main || GatewayId?.startsWith('nat-'));

const toComponent = (id = '', accountId?: string): VpcComponent => ({ id, accountId });

export function createVpcComponentApi(connection: Connection): VpcComponentApi {
  const client = new EC2Client(buildClientConfig(connection));
  const paging = { client, pageSize: 100 };
  const listPeeringIds = (side: string, vpcId: string): Promise<string[]> =>
    readAllPages(
      'ec2:DescribeVpcPeeringConnections',
      paginateDescribeVpcPeeringConnections(paging, buildFilters({ [`${side}-vpc-info.vpc-id`]: vpcId })),
      (page) =>
        page.VpcPeeringConnections?.filter((peering) => isOpenPeering(peering, vpcId)).map(
          (peering) => peering.VpcPeeringConnectionId ?? '',
        ),
    );

  return {
    'nat-gateway': (vpcId) =>
      readAllPages(
        'ec2:DescribeNatGateways',
        paginateDescribeNatGateways(paging, { Filter: buildFilters({ 'vpc-id': vpcId }).Filters }),
        (page) =>
          page.NatGateways?.filter(isRegional).map(({ NatGatewayId: id = '', State, RouteTableId }) => ({
            id,
            isBeingDeleted: State === 'deleting',
            routeTableId: RouteTableId,
          })),
      ),
    async 'vpc-peering-connection'(vpcId) {
      const ids = new Set([
        ...(await listPeeringIds('requester', vpcId)),
        ...(await listPeeringIds('accepter', vpcId)),
      ]);
      return [...ids].map((id) => toComponent(id));
    },
    'internet-gateway': (vpcId) =>
      readAllPages(
        'ec2:DescribeInternetGateways',
        paginateDescribeInternetGateways(paging, buildFilters({ 'attachment.vpc-id': vpcId })),
        (page) => page.InternetGateways?.map((gateway) => toComponent(gateway.InternetGatewayId, gateway.OwnerId)),
      ),
    // This action has no filter for the VPC.
    'egress-only-internet-gateway': (vpcId) =>
      readAllPages(
        'ec2:DescribeEgressOnlyInternetGateways',
        paginateDescribeEgressOnlyInternetGateways(paging, {}),
        (page) =>
          page.EgressOnlyInternetGateways?.filter(({ Attachments }) => isAttached(vpcId, Attachments)).map((gateway) =>
            toComponent(gateway.EgressOnlyInternetGatewayId),
          ),
      ),
    async 'vpn-gateway'(vpcId) {
      const command = new DescribeVpnGatewaysCommand(buildFilters({ 'attachment.vpc-id': vpcId }));
      const { VpnGateways = [] } = await wrapSdkErrors('ec2:DescribeVpnGateways', () => client.send(command));
      return VpnGateways.filter(({ VpcAttachments }) => isAttached(vpcId, VpcAttachments)).map((gateway) =>
        toComponent(gateway.VpnGatewayId),
      );
    },
    subnet: (vpcId) =>
      readAllPages('ec2:DescribeSubnets', paginateDescribeSubnets(paging, buildFilters({ 'vpc-id': vpcId })), (page) =>
        page.Subnets?.map((subnet) => toComponent(subnet.SubnetId, subnet.OwnerId)),
      ),
    'route-table': (vpcId) =>
      readAllPages(
        'ec2:DescribeRouteTables',
        paginateDescribeRouteTables(paging, buildFilters({ 'vpc-id': vpcId })),
        (page) =>
          page.RouteTables?.filter(isBlockingRouteTable).map((table) => toComponent(table.RouteTableId, table.OwnerId)),
      ),
    'network-acl': (vpcId) =>
      readAllPages(
        'ec2:DescribeNetworkAcls',
        paginateDescribeNetworkAcls(paging, buildFilters({ 'vpc-id': vpcId })),
        (page) =>
          page.NetworkAcls?.filter(({ IsDefault }) => !IsDefault).map((acl) =>
            toComponent(acl.NetworkAclId, acl.OwnerId),
          ),
      ),
  };
}
