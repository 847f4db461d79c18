// `eni-janitor check`: finds deletion problems in templates, offline.
import type { FixReport } from '../../../template-tools/lint/fix.ts';
import { STANDARD_INPUT } from '../../../template-tools/source/errors.ts';
import { formatFullReason, RULES } from '../../../template-tools/lint/rules/index.ts';
import type { Rule } from '../../../template-tools/lint/rules/rule.ts';
import { CheckRun } from '../../../template-tools/lint/run.ts';
import { UsageError } from '../../errors.ts';
import { EXIT } from '../../exit-codes.ts';
import { buildErrorOutput } from '../../output.ts';
import type { Output } from '../../output.ts';
import { formatJson } from '../../terminal.ts';
import type { Colorize } from '../../terminal.ts';
import type { CheckOptions } from './options.ts';
import { formatGithubReport } from './report/github.ts';
import { buildSarifLog } from './report/sarif.ts';
import { formatRules, formatTextReport } from './report/text.ts';

function selectRules(ignored: readonly string[]): Rule[] {
  const names = RULES.map(({ name }) => name);
  const unknown = ignored.find((name) => !names.includes(name));
  if (unknown !== undefined) throw new UsageError(`There is no rule '${unknown}'; the rules are ${names.join(', ')}.`);
  return RULES.filter(({ name }) => !ignored.includes(name));
}

function isAtFailLevel({ findings, skippedChecks }: FixReport, level: CheckOptions['failOn']): boolean {
  if (level === 'none') return false;
  if (level === 'error') return findings.some(({ severity }) => severity === 'error');
  return findings.length > 0 || (level === 'unchecked' && skippedChecks.length > 0);
}

function formatReport(report: FixReport, format: CheckOptions['format'], colorize: Colorize): string[] {
  if (format === 'sarif') return [formatJson(buildSarifLog(report))];
  return format === 'github' ? formatGithubReport(report) : formatTextReport(report, colorize);
}

export async function check(paths: readonly string[], options: CheckOptions): Promise<Output> {
  const settings = { rules: selectRules(options.ignore ?? []), exclude: options.exclude ?? [] };
  if (options.fix && paths.includes(STANDARD_INPUT))
    throw new UsageError('--fix edits files, and cannot edit standard input.');
  // Loading the code of --fix would slow the startup of every other run.
  const report: FixReport = await (options.fix
    ? import('../../../template-tools/lint/fix.ts').then(({ fixPaths }) => fixPaths(paths, settings))
    : new CheckRun(paths, settings).check());
  // The JSON document's field names are public, and differ from the internal ones.
  const findings = report.findings.map(({ manualFixReason, ...finding }) => ({
    ...finding,
    reason: formatFullReason(finding),
    manual: manualFixReason,
  }));
  const { skippedChecks: unchecked, invalidFiles: refused, fixed } = report;
  const assumed = report.inferredLinks.length > 0 ? report.inferredLinks : undefined;
  const lines = (colorize: Colorize): string[] => formatReport(report, options.format, colorize);

  if (refused.length === 0) {
    const result = isAtFailLevel(report, options.failOn) ? 'blocked' : 'clear';
    return { exitCode: EXIT[result], document: { result, findings, unchecked, assumed, fixed, error: null }, lines };
  }
  const { exitCode, document } = buildErrorOutput(new UsageError(refused.map(({ reason }) => reason).join(' ')));
  return {
    exitCode,
    document: { ...document, findings, unchecked, assumed, fixed, refused },
    lines,
    errorLines: (colorize) => refused.flatMap(({ reason }) => buildErrorOutput(reason).lines(colorize)),
  };
}

export function describeRules(): Output {
  const rules = RULES.map(({ name, severity, summary }) => ({ name, severity, summary }));
  const document = { result: 'clear', findings: [], unchecked: [], rules, error: null };
  return { exitCode: EXIT.clear, document, lines: () => formatRules(RULES) };
}
