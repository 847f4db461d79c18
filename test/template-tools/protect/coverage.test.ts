// What `protect` cannot cover, and the input that it rejects.
import { spawnSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import {
  readExample,
  listFiles,
  listIds,
  protectInDirectory,
  protectText,
  ROOT,
  saveDirectory,
  WORKER,
} from './support.ts';

const buildNestedStack = (TemplateURL) =>
  `  Child: { Type: AWS::CloudFormation::Stack, Properties: { TemplateURL: '${TemplateURL}' } }\n`;
const buildForEach = (Type) => `  Fn::ForEach::Many: [Name, !Ref Names, { 'Item\${Name}': { Type: ${Type} } }]\n`;

describe('protect covers the rest, and exits with 3 and the line, for', () => {
  test.each([
    [
      'a nested template that is not local',
      buildNestedStack('https://example.com/child.yaml'),
      'Child',
      'not a local file',
    ],
    ['a nested template that is missing', buildNestedStack('child.yaml'), 'Child', 'was not found'],
    [
      'a loop of functions over a parameter',
      buildForEach('AWS::Lambda::Function'),
      'Fn::ForEach::Many',
      'only at deployment',
    ],
    ['a module', '  Part: { Type: My::Own::Part::MODULE }\n', 'Part', "module's resources"],
    [
      'a network that a mapping gives',
      '  Mapped: { Type: AWS::Lambda::Function, Properties: { VpcConfig: !FindInMap [A, B, C] } }\n',
      'Mapped',
      'Declare SubnetIds and SecurityGroupIds',
    ],
  ])('%s', async (_, entry, id, reason) => {
    const { exitCode, findings, template, printed } = await protectText(`Resources:\n${WORKER}${entry}`);

    expect(findings).toEqual([
      { id, line: 3, file: expect.stringMatching(/template\.yaml$/), reason: expect.stringContaining(reason) },
    ]);
    expect([exitCode, printed]).toEqual([3, expect.stringContaining(`template.yaml:3: not covered: ${id}`)]);
    expect(listIds(template, 'Custom::EniJanitorGuard')).toHaveLength(1);
  });
});

test('an Fn::ForEach of unrelated resources is not a coverage gap', async () => {
  expect(await protectText(`Resources:\n${WORKER}${buildForEach('AWS::SNS::Topic')}`)).toMatchObject({ exitCode: 0 });
});

test('a template with the nested janitor is unchanged, and the output says how to get guards', async () => {
  const input = readExample('cloudformation/parent.yaml');

  const { exitCode, text, printed } = await protectText(input);

  expect([exitCode, text]).toEqual([3, input]);
  expect(printed).toMatch(/EniJanitor\n {2}This janitor has no guards.*remove that janitor/);
});

test('a security group that was added to a protected template is reported', async () => {
  const { text } = await protectText(readExample('cloudformation/own-vpc.yaml'));
  const added = `  Late: { Type: AWS::EC2::SecurityGroup, Properties: { VpcId: !Ref Vpc } }
  Later: { Type: AWS::Lambda::Function, Properties: { VpcConfig: { SubnetIds: [!Ref SubnetA], SecurityGroupIds: [!Ref Late] } } }\n`;

  expect(await protectText(text + added)).toMatchObject({ exitCode: 3, findings: [{ id: 'Later' }] });
});

test('with dryRun, an existing janitor that is not a dry run is reported', async () => {
  const DRY = { set: ['dryRun=true'] };
  const input = readExample('cloudformation/own-vpc.yaml');
  const [real, dry] = [await protectText(input), await protectText(input, DRY)];

  expect(await protectText(real.text, DRY)).toMatchObject({
    exitCode: 3,
    findings: [{ reason: expect.stringContaining('is not a dry run') }],
  });
  expect(await protectText(dry.text, DRY)).toMatchObject({ exitCode: 0, text: dry.text });
});

describe('protect throws a usage error and writes nothing for', () => {
  const GOOD = `Resources:\n${WORKER}`;
  const many = Array.from({ length: 500 }, (_, index) => `  Topic${index}: { Type: AWS::SNS::Topic }\n`).join('');

  test.each([
    ['broken YAML', { 'template.yaml': `${GOOD}  Bad: [\n` }, {}, /template\.yaml:4:1 is not valid JSON or YAML/],
    [
      'a broken nested template',
      { 'template.yaml': GOOD + buildNestedStack('child.yaml'), 'child.yaml': 'Resources:\n  A: {}' },
      {},
      /child\.yaml:2 .* A has no Type/,
    ],
    [
      'text that is not UTF-8',
      { 'template.yaml': Buffer.from(`${GOOD}# caf\xe9`, 'latin1') },
      {},
      /template\.yaml:3 is not UTF-8/,
    ],
    [
      'a misspelled security group',
      { 'template.yaml': GOOD.replace('sg-0bb2', '!Ref Grup') },
      {},
      /template\.yaml:2 refers to Grup, which is no parameter or resource/,
    ],
    ['a directory without a template', { 'in/file': '' }, { input: 'in' }, /in has no CloudFormation template/],
    ['too many resources', { 'template.yaml': GOOD + many }, {}, /501 resources, and CloudFormation takes 500/],
    ['an output that is the input', {}, { output: 'template.yaml' }, /is an input/],
    ['an output that is a directory', { 'out/file': '' }, { output: 'out' }, /out is a directory/],
    ['a misspelled setting', {}, { set: ['dry=true'] }, /no setting dry\. Did you mean dryRun\?/],
    ['a setting with no value', {}, { set: ['dryRun='] }, /--set takes a name and a value/],
    [
      'a reference to nothing',
      {},
      { set: ['serviceToken=!Ref Token'] },
      /serviceToken refers to Token, which is no parameter/,
    ],
    [
      'settings that are no map',
      { 'settings.yaml': '- dryRun' },
      { settings: 'settings.yaml' },
      /must be a map of settings/,
    ],
  ])('%s', async (_, files, options, message) => {
    const directory = saveDirectory({ 'template.yaml': GOOD, ...files });
    const before = listFiles(directory);

    await expect(protectInDirectory(directory, options)).rejects.toMatchObject({
      name: 'UsageError',
      message: expect.stringMatching(message),
    });
    expect(listFiles(directory)).toEqual(before);
  });
});

test('without the CDK, protect says what to install, and check still works', () => {
  const directory = saveDirectory({ 'template.yaml': `Resources:\n${WORKER}` });
  cpSync(join(ROOT, 'dist/cli'), join(directory, 'cli'), { recursive: true });
  const run = (...args) =>
    spawnSync(process.execPath, ['cli/eni-janitor.js', ...args], { cwd: directory, encoding: 'utf8', env: {} });

  expect(run('protect', 'template.yaml', '--output', 'protected.yaml')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('npm install --save-dev aws-cdk-lib constructs'),
  });
  expect(run('check', 'template.yaml', '--json').stdout).toContain('"findings"');
});

test('a template near 500 resources gets one message, with the count and the options', async () => {
  const workers = Array.from({ length: 70 }, (_, index) => WORKER.replace('Worker', `Worker${index}`));
  const topics = Array.from({ length: 425 }, (_, index) => `  Topic${index}: { Type: AWS::SNS::Topic }\n`);

  const { exitCode, findings } = await protectText(`Resources:\n${workers.join('')}${topics.join('')}`);

  expect([exitCode, findings.length]).toEqual([3, 1]);
  expect(findings[0].reason).toMatch(
    /^No janitor covers 70 resources, because this template has up to 495 .*nested stack.*serviceToken/,
  );
});
