// The Markdown report. It is redacted, because users attach it to public issues.
import { homedir } from 'node:os';
import type { AcceptanceTarget } from './connection.ts';
import {
  formatDuration,
  findDeletionTime,
  findNetworkDeletions,
  findRelease,
  getUnusedSince,
  wasBlocked,
  findWorkerDeletion,
} from './evidence.ts';
import type { Evidence } from './evidence.ts';
import { ASSUMPTIONS } from './assumptions.ts';

/** Order matters: an ARN contains an account ID and a user or role name. */
const REDACTIONS: [RegExp, string][] = [
  // A credentials error contains the profile name or the credential_process command.
  [/Command failed: .*/gs, 'COMMAND failed'],
  [/Profile \S+|profile: \[.*?\]/g, 'PROFILE'],
  [/arn:[\w-]+:[^\s"'<>]+/g, 'ARN'],
  [/https?:\/\/[^\s"'<>]+/g, 'URL'],
  [/[\w+/=-]{100,}/g, 'ENCODED'],
  [/\b(vpc|vpce|subnet|sg|sgr|eni|i|o|p)-(?=[a-z]*\d)[0-9a-z]{8,}\b/g, '$1-ID'],
  [/\b(AKIA|ASIA|AROA|AIDA)\w{12,}/g, 'KEY'],
  [/[\w.+-]+@[\w.-]+/g, 'NAME'],
  [/(?<!\d)\d{12}(?!\d)/g, 'ACCOUNT'],
];

export const redact = (text: string): string =>
  REDACTIONS.reduce(
    (rest, [pattern, replacement]) => rest.replace(pattern, replacement),
    homedir().length > 1 ? text.replaceAll(homedir(), '~') : text,
  );

const formatCell = (text: string): string =>
  redact(text)
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .replace(/[\\|<[]/g, '\\$&');

function formatTable(title: string, head: string[], rows: string[][]): string[] {
  if (rows.length === 0) return [];
  const lines = [head, head.map(() => '---'), ...rows].map((row) => `| ${row.map(formatCell).join(' | ')} |`);
  return [`## ${title}`, lines.join('\n')];
}

function buildTimingRows(evidence: Evidence): string[][] {
  const formatInterval = (start?: number, end?: number): string =>
    start === undefined || end === undefined || start > end ? 'not seen' : formatDuration(end - start);
  return evidence.enis.map((history) => {
    const { stack } = history;
    const released = findRelease(history)?.after.at;
    const wait = findWorkerDeletion(evidence, stack);
    const retries = findNetworkDeletions(evidence.events[stack]).filter(wasBlocked);
    return [
      stack,
      formatInterval(getUnusedSince(evidence, stack), released ?? findDeletionTime(history)),
      formatInterval(released, findDeletionTime(history)),
      formatInterval(wait?.start, wait?.end),
      retries.map(({ start, end }) => formatDuration(end - start)).join(', ') || 'none',
    ];
  });
}

export interface Summary {
  readonly target: AcceptanceTarget;
  readonly region: string;
  readonly version: string;
  readonly durationMs: number;
  readonly evidence: Evidence;
  /** Why the run ended early. */
  readonly abortReason?: string;
  readonly remaining: string[];
}

export function formatReport({
  target,
  region,
  version,
  durationMs,
  evidence,
  abortReason,
  remaining,
}: Summary): string {
  const where = {
    aws: `on AWS in ${region}`,
    endpoint: '**against the endpoint in `AWS_ENDPOINT_URL`, which may not be AWS**',
    simulator: '**against the simulator. It says nothing about AWS**',
  }[target];
  const evaluations = ASSUMPTIONS.map(({ id, text, evaluate }) => ({ id, text, ...evaluate(evidence) }));
  const failures = Object.entries(evidence.events).flatMap(([stack, events]) =>
    events
      .filter(({ status, type }) => status.endsWith('_FAILED') && type !== 'AWS::CloudFormation::Stack')
      .map(({ logicalId, status, reason = '' }) => [stack, logicalId, status, reason]),
  );
  const sections = [
    `# Acceptance run of eni-janitor ${version}`,
    `It ran ${where}. It took ${formatDuration(durationMs)}${target === 'simulator' ? ' on the simulated clock' : ''}.`,
    ...(abortReason ? [`It ended early: ${formatCell(abortReason)}`] : []),
    remaining.length > 0 ? `The cleanup left: ${formatCell(remaining.join('; '))}` : 'Nothing is left in the account.',
    ...formatTable(
      'Assumptions',
      ['ID', 'Assumption', 'Result', 'Evidence'],
      evaluations.map(({ id, text, outcome, explanation }) => [id, text, outcome, explanation]),
    ),
    ...formatTable(
      'Cases',
      ['Case', 'Statuses', 'Result'],
      evidence.cases.map(({ name, statuses, problem }) => [name, statuses.join(', '), problem ?? 'as expected']),
    ),
    ...formatTable(
      "The handlers' summaries",
      ['Case', 'Resource', 'Response', 'Stop condition', 'Removed', 'Cause'],
      evidence.summaries.map(({ stack, resource, status, rule, removed, cause = '' }) =>
        [stack, resource, status, rule, removed, cause].map(String),
      ),
    ),
    ...formatTable(
      'Stale statuses',
      ['Stack', 'Previous status', 'Still returned after'],
      evidence.lags
        .filter(({ staleForMs }) => staleForMs > 0)
        .map(({ stack, earlier, staleForMs }) => [stack, earlier, formatDuration(staleForMs)]),
    ),
    ...formatTable(
      'Times',
      [
        'Case',
        "Lambda's release",
        'From release to deletion',
        "CloudFormation's wait for the ENI",
        'Retries of a blocked subnet or security group',
      ],
      buildTimingRows(evidence),
    ),
    ...formatTable('Failed resources', ['Stack', 'Resource', 'Status', 'Reason'], failures),
  ];
  return `${sections.join('\n\n')}\n`;
}
