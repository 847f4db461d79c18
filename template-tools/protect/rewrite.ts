// Edits a template's text until it has the expected data, preserving its comments and layout.
import { isDeepStrictEqual } from 'node:util';
import { parseTemplate } from '../../core/template/parse.ts';
import { asJsonObject, isIntrinsic, isJsonObject, replaceNodes } from '../../core/template/values.ts';
import { getChild, setValue } from '../edit/changes.ts';
import type { Change } from '../edit/changes.ts';
import { applySplices, spliceChanges } from '../edit/splices.ts';
import type { SplicedChange } from '../edit/splices.ts';
import { formatFlowYaml } from '../edit/yaml.ts';
import { InvalidFileError } from '../source/errors.ts';
import { parseSource } from '../source/source.ts';
import type { Source } from '../source/source.ts';
import type { Path, Span, SyntaxNode } from '../source/syntax-tree.ts';
import type { Template } from './template.ts';

/** One is usual. An edit under a YAML anchor also changes its aliases, which the next iteration corrects. */
const MAX_ITERATIONS = 50;

/** Calls `visit` for each value in the text, with its path in the data. */
function visitNodes(node: SyntaxNode, visit: (node: SyntaxNode, path: Path) => void, path: Path = []): void {
  const contentPath = node.tag ? [...path, `Fn::${node.tag.slice(1)}`] : path;
  visit(node, path);
  node.items?.forEach((item, index) => visitNodes(item, visit, [...contentPath, index]));
  for (const { key, value } of node.entries ?? []) if (value) visitNodes(value, visit, [...contentPath, key]);
}

// Formatting a parsed value would put quotes around an unquoted scalar such as 012345678901, 1.10 or yes, which can
// change what CloudFormation or `package` makes of it. Such a scalar is replaced with a mask while the text is edited.
const MAY_NOT_BE_STRING = /^([-+]?[.\d][\w.:+-]*|y|n|yes|no|on|off)$/i;
const MASK = /"?EniJanitorMask([\da-f]+)Z"?/g;
const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$/i;

const maskSpelling = (spelling: string): string => `EniJanitorMask${Buffer.from(spelling).toString('hex')}Z`;
const unmaskText = (text: string): string => text.replace(MASK, (_, hex: string) => Buffer.from(hex, 'hex').toString());

/** Returns the keys and values that need a mask, in source order. */
function findFragileScalars({ root, text }: Source): (Span & { readonly path: Path })[] {
  const scalars: (Span & { path: Path })[] = [];
  const addScalar = (start: number, end: number, path: Path): void => {
    const spelling = text.slice(start, end);
    if (MAY_NOT_BE_STRING.test(spelling) && formatFlowYaml(parseTemplate(spelling)) !== spelling)
      scalars.push({ start, end, path });
  };
  visitNodes(root, ({ start, end, anchor, entries, items }, path) => {
    for (const entry of entries ?? []) addScalar(entry.start, entry.start + entry.key.length, path);
    const anchorLength = anchor ? (/^&\S+\s+/.exec(text.slice(start, end))?.[0].length ?? 0) : 0;
    if (!entries && !items) addScalar(start + anchorLength, end, path);
  });
  return scalars.sort((left, right) => left.start - right.start);
}

function maskSource(source: Source): Source {
  let [text, offset] = ['', 0];
  for (const { start, end } of findFragileScalars(source)) {
    text += source.text.slice(offset, start) + maskSpelling(source.text.slice(start, end));
    offset = end;
  }
  return offset === 0 ? source : parseSource({ ...source, text: text + source.text.slice(offset) });
}

/** Returns the fragile scalars that the added resources may repeat: arguments of intrinsic functions, and anchors. */
export const listUnquotedArguments = (source: Source): string[] =>
  findFragileScalars(source)
    .filter(
      ({ path, start }) =>
        path.some((key) => /^Fn::\w+$/.test(String(key))) ||
        /&\S+\s+$/.test(source.text.slice(Math.max(0, start - 100), start)),
    )
    .map(({ start, end }) => source.text.slice(start, end));

/** Masks each argument of an intrinsic function that is one of `spellings`. */
function maskArguments(value: unknown, spellings: ReadonlySet<string>): unknown {
  const maskStrings = (_: string, node: unknown): unknown =>
    typeof node === 'string' && spellings.has(node) ? maskSpelling(node) : node;
  return replaceNodes(value, (node) => (isIntrinsic(node) ? JSON.parse(JSON.stringify(node), maskStrings) : undefined));
}

