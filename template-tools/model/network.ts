// Finds the VPC, subnets and security groups of a resource.
import { findReachable, getReferenceTarget } from '../../core/template/references.ts';
import { GATEWAY_ATTACHMENT_TYPE, SECURITY_GROUP_TYPE, INSTANCE_TYPE, SUBNET_TYPE } from '../../core/template/types.ts';
import { isAbsent } from '../../core/template/values.ts';
import type { Deployment } from './deployment.ts';
import { mayBeDeleted } from './resource.ts';
import type { Resource } from './resource.ts';
import { toCanonicalText, findValuesByKey } from './values.ts';
import { ENI_CONSUMER_TYPES, findEniPlacements, POLLED_TYPES } from '../../core/template/eni-consumers.ts';
import type { EniPlacement } from '../../core/template/eni-consumers.ts';
import { Template } from './template.ts';

/** Returns the same key for two resolved `VpcId` values that reference the same VPC. */
export function toVpcKey(vpcId: unknown): string | undefined {
  if (isAbsent(vpcId)) return undefined;
  return getReferenceTarget(vpcId)?.replace(/^([^.]*)\.VpcId$/, '$1') ?? JSON.stringify(vpcId);
}

export const getVpcKey = (resource: Resource): string | undefined => toVpcKey(resource.properties.VpcId);

/** Returns only internet gateway attachments, because a VPN gateway maps no public IP address. */
export function findGatewayAttachments(deployment: Deployment): Resource[] {
  return deployment
    .filterByType(GATEWAY_ATTACHMENT_TYPE)
    .filter((attachment) => !isAbsent(attachment.properties.InternetGatewayId) && mayBeDeleted(attachment));
}

export const LAUNCH_TYPES = ['AWS::EC2::LaunchTemplate', 'AWS::AutoScaling::LaunchConfiguration'];
const DB_INSTANCE_TYPE = 'AWS::RDS::DBInstance';
export const DB_CLUSTER_TYPES = ['AWS::RDS::DBCluster', 'AWS::DocDB::DBCluster', 'AWS::Neptune::DBCluster'];

/** The property names that determine a resource's placement, unlike a reference in a tag or in user data. */
const PLACEMENT_KEYS =
  /subnet|securitygroup|^Groups$|^GroupSet$|^VPCZoneIdentifier$|^NetworkInterfaceId$|^InstanceId$|^Launch(Template|Configuration)(Id|Name)?$|^DBClusterIdentifier$/i;
const PLACEMENT_TYPES = [
  SUBNET_TYPE,
  SECURITY_GROUP_TYPE,
  INSTANCE_TYPE,
  'AWS::EC2::NetworkInterface',
  ...LAUNCH_TYPES,
  ...DB_CLUSTER_TYPES,
];

export const isSubnetGroup = ({ type }: Resource): boolean => type.endsWith('SubnetGroup');

export const isPlacementResource = (resource: Resource): boolean =>
  PLACEMENT_TYPES.includes(resource.type) || isSubnetGroup(resource);

const getSubnetGroupNames = ({ properties }: Resource): string[] =>
  findValuesByKey(properties, /SubnetGroup(Name|Identifier)$/).flatMap((name) => toCanonicalText(name) ?? []);

/** Returns a subnet group that is matched by name instead of by reference, or a read replica's source instance. */
function findIndirectPlacement(deployment: Deployment, resource: Resource): Resource[] {
  const { DBSubnetGroupName, SourceDBInstanceIdentifier } = resource.properties;
  if (SourceDBInstanceIdentifier && isAbsent(DBSubnetGroupName))
    return deployment.findReferenced(SourceDBInstanceIdentifier, DB_INSTANCE_TYPE);
  const names = getSubnetGroupNames(resource);
  if (names.length === 0 || isSubnetGroup(resource)) return [];
  // Subnet group names are unique only within a service.
  const service = resource.type.replace(/\w+$/, '');
  return deployment.resources.filter(
    (candidate) =>
      candidate.type.startsWith(service) &&
      isSubnetGroup(candidate) &&
      getSubnetGroupNames(candidate).some((name) => names.includes(name)),
  );
}

/** Returns the subnets and security groups, and the resources that lead to them, such as a launch template. */
export function findPlacement(deployment: Deployment, resource: Resource): Resource[] {
  const findDirectPlacement = (current: Resource): Resource[] => [
    ...deployment.findReferenced(findValuesByKey(current.properties, PLACEMENT_KEYS)).filter(isPlacementResource),
    ...findIndirectPlacement(deployment, current),
  ];
  return [
    ...findReachable(resource, (candidate) =>
      isSubnetOrSecurityGroup(candidate) ? [] : findDirectPlacement(candidate),
    ),
  ].slice(1);
}

export const isSubnetOrSecurityGroup = ({ type }: Resource): boolean =>
  type === SUBNET_TYPE || type === SECURITY_GROUP_TYPE;

/** A resource for which Lambda creates ENIs, such as a function, a hosted rotation or an event source mapping. */
export interface EniConsumer {
  readonly consumer: Resource;
  /** Its resolved placements. */
  readonly settings: readonly EniPlacement[];
  /** Those of its subnets and security groups that the deployment creates. */
  readonly network: readonly Resource[];
}

export function toEniConsumer(deployment: Deployment, consumer: Resource): EniConsumer | undefined {
  const settings = findEniPlacements(consumer.type, consumer.properties);
  // The functions of an application whose template was read are evaluated instead of the application.
  if (settings.length === 0 || consumer.template.nested.get(consumer.logicalId) instanceof Template) return undefined;
  const named = deployment.findReferenced(settings);
  const polled = named.flatMap((source) =>
    POLLED_TYPES.includes(source.type) ? findPlacement(deployment, source) : [],
  );
  return { consumer, settings, network: [...new Set([...named, ...polled])].filter(isSubnetOrSecurityGroup) };
}

export const findEniConsumers = (deployment: Deployment): EniConsumer[] =>
  deployment.filterByType(...ENI_CONSUMER_TYPES).flatMap((consumer) => toEniConsumer(deployment, consumer) ?? []);
