// The EventBridge calls with which `doctor` checks a safety net's schedule.
import { DescribeRuleCommand, EventBridgeClient, ListTargetsByRuleCommand } from '@aws-sdk/client-eventbridge';
import { buildClientConfig, ignoreNotFound, wrapSdkErrors } from '../../core/aws/client.ts';
import type { Connection } from '../../core/aws/client.ts';

export interface EventRule {
  readonly arn: string;
  readonly isEnabled: boolean;
  readonly scheduleExpression?: string;
  readonly targetArns: readonly string[];
}

export interface EventBridgeApi {
  /** Returns `undefined` if the default event bus has no rule with that name. */
  readonly findRule: (name: string) => Promise<EventRule | undefined>;
}

export function createEventBridgeApi(connection: Connection): EventBridgeApi {
  const client = new EventBridgeClient(buildClientConfig(connection));
  return {
    async findRule(Name) {
      const rule = await ignoreNotFound(
        wrapSdkErrors('events:DescribeRule', () => client.send(new DescribeRuleCommand({ Name }))),
      );
      if (!rule) return undefined;
      // A rule has at most 5 targets, which fit in one page.
      const { Targets = [] } = await wrapSdkErrors('events:ListTargetsByRule', () =>
        client.send(new ListTargetsByRuleCommand({ Rule: Name })),
      );
      return {
        arn: rule.Arn ?? '',
        isEnabled: rule.State !== 'DISABLED',
        scheduleExpression: rule.ScheduleExpression,
        targetArns: Targets.flatMap(({ Arn }) => Arn ?? []),
      };
    },
  };
}
