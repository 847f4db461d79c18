// One iteration over one scope: observe and decide, then execute the mutations that are due. No other code executes one.
import pMap from 'p-map';
import type { OptIn } from '../contract.ts';
import { getEarliestScanStart, hasScanEvidence, hasSufficientEvidence } from '../decide/evidence.ts';
import type { EvidenceTimes } from '../decide/evidence.ts';
import { evaluateResources } from '../decide/index.ts';
import { explainDecisions } from '../explain/index.ts';
import { ApiError, ErrorCollector } from '../model/api-error.ts';
import { getMutationKey } from '../model/decision.ts';
import type { EvaluationContext, Mutation } from '../model/decision.ts';
import { formatReason } from '../model/finding.ts';
import type { Finding } from '../model/finding.ts';
import { isDetached } from '../model/network.ts';
import type { Eni, Inventory } from '../model/network.ts';
import { isAttachedByLambda } from '../model/orphan-types.ts';
import type { NetworkApi } from '../model/ports.ts';
import type { Scope } from '../model/scope.ts';
import { DETACH_TIMEOUT_MS, MUTATION_WINDOW_MS } from '../model/timing.ts';
import type { Clock } from '../util/time.ts';
import { FunctionScanner, planFunctionScan } from './function-scan.ts';
import type { FunctionScanLimits, FunctionScanMode, FunctionScanRequest, FunctionScanResult } from './function-scan.ts';
import { readInventory } from './inventory.ts';
import { MutationHistory } from './mutation-history.ts';

const MUTATION_CONCURRENCY = 8;

/** The values of `event` appear in the log. */
export type ReconcileEvent =
  | { readonly event: 'decision'; readonly finding: Finding }
  | { readonly event: 'done' | 'would-do'; readonly mutation: Mutation }
  | { readonly event: 'error'; readonly mutation: Mutation; readonly error: ApiError };

/**
 * With `scanSliceMs`, dispositions rest on assumptions until a function scan is complete. Without it, an iteration scans
 * to the last page, and skips the Lambda ENIs if that fails. No mutation starts once `signal` is aborted.
 */
export interface ReconcilerSettings extends FunctionScanLimits {
  readonly dryRun: boolean;
  /** How long a mutation may keep failing with a non-retryable error before that is reported. */
  readonly errorTimeoutMs: number;
  readonly report: (event: ReconcileEvent) => void;
}

export interface IterationInput {
  readonly scope: Scope;
  readonly enabledOptIns: ReadonlySet<OptIn>;
  readonly scanMode: FunctionScanMode;
  /** How long to leave each mutation to another reconciler of the same ENIs. */
  readonly mutationDelayMs?: number;
}

export interface Iteration {
  /** When the ENIs were listed. */
  readonly at: number;
  readonly scope: Scope;
  readonly inventory: Inventory;
  readonly findings: readonly Finding[];
  /** The reads that failed. */
  readonly errors: readonly ApiError[];
  /** The findings whose mutation has sufficient evidence now. */
  readonly due: readonly Finding[];
  /** The earliest time at which one of the mutations may be executed. */
  readonly nextDueAt: number;
  /** No disposition rests on an assumption or on an earlier iteration's function scan. */
  readonly isFresh: boolean;
  /** Set if a function scan is unfinished, in which case the next iteration should follow at once. */
  readonly pendingScanStartedAt?: number;
  /** Some decision differs from the previous iteration's. */
  readonly hasChanged: boolean;
}

/** The part of an iteration before its function scan, so that one scan can serve many reconcilers. */
export interface Observation {
  readonly scanRequest?: FunctionScanRequest;
  readonly complete: (scanResult?: FunctionScanResult) => Iteration;
}

/** Joins each decision to its explanation. Pure. */
export function buildFindings(context: EvaluationContext): Finding[] {
  const decisions = evaluateResources(context);
  const explanations = explainDecisions(decisions, context);
  return decisions.flatMap((decision): Finding[] => {
    const explanation = explanations.get(decision.id);
    if (!explanation) return [];
    const finding = { ...explanation, ...decision, approvedMutation: decision.approvedMutation };
    if (decision.disposition !== 'skip') return [{ ...finding, ownerLifecycle: undefined, optIn: undefined }];
    // A resource that AWS is already deleting is worth waiting for.
    return [{ ...finding, disposition: explanation.ownerLifecycle === 'releasing' ? 'wait' : 'skip' }];
  });
}

export class Reconciler {
  private readonly history: MutationHistory;
  private readonly observedEniIds = new Set<string>();
  private readonly observedAttachedEniIds = new Set<string>();
  private reportedDecisions = new Map<string, string>();
  private readonly network: NetworkApi;
  private readonly clock: Clock;
  private readonly settings: ReconcilerSettings;
  private readonly scanner: FunctionScanner;

  constructor(
    network: NetworkApi,
    clock: Clock,
    settings: ReconcilerSettings,
    scanner = new FunctionScanner(network, clock, settings),
  ) {
    this.network = network;
    this.clock = clock;
    this.settings = settings;
    this.scanner = scanner;
    this.history = new MutationHistory(settings.errorTimeoutMs);
  }

  /** Observes, scans functions if needed, and decides. It changes nothing in the account. */
  async evaluate(input: IterationInput, network = this.network): Promise<Iteration> {
    const { scanRequest, complete } = await this.observe(input, network);
    return complete(scanRequest && (await this.scanner.scan(scanRequest)));
  }

