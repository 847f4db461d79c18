import { existsSync } from 'node:fs';
import { CompositeEngine, TemplateFile } from '@aws/cloudformation-validate';
import { check } from '../../cli/commands/check/index.ts';
import { app as previews } from '../../examples/shared-log-group/app.ts';
import { copyExample, read, ROOT, save, getShippedPath } from './support.ts';

const engine = new CompositeEngine();
afterAll(() => engine.free());

const EXPECTED_WARNINGS = [
  // A local path, which `aws cloudformation package` replaces.
  /^WARN W3002 /,
  // An optional parameter's empty default, which a condition prevents from being used.
  /^WARN W1030 .* default '' /,
  // The CDK writes this for every function. Its logical ids end in a hash.
  /^WARN W3005 '\w+Role[0-9A-F]{8}' /,
];

const getDiagnostics = (file) =>
  engine
    .validateTemplate(new TemplateFile(file))
    .diagnostics.filter(({ severity }) => !['INFO', 'DEBUG'].includes(severity))
    .map(({ severity, ruleId, message }) => `${severity} ${ruleId} ${message}`)
    .filter((diagnostic) => !EXPECTED_WARNINGS.some((expected) => expected.test(diagnostic)));

describe.each([
  ['eni-janitor.yaml', () => getShippedPath('eni-janitor.yaml')],
  ['sar.yaml', () => getShippedPath('sar.yaml')],
  ['provider.yaml', () => getShippedPath('provider.yaml')],
  ['safety-net.yaml', () => getShippedPath('safety-net.yaml')],
  ['the raw example', () => copyExample('cloudformation/parent.yaml')],
  ['the imported VPC example', () => copyExample('cloudformation/imported-vpc.yaml')],
  ['the SAM example', () => copyExample('sam/template.yaml')],
  ['the shared provider example', () => copyExample('cloudformation/shared-provider.yaml')],
  ['the preview example', () => previews.synth().getStackByName('pr-101').templateFullPath],
  ["the preview example's log group", () => previews.synth().getStackByName('PreviewLogs').templateFullPath],
])('%s', (_, fileOf) => {
  test("passes AWS's validator", () => {
    expect(getDiagnostics(fileOf())).toEqual([]);
  });

  test('gives eni-janitor check no finding', async () => {
    expect((await check([fileOf()], {})).document).toMatchObject({ result: 'clear', findings: [] });
  });
});

test("AWS's validator rejects a broken template", () => {
  const template = read(getShippedPath('provider.yaml'));
  delete template.Resources.Handler.Properties.Role;

  expect(getDiagnostics(save(template))).toContainEqual(expect.stringContaining("'Role'"));
});

describe('sar.yaml', () => {
  const { Metadata, Resources, Transform } = read(getShippedPath('sar.yaml'));

  test('has only resource types that the Repository allows', () => {
    expect(Object.values(Resources).map(({ Type }) => Type)).toEqual([
      'AWS::Logs::LogGroup',
      'AWS::IAM::Role',
      'AWS::Serverless::Function',
      'AWS::IAM::Policy',
      'AWS::CloudFormation::CustomResource',
    ]);
  });

  test('has what sam publish needs, with the files that it names beside it', () => {
    const { ReadmeUrl, LicenseUrl, ...application } = Metadata['AWS::ServerlessRepo::Application'];

    expect(Transform).toBe('AWS::Serverless-2016-10-31');
    expect(application).toMatchObject({
      Name: 'eni-janitor',
      Description: expect.stringMatching(/^.{1,256}$/),
      Author: expect.stringMatching(/^[a-z0-9][a-z0-9 -]*$/i),
      SemanticVersion: read(`${ROOT}/package.json`).version,
      SpdxLicenseId: 'Apache-2.0',
    });
    const named = [ReadmeUrl, LicenseUrl, Resources.Handler.Properties.CodeUri];
    expect(named.filter((file) => !existsSync(getShippedPath(file)))).toEqual([]);
  });
});
