// How a command declares itself to cli/main.ts, and the options that several commands share.
import { Option } from 'commander';
import type { Command } from 'commander';
import { REPORT_FORMATS } from './output.ts';
import type { Output } from './output.ts';

/** Each cli/commands/<name>/command.ts exports one. */
export interface CommandDefinition {
  readonly name: string;
  readonly description: string;
  /** The arguments after `eni-janitor <name>`. */
  readonly examples: readonly string[];
  /** Declares the command's arguments and options. */
  readonly configure: (command: Command) => void;
  /** Loads the implementation with `import()`, so that no command loads another's code, or the AWS SDK unnecessarily. */
  readonly run: (command: Command) => Promise<Output>;
}

/** Parses an option that may be repeated. */
export function appendValue(value: string, previous: string[] = []): string[] {
  return [...previous, value];
}

/** Parses an option that may be repeated, and whose value may be a comma-separated list. */
export function appendCommaSeparated(value: string, previous: string[] = []): string[] {
  return [...previous, ...value.split(',').map((item) => item.trim())];
}

export function addAwsOptions(command: Command): Command {
  return command
    .option('--profile <name>', 'the AWS profile, as in the AWS CLI')
    .option('--region <name>', 'the AWS Region, as in the AWS CLI')
    .addOption(new Option('--format <name>', 'the output format').choices(REPORT_FORMATS))
    .option('--json', 'the same as --format json')
    .option('--debug', 'log each AWS API call to standard error')
    .hook('preAction', () => {
      const { json, format = 'json' } = command.opts<{ json?: true; format?: string }>();
      if (json && format !== 'json') command.error(`--json cannot be used with --format ${format}`);
    });
}

const ID_FLAGS: Record<string, string> = {
  vpc: '--vpc',
  subnet: '--subnet',
  sg: '--security-group',
  eni: '--interface',
};

/** Returns the options, with the `[stack]` argument as a value of `--stack`. */
export function getTargetOptions<Options extends { stack?: string[] }>(command: Command): Options {
  const options = command.opts<Options>();
  const [name] = command.args;
  if (name === undefined) return options;
  if (options.stack) command.error('a stack name cannot be used with --stack');
  const flag = ID_FLAGS[/^(vpc|subnet|sg|eni)-(?:[0-9a-f]{17}|[0-9a-f]{8})$/.exec(name)?.[1] ?? ''];
  if (flag) command.error(`${name} is not a stack name: pass it with ${flag}`);
  if (/[*?]/.test(name)) command.error('a pattern of stack names needs --stacks, which only sweep has');
  return { ...options, stack: [name] };
}

export function addTargetOptions(command: Command): Command {
  return command
    .argument('[stack]', 'the same as --stack')
    .option('--stack <name>', 'a stack, with its nested stacks', appendCommaSeparated)
    .option('--vpc <id>', 'a whole VPC', appendCommaSeparated)
    .option('--subnet <id...>', 'one or more subnets', appendCommaSeparated)
    .option('--security-group <id...>', 'one or more security groups', appendCommaSeparated)
    .option('--interface <id...>', 'one or more network interfaces (ENIs)', appendCommaSeparated);
}
