// `sweep --retry-delete`: deletes each failed stack again, once at most, as soon as the retry policy allows it.
import pMap from 'p-map';
import { findKnownViolation, isNetworkFailure } from '../../../core/decide/retry-policy.ts';
import type { RetryRisks, RetryViolation } from '../../../core/decide/retry-policy.ts';
import { ApiError, ErrorCollector } from '../../../core/model/api-error.ts';
import type { Finding } from '../../../core/model/finding.ts';
import { buildAwsCommand } from '../../../core/model/remediation.ts';
import type { ReconcileLoop } from '../../../core/reconcile/loop.ts';
import {
  isReadyForRetry,
  readDeletionHistory,
  RETRY_CONCURRENCY,
  StackRetrier,
} from '../../../core/reconcile/retry.ts';
import type { RetryCandidate, RetryObservation } from '../../../core/reconcile/retry.ts';
import { isDeletionFailed } from '../../../core/stack/status.ts';
import type { StackSummary } from '../../../core/stack/summary.ts';
import type { Session } from '../../aws/session.ts';
import { readNetworkBlockers } from '../../blockers/index.ts';
import { findUnusableRole } from '../../blockers/stack/service-role.ts';
import { findStackBlockers } from '../../blockers/stack/index.ts';
import { findImports, findTerminationProtection } from '../../blockers/stack/stack-status.ts';
import { isIncomplete, mayHideBlocker } from '../../report/report.ts';
import type { Report } from '../../report/report.ts';
import { resolveTarget } from '../../target/resolve.ts';
import type { ParsedSweepOptions } from './options.ts';
import type { StackTracker } from './stack-tracker.ts';
import type { Interruption, SweepProgress } from './terminal.ts';

/** These may no longer apply once another stack has changed, as when a stack that imports an export is deleted. */
const TEMPORARY_VIOLATIONS: readonly RetryViolation['code'][] = ['not-failed', 'blocked', 'unverified'];

export interface SweepContext {
  readonly options: ParsedSweepOptions;
  /** Its `listImporters` omits the stacks that this sweep has seen deleted. */
  readonly session: Session;
  readonly loop: ReconcileLoop;
  readonly tracker: StackTracker;
  readonly progress: SweepProgress;
  readonly interruption: Interruption;
}

export class SweepRetries {
  /** By stack ID: why DeleteStack, or a read before it, failed. */
  readonly errors = new Map<string, ApiError>();
  private readonly violations = new Map<string, RetryViolation & { readonly changeCount: number }>();
  private confirmedRisks?: RetryRisks;
  private readonly retrier: StackRetrier;
  private readonly context: SweepContext;

  constructor(context: SweepContext) {
    const { options, session, interruption } = context;
    this.context = context;
    this.retrier = new StackRetrier(session.stacks, interruption.clock, {
      selection: options.pattern === undefined ? 'named' : 'pattern',
      roleArn: options.roleArn,
      dryRun: false,
      signal: interruption.signal,
    });
  }

  /** For a named stack: returns the plan's lines about the risks of a retry, which the user accepts by confirming it. */
  async planNamedRetry(summary: StackSummary): Promise<string[]> {
    const { failures, resources, skipped } = summary;
    if (skipped.length > 0) return [];
    const { externalRetryTimes } = await readDeletionHistory(summary, this.context.session.stacks);
    this.confirmedRisks = { failures, externalRetryTimes };

    const formatSection = (
      title: string,
      listed: readonly Pick<RetryRisks['failures'][0], 'type' | 'logicalId' | 'physicalId'>[],
    ): string[] =>
      listed.length > 0
        ? [title, ...listed.map((resource) => `  ${resource.type} ${resource.logicalId} (${resource.physicalId})`)]
        : [];
    return [
      ...formatSection(
        'These resources failed to delete, which may have saved their data. The retry tries to delete them again:',
        failures.filter((failure) => !isNetworkFailure(failure)),
      ),
      ...formatSection(
        'Someone has retried this deletion before. If they passed --retain-resources, it does not apply to this retry, which deletes:',
        externalRetryTimes.length > 0 ? resources.all.filter(({ state }) => state === 'to-delete') : [],
      ),
    ];
  }

  /** For `--dry-run`: says which stacks the retry policy would allow to be deleted again. It makes no change. */
  async previewRetries(): Promise<string> {
    const { options, loop, session } = this.context;
    const isNamed = options.pattern === undefined;
    const summaries = loop.targets.flatMap(({ summary }) =>
      summary && isDeletionFailed(summary.stack) ? summary : [],
    );
    const allowedNames: string[] = [];
    const namedRisks: string[] = [];
    for (const summary of summaries) {
      if (isNamed) namedRisks.push(...(await this.planNamedRetry(summary)).map((line) => line.trim()));
      const violation = findKnownViolation({
        ...summary,
        ...(await readDeletionHistory(summary, session.stacks)),
        selection: isNamed ? 'named' : 'pattern',
        hasRoleOverride: options.roleArn !== undefined,
        confirmedRisks: this.confirmedRisks,
      });
      if (violation) this.violations.set(summary.stack.id, { ...violation, changeCount: 0 });
      else allowedNames.push(summary.stack.name);
    }
    if (allowedNames.length === 0) return '--retry-delete would delete no stack now.';
    return [`--retry-delete would delete ${allowedNames.join(', ')} once unblocked.`, ...namedRisks].join(' ');
  }

