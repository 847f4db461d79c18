// `npm run release`, and the other steps of the release workflow. Nothing here publishes anything.
import { existsSync, mkdtempDisposableSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { buildCli } from '../build/cli.ts';
import { writeAssets } from './assets.ts';
import type { ReleaseOptions } from './assets.ts';
import { writeExecutable } from './executable.ts';
import { getChangelogSection, rewriteLinks } from './markdown.ts';
import { getSourceUrl } from './tarball.ts';

const OUTPUT_DIRECTORY = 'release';

function parseRepositoryUrl(input: string): string {
  const url = URL.parse(input);
  // The URL is published, so it must not contain credentials.
  if (url?.protocol !== 'https:' || url.username || url.password || url.pathname === '/')
    throw new InvalidArgumentError('Expected https://HOST/OWNER/NAME, without credentials.');
  return url.origin + url.pathname.replace(/(\.git)?\/*$/, '');
}

function parseExecutablesDirectory(path: string): string {
  if (existsSync(path) && readdirSync(path).length > 0) return path;
  throw new InvalidArgumentError('Expected a directory that is not empty.');
}

const repositoryOption = new Option(
  '--repository <url>',
  "the repository's URL, for package.json and for links to source files",
).argParser(parseRepositoryUrl);

const program = new Command('node scripts/release/index.ts');

program
  .command('assets', { isDefault: true })
  .description(`replace ${OUTPUT_DIRECTORY}/ with the release assets of the last build`)
  .addOption(repositoryOption)
  .option('--executables <directory>', 'use these executables instead of building one', parseExecutablesDirectory)
  .action(async (options: ReleaseOptions) => {
    rmSync(OUTPUT_DIRECTORY, { recursive: true, force: true });
    await writeAssets(OUTPUT_DIRECTORY, options);
    for (const name of readdirSync(OUTPUT_DIRECTORY)) console.log(join(OUTPUT_DIRECTORY, name));
  });

program
  .command('executable <directory>')
  .description("build only this platform's executable, from the sources")
  .action(async (outputDirectory: string) => {
    using temp = mkdtempDisposableSync(join(tmpdir(), 'eni-janitor-cli-'));
    const cliFile = join(temp.path, 'eni-janitor.js');
    await buildCli(cliFile);
    console.log(await writeExecutable(cliFile, outputDirectory));
  });

program
  .command('notes <tag>')
  .description("check the tag against package.json, and print that version's changelog section")
  .addOption(repositoryOption)
  .action((tag: string, { repository }: ReleaseOptions) => {
    if (tag !== `v${manifest.version}`)
      throw new Error(`The tag ${tag} does not match version ${manifest.version} in package.json.`);
    const section = getChangelogSection(readFileSync('CHANGELOG.md', 'utf8'), manifest.version);
    process.stdout.write(
      rewriteLinks(
        section,
        () => true,
        (path) => getSourceUrl(repository, path),
      ),
    );
  });

await program.parseAsync().catch((error: Error) => program.error(`error: ${error.message}`));
