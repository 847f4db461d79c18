// Builds eni-janitor/testing.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';
import { bundle } from './bundle.ts';

/** Writes the declarations of `module` and of the modules that they import, so that only public types are published. */
function writeDeclarations(module: string, declared = new Set<string>()): void {
  if (declared.has(module)) return;
  declared.add(module);
  const fileName = `${module}.ts`;
  const { outputText, diagnostics = [] } = ts.transpileDeclaration(readFileSync(fileName, 'utf8'), { fileName });
  if (diagnostics[0])
    throw new Error(`${fileName}: ${ts.flattenDiagnosticMessageText(diagnostics[0].messageText, '\n')}`);

  mkdirSync(join('dist', dirname(module)), { recursive: true });
  writeFileSync(join('dist', `${module}.d.ts`), outputText);
  for (const { fileName: imported } of ts.preProcessFile(outputText).importedFiles) {
    if (imported.startsWith('.')) writeDeclarations(join(dirname(module), imported.replace(/\.ts$/, '')), declared);
  }
}

/** Returns the paths of the files that were bundled. */
export async function buildTesting(): Promise<string[]> {
  writeDeclarations(join('testing', 'index'));
  return bundle({
    entryPoints: { index: 'testing/index.ts', thread: 'testing/runtime/thread/index.ts' },
    outdir: 'dist/testing',
    external: ['aws-cdk-lib', 'constructs'],
  });
}