  async observe(input: IterationInput, network = this.network): Promise<Observation> {
    const { scope, enabledOptIns, scanMode, mutationDelayMs = 0 } = input;
    const { history, scanner, clock, observedAttachedEniIds } = this;
    const collector = new ErrorCollector();
    const inventory = history.omitDeleted(await readInventory(network, scope, collector));
    const at = clock.now();
    this.recordNewEnis(inventory.enis);
    scanner.recordObserved(inventory.enis);

    const findConsumers: EvaluationContext['findConsumers'] = (eni) => scanner.findConsumers(eni, scope.resources);
    const context = { ...inventory, scope, enabledOptIns, findConsumers, observedAttachedEniIds, now: at };
    const evaluate = (hasFunctionScanFailed?: boolean): Finding[] =>
      buildFindings({ ...context, hasFunctionScanFailed }).map((finding) => history.applyOutcome(finding));
    const getTimes = (finding: Finding): EvidenceTimes => ({
      proposedAt: history.getProposedAt(finding),
      observedAt: at,
      scan: scanner.latestScan,
      now: clock.now(),
    });
    const isDue = (finding: Finding): boolean => history.getDueAt(finding) <= at;

    const provisional = evaluate();
    const provisionalScan = scanner.latestScan;
    const scanRequest = planFunctionScan({
      mode: scanMode,
      findings: provisional,
      detachedEniIds: new Set(inventory.enis.filter(isDetached).map(({ id }) => id)),
      awaitingScan: provisional.flatMap((finding) => {
        const { id, evidence, approvedMutation } = finding;
        if (!approvedMutation || !evidence || !isDue(finding) || hasScanEvidence(finding, getTimes(finding))) return [];
        return { id, evidence, notBefore: getEarliestScanStart(approvedMutation, history.getProposedAt(finding)) };
      }),
      isStale: scanner.isStale,
    });

    const complete = ({ completed, pendingScanStartedAt, error }: FunctionScanResult = {}): Iteration => {
      const hasScanFailed = scanRequest !== undefined && error !== undefined && this.settings.scanSliceMs === undefined;
      const findings = hasScanFailed || scanner.latestScan !== provisionalScan ? evaluate(hasScanFailed) : provisional;
      history.recordProposals(findings, inventory.enis, at, mutationDelayMs);
      return {
        at,
        scope,
        inventory,
        findings,
        errors: error && scanRequest ? [...collector.errors, error] : collector.errors,
        due: findings.filter((finding) => isDue(finding) && hasSufficientEvidence(finding, getTimes(finding))),
        nextDueAt: findings.reduce((earliest, finding) => Math.min(earliest, history.getDueAt(finding)), Infinity),
        isFresh: findings.every(({ evidence }) => !evidence || (evidence === 'scan' && completed === 'all')),
        pendingScanStartedAt: scanRequest && pendingScanStartedAt,
        hasChanged: this.reportChanges(findings),
      };
    };
    return { scanRequest, complete };
  }

  /** Whether we have recently detached the ENI, so that it should become `available` soon. */
  isDetaching({ id }: Finding): boolean {
    const detachedAt = this.history.getExecutedAt({ action: 'detach-interface', id }) ?? -Infinity;
    return this.clock.now() - detachedAt < DETACH_TIMEOUT_MS;
  }

  /** Returns how many mutations succeeded. Those not started within MUTATION_WINDOW_MS are left to the next iteration. */
  async executeMutations(due: readonly Finding[], startedAt = this.clock.now()): Promise<number> {
    // All the ENIs of an endpoint propose the same mutation.
    const proposed = due.flatMap(({ approvedMutation }) => approvedMutation?.mutation ?? []);
    const mutations = [...new Map(proposed.map((mutation) => [getMutationKey(mutation), mutation])).values()];
    if (this.settings.dryRun) {
      for (const finding of due) this.history.markDeletedInDryRun(finding);
      for (const mutation of mutations) this.settings.report({ event: 'would-do', mutation });
      return mutations.length;
    }
    const stopAt = startedAt + MUTATION_WINDOW_MS;
    // A security group can be deleted only after the rules that reference it are revoked.
    const { first = [], last = [] } = Object.groupBy(mutations, ({ action }) =>
      action === 'delete-group' ? 'last' : 'first',
    );
    for (const phase of [first, last]) {
      await pMap(phase, (mutation) => this.execute(mutation, stopAt), { concurrency: MUTATION_CONCURRENCY });
    }
    return mutations.filter((mutation) => this.history.getExecutedAt(mutation) !== undefined).length;
  }

  private async execute(mutation: Mutation, stopAt: number): Promise<void> {
    const { signal, report } = this.settings;
    if (signal.aborted || this.clock.now() > stopAt) return;
    try {
      await this.network.executeMutation(mutation);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (this.history.recordFailure(mutation, error, this.clock.now())) report({ event: 'error', mutation, error });
      return;
    }
    this.history.recordSuccess(mutation, this.clock.now());
    report({ event: 'done', mutation });
  }

  /** Only the first observation counts: EC2's lag can show a new ENI as detached, then attached, then detached again. */
  private recordNewEnis(enis: readonly Eni[]): void {
    for (const eni of enis) {
      if (this.observedEniIds.has(eni.id)) continue;
      this.observedEniIds.add(eni.id);
      if (isAttachedByLambda(eni) && !isDetached(eni)) this.observedAttachedEniIds.add(eni.id);
    }
  }

  private reportChanges(findings: readonly Finding[]): boolean {
    const previous = this.reportedDecisions;
    const current = new Map(findings.map((finding) => [finding.id, `${finding.disposition} ${formatReason(finding)}`]));
    this.reportedDecisions = current;
    const changed = findings.filter(({ id }) => previous.get(id) !== current.get(id));
    for (const finding of changed) this.settings.report({ event: 'decision', finding });
    return changed.length > 0 || previous.size !== current.size;
  }
}
