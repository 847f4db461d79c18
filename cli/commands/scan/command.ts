import { addAwsOptions, appendCommaSeparated } from '../../command.ts';
import type { CommandDefinition } from '../../command.ts';

export const scanCommand: CommandDefinition = {
  name: 'scan',
  description: 'list the stuck stacks, orphaned ENIs and abandoned security groups in a Region (read-only)',
  examples: ['--regions all'],
  configure: (command) =>
    addAwsOptions(command).option(
      '--regions <names>',
      'comma-separated Regions, or all for every enabled Region',
      appendCommaSeparated,
    ),
  async run(command) {
    const { scan } = await import('./index.ts');
    return scan(command.opts());
  },
};
