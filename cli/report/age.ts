// How long a stack has been stuck. No I/O.
import type { StackRecord } from '../../core/model/stack-records.ts';
import { isDeletionFailed, isStackDeleting, isUpdateCleanup } from '../../core/stack/status.ts';
import { formatDuration, MINUTE } from '../../core/util/time.ts';

/** A deletion that has taken longer needs manual action. */
export const STUCK_THRESHOLD_MS = 30 * MINUTE;

const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

/** When the operation started that is deleting resources or has failed. Returns `undefined` for any other stack. */
export function getStuckSince(stack: StackRecord): number | undefined {
  if (isStackDeleting(stack) || isDeletionFailed(stack)) return stack.deletedAt;
  return isUpdateCleanup(stack) || stack.status.endsWith('_FAILED') ? (stack.updatedAt ?? stack.createdAt) : undefined;
}

export function formatAge(ms: number): string {
  if (ms >= 2 * DAY) return `${Math.floor(ms / DAY)} days`;
  if (ms >= 2 * HOUR) return `${Math.floor(ms / HOUR)} h ${Math.floor((ms % HOUR) / MINUTE)} min`;
  return formatDuration(Math.max(0, ms));
}

/** In one unit, for a table. */
export function formatShortAge(ms: number): string {
  if (ms >= 2 * DAY) return `${Math.floor(ms / DAY)}d`;
  return ms >= 2 * HOUR ? `${Math.floor(ms / HOUR)}h` : `${Math.max(0, Math.floor(ms / MINUTE))}m`;
}

export const formatTime = (at: number): string => `${new Date(at).toISOString().slice(0, 19)}Z`;
