// Runs the built command inside the test's process, with a process object of its own and on the simulator's clock.
// That costs far less than a child process, and a sleep of any length takes no time.
import { EventEmitter } from 'node:events';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { WriteStream } from 'node:tty';
import { compileFunction } from 'node:vm';

export const CLI = join(__dirname, '../../../dist/cli/eni-janitor.js');

const MAX_RUN_MS = 6 * 3_600_000;
const GLOBALS = ['module', 'require', 'process', 'Date', 'setTimeout', 'clearTimeout'];
const compiledFiles = new Map();
const compileFile = (filename) =>
  compileFunction(readFileSync(filename, 'utf8').replace(/^#!/, '//'), GLOBALS, { filename });
const requireBuiltIn = createRequire(CLI);

function createTimers(clock) {
  const pending = new Set();
  function setTimeout(run, delay = 0) {
    const timer = { at: clock.now + delay, run, keepsAlive: true };
    pending.add(timer);
    return Object.assign(timer, { unref: () => Object.assign(timer, { keepsAlive: false }) });
  }
  const clearTimeout = (timer) => pending.delete(timer);
  const sleep = (delay, value, { signal } = {}) =>
    new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = () => clearTimeout(timer) && reject(signal.reason);
      const timer = setTimeout(() => resolve(signal?.removeEventListener('abort', abort) ?? value), delay);
      signal?.addEventListener('abort', abort);
    });
  /** Advances by at most one second, so that the simulator's events run in order. */
  function advanceClock() {
    const next = [...pending].reduce((earliest, timer) => (timer.at < earliest.at ? timer : earliest));
    clock.advance(Math.min(1000, Math.max(0, next.at - clock.now)));
    if (next.at <= clock.now && clearTimeout(next)) next.run();
  }
  return {
    setTimeout,
    clearTimeout,
    sleep,
    skipAhead: advanceClock,
    keepAlive: () => [...pending].some((timer) => timer.keepsAlive),
  };
}

/** Loads Node's built-in modules, and tracks each HTTP request in `open` until it ends. */
function createBuiltInLoader(replacements, open) {
  return (name) => {
    const [real, short] = [requireBuiltIn(name), name.replace('node:', '')];
    if (!/^https?$/.test(short)) return replacements[short] ?? real;
    function request(...args) {
      const sent = real.request(...args);
      const ended = new Promise((resolve) => sent.on('close', resolve).on('error', resolve));
      open.add(ended);
      void ended.then(() => open.delete(ended));
      return sent;
    }
    return { ...real, request };
  };
}

function createFakeProcess(args, env, terminal) {
  const createStream = () =>
    Object.assign(new PassThrough({ encoding: 'utf8' }), {
      ...terminal,
      hasColors: () => WriteStream.prototype.hasColors(env),
    });
  const overrides = {
    argv: [process.execPath, CLI, ...args],
    env: Object.fromEntries(Object.entries(env).filter(([, value]) => value !== undefined)),
    stdin: createStream(),
    stdout: createStream(),
    stderr: createStream(),
  };
  const { platform, arch, version, versions, execPath, cwd, nextTick, hrtime, emitWarning } = process;
  const shared = { platform, arch, version, versions, execPath, cwd, nextTick, hrtime, emitWarning };
  return Object.assign(new EventEmitter(), shared, overrides);
}

/** Returns the command's `process`, for input and signals, with `ended`: a promise of its output and exit code. */
export function startCommand(args, env, clock, { isTTY = false, columns } = {}) {
  const [child, timers, open] = [createFakeProcess(args, env, { isTTY, columns }), createTimers(clock), new Set()];
  const load = createBuiltInLoader({ process: child, 'timers/promises': { setTimeout: timers.sleep } }, open);
  class SimulatedDate extends Date {
    static now = () => clock.now;
    static [Symbol.hasInstance] = (value) => value instanceof Date;
    constructor(...parts) {
      super(...(parts.length > 0 ? parts : [clock.now]));
    }
  }
  const output = { stdout: '', stderr: '' };
  for (const name of Object.keys(output)) child[name].on('data', (text) => (output[name] += text));

  async function runToEnd() {
    const modules = new Map();
    function requireChunk(name) {
      if (!name.startsWith('./')) return load(name);
      if (!modules.has(name)) {
        const evaluate = compiledFiles.getOrInsertComputed(join(CLI, '..', name), compileFile);
        const module = modules.getOrInsert(name, { exports: {} });
        evaluate(module, requireChunk, child, SimulatedDate, timers.setTimeout, timers.clearTimeout);
      }
      return modules.get(name).exports;
    }
    requireChunk('./eni-janitor.js');
    for (const deadline = clock.now + MAX_RUN_MS; clock.now < deadline;) {
      // The clock does not advance until every open request's response has been handled.
      await Promise.all(open);
      await nextTurn().then(() => nextTurn());
      if (open.size > 0) continue;
      if (timers.keepAlive()) timers.skipAhead();
      else if (child.exitCode !== undefined) return { ...output, code: child.exitCode };
    }
    throw new Error(`The command never ended:\n${output.stderr.slice(-2000)}`);
  }
  return Object.assign(child, { ended: runToEnd() });
}