/** Returns the changes to `masked` that turn `actual` into `expected`, each as deep in the data as possible. */
function findChanges(
  masked: Source,
  actual: unknown,
  expected: unknown,
  spellings: ReadonlySet<string>,
  path: Path = [],
): Change[] {
  if (isDeepStrictEqual(actual, expected)) return [];
  const target = { source: masked, path };
  const maskedValue = asJsonObject(path.reduce(getChild, masked.data));
  const compareChildren = (keys: Path): Change[] =>
    keys.flatMap((key) => {
      const maskedKey = Object.hasOwn(maskedValue, maskSpelling(String(key))) ? maskSpelling(String(key)) : key;
      return findChanges(masked, getChild(actual, key), getChild(expected, key), spellings, [...path, maskedKey]);
    });
  if (isJsonObject(actual) && isJsonObject(expected) && Object.keys(actual).length > 0) {
    const entries = Object.entries(maskedValue);
    const expectedEntries = entries.filter(([key]) => Object.hasOwn(expected, unmaskText(key)));
    // A key that was added under an anchor is removed from an alias by replacing the alias.
    if (expectedEntries.length < entries.length) return [setValue(target, Object.fromEntries(expectedEntries))];
    return compareChildren(Object.keys(expected));
  }
  if (Array.isArray(actual) && Array.isArray(expected) && actual.length === expected.length) {
    return compareChildren([...actual.keys()]);
  }
  return [setValue(target, maskArguments(expected, spellings))];
}

/** A splice that replaces an anchor would leave its aliases undefined, so this adds splices that expand them. */
function spliceWithAliases(source: Source, changes: readonly Change[]): SplicedChange[] {
  const anchors = new Set<SyntaxNode>();
  const aliasPaths = new Map<string, Path[]>();
  visitNodes(source.root, (node, path) => {
    if (node.anchor) anchors.add(node);
    if (source.text[node.start] !== '*' || node.entries || node.start === node.end) return;
    // A merge key is expanded by replacing the mapping that has it.
    const ownerPath = path.includes('<<') ? path.slice(0, path.indexOf('<<')) : path;
    aliasPaths.getOrInsert(source.text.slice(node.start + 1, node.end), []).push(ownerPath);
  });

  const spliced = spliceChanges(changes);
  for (const { splice } of spliced) {
    for (const node of anchors) {
      if (node.start < splice.start || node.start >= splice.end) continue;
      anchors.delete(node);
      const paths = aliasPaths.get(node.anchor ?? '') ?? [];
      spliced.push(
        ...spliceChanges(paths.map((path) => setValue({ source, path }, path.reduce(getChild, source.data)))),
      );
    }
  }
  return spliced;
}

/** Keeps the outermost of overlapping splices. The next iteration repeats the others. */
function removeOverlaps(changes: readonly SplicedChange[]): SplicedChange[] {
  const isInsertion = ({ splice }: SplicedChange): boolean => splice.start === splice.end;
  const sorted = changes.toSorted(
    (left, right) =>
      left.splice.start - right.splice.start ||
      Number(isInsertion(right)) - Number(isInsertion(left)) ||
      right.splice.end - left.splice.end,
  );
  // Two changes under one merged key would each insert that key.
  const overrideOffsets = new Set<number>();
  let previousEnd = 0;
  return sorted.filter((change) => {
    const { start, end, manualFixReason } = change.splice;
    const isOverride = isInsertion(change) && manualFixReason !== undefined;
    if (start < previousEnd || (isOverride && overrideOffsets.has(start))) return false;
    if (isOverride) overrideOffsets.add(start);
    previousEnd = end;
    return true;
  });
}

/** @param unquotedArguments The results of `listUnquotedArguments` for every template that `expected` may copy from. */
export function rewriteText(original: Source, expected: Template, unquotedArguments: readonly string[]): string {
  const spellings = new Set(unquotedArguments.filter((spelling) => !original.root.flow || JSON_NUMBER.test(spelling)));
  let source = original;
  try {
    for (let iteration = 0; iteration < MAX_ITERATIONS; iteration += 1) {
      if (isDeepStrictEqual(source.data, expected)) return source.text;
      const masked = maskSource(source);
      const spliced = removeOverlaps(spliceWithAliases(masked, findChanges(masked, source.data, expected, spellings)));
      source = parseSource({ ...source, text: unmaskText(applySplices(masked, spliced)) });
    }
  } catch (error) {
    if (!(error instanceof InvalidFileError)) throw error;
  }
  throw new InvalidFileError(`${original.file} has a layout that protect cannot edit safely. Expand its YAML aliases.`);
}
