// SARIF 2.1.0, which code scanning services read.
import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import type * as Sarif from 'sarif';
import { version } from '../../../../package.json';
import type { TemplateFinding } from '../../../../template-tools/lint/findings.ts';
import type { Edit } from '../../../../template-tools/edit/splices.ts';
import { RULES } from '../../../../template-tools/lint/rules/index.ts';
import type { CheckReport } from '../../../../template-tools/lint/run.ts';
import type { SkippedCheck } from '../../../../template-tools/lint/skipped-checks.ts';
import { escapeControlCharacters } from '../../../terminal.ts';
import {
  ASSUMED,
  formatInferredLink,
  formatFindingMessage,
  NOT_CHECKED,
  toRepositoryPath,
  formatSkippedCheck,
} from './text.ts';

const DESCRIPTORS: Sarif.ReportingDescriptor[] = [
  ...RULES.map((rule) => ({ ...rule, help: `${rule.explanation} ${rule.help}` })),
  {
    name: NOT_CHECKED,
    severity: 'note' as const,
    summary: 'A part of a template could not be checked.',
    help: 'The result depends on values that are known only during deployment. Review this part manually.',
  },
  {
    name: ASSUMED,
    severity: 'note' as const,
    summary: 'A URL or an import was matched with a template by its name.',
    help: 'The stacks were checked together. If they are not deployed together, skip one with --exclude.',
  },
].map(({ name, severity, summary, help }) => ({
  id: name,
  shortDescription: { text: summary },
  fullDescription: { text: `${summary} ${help}` },
  help: { text: help },
  defaultConfiguration: { level: severity },
}));

/** In a SARIF message, square brackets create a link and braces a placeholder, so both are escaped. */
const toMessage = (text: string): Sarif.Message => ({
  text: text.replace(/[[\]\\]/g, '\\$&').replace(/[{}]/g, '$&$&'),
});

function toArtifactLocation(file: string): Sarif.ArtifactLocation {
  const path = toRepositoryPath(file);
  return { uri: isAbsolute(path) ? pathToFileURL(path).href : path.split('/').map(encodeURIComponent).join('/') };
}

function toResult(
  { id, file, line }: SkippedCheck,
  ruleId: string,
  level: Sarif.Result.level,
  text: string,
): Sarif.Result {
  return {
    ruleId,
    ruleIndex: DESCRIPTORS.findIndex((descriptor) => descriptor.id === ruleId),
    level,
    message: toMessage(text),
    locations: [
      {
        physicalLocation: { artifactLocation: toArtifactLocation(file), region: { startLine: line } },
        logicalLocations: [{ name: id, kind: 'resource' }],
      },
    ],
  };
}

const toReplacement = ({ line, column, endLine, endColumn, text }: Edit): Sarif.Replacement => ({
  deletedRegion: { startLine: line, startColumn: column, endLine, endColumn },
  insertedContent: { text },
});

function toFindingResult(finding: TemplateFinding): Sarif.Result {
  const { rule, severity, edits, manualFixReason } = finding;
  const artifactChanges = [...new Set(edits.map(({ file }) => file))].map((file) => ({
    artifactLocation: toArtifactLocation(file),
    replacements: edits.filter((edit) => edit.file === file).map(toReplacement),
  }));
  return {
    ...toResult(finding, rule, severity, formatFindingMessage(finding)),
    ...(edits.length > 0 && !manualFixReason && { fixes: [{ artifactChanges }] }),
  };
}

export function buildSarifLog({ findings, skippedChecks, inferredLinks, invalidFiles }: CheckReport): Sarif.Log {
  const toolExecutionNotifications = invalidFiles.map(({ file, reason }): Sarif.Notification => ({
    level: 'error',
    message: toMessage(escapeControlCharacters(reason)),
    locations: [{ physicalLocation: { artifactLocation: toArtifactLocation(file) } }],
  }));
  return {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { name: 'eni-janitor', version, rules: DESCRIPTORS } },
        invocations: [{ executionSuccessful: invalidFiles.length === 0, toolExecutionNotifications }],
        columnKind: 'utf16CodeUnits',
        results: [
          ...findings.map(toFindingResult),
          ...skippedChecks.map((item) => toResult(item, NOT_CHECKED, 'note', formatSkippedCheck(item))),
          ...inferredLinks.map((item) => toResult(item, ASSUMED, 'note', formatInferredLink(item))),
        ],
      },
    ],
  };
}
