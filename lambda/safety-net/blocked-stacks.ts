// Determines whether a failed stack needs manual action, why, and since when.
import { isNetworkFailure } from '../../core/decide/retry-policy.ts';
import { formatFailureReason } from '../../core/explain/failure-reason.ts';
import { getBlockers, isDeletedWithStack } from '../../core/model/finding.ts';
import type { Finding } from '../../core/model/finding.ts';
import type { StackApi } from '../../core/model/ports.ts';
import type { StackRecord } from '../../core/model/stack-records.ts';
import { STACK_FAILURE_LAG_MS, UNEXPLAINED_FAILURE_DELAY_MS } from '../../core/model/timing.ts';
import { getFindings } from '../../core/reconcile/loop.ts';
import type { TargetState } from '../../core/reconcile/loop.ts';
import { isJanitor } from '../../core/stack/janitor-resources.ts';
import { isTerminalStatus } from '../../core/stack/status.ts';
import type { StackSummary } from '../../core/stack/summary.ts';
import { STACK_TYPE } from '../../core/template/types.ts';
import { formatTruncatedList } from '../../core/util/text.ts';

const MAX_LISTED_FAILURES = 3;

export interface BlockedStack {
  readonly stack: StackRecord;
  /** One line with the blocker and its remediation. */
  readonly reason: string;
  /** When its notification is due. It derives from CloudFormation's timestamps, so every run computes the same value. */
  readonly notifyAt: number;
}

export interface BlockedStackContext {
  readonly stacks: StackApi;
  readonly now: number;
  /** A `notifyAt` before this time need not be exact, because its notification belonged to an earlier run. */
  readonly windowStart: number;
}

/** Excludes a resource that AWS or CloudFormation will delete, and one that was skipped only because a read failed. */
const needsManualAction = (blocker: Finding): boolean =>
  blocker.disposition === 'skip' &&
  !isDeletedWithStack(blocker) &&
  blocker.ownerLifecycle !== 'releasing' &&
  blocker.reasonCode !== 'function-scan-failed' &&
  blocker.reasonCode !== 'node-unknown';

/** A retry resets the timestamp of each failed resource, so only the events show the first failure. */
async function findFirstNetworkFailureAt({ stack, failures }: StackSummary, stacks: StackApi): Promise<number> {
  const failureEvents = (await stacks.listDeletionEvents(stack.id)).filter(
    (event) =>
      event.status === 'DELETE_FAILED' &&
      event.physicalId !== stack.id &&
      // The root stack's events show only the nested stack that contains a failed resource.
      (event.type === STACK_TYPE
        ? failures.some((failure) => failure.stackId !== stack.id && isNetworkFailure(failure))
        : isNetworkFailure({ type: event.type, isJanitor: isJanitor(event) })),
  );
  return Math.min(...[...failureEvents, ...failures.filter(isNetworkFailure)].map(({ at }) => at));
}

function formatUnexplainedFailure({ stack, failures }: StackSummary): string {
  const names = failures.map(({ logicalId, type }) => `${logicalId} (${type})`);
  return (
    `${formatTruncatedList(names, MAX_LISTED_FAILURES)} failed to delete, and the safety net cannot name a blocker. ` +
    'It does not check VPC components such as subnets and route tables, but eni-janitor explain does. ' +
    `If that shows no blocker: eni-janitor sweep --stack ${stack.name} --retry-delete --region ${stack.id.split(':')[3]}`
  );
}

/** Returns `undefined` unless the stack has failed with a known blocker, or has been failing on its network for an hour. */
export async function findBlockedStack(
  target: TargetState,
  { stacks, now, windowStart }: BlockedStackContext,
): Promise<BlockedStack | undefined> {
  const { summary, iterations } = target;
  if (!summary || !isTerminalStatus(summary.stack)) return undefined;
  const { stack, resources, failures } = summary;
  // A stack fails just after its last resource event.
  const failedAt = resources.all.reduce((latest, { at }) => Math.max(latest, at), stack.deletedAt ?? 0);
  const visibleAt = failedAt + STACK_FAILURE_LAG_MS;

  const blockers = getBlockers(getFindings(target)).filter(needsManualAction);
  if (iterations[0] && blockers.length > 0) {
    const reason = formatFailureReason({ blockers, failures, scope: iterations[0].scope, logGroupName: '' });
    return { stack, reason, notifyAt: visibleAt };
  }

  if (!failures.some(isNetworkFailure)) return undefined;
  const isOldFailure = failedAt + UNEXPLAINED_FAILURE_DELAY_MS <= windowStart;
  const firstFailureAt = isOldFailure ? failedAt : await findFirstNetworkFailureAt(summary, stacks);
  const blockedAt = firstFailureAt + UNEXPLAINED_FAILURE_DELAY_MS;
  if (blockedAt > now) return undefined;
  return { stack, reason: formatUnexplainedFailure(summary), notifyAt: Math.max(blockedAt, visibleAt) };
}
