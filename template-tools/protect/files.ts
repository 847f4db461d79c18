// Writes the output of `protect`, without overwriting any file that it did not write.
import { hash } from 'node:crypto';
import {
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { InvalidFileError } from '../source/errors.ts';
import { getCanonicalPath, isDirectory, isFile } from '../source/inputs.ts';
import { readCopyMarker } from '../source/protected-copies.ts';
import { describeSystemError } from '../source/text.ts';
import { HANDLER_ZIP } from './template.ts';

/** In an output directory. It lists the hash and path of each file that the last run wrote. */
const MANIFEST = '.eni-janitor-files';

export type OutputFile =
  { readonly content: string | Buffer } | { readonly copyFrom: string } | { readonly linkTo: string };

/** This module and the CLI's bundle, in dist/cli, are equally deep, so one path works for both. */
export const readHandlerZip = (): Buffer => readFileSync(join(import.meta.dirname, '../../dist/templates/handler.zip'));

/** Resolves symbolic links, through which `..` would lead elsewhere. The directory need not exist. */
export const resolveDirectory = (directory: string): string =>
  existsSync(directory)
    ? realpathSync.native(directory)
    : join(resolveDirectory(dirname(directory)), basename(directory));

export function isWithin(directory: string, path: string): boolean {
  const relativePath = relative(directory, path);
  return !isAbsolute(relativePath) && relativePath.split(sep)[0] !== '..';
}

/** Returns each file and link of `input` by its path in `output`. Skips `.git`, and `output` if it is inside. */
export function listMirrorFiles(input: string, output: string): Map<string, OutputFile> {
  const [inputRoot, outputRoot] = [resolveDirectory(input), resolveDirectory(output)];
  const files = new Map<string, OutputFile>();
  function addDirectory(directory: string): void {
    for (const entry of readdirSync(directory, { withFileTypes: true })) {
      const path = join(directory, entry.name);
      const outputPath = join(output, relative(inputRoot, path));
      if (entry.name === '.git' || entry.name === MANIFEST || path === outputRoot) continue;
      if (entry.isDirectory()) addDirectory(path);
      else if (entry.isFile()) files.set(outputPath, { copyFrom: path });
      else if (entry.isSymbolicLink()) {
        const target = resolve(directory, readlinkSync(path));
        files.set(outputPath, { linkTo: isWithin(inputRoot, target) ? relative(directory, target) || '.' : target });
      }
    }
  }
  addDirectory(inputRoot);
  return files;
}

function hashOutput(file: OutputFile): string {
  if ('linkTo' in file) return hash('sha256', `link to ${file.linkTo}`);
  return hash('sha256', 'content' in file ? file.content : readFileSync(file.copyFrom));
}

/** Returns `undefined` if nothing exists at `path`. */
function hashExisting(path: string): string | undefined {
  const stats = isDirectory(dirname(path)) ? lstatSync(path, { throwIfNoEntry: false }) : undefined;
  if (!stats) return undefined;
  if (stats.isSymbolicLink()) return hashOutput({ linkTo: readlinkSync(path) });
  return stats.isFile() ? hashOutput({ copyFrom: path }) : 'not a file';
}

function writeOutput(path: string, file: OutputFile): void {
  try {
    mkdirSync(dirname(path), { recursive: true });
    if ('content' in file) writeFileAtomic.sync(path, file.content);
    else if ('copyFrom' in file) copyFileSync(file.copyFrom, path);
    else symlinkSync(file.linkTo, path);
  } catch (error) {
    throw new Error(`Cannot write ${path}: ${describeSystemError(error)}.`, { cause: error });
  }
}

const createOverwriteError = (path: string): InvalidFileError =>
  new InvalidFileError(`${path} exists, and is not an unmodified output of protect. Move it, or change --output.`);

/** A zip stores its entries' names uncompressed. */
const isHandlerZip = (path: string): boolean =>
  basename(path) === HANDLER_ZIP && isFile(path) && readFileSync(path).includes('THIRD-PARTY-LICENSES.txt');

/** Writes a protected template and the files next to it. Writes nothing if that would replace a user's file. */
export async function writeFiles(
  files: ReadonlyMap<string, OutputFile>,
  output: string,
  inputs: readonly string[],
): Promise<void> {
  const inputPaths = new Set(inputs.map(getCanonicalPath));
  for (const [path, file] of files) {
    if (inputPaths.has(getCanonicalPath(path))) {
      throw new InvalidFileError(`${path} is an input, which protect never changes. Give --output another name.`);
    }
    if (isDirectory(path)) throw new InvalidFileError(`${path} is a directory. Give --output the name of a file.`);
    const isReplaceable = path === output || [undefined, hashOutput(file)].includes(hashExisting(path));
    if (!isReplaceable && !isHandlerZip(path) && !(await readCopyMarker(path))) throw createOverwriteError(path);
  }
  for (const [path, file] of files) writeOutput(path, file);
}

/** Also deletes the unmodified files of the last run that are no longer in `files`. */
export function writeDirectory(files: ReadonlyMap<string, OutputFile>, output: string): void {
  const manifestPath = join(output, MANIFEST);
  const lines = isFile(manifestPath) ? readFileSync(manifestPath, 'utf8').split(/\r?\n/) : [];
  const previous = new Map(lines.map((line) => [join(output, line.slice(line.indexOf(' ') + 1)), line.split(' ')[0]]));
  const isPreviousOutput = (path: string): boolean =>
    isWithin(output, path) && previous.has(path) && previous.get(path) === hashExisting(path);

  const hashes = new Map([...files].map(([path, file]) => [path, hashOutput(file)]));
  const changed = [...files].filter(([path]) => hashExisting(path) !== hashes.get(path));
  const [conflict] = changed.find(([path]) => hashExisting(path) !== undefined && !isPreviousOutput(path)) ?? [];
  if (conflict) throw createOverwriteError(conflict);

  const obsolete = previous.keys().filter((path) => !files.has(path) && isPreviousOutput(path));
  for (const path of [...obsolete, ...changed.map(([changedPath]) => changedPath)]) rmSync(path, { force: true });
  for (const [path, file] of changed) writeOutput(path, file);
  const content = [...hashes].map(([path, fileHash]) => `${fileHash} ${relative(output, path)}\n`).join('');
  writeOutput(manifestPath, { content });
}
