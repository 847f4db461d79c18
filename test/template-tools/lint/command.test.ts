import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { RULES } from '../../../template-tools/lint/rules/index.ts';
import { buildCli } from '../../../scripts/build/cli.ts';
import { checkText, FUNCTION, GATEWAY, NETWORK, buildResource, saveDirectory, scratch, SERVICE } from '../support.ts';

const CLI = join(scratch, 'eni-janitor.js');
beforeAll(() => buildCli(CLI));

const ERROR = NETWORK + FUNCTION;
const WARNING = `Resources:${SERVICE}`;
const UNCHECKED = `Resources:${buildResource('Part', 'Acme::Net::Part::MODULE')}`;

const project = saveDirectory({
  'my app/a,b.yaml': ERROR,
  'b.yaml': WARNING,
  'c.yaml': UNCHECKED,
  'd.yaml': `${WARNING}\n  [`,
});
const run = (...args) => spawnSync(CLI, ['check', ...args], { encoding: 'utf8', cwd: project });

test.each([
  [undefined, [3, 3, 0]],
  ['none', [0, 0, 0]],
  ['error', [3, 0, 0]],
  ['warning', [3, 3, 0]],
  ['unchecked', [3, 3, 3]],
])('with --fail-on %s, an error, a warning and a skipped check exit with %j', async (failOn, exitCodes) => {
  const reports = await Promise.all([ERROR, WARNING, UNCHECKED].map((text) => checkText(text, { failOn })));

  expect(reports.map(({ exitCode }) => exitCode)).toEqual(exitCodes);
  expect(reports.map(({ findings }) => findings.length)).toEqual([1, 1, 0]);
});

test('an invalid file is reported on standard error and exits with 2, even with --fail-on none', () => {
  expect(run('.', '--fail-on', 'none')).toMatchObject({
    status: 2,
    stdout: expect.stringContaining('b.yaml:2: no-circuit-breaker: Service\n  Warning: '),
    stderr: expect.stringMatching(/^error: d\.yaml:6:\d+ is not valid.*\n$/),
  });
});

test.each([
  ['app.yaml', 'app.yaml --output app.protected.yaml'],
  ['$(a) b.yaml', 'TEMPLATE --output FILE'],
  ['-a.yaml', 'TEMPLATE --output FILE'],
])('the remediation for %s is: protect %s', (name, words) => {
  const { stdout } = spawnSync(CLI, ['check', '.'], { encoding: 'utf8', cwd: saveDirectory({ [name]: ERROR }) });

  expect(stdout.split('\n')[2]).toBe(`  Deploy the output of: eni-janitor protect ${words}`);
});

test('--format json equals --json, also for a usage error', () => {
  expect(run('b.yaml', '--format', 'json').stdout).toBe(run('b.yaml', '--json').stdout);
  expect(JSON.parse(run('--format=json').stdout)).toMatchObject({ result: 'error' });
});

test.each([
  [['.', '--format', 'xml'], 'text, json, sarif, github'],
  [['.', '--fail-on', 'errors'], 'none, error, warning, unchecked'],
  [['.', '--json', '--format', 'sarif'], 'cannot be used with'],
  [['-', '--fix'], 'cannot edit standard input'],
])('%j is a usage error', (args, cause) => {
  const { status, stdout, stderr } = run(...args);

  expect(status).toBe(2);
  expect(stdout + stderr).toContain(cause);
});

test('--list-rules prints each rule with its severity, without a template', () => {
  const { status, stdout } = run('--list-rules');

  expect(status).toBe(0);
  expect(
    stdout
      .trimEnd()
      .split('\n')
      .map((line) => line.split(/ +/, 2)),
  ).toEqual(RULES.map(({ name, severity }) => [name, severity]));
});

