// Formats findings as GitHub Actions workflow commands, which annotate lines of a pull request.
import type { FixReport } from '../../../../template-tools/lint/fix.ts';
import { escapeControlCharacters } from '../../../terminal.ts';
import {
  ASSUMED,
  formatInferredLink,
  formatFindingMessage,
  NOT_CHECKED,
  toRepositoryPath,
  formatSkippedCheck,
  formatSummary,
} from './text.ts';

function formatAnnotation(
  level: string,
  title: string,
  { file, line }: { file: string; line?: number },
  message: string,
): string {
  const path = escapeControlCharacters(toRepositoryPath(file)).replace(/[%:,]/g, encodeURIComponent);
  const properties = [`file=${path}`, ...(line === undefined ? [] : [`line=${line}`]), `title=${title}`];
  return `::${level} ${properties.join(',')}::${message.replace(/[%\r\n]/g, encodeURIComponent)}`;
}

export function formatGithubReport(report: FixReport): string[] {
  return [
    ...report.findings.map((finding) =>
      formatAnnotation(finding.severity, finding.rule, finding, formatFindingMessage(finding)),
    ),
    ...report.skippedChecks.map((item) => formatAnnotation('notice', NOT_CHECKED, item, formatSkippedCheck(item))),
    ...report.inferredLinks.map((item) => formatAnnotation('notice', ASSUMED, item, formatInferredLink(item))),
    ...report.invalidFiles.map((invalidFile) =>
      formatAnnotation('error', 'refused', invalidFile, escapeControlCharacters(invalidFile.reason)),
    ),
    formatSummary(report),
  ];
}
