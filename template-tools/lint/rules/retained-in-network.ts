import { ENI_CONSUMER_TYPES } from '../../../core/template/eni-consumers.ts';
import { findReachable } from '../../../core/template/references.ts';
import {
  VPC_ENDPOINT_TYPE,
  GATEWAY_ATTACHMENT_TYPE,
  SECURITY_GROUP_TYPE,
  SECURITY_GROUP_RULE_TYPES,
  INSTANCE_TYPE,
  NAT_GATEWAY_TYPE,
  SUBNET_TYPE,
  VPC_TYPE,
} from '../../../core/template/types.ts';
import { isAbsent } from '../../../core/template/values.ts';
import { findCidrBlocks } from '../../model/cidr-blocks.ts';
import type { Deployment } from '../../model/deployment.ts';
import {
  toEniConsumer,
  DB_CLUSTER_TYPES,
  findGatewayAttachments,
  isSubnetGroup,
  isSubnetOrSecurityGroup,
  findPlacement,
  getVpcKey,
} from '../../model/network.ts';
import { buildAnd, isSatisfiable } from '../../model/formula.ts';
import { EIP_ASSOCIATION_TYPE, EIP_TYPE, hasPublicAddress, findVpcKeys } from '../../model/public-addresses.ts';
import { buildDeletedFormula } from '../../model/resource.ts';
import type { Resource } from '../../model/resource.ts';
import { findValuesByKey } from '../../model/values.ts';
import { reportSkippedCheck, reportProblem, formatIds } from './rule.ts';
import type { Problem, Rule } from './rule.ts';

/** Resource types that have ENIs for as long as they exist. */
const ENI_OWNER_TYPES = [
  ...DB_CLUSTER_TYPES,
  VPC_ENDPOINT_TYPE,
  INSTANCE_TYPE,
  NAT_GATEWAY_TYPE,
  'AWS::AmazonMQ::Broker',
  'AWS::ApiGatewayV2::VpcLink',
  'AWS::AppRunner::VpcConnector',
  'AWS::AppStream::Fleet',
  'AWS::AutoScaling::AutoScalingGroup',
  'AWS::Batch::ComputeEnvironment',
  'AWS::Cloud9::EnvironmentEC2',
  'AWS::DAX::Cluster',
  'AWS::DirectoryService::MicrosoftAD',
  'AWS::DirectoryService::SimpleAD',
  'AWS::DMS::ReplicationInstance',
  'AWS::DocDB::DBInstance',
  'AWS::DocDBElastic::Cluster',
  'AWS::EC2::ClientVpnTargetNetworkAssociation',
  'AWS::EC2::EC2Fleet',
  'AWS::EC2::InstanceConnectEndpoint',
  'AWS::EC2::NetworkInterface',
  'AWS::EC2::SpotFleet',
  'AWS::EC2::TransitGatewayAttachment',
  'AWS::EC2::TransitGatewayVpcAttachment',
  'AWS::ECS::Service',
  'AWS::EFS::MountTarget',
  'AWS::EKS::Cluster',
  'AWS::EKS::Nodegroup',
  'AWS::ElastiCache::CacheCluster',
  'AWS::ElastiCache::ReplicationGroup',
  'AWS::ElastiCache::ServerlessCache',
  'AWS::ElasticLoadBalancing::LoadBalancer',
  'AWS::ElasticLoadBalancingV2::LoadBalancer',
  'AWS::Elasticsearch::Domain',
  'AWS::EMR::Cluster',
  'AWS::FSx::FileSystem',
  'AWS::KafkaConnect::Connector',
  'AWS::KinesisFirehose::DeliveryStream',
  'AWS::MemoryDB::Cluster',
  'AWS::MSK::Cluster',
  'AWS::MSK::ServerlessCluster',
  'AWS::MWAA::Environment',
  'AWS::Neptune::DBInstance',
  'AWS::NetworkFirewall::Firewall',
  'AWS::OpenSearchServerless::VpcEndpoint',
  'AWS::OpenSearchService::Domain',
  'AWS::OSIS::Pipeline',
  'AWS::PCS::Cluster',
  'AWS::RDS::DBInstance',
  'AWS::RDS::DBProxy',
  'AWS::RDS::DBProxyEndpoint',
  'AWS::Redshift::Cluster',
  'AWS::Redshift::EndpointAccess',
  'AWS::RedshiftServerless::Workgroup',
  'AWS::Route53Resolver::ResolverEndpoint',
  'AWS::S3Files::MountTarget',
  'AWS::SageMaker::Domain',
  'AWS::SageMaker::NotebookInstance',
  'AWS::Timestream::InfluxDBInstance',
  'AWS::Transfer::Server',
];

/** For each resource type, the types whose deletion it blocks by referencing them. */
const BLOCKED_TYPES = new Map<string, readonly string[]>([
  ...[
    SUBNET_TYPE,
    'AWS::EC2::NetworkAcl',
    'AWS::EC2::RouteTable',
    VPC_ENDPOINT_TYPE,
    'AWS::EC2::EgressOnlyInternetGateway',
  ].map((type): [string, string[]] => [type, [VPC_TYPE]]),
  ...SECURITY_GROUP_RULE_TYPES.map((type): [string, string[]] => [type, [SECURITY_GROUP_TYPE]]),
  [SECURITY_GROUP_TYPE, [VPC_TYPE, SECURITY_GROUP_TYPE]],
  [GATEWAY_ATTACHMENT_TYPE, [VPC_TYPE, 'AWS::EC2::InternetGateway', 'AWS::EC2::VPNGateway']],
  [NAT_GATEWAY_TYPE, [VPC_TYPE, EIP_TYPE]],
  ['AWS::ElasticLoadBalancingV2::LoadBalancer', [EIP_TYPE]],
  ['AWS::EC2::SubnetRouteTableAssociation', ['AWS::EC2::RouteTable']],
]);

