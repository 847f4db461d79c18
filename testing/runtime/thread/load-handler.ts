import { readFileSync } from 'node:fs';
import { createRequire, wrap } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { Script } from 'node:vm';
import type { Compiled, ThreadSettings } from '../messages.ts';

const SIBLING_SCRIPT = /^\.\/[^/]+\.js$/;

type Handler = (event: unknown, context: object) => unknown;

export interface LoadedHandler {
  readonly handler: Handler;
  compile(): Compiled;
}

/** `import()` fails in a script that comes from a compile cache, and the AWS SDK loads Node's own modules with it. */
function withoutImports(source: string): string {
  return source.replace(/\bimport\(("node:[\w/]+")\)/g, 'Promise.resolve({ ...require($1), default: require($1) })');
}

/**
 * Loads a CommonJS module and the sibling scripts that it requires. `require` is not used, because it accepts no code
 * cache. `compile` returns the cache for the next thread, including every function that has run so far.
 */
export function loadHandler({ file, exportName }: ThreadSettings, compiled: Compiled = {}): LoadedHandler {
  const directory = dirname(file);
  const requireOther = createRequire(file);
  const modules = new Map<string, { script: Script; exports: Record<string, Handler> }>();

  function load(name: string): Record<string, Handler> {
    const cached = modules.get(name);
    if (cached) return cached.exports;
    const filename = join(directory, name);
    const script = new Script(wrap(withoutImports(readFileSync(filename, 'utf8'))), {
      filename,
      cachedData: compiled[name],
    });
    const module = { script, exports: {} };
    modules.set(name, module);
    const require = (id: string): unknown => (SIBLING_SCRIPT.test(id) ? load(basename(id)) : requireOther(id));
    const evaluate = script.runInThisContext() as (...moduleScope: unknown[]) => void;
    evaluate(module.exports, require, module, filename, directory);
    return module.exports;
  }

  const handler = load(basename(file))[exportName];
  if (!handler) throw new Error(`${exportName} is undefined or not exported`);
  return {
    handler,
    compile: () => Object.fromEntries([...modules].map(([name, { script }]) => [name, script.createCachedData()])),
  };
}
