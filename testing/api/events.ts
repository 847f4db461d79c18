// EventBridge's read actions for rules on the default event bus.
import type { EventRule } from '../account/account.ts';
import { AwsError } from '../account/errors.ts';
import { JSON_1_1 } from './protocols/json.ts';
import type { Call, Service } from './service.ts';

function getRule({ account, authorize }: Call<unknown>, name: string): EventRule {
  authorize({ arn: account.names.buildArn('events', `rule/${name}`) });
  const rule = account.eventRules.get(name);
  if (!rule) throw new AwsError('ResourceNotFoundException', `Rule ${name} does not exist on EventBus default.`);
  return rule;
}

export const EVENTS_SERVICE: Service = {
  name: 'events',
  protocol: JSON_1_1,
  actions: {
    DescribeRule(call: Call<{ Name: string }>): object {
      const { Name, Arn, ScheduleExpression, State } = getRule(call, call.input.Name);
      return { Name, Arn, ScheduleExpression, State, EventBusName: 'default' };
    },
    ListTargetsByRule: (call: Call<{ Rule: string }>): object => ({ Targets: getRule(call, call.input.Rule).Targets }),
  },
};
