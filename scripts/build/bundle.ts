import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { compileFunction } from 'node:vm';
import { build } from 'esbuild';
import type { BuildOptions, Metafile, OutputFile, Plugin } from 'esbuild';
import { readFile } from 'node:fs/promises';
import { applyPatches } from './patches.ts';

/** The CDK is a peer dependency, so it is never bundled. */
export const PEER_PACKAGES = ['aws-cdk-lib', 'constructs'];

const DEFAULT_OPTIONS = {
  bundle: true,
  platform: 'node',
  target: 'node26',
  format: 'cjs',
  // Tree shaking reduces the SDK's ES modules to a third of its CommonJS build.
  mainFields: ['module', 'main'],
  // A bundle's comments name its source files, and must not change when node_modules is a symbolic link.
  preserveSymlinks: true,
  define: { 'import.meta.dirname': '__dirname', 'import.meta.filename': '__filename' },
  legalComments: 'none',
  logLevel: 'warning',
} satisfies BuildOptions;

const getInputs = ({ outputs }: Metafile): string[] =>
  Object.values(outputs).flatMap(({ inputs }) => Object.keys(inputs));

/** Writes a CommonJS bundle, and returns the paths of its input files. */
export async function bundle(options: BuildOptions): Promise<string[]> {
  applyPatches();
  return getInputs((await build({ ...DEFAULT_OPTIONS, ...options, metafile: true })).metafile);
}

export async function bundleInMemory(options: BuildOptions): Promise<{ outputFiles: OutputFile[]; inputs: string[] }> {
  applyPatches();
  const { outputFiles, metafile } = await build({ ...DEFAULT_OPTIONS, ...options, metafile: true, write: false });
  return { outputFiles, inputs: getInputs(metafile) };
}

export async function bundleToString(options: BuildOptions): Promise<string> {
  return (await bundleInMemory(options)).outputFiles.map(({ text }) => text).join('');
}

/** Loads a module that imports lib/. Type stripping cannot run lib/, which has enums and uses `__dirname`. */
export async function importBundled<Exports>(entryPoint: string): Promise<Exports> {
  const filename = resolve(entryPoint);
  const code = await bundleToString({ entryPoints: [filename], packages: 'external' });
  const module = { exports: {} };
  const evaluate = compileFunction(code, ['module', 'require', '__dirname'], { filename }) as (
    ...args: unknown[]
  ) => void;
  evaluate(module, createRequire(filename), resolve(filename, '..'));
  return module.exports as Exports;
}

const DECLARATION = /^((?:export )?var \S+ = )(\[[^;]*\]);$/gm;

/**
 * The SDK declares a schema for each of its thousands of operations and shapes, and esbuild keeps them all because it
 * cannot tell that they have no side effects. Marking them as pure lets it drop the unused ones, which halves a
 * bundle and saves a command up to 80 MB of memory. The handler is built without this plugin, and has the SDK unmodified.
 */
export const dropUnusedSchemas: Plugin = {
  name: 'drop-unused-schemas',
  setup(bundler) {
    bundler.onLoad({ filter: /[\\/]schemas[\\/]schemas_\d+\.js$/ }, async ({ path }) => ({
      contents: (await readFile(path, 'utf8')).replace(DECLARATION, '$1/* @__PURE__ */ (() => $2)();'),
    }));
  },
};
