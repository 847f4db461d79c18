// Finds and runs child processes, for the benchmark and the tests.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempDisposableSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { tmpdir } from 'node:os';
import { buildSync } from 'esbuild';

export const ROOT = resolve(import.meta.dirname, '../..');

export class NotInstalledError extends Error {
  constructor(problem: string) {
    super(`${problem}. CONTRIBUTING.md says how to install it.`);
  }
}

export function findProgram(name: string): string {
  const candidates = (process.env.PATH ?? '').split(delimiter).map((directory) => resolve(directory, name));
  const found = candidates.find((path) => existsSync(path));
  if (!found) throw new NotInstalledError(`There is no ${name} on PATH`);
  return found;
}

/** Returns the absolute path of a build output. Throws if it does not exist. */
export function getDistPath(path: string): string {
  const found = join(ROOT, 'dist', path);
  if (!existsSync(found)) throw new Error(`There is no dist/${path}: run npm run build.`);
  return found;
}

interface RunOptions {
  /** The complete environment: the program inherits no credentials, profile or proxy. */
  readonly env: Record<string, string>;
  readonly cwd?: string;
  /** Kills the program and its children. */
  readonly signal?: AbortSignal;
}

export interface ProcessResult {
  /** Null if the program was killed. */
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
  readonly seconds: number;
}

export async function runProgram(
  program: string,
  args: string[],
  { env, cwd, signal }: RunOptions,
): Promise<ProcessResult> {
  const startedAt = performance.now();
  // A separate process group, because killing only Terraform would leave its provider running.
  const child = spawn(program, args, { env, cwd, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  const kill = (): void => {
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
  };
  signal?.addEventListener('abort', kill);
  process.setMaxListeners(0).on('exit', kill);
  try {
    const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
    return { code: child.exitCode, stdout, stderr, seconds: (performance.now() - startedAt) / 1000 };
  } finally {
    process.off('exit', kill);
  }
}

export function assertSucceeded<Result extends ProcessResult>(result: Result): Result {
  if (result.code !== 0) throw new Error(`Exit code ${result.code}:\n${result.stdout}${result.stderr}`);
  return result;
}

export const runCli = (args: string[], options: RunOptions): Promise<ProcessResult> =>
  runProgram(process.execPath, [getDistPath('cli/eni-janitor.js'), ...args], options);

/** Calls `callback` with an empty directory, and then deletes the directory. */
export async function withTempDirectory<Result>(callback: (directory: string) => Promise<Result>): Promise<Result> {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'eni-janitor-'));
  return await callback(directory.path);
}

/** Compiles a script in children/, so that type stripping does not add to the measured time or memory. */
export function compileChild(
  name: 'plugin-host' | 'handler-host' | 'report-memory' | 'large-app' | 'virtual-clock' | 'fake-terminal',
  directory: string,
): string {
  const outfile = join(directory, `${name}.js`);
  buildSync({
    entryPoints: [join(import.meta.dirname, 'children', `${name}.ts`)],
    outfile,
    format: 'cjs',
    platform: 'node',
  });
  return outfile;
}
