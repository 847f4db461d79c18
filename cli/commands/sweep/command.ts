import { addAwsOptions, addTargetOptions, appendCommaSeparated, getTargetOptions } from '../../command.ts';
import type { CommandDefinition } from '../../command.ts';

export const sweepCommand: CommandDefinition = {
  name: 'sweep',
  description: 'delete the orphaned ENIs that block a deletion, after confirmation',
  examples: [
    'pr-123 --dry-run',
    'pr-123 --wait 30m --retry-delete',
    "--stacks 'pr-*' --retry-delete --yes",
    '--security-group sg-0a1b2c3d --wait 20m --yes',
    '--vpc vpc-0a1b2c3d --also guardduty --wait 10m',
  ],
  configure: (command) =>
    addAwsOptions(
      addTargetOptions(command).option(
        '--stacks <pattern>',
        'every matching stack that is being deleted or failed to delete',
      ),
    )
      .option('--dry-run', 'show what would be deleted, and change nothing')
      .option('--yes', 'skip the confirmation prompt')
      .option('--wait <time>', 'wait this long for draining ENIs, such as 30s, 20m or 1h')
      .option(
        '--also <names>',
        'also delete these orphans: guardduty, service-security-groups, service-interfaces',
        appendCommaSeparated,
      )
      .option('--retry-delete', 'call DeleteStack again once nothing blocks the failed stack')
      .option('--role-arn <arn>', "the service role for DeleteStack, if the stack's own role was deleted"),
  async run(command) {
    const { sweep } = await import('./index.ts');
    return sweep(getTargetOptions(command));
  },
};
