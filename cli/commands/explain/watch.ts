// `explain --watch`: follows a running deletion until it ends. It changes nothing.
import { groupByOwner } from '../../../core/explain/grouping.ts';
import { isTransientError } from '../../../core/model/api-error.ts';
import type { StackRecord } from '../../../core/model/stack-records.ts';
import { hasDeletionStarted, isStackDeleting, isUpdateCleanup } from '../../../core/stack/status.ts';
import { systemClock } from '../../../core/util/system-clock.ts';
import { formatTruncatedList } from '../../../core/util/text.ts';
import { MINUTE, SECOND } from '../../../core/util/time.ts';
import type { Authentication } from '../../aws/authentication.ts';
import { SILENT_LOGGER } from '../../aws/debug.ts';
import { openSession } from '../../aws/session.ts';
import type { Session } from '../../aws/session.ts';
import { formatResource } from '../../blockers/stack/rule.ts';
import { Progress } from '../../progress.ts';
import { readReport } from '../../read-report.ts';
import { formatAge, formatTime, getStuckSince } from '../../report/age.ts';
import { createParagraphs } from '../../report/blocks.ts';
import { needsManualAction, selectFindingsAbout } from '../../report/report.ts';
import type { Report } from '../../report/report.ts';
import { describeWait, selectDeletingResources } from '../../report/wait.ts';
import { describeTargetStack, resolveTarget } from '../../target/resolve.ts';

const STATUS_INTERVAL_MS = 5 * SECOND;
const MIN_REPORT_INTERVAL_MS = 30 * SECOND;
/** The delay that each API call of a report adds before the next one. With the status calls, at most 0.7 calls per second. */
const DELAY_PER_CALL_MS = 2 * SECOND;
/** How long transient errors may last before the command fails. */
const OUTAGE_TIMEOUT_MS = 5 * MINUTE;
const MAX_LINES_PER_CHANGE = 10;

/** A blocker or a deleting resource, with the lines to print when it appears and when it disappears. */
interface WatchedItem {
  readonly startLine: string;
  readonly formatEndLine: (report: Report) => string;
}

const isRunning = (stack: StackRecord): boolean => isStackDeleting(stack) || isUpdateCleanup(stack);

/** Keyed by what stays the same while the item lasts. */
function listItems({ resolved, findings }: Report, now: number): Map<string, WatchedItem> {
  const { resources = [], record, summary } = resolved?.stack ?? {};
  const items = new Map<string, WatchedItem>();
  for (const resource of selectDeletingResources(resources)) {
    const { stackId, physicalId, at } = resource;
    items.set(`${stackId} ${physicalId}`, {
      startLine: `Deleting ${formatResource(resource)}, for ${formatAge(now - at)} so far`,
      formatEndLine(report) {
        const latest = report.resolved?.stack?.resources.find((candidate) => candidate.physicalId === physicalId);
        return `${resource.logicalId}: ${latest?.status ?? 'no longer listed'}`;
      },
    });
  }
  for (const { first, blockedResourceIds } of groupByOwner(findings)) {
    // The summary of a finding about a stack resource contains its age.
    const isAboutStack = blockedResourceIds.includes(record?.name ?? '');
    const blocked = formatTruncatedList(
      blockedResourceIds.map((id) => summary?.resources.formatResourceId(id) ?? id),
      2,
    );
    const action = needsManualAction(first)
      ? ' (needs manual action)'
      : first.disposition === 'delete'
        ? ' (sweep deletes it)'
        : '';
    items.set(`${first.disposition} ${isAboutStack ? first.id : first.summary}`, {
      startLine: `${blocked ? `${blocked} is blocked by` : 'Found'} ${first.summary}${action}`,
      formatEndLine: () => `No longer reported: ${first.summary}`,
    });
  }
  return items;
}

export class StackWatcher {
  private readonly progress = new Progress(process.stderr);
  private readonly session: Session;
  private callCount = 0;
  private nextReportAt = 0;
  private report?: Report;
  private items = new Map<string, WatchedItem>();

