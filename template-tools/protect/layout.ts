// Assigns each protected template an output path, adjusts the paths in it, and formats its text.
import { basename, dirname, extname, join, relative, sep } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { asJsonObject, collectNodes, getPath } from '../../core/template/values.ts';
import { InvalidFileError } from '../source/errors.ts';
import { getCanonicalPath } from '../source/inputs.ts';
import { MAX_TEMPLATE_BODY_BYTES, MAX_TEMPLATE_BYTES } from '../source/limits.ts';
import { hashSource } from '../source/protected-copies.ts';
import type { CopyMarker } from '../source/protected-copies.ts';
import { getLine, METADATA_KEY } from '../source/source.ts';
import { flattenCopies, hasAdditions, listAddedIds } from './copies.ts';
import type { Copy } from './copies.ts';
import type { CoverageGap } from './coverage.ts';
import { resolveDirectory } from './files.ts';
import { rebaseLocalPaths } from './local-paths.ts';
import { listUnquotedArguments, rewriteText } from './rewrite.ts';
import { HANDLER_ZIP } from './template.ts';

/** CloudFormation's quota for each of these sections. */
const MAX_SECTION_SIZES = { Parameters: 200, Outputs: 200 };

export interface LayoutOptions {
  /** Returns the path in the output directory of a path in the input directory, and otherwise `undefined`. */
  readonly findMirrorPath: (path: string) => string | undefined;
  /** The output paths that belong to input files, and so cannot be given to another copy. */
  readonly reservedFiles: ReadonlySet<string>;
  /** The canonical paths of templates that some stack deploys without additions. They keep their mirror path. */
  readonly unchangedPaths: ReadonlySet<string>;
  readonly zipFile: string;
}

export interface AddedResource {
  readonly id: string;
  readonly type: unknown;
  readonly file: string;
}

const getRelativePath = (directory: string, path: string): string =>
  relative(resolveDirectory(directory), join(resolveDirectory(dirname(path)), basename(path))).replaceAll(sep, '/') ||
  '.';

const insertSuffix = (file: string, suffix: string, extension = extname(file)): string =>
  `${file.slice(0, file.length - extname(file).length)}.${suffix}${extension}`;

/** Replaces the file name in the last string of a URL expression that has it. */
function renameInUrl(url: unknown, oldName: string, newName: string): unknown {
  const text = collectNodes(url).findLast((node) => typeof node === 'string' && node.includes(oldName));
  if (typeof text !== 'string') {
    throw new InvalidFileError(
      `A stack needs a separate copy of ${oldName}, but its URL does not have that name in one string.`,
    );
  }
  const index = text.lastIndexOf(oldName);
  const renamed = text.slice(0, index) + newName + text.slice(index + oldName.length);
  return JSON.parse(JSON.stringify(url), (_, node: unknown) => (node === text ? renamed : node));
}

export class Layout {
  /** The text of each output file. A nested template comes before its parent. */
  readonly texts = new Map<string, string>();
  /** The output files whose text equals their source's. */
  readonly unchangedFiles = new Set<string>();
  readonly added: AddedResource[] = [];
  readonly gaps: CoverageGap[] = [];
  readonly notes: string[] = [];
  private readonly options: LayoutOptions;

  constructor(options: LayoutOptions) {
    this.options = options;
  }

  addTree(root: Copy, file: string): void {
    const sources = new Set(flattenCopies(root).map(({ source }) => source));
    this.addCopy(root, file, [...sources].flatMap(listUnquotedArguments));
  }

  /** Returns `preferredFile`, or a numbered file next to it if another stack needs different text there. */
  private addCopy(copy: Copy, preferredFile: string, unquotedArguments: readonly string[]): string {
    const { source, template } = copy;
    const isChanged = hasAdditions(copy);
    const addedIds = listAddedIds(copy);
    const directory = dirname(preferredFile);
    this.rebasePaths(copy, directory, addedIds);

    for (const [logicalId, child] of copy.nested) {
      const mirrorFile = this.options.findMirrorPath(getCanonicalPath(child.source.file));
      if (!mirrorFile && !hasAdditions(child)) continue;
      const siblingFile = insertSuffix(
        preferredFile,
        encodeURIComponent(logicalId),
        extname(child.source.file) || '.template',
      );
      const childFile = this.addCopy(child, mirrorFile ?? siblingFile, unquotedArguments);
      if (childFile === mirrorFile) continue;
      const properties = asJsonObject(getPath(template.Resources, logicalId, 'Properties'));
      const key = 'TemplateURL' in properties ? 'TemplateURL' : 'Location';
      const location = child.isNestedByUrl
        ? renameInUrl(properties[key], basename(child.source.file), basename(childFile))
        : getRelativePath(directory, childFile);
      Object.assign(properties, { [key]: location });
    }

    if (isChanged || !isDeepStrictEqual(template, source.data)) addMarker(copy, directory);
    const text = rewriteText(source, template, unquotedArguments);
    const file = this.chooseFile(
      preferredFile,
      text,
      isChanged && this.options.unchangedPaths.has(getCanonicalPath(source.file)),
    );
    if (this.texts.has(file)) return file;
    this.checkLimits(copy, file, text);
    this.texts.set(file, text);
    if (text === source.text) this.unchangedFiles.add(file);
    this.added.push(...addedIds.map((id) => ({ id, type: getPath(template.Resources, id, 'Type'), file })));
    return file;
  }

