// What a reconciler remembers between iterations: since when each mutation has been proposed, and how it ended.
import type { ApiError } from '../model/api-error.ts';
import { isTransientError } from '../model/api-error.ts';
import { getMutationKey } from '../model/decision.ts';
import type { Mutation } from '../model/decision.ts';
import type { Finding } from '../model/finding.ts';
import type { Eni, Inventory } from '../model/network.ts';
import { isDeletableLambdaEni } from '../model/orphan-types.ts';
import {
  MAX_OBSERVATION_GAP_MS,
  MIN_POLL_INTERVAL_MS,
  MUTATION_RETRY_INTERVAL_MS,
  TRANSIENT_ERROR_TIMEOUT_MS,
} from '../model/timing.ts';

/** When one of these succeeds, the resource is deleted. The others start an operation that AWS finishes later. */
const SYNCHRONOUS_ACTIONS = new Set<Mutation['action']>(['delete-interface', 'delete-group', 'revoke-rule']);

interface MutationFailure {
  readonly error: ApiError;
  readonly firstAt: number;
  readonly lastAt: number;
}

export class MutationHistory {
  /** These three are keyed by `getMutationKey`. */
  private proposedAt = new Map<string, number>();
  private readonly executedAt = new Map<string, number>();
  private readonly failures = new Map<string, MutationFailure>();
  private readonly deletedIds = new Set<string>();
  private lastObservedAt = -Infinity;
  /** When a proposed mutation last became unnecessary without our executing it. */
  private externalProgressAt = -Infinity;
  private mutationDelayMs = 0;
  private readonly errorTimeoutMs: number;

  /** @param errorTimeoutMs How long a mutation may keep failing with a non-retryable error before that is reported. */
  constructor(errorTimeoutMs: number) {
    this.errorTimeoutMs = errorTimeoutMs;
  }

  /** EC2 may still return a resource that we have deleted. */
  omitDeleted(inventory: Inventory): Inventory {
    const isPresent = ({ id }: { id: string }): boolean => !this.deletedIds.has(id);
    const { enis, securityGroups, rules, endpoints } = inventory;
    return {
      ...inventory,
      enis: enis.filter(isPresent),
      securityGroups: securityGroups.filter(isPresent),
      rules: rules.filter(isPresent),
      endpoints: new Map([...endpoints].filter(([, endpoint]) => isPresent(endpoint))),
    };
  }

  /** Adds the outcome of the finding's mutation. An error therefore counts only if the resource still exists after it. */
  applyOutcome(finding: Finding): Finding {
    if (!finding.approvedMutation) return finding;
    const key = getMutationKey(finding.approvedMutation.mutation);
    if (this.executedAt.has(key)) {
      const advice = 'Its removal has started.';
      return { ...finding, disposition: 'wait', approvedMutation: undefined, remediations: [], advice };
    }
    const error = this.findPersistentFailure(key)?.error;
    if (!error) return finding;
    const advice = `It could not be removed: ${error.action} returned ${error.code}.`;
    return { ...finding, disposition: 'skip', advice, failure: error.message };
  }

  /** Records the mutations that an iteration proposes. The grace period of any other restarts. */
  recordProposals(
    findings: readonly Finding[],
    enis: readonly Eni[],
    observedAt: number,
    mutationDelayMs: number,
  ): void {
    const previous = this.proposedAt;
    const hasGap = observedAt - this.lastObservedAt > MAX_OBSERVATION_GAP_MS;
    this.proposedAt = new Map();
    for (const { approvedMutation, evidence } of findings) {
      if (!approvedMutation) continue;
      const key = getMutationKey(approvedMutation.mutation);
      // Without a function scan to confirm it, a grace period is evidence only for the time that we were observing.
      const mustRestart = hasGap && !evidence && approvedMutation.gracePeriodMs > MIN_POLL_INTERVAL_MS;
      this.proposedAt.set(key, (mustRestart ? undefined : previous.get(key)) ?? observedAt);
    }
    // A Lambda ENI's grace period runs while it stays detached, even if a function scan fails or still shows a consumer.
    const inScopeIds = new Set(findings.map(({ id }) => id));
    for (const { id } of enis.filter((eni) => inScopeIds.has(eni.id) && isDeletableLambdaEni(eni))) {
      const key = getMutationKey({ action: 'delete-interface', id });
      this.proposedAt.set(key, previous.get(key) ?? observedAt);
    }
    for (const key of previous.keys()) {
      if (this.proposedAt.has(key)) continue;
      if (!this.executedAt.has(key)) this.externalProgressAt = observedAt;
      this.failures.delete(key);
    }
    this.lastObservedAt = observedAt;
    this.mutationDelayMs = mutationDelayMs;
  }

  /** Since when every iteration has proposed the finding's mutation. */
  getProposedAt({ approvedMutation }: Finding): number {
    return (approvedMutation && this.proposedAt.get(getMutationKey(approvedMutation.mutation))) ?? Infinity;
  }

  getExecutedAt(mutation: Pick<Mutation, 'action' | 'id'>): number | undefined {
    return this.executedAt.get(getMutationKey(mutation));
  }

  /** The earliest time at which the finding's mutation may be executed. */
  getDueAt(finding: Finding): number {
    if (!finding.approvedMutation) return Infinity;
    const { mutation, gracePeriodMs } = finding.approvedMutation;
    const proposedAt = this.getProposedAt(finding);
    // While a janitor is deleting the same ENIs, a guard that joined in would only use up EC2's rate limit.
    const afterDelay = Math.max(proposedAt, this.externalProgressAt) + this.mutationDelayMs;
    const failedAt = this.findPersistentFailure(getMutationKey(mutation))?.lastAt ?? -Infinity;
    const afterFailure = failedAt + MUTATION_RETRY_INTERVAL_MS[finding.evidence ? 'withScan' : 'withoutScan'];
    return Math.max(proposedAt + gracePeriodMs, afterDelay, afterFailure);
  }

  recordSuccess(mutation: Mutation, now: number): void {
    this.executedAt.set(getMutationKey(mutation), now);
    if (SYNCHRONOUS_ACTIONS.has(mutation.action)) this.deletedIds.add(mutation.id);
  }

  /** A dry run continues as if the resource had been deleted. */
  markDeletedInDryRun({ id }: Finding): void {
    this.deletedIds.add(id);
  }

  /** Returns whether `error` differs from the mutation's previous error. */
  recordFailure(mutation: Mutation, error: ApiError, now: number): boolean {
    const key = getMutationKey(mutation);
    const previous = this.failures.get(key);
    this.failures.set(key, { error, firstAt: previous?.firstAt ?? now, lastAt: now });
    return previous?.error.code !== error.code;
  }

  private findPersistentFailure(key: string): MutationFailure | undefined {
    const failure = this.failures.get(key);
    if (!failure) return undefined;
    const timeoutMs = isTransientError(failure.error)
      ? TRANSIENT_ERROR_TIMEOUT_MS.withoutBlockers
      : this.errorTimeoutMs;
    return failure.lastAt - failure.firstAt >= timeoutMs ? failure : undefined;
  }
}