test("--format sarif has each result's location, and rule, and a notification for an invalid file", () => {
  const { status, stdout } = run(project, '--format', 'sarif');
  const { version, runs } = JSON.parse(stdout);
  const [{ tool, results, invocations }] = runs;
  const buildLocations = (uri, startLine) => [
    { physicalLocation: { artifactLocation: { uri }, region: { startLine } } },
  ];

  expect([status, version]).toEqual([2, '2.1.0']);
  expect(results).toMatchObject([
    { ruleId: 'no-janitor', level: 'error', locations: buildLocations('my%20app/a%2Cb.yaml', 11) },
    { ruleId: 'no-circuit-breaker', level: 'warning', locations: buildLocations('b.yaml', 2) },
    { ruleId: 'not-checked', level: 'note', locations: buildLocations('c.yaml', 2) },
  ]);
  for (const { ruleId, ruleIndex } of results) expect(tool.driver.rules[ruleIndex].id).toBe(ruleId);
  // GitHub rejects a rule without these fields.
  for (const rule of tool.driver.rules)
    expect(rule).toMatchObject({ fullDescription: { text: expect.any(String) }, help: { text: expect.any(String) } });
  expect(results[1].fixes).toBeUndefined();
  expect(invocations).toMatchObject([{ executionSuccessful: false, toolExecutionNotifications: [{ level: 'error' }] }]);
});

test('--format sarif has the replacement of an automatic fix', async () => {
  const { printed } = await checkText(`Resources:\n  Address:\n    Type: AWS::EC2::EIP\n    Properties: {}${GATEWAY}`, {
    format: 'sarif',
  });

  expect(JSON.parse(printed[0]).runs[0].results[0].fixes[0].artifactChanges[0].replacements).toMatchObject([
    { deletedRegion: { startLine: 4, endLine: 4 }, insertedContent: { text: expect.stringContaining('- Attachment') } },
  ]);
});

test('--format github has one annotation on each line', () => {
  expect(run('.', '--format', 'github').stdout.split('\n')).toEqual([
    expect.stringMatching(/^::error file=my app\/a%2Cb\.yaml,line=11,title=no-janitor::Worker: /),
    expect.stringMatching(/^::warning file=b\.yaml,line=2,title=no-circuit-breaker::Service: .*%0A.*Enable: true/),
    expect.stringMatching(/^::notice file=c\.yaml,line=2,title=not-checked::Part /),
    expect.stringMatching(/^::error file=d\.yaml,title=refused::/),
    '2 findings in 3 templates; 1 item not checked; 1 file rejected.',
    '',
  ]);
});

test('a logical ID is escaped in an annotation and in a SARIF message', async () => {
  const text = JSON.stringify({ Resources: { 'A\n::error::100%0A [a](b)': { Type: 'AWS::ECS::Service' } } });

  const [github, sarif] = await Promise.all(['github', 'sarif'].map((format) => checkText(text, { format })));

  expect(github.printed[0]).toMatch(/^.*::A\\u000a::error::100%250A .*$/);
  expect(JSON.parse(sarif.printed[0]).runs[0].results[0].message.text).toContain('\\[a\\](b)');
});

test("the pre-commit hook's command checks the whole repository", () => {
  const [{ entry, args, pass_filenames }] = load(
    readFileSync(join(__dirname, '../../../.pre-commit-hooks.yaml'), 'utf8'),
  );

  expect([entry, pass_filenames]).toEqual(['npm exec --no -- eni-janitor check', false]);
  expect(run(...args).stdout).toContain('in 3 templates');
});

test.each(['text', 'github', 'sarif', 'json'])(
  'a file name cannot inject a workflow command into the %s format',
  (format) => {
    const cwd = saveDirectory({
      '::error::a.yaml': WARNING,
      ' ::error::b.yaml': UNCHECKED,
      '::error::c.yaml': `${WARNING}\n  [`,
    });

    const { stdout, stderr } = spawnSync(CLI, ['check', '.', '--format', format], { encoding: 'utf8', cwd });

    expect(stdout).toMatch(/error(::|%3A%3A)a\.yaml/);
    expect(stdout + stderr).not.toMatch(/^\s*::error::/m);
  },
);

test('--exclude may be repeated, and preserves the commas in a glob', () => {
  expect(run('.', '--exclude', '{c,d}.yaml', '--exclude', 'my app')).toMatchObject({
    status: 3,
    stdout: expect.stringContaining('1 finding in 1 template.'),
  });
});

test('errors are printed before warnings, and each rule is explained once', async () => {
  const services = SERVICE + SERVICE.replace('Service:', 'Other:');

  const output = (await checkText(NETWORK + services + FUNCTION + FUNCTION.replace('Worker', 'Second'))).printed.join(
    '\n',
  );

  expect(output.match(/no-janitor|no-circuit-breaker/g)).toEqual([
    'no-janitor',
    'no-janitor',
    'no-circuit-breaker',
    'no-circuit-breaker',
  ]);
  expect(output.match(/DependencyViolation|crash loop/g)).toEqual(['DependencyViolation', 'crash loop']);
});
