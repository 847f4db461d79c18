// The report model of `explain`, `sweep` and `scan`, and the result and exit code that follow from it. No I/O.
import type { OptIn } from '../../core/contract.ts';
import type { ApiError } from '../../core/model/api-error.ts';
import type { Finding } from '../../core/model/finding.ts';
import type { ResourceRecord, StackRecord } from '../../core/model/stack-records.ts';
import { formatTruncatedList, joinSentences } from '../../core/util/text.ts';
import type { Session } from '../aws/session.ts';
import { UsageError } from '../errors.ts';
import { EXIT } from '../exit-codes.ts';
import type { ExitCode } from '../exit-codes.ts';
import type { ResolvedTarget } from '../target/resolve.ts';
import type { BillableCounts } from './billable.ts';

export interface Blockers {
  readonly findings: readonly Finding[];
  /** The reads that failed. */
  readonly unchecked: readonly ApiError[];
}

/** What determines a result. */
export interface Outcome extends Blockers {
  readonly error?: Error;
}

interface CommonFields {
  readonly session: Pick<Session, 'env' | 'profile'>;
  /** The IDs that `sweep` has deleted. */
  readonly deleted: readonly string[];
  /** A problem or a remark that does not change the result. */
  readonly warning?: string;
}

/** The report on one target. */
export interface Report extends Outcome, CommonFields {
  /** `undefined` if the command failed before it had resolved the target. */
  readonly resolved?: ResolvedTarget;
  /** The stack's status, if it has changed since the target was resolved. */
  readonly stackStatus?: string;
  /** The values of `sweep --also`, which a suggested `sweep` command repeats. */
  readonly enabledOptIns?: ReadonlySet<OptIn>;
}

export interface StackEntry extends Outcome {
  readonly stack: StackRecord;
  readonly region: string;
  /** False for a stack that is listed only for the resources that it abandoned. */
  readonly isStuck: boolean;
  /** `scan` reports the stack itself as a finding, before its blockers. */
  readonly stackFinding?: Finding;
  readonly billableCounts?: BillableCounts;
}

export interface RegionResult {
  readonly region: string;
  /** The orphans that block none of the report's stacks. */
  readonly orphans: readonly Finding[];
  /** Why some stacks or orphans may be missing. */
  readonly error?: string;
}

/** The report on many stacks. */
export interface StackListReport extends Omit<Outcome, 'findings'>, CommonFields {
  /** Set by `sweep --stacks`, and not by `scan`. */
  readonly pattern?: string;
  readonly stacks: readonly StackEntry[];
  readonly regions: readonly RegionResult[];
}

/** The JSON's `result`. */
export type ReportResult = 'clear' | 'pending' | 'blocked' | 'error';

const MAX_FAILED_STACK_NAMES = 3;

const FUNCTION_SCAN_FAILED = 'lambda:ListFunctions failed, so no Lambda ENI could be evaluated.';

/** These reads only improve the advice, so no blocker is missed if they fail. */
const ADVICE_ONLY_ACTIONS = ['elasticloadbalancing:DescribeLoadBalancers', 'autoscaling:DescribeAutoScalingGroups'];

export const mayHideBlocker = ({ action }: ApiError): boolean => !ADVICE_ONLY_ACTIONS.includes(action);

export const isIncomplete = ({ unchecked }: Outcome): boolean => unchecked.some(mayHideBlocker);

/** A failed mutation is an error too, and so is a failed read on which the result depends. */
export function findError({ error, findings, unchecked }: Outcome): string | undefined {
  if (error) return error.message;
  const failed = findings.find(({ failure }) => failure);
  if (failed) return `${failed.id} could not be deleted: ${failed.failure}.`;
  const hasFunctionScanFailed = unchecked.some(({ action }) => action === 'lambda:ListFunctions');
  if (hasFunctionScanFailed && findings.some(({ evidence }) => evidence)) return FUNCTION_SCAN_FAILED;
  const failedRead = unchecked.find(mayHideBlocker);
  return failedRead && findings.every(({ isResolved }) => isResolved)
    ? `No blocker was found, but ${failedRead.action} failed, which may hide one.`
    : undefined;
}

export const needsManualAction = ({ disposition }: Finding): boolean => disposition === 'skip';

export function getResult(outcome: Outcome): ReportResult {
  if (findError(outcome)) return 'error';
  if (outcome.findings.some(needsManualAction)) return 'blocked';
  return outcome.findings.length > 0 ? 'pending' : 'clear';
}

export const getExitCode = (outcome: Outcome): ExitCode =>
  outcome.error instanceof UsageError ? EXIT.usageError : EXIT[getResult(outcome)];

/** The target stack with its latest status. */
export function getStack({ resolved, stackStatus }: Report): StackRecord | undefined {
  const record = resolved?.stack?.record;
  return record && { ...record, status: stackStatus ?? record.status };
}

export function findWarning({ warning, resolved }: Report): string | undefined {
  const missingIds = resolved?.missingIds ?? [];
  const missing = missingIds.length > 0 && `Not found, and possibly already deleted: ${missingIds.join(', ')}.`;
  return joinSentences(missing, warning);
}

/** The findings for `resources` themselves, and for their blockers. */
export function selectFindingsAbout(resources: readonly ResourceRecord[], findings: readonly Finding[]): Finding[] {
  const ids = new Set(resources.map(({ physicalId }) => physicalId));
  return findings.filter(({ id, blockedResourceIds }) =>
    [id, ...blockedResourceIds].some((candidate) => ids.has(candidate)),
  );
}

export const getEntryFindings = ({ stackFinding, findings }: StackEntry): readonly Finding[] =>
  stackFinding ? [stackFinding, ...findings] : findings;

export const needsExplanation = (entry: StackEntry): boolean => getEntryFindings(entry).some(needsManualAction);

/** Combines the outcomes of all stacks and Regions. An error in any of them is an error of the whole report. */
export function mergeStackList({ stacks, regions, error }: StackListReport): Outcome {
  const failedNames = stacks.filter((entry) => !entry.stackFinding && findError(entry)).map(({ stack }) => stack.name);
  const message = joinSentences(
    ...regions.map(({ region, error: cause }) => cause && `${region}: ${cause}`),
    failedNames.length > 0 && `The sweep of ${formatTruncatedList(failedNames, MAX_FAILED_STACK_NAMES)} failed.`,
  );
  return {
    findings: [...stacks.flatMap(getEntryFindings), ...regions.flatMap(({ orphans }) => orphans)],
    unchecked: [],
    error: error ?? (message === undefined ? undefined : new Error(message)),
  };
}
