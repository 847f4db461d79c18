import { isUtf8 } from 'node:buffer';
import { createReadStream, readFileSync, statSync } from 'node:fs';
import { getSystemErrorMap } from 'node:util';
import { getDisplayName, InvalidFileError, STANDARD_INPUT } from './errors.ts';
import { SIZE_LIMIT } from './limits.ts';

export const BYTE_ORDER_MARK = '\ufeff';

export interface FileText {
  /** The name to print. */
  readonly file: string;
  /** Without the byte order mark. */
  readonly text: string;
  readonly hasByteOrderMark: boolean;
  /** If false, decoding lost bytes, and `text` must not be written back. */
  readonly isUtf8: boolean;
}

/** Returns a description such as "permission denied". */
export function describeSystemError(error: unknown): string {
  const { errno = 0, message } = error as NodeJS.ErrnoException;
  return getSystemErrorMap().get(errno)?.[1] ?? message;
}

export const createReadError = (path: string, error: unknown): InvalidFileError =>
  new InvalidFileError(`Cannot read ${getDisplayName(path)}: ${describeSystemError(error)}.`, { cause: error });

/** Stops just after the size limit, so that an endless stream is rejected quickly. */
async function readBytes(path: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    // A synchronous read is much faster than a stream for many small files.
    const stats = path === STANDARD_INPUT ? undefined : statSync(path);
    if (stats?.isFile() && stats.size <= SIZE_LIMIT.bytes) return readFileSync(path);
    const stream: AsyncIterable<Buffer> = path === STANDARD_INPUT ? process.stdin : createReadStream(path);
    for await (const chunk of stream) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > SIZE_LIMIT.bytes) break;
    }
  } catch (error) {
    throw createReadError(path, error);
  }
  return Buffer.concat(chunks);
}

/** Decodes as UTF-8. Above the size limit, `text` is only the start of the file: see `assertReadable`. */
export async function readText(path: string): Promise<FileText> {
  const bytes = await readBytes(path);
  return {
    file: getDisplayName(path),
    text: new TextDecoder().decode(bytes),
    hasByteOrderMark: bytes.subarray(0, 3).equals(Buffer.from(BYTE_ORDER_MARK)),
    isUtf8: isUtf8(bytes),
  };
}

/** Throws if the text is over the size limit or is binary. UTF-16 has a NUL in each ASCII character. */
export function assertReadable({ file, text }: Pick<FileText, 'file' | 'text'>): void {
  if (text.includes('\0')) throw new InvalidFileError(`${file} is not UTF-8 text (if it is UTF-16, save it as UTF-8).`);
  if (Buffer.byteLength(text) > SIZE_LIMIT.bytes)
    throw new InvalidFileError(`${file} is over the limit of ${SIZE_LIMIT.text}.`);
}

/** Both are 1-based. */
export interface Position {
  readonly line: number;
  readonly column: number;
}

/** Converts between offsets and positions, for LF, CRLF and CR line endings. */
export class Lines {
  private readonly starts = [0];

  constructor(text: string) {
    for (const { index, 0: lineBreak } of text.matchAll(/\r\n?|\n/g)) this.starts.push(index + lineBreak.length);
  }

  getLineStart(line: number): number {
    return this.starts[line - 1] ?? Infinity;
  }

  getPosition(offset: number): Position {
    let [line, last] = [1, this.starts.length];
    while (line < last) {
      const middle = Math.ceil((line + last) / 2);
      if (this.getLineStart(middle) <= offset) line = middle;
      else last = middle - 1;
    }
    return { line, column: offset - this.getLineStart(line) + 1 };
  }
}
