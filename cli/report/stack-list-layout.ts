// Lays out the report on many stacks, for `scan` and `sweep --stacks`: one table row per stack. No I/O.
import type { Finding } from '../../core/model/finding.ts';
import { isDeleted } from '../../core/stack/status.ts';
import { formatCount, formatTruncatedList } from '../../core/util/text.ts';
import { formatShortAge, formatTime, getStuckSince } from './age.ts';
import { formatBillableCounts } from './billable.ts';
import { createCommand } from './blocker-tree.ts';
import { createHeading, createParagraph, createParagraphs, SEPARATOR } from './blocks.ts';
import type { Block, Table } from './blocks.ts';
import { classifyStack } from './causes.ts';
import { buildExplainCommand, buildOrphanSweepCommand } from './next-steps.ts';
import { getResult, mergeStackList, needsExplanation } from './report.ts';
import type { RegionResult, StackEntry, StackListReport } from './report.ts';
import { formatSkippedChecks, RESULT_LABELS } from './target-layout.ts';

const MAX_SUBNET_IDS = 3;
const MAX_ORPHANS_PER_COMMAND = 50;

function layOutHeader({ session, pattern, regions }: StackListReport, now: number): Block[] {
  const names = regions.map(({ region }) => region);
  const location = `${names.length === 1 ? 'Region' : 'Regions'} ${names.join(', ')}`;
  return [
    createHeading(pattern === undefined ? 'Stuck stacks and orphaned ENIs' : `Stacks that match ${pattern}`),
    createParagraph(`Account ${session.env.accountId}, ${location}, as of ${formatTime(now)}`),
  ];
}

function sortOldestFirst(entries: readonly StackEntry[], now: number): StackEntry[] {
  const getTime = ({ stack }: StackEntry): number => getStuckSince(stack) ?? now;
  return entries.toSorted((left, right) => getTime(left) - getTime(right));
}

/** Each group is sorted oldest first, and the groups by their oldest stack. */
function buildTable({ stacks, regions }: StackListReport, now: number): Table {
  const formatStackAge = ({ stack }: StackEntry): string => {
    const since = getStuckSince(stack);
    return since === undefined ? '-' : formatShortAge(now - since);
  };
  const countBillable = ({ billableCounts = {} }: StackEntry): number =>
    Object.values(billableCounts).reduce((sum, count) => sum + count, 0);
  const columns = [
    { title: 'Stack', getCell: ({ stack }: StackEntry) => stack.name },
    ...(regions.length > 1 ? [{ title: 'Region', getCell: ({ region }: StackEntry) => region }] : []),
    { title: 'Status', isOptional: true, getCell: ({ stack }: StackEntry) => stack.status },
    { title: 'Age', getCell: formatStackAge },
    ...(stacks.some(countBillable)
      ? [{ title: 'Billable', isOptional: true, getCell: (entry: StackEntry) => String(countBillable(entry) || '-') }]
      : []),
  ];
  const classified = sortOldestFirst(stacks, now).map((entry) => ({ entry, ...classifyStack(entry) }));
  return {
    kind: 'table',
    columns: [...columns, { title: 'Blocker' }],
    groups: [...Map.groupBy(classified, ({ title }) => title)].map(([title, members]) => ({
      title: `${title} (${members.length})`,
      rows: members.map(({ entry, detail }) => [...columns.map(({ getCell }) => getCell(entry)), detail]),
    })),
  };
}

function layOutRegion({ region, orphans, error }: RegionResult, session: StackListReport['session']): Block[] {
  const failure = createParagraphs(error && `${region} was not read completely: ${error}`);
  if (orphans.length === 0) return failure;
  const subnetIds = [...new Set(orphans.flatMap(({ blockedResourceIds }) => blockedResourceIds))];
  const omittedCount = orphans.length - MAX_ORPHANS_PER_COMMAND;
  return [
    ...failure,
    createParagraph(
      `${region} has ${formatCount(orphans.length, 'orphaned ENI')} outside any stuck stack, in ${formatTruncatedList(subnetIds, MAX_SUBNET_IDS)}:`,
    ),
    createCommand(buildOrphanSweepCommand(orphans.slice(0, MAX_ORPHANS_PER_COMMAND), region), session),
    ...createParagraphs(omittedCount > 0 && `and ${omittedCount} more (see --json)`),
  ];
}

function formatScanSummary(report: StackListReport, findings: readonly Finding[]): string {
  const stuckCount = report.stacks.filter(({ isStuck }) => isStuck).length;
  const abandonedCount = findings.filter(({ type }) => type === 'abandoned-resource').length;
  const orphanIds = new Set(findings.filter(({ disposition }) => disposition === 'delete').map(({ id }) => id));
  const counts = `${formatCount(stuckCount, 'stuck stack')}, ${formatCount(abandonedCount, 'abandoned resource')} and ${formatCount(orphanIds.size, 'orphan')}.`;
  const failedRegions = report.regions.filter(({ error }) => error).map(({ region }) => region);
  return failedRegions.length > 0
    ? `${failedRegions.join(', ')} could not be read completely. Found ${counts}`
    : counts;
}

function formatSweepSummary({ stacks, deleted }: StackListReport): string {
  if (stacks.length === 0) return 'no matching stack is being deleted or has failed to delete.';
  const deletedCount = stacks.filter(({ stack }) => isDeleted(stack)).length;
  return `${deletedCount} of ${formatCount(stacks.length, 'stack')} deleted, ${formatCount(deleted.length, 'orphan')} deleted.`;
}

/** What `sweep --stacks` shows before it prompts. */
export const layOutStackListPlan = (report: StackListReport, now: number): Block[] => [
  ...layOutHeader(report, now),
  SEPARATOR,
  ...(report.stacks.length > 0 ? [buildTable(report, now), SEPARATOR] : []),
];

export function layOutStackList(report: StackListReport, now: number): Block[] {
  const { session, stacks, pattern } = report;
  const merged = mergeStackList(report);
  const billable = formatBillableCounts(stacks.map(({ billableCounts = {} }) => billableCounts));
  const summary =
    pattern === undefined
      ? formatScanSummary(report, merged.findings)
      : (merged.error?.message ?? formatSweepSummary(report));
  const unexplained = report.error ? [] : sortOldestFirst(stacks.filter(needsExplanation), now);
  return [
    ...layOutStackListPlan(report, now),
    ...report.regions.flatMap((region) => layOutRegion(region, session)),
    ...createParagraphs(
      billable && `Billable resources in these stacks: ${billable}.`,
      formatSkippedChecks(report.unchecked),
      report.warning,
    ),
    createParagraph(summary, RESULT_LABELS[getResult(merged)]),
    ...unexplained
      .slice(0, 1)
      .flatMap((oldest) => [
        createParagraph(unexplained.length > 1 ? 'Next, for each stack, starting with the oldest:' : 'Next:'),
        createCommand(buildExplainCommand(oldest), session),
      ]),
  ];
}
