import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync, readdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { strToU8, unzipSync } from 'fflate';
import type { Unzipped } from 'fflate';
import type { Code } from '../account/functions.ts';
import type { Compiled } from './messages.ts';

const unzipped = new Map<string, Unzipped>();

/** Memoized, because every simulation unpacks the same few zips. */
function unzip(path: string): Unzipped {
  const zip = readFileSync(path);
  const digest = createHash('sha1').update(zip).digest('hex');
  return unzipped.getOrInsertComputed(digest, () => unzipSync(zip));
}

/** Provides a directory for each function's code, unpacking zips and inline code into temporary directories. */
export class CodeStore {
  private readonly unpacked = new Map<Code, string>();

  getDirectory(code: Code): string {
    if ('path' in code && statSync(code.path).isDirectory()) return code.path;
    return this.unpacked.get(code) ?? this.unpack(code);
  }

  clear(): void {
    for (const directory of this.unpacked.values()) rmSync(directory, { recursive: true, force: true });
  }

  private unpack(code: Code): string {
    const files = 'path' in code ? unzip(code.path) : { 'index.js': strToU8(code.source) };
    const directory = mkdtempSync(join(tmpdir(), 'eni-janitor-code-'));
    this.unpacked.set(code, directory);
    for (const [name, content] of Object.entries(files)) {
      if (name.endsWith('/')) continue;
      mkdirSync(dirname(join(directory, name)), { recursive: true });
      writeFileSync(join(directory, name), content);
    }
    return directory;
  }
}

export interface CompileCache {
  data?: Compiled;
}

const byDigest = new Map<string, CompileCache>();

/** Returns the V8 code cache for a directory's scripts, which every thread that runs the same code shares. */
export function getCompileCache(directory: string): CompileCache {
  const hash = createHash('sha1');
  for (const name of readdirSync(directory).filter((fileName) => fileName.endsWith('.js'))) {
    hash.update(name).update(readFileSync(join(directory, name)));
  }
  return byDigest.getOrInsert(hash.digest('hex'), {});
}
