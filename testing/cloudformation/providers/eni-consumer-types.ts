// The resource types that create ENIs. To support another type, add a row.
import { MINUTE, SECOND } from '../../account/clock.ts';
import type { Eni } from '../../account/model.ts';

/** Properties are specified as paths for `getPathValues`. */
export interface EniConsumerType {
  readonly types: string[];
  readonly subnets?: string[];
  readonly groups?: string[];
  /** Properties that name another resource in this table, whose subnets and security groups are the defaults. */
  readonly inherits?: string[];
  /**
   * The ENI that it creates in each subnet, where `{name}` is the resource's name. `lambda` means a Lambda ENI, which
   * outlives the resource. If undefined, the resource only has a network for others to inherit.
   */
  readonly eni?: Pick<Eni, 'Description' | 'RequesterId'> | 'lambda';
  /** Whether it creates an ENI only in its first subnet. */
  readonly inOneSubnet?: boolean;
  /** Its ENIs have public IP addresses if `property` has one of `values`. */
  readonly isPublic?: { readonly property: string; readonly values: (string | undefined)[] };
  /** How long its deletion takes. */
  readonly deletionDelayMs?: number;
  /** How long it still uses its Lambda ENI after its deletion. */
  readonly eniReleaseDelayMs?: number;
  /** The property that contains its name. */
  readonly name?: string;
  /** The value of `Ref`, if not its name. `{arn:SERVICE}` is an ARN prefix, and `{hex}` is generated. */
  readonly physicalId?: string;
}

const DATABASE: Partial<EniConsumerType> = {
  groups: ['VPCSecurityGroups', 'VpcSecurityGroupIds'],
  eni: { Description: 'RDSNetworkInterface', RequesterId: 'amazon-rds' },
  inOneSubnet: true,
  deletionDelayMs: 3 * MINUTE,
};
const LOAD_BALANCER: Partial<EniConsumerType> = {
  subnets: ['Subnets', 'SubnetMappings.SubnetId'],
  groups: ['SecurityGroups'],
  isPublic: { property: 'Scheme', values: ['internet-facing', undefined] },
  deletionDelayMs: MINUTE,
};

