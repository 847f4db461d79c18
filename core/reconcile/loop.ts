// Reconciles a list of targets in one loop, with one function scan for all of them. `sweep` and the safety net use it.
import pMap from 'p-map';
import type { OptIn } from '../contract.ts';
import { ApiError, isTransientError } from '../model/api-error.ts';
import { getMutationKey } from '../model/decision.ts';
import type { Finding } from '../model/finding.ts';
import type { NetworkApi } from '../model/ports.ts';
import type { Scope } from '../model/scope.ts';
import type { StackRecord } from '../model/stack-records.ts';
import {
  MAX_SWEEP_POLL_INTERVAL_MS,
  MIN_POLL_INTERVAL_MS,
  NEW_FUNCTION_GRACE_PERIOD_MS,
  STACK_READ_INTERVAL_MS,
  STACK_READ_WAIT_MS,
  SWEEP_ERROR_TIMEOUT_MS,
  TRANSIENT_ERROR_TIMEOUT_MS,
} from '../model/timing.ts';
import { isTerminalStatus, isUpdateCleanup } from '../stack/status.ts';
import type { StackSummary } from '../stack/summary.ts';
import { Backoff, waitAtMost } from '../util/async.ts';
import type { Clock } from '../util/time.ts';
import { FunctionScanner, mergeScanRequests } from './function-scan.ts';
import type { FunctionScanMode } from './function-scan.ts';
import { shareReads } from './inventory.ts';
import { Reconciler } from './reconciler.ts';
import type { Iteration, IterationInput, Observation, ReconcileEvent, ReconcilerSettings } from './reconciler.ts';
import { findStackScopes } from './scopes.ts';

const TARGET_CONCURRENCY = 8;

/** A stack, whose scopes are read from CloudFormation, or a fixed list of scopes. */
export interface LoopTarget {
  readonly id: string;
  readonly stack?: StackRecord;
  readonly scopes?: readonly Scope[];
}

export interface TargetState extends LoopTarget {
  /** Undefined until the stack has been read. */
  readonly summary?: StackSummary;
  /** The latest complete iteration over each scope. */
  readonly iterations: readonly Iteration[];
  readonly observationCount: number;
  /** Why the latest attempt to read or observe it failed. */
  readonly error?: ApiError;
}

export interface LoopSettings extends Omit<ReconcilerSettings, 'report'> {
  readonly enabledOptIns: ReadonlySet<OptIn>;
  /** Called in every iteration. Stacks are first read in this order. */
  readonly listTargets: () => Promise<readonly LoopTarget[]>;
  readonly readStack: (stack: StackRecord) => Promise<StackSummary>;
  readonly getScanMode: (target: LoopTarget) => FunctionScanMode;
  readonly report: (event: ReconcileEvent, target: LoopTarget) => void;
}

export interface RunOptions {
  /** Whether to wait for the target's draining ENIs, and for grace periods longer than a Lambda ENI's. */
  readonly shouldWait: (target: LoopTarget) => boolean;
  /** Resolves to true to continue although no target has work left. */
  readonly afterIteration?: () => Promise<boolean>;
  readonly deadlineAt?: number;
}

type Entry = { -readonly [Key in keyof TargetState]: TargetState[Key] } & {
  /** When the latest read of the stack started. */
  readAt: number;
  isReading?: boolean;
  /** The summary is newer than the scopes. */
  needsScopes?: boolean;
  /** Another stack has changed since the last observation, and may have left orphans in this network. */
  needsObservation?: boolean;
  errorSince?: number;
  /** By VPC ID. They outlast a change of the stack's status, and with them the evidence about its ENIs. */
  readonly reconcilers: Map<string, Reconciler>;
};

export const getFindings = ({ iterations }: TargetState): Finding[] => iterations.flatMap(({ findings }) => findings);

export const isInProgress = ({ stack }: LoopTarget): boolean => stack !== undefined && !isTerminalStatus(stack);

