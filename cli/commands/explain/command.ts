import { addAwsOptions, addTargetOptions, getTargetOptions } from '../../command.ts';
import type { CommandDefinition } from '../../command.ts';

export const explainCommand: CommandDefinition = {
  name: 'explain',
  description: 'show what blocks the deletion of a stack or network resource (read-only)',
  examples: [
    'pr-123',
    'pr-123 --watch',
    '--vpc vpc-0a1b2c3d --region eu-west-1 --json',
    '--error "resource sg-0a1b2c3d has a dependent object"',
  ],
  configure: (command) =>
    addAwsOptions(
      addTargetOptions(command)
        .option('--error <text>', 'the resources that this error message names')
        .option('--watch', "follow the stack's running deletion until it ends"),
    ),
  async run(command) {
    const { explain } = await import('./index.ts');
    return explain(getTargetOptions(command));
  },
};
