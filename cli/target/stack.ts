// Reads a stack that the user has named, with its nested stacks and the resources that its updates abandoned.
import { ErrorCollector } from '../../core/model/api-error.ts';
import type { ApiError } from '../../core/model/api-error.ts';
import type { ResourceRecord, StackRecord } from '../../core/model/stack-records.ts';
import { SECURITY_GROUP_TYPE, StackResources, SUBNET_TYPE, VPC_TYPE } from '../../core/model/stack-resources.ts';
import { findUnlistedResources } from '../../core/stack/pending-deletion.ts';
import { StackReader, toUnlistedRecord } from '../../core/stack/stack-reader.ts';
import { isNestedStack } from '../../core/stack/stack-tree.ts';
import type { TreeRecord } from '../../core/stack/stack-tree.ts';
import { hasDeletionStarted, isDeleted } from '../../core/stack/status.ts';
import type { StackSummary } from '../../core/stack/summary.ts';
import type { Session } from '../aws/session.ts';
import type { UpdateHistory } from '../aws/stacks.ts';

export interface TargetStack {
  readonly record: StackRecord;
  /** The nested stacks that are pending deletion. */
  readonly nested: readonly StackRecord[];
  readonly resources: readonly TreeRecord[];
  /** The resources that an update cleanup failed to delete, and that CloudFormation no longer tracks. */
  readonly abandoned: readonly TreeRecord[];
  readonly summary: StackSummary;
  readonly unreadableStackIds: ReadonlySet<string>;
  readonly unchecked: readonly ApiError[];
}

export const isNetworkResource = ({ type }: ResourceRecord): boolean =>
  [VPC_TYPE, SUBNET_TYPE, SECURITY_GROUP_TYPE].includes(type);

/**
 * Of updates before the latest, only a VPC, subnet or security group counts, since only for those can we check whether
 * someone has deleted them since. Pure.
 */
export const findAbandonedResources = (
  { latest, earlier }: UpdateHistory,
  listed: readonly ResourceRecord[] = [],
): ResourceRecord[] =>
  findUnlistedResources([...latest, ...earlier.filter(isNetworkResource)], listed).filter(
    ({ status }) => status === 'DELETE_FAILED',
  );

/**
 * A resource in DELETE_FAILED is reported itself, and the next attempt deletes it, so its ENIs are not reported as blockers
 * too. Security groups are the exception unless `isRetry`: two that reference each other would fail again. Pure.
 */
export function assumeNextAttempt(summary: StackSummary, isRetry: boolean): StackSummary {
  const resources = summary.resources.all.map((resource) =>
    resource.state === 'failed' && (isRetry || resource.type !== SECURITY_GROUP_TYPE)
      ? { ...resource, state: 'to-delete' as const }
      : resource,
  );
  return { ...summary, resources: new StackResources(resources) };
}

export async function readTargetStack(record: StackRecord, session: Session, isRetry: boolean): Promise<TargetStack> {
  const { stacks, vpcs } = session;
  const collector = new ErrorCollector();
  const nested: StackRecord[] = [];
  let abandonedCount = 0;

  async function listAbandoned(listed: readonly TreeRecord[]): Promise<TreeRecord[]> {
    for (const resource of listed.filter(isNestedStack).filter((stack) => !stack.isRetained && !isDeleted(stack))) {
      const described = await collector.tryCall(() => stacks.describeStack(resource.physicalId));
      if (described) nested.push(described);
    }
    const abandoned: TreeRecord[] = [];
    for (const { id, updatedAt } of hasDeletionStarted(record) ? [] : [record, ...nested]) {
      const history = updatedAt !== undefined && (await collector.tryCall(() => stacks.getUpdateHistory(id)));
      if (history)
        abandoned.push(...findAbandonedResources(history, listed).map((event) => toUnlistedRecord(event, id)));
    }
    abandonedCount = abandoned.length;
    return abandoned;
  }

  const reader = await StackReader.open(session, record, { describedStacks: [record], isDefaultVpc: vpcs.isDefault });
  const { records, summary } = await reader.summarize(listAbandoned);
  const listedCount = records.length - abandonedCount;
  return {
    record,
    nested,
    resources: records.slice(0, listedCount),
    abandoned: records.slice(listedCount),
    summary: assumeNextAttempt(summary, isRetry),
    unreadableStackIds: reader.tree.unreadableStackIds,
    unchecked: collector.errors,
  };
}
