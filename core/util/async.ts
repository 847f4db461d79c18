// Rate limits, deadlines, backoff and retries.
import { SECOND } from './time.ts';
import type { Clock } from './time.ts';

/** A token bucket like the one with which AWS throttles calls. */
export class RateLimiter {
  /** When the bucket will be full again. */
  private fullAt = -Infinity;
  private readonly intervalMs: number;
  private readonly clock: Clock;
  private readonly burst: number;

  constructor(clock: Clock, burst: number, callsPerSecond: number) {
    this.clock = clock;
    this.burst = burst;
    this.intervalMs = SECOND / callsPerSecond;
  }

  async acquire(): Promise<void> {
    const now = this.clock.now();
    this.fullAt = Math.max(this.fullAt, now) + this.intervalMs;
    const delayMs = this.fullAt - this.burst * this.intervalMs - now;
    if (delayMs >= 1) await this.clock.sleep(delayMs);
  }
}

export class DeadlineExceededError extends Error {}

/** Stops waiting for work at a deadline. The work cannot be canceled, so `signal` tells it to start nothing more. */
export class Deadline {
  readonly signal: AbortSignal;
  private readonly controller = new AbortController();
  private readonly parent: AbortSignal;

  /** @param parent Aborting it aborts `signal` and clears the timer. */
  constructor(parent = new AbortController().signal) {
    this.parent = parent;
    this.signal = AbortSignal.any([parent, this.controller.signal]);
  }

  /** Returns the result of `work`, or throws `DeadlineExceededError` after `timeoutMs`. */
  async race<T>(timeoutMs: number, work: Promise<T>): Promise<T> {
    const { promise: timeout, reject } = Promise.withResolvers<never>();
    const expire = (): void => {
      const error = new DeadlineExceededError();
      this.controller.abort(error);
      reject(error);
    };
    const timer = setTimeout(expire, Math.max(timeoutMs, 0));
    const clearTimer = (): void => clearTimeout(timer);
    this.parent.addEventListener('abort', clearTimer);
    try {
      return await Promise.race([work, timeout]);
    } finally {
      clearTimer();
      this.parent.removeEventListener('abort', clearTimer);
    }
  }
}

/** Resolves when `work` does, or after `timeoutMs`. `deadline.signal` is aborted in the second case. */
export async function waitAtMost(timeoutMs: number, work: Promise<unknown>, deadline = new Deadline()): Promise<void> {
  await deadline.race(timeoutMs, work).catch((error: unknown) => {
    if (!(error instanceof DeadlineExceededError)) throw error;
  });
}

const BACKOFF_FACTOR = 1.5;
const BACKOFF_JITTER = 0.3;

/** The delay between iterations. It grows until `reset`, with jitter so that many callers drift apart. */
export class Backoff {
  private delayMs: number;
  private readonly clock: Clock;
  private readonly range: { readonly minMs: number; readonly maxMs: number };

  constructor(clock: Clock, range: Backoff['range']) {
    this.clock = clock;
    this.range = range;
    this.delayMs = range.minMs;
  }

  reset(): void {
    this.delayMs = this.range.minMs;
  }

  /** Sleeps for the delay, counted from `startedAt`. It ends early at `wakeAt`, but lasts at least `minMs`. */
  async sleep(wakeAt = Infinity, startedAt = this.clock.now()): Promise<void> {
    const { minMs, maxMs } = this.range;
    const jitteredMs = this.delayMs * (1 - BACKOFF_JITTER * this.clock.random());
    this.delayMs = Math.min(this.delayMs * BACKOFF_FACTOR, maxMs);
    const endAt = Math.max(startedAt + minMs, Math.min(startedAt + jitteredMs, wakeAt));
    if (endAt > this.clock.now()) await this.clock.sleep(endAt - this.clock.now());
  }
}

/**
 * Calls `operation` until it succeeds.
 * @param getDelayMs Returns the delay before the next attempt, or `undefined` to throw `error`. `attempt` starts at 0.
 */
export async function retryUntil<T>(
  clock: Pick<Clock, 'sleep'>,
  operation: () => Promise<T>,
  getDelayMs: (error: unknown, attempt: number) => number | undefined,
): Promise<T> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await operation();
    } catch (error) {
      const delayMs = getDelayMs(error, attempt);
      if (delayMs === undefined) throw error;
      await clock.sleep(delayMs);
    }
  }
}
