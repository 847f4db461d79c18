import { parseTemplate } from '../../../core/template/parse.ts';
import { countTransformedResources } from '../../../core/template/sam.ts';

// test/interop compares the count with AWS's SAM translator on random templates.
test.each([
  ['an existing role', 'Role: arn', 1],
  ['a generated role', '', 2],
  ['a public function URL', 'FunctionUrlConfig: { AuthType: NONE }', 5],
  ['an IAM function URL', 'FunctionUrlConfig: { AuthType: AWS_IAM }', 3],
  ['a gradual deployment', 'AutoPublishAlias: live, DeploymentPreference: { Type: AllAtOnce }', 7],
  ['two events of the implicit API', 'Events: { A: { Type: Api }, B: { Type: Api } }', 7],
  ['an SNS event with a queue', 'Events: { A: { Type: SNS, Properties: { SqsSubscription: true } } }', 6],
])('a SAM function with %s counts its generated resources', (_, properties, expected) => {
  const text = `Resources: { Worker: { Type: AWS::Serverless::Function, Properties: { ${properties} } } }`;

  expect(countTransformedResources(parseTemplate(text))).toBe(expected);
});
