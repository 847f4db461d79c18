// The construct, `check` and the simulator must interpret a template alike. The simulator shares no code with the
// others.
import { join } from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import { CfnInclude } from 'aws-cdk-lib/cloudformation-include';
import { GUARD_TYPE } from '../../../core/contract.ts';
import { getDependsOn } from '../../../core/template/references.ts';
import { EniJanitor } from '../../../lib/index.ts';
import { simulateDeletion } from '../../../testing/index.ts';
import { checkPath, parseText, buildResource, saveDirectory } from '../support.ts';

const NETWORK =
  buildResource('Vpc', 'AWS::EC2::VPC', 'CidrBlock: 10.0.0.0/16') +
  buildResource('Subnet', 'AWS::EC2::Subnet', 'VpcId: !Ref Vpc, CidrBlock: 10.0.0.0/24') +
  buildResource('Group', 'AWS::EC2::SecurityGroup', 'VpcId: !Ref Vpc, GroupDescription: a');
const CONFIG = '{ SubnetIds: [!Ref Subnet], SecurityGroupIds: [!Ref Group] }';
const ROLE = 'arn:aws:iam::111122223333:role/a';
const RUNS = `Runtime: nodejs22.x, Handler: index.handler, Role: '${ROLE}'`;
const ACCESS =
  "SourceAccessConfigurations: [{ Type: VPC_SUBNET, URI: !Sub 'subnet:${Subnet}' }, { Type: VPC_SECURITY_GROUP, URI: !Sub 'security_group:${Group}' }]";
const CLUSTER = buildResource(
  'Cluster',
  'AWS::MSK::Cluster',
  'ClusterName: a, KafkaVersion: a, NumberOfBrokerNodes: 1, BrokerNodeGroupInfo: { InstanceType: a, ClientSubnets: [!Ref Subnet], SecurityGroups: [!Ref Group] }',
);
const SAM = 'Transform: AWS::Serverless-2016-10-31';
const GLOBALS = `${SAM}\nGlobals: { Function: { Timeout: 9, VpcConfig: ${CONFIG} } }`;

const buildFunction = (properties) =>
  buildResource('User', 'AWS::Lambda::Function', `${RUNS}, Code: { ZipFile: a }, ${properties}`);
const buildSamFunction = (properties, ...attributes) =>
  buildResource('User', 'AWS::Serverless::Function', `${RUNS}, InlineCode: a, ${properties}`, ...attributes);
const buildMapping = (properties) =>
  buildResource('User', 'AWS::Lambda::EventSourceMapping', `FunctionName: a, ${properties}`);
const buildRotation = (ids) =>
  buildResource(
    'User',
    'AWS::SecretsManager::RotationSchedule',
    `SecretId: a, HostedRotationLambda: { RotationType: MySQLSingleUser, ${ids} }`,
  );

