// Lays out findings as a tree: blocked resource, blocker, remediation. No I/O.
import { groupByOwner } from '../../core/explain/grouping.ts';
import type { OwnerGroup } from '../../core/explain/grouping.ts';
import { capitalize, DATA_LOSS_WARNING } from '../../core/model/finding.ts';
import type { Finding } from '../../core/model/finding.ts';
import { formatCommand } from '../../core/model/remediation.ts';
import type { Remediation } from '../../core/model/remediation.ts';
import { formatCount, formatTruncatedList } from '../../core/util/text.ts';
import { createHeading, createNode, createParagraph, createParagraphs, SEPARATOR } from './blocks.ts';
import type { Block, Label } from './blocks.ts';
import { appendProfile, formatOptInHint } from './next-steps.ts';
import type { Report } from './report.ts';

/** About two screens. */
const MAX_BLOCKS = 60;
const MAX_COMMANDS = 6;
const MAX_IDS = 3;
const MAX_NAME_LENGTH = 100;

const WARNING: Label = { text: 'Warning:', color: 'red' };
const RESOLVED: Label = { text: '[resolved]', color: 'green' };
const DISPOSITION_LABELS: Record<Finding['disposition'], Label> = {
  skip: { text: '[manual]', color: 'red' },
  wait: { text: '[waiting]', color: 'yellow' },
  delete: { text: '[orphan]', color: 'green' },
};

export const createCommand = (remediation: Remediation, session: Report['session']): Block => ({
  kind: 'command',
  command: formatCommand(appendProfile(remediation, session)),
});

const isDeletion = ({ argv }: Remediation): boolean => /^(delete|terminate)-/.test(argv[2] ?? '');

function layOutCommands({ first, remediations, alternatives }: OwnerGroup, session: Report['session']): Block[] {
  const deletion = first.deletesData ? [...remediations, ...alternatives].findLast(isDeletion) : undefined;
  const layOutList = (commands: readonly Remediation[]): Block[] => [
    ...commands
      .slice(0, MAX_COMMANDS)
      .flatMap((command) => [
        ...(command === deletion ? [createParagraph('this command deletes data.', WARNING)] : []),
        createCommand(command, session),
      ]),
    ...createParagraphs(
      commands.length > MAX_COMMANDS &&
        `and ${formatCount(commands.length - MAX_COMMANDS, 'more command')} (see --json)`,
    ),
  ];
  return [
    // The advice only names the delete command if its arguments are unknown.
    ...(first.deletesData && !deletion ? [createParagraph(DATA_LOSS_WARNING, WARNING)] : []),
    ...layOutList(remediations),
    ...createParagraphs(alternatives.length > 0 && `${remediations.length > 0 ? 'Or, as' : 'As'} a last resort:`),
    ...layOutList(alternatives),
  ];
}

/** Returns the resource's untrusted description or name, if it adds to the summary. */
function findDisplayName({ first, findings }: OwnerGroup): string | undefined {
  const { owner, type, description, summary } = first;
  if (owner.name) return summary.includes(owner.name) ? undefined : owner.name;
  const isInformative = findings.length === 1 && (owner.service === 'unknown' || type !== 'network-interface');
  return isInformative ? description : undefined;
}

function layOutBlocker(group: OwnerGroup, session: Report['session']): { node: Block; blockCount: number } {
  const { first, ids } = group;
  const { launchedBy } = first.owner;
  const name = findDisplayName(group);
  const title = [
    capitalize(first.summary),
    name && `, named ${JSON.stringify(name.slice(0, MAX_NAME_LENGTH))}`,
    launchedBy && !first.summary.includes(launchedBy) && `, launched by ${JSON.stringify(launchedBy)}`,
    ids.length > 0 && `: ${formatTruncatedList(ids, MAX_IDS)}`,
  ];
  const children = [
    ...createParagraphs(first.advice, formatOptInHint(first)),
    // The report's last command deletes the orphans.
    ...(first.disposition === 'delete' ? [] : layOutCommands(group, session)),
  ];
  const label = first.isResolved ? RESOLVED : DISPOSITION_LABELS[first.disposition];
  return {
    node: createNode(createParagraph(title.filter(Boolean).join(''), label), children),
    blockCount: children.length + 1,
  };
}

/** Selects one blocker of each kind before a second of any, so that a thousand instances do not hide one database. */
function selectShown(groups: readonly OwnerGroup[], session: Report['session']): Map<OwnerGroup, Block> {
  const byKind = Map.groupBy(groups, ({ first }) => `${first.disposition} ${first.type} ${first.owner.service}`);
  const ranked = [...byKind.values()].flatMap((members) => members.map((group, rank) => ({ group, rank })));
  const shown = new Map<OwnerGroup, Block>();
  let totalCount = 0;
  for (const { group, rank } of ranked.sort((left, right) => left.rank - right.rank)) {
    const { node, blockCount } = layOutBlocker(group, session);
    totalCount += blockCount;
    if (rank > 0 && totalCount > MAX_BLOCKS) break;
    shown.set(group, node);
  }
  return shown;
}

/** Splits `items` wherever the key changes. */
function groupConsecutive<Item>(items: readonly Item[], getKey: (item: Item) => string): Item[][] {
  const runs: Item[][] = [];
  for (const [index, item] of items.entries()) {
    if (index === 0 || getKey(item) !== getKey(items[index - 1] as Item)) runs.push([]);
    runs.at(-1)?.push(item);
  }
  return runs;
}

/** Remediations must run in the order of the findings' types, so blockers are reordered only within one type. */
function groupByBlockedResources(groups: readonly OwnerGroup[]): OwnerGroup[][] {
  const getKey = ({ blockedResourceIds }: OwnerGroup): string => blockedResourceIds.toSorted().join();
  const ordered = groupConsecutive(groups, ({ first }) => first.type).flatMap((run) =>
    [...Map.groupBy(run, getKey).values()].flat(),
  );
  return groupConsecutive(ordered, getKey);
}

function formatBlockedResources(ids: readonly string[], { resolved }: Report): string {
  if (ids.length === 0) return 'Not blocking a deletion:';
  const { record, summary } = resolved?.stack ?? {};
  const names = ids.map((id) =>
    id === record?.name ? `Stack ${id}` : (summary?.resources.formatResourceId(id) ?? id),
  );
  return `${formatTruncatedList(names, MAX_IDS)} ${ids.length > 1 ? 'are' : 'is'} blocked by:`;
}

function formatOmitted(findings: readonly Finding[]): string {
  const counts = [...Map.groupBy(findings, ({ owner }) => owner.service)].map(
    ([service, members]) => `${service} ${members.length}`,
  );
  return `${findings.length} more not shown (see --json): ${counts.join(', ')}`;
}

export function layOutBlockerTree(report: Report): Block[] {
  const groups = groupByOwner(report.findings);
  const shown = selectShown(groups, report.session);
  const omitted = groups.filter((group) => !shown.has(group)).flatMap(({ findings }) => findings);
  return [
    ...groupByBlockedResources(groups.filter((group) => shown.has(group))).flatMap((siblings) => [
      SEPARATOR,
      createNode(
        createHeading(formatBlockedResources(siblings[0]?.blockedResourceIds ?? [], report)),
        siblings.flatMap((group) => shown.get(group) ?? []),
      ),
    ]),
    ...(omitted.length > 0 ? [SEPARATOR, createParagraph(formatOmitted(omitted))] : []),
  ];
}
