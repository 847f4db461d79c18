// The problems that `doctor` reports, each with its remediation.
import { MINUTE } from '../../../core/util/time.ts';
import { DETACH_ENI_ACTION } from '../../../core/model/permission-check.ts';
import { buildAwsCommand } from '../../../core/model/remediation.ts';
import type { Remediation } from '../../../core/model/remediation.ts';
import type { AwsEnvironment } from '../../../core/model/scope.ts';
import { formatTruncatedList } from '../../../core/util/text.ts';
import type { FunctionConfiguration } from '../../aws/lambda.ts';

const MAX_LISTED_NAMES = 5;

export interface Diagnostic {
  readonly code:
    | 'no-janitor'
    | 'retained'
    | 'no-handler'
    | 'no-concurrency'
    | 'short-timeout'
    | 'too-old'
    | 'broken'
    | 'denied'
    | 'unreachable'
    | 'not-scheduled'
    | 'topic-in-other-region';
  /** A warning does not change the exit code. */
  readonly severity: 'error' | 'warning';
  /** The name of the handler, stack or resource. */
  readonly id: string;
  readonly reason: string;
  readonly advice: string;
  readonly remediation?: Remediation;
  readonly actions?: readonly string[];
}

/** A check that could not be completed. */
export interface SkippedCheck {
  readonly action: string | null;
  readonly reason: string;
}

export interface Handler extends FunctionConfiguration {
  readonly name: string;
  readonly env: AwsEnvironment;
}

const TEMPLATE_ADVICE = 'If the template or a CDK Aspect sets it, change it there too.';

/** How far back a printed log query starts. It cannot be `aws logs tail`, which version 1 of the AWS CLI lacks. */
const LOG_WINDOW_MS = 10 * MINUTE;

const buildHandlerCommand = (
  pattern: string,
  { name, env, logGroup = `/aws/lambda/${name}` }: Handler,
): Remediation | undefined =>
  buildAwsCommand(pattern, env, { name, logGroup, since: String(Date.now() - LOG_WINDOW_MS) })[0];

export const reportNoJanitor = (stackName: string, consumerNames: readonly string[]): Diagnostic => ({
  code: 'no-janitor',
  severity: 'error',
  id: stackName,
  reason: `No janitor covers the VPC of ${formatTruncatedList(consumerNames, MAX_LISTED_NAMES)}.`,
  advice:
    'In the CDK, add EniJanitor.protect(app). For CloudFormation or SAM, run eni-janitor protect on the template. For the Serverless Framework, add the plugin eni-janitor/serverless. Then deploy.',
});

/** `policy` is the janitor's `DeletionPolicy`, or `undefined` if its value cannot be determined. */
export const reportRetainedJanitor = (resourceName: string, policy: string | undefined): Diagnostic => ({
  code: 'retained',
  severity: policy ? 'error' : 'warning',
  id: resourceName,
  reason: policy
    ? `${resourceName} has DeletionPolicy: ${policy}, so it does not run when the stack is deleted.`
    : `The DeletionPolicy of ${resourceName} cannot be determined, and a retained janitor never runs.`,
  advice: `Remove the janitor's DeletionPolicy, and deploy. In the CDK, RemovalPolicies or an Aspect may have set it.`,
});

export const reportMissingHandler = (name: string): Diagnostic => ({
  code: 'no-handler',
  severity: 'error',
  id: name,
  reason: `The handler ${name} does not exist, so the stack's deletion will fail.`,
  advice:
    'Create a function with that name from dist/templates/handler.zip. Or, once the stack is DELETE_FAILED, skip the janitor and its guards with delete-stack --retain-resources.',
});

export const reportZeroConcurrency = (handler: Handler): Diagnostic => ({
  code: 'no-concurrency',
  severity: 'error',
  id: handler.name,
  reason: `The handler ${handler.name} has a reserved concurrency of 0, so Lambda throttles every invocation.`,
  advice: `Remove the reserved concurrency. ${TEMPLATE_ADVICE}`,
  remediation: buildHandlerCommand('lambda delete-function-concurrency --function-name {name}', handler),
});

