// The observations of a run, as plain data. Times are in milliseconds.
import { SAFETY_NET_STACK } from './names.ts';

export interface StackEvent {
  readonly at: number;
  readonly logicalId: string;
  readonly physicalId?: string;
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
}

export interface EniChange {
  readonly at: number;
  readonly state: 'attached' | 'detached' | 'deleted';
  readonly description?: string;
}

export interface EniHistory {
  /** The stack whose security group the ENI uses. */
  readonly stack: string;
  /** The time of the last poll that did not return the ENI. */
  readonly absentAt: number;
  readonly changes: EniChange[];
  /** Whether ListFunctions returned a consumer. Set only for a new ENI that was still detached after 2 minutes. */
  wasConsumerListed?: boolean;
  /** How long after its release it was last observed with the type `lambda`. */
  lambdaTypeAfterReleaseMs?: number;
  /** Whether it was observed with another type after its release. */
  hasTypeChanged?: boolean;
}

export interface CaseResult {
  readonly name: string;
  /** The stack's status after each step. */
  readonly statuses: string[];
  /** The violated guarantee, or the error that ended the case. */
  readonly problem?: string;
}

/** The `summary` log line of a Delete request or of a safety net run. */
export interface HandlerSummary {
  readonly stack: string;
  readonly resource: string;
  readonly status: string;
  readonly rule: string;
  readonly removed: number;
  readonly cause?: string;
}

export interface CleanupObservation {
  readonly showsRemovedGroup: boolean;
  readonly showsNewTemplate: boolean;
  /** The types that ListStackResources and the stack events reported for the custom resources being deleted. */
  readonly listedTypes: string[];
  readonly eventTypes: string[];
}

/** The actual and the expected verdict of `doctor` for one mutating action called with `DryRun`. */
export interface DryRunResult {
  readonly action: string;
  readonly expected: 'allowed' | 'denied';
  readonly verdict: string;
}

export interface Evidence {
  readonly cases: CaseResult[];
  /** By stack, oldest first. */
  readonly events: Record<string, StackEvent[]>;
  readonly enis: EniHistory[];
  /** For each stack operation, how long after its start DescribeStacks still returned the `earlier` status. */
  readonly lags: { readonly stack: string; readonly earlier: string; readonly staleForMs: number }[];
  readonly dryRuns: DryRunResult[];
  summaries: HandlerSummary[];
  /** The time of the last ENI poll. */
  watchedUntil: number;
  /** The error code that EC2 returned for an unknown parameter, or `none`. */
  unknownParameterError?: string;
  cleanup?: CleanupObservation;
  /** A stack's `DeletionTime` after a failed deletion, and during the retry. */
  deletionTimes?: (number | undefined)[];
}

export const createEmptyEvidence = (): Evidence => ({
  cases: [],
  events: {},
  enis: [],
  lags: [],
  dryRuns: [],
  summaries: [],
  watchedUntil: 0,
});

/** Returns the number of resources that the handlers logged as removed for `stack`. */
export const countRemoved = ({ summaries }: Evidence, stack: string): number =>
  summaries.filter((summary) => summary.stack === stack).reduce((sum, { removed }) => sum + removed, 0);

/** The denial proves that Lambda loaded all of the inline code, because the call needs the bundled SDK. */
export const wasSafetyNetDenied = ({ summaries }: Evidence): boolean =>
  summaries.some(
    ({ stack, cause = '' }) =>
      stack === SAFETY_NET_STACK && cause.includes('cloudformation:ListStacks failed: AccessDenied'),
  );

export interface Span {
  readonly start: number;
  readonly end: number;
  readonly status: string;
  readonly reason?: string;
}

/** Returns each deletion attempt of a resource whose type matches `type`. */
function findDeletions(events: StackEvent[] = [], type: RegExp): Span[] {
  const started = new Map<string, number>();
  return events.flatMap(({ at, logicalId, status, reason, type: actual }) => {
    if (!type.test(actual)) return [];
    const start = started.get(logicalId);
    if (status === 'DELETE_IN_PROGRESS' && start === undefined) started.set(logicalId, at);
    if (start === undefined || !/^DELETE_(COMPLETE|FAILED)$/.test(status)) return [];
    started.delete(logicalId);
    return { start, end: at, status, reason };
  });
}

const getWorkerEvents = ({ events }: Evidence, stack: string): StackEvent[] =>
  events[stack]?.filter(({ logicalId }) => logicalId === 'Worker') ?? [];

export const findWorkerDeletion = (evidence: Evidence, stack: string): Span | undefined =>
  findDeletions(getWorkerEvents(evidence, stack), /./)[0];

/** Returns when the deletion of the last function that uses the stack's security group started. */
export function getUnusedSince(evidence: Evidence, stack: string): number {
  const consumerStacks = stack === 'blocked' && evidence.events.neighbor ? [stack, 'neighbor'] : [stack];
  const getDeletionStart = (consumerStack: string): number =>
    getWorkerEvents(evidence, consumerStack).find(({ status }) => status === 'DELETE_IN_PROGRESS')?.at ?? Infinity;
  return Math.max(...consumerStacks.map(getDeletionStart));
}

/** Returns the ENI's first change from attached to detached, or `undefined`. */
export function findRelease({ changes }: EniHistory): { before: EniChange; after: EniChange } | undefined {
  const index = changes.findIndex(({ state }, at) => state === 'detached' && changes[at - 1]?.state === 'attached');
  const [before, after] = [changes[index - 1], changes[index]];
  return before && after && { before, after };
}

export const findDeletionTime = (history?: EniHistory): number | undefined =>
  history?.changes.find(({ state }) => state === 'deleted')?.at;

export const findNetworkDeletions = (events?: StackEvent[]): Span[] =>
  findDeletions(events, /^AWS::EC2::(Subnet|SecurityGroup)$/);

/** Whether the deletion failed with a DependencyViolation, as opposed to another error such as AccessDenied. */
export const wasBlocked = ({ status, reason = '' }: Span): boolean =>
  status === 'DELETE_FAILED' && /has dependencies|has a dependent object|DependencyViolation/.test(reason);

export function formatDuration(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}
