import { join } from 'node:path';
import { Duration, Stack, Token, TokenComparison, aws_events as events, aws_lambda as lambda } from 'aws-cdk-lib';
import type { aws_iam as iam, aws_logs as logs } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import {
  DRY_RUN_VARIABLE,
  EXCLUDE_STACKS_VARIABLE,
  NOTIFICATION_TOPIC_VARIABLE,
  RETRY_STACKS_VARIABLE,
  SAFETY_NET_DESCRIPTION,
  SAFETY_NET_MINUTES,
  SAFETY_NET_SCHEDULE,
  SAFETY_NET_TIMEOUT_SECONDS,
} from '../../core/contract.ts';
import { Handler } from '../handler/function.ts';
import type { FunctionBundle } from '../handler/function.ts';
import { buildVpcStatements } from '../handler/permissions.ts';
import type { EniJanitorSafetyNetProps } from '../props.ts';
import { addWarning, validateSafetyNetProps } from '../validation.ts';
import { addAlarms } from './alarms.ts';
import { buildExclusionStatement, buildPublishStatements, buildRetryStatement, LIST_STACKS } from './permissions.ts';

const SAFETY_NET_BUNDLE: FunctionBundle = {
  directory: join(__dirname, '..', '..', 'safety-net'),
  description: SAFETY_NET_DESCRIPTION,
  timeout: Duration.seconds(SAFETY_NET_TIMEOUT_SECONDS),
};

/**
 * Covers every stack in an account and Region, with no change to those stacks.
 *
 * Every 5 minutes, it deletes the orphaned ENIs of each stack whose deletion, rollback or update cleanup is in progress
 * or has failed. Unlike `EniJanitor`, it cannot delay the deletion of a security group, so the first attempt may fail.
 */
export class EniJanitorSafetyNet extends Construct {
  /** The function, for alarms and grants. */
  readonly handlerFunction: lambda.Function;
  /** The function's execution role. */
  readonly role: iam.IRole;
  /** The log of deleted ENIs, and of stacks that need manual action. */
  readonly logGroup: logs.ILogGroup;

  constructor(scope: Construct, id: string, props: EniJanitorSafetyNetProps = {}) {
    super(scope, id);
    validateSafetyNetProps(props);
    const { dryRun = false, retryStacks, excludeStacks, notificationTopic } = props;
    const handler = new Handler(this, props.handler ?? {}, SAFETY_NET_BUNDLE);
    const statements = [LIST_STACKS];
    if (!dryRun) statements.push(...buildVpcStatements('*'));
    if (!dryRun && retryStacks) {
      statements.push(buildRetryStatement(retryStacks));
      if (excludeStacks) statements.push(buildExclusionStatement(excludeStacks));
    }
    if (notificationTopic) statements.push(...buildPublishStatements(notificationTopic.topicArn));
    const policy = handler.attachPolicy(handler, 'SweepPolicy', statements);

    const fn = handler.function;
    fn.addEnvironment(DRY_RUN_VARIABLE, String(dryRun));
    fn.addEnvironment(RETRY_STACKS_VARIABLE, retryStacks ?? '');
    fn.addEnvironment(EXCLUDE_STACKS_VARIABLE, excludeStacks ?? '');
    fn.addEnvironment(NOTIFICATION_TOPIC_VARIABLE, notificationTopic?.topicArn ?? '');
    // A run that is retried or starts late would overlap the next one.
    fn.configureAsyncInvoke({ retryAttempts: 0, maxEventAge: Duration.minutes(1) });

    const schedule = new events.CfnRule(handler, 'Schedule', {
      description: `eni-janitor: invokes the safety net every ${SAFETY_NET_MINUTES} minutes`,
      scheduleExpression: SAFETY_NET_SCHEDULE,
      targets: [{ id: 'SafetyNet', arn: fn.functionArn }],
    });
    schedule.node.addDependency(policy);
    new lambda.CfnPermission(handler, 'SchedulePermission', {
      action: 'lambda:InvokeFunction',
      functionName: fn.functionArn,
      principal: 'events.amazonaws.com',
      sourceArn: schedule.attrArn,
    });

    if (notificationTopic) {
      const { region } = notificationTopic.env;
      const isInOtherRegion = Token.compareStrings(region, Stack.of(this).region) === TokenComparison.DIFFERENT;
      if (isInOtherRegion) {
        const message = `notificationTopic is in ${region}, and an alarm can notify only a topic in its own Region, so the safety net's alarms have no action.`;
        addWarning(this, 'topicInOtherRegion', message);
      }
      addAlarms(handler, isInOtherRegion ? undefined : [notificationTopic.topicArn]);
    }
    this.handlerFunction = fn;
    this.role = handler.role;
    this.logGroup = handler.logGroup;
  }
}
