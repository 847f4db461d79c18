// One run of `sweep`: plan, confirm, reconcile, retry and report. A single target is a list of one.
import pMap from 'p-map';
import { ApiError, isTransientError } from '../../../core/model/api-error.ts';
import { formatReason } from '../../../core/model/finding.ts';
import type { Finding } from '../../../core/model/finding.ts';
import { matchesPattern } from '../../../core/model/name-pattern.ts';
import type { StackRecord } from '../../../core/model/stack-records.ts';
import { getFindings, ReconcileLoop } from '../../../core/reconcile/loop.ts';
import type { LoopTarget } from '../../../core/reconcile/loop.ts';
import { readStackSummary } from '../../../core/stack/stack-reader.ts';
import {
  hasDeletionStarted,
  isDeleted,
  isDeletionFailed,
  isSweepable,
  isTerminalStatus,
  SWEEPABLE_STATUSES,
} from '../../../core/stack/status.ts';
import type { StackSummary } from '../../../core/stack/summary.ts';
import { formatCount, joinSentences } from '../../../core/util/text.ts';
import { SECOND } from '../../../core/util/time.ts';
import type { Session } from '../../aws/session.ts';
import { selectFindingsAbout } from '../../report/report.ts';
import { selectReportable } from '../../blockers/index.ts';
import { findSharedTargets } from '../../blockers/network/vpc-components.ts';
import { cacheRegionReads, createReportLimiter, readReport, REPORT_CONCURRENCY } from '../../read-report.ts';
import { buildErrorReport } from '../../report/index.ts';
import type { Report } from '../../report/report.ts';
import { layOutStackListPlan } from '../../report/stack-list-layout.ts';
import { layOutPlan } from '../../report/target-layout.ts';
import { describeWait } from '../../report/wait.ts';
import type { Target } from '../../target/options.ts';
import { describeTargetStack, resolveTarget } from '../../target/resolve.ts';
import type { ResolvedTarget } from '../../target/resolve.ts';
import { assumeNextAttempt } from '../../target/stack.ts';
import { validateStackStatus } from './options.ts';
import type { ParsedSweepOptions } from './options.ts';
import { toStackList } from './result.ts';
import type { SweepResult, TargetReport } from './result.ts';
import { SweepRetries } from './retries.ts';
import { StackTracker } from './stack-tracker.ts';
import { assertCanPrompt, Interruption, promptForConfirmation, SweepProgress } from './terminal.ts';

/** The handler's role may be too new to work at once. A user's role is not, so a second rejection is final. */
const MUTATION_ERROR_TIMEOUT_MS = 2 * SECOND;
/** The ID of the one target that is not a stack. */
const NETWORK_TARGET_ID = 'network';
const DRY_RUN_ADVICE = "The stack's janitor has DryRun, so only sweep --stack deletes it.";

const isPending = ({ disposition }: Finding): boolean => disposition !== 'skip';

export class SweepRun {
  private readonly progress = new SweepProgress(process.stderr);
  private readonly interruption = new Interruption();
  private readonly tracker: StackTracker;
  private readonly loop: ReconcileLoop;
  private readonly retries: SweepRetries;
  /** Of the one target, unless the stacks are selected by a pattern. */
  private resolved?: ResolvedTarget;
  /** For `--dry-run`: what `--retry-delete` would do. */
  private retryPreview?: string;
  /** These three are keyed by target ID. */
  private readonly plannedFindings = new Map<string, readonly Finding[]>();
  private readonly finalReports = new Map<string, Report>();
  private readonly warnings = new Map<string, string>();
  private readonly options: ParsedSweepOptions;
  private readonly session: Session;

