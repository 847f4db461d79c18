// The loop of a Delete request: read the stack, reconcile its scope, and check the stop conditions.
import { ApiError, isTransientError } from '../../core/model/api-error.ts';
import type { Scope } from '../../core/model/scope.ts';
import {
  FUNCTION_SCAN_SLICE_MS,
  MAX_POLL_INTERVAL_MS,
  MIN_POLL_INTERVAL_MS,
  NON_RETRYABLE_ERROR_TIMEOUT_MS,
  REQUEST_DEADLINE_MS,
  STARVATION_THRESHOLD_MS,
} from '../../core/model/timing.ts';
import type { FunctionScanMode } from '../../core/reconcile/function-scan.ts';
import { Reconciler } from '../../core/reconcile/reconciler.ts';
import type { Iteration, ReconcileEvent } from '../../core/reconcile/reconciler.ts';
import { Backoff, Deadline } from '../../core/util/async.ts';
import { LogEvent } from '../telemetry.ts';
import type { DeleteStrategy, InvocationContext } from './invocation.ts';
import { applyApiError, applyIteration, createInitialState } from './loop-state.ts';
import type { LoopState } from './loop-state.ts';
import { getContinuationDelayMs, needsConfirmation, planNextIteration } from './scheduling.ts';
import { findStopConditions } from './stop-conditions.ts';
import type { StopCondition } from './stop-conditions.ts';

export interface LoopResult {
  /** Undefined if the request must continue in another invocation. */
  readonly stopCondition?: StopCondition;
  readonly state: LoopState;
  /** Undefined if the stack could not be read, or did not need to be. */
  readonly strategy?: DeleteStrategy;
  /** Of the latest iteration that succeeded. */
  readonly scope?: Scope;
  /** A call that the work needed kept failing, even if the deletion could continue without it. */
  readonly hadApiFailure: boolean;
}

const getNonRetryableErrors = (iteration: Iteration | undefined): ApiError[] =>
  iteration?.errors.filter((error) => !isTransientError(error)) ?? [];

export class DeleteLoop {
  private state: LoopState;
  private started?: { readonly strategy: DeleteStrategy; readonly reconciler: Reconciler };
  private lastIteration?: Iteration;
  private hadApiFailure = false;
  /** Only some iterations scan functions, so `lastIteration` alone would not show this. */
  private isScanDenied = false;
  private readonly loggedErrors = new Set<string>();
  private readonly startedAt: number;
  private readonly deadline: Deadline;
  private readonly invocation: InvocationContext;
  private readonly createStrategy: (invocation: InvocationContext) => Promise<DeleteStrategy>;
  private readonly report: (event: ReconcileEvent) => void;

  constructor(
    invocation: InvocationContext,
    createStrategy: DeleteLoop['createStrategy'],
    report: DeleteLoop['report'],
  ) {
    const { settings, clock, continuation, signal } = invocation;
    this.invocation = invocation;
    this.createStrategy = createStrategy;
    this.report = report;
    this.startedAt = clock.now();
    this.deadline = new Deadline(signal);
    const values = { stallTimeoutMs: settings.stallTimeoutMs, jitter: clock.random(), now: this.startedAt };
    this.state = createInitialState(continuation, values);
  }

  async run(): Promise<LoopResult> {
    const stopCondition = await this.iterateUntilStop();
    const { state, started, lastIteration } = this;
    const hadApiFailure = this.hadApiFailure || this.isScanDenied || getNonRetryableErrors(lastIteration).length > 0;
    return { stopCondition, state, strategy: started?.strategy, scope: lastIteration?.scope, hadApiFailure };
  }

  private async iterateUntilStop(): Promise<StopCondition | undefined> {
    const backoff = new Backoff(this.invocation.clock, { minMs: MIN_POLL_INTERVAL_MS, maxMs: MAX_POLL_INTERVAL_MS });
    let scanMode: FunctionScanMode = 'none';
    for (;;) {
      const iteration = await this.tryIteration(scanMode);
      await this.checkStarvation();
      const matching = findStopConditions(this.state);
      const confirmed = matching.find((condition) => !needsConfirmation(condition, iteration, this.state));
      if (confirmed) return confirmed;
      if (this.shouldStartContinuation(iteration)) return undefined;

      const next = planNextIteration(this.state, { scanMode, iteration, isConfirming: matching.length > 0 });
      scanMode = next.scanMode;
      if (iteration?.hasChanged) backoff.reset();
      if (!next.isImmediate) await backoff.sleep(next.wakeAt);
    }
  }

