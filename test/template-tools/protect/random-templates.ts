// Random SAM templates for `protect`, in every layout, with the values that a careless rewrite would change.
import * as fc from 'fast-check';
import { parseTemplate } from '../../../core/template/parse.ts';
import { countTransformedResources } from '../../../core/template/sam.ts';

/** Unquoted scalars that YAML 1.1 and YAML 1.2 parse differently, or that lose their spelling as numbers. */
export const FRAGILE_SCALARS = ['012345678901', '1.10', '0x1F', 'on', '2012-10-17', '1e3'];

const DEAD_LETTER = 'DeadLetterConfig: { Type: SQS }';
const EVENTS = [
  '{ Type: Api, Properties: { Path: /NAME, Method: get } }',
  '{ Type: HttpApi, Properties: { Path: /NAME, Method: get } }',
  '{ Type: SNS, Properties: { Topic: !Ref Topic } }',
  '{ Type: SNS, Properties: { Topic: !Ref Topic, SqsSubscription: true } }',
  "{ Type: SQS, Properties: { Queue: 'arn:aws:sqs:eu-west-1:111122223333:jobs' } }",
  `{ Type: Schedule, Properties: { Schedule: rate(1 day), ${DEAD_LETTER} } }`,
  `{ Type: ScheduleV2, Properties: { ScheduleExpression: rate(1 day), ${DEAD_LETTER} } }`,
  '{ Type: CloudWatchLogs, Properties: { LogGroupName: logs, FilterPattern: ERROR } }',
];
const FEATURES = [
  'FunctionUrlConfig: { AuthType: NONE }',
  'AutoPublishAlias: live, DeploymentPreference: { Type: AllAtOnce }',
  'EventInvokeConfig: { DestinationConfig: { OnSuccess: { Type: SQS }, OnFailure: { Type: SNS } } }',
  "Role: 'arn:aws:iam::111122223333:role/worker'",
];
const OTHER_RESOURCES = [
  'Api: { Type: AWS::Serverless::Api, Properties: { StageName: live, Auth: { UsagePlan: { CreateUsagePlan: PER_API } }, Domain: { DomainName: a.example.com, CertificateArn: arn, BasePath: [a, b], Route53: { HostedZoneId: Z1 } } } }',
  'Table: { Type: AWS::Serverless::SimpleTable }',
  'Flow: { Type: AWS::Serverless::StateMachine, Properties: { AutoPublishAlias: live, Definition: { StartAt: A, States: {} }, Events: { Daily: { Type: Schedule, Properties: { Schedule: rate(1 day) } } } } }',
];
const DEPENDS_ON = ['', 'DependsOn: Topic', 'DependsOn: &NAMEDependencies [Topic]', 'DependsOn: *shared'];

const functionKinds = fc.record({
  events: fc.subarray(EVENTS, { maxLength: 3 }),
  features: fc.subarray(FEATURES),
  dependsOn: fc.constantFrom(...DEPENDS_ON),
  scalar: fc.constantFrom(...FRAGILE_SCALARS),
  hasConnector: fc.boolean(),
  isAnchored: fc.boolean(),
});

function buildFunction({ events, features, dependsOn, scalar, hasConnector, isAnchored }, index) {
  const name = `Worker${index}`;
  const properties = [
    "Runtime: nodejs22.x, Handler: index.handler, InlineCode: '//'",
    `Environment: { Variables: { ${scalar}: ${scalar} } }`,
    `VpcConfig: { SubnetIds: [!FindInMap [Subnets, ${scalar}, Id]], SecurityGroupIds: [!Ref Group${index}] }`,
    `Events: { ${events.map((event, number) => `E${number}: ${event}`).join(', ')} }`,
    ...features,
  ];
  const hasRole = features.some((feature) => feature.startsWith('Role'));
  const lines = [
    `  Group${index}: { Type: AWS::EC2::SecurityGroup, Properties: { VpcId: vpc-0aa1, GroupDescription: a } }`,
    `  ${name}:${isAnchored ? ` &${name}` : ''}`,
    '    Type: AWS::Serverless::Function',
    dependsOn && `    ${dependsOn}`,
    hasConnector &&
      !hasRole &&
      '    Connectors: { Publish: { Properties: { Destination: { Id: Topic }, Permissions: [Write] } } }',
    `    Properties: { ${properties.join(', ')} }`,
    dependsOn.includes('&') && `  Queue${index}: { Type: AWS::SQS::Queue, DependsOn: *NAMEDependencies }`,
    isAnchored && `  Alias${index}: { Type: AWS::SQS::Queue, Metadata: { Original: *${name} } }`,
  ];
  return lines.filter(Boolean).join('\n').replaceAll('NAME', name);
}

/** About half of the templates repeat their functions until they have 440 to 500 resources after the transform. */
export function generateTemplates() {
  return fc
    .record({
      kinds: fc.array(functionKinds, { minLength: 1, maxLength: 3 }),
      others: fc.subarray(OTHER_RESOURCES),
      targetCount: fc.oneof(fc.constant(0), fc.integer({ min: 440, max: 500 })),
      lineEnding: fc.constantFrom('\n', '\r\n'),
    })
    .map(({ kinds, others, targetCount, lineEnding }) => {
      const buildText = (functionCount) =>
        [
          'Transform: AWS::Serverless-2016-10-31',
          'Metadata: { Shared: &shared [Topic] }',
          `Mappings: { Subnets: { ${FRAGILE_SCALARS.map((key) => `${key}: { Id: subnet-0aa1 }`).join(', ')} } }`,
          'Resources:',
          '  Topic: { Type: AWS::SNS::Topic }',
          ...others.map((resource) => `  ${resource}`),
          ...Array.from({ length: functionCount }, (_, index) => buildFunction(kinds[index % kinds.length], index)),
        ].join('\n');
      const [first, second] = [1, 2].map((rounds) =>
        countTransformedResources(parseTemplate(buildText(rounds * kinds.length))),
      );
      const rounds = Math.max(1, 1 + Math.floor((targetCount - first) / (second - first)));
      return buildText(rounds * kinds.length).replaceAll('\n', lineEnding);
    });
}
