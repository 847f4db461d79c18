import { enableCompileCache } from 'node:module';
import { Option } from 'commander';
import { appendCommaSeparated, appendValue } from '../../command.ts';
import type { CommandDefinition } from '../../command.ts';
import { FAIL_LEVELS, FORMATS } from './options.ts';
import type { CheckOptions } from './options.ts';

export const checkCommand: CommandDefinition = {
  name: 'check',
  description: 'find what will block a deletion in templates, and print the fix (offline)',
  examples: [
    'template.yaml',
    'infrastructure --fix',
    ". --exclude 'test/fixtures' --format github --fail-on error",
    'cdk.out --ignore no-service-timeout',
    '- --json < template.json',
  ],
  configure: (command) =>
    command
      .argument(
        '[template...]',
        'a JSON or YAML template, a directory to search, a cdk.out directory, or - for standard input',
      )
      .option('--fix', 'edit the templates in place, and list the findings that need a manual fix')
      .option('--exclude <glob>', 'skip the files and directories that match (repeatable)', appendValue)
      .option('--ignore <rule>', 'disable a rule (repeatable, or comma-separated)', appendCommaSeparated)
      .addOption(
        new Option('--fail-on <level>', 'the lowest level that exits with code 3')
          .choices(FAIL_LEVELS)
          .default('warning'),
      )
      .addOption(new Option('--format <name>', 'the output format').choices(FORMATS))
      .option('--json', 'the same as --format json')
      .option('--list-rules', 'print the rules and exit'),
  async run(command) {
    const options = command.opts<CheckOptions & { json?: true; listRules?: true }>();
    const { json, format = 'json', listRules } = options;
    if (json && format !== 'json') command.error(`--json cannot be used with --format ${format}`);
    if (command.args.length === 0 && !listRules) command.error("missing required argument 'template'");
    // check runs in editors and commit hooks, where compilation is a large part of its time.
    enableCompileCache();
    const { check, describeRules } = await import('./index.ts');
    return listRules ? describeRules() : check(command.args, options);
  },
};
