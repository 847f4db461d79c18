// When a Delete request gets its response: the first row of STOP_CONDITIONS that matches. Pure.
import { getBlockers, isDeletedWithStack } from '../../core/model/finding.ts';
import {
  CIRCULAR_WAIT_THRESHOLD_MS,
  EMPTY_NETWORK_CONFIRMATION_MS,
  MIN_POLL_INTERVAL_MS,
  NON_RETRYABLE_ERROR_TIMEOUT_MS,
  NONFATAL_STALL_TIMEOUT,
  REQUEST_DEADLINE_MS,
  RETRY_STALL_TIMEOUT_MS,
  SHORT_STALL_TIMEOUT_MS,
  TRANSIENT_ERROR_TIMEOUT_MS,
} from '../../core/model/timing.ts';
import { DeadlineExceededError } from '../../core/util/async.ts';
import {
  getAwaitedFindings,
  getDurationMs,
  getIdleMs,
  getMsSinceProgress,
  hasExternalBlocker,
  isProgressing,
  pickInRange,
} from './loop-state.ts';
import type { LoopState, RequesterKind } from './loop-state.ts';

// A strategy ends the request by throwing one of these. The message is logged as the `cause`.

/** Nothing is in scope. */
export class EmptyScopeError extends Error {}
/** The request does not match what CloudFormation reports, or a template that is needed to verify it cannot be read. */
export class RequestUnverifiedError extends Error {}
/** A guard that has not started its work does not retry an API error for long. */
export class GuardApiError extends Error {}
/** A guard's precheck has found no Lambda ENI on its security group. */
export class NoLambdaEniError extends Error {}
/** Under a low concurrency quota, a guard leaves its security group to the janitor. */
export class LowQuotaError extends Error {}

export interface StopCondition {
  /** The `rule` field of the log's `summary` line. */
  readonly name: string;
  /** By default it applies to every kind, also before the kind is known. */
  readonly appliesTo?: readonly RequesterKind[];
  readonly matches: (state: LoopState) => boolean;
  /** `Blocked` is emitted only if a blocker remains that needs manual action. */
  readonly metric?: 'Blocked' | 'CouldNotWork';
  /** The janitor responds FAILED, unless `OnBlocked` is CONTINUE or this is a dry run. */
  readonly isFailure?: boolean;
  /**
   * Set if the condition depends on which functions use an ENI. It then applies only after a new function scan gives the
   * same result. The value says how long to wait for that scan.
   */
  readonly confirmWithin?: 'one-iteration' | 'one-invocation';
}

const hasThrown =
  (errorClass: new () => Error) =>
  ({ error }: LoopState): boolean =>
    error instanceof errorClass;

function hasApiFailureTimedOut({ apiFailure, hasBlockers, now }: LoopState): boolean {
  if (!apiFailure) return false;
  const { since, nonRetryableSince = now } = apiFailure;
  const transientTimeoutMs = TRANSIENT_ERROR_TIMEOUT_MS[hasBlockers ? 'withBlockers' : 'withoutBlockers'];
  return now - since >= transientTimeoutMs || now - nonRetryableSince >= NON_RETRYABLE_ERROR_TIMEOUT_MS;
}

function hasNoBlockers(state: LoopState): boolean {
  const { kind, clearInterval, emptyInterval, activity, now } = state;
  if (getDurationMs(clearInterval) < MIN_POLL_INTERVAL_MS) return false;
  if (kind === 'guard') return true;
  // The remaining guards are those of nested stacks. One that does not start may be waiting for this janitor.
  if (kind === 'cleanup-janitor') return !activity.hasRemainingGuard || getIdleMs(state) >= CIRCULAR_WAIT_THRESHOLD_MS;
  // A resource that is being deleted may still leave an orphan, unless the network has been empty for a while.
  const isStackIdle = !activity.isInProgress && now - activity.lastEventAt >= MIN_POLL_INTERVAL_MS;
  return isStackIdle || getDurationMs(emptyInterval) >= EMPTY_NETWORK_CONFIRMATION_MS;
}

/**
 * Whether the request may respond while a blocker remains. No read may be failing, and a janitor in a stack deletion
 * must also have no guard, function or draining ENI to wait for.
 */
function mayStopWaiting(state: LoopState): boolean {
  const { kind, apiFailure, activity, findings } = state;
  if (apiFailure || state.error) return false;
  if (kind === 'janitor') return !activity.isGuardInProgress && !getBlockers(findings).some(isProgressing);
  if (kind !== 'retried-janitor') return true;
  const mayReleaseEnis =
    activity.hasRemainingFunction &&
    (activity.isGuardInProgress || getMsSinceProgress(state) < CIRCULAR_WAIT_THRESHOLD_MS);
  return !mayReleaseEnis && !getAwaitedFindings(state).some(isProgressing);
}

