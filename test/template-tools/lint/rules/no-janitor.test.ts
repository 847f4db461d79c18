import {
  checkText,
  CLEAR,
  fixText,
  toFlagged,
  FORMATS,
  FUNCTION,
  NETWORK,
  toSkipped,
  buildResource,
  listFlaggedIds,
} from '../../support.ts';

const APP = NETWORK + FUNCTION;
const IDS = `VpcId: !Ref Vpc, SubnetIds: !Sub '\${SubnetA}', SecurityGroupIds: !Join [',', [!Ref Group]]`;
const TOKEN = 'ServiceToken: !ImportValue eni-janitor-service-token';
const buildNested = (url, parameters = IDS) =>
  buildResource('Janitor', 'AWS::CloudFormation::Stack', `TemplateURL: ${url}, Parameters: { ${parameters} }`);
const buildProvider = (properties) =>
  buildResource('Janitor', 'Custom::EniJanitor', `${TOKEN}, VpcId: !Ref Vpc, ${properties}`);
const buildConstructJanitor = (...attributes) =>
  buildResource('Janitor', 'Custom::EniJanitor', 'VpcId: !Ref Vpc', 'DependsOn: [SubnetA]', ...attributes);
const GUARD = buildResource('Guard', 'Custom::EniJanitorGuard', 'GroupId: !GetAtt Group.GroupId');

test.each(FORMATS)('the fix is the protect command, and --fix changes nothing, in %s', async (_, format) => {
  const { findings, text } = await fixText(format(APP));

  expect(findings).toMatchObject([
    { edits: [], fix: expect.stringContaining(`eni-janitor protect ${findings[0].file} --output`) },
  ]);
  expect(text).toBe(format(APP));
});

test.each([
  ['the nested template', buildNested('node_modules/eni-janitor/dist/templates/eni-janitor.yaml')],
  ['the nested template once packaged', buildNested(`https://s3.amazonaws.com/b/${'0a'.repeat(16)}.template`)],
  [
    'the Repository application',
    buildResource('J', 'AWS::Serverless::Application', `Location: eni-janitor/sar.yaml, Parameters: { ${IDS} }`),
  ],
  ['the provider', buildProvider('SubnetIds: [!Ref SubnetA], SecurityGroupIds: !Ref Group')],
  ['the construct and a guard', buildConstructJanitor() + GUARD],
  [
    'the construct without guards, on purpose',
    buildConstructJanitor('Metadata: { eni-janitor: { groupGuards: false } }'),
  ],
])('a function is covered by %s', async (_, janitor) => {
  expect(await listFlaggedIds(APP + janitor)).toEqual(CLEAR);
});

test('an unrelated nested stack with the same parameters is not a janitor', async () => {
  expect((await listFlaggedIds(APP + buildNested('database.yaml'))).flagged).toEqual(['Worker']);
});

test('the finding names the security group that an existing janitor does not cover', async () => {
  expect((await checkText(APP + buildConstructJanitor())).findings).toMatchObject([
    {
      id: 'Worker',
      reason: expect.stringContaining('in Group, which no janitor covers'),
      fix: expect.stringContaining('remove Janitor'),
    },
  ]);
});

test('a network that is imported or retained needs no janitor', async () => {
  expect(await listFlaggedIds(`Parameters: { SubnetA: {}, Group: {} }\nResources:${FUNCTION}`)).toEqual(CLEAR);
  expect(await listFlaggedIds(APP.replaceAll(/Type: AWS::EC2.*/g, '$&\n    DeletionPolicy: Retain'))).toEqual(CLEAR);
});

test("SAM's Globals put a function in the VPC, unless it ignores them", async () => {
  const globals =
    'Transform: AWS::Serverless-2016-10-31\nGlobals: { Function: { VpcConfig: { SubnetIds: [!Ref SubnetA] } } }';
  const functions =
    buildResource('Inherits', 'AWS::Serverless::Function', 'VpcConfig: { SubnetIds: [subnet-1] }') +
    buildResource('OptsOut', 'AWS::Serverless::Function', '', "IgnoreGlobals: '*'");

  expect(await listFlaggedIds(globals + NETWORK + functions)).toEqual(toFlagged('Inherits'));
});