  async startRetries(): Promise<void> {
    const { loop, tracker } = this.context;
    const candidates = loop.targets.filter(isReadyForRetry).filter(({ id }) => {
      const violation = this.violations.get(id);
      if (tracker.wasRetried(id) || this.errors.has(id)) return false;
      return (
        !violation || (TEMPORARY_VIOLATIONS.includes(violation.code) && violation.changeCount < tracker.changeCount)
      );
    });
    // After Ctrl-C the calls in flight must finish, so that the report says which deletions have started.
    await pMap(candidates, (candidate) => this.retry(candidate), { concurrency: RETRY_CONCURRENCY });
  }

  /** Adds why the stack was not deleted again, unless the report already shows that. */
  explainSkippedRetry(report: Report): Report {
    const { record, summary } = report.resolved?.stack ?? {};
    const violation = record && this.violations.get(record.id);
    if (!violation || !summary || !isDeletionFailed(record)) return report;
    if (
      violation.code === 'blocked'
        ? report.findings.length > 0
        : violation.code === 'unverified' && isIncomplete(report)
    ) {
      return report;
    }
    return { ...report, findings: [...report.findings, this.buildFinding(summary, violation)] };
  }

  private buildFinding({ stack, skipped }: StackSummary, { code, cause }: RetryViolation): Finding {
    const { env } = this.context.session;
    const retainCommands = [...Map.groupBy(skipped, ({ stackId }) => stackId)].flatMap(([stackId, resources]) =>
      buildAwsCommand('cloudformation delete-stack --stack-name {name} --retain-resources {logicalIds}', env, {
        name: stackId === stack.id ? stack.name : stackId,
        logicalIds: resources.map(({ logicalId }) => logicalId),
      }),
    );
    const adviceByCode: Partial<Record<RetryViolation['code'], string>> = {
      'skipped-resource':
        '--retain-resources applies to one call only. Pass it again, with any other resource that you need to keep.',
      'needs-confirmation': `To review what a retry deletes and confirm it, run eni-janitor sweep --stack ${stack.name} --retry-delete.`,
    };
    return {
      id: stack.name,
      type: 'stack',
      disposition: 'skip',
      blockedResourceIds: [stack.name],
      owner: { service: 'cloudformation', id: stack.name },
      summary: `stack ${stack.name}, which ${this.context.options.isDryRun ? 'would not be' : 'was not'} deleted again because ${cause}`,
      advice: adviceByCode[code],
      remediations: retainCommands,
    };
  }

  private async retry(candidate: RetryCandidate): Promise<void> {
    const { tracker, progress, interruption } = this.context;
    const { id, summary } = candidate;
    const { changeCount } = tracker;
    if (interruption.signal.aborted) return;
    try {
      const observe = (): Promise<RetryObservation> => this.observe(candidate);
      const { violation, previousEvent } = await this.retrier.retry(summary, observe, this.confirmedRisks);
      if (violation) return void this.violations.set(id, { ...violation, changeCount });
      this.violations.delete(id);
      tracker.recordRetry(summary.stack, previousEvent);
      progress.writeLines(`Deleting stack ${summary.stack.name}. Ctrl-C stops following it, not the deletion.`);
    } catch (error) {
      // One stack's error does not stop the others.
      if (error instanceof ApiError) this.errors.set(id, error);
      else if (!interruption.signal.aborted) throw error;
    }
  }

  private async observe(candidate: RetryCandidate): Promise<RetryObservation> {
    const { options, session, loop, interruption } = this.context;
    const { id, summary } = candidate;
    const resolved = await resolveTarget({ ids: { stack: [id] } }, session, {
      isRetry: true,
      status: summary.stack.status,
    });
    const { stack } = resolved;
    if (!stack) throw new Error(`Stack ${id} did not resolve to a stack.`);

    // ListImports allows 2 calls per second, so it comes before the observation of the network, which must be recent.
    const collector = new ErrorCollector();
    const stackContext = {
      stack,
      session,
      unchecked: collector,
      knownBlockers: [],
      locatedIds: new Set(resolved.located.map((resource) => resource.id)),
      now: interruption.clock.now(),
    };
    // The user who names a stack may have corrected the rest, and otherwise gets AWS's own error.
    const stackBlockers =
      options.pattern === undefined
        ? await findImports(stackContext)
        : [
            ...(await findStackBlockers(stackContext)).filter(({ type }) =>
              ['export', 'missing-function'].includes(type),
            ),
            ...findTerminationProtection(stackContext),
            ...(options.roleArn ? [] : findUnusableRole(stack, undefined, session.env)),
          ];

    const observedAt = interruption.clock.now();
    const iterations = await pMap(resolved.scopes, (scope) => loop.observeScope(candidate, scope, 'none'));
    const network = await readNetworkBlockers(iterations, resolved, session);
    return {
      summary: stack.summary,
      findings: [...stackBlockers, ...network.findings],
      errors: [...network.unchecked, ...stack.unchecked, ...collector.errors].filter(mayHideBlocker),
      observedAt,
    };
  }
}
