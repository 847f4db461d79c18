// Follows the status of the stacks in a sweep's plan. A stack that matches only later was not confirmed, and is ignored.
import pMap from 'p-map';
import { ignoreNonRetryableError } from '../../../core/model/api-error.ts';
import type { EventRecord, StackRecord } from '../../../core/model/stack-records.ts';
import { hasDeletionStarted, isDeleted, SWEEPABLE_STATUSES } from '../../../core/stack/status.ts';
import type { Session } from '../../aws/session.ts';

const EVENT_READ_CONCURRENCY = 8;

export class StackTracker {
  /** By stack ID. */
  readonly stacks = new Map<string, StackRecord>();
  /** How many status changes it has seen. */
  changeCount = 0;
  /** The stacks whose deletion or update cleanup has ended, so that nothing in them is pending deletion any more. */
  private readonly finishedIds = new Set<string>();
  /** A stack that the user named while it was healthy stays in scope through an update. */
  private readonly healthyIds = new Set<string>();
  /** For each retried stack, the event that ended its previous attempt. */
  private readonly previousEvents = new Map<string, EventRecord | undefined>();
  private isFirstRefresh = true;
  private readonly api: Session['stacks'];
  private listStacks = (): Promise<readonly StackRecord[]> => Promise.resolve([]);

  constructor(api: Session['stacks']) {
    this.api = api;
  }

  /** @param listStacks Polls all the stacks together, so that following many of them does not use up the API's rate. */
  track(stacks: readonly StackRecord[], listStacks: StackTracker['listStacks']): void {
    this.listStacks = listStacks;
    for (const stack of stacks) {
      this.stacks.set(stack.id, stack);
      if (isDeleted(stack)) this.finishedIds.add(stack.id);
      if (!SWEEPABLE_STATUSES.includes(stack.status)) this.healthyIds.add(stack.id);
    }
  }

  get activeStacks(): StackRecord[] {
    return [...this.stacks.values()].filter(({ id }) => !this.finishedIds.has(id));
  }

  isFinished(stackId: string): boolean {
    return this.finishedIds.has(stackId);
  }

  wasRetried(stackId: string): boolean {
    return this.previousEvents.has(stackId);
  }

  recordRetry(stack: StackRecord, previousEvent: EventRecord | undefined): void {
    this.previousEvents.set(stack.id, previousEvent);
    this.stacks.set(stack.id, { ...stack, status: 'DELETE_IN_PROGRESS' });
  }

  /** Returns the stacks that are still active. */
  async refresh(): Promise<StackRecord[]> {
    if (!this.isFirstRefresh && this.activeStacks.length > 0) {
      const listed = new Map((await this.listStacks()).map((stack) => [stack.id, stack]));
      const refreshStack = (known: StackRecord): Promise<void> => this.refreshStack(known, listed.get(known.id));
      await pMap(this.activeStacks, refreshStack, { concurrency: EVENT_READ_CONCURRENCY });
    }
    this.isFirstRefresh = false;
    return this.activeStacks;
  }

  private async refreshStack(known: StackRecord, listed: StackRecord | undefined): Promise<void> {
    const { id } = known;
    const status = listed?.status === known.status ? known.status : await this.readStatus(known, listed);
    this.stacks.set(id, { ...(listed ?? known), status });
    if (status === known.status) return;
    this.changeCount += 1;
    const isOver = !this.healthyIds.has(id) || hasDeletionStarted({ status });
    if (isOver && !SWEEPABLE_STATUSES.includes(status)) this.finishedIds.add(id);
  }

  /** ListStacks and DescribeStacks are eventually consistent, so the stack's latest event decides. */
  private async readStatus({ id, status }: StackRecord, listed: StackRecord | undefined): Promise<string> {
    const event = await ignoreNonRetryableError(this.api.getLatestStackEvent(id));
    if (!event) return (listed ?? (await this.api.describeStack(id))).status;
    // The events lag too: the end of the previous attempt is not the end of ours.
    return event.eventId === this.previousEvents.get(id)?.eventId ? status : event.status;
  }
}
