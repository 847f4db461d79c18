// The state of one Delete request, and how each iteration changes it. Pure.
import type { OptIn } from '../../core/contract.ts';
import { isTransientError } from '../../core/model/api-error.ts';
import type { ApiError } from '../../core/model/api-error.ts';
import type { ScopeReason } from '../../core/model/decision.ts';
import { getBlockers, isDeletedWithStack } from '../../core/model/finding.ts';
import type { Finding } from '../../core/model/finding.ts';
import type { Scope } from '../../core/model/scope.ts';
import {
  CIRCULAR_WAIT_THRESHOLD_MS,
  FUNCTION_SCAN_SLICE_MS,
  UNATTRIBUTED_ENI_TIMEOUT_MS,
} from '../../core/model/timing.ts';
import type { JitteredRange } from '../../core/model/timing.ts';
import type { FunctionScanMode } from '../../core/reconcile/function-scan.ts';
import type { Iteration } from '../../core/reconcile/reconciler.ts';
import { NO_ACTIVITY } from '../../core/stack/summary.ts';
import type { StackActivity } from '../../core/stack/summary.ts';
import type { Continuation } from '../protocol.ts';

/**
 * - `janitor`: in a stack deletion or create rollback. It is the only kind that may respond FAILED.
 * - `retried-janitor`: the same, after it has responded FAILED in an earlier attempt to delete the stack.
 * - `cleanup-janitor`: in an update cleanup.
 */
export type RequesterKind = 'guard' | 'janitor' | 'retried-janitor' | 'cleanup-janitor';

/** What a strategy has read from CloudFormation for one iteration. */
export interface StackSnapshot {
  readonly scope: Scope;
  readonly activity: StackActivity;
  /**
   * The response waits for an ENI that blocks nothing only if its `scopeReason` is listed here. Any other such ENI is
   * deleted if it becomes deletable before the response.
   */
  readonly awaitedScopeReasons?: readonly ScopeReason[];
  readonly enabledOptIns?: ReadonlySet<OptIn>;
  /** An ancestor or nested stack could not be read, so whatever depends on it is skipped. */
  readonly isPartial?: boolean;
}

/** When the first and the latest of consecutive iterations listed the ENIs. */
interface Interval {
  readonly start: number;
  readonly end: number;
}

export interface LoopState extends Omit<Continuation, 'removedCount' | 'invocationCount'> {
  /** Undefined until the stack has been read. */
  readonly kind?: RequesterKind;
  readonly stallTimeoutMs: number;
  /** From 0 to 1. It selects this request's value in each `JitteredRange`. */
  readonly jitter: number;
  readonly now: number;
  /** An iteration has listed the ENIs. The next three fields come from the latest one that did. */
  readonly hasObserved: boolean;
  readonly findings: readonly Finding[];
  readonly activity: StackActivity;
  readonly awaitedScopeReasons: readonly ScopeReason[];
  /** When we started a function scan for an ENI that blocks nothing. */
  readonly optionalScanStartedAt?: number;
  /** The iterations that found nothing to wait for. */
  readonly clearInterval?: Interval;
  /** The iterations that did not even find the stack's own resources in the network. */
  readonly emptyInterval?: Interval;
  /** Since when every iteration has failed, and since when with a non-retryable error. */
  readonly apiFailure?: { readonly since: number; readonly nonRetryableSince?: number; readonly cause: string };
  /** Another custom resource may be waiting for the concurrent execution that this request uses. */
  readonly mayStarveOthers?: boolean;
  /** What the latest iteration threw, unless that was an API error. */
  readonly error?: unknown;
}

export const getDurationMs = (interval: Interval | undefined): number => (interval ? interval.end - interval.start : 0);

export const pickInRange = ({ minMs, maxMs }: JitteredRange, { jitter }: LoopState): number =>
  minMs + jitter * (maxMs - minMs);

export const createInitialState = (
  continuation: Continuation,
  values: Pick<LoopState, 'stallTimeoutMs' | 'jitter' | 'now'>,
): LoopState => ({
  ...continuation,
  ...values,
  hasObserved: false,
  findings: [],
  activity: NO_ACTIVITY,
  awaitedScopeReasons: [],
});

const isBlocking = ({ blockedResourceIds }: Finding): boolean => blockedResourceIds.length > 0;

/** An attached Lambda ENI that no function scan has covered. */
export const isAssumedDraining = ({ evidence, disposition }: Finding): boolean =>
  evidence === 'assumption' && disposition === 'wait';

/** Known to be draining, or about to be deleted. */
export const isProgressing = ({ disposition, evidence }: Finding): boolean =>
  disposition !== 'skip' && evidence !== 'assumption';

/** Whether a blocker remains that the stack's deletion will not remove. */
export const hasExternalBlocker = ({ findings }: LoopState): boolean =>
  !getBlockers(findings).every(isDeletedWithStack);

/** How long CloudFormation has been deleting no resource. */
export const getIdleMs = ({ activity, requestedAt, now }: LoopState): number =>
  activity.isInProgress ? 0 : now - Math.max(requestedAt, activity.lastEventAt);

/** How long neither CloudFormation nor any blocker has made progress. */
export const getMsSinceProgress = (state: LoopState): number =>
  Math.min(getIdleMs(state), state.now - state.lastProgressAt);

