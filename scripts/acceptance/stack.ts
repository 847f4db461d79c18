// One stack of a run.
import { paginateDescribeStackEvents } from '@aws-sdk/client-cloudformation';
import type { CreateStackInput, Stack } from '@aws-sdk/client-cloudformation';
import { MINUTE, SECOND } from './connection.ts';
import type { Connection } from './connection.ts';
import type { Evidence, StackEvent } from './evidence.ts';
import { RUN_TAG, buildRunName, buildStackName } from './names.ts';
import { synthesize } from './templates.ts';
import type { StackBuilder, Uploads } from './templates.ts';

/** Longer than a function's ENI wait plus the three attempts of an update cleanup. */
const OPERATION_TIMEOUT_MS = 120 * MINUTE;
/** For this long after an operation is requested, the previous status is treated as stale. */
const MAX_STATUS_LAG_MS = 2 * MINUTE;

type Values = Record<string, string | undefined>;

/** A template that is in the run's bucket. */
interface Uploaded {
  readonly key: string;
  readonly parameters: Values;
}

const asParameters = (values: Values): CreateStackInput['Parameters'] =>
  Object.entries(values).map(([ParameterKey, ParameterValue]) => ({ ParameterKey, ParameterValue }));

export interface Run {
  readonly aws: Connection;
  readonly accountId: string;
  readonly id: string;
  readonly evidence: Evidence;
  /** By object key, so that each file is uploaded once. */
  readonly uploads: Map<string, Promise<unknown>>;
  /** Aborted by Ctrl-C. */
  readonly signal: AbortSignal;
  readonly log: (line: string) => void;
}

/** Polls `predicate` every 10 seconds. Returns whether it became true within `timeoutMs`. */
export async function waitUntil(
  { aws, signal }: Run,
  timeoutMs: number,
  predicate: () => Promise<boolean>,
): Promise<boolean> {
  for (const deadline = aws.now() + timeoutMs; aws.now() < deadline; await aws.sleep(10 * SECOND)) {
    signal.throwIfAborted();
    if (await predicate()) return true;
  }
  return false;
}

export async function upload({ aws, id, accountId, uploads }: Run, files: Uploads): Promise<void> {
  for (const [Key, Body] of Object.entries(files)) {
    const sent =
      uploads.get(Key) ?? aws.s3.putObject({ Bucket: buildRunName(id), ExpectedBucketOwner: accountId, Key, Body });
    uploads.set(Key, sent);
    await sent;
  }
}

export class RunStack {
  /** The final status of each operation. */
  readonly statuses: string[] = [];
  /** The stack ID, which, unlike the name, also identifies a deleted stack. */
  id?: string;
  outputs: Values = {};
  private readonly run: Run;
  readonly name: string;
  readonly parameterValues: Values;

  /** Each template receives those of `parameterValues` that it declares. */
  constructor(run: Run, name: string, parameterValues: Values = {}) {
    this.run = run;
    this.name = name;
    this.parameterValues = parameterValues;
  }

  /** Returns the terminal status, as `update` and `delete` do. */
  async create(build: StackBuilder | Uploaded): Promise<string> {
    const { aws, id } = this.run;
    const input = {
      ...(await this.prepare(build)),
      StackName: buildStackName(id, this.name),
      Tags: [{ Key: RUN_TAG, Value: id }],
    };
    this.id = (await aws.cloudFormation.createStack(input)).StackId;
    return this.wait('creating');
  }

  /** Throws unless the stack reaches CREATE_COMPLETE. */
  async createOrThrow(build: StackBuilder | Uploaded): Promise<void> {
    const status = await this.create(build);
    if (status === 'CREATE_COMPLETE') return;
    const failure = (await this.listEvents()).find((event) => event.status === 'CREATE_FAILED');
    throw new Error(`The stack ${this.name} is ${status}. ${failure?.logicalId}: ${failure?.reason}`);
  }

  /** `onInProgress` is called once the stack's status shows that the operation has started. */
  async update(build: StackBuilder, onInProgress?: () => Promise<void>): Promise<string> {
    await this.run.aws.cloudFormation.updateStack({ ...(await this.prepare(build)), StackName: this.id });
    return this.wait('updating', onInProgress);
  }

  async delete({
    express = false,
    onInProgress,
  }: { express?: boolean; onInProgress?: () => Promise<void> } = {}): Promise<string> {
    this.run.signal.throwIfAborted();
    await this.run.aws.cloudFormation.deleteStack({
      StackName: this.id,
      DeploymentConfig: express ? { Mode: 'EXPRESS' } : undefined,
    });
    return this.wait('deleting', onInProgress);
  }

