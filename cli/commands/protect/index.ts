// `eni-janitor protect`: writes a copy of a template, or of a directory, with the resources that the construct would add.
import { GUARD_TYPE, JANITOR_TYPE } from '../../../core/contract.ts';
import { formatCount } from '../../../core/util/text.ts';
import manifest from '../../../package.json' with { type: 'json' };
import { protectDirectory, protectFile } from '../../../template-tools/protect/index.ts';
import type { ProtectRequest, ProtectResult } from '../../../template-tools/protect/index.ts';
import { isUsageError } from '../../../template-tools/protect/template.ts';
import { InvalidFileError } from '../../../template-tools/source/errors.ts';
import { isDirectory } from '../../../template-tools/source/inputs.ts';
import { UsageError } from '../../errors.ts';
import { EXIT } from '../../exit-codes.ts';
import type { Output } from '../../output.ts';
import { escapeControlCharacters } from '../../terminal.ts';
import { readSettingsOptions } from './settings.ts';

export interface ProtectOptions {
  readonly output: string;
  readonly settings?: string;
  readonly set?: string[];
  readonly exclude?: string[];
}

const MAX_LISTED_FILES = 10;

async function loadConstruct(): Promise<ProtectRequest['protectTemplate']> {
  try {
    return (await import('../../../template-tools/protect/construct.ts')).protectTemplate;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') throw error;
    const peers = Object.keys(manifest.peerDependencies);
    const fix = `Where eni-janitor is installed, run: npm install --save-dev ${peers.join(' ')}`;
    throw new Error(`protect needs the packages ${peers.join(' and ')}, and one is missing. ${fix}`, { cause: error });
  }
}

function formatSummary({ added, hasJanitor, gaps }: ProtectResult): string {
  if (added.length > 0) {
    const countType = (type: string, noun: string): string =>
      formatCount(added.filter((resource) => resource.type === type).length, noun);
    return `Added ${formatCount(added.length, 'resource')}, with ${countType(JANITOR_TYPE, 'janitor')} and ${countType(GUARD_TYPE, 'guard')}.`;
  }
  if (hasJanitor) return 'The template already has a janitor, so nothing was added and no setting was applied.';
  return gaps.length > 0
    ? 'Nothing was added.'
    : 'Nothing was added, because there is no VPC and no function in a VPC.';
}

function buildOutput(result: ProtectResult, directory: string | undefined): Output {
  const { added, files, gaps, notes } = result;
  const status = gaps.length === 0 ? 'clear' : 'blocked';
  const fileList = files.length > MAX_LISTED_FILES ? formatCount(files.length, 'file') : files.join(', ');
  const written = directory
    ? `Wrote ${directory}${fileList && `, with changes in ${fileList}`}.`
    : `Wrote ${fileList}.`;
  return {
    exitCode: EXIT[status],
    document: { result: status, findings: gaps, added, files, notes },
    lines: (colorize) => [
      ...gaps.flatMap(({ file, line, id, reason }) => [
        `${escapeControlCharacters(file)}:${line}: ${colorize('yellow', 'not covered')}: ${colorize('bold', escapeControlCharacters(id))}`,
        `  ${escapeControlCharacters(reason)}`,
        '',
      ]),
      formatSummary(result),
      ...[written, ...notes].map(escapeControlCharacters),
    ],
  };
}

export async function protect(input: string, options: ProtectOptions): Promise<Output> {
  const { output, settings: settingsFile, exclude = [] } = options;
  const isDirectoryInput = isDirectory(input);
  if (/^-?$/.test(output) || (!isDirectoryInput && /[\\/]$/.test(output))) {
    throw new UsageError(`--output takes the name of a ${isDirectoryInput ? 'directory' : 'file'}.`);
  }
  if (exclude.length > 0 && !isDirectoryInput)
    throw new UsageError(`--exclude applies to a directory, and ${input} is not one.`);
  try {
    const settings = await readSettingsOptions(settingsFile, options.set);
    const request = { input, output, settings, settingsFile, exclude, protectTemplate: await loadConstruct() };
    return isDirectoryInput
      ? buildOutput(await protectDirectory(request), output)
      : buildOutput(await protectFile(request), undefined);
  } catch (error) {
    if (isUsageError(error)) throw new UsageError(error.message.replace(/^EniJanitor: /, ''), { cause: error });
    throw error instanceof InvalidFileError ? new UsageError(error.message, { cause: error }) : error;
  }
}
