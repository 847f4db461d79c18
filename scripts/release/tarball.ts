// Packs the npm tarball from a staging copy, which is where the repository URL is filled in.
import { execSync } from 'node:child_process';
import { cpSync, existsSync, globSync, mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, posix } from 'node:path';
import manifest from '../../package.json' with { type: 'json' };
import { rewriteLinks } from './markdown.ts';

const DEVELOPMENT_FIELDS = ['scripts', 'devDependencies', 'overrides', 'allowScripts', 'repository'];

/** The URL of a file at this version's tag. GitHub redirects it if the path is a directory. */
export const getSourceUrl = (repositoryUrl: string | undefined, path: string): string | undefined =>
  repositoryUrl && `${repositoryUrl}/blob/v${manifest.version}/${path}`;

function writeMetadata(stagingDirectory: string, repositoryUrl: string | undefined): void {
  const fields = Object.entries(manifest).filter(([name]) => !DEVELOPMENT_FIELDS.includes(name));
  const links = repositoryUrl && {
    homepage: repositoryUrl,
    repository: { type: 'git', url: `git+${repositoryUrl}.git` },
  };
  const published = { ...Object.fromEntries(fields), ...links };
  writeFileSync(join(stagingDirectory, 'package.json'), `${JSON.stringify(published, null, 2)}\n`);
  // jsii-pacmak reads both URLs from the assembly.
  const assembly = JSON.parse(readFileSync('.jsii', 'utf8')) as object;
  writeFileSync(join(stagingDirectory, '.jsii'), JSON.stringify({ ...assembly, ...links }));
}

function rewriteSourceLinks(stagingDirectory: string, repositoryUrl: string | undefined): void {
  for (const file of globSync('**/*.md', { cwd: stagingDirectory })) {
    const resolveLink = (path: string): string => posix.join(dirname(file), path);
    // A link that is dead in the repository too is left unchanged, so that the package tests report it.
    const isExternal = (path: string): boolean =>
      existsSync(resolveLink(path)) && !existsSync(join(stagingDirectory, resolveLink(path)));
    const markdown = readFileSync(file, 'utf8');
    const rewritten = rewriteLinks(markdown, isExternal, (path) => getSourceUrl(repositoryUrl, resolveLink(path)));
    writeFileSync(join(stagingDirectory, file), rewritten);
  }
}

export function writeTarball(outputDirectory: string, repositoryUrl: string | undefined): void {
  using staging = mkdtempDisposableSync(join(tmpdir(), 'eni-janitor-release-'));
  const includedPaths = manifest.files.filter((pattern) => !pattern.startsWith('!'));
  for (const path of [...includedPaths, 'README.md', 'LICENSE']) {
    cpSync(path, join(staging.path, path), { recursive: true });
  }
  writeMetadata(staging.path, repositoryUrl);
  rewriteSourceLinks(staging.path, repositoryUrl);
  execSync('npm pack --loglevel=error', { cwd: staging.path, stdio: ['ignore', 'ignore', 'inherit'] });
  const filename = `${manifest.name}-${manifest.version}.tgz`;
  cpSync(join(staging.path, filename), join(outputDirectory, filename));
}
