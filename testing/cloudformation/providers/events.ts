// AWS::Events::Rule. Only a `rate` schedule invokes its targets, and each target needs a permission for EventBridge.
import type { EventRule } from '../../account/account.ts';
import { MINUTE } from '../../account/clock.ts';
import type { LambdaFunction } from '../../account/functions.ts';
import { generateName } from '../provider.ts';
import type { Provisioned, ResourceProvider, ResourceRequest } from '../provider.ts';

const PRINCIPAL = 'events.amazonaws.com';
const RATE = /^rate\((?<count>[1-9]\d*) (?<unit>minute|hour|day)s?\)$/;
const UNITS: Record<string, number> = { minute: MINUTE, hour: 60 * MINUTE, day: 24 * 60 * MINUTE };

interface RuleProperties {
  readonly Name?: string;
  readonly ScheduleExpression?: string;
  readonly State?: string;
  readonly Targets?: EventRule['Targets'];
}

type RuleRequest = ResourceRequest<RuleProperties>;

function invokeTarget({ account: { clock, roles }, invoker }: RuleRequest, fn: LambdaFunction, input?: string): void {
  if (!roles.isAllowed(PRINCIPAL, 'lambda:InvokeFunction', { arn: fn.FunctionArn })) return;
  const time = new Date(clock.now).toISOString();
  const event = { source: 'aws.events', 'detail-type': 'Scheduled Event', time, detail: {} };
  invoker.enqueue(fn, input ? JSON.parse(input) : event);
}

async function putRule(request: RuleRequest, defaultName: string): Promise<Provisioned<RuleProperties>> {
  const { clock, eventRules, functions, roles, names } = request.account;
  const { Name = defaultName, ScheduleExpression, State = 'ENABLED', Targets = [] } = request.properties;
  const { count, unit = '' } = RATE.exec(ScheduleExpression ?? '')?.groups ?? {};
  const periodMs = count ? Number(count) * (UNITS[unit] ?? Infinity) : Infinity;
  const Arn = names.buildArn('events', `rule/${Name}`);
  const rule: EventRule = { Name, Arn, ScheduleExpression, State, Targets: [Targets].flat() };
  eventRules.set(Name, rule);
  roles.put(PRINCIPAL, []);

  const functionsByArn = new Map<string, LambdaFunction>();
  for (const target of periodMs === Infinity ? [] : rule.Targets) {
    const fn = functions.find(String(target.Arn))?.code && (await request.resolveProvider(request.type, target.Arn));
    if (fn) functionsByArn.set(target.Arn, fn);
  }
  function fireRule(): void {
    for (const target of rule.State === 'DISABLED' ? [] : rule.Targets) {
      const fn = functionsByArn.get(target.Arn);
      if (fn) invokeTarget(request, fn, target.Input);
    }
    cancel = clock.scheduleTimer(periodMs, fireRule);
  }
  let cancel = clock.scheduleTimer(functionsByArn.size > 0 ? periodMs : Infinity, fireRule);
  return {
    physicalId: Name,
    attributes: { Arn },
    update(next) {
      cancel();
      return putRule(next, defaultName);
    },
    remove() {
      cancel();
      eventRules.delete(Name);
    },
  };
}

export const createRule: ResourceProvider<RuleProperties> = (request) => putRule(request, generateName(request));