  /** Runs one iteration and updates the state. Returns `undefined` if the iteration threw. */
  private async tryIteration(scanMode: FunctionScanMode): Promise<Iteration | undefined> {
    const { clock } = this.invocation;
    try {
      const { strategy, reconciler } = (this.started ??= await this.raceDeadline(this.start()));
      const { kind, requestedAt, mutationDelayMs } = strategy;
      this.state = { ...this.state, kind, requestedAt };
      const snapshot = await this.raceDeadline(strategy.readSnapshot(this.state, scanMode));
      const { scope, enabledOptIns = new Set() } = snapshot;
      const iteration = await this.raceDeadline(
        reconciler.evaluate({ scope, enabledOptIns, scanMode, mutationDelayMs }),
      );
      await this.raceDeadline(reconciler.executeMutations(iteration.due));

      for (const error of iteration.errors) this.logErrorOnce(error);
      this.lastIteration = iteration;
      this.hadApiFailure ||= snapshot.isPartial === true || iteration.findings.some(({ failure }) => failure);
      this.isScanDenied =
        getNonRetryableErrors(iteration).some(({ action }) => action === 'lambda:ListFunctions') ||
        (this.isScanDenied && !iteration.findings.some(({ evidence }) => evidence === 'scan'));
      this.state = applyIteration(this.state, snapshot, iteration, scanMode, clock.now());
      return iteration;
    } catch (error) {
      if (error instanceof ApiError) this.logErrorOnce(error);
      const now = clock.now();
      this.state = error instanceof ApiError ? applyApiError(this.state, error, now) : { ...this.state, now, error };
      return undefined;
    }
  }

  private async start(): Promise<DeleteLoop['started'] & object> {
    const { network, clock } = this.invocation;
    const strategy = await this.createStrategy(this.invocation);
    const reconciler = new Reconciler(network, clock, {
      dryRun: strategy.dryRun,
      errorTimeoutMs: NON_RETRYABLE_ERROR_TIMEOUT_MS,
      scanSliceMs: FUNCTION_SCAN_SLICE_MS,
      signal: this.deadline.signal,
      report: this.report,
    });
    return { strategy, reconciler };
  }

  private raceDeadline<T>(work: Promise<T>): Promise<T> {
    return this.deadline.race(this.state.requestedAt + REQUEST_DEADLINE_MS - this.invocation.clock.now(), work);
  }

  private async checkStarvation(): Promise<void> {
    const { now, activity, error } = this.state;
    const isWaiting = !error && now - activity.customResourceStartedAt >= STARVATION_THRESHOLD_MS;
    this.state = { ...this.state, mayStarveOthers: isWaiting && (await this.invocation.hasLowQuota()) };
  }

  /** Whether this invocation must end now, and pass the request to a continuation. */
  private shouldStartContinuation(iteration: Iteration | undefined): boolean {
    const { signal, clock, timeoutMs } = this.invocation;
    const { pendingScanStartedAt = Infinity, findings = [] } = iteration ?? {};
    const isMidWork = pendingScanStartedAt < Infinity || findings.some(({ disposition }) => disposition === 'delete');
    if (!signal.aborted && clock.now() - this.startedAt < getContinuationDelayMs(timeoutMs, isMidWork)) return false;
    // A function scan that has had over half of this invocation is unlikely to finish in the next one either.
    if (pendingScanStartedAt - this.startedAt < getContinuationDelayMs(timeoutMs, false) / 2) {
      this.state = { ...this.state, isScanTooLong: true };
    }
    return true;
  }

  private logErrorOnce(error: ApiError): void {
    const key = `${error.action} ${error.code}`;
    if (!this.loggedErrors.has(key)) this.invocation.log(LogEvent.ReadFailed, { error: error.message });
    this.loggedErrors.add(key);
  }
}
