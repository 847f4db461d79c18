// Builds a run's SNS messages. No state is needed, because each message is due at one time, which is in one run's window.
import type { Notification } from '../../core/model/ports.ts';
import type { StackRecord } from '../../core/model/stack-records.ts';
import { SAFETY_NET_PERIOD_MS } from '../../core/model/timing.ts';
import { parseStackEnvironment } from '../../core/stack/summary.ts';
import { formatCount } from '../../core/util/text.ts';
import { MINUTE } from '../../core/util/time.ts';
import type { BlockedStack } from './blocked-stacks.ts';

const DAY_MS = 24 * 60 * MINUTE;
/** 09:00 UTC. */
const DIGEST_TIME_OF_DAY_MS = 9 * 60 * MINUTE;
/** An entry is under 2 KB, and SNS accepts 256 KB. */
const MAX_DIGEST_ENTRIES = 100;
/** SNS rejects a subject of 100 characters, and a stack name can have 128. */
const MAX_SUBJECT_NAME_LENGTH = 55;
const CONSOLE_DOMAINS: Record<string, string> = {
  aws: 'console.aws.amazon.com',
  'aws-cn': 'console.amazonaws.cn',
  'aws-us-gov': 'console.amazonaws-us-gov.com',
};

/** The times after `start`, up to and including `end`. */
export interface RunWindow {
  readonly start: number;
  readonly end: number;
}

/** `scheduledAt` is the time in the EventBridge event, so consecutive windows meet even if a run starts late. */
export const getRunWindow = (scheduledAt: number): RunWindow => ({
  start: scheduledAt - SAFETY_NET_PERIOD_MS,
  end: scheduledAt,
});

function isDigestDue({ start, end }: RunWindow): boolean {
  const getDay = (time: number): number => Math.floor((time - DIGEST_TIME_OF_DAY_MS) / DAY_MS);
  return getDay(start) < getDay(end);
}

function formatEnvironment(stack: StackRecord): string[] {
  const { accountId, region } = parseStackEnvironment(stack);
  return [`Account: ${accountId}`, `Region: ${region}`];
}

function formatStack({ stack, reason }: BlockedStack): string[] {
  const { partition, region } = parseStackEnvironment(stack);
  const domain = CONSOLE_DOMAINS[partition];
  const path = `cloudformation/home?region=${region}#/stacks/events?stackId=${encodeURIComponent(stack.id)}`;
  return [
    `Stack: ${stack.name} (${stack.status})`,
    `Problem: ${reason}`,
    `Investigate: eni-janitor explain --stack ${stack.name} --region ${region}`,
    domain ? `Console: https://${domain}/${path}` : `Stack ID: ${stack.id}`,
  ];
}

/** Returns `undefined` unless the stack's notification is due in `window`. */
export function buildStackNotification(blocked: BlockedStack, { start, end }: RunWindow): Notification | undefined {
  if (blocked.notifyAt <= start || blocked.notifyAt > end) return undefined;
  const { name } = blocked.stack;
  const shortName = name.length > MAX_SUBJECT_NAME_LENGTH ? `${name.slice(0, MAX_SUBJECT_NAME_LENGTH)}...` : name;
  return {
    subject: `eni-janitor: stack ${shortName} needs manual action`,
    message: [...formatEnvironment(blocked.stack), ...formatStack(blocked)].join('\n'),
  };
}

/** Returns `undefined` unless the digest is due in `window` and a stack was already blocked before it. */
export function buildDigest(
  blockedStacks: readonly BlockedStack[],
  uncheckedCount: number,
  window: RunWindow,
): Notification | undefined {
  const listed = blockedStacks
    .filter(({ notifyAt }) => notifyAt <= window.start)
    .sort((left, right) => right.notifyAt - left.notifyAt);
  if (!listed[0] || !isDigestDue(window)) return undefined;
  const { accountId, region } = parseStackEnvironment(listed[0].stack);
  const omittedCount = listed.length - MAX_DIGEST_ENTRIES;
  const sections = [
    formatEnvironment(listed[0].stack).join('\n'),
    ...listed.slice(0, MAX_DIGEST_ENTRIES).map((blocked) => formatStack(blocked).join('\n')),
    omittedCount > 0 &&
      `Not shown: ${formatCount(omittedCount, 'older stack')}. Run eni-janitor scan --region ${region}`,
    uncheckedCount > 0 && `Not checked in this run: ${formatCount(uncheckedCount, 'stack')}.`,
  ];
  return {
    subject: `eni-janitor: ${formatCount(listed.length, 'stack')} still blocked in ${accountId} ${region}`,
    message: sections.filter(Boolean).join('\n\n'),
  };
}
