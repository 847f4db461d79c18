// Classifies a stack by the main reason that it is stuck, for the table of stacks. No I/O.
import type { Finding } from '../../core/model/finding.ts';
import { isDeleted, isDeletionFailed } from '../../core/stack/status.ts';
import { formatCount, formatTruncatedList } from '../../core/util/text.ts';
import { findError, needsManualAction } from './report.ts';
import type { StackEntry } from './report.ts';

interface Cause {
  /** The JSON's `cause`. */
  readonly code: string;
  readonly title: string;
}

type FindingPredicate = (finding: Finding, entry: StackEntry) => boolean;

const matchManual =
  (...types: string[]): FindingPredicate =>
  (finding) =>
    needsManualAction(finding) && types.includes(finding.type);

/** The first row that matches any of a stack's findings wins, so the causes that must be fixed first come first. */
const CAUSES: readonly (Cause & { readonly matches: FindingPredicate })[] = [
  {
    code: 'permissions',
    title: 'Service role or permissions',
    matches: ({ type, isAccessDenied = false }) => type === 'service-role' || isAccessDenied,
  },
  { code: 'export-in-use', title: 'Export in use', matches: matchManual('export') },
  { code: 'abandoned-resource', title: 'Resource abandoned by an update', matches: matchManual('abandoned-resource') },
  {
    code: 'operation-failed',
    title: 'Create or update failed',
    matches: (finding, { stack }) =>
      needsManualAction(finding) && stack.status.endsWith('_FAILED') && !isDeletionFailed(stack),
  },
  {
    code: 'network-in-use',
    title: 'Network in use',
    matches: (finding, { stack }) => needsManualAction(finding) && !finding.blockedResourceIds.includes(stack.name),
  },
  { code: 'custom-resource', title: 'Custom resource', matches: matchManual('custom-resource', 'missing-function') },
  {
    code: 'resource-failed',
    title: 'Resource failed to delete',
    matches: (finding, { stack }) => needsManualAction(finding) && finding.type !== 'stack' && isDeletionFailed(stack),
  },
  { code: 'manual-action', title: 'Needs manual action', matches: needsManualAction },
  { code: 'orphans', title: 'Orphans that sweep deletes', matches: ({ disposition }) => disposition === 'delete' },
  { code: 'waiting', title: 'Waiting for AWS', matches: ({ isResolved }) => !isResolved },
];

function formatBlockers(findings: readonly Finding[]): string {
  if (findings.every(({ disposition }) => disposition === 'delete')) return formatCount(findings.length, 'orphan');
  return formatTruncatedList([...new Set(findings.map(({ summary }) => summary.replace(/^AWS::\w+::/, '')))], 1);
}

/** `detail` names the blockers that belong to the cause. */
export function classifyStack(entry: StackEntry): Cause & { readonly detail: string } {
  const { stack, findings } = entry;
  const error = findError(entry);
  if (error) return { code: 'error', title: 'Error', detail: error };
  if (isDeleted(stack)) return { code: 'deleted', title: 'Deleted', detail: '-' };
  for (const { code, title, matches } of CAUSES) {
    const blockers = findings.filter((finding) => matches(finding, entry));
    if (blockers.length > 0) return { code, title, detail: formatBlockers(blockers) };
  }
  return { code: 'no-blocker', title: 'No blocker found', detail: findings[0]?.summary ?? stack.reason ?? '-' };
}
