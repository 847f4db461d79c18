// Renders a report as GitHub Flavored Markdown. No I/O.
import { escapeControlCharacters } from '../terminal.ts';
import { RESOURCE_ID } from './blocks.ts';
import type { Block, Paragraph, Table } from './blocks.ts';

/** Captures a word's opening punctuation, its content and its closing punctuation. */
const WORD_PARTS = /^([("']{0,3})(.*?)([)"'.,:;]{0,4})$/s;
/** Has no meaning in Markdown, and is not a link, a mention, an emoji or an issue reference on GitHub. */
const PLAIN_WORD = /^(?!.*(?:www\.|gh-\d))(?:\+?[\p{L}\p{N}][\p{L}\p{N}'.,-]*)?$/iu;

/** Returns a run of backticks that is longer than any in `text`. */
const buildFence = (text: string, minLength: number): string =>
  '`'.repeat((text.match(/`+/g) ?? []).reduce((length, run) => Math.max(length, run.length + 1), minLength));

function formatCodeSpan(text: string): string {
  const fence = buildFence(text, 1);
  return fence.length > 1 ? `${fence} ${text} ${fence}` : fence + text + fence;
}

/** Uses code spans, because GitHub finds mentions and issue references even in backslash-escaped text. */
function escapeText(text: string): string {
  const words = escapeControlCharacters(text).trim().split(/\s+/);
  const escaped = words.map((word) => {
    const [, opening = '', content = '', closing = ''] = WORD_PARTS.exec(word) ?? [];
    const isPlain = PLAIN_WORD.test(content) && content.search(RESOURCE_ID) < 0;
    return isPlain ? word : opening + formatCodeSpan(content) + closing;
  });
  // A leading `1.` would start a list, and a leading `::` a GitHub Actions workflow command.
  return escaped.join(' ').replace(/^\d+(?=[.)](?: |$))|^(?=::)/, '$&\\');
}

function renderParagraph({ text, label, isHeading }: Paragraph): string {
  if (label) return `**${label.text}** ${escapeText(text)}`;
  return isHeading ? `### ${escapeText(text)}` : escapeText(text);
}

function renderTable({ columns, groups }: Table): string[] {
  const formatRow = (cells: readonly string[]): string => `| ${cells.join(' | ')} |`;
  // A `|` ends a cell even inside a code span.
  const escapeCell = (cell: string): string => escapeText(cell.replaceAll('|', '\\u007c'));
  return groups.flatMap(({ title, rows }, index) => [
    ...(index > 0 ? [''] : []),
    `#### ${escapeText(title)}`,
    '',
    formatRow(columns.map((column) => column.title)),
    formatRow(columns.map(() => '---')),
    ...rows.map((row) => formatRow(row.map(escapeCell))),
  ]);
}

function renderChild(block: Block): string[] {
  if (block.kind !== 'node') return renderBlock(block);
  return renderBlock(block).map((line, index) => (index === 0 ? `- ${line}` : line && `  ${line}`));
}

const joinBlocks = (blocks: readonly string[][]): string[] =>
  blocks.filter((lines) => lines.length > 0).flatMap((lines, index) => (index > 0 ? ['', ...lines] : lines));

function renderBlock(block: Block): string[] {
  switch (block.kind) {
    case 'paragraph':
      return [renderParagraph(block)];
    case 'command': {
      const fence = buildFence(block.command, 3);
      return [`${fence}sh`, escapeControlCharacters(block.command), fence];
    }
    case 'table':
      return renderTable(block);
    case 'node':
      return joinBlocks([[renderParagraph(block.title)], ...block.children.map(renderChild)]);
    case 'separator':
      return [];
  }
}

export const renderMarkdown = (blocks: readonly Block[]): string[] => joinBlocks(blocks.map(renderBlock));
