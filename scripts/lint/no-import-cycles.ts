// An ESLint rule that reports import cycles, including those through `import type` and `import()`.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import type { Rule } from 'eslint';
import ts from 'typescript';

const importsByText = new Map<string, ts.FileReference[]>();

function listImports(file: string, text = readFileSync(file, 'utf8')): { target: string; offset: number }[] {
  return importsByText
    .getOrInsertComputed(text, () => ts.preProcessFile(text).importedFiles)
    .filter(({ fileName }) => /^\..*\.ts$/.test(fileName))
    .map(({ fileName, pos }) => ({ target: resolve(dirname(file), fileName), offset: pos }))
    .filter(({ target }) => existsSync(target));
}

/** Returns a chain of imports from `file` to `goal`, or `undefined` if there is none. */
function findImportPath(file: string, goal: string, visited: Set<string>): string[] | undefined {
  if (file === goal) return [file];
  if (visited.has(file)) return undefined;
  visited.add(file);
  for (const { target } of listImports(file)) {
    const path = findImportPath(target, goal, visited);
    if (path) return [file, ...path];
  }
  return undefined;
}

export const noImportCycles: Rule.RuleModule = {
  create: (context) => ({
    Program(): void {
      const { filename, sourceCode, cwd } = context;
      const visited = new Set<string>();
      for (const { target, offset } of listImports(filename, sourceCode.text)) {
        const path = findImportPath(target, filename, visited)?.map((file) => relative(cwd, file));
        if (path)
          context.report({ loc: sourceCode.getLocFromIndex(offset), message: `Import cycle: ${path.join(' -> ')}.` });
      }
    },
  }),
};