test('a Secrets Manager hosted rotation is reported', async () => {
  const rotation = buildResource(
    'Rotation',
    'AWS::SecretsManager::RotationSchedule',
    'HostedRotationLambda: { VpcSubnetIds: !Ref SubnetA }',
  );

  expect(await listFlaggedIds(NETWORK + rotation)).toEqual(toFlagged('Rotation'));
});

test('the functions of a template share one fix', async () => {
  const { findings } = await checkText(APP + FUNCTION.replace('Worker', 'Other'));

  expect(findings.map(({ sameFixAs }) => sameFixAs)).toEqual([undefined, 'Worker']);
});

test('a security group in the default VPC is reported', async () => {
  expect(await listFlaggedIds(`Resources:${buildResource('Group', 'AWS::EC2::SecurityGroup')}${FUNCTION}`)).toEqual(
    toFlagged('Worker'),
  );
});

test('an include that may add a janitor does not hide the finding', async () => {
  expect(await checkText(`${APP}\n  Fn::Transform: { Name: AWS::Include }`)).toMatchObject({
    findings: [{ id: 'Worker', reason: expect.stringContaining('unless a macro changes it') }],
    unchecked: [{ id: 'Fn::Transform' }],
  });
});

test('the check is skipped when a loop or an unread nested stack may add resources', async () => {
  const stack = buildResource('Network', 'AWS::CloudFormation::Stack', 'TemplateURL: network.yaml');
  const inNested = buildResource(
    'Worker',
    'AWS::Lambda::Function',
    'VpcConfig: { SubnetIds: [!GetAtt Network.Outputs.Id] }',
  );

  expect(await listFlaggedIds(`Resources:\n  Fn::ForEach::Zones: []${FUNCTION}`)).toEqual(
    toSkipped('Fn::ForEach::Zones', 'Worker'),
  );
  expect(await listFlaggedIds(`Resources:${stack}${inNested}`)).toEqual(toSkipped('Network', 'Worker'));
});

describe('an ineffective janitor', () => {
  const NETWORK_IDS = 'SubnetIds: [!Ref SubnetA], SecurityGroupIds: [!Ref Group]';
  const VIA_TOPIC = buildResource('Topic', 'AWS::SNS::Topic', 'Endpoint: !GetAtt Worker.Arn');

  test.each([
    ['depends on the function', `${buildProvider(NETWORK_IDS)}\n    DependsOn: Worker`, 'Janitor on Worker'],
    [
      'depends on it through another resource',
      `${VIA_TOPIC}${buildNested('eni-janitor.yaml')}\n    DependsOn: Topic`,
      'on Worker',
    ],
    ['is a dry run', buildProvider(`${NETWORK_IDS}, DryRun: true`), 'Turn off the dry run'],
    ['is a nested dry run', buildNested('eni-janitor.yaml', `${IDS}, DryRun: 'true'`), 'Turn off the dry run'],
    ['is retained', `${buildProvider(NETWORK_IDS)}\n    DeletionPolicy: Retain`, 'Remove the DeletionPolicy'],
  ])('is named in the finding when it %s', async (_, janitor, remediation) => {
    const { findings, text } = await fixText(APP + janitor);

    expect(findings).toMatchObject([
      { id: 'Worker', fix: expect.stringContaining(remediation), manual: expect.any(String) },
    ]);
    expect(text).toBe(APP + janitor);
  });

  test('includes a guard that is a dry run', async () => {
    expect(await listFlaggedIds(APP + buildConstructJanitor() + GUARD.replace('GroupId:', 'DryRun: true, $&'))).toEqual(
      toFlagged('Worker'),
    );
  });

  test('includes a watcher', async () => {
    expect(await listFlaggedIds(APP + buildProvider(NETWORK_IDS).replace('Custom::EniJanitor', '$&Watcher'))).toEqual(
      toFlagged('Worker'),
    );
  });

  test('is a skipped check when a parameter or a condition may disable it', async () => {
    expect(await listFlaggedIds(APP + buildProvider(`${NETWORK_IDS}, DryRun: !Ref DryRun`))).toEqual(
      toSkipped('Worker'),
    );
    expect(await listFlaggedIds(`${APP}${buildProvider(NETWORK_IDS)}\n    Condition: Preview`)).toEqual(
      toSkipped('Worker'),
    );
  });

  test('excludes a janitor that looks up its VPC from its subnets', async () => {
    expect(await listFlaggedIds(APP + buildProvider(NETWORK_IDS).replace('!Ref Vpc', 'vpc-unknown'))).toEqual(CLEAR);
  });

  test.each([
    ['true', toFlagged('Worker')],
    ['false', toSkipped('Worker')],
  ])('is evaluated with a DryRun parameter at its default of %s', async (value, expected) => {
    const parameters = `Parameters: { Dry: { Type: String, Default: '${value}' } }`;

    expect(await listFlaggedIds(parameters + APP + buildProvider(`${NETWORK_IDS}, DryRun: !Ref Dry`))).toEqual(
      expected,
    );
  });
});