  constructor(options: ParsedSweepOptions, session: Session) {
    const { progress, interruption } = this;
    const { clock, signal } = interruption;
    this.options = options;
    this.tracker = new StackTracker(session.stacks);
    // ListImports may still return a stack that has just been deleted.
    const listImporters = async (exportName: string): Promise<string[]> => {
      const deletedNames = [...this.tracker.stacks.values()].filter(isDeleted).map(({ name }) => name);
      return (await session.stacks.listImporters(exportName)).filter((name) => !deletedNames.includes(name));
    };
    this.session = { ...session, stacks: { ...session.stacks, listImporters } };
    this.loop = new ReconcileLoop(session.network, clock, {
      dryRun: options.isDryRun,
      enabledOptIns: options.enabledOptIns,
      errorTimeoutMs: MUTATION_ERROR_TIMEOUT_MS,
      signal,
      listTargets: () => this.listTargets(),
      readStack: (stack) => this.readStack(stack),
      getScanMode: () => 'required',
      report: progress.recordEvent,
    });
    const { loop, tracker } = this;
    this.retries = new SweepRetries({ options, session: this.session, loop, tracker, progress, interruption });
  }

  /** Never throws: after an error or Ctrl-C, the result has what was done until then. */
  async run(): Promise<SweepResult> {
    const { session, progress, interruption } = this;
    const error = await interruption.race(this.execute()).catch((cause: unknown) => this.formatError(cause));
    interruption.abort();
    progress.writeLines();
    const warning = joinSentences(this.options.isDryRun && 'Dry run: nothing was changed.', this.retryPreview);
    return { session, reports: this.buildReports(), deleted: progress.deletedIds, warning, error };
  }

  private async execute(): Promise<undefined> {
    const { options, loop, interruption } = this;
    const { clock, signal } = interruption;
    await (options.target ? this.selectTarget(options.target) : this.selectStacks(options.pattern ?? ''));
    if (this.targetIds.length === 0) return;

    await loop.observeAll();
    const planError = options.target && loop.targets[0]?.error;
    if (planError) throw planError;
    for (const target of loop.targets) this.plannedFindings.set(target.id, selectReportable(getFindings(target)));

    if (options.isDryRun && options.retryDelete) this.retryPreview = await this.retries.previewRetries();
    const hasWork = !options.isDryRun && (await this.confirmPlan());
    const waitUntil = clock.now() + options.waitMs;
    const shouldWait = ({ id }: Pick<LoopTarget, 'id'>): boolean =>
      clock.now() < waitUntil || this.getRetriedRunningIds().includes(id);
    if (hasWork) await loop.run({ shouldWait, afterIteration: () => this.finishIteration(waitUntil) });
    signal.throwIfAborted();
    await this.readFinalReports(hasWork);
    signal.throwIfAborted();
  }

  private async selectTarget(target: Target): Promise<void> {
    const { options, session, tracker } = this;
    const [name] = target.ids.stack ?? [];
    if (!name) return void (this.resolved = await resolveTarget(target, session));
    const described = await describeTargetStack(name, session);
    // A deletion may have ended a moment ago, which DescribeStacks does not show yet.
    const event = options.retryDelete ? await session.stacks.getLatestStackEvent(described.id) : undefined;
    const stack = { ...described, status: event?.status ?? described.status };
    validateStackStatus(options, stack);
    tracker.track([stack], async () => [await session.stacks.describeStack(stack.id)]);
    await this.resolveNamedStack(stack);
  }

  private async selectStacks(pattern: string): Promise<void> {
    const listStacks = (): Promise<StackRecord[]> => this.session.stacks.listStacks(SWEEPABLE_STATUSES);
    const matching = (await listStacks()).filter((stack) => isSweepable(stack) && matchesPattern(pattern, stack.name));
    this.tracker.track(
      matching.toSorted((left, right) => left.name.localeCompare(right.name)),
      listStacks,
    );
  }

  private get targetIds(): string[] {
    return this.resolved && !this.resolved.stack ? [NETWORK_TARGET_ID] : [...this.tracker.stacks.keys()];
  }

  private async listTargets(): Promise<LoopTarget[]> {
    const { resolved, tracker } = this;
    if (resolved && !resolved.stack) return [{ id: NETWORK_TARGET_ID, scopes: resolved.scopes }];
    return (await tracker.refresh()).map((stack) => ({ id: stack.id, stack }));
  }

  private async resolveNamedStack({ id, status }: StackRecord): Promise<ResolvedTarget> {
    const { target, retryDelete: isRetry } = this.options;
    const resolved = await resolveTarget({ ids: { stack: [id] } }, this.session, { isRetry, status });
    return (this.resolved = { ...resolved, target: target ?? resolved.target });
  }

