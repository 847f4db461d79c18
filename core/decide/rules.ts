// The deletion rules: what may be deleted, and on what evidence. Each rule checks the safest case first. Pure.
import type { Decision, EvaluationContext } from '../model/decision.ts';
import type { Endpoint, Eni, SecurityGroup, SecurityGroupRule } from '../model/network.ts';
import {
  ENDPOINT_DESCRIPTION,
  findOrphaningService,
  getCniNodeIds,
  isDeletableLambdaEni,
  isGuardDutyEndpoint,
  isLambdaEni,
  matchServiceSecurityGroup,
} from '../model/orphan-types.ts';
import { hasFunctionName } from '../model/placement.ts';
import { isSubnetPendingDeletion } from '../model/scope.ts';
import type { Scope } from '../model/scope.ts';
import {
  NEW_FUNCTION_GRACE_PERIOD_MS,
  NEW_NODE_GRACE_PERIOD_MS,
  SECURITY_GROUP_GRACE_PERIOD_MS,
  SERVICE_ENI_GRACE_PERIOD_MS,
} from '../model/timing.ts';
import { findSafetyViolation } from './safety-checks.ts';
import type { Proposal } from './safety-checks.ts';

const NOT_AN_ORPHAN: Proposal = { reasonCode: 'not-an-orphan' };

export function evaluateEni(eni: Eni, context: EvaluationContext): Proposal {
  if (isLambdaEni(eni)) return evaluateLambdaEni(eni, context);
  if (getCniNodeIds(eni).length > 0) return evaluateCniEni(eni, context);
  // The remaining rules need an opt-in, and apply only in a subnet that is pending deletion.
  if (!isSubnetPendingDeletion(context.scope, eni.subnetId)) return NOT_AN_ORPHAN;
  const service = findOrphaningService(eni);
  if (service) {
    return {
      reasonCode: 'orphan',
      mutation: { action: 'delete-interface', id: eni.id },
      gracePeriodMs: SERVICE_ENI_GRACE_PERIOD_MS,
      requiredOptIn: 'SERVICE_INTERFACES',
      ownerTypes: service.stackTypes,
    };
  }
  const endpoint = context.endpoints.get(ENDPOINT_DESCRIPTION.exec(eni.description)?.[1] ?? '');
  return endpoint?.subnetIds.includes(eni.subnetId) ? evaluateEndpoint(endpoint, context) : NOT_AN_ORPHAN;
}

/** No new function has both a security group that the stack is deleting and the name of a function that it deletes. */
const belongsToDeletedFunction = (eni: Eni, { securityGroupIds, deletedFunctions = [] }: Scope): boolean =>
  eni.securityGroupIds.some((id) => securityGroupIds.has(id)) &&
  deletedFunctions.some((deletedFunction) => hasFunctionName(eni, deletedFunction));

/** A proposal with `evidence` also waits for a function scan that shows no consumer: see evidence.ts. */
function evaluateLambdaEni(eni: Eni, context: EvaluationContext): Proposal {
  const { id, attachment } = eni;
  const mutation = { action: 'delete-interface', id } as const;
  const isDeletable = isDeletableLambdaEni(eni);

  // Evidence 1: Lambda released it while we were observing.
  if (isDeletable && context.observedAttachedEniIds.has(id)) return { reasonCode: 'released', mutation };

  if (context.hasFunctionScanFailed) return { reasonCode: 'function-scan-failed', evidence: 'assumption' };
  const consumers = context.findConsumers(eni);
  const evidence = consumers ? 'scan' : 'assumption';
  if (consumers?.length) return { reasonCode: 'in-use', evidence };

  // Evidence 2.
  if (isDeletable && belongsToDeletedFunction(eni, context.scope)) {
    return { reasonCode: 'unused', evidence, mutation, acceptsEarlierScan: true };
  }
  // Evidence 3. ListFunctions is eventually consistent, so the ENI may belong to a function that it does not return yet.
  if (isDeletable) return { reasonCode: 'unused', evidence, mutation, gracePeriodMs: NEW_FUNCTION_GRACE_PERIOD_MS };

  // Before 2019 Lambda used ordinary attachments, and never released some of them.
  const isLegacy = attachment?.id.startsWith('eni-attach') && attachment.ownerId === 'aws-lambda';
  if (isLegacy && attachment?.status === 'attached') {
    const detach = { action: 'detach-interface', id, attachmentId: attachment.id } as const;
    return { reasonCode: 'legacy-attachment', evidence, mutation: detach };
  }
  return { reasonCode: 'draining', evidence, shouldWait: true };
}

