import { MINUTE, SECOND } from './connection.ts';
import {
  formatDuration,
  findDeletionTime,
  findRelease,
  countRemoved,
  getUnusedSince,
  findWorkerDeletion,
  findNetworkDeletions,
  wasBlocked,
  wasSafetyNetDenied,
} from './evidence.ts';
import type { Evidence, EniHistory } from './evidence.ts';
import { JANITOR_TYPE, PLAIN_CUSTOM_TYPE } from '../../core/contract.ts';
import { SAFETY_NET_STACK } from './names.ts';

export interface Evaluation {
  readonly outcome: 'confirmed' | 'refuted' | 'not reached';
  readonly explanation: string;
}

export const createEvaluation = (isConfirmed: boolean, explanation: string): Evaluation => ({
  outcome: isConfirmed ? 'confirmed' : 'refuted',
  explanation,
});
export const createNotReached = (explanation: string): Evaluation => ({ outcome: 'not reached', explanation });

// Assumptions about Lambda ENIs.

/** AWS documents 20 minutes, and Terraform reports 99% within 35. */
const MAX_RELEASE_DELAY_MS = 40 * MINUTE;
/** The minimum time for which an ENI must be observed in use to confirm `unused`. */
const MIN_IN_USE_MS = 5 * MINUTE;

/** A handler may delete an ENI between two polls, so a deleted ENI counts only in the control case. */
function wasNeverAvailable(evidence: Evidence, history: EniHistory): boolean {
  const { stack, changes } = history;
  if (findRelease(history) || !changes.some(({ state }) => state === 'attached')) return false;
  if (findDeletionTime(history) !== undefined) return stack === 'control';
  return evidence.watchedUntil - getUnusedSince(evidence, stack) > MAX_RELEASE_DELAY_MS;
}

export function evaluateRelease(evidence: Evidence): Evaluation {
  const neverAvailableCount = evidence.enis.filter((history) => wasNeverAvailable(evidence, history)).length;
  if (neverAvailableCount > 0) {
    const how = `remained attached for ${MAX_RELEASE_DELAY_MS / MINUTE} minutes after their function was deleted, or were deleted while attached`;
    return createEvaluation(false, `${neverAvailableCount} ENIs were never seen \`available\`: they ${how}.`);
  }
  const releases = evidence.enis.flatMap((history) => findRelease(history) ?? []);
  if (releases.length === 0) return createNotReached('No ENI was seen detached after it was attached.');
  const preserved = releases.filter(
    ({ before, after }) =>
      before.description === after.description && after.description?.startsWith('AWS Lambda VPC ENI'),
  );
  return createEvaluation(
    preserved.length === releases.length,
    `${preserved.length} of ${releases.length} released ENIs still had Lambda's description.`,
  );
}

export function evaluateEniType({ enis }: Evidence): Evaluation {
  const delays = enis.flatMap(({ lambdaTypeAfterReleaseMs }) => lambdaTypeAfterReleaseMs ?? []);
  const maxDelayMs = Math.max(0, ...delays);
  if (maxDelayMs >= MINUTE) {
    return createEvaluation(
      false,
      `An ENI still had the type \`lambda\` ${formatDuration(maxDelayMs)} after its release.`,
    );
  }
  const changedCount = enis.filter(({ hasTypeChanged }) => hasTypeChanged).length;
  if (changedCount === 0) return createNotReached('No released ENI was seen with another type.');
  return createEvaluation(true, `${changedCount} released ENIs changed type within a minute.`);
}

export function evaluateUnused(evidence: Evidence): Evaluation {
  const releases = evidence.enis.flatMap((history) => {
    const release = findRelease(history);
    if (!release) return [];
    const wasReattached = history.changes.some(({ at, state }) => state === 'attached' && at > release.after.at);
    // Without the stack's events, the time of the function's deletion is unknown.
    if (!wasReattached && !evidence.events[history.stack]) return [];
    const unusedAt = getUnusedSince(evidence, history.stack);
    return { wasInUse: wasReattached || release.after.at < unusedAt, watchedInUse: unusedAt - release.before.at };
  });
  const inUse = releases.filter(({ wasInUse }) => wasInUse).length;
  const explanation = `Of ${releases.length} ENIs that Lambda detached, ${inUse} still had a function or were attached again.`;
  if (inUse > 0 || releases.some(({ watchedInUse }) => watchedInUse >= MIN_IN_USE_MS))
    return createEvaluation(inUse === 0, explanation);
  return createNotReached(
    `${explanation} None was in use for ${MIN_IN_USE_MS / MINUTE} minutes, as in the case \`blocked\`.`,
  );
}