/** Something is left to delete or to wait for, or a transient error may have hidden it. */
const hasPendingWork = ({ iterations }: TargetState): boolean =>
  iterations.some(
    ({ findings, errors }) =>
      errors.some(isTransientError) || findings.some(({ disposition }) => disposition !== 'skip'),
  );

/** EC2's Describe calls are eventually consistent, so one observation of a scope is not enough. */
export const isConfirmed = ({ scopes, observationCount }: TargetState): boolean =>
  observationCount >= (scopes?.length ? 2 : 1);

/** Observing the target again would show nothing new. */
const isSettled = (target: TargetState): boolean =>
  !isInProgress(target) && !target.error && isConfirmed(target) && !hasPendingWork(target);

export class ReconcileLoop {
  private entries?: Map<string, Entry>;
  private readonly readers = new Set<Promise<void>>();
  /** An error of ours in a background read. The next iteration throws it. */
  private readerFailure?: { readonly error: unknown };
  private refreshedAt = 0;
  private listErrorSince?: number;
  private readonly scanner: FunctionScanner;
  private readonly network: NetworkApi;
  private readonly clock: Clock;
  private readonly settings: LoopSettings;

  constructor(network: NetworkApi, clock: Clock, settings: LoopSettings) {
    this.network = network;
    this.clock = clock;
    this.settings = settings;
    this.scanner = new FunctionScanner(network, clock, settings);
  }

  /** False until `listTargets` has succeeded once. */
  get hasListed(): boolean {
    return this.entries !== undefined;
  }

  get targets(): TargetState[] {
    return this.allEntries;
  }

  /** Reads and observes every target. It changes nothing in the account. */
  async observeAll(): Promise<void> {
    await this.refreshTargets();
    await Promise.all(this.readers);
    await this.observe(this.allEntries);
  }

  /** Observes `scope` now, with the evidence that the loop has gathered for the target. It changes nothing in the account. */
  observeScope(
    target: LoopTarget,
    scope: Scope,
    scanMode: FunctionScanMode,
    network = this.network,
  ): Promise<Iteration> {
    const entry = this.entries?.get(target.id) ?? this.toEntry(target);
    return this.getReconciler(entry, scope).evaluate(this.buildInput(entry, scope, scanMode), network);
  }

  /** Runs until no target has work left, `deadlineAt` has passed, or `signal` is aborted. */
  async run({ shouldWait, afterIteration, deadlineAt = Infinity }: RunOptions): Promise<void> {
    const backoff = new Backoff(this.clock, { minMs: MIN_POLL_INTERVAL_MS, maxMs: MAX_SWEEP_POLL_INTERVAL_MS });
    let iterations = this.allEntries.flatMap((entry) => entry.iterations);
    // After `observeAll`, the second observation must not follow at once.
    let isImmediate = iterations.length === 0;
    while (!this.settings.signal.aborted && this.clock.now() < deadlineAt) {
      const nextDueAt = Math.min(...iterations.map((iteration) => iteration.nextDueAt));
      const observedAt = Math.max(...iterations.map(({ at }) => at));
      if (!isImmediate) await backoff.sleep(nextDueAt, iterations.length > 0 ? observedAt : undefined);
      if (this.settings.signal.aborted) return;

      const isScanning = iterations.some(({ pendingScanStartedAt }) => pendingScanStartedAt !== undefined);
      await this.refreshTargets();
      // Reading many stacks takes minutes, which must not delay a grace period or a function scan.
      if (!isScanning) await waitAtMost(STACK_READ_WAIT_MS, Promise.all(this.readers));
      const observed = await this.observe(
        this.allEntries.filter((entry) => entry.needsObservation || !isSettled(entry)),
      );
      const hasMutated = await this.executeMutations(observed.filter(({ summary }) => !summary?.isDryRun));

      const shouldContinue = await afterIteration?.();
      if (!shouldContinue && !this.allEntries.some((entry) => this.hasWorkLeft(entry, shouldWait(entry)))) return;
      iterations = observed.flatMap((entry) => entry.iterations);
      if (iterations.some(({ hasChanged }) => hasChanged)) backoff.reset();
      isImmediate = hasMutated || iterations.some(({ pendingScanStartedAt }) => pendingScanStartedAt !== undefined);
    }
  }

