// The owner table: which service owns an ENI, and the commands that release it. The first matching row wins. Nothing
// here can cause a deletion.
// Each command is an AWS CLI pattern that remediation.ts interpolates. A pattern with no placeholder, or with one that
// has no value, is only named in the advice. Omit the placeholders if an argument cannot be known, or if AWS may reject
// the command.
import { CNI_DESCRIPTION, ENDPOINT_DESCRIPTION, ORPHANING_SERVICES, EKS_TYPES } from '../model/orphan-types.ts';

/** Of several patterns, the first that can be interpolated is used. */
export type CommandPatterns = string | readonly string[];

/** A change to the owner's network configuration, which does not delete it. */
export interface NetworkChange {
  readonly command: CommandPatterns;
  readonly note?: string;
}

export interface OwnerRule {
  readonly service: string;
  /** The owner's display name. */
  readonly noun: string;
  /**
   * The row matches if any of these three does. In `description`, the last capture group is the owner's ID, and a group
   * named `of` is the ID of the owner's parent resource.
   */
  readonly description?: RegExp;
  readonly eniTypes?: readonly string[];
  readonly requester?: RegExp;
  /** The row is skipped for an ENI of any other type. */
  readonly requiredEniType?: string;
  /** The owner attaches its ENIs to the account's instances. Otherwise such an ENI belongs to the instance. */
  readonly attachesToInstances?: boolean;
  /** `undefined` if AWS does not allow the owner's security groups to change. */
  readonly replaceSecurityGroups?: NetworkChange;
  /** Requires `minSubnets` (default 1) remaining subnets. `undefined` if AWS does not allow the change. */
  readonly removeSubnet?: NetworkChange & { readonly minSubnets?: number };
  /** Deletes or stops the owner, which is the last resort. */
  readonly deleteOwner?: string;
  readonly deletesData?: true;
  /** A warning or prerequisite for `deleteOwner`. */
  readonly note?: string;
  /** A read-only command that identifies the owner, or returns arguments that the other commands need. */
  readonly lookup?: CommandPatterns;
  /** An ID in the commands is inferred, so `lookup` is printed first to confirm it. */
  readonly requiresLookup?: boolean;
  /** How long AWS keeps the ENI after its owner is deleted. */
  readonly eniReleaseDelay?: string;
  /** The owner's resource type, and the pattern of its physical ID if that is not `{id}`. */
  readonly resource?: { readonly type: string; readonly physicalId?: string };
  /** Other resource types that may own the ENI. Without `resource`, they are matched by the owner's ID, if known. */
  readonly stackTypes?: readonly string[];
  /** The physical IDs of `stackTypes` do not contain the owner's ID. */
  readonly hasUnrelatedPhysicalId?: boolean;
}

/** Any of these may have launched an instance whose tags could not be read. */
const FLEET_TYPES = [
  'AWS::AutoScaling::AutoScalingGroup',
  'AWS::EC2::EC2Fleet',
  'AWS::EC2::SpotFleet',
  'AWS::EKS::Nodegroup',
  'AWS::EMR::Cluster',
  'AWS::Batch::ComputeEnvironment',
  'AWS::ElasticBeanstalk::Environment',
];
const LOAD_BALANCER_ARN = 'arn:{partition}:elasticloadbalancing:{region}:{accountId}:loadbalancer/{id}';

/** A list command filtered by the ENI's security group, and the unfiltered command as a fallback. */
const buildSecurityGroupLookups = (
  listCommand: string,
  items: string,
  groupFilter: string,
  projection: string,
): string[] => [`${listCommand} --query ${items}[?${groupFilter}=='{groupId}']].${projection}`, listCommand];
const IN_VPC_GROUPS = 'VpcSecurityGroups[?VpcSecurityGroupId';

/** For a service that has no API to change its security groups. */
const REPLACE_ENI_SECURITY_GROUPS: NetworkChange = {
  command: 'ec2 modify-network-interface-attribute --network-interface-id {eniId} --groups {securityGroupIds}',
};

/** One command changes both subnets and security groups, with arguments that only the owner knows. */
const buildNetworkChanges = (
  command: string,
  note?: string,
): Pick<OwnerRule, 'replaceSecurityGroups' | 'removeSubnet'> => ({
  replaceSecurityGroups: { command, note },
  removeSubnet: { command, note },
});

