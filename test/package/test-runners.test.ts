// Runs examples/testing under each test runner, in a project from `cdk init` that has installed the tarball.
import { cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CHECKOUT, getLockedVersion, packTarball, readJson, run, runBin, tempDirectory } from './support.ts';

const project = join(tempDirectory, 'project');
/** The examples that use only the globals `test` and `expect`. */
const PORTABLE_EXAMPLES = ['events', 'response-url', 'stack-deletes', 'stack-updates'].map(
  (name) => `test/${name}.test.ts`,
);

/** A handler that imports `cfn-response`, where the examples' handler requires it, and its tests. */
const ES_MODULE_FILES = {
  'test/handler.mjs': `
    import response, { SUCCESS } from 'cfn-response';
    export const handler = (event, context) => response.send(event, context, SUCCESS);`,
  'test/es-module.node.test.mjs': `
    import { createEvent, lambdaContext, mockCfnResponse } from 'eni-janitor/testing';
    test('each installed mock records only its own response', async () => {
      const mocks = [mockCfnResponse(), mockCfnResponse()];
      for (const mock of mocks) {
        mock.install();
        await (await import('./handler.mjs')).handler(createEvent(), lambdaContext());
      }
      expect(mocks.map(({ responses }) => responses.length)).toEqual([1, 1]);
    });`,
  'test/es-module.vitest.test.mjs': `
    import { createEvent, lambdaContext, mockCfnResponse } from 'eni-janitor/testing';
    test('a handler that imports cfn-response responds through vi.doMock', async () => {
      const mockResponse = mockCfnResponse();
      vi.doMock('cfn-response', () => ({ ...mockResponse, default: mockResponse }));
      await (await import('./handler.mjs')).handler(createEvent(), lambdaContext());
      expect(mockResponse.responses).toMatchObject([{ Status: 'SUCCESS' }]);
    });`,
  'globals.mjs': `
    import { test } from 'node:test';
    import { expect } from 'expect';
    Object.assign(globalThis, { test, expect });`,
};
const listTestFiles = (runner) => [
  ...PORTABLE_EXAMPLES,
  `test/cfn-response.${runner}.test.mjs`,
  `test/es-module.${runner}.test.mjs`,
];

beforeAll(async () => {
  mkdirSync(project);
  const cdk = join(CHECKOUT, 'node_modules/aws-cdk/bin/cdk');
  const initArgs = ['init', 'app', '--language', 'typescript', '--generate-only', '--no-notices'];
  await run(project, 'env', 'CDK_DISABLE_VERSION_CHECK=true', process.execPath, cdk, ...initArgs);
  const lockedPackages = ['aws-cdk-lib', 'aws-cdk'].map((name) => `${name}@${getLockedVersion(name)}`);
  await run(
    project,
    'npm',
    'install',
    '--prefer-offline',
    '--ignore-scripts',
    packTarball(),
    'vitest@5',
    ...lockedPackages,
  );
  rmSync(join(project, 'test'), { recursive: true });
  cpSync(join(CHECKOUT, 'examples/testing'), join(project, 'test'), { recursive: true });
  for (const [path, text] of Object.entries(ES_MODULE_FILES)) writeFileSync(join(project, path), text);
});

test("the examples pass the project's tsc", async () => {
  expect(await runBin(project, 'tsc', '--listFiles')).toContain('test/cfn-response.test.ts');
});

test('the examples pass under Jest', async () => {
  await runBin(project, 'jest', '--runInBand', '--testTimeout=120000', '--json', '--outputFile=jest.json');

  expect(readJson(project, 'jest.json')).toMatchObject({ success: true, numPassedTests: PORTABLE_EXAMPLES.length + 1 });
});

test('the examples pass under Vitest', async () => {
  const options = [
    '--globals',
    '--testTimeout=120000',
    '--reporter=default',
    '--reporter=json',
    '--outputFile=vitest.json',
  ];
  await runBin(project, 'vitest', 'run', ...options, ...listTestFiles('vitest'));

  expect(readJson(project, 'vitest.json')).toMatchObject({
    success: true,
    numPassedTests: listTestFiles('vitest').length,
  });
});

test('the examples pass under node:test', async () => {
  const options = ['--import=./globals.mjs', '--test', '--test-reporter=tap'];
  const output = await run(project, process.execPath, ...options, ...listTestFiles('node'));

  expect(output).toContain(`# pass ${listTestFiles('node').length}\n# fail 0`);
});
