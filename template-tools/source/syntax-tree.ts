// The position of each key and value in a template's text, built from js-yaml's events.
import { COLLECTION_STYLE, EVENT_ID, getScalarValue, SCALAR_STYLE } from 'js-yaml';
import type { Event, MappingEvent, ScalarEvent, SequenceEvent, YAMLException } from 'js-yaml';
import { constructTemplate, parseTemplateEvents } from '../../core/template/parse.ts';
import { MAX_VALUES, createLimitError } from './limits.ts';
import { InvalidFileError } from './errors.ts';
import type { Lines } from './text.ts';

/** The keys and indexes that lead to a value. */
export type Path = readonly (string | number)[];

/** Offsets in the text. `end` is exclusive. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

/** A scalar, or an alias, has neither entries nor items. */
export interface SyntaxNode extends Span {
  /** A mapping's entries, in source order. */
  readonly entries?: readonly Entry[];
  /** A cache for `findEntry`. */
  entriesByKey?: ReadonlyMap<string, Entry>;
  /** A sequence's items. */
  readonly items?: readonly SyntaxNode[];
  /** The offset of a collection, after its tag and anchor. */
  readonly contentStart?: number;
  /** True for a collection in brackets or braces. */
  readonly flow?: boolean;
  /** Such as `!Join`. */
  readonly tag?: string;
  readonly anchor?: string;
}

/** Spans from the key to the end of the value. */
export interface Entry extends Span {
  readonly key: string;
  readonly value?: SyntaxNode;
}

export interface Parsed {
  readonly data: unknown;
  readonly root: SyntaxNode | undefined;
  /** Every short tag, by its offset. */
  readonly tags: ReadonlyMap<number, string>;
}

