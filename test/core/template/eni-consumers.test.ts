import { findEniPlacements } from '../../../core/template/eni-consumers.ts';
import { parseTemplate } from '../../../core/template/parse.ts';

const findPlacements = (type, yaml) => findEniPlacements(type, parseTemplate(yaml));
const NO_VALUE = { Ref: 'AWS::NoValue' };

test.each(['{}', 'VpcConfig: !Ref AWS::NoValue', 'VpcConfig: { SubnetIds: [], SecurityGroupIds: [] }'])(
  'a function with %s has no ENI placement',
  (properties) => expect(findPlacements('AWS::Lambda::Function', properties)).toEqual([]),
);

test('an Fn::If around VpcConfig is distributed over the subnet and security group lists', () => {
  const properties = 'VpcConfig: !If [Private, { SubnetIds: [a], SecurityGroupIds: [b] }, !Ref AWS::NoValue]';
  expect(findPlacements('AWS::Lambda::Function', properties)).toEqual([
    {
      subnetIds: { 'Fn::If': ['Private', ['a'], NO_VALUE] },
      groupIds: { 'Fn::If': ['Private', ['b'], NO_VALUE] },
      hidden: false,
    },
  ]);
});

test('a VpcConfig from Fn::FindInMap is marked as hidden', () => {
  expect(findPlacements('AWS::Lambda::Function', 'VpcConfig: !FindInMap [a, b, c]')).toEqual([{ hidden: true }]);
});

test("a hosted rotation's comma-separated IDs become lists", () => {
  const properties = 'HostedRotationLambda: { VpcSubnetIds: "a, b", VpcSecurityGroupIds: !Ref Groups }';
  expect(findPlacements('AWS::SecretsManager::RotationSchedule', properties)).toEqual([
    { subnetIds: ['a', 'b'], groupIds: { 'Fn::Split': [',', { Ref: 'Groups' }] } },
  ]);
});

test("the prefix of a Kafka source's URI is stripped only where it has one", () => {
  const properties = `
    SourceAccessConfigurations:
      - { Type: VPC_SUBNET, URI: "subnet:subnet-0a" }
      - !If [Second, { Type: VPC_SUBNET, URI: !Sub "\${B}" }, !Ref AWS::NoValue]
      - { Type: VPC_SECURITY_GROUP, URI: !Sub "security_group:\${Group}" }
      - { Type: BASIC_AUTH, URI: secret }`;
  expect(findPlacements('AWS::Lambda::EventSourceMapping', properties)).toEqual([
    {
      subnetIds: ['subnet-0a', { 'Fn::If': ['Second', { 'Fn::Sub': '${B}' }, NO_VALUE] }],
      groupIds: [{ 'Fn::Select': [1, { 'Fn::Split': [':', { 'Fn::Sub': 'security_group:${Group}' }] }] }],
    },
  ]);
});

test("a SAM function's MQ event has a polled source, and its Kinesis event has none", () => {
  const properties = `
    Events:
      Orders: { Type: MQ, Properties: { Broker: broker-arn } }
      Clicks: { Type: Kinesis, Properties: { Stream: stream-arn } }`;
  expect(findPlacements('AWS::Serverless::Function', properties)).toEqual([{ polled: 'broker-arn' }]);
});
