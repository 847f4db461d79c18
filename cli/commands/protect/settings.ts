// Reads the settings from `--settings` and `--set`. `protectTemplate` validates them.
import { YAMLException } from 'js-yaml';
import { validateAliasExpansion } from '../../../template-tools/source/limits.ts';
import { Lines, assertReadable, readText } from '../../../template-tools/source/text.ts';
import { createSyntaxError } from '../../../template-tools/source/syntax-tree.ts';
import { parseTemplate } from '../../../core/template/parse.ts';
import { asJsonObject, getPath, isJsonObject } from '../../../core/template/values.ts';
import { UsageError } from '../../errors.ts';

/** Parses YAML with CloudFormation's short tags, so that `!ImportValue name` works. */
function parseSetting(origin: string, text: string): unknown {
  assertReadable({ file: origin, text });
  try {
    const data = parseTemplate(text);
    validateAliasExpansion(origin, data);
    return data;
  } catch (error) {
    throw error instanceof YAMLException ? createSyntaxError(error, origin, text, new Lines(text)) : error;
  }
}

function withValue(settings: unknown, [name, ...rest]: string[], value: unknown): unknown {
  return name === undefined
    ? value
    : { ...asJsonObject(settings), [name]: withValue(getPath(settings, name), rest, value) };
}

export async function readSettingsOptions(
  file: string | undefined,
  assignments: readonly string[] = [],
): Promise<unknown> {
  let settings = file === undefined ? {} : parseSetting(file, (await readText(file)).text);
  if (!isJsonObject(settings)) throw new UsageError(`${file} must be a map of settings, such as dryRun: true.`);
  for (const assignment of assignments) {
    const [, name, text = ''] = /^([^=]{1,80})=(.*)$/s.exec(assignment) ?? [];
    // An unset shell variable gives an empty value, and `dryRun=` must not disable the dry run.
    const value = name && parseSetting(`--set ${name}`, text);
    if (!name || value === undefined || value === null) {
      throw new UsageError(
        `--set takes a name and a value, such as --set dryRun=true, but it got ${assignment.slice(0, 80)}.`,
      );
    }
    settings = withValue(settings, name.split('.'), value);
  }
  return settings;
}
