// The inputs of one invocation, and the interface that a guard and a janitor present to the loop.
import type { NetworkApi, StackApi } from '../../core/model/ports.ts';
import type { Scope } from '../../core/model/scope.ts';
import type { FunctionScanMode } from '../../core/reconcile/function-scan.ts';
import { isGuard } from '../../core/stack/janitor-resources.ts';
import type { TreeRecord } from '../../core/stack/stack-tree.ts';
import type { Clock } from '../../core/util/time.ts';
import type { Settings } from '../properties.ts';
import type { Continuation, Request } from '../protocol.ts';
import type { Log } from '../telemetry.ts';
import type { LoopState, RequesterKind, StackSnapshot } from './loop-state.ts';

/** A new account may have a Lambda concurrency quota of 10, which other custom resources need too. */
const LOW_QUOTA_THRESHOLD = 100;
/** Under a low quota, a stack's further guards respond at once, and the janitor does their work. */
export const MAX_GUARDS_UNDER_LOW_QUOTA = 2;

export interface InvocationContext {
  readonly request: Request;
  readonly settings: Settings;
  /** From the previous invocation of this request. */
  readonly continuation: Continuation;
  /** How long this invocation may run. */
  readonly timeoutMs: number;
  /** Aborted RESPONSE_MARGIN_MS before the end of `timeoutMs`. */
  readonly signal: AbortSignal;
  /** These two are the handler's own. */
  readonly functionName: string;
  readonly logGroupName: string;
  readonly hasLowQuota: () => Promise<boolean>;
  readonly network: NetworkApi;
  readonly stacks: StackApi;
  readonly clock: Clock;
  readonly log: Log;
}

/** What differs between a guard, a janitor in a stack deletion, and a janitor in an update cleanup. */
export interface DeleteStrategy {
  readonly kind: RequesterKind;
  /** When CloudFormation started to delete the custom resource. */
  readonly requestedAt: number;
  readonly dryRun: boolean;
  /** How long to leave each mutation to a janitor that has the same ENIs in scope. */
  readonly mutationDelayMs?: number;
  /** False if a janitor will report any blocker that remains. */
  readonly reportsBlockers: boolean;
  /** Reads the stack again. Throws `EmptyScopeError` once nothing is left in scope. */
  readSnapshot(state: LoopState, scanMode: FunctionScanMode): Promise<StackSnapshot>;
  /** The Reason of a FAILED response. Only a janitor in a stack deletion has one. */
  formatFailure?(state: LoopState, scope: Scope, removedCount: number): string;
}

/** The check calls Lambda once at most. A quota that cannot be read is assumed not to be low. */
export function createLowQuotaCheck(getQuota: () => Promise<number | undefined>): () => Promise<boolean> {
  let quota: Promise<number | undefined> | undefined;
  return async () => ((await (quota ??= getQuota().catch(() => undefined))) ?? Infinity) < LOW_QUOTA_THRESHOLD;
}

export const shouldJanitorReplaceGuards = async (
  { hasLowQuota }: InvocationContext,
  records: readonly TreeRecord[],
): Promise<boolean> => records.filter(isGuard).length > MAX_GUARDS_UNDER_LOW_QUOTA && hasLowQuota();