/** The Amazon VPC CNI can leak a detached ENI when its EKS node terminates. */
function evaluateCniEni(eni: Eni, { instanceStates, now }: EvaluationContext): Proposal {
  if (!instanceStates) return { reasonCode: 'node-unknown' };
  const states = getCniNodeIds(eni).map((id) => instanceStates.get(id) ?? 'terminated');
  if (states.some((state) => state !== 'terminated' && state !== 'shutting-down')) return { reasonCode: 'node-exists' };
  if (states.includes('shutting-down')) return { reasonCode: 'node-stopping', shouldWait: true };

  const createdAt = eni.tags['node.k8s.amazonaws.com/createdAt'];
  const ageMs = createdAt === undefined ? Infinity : now - Date.parse(createdAt);
  // With a tag that is not a date, or is far in the future, the grace period would never end.
  if (!(ageMs > -NEW_NODE_GRACE_PERIOD_MS)) return { reasonCode: 'node-bad-date' };
  if (ageMs < NEW_NODE_GRACE_PERIOD_MS) return { reasonCode: 'node-too-new', shouldWait: true };
  return { reasonCode: 'node-terminated', mutation: { action: 'delete-interface', id: eni.id } };
}

/** GuardDuty's endpoint is deleted only with the VPC. Otherwise the subnets pending deletion are removed from it. */
export function evaluateEndpoint(endpoint: Endpoint, { scope }: EvaluationContext): Proposal {
  const { id, state } = endpoint;
  if (!isGuardDutyEndpoint(endpoint) || state.startsWith('delet')) return NOT_AN_ORPHAN;
  const subnetIds = endpoint.subnetIds.filter((subnetId) => isSubnetPendingDeletion(scope, subnetId));
  const isEntireEndpoint = scope.isVpcPendingDeletion && subnetIds.length === endpoint.subnetIds.length;
  return {
    reasonCode: 'orphan',
    mutation: isEntireEndpoint ? { action: 'delete-endpoint', id } : { action: 'withdraw-endpoint', id, subnetIds },
    target: endpoint,
    requiredOptIn: 'GUARDDUTY',
  };
}

/** A service's security group must be unused, and every rule that references it must be one that we may revoke. */
export function evaluateSecurityGroup(securityGroup: SecurityGroup, context: EvaluationContext): Proposal {
  const { id } = securityGroup;
  const { optIn: requiredOptIn, stackTypes: ownerTypes } = matchServiceSecurityGroup(securityGroup) ?? {};
  if (!requiredOptIn) return NOT_AN_ORPHAN;
  const checks = { requiredOptIn, ownerTypes };

  const canRevokeReferences = ({ id: referrerId, accountId }: SecurityGroup): boolean => {
    const rules = context.rules.filter(({ groupId, referencedId }) => groupId === referrerId && referencedId === id);
    const isRevocable = (rule: SecurityGroupRule): boolean =>
      !findSafetyViolation({ ...rule, accountId, tags: {} }, { requiredOptIn: 'SERVICE_SECURITY_GROUPS' }, context);
    // With no rule in the list, DescribeSecurityGroupRules has failed.
    return rules.length > 0 && rules.every(isRevocable);
  };
  const referrers = context.securityGroups.filter((other) => other.id !== id && other.referencedIds.includes(id));
  if (!referrers.every(canRevokeReferences)) return { reasonCode: 'referenced', ...checks };
  if (context.enis.some((eni) => eni.securityGroupIds.includes(id))) return { reasonCode: 'in-use', ...checks };
  const mutation = { action: 'delete-group', id } as const;
  return { reasonCode: 'orphan', mutation, gracePeriodMs: SECURITY_GROUP_GRACE_PERIOD_MS, ...checks };
}

/** A rule is revoked only if the deletion of the security group that it references is approved. */
export function evaluateSecurityGroupRule(
  { id, groupId, referencedId, egress }: SecurityGroupRule,
  securityGroups: readonly Decision[],
): Proposal {
  if (!securityGroups.some((decision) => decision.id === referencedId && decision.approvedMutation)) {
    return NOT_AN_ORPHAN;
  }
  return {
    reasonCode: 'orphan',
    mutation: { action: 'revoke-rule', id, groupId, egress },
    gracePeriodMs: SECURITY_GROUP_GRACE_PERIOD_MS,
    requiredOptIn: 'SERVICE_SECURITY_GROUPS',
  };
}
