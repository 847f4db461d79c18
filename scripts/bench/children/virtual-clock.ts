// Preloaded into the CLI: time starts at CLOCK_START_MS and advances only by sleeping, which takes no real time.
// The process exits with code 0 after CLOCK_LIMIT_MS, if that is set.
const startMs = Number(process.env.CLOCK_START_MS);
const limitMs = Number(process.env.CLOCK_LIMIT_MS ?? Infinity);
const setRealTimeout = setTimeout;
let elapsedMs = 0;

/** A sleep passes a promise's `resolve`, which is native. Other timers, such as request timeouts, stay in real time. */
const isSleep = (callback: () => void): boolean => String(callback).endsWith('{ [native code] }');

Date.now = () => startMs + elapsedMs;

Object.assign(globalThis, {
  setTimeout(callback: () => void, delayMs = 0): unknown {
    if (!isSleep(callback)) return setRealTimeout(callback, delayMs);
    // Concurrent sleeps overlap, so each ends relative to its own start.
    const endMs = elapsedMs + delayMs;
    return setImmediate(() => {
      elapsedMs = Math.max(elapsedMs, endMs);
      if (elapsedMs >= limitMs) process.exit(0);
      callback();
    });
  },
});

export {};
