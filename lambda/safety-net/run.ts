// One run of the safety net. It cleans up, retries and reports the Region's deleting and failed stacks, and stores nothing.
import pMap from 'p-map';
import { ApiError } from '../../core/model/api-error.ts';
import { isPatternList, matchesAnyPattern } from '../../core/model/name-pattern.ts';
import type { NetworkApi, Notification, StackApi, StackControl } from '../../core/model/ports.ts';
import type { StackRecord } from '../../core/model/stack-records.ts';
import {
  FUNCTION_SCAN_SLICE_MS,
  NON_RETRYABLE_ERROR_TIMEOUT_MS,
  RECENT_FAILURE_MS,
  SAFETY_NET_DEADLINE_MS,
  SAFETY_NET_PERIOD_MS,
  SAFETY_NET_SCAN_OVERDUE_MS,
} from '../../core/model/timing.ts';
import { getFindings, isInProgress, ReconcileLoop } from '../../core/reconcile/loop.ts';
import type { LoopTarget, TargetState } from '../../core/reconcile/loop.ts';
import type { ReconcileEvent } from '../../core/reconcile/reconciler.ts';
import { isReadyForRetry, RETRY_CONCURRENCY, StackRetrier } from '../../core/reconcile/retry.ts';
import type { RetryCandidate, RetryObservation } from '../../core/reconcile/retry.ts';
import { findStackScopes } from '../../core/reconcile/scopes.ts';
import { readStackSummary } from '../../core/stack/stack-reader.ts';
import { isSweepable, isTerminalStatus, SWEEPABLE_STATUSES } from '../../core/stack/status.ts';
import { Deadline, waitAtMost } from '../../core/util/async.ts';
import type { Clock } from '../../core/util/time.ts';
import { INTERNAL_ERROR } from '../delete/stop-conditions.ts';
import { createLogger, emitMetrics, isRemoval, LogEvent, logReconcileEvent } from '../telemetry.ts';
import type { Log } from '../telemetry.ts';
import { findBlockedStack } from './blocked-stacks.ts';
import type { BlockedStack } from './blocked-stacks.ts';
import { buildDigest, buildStackNotification, getRunWindow } from './notifications.ts';

export interface SafetyNetDependencies {
  readonly network: NetworkApi;
  readonly stacks: StackApi & StackControl;
  readonly clock: Clock;
  readonly writeLine: (line: string) => void;
  /** `undefined` without a notification topic. */
  readonly publish?: (notification: Notification) => Promise<void>;
  readonly dryRun: boolean;
  /** Each is a comma-separated list of stack name patterns, or empty. */
  readonly retryStacks: string;
  readonly excludeStacks: string;
  /** The time in the EventBridge event. `undefined` for a manual invocation. */
  readonly scheduledAt?: number;
}

const REPORT_CONCURRENCY = 8;

/** The fractional parts of its multiples are spread evenly between 0 and 1, however few of them there are. */
const GOLDEN_RATIO = 0.618033988749895;

/**
 * Running deletions come first, and then failures, newest first. Old failures start at another offset in each run, so that
 * all are reached even if one run cannot read them all.
 */
function orderByPriority(stacks: readonly StackRecord[], now: number): StackRecord[] {
  const newestFirst = stacks.toSorted((left, right) => (right.deletedAt ?? 0) - (left.deletedAt ?? 0));
  const {
    running = [],
    recent = [],
    old = [],
  } = Object.groupBy(newestFirst, (stack) => {
    if (!isTerminalStatus(stack)) return 'running';
    return now - (stack.deletedAt ?? 0) < RECENT_FAILURE_MS ? 'recent' : 'old';
  });
  const offset = Math.floor(((Math.floor(now / SAFETY_NET_PERIOD_MS) * GOLDEN_RATIO) % 1) * old.length);
  return [...running, ...recent, ...old.slice(offset), ...old.slice(0, offset)];
}

/** Why the run could not do its work for this stack, if it could not. */
function findWorkFailure(target: TargetState, now: number): string | undefined {
  const { error, summary, iterations } = target;
  if (summary?.hasUnreadableTemplate) return 'a template could not be read';
  const isScanOverdue = iterations.some(
    ({ pendingScanStartedAt: startedAt, nextDueAt }) =>
      startedAt !== undefined && now - Math.min(startedAt, nextDueAt) > SAFETY_NET_SCAN_OVERDUE_MS,
  );
  if (isScanOverdue) return 'the account has too many functions and versions to list in one run';
  const [readError] = iterations.flatMap(({ errors }) => errors);
  return (error ?? readError)?.message ?? getFindings(target).find(({ failure }) => failure)?.failure;
}