const wasSoonAttached = ({ absentAt, changes }: EniHistory): boolean =>
  changes.some(({ at, state }) => state === 'attached' && at - absentAt < 2 * MINUTE);

export function evaluateNewFunction({ enis }: Evidence): Evaluation {
  const unlisted = enis.filter(({ wasConsumerListed }) => wasConsumerListed === false).length;
  if (unlisted > 0)
    return createEvaluation(false, `${unlisted} new ENIs were detached, with no function listed, after 2 minutes.`);
  const confirmedEnis = enis.filter((history) => history.wasConsumerListed ?? wasSoonAttached(history));
  if (confirmedEnis.length === 0) return createNotReached('No ENI was seen within 2 minutes of its creation.');
  return createEvaluation(
    true,
    `${confirmedEnis.length} new ENIs were attached, or had their function listed, within 2 minutes.`,
  );
}

export function evaluateFunctionWait(evidence: Evidence): Evaluation {
  const findHistory = (name: string): EniHistory | undefined => evidence.enis.find(({ stack }) => stack === name);
  const wait = findWorkerDeletion(evidence, 'janitor');
  const deletedAt = findDeletionTime(findHistory('janitor'));
  if (!wait || deletedAt === undefined || countRemoved(evidence, 'janitor') === 0) {
    return createNotReached('In the case `janitor`, the janitor deleted no ENI.');
  }
  if (wait.end < deletedAt - MINUTE / 4)
    return createNotReached("CloudFormation did not wait for the function's ENI to be deleted.");
  const explanation = `The function's deletion ended ${formatDuration(wait.end - deletedAt)} after the janitor deleted its ENI.`;
  if (wait.end - deletedAt > 5 * MINUTE) return createEvaluation(false, explanation);

  const control = findHistory('control');
  const controlWait = findWorkerDeletion(evidence, 'control');
  const releasedAt = control && findRelease(control)?.after.at;
  if (!controlWait || releasedAt === undefined)
    return createNotReached(`${explanation} There is no \`control\` to compare with.`);
  const [durationMs, controlDurationMs] = [wait.end - wait.start, controlWait.end - controlWait.start];
  const compared = `${explanation} It took ${formatDuration(durationMs)}, and the control's ${formatDuration(controlDurationMs)}.`;
  // Lambda may have released this ENI sooner by chance, so the control must also have waited longer after its release.
  const gain = Math.min(controlDurationMs - durationMs, controlWait.end - releasedAt - (wait.end - deletedAt));
  return gain > MINUTE
    ? createEvaluation(true, compared)
    : createNotReached(`${compared} That does not show that the janitor ended it.`);
}

// Assumptions about CloudFormation.

const NO_CLEANUP = createNotReached('No update was seen during its cleanup.');

const formatDid = (happened: boolean): string => (happened ? 'did' : 'did not');

/**
 * Only a deletion that failed on a dependency confirms the timeout, but any attempt of 25 minutes or more refutes it.
 */
export function evaluateRetryTimeout({ events }: Evidence): Evaluation {
  const attempts = Object.values(events).flatMap(findNetworkDeletions);
  const timeoutMs = Math.max(0, ...attempts.map(({ start, end }) => end - start));
  const blocked = attempts.filter(wasBlocked).length;
  if (blocked === 0 && timeoutMs < 25 * MINUTE)
    return createNotReached('No subnet or security group failed because it was in use.');
  return createEvaluation(
    timeoutMs < 25 * MINUTE,
    `${blocked} deletions failed on a dependency. The longest attempt took ${formatDuration(timeoutMs)}.`,
  );
}

export function evaluateDeletionTime({ deletionTimes }: Evidence): Evaluation {
  if (!deletionTimes) return createNotReached('No failed deletion was observed during its retry.');
  const [first, second] = deletionTimes;
  if (first === undefined || second === undefined) return createEvaluation(false, 'The stack had no `DeletionTime`.');
  return createEvaluation(second > first, `The retry moved it by ${formatDuration(second - first)}.`);
}

