// Which of a stack's resources are pending deletion. Every other resource is retained, and so out of scope.
import { isRetainedBy } from '../contract.ts';
import type { ResourceRecord, StackRecord } from '../model/stack-records.ts';
import type { ResourceDefinition, ResourceDefinitions } from './definitions.ts';
import { isCreateRollback, isSkipped, isUpdateCleanup, wasDeletionAttempted } from './status.ts';

export type StackOperation = 'stack-deletion' | 'create-rollback' | 'update-cleanup';

/**
 * A healthy stack is evaluated as if it were being deleted. A nested stack shows DELETE_IN_PROGRESS while its root stack
 * rolls back, so `root` decides whether this is a create rollback.
 */
export function getStackOperation(stack: StackRecord, root: StackRecord = stack): StackOperation {
  if (isUpdateCleanup(stack)) return 'update-cleanup';
  return isCreateRollback(stack) || isCreateRollback(root) ? 'create-rollback' : 'stack-deletion';
}

/**
 * Also true of a resource that is already deleted.
 * @param definition Undefined if the template cannot be read, or the resource is in a retained nested stack.
 */
export function isPendingDeletion(
  resource: ResourceRecord,
  definition: ResourceDefinition | undefined,
  operation: StackOperation,
): boolean {
  if (wasDeletionAttempted(resource)) return true;
  // In an update cleanup the old template's DeletionPolicy applies, and GetTemplate returns only the new template.
  if (isSkipped(resource) || !definition || operation === 'update-cleanup') return false;
  const { deletionPolicy } = definition;
  return (
    !isRetainedBy(deletionPolicy) || (operation === 'create-rollback' && deletionPolicy === 'RetainExceptOnCreate')
  );
}

/** The last event of each resource that ListStackResources no longer returns, since an update replaced or removed it. */
export function findUnlistedResources(
  eventsNewestFirst: readonly ResourceRecord[],
  listed: readonly ResourceRecord[],
): ResourceRecord[] {
  const getKey = ({ type, physicalId }: ResourceRecord): string => `${type} ${physicalId}`;
  const listedKeys = new Set(listed.map(getKey));
  const lastEvents = new Map(eventsNewestFirst.toReversed().map((event) => [getKey(event), event]));
  return [...lastEvents.values()].filter((event) => event.physicalId && !listedKeys.has(getKey(event)));
}

/** What a janitor or a guard knows of the update whose cleanup is deleting it. */
export interface UpdateCleanup {
  readonly requester: { readonly logicalId: string; readonly stackId: string };
  readonly records: readonly (ResourceRecord & { readonly stackId: string; readonly isRemoved: boolean })[];
  /** Of the requester's stack. Only these have a replaced resource's old physical ID. */
  readonly events: readonly ResourceRecord[];
  /** Of that stack's new template. Undefined if it cannot be read. */
  readonly definitions?: ResourceDefinitions;
}

/**
 * Whether the update has removed or replaced a resource that the requester's own properties name. CloudFormation deletes
 * such a resource only after the requester has responded, so its status cannot show that yet.
 */
export function isRemovedByUpdate(type: string, physicalId: string, cleanup: UpdateCleanup): boolean {
  const { requester, records, events, definitions } = cleanup;
  const isMatch = (record: ResourceRecord): boolean => record.type === type && record.physicalId === physicalId;
  const stackRecords = records.filter(({ stackId }) => stackId === requester.stackId);
  const history = [...events, ...stackRecords].filter(isMatch);
  const [resource] = history;
  if (!resource) return records.some((record) => isMatch(record) && record.isRemoved);
  if (!definitions || history.some(isSkipped)) return false;

  const definition = definitions.get(resource.logicalId);
  if (!definition) return true;
  const replacement = stackRecords.find(({ logicalId }) => logicalId === resource.logicalId);
  if (replacement && replacement.physicalId !== physicalId) return !isRetainedBy(definition.updateReplacePolicy);

  // The requester is being deleted although the template still defines it, so its Condition has become false.
  const condition = definitions.get(requester.logicalId)?.condition;
  return condition !== undefined && condition === definition.condition && !isRetainedBy(definition.deletionPolicy);
}