class SafetyNetRun {
  private readonly startedAt: number;
  private readonly log: Log;
  private readonly metrics = { Removed: 0, Blocked: 0, CouldNotWork: 0 };
  /** Aborted when the run ends, since Lambda would otherwise resume its background reads in the next invocation. */
  private readonly controller = new AbortController();
  private readonly sweepDeadline = new Deadline(this.controller.signal);
  private readonly loop: ReconcileLoop;
  private readonly dependencies: SafetyNetDependencies;

  constructor(dependencies: SafetyNetDependencies) {
    const { network, stacks, clock, writeLine, dryRun, excludeStacks } = dependencies;
    this.dependencies = dependencies;
    this.startedAt = clock.now();
    this.log = createLogger(null, writeLine);
    this.loop = new ReconcileLoop(network, clock, {
      dryRun,
      enabledOptIns: new Set(),
      errorTimeoutMs: NON_RETRYABLE_ERROR_TIMEOUT_MS,
      scanSliceMs: FUNCTION_SCAN_SLICE_MS,
      signal: this.sweepDeadline.signal,
      listTargets: async () => {
        const sweepable = (await stacks.listStacks(SWEEPABLE_STATUSES)).filter(
          (stack) => isSweepable(stack) && !matchesAnyPattern(excludeStacks, stack.name),
        );
        return orderByPriority(sweepable, this.startedAt).map((stack) => ({ id: stack.id, stack }));
      },
      readStack: (stack) => readStackSummary(dependencies, stack),
      // No blocker is reported on an assumption. While CloudFormation is still working, waiting costs nothing.
      getScanMode: (target) => (isInProgress(target) ? 'if-small' : 'required'),
      report: (event, target) => this.recordEvent(event, target),
    });
  }

  async execute(): Promise<void> {
    const { clock, dryRun, retryStacks, excludeStacks, publish } = this.dependencies;
    try {
      for (const [name, list] of Object.entries({ RetryStacks: retryStacks, ExcludeStacks: excludeStacks })) {
        if (list && !isPatternList(list)) throw new Error(`${name} is not a list of stack name patterns.`);
      }
      const targets = await this.sweep();
      for (const target of targets) {
        const cause = findWorkFailure(target, clock.now());
        if (cause) this.reportFailure(cause, target);
      }
      const retriedIds = await this.retryStacks(targets);
      await this.reportBlockedStacks(targets.filter(({ id }) => !retriedIds.has(id)));
      const notReached = targets.filter(({ summary, error }) => !summary && !error).length;
      this.log(LogEvent.Summary, { stacks: targets.length, notReached, removed: this.metrics.Removed, dryRun });
    } catch (error) {
      const trace = error instanceof Error && !(error instanceof ApiError) ? error.stack : undefined;
      const cause = error instanceof Error ? error.message : String(error);
      this.log(LogEvent.Summary, { rule: INTERNAL_ERROR.name, cause, trace });
      this.metrics.CouldNotWork += 1;
    }
    this.controller.abort();
    emitMetrics(this.log, clock.now(), { ...this.metrics, Heartbeat: publish ? 1 : 0 });
  }

  private async sweep(): Promise<TargetState[]> {
    const deadlineAt = this.startedAt + SAFETY_NET_DEADLINE_MS.sweeping;
    // Nothing races with a deletion that has already failed, so its draining ENIs can wait for the next run.
    const sweeping = this.loop.run({ shouldWait: isInProgress, deadlineAt });
    await waitAtMost(deadlineAt - this.dependencies.clock.now(), sweeping, this.sweepDeadline);
    if (!this.loop.hasListed) throw new Error('cloudformation:ListStacks timed out.');
    return this.loop.targets;
  }

  private createStackLogger(target?: LoopTarget): Log {
    return createLogger({ StackId: target?.id }, this.dependencies.writeLine);
  }

  private recordEvent(event: ReconcileEvent, target: LoopTarget): void {
    // Every skipped resource would be logged again in every run, so only the `blocked` line names them.
    if (event.event === 'decision' && event.finding.disposition === 'skip') return;
    logReconcileEvent(this.createStackLogger(target), event);
    if (isRemoval(event)) this.metrics.Removed += 1;
  }