/** Returns the resources whose deletion also removes this rule, association or mapping, even if it is retained. */
function findOwners(deployment: Deployment, { type, properties }: Resource): Resource[] {
  if (SECURITY_GROUP_RULE_TYPES.includes(type))
    return deployment.findReferenced([properties.GroupId, properties.GroupName], SECURITY_GROUP_TYPE);
  if (type === 'AWS::EC2::SubnetRouteTableAssociation')
    return deployment.findReferenced(properties.SubnetId, SUBNET_TYPE);
  if (type === EIP_TYPE) return deployment.findReferenced(properties.InstanceId, INSTANCE_TYPE);
  return type === EIP_ASSOCIATION_TYPE ? deployment.findReferenced(properties) : [];
}

/** Returns the gateway attachments that cannot be detached while `resource` has a public IP address. */
function findBlockedAttachments(deployment: Deployment, resource: Resource): Resource[] {
  // An Elastic IP that a NAT gateway or an association maps is reported on that resource.
  const isMapped =
    resource.type === EIP_TYPE
      ? !isAbsent(resource.properties.InstanceId)
      : resource.type === EIP_ASSOCIATION_TYPE || hasPublicAddress(deployment, resource);
  const vpcs = isMapped ? findVpcKeys(deployment, resource) : [];
  return findGatewayAttachments(deployment).filter((attachment) => vpcs.includes(getVpcKey(attachment)));
}

/** Returns the resources that cannot be deleted while `resource` exists. */
function findBlockedResources(deployment: Deployment, resource: Resource): Resource[] {
  const { type, properties } = resource;
  const named = BLOCKED_TYPES.get(type);
  const blocked = [
    ...(ENI_OWNER_TYPES.includes(type)
      ? findPlacement(deployment, resource).filter(
          (candidate) => isSubnetOrSecurityGroup(candidate) || isSubnetGroup(candidate),
        )
      : []),
    ...(toEniConsumer(deployment, resource)?.network ?? []),
    ...(named ? deployment.findReferenced(findValuesByKey(properties, /(Id|Ids|GroupName)$/), ...named) : []),
    ...(type === SUBNET_TYPE ? findCidrBlocks(deployment, resource).certain : []),
    ...findBlockedAttachments(deployment, resource),
  ];
  return [...new Set(blocked)].filter((candidate) => candidate !== resource);
}

/** High enough for a complete list in most templates, while keeping the report linear in the template's size. */
const MAX_LISTED_IDS = 30;

function evaluateRetained(deployment: Deployment, resource: Resource): Problem[] {
  const owners = findOwners(deployment, resource);
  const isRetained = buildAnd([resource, ...owners].flatMap(({ exists, retained }) => [exists, retained]));
  if (!isSatisfiable(isRetained)) return [];
  const isDeletedWithout = (other: Resource): boolean => isSatisfiable(isRetained, buildDeletedFormula(other));
  const blocked = findBlockedResources(deployment, resource).filter(isDeletedWithout);
  if (blocked.length === 0) {
    return deployment.mayDependOnUnexpanded(resource)
      ? [reportSkippedCheck(resource, 'A loop or a macro may generate its network.')]
      : [];
  }
  // Each resource that must be retained blocks others in turn.
  const toRetain = [...findReachable(resource, (candidate) => findBlockedResources(deployment, candidate))].filter(
    isDeletedWithout,
  );
  const verb = resource.retained === true ? 'retains' : 'may retain';
  const reason = `A DeletionPolicy ${verb} it, and the stack deletes ${formatIds(blocked)}, which it uses.`;
  return [
    reportProblem(resource, reason, {
      changes:
        `Give ${formatIds(toRetain, MAX_LISTED_IDS)} the same DeletionPolicy, or move ${resource.id} to a stack that outlives this one. ` +
        'If it need not be retained, set its DeletionPolicy to Delete, or to Snapshot if its type supports that.',
      inCdk:
        `Call .applyRemovalPolicy(RemovalPolicy.RETAIN) on the constructs of ${formatIds(toRetain, MAX_LISTED_IDS)}, ` +
        'or give this construct a removalPolicy of SNAPSHOT or DESTROY.',
    }),
  ];
}

const EVALUATED_TYPES = new Set([
  ...ENI_OWNER_TYPES,
  ...ENI_CONSUMER_TYPES,
  ...BLOCKED_TYPES.keys(),
  EIP_TYPE,
  EIP_ASSOCIATION_TYPE,
]);

export const retainedInNetwork: Rule = {
  name: 'retained-in-network',
  severity: 'error',
  summary: 'A retained resource blocks a network resource that the stack deletes.',
  explanation: 'Their deletion fails while it exists.',
  help: 'Retain both, move the retained resource to another stack, or delete it.',
  evaluate: (deployment) =>
    deployment
      .filterByType(...EVALUATED_TYPES)
      .filter(({ retained }) => retained !== false)
      .flatMap((resource) => evaluateRetained(deployment, resource)),
};
