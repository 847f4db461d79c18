import * as fc from 'fast-check';
import { dump } from 'js-yaml';
import { OTHER_FIXES } from './projects.ts';
import { fixText, parseText, buildResource } from '../support.ts';

const TEMPLATE =
  OTHER_FIXES['services.yaml'] +
  buildResource('Server', 'AWS::EC2::Instance', 'SubnetId: !Ref Subnet', 'DeletionPolicy: !If [Big, Retain, Delete]') +
  buildResource('Service', 'AWS::ECS::Service', 'TaskDefinition: orders') +
  buildResource(
    'Events',
    'AWS::Serverless::Function',
    'Events: { A: { Type: SNS, Properties: { Topic: !Ref Vpc } } }',
  ) +
  buildResource('Disk', 'AWS::EC2::Volume', 'AvailabilityZone: !GetAtt Server.AvailabilityZone') +
  buildResource('Mount', 'AWS::EC2::VolumeAttachment', 'InstanceId: !Ref Server, VolumeId: !Ref Disk') +
  buildResource(
    'Janitor',
    'Custom::EniJanitor',
    'VpcId: !Ref Vpc, SubnetIds: [!Ref Subnet], DryRun: false',
    'Metadata: { A: b }',
  );

const CALLS = [
  'Ref',
  'Condition',
  'Fn::If',
  'Fn::Sub',
  'Fn::GetAtt',
  'Fn::Equals',
  'Fn::FindInMap',
  'Fn::Join',
  'Fn::Not',
];
const { value: oddValues } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, 0, '', 'Big', 'Vpc', 'Worker', '${Subnet}', 'AWS::NoValue', 'constructor'),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.dictionary(fc.constantFrom(...CALLS), tie('value'), { maxKeys: 1, noNullPrototype: true }),
  ),
}));

const listProperties = (value) =>
  typeof value === 'object' && value !== null
    ? Object.keys(value).flatMap((key) => [{ parent: value, key }, ...listProperties(value[key])])
    : [];

test('a malformed value anywhere causes neither a crash nor a failed edit', async () => {
  const replacements = fc.array(fc.tuple(fc.nat(), oddValues), { minLength: 1, maxLength: 6 });
  const property = fc.asyncProperty(replacements, fc.boolean(), async (chosen, asJson) => {
    const data = parseText(TEMPLATE);
    const properties = listProperties(data);
    for (const [index, value] of chosen) {
      const { parent, key } = properties[index % properties.length];
      parent[key] = value;
    }

    const { refused = [] } = await fixText(asJson ? JSON.stringify(data, null, 2) : dump(data, { noRefs: true }));

    expect(refused.filter(({ reason }) => !reason.includes('is not a CloudFormation template'))).toEqual([]);
  });

  await fc.assert(property, { seed: 1, numRuns: 100 });
});
