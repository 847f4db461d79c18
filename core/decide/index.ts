// Decides what may be deleted: each resource in scope is evaluated by a rule, whose proposal passes the safety checks. Pure.
import type { Decision, EvaluationContext } from '../model/decision.ts';
import { selectEndpoints, selectEnis, selectSecurityGroupRules, selectSecurityGroups } from './in-scope.ts';
import { evaluateEndpoint, evaluateEni, evaluateSecurityGroup, evaluateSecurityGroupRule } from './rules.ts';
import { applySafetyChecks } from './safety-checks.ts';
import type { InScope, NetworkResource, Proposal } from './safety-checks.ts';

/** Returns the decisions in the order in which the resources can be deleted. */
export function evaluateResources(context: EvaluationContext): Decision[] {
  const decideAll = <T extends NetworkResource>(
    selected: readonly InScope<T>[],
    evaluate: (resource: T, context: EvaluationContext) => Proposal,
  ): Decision[] => selected.map((inScope) => applySafetyChecks(inScope, evaluate(inScope.resource, context), context));

  const securityGroups = decideAll(selectSecurityGroups(context), evaluateSecurityGroup);
  return [
    ...decideAll(selectEnis(context), evaluateEni),
    ...decideAll(selectEndpoints(context), evaluateEndpoint),
    ...decideAll(selectSecurityGroupRules(context), (rule) => evaluateSecurityGroupRule(rule, securityGroups)),
    ...securityGroups,
  ];
}