/** Whitespace, comments and the indicators that separate two nodes. */
const SEPARATORS = /(?:[\s,:?-]|#.*)*/y;
/** The same, up to the colon or dash that an empty value follows. */
const EMPTY_VALUE_PREFIX = /(?:(?:\s|#.*)*[:-](?![^\s,\]}]))?/y;

function skipPattern(text: string, offset: number, pattern: RegExp): number {
  pattern.lastIndex = offset;
  pattern.test(text);
  return pattern.lastIndex;
}

/** Events have no end offset for a collection and no offsets for an empty value, so those are found in the text. */
function buildSyntaxTree(text: string, events: readonly Event[]): Omit<Parsed, 'data'> {
  const tags = new Map<number, string>();
  // The first event opens the document.
  let eventIndex = 1;
  let previousEnd = 0;

  function readScalar({ valueStart, valueEnd, style, tagEnd, anchorEnd }: ScalarEvent): Span {
    if (valueStart < 0) {
      const end = Math.max(tagEnd, anchorEnd, skipPattern(text, previousEnd, EMPTY_VALUE_PREFIX));
      return { start: end, end };
    }
    if (style === SCALAR_STYLE.PLAIN) return { start: valueStart, end: valueEnd };
    if (style === SCALAR_STYLE.SINGLE_QUOTED || style === SCALAR_STYLE.DOUBLE_QUOTED) {
      return { start: valueStart - 1, end: valueEnd + 1 };
    }
    const start = skipPattern(text, previousEnd, SEPARATORS);
    return { start, end: start + text.slice(start, valueEnd).trimEnd().length };
  }

  function readEntry(): Entry | undefined {
    const keyEvent = events[eventIndex];
    const [key, value] = [readNode(), keyEvent?.type === EVENT_ID.POP ? undefined : readNode()];
    if (!key || !value) return undefined;
    const name = keyEvent?.type === EVENT_ID.SCALAR ? getScalarValue(text, keyEvent) : '';
    return { key: name, value, start: key.start, end: value.end };
  }

  function readAll<Child>(readChild: () => Child | undefined): Child[] {
    const children: Child[] = [];
    for (let child = readChild(); child; child = readChild()) children.push(child);
    return children;
  }

  function readCollection({ type, start, style }: MappingEvent | SequenceEvent): SyntaxNode {
    const isMapping = type === EVENT_ID.MAPPING;
    // The mapping in `[a: b]` has flow style and no braces.
    const flow = style === COLLECTION_STYLE.FLOW && (!isMapping || text[start] === '{');
    previousEnd = flow ? start + 1 : start;
    const children = isMapping ? { entries: readAll(readEntry) } : { items: readAll(readNode) };
    const end = flow ? skipPattern(text, previousEnd, SEPARATORS) + 1 : previousEnd;
    return { start, end, contentStart: start, flow, ...children };
  }

  /** Returns `undefined` at the end of the enclosing collection. */
  function readNode(): SyntaxNode | undefined {
    const event = events[eventIndex++];
    if (!event || event.type === EVENT_ID.POP || event.type === EVENT_ID.DOCUMENT) return undefined;
    const { anchorStart, anchorEnd } = event;
    if (event.type === EVENT_ID.ALIAS) return { start: anchorStart - 1, end: (previousEnd = anchorEnd) };

    const { tagStart, tagEnd } = event;
    const node: SyntaxNode = event.type === EVENT_ID.SCALAR ? readScalar(event) : readCollection(event);
    previousEnd = node.end;
    if (tagStart < 0 && anchorStart < 0) return node;
    // A short tag has one exclamation mark, unlike YAML's own `!!str`.
    const tag = /^![^!<]+$/.exec(text.slice(tagStart, tagEnd))?.[0];
    if (tag) tags.set(tagStart, tag);
    const start = Math.min(...[tagStart, anchorStart - 1].filter((offset) => offset >= 0));
    return { ...node, start, tag, anchor: text.slice(anchorStart, anchorEnd) || undefined };
  }

  return { root: readNode(), tags };
}

/** js-yaml cannot stop after a number of events, so text with this many separators is rejected before it is parsed. */
const MAX_SEPARATORS = 2 * MAX_VALUES;

const hasTooManySeparators = (text: string): boolean =>
  text.length > MAX_SEPARATORS &&
  !text
    .matchAll(/[,:[{-]/g)
    .drop(MAX_SEPARATORS)
    .next().done;

export function parseWithPositions(file: string, text: string): Parsed {
  const events = hasTooManySeparators(text) ? undefined : parseTemplateEvents(text);
  if (!events || events.filter(({ type }) => type !== EVENT_ID.POP).length > MAX_VALUES) {
    throw createLimitError(file, MAX_VALUES, 'keys and values');
  }
  return { data: constructTemplate(text, events), ...buildSyntaxTree(text, events) };
}

/** Returns the last entry with that key, which overrides earlier ones. */
export function findEntry(map: SyntaxNode | undefined, key: string): Entry | undefined {
  if (!map?.entries) return undefined;
  map.entriesByKey ??= new Map(map.entries.map((entry) => [entry.key, entry]));
  return map.entriesByKey.get(key);
}

/** Replaces js-yaml's message for the common causes that it does not make clear. */
function describeCause(reason: string, nearby: string): string {
  if (reason.includes('maxDepth')) return 'it is nested too deeply';
  if (nearby.includes('\u00a0')) return 'there is a no-break space here, as in text that was pasted from a web page';
  if (/^\s*(```|\/\/)/m.test(nearby)) return 'neither has Markdown fences or // comments';
  return reason;
}

export function createSyntaxError(error: YAMLException, file: string, text: string, lines: Lines): InvalidFileError {
  const offset = error.mark?.position;
  if (offset === undefined)
    return new InvalidFileError(`${file} is not valid JSON or YAML: ${describeCause(error.reason, '')}.`);
  const { line, column } = lines.getPosition(Math.min(offset, text.length));
  // The parser often reports the line after the error, or a later one if the error is on the first line.
  const nearby =
    text.slice(0, lines.getLineStart(2)) +
    text.slice(lines.getLineStart(Math.max(2, line - 1)), lines.getLineStart(line + 1));
  return new InvalidFileError(
    `${file}:${line}:${column} is not valid JSON or YAML: ${describeCause(error.reason, nearby)}.`,
  );
}