export function evaluateCleanup(evidence: Evidence): Evaluation {
  if (!evidence.cleanup) return NO_CLEANUP;
  const { showsRemovedGroup, showsNewTemplate } = evidence.cleanup;
  const explanation = `The stack's resources or events ${formatDid(showsRemovedGroup)} show the removed security group, and \`GetTemplate\` ${formatDid(showsNewTemplate)} return the new template.`;
  if (!showsRemovedGroup || !showsNewTemplate) return createEvaluation(false, explanation);
  return countRemoved(evidence, 'update') > 0
    ? createEvaluation(true, explanation)
    : createNotReached(`${explanation} But the handler removed nothing, so that may be insufficient.`);
}

export function evaluateResourceTypes(evidence: Evidence): Evaluation {
  if (!evidence.cleanup) return NO_CLEANUP;
  const { eventTypes, listedTypes } = evidence.cleanup;
  const explanation = `The events reported ${eventTypes.join(', ') || 'nothing'}, and \`ListStackResources\` ${listedTypes.join(', ') || 'nothing'}.`;
  const isKnown = (type: string): boolean => type === PLAIN_CUSTOM_TYPE || type.startsWith(JANITOR_TYPE);
  if (![...eventTypes, ...listedTypes].every(isKnown)) return createEvaluation(false, explanation);
  return countRemoved(evidence, 'update') > 0
    ? createEvaluation(true, explanation)
    : createNotReached(`${explanation} But the handler removed nothing, so it may not recognize them.`);
}

export function evaluateStatusLag({ lags }: Evidence): Evaluation {
  // A handler receives a Delete only during an update or a deletion, so lag after CreateStack is irrelevant.
  const changes = lags.filter(({ earlier }) => earlier !== 'not found');
  if (changes.length === 0) return createNotReached('No stack was updated or deleted.');
  const stale = changes.map(({ staleForMs }) => staleForMs).filter((staleForMs) => staleForMs > 0);
  const timeoutMs = Math.max(0, ...stale);
  return createEvaluation(
    timeoutMs < 30 * SECOND,
    `${stale.length} of ${changes.length} operations began with a stale status, seen for ${formatDuration(timeoutMs)} at most.`,
  );
}

export function evaluateInlineCode(evidence: Evidence): Evaluation {
  if (wasSafetyNetDenied(evidence))
    return createEvaluation(true, 'The template was deployed as it is shipped, and its code ran.');
  const problem = evidence.cases.find(({ name }) => name === SAFETY_NET_STACK)?.problem ?? '';
  // Any other failure, such as AccessDenied, is no evidence about the size limit.
  const isTooLong = /ZipFile|\b(template|request|unzipped)\b.*\b(size|bytes)\b/i.test(problem);
  return isTooLong ? createEvaluation(false, problem) : createNotReached('The safety net was not seen to run.');
}

// Assumptions about the EC2 API.

export function evaluateUnknownParameter({ unknownParameterError: code }: Evidence): Evaluation {
  if (code === undefined) return createNotReached('The request was not sent, or failed for another reason.');
  return createEvaluation(code === 'UnknownParameter', `The error code for an invented parameter was: ${code}.`);
}

export function evaluateDryRun({ dryRuns }: Evidence): Evaluation {
  const explanation = dryRuns
    .map(({ action, expected, verdict: outcome }) => `${action}, when ${expected}: ${outcome}.`)
    .join(' ');
  // An unexpected denial refutes nothing, because a service control policy may cause it.
  const isRefuted = dryRuns.some(
    ({ expected, verdict: outcome }) => outcome === 'inconclusive' || (outcome === 'allowed' && expected === 'denied'),
  );
  if (isRefuted) return createEvaluation(false, explanation);
  const sawBoth = new Set(dryRuns.map(({ expected }) => expected)).size === 2;
  if (sawBoth && dryRuns.every(({ expected, verdict: outcome }) => outcome === expected))
    return createEvaluation(true, explanation);
  return createNotReached(explanation || '`doctor` tested no mutating action.');
}
