// Handles one invocation of a Delete request: runs the loop, and turns its result into a response or a continuation.
import { UNKNOWN_VPC } from '../../core/contract.ts';
import { isDraining, NEVER_DRAINS_WARNING } from '../../core/explain/lambda-enis.ts';
import { getBlockers } from '../../core/model/finding.ts';
import type { ScopeVpc } from '../../core/model/scope.ts';
import { isStackDeleting } from '../../core/stack/status.ts';
import { SECOND } from '../../core/util/time.ts';
import type { CustomResourceResponse } from '../cfn-response.ts';
import type { Continuation } from '../protocol.ts';
import { emitMetrics, isRemoval, LogEvent, logReconcileEvent, toLogFields } from '../telemetry.ts';
import type { Metrics } from '../telemetry.ts';
import { createGuardStrategy } from './guard.ts';
import type { DeleteStrategy, InvocationContext } from './invocation.ts';
import { createStackDeletionStrategy } from './janitor-stack-deletion.ts';
import { createUpdateCleanupStrategy } from './janitor-update-cleanup.ts';
import { hasExternalBlocker } from './loop-state.ts';
import { DeleteLoop } from './loop.ts';
import type { LoopResult } from './loop.ts';
import { readStackState } from './stack-state.ts';
import { EmptyScopeError, INTERNAL_ERROR } from './stop-conditions.ts';

const MAX_LOGGED_BLOCKERS = 20;

/** A response without `physicalId` keeps the request's. */
export type InvocationResult =
  | (Omit<CustomResourceResponse, 'physicalId'> & { readonly physicalId?: string })
  | { readonly continuation: Continuation };

/** If the template has no VPC ID, the subnets identify the VPC, and the role may delete ENIs only in them. */
async function resolveVpc({ settings, network }: InvocationContext): Promise<ScopeVpc> {
  if (settings.vpcId !== UNKNOWN_VPC) return { vpcId: settings.vpcId };
  const [subnet] = await network.findSubnets(settings.subnetIds);
  if (!subnet) throw new EmptyScopeError('no subnet in SubnetIds exists, so the VPC is unknown');
  return { vpcId: subnet.vpcId, permittedSubnetIds: new Set(settings.subnetIds) };
}

async function createStrategy(invocation: InvocationContext): Promise<DeleteStrategy> {
  if (invocation.settings.kind === 'guard') return createGuardStrategy(invocation);
  const stackState = await readStackState(invocation);
  const create = isStackDeleting(stackState.targetStack) ? createStackDeletionStrategy : createUpdateCleanupStrategy;
  return create(invocation, stackState, await resolveVpc(invocation));
}

function getMetrics({ stopCondition, state, strategy, hadApiFailure }: LoopResult): Metrics {
  const { metric, confirmWithin } = stopCondition ?? {};
  // The conditions with `confirmWithin` match only when a blocker remains. The deadline can also pass with no blocker.
  const isBlocked = metric === 'Blocked' && (confirmWithin !== undefined || hasExternalBlocker(state));
  return {
    Blocked: Number(isBlocked && strategy?.reportsBlockers === true),
    CouldNotWork: Number(metric === 'CouldNotWork' || hadApiFailure),
  };
}

export async function handleDelete(invocation: InvocationContext): Promise<InvocationResult> {
  const { settings, continuation, log, clock } = invocation;
  let newlyRemovedCount = 0;
  const result = await new DeleteLoop(invocation, createStrategy, (event) => {
    if (isRemoval(event)) newlyRemovedCount += 1;
    logReconcileEvent(log, event);
  }).run();
  emitMetrics(log, clock.now(), { Removed: newlyRemovedCount, ...getMetrics(result) });

  const { stopCondition, state, strategy, scope } = result;
  const { requestedAt, lastProgressAt, hasBlockers, isScanTooLong, findings, apiFailure } = state;
  const removedCount = continuation.removedCount + newlyRemovedCount;
  if (!stopCondition) {
    const invocationCount = continuation.invocationCount + 1;
    return { continuation: { requestedAt, lastProgressAt, hasBlockers, isScanTooLong, removedCount, invocationCount } };
  }

  const { dryRun } = strategy ?? settings;
  const reason = stopCondition.isFailure && scope ? strategy?.formatFailure?.(state, scope, removedCount) : undefined;
  const status = reason && settings.failOnBlocked && !dryRun ? 'FAILED' : 'SUCCESS';
  const error = state.error instanceof Error ? state.error : undefined;
  const blockers = getBlockers(findings);
  log(LogEvent.Summary, {
    status,
    rule: stopCondition.name,
    cause: error?.message || apiFailure?.cause,
    trace: stopCondition === INTERNAL_ERROR ? error?.stack : undefined,
    reason,
    removed: removedCount,
    dryRun,
    waitedSeconds: Math.round((clock.now() - requestedAt) / SECOND),
    blockerCount: blockers.length,
    blockers: blockers.slice(0, MAX_LOGGED_BLOCKERS).map(toLogFields),
    note: findings.some(isDraining) ? NEVER_DRAINS_WARNING : undefined,
  });
  return { status, reason: status === 'FAILED' ? reason : undefined };
}
