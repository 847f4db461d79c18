// Converts changes to a template's data into minimal replacements in its text.
import type { Source } from '../source/source.ts';
import { findEntry } from '../source/syntax-tree.ts';
import type { Entry, Path, Span, SyntaxNode } from '../source/syntax-tree.ts';
import { getChild, applyChanges } from './changes.ts';
import type { Change } from './changes.ts';
import { getIndent, formatInline, formatJsonLines, getStyle, formatYamlLines } from './style.ts';
import type { Style } from './style.ts';

/** Replaces a span of the text. */
export interface Splice extends Span {
  readonly text: string;
  /** Why `--fix` must not apply it. */
  readonly manualFixReason?: string;
}

const SHARED_BY_ANCHOR = 'The value to change is shared through a YAML anchor.';
const INTRINSIC_KEY = /^(Fn::\w+|Ref|Condition)$/;
const DROPS_COMMENT = 'The lines to replace have a comment.';

/** Returns `undefined` if `path` passes through an alias or a merge key. */
function findNode(node: SyntaxNode | undefined, [key, ...rest]: Path): SyntaxNode | undefined {
  if (!node || key === undefined) return node;
  if (typeof key === 'number') return findNode(node.items?.[key], rest);
  if (node.tag) return key === `Fn::${node.tag.slice(1)}` ? findNode({ ...node, tag: undefined }, rest) : undefined;
  return findNode(findEntry(node, key)?.value, rest);
}

/** Returns false for a tagged mapping, to which no entry can be added. */
const isPlainMap = (node: SyntaxNode | undefined): node is SyntaxNode => node?.entries !== undefined && !node.tag;

class Splicer {
  private readonly style: Style;
  private readonly source: Source;

  constructor(source: Source) {
    this.source = source;
    this.style = getStyle(source);
  }

  splice(change: Change): Splice {
    const splice = this.spliceText(change);
    const { root, text } = this.source;
    const pathNodes = change.path.map((_, depth) => findNode(root, change.path.slice(0, depth + 1)));
    const isAliased = pathNodes.some((node) => node?.anchor && text.includes(`*${node.anchor}`));
    return isAliased ? { ...splice, manualFixReason: SHARED_BY_ANCHOR } : splice;
  }

