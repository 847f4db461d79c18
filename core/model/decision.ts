// What is to happen to one resource in scope. Only core/decide creates a Decision.
import type { OptIn } from '../contract.ts';
import type { Eni, FunctionVersion, Inventory } from './network.ts';
import type { Scope } from './scope.ts';

export interface EvaluationContext extends Inventory {
  readonly scope: Scope;
  readonly enabledOptIns: ReadonlySet<OptIn>;
  /** The functions and versions that use a Lambda ENI. Returns `undefined` if no complete function scan covers it. */
  readonly findConsumers: (eni: Eni) => readonly FunctionVersion[] | undefined;
  /** The function scan failed, and the caller accepts no assumption in its place. */
  readonly hasFunctionScanFailed?: boolean;
  /** The ENIs that had an `ela-attach` attachment when we first observed them. */
  readonly observedAttachedEniIds: ReadonlySet<string>;
  readonly now: number;
}

/** One EC2 call that changes something. The values of `action` appear in the log. */
export type Mutation = { readonly id: string } & (
  | { readonly action: 'delete-interface' | 'delete-group' | 'delete-endpoint' }
  | { readonly action: 'detach-interface'; readonly attachmentId: string }
  | { readonly action: 'revoke-rule'; readonly groupId: string; readonly egress: boolean }
  | { readonly action: 'withdraw-endpoint'; readonly subnetIds: readonly string[] }
);

export const getMutationKey = ({ action, id }: Pick<Mutation, 'action' | 'id'>): string => `${action} ${id}`;

declare const hasPassedSafetyChecks: unique symbol;

/** The brand cannot be written elsewhere, so every value of this type comes from core/decide/safety-checks.ts. */
export interface ApprovedMutation {
  readonly mutation: Mutation;
  /** Every iteration must have proposed the mutation for this long before it is executed. */
  readonly gracePeriodMs: number;
  /** A function scan that started before the end of the grace period is sufficient. */
  readonly acceptsEarlierScan?: boolean;
  readonly [hasPassedSafetyChecks]: true;
}

/**
 * Why an ENI is in scope.
 * - `blocking`: it blocks a subnet or security group that is pending deletion.
 * - `stack-function`: it belongs to one of the stack's functions, in an imported or retained network.
 * - `guarded`: it uses a retained security group that has a guard, as an external function's ENI may too.
 * - `unattributed`: it is any other detached Lambda ENI, and `wholeVpc` applies.
 * - `selected`: the user passed its ID.
 */
export type ScopeReason = 'blocking' | 'stack-function' | 'guarded' | 'unattributed' | 'selected';

/** The rule that determined the disposition. */
export type ReasonCode =
  | ('released' | 'unused' | 'legacy-attachment' | 'draining' | 'in-use' | 'function-scan-failed')
  | ('node-terminated' | 'node-exists' | 'node-unknown' | 'node-stopping' | 'node-too-new' | 'node-bad-date')
  | ('orphan' | 'referenced' | 'not-an-orphan')
  | ('other-account' | 'declared' | 'owner-not-deleted' | 'opt-in-disabled');

export interface Decision {
  readonly id: string;
  readonly type: string;
  /** The resources whose deletion it blocks. Empty for an ENI in an imported or retained network. */
  readonly blockedResourceIds: readonly string[];
  /** Only for an ENI. */
  readonly scopeReason?: ScopeReason;
  readonly disposition: 'delete' | 'wait' | 'skip';
  readonly reasonCode: ReasonCode;
  readonly approvedMutation?: ApprovedMutation;
  /**
   * Whether a function scan covers this Lambda ENI, or it is only assumed to be unused. No mutation is executed on an
   * assumption. Undefined if the disposition needs no function scan.
   */
  readonly evidence?: 'scan' | 'assumption';
  /** The opt-in that would delete it, if that is disabled. */
  readonly optIn?: OptIn;
}

/** The spelling of a disposition in the `verdict` field of the CLI's JSON and of the log. */
export const formatVerdict = (disposition: Decision['disposition']): string =>
  disposition === 'skip' ? 'leave' : disposition;
