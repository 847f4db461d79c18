// Tests that need a real process: the file mode, pipes and exit codes.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import manifest from '../../package.json' with { type: 'json' };
import { CLI } from './support/command.ts';

const SERVICE = `
  Service: {Type: 'AWS::ECS::Service'}`;
const BLOCKED = `Resources:${SERVICE}`;
const MANY = `Resources:${Array.from({ length: 500 }, (_, n) => SERVICE.replace('Service:', `Service${n}:`)).join('')}`;

const runCli = (args, input = '') => spawnSync(CLI, args, { input, encoding: 'utf8' });

test('the built file is executable, and --version prints the package version', () => {
  expect(runCli(['--version'])).toMatchObject({ status: 0, stdout: `${manifest.version}\n` });
});

test('--help prints the examples and the exit codes', () => {
  expect(runCli(['--help'])).toMatchObject({ status: 0, stdout: expect.stringMatching(/Examples:[^]*Exit codes:/) });
});

test('check exits with code 3 and prints no color when its findings are piped', () => {
  const { status, stdout } = runCli(['check', '-'], BLOCKED);

  expect(status).toBe(3);
  expect(stdout).toMatch(/^<stdin>:2: no-circuit-breaker: Service\n[^]*\n1 finding in 1 template\.\n$/);
});

test('--ignore accepts repeated and comma-separated rules', () => {
  const { status, stdout } = runCli(
    ['check', '-', '--json', '--ignore', 'no-circuit-breaker,no-janitor', '--ignore', 'gateway-race'],
    BLOCKED,
  );

  expect(status).toBe(0);
  expect(JSON.parse(stdout)).toEqual({ schemaVersion: 1, result: 'clear', findings: [], unchecked: [], error: null });
});

test.each([
  [['chek'], 'did you mean check?'],
  [['check'], "missing required argument 'template'"],
  [['check', '-', '--ignore', 'nothing'], "no rule 'nothing'"],
  [['check', 'absent.yaml'], 'no such file'],
])('%j exits 2 with one sentence, as text or as JSON', (args, cause) => {
  const [text, json] = [runCli(args), runCli([...args, '--json'])];

  expect(text).toMatchObject({ status: 2, stdout: '', stderr: expect.stringMatching(/^error: .*\.\n$/) });
  expect(json).toMatchObject({ status: 2, stderr: '' });
  expect(JSON.parse(json.stdout)).toMatchObject({
    schemaVersion: 1,
    result: 'error',
    findings: [],
    error: expect.stringContaining(cause),
  });
});

test.each([
  [['check', '-', '--exclude', 'a --format json']],
  [['check', '-', '--exclude', '--json']],
  [['check', '-', '--exclude', '--format=json']],
  [['check', '-', '--format', 'json', '--format', 'text']],
])('%j prints text, because no option selects JSON', (args) => {
  expect(runCli(args, BLOCKED)).toMatchObject({ status: 3, stdout: expect.stringMatching(/^<stdin>:2: /) });
});

test.each([[['--format', 'json']], [['--format=json']], [['--unknown', '--format', 'json']]])(
  'check with %j prints JSON',
  (args) => {
    expect(JSON.parse(runCli(['check', '-', ...args], BLOCKED).stdout)).toMatchObject({ schemaVersion: 1 });
  },
);

test.each([
  [['--help'], false],
  [['check', '-'], false],
  [['protect', 'absent.yaml', '--output', 'absent.json'], false],
  [['explain'], true],
])('%j loads the AWS SDK: %s', (args, expected) => {
  const { stderr } = spawnSync(CLI, args, {
    input: BLOCKED,
    encoding: 'utf8',
    env: { ...process.env, NODE_DEBUG: 'module' },
  });

  const loadedFiles = stderr.match(/(?<= load ")[^"]+/g);
  expect(loadedFiles.some((file) => readFileSync(file, 'utf8').includes('AWS4-HMAC-SHA256'))).toBe(expected);
});

test("control characters in a template's text never reach the terminal", () => {
  const id = 'A\u001b[2J\u009b\u202e\nB';
  const template = JSON.stringify({ Resources: { [id]: { Type: 'AWS::ECS::Service' } } });
  const [text, json] = [runCli(['check', '-'], template).stdout, runCli(['check', '-', '--json'], template).stdout];

  expect(text).toContain('A\\u001b[2J\\u009b\\u202e\\u000aB');
  expect(json).toMatch(/^[ -~\n]*$/);
  expect(JSON.parse(json).findings[0].id).toBe(id);
});

test('output is complete when it exceeds the pipe buffer', () => {
  expect(JSON.parse(runCli(['check', '-', '--json'], MANY).stdout).findings).toHaveLength(500);
});

test('the exit code is unchanged when standard output is closed early', async () => {
  const child = spawn(CLI, ['check', '-']);
  child.stdin.end(MANY);
  child.stdout.destroy();

  const [stderr, [status]] = await Promise.all([child.stderr.toArray(), once(child, 'close')]);

  expect({ status, stderr }).toEqual({ status: 3, stderr: [] });
});
