// The janitor's Delete in a stack deletion or create rollback.
import { JANITOR_TYPE, WATCHER_TYPE } from '../../core/contract.ts';
import { formatFailureReason } from '../../core/explain/failure-reason.ts';
import { ignoreNonRetryableError } from '../../core/model/api-error.ts';
import type { ScopeReason } from '../../core/model/decision.ts';
import { getBlockers, isDeletedWithStack } from '../../core/model/finding.ts';
import { isScopeEmpty } from '../../core/model/scope.ts';
import type { ScopeVpc } from '../../core/model/scope.ts';
import { SECURITY_GROUP_TYPE, SUBNET_TYPE, VPC_TYPE } from '../../core/model/stack-resources.ts';
import { buildJanitorDeletionScope } from '../../core/reconcile/scopes.ts';
import { getTransitiveDependencies } from '../../core/stack/definitions.ts';
import { isGuard, isJanitor } from '../../core/stack/janitor-resources.ts';
import { getStackOperation } from '../../core/stack/pending-deletion.ts';
import { StackTree } from '../../core/stack/stack-tree.ts';
import type { TreeRecord } from '../../core/stack/stack-tree.ts';
import { isBeingDeleted, isDeleted } from '../../core/stack/status.ts';
import { getStackActivity, isVpcFunction } from '../../core/stack/summary.ts';
import { shouldJanitorReplaceGuards } from './invocation.ts';
import type { DeleteStrategy, InvocationContext } from './invocation.ts';
import type { LoopState } from './loop-state.ts';
import { filterByStack, getRequestingResource } from './stack-state.ts';
import type { StackState } from './stack-state.ts';
import { EmptyScopeError, RequestUnverifiedError } from './stop-conditions.ts';

/**
 * Stacks that were deployed before version 0.1.0 have a second custom resource beside the janitor, the watcher. It is
 * handled as a janitor, and its `OnBlocked: CONTINUE` keeps it from failing.
 */
const isWatcher = ({ request }: InvocationContext): boolean => request.ResourceType === WATCHER_TYPE;

export async function createStackDeletionStrategy(
  invocation: InvocationContext,
  stackState: StackState,
  vpc: ScopeVpc,
): Promise<DeleteStrategy> {
  const { settings, stacks } = invocation;
  const { stack, targetStack, rootStack, requestingResource, dryRun, initialRecords } = stackState;
  const { isAssigned, mayUseVpc } = assignResources(stackState, vpc.vpcId);
  const includeUnattributedEnis = await shouldIncludeUnattributedEnis(invocation, initialRecords, vpc.vpcId);
  const events = (await ignoreNonRetryableError(stacks.listDeletionEvents(stack.id))) ?? [];
  const hasFailedBefore = events.some(
    ({ logicalId, status }) => logicalId === requestingResource.logicalId && status === 'DELETE_FAILED',
  );
  const readAncestorRecords = createAncestorReader(invocation, stackState);
  const replacesGuards = await shouldJanitorReplaceGuards(invocation, initialRecords);

  const awaitedScopeReasons: ScopeReason[] = [];
  // Otherwise the guards wait for these ENIs, or the janitor of a nested stack does.
  if ((replacesGuards || !initialRecords.some(isGuard)) && initialRecords.every(isAssigned)) {
    awaitedScopeReasons.push('stack-function');
  }
  // Other stacks' orphans in an imported VPC are `unattributed`. Their grace period takes minutes, so wait for it only if
  // `wholeVpc` is explicit or the stack has no VPC function.
  if (settings.includeImportedVpc === true || !initialRecords.some(isVpcFunction))
    awaitedScopeReasons.push('unattributed');

  return {
    kind: hasFailedBefore ? 'retried-janitor' : 'janitor',
    requestedAt: requestingResource.at,
    dryRun,
    reportsBlockers: true,

    async readSnapshot(state) {
      const records = await stackState.readRecords();
      const stackRecords = filterByStack(records, stack.id);
      getRequestingResource(invocation, stackRecords);
      if (
        isWatcher(invocation) &&
        stackRecords.some((record) => record.type === JANITOR_TYPE && isBeingDeleted(record))
      ) {
        throw new EmptyScopeError("the stack's janitor is running");
      }

      const ancestorRecords = await readAncestorRecords(state);
      const allRecords = [...records, ...(ancestorRecords ?? [])];
      const activity = {
        ...getStackActivity(records, targetStack),
        hasRemainingFunction: getStackActivity(records.filter(mayUseVpc), targetStack).hasRemainingFunction,
        customResourceStartedAt: getStackActivity(allRecords, targetStack).customResourceStartedAt,
      };
      const scope = buildJanitorDeletionScope({
        stack: targetStack,
        vpc,
        records,
        assignedRecords: records.filter(isAssigned),
        // An ancestor's resource that is still pending deletion does not use this network, or it would be deleted first.
        ancestorRecords: (ancestorRecords ?? []).filter((record) => record.isRetained || isDeleted(record)),
        isGuardPhaseUnfinished: activity.hasRemainingGuard || replacesGuards,
        includeRetainedNetwork: settings.includeImportedVpc !== false,
        includeUnattributedEnis,
      });
      if (isScopeEmpty(scope)) {
        throw stackState.hasUnreadableTemplate()
          ? new RequestUnverifiedError(
              'no subnet or security group is pending deletion in the templates that could be read',
            )
          : new EmptyScopeError('no subnet or security group is pending deletion');
      }

      // GuardDuty's endpoint would still be in use in a network that the user retains.
      const disabledOptIn = hasFailedBefore && mayNetworkBeRetained(state) ? 'GUARDDUTY' : undefined;
      return {
        scope,
        activity,
        awaitedScopeReasons: dryRun ? [] : awaitedScopeReasons,
        enabledOptIns: new Set(
          [...settings.enabledOptIns].filter((optIn) => ancestorRecords && optIn !== disabledOptIn),
        ),
        isPartial: !ancestorRecords || stackState.hasUnreadableTemplate(),
      };
    },

    formatFailure: ({ findings, activity, now }, scope, removedCount) =>
      formatFailureReason({
        blockers: getBlockers(findings),
        failures: activity.failures,
        scope,
        waitedMs: now - requestingResource.at,
        removed: removedCount,
        logGroupName: invocation.logGroupName,
        // --retain-resources needs a stack in DELETE_FAILED, which a rollback or an update does not end in.
        skippable:
          rootStack && isBeingDeleted(rootStack)
            ? { stackName: stack.name, logicalId: requestingResource.logicalId }
            : undefined,
      }),
  };
}