export const reportShortTimeout = (handler: Handler, minSeconds: number, defaultSeconds: number): Diagnostic => ({
  code: 'short-timeout',
  severity: 'error',
  id: handler.name,
  reason: `The handler ${handler.name} has a timeout of ${handler.timeoutSeconds} seconds, and needs at least ${minSeconds}.`,
  advice: `Increase the timeout. ${TEMPLATE_ADVICE}`,
  remediation: buildHandlerCommand(
    `lambda update-function-configuration --function-name {name} --timeout ${defaultSeconds}`,
    handler,
  ),
});

export const reportOutdatedHandler = ({ name }: Handler): Diagnostic => ({
  code: 'too-old',
  severity: 'error',
  id: name,
  reason: `The handler ${name} is from a release that does not support doctor, so its permissions cannot be checked.`,
  advice: 'Update eni-janitor, and deploy the stack that contains the handler.',
});

export const reportBrokenHandler = (handler: Handler): Diagnostic => ({
  code: 'broken',
  severity: 'error',
  id: handler.name,
  reason: `The handler ${handler.name} returned an error or an unexpected response.`,
  advice: 'Its log has the cause. Revert any change to its code, runtime or memory, and deploy it again.',
  remediation: buildHandlerCommand('logs filter-log-events --log-group-name {logGroup} --start-time {since}', handler),
});

export function reportDeniedActions(handler: Handler, actions: readonly string[]): Diagnostic {
  const isDetachOnly = actions.every((action) => action === DETACH_ENI_ACTION);
  const note = isDetachOnly ? ' Only ENIs that Lambda created before 2019 need that action.' : '';
  return {
    code: 'denied',
    severity: isDetachOnly ? 'warning' : 'error',
    id: handler.name,
    reason: `The handler ${handler.name} is not authorized to perform ${actions.join(', ')}.${note}`,
    advice: `Allow it for ${handler.roleArn} in the role's policies, its permissions boundary and any service control policy. The handler's log has the error from AWS.`,
    remediation: buildHandlerCommand(
      'logs filter-log-events --log-group-name {logGroup} --filter-pattern notAllowed --start-time {since}',
      handler,
    ),
    actions,
  };
}

export const reportUnreachableApis = ({ name }: Handler, actions: readonly string[]): Diagnostic => ({
  code: 'unreachable',
  severity: 'error',
  id: name,
  reason: `The handler ${name} is in a VPC, and received no response to ${formatTruncatedList(actions, MAX_LISTED_NAMES)}.`,
  advice:
    'Give its subnets a NAT gateway, or VPC endpoints for EC2, Lambda, CloudFormation and S3 (for a safety net, SNS instead of S3).',
  actions,
});

const RECREATE_ADVICE = 'The safety net keeps no state: delete its stack and deploy it again.';

export const reportMissingSafetyNet = (name: string): Diagnostic => ({
  code: 'no-handler',
  severity: 'error',
  id: name,
  reason: `The safety net's function ${name} does not exist.`,
  advice: RECREATE_ADVICE,
});

export const reportInvalidSchedule = ({ name }: Handler, cause: string): Diagnostic => ({
  code: 'not-scheduled',
  severity: 'error',
  id: name,
  reason: `The safety net ${name} does not run on schedule, because ${cause}.`,
  advice: RECREATE_ADVICE,
});

export const reportDisabledSchedule = (handler: Handler, ruleName: string): Diagnostic => ({
  ...reportInvalidSchedule(handler, `the rule ${ruleName} is disabled`),
  advice: 'Enable the rule.',
  remediation: buildAwsCommand('events enable-rule --name {ruleName}', handler.env, { ruleName })[0],
});

export const reportTopicInOtherRegion = ({ name, env }: Handler, topicArn: string): Diagnostic => ({
  code: 'topic-in-other-region',
  severity: 'warning',
  id: name,
  reason: `The safety net's alarms have no action, because its topic ${topicArn} is in another Region.`,
  advice: `Use a topic in ${env.region}, or forward the alarms' state changes with EventBridge.`,
});