  /** Returns `undefined` for a new stack that DescribeStacks does not return yet. */
  async describe(): Promise<Stack | undefined> {
    try {
      return (await this.run.aws.cloudFormation.describeStacks({ StackName: this.id })).Stacks?.[0];
    } catch (error) {
      if ((error as Error).name === 'ValidationError') return undefined;
      throw error;
    }
  }

  /** Returns the stack's events, oldest first, and stores them in the evidence. */
  async listEvents(): Promise<StackEvent[]> {
    const events: StackEvent[] = [];
    for await (const page of paginateDescribeStackEvents(
      { client: this.run.aws.cloudFormation },
      { StackName: this.id },
    )) {
      for (const event of page.StackEvents ?? []) {
        const { LogicalResourceId: logicalId = '', ResourceType: type = '', ResourceStatus: status = '' } = event;
        const { PhysicalResourceId: physicalId, ResourceStatusReason: reason } = event;
        events.unshift({ at: Number(event.Timestamp), logicalId, physicalId, type, status, reason });
      }
    }
    return (this.run.evidence.events[this.name] = events);
  }

  private async prepare(build: StackBuilder | Uploaded): Promise<Omit<CreateStackInput, 'StackName'>> {
    const template = typeof build === 'function' ? await this.synthesizeInput(build) : this.fromBucket(build);
    this.run.signal.throwIfAborted();
    return { ...template, Capabilities: ['CAPABILITY_IAM'] };
  }

  private async synthesizeInput(build: StackBuilder): Promise<Partial<CreateStackInput>> {
    const { body, uploads } = synthesize(this.run.id, this.name, build);
    await upload(this.run, uploads);
    const declared = Object.keys((JSON.parse(body) as { Parameters?: object }).Parameters ?? {});
    const values = Object.fromEntries(declared.map((name) => [name, this.parameterValues[name]]));
    return { TemplateBody: body, Parameters: asParameters(values) };
  }

  private fromBucket({ key, parameters }: Uploaded): Partial<CreateStackInput> {
    return { TemplateURL: `${this.parameterValues.BucketUrl}/${key}`, Parameters: asParameters(parameters) };
  }

  private async wait(operation: string, onInProgress?: () => Promise<void>): Promise<string> {
    const { log } = this.run;
    log(`${this.name}: ${operation}`);
    await this.waitForStatusChange();
    let stack: Stack;
    try {
      await onInProgress?.();
      stack = await this.waitForTerminalStatus();
    } finally {
      await this.listEvents();
    }
    const status = String(stack.StackStatus);
    this.outputs = Object.fromEntries(
      (stack.Outputs ?? []).map(({ OutputKey = '', OutputValue }) => [OutputKey, OutputValue]),
    );
    this.statuses.push(status);
    log(`${this.name}: ${status}`);
    return status;
  }

  private hasPreviousStatus(stack?: Stack): boolean {
    return !stack || stack.StackStatus === this.statuses.at(-1);
  }

  /** Ignores Ctrl-C, because the cleanup cannot find a new stack until DescribeStacks returns it. */
  private async waitForStatusChange(): Promise<void> {
    const { aws, evidence } = this.run;
    const requestedAt = aws.now();
    let staleForMs = 0;
    while (staleForMs < MAX_STATUS_LAG_MS && this.hasPreviousStatus(await this.describe())) {
      staleForMs = Math.max(1, aws.now() - requestedAt);
      await aws.sleep(3 * SECOND);
    }
    evidence.lags.push({ stack: this.name, earlier: this.statuses.at(-1) ?? 'not found', staleForMs });
  }

  /** The SDK's waiters are unsuitable: they accept a stale status, and reject during a rollback. */
  private async waitForTerminalStatus(): Promise<Stack> {
    const { aws, signal } = this.run;
    const startedAt = aws.now();
    for (let waited = 0; waited < OPERATION_TIMEOUT_MS; waited = aws.now() - startedAt) {
      signal.throwIfAborted();
      const stack = await this.describe();
      // A stale read may follow a fresh one.
      const mayBeStale = waited < MAX_STATUS_LAG_MS && this.hasPreviousStatus(stack);
      if (stack && !mayBeStale && !stack.StackStatus?.endsWith('_IN_PROGRESS')) return stack;
      await aws.sleep((waited < MINUTE ? 10 : 30) * SECOND);
    }
    throw new Error(`The stack ${this.name} was still in progress after ${OPERATION_TIMEOUT_MS / MINUTE} minutes.`);
  }
}
