import { isAbsolute, relative, resolve, sep } from 'node:path';
import { formatCount } from '../../../../core/util/text.ts';
import type { TemplateFinding } from '../../../../template-tools/lint/findings.ts';
import type { FixedFinding, FixReport } from '../../../../template-tools/lint/fix.ts';
import { formatFullReason } from '../../../../template-tools/lint/rules/index.ts';
import type { Rule } from '../../../../template-tools/lint/rules/rule.ts';
import type { SkippedCheck } from '../../../../template-tools/lint/skipped-checks.ts';
import { escapeControlCharacters } from '../../../terminal.ts';
import type { Colorize } from '../../../terminal.ts';

/** Preserves tabs, so that a printed edit can be pasted. */
const escapeKeepingTabs = (line: string): string => line.split('\t').map(escapeControlCharacters).join('\t');

function formatEdits({ edits, file }: TemplateFinding, colorize: Colorize): string[] {
  return edits.flatMap((edit, index) => {
    const heading =
      edit.file === (edits[index - 1]?.file ?? file) ? [] : [escapeControlCharacters(`  In ${edit.file}:`)];
    const lines = edit.text.trimEnd().split('\n');
    return [...heading, `  ${edit.instruction}:`, ...lines.map((line) => colorize('green', escapeKeepingTabs(line)))];
  });
}

/** Formats the remediation of a finding. */
export function formatFix(finding: TemplateFinding, colorize: Colorize): string[] {
  const { fix, edits, sameFixAs, cdk } = finding;
  if (sameFixAs !== undefined) return [escapeControlCharacters(`  The fix for ${sameFixAs} also resolves this.`)];
  const hasCdkAlternative = cdk && cdk.fix !== fix;
  return [
    ...(hasCdkAlternative
      ? [`  In the CDK app: ${colorize('green', escapeControlCharacters(cdk.fix))}`, '  Or, in the template:']
      : []),
    ...(edits.length > 0 ? formatEdits(finding, colorize) : [`  ${colorize('green', escapeControlCharacters(fix))}`]),
  ];
}

/** Prints the rule's explanation only with the rule's first finding. */
function formatFindings({ findings, fixed }: FixReport, colorize: Colorize): string[] {
  const explainedRules = new Set<string>();
  return findings.flatMap((finding) => {
    const { file, line, rule, severity, id, cdk, manualFixReason } = finding;
    const name = cdk?.path ? `${id} (${cdk.path})` : id;
    const reason = explainedRules.has(rule) ? finding.reason : formatFullReason(finding);
    explainedRules.add(rule);
    return [
      `${escapeControlCharacters(file)}:${line}: ${colorize(severity === 'error' ? 'red' : 'yellow', rule)}: ${colorize('bold', escapeControlCharacters(name))}`,
      ...(reason ? [`  ${severity === 'error' ? 'Error' : 'Warning'}: ${escapeControlCharacters(reason)}`] : []),
      ...(fixed && manualFixReason ? [`  Not fixed automatically. ${escapeControlCharacters(manualFixReason)}`] : []),
      ...formatFix(finding, colorize),
      '',
    ];
  });
}

const formatFixedFinding = ({ file, line, rule, id, reason }: FixedFinding, colorize: Colorize): string[] => [
  `${escapeControlCharacters(file)}:${line}: ${colorize('green', `fixed ${rule}`)}: ${colorize('bold', escapeControlCharacters(id))}`,
  `  ${escapeControlCharacters(reason)}`,
  '',
];

const formatNote = ({ file, line, id, reason }: SkippedCheck, label: string): string =>
  `${escapeControlCharacters(file)}:${line}: ${label}: ${escapeControlCharacters(`${id}. ${reason}`)}`;

/** A CI runner executes a line that starts with `::` or contains `##[`. A `./` prefix does not change a path. */
const escapeWorkflowCommands = (line: string): string =>
  line.replace(/^(?=\s*::)/, './').replaceAll('##[', '##\\u005b');

export function formatSummary(report: FixReport): string {
  const { findings, skippedChecks, invalidFiles, templates, fixed } = report;
  const found = findings.length > 0 ? formatCount(findings.length, 'finding') : 'No findings';
  const parts = [
    `${found}${fixed ? ' left' : ''} in ${formatCount(templates, 'template')}`,
    fixed && `${fixed.length} fixed`,
    skippedChecks.length > 0 && `${formatCount(skippedChecks.length, 'item')} not checked`,
    invalidFiles.length > 0 && `${formatCount(invalidFiles.length, 'file')} rejected`,
  ];
  return `${parts.filter(Boolean).join('; ')}.`;
}

export function formatTextReport(report: FixReport, colorize: Colorize): string[] {
  const { skippedChecks, inferredLinks, invalidFiles, fixed, templates } = report;
  if (templates === 0 && invalidFiles.length > 0) return [];
  const notes = [
    ...inferredLinks.map((item) => formatNote(item, 'assumed')),
    ...skippedChecks.map((item) =>
      formatNote(item, colorize('yellow', item.rule ? `not checked for ${item.rule}` : 'not checked')),
    ),
  ];
  return [
    ...(fixed ?? []).flatMap((finding) => formatFixedFinding(finding, colorize)),
    ...formatFindings(report, colorize),
    ...notes,
    ...(notes.length > 0 ? [''] : []),
    formatSummary(report),
  ].map(escapeWorkflowCommands);
}

export function formatRules(rules: readonly Rule[]): string[] {
  const width = Math.max(...rules.map(({ name }) => name.length));
  return rules.map(
    ({ name, severity, summary }) => `${name.padEnd(width)}  ${severity.padEnd('warning'.length)}  ${summary}`,
  );
}

/** Code hosts expect a path relative to the repository root, which is the working directory in CI. */
export function toRepositoryPath(file: string): string {
  const path = relative(process.cwd(), file);
  return isAbsolute(path) || path.startsWith(`..${sep}`) ? resolve(file) : path.replaceAll(sep, '/');
}

export const formatFindingMessage = (finding: TemplateFinding): string =>
  [
    escapeControlCharacters(`${finding.id}: ${formatFullReason(finding)}`),
    ...formatFix(finding, (_, text) => text),
  ].join('\n');

export const formatSkippedCheck = ({ id, rule, reason }: SkippedCheck): string =>
  escapeControlCharacters(`${id} was not checked${rule ? ` for ${rule}` : ''}. ${reason}`);

export const formatInferredLink = ({ id, reason }: SkippedCheck): string => escapeControlCharacters(`${id}: ${reason}`);

export const NOT_CHECKED = 'not-checked';
export const ASSUMED = 'assumed';
