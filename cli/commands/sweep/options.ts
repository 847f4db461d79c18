// Parses and validates the options of `sweep`.
import { OPT_INS } from '../../../core/contract.ts';
import type { OptIn } from '../../../core/contract.ts';
import { isNamePattern } from '../../../core/model/name-pattern.ts';
import type { StackRecord } from '../../../core/model/stack-records.ts';
import { hasDeletionStarted, isDeleted, isDeletionFailed, isStackDeleting } from '../../../core/stack/status.ts';
import { parseDuration } from '../../../core/util/time.ts';
import { UsageError } from '../../errors.ts';
import { formatOptInName } from '../../report/next-steps.ts';
import { readTarget } from '../../target/options.ts';
import type { Target, TargetOptions } from '../../target/options.ts';

export interface SweepOptions extends TargetOptions {
  readonly stacks?: string;
  readonly yes?: boolean;
  readonly dryRun?: boolean;
  readonly wait?: string;
  readonly also?: string[];
  readonly retryDelete?: boolean;
  readonly roleArn?: string;
}

/** Exactly one of `target` and `pattern` is set. */
export interface ParsedSweepOptions {
  readonly target?: Target;
  readonly pattern?: string;
  readonly isConfirmed: boolean;
  readonly isDryRun: boolean;
  readonly waitMs: number;
  readonly enabledOptIns: ReadonlySet<OptIn>;
  readonly retryDelete: boolean;
  readonly roleArn?: string;
}

const ROLE_ARN = /^arn:[a-z-]+:iam::\d{12}:role\/[\w+=,.@/-]+$/;

const quote = (input: string): string => `'${input.slice(0, 80)}'`;

function parseOptIn(name: string): OptIn {
  const optIn = OPT_INS.find((known) => formatOptInName(known) === formatOptInName(name));
  if (optIn) return optIn;
  throw new UsageError(`--also takes ${OPT_INS.map(formatOptInName).join(', ')}, and not ${quote(name)}.`);
}

/** Makes no API call. */
export function parseSweepOptions(options: SweepOptions): ParsedSweepOptions {
  const {
    yes = false,
    dryRun = false,
    wait = '0s',
    also = [],
    retryDelete = false,
    roleArn,
    stacks: pattern,
  } = options;
  const named = readTarget(options, '--stacks', pattern);
  const target = named && { ...named, mayBeStale: named.ids.interface !== undefined };
  if (pattern !== undefined && !isNamePattern(pattern)) {
    throw new UsageError(
      `${quote(pattern)} is not a pattern of stack names, which looks like 'pr-*' and has only * and ? as wildcards.`,
    );
  }
  if (also.length > 0 && target?.ids.interface) {
    throw new UsageError('--also is for a network that is being deleted, and not for --interface.');
  }
  const waitMs = parseDuration(wait);
  if (waitMs === undefined) throw new UsageError(`--wait takes a time such as 30s, 20m or 1h, and not ${quote(wait)}.`);
  if (retryDelete && target && !target.ids.stack) throw new UsageError('--retry-delete needs --stack or --stacks.');
  if (roleArn !== undefined && !retryDelete) throw new UsageError('--role-arn needs --retry-delete.');
  if (roleArn !== undefined && !ROLE_ARN.test(roleArn)) {
    throw new UsageError(
      `${quote(roleArn)} is not a role's ARN, which looks like arn:aws:iam::111122223333:role/deploy.`,
    );
  }
  const enabledOptIns = new Set(also.map(parseOptIn));
  return { target, pattern, isConfirmed: yes, isDryRun: dryRun, waitMs, enabledOptIns, retryDelete, roleArn };
}

/** The user's word is enough that a VPC, subnet or security group is being deleted. A stack's status must show it. */
export function validateStackStatus({ retryDelete, enabledOptIns }: ParsedSweepOptions, stack: StackRecord): void {
  const requirement = `is only for a stack that is being deleted or has failed to be, and ${stack.name} is ${stack.status}.`;
  if (retryDelete && !isStackDeleting(stack) && !isDeletionFailed(stack) && !isDeleted(stack)) {
    throw new UsageError(`--retry-delete ${requirement}`);
  }
  if (enabledOptIns.size > 0 && !hasDeletionStarted(stack)) throw new UsageError(`--also ${requirement}`);
}
