// Services that launch instances and replace terminated ones. Each is identified by a tag; the first match wins.
import type { Tags } from '../model/network.ts';

export interface Launcher {
  /** The tag's value is the launcher's name or ID. */
  readonly tag: string;
  /** The launcher's display name. */
  readonly noun: string;
  readonly resourceType?: string;
  /** What to do instead of terminating the instance. */
  readonly advice: string;
  /** A read-only command that describes the launcher. `{name}` is the tag's value. */
  readonly lookup?: string;
}

export const SCALING_GROUP: Launcher = {
  tag: 'aws:autoscaling:groupName',
  noun: 'Auto Scaling group',
  resourceType: 'AWS::AutoScaling::AutoScalingGroup',
  advice: "Change the group's subnets or launch template, or delete the group.",
  lookup: 'autoscaling describe-auto-scaling-groups --auto-scaling-group-names {name}',
};

export const NODE_GROUP: Launcher = {
  tag: 'eks:nodegroup-name',
  noun: 'node group',
  resourceType: 'AWS::EKS::Nodegroup',
  advice: "A node group's subnets cannot change: create another, and delete this one with aws eks delete-nodegroup.",
  lookup: 'eks describe-nodegroup --cluster-name {cluster} --nodegroup-name {name}',
};

export const LAUNCHERS: readonly Launcher[] = [
  NODE_GROUP,
  {
    tag: 'karpenter.sh/nodepool',
    noun: 'Karpenter node pool',
    advice: "Change the pool's node class, or delete the pool, in Kubernetes.",
  },
  {
    tag: 'karpenter.sh/provisioner-name',
    noun: 'Karpenter provisioner',
    advice: "Change the provisioner's node template, or delete the provisioner, in Kubernetes.",
  },
  {
    tag: 'aws:elasticmapreduce:job-flow-id',
    noun: 'EMR cluster',
    resourceType: 'AWS::EMR::Cluster',
    advice: 'Terminate the cluster with aws emr terminate-clusters.',
    lookup: 'emr describe-cluster --cluster-id {name}',
  },
  {
    tag: 'elasticbeanstalk:environment-name',
    noun: 'Elastic Beanstalk environment',
    resourceType: 'AWS::ElasticBeanstalk::Environment',
    advice: "Change the environment's network, or terminate the environment.",
    lookup: 'elasticbeanstalk describe-environments --environment-names {name}',
  },
  SCALING_GROUP,
  {
    tag: 'aws:ec2spot:fleet-request-id',
    noun: 'Spot Fleet',
    resourceType: 'AWS::EC2::SpotFleet',
    advice: 'Cancel the fleet with aws ec2 cancel-spot-fleet-requests.',
    lookup: 'ec2 describe-spot-fleet-requests --spot-fleet-request-ids {name}',
  },
  {
    tag: 'aws:ec2:fleet-id',
    noun: 'EC2 Fleet',
    resourceType: 'AWS::EC2::EC2Fleet',
    advice: 'Delete the fleet with aws ec2 delete-fleets.',
    lookup: 'ec2 describe-fleets --fleet-ids {name}',
  },
];

export const findLaunchers = (tags: Tags): Launcher[] => LAUNCHERS.filter(({ tag }) => tag in tags);

const CLUSTER_TAGS = [
  'eks:cluster-name',
  'aws:eks:cluster-name',
  'aws:ecs:clusterName',
  'parallelcluster:cluster-name',
];
const CLUSTER_TAG_PREFIX = 'kubernetes.io/cluster/';

export function findClusterName(tags: Tags): string | undefined {
  const keys = Object.keys(tags);
  const clusterTag = CLUSTER_TAGS.find((key) => key in tags);
  return clusterTag
    ? tags[clusterTag]
    : keys.find((key) => key.startsWith(CLUSTER_TAG_PREFIX))?.slice(CLUSTER_TAG_PREFIX.length);
}
