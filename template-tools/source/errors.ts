import { relative } from 'node:path';

export const STANDARD_INPUT = '-';

export const getDisplayName = (path: string): string => (path === STANDARD_INPUT ? '<stdin>' : path);

/** A file that cannot be read, parsed or written. The message names the file and the cause. */
export class InvalidFileError extends Error {
  override readonly name = 'InvalidFileError';
}

export interface InvalidFile {
  readonly file: string;
  /** The error message, which names the file. */
  readonly reason: string;
}

/** Collects invalid files, so that one of them does not end the run. */
export class InvalidFileCollector {
  private readonly byFile = new Map<string, InvalidFile>();

  get all(): InvalidFile[] {
    return [...this.byFile.values()];
  }

  /** Returns true if `path`, or a file under it, is invalid. */
  hasFileUnder(path: string): boolean {
    return [...this.byFile.keys()].some((file) => !relative(path, file).startsWith('..'));
  }

  add(path: string, reason: string): void {
    this.byFile.set(path, { file: getDisplayName(path), reason });
  }

  /** Records an `InvalidFileError` of `operation` for `path`, and then returns `undefined`. */
  async tryCall<Value>(path: string, operation: () => Promise<Value>): Promise<Value | undefined> {
    try {
      return await operation();
    } catch (error) {
      if (!(error instanceof InvalidFileError)) throw error;
      this.add(path, error.message);
      return undefined;
    }
  }
}