const LOAD_BALANCER = {
  service: 'elb',
  noun: 'load balancer',
  replaceSecurityGroups: {
    command: `elbv2 set-security-groups --load-balancer-arn ${LOAD_BALANCER_ARN} --security-groups {securityGroupIds}`,
  },
  deleteOwner: `elbv2 delete-load-balancer --load-balancer-arn ${LOAD_BALANCER_ARN}`,
  lookup: [`elbv2 describe-load-balancers --load-balancer-arns ${LOAD_BALANCER_ARN}`, 'elbv2 describe-load-balancers'],
  eniReleaseDelay: 'a few minutes',
  resource: { type: 'AWS::ElasticLoadBalancingV2::LoadBalancer', physicalId: LOAD_BALANCER_ARN },
};
const SET_SUBNETS = `elbv2 set-subnets --load-balancer-arn ${LOAD_BALANCER_ARN} --subnets {retainedSubnetIds}`;
const REMOVE_ENDPOINT_SECURITY_GROUPS =
  'ec2 modify-vpc-endpoint --vpc-endpoint-id {id} --remove-security-group-ids {removedGroupIds}';

/** The owner of an ENI that is attached to an instance and matches no row. */
export const INSTANCE_OWNER: OwnerRule = {
  service: 'ec2',
  noun: 'instance',
  replaceSecurityGroups: REPLACE_ENI_SECURITY_GROUPS,
  deleteOwner: 'ec2 terminate-instances --instance-ids {id}',
  deletesData: true,
  lookup: 'ec2 describe-instances --instance-ids {id}',
  resource: { type: 'AWS::EC2::Instance' },
  stackTypes: FLEET_TYPES,
};

