// Formats the main events of a simulated deletion.
import type { DeletionResult, TimelineEntry } from '../../testing/deletion-result.ts';

const WIDTH = 100;
const MARGIN = ' '.repeat(9);

interface LogLine {
  readonly event: string;
  /** Undefined in the safety net's log lines. */
  readonly resource?: string;
  readonly verdict?: string;
  readonly reason?: string;
}

function formatLogLine(message: string): string | undefined {
  const { event, resource, verdict, reason = '' } = JSON.parse(message) as LogLine;
  if (resource && !resource.startsWith('EniJanitor')) return undefined;
  const actor = resource ? 'janitor' : 'safety net';
  if (event === 'done') return `${actor}: deletes an orphaned ENI`;
  if (event !== 'decision' || reason.includes('deleted with this stack') || reason.startsWith('NAT')) return undefined;
  if (verdict === 'wait') return `${actor}: waits for Lambda to release an ENI`;
  return verdict === 'leave' ? `${actor}: skips ${reason}` : undefined;
}

function formatStackEvent(message: string): string | undefined {
  const [, status, logicalId = '', reason] = /^(\w+) (\S+):? ?(.*)$/.exec(message) ?? [];
  if (status === 'DELETE_COMPLETE' && /^Worker[0-9A-F]{8}$/.test(logicalId)) return 'the function is deleted';
  return status === 'DELETE_FAILED' && logicalId !== 'pr-123' ? `${logicalId} fails: ${reason}` : undefined;
}

function formatEntry({ source, message }: TimelineEntry): string | undefined {
  return source === 'handler' ? formatLogLine(message) : formatStackEvent(message);
}

/** A command or URL is not wrapped, so that it can be copied. */
const wrapMessage = (text: string): string[] =>
  text
    .split(/ (?=aws )|(?<= [;.]) /)
    .flatMap((piece) => (piece.startsWith('aws ') ? `  ${piece.slice(0, -2)}` : wrapText(piece)));

function formatLine(seconds: number, text: string): string {
  const time = `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, '0')}`;
  return `${time.padStart(7)}  ${wrapMessage(text).join(`\n${MARGIN}`)}`;
}

export const formatNotification = ({ subject, message }: { subject?: string; message: string }): string[] => [
  `${MARGIN}SNS message: ${subject}`,
  ...message
    .split('\n')
    .flatMap(wrapMessage)
    .map((line) => `${MARGIN}  ${line}`),
];

const wrapText = (text: string): string[] => text.match(new RegExp(`\\S.{0,${WIDTH}}(?= |$)|\\S+`, 'g')) ?? [];

export function formatTimeline({ timeline, status, simulatedSeconds }: DeletionResult): string[] {
  const entriesByText = new Map<string, { seconds: number; count: number }>();
  for (const entry of timeline) {
    const text = formatEntry(entry);
    if (!text) continue;
    const summary = entriesByText.get(text) ?? { seconds: entry.seconds, count: 0 };
    // A repeat after a minute or more comes from the next invocation, and is not counted.
    if (entry.seconds - summary.seconds < 60) summary.count += 1;
    entriesByText.set(text, summary);
  }
  return [
    ...[...entriesByText].map(([text, { seconds, count }]) =>
      formatLine(seconds, count > 1 ? `${text} (x${count})` : text),
    ),
    formatLine(simulatedSeconds, status),
  ];
}