const hasBlockerAfterFailure = ({ activity, findings }: LoopState): boolean =>
  activity.failures.length > 0 && getBlockers(findings).length > 0;

/** Only the stack's own functions remain, and CloudFormation is not deleting them: it must be waiting for our response. */
function isCircularWait(state: LoopState): boolean {
  const { kind, activity } = state;
  // After another resource has failed, the janitor fails too, so that it is still in the stack for the next attempt.
  if (kind === 'janitor' && hasBlockerAfterFailure(state)) return false;
  if (kind === 'retried-janitor' && activity.isGuardInProgress) return false;
  const awaited = getAwaitedFindings(state);
  return (
    mayStopWaiting(state) &&
    awaited.length > 0 &&
    awaited.every(isDeletedWithStack) &&
    getMsSinceProgress(state) >= CIRCULAR_WAIT_THRESHOLD_MS
  );
}

/**
 * The user may have retained the blocked subnet with --retain-resources, which no event shows until the janitor is
 * deleted. A second FAILED response could then stop a deletion that would succeed.
 */
const isBlockedOnRetry = (state: LoopState): boolean =>
  mayStopWaiting(state) && hasExternalBlocker(state) && state.now - state.requestedAt >= RETRY_STALL_TIMEOUT_MS;

/** Nothing that we wait for can be deleted or will drain. */
function isStalledNonfatally(state: LoopState): boolean {
  const awaited = getAwaitedFindings(state);
  return (
    mayStopWaiting(state) &&
    awaited.length > 0 &&
    awaited.every(
      ({ disposition, evidence }) => disposition === 'skip' || (state.isScanTooLong && evidence === 'assumption'),
    ) &&
    getMsSinceProgress(state) >= pickInRange(NONFATAL_STALL_TIMEOUT, state)
  );
}

function isStalled(state: LoopState): boolean {
  const { activity, findings, stallTimeoutMs, now } = state;
  if (!mayStopWaiting(state)) return false;
  if (hasBlockerAfterFailure(state)) {
    const msSinceFailure = now - (activity.failures[0]?.at ?? now);
    return Math.min(getMsSinceProgress(state), msSinceFailure) >= SHORT_STALL_TIMEOUT_MS;
  }
  const isBlockerRetained = getBlockers(findings).some(({ ownerLifecycle }) => ownerLifecycle === 'retained');
  const timeoutMs = isBlockerRetained ? SHORT_STALL_TIMEOUT_MS : stallTimeoutMs;
  return hasExternalBlocker(state) && getMsSinceProgress(state) >= timeoutMs;
}

/** Any other error is a bug. The handler also logs this name for an error outside the loop. */
export const INTERNAL_ERROR = {
  name: 'error',
  matches: ({ error }) => error !== undefined,
  metric: 'CouldNotWork',
} as const satisfies StopCondition;

/** In the order of docs/how-it-works.md. */
const STOP_CONDITIONS: readonly StopCondition[] = [
  { name: 'no-scope', matches: hasThrown(EmptyScopeError) },
  { name: 'unfounded', matches: hasThrown(RequestUnverifiedError), metric: 'CouldNotWork' },
  {
    name: 'blind',
    matches: (state) => hasThrown(GuardApiError)(state) || hasApiFailureTimedOut(state),
    metric: 'CouldNotWork',
  },
  { name: 'clear', matches: (state) => hasThrown(NoLambdaEniError)(state) || (!state.error && hasNoBlockers(state)) },
  {
    name: 'time-up',
    matches: (state) => hasThrown(DeadlineExceededError)(state) || state.now - state.requestedAt >= REQUEST_DEADLINE_MS,
    metric: 'Blocked',
  },
  { name: 'waiting-for-us', matches: isCircularWait },
  {
    name: 'failed-before',
    appliesTo: ['retried-janitor'],
    matches: isBlockedOnRetry,
    metric: 'Blocked',
    confirmWithin: 'one-iteration',
  },
  {
    name: 'stalled',
    appliesTo: ['guard', 'cleanup-janitor'],
    matches: isStalledNonfatally,
    metric: 'Blocked',
    confirmWithin: 'one-invocation',
  },
  {
    name: 'stalled',
    appliesTo: ['janitor'],
    matches: isStalled,
    metric: 'Blocked',
    isFailure: true,
    confirmWithin: 'one-invocation',
  },
  { name: 'low-quota', matches: (state) => hasThrown(LowQuotaError)(state) || state.mayStarveOthers === true },
  INTERNAL_ERROR,
];

/** Returns every row that matches, in order. A later one counts only while an earlier one awaits its confirmation. */
export const findStopConditions = (state: LoopState): StopCondition[] =>
  STOP_CONDITIONS.filter(
    ({ appliesTo, matches }) => (appliesTo?.some((kind) => kind === state.kind) ?? true) && matches(state),
  );
