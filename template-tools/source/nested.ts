// Reads a template and its nested templates.
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { JANITOR_TYPE, PLAIN_CUSTOM_TYPE } from '../../core/contract.ts';
import { STACK_TYPES } from '../../core/template/types.ts';
import { getPath, asList } from '../../core/template/values.ts';
import type { IsExcluded, Input } from './inputs.ts';
import { getCanonicalPath, isFile, mayBeTemplate, readInput } from './inputs.ts';
import { MAX_RESOURCES_PER_RUN, createLimitError } from './limits.ts';
import type { InvalidFileCollector } from './errors.ts';
import type { Source } from './source.ts';

export interface SourceTree {
  readonly source: Source;
  /** True if the parent's `TemplateURL` was matched to this file by its path suffix. */
  readonly isInferred?: boolean;
  /** By the stack's logical ID. A string is the reason that the template was not read. */
  readonly nested: ReadonlyMap<string, SourceTree | string>;
}

export interface TemplateFiles {
  readonly tree: SourceTree;
  /** By canonical path. The first is the root template. */
  readonly sources: ReadonlyMap<string, Source>;
}

/** Marks a nested stack whose template is the shipped janitor template, which is not checked. */
export const JANITOR_TEMPLATE = "Its template is the janitor's.";

export const REMOTE_TEMPLATE = 'Its template is not a local file, so it was not followed.';

/** Returns true for the janitor in a shipped nested template, which acts on the parent stack. */
export const isParentStackJanitor = (definition: unknown): boolean =>
  getPath(definition, 'Properties', 'Host') === 'parent' &&
  [JANITOR_TYPE, PLAIN_CUSTOM_TYPE].includes(getPath(definition, 'Type') as string);

export class TreeReader {
  private readonly inputsByName: ReadonlyMap<string, Input[]>;
  private readonly janitorTemplates = new Set<string>();
  private readonly invalidFiles: InvalidFileCollector;
  private readonly isExcluded: IsExcluded;

  /** @param inputs The files that a template URL may be matched to. */
  constructor(invalidFiles: InvalidFileCollector, inputs: readonly Input[] = [], isExcluded: IsExcluded = () => false) {
    this.invalidFiles = invalidFiles;
    this.isExcluded = isExcluded;
    this.inputsByName = Map.groupBy(inputs, ({ path }) => basename(path));
  }

  /** Returns `undefined` for a discovered file that is not a template. */
  async read(input: Input): Promise<TemplateFiles | undefined> {
    const root = await readInput(input);
    if (!root) return undefined;
    const sources = new Map([[getCanonicalPath(input.path), root]]);
    let resources = 0;

    const readChild = async (path: string, ancestors: readonly Source[]): Promise<SourceTree | string> => {
      if (!isFile(path)) return `Its template, ${path}, was not found.`;
      const canonicalPath = getCanonicalPath(path);
      if (this.janitorTemplates.has(canonicalPath)) return JANITOR_TEMPLATE;
      if (this.isExcluded(path)) return `Its template, ${path}, is excluded.`;
      const framework = input.nestedByHash && input.framework;
      const source =
        sources.get(canonicalPath) ?? (await this.invalidFiles.tryCall(path, () => readInput({ path, framework })));
      if (!source) return `Its template, ${path}, is invalid.`;
      if (ancestors.includes(source)) return `Its template, ${path}, is nested in itself.`;
      if (Object.values(source.data.Resources).some(isParentStackJanitor)) {
        this.janitorTemplates.add(canonicalPath);
        return JANITOR_TEMPLATE;
      }
      sources.set(canonicalPath, source);
      return readTree(source, ancestors);
    };

    const readTree = async (source: Source, ancestors: readonly Source[]): Promise<SourceTree> => {
      const definitions = Object.entries(source.expanded.Resources);
      resources += definitions.length;
      if (resources > MAX_RESOURCES_PER_RUN)
        throw createLimitError(input.path, MAX_RESOURCES_PER_RUN, 'resources, with its nested stacks');
      const nested = new Map<string, SourceTree | string>();
      for (const [id, definition] of definitions) {
        if (!STACK_TYPES.includes(getPath(definition, 'Type') as string)) continue;
        const location = getTemplateLocation(getPath(definition, 'Properties'));
        const known = findLocalPath(location, source, input);
        const [path, ...others] = known === undefined ? await this.findPathsForUrl(location, source) : [known];
        if (path === undefined) nested.set(id, REMOTE_TEMPLATE);
        else if (others.length > 0) nested.set(id, `Its URL ends with the path of both ${path} and ${others[0]}.`);
        else {
          const child = await readChild(path, [...ancestors, source]);
          nested.set(id, typeof child === 'string' ? child : { ...child, isInferred: known === undefined });
        }
      }
      return { source, nested };
    };

    return { tree: await readTree(root, []), sources };
  }

  private async findPathsForUrl(location: unknown, parent: Source): Promise<string[]> {
    const end = getLocationSuffix(location);
    const parentPath = getCanonicalPath(parent.file);
    const paths = new Map<string, string>();
    for (const input of this.inputsByName.get(basename(end)) ?? []) {
      if (
        isUrlSuffixMatch(end, input.path, parent.file) &&
        (await this.invalidFiles.tryCall(input.path, () => mayBeTemplate(input)))
      ) {
        paths.set(getCanonicalPath(input.path), input.path);
      }
    }
    paths.delete(parentPath);
    return [...paths.values()];
  }
}

function findLocalPath(location: unknown, parent: Source, { nestedByHash }: Input): string | undefined {
  if (nestedByHash) return nestedByHash.get(/([0-9a-f]{64})\.json/.exec(JSON.stringify(location))?.[1] ?? '');
  if (typeof location !== 'string' || /^\w+:\/\//.test(location)) return undefined;
  return isAbsolute(location) ? location : join(dirname(parent.file), location);
}

/** Returns a nested stack's `TemplateURL`, or a SAM application's `Location`. */
export const getTemplateLocation = (properties: unknown): unknown =>
  getPath(properties, 'TemplateURL') ?? getPath(properties, 'Location') ?? '';

/** Returns the literal text after the last variable in a location, without the query string. */
export function getLocationSuffix(location: unknown): string {
  const COMPUTED = '${Computed}';
  function toText(value: unknown): string {
    const [separator, items] = asList(getPath(value, 'Fn::Join'));
    if (typeof separator === 'string' && Array.isArray(items)) return items.map(toText).join(separator);
    const [text] = asList(getPath(value, 'Fn::Sub') ?? getPath(value, 'ApplicationId') ?? value);
    return typeof text === 'string' ? text : COMPUTED;
  }
  const [url = ''] = toText(location).split('?');
  return url.slice(url.lastIndexOf('}') + 1);
}

/** Returns true if the URL suffix `end` ends with the path of `file` from its common directory with `parentFile`. */
export function isUrlSuffixMatch(end: string, file: string, parentFile: string): boolean {
  const names = relative(dirname(resolve(parentFile)), resolve(file)).split(sep);
  return `/${end}`.endsWith(`/${names.filter((name) => name !== '..').join('/')}`);
}
