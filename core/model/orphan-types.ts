// Recognizes the ENIs, VPC endpoints and security groups that may be deleted. No other type is.
import { GUARDDUTY_TAG } from '../contract.ts';
import { isDetached } from './network.ts';
import type { Endpoint, Eni, SecurityGroup } from './network.ts';
import type { OptIn } from '../contract.ts';
import { STACK_ID_TAG } from './stack-resources.ts';

export const NETWORK_CONNECTOR = /^network-connectors\.lambda\./;
export const LAMBDA_DESCRIPTION = 'AWS Lambda VPC ENI';

/** EKS trunk and branch ENIs are never deleted: DescribeNetworkInterfaces does not show whether a pod uses one. */
const isPodEni = ({ type }: Eni): boolean => type === 'trunk' || type === 'branch';

/** Any ENI can have this description, but Lambda never attaches an ENI to an instance. */
export const isLambdaEni = (eni: Eni): boolean =>
  eni.description.startsWith(LAMBDA_DESCRIPTION) &&
  !eni.attachment?.instanceId &&
  !isPodEni(eni) &&
  !NETWORK_CONNECTOR.test(eni.operator ?? '');

/** Lambda changes an ENI's type from `lambda` to `interface` when it no longer manages it. */
export const isDeletableLambdaEni = (eni: Eni): boolean => isLambdaEni(eni) && isDetached(eni) && eni.type !== 'lambda';

/** Only Lambda can detach an `ela-attach` attachment, which every Lambda ENI created since 2019 has. */
export const isAttachedByLambda = ({ attachment }: Eni): boolean => attachment?.id.startsWith('ela-attach') ?? false;

/** Whether the ENI is detached, has no managing service (`operator`) and is not a pod ENI. */
const isUnmanagedAndDetached = (eni: Eni): boolean => isDetached(eni) && eni.operator === undefined && !isPodEni(eni);

export const CNI_DESCRIPTION = /^aws-K8S-(i-[0-9a-f]+)$/;

/** Returns the instance IDs in the description and the tag of a detached Amazon VPC CNI ENI, or none for another ENI. */
export function getCniNodeIds(eni: Eni): string[] {
  const [, described] = (isUnmanagedAndDetached(eni) && CNI_DESCRIPTION.exec(eni.description)) || [];
  return described ? [described, eni.tags['node.k8s.amazonaws.com/instance_id'] || described] : [];
}

interface OrphaningService {
  readonly description: RegExp;
  /** The resource types that may own such an ENI. */
  readonly stackTypes: readonly string[];
}

/** The services that are known to orphan detached ENIs, which the opt-in `SERVICE_INTERFACES` deletes. */
export const ORPHANING_SERVICES: Record<'rds' | 'glue' | 'dms' | 'mq' | 'quicksight', OrphaningService> = {
  rds: {
    description: /^RDSNetworkInterface$/,
    stackTypes: ['AWS::RDS::DBInstance', 'AWS::RDS::DBCluster', 'AWS::DocDB::DBInstance', 'AWS::Neptune::DBInstance'],
  },
  glue: {
    description: /^Attached to Glue using role: /,
    stackTypes: ['AWS::Glue::Job', 'AWS::Glue::Crawler', 'AWS::Glue::DevEndpoint'],
  },
  dms: {
    description: /^DMSNetworkInterface$/,
    stackTypes: ['AWS::DMS::ReplicationInstance', 'AWS::DMS::ReplicationConfig'],
  },
  mq: {
    description: /^Amazon MQ network interface for broker (b-[0-9a-f-]+)/,
    stackTypes: ['AWS::AmazonMQ::Broker'],
  },
  quicksight: {
    description: /^QuickSightarn:(?:[\w:-]+:vpcConnection\/([\w-]+))?/,
    stackTypes: ['AWS::QuickSight::VPCConnection'],
  },
};

/** Returns the service that may have orphaned a detached ENI, or `undefined`. */
export const findOrphaningService = (eni: Eni): OrphaningService | undefined =>
  isUnmanagedAndDetached(eni)
    ? Object.values(ORPHANING_SERVICES).find(({ description }) => description.test(eni.description))
    : undefined;

export const ENDPOINT_DESCRIPTION = /^VPC Endpoint Interface:? (vpce-[0-9a-f]+)$/;

export const isGuardDutyEndpoint = ({ serviceName, tags }: Endpoint): boolean =>
  /\.guardduty-data(-fips)?$/.test(serviceName) && tags[GUARDDUTY_TAG] === 'true';

// Security groups that AWS services create. The first matching row of SERVICE_SECURITY_GROUPS applies.

export const EKS_TYPES = [
  'AWS::EKS::Cluster',
  'AWS::EKS::Nodegroup',
  'AWS::EKS::FargateProfile',
  'Custom::AWSCDK-EKS-Cluster',
  'Custom::AWSCDK-EKS-FargateProfile',
];

export interface ServiceSecurityGroup {
  readonly service: string;
  /** The creator's name, as it appears in a finding's summary. */
  readonly creator: string;
  readonly name: RegExp;
  /** Must also match one of its tags, formatted as `key=value`. */
  readonly tag?: RegExp;
  /** The opt-in that deletes it. If undefined, the security group is only reported. */
  readonly optIn?: OptIn;
  /** The resource types whose deletion also deletes such a security group. */
  readonly stackTypes?: readonly string[];
}

const optIn = 'SERVICE_SECURITY_GROUPS';

const SERVICE_SECURITY_GROUPS: readonly ServiceSecurityGroup[] = [
  {
    service: 'guardduty',
    creator: 'GuardDuty',
    name: /^GuardDutyManagedSecurityGroup-/,
    tag: new RegExp(`^${GUARDDUTY_TAG}=true$`),
    optIn: 'GUARDDUTY',
  },
  { service: 'eks', creator: 'EKS', name: /^eks-cluster-sg-/, optIn, stackTypes: EKS_TYPES },
  { service: 'eks', creator: 'Kubernetes for a Classic Load Balancer', name: /^k8s-elb-/, optIn },
  {
    service: 'eks',
    creator: 'the AWS Load Balancer Controller',
    name: /^k8s-/,
    tag: /^elbv2\.k8s\.aws\/cluster=/,
    optIn,
  },
  {
    service: 'emr',
    creator: 'EMR',
    name: /^ElasticMapReduce-(master|slave|Master-Private|Slave-Private|ServiceAccess)$/,
    optIn,
    stackTypes: ['AWS::EMR::Cluster'],
  },
  {
    service: 'sagemaker',
    creator: 'SageMaker',
    name: /^security-group-for-(in|out)bound-nfs-d-/,
    tag: /^ManagedByAmazonSageMakerResource=/,
    optIn,
    stackTypes: ['AWS::SageMaker::Domain'],
  },
  {
    service: 'cloudfront',
    creator: 'CloudFront for a VPC origin',
    name: /^CloudFront-VPCOrigins-Service-SG$/,
    stackTypes: ['AWS::CloudFront::VpcOrigin'],
  },
];

export function matchServiceSecurityGroup({ name, tags }: SecurityGroup): ServiceSecurityGroup | undefined {
  // A security group with CloudFormation's stack ID tag belongs to that stack, regardless of its name.
  if (STACK_ID_TAG in tags) return undefined;
  const pairs = Object.entries(tags).map(([key, value]) => `${key}=${value}`);
  return SERVICE_SECURITY_GROUPS.find(
    ({ name: pattern, tag }) => pattern.test(name) && (!tag || pairs.some((p) => tag.test(p))),
  );
}