  private async readStack(stack: StackRecord): Promise<StackSummary> {
    const isPlan = this.plannedFindings.size === 0;
    const named = this.resolved && (isPlan ? this.resolved : await this.resolveNamedStack(stack)).stack;
    // Naming a stack overrides its janitor's DryRun.
    if (named) return { ...named.summary, isDryRun: false };
    return assumeNextAttempt(await readStackSummary(this.session, stack), this.options.retryDelete);
  }

  /** Shows the plan and prompts. Returns false, without a prompt, if there is nothing to do. */
  private async confirmPlan(): Promise<boolean> {
    const { options, session, loop, tracker, progress, resolved } = this;
    const { pattern, isConfirmed, waitMs, retryDelete } = options;
    if (!isConfirmed) assertCanPrompt();

    const reports = this.buildReports();
    const findings = loop.targets.filter(({ summary }) => !summary?.isDryRun).flatMap(getFindings);
    const mayFindMore =
      findings.some(isPending) ||
      reports.some(({ unchecked }) => unchecked.length > 0) ||
      !tracker.activeStacks.every(isTerminalStatus);
    const hasWork =
      findings.some(({ disposition }) => disposition === 'delete') ||
      (waitMs > 0 && mayFindMore) ||
      (retryDelete && tracker.activeStacks.some(isDeletionFailed));
    if (!hasWork) return false;

    if (pattern !== undefined)
      progress.writeBlocks(layOutStackListPlan(toStackList({ session, reports, deleted: [] }, pattern), Date.now()));
    for (const report of resolved ? reports : []) {
      const plan = { ...report, findings: report.findings.filter(isPending) };
      progress.writeBlocks(layOutPlan(plan, Date.now()));
    }
    if (retryDelete && resolved?.stack)
      progress.writeLines(...(await this.retries.planNamedRetry(resolved.stack.summary)));

    const retry = retryDelete ? `, and then delete ${resolved ? 'the stack' : 'each failed stack that is clear'}` : '';
    if (!isConfirmed)
      await promptForConfirmation(`Delete the orphans, including any found later${retry}?`, this.interruption);
    return true;
  }

  private getRetriedRunningIds(): string[] {
    const { tracker } = this;
    return tracker.activeStacks
      .filter((stack) => !isTerminalStatus(stack) && tracker.wasRetried(stack.id))
      .map(({ id }) => id);
  }

  /** Returns whether to keep following a running deletion: one that we started, or any until `--wait` ends. */
  private async finishIteration(waitUntil: number): Promise<boolean> {
    const { options, loop, tracker, progress, interruption } = this;
    if (options.retryDelete) await this.retries.startRetries();
    const now = interruption.clock.now();
    const runningStackCount =
      now < waitUntil
        ? tracker.activeStacks.filter((stack) => !isTerminalStatus(stack)).length
        : this.getRetriedRunningIds().length;

    for (const { id, error } of loop.targets) {
      if (!error || isTransientError(error) || !tracker.wasRetried(id)) continue;
      this.warnings.set(id, `The sweep failed while the stack was being deleted. ${this.formatError(error).message}`);
    }
    const active = loop.targets.filter(({ summary }) => !summary?.isDryRun);
    // A blocker that needs manual action is waited for only by a deletion that is still running.
    const findings = active
      .flatMap((target) => {
        const isRunning = runningStackCount > 0 && target.stack !== undefined && !isTerminalStatus(target.stack);
        return selectReportable(getFindings(target)).filter((finding) => isRunning || isPending(finding));
      })
      .filter(({ id }) => !progress.deletedIds.includes(id));
    progress.showSweepStatus({
      orphans: findings.filter(({ disposition }) => disposition === 'delete'),
      wait: describeWait(findings, runningStackCount > 0 ? this.resolved?.stack?.resources : []),
      gracePeriodLeftMs:
        Math.min(...active.flatMap(({ iterations }) => iterations.map(({ nextDueAt }) => nextDueAt))) - now,
      waitLeftMs: waitUntil - now,
      runningStackCount,
    });
    return runningStackCount > 0;
  }

