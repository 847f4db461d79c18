// Deletes a failed stack again. No other code calls DeleteStack.
import { findKnownViolation, findRetryViolation } from '../decide/retry-policy.ts';
import type { RetryRisks, RetryViolation, StackSelection } from '../decide/retry-policy.ts';
import type { ApiError } from '../model/api-error.ts';
import { isDeletedWithStack } from '../model/finding.ts';
import type { Finding } from '../model/finding.ts';
import type { StackApi, StackControl } from '../model/ports.ts';
import type { EventRecord } from '../model/stack-records.ts';
import { STACK_TYPE } from '../model/stack-resources.ts';
import { isBeingDeleted, isDeletionFailed, isTerminalStatus } from '../stack/status.ts';
import type { StackSummary } from '../stack/summary.ts';
import { RateLimiter } from '../util/async.ts';
import type { Clock } from '../util/time.ts';
import { getFindings, isConfirmed } from './loop.ts';
import type { TargetState } from './loop.ts';

/** Starts our ClientRequestToken, which CloudFormation copies to every event of that attempt. */
const TOKEN_PREFIX = 'eni-janitor-';
/** CloudFormation allows 2 DeleteStack calls per second. */
const DELETE_STACK_CALLS_PER_SECOND = 1.8;
/** Enough to keep up with that rate, and so few that no observation waits long for its call. */
export const RETRY_CONCURRENCY = 4;

export interface DeletionHistory extends Pick<RetryRisks, 'externalRetryTimes'> {
  /** The stack's own latest event. It is more current than DescribeStacks. */
  readonly latestEvent?: EventRecord;
  readonly attemptCount: number;
}

export async function readDeletionHistory(
  { stack, resources }: StackSummary,
  stacks: StackApi,
): Promise<DeletionHistory> {
  const listStackEvents = async (stackId: string): Promise<EventRecord[]> =>
    (await stacks.listDeletionEvents(stackId)).filter(({ physicalId }) => physicalId === stackId);
  // RetainResources needs a stack in DELETE_FAILED, so the first attempt cannot have had it.
  const getExternalRetries = (events: readonly EventRecord[]): EventRecord[] =>
    events
      .filter(isBeingDeleted)
      .slice(0, -1)
      .filter(({ requestToken }) => !requestToken?.startsWith(TOKEN_PREFIX));

  const nestedRetries: EventRecord[] = [];
  for (const nestedStackId of resources
    .getIds(STACK_TYPE, ['failed', 'to-delete'])
    .filter((id) => id.startsWith('arn:'))) {
    nestedRetries.push(...getExternalRetries(await listStackEvents(nestedStackId)));
  }
  const events = await listStackEvents(stack.id);
  // A nested stack that was deleted while the root stack was idle was deleted directly.
  const wasRootIdle = ({ at }: EventRecord): boolean =>
    isTerminalStatus(events.find((event) => event.at <= at) ?? stack);
  return {
    latestEvent: events[0],
    attemptCount: events.filter(isBeingDeleted).length,
    externalRetryTimes: [...getExternalRetries(events), ...nestedRetries.filter(wasRootIdle)].map(({ at }) => at),
  };
}

/** What the caller has just read of the stack and its network. */
export interface RetryObservation {
  readonly summary: StackSummary;
  readonly findings: readonly Finding[];
  /** The failed reads that may hide a blocker. */
  readonly errors: readonly ApiError[];
  /** When the earliest part of the network was observed. */
  readonly observedAt: number;
}

/** The stack's own resources do not count, since the retry deletes them. */
const isRetryBlocker = (finding: Finding): boolean =>
  finding.blockedResourceIds.length > 0 && !isDeletedWithStack(finding);

export type RetryCandidate = TargetState & { readonly summary: StackSummary };

/** The loop has finished with a failed stack and found no blocker, so it is worth asking the retry policy. */
export const isReadyForRetry = (target: TargetState): target is RetryCandidate =>
  target.summary !== undefined &&
  isDeletionFailed(target.summary.stack) &&
  !target.error &&
  isConfirmed(target) &&
  !getFindings(target).some((finding) => isRetryBlocker(finding) || finding.disposition === 'delete');

export interface RetrySettings {
  readonly selection: StackSelection;
  /** Replaces the stack's service role. */
  readonly roleArn?: string;
  readonly dryRun: boolean;
  /** DeleteStack is not called once this is aborted. */
  readonly signal: AbortSignal;
}

export interface RetryResult {
  /** Undefined if DeleteStack was called, or would have been but for `dryRun`. */
  readonly violation?: RetryViolation;
  /** The event that ended the previous attempt, which the API may still return as the latest for a while. */
  readonly previousEvent?: EventRecord;
}

export class StackRetrier {
  private readonly limiter: RateLimiter;
  private readonly stacks: StackApi & StackControl;
  private readonly clock: Clock;
  private readonly settings: RetrySettings;

  constructor(stacks: StackApi & StackControl, clock: Clock, settings: RetrySettings) {
    this.limiter = new RateLimiter(clock, 1, DELETE_STACK_CALLS_PER_SECOND);
    this.stacks = stacks;
    this.clock = clock;
    this.settings = settings;
  }

  /**
   * Calls DeleteStack if the retry policy allows it. Throws the signal's reason if that is aborted first.
   * @param knownSummary From an earlier read. If it already violates the policy, no API call is made.
   * @param observe Reads the stack and its network again.
   */
  async retry(
    knownSummary: StackSummary,
    observe: () => Promise<RetryObservation>,
    confirmedRisks?: RetryRisks,
  ): Promise<RetryResult> {
    const { stacks, clock } = this;
    const { selection, roleArn, dryRun, signal } = this.settings;
    const settings = { selection, confirmedRisks, hasRoleOverride: roleArn !== undefined };
    const knownViolation = findKnownViolation({ ...knownSummary, ...settings, externalRetryTimes: [] });
    if (knownViolation) return { violation: knownViolation };

    const { summary, findings, errors, observedAt } = await observe();
    // Wait for the rate limit first, so that nothing comes between the last check and the call.
    await this.limiter.acquire();
    signal.throwIfAborted();
    const [stack, { latestEvent, ...history }] = await Promise.all([
      stacks.describeStack(summary.stack.id),
      readDeletionHistory(summary, stacks),
    ]);

    const violation = findRetryViolation({
      ...summary,
      ...history,
      ...settings,
      stack: { ...stack, status: latestEvent?.status ?? '' },
      // DescribeStacks and DescribeStackEvents may each be the first to show a new attempt.
      hasChanged: stack.deletedAt !== summary.stack.deletedAt || (stack.deletedAt ?? 0) > (latestEvent?.at ?? 0),
      observation: {
        blockerCount: findings.filter(isRetryBlocker).length,
        isComplete: errors.length === 0 && !summary.hasUnreadableTemplate,
        ageMs: clock.now() - observedAt,
      },
    });
    signal.throwIfAborted();
    if (!violation && !dryRun) {
      const requestToken = `${TOKEN_PREFIX}${clock.now()}-${stack.id.split('/').at(-1)}`;
      await stacks.deleteStack(stack.id, { requestToken, roleArn });
    }
    return { violation, previousEvent: latestEvent };
  }
}
