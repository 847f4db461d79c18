import manifest from '../../../package.json' with { type: 'json' };
import { appendValue } from '../../command.ts';
import type { CommandDefinition } from '../../command.ts';

export const protectCommand: CommandDefinition = {
  name: 'protect',
  description: 'write a copy of a template with the janitor and its guards added (offline)',
  examples: [
    'template.yaml --output protected.yaml',
    'templates --output build/templates',
    'template.yaml --output protected.yaml --set dryRun=true --set handler.logRetention=7',
    "template.yaml --output protected.yaml --set 'serviceToken=!ImportValue eni-janitor-service-token'",
  ],
  configure: (command) =>
    command
      .argument('<template>', 'a CloudFormation or SAM template in JSON or YAML, or a directory of templates')
      .requiredOption(
        '--output <path>',
        "the output directory, or the output file, next to which the handler's zip and nested templates are written",
      )
      .option('--settings <file>', 'a JSON or YAML map of settings, such as patience, alsoRemove and serviceToken')
      .option('--set <name=value>', 'one setting, which overrides --settings (repeatable)', appendValue)
      .option('--exclude <glob>', 'in a directory, copy the matching templates unchanged (repeatable)', appendValue)
      .option('--json', 'print one JSON document'),
  async run(command) {
    if (process.getBuiltinModule('node:sea').isSea()) {
      const packages = [`./eni-janitor-${manifest.version}.tgz`, ...Object.keys(manifest.peerDependencies)];
      throw new Error(
        'protect needs the AWS CDK, which this executable does not include. With Node.js 26 and the tarball of ' +
          `this release, run: npm install --save-dev ${packages.join(' ')} && npm exec --no -- eni-janitor protect --help`,
      );
    }
    const { protect } = await import('./index.ts');
    return protect(command.args[0] ?? '', command.opts());
  },
};
