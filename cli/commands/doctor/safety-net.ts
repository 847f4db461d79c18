// Finds a stack's safety nets, and checks their schedule, configuration and permissions.
import {
  DRY_RUN_VARIABLE,
  NOTIFICATION_TOPIC_VARIABLE,
  RETRY_STACKS_VARIABLE,
  SAFETY_NET_DESCRIPTION,
  SAFETY_NET_SCHEDULE,
  SAFETY_NET_TIMEOUT_SECONDS,
} from '../../../core/contract.ts';
import { matchesPattern } from '../../../core/model/name-pattern.ts';
import { getDefinedProperty } from '../../../core/stack/definitions.ts';
import type { TreeRecord } from '../../../core/stack/stack-tree.ts';
import { findReferencedNames } from '../../../core/template/references.ts';
import { FUNCTION_TYPE } from '../../../core/template/types.ts';
import { asList, getPath } from '../../../core/template/values.ts';
import type { EventBridgeApi } from '../../aws/eventbridge.ts';
import type { Session } from '../../aws/session.ts';
import type { ValueResolver } from '../../aws/value-resolver.ts';
import * as diagnostics from './diagnostics.ts';
import type { Diagnostic, Handler } from './diagnostics.ts';
import { HandlerChecker, markNotTried } from './handler-checker.ts';
import type { CheckResult } from './handler-checker.ts';

/** A setting that cannot be determined is `undefined`. */
export interface DeployedSafetyNet {
  readonly resource: TreeRecord;
  readonly functionArn: string;
  /** The name of the EventBridge rule that the stack created for it. */
  readonly ruleName?: string;
  readonly dryRun?: boolean;
  readonly hasRetryPatterns: boolean;
  readonly topicArn?: string;
}

/** Every release gives the safety net a description with this prefix. */
const DESCRIPTION_PREFIX = 'eni-janitor: the safety net';
const RULE_TYPE = 'AWS::Events::Rule';

const isSafetyNet = ({ type, physicalId, definition }: TreeRecord): boolean =>
  type === FUNCTION_TYPE &&
  physicalId !== '' &&
  String(getDefinedProperty(definition, 'Description')).startsWith(DESCRIPTION_PREFIX);

async function readSafetyNet(
  resource: TreeRecord,
  resources: readonly TreeRecord[],
  resolveValue: ValueResolver,
): Promise<DeployedSafetyNet> {
  const { stackId, logicalId, definition } = resource;
  const readVariable = (name: string): Promise<string[] | undefined> =>
    resolveValue(getPath(definition?.properties, 'Environment', 'Variables', name), stackId);
  const rule = resources.find(
    (candidate) =>
      candidate.type === RULE_TYPE &&
      candidate.stackId === stackId &&
      getDefinedProperty(candidate.definition, 'ScheduleExpression') !== undefined &&
      findReferencedNames(getDefinedProperty(candidate.definition, 'Targets')).includes(logicalId),
  );
  return {
    resource,
    functionArn: (await resolveValue({ 'Fn::GetAtt': [logicalId, 'Arn'] }, stackId))?.[0] ?? '',
    ruleName: rule?.physicalId,
    dryRun: (await readVariable(DRY_RUN_VARIABLE))?.every((value) => value !== 'false'),
    hasRetryPatterns: (await readVariable(RETRY_STACKS_VARIABLE))?.length !== 0,
    topicArn: (await readVariable(NOTIFICATION_TOPIC_VARIABLE))?.[0],
  };
}

export const findSafetyNets = (
  resources: readonly TreeRecord[],
  resolveValue: ValueResolver,
): Promise<DeployedSafetyNet[]> =>
  Promise.all(resources.filter(isSafetyNet).map((resource) => readSafetyNet(resource, resources, resolveValue)));

/** `policy` is a function's resource-based policy, as Lambda's AddPermission writes it. */
const isRuleAllowed = (policy: unknown, ruleArn: string): boolean =>
  asList(getPath(policy, 'Statement')).some((statement) => {
    const sourceArn = getPath(statement, 'Condition', 'ArnLike', 'AWS:SourceArn');
    return (
      getPath(statement, 'Effect') === 'Allow' &&
      asList(getPath(statement, 'Principal', 'Service')).includes('events.amazonaws.com') &&
      (typeof sourceArn !== 'string' || matchesPattern(sourceArn, ruleArn))
    );
  });

async function findScheduleProblem(
  { ruleName, functionArn }: DeployedSafetyNet,
  handler: Handler,
  session: Session,
  eventBridge: EventBridgeApi,
): Promise<Diagnostic | undefined> {
  const rule = ruleName ? await eventBridge.findRule(ruleName) : undefined;
  if (!ruleName || !rule) return diagnostics.reportInvalidSchedule(handler, 'its EventBridge rule does not exist');
  if (!rule.isEnabled) return diagnostics.reportDisabledSchedule(handler, ruleName);
  if (rule.scheduleExpression !== SAFETY_NET_SCHEDULE) {
    const actual = rule.scheduleExpression ?? 'no schedule';
    return diagnostics.reportInvalidSchedule(handler, `the rule ${ruleName} has ${actual}, not ${SAFETY_NET_SCHEDULE}`);
  }
  if (!rule.targetArns.includes(functionArn)) {
    return diagnostics.reportInvalidSchedule(handler, `it is not a target of the rule ${ruleName}`);
  }
  return isRuleAllowed(await session.functions.getResourcePolicy(handler.name), rule.arn)
    ? undefined
    : diagnostics.reportInvalidSchedule(handler, `its resource-based policy does not allow the rule ${ruleName}`);
}

export async function checkSafetyNet(
  safetyNet: DeployedSafetyNet,
  session: Session,
  eventBridge: EventBridgeApi,
): Promise<CheckResult> {
  const { resource, functionArn, dryRun, hasRetryPatterns, topicArn } = safetyNet;
  const checker = new HandlerChecker(session);
  const reported = checker.result.diagnostics;
  await checker.tryCall(async () => {
    const handler = await checker.findHandler(resource.physicalId, functionArn, diagnostics.reportMissingSafetyNet);
    if (!handler) return;
    const scheduleProblem = await checker.tryCall(() => findScheduleProblem(safetyNet, handler, session, eventBridge));
    if (scheduleProblem) reported.push(scheduleProblem);
    if (handler.timeoutSeconds < SAFETY_NET_TIMEOUT_SECONDS) {
      reported.push(diagnostics.reportShortTimeout(handler, SAFETY_NET_TIMEOUT_SECONDS, SAFETY_NET_TIMEOUT_SECONDS));
    }
    if (topicArn && topicArn.split(':')[3] !== session.env.region) {
      reported.push(diagnostics.reportTopicInOtherRegion(handler, topicArn));
    }
    // An older release would start a run, and delete resources, on any event.
    if (handler.description !== SAFETY_NET_DESCRIPTION) {
      reported.push(diagnostics.reportOutdatedHandler(handler));
      return;
    }
    const untriedActions = [
      ...(hasRetryPatterns && !dryRun ? ['cloudformation:DeleteStack'] : []),
      ...(topicArn ? ['sns:Publish'] : []),
    ];
    const untried = markNotTried(untriedActions, 'the API has no dry run');
    await checker.checkPermissions(handler, functionArn, { stackId: resource.stackId }, untried);
  });
  return checker.result;
}
