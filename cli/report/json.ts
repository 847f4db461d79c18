// Renders a report as JSON. The field names and enumerated values here are public. No I/O.
import { formatVerdict } from '../../core/model/decision.ts';
import { formatReason } from '../../core/model/finding.ts';
import type { Finding } from '../../core/model/finding.ts';
import type { StackRecord } from '../../core/model/stack-records.ts';
import { joinSentences } from '../../core/util/text.ts';
import { MINUTE } from '../../core/util/time.ts';
import type { Output } from '../output.ts';
import { formatTime, getStuckSince } from './age.ts';
import { classifyStack } from './causes.ts';
import {
  appendProfile,
  buildExplainCommand,
  buildOrphanSweepCommand,
  buildRetainCommands,
  buildSweepCommands,
  formatOptInHint,
} from './next-steps.ts';
import {
  findError,
  findWarning,
  getEntryFindings,
  getResult,
  getStack,
  mergeStackList,
  needsExplanation,
  needsManualAction,
} from './report.ts';
import type { Report, StackEntry, StackListReport } from './report.ts';

function serializeFinding(finding: Finding, session: Report['session']): object {
  const { id, type, disposition, blockedResourceIds, owner, description, deletesData } = finding;
  const [fix = null, ...moreFixes] = finding.remediations.map((remediation) => appendProfile(remediation, session));
  return {
    id,
    type,
    verdict: formatVerdict(disposition),
    reason: joinSentences(formatReason(finding), formatOptInHint(finding)),
    blocks: blockedResourceIds,
    owner: { ...owner, id: owner.id ?? null },
    fix,
    moreFixes,
    deletesData,
    description: description || null,
  };
}

function serializeStack(stack: StackRecord, now: number): object {
  const since = getStuckSince(stack);
  return {
    name: stack.name,
    status: stack.status,
    arn: stack.id,
    stuckSince: since === undefined ? null : formatTime(since),
    stuckMinutes: since === undefined ? null : Math.max(0, Math.floor((now - since) / MINUTE)),
  };
}

const serializeCommonFields = ({ session, deleted, unchecked }: Report | StackListReport, now: number): object => ({
  time: formatTime(now),
  account: session.env.accountId,
  region: session.env.region,
  deleted,
  unchecked: [...new Map(unchecked.map(({ action, message }) => [action, { action, reason: message }])).values()],
});

/** Retaining is an alternative to every manual action, so it follows the last one, unless a finding prefers it. */
function appendRetainCommand(report: Report): readonly Finding[] {
  const { findings } = report;
  const last = findings.some(({ prefersRetain }) => prefersRetain) ? undefined : findings.findLast(needsManualAction);
  return findings.map((finding) =>
    finding === last
      ? { ...finding, remediations: [...finding.remediations, ...buildRetainCommands(report)] }
      : finding,
  );
}

export function serializeReport(report: Report, now: number): Output['document'] {
  const { session } = report;
  const stack = getStack(report);
  const next = report.error ? [] : [...buildSweepCommands(report), ...buildRetainCommands(report)];
  return {
    result: getResult(report),
    ...serializeCommonFields(report, now),
    stack: stack && serializeStack(stack, now),
    findings: appendRetainCommand(report).map((finding) => serializeFinding(finding, session)),
    next: next.map((command) => appendProfile(command, session)),
    warning: findWarning(report),
    error: findError(report) ?? null,
  };
}

const serializeEntry = (entry: StackEntry, now: number): object => ({
  ...serializeStack(entry.stack, now),
  region: entry.region,
  cause: classifyStack(entry).code,
  billable: entry.billableCounts,
  result: getResult({ ...entry, findings: getEntryFindings(entry) }),
  error: findError(entry) ?? null,
});

export function serializeStackList(report: StackListReport, now: number): Output['document'] {
  const { session, stacks, regions } = report;
  const merged = mergeStackList(report);
  const serializeFindings = (findings: readonly Finding[], region: string, stack: string | null): object[] =>
    findings.map((finding) => ({ ...serializeFinding(finding, session), region, stack }));
  const next = [
    ...stacks.filter(needsExplanation).map(buildExplainCommand),
    ...regions.flatMap(({ orphans, region }) => (orphans.length > 0 ? buildOrphanSweepCommand(orphans, region) : [])),
  ];
  return {
    result: getResult(merged),
    ...serializeCommonFields(report, now),
    region: regions.length === 1 ? regions[0]?.region : null,
    regions: regions.map(({ region, error }) => ({ region, error: error ?? null })),
    stacks: stacks.filter(({ isStuck }) => isStuck).map((entry) => serializeEntry(entry, now)),
    findings: [
      ...stacks.flatMap((entry) => serializeFindings(getEntryFindings(entry), entry.region, entry.stack.name)),
      ...regions.flatMap(({ orphans, region }) => serializeFindings(orphans, region, null)),
    ],
    next: report.error ? [] : next.map((command) => appendProfile(command, session)),
    warning: report.warning,
    error: merged.error?.message ?? null,
  };
}
