// Expands the paths on the command line to the files to read.
import { realpathSync, statSync } from 'node:fs';
import type { Dirent, Stats } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join, resolve, basename, relative, sep } from 'node:path';
import { readAssemblyStacks } from './cloud-assembly.ts';
import type { SynthesizedStack } from './cloud-assembly.ts';
import { findIncludedFiles, SERVERLESS_CONFIG } from './frameworks.ts';
import type { Framework } from './frameworks.ts';
import type { InvalidFileCollector } from './errors.ts';
import { NotATemplateError, parseSource } from './source.ts';
import type { Source } from './source.ts';
import { createReadError, readText } from './text.ts';
import { STANDARD_INPUT } from './errors.ts';
import type { FileText } from './text.ts';

export interface Input extends Partial<SynthesizedStack> {
  readonly path: string;
  /** True if it was found in a directory search, and so may not be a template. */
  readonly isDiscovered?: boolean;
  /** Defined if a manifest or a serverless.yml references the file. */
  readonly framework?: Framework;
}

const TEMPLATE_NAME = /\.(ya?ml|json|template|cfn?|cform|txt)$/i;
/** Dependencies, and build copies of the project's templates. */
const SKIPPED_DIRECTORIES = new Set(['node_modules', 'site-packages', '.git', '.terraform', '.aws-sam']);

// The later read reports an inaccessible path.
function ignoreErrors<Value>(operation: () => Value): Value | undefined {
  try {
    return operation();
  } catch {
    return undefined;
  }
}

/** Returns the same string for every path to one file. */
export const getCanonicalPath = (path: string): string =>
  ignoreErrors(() => realpathSync.native(path)) ?? resolve(path);

const findStats = (path: string): Stats | undefined =>
  path === STANDARD_INPUT ? undefined : ignoreErrors(() => statSync(path));

export const isFile = (path: string): boolean => findStats(path)?.isFile() === true;

export const isDirectory = (path: string): boolean => findStats(path)?.isDirectory() === true;

/** Returns `''` for an unreadable file, and for a pipe, which cannot be read twice. */
export const tryReadText = async (path: string): Promise<string> =>
  isFile(path)
    ? readText(path).then(
        ({ text }) => text,
        () => '',
      )
    : '';

/** Other tools also write a manifest.json. */
function mayBeAssembly(entries: readonly Dirent[]): boolean {
  const names = entries.filter((entry) => !entry.isDirectory()).map(({ name }) => name);
  return names.includes('manifest.json') && names.some((name) => name === 'cdk.out' || name.endsWith('.template.json'));
}

/** Returns the files under `root` that may be templates, sorted by name. Does not follow links to directories. */
export async function searchDirectory(
  root: string,
  invalidFiles: InvalidFileCollector,
  isExcluded: IsExcluded,
): Promise<Input[]> {
  const inputs: Input[] = [];
  const serverlessFragments = new Set<string>();

  async function search(directory: string): Promise<void> {
    const entries = await readdir(directory, { withFileTypes: true }).catch((error: unknown) => {
      throw createReadError(directory, error);
    });
    const stacks = mayBeAssembly(entries) ? await readAssemblyStacks(directory) : [];
    for (const stack of stacks) inputs.push({ ...stack, framework: 'cdk' });
    if (stacks.length > 0) return;

    for (const entry of entries.sort((left, right) => (left.name < right.name ? -1 : 1))) {
      const path = join(directory, entry.name);
      if (entry.isDirectory()) {
        if (!SKIPPED_DIRECTORIES.has(entry.name) && !isExcluded(path))
          await invalidFiles.tryCall(path, () => search(path));
      } else if (entry.isFile() || isFile(path)) {
        if (TEMPLATE_NAME.test(path)) inputs.push({ path, isDiscovered: true });
        if (!SERVERLESS_CONFIG.test(path)) continue;
        for (const part of findIncludedFiles(path, await tryReadText(path))) serverlessFragments.add(part);
      }
    }
  }

  await search(root);
  return inputs.map((input) =>
    serverlessFragments.has(resolve(input.path)) ? { ...input, framework: 'serverless' } : input,
  );
}