export const ENI_CONSUMER_TYPES: EniConsumerType[] = [
  {
    types: ['AWS::RDS::DBSubnetGroup', 'AWS::DocDB::DBSubnetGroup', 'AWS::Neptune::DBSubnetGroup'],
    subnets: ['SubnetIds'],
    name: 'DBSubnetGroupName',
  },
  { types: ['AWS::ElastiCache::SubnetGroup'], subnets: ['SubnetIds'], name: 'CacheSubnetGroupName' },
  { types: ['AWS::Redshift::ClusterSubnetGroup'], subnets: ['SubnetIds'] },
  {
    ...DATABASE,
    types: ['AWS::RDS::DBCluster', 'AWS::DocDB::DBCluster', 'AWS::Neptune::DBCluster'],
    inherits: ['DBSubnetGroupName'],
    name: 'DBClusterIdentifier',
  },
  {
    ...DATABASE,
    types: ['AWS::RDS::DBInstance', 'AWS::DocDB::DBInstance', 'AWS::Neptune::DBInstance'],
    inherits: ['DBClusterIdentifier', 'DBSubnetGroupName', 'SourceDBInstanceIdentifier'],
    name: 'DBInstanceIdentifier',
  },
  {
    types: ['AWS::RDS::DBProxy'],
    subnets: ['VpcSubnetIds'],
    groups: ['VpcSecurityGroupIds'],
    eni: { Description: 'Network interface for DBProxy {name}' },
    deletionDelayMs: 3 * MINUTE,
    name: 'DBProxyName',
  },
  {
    ...DATABASE,
    types: ['AWS::Redshift::Cluster'],
    inherits: ['ClusterSubnetGroupName'],
    eni: { Description: 'RedshiftNetworkInterface' },
  },
  {
    ...DATABASE,
    types: ['AWS::ElastiCache::CacheCluster', 'AWS::ElastiCache::ReplicationGroup'],
    groups: ['VpcSecurityGroupIds', 'SecurityGroupIds'],
    inherits: ['CacheSubnetGroupName'],
    eni: { Description: 'ElastiCache {name}' },
  },
  {
    ...LOAD_BALANCER,
    types: ['AWS::ElasticLoadBalancingV2::LoadBalancer'],
    eni: { Description: 'ELB app/{name}/{hex}', RequesterId: 'amazon-elb' },
    name: 'Name',
    physicalId: '{arn:elasticloadbalancing}loadbalancer/app/{name}/{hex}',
  },
  {
    ...LOAD_BALANCER,
    types: ['AWS::ElasticLoadBalancing::LoadBalancer'],
    eni: { Description: 'ELB {name}', RequesterId: 'amazon-elb' },
    name: 'LoadBalancerName',
  },
  {
    types: ['AWS::ECS::Service'],
    subnets: ['NetworkConfiguration.AwsvpcConfiguration.Subnets'],
    groups: ['NetworkConfiguration.AwsvpcConfiguration.SecurityGroups'],
    eni: { Description: '{arn:ecs}attachment/{hex}' },
    isPublic: { property: 'NetworkConfiguration.AwsvpcConfiguration.AssignPublicIp', values: ['ENABLED'] },
    deletionDelayMs: MINUTE,
    name: 'ServiceName',
    physicalId: '{arn:ecs}service/cluster/{name}',
  },
  {
    types: ['AWS::EFS::MountTarget'],
    subnets: ['SubnetId'],
    groups: ['SecurityGroups'],
    eni: { Description: 'EFS mount target for fs-{hex} (fsmt-{hex})' },
    deletionDelayMs: 30 * SECOND,
    physicalId: 'fsmt-{hex}',
  },
  {
    types: ['AWS::OpenSearchService::Domain', 'AWS::Elasticsearch::Domain'],
    subnets: ['VPCOptions.SubnetIds'],
    groups: ['VPCOptions.SecurityGroupIds'],
    eni: { Description: 'ES {name}', RequesterId: 'amazon-elasticsearch' },
    deletionDelayMs: 10 * MINUTE,
    name: 'DomainName',
  },
  {
    types: ['AWS::MSK::Cluster', 'AWS::MSK::ServerlessCluster'],
    subnets: ['BrokerNodeGroupInfo.ClientSubnets', 'VpcConfigs.SubnetIds'],
    groups: ['BrokerNodeGroupInfo.SecurityGroups', 'VpcConfigs.SecurityGroups'],
    eni: { Description: 'DO NOT DELETE - Amazon MSK network interface for cluster {arn:kafka}cluster/{name}/{hex}.' },
    deletionDelayMs: 3 * MINUTE,
    name: 'ClusterName',
    physicalId: '{arn:kafka}cluster/{name}/{hex}',
  },
  {
    types: ['AWS::AmazonMQ::Broker'],
    subnets: ['SubnetIds'],
    groups: ['SecurityGroups'],
    eni: { Description: 'Amazon MQ network interface for broker b-{hex}' },
    deletionDelayMs: 3 * MINUTE,
    physicalId: 'b-{hex}',
  },
  {
    types: ['AWS::SecretsManager::RotationSchedule'],
    subnets: ['HostedRotationLambda.VpcSubnetIds'],
    groups: ['HostedRotationLambda.VpcSecurityGroupIds'],
    eni: 'lambda',
  },
  {
    types: ['AWS::Synthetics::Canary'],
    subnets: ['VPCConfig.SubnetIds'],
    groups: ['VPCConfig.SecurityGroupIds'],
    eni: 'lambda',
    name: 'Name',
  },
  {
    // The Serverless Application Repository's rotation functions, which the CDK's `SecretRotation` nests.
    types: ['SecretsManagerRotation'],
    subnets: ['Parameters.vpcSubnetIds'],
    groups: ['Parameters.vpcSecurityGroupIds'],
    eni: 'lambda',
  },
  {
    // Kafka, MQ and DocumentDB event sources. ListFunctions does not reveal their ENIs.
    types: ['AWS::Lambda::EventSourceMapping'],
    subnets: ['SourceAccessConfigurations[Type=VPC_SUBNET].URI'],
    groups: ['SourceAccessConfigurations[Type=VPC_SECURITY_GROUP].URI'],
    inherits: ['EventSourceArn'],
    eni: 'lambda',
    eniReleaseDelayMs: 20 * MINUTE,
  },
];