/** Whether to delay the stack's deletion for a Lambda ENI that blocks nothing. */
function justifiesDelay(finding: Finding, state: LoopState): boolean {
  const { awaitedScopeReasons, requestedAt, now, optionalScanStartedAt = now, stallTimeoutMs } = state;
  if (isBlocking(finding) || !awaitedScopeReasons.some((reason) => reason === finding.scopeReason)) return false;
  if (finding.scopeReason === 'unattributed') return now - requestedAt < UNATTRIBUTED_ENI_TIMEOUT_MS;
  // An ENI that an external function shares never drains. A function scan gets a few seconds to rule that out.
  if (isAssumedDraining(finding) && now - optionalScanStartedAt >= FUNCTION_SCAN_SLICE_MS) return false;
  // An event source mapping may use the ENI without appearing in ListFunctions, so the wait needs a timeout.
  return getIdleMs(state) < stallTimeoutMs;
}

/** Whether waiting costs nothing: Lambda has just released the ENI, or a function's deletion may be waiting for it too. */
function isFreeToAwait({ scopeReason, disposition, evidence }: Finding, state: LoopState): boolean {
  // `evidence` is undefined if the decision needs no function scan, as when we have observed the detachment.
  const needsNoScan = disposition === 'delete' && evidence === undefined;
  const mayDelayFunction = state.activity.hasRemainingFunction && getIdleMs(state) < CIRCULAR_WAIT_THRESHOLD_MS;
  return scopeReason !== 'unattributed' && (needsNoScan || mayDelayFunction);
}

/** Whether we are delaying the stack's deletion for an attached ENI that blocks nothing. */
export const isDelayingStack = (state: LoopState): boolean =>
  state.findings.some((finding) => finding.disposition === 'wait' && justifiesDelay(finding, state));

/** The blockers, and the ENIs that block nothing but are still worth waiting for. */
export const getAwaitedFindings = (state: LoopState): Finding[] => [
  ...getBlockers(state.findings),
  ...state.findings
    .filter((finding) => !isBlocking(finding) && (finding.disposition !== 'skip' || isDeletedWithStack(finding)))
    .filter((finding) => justifiesDelay(finding, state) || isFreeToAwait(finding, state)),
];

export function applyApiError(previous: LoopState, error: ApiError, now: number): LoopState {
  const nonRetryableSince = isTransientError(error) ? undefined : (previous.apiFailure?.nonRetryableSince ?? now);
  const apiFailure = { since: previous.apiFailure?.since ?? now, nonRetryableSince, cause: error.message };
  return { ...previous, now, apiFailure, clearInterval: undefined, emptyInterval: undefined };
}

/** The failed read, if any, that makes the iteration's findings unreliable. */
function findApiFailure({ errors }: Iteration, state: LoopState, scanMode: FunctionScanMode): ApiError | undefined {
  const awaited = getAwaitedFindings(state);
  // A failed function scan matters only once we would be delaying the stack.
  const isStackDelayedByOthers = state.activity.isInProgress || getBlockers(awaited).some(isAssumedDraining);
  const needsScan =
    scanMode === 'fresh' || (!isStackDelayedByOthers && awaited.some(({ evidence }) => evidence !== undefined));
  // We can work without permission to describe security groups or instances, but a transient error is not an empty list.
  return errors.find((error) => (error.action === 'lambda:ListFunctions' ? needsScan : isTransientError(error)));
}

/**
 * A blocker is known to be draining, or some resource is no longer blocked. A proposed mutation is not progress, since
 * AWS may reject it every time. Nor is an ECS task that is replaced by another in the same subnet.
 */
function haveBlockersProgressed(previous: readonly Finding[], current: readonly Finding[]): boolean {
  const getBlockedIds = (blockers: readonly Finding[]): Set<string> =>
    new Set(blockers.flatMap(({ blockedResourceIds }) => blockedResourceIds));
  return (
    !getBlockedIds(previous).isSubsetOf(getBlockedIds(current)) ||
    current.some((blocker) => isProgressing(blocker) && blocker.disposition === 'wait')
  );
}

export function applyIteration(
  previous: LoopState,
  { activity, awaitedScopeReasons = [] }: StackSnapshot,
  iteration: Iteration,
  scanMode: FunctionScanMode,
  now: number,
): LoopState {
  const { findings, at } = iteration;
  const blockers = getBlockers(findings);
  const hasProgress = activity.isInProgress || haveBlockersProgressed(getBlockers(previous.findings), blockers);
  const isScanForNonBlocker = scanMode === 'required' && isDelayingStack(previous);
  const state: LoopState = {
    ...previous,
    now,
    hasObserved: true,
    findings,
    activity,
    awaitedScopeReasons,
    hasBlockers: blockers.length > 0,
    lastProgressAt: hasProgress ? now : previous.lastProgressAt,
    optionalScanStartedAt: previous.optionalScanStartedAt ?? (isScanForNonBlocker ? at : undefined),
  };
  const error = findApiFailure(iteration, state, scanMode);
  if (error) return applyApiError(state, error, now);

  const extend = (interval: Interval | undefined): Interval => ({ start: interval?.start ?? at, end: at });
  const isClear = getAwaitedFindings(state).length === 0;
  return {
    ...state,
    apiFailure: undefined,
    clearInterval: isClear ? extend(previous.clearInterval) : undefined,
    emptyInterval: isClear && !findings.some(isBlocking) ? extend(previous.emptyInterval) : undefined,
  };
}