  /** Edits the deepest mapping on the change's path that is in the text. */
  private spliceText(change: Change): Splice {
    const { path } = change;
    const list = findNode(this.source.root, path);
    if (change.kind === 'add-items' && list?.items && !list.tag) return this.insert(list, change.items);

    const { root } = this.source;
    // A mapping with a single intrinsic key would be formatted as a tag, so it is replaced as a whole.
    const depth = Math.max(
      0,
      path.findLastIndex(
        (key, index) =>
          typeof key === 'string' && !INTRINSIC_KEY.test(key) && isPlainMap(findNode(root, path.slice(0, index))),
      ),
    );
    const map = findNode(root, path.slice(0, depth)) ?? root;
    const entry = findEntry(map, String(path[depth]));

    const old = path.slice(0, depth + 1).reduce(getChild, this.source.data);
    const value = { [String(path[depth])]: applyChanges(old, [change], depth + 1) };
    // A value without an entry comes from a merge key.
    if (!entry) return { ...this.insert(map, value), ...(old !== undefined && { manualFixReason: SHARED_BY_ANCHOR }) };
    const replaced = this.source.text.slice(entry.start, entry.end);
    const manualFixReason = /[\s[{,][*&]\w/.test(replaced)
      ? SHARED_BY_ANCHOR
      : /\s#/.test(replaced)
        ? DROPS_COMMENT
        : undefined;
    return { ...this.replace(map, entry, value), ...(manualFixReason && { manualFixReason }) };
  }

  /** Inserts before an existing entry, so that no existing JSON line needs a comma. */
  private insert(parent: SyntaxNode, added: object): Splice {
    const { entries, items, flow, contentStart = 0 } = parent;
    const next = entries ? entries[entries.length > 1 && entries[0]?.key === 'Type' ? 1 : 0] : items?.[0];
    const comma = flow && next ? ',' : '';
    const offset = items && !flow ? contentStart : (next?.start ?? contentStart + 1);
    const indent = next && getIndent(this.source, offset);
    if (indent !== undefined) {
      const start = this.skipLeadingComments(offset - indent.length, indent);
      return { start, end: start, text: `${this.formatBlock(parent, added, indent)}${comma}\n` };
    }
    if (flow) return { start: offset, end: offset, text: `${formatInline(added, this.style)}${comma && ', '}` };
    // The block starts on the line of its parent's dash, as in `- - a`.
    const column = ' '.repeat(this.source.lines.getPosition(offset).column - 1);
    return { start: offset, end: offset, text: `${this.formatBlock(parent, added, column).trimStart()}\n${column}` };
  }

  private replace(parent: SyntaxNode, { start, end }: Entry, value: object): Splice {
    const indent = getIndent(this.source, start);
    if (indent === undefined) return { start, end, text: formatInline(value, this.style) };
    const rest = this.readLineSuffix(end);
    if (!rest) return { start, end, text: this.formatBlock(parent, value, indent).trimStart() };
    return {
      start: start - indent.length,
      end: rest.end,
      text: `${this.formatBlock(parent, value, indent)}${rest.suffix}\n`,
    };
  }

  private formatBlock(parent: SyntaxNode, value: object, indent: string): string {
    const lines = (parent.flow ? formatJsonLines : formatYamlLines)(value, this.style);
    return lines.map((line) => indent + line).join('\n');
  }

  /** Returns the rest of the line after `offset`, if that is at most a comma and a comment. */
  private readLineSuffix(offset: number): { suffix: string; end: number } | undefined {
    const pattern = /([ \t]*(?:,[ \t]*)?(?:#[^\r\n]*)?)(?:\r\n?|\n|$)/y;
    pattern.lastIndex = offset;
    const suffix = pattern.exec(this.source.text)?.[1];
    return suffix === undefined ? undefined : { suffix: suffix.trimEnd(), end: pattern.lastIndex };
  }

  /** Returns the start of the comment lines above `lineStart`, so that an insertion does not separate them from it. */
  private skipLeadingComments(lineStart: number, indent: string): number {
    const { text, lines } = this.source;
    let { line } = lines.getPosition(lineStart);
    while (line > 1 && text.startsWith(`${indent}#`, lines.getLineStart(line - 1))) line--;
    return lines.getLineStart(line);
  }
}

/** Replaces the text between two 1-based positions. The end is exclusive. */
export interface Edit {
  readonly instruction: string;
  readonly file: string;
  readonly line: number;
  readonly column: number;
  readonly endLine: number;
  readonly endColumn: number;
  readonly text: string;
}

/** A change to a template's data, and the text replacement that implements it. */
export interface SplicedChange {
  readonly change: Change;
  readonly splice: Splice;
}

function formatInstruction({ line, column, endLine, endColumn }: Omit<Edit, 'instruction'>): string {
  const wholeLines = column === 1 && endColumn === 1;
  if (line === endLine && column === endColumn) {
    return wholeLines ? `Add after line ${line - 1}` : `Add at line ${line}, before column ${column}`;
  }
  const lines = endLine - line === 1 ? `line ${line}` : `lines ${line}-${endLine - 1}`;
  const span = wholeLines ? lines : `from line ${line}, column ${column} to line ${endLine}, column ${endColumn - 1}`;
  return `Replace ${span} with`;
}

export function toEdit({ change, splice: { start, end, text } }: SplicedChange): Edit {
  const { file, lines } = change.source;
  const to = lines.getPosition(end);
  const edit = { file, ...lines.getPosition(start), endLine: to.line, endColumn: to.column, text };
  return { instruction: formatInstruction(edit), ...edit };
}

const compareByOffset = ({ splice: left }: SplicedChange, { splice: right }: SplicedChange): number =>
  left.start - right.start || left.end - right.end;

/** Returns the splices of one fix, grouped by file and sorted by offset. */
export function spliceChanges(changes: readonly Change[]): SplicedChange[] {
  return [...Map.groupBy(changes, ({ source }) => source)].flatMap(([source, sourceChanges]) => {
    const splicer = new Splicer(source);
    return sourceChanges.map((change) => ({ change, splice: splicer.splice(change) })).sort(compareByOffset);
  });
}

/** Inserted lines get the line ending of the preceding line. No final line break is added. */
export function applySplices({ text, lines }: Source, changes: readonly SplicedChange[]): string {
  let [result, offset] = ['', 0];
  for (const { splice } of changes.toSorted(compareByOffset)) {
    const lineStart = lines.getLineStart(Math.max(2, lines.getPosition(splice.start).line));
    const lineBreak = /\r\n$|[\r\n]$/.exec(text.slice(lineStart - 2, lineStart))?.[0] ?? '\n';
    const added = splice.end === text.length && !/[\r\n]$/.test(text) ? splice.text.trimEnd() : splice.text;
    result += text.slice(offset, splice.start) + added.replaceAll('\n', lineBreak);
    offset = splice.end;
  }
  return result + text.slice(offset);
}