/**
 * Whether this attempt may have --retain-resources: the network has not been observed yet, a resource was skipped, or a
 * blocker remains that needs manual action. GuardDuty's own resources do not count, since the opt-in would delete them.
 */
const mayNetworkBeRetained = ({ activity, findings, hasObserved }: LoopState): boolean =>
  !hasObserved ||
  activity.hasSkippedResource ||
  getBlockers(findings).some(
    (blocker) =>
      blocker.disposition === 'skip' && !isDeletedWithStack(blocker) && blocker.owner.service !== 'guardduty',
  );

type RecordFilter = (record: TreeRecord) => boolean;

/**
 * CloudFormation deletes a nested stack that the janitor depends on, such as the one with the VPC, only after the janitor
 * has responded. If that stack has a janitor of its own, its resources are assigned to that janitor.
 */
function assignResources(stackState: StackState, vpcId: string): Record<'isAssigned' | 'mayUseVpc', RecordFilter> {
  const { stack, targetStack, requestingResource, definitions, initialRecords } = stackState;
  if (targetStack !== stack || !definitions) return { isAssigned: () => true, mayUseVpc: () => true };
  const dependencies = getTransitiveDependencies(requestingResource.logicalId, definitions);
  const unassignedIds = new Set(
    initialRecords
      .filter((record) => record.stackId !== stack.id && isJanitor(record) && dependencies.has(record.rootLogicalId))
      .map(({ rootLogicalId }) => rootLogicalId),
  );
  const isAssigned: RecordFilter = ({ rootLogicalId }) => !unassignedIds.has(rootLogicalId);

  const nestedVpc = initialRecords.find(
    (record) => record.type === VPC_TYPE && record.physicalId === vpcId && !isAssigned(record),
  );
  // A function that does not depend on the VPC's nested stack is in another VPC.
  const consumerIds = new Set(
    initialRecords
      .filter((record) => isVpcFunction(record) && isAssigned(record))
      .map(({ rootLogicalId }) => rootLogicalId)
      .filter((id) => !nestedVpc || getTransitiveDependencies(id, definitions).has(nestedVpc.rootLogicalId)),
  );
  return { isAssigned, mayUseVpc: ({ rootLogicalId }) => consumerIds.has(rootLogicalId) };
}

/** `wholeVpc` applies only to an imported VPC. It is the default if the stack has no subnet or security group there. */
async function shouldIncludeUnattributedEnis(
  invocation: InvocationContext,
  records: readonly TreeRecord[],
  vpcId: string,
): Promise<boolean> {
  const { settings, network } = invocation;
  const getIds = (type: string): string[] =>
    records.flatMap((record) => (record.type === type && record.physicalId ? record.physicalId : []));
  // A watcher has no `WholeVpc` property. The user may have set it to false, so assume that.
  if (getIds(VPC_TYPE).includes(vpcId) || isWatcher(invocation)) return false;
  if (settings.includeImportedVpc !== undefined) return settings.includeImportedVpc;

  const [subnetIds, securityGroupIds] = [getIds(SUBNET_TYPE), getIds(SECURITY_GROUP_TYPE)];
  const found = await ignoreNonRetryableError(
    Promise.all([network.findSubnets(subnetIds), network.findSecurityGroups('id', securityGroupIds)]),
  );
  // A subnet or security group is assumed to be in this VPC unless EC2 shows it in another.
  const inOtherVpcs = (found ?? []).flat().filter((resource) => resource.vpcId !== vpcId);
  return inOtherVpcs.length >= subnetIds.length + securityGroupIds.length;
}

/**
 * An ancestor of a nested janitor's stack may retain an ENI's owner, or have a custom resource that needs our concurrent
 * execution. The root stack can be large, so the reader returns `[]` until it may matter, and `undefined` if it is denied.
 */
function createAncestorReader(
  { stacks, hasLowQuota }: InvocationContext,
  { targetStack, rootStack, initialRecords }: StackState,
): (state: LoopState) => Promise<TreeRecord[] | undefined> {
  if (!targetStack.rootId) return () => Promise.resolve([]);
  const tree = new StackTree(stacks, targetStack.rootId, getStackOperation(targetStack, rootStack));
  const coveredStackIds = new Set(initialRecords.map(({ stackId }) => stackId));
  let cached: { records?: TreeRecord[] } | undefined;

  return async ({ findings }) => {
    const hasNonLambdaBlocker = getBlockers(findings).some(({ owner }) => owner.service !== 'lambda');
    if ((hasNonLambdaBlocker && !cached) || (await hasLowQuota())) {
      cached = { records: await ignoreNonRetryableError(tree.listResources()) };
    }
    return cached ? cached.records?.filter(({ stackId }) => !coveredStackIds.has(stackId)) : [];
  };
}
