// Tests the janitor in a real account, and evaluates the assumptions in docs/assumptions.md. See docs/acceptance.md.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { CASES } from './cases.ts';
import { connectToAws, SECOND } from './connection.ts';
import type { Connection } from './connection.ts';
import { EXIT, finishCleanup, UsageError, runAcceptance } from './run.ts';
import { SimulatedAccount } from './simulated/index.ts';

interface Flags {
  readonly account?: string;
  readonly region?: string;
  readonly simulate?: boolean;
  readonly clean?: string | true;
  readonly only?: string[];
  readonly report: string;
}

const createPatternParser = (pattern: RegExp, expected: string) => (text: string) => {
  if (!pattern.test(text)) throw new InvalidArgumentError(`It must be ${expected}.`);
  return text;
};

function readFlags(): Flags {
  const command = new Command('npm run acceptance --')
    .description('Deploys a few small stacks, deletes them, and evaluates what the janitor assumes about AWS.')
    .option(
      '--account <id>',
      'the account to run in, which must be that of the credentials',
      createPatternParser(/^\d{12}$/, '12 digits'),
    )
    .option(
      '--region <name>',
      "the Region, if not the AWS CLI's",
      createPatternParser(/^[a-z]+(-[a-z]+)+-\d+$/, 'such as eu-west-1'),
    )
    .option('--simulate', 'run against the simulator, and send nothing to AWS')
    .option(
      '--clean [run]',
      'only delete the remaining resources of this run, or of all runs',
      createPatternParser(/^[0-9a-f]{8}$/, "a run's id of 8 characters"),
    )
    .addOption(new Option('--only <case...>', 'run only these cases').choices(CASES.map(({ name }) => name)))
    .option('--report <file>', 'where to write the report', 'reports/acceptance.md')
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : EXIT.usageError));
  const flags = command.parse().opts<Flags>();
  if (!flags.account && !flags.simulate)
    command.error('Pass --account with the ID of the account to run in, or --simulate.');
  return flags;
}

/** The first Ctrl-C starts the cleanup, and a second one exits. SIGHUP only starts the cleanup. */
function createInterruptSignal(): AbortSignal {
  const controller = new AbortController();
  let firstAt = Infinity;
  function interrupt(): void {
    // One key press arrives twice: from the terminal, and from npm.
    if (Date.now() - firstAt > 2 * SECOND) {
      console.error('Stacks may be left. Run this again with --clean to remove them.');
      process.exit(EXIT.failed);
    }
    if (controller.signal.aborted) return;
    firstAt = Date.now();
    console.error('Stopping, and cleaning up. Press Ctrl-C again to quit at once.');
    controller.abort();
  }
  process
    .on('SIGINT', interrupt)
    .on('SIGTERM', interrupt)
    .on('SIGHUP', () => controller.abort());
  return controller.signal;
}

function executeCommand(aws: Connection, accountId: string, { clean, only, report }: Flags): Promise<number> {
  const print = console.log;
  // The cleanup continues after the terminal is closed, when writes to it fail.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
  process.on('SIGHUP', () => undefined);
  if (clean) return finishCleanup(aws, { accountId, print }, clean === true ? undefined : clean);
  // Fail now if the report is not writable. The append flag preserves an existing report until the run ends.
  mkdirSync(dirname(report), { recursive: true });
  writeFileSync(report, '', { flag: 'a' });
  const cases = CASES.filter(({ name }) => only?.includes(name) ?? true);
  const save = (text: string): void => writeFileSync(report, text);
  return runAcceptance(aws, { accountId, cases, signal: createInterruptSignal(), print, save }).then((code) => {
    print(`The report is in ${report}.`);
    return code;
  });
}

async function main(): Promise<number> {
  const flags = readFlags();
  // The CDK's own template validator would take longer than a simulated run.
  process.env.CDK_VALIDATION = 'false';
  if (!flags.simulate) return executeCommand(await connectToAws(flags.region), String(flags.account), flags);
  const simulated = await SimulatedAccount.start({ region: flags.region });
  try {
    return await simulated.run((aws) => executeCommand(aws, flags.account ?? simulated.accountId, flags));
  } finally {
    await simulated.close();
  }
}

main().then(
  (code) => (process.exitCode = code),
  (error: Error) => {
    console.error(error.message);
    process.exitCode = error instanceof UsageError ? EXIT.usageError : EXIT.failed;
  },
);
