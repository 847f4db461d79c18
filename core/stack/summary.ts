// What the resource records of a stack and its nested stacks say about its deletion. Pure.
import { isCustomType, isRetainedBy } from '../contract.ts';
import type { AwsEnvironment, StackFunction } from '../model/scope.ts';
import type { NestedResourceRecord, ResourceRecord, StackRecord } from '../model/stack-records.ts';
import { FUNCTION_TYPE, STACK_TYPE, StackResources } from '../model/stack-resources.ts';
import type { ResourceState } from '../model/stack-resources.ts';
import { findEniPlacements } from '../template/eni-consumers.ts';
import { getDefinedProperty } from './definitions.ts';
import { isGuard, isJanitor, isJanitorResource } from './janitor-resources.ts';
import { indexUsedSecurityGroups } from './security-groups.ts';
import type { TreeRecord } from './stack-tree.ts';
import { isBeingDeleted, isDeleted, isSkipped, isStackDeleting, isUnfinished, isUpdateCleanup } from './status.ts';

/** CloudFormation names a function `<stack name>-<logical ID>-<random suffix>`. */
const GENERATED_NAME = /^(.+-[A-Za-z0-9]+)-[A-Za-z0-9]{12,13}$/;

/** A record with the deployed values that the scope depends on. */
export interface ResolvedRecord extends TreeRecord {
  /** Of a function, if its subnets and security groups can be determined. */
  readonly placementKeys?: readonly string[];
}

export function parseStackEnvironment({ id }: StackRecord): AwsEnvironment {
  const [, partition = '', , region = '', accountId = ''] = id.split(':');
  return { partition, region, accountId };
}

export const isVpcFunction = ({ type, physicalId, definition }: TreeRecord): boolean =>
  type === FUNCTION_TYPE && physicalId !== '' && findEniPlacements(FUNCTION_TYPE, definition?.properties).length > 0;

export function toStackFunction({ physicalId: name, definition, placementKeys = [] }: ResolvedRecord): StackFunction {
  const hasGeneratedName = getDefinedProperty(definition, 'FunctionName') === undefined;
  return { name, baseName: hasGeneratedName ? GENERATED_NAME.exec(name)?.[1] : undefined, placementKeys };
}

/** The VPC functions that are pending deletion or deleted. One with no definition may have been in a VPC. */
export const getStackFunctions = (records: readonly ResolvedRecord[]): StackFunction[] =>
  records
    .filter((record) => record.type === FUNCTION_TYPE && record.physicalId && !record.isRetained)
    .filter((record) => !record.definition || isVpcFunction(record))
    .map(toStackFunction);

/** While a deletion is running again, a resource that failed in an earlier attempt is only waiting for its turn. */
const hasFailed = ({ status, at }: ResourceRecord, stack: StackRecord): boolean =>
  status === 'DELETE_FAILED' && (!isStackDeleting(stack) || at >= (stack.deletedAt ?? 0));

function getResourceState(record: TreeRecord, stack: StackRecord): ResourceState {
  if (isDeleted(record)) return 'deleted';
  if (record.isRetained) return 'retained';
  return hasFailed(record, stack) ? 'failed' : 'to-delete';
}

export function buildStackResources(records: readonly TreeRecord[], stack: StackRecord): StackResources {
  // A resource with no physical ID was never created.
  const created = records.filter(({ physicalId }) => physicalId);
  const getUsedSecurityGroups = indexUsedSecurityGroups(created);
  return new StackResources(
    created.map((record) => ({
      logicalId: record.logicalId,
      physicalId: record.physicalId,
      type: record.type,
      at: record.at,
      state: getResourceState(record, stack),
      isRetainedByUpdate: record.isRetained && isUpdateCleanup(stack),
      ...getUsedSecurityGroups(record),
    })),
  );
}

function toNestedResourceRecord(record: TreeRecord): NestedResourceRecord {
  const { stackId, logicalId, physicalId, type, status, reason, at } = record;
  return { stackId, logicalId, physicalId, type, status, reason, at, isJanitor: isJanitor(record) };
}

