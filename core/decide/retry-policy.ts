// Whether a failed stack may be deleted again. DeleteStack cannot be undone, and a failure may be all that saved some
// data, so any doubt is a violation. Pure.
import type { NestedResourceRecord, StackRecord } from '../model/stack-records.ts';
import { MAX_RETRY_OBSERVATION_AGE_MS } from '../model/timing.ts';
import { isDeletionFailed } from '../stack/status.ts';
import { GATEWAY_ATTACHMENT_TYPE, SECURITY_GROUP_TYPE, SUBNET_TYPE, VPC_TYPE } from '../template/types.ts';
import { formatTruncatedList } from '../util/text.ts';

const NETWORK_TYPES = [VPC_TYPE, SUBNET_TYPE, SECURITY_GROUP_TYPE, GATEWAY_ATTACHMENT_TYPE];
const MAX_SAFETY_NET_RETRIES = 2;

/** `named` is `sweep --stack`, and `pattern` is `sweep --stacks`. */
export type StackSelection = 'named' | 'pattern' | 'safety-net';

/** What makes a retry risky, unless the user has confirmed a plan that lists it. */
export interface RetryRisks {
  /** The resources in DELETE_FAILED, those of nested stacks included. */
  readonly failures: readonly NestedResourceRecord[];
  /**
   * When each DeleteStack call after the first started, if it lacks our ClientRequestToken. Such a call may have had
   * RetainResources, which leaves no event for a resource that it did not reach.
   */
  readonly externalRetryTimes: readonly number[];
}

export interface RetryContext extends RetryRisks {
  readonly selection: StackSelection;
  /** With the status of its latest event. */
  readonly stack: StackRecord;
  /** Another operation has started since the stack was observed. */
  readonly hasChanged: boolean;
  readonly attemptCount: number;
  /** The resources that an attempt skipped through RetainResources. */
  readonly skipped: readonly NestedResourceRecord[];
  /** The stack's janitor has DryRun. */
  readonly isDryRun: boolean;
  /** The user has passed another service role. */
  readonly hasRoleOverride: boolean;
  readonly observation: { readonly blockerCount: number; readonly isComplete: boolean; readonly ageMs: number };
  /** What the confirmed plan listed. It counts only for a named stack. */
  readonly confirmedRisks?: RetryRisks;
}

type KnownContext = Omit<RetryContext, 'stack' | 'hasChanged' | 'attemptCount' | 'observation'>;

export interface RetryViolation {
  readonly code: 'not-failed' | 'blocked' | 'unverified' | 'skipped-resource' | 'needs-confirmation' | 'not-eligible';
  /** Completes "The stack was not deleted again, because". */
  readonly cause: string;
}

export const isNetworkFailure = ({ type, isJanitor }: Pick<NestedResourceRecord, 'type' | 'isJanitor'>): boolean =>
  isJanitor || NETWORK_TYPES.includes(type);

const formatResources = (resources: readonly NestedResourceRecord[]): string =>
  formatTruncatedList(
    resources.map(({ type, logicalId }) => `${type} ${logicalId}`),
    3,
  );

function findUnconfirmedRisk(context: KnownContext): string | undefined {
  const { selection, failures, externalRetryTimes, isDryRun, hasRoleOverride } = context;
  const isNamed = selection === 'named';
  const confirmed = isNamed ? context.confirmedRisks : undefined;
  const isConfirmed = ({ stackId, logicalId, at }: NestedResourceRecord): boolean =>
    confirmed?.failures.some(
      (known) => known.stackId === stackId && known.logicalId === logicalId && known.at === at,
    ) ?? false;

  const otherFailures = failures.filter((failure) => !isNetworkFailure(failure) && !isConfirmed(failure));
  if (otherFailures.length > 0) return `${formatResources(otherFailures)} failed to delete, which may have saved data`;
  if (externalRetryTimes.some((time) => !confirmed?.externalRetryTimes.includes(time))) {
    return 'someone else has retried its deletion, possibly with --retain-resources';
  }
  if (isNamed) return undefined;
  if (isDryRun) return 'its janitor has DryRun';
  // A stack whose service role was deleted fails before it reaches any resource.
  return failures.length === 0 && !hasRoleOverride ? 'it did not fail on its network' : undefined;
}

function findSafetyNetExclusion({ stack, attemptCount }: RetryContext): string | undefined {
  if (stack.parentId || stack.status !== 'DELETE_FAILED') return 'it is not a top-level stack in DELETE_FAILED';
  if (!stack.roleArn) return 'it has no service role';
  if (stack.isProtected) return 'it has termination protection';
  return attemptCount > MAX_SAFETY_NET_RETRIES ? `its deletion has failed ${attemptCount} times` : undefined;
}

/** The violations that do not depend on the current state of the network. */
export function findKnownViolation(context: KnownContext): RetryViolation | undefined {
  if (context.skipped.length > 0) {
    return { code: 'skipped-resource', cause: `--retain-resources has retained ${formatResources(context.skipped)}` };
  }
  const risk = findUnconfirmedRisk(context);
  return risk ? { code: 'needs-confirmation', cause: risk } : undefined;
}

/** Returns `undefined` if DeleteStack may be called now. */
export function findRetryViolation(context: RetryContext): RetryViolation | undefined {
  const { selection, stack, hasChanged, observation } = context;
  if (hasChanged || !isDeletionFailed(stack)) return { code: 'not-failed', cause: 'its status has changed' };
  if (observation.blockerCount > 0) return { code: 'blocked', cause: 'its deletion is still blocked' };
  if (!observation.isComplete || observation.ageMs > MAX_RETRY_OBSERVATION_AGE_MS) {
    return { code: 'unverified', cause: 'its network could not be read completely just before the call' };
  }
  const exclusion = selection === 'safety-net' ? findSafetyNetExclusion(context) : undefined;
  return exclusion ? { code: 'not-eligible', cause: exclusion } : findKnownViolation(context);
}
