import { appendFileSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { protect } from '../../../cli/commands/protect/index.ts';
import { checkPath, GATEWAY, parseText, SERVICE } from '../support.ts';
import { listFiles, listIds, NESTED, NESTED_BY_URL, saveDirectory, WORKER } from './support.ts';

const GUARD = 'Custom::EniJanitorGuard';
const APP = `Resources:\n${WORKER}`;

/** Saves `files` under `in/`, with a function that protects them into `out/`. */
function createProject(files, otherFiles = {}) {
  const root = saveDirectory({
    ...otherFiles,
    ...Object.fromEntries(Object.entries(files).map(([path, text]) => [`in/${path}`, text])),
  });
  const [input, output] = [join(root, 'in'), join(root, 'out')];
  const readOutput = (path) => readFileSync(join(output, path), 'utf8');
  const run = async (options = {}) => {
    const { exitCode, document } = await protect(input, { output, ...options });
    return { exitCode, ...document };
  };
  return { root, input, output, run, readOutput, parseOutput: (path) => parseText(readOutput(path)) };
}

test('templates nested by URL preserve their paths and URLs, and every other file is copied', async () => {
  const { input, output, run, readOutput, parseOutput } = createProject(NESTED_BY_URL);

  const { exitCode, notes } = await run();

  expect([exitCode, notes]).toEqual([0, [expect.stringContaining('EniJanitorCodeBucket=BUCKET')]]);
  expect(listFiles(output).filter((path) => !path.includes('eni-janitor'))).toEqual(listFiles(input));
  expect(listIds(parseOutput('service/template.yaml'), GUARD)).toHaveLength(1);
  expect(parseOutput('template.yaml').Resources.Service.Properties.TemplateURL).toEqual({
    'Fn::Sub': '${BaseUrl}/service/template.yaml',
  });
  for (const path of ['topics.yaml', 'service/src/index.js']) expect(readOutput(path)).toBe(NESTED[path]);
});

test('with a shared provider, a tree that is nested by URL gains no parameter and no zip', async () => {
  const { output, run, parseOutput } = createProject(NESTED_BY_URL);

  const { notes } = await run({ set: ['serviceToken=!ImportValue eni-janitor-service-token'] });

  expect([notes, Object.keys(parseOutput('template.yaml').Parameters)]).toEqual([[], ['BaseUrl']]);
  expect(listFiles(output).filter((path) => path.endsWith('.zip'))).toEqual([]);
});

test('a local path inside the directory is unchanged, and one that leaves it resolves to the same file', async () => {
  const layer = '  Layer: { Type: AWS::Lambda::LayerVersion, Properties: { Content: ../../layer } }\n';
  const { root, input } = createProject({
    ...NESTED,
    'service/template.yaml': NESTED['service/template.yaml'] + layer,
  });
  const output = join(root, 'build/out');

  await protect(input, { output });

  const [service, network] = ['service', 'network'].map((name) =>
    parseText(readFileSync(join(output, name, 'template.yaml'), 'utf8')),
  );
  expect([service.Resources.Worker.Properties.Code, service.Resources.Layer.Properties.Content]).toEqual([
    'src',
    '../../../layer',
  ]);
  const { Code } = network.Resources[listIds(network, 'AWS::Lambda::Function')[0]].Properties;
  expect(
    readFileSync(join(output, 'network', Code))
      .subarray(0, 2)
      .toString(),
  ).toBe('PK');
});

test('a template that two stacks nest gets a second file, and each stack passes what its file declares', async () => {
  const buildStack = (id) =>
    `  ${id}: { Type: AWS::CloudFormation::Stack, Properties: { TemplateURL: !Sub '\${Url}/app.yaml', Parameters: { Subnet: !Ref ${id}Subnet } } }\n`;
  const { run, parseOutput } = createProject({
    'root.yaml': `Parameters: { Url: {}, ASubnet: {}, BSubnet: {} }\nResources:\n${buildStack('A')}${buildStack('B')}`,
    'app.yaml': `Parameters: { Subnet: {} }\n${APP.replace('subnet-0aa1', '!Ref Subnet')}`,
  });

  await run();

  const { A, B } = parseOutput('root.yaml').Resources;
  for (const [{ Properties }, file] of [
    [A, 'app.yaml'],
    [B, 'app.2.yaml'],
  ]) {
    expect(Properties.TemplateURL).toEqual({ 'Fn::Sub': `\${Url}/${file}` });
    expect(Object.keys(Properties.Parameters).sort()).toEqual(Object.keys(parseOutput(file).Parameters).sort());
  }
});

test('a template that an unmatched URL may nest is copied unchanged and reported', async () => {
  const stack =
    "App: { Type: AWS::CloudFormation::Stack, Properties: { TemplateURL: !Sub '${Url}/renamed/app.yaml' } }";
  const { run, readOutput } = createProject({ 'root.yaml': `Resources: { ${stack} }`, 'stacks/app.yaml': APP });

  expect(await run()).toMatchObject({
    exitCode: 3,
    findings: [{ id: 'App' }, { reason: expect.stringContaining('copied unchanged') }],
  });
  expect(readOutput('stacks/app.yaml')).toBe(APP);
});

test('a second run replaces and deletes only the files of the first', async () => {
  const { input, output, run, readOutput } = createProject(
    { 'app.yaml': APP, 'old.txt': 'old' },
    { 'out/notes.txt': 'mine' },
  );
  await run();
  rmSync(join(input, 'old.txt'));

  await run({ set: ['dryRun=true'] });

  expect(listFiles(output).filter((path) => !path.includes('eni-janitor'))).toEqual(['app.yaml', 'notes.txt']);
  expect(readOutput('app.yaml')).toContain('DryRun');
});

test("nothing is written if a user's file, or an edited output, is at an output path", async () => {
  const { output, run, readOutput } = createProject(
    { 'app.yaml': APP, 'README.md': 'input' },
    { 'out/README.md': 'mine' },
  );

  await expect(run()).rejects.toThrow('README.md exists');
  expect(listFiles(output)).toEqual(['README.md']);

  rmSync(join(output, 'README.md'));
  await run();
  writeFileSync(join(output, 'app.yaml'), 'edited');
  await expect(run()).rejects.toThrow('app.yaml exists');
  expect(readOutput('app.yaml')).toBe('edited');
});

test('a linked template outside the directory is protected without changing it', async () => {
  const { root, input, run, parseOutput } = createProject({ 'README.md': '' }, { 'shared/app.yaml': APP });
  symlinkSync('../shared/app.yaml', join(input, 'app.yaml'));

  await run();

  expect(listIds(parseOutput('app.yaml'), GUARD)).toHaveLength(1);
  expect(readFileSync(join(root, 'shared/app.yaml'), 'utf8')).toBe(APP);
});

test('an output inside the input is not read as input, and an output that is the input is rejected', async () => {
  const { input } = createProject({ 'app.yaml': APP });
  const output = join(input, 'protected');

  await protect(input, { output });
  const files = listFiles(input);
  await protect(input, { output });

  expect(listFiles(input)).toEqual(files);
  await expect(protect(input, { output: `${input}/` })).rejects.toThrow('--output must be a directory other than');
});

test('an invalid template is an error, unless --exclude copies it unchanged', async () => {
  const { run, readOutput } = createProject({ 'app.yaml': APP, 'fixtures/bad.yaml': `${APP}  [` });

  await expect(run()).rejects.toThrow('bad.yaml:3');

  expect(await run({ exclude: ['fixtures'] })).toMatchObject({ exitCode: 0 });
  expect(readOutput('fixtures/bad.yaml')).toBe(`${APP}  [`);
});

describe('check of a project that includes the output', () => {
  test('checks each copy instead of its source, also one that is unchanged', async () => {
    const { root, output, run } = createProject({ ...NESTED_BY_URL, 'ecs.yaml': `Resources:${SERVICE}` });
    await run();

    expect(await checkPath(root)).toMatchObject({ findings: [{ file: join(output, 'ecs.yaml') }], unchecked: [] });
  });

  test('also checks a source that has changed, and --fix edits that source', async () => {
    const { root, input, run } = createProject(NESTED);
    await run();
    const source = join(input, 'topics.yaml');
    writeFileSync(source, `Resources:${GATEWAY}\n  Address: { Type: AWS::EC2::EIP }\n`);
    appendFileSync(join(input, 'template.yaml'), 'Description: Changed\n');

    expect(await checkPath(root)).toMatchObject({
      findings: [{ file: source, rule: 'gateway-race' }],
      unchecked: [{ reason: expect.stringContaining('Run protect again') }],
    });
    expect(await checkPath(root, { fix: true })).toMatchObject({ exitCode: 0, fixed: [{ file: source }] });
  });
});