/** Uses patterns instead of the parser, to distinguish a template with a syntax error from another kind of file. */
function estimateTemplateLikelihood({ text }: FileText): 'none' | 'some' | 'unmistakable' {
  // A UTF-16 template is rejected by name, and not skipped.
  if (text.includes([...'Resources'].join('\0'))) return 'unmistakable';
  const inBraces = /^\s*\{\s*["'\w]/.test(text.replace(/^(---| *#.*)/gm, ''));
  const { length: indent } = /^[ \t]*(?=["'\w])/m.exec(text)?.[0] ?? '';
  // Allows an indentation error of one space.
  const margin = inBraces ? indent : `${Math.max(0, indent - 1)},${indent + 1}`;
  const hasSection = (name: string): boolean => new RegExp(`^[ \t]{${margin}}["']?(${name})["']?\\s*:`, 'm').test(text);
  // CodeDeploy's appspec has a list under Resources, with types in it.
  const hasList = /\bResources["']?\s*:\s*(#.*\n\s*)*[-[]/.test(text);
  const hasResource = /\bType["']?\s*:\s*["']?(Custom|\w+::\w+)::\w+(?![\w:])/.test(text);
  if (hasResource && hasSection(hasList ? 'AWSTemplateFormatVersion' : 'AWSTemplateFormatVersion|Resources'))
    return 'unmistakable';

  const hasResources = inBraces
    ? /(^|[{,])[ \t]*["']?Resources["']?\s*:/m.test(text)
    : hasSection('Resources') || /"Resources"\s*: *\{/.test(text);
  return hasResources && /AWSTemplateFormatVersion|\bType["']?\s*:\s*["']?\w+::\w|\b(AWS|Custom)::\w/.test(text)
    ? 'some'
    : 'none';
}

export const mayBeTemplate = async ({ path, isDiscovered }: Input): Promise<boolean> =>
  !isDiscovered || estimateTemplateLikelihood(await readText(path)) !== 'none';

/** Returns `undefined` for a discovered file that is not a template. */
export async function readInput({ path, isDiscovered, framework }: Input): Promise<Source | undefined> {
  const fileText = await readText(path);
  const likelihood = isDiscovered ? estimateTemplateLikelihood(fileText) : 'unmistakable';
  if (likelihood === 'none') return undefined;
  try {
    return parseSource(fileText, framework);
  } catch (error) {
    if (error instanceof NotATemplateError && (likelihood === 'some' || (isDiscovered && framework))) return undefined;
    throw error;
  }
}

export type IsExcluded = (path: string) => boolean;

/**
 * A glob matches a file or any of its parent directories: by name, or by the path relative to the working directory or
 * to one of `inputPaths`.
 */
export async function createExclusionFilter(
  globs: readonly string[],
  inputPaths: readonly string[],
): Promise<IsExcluded> {
  const patterns = globs.map((glob) => glob.replace(/\/+$/, '')).filter(Boolean);
  if (patterns.length === 0) return () => false;
  const { default: picomatch } = await import('picomatch');
  const matches = picomatch(patterns, { dot: true, nonegate: true });
  const roots = [...new Set(['.', ...inputPaths].map((path) => resolve(path) + sep))];
  return (path) => {
    const full = resolve(path);
    const fromRoots = roots.filter((root) => full.startsWith(root)).map((root) => relative(root, full));
    const names = [basename(full), path, full].concat(fromRoots.flatMap(listPathPrefixes));
    return names.some((name) => matches(name.replaceAll(sep, '/')));
  };
}

/** Returns `a`, `a/b` and `b` for `a/b`. */
const listPathPrefixes = (path: string): string[] =>
  path.split(sep).flatMap((name, index, names) => [name, names.slice(0, index + 1).join(sep)]);