  private rebasePaths({ source, template }: Copy, directory: string, addedIds: readonly string[]): void {
    const sourceDirectory = resolveDirectory(dirname(source.file));
    const outputDirectory = resolveDirectory(directory);
    const rebasePath = (path: string): string => {
      const target = join(sourceDirectory, path);
      const mirrorPath = this.options.findMirrorPath(target);
      const outputTarget = mirrorPath ? join(resolveDirectory(dirname(mirrorPath)), basename(mirrorPath)) : target;
      if (relative(join(outputDirectory, path), outputTarget) === '') return path;
      return relative(outputDirectory, outputTarget).replaceAll(sep, '/') || '.';
    };
    const declared = Object.keys(source.data.Resources).map((id): [string, unknown] => [id, template.Resources[id]]);
    for (const path of rebaseLocalPaths({ ...template, Resources: Object.fromEntries(declared) }, rebasePath)) {
      this.gaps.push({
        id: String(path[1]),
        file: source.file,
        line: getLine(source, path),
        reason: `Its ${path.at(-1)} is computed, and was not adjusted to the output directory. If it is a relative path, write the output next to the input.`,
      });
    }
    for (const id of addedIds) {
      const properties = asJsonObject(getPath(template.Resources, id, 'Properties'));
      if (properties.Code === HANDLER_ZIP)
        Object.assign(properties, { Code: getRelativePath(directory, this.options.zipFile) });
    }
  }

  private chooseFile(preferredFile: string, text: string, isPreferredTaken: boolean): string {
    const isFree = (file: string): boolean => (this.texts.get(file) ?? text) === text;
    if (isFree(preferredFile) && !(isPreferredTaken && this.options.reservedFiles.has(preferredFile)))
      return preferredFile;
    for (let number = 2; ; number += 1) {
      const file = insertSuffix(preferredFile, String(number));
      if (isFree(file) && !this.options.reservedFiles.has(file)) return file;
    }
  }

  private checkLimits({ source, template }: Copy, file: string, text: string): void {
    const bytes = Buffer.byteLength(text);
    if (text !== source.text && !source.isUtf8) {
      const { line } = source.lines.getPosition(source.text.indexOf('\ufffd'));
      throw new InvalidFileError(`${source.file}:${line} is not UTF-8 text; save it as UTF-8.`);
    }
    const size = `${bytes.toLocaleString('en-US')} bytes`;
    if (source.bytes <= MAX_TEMPLATE_BYTES && bytes > MAX_TEMPLATE_BYTES) {
      throw new InvalidFileError(
        `${source.file} would grow to ${size}, over CloudFormation's limit of 1 MB. Move resources to a nested stack.`,
      );
    }
    if (source.bytes <= MAX_TEMPLATE_BODY_BYTES && bytes > MAX_TEMPLATE_BODY_BYTES) {
      this.notes.push(
        `${file} has grown to ${size}. Above 51,200 bytes a template must be deployed from S3: pass --s3-bucket to aws cloudformation deploy.`,
      );
    }
    for (const [section, limit] of Object.entries(MAX_SECTION_SIZES)) {
      const [before = 0, after = 0] = [source.data, template].map(
        (data) => Object.keys(asJsonObject(data[section])).length,
      );
      if (after > limit && after > before) {
        throw new InvalidFileError(
          `${source.file} would have ${after} ${section}, over CloudFormation's limit of ${limit}.`,
        );
      }
    }
  }
}

/** Lets `check` find the source, and a later run recognize the file as its own output. */
function addMarker({ source, template }: Copy, directory: string): void {
  const marker: CopyMarker = { protectedFrom: getRelativePath(directory, source.file), sourceHash: hashSource(source) };
  const metadata = asJsonObject(template.Metadata);
  template.Metadata = { ...metadata, [METADATA_KEY]: { ...asJsonObject(metadata[METADATA_KEY]), ...marker } };
}
