// Which resources a scope contains. No other resource reaches the rules, so no other can be modified. Pure.
import type { EvaluationContext, ScopeReason } from '../model/decision.ts';
import { isDetached } from '../model/network.ts';
import type { Endpoint, Eni, SecurityGroup, SecurityGroupRule } from '../model/network.ts';
import { isGuardDutyEndpoint, isLambdaEni } from '../model/orphan-types.ts';
import { mayBelongToFunction } from '../model/placement.ts';
import { getBlockedResourceIds } from '../model/scope.ts';
import type { Scope } from '../model/scope.ts';
import { SECURITY_GROUP_TYPE } from '../model/stack-resources.ts';
import type { InScope, NetworkResource } from './safety-checks.ts';

/** For a Lambda ENI that blocks nothing. If the scope has guards, only ENIs on their security groups can be the stack's. */
function findFunctionScopeReason(
  eni: Eni,
  { scope, observedAttachedEniIds }: EvaluationContext,
): ScopeReason | undefined {
  const { guardedSecurityGroupIds = new Set(), stackFunctions = [] } = scope;
  const isGuarded = eni.securityGroupIds.some((id) => guardedSecurityGroupIds.has(id));
  if (guardedSecurityGroupIds.size > 0 && !isGuarded) return undefined;
  if (stackFunctions.some((stackFunction) => mayBelongToFunction(eni, stackFunction))) return 'stack-function';
  // An ENI that was already detached when first observed is some other stack's orphan.
  return isGuarded && (!isDetached(eni) || observedAttachedEniIds.has(eni.id)) ? 'guarded' : undefined;
}

function findScopeReason(eni: Eni, isBlocking: boolean, context: EvaluationContext): ScopeReason | undefined {
  const { scope } = context;
  if (scope.selectedEniIds) return scope.selectedEniIds.has(eni.id) ? 'selected' : undefined;
  if (!isLambdaEni(eni)) return isBlocking && !scope.lambdaOnly ? 'blocking' : undefined;
  if (isBlocking) return 'blocking';
  if (scope.permittedSubnetIds?.has(eni.subnetId) === false) return undefined;
  const isUnattributed = scope.includeUnattributedEnis && isDetached(eni);
  return findFunctionScopeReason(eni, context) ?? (isUnattributed ? 'unattributed' : undefined);
}

export const selectEnis = (context: EvaluationContext): InScope<Eni>[] =>
  context.enis.flatMap((eni) => {
    const blockedResourceIds = getBlockedResourceIds(eni, context.scope);
    const scopeReason = findScopeReason(eni, blockedResourceIds.length > 0, context);
    if (!scopeReason) return [];
    return { resource: eni, subject: { id: eni.id, type: 'network-interface', blockedResourceIds, scopeReason } };
  });

/** GuardDuty's endpoint with no subnet. It has no ENI by which to find it, and still blocks the VPC's deletion. */
export const selectEndpoints = ({ endpoints, scope }: EvaluationContext): InScope<Endpoint>[] =>
  (scope.isVpcPendingDeletion ? [...endpoints.values()] : [])
    .filter((endpoint) => isGuardDutyEndpoint(endpoint) && endpoint.subnetIds.length === 0)
    .filter(({ state }) => state !== 'deleted')
    .map((endpoint) => ({
      resource: { ...endpoint, accountId: endpoint.accountId || scope.env.accountId },
      subject: { id: endpoint.id, type: 'vpc-endpoint', blockedResourceIds: [scope.vpcId] },
    }));

const isBlockingVpc = ({ id, name }: SecurityGroup, scope: Scope): boolean =>
  scope.isVpcPendingDeletion && name !== 'default' && !scope.resources.find(SECURITY_GROUP_TYPE, id);

/** The security groups of a VPC that is pending deletion, except its default one and the stack's. */
export const selectSecurityGroups = ({ securityGroups, scope }: EvaluationContext): InScope<SecurityGroup>[] =>
  securityGroups
    .filter((securityGroup) => isBlockingVpc(securityGroup, scope))
    .map((resource) => ({
      resource,
      subject: { id: resource.id, type: 'security-group', blockedResourceIds: [scope.vpcId] },
    }));

/** The security groups that are pending deletion, or that must be deleted before the VPC can be. */
export const getPendingSecurityGroupIds = (securityGroups: readonly SecurityGroup[], scope: Scope): Set<string> =>
  new Set(
    securityGroups
      .filter((securityGroup) => scope.securityGroupIds.has(securityGroup.id) || isBlockingVpc(securityGroup, scope))
      .map(({ id }) => id),
  );

/** The rules of other security groups that reference one of those. */
export function selectSecurityGroupRules(context: EvaluationContext): InScope<SecurityGroupRule & NetworkResource>[] {
  const { securityGroups, rules, scope } = context;
  const pendingIds = getPendingSecurityGroupIds(securityGroups, scope);
  const accountIds = new Map(securityGroups.map(({ id, accountId }) => [id, accountId]));
  return rules.flatMap((rule) => {
    const { id, groupId, referencedId } = rule;
    const accountId = accountIds.get(groupId);
    if (accountId === undefined || referencedId === groupId || !pendingIds.has(referencedId)) return [];
    return {
      resource: { ...rule, accountId, tags: {} },
      subject: { id, type: 'security-group-rule', blockedResourceIds: [referencedId] },
    };
  });
}
