// Replaces the thread's timers and clocks. Virtual timers fire when the simulator wakes the thread, and never keep its
// event loop alive. `util.debounce` and `util.throttle` use Node's internal timers, so ESLint forbids them in handlers.
import timers from 'node:timers';
import promises from 'node:timers/promises';

type Callback = (...args: unknown[]) => void;

const pending = new Set<Timer>();

class Timer {
  at = 0;
  private readonly run: () => void;
  private readonly getDueTime: () => number;
  private readonly repeats: boolean;

  constructor(run: () => void, getDueTime: () => number, repeats: boolean) {
    this.run = run;
    this.getDueTime = getDueTime;
    this.repeats = repeats;
    this.refresh();
  }

  fire(): void {
    if (!pending.delete(this)) return;
    if (this.repeats) this.refresh();
    this.run();
  }

  refresh(): this {
    this.at = this.getDueTime();
    pending.add(this);
    return this;
  }

  ref(): this {
    return this;
  }

  unref(): this {
    return this;
  }

  close(): this {
    pending.delete(this);
    return this;
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

function sleep<Value>(
  delay?: number,
  value?: Value,
  { signal }: { signal?: AbortSignal } = {},
): Promise<Value | undefined> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(new DOMException('The operation was aborted', 'AbortError'));
    if (signal?.aborted) return abort();
    signal?.addEventListener('abort', abort, { once: true });
    setTimeout(() => {
      signal?.removeEventListener('abort', abort);
      resolve(value);
    }, delay);
  });
}

async function* iterateInterval<Value>(...args: Parameters<typeof sleep<Value>>): AsyncGenerator<Value | undefined> {
  for (;;) yield await sleep(...args);
}

function createTimeoutSignal(delay: number): AbortSignal {
  const controller = new AbortController();
  const reason = new DOMException('The operation was aborted due to timeout', 'TimeoutError');
  setTimeout(() => controller.abort(reason), delay);
  return controller.signal;
}

export function replaceTimers(now: () => number): { nextAt(): number; fireDue(): void } {
  const createTimerFunction =
    (repeats: boolean) =>
    (run: Callback, delay = 1, ...args: unknown[]): Timer => {
      const getDueTime = (): number => now() + Math.max(1, Math.ceil(delay) || 1);
      return new Timer(() => run(...args), getDueTime, repeats);
    };
  const clear = (timer: Timer): void => void pending.delete(timer);
  const replacements = {
    setTimeout: createTimerFunction(false),
    setInterval: createTimerFunction(true),
    clearTimeout: clear,
    clearInterval: clear,
  };
  Object.assign(globalThis, replacements);
  Object.assign(timers, replacements);
  Object.assign(promises, { setTimeout: sleep, setInterval: iterateInterval });
  promises.scheduler.wait = (delay, options) => sleep<void>(delay, undefined, options);
  AbortSignal.timeout = createTimeoutSignal;

  return {
    nextAt: () => [...pending].reduce((earliest, { at }) => Math.min(earliest, at), Infinity),
    fireDue() {
      const due = [...pending].filter(({ at }) => at <= now()).sort((left, right) => left.at - right.at);
      // One event loop iteration for each timer, as in Node, because a promise callback may cancel the next one.
      for (const timer of due) setImmediate(() => timer.fire());
    },
  };
}

/** Makes this thread read the simulated time. */
export function replaceClocks(now: () => number): void {
  const origin = now();
  Date.now = now;
  globalThis.Date = new Proxy(Date, {
    construct: (target, args, newTarget) =>
      Reflect.construct(target, args.length > 0 ? args : [now()], newTarget) as Date,
    apply: () => new Date().toString(),
  });
  performance.now = () => now() - origin;
  process.uptime = () => performance.now() / 1000;

  const getNanoseconds = (): bigint => BigInt(Math.round(performance.now() * 1e6));
  const hrtime = ([seconds, nanoseconds]: [number, number] = [0, 0]): [number, number] => {
    const elapsed = Number(getNanoseconds()) - seconds * 1e9 - nanoseconds;
    return [Math.floor(elapsed / 1e9), elapsed % 1e9];
  };
  process.hrtime = Object.assign(hrtime, { bigint: getNanoseconds });

  const getInstant = (): Temporal.Instant => Temporal.Instant.fromEpochMilliseconds(Math.floor(now()));
  const getZoned = (zone: Temporal.TimeZoneLike = Temporal.Now.timeZoneId()): Temporal.ZonedDateTime =>
    getInstant().toZonedDateTimeISO(zone);
  Object.assign(Temporal.Now, {
    instant: getInstant,
    zonedDateTimeISO: getZoned,
    plainDateTimeISO: (zone?: Temporal.TimeZoneLike) => getZoned(zone).toPlainDateTime(),
    plainDateISO: (zone?: Temporal.TimeZoneLike) => getZoned(zone).toPlainDate(),
    plainTimeISO: (zone?: Temporal.TimeZoneLike) => getZoned(zone).toPlainTime(),
  });
}

/** Makes jitter deterministic, with the Park-Miller generator. */
export function seedRandom(seed: number): void {
  const modulus = 2 ** 31 - 1;
  let state = seed * 7919;
  Math.random = () => {
    state = (state * 48271) % modulus;
    return state / modulus;
  };
}