  constructor(authentication: Authentication) {
    const { connection } = authentication;
    const logger = connection.logger ?? SILENT_LOGGER;
    // The SDK logs each call once, as `info` or as `error`.
    const countCalls = (level: 'info' | 'error') => (entry: object) => {
      this.callCount++;
      logger[level](entry);
    };
    this.session = openSession({
      ...authentication,
      connection: { ...connection, logger: { ...logger, info: countCalls('info'), error: countCalls('error') } },
    });
  }

  /** Returns the report on the stack after its deletion has ended. */
  async watch(nameOrId: string): Promise<Report> {
    const described = await describeTargetStack(nameOrId, this.session);
    // DescribeStacks may not show a deletion that has just started, so the stack's latest event decides.
    const event = await this.session.stacks.getLatestStackEvent(described.id);
    const initial = { ...described, status: event?.status ?? described.status };
    if (!isRunning(initial)) {
      return { ...(await this.readReport(initial)), warning: 'No deletion is running, so there is nothing to watch.' };
    }
    this.writeChanges([`Watching stack ${initial.name} (${initial.status}). Ctrl-C stops watching, not the deletion.`]);
    const stack = await this.followDeletion(initial).finally(() => this.progress.writeLines());
    const report = await this.readReport(stack);
    if (hasDeletionStarted(stack)) return report;
    // After an update cleanup the stack is healthy, so only what the cleanup abandoned is still a problem.
    return { ...report, findings: selectFindingsAbout(report.resolved?.stack?.abandoned ?? [], report.findings) };
  }

  private async followDeletion(initial: StackRecord): Promise<StackRecord> {
    let stack = initial;
    let lastSuccessAt = systemClock.now();
    while (isRunning(stack)) {
      try {
        if (systemClock.now() >= this.nextReportAt) await this.refreshReport(stack);
        await this.showWait(stack);
        stack = await this.readStatus(stack);
        lastSuccessAt = systemClock.now();
      } catch (error) {
        if (!isTransientError(error) || systemClock.now() - lastSuccessAt > OUTAGE_TIMEOUT_MS) throw error;
        await systemClock.sleep(STATUS_INTERVAL_MS);
      }
    }
    return stack;
  }

  private async readStatus(stack: StackRecord): Promise<StackRecord> {
    const event = await this.session.stacks.getLatestStackEvent(stack.id);
    return { ...stack, status: event?.status ?? stack.status };
  }

  private async readReport({ id, status }: StackRecord): Promise<Report> {
    return readReport(await resolveTarget({ ids: { stack: [id] } }, this.session, { status }), this.session);
  }

  private async refreshReport(stack: StackRecord): Promise<void> {
    const callsBefore = this.callCount;
    const report = await this.readReport(stack).finally(() => {
      const delayMs = Math.max(MIN_REPORT_INTERVAL_MS, (this.callCount - callsBefore) * DELAY_PER_CALL_MS);
      this.nextReportAt = systemClock.now() + delayMs;
    });
    const [previous, items] = [this.items, listItems(report, systemClock.now())];
    this.writeChanges([
      ...[...previous].flatMap(([key, item]) => (items.has(key) ? [] : item.formatEndLine(report))),
      ...[...items].flatMap(([key, item]) => (previous.has(key) ? [] : item.startLine)),
    ]);
    this.report = report;
    this.items = items;
  }

  private writeChanges(lines: readonly string[]): void {
    const omittedCount = lines.length - MAX_LINES_PER_CHANGE;
    const shown = [...lines.slice(0, MAX_LINES_PER_CHANGE), ...(omittedCount > 0 ? [`and ${omittedCount} more`] : [])];
    const time = formatTime(systemClock.now()).slice(11);
    this.progress.writeBlocks(createParagraphs(...shown.map((line) => `${time} ${line}`)));
  }

  /** Updates a terminal's status line every second, until the next status call is due. */
  private async showWait(stack: StackRecord): Promise<void> {
    const { findings = [], resolved } = this.report ?? {};
    const wait = describeWait(findings, resolved?.stack?.resources) ?? {
      subject: 'CloudFormation',
      key: stack.id,
      startedAt: getStuckSince(stack),
    };
    for (let waitedMs = 0; waitedMs < STATUS_INTERVAL_MS; waitedMs += SECOND) {
      if (process.stderr.isTTY) this.progress.showWait(wait);
      await systemClock.sleep(SECOND);
    }
  }
}
