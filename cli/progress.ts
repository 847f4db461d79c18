// Progress messages on standard error.
import { SECOND } from '../core/util/time.ts';
import type { Block } from './report/blocks.ts';
import { renderText } from './report/text.ts';
import type { Wait } from './report/wait.ts';
import { CLEAR_LINE, escapeControlCharacters, getTextStyle, truncateText } from './terminal.ts';

export class Progress {
  private hasStatusLine = false;
  private wait?: { readonly key: string; readonly shownAt: number };
  private loggedKey?: string;
  private readonly stream: NodeJS.WriteStream;

  constructor(stream: NodeJS.WriteStream) {
    this.stream = stream;
  }

  /** Without arguments, only erases the status line. */
  writeLines(...lines: string[]): void {
    this.write(lines.map(escapeControlCharacters));
  }

  writeBlocks(blocks: readonly Block[]): void {
    this.write(renderText(blocks, getTextStyle(this.stream)));
  }

  /** A terminal overwrites this line in place. Any other stream gets it only if `changeKey` is set and has changed. */
  updateStatus(line: string, changeKey?: string): void {
    if (this.stream.isTTY) {
      // A line that wraps could not be erased.
      this.stream.write(CLEAR_LINE + truncateText(escapeControlCharacters(line), getTextStyle(this.stream).width - 1));
      this.hasStatusLine = true;
    } else if (changeKey !== undefined && changeKey !== this.loggedKey) {
      this.writeLines(line);
      this.loggedKey = changeKey;
    }
  }

  showWait({ subject, key, startedAt }: Wait, suffix = ''): void {
    const now = Date.now();
    if (this.wait?.key !== key) this.wait = { key, shownAt: now };
    const seconds = Math.max(0, Math.floor((now - (startedAt ?? this.wait.shownAt)) / SECOND));
    const elapsed = seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
    this.updateStatus(`Waiting ${elapsed}${suffix} for ${subject}`, key);
  }

  private write(lines: readonly string[]): void {
    this.stream.write(`${this.hasStatusLine ? CLEAR_LINE : ''}${lines.map((line) => `${line}\n`).join('')}`);
    this.hasStatusLine = false;
  }
}
