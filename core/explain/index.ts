// Explains decisions: each resource's owner, what will happen to the owner, and the remediation. No I/O.
import type { Decision, EvaluationContext, ReasonCode } from '../model/decision.ts';
import type { Explanation } from '../model/finding.ts';
import { isLambdaEni } from '../model/orphan-types.ts';
import { isDetached } from '../model/network.ts';
import type { Eni } from '../model/network.ts';
import { joinSentences } from '../util/text.ts';
import { explainEndpoint, explainEndpointEni } from './endpoints.ts';
import { explainSecurityGroups } from './security-groups.ts';
import { explainLambdaEni } from './lambda-enis.ts';
import { explainManagedEni } from './managed-resources.ts';
import { markAsOtherAccount, getOwnership, applyOwnership } from './ownership.ts';
import { buildDeleteEniCommand, explainServiceEni, explainUnknownEni } from './service-enis.ts';
import { matchOwner } from './owner-matching.ts';
import { findDefaultSecurityGroupId } from './remediation.ts';

/** Appended to the name of the EKS node that a detached ENI belongs to. */
const NODE_STATE_CLAUSES: Partial<Record<ReasonCode, string>> = {
  'node-unknown': 'which could not be looked up',
  'node-exists': 'which still exists and may attach it',
  'node-stopping': 'which is shutting down',
  'node-bad-date': 'with an invalid creation time',
  'node-too-new': 'created less than 5 minutes ago',
  'node-terminated': 'which no longer exists',
};

/** Returns the explanations by resource ID. A security group rule that needs no action is omitted. */
export function explainDecisions(decisions: readonly Decision[], context: EvaluationContext): Map<string, Explanation> {
  const byId = new Map(decisions.map((decision) => [decision.id, decision]));
  const explained = new Map<string, Explanation>();
  const defaultId = findDefaultSecurityGroupId(context);
  for (const eni of context.enis) {
    const decision = byId.get(eni.id);
    if (!decision) continue;
    const explanation = explainEni(eni, decision, context);
    const advice = joinSentences(explanation.advice, formatDefaultGroupWarning(eni, explanation, defaultId));
    explained.set(eni.id, { ...explanation, advice, description: eni.description });
  }
  for (const endpoint of context.endpoints.values()) {
    if (byId.has(endpoint.id)) explained.set(endpoint.id, explainEndpoint(endpoint, context));
  }
  return new Map([...explained, ...explainSecurityGroups(byId, explained, context)]);
}

/** The default security group's rules may not suit the owner, so warn if a command assigns it. */
function formatDefaultGroupWarning(
  { securityGroupIds }: Eni,
  { remediations }: Explanation,
  id: string | undefined,
): string | undefined {
  const isAssigned = id && !securityGroupIds.includes(id) && remediations.some(({ argv }) => argv.join().includes(id));
  return isAssigned ? `Replace ${id}, the VPC's default security group, with the one that you want.` : undefined;
}

function explainEni(eni: Eni, decision: Decision, context: EvaluationContext): Explanation {
  const { reasonCode } = decision;
  const { resources, env } = context.scope;
  const declared = resources.find('AWS::EC2::NetworkInterface', eni.id);
  const isLambda = isLambdaEni(eni) && !declared;
  const managed = isLambda ? undefined : explainManagedEni(eni, context);
  const explanation = isLambda
    ? explainLambdaEni(eni, decision, context)
    : (managed ?? explainByOwnerRule(eni, context));

  if (eni.accountId !== env.accountId) return markAsOtherAccount(explanation, eni.accountId);
  if (declared) return applyOwnership(explainDeclaredEni(explanation, eni, context), getOwnership(declared));
  if (isLambda || managed) return explanation;
  if (NODE_STATE_CLAUSES[reasonCode]) {
    return {
      ...explanation,
      summary: `${explanation.summary}, ${NODE_STATE_CLAUSES[reasonCode]}`,
      ownerLifecycle: reasonCode === 'node-bad-date' ? undefined : explanation.ownerLifecycle,
    };
  }
  if (reasonCode === 'orphan' && isDetached(eni) && explanation.owner.service !== 'vpc-endpoint') {
    return { ...explanation, advice: 'It is deleted after it has been detached for 3 minutes.' };
  }
  return explainEndpointEni(eni, explanation, context) ?? explanation;
}

/** The stack declares this ENI, so its owner is not unknown and no CloudTrail lookup is needed. */
function explainDeclaredEni(explanation: Explanation, eni: Eni, { scope }: EvaluationContext): Explanation {
  const { owner } = explanation;
  if (owner.service !== 'unknown') return explanation;
  return {
    owner,
    summary: `ENI ${eni.id}`,
    remediations: isDetached(eni) ? buildDeleteEniCommand(eni, scope) : [],
  };
}

function explainByOwnerRule(eni: Eni, context: EvaluationContext): Explanation {
  const match = matchOwner(eni);
  return match ? explainServiceEni(eni, match, context) : explainUnknownEni(eni, context);
}
