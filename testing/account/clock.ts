import { clearInterval, setInterval } from 'node:timers';
import { setImmediate as nextTurn, setTimeout as realSleep } from 'node:timers/promises';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;

const REAL_TIME_TICK_MS = 5;

interface Timer {
  readonly at: number;
  run?: () => void;
}

/** The virtual clock. It advances to the next timer, but only while no handler is running. */
export class Clock {
  /** The current time, in memory that handler threads share. */
  readonly shared = new Float64Array(new SharedArrayBuffer(Float64Array.BYTES_PER_ELEMENT));
  private readonly timers: Timer[] = [];
  /** Calls of `run` may overlap. The clock does not advance until each settled task has returned to its caller. */
  private readonly settled = new Set<Promise<unknown>>();
  private turns = Promise.resolve();
  private pendingTurnCount = 0;
  private realTimeTaskCount = 0;
  private failure?: Error;

  constructor(startTime: number) {
    this.shared[0] = startTime;
  }

  get now(): number {
    return this.shared[0] ?? 0;
  }

  /** Returns the function that cancels the timer. */
  scheduleTimer(delayMs: number, run: () => void): () => void {
    const timer: Timer = { at: this.now + delayMs, run };
    if (delayMs !== Infinity) this.timers.splice(this.timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    return () => delete timer.run;
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.scheduleTimer(delayMs, resolve));
  }

  advance(durationMs: number): void {
    this.shared[0] = this.now + durationMs;
    while (this.timers[0] && this.timers[0].at <= this.now) this.timers.shift()?.run?.();
  }

  /** Runs handlers one at a time, so that simulations are deterministic. The clock waits until every turn has ended. */
  enqueueTurn(task: () => Promise<void>): void {
    this.pendingTurnCount += 1;
    this.turns = this.turns
      .then(task)
      .catch((error: Error) => this.abort(error))
      .finally(() => (this.pendingTurnCount -= 1));
  }

  /** Makes `run` throw `error`. For a bug in the simulator or in a test's hook. */
  abort(error: Error): void {
    this.failure ??= error;
  }

  /** Advances the clock until `task` settles. */
  async run<Value>(task: Promise<Value>): Promise<Value> {
    void Promise.allSettled([task]).then(() => this.settled.add(task));
    for (await nextTurn(); !this.settled.delete(task) && !this.failure; await nextTurn()) {
      if (this.pendingTurnCount > 0) await this.turns;
      else if (this.realTimeTaskCount > 0) this.advance(await realSleep(REAL_TIME_TICK_MS, REAL_TIME_TICK_MS));
      else if (this.settled.size === 0) this.jumpToNextTimer();
    }
    if (this.failure) throw this.failure;
    return task;
  }

  /** Makes `run` advance in real time until `task` settles, for a process that sleeps on the wall clock. */
  async runWithoutSkipping<Value>(task: Promise<Value>): Promise<Value> {
    this.realTimeTaskCount += 1;
    return task.finally(() => (this.realTimeTaskCount -= 1));
  }

  /**
   * Also advances the clock in real time, for processes that sleep on the wall clock. Returns a function that stops it.
   */
  followWallClock(): () => void {
    let lastTickAt = Date.now();
    const ticker = setInterval(() => {
      const elapsed = Date.now() - lastTickAt;
      lastTickAt += elapsed;
      this.advance(Math.max(0, elapsed));
    }, REAL_TIME_TICK_MS);
    return () => clearInterval(ticker);
  }

  private jumpToNextTimer(): void {
    while (this.timers[0] && !this.timers[0].run) this.timers.shift();
    if (!this.timers[0]) throw new Error('The simulation is deadlocked: a task is pending, but no timer is.');
    this.advance(Math.max(0, this.timers[0].at - this.now));
  }
}
