import { hash } from 'node:crypto';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { assertSucceeded } from '../../scripts/bench/programs.ts';
import { runServerless, loadPackagedTemplate } from '../template-tools/protect/serverless/support.ts';
import { CLEAN, deployNetwork, start } from '../templates/support.ts';
import {
  CHECKOUT,
  commitWorkingTree,
  installApp,
  installPnpm,
  tempDirectory,
  getLockedVersion,
  packTarball,
  readJson,
  run,
  runBin,
} from './support.ts';

const { version, peerDependencies } = readJson(CHECKOUT, 'package.json');
const mapPeers = (getVersion) =>
  Object.fromEntries(Object.keys(peerDependencies).map((name) => [name, getVersion(name)]));
const OLDEST_PEERS = mapPeers((name) => peerDependencies[name].replace('^', ''));

/** Most apps still pin version 2. Its later releases, and version 3, need later peers than our oldest. */
const NAG_2 = { 'cdk-nag-2': 'npm:cdk-nag@2.35.107' };
const NAG_2_AND_3 = { 'cdk-nag-2': 'npm:cdk-nag@2.38.2', 'cdk-nag-3': `npm:cdk-nag@${getLockedVersion('cdk-nag')}` };

let tarball;
beforeAll(() => void (tarball = packTarball()));

describe('the tarball', () => {
  const REQUIRED_FILES = [
    '.jsii',
    'CHANGELOG.md',
    'LICENSE',
    'README.md',
    'SECURITY.md',
    'dist/cli/THIRD-PARTY-LICENSES.txt',
    'dist/cli/eni-janitor.js',
    'dist/handler/THIRD-PARTY-LICENSES.txt',
    'dist/handler/index.js',
    'dist/handler/libraries.js',
    'dist/package.json',
    'dist/safety-net/THIRD-PARTY-LICENSES.txt',
    'dist/safety-net/index.js',
    'dist/serverless/index.js',
    'dist/templates/LICENSE',
    'dist/templates/README.md',
    'dist/templates/eni-janitor.yaml',
    'dist/templates/handler.zip',
    'dist/templates/provider.yaml',
    'dist/templates/safety-net.yaml',
    'dist/templates/sar.yaml',
    'dist/testing/THIRD-PARTY-LICENSES.txt',
    'dist/testing/index.js',
    'dist/testing/thread.js',
    'package.json',
  ];
  const MODULES_AND_DOCS =
    /^(dist\/(lib\/[\w/-]+|core\/(contract|model\/name-pattern|util\/(time|validation)|template\/[\w-]+))\.(js|d\.ts)|dist\/cli\/chunk-\w+\.js|dist\/testing\/.+\.d\.ts|examples\/.+|docs\/.+\.(md|svg))$/;

  test('contains only the bundles with their licenses, the templates, the docs and the jsii assembly', async () => {
    const packedFiles = (await run(CHECKOUT, 'tar', '-tzf', tarball)).match(/(?<=^package\/).+/gm).sort();

    expect(packedFiles.filter((file) => !MODULES_AND_DOCS.test(file))).toEqual(REQUIRED_FILES);
  });
});

