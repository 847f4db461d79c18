// The janitor's Delete in an update cleanup. CloudFormation waits for a removed function's ENIs, and starts its guard only
// after that, so the old janitor deletes them meanwhile. It also deletes the Lambda ENIs in removed subnets.
import type { StackApi } from '../../core/model/ports.ts';
import { isScopeEmpty } from '../../core/model/scope.ts';
import type { ScopeVpc } from '../../core/model/scope.ts';
import type { ResourceRecord, StackRecord } from '../../core/model/stack-records.ts';
import { FUNCTION_TYPE, VPC_TYPE } from '../../core/model/stack-resources.ts';
import { buildJanitorCleanupScope } from '../../core/reconcile/scopes.ts';
import { isJanitor, isJanitorResource } from '../../core/stack/janitor-resources.ts';
import type { TreeRecord } from '../../core/stack/stack-tree.ts';
import { isBeingDeleted, isUnfinished } from '../../core/stack/status.ts';
import { getStackActivity } from '../../core/stack/summary.ts';
import { shouldJanitorReplaceGuards } from './invocation.ts';
import type { DeleteStrategy, InvocationContext } from './invocation.ts';
import type { StackState } from './stack-state.ts';
import { EmptyScopeError, RequestUnverifiedError } from './stop-conditions.ts';

export async function createUpdateCleanupStrategy(
  invocation: InvocationContext,
  stackState: StackState,
  vpc: ScopeVpc,
): Promise<DeleteStrategy> {
  const { settings, functionName, stacks } = invocation;
  const { stack, requestingResource, updateEvents: events, definitions, dryRun } = stackState;
  if (!definitions) throw new RequestUnverifiedError("the stack's template could not be read");
  const replacesGuards = await shouldJanitorReplaceGuards(invocation, stackState.initialRecords);
  const requester = { logicalId: requestingResource.logicalId, stackId: stack.id };

  return {
    kind: 'cleanup-janitor',
    requestedAt: requestingResource.at,
    dryRun,
    reportsBlockers: true,

    async readSnapshot() {
      const records = await stackState.readRecords();
      const assignedRecords = omitVpcStack(records, stack.id, vpc.vpcId).filter(
        ({ type, physicalId }) => type !== FUNCTION_TYPE || physicalId !== functionName,
      );
      const scope = buildJanitorCleanupScope({
        stack,
        vpc,
        records,
        assignedRecords,
        cleanup: { requester, records, events, definitions },
        oldSubnetIds: settings.subnetIds,
        replacesGuards,
        includeRetainedNetwork: settings.includeImportedVpc !== false,
      });
      const nestedResources = await listRemainingNestedResources(stacks, stack, assignedRecords);
      if (isScopeEmpty(scope) && nestedResources.length === 0) {
        throw new EmptyScopeError('the update removes no subnet, VPC function or guarded security group');
      }

      const activity = getStackActivity(records, stack);
      const isGuardInProgress = nestedResources.some(isBeingDeleted);
      return {
        scope,
        activity: {
          ...activity,
          isInProgress: activity.isInProgress || isGuardInProgress,
          // The new template cannot show which of the removed functions were in a VPC, so any of them counts.
          hasRemainingFunction: assignedRecords.some((record) => record.type === FUNCTION_TYPE && isRemaining(record)),
          hasRemainingGuard: nestedResources.length > 0,
          isGuardInProgress,
        },
      };
    },
  };
}

const isRemaining = (record: TreeRecord): boolean =>
  isBeingDeleted(record) || (record.isRemoved && isUnfinished(record));

/** Omits a nested stack that has the VPC and a janitor of its own: it is deleted only after this janitor has responded. */
function omitVpcStack<T extends TreeRecord>(records: readonly T[], stackId: string, vpcId: string): T[] {
  const vpc = records.find(({ type, physicalId }) => type === VPC_TYPE && physicalId === vpcId);
  const isInVpcStack = (record: T): boolean =>
    record.stackId !== stackId && record.rootLogicalId === vpc?.rootLogicalId;
  const hasJanitor = records.some((record) => isInVpcStack(record) && isJanitor(record));
  return records.filter((record) => !hasJanitor || !isInVpcStack(record));
}

/**
 * The janitors and guards of nested stacks that the update has removed or replaced, and that are not deleted yet.
 * They use the parent stack's handler and IAM policy, which the parent's concurrent cleanup could delete. CloudFormation
 * deletes those two only after the parent's old janitor, so that janitor waits for the resources that this returns.
 */
async function listRemainingNestedResources(
  stacks: StackApi,
  stack: StackRecord,
  records: readonly TreeRecord[],
): Promise<ResourceRecord[]> {
  const nested = records.filter((record) => record.stackId !== stack.id && isJanitorResource(record));
  const remaining: ResourceRecord[] = nested.filter(isRemaining);

  // A replaced resource appears only in its stack's events.
  const updated = nested.filter(({ status, at }) => status === 'UPDATE_COMPLETE' && at >= (stack.updatedAt ?? 0));
  for (const [stackId, replacements] of Map.groupBy(updated, (record) => record.stackId)) {
    const events = await stacks.listUpdateEvents(stackId);
    for (const { logicalId, physicalId } of replacements) {
      const latest = events.find((event) => event.logicalId === logicalId && event.physicalId !== physicalId);
      if (latest && isUnfinished(latest)) remaining.push(latest);
    }
  }
  return remaining;
}
