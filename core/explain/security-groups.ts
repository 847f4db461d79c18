// Explains security groups that block a VPC's deletion, and rules that block a security group's.
import type { Decision, EvaluationContext } from '../model/decision.ts';
import { getOwnerLifecycle, isDeletedWithStack } from '../model/finding.ts';
import type { Explanation } from '../model/finding.ts';
import { buildAwsCommand } from '../model/remediation.ts';
import type { SecurityGroup, SecurityGroupRule } from '../model/network.ts';
import { matchServiceSecurityGroup } from '../model/orphan-types.ts';
import type { StackResource } from '../model/stack-resources.ts';
import { SECURITY_GROUP_TYPE, SECURITY_GROUP_RULE_TYPES } from '../template/types.ts';
import { markAsOtherAccount } from './ownership.ts';

interface ExplainedDecision {
  readonly decision: Decision;
  readonly explanation: Explanation;
}

/** The resource will be deleted without manual action. */
const isResolvingItself = (explained?: ExplainedDecision): boolean =>
  explained !== undefined &&
  (explained.decision.disposition !== 'skip' || explained.explanation.ownerLifecycle === 'releasing');
const isOwnedByStack = (explained?: ExplainedDecision): boolean =>
  explained !== undefined && isDeletedWithStack(explained.explanation);

export function explainSecurityGroups(
  decisions: ReadonlyMap<string, Decision>,
  enis: ReadonlyMap<string, Explanation>,
  context: EvaluationContext,
): Map<string, Explanation> {
  const explained = new Map<string, Explanation>();
  const findExplained = (id: string): ExplainedDecision | undefined => {
    const [decision, explanation] = [decisions.get(id), explained.get(id) ?? enis.get(id)];
    return decision && explanation && { decision, explanation };
  };
  for (const group of context.securityGroups) {
    const decision = decisions.get(group.id);
    if (!decision) continue;
    const enis = context.enis
      .filter(({ securityGroupIds }) => securityGroupIds.includes(group.id))
      .map(({ id }) => findExplained(id));
    explained.set(group.id, explainSecurityGroup(group, decision, enis, context));
  }
  for (const rule of context.rules) {
    const [decision, group] = [decisions.get(rule.id), context.securityGroups.find(({ id }) => id === rule.groupId)];
    if (!decision || !group) continue;
    const [containing, referenced] = [findExplained(rule.groupId), findExplained(rule.referencedId)];
    // No action is needed if the rule's security group, or the one that it references, is about to be deleted.
    const needsNoAction =
      decision.reasonCode === 'not-an-orphan' && (isResolvingItself(containing) || isResolvingItself(referenced));
    if (!needsNoAction)
      explained.set(rule.id, explainSecurityGroupRule(rule, group, [referenced, containing], context));
  }
  return explained;
}

/** `enis` has an item for each ENI that uses the security group: `undefined` if that ENI is out of scope. */
function explainSecurityGroup(
  group: SecurityGroup,
  { reasonCode }: Decision,
  enis: (ExplainedDecision | undefined)[],
  { scope }: EvaluationContext,
): Explanation {
  const { id } = group;
  const serviceGroup = matchServiceSecurityGroup(group);
  const explanation: Explanation = {
    owner: { service: serviceGroup?.service ?? 'unknown', id },
    summary: `a security group${serviceGroup ? ` created by ${serviceGroup.creator}` : ''}`,
    description: group.name,
    remediations: buildAwsCommand('ec2 delete-security-group --group-id {id}', scope.env, { id }),
  };
  if (reasonCode === 'other-account') return markAsOtherAccount(explanation, group.accountId);
  if (scope.resources.hasPendingDeletion(serviceGroup?.stackTypes))
    return { ...explanation, ownerLifecycle: 'deleted-with-stack' };
  if (reasonCode === 'owner-not-deleted') {
    return { ...explanation, advice: 'It may belong to a resource that this stack retains or failed to delete.' };
  }
  if (reasonCode === 'referenced') return { ...explanation, advice: 'A rule in another security group references it.' };
  if (reasonCode !== 'in-use') return explanation;
  if (enis.every(isResolvingItself))
    return { ...explanation, ownerLifecycle: 'releasing', advice: 'It is deleted after its ENIs are.' };
  const ownerLifecycle = getOwnerLifecycle(enis.every((eni) => isResolvingItself(eni) || isOwnedByStack(eni)));
  return { ...explanation, ownerLifecycle, advice: 'An ENI still uses it.' };
}

/** Older stacks record a rule under a generated name instead of its `sgr-` ID, so it could be any rule. */
const mayBeRule = ({ type, physicalId }: StackResource, ruleId: string): boolean =>
  SECURITY_GROUP_RULE_TYPES.includes(type) && (physicalId === ruleId || !physicalId.startsWith('sgr-'));

/** `relatedGroups` are the referenced security group and the rule's own, where those are blockers too. */
function explainSecurityGroupRule(
  rule: SecurityGroupRule,
  group: SecurityGroup,
  relatedGroups: (ExplainedDecision | undefined)[],
  { scope }: EvaluationContext,
): Explanation {
  const { id, groupId, referencedId, egress } = rule;
  const { env, resources } = scope;
  const pattern = `ec2 revoke-security-group-${egress ? 'egress' : 'ingress'} --group-id {groupId} --security-group-rule-ids {id}`;
  const explanation: Explanation = {
    owner: { service: matchServiceSecurityGroup(group)?.service ?? 'unknown', id: groupId },
    summary: `a rule of security group ${groupId} that references ${referencedId}`,
    description: group.name,
    remediations: buildAwsCommand(pattern, env, { id, groupId }),
  };
  if (group.accountId !== env.accountId) return markAsOtherAccount(explanation, group.accountId);
  const ownerLifecycle = getOwnerLifecycle(
    relatedGroups.some(isOwnedByStack) ||
      resources.getState(SECURITY_GROUP_TYPE, groupId) === 'to-delete' ||
      resources.all.some((resource) => resource.state === 'to-delete' && mayBeRule(resource, id)),
  );
  return {
    ...explanation,
    ownerLifecycle,
    optIn: relatedGroups.map((related) => related?.decision.optIn).find(Boolean),
  };
}