describe.each([
  [
    'the tarball with --ignore-scripts, on the oldest supported peers',
    'from-tarball',
    async () => `file:${tarball}`,
    OLDEST_PEERS,
    NAG_2,
    '--ignore-scripts',
  ],
  ['a git URL', 'from-git', commitWorkingTree, mapPeers(getLockedVersion), NAG_2_AND_3, '--allow-git=root'],
])('an app that installs %s', (_, name, source, peers, nags, npmFlag) => {
  let app;
  const getInstalledPath = (...path) => join(app, 'node_modules', ...path);
  const runDeletion = async (...args) => JSON.parse(await run(app, process.execPath, 'app.js', ...args));

  beforeAll(async () => {
    app = await installApp(name, { 'eni-janitor': await source(), ...peers, ...nags }, [
      'npm',
      'install',
      '--prefer-offline',
      npmFlag,
    ]);
    // Strict TypeScript, which also checks the package's declarations.
    await run(app, process.execPath, 'compile.js');
  });

  test('installs the requested peers, and eni-janitor has no dependencies', () => {
    expect(mapPeers((peer) => readJson(getInstalledPath(peer, 'package.json')).version)).toEqual(peers);
    expect(readJson(getInstalledPath('eni-janitor', 'package.json')).dependencies).toBeUndefined();
  });

  test('deletes its stack in eni-janitor/testing with the janitor, and not without', async () => {
    expect(await runDeletion('--without-janitor')).toEqual({ status: 'DELETE_FAILED', orphans: 2 });
    expect(await runDeletion()).toEqual({ status: 'DELETE_COMPLETE', orphans: 0 });
  });

  test('deletes its stack with EniJanitor.protect', async () => {
    expect(await runDeletion('--protect')).toEqual({ status: 'DELETE_COMPLETE', orphans: 0 });
  });

  test.each(Object.keys(nags))('passes every pack of %s', async (nag) => {
    const printed = await run(app, process.execPath, 'nag.js', nag);

    expect(JSON.parse(printed)).toEqual({ flagged: ['Platform/CarelessQueue'], janitors: 3 });
  });

  test('finds the testing entry point\'s types under the resolution that "module": "commonjs" used to imply', async () => {
    const script = `
      const ts = require('typescript');
      const options = { moduleResolution: ts.ModuleResolutionKind.Node10 };
      ts.resolveModuleName('eni-janitor/testing', path.resolve('app.ts'), options, ts.sys).resolvedModule.resolvedFileName`;

    expect(await run(app, process.execPath, '--print', script)).toContain('eni-janitor/dist/testing/index.d.ts');
  });

  test('can package a Serverless Framework service that deletes cleanly', async () => {
    cpSync(join(CHECKOUT, 'examples', 'serverless'), app, { recursive: true });

    assertSucceeded(await runServerless(app, ['package']));

    const simulation = await start();
    await deployNetwork(simulation);
    await simulation.deployTemplate('orders', loadPackagedTemplate(app));
    expect(await simulation.destroy('orders')).toMatchObject(CLEAN);
  });

  test('can run the CLI', async () => {
    expect(await runBin(app, 'eni-janitor', '--version')).toContain(version);
    const example = join(CHECKOUT, 'examples', 'cloudformation', 'parent.yaml');
    expect(JSON.parse(await runBin(app, 'eni-janitor', 'check', example, '--json'))).toMatchObject({ findings: [] });
  });

  test('can protect a template with the CLI and its own CDK', async () => {
    await runBin(
      app,
      'eni-janitor',
      'protect',
      join(CHECKOUT, 'examples/cloudformation/own-vpc.yaml'),
      '--output',
      'protected.yaml',
    );

    const simulation = await start();
    await simulation.deployTemplate('protected', join(app, 'protected.yaml'));
    expect(await simulation.destroy('protected')).toMatchObject(CLEAN);
  });

  test('can import both entry points from an ES module, and find the templates', async () => {
    const script = `
      import { EniJanitor } from 'eni-janitor';
      import { simulateDeletion } from 'eni-janitor/testing';
      console.log(typeof EniJanitor, typeof simulateDeletion, import.meta.resolve('eni-janitor/templates/sar.yaml'));`;

    expect(await run(app, process.execPath, '--input-type=module', '--eval', script)).toMatch(
      /^function function file:.*\/node_modules\/eni-janitor\/dist\/templates\/sar\.yaml$/m,
    );
  });

  test('has the same templates and handler.zip as the checkout, byte for byte', () => {
    const hashTemplates = (root) =>
      readdirSync(join(root, 'dist/templates')).map((file) => [
        file,
        hash('sha256', readFileSync(join(root, 'dist/templates', file))),
      ]);

    expect(hashTemplates(getInstalledPath('eni-janitor'))).toEqual(hashTemplates(CHECKOUT));
  });

  test('can generate a Python package with jsii-pacmak', async () => {
    const pacmak = join(CHECKOUT, 'node_modules', 'jsii-pacmak', 'bin', 'jsii-pacmak');
    await run(
      app,
      process.execPath,
      pacmak,
      '--code-only',
      '--outdir',
      join(app, 'bindings'),
      getInstalledPath('eni-janitor'),
    );

    const module = join(app, 'bindings', 'python', 'src', 'eni_janitor');
    expect(readFileSync(join(module, '__init__.py'), 'utf8')).toMatch(
      /^class EniJanitor\([^]*def protect\([^]*dry_run: /m,
    );
    expect(readdirSync(join(module, '_jsii'))).toContain(`eni-janitor@${version}.jsii.tgz`);
  });
});

test('an app that installs the tarball with pnpm and --ignore-scripts compiles, synthesizes and runs protect', async () => {
  const pnpm = await installPnpm();
  const dependencies = { 'eni-janitor': `file:${tarball}`, ...mapPeers(getLockedVersion) };
  const installCommand = [pnpm, 'install', '--ignore-scripts', '--store-dir', join(tempDirectory, 'pnpm-store')];
  const app = await installApp('from-pnpm', dependencies, installCommand);

  await run(app, process.execPath, 'compile.js');
  expect(JSON.parse(await run(app, process.execPath, 'app.js'))).toEqual({ status: 'DELETE_COMPLETE', orphans: 0 });
  expect(readFileSync(join(app, 'cdk.out/Installed.template.json'), 'utf8')).toContain('"Custom::EniJanitor"');
  const template = join(CHECKOUT, 'examples/cloudformation/own-vpc.yaml');
  const protectArgs = ['protect', template, '--output', 'protected.yaml'];
  expect(await run(app, 'node_modules/.bin/eni-janitor', ...protectArgs)).toContain('1 janitor');
});
