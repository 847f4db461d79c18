// Lays out the report on one target. No I/O.
import type { ApiError } from '../../core/model/api-error.ts';
import type { Finding } from '../../core/model/finding.ts';
import { formatCount, formatTruncatedList } from '../../core/util/text.ts';
import { getIdsByKind, TARGET_KINDS } from '../target/options.ts';
import { formatAge, formatTime, getStuckSince } from './age.ts';
import { createCommand, layOutBlockerTree } from './blocker-tree.ts';
import { createHeading, createParagraph, createParagraphs, SEPARATOR } from './blocks.ts';
import type { Block, Label } from './blocks.ts';
import { buildRetainCommands, buildSweepCommands, needsFixBeforeRetry } from './next-steps.ts';
import { findError, findWarning, getResult, getStack } from './report.ts';
import type { Report, ReportResult } from './report.ts';

const MAX_TARGET_IDS = 3;
const MAX_DELETED_IDS = 10;

export const RESULT_LABELS: Record<ReportResult, Label> = {
  error: { text: 'error:', color: 'red' },
  blocked: { text: 'Blocked:', color: 'red' },
  pending: { text: 'Pending:', color: 'yellow' },
  clear: { text: 'Clear:', color: 'green' },
};

export function formatSkippedChecks(errors: readonly ApiError[]): string | undefined {
  const actions = new Set(errors.map(({ action, code }) => `${action} (${code})`));
  return actions.size > 0 ? `Not checked: ${[...actions].join(', ')}` : undefined;
}

function formatTarget(report: Report, now: number): string {
  const stack = getStack(report);
  if (stack) {
    const since = getStuckSince(stack);
    return `Stack ${stack.name}: ${stack.status}${since === undefined ? '' : `, started ${formatAge(now - since)} ago`}`;
  }
  const { target } = report.resolved ?? {};
  const targets = (target ? getIdsByKind(target) : []).map(
    ([kind, ids]) => `${TARGET_KINDS[kind].noun} ${formatTruncatedList(ids, MAX_TARGET_IDS)}`,
  );
  return `Target: ${target?.description ?? (targets.join(', ') || 'the error message')}`;
}

/** The header has what a ticket needs to identify the target. */
function layOutHeader(report: Report, now: number): Block[] {
  const { accountId, region } = report.session.env;
  return [
    createHeading(formatTarget(report, now)),
    ...createParagraphs(`Account ${accountId}, Region ${region}, as of ${formatTime(now)}`, getStack(report)?.id),
  ];
}

function formatFindingCounts(findings: readonly Finding[]): string {
  const formatPart = (disposition: string, singular: string, plural: string): string[] => {
    const count = findings.filter((finding) => finding.disposition === disposition && !finding.isResolved).length;
    return count === 0 ? [] : [`${count} ${count === 1 ? singular : plural}`];
  };
  const parts = [
    ...formatPart('skip', 'resource needs manual action', 'resources need manual action'),
    ...formatPart('delete', 'orphan can be deleted', 'orphans can be deleted'),
    ...formatPart('wait', 'resource is waiting for AWS', 'resources are waiting for AWS'),
  ];
  return parts.join(', ') || 'nothing blocks a retry';
}

function formatResult(report: Report): string {
  if (report.findings.length > 0) return `${formatFindingCounts(report.findings)}.`;
  return getStack(report)?.status === 'DELETE_COMPLETE' ? 'the stack is deleted.' : 'nothing is blocked.';
}

function layOutNextSteps(report: Report): Block[] {
  const { findings, session } = report;
  const layOutStep = (title: string, commands: ReturnType<typeof buildSweepCommands>): Block[] =>
    commands.length > 0 ? [createParagraph(title), ...commands.map((command) => createCommand(command, session))] : [];
  const sweepCommands = buildSweepCommands(report);
  const isRetry = sweepCommands.some(({ argv }) => argv.includes('--retry-delete'));
  return [
    ...layOutStep(
      isRetry && findings.some(needsFixBeforeRetry) ? 'Next, after that is fixed:' : 'Next:',
      sweepCommands,
    ),
    // A finding that prefers it already shows this command.
    ...(findings.some(({ prefersRetain }) => prefersRetain)
      ? []
      : layOutStep('Or delete the stack now, and retain the blocked resources:', buildRetainCommands(report))),
  ];
}

/** What `sweep` shows before it prompts. */
export const layOutPlan = (report: Report, now: number): Block[] => [
  ...layOutHeader(report, now),
  ...layOutBlockerTree(report),
  SEPARATOR,
];

export function layOutReport(report: Report, now: number): Block[] {
  const { deleted } = report;
  return [
    ...layOutPlan(report, now),
    ...createParagraphs(
      formatSkippedChecks(report.unchecked),
      findWarning(report),
      deleted.length > 0 &&
        `Deleted ${formatCount(deleted.length, 'orphan')}: ${formatTruncatedList(deleted, MAX_DELETED_IDS)}`,
    ),
    createParagraph(findError(report) ?? formatResult(report), RESULT_LABELS[getResult(report)]),
    ...(report.error ? [] : layOutNextSteps(report)),
  ];
}
