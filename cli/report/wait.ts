// What a running deletion is waiting for, as `explain --watch` and `sweep --wait` show it. No I/O.
import type { Finding } from '../../core/model/finding.ts';
import { STACK_TYPE } from '../../core/model/stack-resources.ts';
import { isJanitorResource } from '../../core/stack/janitor-resources.ts';
import type { TreeRecord } from '../../core/stack/stack-tree.ts';
import { isBeingDeleted } from '../../core/stack/status.ts';
import { formatTruncatedList } from '../../core/util/text.ts';
import { needsManualAction } from './report.ts';

export interface Wait {
  /** Completes "Waiting 5 min for". */
  readonly subject: string;
  /** Changes only when the wait is for something else. */
  readonly key: string;
  /** When the wait started, if CloudFormation recorded that. */
  readonly startedAt?: number;
}

/** Oldest first. A nested stack, janitor or guard only waits for other resources, so it counts only if there are none. */
export function selectDeletingResources(resources: readonly TreeRecord[]): TreeRecord[] {
  const deleting = resources.filter(isBeingDeleted).sort((left, right) => left.at - right.at);
  const direct = deleting.filter((resource) => resource.type !== STACK_TYPE && !isJanitorResource(resource));
  return direct.length > 0 ? direct : deleting;
}

/** Returns `undefined` if no resource is being deleted and there is no finding. */
export function describeWait(findings: readonly Finding[], resources: readonly TreeRecord[] = []): Wait | undefined {
  const deleting = selectDeletingResources(resources);
  const [oldest] = deleting;
  // A finding about the resource itself only repeats that it is slow.
  const candidates = findings.filter(({ id }) => !deleting.some(({ logicalId }) => logicalId === id));
  const direct = candidates.filter(({ blockedResourceIds }) => blockedResourceIds.includes(oldest?.physicalId ?? ''));
  const blockers = direct.length > 0 ? direct : candidates;
  const blocker = blockers.find(needsManualAction) ?? blockers[0];
  const names = oldest ? deleting.map(({ logicalId }) => logicalId) : blockers.map(({ id }) => id);
  if (names.length === 0) return undefined;
  const waitedFor = formatTruncatedList(oldest || !blocker ? names : [...new Set([blocker.id, ...names])], 1);
  return {
    subject: blocker ? `${waitedFor}: ${blocker.summary}` : `CloudFormation to delete ${waitedFor}`,
    key: `${oldest?.logicalId} ${blocker?.id}`,
    startedAt: oldest?.at,
  };
}
