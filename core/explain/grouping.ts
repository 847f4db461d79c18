import type { Finding } from '../model/finding.ts';
import { formatCommand } from '../model/remediation.ts';
import type { Remediation } from '../model/remediation.ts';

/** Findings with the same owner and advice, which a report prints as one entry. */
export interface OwnerGroup {
  readonly first: Finding;
  readonly findings: readonly Finding[];
  /** The findings' IDs, except one that `first.summary` already contains. */
  readonly ids: readonly string[];
  readonly blockedResourceIds: readonly string[];
  readonly remediations: readonly Remediation[];
  /** Commands that can replace `remediations`. */
  readonly alternatives: readonly Remediation[];
}

/** Preserves the order of `findings`, which is the order in which their remediations must run. */
export function groupByOwner(findings: readonly Finding[]): OwnerGroup[] {
  const byOwner = new Map<string, [Finding, ...Finding[]]>();
  for (const finding of findings) {
    const key = [finding.disposition, finding.type, finding.summary, finding.advice, finding.optIn].join('\n');
    const members = byOwner.get(key);
    if (members) members.push(finding);
    else byOwner.set(key, [finding]);
  }
  return [...byOwner.values()].map((members) => {
    const remediations = [
      ...new Map(
        members
          .flatMap(({ remediations }) => remediations)
          .map((remediation) => [formatCommand(remediation), remediation]),
      ).values(),
    ];
    return {
      first: members[0],
      findings: members,
      ids: members.map(({ id }) => id).filter((id) => !members[0].summary.includes(id)),
      blockedResourceIds: [...new Set(members.flatMap(({ blockedResourceIds }) => blockedResourceIds))],
      remediations: remediations.filter(({ alternative }) => !alternative),
      alternatives: remediations.filter(({ alternative }) => alternative),
    };
  });
}
