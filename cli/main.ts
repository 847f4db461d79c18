// The CLI's entry point: parses the arguments, runs one command, and prints its output.
import { parseArgs } from 'node:util';
import { Command, CommanderError } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import type { CommandDefinition } from './command.ts';
import { checkCommand } from './commands/check/command.ts';
import { doctorCommand } from './commands/doctor/command.ts';
import { explainCommand } from './commands/explain/command.ts';
import { protectCommand } from './commands/protect/command.ts';
import { scanCommand } from './commands/scan/command.ts';
import { sweepCommand } from './commands/sweep/command.ts';
import { UsageError } from './errors.ts';
import { buildErrorOutput, printOutput, ignoreClosedPipes, REPORT_FORMATS } from './output.ts';
import type { Output, ReportFormat } from './output.ts';

const COMMANDS = [explainCommand, sweepCommand, scanCommand, checkCommand, protectCommand, doctorCommand];

const EXIT_CODES_HELP = `
Exit codes:
  0  nothing is blocked
  1  error
  2  usage error or invalid input
  3  manual action is required
  4  only orphaned or draining ENIs remain`;

function formatExamples(definitions: readonly CommandDefinition[]): string {
  const lines = definitions.flatMap(({ name, examples }) => examples.map((args) => `  eni-janitor ${name} ${args}`));
  return `\nExamples:\n${lines.join('\n')}`;
}

function createProgram(onOutput: (output: Output) => void): Command {
  const program = new Command('eni-janitor')
    .description('Finds what blocks the deletion of a CloudFormation stack with a VPC, and deletes orphaned ENIs.')
    .version(manifest.version)
    .addHelpText('after', `${formatExamples(COMMANDS)}\n${EXIT_CODES_HELP}`)
    .configureOutput({ outputError: () => undefined })
    .exitOverride();
  for (const definition of COMMANDS) {
    const command = program
      .command(definition.name)
      .description(definition.description)
      .addHelpText('after', formatExamples([definition]));
    definition.configure(command);
    command.action(async () => onOutput(await definition.run(command)));
  }
  return program;
}

/** Parses leniently, because a usage error must be printed as JSON too, and commander stops at the first error. */
function getRequestedFormat(args: string[], command: Command | undefined): ReportFormat {
  const valueOptions = command?.options.filter(({ required }) => required).map((option) => option.name()) ?? [];
  const options = Object.fromEntries(['format', ...valueOptions].map((name) => [name, { type: 'string' } as const]));
  const { values } = parseArgs({ args, options, strict: false });
  return values.json === undefined ? (REPORT_FORMATS.find((format) => format === values.format) ?? 'text') : 'json';
}

function createUsageError({ code, message }: CommanderError, command: Command | undefined): UsageError {
  const cause = code === 'commander.help' ? 'no command given' : message.replace(/^error: |\.$/g, '');
  return new UsageError(
    `Bad usage: ${cause.replace('\n(Did', ' (did')}; see eni-janitor ${command ? `${command.name()} ` : ''}--help.`,
  );
}

async function main(args: string[]): Promise<void> {
  ignoreClosedPipes();
  const program = createProgram(handleOutput);
  const command = program.commands.find((candidate) => candidate.name() === args[0]);
  function handleOutput(output: Output): void {
    printOutput(output, getRequestedFormat(args, command));
  }
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) handleOutput(buildErrorOutput(error));
    else if (error.exitCode !== 0) handleOutput(buildErrorOutput(createUsageError(error, command)));
  }
}

void main(process.argv.slice(2));
