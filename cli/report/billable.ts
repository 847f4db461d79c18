// Counts the resources of a stack that AWS bills for while they exist. No I/O.
import { getDefinedProperty } from '../../core/stack/definitions.ts';
import type { TreeRecord } from '../../core/stack/stack-tree.ts';
import { isDeleted, isSkipped } from '../../core/stack/status.ts';
import { formatCount } from '../../core/util/text.ts';

/** By display name. */
export type BillableCounts = Readonly<Record<string, number>>;

/** Resource types without `AWS::`, by display name. */
const BILLABLE_TYPES: Record<string, readonly string[]> = {
  'NAT gateway': ['EC2::NatGateway'],
  'interface endpoint': ['EC2::VPCEndpoint'],
  'load balancer': ['ElasticLoadBalancingV2::LoadBalancer', 'ElasticLoadBalancing::LoadBalancer'],
  instance: ['EC2::Instance'],
  'Auto Scaling group': ['AutoScaling::AutoScalingGroup', 'EKS::Nodegroup'],
  database: ['RDS::DBInstance', 'DocDB::DBInstance', 'Neptune::DBInstance', 'Redshift::Cluster'],
  'database cluster': ['RDS::DBCluster', 'DocDB::DBCluster', 'Neptune::DBCluster'],
  'RDS Proxy instance': ['RDS::DBProxy'],
  cache: [
    'ElastiCache::CacheCluster',
    'ElastiCache::ReplicationGroup',
    'ElastiCache::ServerlessCache',
    'MemoryDB::Cluster',
  ],
  'OpenSearch domain': ['OpenSearchService::Domain', 'Elasticsearch::Domain'],
  'EKS cluster': ['EKS::Cluster', 'Custom::AWSCDK-EKS-Cluster'],
  'ECS service': ['ECS::Service'],
  'MSK cluster': ['MSK::Cluster', 'MSK::ServerlessCluster'],
  'MQ broker': ['AmazonMQ::Broker'],
  'DMS replication instance': ['DMS::ReplicationInstance'],
  'file system': ['EFS::FileSystem', 'FSx::FileSystem'],
  'EBS volume': ['EC2::Volume'],
  'Elastic IP': ['EC2::EIP'],
  'transit gateway attachment': ['EC2::TransitGatewayAttachment', 'EC2::TransitGatewayVpcAttachment'],
  'VPN connection': ['EC2::VPNConnection', 'EC2::ClientVpnTargetNetworkAssociation'],
  'Resolver endpoint': ['Route53Resolver::ResolverEndpoint'],
  firewall: ['NetworkFirewall::Firewall'],
};

const NAMES_BY_TYPE = new Map(
  Object.entries(BILLABLE_TYPES).flatMap(([name, types]) => types.map((type) => [type, name] as const)),
);

/** A gateway endpoint, which is the default type, is free. */
const isGatewayEndpoint = ({ type, definition }: TreeRecord): boolean =>
  type === 'AWS::EC2::VPCEndpoint' && (getDefinedProperty(definition, 'VpcEndpointType') ?? 'Gateway') === 'Gateway';

/** A DELETE_SKIPPED resource no longer belongs to the stack, so it is not counted. */
export function countBillableResources(resources: readonly TreeRecord[]): BillableCounts {
  const counts: Record<string, number> = {};
  for (const resource of resources) {
    const name = NAMES_BY_TYPE.get(resource.type.replace(/^AWS::/, ''));
    const exists = resource.physicalId && !isDeleted(resource) && !isSkipped(resource);
    if (name && exists && !isGatewayEndpoint(resource)) counts[name] = (counts[name] ?? 0) + 1;
  }
  return counts;
}

/** Returns the totals, such as `2 NAT gateways, 1 database`, or an empty string. */
export function formatBillableCounts(stackCounts: readonly BillableCounts[]): string {
  const totals = Object.keys(BILLABLE_TYPES).flatMap((name) => {
    const total = stackCounts.reduce((sum, counts) => sum + (counts[name] ?? 0), 0);
    return total > 0 ? formatCount(total, name) : [];
  });
  return totals.join(', ');
}
