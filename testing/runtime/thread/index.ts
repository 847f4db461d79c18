// The entry point of an execution environment. It reports idle when its event loop is empty, so no request is in
// flight.
import { syncBuiltinESMExports } from 'node:module';
import { parentPort, workerData } from 'node:worker_threads';
import type { FromThread, ThreadSettings, ToThread } from '../messages.ts';
import { loadHandler } from './load-handler.ts';
import type { LoadedHandler } from './load-handler.ts';
import { guardNetwork } from './network-guard.ts';
import { replaceClocks, seedRandom, replaceTimers } from './virtual-time.ts';

const settings = workerData as ThreadSettings;
const getTime = (): number => settings.time[0] ?? 0;
const report = (message: FromThread): void => parentPort?.postMessage(message);

const sockets = guardNetwork(new URL(settings.endpoint), (address) => report({ type: 'blocked', address }));
const timers = replaceTimers(getTime);
replaceClocks(getTime);
seedRandom(settings.seed);
syncBuiltinESMExports();

// A worker's streams are asynchronous, which would give log lines the wrong simulated time.
process.stdout.write = process.stderr.write = (chunk: string | Uint8Array): boolean => {
  report({ type: 'log', text: Buffer.from(chunk).toString() });
  return true;
};
// Node's warnings concern the local version, not the function's runtime.
process.removeAllListeners('warning');

let loaded: LoadedHandler | undefined;
let fillsCache: boolean | undefined;
let maxDurationMs = -1;

async function invoke({ event, context, deadline, compiled }: Extract<ToThread, { type: 'invoke' }>): Promise<void> {
  try {
    fillsCache ??= !compiled;
    loaded ??= loadHandler(settings, compiled);
    const startedAt = getTime();
    const value = await loaded.handler(event, {
      ...context,
      getRemainingTimeInMillis: () => Math.max(0, deadline - getTime()),
    });
    // An invocation that took much longer than any before it has run, and so compiled, more of the code.
    if (fillsCache && getTime() - startedAt > 2 * maxDurationMs) {
      maxDurationMs = getTime() - startedAt;
      report({ type: 'compiled', data: loaded.compile() });
    }
    // Lambda serializes the return value as JSON.
    report({ type: 'returned', value: JSON.parse(JSON.stringify(value ?? null)) });
  } catch (error) {
    report({ type: 'returned', error: String(error) });
  }
}

parentPort?.on('message', (message: ToThread) => {
  if (message.type === 'stall') return sockets.stopWaitingFor(message.port);
  parentPort?.unref();
  if (message.type === 'invoke') void invoke(message);
  timers.fireDue();
});

process.on('beforeExit', () => {
  parentPort?.ref();
  report({ type: 'idle', nextTimerAt: timers.nextAt() });
});