describe('an event source', () => {
  const ACCESS = "SourceAccessConfigurations: [{ Type: VPC_SUBNET, URI: !Sub 'subnet:${SubnetA}' }]";
  const CLUSTER = buildResource(
    'Cluster',
    'AWS::MSK::Cluster',
    'BrokerNodeGroupInfo: { ClientSubnets: [!Ref SubnetA] }',
  );
  const buildMapping = (properties) => buildResource('Consumer', 'AWS::Lambda::EventSourceMapping', properties);
  const buildEvent = (properties) =>
    buildResource(
      'Consumer',
      'AWS::Serverless::Function',
      `Events: { Orders: { Type: MSK, Properties: { ${properties} } } }`,
    );

  test.each([
    ['a mapping with subnets of its own', buildMapping(ACCESS)],
    ["SAM's event with subnets of its own", buildEvent(ACCESS)],
    ["a mapping in its cluster's subnets", CLUSTER + buildMapping('EventSourceArn: !Ref Cluster')],
    ["SAM's event in its cluster's subnets", CLUSTER + buildEvent('Stream: !Ref Cluster')],
  ])('needs a janitor for %s', async (_, resources) => {
    expect((await checkText(NETWORK + resources)).findings).toMatchObject([
      { id: 'Consumer', reason: expect.stringContaining('in SubnetA,') },
    ]);
  });

  test('needs no janitor for an SQS queue', async () => {
    expect(
      await listFlaggedIds(
        NETWORK + buildResource('Queue', 'AWS::SQS::Queue') + buildMapping('EventSourceArn: !GetAtt Queue.Arn'),
      ),
    ).toEqual(CLEAR);
  });
});

test('the fix for a Serverless Framework service is the plugin', async () => {
  const { findings } = await checkText(APP + buildResource('ServerlessDeploymentBucket', 'AWS::S3::Bucket'));

  expect(findings).toMatchObject([{ edits: [], fix: expect.stringContaining('plugins: [eni-janitor/serverless]') }]);
});

test.each([
  ['ServerlessRestApi', 'Events: { Get: { Type: Api } }', toFlagged('Worker')],
  ['ServerlessHttpApi', 'Events: { Get: { Type: HttpApi } }', toFlagged('Worker')],
  ['Api', 'Events: { Get: { Type: Api, Properties: { RestApiId: !Ref Api } } }', toFlagged('Worker')],
  ['WorkerAliaslive', 'AutoPublishAlias: live', toFlagged('Worker')],
  ['WorkerUrl', 'FunctionUrlConfig: { AuthType: NONE }', toFlagged('Worker')],
  ['Api', 'Events: { Get: { Type: Api } }', CLEAR],
])('a janitor that depends on %s may depend through SAM on a function with %s', async (id, property, expected) => {
  const template =
    NETWORK +
    buildResource('Api', 'AWS::Serverless::Api') +
    buildResource('Worker', 'AWS::Serverless::Function', `VpcConfig: { SubnetIds: [!Ref SubnetA] }, ${property}`) +
    buildConstructJanitor(`Metadata: { After: !Ref ${id} }`);

  expect(await listFlaggedIds(template)).toEqual(expected);
});
