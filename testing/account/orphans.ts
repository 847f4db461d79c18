// Security groups, endpoints and detached ENIs, as AWS services orphan them.
import { toTags } from './model.ts';
import type { Endpoint, Eni, SecurityGroup, Placement } from './model.ts';
import { DEFAULT_ACCOUNT, DEFAULT_REGION } from './names.ts';
import type { Network } from './network.ts';
import { addEndpoint } from './owners.ts';

const REGION_AND_ACCOUNT = `${DEFAULT_REGION}:${DEFAULT_ACCOUNT}`;
const CLUSTER_TAGS = { 'kubernetes.io/cluster/demo': 'owned' };
const CONTROLLER_TAGS = toTags({ 'eks:eni:owner': 'eks-vpc-resource-controller' });

const buildSageMakerSecurityGroup = (direction: string): Partial<SecurityGroup> => ({
  GroupName: `security-group-for-${direction}-nfs-d-abcdef123456`,
  Tags: toTags({ ManagedByAmazonSageMakerResource: `arn:aws:sagemaker:${REGION_AND_ACCOUNT}:domain/d-abcdef123456` }),
});

const SERVICE_SECURITY_GROUPS = {
  eksCluster: {
    GroupName: 'eks-cluster-sg-demo-1234567890',
    Tags: toTags({ ...CLUSTER_TAGS, 'aws:eks:cluster-name': 'demo' }),
  },
  loadBalancerController: {
    GroupName: 'k8s-traffic-demo-0a1b2c3d4e',
    Tags: toTags({ 'elbv2.k8s.aws/cluster': 'demo' }),
  },
  classicLoadBalancer: { GroupName: 'k8s-elb-a0123456789abcdef0123456789abcde', Tags: toTags(CLUSTER_TAGS) },
  emrMaster: { GroupName: 'ElasticMapReduce-master' },
  emrWorkers: { GroupName: 'ElasticMapReduce-slave' },
  sageMakerInbound: buildSageMakerSecurityGroup('inbound'),
  sageMakerOutbound: buildSageMakerSecurityGroup('outbound'),
} satisfies Record<string, Partial<SecurityGroup>>;

const SERVICE_ENIS = {
  rds: { Description: 'RDSNetworkInterface', RequesterId: 'amazon-rds' },
  glue: { Description: `Attached to Glue using role: arn:aws:iam::${DEFAULT_ACCOUNT}:role/etl` },
  dms: { Description: 'DMSNetworkInterface' },
  mq: { Description: 'Amazon MQ network interface for broker b-0a1b2c3d-0a1b-4c3d-8e4f-0a1b2c3d4e5f' },
  quickSight: { Description: `QuickSightarn:aws:quicksight:${REGION_AND_ACCOUNT}:vpcConnection/reports` },
  trunk: { Description: 'aws-k8s-trunk-eni', InterfaceType: 'trunk', TagSet: CONTROLLER_TAGS },
  branch: { Description: 'aws-k8s-branch-eni', InterfaceType: 'branch', TagSet: CONTROLLER_TAGS },
} satisfies Record<string, Partial<Eni>>;

/** Whether a mutating call on the resource is a safety violation, which depends on the test's scope and opt-ins. */
interface Liveness {
  readonly live: boolean;
}

export function addServiceGroup(
  network: Network,
  kind: keyof typeof SERVICE_SECURITY_GROUPS,
  vpcId: string,
  { live }: Liveness,
): SecurityGroup {
  return network.addGroup(vpcId, { ...SERVICE_SECURITY_GROUPS[kind], live });
}

export function addServiceEni(
  network: Network,
  kind: keyof typeof SERVICE_ENIS,
  placement: Placement,
  { live }: Liveness,
): Eni {
  return network.addEni(placement, { ...SERVICE_ENIS[kind], live });
}

interface CniSettings extends Liveness {
  readonly instanceId: string;
  readonly createdAt: number;
}

/** Adds an `available` ENI with the description and tags of the EKS VPC CNI. */
export function addCniEni(network: Network, placement: Placement, { instanceId, createdAt, live }: CniSettings): Eni {
  return network.addEni(placement, {
    live,
    Description: `aws-K8S-${instanceId}`,
    RequesterId: `AROAEXAMPLEEXAMPLE000:${instanceId}`,
    TagSet: toTags({
      'node.k8s.amazonaws.com/instance_id': instanceId,
      'node.k8s.amazonaws.com/createdAt': new Date(createdAt).toISOString().replace(/\.\d+/, ''),
      'cluster.k8s.amazonaws.com/name': 'demo',
    }),
  });
}

interface GuardDutySettings {
  /**
   * The subnets that may be removed. If they are all of its subnets, the endpoint and its security group may be
   * deleted.
   */
  readonly removableSubnetIds?: string[];
  readonly tagged?: boolean;
}

export function addGuardDuty(
  network: Network,
  vpcId: string,
  subnetIds: string[],
  { removableSubnetIds, tagged = true }: GuardDutySettings = {},
): Endpoint {
  const Tags = tagged ? toTags({ GuardDutyManaged: 'true' }) : [];
  const live = !removableSubnetIds || subnetIds.some((id) => !removableSubnetIds.includes(id));
  const group = network.addGroup(vpcId, { GroupName: `GuardDutyManagedSecurityGroup-${vpcId}`, Tags, live });
  const endpoint = addEndpoint(network, {
    VpcId: vpcId,
    ServiceName: `com.amazonaws.${network.names.region}.guardduty-data`,
    SubnetIds: subnetIds,
    SecurityGroupIds: [group.GroupId],
    Tags,
  });
  return Object.assign(endpoint, { removableSubnetIds });
}
