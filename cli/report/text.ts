// Renders a report for a terminal or a log. No I/O.
import { escapeControlCharacters, truncateText } from '../terminal.ts';
import type { TextStyle } from '../terminal.ts';
import { RESOURCE_ID } from './blocks.ts';
import type { Block, Paragraph, Table } from './blocks.ts';

const COLUMN_GAP = '  ';
const MIN_LAST_COLUMN_WIDTH = 20;

/** Fills lines of at most `width` characters. A longer word, such as an ARN, stays whole on a line of its own. */
function wrapWords(words: readonly string[], width: number): string[] {
  const lines: string[] = [];
  for (const word of words) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + 1 + word.length <= width) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(word);
  }
  return lines;
}

const highlightIds = (text: string, { colorize }: TextStyle): string =>
  text.replace(RESOURCE_ID, (id) => colorize('cyan', id));

function renderParagraph({ text, label, isHeading }: Paragraph, style: TextStyle): string[] {
  const words = [...(label ? [label.text] : []), ...escapeControlCharacters(text).split(' ')];
  return wrapWords(words, style.width).map((line, index) => {
    const prefix = index === 0 ? label : undefined;
    // GitHub Actions runs a line that starts with `::` as a workflow command.
    const rest = highlightIds(line.slice(prefix?.text.length).replace(/^(\s*):(?=:)/, '$1\\u003a'), style);
    if (prefix) return style.colorize(['bold', prefix.color], prefix.text) + rest;
    return isHeading ? style.colorize('bold', rest) : rest;
  });
}

/** Breaks a long command with backslashes, so that it can still be pasted into a POSIX shell. */
function renderCommand(command: string, { width, breaksCommands, colorize }: TextStyle): string[] {
  const line = escapeControlCharacters(command);
  if (!breaksCommands || line.length + 2 <= width) return [`$ ${colorize('bold', line)}`];
  const maxLength = width - '    '.length - ' \\'.length;
  // An option stays on one line with its values, if they fit.
  const words = line.split(/ (?=--)/).flatMap((option) => (option.length > maxLength ? option.split(' ') : option));
  return wrapWords(words, maxLength).map((part, index, parts) => {
    const continuation = index < parts.length - 1 ? ' \\' : '';
    return `${index === 0 ? '$ ' : '    '}${colorize('bold', part + continuation)}`;
  });
}

function renderTable({ columns, groups }: Table, style: TextStyle): string[] {
  const header = columns.map(({ title }) => title.toUpperCase());
  const escaped = groups.map(({ title, rows }) => ({
    title,
    rows: rows.map((row) => row.map(escapeControlCharacters)),
  }));
  const allRows = [header, ...escaped.flatMap(({ rows }) => rows)];
  const widths = columns
    .slice(0, -1)
    .map((_, index) => allRows.reduce((max, row) => Math.max(max, row[index]?.length ?? 0), 0));
  const hiddenIndexes = new Set<number>();
  const formatLeadingCells = (row: readonly string[]): string =>
    widths.map((width, index) => (hiddenIndexes.has(index) ? '' : COLUMN_GAP + row[index]?.padEnd(width))).join('') +
    COLUMN_GAP;
  const getLastWidth = (): number => (style.isTerminal ? style.width - formatLeadingCells(header).length : Infinity);
  for (const [index, { isOptional }] of columns.entries()) {
    if (isOptional && getLastWidth() < MIN_LAST_COLUMN_WIDTH) hiddenIndexes.add(index);
  }
  const lastWidth = Math.max(getLastWidth(), MIN_LAST_COLUMN_WIDTH);
  const formatRow = (row: readonly string[]): string =>
    (formatLeadingCells(row) + truncateText(row.at(-1) ?? '', lastWidth)).trimEnd();
  return [
    style.colorize('dim', formatRow(header)),
    ...escaped.flatMap(({ title, rows }) => [
      style.colorize('bold', escapeControlCharacters(title)),
      ...rows.map((row) => highlightIds(formatRow(row), style)),
    ]),
  ];
}

/** A tree has no vertical lines, which would be copied with a command that spans several lines. */
function renderChild(block: Block, style: TextStyle): string[] {
  if (block.kind !== 'node') return renderBlock(block, style);
  const marker = style.isTerminal ? '└─ ' : ' - ';
  return renderBlock(block, { ...style, width: style.width - marker.length }).map(
    (line, index) => (index === 0 ? marker : ' '.repeat(marker.length)) + line,
  );
}

function renderBlock(block: Block, style: TextStyle): string[] {
  switch (block.kind) {
    case 'paragraph':
      return renderParagraph(block, style);
    case 'command':
      return renderCommand(block.command, style);
    case 'table':
      return renderTable(block, style);
    case 'node':
      return [...renderParagraph(block.title, style), ...block.children.flatMap((child) => renderChild(child, style))];
    case 'separator':
      return [''];
  }
}

export const renderText = (blocks: readonly Block[], style: TextStyle): string[] =>
  blocks.flatMap((block) => renderBlock(block, style));
