import { addAwsOptions, appendCommaSeparated } from '../../command.ts';
import type { CommandDefinition } from '../../command.ts';

export const doctorCommand: CommandDefinition = {
  name: 'doctor',
  description: "check that a stack's janitors or safety net can work under their deployed roles (changes nothing)",
  examples: ['--stack pr-123'],
  configure: (command) =>
    addAwsOptions(command.requiredOption('--stack <name>', 'a stack, with its nested stacks', appendCommaSeparated)),
  async run(command) {
    const { runDoctor } = await import('./index.ts');
    return runDoctor(command.opts());
  },
};
