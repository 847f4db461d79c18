// `npm run build` writes dist/ and the jsii assembly.
import { globSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { importBundled } from './bundle.ts';
import { buildCli } from './cli.ts';
import { buildConstruct, CONSTRUCT_OUTPUTS } from './construct.ts';
import { buildHandler, buildSafetyNet, HANDLER_DIRECTORY } from './handler.ts';
import { writeLicenses } from './licenses.ts';
import { buildServerlessPlugin } from './serverless.ts';
import type * as Templates from './templates.ts';
import { buildTesting } from './testing.ts';

async function buildHandlersAndTemplates(): Promise<void> {
  await Promise.all([buildHandler(), buildSafetyNet()]);
  const { buildTemplates } = await importBundled<typeof Templates>('scripts/build/templates.ts');
  buildTemplates(HANDLER_DIRECTORY);
}

for (const path of globSync('dist/*', { exclude: CONSTRUCT_OUTPUTS })) rmSync(path, { recursive: true });
mkdirSync('dist', { recursive: true });
// The sources are ES modules. Everything that is built from them is CommonJS, which jsii requires.
writeFileSync('dist/package.json', '{ "type": "commonjs" }\n');

await Promise.all([
  buildConstruct(),
  buildHandlersAndTemplates(),
  buildServerlessPlugin(),
  buildCli().then((inputs) => writeLicenses('dist/cli', inputs)),
  buildTesting().then((inputs) => writeLicenses('dist/testing', inputs)),
]);
