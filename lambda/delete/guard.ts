// A guard's Delete: it delays the deletion of one security group until the Lambda ENIs on it are deleted. It never fails.
import { ApiError, ignoreNonRetryableError, isTransientError } from '../../core/model/api-error.ts';
import { isLambdaEni } from '../../core/model/orphan-types.ts';
import type { ResourceRecord, StackRecord } from '../../core/model/stack-records.ts';
import { FUNCTION_TYPE, SECURITY_GROUP_TYPE } from '../../core/model/stack-resources.ts';
import {
  FUNCTION_DELETION_TIMEOUT_THRESHOLD_MS,
  GUARD_MUTATION_DELAY_MS,
  GUARD_PRECHECK_INTERVAL_MS,
  GUARD_PRECHECK_TIMEOUT_MS,
  GUARD_STACK_READ_INTERVAL_MS,
  GUARD_STACK_READ_TIMEOUT_MS,
} from '../../core/model/timing.ts';
import type { FunctionScanMode } from '../../core/reconcile/function-scan.ts';
import { buildGuardScope } from '../../core/reconcile/scopes.ts';
import { isGuard, isJanitor } from '../../core/stack/janitor-resources.ts';
import { isRemovedByUpdate } from '../../core/stack/pending-deletion.ts';
import { isBeingDeleted, isDeleted, isStackDeleting } from '../../core/stack/status.ts';
import { getStackActivity } from '../../core/stack/summary.ts';
import { Deadline, DeadlineExceededError, retryUntil } from '../../core/util/async.ts';
import { MAX_GUARDS_UNDER_LOW_QUOTA } from './invocation.ts';
import type { DeleteStrategy, InvocationContext } from './invocation.ts';
import type { LoopState, StackSnapshot } from './loop-state.ts';
import { filterByStack, readStackState } from './stack-state.ts';
import type { StackState } from './stack-state.ts';
import {
  EmptyScopeError,
  GuardApiError,
  LowQuotaError,
  NoLambdaEniError,
  RequestUnverifiedError,
} from './stop-conditions.ts';

export async function createGuardStrategy(invocation: InvocationContext): Promise<DeleteStrategy> {
  const { continuation, clock } = invocation;
  if (continuation.invocationCount > 0) return buildStrategy(invocation);
  try {
    if (!(await runPrecheck(invocation))) throw new NoLambdaEniError();
    return await buildStrategy(invocation);
  } catch (error) {
    // Guards can form a chain, so one that has not started its work does not retry a denial, or any error for long.
    if (!(error instanceof ApiError)) throw error;
    const hasTimedOut = clock.now() - continuation.requestedAt >= GUARD_STACK_READ_TIMEOUT_MS;
    throw error.kind === 'denied' || hasTimedOut ? new GuardApiError(error.message) : error;
  }
}

/** Returns whether the security group has a Lambda ENI. Usually it has none, and then no CloudFormation call is needed. */
async function runPrecheck({ request, settings, network, clock, signal }: InvocationContext): Promise<boolean> {
  const filter = { vpcId: settings.vpcId, securityGroupIds: [request.PhysicalResourceId ?? ''] };
  const lastAttemptAt = clock.now() + GUARD_PRECHECK_TIMEOUT_MS - GUARD_PRECHECK_INTERVAL_MS;
  const hasLambdaEni = (): Promise<boolean> =>
    retryUntil(
      clock,
      async () => (await network.listEnis(filter)).some(isLambdaEni),
      (error) => (isTransientError(error) && clock.now() < lastAttemptAt ? GUARD_PRECHECK_INTERVAL_MS : undefined),
    );
  // DescribeNetworkInterfaces is eventually consistent, so one empty result is not enough.
  const observeTwice = async (): Promise<boolean> =>
    (await hasLambdaEni()) || clock.sleep(GUARD_PRECHECK_INTERVAL_MS).then(hasLambdaEni);

  return new Deadline(signal).race(GUARD_PRECHECK_TIMEOUT_MS, observeTwice()).catch((error: unknown) => {
    if (error instanceof DeadlineExceededError) throw new GuardApiError('ec2:DescribeNetworkInterfaces timed out');
    throw isTransientError(error) ? new GuardApiError((error as Error).message) : error;
  });
}

async function buildStrategy(invocation: InvocationContext): Promise<DeleteStrategy> {
  const { settings, clock } = invocation;
  const stackState = await readStackState(invocation);
  const { stack, requestingResource, initialRecords, dryRun } = stackState;
  const isPending = isSecurityGroupPendingDeletion(stackState);
  if (!isPending) await verifyRetainedSecurityGroup(invocation, stackState);

  const janitor = await findRunningJanitor(
    invocation,
    stack,
    requestingResource,
    filterByStack(initialRecords, stack.id),
  );
  if (janitor?.hasEnoughGuards && (await invocation.hasLowQuota())) {
    throw new LowQuotaError('the janitor deletes the ENIs on this security group');
  }

  let cached: { snapshot: StackSnapshot; readAt: number } | undefined;
  return {
    kind: 'guard',
    requestedAt: requestingResource.at,
    dryRun,
    mutationDelayMs: janitor && isStackDeleting(stack) ? GUARD_MUTATION_DELAY_MS : 0,
    reportsBlockers: !isStackDeleting(stack),
    async readSnapshot(state, scanMode) {
      if (cached && !shouldReadAgain(state, scanMode, clock.now() - cached.readAt)) return cached.snapshot;
      const records = await stackState.readRecords();
      const scope = buildGuardScope({
        stack,
        vpc: { vpcId: settings.vpcId },
        records,
        securityGroupId: requestingResource.physicalId,
        isSecurityGroupPendingDeletion: isPending,
      });
      const activity = getStackActivity(records, stack);
      cached = { snapshot: { scope, activity, awaitedScopeReasons: ['stack-function'] }, readAt: clock.now() };
      return cached.snapshot;
    },
  };
}

