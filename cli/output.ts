// Prints a command's result in the requested format.
import { getErrorMessage, UsageError } from './errors.ts';
import { EXIT } from './exit-codes.ts';
import type { ExitCode } from './exit-codes.ts';
import type { Block } from './report/blocks.ts';
import { renderMarkdown } from './report/markdown.ts';
import { renderText } from './report/text.ts';
import { escapeControlCharacters, formatJson, getTextStyle } from './terminal.ts';
import type { Colorize } from './terminal.ts';

const LINES_PER_WRITE = 1000;

export const REPORT_FORMATS = ['text', 'json', 'markdown'] as const;
export type ReportFormat = (typeof REPORT_FORMATS)[number];

/** A command's result. Commands return it, and never write to standard output themselves. */
export interface Output {
  readonly exitCode: ExitCode;
  /** What `--json` prints, after `schemaVersion`. */
  readonly document: { readonly result: string; readonly findings: readonly object[]; readonly [key: string]: unknown };
  /** A report, for the text and Markdown renderers. */
  readonly blocks?: readonly Block[];
  /** Instead of `blocks`: lines that are printed unchanged, so untrusted input in them must be escaped. */
  readonly lines?: (colorize: Colorize) => string[];
  /** Lines for standard error, if a command that partly failed still has a report for standard output. */
  readonly errorLines?: (colorize: Colorize) => string[];
}

export function buildErrorOutput(error: unknown): Output & Required<Pick<Output, 'lines'>> {
  const message = getErrorMessage(error);
  return {
    exitCode: error instanceof UsageError ? EXIT.usageError : EXIT.error,
    document: {
      result: 'error',
      account: null,
      region: null,
      findings: [],
      deleted: [],
      unchecked: [],
      error: message,
    },
    lines: (colorize) => [`${colorize('red', 'error:')} ${escapeControlCharacters(message)}`],
  };
}

export function printOutput({ exitCode, document, blocks, lines, errorLines }: Output, format: ReportFormat): void {
  const { stdout, stderr } = process;
  // process.exit() would truncate output that a slow pipe has not read yet.
  process.exitCode = exitCode;
  if (format === 'json') return writeLines(stdout, [formatJson({ schemaVersion: 1, ...document })]);
  if (format === 'markdown' && blocks) {
    writeLines(stdout, renderMarkdown(blocks));
  } else {
    const stream = document.result === 'error' && !errorLines ? stderr : stdout;
    const style = getTextStyle(stream);
    writeLines(stream, lines?.(style.colorize) ?? renderText(blocks ?? [], style));
  }
  if (errorLines) writeLines(stderr, errorLines(getTextStyle(stderr).colorize));
}

function writeLines(stream: NodeJS.WriteStream, lines: readonly string[]): void {
  // Written in chunks, so that a long report is not copied as one string.
  for (let from = 0; from < lines.length; from += LINES_PER_WRITE) {
    stream.write(`${lines.slice(from, from + LINES_PER_WRITE).join('\n')}\n`);
  }
}

/** EPIPE, as from `| head`, is not an error. Any other write failure is. */
export function ignoreClosedPipes(): void {
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code === 'EPIPE') return;
      process.exitCode = EXIT.error;
      if (stream === process.stdout)
        printOutput(buildErrorOutput(new Error(`Cannot write the output: ${error.message}.`)), 'text');
    });
  }
}
