// One acceptance run: verifies the account, runs the cases concurrently, cleans up, and writes the report.
import { randomBytes } from 'node:crypto';
import manifest from '../../package.json' with { type: 'json' };
import type { Case } from './cases.ts';
import { cleanUp } from './cleanup.ts';
import { MINUTE, SECOND } from './connection.ts';
import type { Connection } from './connection.ts';
import { formatDuration, createEmptyEvidence, countRemoved } from './evidence.ts';
import { ASSUMPTIONS } from './assumptions.ts';
import { EniMonitor } from './eni-monitor.ts';
import { buildRunName, SHARED_STACK } from './names.ts';
import { formatReport } from './report.ts';
import { RunStack } from './stack.ts';
import type { Run } from './stack.ts';
import { readSummaries, waitUntilLogged } from './probes.ts';
import { buildSharedStack } from './templates.ts';

export const EXIT = { asExpected: 0, failed: 1, usageError: 2, refuted: 3 };
const START_DELAY_MS = 10 * SECOND;
const MAX_LOG_DELAY_MS = 2 * MINUTE;

export interface Settings {
  readonly accountId: string;
  readonly cases: Case[];
  readonly signal: AbortSignal;
  readonly print: (line: string) => void;
  readonly save: (report: string) => void;
}

/** Thrown before the run has created any resource. */
export class UsageError extends Error {}

async function requireAccount({ sts }: Connection, accountId: string): Promise<void> {
  const { Account } = await sts.getCallerIdentity({});
  if (Account !== accountId)
    throw new UsageError(`The credentials are for account ${Account}, not ${accountId}. Nothing was started.`);
}

function createProgressLogger(aws: Connection, print: Settings['print']): Run['log'] {
  const start = aws.now();
  return (line) => print(`${formatDuration(aws.now() - start).padStart(12)}  ${line}`);
}

const formatCleanCommand = (aws: Connection, accountId: string, runId = ''): string =>
  `npm run acceptance -- --account ${accountId} --region ${aws.region} --clean ${runId}`.trimEnd();

function formatPlan({ aws, accountId, id }: Run, cases: Case[]): string {
  return [
    {
      aws: 'This run is on AWS.',
      endpoint: 'This run uses the endpoint in AWS_ENDPOINT_URL, which may not be AWS.',
      simulator: 'This run is simulated. Nothing is sent to AWS, and it proves nothing about AWS.',
    }[aws.target],
    `In account ${accountId} and ${aws.region} it will create, and then delete, stacks named ${buildRunName(id)}-…:`,
    `  ${SHARED_STACK.padEnd(9)} a VPC, a bucket, a log group and a permissions boundary for the others`,
    ...cases.map(({ name, title }) => `  ${name.padEnd(9)} ${title}`),
    "Most cases have a subnet, a security group, a function that is never invoked, the janitor's handler, and their roles.",
    'On AWS, expect 45 to 90 minutes and a cost below 1 US dollar, which is Lambda time. Both are estimates.',
    `It starts in ${START_DELAY_MS / SECOND} s. Ctrl-C stops it and cleans up. If it is killed: ${formatCleanCommand(aws, accountId, id)}`,
  ].join('\n');
}

async function requireRemoval(run: Run, name: string): Promise<void> {
  const hasRemoved = await waitUntilLogged(run, MAX_LOG_DELAY_MS, () => countRemoved(run.evidence, name) > 0);
  if (!hasRemoved) throw new Error('No handler logged a removal, so the janitor did not cause this result.');
}

async function runCase(run: Run, { name, execute, needsJanitor }: Case, shared: RunStack): Promise<void> {
  const stack = new RunStack(run, name, shared.outputs);
  const problem = await execute(run, stack)
    .then(() => (needsJanitor ? requireRemoval(run, name) : undefined))
    .then(
      () => undefined,
      (error: Error) => (run.signal.aborted ? 'It was interrupted.' : error.message),
    );
  if (problem) run.log(`${name}: ${problem}`);
  run.evidence.cases.push({ name, statuses: stack.statuses, problem });
}

