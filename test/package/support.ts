import { execFile } from 'node:child_process';
import {
  cpSync,
  existsSync,
  globSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { bundle, dropUnusedSchemas } from '../../scripts/build/bundle.ts';
import { writeTarball } from '../../scripts/release/tarball.ts';

/** The previous releases use the API of js-yaml 4. */
const RELEASED_JS_YAML_VERSION = '4.3.3';
const PNPM_VERSION = '12.31.0';

export const CHECKOUT = join(__dirname, '..', '..');
export const tempDirectory = mkdtempSync(join(tmpdir(), 'eni-janitor-package-'));
afterAll(() => rmSync(tempDirectory, { recursive: true }));

export const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));

const env = {
  // Under a git hook, these would point git at the checkout.
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^GIT_(DIR|INDEX|WORK)/.test(name))),
  CDK_VALIDATION: undefined,
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_update_notifier: 'false',
};

/** Returns the standard output. The error of a failed run includes both streams. */
export async function run(cwd, program, ...args) {
  try {
    return (await promisify(execFile)(program, args, { cwd, env, maxBuffer: 2 ** 26 })).stdout;
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`, { cause: error });
  }
}

export const runBin = (cwd, ...args) => run(cwd, 'npm', 'exec', '--no', '--', ...args);

/** Includes uncommitted files, and excludes ignored ones. */
async function copyWorkingTree(name) {
  const copy = join(tempDirectory, name);
  const listed = await run(CHECKOUT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of listed.split('\0').filter((path) => path && existsSync(join(CHECKOUT, path)))) {
    cpSync(join(CHECKOUT, file), join(copy, file));
  }
  return copy;
}

/** Packs the last build as a release does. */
export function packTarball() {
  writeTarball(tempDirectory, undefined);
  return join(tempDirectory, `eni-janitor-${readJson(CHECKOUT, 'package.json').version}.tgz`);
}

/** Commits the working tree to a new repository, and returns its git URL. */
export async function commitWorkingTree() {
  const repository = await copyWorkingTree('repository');
  const settings = ['user.name=test', 'user.email=test@example.invalid', 'commit.gpgsign=false'];
  for (const command of [['init'], ['add', '--all'], ['commit', '--message=The working tree']]) {
    await run(repository, 'git', ...settings.flatMap((setting) => ['-c', setting]), ...command);
  }
  return `git+file://${repository}`;
}

/** The version in node_modules, so that a new release of the package cannot break a test. */
export const getLockedVersion = (name) => readJson(CHECKOUT, 'node_modules', name, 'package.json').version;

/** Creates a project from `app/` outside the checkout, runs `installCommand` in it, and returns its directory. */
export async function installApp(name, dependencies, installCommand) {
  const directory = join(tempDirectory, name);
  cpSync(join(__dirname, 'app'), directory, { recursive: true });
  const devDependencies = Object.fromEntries(
    ['typescript', '@types/node'].map((tool) => [tool, getLockedVersion(tool)]),
  );
  writeFileSync(
    join(directory, 'package.json'),
    JSON.stringify({ name, private: true, dependencies, devDependencies }),
  );
  await run(directory, ...installCommand);
  return directory;
}

/** Installs a package that is not a development dependency, because every git install would fetch it. Returns node_modules. */
async function installPackage(name, version) {
  const directory = mkdtempSync(join(tempDirectory, `${name}-`));
  const manifest = { dependencies: { [name]: version }, allowScripts: { [name]: true } };
  writeFileSync(join(directory, 'package.json'), JSON.stringify(manifest));
  await run(directory, 'npm', 'install', '--prefer-offline');
  return join(directory, 'node_modules');
}

/** Returns the path of pnpm's executable. */
export const installPnpm = async () => join(await installPackage('pnpm', PNPM_VERSION), '.bin', 'pnpm');

/**
 * Builds the construct, the handler and the templates of a commit in this repository's history, and returns its directory.
 * It skips jsii and uses the checkout's node_modules, so that the construct and the test share one copy of the CDK.
 */
export async function buildCommit(commit) {
  const directory = join(tempDirectory, commit);
  mkdirSync(directory);
  await run(CHECKOUT, 'git', 'archive', `--output=${directory}.tar`, commit);
  await run(directory, 'tar', '-xf', `${directory}.tar`);
  symlinkSync(join(CHECKOUT, 'node_modules'), join(directory, 'node_modules'), 'junction');

  const entryPoints = globSync(['lib/**/*.ts', 'core/**/*.ts', 'lambda/contract.ts'], { cwd: directory });
  await build({ absWorkingDir: directory, entryPoints, outdir: 'dist', format: 'cjs', target: 'node26' });
  await bundle({
    absWorkingDir: directory,
    entryPoints: ['lambda/index.ts'],
    outfile: 'dist/handler/index.js',
    minify: true,
    keepNames: true,
    alias: { 'js-yaml': join(await installPackage('js-yaml', RELEASED_JS_YAML_VERSION), 'js-yaml') },
    plugins: [dropUnusedSchemas],
  });
  // JSON is valid YAML, and needs none of the YAML packages that these commits used.
  const formatter = 'export const templateText = (template) => JSON.stringify(template, null, 2);';
  writeFileSync(join(directory, 'scripts/build/template-text.ts'), formatter);
  // Only the provider's template is used, so the safety net is not built.
  mkdirSync(join(directory, 'dist/safety-net'));
  writeFileSync(join(directory, 'dist/safety-net/index.js'), '');
  const script = `
    import { importBundled } from ${JSON.stringify(join(CHECKOUT, 'scripts/build/bundle.ts'))};
    (await importBundled('scripts/build/templates.ts')).buildTemplates('dist/handler');`;
  await run(directory, process.execPath, '--input-type=module', '--eval', script);
  return directory;
}
