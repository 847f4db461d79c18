import { YAMLException } from 'js-yaml';
import { asJsonObject, getPath, isIntrinsic, isJsonObject } from '../../core/template/values.ts';
import { InvalidFileError } from './errors.ts';
import { detectFramework, SERVERLESS_CONFIG } from './frameworks.ts';
import type { Framework } from './frameworks.ts';
import { MAX_RESOURCES_PER_RUN, createLimitError, validateAliasExpansion } from './limits.ts';
import { Lines, assertReadable } from './text.ts';
import { expandForEach } from './for-each.ts';
import type { Expansion, TemplateData } from './for-each.ts';
import { createSyntaxError, findEntry, parseWithPositions } from './syntax-tree.ts';
import type { Parsed, Path, SyntaxNode } from './syntax-tree.ts';
import type { FileText } from './text.ts';

/** The key of this tool's settings in `Metadata`. */
export const METADATA_KEY = 'eni-janitor';

const SHORT_TAGS = new Set(
  [
    ...['And', 'Base64', 'Cidr', 'Condition', 'Contains', 'EachMemberEquals', 'EachMemberIn', 'Equals', 'FindInMap'],
    ...['GetAtt', 'GetAZs', 'GetStackOutput', 'If', 'ImportValue', 'Join', 'Length', 'Not', 'Or', 'Ref', 'RefAll'],
    ...['Select', 'Split', 'Sub', 'ToJsonString', 'Transform', 'ValueOf', 'ValueOfAll'],
  ].map((name) => `!${name}`),
);

/** A parsed template file. JSON is parsed as YAML, so both formats have positions. */
export interface Source extends FileText, Expansion {
  readonly root: SyntaxNode;
  readonly data: TemplateData;
  readonly framework: Framework | undefined;
  readonly bytes: number;
  readonly lines: Lines;
  /** Tags that CloudFormation does not define, which another tool must expand. */
  readonly unknownTags: readonly { readonly tag: string; readonly offset: number }[];
}

/** A file of another kind, as opposed to an invalid template. A directory search skips it. */
export class NotATemplateError extends InvalidFileError {
  constructor(file: string, reason: string) {
    super(`${file} is not a CloudFormation template: ${reason}.`);
  }
}

function parse({ file, text }: FileText, lines: Lines): Parsed {
  try {
    const parsed = parseWithPositions(file, text);
    if (text.includes('*')) validateAliasExpansion(file, parsed.data);
    return parsed;
  } catch (error) {
    throw error instanceof YAMLException ? createSyntaxError(error, file, text, lines) : error;
  }
}

function validateResourceTypes(source: Source): void {
  const { file, data, unknownTags, framework } = source;
  if (data.Transform !== undefined || unknownTags.length > 0 || framework === 'serverless') return;
  for (const [id, definition] of Object.entries(data.Resources)) {
    if (id.startsWith('Fn::') || isIntrinsic(definition) || typeof getPath(definition, 'Type') === 'string') continue;
    const line = getLine(source, ['Resources', id]);
    throw new InvalidFileError(`${file}:${line} is not a CloudFormation template: the resource ${id} has no Type.`);
  }
}

function createNoResourcesError(file: string): NotATemplateError {
  const reason = SERVERLESS_CONFIG.test(file)
    ? 'run serverless package and check the .serverless directory (plugins: [eni-janitor/serverless] adds the janitor)'
    : 'it has no Resources section that maps logical IDs to resources';
  return new NotATemplateError(file, reason);
}

/** @param knownFramework The framework whose manifest or configuration references the file. */
export function parseSource(fileText: FileText, knownFramework?: Framework): Source {
  const { file, text } = fileText;
  // The CDK omits `Resources` from an empty stack.
  const synthesized = knownFramework === 'cdk';
  assertReadable(fileText);
  if (text.trim() === '') throw new NotATemplateError(file, 'it is empty');
  // Avoids parsing a large file of another kind.
  if (!synthesized && !/\bResources["']?\s*:(?!\s*\[)/.test(text)) throw createNoResourcesError(file);

  const lines = new Lines(text);
  const { data: parsed, root, tags } = parse(fileText, lines);
  const Resources = getPath(parsed, 'Resources') ?? (synthesized ? {} : undefined);
  if (!root?.entries || !isJsonObject(Resources)) throw createNoResourcesError(file);
  if (Object.keys(Resources).length > MAX_RESOURCES_PER_RUN)
    throw createLimitError(file, MAX_RESOURCES_PER_RUN, 'resources');

  const unknownTags = [...tags].filter(([, tag]) => !SHORT_TAGS.has(tag)).map(([offset, tag]) => ({ tag, offset }));
  const data = { ...asJsonObject(parsed), Resources };
  const framework = knownFramework ?? detectFramework(data, text);
  const source = {
    ...fileText,
    root,
    data,
    ...expandForEach(fileText, data),
    framework,
    bytes: Buffer.byteLength(text),
    lines,
    unknownTags,
  };
  validateResourceTypes(source);
  return source;
}

/** Returns the line of the key at `path`, or of its nearest ancestor that is in the text. */
export function getLine(source: Source, path: Path): number {
  let node: SyntaxNode | undefined = source.root;
  let offset = 0;
  for (const key of path) {
    const entry = findEntry(node, String(key));
    offset = entry?.start ?? offset;
    node = typeof key === 'number' ? node?.items?.[key] : entry?.value;
  }
  return source.lines.getPosition(offset).line;
}
