// Compiles lib/ with jsii, which takes most of a build's time, unless its inputs are unchanged.
import { spawn } from 'node:child_process';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

export const CONSTRUCT_OUTPUTS = ['dist/lib', 'dist/core', '.jsii'];
const INPUT_HASH_FILE = '.jsii.inputs';

/** jsii copies the README into the assembly. */
function hashInputs(): string {
  const sources = new Set(['lib/index.ts']);
  for (const file of sources) {
    for (const [, path = ''] of readFileSync(file, 'utf8').matchAll(/(?:from |import[ (])'(\.[^']*\.(?:ts|json))'/g)) {
      sources.add(join(dirname(file), path));
    }
  }
  const files = [...sources, 'package.json', 'tsconfig.jsii.json', 'README.md', 'node_modules/.package-lock.json'];
  return hash('sha256', JSON.stringify(files.filter(existsSync).map((file) => [file, readFileSync(file, 'utf8')])));
}

export async function buildConstruct(): Promise<void> {
  const inputHash = hashInputs();
  const outputs = [...CONSTRUCT_OUTPUTS, INPUT_HASH_FILE];
  if (outputs.every(existsSync) && readFileSync(INPUT_HASH_FILE, 'utf8') === inputHash) return;
  for (const path of outputs) rmSync(path, { recursive: true, force: true });

  // The peer ranges start below the development versions. `npm run test:package` tests their lower bounds.
  const args = ['node_modules/jsii/bin/jsii', '--silence-warnings=metadata/missing-dev-dependency'];
  const env = { ...process.env, JSII_SILENCE_SUPPORT_WARNING: '1' };
  // Its output goes to standard error, because `npm pack --json` prints its result on standard output.
  const [code] = (await once(spawn(process.execPath, args, { env, stdio: ['ignore', 2, 2] }), 'exit')) as [number];
  if (code !== 0) throw new Error(`jsii exited with code ${code} while compiling lib/.`);
  writeFileSync(INPUT_HASH_FILE, inputHash);
}
