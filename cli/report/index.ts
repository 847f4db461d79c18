// Turns a report into a command's output.
import { formatAwsError } from '../aws/error-messages.ts';
import type { Session } from '../aws/session.ts';
import { buildErrorOutput } from '../output.ts';
import type { Output } from '../output.ts';
import { serializeReport, serializeStackList } from './json.ts';
import { applyRetainPreference } from './next-steps.ts';
import { getExitCode, mergeStackList } from './report.ts';
import type { Report, StackListReport } from './report.ts';
import { layOutStackList } from './stack-list-layout.ts';
import { layOutReport } from './target-layout.ts';

export function buildOutput(input: Report, now = Date.now()): Output {
  const report = applyRetainPreference(input);
  const document = serializeReport(report, now);
  if (report.error && !report.resolved) return { ...buildErrorOutput(report.error), document };
  return { exitCode: getExitCode(report), document, blocks: layOutReport(report, now) };
}

export const buildStackListOutput = (report: StackListReport, now = Date.now()): Output => ({
  exitCode: getExitCode(mergeStackList(report)),
  document: serializeStackList(report, now),
  blocks: layOutStackList(report, now),
  // The other stacks' results go to standard output even if one stack or Region failed.
  errorLines: report.error ? undefined : () => [],
});

export const buildErrorReport = (session: Session, error: unknown): Report => ({
  session,
  findings: [],
  unchecked: [],
  deleted: [],
  error: formatAwsError(error, { ...session.env, profile: session.profile }),
});
