// A stack's security groups: those that CloudFormation records by name, and those that each resource uses.
import { ignoreNonRetryableError } from '../model/api-error.ts';
import type { SecurityGroup } from '../model/network.ts';
import type { NetworkApi } from '../model/ports.ts';
import type { ResourceRecord } from '../model/stack-records.ts';
import { SECURITY_GROUP_TYPE, STACK_ID_TAG } from '../model/stack-resources.ts';
import type { StackResource } from '../model/stack-resources.ts';
import { findReferencedNames } from '../template/references.ts';
import { asJsonObject, asList, isIntrinsic } from '../template/values.ts';
import type { TreeRecord } from './stack-tree.ts';
import { isDeleted } from './status.ts';

/** A security group with no VpcId has its name as its physical ID. EC2 rejects a name that starts with `sg-`. */
const isRecordedByName = ({ type, physicalId }: ResourceRecord): boolean =>
  type === SECURITY_GROUP_TYPE && physicalId !== '' && !physicalId.startsWith('sg-');

export type DefaultVpcCheck = (vpcId: string) => Promise<boolean>;

/**
 * Another stack or VPC may have a security group of the same name, so the `aws:cloudformation:stack-id` tag decides.
 * @param isDefaultVpc If set, an untagged security group in the default VPC counts too, unless the stack has deleted its own.
 */
export async function findSecurityGroupsByName(
  records: readonly TreeRecord[],
  network: NetworkApi,
  isDefaultVpc?: DefaultVpcCheck,
): Promise<SecurityGroup[]> {
  const byName = Map.groupBy(records.filter(isRecordedByName), ({ physicalId }) => physicalId);
  if (byName.size === 0) return [];
  const candidates = await ignoreNonRetryableError(network.findSecurityGroups('name', [...byName.keys()]));
  const found: SecurityGroup[] = [];
  for (const securityGroup of candidates ?? []) {
    const { name, tags, vpcId } = securityGroup;
    const matches = byName.get(name) ?? [];
    const isInStack =
      STACK_ID_TAG in tags
        ? matches.some(({ stackId }) => stackId === tags[STACK_ID_TAG])
        : !matches.every(isDeleted) && (await isDefaultVpc?.(vpcId));
    if (isInStack) found.push(securityGroup);
  }
  return found;
}

/** Replaces each name with the security group's ID. `securityGroups` must come from `findSecurityGroupsByName`. */
export function resolveSecurityGroupNames(
  records: readonly TreeRecord[],
  securityGroups: readonly SecurityGroup[],
): TreeRecord[] {
  return records.map((record) => {
    const securityGroup = isRecordedByName(record) && securityGroups.find(({ name }) => name === record.physicalId);
    return securityGroup ? { ...record, physicalId: securityGroup.id } : record;
  });
}

type UsedSecurityGroups = Pick<StackResource, 'securityGroupIds' | 'hasUnknownSecurityGroups'>;

/** Returns a lookup of the security groups in a resource's definition. They show which database an RDS ENI belongs to. */
export function indexUsedSecurityGroups(records: readonly TreeRecord[]): (record: TreeRecord) => UsedSecurityGroups {
  const byLogicalId = new Map(records.map((record) => [`${record.stackId} ${record.logicalId}`, record]));
  return ({ stackId, definition }) => {
    const getReferenced = (value: unknown): TreeRecord[] =>
      findReferencedNames(value).flatMap((name) => byLogicalId.get(`${stackId} ${name}`) ?? []);
    const getReferencedIds = (value: unknown): string[] =>
      getReferenced(value).flatMap(({ type, physicalId }) => (type === SECURITY_GROUP_TYPE ? physicalId : []));

    const defined = asJsonObject(definition?.properties);
    // An instance of a DB cluster uses the cluster's security groups.
    const [cluster] = getReferenced(defined.DBClusterIdentifier);
    const properties = { ...asJsonObject(cluster?.definition?.properties), ...defined };
    const items = Object.entries(properties).flatMap(([name, value]) =>
      name.includes('SecurityGroup') ? asList(value) : [],
    );
    return {
      securityGroupIds: [
        ...getReferencedIds(properties),
        ...items.filter((item): item is string => typeof item === 'string' && item.startsWith('sg-')),
      ],
      hasUnknownSecurityGroups:
        items.some((item) => isIntrinsic(item) && getReferencedIds(item).length === 0) ||
        (!cluster && 'DBClusterIdentifier' in defined && items.length === 0),
    };
  };
}
