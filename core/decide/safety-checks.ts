// The safety checks. A rule can only propose a mutation, and only `applySafetyChecks` can approve one.
import type { OptIn } from '../contract.ts';
import type { ApprovedMutation, Decision, EvaluationContext, Mutation, ReasonCode } from '../model/decision.ts';
import type { Tags } from '../model/network.ts';
import { STACK_ID_TAG } from '../model/stack-resources.ts';
import { MIN_POLL_INTERVAL_MS } from '../model/timing.ts';

/** An ENI, a security group, a security group rule or a VPC endpoint. */
export interface NetworkResource {
  readonly id: string;
  readonly accountId: string;
  readonly tags: Tags;
}

/** Only in-scope.ts creates these, so the safety checks never receive a resource outside the scope. */
export interface InScope<T extends NetworkResource> {
  readonly resource: T;
  readonly subject: Pick<Decision, 'id' | 'type' | 'blockedResourceIds' | 'scopeReason'>;
}

/** A rule's result. With neither `mutation` nor `shouldWait`, the resource is skipped. */
export interface Proposal extends Pick<Decision, 'reasonCode' | 'evidence'> {
  readonly mutation?: Mutation;
  /** By default, two iterations must propose the mutation. */
  readonly gracePeriodMs?: number;
  readonly acceptsEarlierScan?: boolean;
  /** The resource will become deletable without manual action. */
  readonly shouldWait?: boolean;
  /** What the mutation changes, if that is not the resource itself. */
  readonly target?: Pick<NetworkResource, 'id' | 'tags'>;
  /** The CloudFormation resource types that may own the resource. */
  readonly ownerTypes?: readonly string[];
  readonly requiredOptIn?: OptIn;
}

/** Why `resource` must not be modified, whatever the evidence that it is unused. */
export function findSafetyViolation(
  resource: NetworkResource,
  proposal: Omit<Proposal, 'reasonCode'>,
  context: EvaluationContext,
): ReasonCode | undefined {
  const { target = resource, ownerTypes = [], requiredOptIn } = proposal;
  const { env, resources } = context.scope;
  if (resource.accountId !== env.accountId) return 'other-account';
  if ([resource, target].some(({ id, tags }) => resources.isDeclared(id) || STACK_ID_TAG in tags)) return 'declared';
  // An owner that is retained, has failed to delete or is pending deletion may still need it.
  if (resources.hasUndeleted(ownerTypes)) return 'owner-not-deleted';
  if (requiredOptIn && !context.enabledOptIns.has(requiredOptIn)) return 'opt-in-disabled';
  return undefined;
}

export function applySafetyChecks(
  { resource, subject }: InScope<NetworkResource>,
  proposal: Proposal,
  context: EvaluationContext,
): Decision {
  const { reasonCode, evidence, mutation, gracePeriodMs = MIN_POLL_INTERVAL_MS, acceptsEarlierScan } = proposal;
  const violation = findSafetyViolation(resource, proposal, context);
  if (violation) {
    const optIn = violation === 'opt-in-disabled' ? { optIn: proposal.requiredOptIn } : {};
    return { ...subject, disposition: 'skip', reasonCode: violation, ...optIn };
  }
  if (!mutation) return { ...subject, disposition: proposal.shouldWait ? 'wait' : 'skip', reasonCode, evidence };
  const approvedMutation = { mutation, gracePeriodMs, acceptsEarlierScan } as ApprovedMutation;
  return { ...subject, disposition: 'delete', reasonCode, evidence, approvedMutation };
}