export const ENI_OWNERS: readonly OwnerRule[] = [
  {
    service: 'nat-gateway',
    noun: 'NAT gateway',
    description: /^Interface for NAT Gateway (nat-[0-9a-f]+)$/,
    eniTypes: ['nat_gateway', 'natGateway'],
    deleteOwner: 'ec2 delete-nat-gateway --nat-gateway-id {id}',
    lookup: 'ec2 describe-nat-gateways',
    resource: { type: 'AWS::EC2::NatGateway' },
  },
  {
    service: 'vpc-endpoint',
    noun: 'Gateway Load Balancer endpoint',
    description: ENDPOINT_DESCRIPTION,
    requiredEniType: 'gateway_load_balancer_endpoint',
    deleteOwner: 'ec2 delete-vpc-endpoints --vpc-endpoint-ids {id}',
    note: 'If Network Firewall created it, change or delete the firewall.',
    resource: { type: 'AWS::EC2::VPCEndpoint' },
    stackTypes: ['AWS::NetworkFirewall::Firewall'],
  },
  {
    service: 'network-firewall',
    noun: 'Network Firewall or Gateway Load Balancer endpoint',
    eniTypes: ['gateway_load_balancer_endpoint'],
    removeSubnet: { command: 'network-firewall disassociate-subnets' },
    deleteOwner: 'network-firewall delete-firewall',
    lookup: 'network-firewall list-firewalls',
    stackTypes: ['AWS::NetworkFirewall::Firewall', 'AWS::EC2::VPCEndpoint'],
  },
  {
    service: 'vpc-endpoint',
    noun: 'VPC endpoint',
    description: ENDPOINT_DESCRIPTION,
    eniTypes: ['vpc_endpoint'],
    replaceSecurityGroups: {
      command: [
        `${REMOVE_ENDPOINT_SECURITY_GROUPS} --add-security-group-ids {addedGroupIds}`,
        REMOVE_ENDPOINT_SECURITY_GROUPS,
      ],
    },
    removeSubnet: { command: 'ec2 modify-vpc-endpoint --vpc-endpoint-id {id} --remove-subnet-ids {deletedSubnetIds}' },
    deleteOwner: 'ec2 delete-vpc-endpoints --vpc-endpoint-ids {id}',
    lookup: ['ec2 describe-vpc-endpoints --vpc-endpoint-ids {id}', 'ec2 describe-vpc-endpoints'],
    resource: { type: 'AWS::EC2::VPCEndpoint' },
    stackTypes: ['AWS::OpenSearchServerless::VpcEndpoint', 'AWS::MWAA::Environment', 'AWS::Transfer::Server'],
  },
  {
    ...LOAD_BALANCER,
    description: /^ELB (app\/[A-Za-z0-9-]+\/[0-9a-f]+)$/,
    removeSubnet: { command: SET_SUBNETS, minSubnets: 2 },
  },
  {
    ...LOAD_BALANCER,
    description: /^ELB (net\/[A-Za-z0-9-]+\/[0-9a-f]+)$/,
    eniTypes: ['network_load_balancer'],
    removeSubnet: { command: SET_SUBNETS },
    note: 'An endpoint service or API Gateway VPC link that uses it must be deleted first.',
  },
  {
    ...LOAD_BALANCER,
    description: /^ELB (gwy\/[A-Za-z0-9-]+\/[0-9a-f]+)$/,
    eniTypes: ['gateway_load_balancer'],
    replaceSecurityGroups: undefined,
    note: 'An endpoint service that uses it must be deleted first.',
  },
  {
    service: 'elb',
    noun: 'Classic Load Balancer',
    description: /^ELB ([A-Za-z0-9-]+)$/,
    requester: /^amazon-elb$/,
    replaceSecurityGroups: {
      command:
        'elb apply-security-groups-to-load-balancer --load-balancer-name {id} --security-groups {securityGroupIds}',
    },
    removeSubnet: {
      command: 'elb detach-load-balancer-from-subnets --load-balancer-name {id} --subnets {deletedSubnetIds}',
    },
    deleteOwner: 'elb delete-load-balancer --load-balancer-name {id}',
    lookup: 'elb describe-load-balancers',
    eniReleaseDelay: 'a few minutes',
    resource: { type: 'AWS::ElasticLoadBalancing::LoadBalancer' },
  },
  {
    service: 'efs',
    noun: 'EFS mount target',
    description: /^EFS mount target for (?<of>fs-[0-9a-f]+) \((fsmt-[0-9a-f]+)\)/,
    eniTypes: ['efs'],
    replaceSecurityGroups: {
      command: 'efs modify-mount-target-security-groups --mount-target-id {id} --security-groups {securityGroupIds}',
    },
    deleteOwner: 'efs delete-mount-target --mount-target-id {id}',
    lookup: ['efs describe-mount-targets --mount-target-id {id}', 'efs describe-file-systems'],
    note: 'The file system keeps its data, and aws efs create-mount-target creates a new mount target.',
    resource: { type: 'AWS::EFS::MountTarget' },
  },
  {
    service: 'rds',
    noun: 'RDS Proxy',
    description: /^Network interface for DBProxy ([A-Za-z0-9-]+)/,
    replaceSecurityGroups: { command: 'rds modify-db-proxy --db-proxy-name {id} --security-groups {securityGroupIds}' },
    deleteOwner: 'rds delete-db-proxy --db-proxy-name {id}',
    lookup: 'rds describe-db-proxies',
    resource: { type: 'AWS::RDS::DBProxy' },
  },
  {
    service: 'rds',
    noun: 'RDS database',
    ...ORPHANING_SERVICES.rds,
    requester: /^amazon-rds$/,
    replaceSecurityGroups: { command: 'rds modify-db-instance', note: 'For a cluster, use aws rds modify-db-cluster.' },
    removeSubnet: {
      command: 'rds modify-db-subnet-group',
      note: 'First fail over to an instance in another subnet, and remove this one.',
    },
    deleteOwner: 'rds delete-db-instance',
    lookup: buildSecurityGroupLookups(
      'rds describe-db-instances',
      'DBInstances',
      IN_VPC_GROUPS,
      '[DBInstanceIdentifier,DBClusterIdentifier,AvailabilityZone]',
    ),
    deletesData: true,
  },
  {
    service: 'redshift',
    noun: 'Redshift cluster',
    description: /^RedshiftNetworkInterface/,
    replaceSecurityGroups: { command: 'redshift modify-cluster' },
    removeSubnet: {
      command: 'redshift modify-cluster-subnet-group',
      note: 'First relocate it to another zone, if its node type allows that.',
    },
    deleteOwner: 'redshift delete-cluster',
    lookup: buildSecurityGroupLookups('redshift describe-clusters', 'Clusters', IN_VPC_GROUPS, 'ClusterIdentifier'),
    deletesData: true,
    stackTypes: ['AWS::Redshift::Cluster', 'AWS::RedshiftServerless::Workgroup'],
  },
  {
    // ElastiCache names nodes after their replication group, and rejects deleting a primary or a shard's node alone.
    service: 'elasticache',
    noun: 'ElastiCache node',
    description: /^ElastiCache[ +](?=(?<of>[a-z][a-z0-9-]*?)(?:-\d{4})?-\d{3}$)([a-z0-9-]+)$/,
    replaceSecurityGroups: {
      command:
        'elasticache modify-replication-group --replication-group-id {of} --security-group-ids {securityGroupIds} --apply-immediately',
    },
    removeSubnet: {
      command: 'elasticache increase-replica-count',
      note: 'Add a replica in another zone, fail over to it, and remove this node.',
    },
    deleteOwner: 'elasticache delete-replication-group --replication-group-id {of}',
    lookup: 'elasticache describe-cache-clusters --cache-cluster-id {id}',
    requiresLookup: true,
    deletesData: true,
    note: 'It can be deleted only with its replication group: confirm that ID first.',
    stackTypes: ['AWS::ElastiCache::CacheCluster', 'AWS::ElastiCache::ReplicationGroup'],
  },
  {
    service: 'elasticache',
    noun: 'ElastiCache cluster',
    description: /^ElastiCache[ +](?:([a-z][a-z0-9-]*)$)?/,
    replaceSecurityGroups: {
      command:
        'elasticache modify-cache-cluster --cache-cluster-id {id} --security-group-ids {securityGroupIds} --apply-immediately',
    },
    deleteOwner: 'elasticache delete-cache-cluster --cache-cluster-id {id}',
    lookup: 'elasticache describe-cache-clusters',
    deletesData: true,
    stackTypes: ['AWS::ElastiCache::CacheCluster', 'AWS::ElastiCache::ReplicationGroup'],
  },
  {
    service: 'opensearch',
    noun: 'OpenSearch domain',
    description: /^ES ([a-z][a-z0-9-]{2,27})$/,
    requester: /^amazon-elasticsearch$/,
    replaceSecurityGroups: {
      command:
        'opensearch update-domain-config --domain-name {id} --vpc-options SubnetIds={subnetIds,},SecurityGroupIds={securityGroupIds,}',
    },
    removeSubnet: { command: 'opensearch update-domain-config', note: 'It needs one subnet for each of its zones.' },
    deleteOwner: 'opensearch delete-domain --domain-name {id}',
    lookup: ['opensearch describe-domain --domain-name {id}', 'opensearch list-domain-names'],
    deletesData: true,
    stackTypes: ['AWS::OpenSearchService::Domain', 'AWS::Elasticsearch::Domain'],
  },
  {
    service: 'ecs',
    noun: 'ECS task',
    description: /^arn:aws[a-z-]*:ecs:[a-z0-9-]+:\d+:attachment\//,
    attachesToInstances: true,
    ...buildNetworkChanges(
      'ecs update-service',
      'To find the service, aws ecs describe-tasks shows the ENI of each task.',
    ),
    deleteOwner: 'ecs stop-task',
    lookup: ['ecs list-tasks --cluster {ecsCluster}', 'ecs list-clusters'],
    note: 'A service restarts its tasks: for a service, use aws ecs delete-service.',
    stackTypes: ['AWS::ECS::Service', 'AWS::Batch::ComputeEnvironment'],
  },
  {
    service: 'eks',
    noun: 'EKS cluster',
    description: /^Amazon EKS ([A-Za-z0-9][\w-]*)$/,
    ...buildNetworkChanges(
      'eks update-cluster-config',
      'It must keep a subnet in each of its zones, and the security group that EKS created.',
    ),
    deleteOwner: 'eks delete-cluster',
    note: 'It can be deleted only after its node groups (aws eks delete-nodegroup) and Fargate profiles (aws eks delete-fargate-profile).',
    lookup: ['eks list-nodegroups --cluster-name {id}', 'eks list-clusters'],
    stackTypes: EKS_TYPES,
  },
  {
    ...INSTANCE_OWNER,
    service: 'eks',
    noun: 'EKS node',
    description: CNI_DESCRIPTION,
    attachesToInstances: true,
  },
  {
    service: 'eks',
    noun: 'EKS trunk or branch ENI',
    description: /^aws-k8s-(?:trunk|branch)-eni/,
    eniTypes: ['branch'],
    attachesToInstances: true,
    note: 'Delete the pods and nodes that use it; EKS then deletes it, within about an hour. If the cluster no longer exists, terminate its node with aws ec2 terminate-instances.',
    stackTypes: EKS_TYPES,
  },
  {
    service: 'glue',
    noun: 'Glue job',
    ...ORPHANING_SERVICES.glue,
    ...buildNetworkChanges('glue update-connection', 'A running job releases the ENI when it ends.'),
    deleteOwner: 'glue batch-stop-job-run',
    lookup: 'glue list-jobs',
  },
  {
    service: 'sagemaker',
    noun: 'SageMaker domain',
    description: /^\[DO NOT DELETE\] ENI managed by SageMaker(?: for Studio Domain\((d-[a-z0-9]+)\))?/,
    ...buildNetworkChanges('sagemaker update-domain', 'First delete its running apps.'),
    deleteOwner: 'sagemaker delete-domain',
    deletesData: true,
    note: 'It can be deleted only after its apps, spaces and user profiles.',
    lookup: ['sagemaker list-user-profiles --domain-id-equals {id}', 'sagemaker list-domains'],
    stackTypes: ['AWS::SageMaker::Domain'],
  },
  {
    service: 'sagemaker',
    noun: 'SageMaker notebook',
    description: /^\[Do not delete\] .{0,99}SageMaker Notebook(?: Instance ([A-Za-z0-9-]+)$)?/,
    deleteOwner: 'sagemaker stop-notebook-instance --notebook-instance-name {id}',
    lookup: 'sagemaker list-notebook-instances',
    deletesData: true,
    note: 'Copy its files first. Once it has stopped, use aws sagemaker delete-notebook-instance.',
    stackTypes: ['AWS::SageMaker::NotebookInstance'],
  },
  {
    service: 'codebuild',
    noun: 'CodeBuild build',
    requester: /:AWSCodeBuild-/,
    ...buildNetworkChanges('codebuild update-project', 'A running build releases the ENI when it ends.'),
    deleteOwner: 'codebuild stop-build',
    lookup: 'codebuild list-builds',
    stackTypes: ['AWS::CodeBuild::Project', 'AWS::CodeBuild::Fleet'],
  },
  {
    service: 'dms',
    noun: 'DMS replication instance',
    ...ORPHANING_SERVICES.dms,
    replaceSecurityGroups: { command: 'dms modify-replication-instance' },
    deleteOwner: 'dms delete-replication-instance',
    note: 'It can be deleted only after its tasks.',
    lookup: buildSecurityGroupLookups(
      'dms describe-replication-instances',
      'ReplicationInstances',
      IN_VPC_GROUPS,
      'ReplicationInstanceArn',
    ),
  },
  {
    service: 'directory-service',
    noun: 'directory',
    description: /^AWS created network interface for directory (d-[0-9a-f]+)/,
    deleteOwner: 'ds delete-directory --directory-id {id}',
    deletesData: true,
    stackTypes: ['AWS::DirectoryService::MicrosoftAD', 'AWS::DirectoryService::SimpleAD'],
  },
  {
    service: 'transit-gateway',
    noun: 'transit gateway attachment',
    description: /^Network Interface for Transit Gateway Attachment (tgw-attach-[0-9a-f]+)/,
    eniTypes: ['transit_gateway'],
    removeSubnet: {
      command:
        'ec2 modify-transit-gateway-vpc-attachment --transit-gateway-attachment-id {id} --remove-subnet-ids {deletedSubnetIds}',
    },
    note: 'Without it, the whole VPC is disconnected from the transit gateway.',
    deleteOwner: 'ec2 delete-transit-gateway-vpc-attachment --transit-gateway-attachment-id {id}',
    lookup: 'ec2 describe-transit-gateway-vpc-attachments',
    stackTypes: ['AWS::EC2::TransitGatewayAttachment', 'AWS::EC2::TransitGatewayVpcAttachment'],
  },
  {
    service: 'route53-resolver',
    noun: 'Route 53 Resolver endpoint',
    description: /^Route 53 Resolver: (?=.*:(?<address>rni-[0-9a-f]+)|)(rslvr-(?:in|out)-[0-9a-f]+)?/,
    removeSubnet: {
      command:
        'route53resolver disassociate-resolver-endpoint-ip-address --resolver-endpoint-id {id} --ip-address IpId={address}',
      minSubnets: 2,
      note: 'It must keep two addresses: aws route53resolver associate-resolver-endpoint-ip-address adds one.',
    },
    note: 'An outbound endpoint can be deleted only after the rules that use it.',
    deleteOwner: 'route53resolver delete-resolver-endpoint --resolver-endpoint-id {id}',
    lookup: 'route53resolver list-resolver-endpoints',
    stackTypes: ['AWS::Route53Resolver::ResolverEndpoint'],
  },
  {
    service: 'client-vpn',
    noun: 'Client VPN endpoint',
    description: /ClientVPN Endpoint resource(?:.*?(cvpn-endpoint-[0-9a-f]+))?/,
    replaceSecurityGroups: {
      command:
        'ec2 apply-security-groups-to-client-vpn-target-network --client-vpn-endpoint-id {id} --vpc-id {vpcId} --security-group-ids {securityGroupIds}',
    },
    removeSubnet: { command: 'ec2 disassociate-client-vpn-target-network' },
    deleteOwner: 'ec2 disassociate-client-vpn-target-network',
    note: 'Removing its last subnet disconnects every client.',
    lookup: [
      'ec2 describe-client-vpn-target-networks --client-vpn-endpoint-id {id}',
      'ec2 describe-client-vpn-endpoints',
    ],
    stackTypes: ['AWS::EC2::ClientVpnTargetNetworkAssociation'],
    hasUnrelatedPhysicalId: true,
  },
  {
    service: 'api-gateway',
    noun: 'API Gateway VPC link',
    description: /^ENI managed by APIGateway/,
    eniTypes: ['api_gateway_managed'],
    deleteOwner: 'apigatewayv2 delete-vpc-link',
    lookup: buildSecurityGroupLookups('apigatewayv2 get-vpc-links', 'Items', 'SecurityGroupIds[?@', 'VpcLinkId'),
    note: 'First move its integrations to a new link.',
    stackTypes: ['AWS::ApiGatewayV2::VpcLink'],
  },
  {
    service: 'msk',
    noun: 'MSK cluster',
    description: /^DO NOT DELETE - Amazon MSK network interface for cluster (arn:[\w:/-]+)?/,
    replaceSecurityGroups: REPLACE_ENI_SECURITY_GROUPS,
    deleteOwner: 'kafka delete-cluster --cluster-arn {id}',
    lookup: 'kafka list-clusters-v2',
    deletesData: true,
    stackTypes: ['AWS::MSK::Cluster', 'AWS::MSK::ServerlessCluster'],
  },
  {
    service: 'mq',
    noun: 'MQ broker',
    ...ORPHANING_SERVICES.mq,
    replaceSecurityGroups: {
      command: 'mq update-broker',
      note: 'That works for ActiveMQ, after a reboot, and not for RabbitMQ.',
    },
    lookup: 'mq describe-broker --broker-id {id}',
    deleteOwner: 'mq delete-broker --broker-id {id}',
    deletesData: true,
  },
  {
    service: 'app-runner',
    noun: 'App Runner VPC connector',
    description: /^AWSAppRunner ENI/,
    eniTypes: ['fargate'],
    deleteOwner: 'apprunner delete-vpc-connector',
    note: 'First give its services a new connector with aws apprunner update-service.',
    lookup: buildSecurityGroupLookups(
      'apprunner list-vpc-connectors',
      'VpcConnectors',
      'SecurityGroups[?@',
      'VpcConnectorArn',
    ),
    stackTypes: ['AWS::AppRunner::VpcConnector'],
  },
  {
    service: 'fsx',
    noun: 'FSx file system',
    description: /\bFSx\b.*?\b(fs-[0-9a-f]+)/,
    replaceSecurityGroups: REPLACE_ENI_SECURITY_GROUPS,
    deleteOwner: 'fsx delete-file-system',
    deletesData: true,
    note: 'FSx for ONTAP can be deleted only after its volumes (aws fsx delete-volume) and storage virtual machines.',
    lookup: 'fsx describe-volumes --filters Name=file-system-id,Values={id}',
    stackTypes: ['AWS::FSx::FileSystem'],
  },
  {
    service: 'agentcore',
    noun: 'Bedrock AgentCore runtime',
    eniTypes: ['agentic_ai'],
    eniReleaseDelay: 'up to 8 hours',
    note: 'No command speeds that up: retain the blocked resources, and the janitor if the stack has one, and delete them later.',
    stackTypes: [
      'AWS::BedrockAgentCore::Runtime',
      'AWS::BedrockAgentCore::BrowserCustom',
      'AWS::BedrockAgentCore::CodeInterpreterCustom',
    ],
  },
  {
    service: 'cloudfront',
    noun: 'CloudFront VPC origin',
    description: /^CloudFront configured ENI/,
    eniTypes: ['cloudfront_managed'],
    deleteOwner: 'cloudfront delete-vpc-origin',
    lookup: 'cloudfront list-vpc-origins',
    note: 'It can be deleted only once no distribution uses it.',
    stackTypes: ['AWS::CloudFront::VpcOrigin'],
  },
  {
    service: 'quicksight',
    noun: 'QuickSight VPC connection',
    ...ORPHANING_SERVICES.quicksight,
    ...buildNetworkChanges('quicksight update-vpc-connection'),
    deleteOwner: 'quicksight delete-vpc-connection --aws-account-id {accountId} --vpc-connection-id {id}',
    lookup: 'quicksight list-vpc-connections --aws-account-id {accountId}',
  },
  {
    service: 'emr',
    noun: 'EMR cluster',
    description: /^AWS ElasticMapReduce/,
    deleteOwner: 'emr terminate-clusters',
    lookup: 'emr list-clusters --active',
    deletesData: true,
    stackTypes: ['AWS::EMR::Cluster'],
  },
  {
    service: 'cloudhsm',
    noun: 'CloudHSM module',
    description: /^(?:CloudHSM Managed Interface|CloudHsm ENI)/,
    removeSubnet: {
      command: 'cloudhsmv2 create-hsm',
      note: 'The cluster copies its keys to the new module, and this one can then be deleted.',
    },
    deleteOwner: 'cloudhsmv2 delete-hsm',
    lookup: 'cloudhsmv2 describe-clusters',
    deletesData: true,
  },
  {
    service: 'prometheus',
    noun: 'Managed Prometheus scraper',
    description: /^amp_collector/,
    eniTypes: ['amp_collector'],
    deleteOwner: 'amp delete-scraper',
    lookup: 'amp list-scrapers',
    stackTypes: ['AWS::APS::Scraper'],
  },
  {
    service: 'workspaces',
    noun: 'WorkSpaces desktop',
    description: /^Created By Amazon Workspaces/,
    replaceSecurityGroups: REPLACE_ENI_SECURITY_GROUPS,
    deleteOwner: 'workspaces terminate-workspaces',
    lookup: 'workspaces describe-workspaces',
    deletesData: true,
    stackTypes: ['AWS::WorkSpaces::Workspace'],
  },
  {
    service: 'datasync',
    noun: 'DataSync task',
    description: /^datasync /,
    deleteOwner: 'datasync delete-task',
    lookup: 'datasync list-tasks',
    stackTypes: ['AWS::DataSync::Task'],
  },
  {
    service: 'instance-connect',
    noun: 'EC2 Instance Connect endpoint',
    description: /^EC2 Instance Connect Endpoint (eice-[0-9a-f]+)/,
    eniTypes: ['ec2_instance_connect_endpoint'],
    replaceSecurityGroups: {
      command:
        'ec2 modify-instance-connect-endpoint --instance-connect-endpoint-id {id} --security-group-ids {securityGroupIds}',
    },
    deleteOwner: 'ec2 delete-instance-connect-endpoint --instance-connect-endpoint-id {id}',
    lookup: 'ec2 describe-instance-connect-endpoints',
    stackTypes: ['AWS::EC2::InstanceConnectEndpoint'],
  },
  {
    // Only the description makes an ENI eligible for deletion. The type alone only identifies its owner.
    service: 'lambda',
    noun: 'Lambda function',
    eniTypes: ['lambda'],
    note: 'Its description is not the one that Lambda sets, so it is never deleted.',
  },
];