  private async readFinalReports(hasSwept: boolean): Promise<void> {
    const { options, loop, tracker, retries, progress, interruption } = this;
    const session = this.resolved ? this.session : cacheRegionReads(this.session);
    const limiter = createReportLimiter();
    const ids = this.targetIds.filter((id) => {
      const stack = tracker.stacks.get(id);
      const hasNoResources = stack && tracker.isFinished(id) && hasDeletionStarted(stack);
      return !hasNoResources && !retries.errors.has(id);
    });

    const readFinalReport = async (id: string): Promise<Report> => {
      await limiter.acquire();
      interruption.signal.throwIfAborted();
      const stack = tracker.stacks.get(id);
      const isCurrent = !stack || !hasSwept;
      const resolveOptions = { isRetry: options.retryDelete && !tracker.wasRetried(id), status: stack?.status };
      const resolved =
        (isCurrent ? this.resolved : undefined) ??
        (await resolveTarget({ ids: { stack: [id] } }, session, resolveOptions));
      const report = await readReport(resolved, session, {
        observe: (scope, network) => loop.observeScope({ id, stack }, scope, 'recent', network),
        findingsBeforeSweep: tracker.wasRetried(id) ? [] : this.plannedFindings.get(id),
      });
      // Once an update cleanup has ended, only what it abandoned is still to be deleted.
      const abandoned = tracker.isFinished(id) ? resolved.stack?.abandoned : undefined;
      return retries.explainSkippedRetry({
        ...report,
        findings: abandoned ? selectFindingsAbout(abandoned, report.findings) : report.findings,
        resolved: { ...resolved, target: options.target ?? resolved.target },
      });
    };
    const storeFinalReport = async (id: string): Promise<void> => {
      const report = await readFinalReport(id).catch((error: unknown) => {
        // One stack's error does not stop the others.
        if (!(error instanceof ApiError) || this.resolved) throw error;
        return buildErrorReport(session, error);
      });
      this.finalReports.set(id, report);
      if (ids.length > 1)
        progress.updateStatus(`Read ${this.finalReports.size} of ${formatCount(ids.length, 'stack')}`);
    };
    await pMap(ids, storeFinalReport, { concurrency: REPORT_CONCURRENCY });
  }

  /** Where a target has no final report yet, its report has the loop's latest findings. */
  private buildReports(): TargetReport[] {
    const { session, resolved, tracker, retries, progress } = this;
    const states = new Map(this.loop.targets.map((state) => [state.id, state]));
    const deletedIds = new Set(progress.deletedIds);
    // Only a warning: a participant in a shared VPC can still delete its own orphans there.
    const shared = findSharedTargets(resolved?.located ?? [], session.env);

    return this.targetIds.map((id) => {
      const [stack, state, error] = [tracker.stacks.get(id), states.get(id), retries.errors.get(id)];
      const report: Report = this.finalReports.get(id) ?? {
        session,
        resolved,
        deleted: [],
        findings: state ? selectReportable(getFindings(state)) : [],
        unchecked: state?.error ? [state.error] : (state?.iterations.flatMap(({ errors }) => errors) ?? []),
        error: error && this.formatError(error),
      };
      const findings = report.findings
        .filter((finding) => !deletedIds.has(finding.id) && !shared.some(({ id }) => id === finding.id))
        .map((finding) =>
          state?.summary?.isDryRun && finding.disposition === 'delete'
            ? { ...finding, advice: DRY_RUN_ADVICE }
            : finding,
        );
      const isUnfinished =
        this.options.retryDelete &&
        !this.options.isDryRun &&
        stack &&
        !isTerminalStatus(stack) &&
        this.finalReports.has(id);
      const warning = joinSentences(
        shared[0] && `${shared[0].id}: ${formatReason(shared[0])}`,
        this.warnings.get(id),
        isUnfinished &&
          'The deletion is still running, so it was not retried. Use a longer --wait to follow it to its end.',
      );
      return { ...report, stack, stackStatus: stack?.status, findings, warning };
    });
  }

  private formatError(error: unknown): Error {
    return buildErrorReport(this.session, error).error ?? new Error(String(error));
  }
}
