// When an approved mutation has all the evidence that it needs. Pure.
import type { ApprovedMutation, Decision } from '../model/decision.ts';
import { MAX_FUNCTION_SCAN_AGE_MS, MUTATION_WINDOW_MS } from '../model/timing.ts';

export interface EvidenceTimes {
  /** Since when every iteration has proposed the mutation or, for a Lambda ENI, has found it detached. */
  readonly proposedAt: number;
  /** When this iteration listed the ENIs. */
  readonly observedAt: number;
  /** The latest complete scan of the account's current functions. */
  readonly scan?: { readonly startedAt: number; readonly endedAt: number };
  readonly now: number;
}

/** The scan of current functions must not have started before this time. */
export const getEarliestScanStart = (
  { gracePeriodMs, acceptsEarlierScan }: ApprovedMutation,
  proposedAt: number,
): number => (acceptsEarlierScan ? -Infinity : proposedAt + gracePeriodMs);

/**
 * `evidence` is `scan` only if a scan of all functions and versions started after the ENI was first observed.
 * Published versions are immutable, so only the current functions need a later scan.
 */
export function hasScanEvidence(
  { approvedMutation, evidence }: Partial<Decision>,
  { proposedAt, scan, now }: EvidenceTimes,
): boolean {
  if (!approvedMutation || evidence !== 'scan' || !scan) return false;
  const isRecent = now - scan.endedAt <= MAX_FUNCTION_SCAN_AGE_MS;
  return isRecent && scan.startedAt >= getEarliestScanStart(approvedMutation, proposedAt);
}

export function hasSufficientEvidence(decision: Partial<Decision>, times: EvidenceTimes): boolean {
  const { approvedMutation, evidence, reasonCode } = decision;
  if (!approvedMutation || times.observedAt < times.proposedAt + approvedMutation.gracePeriodMs) return false;
  if (reasonCode === 'released') return true;
  // A function scan between the observation and now can take minutes. The next iteration then observes again.
  if (times.now - times.observedAt > MUTATION_WINDOW_MS) return false;
  return evidence === undefined || hasScanEvidence(decision, times);
}