  private reportFailure(cause: string, target?: LoopTarget): void {
    this.createStackLogger(target)(LogEvent.StackFailed, { cause });
    this.metrics.CouldNotWork += 1;
  }

  /** Logs and counts an `ApiError`, so that it stops nothing else. */
  private async tryCall<T>(call: () => Promise<T>, target?: LoopTarget): Promise<T | undefined> {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.reportFailure(error.message, target);
      return undefined;
    }
  }

  private async sendNotification(notification: Notification | undefined, target?: LoopTarget): Promise<void> {
    const { publish } = this.dependencies;
    if (!publish || !notification) return;
    await this.tryCall(async () => {
      await publish(notification);
      this.createStackLogger(target)(LogEvent.NotificationSent, { subject: notification.subject });
    }, target);
  }

  private async reportBlockedStacks(targets: readonly TargetState[]): Promise<void> {
    const { stacks, clock, scheduledAt = this.startedAt } = this.dependencies;
    const deadline = new Deadline(this.controller.signal);
    const window = getRunWindow(scheduledAt);
    const reportStack = async (target: TargetState): Promise<BlockedStack[]> => {
      deadline.signal.throwIfAborted();
      const context = { stacks, now: clock.now(), windowStart: window.start };
      const blocked = await this.tryCall(() => findBlockedStack(target, context), target);
      if (!blocked) return [];
      this.createStackLogger(target)(LogEvent.StackBlocked, { reason: blocked.reason });
      this.metrics.Blocked += 1;
      await this.sendNotification(buildStackNotification(blocked, window), target);
      return [blocked];
    };
    const uncheckedCount = targets.filter((target) => !isInProgress(target) && !target.summary).length;
    const reporting = pMap(targets, reportStack, { concurrency: REPORT_CONCURRENCY }).then((blocked) =>
      this.sendNotification(buildDigest(blocked.flat(), uncheckedCount, window)),
    );
    await waitAtMost(this.startedAt + SAFETY_NET_DEADLINE_MS.reporting - clock.now(), reporting, deadline);
    if (deadline.signal.aborted) this.reportFailure('the run ended before it had reported every blocked stack');
  }

  /** Returns the IDs of the stacks that it deleted again, or had no time for and leaves to the next run. */
  private async retryStacks(targets: readonly TargetState[]): Promise<Set<string>> {
    const { stacks, clock, dryRun, retryStacks } = this.dependencies;
    const deadline = new Deadline(this.controller.signal);
    const retrier = new StackRetrier(stacks, clock, { selection: 'safety-net', dryRun, signal: deadline.signal });
    const candidates = targets
      .filter(isReadyForRetry)
      .filter(({ summary }) => matchesAnyPattern(retryStacks, summary.stack.name));
    const retriedIds = new Set(candidates.map(({ id }) => id));
    const retryStack = async (target: RetryCandidate): Promise<void> => {
      const log = this.createStackLogger(target);
      const result = await this.tryCall(
        () => retrier.retry(target.summary, () => this.observeForRetry(target)),
        target,
      );
      if (!result || result.violation || dryRun) retriedIds.delete(target.id);
      if (!result) return;
      const event = dryRun ? LogEvent.DryRunMutation : LogEvent.Mutation;
      if (result.violation) log(LogEvent.RetrySkipped, { cause: result.violation.cause });
      else log(event, { action: 'delete-stack', id: target.summary.stack.name });
    };
    const retrying = pMap(candidates, retryStack, { concurrency: RETRY_CONCURRENCY });
    await waitAtMost(this.startedAt + SAFETY_NET_DEADLINE_MS.retrying - clock.now(), retrying, deadline);
    return retriedIds;
  }

  /** The loop's last observation of the stack may be minutes old. */
  private async observeForRetry(target: RetryCandidate): Promise<RetryObservation> {
    const { network, clock } = this.dependencies;
    const summary = await readStackSummary(this.dependencies, target.summary.stack);
    const observedAt = clock.now();
    const [located] = await findStackScopes([summary], network);
    const iterations = await pMap(located?.scopes ?? [], (scope) => this.loop.observeScope(target, scope, 'none'));
    const findings = iterations.flatMap((iteration) => iteration.findings);
    return { summary, findings, errors: iterations.flatMap(({ errors }) => errors), observedAt };
  }
}

/** Never throws: a failure is logged and counted, and the next run starts again. */
export const runSafetyNet = (dependencies: SafetyNetDependencies): Promise<void> =>
  new SafetyNetRun(dependencies).execute();
