// Determines which resources have a public IP address, and in which VPC.
import { INSTANCE_TYPE, NAT_GATEWAY_TYPE, SUBNET_TYPE } from '../../core/template/types.ts';
import { isAbsent } from '../../core/template/values.ts';
import type { Deployment } from './deployment.ts';
import { LAUNCH_TYPES, findPlacement, getVpcKey } from './network.ts';
import type { Resource } from './resource.ts';
import { isAnyTrue, evaluateAtPath, isTrue, findValuesByKey } from './values.ts';
import type { Ternary } from './values.ts';

export const EIP_TYPE = 'AWS::EC2::EIP';
export const EIP_ASSOCIATION_TYPE = 'AWS::EC2::EIPAssociation';
const LOAD_BALANCER_TYPE = 'AWS::ElasticLoadBalancingV2::LoadBalancer';

type IsPublic = (deployment: Deployment, resource: Resource) => Ternary;

/** The instance's setting overrides its launch template's, which overrides the subnet's default. */
const hasPublicInstances: IsPublic = (deployment, resource) => {
  const placement = findPlacement(deployment, resource);
  const launchers = placement.filter(({ type }) => LAUNCH_TYPES.includes(type));
  for (const settings of [resource.properties, launchers.map(({ properties }) => properties)]) {
    const choices = findValuesByKey(settings, /^AssociatePublicIpAddress$/).filter((choice) => !isAbsent(choice));
    if (choices.length > 0) return isAnyTrue(choices.map((choice) => evaluateAtPath(choice, [], isTrue)));
  }
  if (deployment.hasUnexpandedReference(findValuesByKey(resource.properties, /subnet|VPCZoneIdentifier/i)))
    return undefined;
  const subnets = placement.filter(({ type }) => type === SUBNET_TYPE);
  return isAnyTrue(subnets.map(({ properties }) => evaluateAtPath(properties, ['MapPublicIpOnLaunch'], isTrue)));
};

/** On Fargate each job requests its public IP address, and an unmanaged environment launches no instances. */
const isBatchEnvironmentPublic: IsPublic = (deployment, environment) => {
  const hasInstances = evaluateAtPath(environment.properties, ['ComputeResources', 'Type'], (type) =>
    /^(EC2|SPOT)$/i.test(String(type)),
  );
  const isPublic = hasPublicInstances(deployment, environment);
  return isPublic === false ? false : hasInstances && isPublic;
};

const isInternetFacing: IsPublic = (_, { properties }) =>
  properties.Type !== 'gateway' && evaluateAtPath(properties, ['Scheme'], (scheme) => scheme !== 'internal');

const isPubliclyAccessible: IsPublic = (_, { properties }) =>
  evaluateAtPath(properties, ['PubliclyAccessible'], isTrue);

const PUBLIC_TESTS: readonly [IsPublic, ...string[]][] = [
  [() => true, EIP_TYPE],
  // A declared Elastic IP is evaluated instead of its association.
  [(deployment, { properties }) => deployment.findReferenced(properties, EIP_TYPE).length === 0, EIP_ASSOCIATION_TYPE],
  [
    (_, { properties }) => evaluateAtPath(properties, ['ConnectivityType'], (type) => type !== 'private'),
    NAT_GATEWAY_TYPE,
  ],
  [
    hasPublicInstances,
    INSTANCE_TYPE,
    'AWS::AutoScaling::AutoScalingGroup',
    'AWS::EC2::EC2Fleet',
    'AWS::EC2::SpotFleet',
    'AWS::EKS::Nodegroup',
  ],
  [isBatchEnvironmentPublic, 'AWS::Batch::ComputeEnvironment'],
  [isInternetFacing, LOAD_BALANCER_TYPE, 'AWS::ElasticLoadBalancing::LoadBalancer'],
  [
    isPubliclyAccessible,
    'AWS::RDS::DBInstance',
    'AWS::RDS::DBCluster',
    'AWS::Neptune::DBInstance',
    'AWS::Redshift::Cluster',
    'AWS::RedshiftServerless::Workgroup',
    'AWS::AmazonMQ::Broker',
  ],
  [
    (_, { properties }) =>
      evaluateAtPath(properties, ['PubliclyAccessible'], (value) => value === undefined || isTrue(value)),
    'AWS::DMS::ReplicationInstance',
  ],
  [
    (_, { properties }) =>
      evaluateAtPath(
        properties,
        ['NetworkConfiguration', 'AwsvpcConfiguration', 'AssignPublicIp'],
        (value) => value === 'ENABLED',
      ),
    'AWS::ECS::Service',
  ],
];

const TEST_BY_TYPE = new Map(PUBLIC_TESTS.flatMap(([test, ...types]) => types.map((type) => [type, test])));

export const hasPublicAddress: IsPublic = (deployment, resource) => {
  const isPublic = TEST_BY_TYPE.get(resource.type);
  return isPublic ? isPublic(deployment, resource) : false;
};

/** Returns the resources that map an Elastic IP, and unmap it when they are deleted. */
export function findEipConsumers(deployment: Deployment, resource: Resource): Resource[] {
  if (resource.type !== EIP_TYPE) return [];
  return deployment
    .findReferrers(resource.id, NAT_GATEWAY_TYPE, EIP_ASSOCIATION_TYPE, LOAD_BALANCER_TYPE)
    .filter(({ properties }) => deployment.findReferenced(properties).includes(resource));
}

/** Returns the VPCs of the resource's placement, or for an Elastic IP, of its consumers' placements. */
export function findVpcKeys(deployment: Deployment, resource: Resource): (string | undefined)[] {
  return [resource, ...findEipConsumers(deployment, resource)]
    .flatMap((consumer) => [consumer, ...findPlacement(deployment, consumer)])
    .map(getVpcKey)
    .filter((vpc) => vpc !== undefined);
}