/** The resources that have failed in this attempt, earliest first. A nested stack counts if nothing in it has failed. */
export function getFailures(records: readonly TreeRecord[], stack: StackRecord): NestedResourceRecord[] {
  const failed = records.filter((record) => hasFailed(record, stack));
  return failed
    .filter(({ type, physicalId }) => type !== STACK_TYPE || !failed.some(({ stackId }) => stackId === physicalId))
    .sort((left, right) => left.at - right.at)
    .map(toNestedResourceRecord);
}

/** The resources that RetainResources has skipped, and that another DeleteStack call could still reach. */
export function getSkippedResources(records: readonly TreeRecord[]): NestedResourceRecord[] {
  const deletedIds = new Set(records.filter(isDeleted).map(({ physicalId }) => physicalId));
  return records
    .filter((record) => isSkipped(record) && !deletedIds.has(record.stackId))
    .filter(({ definition }) => definition && !isRetainedBy(definition.deletionPolicy))
    .map(toNestedResourceRecord);
}

/** What CloudFormation is doing. "Remaining" means being deleted, or not reached yet. */
export interface StackActivity {
  /** A resource other than a janitor, a guard or a nested stack is DELETE_IN_PROGRESS. */
  readonly isInProgress: boolean;
  /** When such a resource last started or finished its deletion. */
  readonly lastEventAt: number;
  readonly failures: readonly NestedResourceRecord[];
  readonly hasSkippedResource: boolean;
  /** Only functions in a VPC count. */
  readonly hasRemainingFunction: boolean;
  readonly hasRemainingGuard: boolean;
  readonly isGuardInProgress: boolean;
  /** Janitors and guards do not count, here or below. */
  readonly hasRemainingCustomResource: boolean;
  /** When the earliest custom resource that is still DELETE_IN_PROGRESS started. `Infinity` if there is none. */
  readonly customResourceStartedAt: number;
}

export const NO_ACTIVITY: StackActivity = {
  isInProgress: false,
  lastEventAt: 0,
  failures: [],
  hasSkippedResource: false,
  hasRemainingFunction: false,
  hasRemainingGuard: false,
  isGuardInProgress: false,
  hasRemainingCustomResource: false,
  customResourceStartedAt: Infinity,
};

export function getStackActivity(records: readonly TreeRecord[], stack: StackRecord): StackActivity {
  const reached = records.filter(
    (record) => record.type !== STACK_TYPE && record.status.startsWith('DELETE_') && !isJanitorResource(record),
  );
  const remaining = records.filter(
    (record) =>
      record.physicalId &&
      (getResourceState(record, stack) === 'to-delete' ||
        (isUpdateCleanup(stack) && record.isRemoved && isUnfinished(record))),
  );
  const customInProgress = reached.filter((record) => isCustomType(record.type) && isBeingDeleted(record));
  return {
    isInProgress: reached.some(isBeingDeleted),
    lastEventAt: reached.reduce((latest, { at }) => Math.max(latest, at), 0),
    failures: getFailures(records, stack),
    hasSkippedResource: getSkippedResources(records).length > 0,
    hasRemainingFunction: remaining.some(isVpcFunction),
    hasRemainingGuard: remaining.some(isGuard),
    isGuardInProgress: records.some((record) => isGuard(record) && isBeingDeleted(record)),
    hasRemainingCustomResource: remaining.some((record) => isCustomType(record.type) && !isJanitorResource(record)),
    customResourceStartedAt: Math.min(...customInProgress.map(({ at }) => at)),
  };
}

/** All that a sweep needs of a stack. It has no part of a template, so that hundreds of these fit in memory. */
export interface StackSummary {
  readonly stack: StackRecord;
  readonly resources: StackResources;
  readonly functions: readonly StackFunction[];
  readonly failures: readonly NestedResourceRecord[];
  readonly skipped: readonly NestedResourceRecord[];
  /** One of its janitors has DryRun, or may have. */
  readonly isDryRun: boolean;
  readonly hasUnreadableTemplate: boolean;
}

export const summarizeStack = (
  stack: StackRecord,
  records: readonly ResolvedRecord[],
  flags: Pick<StackSummary, 'isDryRun' | 'hasUnreadableTemplate'>,
): StackSummary => ({
  stack,
  resources: buildStackResources(records, stack),
  functions: getStackFunctions(records),
  failures: getFailures(records, stack),
  skipped: getSkippedResources(records),
  ...flags,
});
