// Formats values in the style of an existing template.
import type { Source } from '../source/source.ts';
import { findEntry } from '../source/syntax-tree.ts';
import { formatYaml, formatFlowYaml } from './yaml.ts';

export interface Style {
  /** One level of indentation. */
  readonly step: string;
  readonly isJson: boolean;
  readonly shortTags: boolean;
}

/** Returns the whitespace before `offset`, or `undefined` if other text precedes it on its line. */
export function getIndent({ text, lines }: Source, offset: number): string | undefined {
  const before = text.slice(offset - lines.getPosition(offset).column + 1, offset);
  return /^[ \t]*$/.test(before) ? before : undefined;
}

function detectStyle(source: Source): Style {
  const resources = findEntry(source.root, 'Resources');
  const [outer = '', inner = ''] = [resources, resources?.value?.entries?.[0]].map((entry) =>
    getIndent(source, entry?.start ?? 0),
  );
  return {
    step: inner.slice(outer.length) || '  ',
    isJson: source.root.flow === true,
    shortTags: /!(Ref|Sub|GetAtt)\b/.test(source.text) || !/\bRef:/.test(source.text),
  };
}

// A `Style` must not reference its `Source`, which would then survive until a full garbage collection.
const styles = new WeakMap<Source, Style>();

export const getStyle = (source: Source): Style => styles.getOrInsertComputed(source, detectStyle);

/** Formats a collection as block YAML. */
export function formatYamlLines(collection: object, { step, shortTags }: Style): string[] {
  return formatYaml(collection, { indent: Math.max(2, step.length), shortTags })
    .trimEnd()
    .split('\n');
}

/** Formats a collection as JSON lines, without the outer brackets. */
export function formatJsonLines(collection: object, { step }: Style): string[] {
  const lines = JSON.stringify(collection, null, '\t').split('\n').slice(1, -1);
  return lines.map((line) => line.replace(/^\t+/, (tabs) => step.repeat(tabs.length - 1)));
}

/** Formats a collection on one line, without the outer brackets. */
export const formatInline = (collection: object, { isJson }: Style): string =>
  (isJson ? JSON.stringify(collection) : formatFlowYaml(collection)).slice(1, -1);
