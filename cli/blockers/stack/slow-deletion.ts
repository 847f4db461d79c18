// Rules for a slow deletion. CloudFormation seldom gives a status reason while it waits.
import { buildAwsCommand } from '../../../core/model/remediation.ts';
import { FUNCTION_DELETION_TIMEOUT_MS } from '../../../core/model/timing.ts';
import { FUNCTION_TYPE } from '../../../core/model/stack-resources.ts';
import { joinSentences } from '../../../core/util/text.ts';
import { MINUTE } from '../../../core/util/time.ts';
import { isJanitorResource } from '../../../core/stack/janitor-resources.ts';
import { getDefinedProperty } from '../../../core/stack/definitions.ts';
import { isBeingDeleted } from '../../../core/stack/status.ts';
import { isVpcFunction } from '../../../core/stack/summary.ts';
import { formatAge, STUCK_THRESHOLD_MS } from '../../report/age.ts';
import { buildCliCommand } from '../../report/next-steps.ts';
import { isExplained, quoteReason, SLOW_THRESHOLD_MS, formatResource } from './rule.ts';
import type { ResourceRule } from './rule.ts';

/** Approximately how long CloudFormation waits for a function's ENIs or durable executions. */
const FUNCTION_WAIT_MS = { enis: FUNCTION_DELETION_TIMEOUT_MS, executions: 60 * MINUTE };

/** The function's ENIs may be in an imported network, where no other finding would explain the wait. */
export const WAITING_FUNCTION_RULE: ResourceRule = {
  findingType: 'lambda-function',
  appliesTo: (resource) => resource.type === FUNCTION_TYPE && isBeingDeleted(resource),

  async evaluate(resource, { now, session, stack, unchecked }) {
    const { logicalId, physicalId: name, reason = '', at, definition } = resource;
    const isCertain = reason.includes('NetworkInterfaces');
    if (!isCertain && now - at <= SLOW_THRESHOLD_MS) return undefined;
    // A function that an update removed has no definition in the template, but may still exist in Lambda.
    const found = definition ? undefined : await unchecked.tryCall(() => session.functions.getConfiguration(name));
    const settings = found === 'not-found' ? undefined : found;
    const isDurable =
      !isCertain && (settings?.isDurable ?? getDefinedProperty(definition, 'DurableConfig') !== undefined);
    const mayHaveEnis = isCertain || (settings?.isInVpc ?? (!definition || isVpcFunction(resource)));
    if (!isDurable && !mayHaveEnis) return undefined;

    const listRunning = 'lambda list-durable-executions-by-function --function-name {name} --statuses RUNNING';
    const sweep = buildCliCommand('sweep', ['--stack', stack.record.name, '--wait', '45m'], session.env.region);
    return {
      disposition: now - at > FUNCTION_WAIT_MS[isDurable ? 'executions' : 'enis'] + SLOW_THRESHOLD_MS ? 'skip' : 'wait',
      owner: { service: 'lambda', id: name },
      summary: `Lambda function ${logicalId}, which has been deleting for ${formatAge(now - at)}`,
      advice: joinSentences(
        isDurable &&
          'It is durable, so CloudFormation waits up to an hour for its running executions. To stop one, use aws lambda stop-durable-execution.',
        mayHaveEnis &&
          `CloudFormation is ${isCertain ? '' : 'probably '}waiting for its ENIs, which sweep deletes as Lambda releases them.`,
      ),
      remediations: [
        ...(isDurable ? buildAwsCommand(listRunning, session.env, { name }) : []),
        ...(mayHaveEnis ? [sweep] : []),
      ],
    };
  },
};

export const SLOW_DELETION_RULE: ResourceRule = {
  findingType: 'stack-resource',
  appliesTo: isBeingDeleted,

  evaluate(resource, context) {
    const { type, physicalId, reason, at } = resource;
    const age = context.now - at;
    if (age <= SLOW_THRESHOLD_MS || isExplained(resource, context)) return undefined;
    const isScalingGroup = type === 'AWS::AutoScaling::AutoScalingGroup';
    const inner = context.stack.resources.find(
      (candidate) => candidate.stackId === physicalId && isBeingDeleted(candidate),
    );
    const hint = isScalingGroup
      ? 'A lifecycle hook, or an instance that is protected from scale-in, can delay it.'
      : 'The console of its service may show what it is waiting for.';
    const summary = `${formatResource(resource)}, which has been deleting for ${formatAge(age)}`;
    const owner = { service: 'cloudformation', id: physicalId };
    if (inner)
      return {
        disposition: 'wait',
        owner,
        summary,
        advice: `It is currently deleting ${formatResource(inner)}.`,
        remediations: [],
      };
    const pattern = 'autoscaling describe-auto-scaling-groups --auto-scaling-group-names {name}';
    return {
      disposition: age > STUCK_THRESHOLD_MS && !isJanitorResource(resource) ? 'skip' : 'wait',
      owner,
      summary,
      advice: `${quoteReason(reason)} ${isJanitorResource(resource) ? 'It responds within an hour, and its log shows what it is waiting for.' : hint}`,
      remediations: isScalingGroup ? buildAwsCommand(pattern, context.session.env, { name: physicalId }) : [],
    };
  },
};