  private get allEntries(): Entry[] {
    return [...(this.entries?.values() ?? [])];
  }

  private hasWorkLeft(entry: Entry, shouldWait: boolean): boolean {
    const { error, errorSince = 0, scopes, summary, iterations } = entry;
    if (error) return isTransientError(error) && (shouldWait || this.clock.now() - errorSince < SWEEP_ERROR_TIMEOUT_MS);
    if (!scopes) return true;
    if (summary?.isDryRun) return false;
    const isAlmostDone = ({ scope, findings, pendingScanStartedAt }: Iteration): boolean =>
      pendingScanStartedAt !== undefined ||
      findings.some(
        (finding) =>
          (finding.disposition === 'delete' &&
            (finding.approvedMutation?.gracePeriodMs ?? 0) <= NEW_FUNCTION_GRACE_PERIOD_MS) ||
          this.getReconciler(entry, scope).isDetaching(finding),
      );
    return iterations.some(isAlmostDone) || (hasPendingWork(entry) ? shouldWait : !isConfirmed(entry));
  }

  /** Lists the targets, and starts to read the stacks that need it in the background. */
  private async refreshTargets(): Promise<void> {
    const previous = this.allEntries;
    let targets: readonly LoopTarget[] = previous;
    try {
      targets = await this.settings.listTargets();
      this.listErrorSince = undefined;
    } catch (error) {
      const failingMs = this.clock.now() - (this.listErrorSince ??= this.clock.now());
      if (!this.hasListed || !isTransientError(error) || failingMs > TRANSIENT_ERROR_TIMEOUT_MS.withoutBlockers)
        throw error;
    }
    this.refreshedAt = this.clock.now();
    this.entries = new Map(targets.map((target) => [target.id, this.toEntry(target)]));
    if (previous.some((entry) => this.entries?.get(entry.id) !== entry)) {
      for (const entry of this.allEntries) entry.needsObservation = true;
    }

    while (this.readers.size < TARGET_CONCURRENCY && this.findStackToRead()) {
      const reader: Promise<void> = this.readStacks()
        .catch((error: unknown) => void (this.readerFailure = { error }))
        .finally(() => this.readers.delete(reader));
      this.readers.add(reader);
    }
  }

  private toEntry(target: LoopTarget): Entry {
    const { id, stack, scopes } = target;
    const known = this.entries?.get(id);
    if (known && known.stack?.status === stack?.status && known.stack?.deletedAt === stack?.deletedAt) return known;
    const reconcilers = known?.reconcilers ?? new Map<string, Reconciler>();
    return { id, stack, scopes, iterations: [], observationCount: 0, readAt: -Infinity, reconcilers };
  }

  /** The stack that has waited longest, so that none is starved. It is due by `refreshedAt`, so every pass of reads ends. */
  private findStackToRead(): Entry | undefined {
    if (this.settings.signal.aborted) return undefined;
    const isDue = (entry: Entry): boolean => {
      const ageMs = this.refreshedAt - entry.readAt;
      if (!entry.stack || entry.isReading) return false;
      if (!entry.summary) return ageMs >= STACK_READ_INTERVAL_MS.afterError;
      return isInProgress(entry) && ageMs >= STACK_READ_INTERVAL_MS.whileInProgress;
    };
    return this.allEntries
      .filter(isDue)
      .reduce<Entry | undefined>(
        (oldest, entry) => (oldest && oldest.readAt <= entry.readAt ? oldest : entry),
        undefined,
      );
  }

  private async readStacks(): Promise<void> {
    for (let entry = this.findStackToRead(); entry?.stack; entry = this.findStackToRead()) {
      Object.assign(entry, { isReading: true, readAt: this.clock.now() });
      try {
        entry.summary = await this.settings.readStack(entry.stack);
        entry.needsScopes = true;
      } catch (error) {
        this.recordError(entry, error);
      }
      entry.isReading = false;
    }
  }

