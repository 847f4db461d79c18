// Finds the causes of a stuck stack other than its network's blockers.
import type { Finding } from '../../../core/model/finding.ts';
import type { TreeRecord } from '../../../core/stack/stack-tree.ts';
import { BUSY_VOLUME_RULE, CRASH_LOOP_RULE, PROTECTED_INSTANCES_RULE } from './compute-resources.ts';
import { findImports, findFailedRollback, findTerminationProtection, evaluateStackStatus } from './stack-status.ts';
import { FAILED_CHANGE_RULE, FAILED_DELETION_RULE } from './failed-resource.ts';
import type { StackContext } from './rule.ts';
import { UNRESPONSIVE_CUSTOM_RESOURCE_RULE } from './unresponsive-custom-resource.ts';
import { SLOW_DELETION_RULE, WAITING_FUNCTION_RULE } from './slow-deletion.ts';

/** The first rule that returns an evaluation wins, so the general rules come last. */
const RULES = [
  BUSY_VOLUME_RULE,
  CRASH_LOOP_RULE,
  PROTECTED_INSTANCES_RULE,
  UNRESPONSIVE_CUSTOM_RESOURCE_RULE,
  WAITING_FUNCTION_RULE,
  FAILED_DELETION_RULE,
  FAILED_CHANGE_RULE,
  SLOW_DELETION_RULE,
];

async function evaluateResource(resource: TreeRecord, context: StackContext): Promise<Finding[]> {
  for (const { appliesTo, evaluate, findingType } of RULES) {
    const evaluation = appliesTo(resource) ? await evaluate(resource, context) : undefined;
    if (!evaluation) continue;
    const { record, nested } = context.stack;
    const nestedStack = nested.find(({ id }) => id === resource.stackId);
    const advice = nestedStack
      ? `It is in nested stack ${nestedStack.name}. ${evaluation.advice ?? ''}`.trim()
      : evaluation.advice;
    return [{ id: resource.logicalId, type: findingType, blockedResourceIds: [record.name], ...evaluation, advice }];
  }
  return [];
}

export async function findStackBlockers(context: StackContext): Promise<Finding[]> {
  const findings = await findImports(context);
  for (const resource of context.stack.resources) findings.push(...(await evaluateResource(resource, context)));
  findings.push(...findFailedRollback(context));
  const isUnexplained = findings.length === 0 && context.knownBlockers.length === 0;
  return [...findTerminationProtection(context), ...(isUnexplained ? evaluateStackStatus(context) : findings)];
}
