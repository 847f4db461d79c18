// When the next iteration runs, whether it scans the account's functions, and when an invocation must end. Pure.
import { getBlockers, isDeletedWithStack } from '../../core/model/finding.ts';
import {
  MID_WORK_EXTENSION_MS,
  CONTINUATION_SHARE,
  EMPTY_NETWORK_CONFIRMATION_MS,
  FUNCTION_SCAN_DELAY,
  FUNCTION_SCAN_SLICE_MS,
  IDLE_THRESHOLD_MS,
  MAX_POLL_INTERVAL_MS,
  MIN_POLL_INTERVAL_MS,
  RESPONSE_MARGIN_MS,
} from '../../core/model/timing.ts';
import type { FunctionScanMode } from '../../core/reconcile/function-scan.ts';
import type { Iteration } from '../../core/reconcile/reconciler.ts';
import {
  getAwaitedFindings,
  getDurationMs,
  getIdleMs,
  isAssumedDraining,
  isDelayingStack,
  pickInRange,
} from './loop-state.ts';
import type { LoopState } from './loop-state.ts';
import type { StopCondition } from './stop-conditions.ts';

const hasAssumedBlocker = ({ findings }: LoopState): boolean => getBlockers(findings).some(isAssumedDraining);

/** An attached blocker is assumed to be draining for as long as the stack must wait for it anyway. */
function getScanModeForBlockers(state: LoopState): FunctionScanMode {
  const { activity, requestedAt, now } = state;
  if (!hasAssumedBlocker(state)) return 'none';
  // A remaining function may be waiting for our response, and after a failure its ENI may never drain.
  const isStuck =
    getIdleMs(state) >= IDLE_THRESHOLD_MS && (activity.hasRemainingFunction || activity.failures.length > 0);
  return isStuck || now - requestedAt >= pickInRange(FUNCTION_SCAN_DELAY, state) ? 'required' : 'if-small';
}

function getScanModeForJanitor(state: LoopState): FunctionScanMode {
  const { isGuardInProgress, hasRemainingFunction } = state.activity;
  // While a guard or another resource is being deleted, the janitor must wait anyway.
  if (isGuardInProgress) return 'none';
  const isIdle = getIdleMs(state) >= IDLE_THRESHOLD_MS;
  if (isDelayingStack(state) && (isIdle || !hasRemainingFunction)) return 'required';
  return isIdle ? getScanModeForBlockers(state) : 'none';
}

function getScanMode(state: LoopState): FunctionScanMode {
  switch (state.kind) {
    case undefined:
      return 'none';
    case 'guard':
      return isDelayingStack(state) ? 'required' : getScanModeForBlockers(state);
    case 'cleanup-janitor':
      return getScanModeForBlockers(state);
    case 'janitor':
      return getScanModeForJanitor(state);
    case 'retried-janitor':
      // It does not wait long for a scan, so the scan must start at once.
      return hasAssumedBlocker(state) ? 'required' : getScanModeForJanitor(state);
  }
}

/** Whether `condition` still awaits the function scan that confirms it. A scan that cannot end in time is not awaited. */
export function needsConfirmation(
  { confirmWithin }: StopCondition,
  iteration: Iteration | undefined,
  { isScanTooLong }: LoopState,
): boolean {
  if (!confirmWithin || iteration?.isFresh) return false;
  return iteration?.pendingScanStartedAt === undefined || (confirmWithin === 'one-invocation' && !isScanTooLong);
}

export interface PreviousIteration {
  readonly scanMode: FunctionScanMode;
  /** Undefined if it failed. */
  readonly iteration?: Iteration;
  /** A stop condition has matched, and awaits its confirmation. */
  readonly isConfirming: boolean;
}

export interface NextIteration {
  readonly scanMode: FunctionScanMode;
  readonly isImmediate: boolean;
  /** The backoff ends early at this time. */
  readonly wakeAt: number;
}

export function planNextIteration(state: LoopState, previous: PreviousIteration): NextIteration {
  const { now, apiFailure, emptyInterval, activity } = state;
  const isConfirming = previous.isConfirming || (previous.scanMode === 'fresh' && apiFailure !== undefined);
  const scanMode = isConfirming ? 'fresh' : getScanMode(state);
  const startsScan = scanMode !== previous.scanMode && scanMode !== 'none';
  const awaitsOnlyStack = !activity.isInProgress && getAwaitedFindings(state).every(isDeletedWithStack);
  const isAboutToRespond =
    (emptyInterval !== undefined && getDurationMs(emptyInterval) <= EMPTY_NETWORK_CONFIRMATION_MS) ||
    (awaitsOnlyStack && !apiFailure);
  return {
    scanMode,
    isImmediate: startsScan || previous.iteration?.pendingScanStartedAt !== undefined,
    wakeAt: isAboutToRespond ? now + MIN_POLL_INTERVAL_MS : (previous.iteration?.nextDueAt ?? Infinity),
  };
}

/**
 * How long after its start an invocation passes the request to a continuation.
 * @param isMidWork The next invocation would have to repeat a function scan or a grace period.
 */
export function getContinuationDelayMs(timeoutMs: number, isMidWork: boolean): number {
  // One more backoff and scan slice must still end before the invocation is aborted.
  const latestMs = timeoutMs - RESPONSE_MARGIN_MS - MAX_POLL_INTERVAL_MS - FUNCTION_SCAN_SLICE_MS;
  const usualMs = Math.min(timeoutMs * CONTINUATION_SHARE, latestMs - MAX_POLL_INTERVAL_MS);
  return isMidWork ? Math.min(usualMs + MID_WORK_EXTENSION_MS, latestMs) : usualMs;
}
