// Reads the stack of a Delete request, and verifies the request against it. Anyone who may invoke the handler can send
// a request, so the scope never comes from the request itself.
import { UNKNOWN_VPC } from '../../core/contract.ts';
import { ApiError } from '../../core/model/api-error.ts';
import type { ResourceRecord, StackRecord } from '../../core/model/stack-records.ts';
import type { ResourceDefinitions } from '../../core/stack/definitions.ts';
import { getJanitorResourceKind, isJanitorResource } from '../../core/stack/janitor-resources.ts';
import { StackReader } from '../../core/stack/stack-reader.ts';
import type { TreeRecord } from '../../core/stack/stack-tree.ts';
import { isBeingDeleted, isDeleted, isStackDeleting, isUpdateCleanup } from '../../core/stack/status.ts';
import type { ResolvedRecord } from '../../core/stack/summary.ts';
import type { InvocationContext } from './invocation.ts';
import { EmptyScopeError, RequestUnverifiedError } from './stop-conditions.ts';

export interface StackState {
  /** The stack that contains the custom resource. */
  readonly stack: StackRecord;
  /** The stack whose resources are in scope: `stack`, or its parent for the nested-stack templates (`Host: parent`). */
  readonly targetStack: StackRecord;
  /** Undefined if it cannot be read. */
  readonly rootStack?: StackRecord;
  readonly requestingResource: ResourceRecord;
  /** In an update cleanup, the events of that update. */
  readonly updateEvents: readonly ResourceRecord[];
  /** Of `stack`. Undefined if its template cannot be read. */
  readonly definitions?: ResourceDefinitions;
  readonly hasUnreadableTemplate: () => boolean;
  readonly dryRun: boolean;
  /** The resources of `targetStack` and its nested stacks when this invocation started. */
  readonly initialRecords: readonly ResolvedRecord[];
  /** Returns `initialRecords` the first time, and reads them again after that. */
  readonly readRecords: () => Promise<readonly ResolvedRecord[]>;
}

/**
 * CloudFormation's API is eventually consistent, so an unexpected status may be stale. The loop repeats an iteration
 * that failed with a `rejected` error for NON_RETRYABLE_ERROR_TIMEOUT_MS before it stops.
 */
const createStaleStatusError = (action: string, status: string, detail: string): ApiError =>
  new ApiError('rejected', `cloudformation:${action}`, status, detail);

/** CloudFormation sends a Delete only in a stack deletion, a create rollback or an update cleanup. */
async function describeDeletingStack({ stacks }: InvocationContext, stackId: string): Promise<StackRecord> {
  const stack = await stacks.describeStack(stackId);
  if (isStackDeleting(stack) || isUpdateCleanup(stack)) return stack;
  throw createStaleStatusError('DescribeStacks', stack.status, 'the stack is not deleting any resource');
}

async function findTargetStack(invocation: InvocationContext, stack: StackRecord): Promise<StackRecord> {
  if (!invocation.settings.targetsParentStack) return stack;
  if (!stack.parentId) throw new EmptyScopeError('Host is parent, but the stack has no parent stack');
  const parent = await describeDeletingStack(invocation, stack.parentId);
  if (isStackDeleting(parent)) return parent;
  throw new EmptyScopeError(`the parent stack is ${parent.status}, so its network is not being deleted`);
}

async function listUpdateEvents({ stacks }: InvocationContext, stack: StackRecord): Promise<ResourceRecord[]> {
  const events = await stacks.listUpdateEvents(stack.id);
  // If a stack is deleted right after an update, DescribeStacks may still return that update's cleanup.
  const { status = stack.status } = events.find(({ physicalId }) => physicalId === stack.id) ?? {};
  if (!isStackDeleting({ status })) return events;
  throw createStaleStatusError('DescribeStacks', stack.status, `its latest event is ${status}`);
}

export const filterByStack = <T extends TreeRecord>(records: readonly T[], stackId: string): T[] =>
  records.filter((record) => record.stackId === stackId);

/** Returns the resource with the request's LogicalResourceId and PhysicalResourceId. Throws unless it is DELETE_IN_PROGRESS. */
export function getRequestingResource(
  { request, settings }: InvocationContext,
  records: readonly ResourceRecord[],
): ResourceRecord {
  const record = records.find(
    ({ logicalId, physicalId }) => logicalId === request.LogicalResourceId && physicalId === request.PhysicalResourceId,
  );
  if (!record || getJanitorResourceKind(record) !== settings.kind) {
    throw new RequestUnverifiedError(
      `the stack has no ${settings.kind} with the request's LogicalResourceId and PhysicalResourceId`,
    );
  }
  if (isBeingDeleted(record)) return record;
  if (isDeleted(record)) throw new EmptyScopeError('another delivery of this request has already had its response');
  throw createStaleStatusError('ListStackResources', record.status, 'the resource is not being deleted');
}

/** A forged request could omit DryRun, so a value in the template overrides the request. */
async function isDryRunInTemplate(
  { request, settings }: InvocationContext,
  reader: StackReader,
  records: readonly TreeRecord[],
): Promise<boolean> {
  const defined = records.filter((record) => record.definition && isJanitorResource(record));
  const requesting = defined.filter(({ logicalId }) => logicalId === request.LogicalResourceId);
  // If an update has removed the requesting resource, the janitor and guards that the template has for its VPC decide.
  for (const record of requesting.length > 0 ? requesting : defined) {
    if (!(await reader.isDryRun(record))) continue;
    if (requesting.length > 0 || settings.vpcId === UNKNOWN_VPC) return true;
    const [vpcId = settings.vpcId] = (await reader.evaluateProperty(record, 'VpcId')) ?? [];
    if (vpcId === settings.vpcId) return true;
  }
  return false;
}

export async function readStackState(invocation: InvocationContext): Promise<StackState> {
  const stack = await describeDeletingStack(invocation, invocation.request.StackId);
  const targetStack = await findTargetStack(invocation, stack);
  const updateEvents = isUpdateCleanup(targetStack) ? await listUpdateEvents(invocation, stack) : [];
  const reader = await StackReader.open(invocation, targetStack, { describedStacks: [stack, targetStack] });
  const initialRecords = await reader.listResources();
  const stackRecords = filterByStack(initialRecords, stack.id);

  let readCount = 0;
  return {
    stack,
    targetStack,
    rootStack: reader.rootStack,
    requestingResource: getRequestingResource(invocation, [...updateEvents, ...stackRecords]),
    updateEvents,
    definitions: (await reader.tree.getTemplate(stack.id))?.definitions,
    hasUnreadableTemplate: () => reader.tree.unreadableStackIds.size > 0,
    dryRun: invocation.settings.dryRun || (await isDryRunInTemplate(invocation, reader, stackRecords)),
    initialRecords,
    readRecords: async () => (readCount++ === 0 ? initialRecords : reader.listResources()),
  };
}
