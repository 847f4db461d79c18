// The marker that `protect` adds to the templates that it writes, and the sources that those templates replace.
import { basename, dirname, join, relative, sep } from 'node:path';
import { getPath } from '../../core/template/values.ts';
import { InvalidFileCollector } from './errors.ts';
import { getCanonicalPath, tryReadText, readInput } from './inputs.ts';
import type { Input } from './inputs.ts';
import { METADATA_KEY } from './source.ts';
import type { Source } from './source.ts';

/** Stored in the template's `Metadata`, under `METADATA_KEY`. */
export interface CopyMarker {
  /** The path of the source template, relative to the copy. */
  readonly protectedFrom: string;
  readonly sourceHash: string;
}

/** Hashes the data, so that line endings and comments do not make a copy stale. Loads node:crypto only if needed. */
export const hashSource = ({ data }: Source): string =>
  process.getBuiltinModule('node:crypto').hash('sha256', JSON.stringify(data)).slice(0, 16);

export function findCopyMarker({ data }: Source): CopyMarker | undefined {
  const marker = getPath(data, 'Metadata', METADATA_KEY);
  return typeof getPath(marker, 'protectedFrom') === 'string' ? (marker as CopyMarker) : undefined;
}

const tryReadSource = (path: string): Promise<Source | undefined> =>
  new InvalidFileCollector().tryCall(path, () => readInput({ path }));

/** Returns `undefined` for any file that `protect` did not write. */
export async function readCopyMarker(path: string): Promise<CopyMarker | undefined> {
  const source = (await tryReadText(path)).includes('protectedFrom') ? await tryReadSource(path) : undefined;
  return source && findCopyMarker(source);
}

export interface ProtectedCopy {
  readonly copy: Input;
  readonly source: Input;
  /** True if the source has changed since `protect` wrote the copy. */
  readonly isStale: boolean;
}

/** For `in/a/b.yaml` and `out/a/b.yaml`, returns `in` and `out`. */
const stripCommonSuffix = (source: string, copy: string): [string, string] =>
  basename(source) === basename(copy) && source !== copy
    ? stripCommonSuffix(dirname(source), dirname(copy))
    : [source, copy];

/** Returns the pairs of `inputs` of which one is a copy that `protect` made of the other. */
export async function findProtectedCopies(inputs: readonly Input[]): Promise<ProtectedCopy[]> {
  const inputsByPath = new Map(inputs.map((input) => [getCanonicalPath(input.path), input]));
  const pairs = new Map<Input, ProtectedCopy>();
  const sourceDirectories = new Map<string, string>();
  for (const [path, copy] of inputsByPath) {
    const marker = await readCopyMarker(copy.path);
    const sourcePath = marker ? getCanonicalPath(join(dirname(path), marker.protectedFrom)) : path;
    const source = inputsByPath.get(sourcePath);
    if (!marker || !source || source === copy) continue;
    const parsed = await tryReadSource(source.path);
    pairs.set(copy, { copy, source, isStale: !parsed || hashSource(parsed) !== marker.sourceHash });
    const [sourceDirectory, copyDirectory] = stripCommonSuffix(sourcePath, path);
    if (copyDirectory !== path) sourceDirectories.set(copyDirectory, sourceDirectory);
  }
  // In a protected directory, a template that needed no change is an identical file without a marker.
  for (const [copyDirectory, sourceDirectory] of sourceDirectories) {
    for (const [path, copy] of inputsByPath) {
      if (pairs.has(copy) || !path.startsWith(copyDirectory + sep)) continue;
      const source = inputsByPath.get(join(sourceDirectory, relative(copyDirectory, path)));
      if (source && (await tryReadText(source.path)) === (await tryReadText(copy.path))) {
        pairs.set(copy, { copy, source, isStale: false });
      }
    }
  }
  return [...pairs.values()];
}
