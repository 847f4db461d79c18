// Writes every release asset from the last build.
import { hash } from 'node:crypto';
import { cpSync, globSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import manifest from '../../package.json' with { type: 'json' };
import { LICENSES_FILE } from '../build/licenses.ts';
import { createZip } from '../build/zip.ts';
import { writeExecutable } from './executable.ts';
import { writeTarball } from './tarball.ts';

const TEMPLATES_DIRECTORY = 'dist/templates';
const SAFETY_NET_TEMPLATE = 'safety-net.yaml';

export interface ReleaseOptions {
  readonly repository?: string;
  /** A directory of executables that were built on their own platforms. By default, one is built for this platform. */
  readonly executables?: string;
}

/** The official Node builds have LICENSE next to the binary or its directory. Some distributions omit it. */
function readNodeLicense(): string {
  const [file] = globSync(['LICENSE', '../LICENSE'], { cwd: dirname(process.execPath) });
  const url = `https://github.com/nodejs/node/blob/${process.version}/LICENSE`;
  return file ? readFileSync(join(dirname(process.execPath), file), 'utf8') : `See ${url}\n`;
}

function formatAllLicenses(): string {
  const bundles = globSync(`dist/*/${LICENSES_FILE}`).sort();
  return [
    ...bundles.map((file) => `==== Bundled in ${dirname(file)} ====\n\n${readFileSync(file, 'utf8')}`),
    `==== Node.js ${process.versions.node}, which the executables contain with dist/cli ====\n\n${readNodeLicense()}`,
  ].join('\n');
}

/** In the format of `sha256sum --check`. */
function formatChecksums(directory: string): string {
  const names = readdirSync(directory).sort();
  return names.map((name) => `${hash('sha256', readFileSync(join(directory, name)))}  ${name}\n`).join('');
}

/** `outputDirectory` must not exist yet. */
export async function writeAssets(outputDirectory: string, { repository, executables }: ReleaseOptions): Promise<void> {
  mkdirSync(outputDirectory);
  writeTarball(outputDirectory, repository);
  cpSync(join(TEMPLATES_DIRECTORY, SAFETY_NET_TEMPLATE), join(outputDirectory, SAFETY_NET_TEMPLATE));
  const archived = readdirSync(TEMPLATES_DIRECTORY).filter((name) => name !== SAFETY_NET_TEMPLATE);
  const archiveFile = join(outputDirectory, `${manifest.name}-${manifest.version}-templates.zip`);
  writeFileSync(archiveFile, createZip(TEMPLATES_DIRECTORY, archived));
  writeFileSync(join(outputDirectory, LICENSES_FILE), formatAllLicenses());
  if (executables) cpSync(executables, outputDirectory, { recursive: true });
  else await writeExecutable(manifest.bin['eni-janitor'], outputDirectory);
  writeFileSync(join(outputDirectory, 'SHA256SUMS'), formatChecksums(outputDirectory));
}