/** A name, whether Lambda creates ENIs for `User` in the network, the resources, and any other sections. */
const FIXTURES = [
  ['a function', true, buildFunction(`VpcConfig: ${CONFIG}`)],
  [
    'a function that only mentions the network',
    false,
    buildFunction('Environment: { Variables: { A: !Ref Subnet, B: !Ref Group } }'),
  ],
  [
    'ids inside Fn::Sub',
    true,
    buildFunction("VpcConfig: { SubnetIds: [!Sub '${Subnet}'], SecurityGroupIds: [!Sub '${Group.GroupId}'] }"),
  ],
  [
    'a VpcConfig under Fn::If',
    true,
    buildFunction(`VpcConfig: !If [Private, ${CONFIG}, !Ref AWS::NoValue]`),
    'Parameters: { Mode: { Type: String, Default: private } }\nConditions: { Private: !Equals [!Ref Mode, private] }',
  ],
  [
    'a canary',
    true,
    buildResource(
      'User',
      'AWS::Synthetics::Canary',
      `Name: a, RuntimeVersion: a, ArtifactS3Location: a, ExecutionRoleArn: '${ROLE}', Code: { Handler: a }, Schedule: { Expression: a }, VPCConfig: ${CONFIG}`,
    ),
  ],
  ['a hosted rotation', true, buildRotation('VpcSubnetIds: !Ref Subnet, VpcSecurityGroupIds: !Ref Group')],
  ['a hosted rotation outside the VPC', false, buildRotation('')],
  ['a self-managed Kafka source', true, buildMapping(`SelfManagedEventSource: {}, ${ACCESS}`)],
  ["an MSK source, in its cluster's network", true, CLUSTER + buildMapping('EventSourceArn: !Ref Cluster')],
  [
    "a broker's source, in the broker's network",
    true,
    buildResource(
      'Broker',
      'AWS::AmazonMQ::Broker',
      'BrokerName: a, EngineType: ACTIVEMQ, DeploymentMode: SINGLE_INSTANCE, HostInstanceType: a, PubliclyAccessible: false, Users: [], SubnetIds: [!Ref Subnet], SecurityGroups: [!Ref Group]',
    ) + buildMapping('EventSourceArn: !GetAtt Broker.Arn'),
  ],
  [
    'a published rotation function',
    true,
    buildResource(
      'User',
      'AWS::Serverless::Application',
      "Location: { ApplicationId: 'arn:aws:serverlessrepo:us-east-1:297356227824:applications/SecretsManagerRDSMySQLRotationSingleUser', SemanticVersion: 1.1.0 }, " +
        'Parameters: { vpcSubnetIds: !Ref Subnet, vpcSecurityGroupIds: !Ref Group }',
    ),
    SAM,
  ],
  [
    'a queue source',
    false,
    buildResource('Queue', 'AWS::SQS::Queue') + buildMapping('EventSourceArn: !GetAtt Queue.Arn'),
  ],
  [
    "SAM's Kafka event",
    true,
    buildSamFunction(`Events: { A: { Type: SelfManagedKafka, Properties: { Topics: [a], ${ACCESS} } } }`),
    SAM,
  ],
  ['Globals', true, buildSamFunction(''), GLOBALS],
  [
    "Globals that are merged with the function's own",
    true,
    buildSamFunction('VpcConfig: { SubnetIds: [!Ref Subnet], SecurityGroupIds: [] }'),
    GLOBALS.replace('SubnetIds: [!Ref Subnet], ', ''),
  ],
  ['IgnoreGlobals of everything', false, buildSamFunction('', "IgnoreGlobals: '*'"), GLOBALS],
  ['IgnoreGlobals of VpcConfig', false, buildSamFunction('', 'IgnoreGlobals: [VpcConfig]'), GLOBALS],
  ['IgnoreGlobals of something else', true, buildSamFunction('', 'IgnoreGlobals: [Timeout]'), GLOBALS],
].map(([name, makesInterfaces, resources, sections = '']) => ({
  name,
  makesInterfaces,
  text: `${sections}\nResources:${NETWORK}${resources}`,
}));

function isGuarded(directory, templateFile) {
  const app = new App({ outdir: join(directory, 'cdk.out'), builtinCloudFormationValidation: false });
  new CfnInclude(new Stack(app, 'Main'), 'Included', { templateFile });
  EniJanitor.protect(app, { serviceToken: 'arn:aws:lambda:us-east-1:111122223333:function:provider' });
  const { Resources } = app.synth().getStackByName('Main').template;
  return getDependsOn(Resources.User).some((id) => Resources[id].Type === GUARD_TYPE);
}

test.each(FIXTURES)(
  'the construct, check and the simulator agree whether Lambda creates ENIs for $name',
  async ({ text, makesInterfaces }) => {
    const directory = saveDirectory({ 'template.json': JSON.stringify(parseText(text)) });
    const file = join(directory, 'template.json');

    expect({
      construct: isGuarded(directory, file),
      check: (await checkPath(file)).findings.some(({ id, rule }) => id === 'User' && rule === 'no-janitor'),
      simulator: (await simulateDeletion(file)).failures.some(({ logicalId }) => logicalId === 'Group'),
    }).toEqual({ construct: makesInterfaces, check: makesInterfaces, simulator: makesInterfaces });
  },
);
