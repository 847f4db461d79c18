import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { transform } from 'esbuild';
import { bundleInMemory, PEER_PACKAGES, dropUnusedSchemas } from './bundle.ts';

/**
 * Writes the CLI to `outfile`, and a chunk next to it for each `import()`, so that a command loads only the code that it
 * runs. Returns the paths of the input files.
 */
export async function buildCli(outfile = 'dist/cli/eni-janitor.js'): Promise<string[]> {
  const outdir = dirname(outfile);
  const { outputFiles, inputs } = await bundleInMemory({
    entryPoints: { [basename(outfile, '.js')]: 'cli/main.ts' },
    outdir,
    chunkNames: 'chunk-[hash]',
    splitting: true,
    format: 'esm',
    minify: true,
    external: PEER_PACKAGES,
    plugins: [dropUnusedSchemas],
  });
  mkdirSync(outdir, { recursive: true });
  // esbuild splits only ES modules, and dist/ is CommonJS, so each file is converted.
  const options = { format: 'cjs', target: 'node26', minify: true, supported: { 'dynamic-import': false } } as const;
  await Promise.all(
    outputFiles.map(async ({ path, text }) => {
      const { code } = await transform(text, options);
      if (basename(path) === basename(outfile)) writeFileSync(path, `#!/usr/bin/env node\n${code}`, { mode: 0o755 });
      else writeFileSync(path, code);
    }),
  );
  return inputs;
}
