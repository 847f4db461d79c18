import { join, parse } from 'node:path';
import type { Account } from '../account/account.ts';
import { MINUTE, SECOND } from '../account/clock.ts';
import { UnsupportedFeatureError } from '../account/errors.ts';
import type { LambdaFunction } from '../account/functions.ts';
import { CodeStore } from './code-store.ts';
import type { InvocationResult } from './messages.ts';
import { Sandbox } from './sandbox.ts';

const MAX_INVOCATION_DEPTH = 16;
/** Before the first attempt, and before each retry. */
const ATTEMPT_DELAYS_MS = [SECOND, MINUTE, 2 * MINUTE];
/** Each sandbox is a thread, so this stops a runaway handler from exhausting the machine. */
const MAX_SANDBOXES = 200;
const MAX_IDLE_SANDBOXES = 16;
const MAX_THROTTLE_DELAY_MS = 5 * MINUTE;

/** Invokes functions, with warm environments, concurrency limits, asynchronous retries and recursive loop detection. */
export class Invoker {
  private sandboxes: Sandbox[] = [];
  private startedCount = 0;
  private readonly codeStore = new CodeStore();
  private readonly account: Account;
  private readonly endpoint: string;

  constructor(account: Account, endpoint: string) {
    this.account = account;
    this.endpoint = endpoint;
  }

  /** `invocationDepth` is the length of the invocation chain, including this invocation. */
  enqueue(fn: LambdaFunction, event: unknown, invocationDepth = 1): void {
    this.deliver(fn, event, invocationDepth).catch((error: Error) => this.account.clock.abort(error));
  }

  /** Resolves once an attempt has succeeded or the last has failed. */
  async deliver(target: LambdaFunction, event: unknown, invocationDepth = 1): Promise<void> {
    const { clock, functions, journal } = this.account;
    const { FunctionArn, allowsLoops, maxRetryAttempts: maxRetryAttempts = 2, reservedConcurrency } = target;
    if (invocationDepth > MAX_INVOCATION_DEPTH && !allowsLoops) {
      journal.protocolViolations.push(`Lambda stopped a chain of ${MAX_INVOCATION_DEPTH} invocations`);
      return;
    }
    // Lambda discards the events of a function with no reserved concurrency.
    if (reservedConcurrency === 0) return;
    for (const delay of ATTEMPT_DELAYS_MS.slice(0, 1 + maxRetryAttempts)) {
      await clock.sleep(delay);
      if (target.state !== 'Active') await functions.reactivate(target);
      for (let wait = SECOND; this.isThrottled(target); wait = Math.min(2 * wait, MAX_THROTTLE_DELAY_MS)) {
        await clock.sleep(wait);
      }
      const fn = functions.find(FunctionArn);
      if (!fn || (await this.invoke(fn, event, invocationDepth)).error === undefined) return;
    }
  }

  /** Makes one synchronous attempt. */
  async invoke(fn: LambdaFunction, event: unknown, invocationDepth = 1): Promise<InvocationResult> {
    const { clock, journal } = this.account;
    const at = clock.now;
    const outcome = await this.acquireSandbox(fn).invoke(event, invocationDepth);
    journal.invocations.push({ functionName: fn.FunctionName, at, endedAt: clock.now, error: outcome.error });
    return outcome;
  }

  isThrottled({ FunctionArn, reservedConcurrency }: LambdaFunction): boolean {
    const running = this.sandboxes.filter((sandbox) => sandbox.invocationDepth !== undefined);
    if (reservedConcurrency === undefined) return running.length >= this.account.hyperplane.behavior.concurrency;
    return running.filter(({ functionArn }) => functionArn === FunctionArn).length >= reservedConcurrency;
  }

  async close(): Promise<void> {
    await Promise.all(this.sandboxes.map((sandbox) => sandbox.stop('The simulation ended')));
    this.codeStore.clear();
  }

  /** Ends the idle threads, so that many stacks can be deployed one after another. */
  private reclaimIdle(): void {
    for (const sandbox of this.sandboxes.filter(({ isIdle }) => isIdle)) void sandbox.stop('Lambda reclaimed it');
    this.sandboxes = this.sandboxes.filter(({ isStopped }) => !isStopped);
  }

  private acquireSandbox(fn: LambdaFunction): Sandbox {
    const warm = this.sandboxes.find((sandbox) => sandbox.fn === fn && sandbox.isIdle);
    if (warm) return warm;
    if (!fn.code) throw new UnsupportedFeatureError(`the code of ${fn.FunctionName}, which is not on this machine`);
    if (this.sandboxes.filter(({ isIdle }) => isIdle).length >= MAX_IDLE_SANDBOXES) this.reclaimIdle();
    if (this.sandboxes.length >= MAX_SANDBOXES)
      throw new UnsupportedFeatureError(`over ${MAX_SANDBOXES} execution environments`);
    const { dir, name, ext } = parse(join(this.codeStore.getDirectory(fn.code), fn.Handler ?? 'index.handler'));
    const sandbox = new Sandbox(this.account, fn, {
      time: this.account.clock.shared,
      endpoint: this.endpoint,
      file: join(dir, `${name}.js`),
      exportName: ext.slice(1),
      seed: (this.startedCount += 1),
    });
    this.sandboxes.push(sandbox);
    return sandbox;
  }
}
