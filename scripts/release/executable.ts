// Builds the CLI as a single executable for the current platform, from the Node binary that runs this script.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import manifest from '../../package.json' with { type: 'json' };
import { bundle, PEER_PACKAGES } from '../build/bundle.ts';

const PLATFORM_NAMES: Partial<Record<NodeJS.Platform, string>> = { darwin: 'macos', win32: 'windows' };

/** Joins the chunks of the CLI whose entry file is `cliFile`, and returns the path of the executable. */
export async function writeExecutable(cliFile: string, outputDirectory: string): Promise<string> {
  const { platform, arch } = process;
  const name = `${manifest.name}-${manifest.version}-${PLATFORM_NAMES[platform] ?? platform}-${arch}`;
  const output = resolve(outputDirectory, platform === 'win32' ? `${name}.exe` : name);
  mkdirSync(outputDirectory, { recursive: true });

  using temp = mkdtempDisposableSync(join(tmpdir(), 'eni-janitor-executable-'));
  await bundle({ entryPoints: [cliFile], outfile: join(temp.path, 'main.js'), external: PEER_PACKAGES, minify: true });
  // `main` is relative, because the executable embeds it.
  const config = { main: 'main.js', output, disableExperimentalSEAWarning: true };
  writeFileSync(join(temp.path, 'sea.json'), JSON.stringify(config));
  execFileSync(process.execPath, ['--build-sea', 'sea.json'], { cwd: temp.path, stdio: 'pipe' });
  // The injection invalidates the binary's signature, and macOS kills an unsigned arm64 program.
  if (platform === 'darwin') execFileSync('codesign', ['--force', '--sign', '-', output]);
  return output;
}
