import { CLEAR, applyPrintedFixes, fixText, toFlagged, FORMATS, buildResource, listFlaggedIds } from '../../support.ts';

const buildHandler = (...attributes) =>
  buildResource('Handler', 'AWS::Lambda::Function', 'Role: !GetAtt Role.Arn', ...attributes);
const buildPolicy = (...attributes) => buildResource('Policy', 'AWS::IAM::Policy', 'Roles: [!Ref Role]', ...attributes);
const buildConnector = (destination) =>
  buildResource('Policy', 'AWS::Serverless::Connector', `Source: { Id: Handler }, Destination: { Id: ${destination} }`);
const withRoles = (arn, name) =>
  buildHandler().replace('!GetAtt Role.Arn', arn) + buildPolicy().replace('!Ref Role', name);
const BASE =
  `Resources:${buildResource('Role', 'AWS::IAM::Role', 'RoleName: seeder')}` +
  buildResource('Seed', 'Custom::Seed', 'ServiceToken: !GetAtt Handler.Arn, ServiceTimeout: 60');

test.each(FORMATS)('the fix makes the resource depend on the policy, in %s', async (_, format) => {
  expect((await applyPrintedFixes(format(BASE + buildHandler() + buildPolicy()))).Resources.Seed.DependsOn).toEqual([
    'Policy',
  ]);
});

test.each([
  [
    'a managed policy that attaches itself',
    buildHandler() + buildResource('P', 'AWS::IAM::ManagedPolicy', 'Roles: [!Ref Role]'),
  ],
  ['a SAM connector', buildHandler() + buildConnector('Bucket')],
  ['a policy on a role from elsewhere', withRoles("!Sub 'arn:aws:iam::${AWS::AccountId}:role/path/shared'", 'shared')],
  ["a policy that takes the name from the role's ARN", withRoles('!Ref Arn', "!Select [1, !Split ['/', !Ref Arn]]")],
  ['a role policy', buildHandler() + buildResource('P', 'AWS::IAM::RolePolicy', 'RoleName: !Ref Role')],
  [
    "a policy that spells out the role's name",
    buildHandler() + buildResource('P', 'AWS::IAM::Policy', 'Roles: [seeder]'),
  ],
  [
    'a policy on the role that SAM makes',
    buildResource('Handler', 'AWS::Serverless::Function') +
      buildResource('P', 'AWS::IAM::Policy', 'Roles: [!Ref HandlerRole]'),
  ],
])('flags %s', async (_, resources) => {
  expect(await listFlaggedIds(BASE + resources)).toEqual(toFlagged('Seed'));
});

test.each([
  ['the handler depends on', buildHandler('DependsOn: Policy') + buildPolicy()],
  ['is retained', buildHandler() + buildPolicy('DeletionPolicy: Retain')],
  ['is created after the resource', buildHandler() + buildPolicy('DependsOn: Seed')],
  ['connects the handler to the resource', buildHandler() + buildConnector('Seed')],
  ['is on a role with the same prefix', withRoles("!Sub 'arn:aws:iam::1:role/${Stage}-a'", "!Sub '${Stage}-b'")],
  ['is on another role', buildHandler() + buildPolicy().replace('!Ref Role', '!Ref Other')],
])('does not report a policy that %s', async (_, resources) => {
  expect(await listFlaggedIds(BASE + resources)).toEqual(CLEAR);
});

test('--fix writes no Ref to a connector, which the transform would leave dangling', async () => {
  const text = `${BASE}${buildHandler()}${buildConnector('Bucket')}\n    Condition: Wanted`;

  expect(await fixText(text)).toMatchObject({ text, findings: [{ id: 'Seed', edits: [] }] });
});

const buildGrantingPolicy = (...actions) =>
  buildPolicy().replace('Roles', `PolicyDocument: { Statement: [{ Action: ${JSON.stringify(actions)} }] }, $&`);

test.each([
  [['logs:CreateLogStream', 'logs:PutLogEvents', 'xray:PutTraceSegments'], CLEAR],
  [['logs:PutLogEvents', 's3:DeleteObject'], toFlagged('Seed')],
  [['logs:DeleteLogGroup'], toFlagged('Seed')],
  [['lambda:GetFunction'], toFlagged('Seed')],
])('a policy that grants %j gives %j', async (actions, expected) => {
  expect(await listFlaggedIds(BASE + buildHandler() + buildGrantingPolicy(...actions))).toEqual(expected);
});

test("behind a CDK Provider, the policy of the user's function is reported, and the Provider's is not", async () => {
  const buildProvider = (role) =>
    buildResource(
      'Handler',
      'AWS::Lambda::Function',
      `Role: !Ref ${role}, Environment: { Variables: { USER_ON_EVENT_FUNCTION_ARN: !GetAtt Own.Arn } }`,
    );
  const buildUserFunction = (role) => buildResource('Own', 'AWS::Lambda::Function', `Role: !Ref ${role}`);

  expect(
    await listFlaggedIds(
      BASE + buildProvider('Role') + buildUserFunction('Other') + buildGrantingPolicy('lambda:GetFunction'),
    ),
  ).toEqual(CLEAR);
  expect(
    await listFlaggedIds(BASE + buildProvider('Other') + buildUserFunction('Role') + buildGrantingPolicy('s3:*')),
  ).toEqual(toFlagged('Seed'));
});

const BY_TOPIC = BASE.replace('!GetAtt Handler.Arn', '!Ref Topic');
const buildTopic = (properties = '') => buildResource('Topic', 'AWS::SNS::Topic', properties);

test.each([
  [
    'a subscription',
    buildTopic() +
      buildHandler() +
      buildPolicy() +
      buildResource('Link', 'AWS::SNS::Subscription', 'TopicArn: !Ref Topic, Endpoint: !GetAtt Handler.Arn'),
    ['Policy', 'Link'],
  ],
  [
    "the topic's own subscription",
    buildTopic('Subscription: [{ Endpoint: !GetAtt Handler.Arn }]') +
      buildHandler() +
      buildResource('Invoke', 'AWS::Lambda::Permission', 'SourceArn: !Ref Topic'),
    ['Invoke'],
  ],
  [
    "SAM's event",
    buildTopic() +
      buildResource(
        'Handler',
        'AWS::Serverless::Function',
        'Events: { Asked: { Type: SNS, Properties: { Topic: !Ref Topic } } }',
      ),
    ['HandlerAsked', 'HandlerAskedPermission'],
  ],
])('for a handler behind %s, the fix adds a dependency on every delivery resource', async (_, resources, needed) => {
  expect((await applyPrintedFixes(BY_TOPIC + resources)).Resources.Seed.DependsOn).toEqual(needed);
});
