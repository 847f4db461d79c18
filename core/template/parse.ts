// Parses a JSON or YAML template. It depends on js-yaml, so the construct library must not import it.
import {
  constructFromEvents,
  CORE_SCHEMA,
  defineMappingTag,
  defineScalarTag,
  defineSequenceTag,
  floatCoreTag,
  intCoreTag,
  NOT_RESOLVED,
  mapTag,
  mergeTag,
  parseEvents,
  seqTag,
  YAMLException,
} from 'js-yaml';
import type { Event, ScalarTagDefinition } from 'js-yaml';

type Mapping = Record<string, unknown>;

/** `!Sub x` is parsed as `{ 'Fn::Sub': x }`. */
const toLongForm = (tag: string, argument: unknown): Mapping => ({
  [tag === '!Ref' || tag === '!Condition' ? tag.slice(1) : `Fn::${tag.slice(1)}`]: argument,
});

const ANY_SHORT_TAG = { matchByTagPrefix: true, identify: () => false };

/** A number that would lose its spelling, such as the account ID 012345678901 or the version 1.10, stays a string. */
const withExactSpelling = (tag: ScalarTagDefinition<number>): ScalarTagDefinition<number> => ({
  ...tag,
  resolve(text, isExplicit, tagName) {
    const value = tag.resolve(text, isExplicit, tagName);
    return isExplicit || String(value) === text ? value : NOT_RESOLVED;
  },
});

const SCHEMA = CORE_SCHEMA.withTags(
  mergeTag,
  withExactSpelling(intCoreTag),
  withExactSpelling(floatCoreTag),
  defineScalarTag('!', { ...ANY_SHORT_TAG, resolve: (text, _, tag) => toLongForm(tag, text) }),
  defineSequenceTag<{ tag: string; items: unknown[] }, Mapping>('!', {
    ...ANY_SHORT_TAG,
    create: (tag) => ({ tag, items: [] }),
    addItem: ({ items }, item, index) => seqTag.addItem(items, item, index),
    finalize: ({ tag, items }) => toLongForm(tag, items),
  }),
  defineMappingTag<{ tag: string; entries: Mapping }, Mapping>('!', {
    ...ANY_SHORT_TAG,
    create: (tag) => ({ tag, entries: {} }),
    addPair: ({ entries }, key, value) => mapTag.addPair(entries, key, value),
    has: ({ entries }, key) => mapTag.has(entries, key),
    keys: mapTag.keys,
    get: mapTag.get,
    finalize: ({ tag, entries }) => toLongForm(tag, entries),
  }),
);

export const MAX_DEPTH = 200;

/** js-yaml's default of 10,000 is too low for 500 resources that merge shared properties. */
const MAX_MERGED_KEYS = 1_000_000;

export const parseTemplateEvents = (text: string): Event[] => parseEvents(text, { maxDepth: MAX_DEPTH });

/** Returns `undefined` for empty text. Of two equal keys the last wins, as in CloudFormation. */
export function constructTemplate(text: string, events: Event[]): unknown {
  const options = { source: text, schema: SCHEMA, json: true, maxTotalMergeKeys: MAX_MERGED_KEYS };
  const documents = constructFromEvents(events, options);
  if (documents.length > 1) throw new YAMLException('a second document follows the first, and a template has only one');
  return documents[0];
}

export const parseTemplate = (text: string): unknown => constructTemplate(text, parseTemplateEvents(text));

/** `GetTemplate` replaces each non-ASCII character, including a byte order mark, with `?`, which is a YAML indicator. */
export const parseDeployedTemplate = (text: string): unknown =>
  parseTemplate(text.replace(/^\?+/, '').replaceAll('?', '_'));
