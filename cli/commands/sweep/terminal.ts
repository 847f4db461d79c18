// How `sweep` interacts with the user: the confirmation prompt, progress on standard error, and Ctrl-C.
import { createInterface } from 'node:readline/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Mutation } from '../../../core/model/decision.ts';
import type { Finding } from '../../../core/model/finding.ts';
import type { ReconcileEvent } from '../../../core/reconcile/reconciler.ts';
import { systemClock } from '../../../core/util/system-clock.ts';
import { formatCount, formatTruncatedList } from '../../../core/util/text.ts';
import { formatDuration, SECOND } from '../../../core/util/time.ts';
import type { Clock } from '../../../core/util/time.ts';
import { UsageError } from '../../errors.ts';
import { Progress } from '../../progress.ts';
import type { Wait } from '../../report/wait.ts';

const INTERRUPT_GRACE_PERIOD_MS = 3 * SECOND;

/** After Ctrl-C no further mutation starts, those in flight get a moment to finish, and the run reports what it did. */
export class Interruption {
  private readonly controller = new AbortController();
  private readonly abandoned = Promise.withResolvers<never>();
  readonly signal = this.controller.signal;
  /** Its `sleep` ends early on an interruption. */
  readonly clock: Clock = {
    ...systemClock,
    sleep: (ms) => sleep(Math.max(0, ms), undefined, { signal: this.signal }).catch(() => undefined),
  };

  constructor() {
    // Only the first signal is caught, so a second Ctrl-C ends the process at once.
    for (const name of ['SIGINT', 'SIGTERM']) process.once(name, this.interrupt);
  }

  readonly interrupt = (): void => {
    this.abort();
    setTimeout(() => {
      this.abandoned.reject(this.signal.reason);
      // A call that hangs must not keep the process alive once the report is printed.
      setTimeout(() => process.exit(), SECOND).unref();
    }, INTERRUPT_GRACE_PERIOD_MS).unref();
  };

  abort(): void {
    this.controller.abort(new Error('Interrupted: nothing more was changed.'));
  }

  /** Rejects soon after an interruption, even if `work` hangs on a call. */
  race<T>(work: Promise<T>): Promise<T> {
    return Promise.race([work, this.abandoned.promise]);
  }
}

export function assertCanPrompt(): void {
  if (process.stdin.isTTY && process.stderr.isTTY) return;
  throw new UsageError('Nothing was changed: there is no terminal to ask in, so pass --yes.');
}

/** Throws unless the user answers yes. */
export async function promptForConfirmation(question: string, { signal, interrupt }: Interruption): Promise<void> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  terminal.once('SIGINT', interrupt);
  // Ctrl-D closes the prompt with no input.
  const closed = new Promise<string>((resolve) => terminal.once('close', () => resolve('')));
  const input = await Promise.race([terminal.question(`${question} [y/N] `, { signal }).catch(() => ''), closed]);
  terminal.close();
  signal.throwIfAborted();
  if (!/^y(es)?$/i.test(input.trim())) throw new UsageError('Nothing was changed.');
}

const PAST_TENSE: Record<Mutation['action'], string> = {
  'delete-interface': 'Deleted',
  'delete-group': 'Deleted',
  'delete-endpoint': 'Deleted',
  'detach-interface': 'Detached',
  'revoke-rule': 'Revoked',
  'withdraw-endpoint': 'Removed the subnets from',
};

export interface SweepStatus {
  readonly orphans: readonly Finding[];
  /** What the sweep is waiting for, apart from the orphans' grace period. */
  readonly wait?: Wait;
  /** Until the next mutation is due. */
  readonly gracePeriodLeftMs: number;
  /** Until `--wait` ends. */
  readonly waitLeftMs: number;
  /** The stack deletions that the sweep is following. */
  readonly runningStackCount: number;
}

export class SweepProgress extends Progress {
  readonly deletedIds: string[] = [];

  readonly recordEvent = (event: ReconcileEvent): void => {
    if (event.event === 'error') this.writeLines(`${event.mutation.id}: ${event.error.message}`);
    if (event.event !== 'done') return;
    const { action, id } = event.mutation;
    if (action !== 'detach-interface' && action !== 'withdraw-endpoint') this.deletedIds.push(id);
    this.writeLines(`${PAST_TENSE[action]} ${id}`);
  };

  showSweepStatus({ orphans, wait, gracePeriodLeftMs, waitLeftMs, runningStackCount }: SweepStatus): void {
    const limit = waitLeftMs > 0 ? ` (${formatDuration(waitLeftMs)} left)` : '';
    if (orphans.length > 0) {
      const ids = formatTruncatedList(
        orphans.map(({ id }) => id),
        1,
      );
      const secondsLeft = Math.max(0, Math.ceil(gracePeriodLeftMs / SECOND));
      this.updateStatus(`Confirming that nothing uses ${ids}: ${secondsLeft} s left`, ids);
    } else if (wait) {
      this.showWait(wait, limit);
    } else if (runningStackCount > 0) {
      const subject = `the deletion of ${formatCount(runningStackCount, 'stack')}`;
      this.showWait({ subject, key: subject }, limit);
    }
  }
}
