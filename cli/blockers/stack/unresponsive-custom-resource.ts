// Detects a custom resource that has not responded, or whose function no longer exists.
import { isCustomType, SERVICE_TIMEOUT_SECONDS } from '../../../core/contract.ts';
import { buildAwsCommand } from '../../../core/model/remediation.ts';
import { formatDuration, MINUTE, SECOND } from '../../../core/util/time.ts';
import { isJanitorResource } from '../../../core/stack/janitor-resources.ts';
import { asJsonObject } from '../../../core/template/values.ts';
import { createValueResolver } from '../../aws/value-resolver.ts';
import { formatTime } from '../../report/age.ts';
import { hasDeletionStarted } from '../../../core/stack/status.ts';
import type { ResourceRule } from './rule.ts';

/** Most custom resources respond within this time, so an earlier wait needs no action. */
const TYPICAL_RESPONSE_MS = 5 * MINUTE;

function parseFunctionName(token: string | undefined): string | undefined {
  return token?.startsWith('arn:') ? /^arn:[\w-]+:lambda:[^:]*:\d*:function:([^:]+)/.exec(token)?.[1] : token;
}

const TIMED_OUT = /did not receive a response|failed to stabilize/i;
const FUNCTION_ARN = /arn:[\w-]+:lambda:[\w-]+:\d+:function:[\w-]+/;

export const UNRESPONSIVE_CUSTOM_RESOURCE_RULE: ResourceRule = {
  findingType: 'custom-resource',
  // A janitor or guard runs for a long time by design, so it is reported only after it has failed.
  appliesTo: (resource) =>
    isCustomType(resource.type) &&
    (/^(DELETE|UPDATE)_FAILED$/.test(resource.status) ||
      (resource.status.endsWith('_IN_PROGRESS') && !isJanitorResource(resource))),

  async evaluate(resource, context) {
    const { session, unchecked, now } = context;
    const { logicalId, status, reason = '', at } = resource;
    const { ServiceToken, ServiceTimeout } = asJsonObject(resource.definition?.properties);
    const resolveValue = createValueResolver(context.stack.resources, session);
    const resolveProperty = async (expression: unknown): Promise<string | undefined> =>
      (await unchecked.tryCall(() => resolveValue(expression, resource.stackId)))?.[0];
    const token = (await resolveProperty(ServiceToken)) ?? FUNCTION_ARN.exec(reason)?.[0];
    const name = parseFunctionName(token);
    const found = token && name ? await unchecked.tryCall(() => session.functions.getConfiguration(token)) : undefined;
    const timeout = (Number(await resolveProperty(ServiceTimeout)) || SERVICE_TIMEOUT_SECONDS) * SECOND;
    const hasFailed = status.endsWith('_FAILED');
    const deadline = `It times out at ${formatTime(at + timeout)}, in ${formatDuration(Math.max(0, at + timeout - now))}.`;
    const owner = { service: name ? 'lambda' : 'cloudformation', id: name };
    const retainClause = hasDeletionStarted(context.stack.record)
      ? ' or, once the stack is DELETE_FAILED, skip the resource with aws cloudformation delete-stack --retain-resources'
      : '';

    if (found === 'not-found') {
      return {
        type: 'missing-function',
        disposition: 'skip',
        owner,
        summary: `custom resource ${logicalId}, whose function ${name} no longer exists`,
        advice: `${hasFailed ? 'A retry would fail again.' : deadline} Create a function with that name that responds${retainClause}.`,
        remediations: [],
      };
    }
    if (hasFailed && !TIMED_OUT.test(reason)) return undefined;
    const logGroup = name && (found?.logGroup ?? `/aws/lambda/${name}`);
    const handlerSentence = name
      ? `Its function is ${name}, which logs to ${logGroup}.`
      : 'Its ServiceToken names no function that could be found.';
    const values = { logGroup, since: String(at - (hasFailed ? timeout : 0) - MINUTE) };
    return {
      disposition: hasFailed || now - at > TYPICAL_RESPONSE_MS ? 'skip' : 'wait',
      owner,
      summary: `custom resource ${logicalId}, which has not responded`,
      advice: `${handlerSentence} ${hasFailed ? `It has timed out. Fix the function${retainClause}.` : deadline}`,
      remediations: buildAwsCommand(
        'logs filter-log-events --log-group-name {logGroup} --start-time {since}',
        session.env,
        values,
      ),
    };
  },
};