async function runCases(run: Run, cases: Case[]): Promise<void> {
  const { aws, evidence, log } = run;
  const shared = new RunStack(run, SHARED_STACK);
  await shared.createOrThrow(buildSharedStack);
  evidence.watchedUntil = aws.now();
  // Cases start a second apart, because CreateStack is limited to 2 calls per second.
  const running = Promise.all(
    cases.map((testCase, index) => aws.sleep(index * SECOND).then(() => runCase(run, testCase, shared))),
  );

  const monitor = new EniMonitor(aws, run.id, evidence, log);
  const read = (): Promise<void> =>
    monitor.read().catch((error: Error) => log(`DescribeNetworkInterfaces failed: ${error.message}`));
  let remindAt = aws.now() + 5 * MINUTE;
  for (; evidence.cases.length < cases.length; await aws.sleep(monitor.pollIntervalMs)) {
    await read();
    if (aws.now() < remindAt) continue;
    remindAt += 5 * MINUTE;
    const pending = cases.filter(({ name }) => !evidence.cases.some((done) => done.name === name));
    log(`waiting for ${pending.map(({ name }) => name).join(', ')}`);
  }
  await Promise.all([running, read()]);
  // The cleanup deletes the log group.
  await readSummaries(run);
}

/** Never rejects, so that the remaining stacks are always reported. */
async function cleanUpAndReport(context: Pick<Run, 'aws' | 'accountId' | 'log'>, runId?: string): Promise<string[]> {
  const { aws, accountId, log } = context;
  const remaining = await cleanUp(context, runId).catch((error: Error) => [`unknown (${error.message})`]);
  for (const stack of remaining) log(`Left in the account: ${stack}`);
  log(
    remaining.length > 0
      ? `To finish the cleanup: ${formatCleanCommand(aws, accountId, runId)}`
      : `Nothing is left in the account in ${aws.region}.`,
  );
  return remaining;
}

/** Implements `--clean`, and returns the exit code. */
export async function finishCleanup(
  aws: Connection,
  { accountId, print }: Pick<Settings, 'accountId' | 'print'>,
  runId?: string,
): Promise<number> {
  await requireAccount(aws, accountId);
  const remaining = await cleanUpAndReport({ aws, accountId, log: createProgressLogger(aws, print) }, runId);
  return remaining.length > 0 ? EXIT.failed : EXIT.asExpected;
}

export async function runAcceptance(
  aws: Connection,
  { accountId, cases, signal, print, save }: Settings,
): Promise<number> {
  await requireAccount(aws, accountId);
  const evidence = createEmptyEvidence();
  const id = randomBytes(4).toString('hex');
  const run: Run = { aws, accountId, signal, evidence, id, uploads: new Map(), log: createProgressLogger(aws, print) };
  const startedAt = aws.now();
  print(formatPlan(run, cases));
  await aws.sleep(START_DELAY_MS);

  const failure = await runCases(run, cases).then(
    () => undefined,
    (error: Error) => error.message,
  );
  const abortReason = signal.aborted ? 'It was interrupted.' : failure;
  if (abortReason) run.log(abortReason);
  const buildReport = (remaining: string[]): string =>
    formatReport({
      ...aws,
      version: manifest.version,
      durationMs: aws.now() - startedAt,
      evidence,
      abortReason,
      remaining,
    });
  let remaining = ['unknown, because the cleanup had not finished'];
  try {
    // Save the evidence first, because the process may be killed during the cleanup.
    save(buildReport(remaining));
  } finally {
    remaining = await cleanUpAndReport(run, run.id);
  }
  print(`\n${buildReport(remaining)}`);
  save(buildReport(remaining));

  if (abortReason ?? remaining.length > 0) return EXIT.failed;
  const isRefuted = ASSUMPTIONS.some(({ evaluate }) => evaluate(evidence).outcome === 'refuted');
  return isRefuted || evidence.cases.some(({ problem }) => problem) ? EXIT.refuted : EXIT.asExpected;
}