  private async updateScopes(): Promise<void> {
    const entries = this.allEntries.filter(({ needsScopes }) => needsScopes);
    if (entries.length === 0) return;
    try {
      const summaries = entries.flatMap(({ summary }) => summary ?? []);
      const located = await findStackScopes(summaries, this.network);
      for (const [index, entry] of entries.entries()) {
        Object.assign(entry, { scopes: located[index]?.scopes, needsScopes: entry.summary !== summaries[index] });
      }
    } catch (error) {
      for (const entry of entries) this.recordError(entry, error);
    }
  }

  /** Returns the entries that it observed successfully. */
  private async observe(candidates: readonly Entry[]): Promise<Entry[]> {
    if (this.readerFailure) throw this.readerFailure.error;
    await this.updateScopes();
    const entries = candidates.filter(({ scopes }) => scopes);
    const vpcIds = new Set(entries.flatMap(({ scopes = [] }) => scopes.map(({ vpcId }) => vpcId)));
    const network = shareReads(this.network, [...vpcIds]);

    const results = new Map<Entry, Observation[]>();
    const observeEntry = async (entry: Entry): Promise<void> => {
      const observeScope = (scope: Scope): Promise<Observation> =>
        this.getReconciler(entry, scope).observe(this.buildInput(entry, scope), network);
      await pMap(entry.scopes ?? [], observeScope, { concurrency: 1 }).then(
        (observations) => results.set(entry, observations),
        (error: unknown) => this.recordError(entry, error),
      );
    };
    await pMap(entries, observeEntry, { concurrency: TARGET_CONCURRENCY });

    const observations = [...results.values()].flat();
    const scanRequest = mergeScanRequests(observations.flatMap((observation) => observation.scanRequest ?? []));
    const scanResult = scanRequest && (await this.scanner.scan(scanRequest));
    for (const [entry, entryObservations] of results) {
      entry.iterations = entryObservations.map(({ complete }) => complete(scanResult));
      entry.observationCount += 1;
      Object.assign(entry, { needsObservation: false, error: undefined, errorSince: undefined });
    }
    return [...results.keys()];
  }

  /** Returns whether any mutation succeeded. An ENI that is in two targets' scopes is deleted once. */
  private async executeMutations(entries: readonly Entry[]): Promise<boolean> {
    const claimedKeys = new Set<string>();
    const claim = ({ approvedMutation }: Finding): boolean =>
      !approvedMutation || claimedKeys.size < claimedKeys.add(getMutationKey(approvedMutation.mutation)).size;
    const work = entries.flatMap((entry) =>
      entry.iterations.map(({ scope, due }) => ({
        reconciler: this.getReconciler(entry, scope),
        due: due.filter(claim),
      })),
    );
    // One window for all the targets, since their evidence ages together.
    const startedAt = this.clock.now();
    const counts = await pMap(work, ({ reconciler, due }) => reconciler.executeMutations(due, startedAt), {
      concurrency: TARGET_CONCURRENCY,
    });
    return counts.some((count) => count > 0);
  }

  private buildInput(target: LoopTarget, scope: Scope, scanMode = this.settings.getScanMode(target)): IterationInput {
    // The opt-ins are for a network that is being deleted. After an update, the stack's VPC stays in use.
    const isUpdate = target.stack !== undefined && isUpdateCleanup(target.stack);
    return { scope, scanMode, enabledOptIns: isUpdate ? new Set() : this.settings.enabledOptIns };
  }

  private getReconciler(entry: Entry, { vpcId, selectedEniIds }: Scope): Reconciler {
    const { id, stack } = entry;
    return entry.reconcilers.getOrInsertComputed(`${vpcId} ${selectedEniIds !== undefined}`, () => {
      const report = (event: ReconcileEvent): void => this.settings.report(event, { id, stack });
      return new Reconciler(this.network, this.clock, { ...this.settings, report }, this.scanner);
    });
  }

  /** An API error for one target does not stop the others. */
  private recordError(entry: Entry, error: unknown): void {
    if (!(error instanceof ApiError)) throw error;
    entry.error = error;
    entry.errorSince ??= this.clock.now();
  }
}
