// The log and the metrics. Each log line is one JSON object. A request is never logged, since its URL is a credential.
import { METRIC_NAMESPACE } from '../core/contract.ts';
import { formatVerdict } from '../core/model/decision.ts';
import { formatReason } from '../core/model/finding.ts';
import type { Finding } from '../core/model/finding.ts';
import { formatCommand } from '../core/model/remediation.ts';
import type { ReconcileEvent } from '../core/reconcile/reconciler.ts';
import { escapeAll } from '../core/util/text.ts';

/** The values of the log's `event` field, other than those of a `ReconcileEvent`. Users' queries depend on them. */
export const LogEvent = {
  Summary: 'summary',
  Metrics: 'metrics',
  Continuation: 'hand-off',
  InvalidRequest: 'ignored',
  OptInNotAllowed: 'not-allowed',
  ReadFailed: 'cannot-read',
  StackFailed: 'cannot-work',
  StackBlocked: 'blocked',
  NotificationSent: 'notified',
  RetrySkipped: 'not-retried',
  Mutation: 'done',
  DryRunMutation: 'would-do',
} as const;

export type Log = (event: string, fields: object) => void;

const MAX_LOGGED_REMEDIATIONS = 5;

/** Each line names its stack and resource, since stacks may share a log group. */
export function createLogger(
  source: { readonly StackId?: unknown; readonly LogicalResourceId?: unknown } | null,
  writeLine: (line: string) => void,
): Log {
  const stack = typeof source?.StackId === 'string' ? source.StackId.split('/')[1] : undefined;
  // JSON escapes only C0 control characters. Untrusted input must be inert in a terminal too.
  return (event, fields) =>
    writeLine(escapeAll(JSON.stringify({ event, stack, resource: source?.LogicalResourceId, ...fields }), /[^ -~]/g));
}

export const toLogFields = (finding: Finding): object => ({
  id: finding.id,
  verdict: formatVerdict(finding.disposition),
  reason: formatReason(finding),
  blocks: finding.blockedResourceIds,
  description: finding.description,
  fixes: finding.remediations.slice(0, MAX_LOGGED_REMEDIATIONS).map(formatCommand),
  option: finding.optIn,
});

export function logReconcileEvent(log: Log, event: ReconcileEvent): void {
  if (event.event === 'decision') log(event.event, toLogFields(event.finding));
  else log(event.event, { ...event.mutation, ...(event.event === 'error' && { error: event.error.message }) });
}

/** A detached ENI counts only when it is deleted. */
export const isRemoval = (event: ReconcileEvent): boolean =>
  event.event === 'done' && event.mutation.action !== 'detach-interface';

/** By CloudWatch metric name. The handler responds SUCCESS when it cannot work, so only a metric can raise an alarm. */
export interface Metrics {
  readonly Removed?: number;
  /** A deletion needs manual action. */
  readonly Blocked?: number;
  /** A call was denied or kept failing, the request did not match the stack, or the handler has a bug. */
  readonly CouldNotWork?: number;
  /** A safety net that has a notification topic has run. */
  readonly Heartbeat?: number;
}

/**
 * Logs in CloudWatch's embedded metric format, which needs no permission. Zeros are omitted, because CloudWatch charges
 * for each hour in which a metric has data.
 */
export function emitMetrics(log: Log, now: number, metrics: Metrics): void {
  const nonZero = Object.entries(metrics).filter(([, value]) => value > 0);
  if (nonZero.length === 0) return;
  const definitions = nonZero.map(([Name]) => ({ Name, Unit: 'Count' }));
  log(LogEvent.Metrics, {
    _aws: {
      Timestamp: now,
      CloudWatchMetrics: [{ Namespace: METRIC_NAMESPACE, Dimensions: [[]], Metrics: definitions }],
    },
    ...Object.fromEntries(nonZero),
  });
}
