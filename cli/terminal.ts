// What is safe to print, and what an output stream can display.
import { styleText } from 'node:util';
import { escapeAll } from '../core/util/text.ts';

/**
 * Characters that can move the cursor, start a new line or reorder the surrounding text, and the bracket of `##[` and
 * `##vso[`, which start a command anywhere in a line of a GitHub Actions or Azure Pipelines log.
 */
const CONTROL_CHARACTERS = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]|(?<=##(?:vso)?)\[/giu;

/** The width of a stream that is not a terminal. */
const DEFAULT_WIDTH = 120;
const MIN_WIDTH = 40;

/** Moves the cursor to the start of the line, and erases the line. */
export const CLEAR_LINE = '\r\u001b[2K';

/** Makes one line of untrusted text safe to print. */
export function escapeControlCharacters(line: string): string {
  return escapeAll(line, CONTROL_CHARACTERS);
}

/** Serializes `value` with every terminal control character escaped. */
export function formatJson(value: unknown): string {
  return JSON.stringify(value, null, 2).split('\n').map(escapeControlCharacters).join('\n');
}

export const truncateText = (text: string, width: number): string =>
  text.length > width ? `${text.slice(0, width - 1).toWellFormed()}…` : text;

export type Colorize = (style: Parameters<typeof styleText>[0], text: string) => string;

export interface TextStyle {
  readonly width: number;
  readonly isTerminal: boolean;
  /** A long command is continued with backslashes, which only a POSIX shell accepts. */
  readonly breaksCommands: boolean;
  /** Leaves text unchanged unless the stream is a terminal with color enabled, which `NO_COLOR` disables. */
  readonly colorize: Colorize;
}

export function getTextStyle(stream: NodeJS.WriteStream): TextStyle {
  const isTerminal = Boolean(stream.isTTY);
  const hasColors = isTerminal && stream.hasColors();
  return {
    width: Math.max(MIN_WIDTH, (isTerminal && stream.columns) || DEFAULT_WIDTH),
    isTerminal,
    breaksCommands: isTerminal && process.platform !== 'win32',
    colorize: (style, text) => (hasColors ? styleText(style, text, { validateStream: false }) : text),
  };
}