/** A guard's physical ID is the ID of its security group. */
function isSecurityGroupPendingDeletion(stackState: StackState): boolean {
  const { stack, requestingResource, initialRecords: records, updateEvents: events, definitions } = stackState;
  const { logicalId, physicalId: securityGroupId } = requestingResource;
  if (isStackDeleting(stack)) {
    return records.some(
      ({ type, physicalId, isRetained }) =>
        type === SECURITY_GROUP_TYPE && physicalId === securityGroupId && !isRetained,
    );
  }
  const requester = { logicalId, stackId: stack.id };
  return isRemovedByUpdate(SECURITY_GROUP_TYPE, securityGroupId, { requester, records, events, definitions });
}

/** Throws unless the ENIs of the stack's functions on an imported or retained security group are worth waiting for. */
async function verifyRetainedSecurityGroup(
  { settings, stacks }: InvocationContext,
  { stack, rootStack, requestingResource, definitions, dryRun }: StackState,
): Promise<void> {
  if (!definitions) throw new RequestUnverifiedError("the stack's template could not be read");
  if (!isStackDeleting(stack) || settings.includeImportedVpc === false || dryRun) {
    throw new EmptyScopeError('the security group is not pending deletion');
  }
  // If CloudFormation has already waited for these ENIs until its timeout, waiting longer would only delay the stack.
  const deletionStartedAt = rootStack?.deletedAt ?? stack.deletedAt ?? requestingResource.at;
  if (requestingResource.at - deletionStartedAt < FUNCTION_DELETION_TIMEOUT_THRESHOLD_MS) return;
  if (hasFunctionDeletionTimedOut((await ignoreNonRetryableError(stacks.listDeletionEvents(stack.id))) ?? [])) {
    throw new EmptyScopeError("the security group is not pending deletion, and CloudFormation's wait has timed out");
  }
}

/** Whether CloudFormation stopped waiting for the ENIs of the function that it deleted last. */
function hasFunctionDeletionTimedOut(eventsNewestFirst: readonly ResourceRecord[]): boolean {
  const end = eventsNewestFirst.find((event) => event.type === FUNCTION_TYPE && isDeleted(event));
  const [, start] = eventsNewestFirst.filter(({ logicalId }) => logicalId === end?.logicalId);
  return end !== undefined && start !== undefined && end.at - start.at >= FUNCTION_DELETION_TIMEOUT_THRESHOLD_MS;
}

function shouldReadAgain({ activity, findings }: LoopState, scanMode: FunctionScanMode, ageMs: number): boolean {
  // The `low-quota` stop condition needs a current status: it must not match a custom resource that has since finished.
  const isCustomResourceInProgress = activity.customResourceStartedAt < Infinity;
  if (scanMode === 'fresh' || isCustomResourceInProgress) return true;
  const isResponseAffected =
    activity.hasRemainingFunction ||
    activity.hasRemainingCustomResource ||
    findings.some(({ disposition }) => disposition === 'skip');
  if (isResponseAffected) return ageMs >= GUARD_STACK_READ_INTERVAL_MS.whenResponseIsAffected;
  return activity.isInProgress && ageMs >= GUARD_STACK_READ_INTERVAL_MS.whileInProgress;
}

/** For a guard, how many other guards started earlier and are still running. For a nested stack, the same of its siblings. */
const countEarlierPeers = (resource: ResourceRecord, records: readonly ResourceRecord[]): number =>
  records
    .filter((peer) => (isGuard(resource) ? isGuard(peer) : peer.type === resource.type) && isBeingDeleted(peer))
    .filter(({ at, logicalId }) => at < resource.at || (at === resource.at && logicalId < resource.logicalId)).length;

/**
 * Searches `stack` and then its ancestors for a janitor that is DELETE_IN_PROGRESS.
 * `hasEnoughGuards` is true if at least MAX_GUARDS_UNDER_LOW_QUOTA peers started earlier, at any of those levels.
 */
async function findRunningJanitor(
  invocation: InvocationContext,
  stack: StackRecord,
  resource: ResourceRecord,
  records: readonly ResourceRecord[],
): Promise<{ hasEnoughGuards: boolean } | undefined> {
  const hasEnoughGuards = countEarlierPeers(resource, records) >= MAX_GUARDS_UNDER_LOW_QUOTA;
  if (records.some((record) => isJanitor(record) && isBeingDeleted(record))) return { hasEnoughGuards };

  const { stacks } = invocation;
  const parent = stack.parentId ? await ignoreNonRetryableError(stacks.describeStack(stack.parentId)) : undefined;
  if (!parent || !isStackDeleting(parent)) return undefined;
  const parentRecords = await stacks.listResources(parent.id);
  const nestedStack = parentRecords.find(({ physicalId }) => physicalId === stack.id);
  const janitor = nestedStack && (await findRunningJanitor(invocation, parent, nestedStack, parentRecords));
  return janitor && { hasEnoughGuards: hasEnoughGuards || janitor.hasEnoughGuards };
}
