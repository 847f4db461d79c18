// SNS and EventBridge, called by a function under its role.
import { MINUTE } from '../../testing/account/clock.ts';
import { createHandlerResources, createSource, getArn, getLogLines, ref, start } from './support.ts';

const allow = (Action, Resource, Condition?) => ({ Effect: 'Allow', Action, Resource, Condition });

async function deployHandler(body, statements, resources = {}) {
  const simulation = await start();
  const Resources = { ...createHandlerResources(body, statements), ...resources };
  await simulation.deployTemplate('App', createSource({ Resources }));
  async function invoke(event) {
    await simulation.invoke('handler', event);
    return getLogLines(simulation).at(-1);
  }
  return { ...simulation.account, simulation, invoke };
}

describe('SNS Publish', () => {
  const TopicArn = 'arn:aws:sns:us-east-1:444455556666:alerts';
  const PUBLISH = `
    const body = new URLSearchParams({ Action: 'Publish', TopicArn: '${TopicArn}', Message: 'text', ...event });
    const xml = await (await call('sns', '/', { body })).text();
    console.log(/<Code>(.*?)</.exec(xml)?.[1] ?? /<(MessageId)>/.exec(xml)[1]);`;

  test('records a message to a topic that the role may publish to', async () => {
    const Topic = { Type: 'AWS::SNS::Topic' };
    const { simulation, invoke, journal } = await deployHandler(PUBLISH, [allow('sns:Publish', ref('Topic'))], {
      Topic,
    });
    const [topicArn] = simulation.getPhysicalIds('AWS::SNS::Topic');

    expect(await invoke({ TopicArn: topicArn, Subject: 'subject' })).toBe('MessageId');
    expect(journal.notifications).toMatchObject([{ topicArn, subject: 'subject', message: 'text' }]);
  });

  test.each([
    ['a topic outside the policy', 'AuthorizationError', { TopicArn: 'arn:aws:sns:us-east-1:444455556666:other' }],
    ['a missing topic', 'NotFound', { TopicArn: `${TopicArn}-missing` }],
    ["another Region's topic", 'InvalidParameter', { TopicArn: TopicArn.replace('us-east-1', 'eu-west-1') }],
    ['a subject with a line break', 'InvalidParameter', { Subject: 'a\nb' }],
    ['a subject of 100 characters', 'InvalidParameter', { Subject: 'x'.repeat(100) }],
    ['an empty message', 'InvalidParameter', { Message: '' }],
    ['a message over 256 KiB', 'InvalidParameter', { Message: 'x'.repeat(262_145) }],
  ])('with %s fails with %s, and records nothing', async (_label, code, input) => {
    const { invoke, topics, journal } = await deployHandler(PUBLISH, [allow('sns:Publish', `${TopicArn}*`)]);
    topics.set(TopicArn, {});

    expect(await invoke(input)).toBe(code);
    expect(journal.notifications).toEqual([]);
  });

  test.each([
    [['kms:Decrypt'], 'KMSAccessDenied'],
    [['kms:Decrypt', 'kms:GenerateDataKey*'], 'MessageId'],
  ])('to an encrypted topic, with the permissions %j, returns %s', async (actions, expected) => {
    const viaSns = { StringEquals: { 'kms:ViaService': 'sns.us-east-1.amazonaws.com' } };
    const { invoke, topics } = await deployHandler(PUBLISH, [
      allow('sns:Publish', TopicArn),
      allow(actions, '*', viaSns),
    ]);
    topics.set(TopicArn, { kmsKeyArn: 'arn:aws:kms:us-east-1:444455556666:key/id' });

    expect(await invoke({})).toBe(expected);
  });
});

describe('an EventBridge rule', () => {
  const CALL_EVENTS = `
    if (!event.action) return;
    const headers = { 'x-amz-target': 'AWSEvents.' + event.action };
    console.log(await (await call('events', '/', { headers, body: JSON.stringify(event.input) })).text());`;
  const Targets = [{ Id: 'handler', Arn: getArn('Handler') }];
  const deployRule = () =>
    deployHandler(CALL_EVENTS, [allow('events:*', 'arn:aws:events:*:*:rule/net*')], {
      Rule: { Type: 'AWS::Events::Rule', Properties: { Name: 'net', ScheduleExpression: 'rate(5 minutes)', Targets } },
      Permission: {
        Type: 'AWS::Lambda::Permission',
        Properties: {
          Principal: 'events.amazonaws.com',
          Action: 'lambda:InvokeFunction',
          FunctionName: ref('Handler'),
        },
      },
    });

  test.each([
    ['DescribeRule', { Name: 'net' }, { State: 'ENABLED', ScheduleExpression: 'rate(5 minutes)' }],
    ['ListTargetsByRule', { Rule: 'net' }, { Targets: [{ Id: 'handler', Arn: expect.stringMatching(/:handler$/) }] }],
    ['DescribeRule', { Name: 'net-missing' }, { __type: 'ResourceNotFoundException' }],
    ['ListTargetsByRule', { Rule: 'other' }, { __type: 'AccessDeniedException' }],
  ])('%s with %j returns %j', async (action, input, expected) => {
    const { invoke } = await deployRule();

    expect(JSON.parse(await invoke({ action, input }))).toMatchObject(expected);
  });

  test.each([[{ State: 'DISABLED' }], [{ Targets: [] }]])(
    'stops invoking its function after a change to %j',
    async (change) => {
      const { simulation, eventRules, journal } = await deployRule();
      await simulation.wait(6 * MINUTE);
      Object.assign(eventRules.get('net'), change);
      await simulation.wait(20 * MINUTE);

      expect(journal.invocations).toHaveLength(1);
    },
  );
});
