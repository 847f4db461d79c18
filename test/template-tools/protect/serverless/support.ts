import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { ROOT, runProgram } from '../../../../scripts/bench/programs.ts';
import { buildLoopbackEnvironment } from '../../../../testing/runtime/environment.ts';
import { read } from '../../../templates/support.ts';

const scratch = mkdtempSync(join(tmpdir(), 'serverless-'));
afterAll(() => rmSync(scratch, { recursive: true }));

/** A copy of the example with the package installed, after `change` has edited its settings. */
export function createService(change = (settings) => settings) {
  const directory = mkdtempSync(join(scratch, 'service-'));
  cpSync(join(ROOT, 'examples/serverless/handler.js'), join(directory, 'handler.js'));
  const settings = read(join(ROOT, 'examples/serverless/serverless.yml'));
  change(settings);
  // Looking for development dependencies would run npm.
  settings.package.excludeDevDependencies = false;
  writeFileSync(join(directory, 'serverless.json'), JSON.stringify(settings));
  mkdirSync(join(directory, 'node_modules'));
  symlinkSync(ROOT, join(directory, 'node_modules', 'eni-janitor'), 'junction');
  return directory;
}

/** Runs the real framework, which can reach only `endpoint`. */
export function runServerless(directory, args, endpoint = process.env.AWS_ENDPOINT_URL) {
  const env = {
    ...buildLoopbackEnvironment(endpoint, 'us-east-1', 'dummy'),
    HOME: directory,
    PATH: process.env.PATH,
    SLS_TELEMETRY_DISABLED: '1',
    SLS_NOTIFICATIONS_MODE: 'off',
  };
  return runProgram(process.execPath, [join(ROOT, 'node_modules/osls/bin/serverless.js'), ...args], {
    env,
    cwd: directory,
  });
}

/** Loads the output of `osls package` as a template source for the simulator. */
export function loadPackagedTemplate(directory) {
  const output = join(directory, '.serverless');
  const file = join(output, 'cloudformation-template-update-stack.json');
  const findCode = (key) => ({ path: join(output, basename(key)) });
  return { file, text: readFileSync(file, 'utf8'), findNested: () => undefined, findCode: findCode };
}
