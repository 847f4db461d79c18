import { symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { checkPath, FORMATS, saveDirectory, SERVICE } from '../support.ts';

const TEMPLATE = `Resources:${SERVICE}\n`;
const BROKEN = `${TEMPLATE}    Metadata: [unclosed\n`;
const listRelativePaths = (directory, items) => items.map(({ file }) => relative(directory, file));

test('a directory is searched to any depth, in the order of the names', async () => {
  const directory = saveDirectory({
    'b/c/service.template': FORMATS[4][1](TEMPLATE),
    'a.YML': `\ufeff# A comment\n---\n${TEMPLATE}`,
    '.deploy/indented.yaml': TEMPLATE.replaceAll(/^/gm, '  '),
  });

  expect(listRelativePaths(directory, (await checkPath(directory)).findings)).toEqual([
    '.deploy/indented.yaml',
    'a.YML',
    'b/c/service.template',
  ]);
});

test.each(['', '# A comment\n--- '])('a template in flow style is found, after %j', async (start) => {
  const directory = saveDirectory({
    'a.yaml': `${start}{ Description: a, Resources: { S: { Type: AWS::ECS::Service } } }`,
  });

  expect((await checkPath(directory)).findings).toMatchObject([{ id: 'S' }]);
});

test('a file that is not a template is skipped, even if it is invalid or mentions Resources', async () => {
  const directory = saveDirectory({
    'service.yaml': TEMPLATE,
    'tsconfig.json': '{ // a comment\n}',
    'chart.yaml': '{{ if .Values.on }}\nkind: Pod\n---\n',
    'labels.json': '{"Resources": {"title": "Ressourcen"}}',
    'manifest.json': '{"name": "A web app"}',
    'serverless.yml': `service: shop\nresources:\n  ${TEMPLATE.replaceAll('\n', '\n  ')}`,
    'state.json': JSON.stringify({ compiled: { Resources: { A: { Type: 'AWS::ECS::Service' } } } }),
    'dump.json': `[${' '.repeat(11 * 1024 * 1024)}]`,
    'appspec.yaml': 'version: 0.0\nResources:\n  - TargetService:\n      Type: AWS::ECS::Service',
    'empty.yaml': '',
    'README.md': TEMPLATE,
    'node_modules/other/template.yaml': TEMPLATE,
    '.aws-sam/build/template.yaml': TEMPLATE,
  });

  expect(await checkPath(directory)).toMatchObject({
    exitCode: 3,
    findings: [{ file: join(directory, 'service.yaml') }],
  });
});

test('an invalid template is named and exits with 2, and the other findings are still reported', async () => {
  const directory = saveDirectory({
    'a.yaml': BROKEN,
    'b.yaml': TEMPLATE,
    'c.yaml': Buffer.from(`\ufeff${TEMPLATE}`, 'utf16le'),
  });

  for (const paths of [directory, ['a.yaml', 'b.yaml', 'c.yaml'].map((name) => join(directory, name))]) {
    const { exitCode, findings, refused, printed } = await checkPath(paths);

    expect(exitCode).toBe(2);
    expect(listRelativePaths(directory, findings)).toEqual(['b.yaml']);
    expect(listRelativePaths(directory, refused)).toEqual(['a.yaml', 'c.yaml']);
    expect(printed.at(-1)).toBe('1 finding in 1 template; 2 files rejected.');
  }
});

test('a file with several paths is checked once, and a link to a parent directory is not followed', async () => {
  const directory = saveDirectory({ 'a.yaml': TEMPLATE });
  symlinkSync('a.yaml', join(directory, 'b.yaml'));
  symlinkSync('.', join(directory, 'again'));

  expect((await checkPath([directory, join(directory, 'a.yaml'), `${directory}/`])).findings).toHaveLength(1);
});

test.each([
  ['before Resources', `Description: a\n ${TEMPLATE}`],
  ['before the first line', ` Description: a\n${TEMPLATE}`],
  ['that makes Resources a part of a text', `Description: >\n a\n ${TEMPLATE}`],
  ['that leaves Resources empty', TEMPLATE.replace('  Service:', 'Service:')],
  ['that puts Resources among the parameters', `AWSTemplateFormatVersion: x\nParameters:\n  ${TEMPLATE}`],
])('a discovered template with an indentation error %s is rejected', async (_, text) => {
  const directory = saveDirectory({ 'a.yaml': text, 'b.yaml': TEMPLATE });

  expect(listRelativePaths(directory, (await checkPath(directory)).refused)).toEqual(['a.yaml']);
});

test('files that a Serverless service includes are not rejected as invalid templates', async () => {
  const directory = saveDirectory({
    'serverless.yml': 'resources:\n  - ${file(./parts/logs.yml)}',
    'parts/logs.yml': `${TEMPLATE}  ApiLogGroup:\n    Properties: { RetentionInDays: 7 }`,
    'parts/queues.yml': `${TEMPLATE}  Queue: \${file(./queue.yml)}`,
  });

  expect(await checkPath(directory)).toMatchObject({ exitCode: 3, findings: [{ id: 'Service' }, { id: 'Service' }] });
});

test.each(['serverless.ts', 'serverless.prod.yml'])('%s may include a part from another directory', async (config) => {
  const directory = saveDirectory({
    [`web/${config}`]: "resources: ['${file(../shared/logs.yml)}']",
    'shared/logs.yml': `${TEMPLATE}  ApiLogGroup:\n    Properties: { RetentionInDays: 7 }`,
  });

  expect(await checkPath(directory)).toMatchObject({ exitCode: 3, findings: [{ id: 'Service' }] });
});

test('a template that is called serverless.yaml is checked', async () => {
  expect((await checkPath(saveDirectory({ 'serverless.yaml': TEMPLATE }))).findings).toMatchObject([{ id: 'Service' }]);
});

test.each([
  ['fixtures', ['app.yaml']],
  ['test/', ['app.yaml']],
  ['test/**', ['app.yaml']],
  ['**/fixtures/*.yaml', ['app.yaml']],
  ['./test/fixtures', ['app.yaml']],
  ['broken.*', ['app.yaml', 'test/fixtures/good.yaml']],
  ['*.yaml', []],
])('--exclude %s leaves %j', async (glob, left) => {
  const directory = saveDirectory({
    'app.yaml': TEMPLATE,
    'test/fixtures/broken.yaml': BROKEN,
    'test/fixtures/good.yaml': TEMPLATE,
  });

  const { findings, refused } = await checkPath(directory, { exclude: [glob] });

  expect([listRelativePaths(directory, findings), refused]).toEqual([left, undefined]);
});

test('an excluded file is not read through its parent either', async () => {
  const parent = 'Resources: { App: { Type: AWS::CloudFormation::Stack, Properties: { TemplateURL: child.yaml } } }';
  const directory = saveDirectory({ 'parent.yaml': parent, 'child.yaml': BROKEN });

  expect(await checkPath(directory, { exclude: ['child.yaml'] })).toMatchObject({
    exitCode: 0,
    unchecked: [{ id: 'App' }],
  });
});
