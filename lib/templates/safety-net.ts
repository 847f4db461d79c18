// The safety net as one file with inline code, which the console and StackSets accept without packaging.
import { Aws, CfnOutput, Fn, Token } from 'aws-cdk-lib';
import type { App, CfnCondition, CfnResource } from 'aws-cdk-lib';
import {
  DRY_RUN_VARIABLE,
  EXCLUDE_STACKS_VARIABLE,
  NOTIFICATION_TOPIC_VARIABLE,
  RETRY_STACKS_VARIABLE,
} from '../../core/contract.ts';
import { EXPECTED_PATTERN_LIST, MAX_PATTERN_LIST_LENGTH, PATTERN_LIST_FORMAT } from '../../core/model/name-pattern.ts';
import type { Handler } from '../handler/function.ts';
import { buildVpcStatements } from '../handler/permissions.ts';
import type { Statement } from '../handler/permissions.ts';
import { addAlarms } from '../safety-net/alarms.ts';
import { EniJanitorSafetyNet } from '../safety-net/index.ts';
import {
  buildExclusionStatement,
  buildPublishStatements,
  buildRetryStatement,
  LIST_STACKS,
} from '../safety-net/permissions.ts';
import { PlainTemplate } from './base.ts';

/** The build replaces this with the function's code. */
export const CODE_PLACEHOLDER = 'THE_CODE_GOES_HERE';

const DESCRIPTION =
  'eni-janitor: every 5 minutes, deletes orphaned Lambda network interfaces from each stack in this account and Region whose deletion is in progress or has failed.';

const applyCondition = (condition: CfnCondition, ...statements: Statement[]): unknown[] =>
  statements.map((statement) => Fn.conditionIf(condition.logicalId, statement, Aws.NO_VALUE));

const isNotEmpty = (parameter: string): ReturnType<typeof Fn.conditionNot> =>
  Fn.conditionNot(Fn.conditionEquals(parameter, ''));

export class SafetyNetTemplate extends PlainTemplate {
  constructor(app: App, id: string, version: string) {
    super(app, id, DESCRIPTION, { ZipFile: CODE_PLACEHOLDER, S3Bucket: undefined, S3Key: undefined });
    const dryRun = this.addSettingParameter(
      'DryRun',
      'Only log what would be deleted. The role then has no permission to delete anything.',
    );
    const retryStacks = this.addPatternListParameter(
      'RetryStacks',
      'A matching stack is deleted again if only its network failed to delete and nothing blocks it any longer. This allows the role to delete any matching stack.',
    );
    const excludeStacks = this.addPatternListParameter(
      'ExcludeStacks',
      'A matching stack is not cleaned up, retried or reported.',
    );
    const topicArn = this.addParameter('NotificationTopicArn', {
      description:
        'An SNS topic, in any account, that receives a message when a failed stack needs manual action. It also receives two alarms if it is in this Region.',
      default: '',
      allowedPattern: '^$|^arn:[a-z-]+:sns:[a-z0-9-]+:[0-9]{12}:[A-Za-z0-9_-]{1,256}$',
      constraintDescription: 'must be empty, or the ARN of a standard SNS topic',
    });

    const canDelete = this.addCondition('Removes', Fn.conditionEquals(dryRun, 'false'));
    const canRetry = this.addCondition('Retries', Fn.conditionAnd(canDelete, isNotEmpty(retryStacks)));
    const hasExclusions = this.addCondition('HasExclusions', Fn.conditionAnd(canRetry, isNotEmpty(excludeStacks)));
    const hasTopic = this.addCondition('HasTopic', isNotEmpty(topicArn));
    // The colons keep the index in range when the parameter is empty.
    const topicRegion = Fn.select(3, Fn.split(':', `${topicArn}:::`));
    const isTopicInRegion = this.addCondition('IsTopicInRegion', Fn.conditionEquals(topicRegion, Aws.REGION));

    const { handlerFunction } = new EniJanitorSafetyNet(this, 'SafetyNet', {
      handler: { logGroup: this.addLogGroup() },
    });
    const handler = handlerFunction.node.scope as Handler;
    this.finishHandler(handler);

    // The parameters replace the values that the construct's props set at synthesis.
    handlerFunction.addEnvironment(DRY_RUN_VARIABLE, dryRun);
    handlerFunction.addEnvironment(RETRY_STACKS_VARIABLE, retryStacks);
    handlerFunction.addEnvironment(EXCLUDE_STACKS_VARIABLE, excludeStacks);
    handlerFunction.addEnvironment(NOTIFICATION_TOPIC_VARIABLE, topicArn);
    (handler.findPolicy('Sweep')?.node.defaultChild as CfnResource).addPropertyOverride('PolicyDocument.Statement', [
      LIST_STACKS,
      ...applyCondition(canDelete, ...buildVpcStatements('*')),
      ...applyCondition(canRetry, buildRetryStatement(retryStacks)),
      ...applyCondition(hasExclusions, buildExclusionStatement(excludeStacks)),
      ...applyCondition(hasTopic, ...buildPublishStatements(topicArn)),
    ]);
    // CloudWatch rejects an alarm whose action is in another Region.
    const actions = Token.asList(Fn.conditionIf(isTopicInRegion.logicalId, [topicArn], Aws.NO_VALUE));
    for (const alarm of addAlarms(handler, actions)) alarm.cfnOptions.condition = hasTopic;

    new CfnOutput(this, 'Version', { description: 'The version of eni-janitor.', value: version });
  }

  private addPatternListParameter(name: string, description: string): string {
    return this.addParameter(name, {
      description: `Comma-separated stack name patterns, such as pr-*,test-*. ${description}`,
      default: '',
      allowedPattern: `^$|${PATTERN_LIST_FORMAT}`,
      maxLength: MAX_PATTERN_LIST_LENGTH,
      constraintDescription: `must be empty, or ${EXPECTED_PATTERN_LIST}`,
    });
  }
}
