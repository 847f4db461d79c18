// The messages between the simulator and an execution environment's thread.

export interface ThreadSettings {
  /** The virtual clock's shared memory. */
  readonly time: Float64Array;
  readonly endpoint: string;
  /** The path of the handler's module. */
  readonly file: string;
  readonly exportName: string;
  readonly seed: number;
}

/** V8 code caches, by script name in the handler's directory. */
export type Compiled = Record<string, Uint8Array>;

/** An invocation's error message or return value. */
export interface InvocationResult {
  readonly error?: string;
  readonly value?: unknown;
}

export type ToThread =
  | { type: 'invoke'; event: unknown; context: Record<string, string>; deadline: number; compiled?: Compiled }
  | { type: 'wake' }
  | { type: 'stall'; port: number };

export type FromThread =
  | { type: 'log'; text: string }
  | { type: 'compiled'; data: Compiled }
  | { type: 'blocked'; address: string }
  | ({ type: 'returned' } & InvocationResult)
  | { type: 'idle'; nextTimerAt: number };
