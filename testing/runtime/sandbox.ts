import { randomUUID } from 'node:crypto';
import { dirname } from 'node:path';
import { clearTimeout, setTimeout } from 'node:timers';
import { Worker } from 'node:worker_threads';
import type { Account, RoleSession } from '../account/account.ts';
import { MINUTE, SECOND } from '../account/clock.ts';
import type { LambdaFunction } from '../account/functions.ts';
import { getCompileCache } from './code-store.ts';
import type { CompileCache } from './code-store.ts';
import { buildLoopbackEnvironment } from './environment.ts';
import type { FromThread, InvocationResult, ThreadSettings, ToThread } from './messages.ts';
import { THREAD_FILE } from './package-files.ts';

/** In real time. Without it, a handler in a busy loop would stop the virtual clock forever. */
const TURN_TIMEOUT_MS = 2 * MINUTE;

interface Invocation {
  readonly invocationDepth: number;
  readonly end: (outcome: InvocationResult) => void;
}

/** One execution environment, as a worker thread. It runs one invocation at a time, and is frozen in between. */
export class Sandbox implements RoleSession {
  readonly roleArn: string;
  readonly functionArn: string;
  isStopped = false;
  private readonly worker: Worker;
  private readonly compileCache: CompileCache;
  private readonly logNames: { logGroupName: string; logStreamName: string };
  private invocation?: Invocation;
  private isWorking = false;
  private endTurn?: () => void;
  private cancelWake?: () => void;
  private readonly account: Account;
  readonly fn: LambdaFunction;

  constructor(account: Account, fn: LambdaFunction, settings: ThreadSettings) {
    this.account = account;
    this.fn = fn;
    const accessKey = `SANDBOX${settings.seed}`;
    account.sessions.set(accessKey, this);
    this.compileCache = getCompileCache(dirname(settings.file));
    this.roleArn = fn.Role ?? '';
    this.functionArn = fn.FunctionArn;
    this.logNames = {
      logGroupName: fn.LoggingConfig?.LogGroup ?? `/aws/lambda/${fn.FunctionName}`,
      logStreamName: `[${fn.Version}]${accessKey}`,
    };
    const env = {
      ...fn.Environment?.Variables,
      ...buildLoopbackEnvironment(settings.endpoint, account.names.region, accessKey),
      AWS_LAMBDA_FUNCTION_NAME: fn.FunctionName,
      AWS_LAMBDA_FUNCTION_VERSION: fn.Version,
      AWS_LAMBDA_LOG_GROUP_NAME: this.logNames.logGroupName,
      AWS_LAMBDA_LOG_STREAM_NAME: this.logNames.logStreamName,
    };
    // An empty `execArgv` prevents the thread from inheriting the test runner's loaders.
    this.worker = new Worker(THREAD_FILE, { workerData: settings, env, execArgv: [] })
      .on('message', (message: FromThread) => this.receive(message))
      .on('error', (error) => void this.stop(String(error)))
      .on('exit', () => void this.stop('Runtime exited'));
  }

  get invocationDepth(): number | undefined {
    return this.invocation?.invocationDepth;
  }

  get isIdle(): boolean {
    return !this.isStopped && !this.isWorking && !this.invocation;
  }

  invoke(event: unknown, invocationDepth: number): Promise<InvocationResult> {
    const { clock } = this.account;
    const { FunctionName, FunctionArn, Version, MemorySize, Timeout } = this.fn;
    const context = {
      ...this.logNames,
      functionName: FunctionName,
      functionVersion: Version,
      invokedFunctionArn: FunctionArn,
      memoryLimitInMB: String(MemorySize),
      awsRequestId: randomUUID(),
    };
    return new Promise((resolve) => {
      const cancelTimeout = clock.scheduleTimer(
        Timeout * SECOND,
        () => void this.stop(`Task timed out after ${Timeout} seconds`),
      );
      const end = (outcome: InvocationResult): void => {
        cancelTimeout();
        this.cancelWake?.();
        this.invocation = undefined;
        resolve(outcome);
      };
      this.invocation = { invocationDepth, end };
      this.runTurn({ type: 'invoke', event, context, deadline: clock.now + Timeout * SECOND });
    });
  }

  markStalled(port: number): void {
    this.worker.postMessage({ type: 'stall', port } satisfies ToThread);
  }

  async stop(reason: string): Promise<void> {
    this.isStopped = true;
    this.invocation?.end({ error: reason });
    this.endTurn?.();
    await this.worker.terminate();
  }

  /** Runs the thread until it is waiting only for timers. */
  private runTurn(message: ToThread): void {
    this.isWorking = true;
    this.account.clock.enqueueTurn(async () => {
      if (this.isStopped) return;
      const watchdog = setTimeout(() => void this.stop('The handler never yielded'), TURN_TIMEOUT_MS);
      await new Promise<void>((resolve) => {
        this.endTurn = resolve;
        // Read the cache now, because the previous turn may have filled it.
        const compiled = message.type === 'invoke' ? this.compileCache.data : undefined;
        this.worker.postMessage({ ...message, compiled });
      });
      clearTimeout(watchdog);
    });
  }

  private receive(message: FromThread): void {
    const { clock, journal } = this.account;
    switch (message.type) {
      case 'log':
        journal.logs.push({ at: clock.now, line: message.text.trimEnd(), logGroup: this.logNames.logGroupName });
        break;
      case 'compiled':
        this.compileCache.data = message.data;
        break;
      case 'blocked':
        journal.protocolViolations.push(`Blocked a connection to ${message.address}`);
        break;
      case 'returned':
        this.invocation?.end(message);
        break;
      case 'idle':
        this.isWorking = false;
        this.cancelWake?.();
        if (this.invocation) {
          this.cancelWake = clock.scheduleTimer(message.nextTimerAt - clock.now, () => this.runTurn({ type: 'wake' }));
        }
        this.endTurn?.();
    }
  }
}
