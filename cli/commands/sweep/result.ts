// Converts the result of a sweep to the report on one target or on many stacks. No I/O.
import type { StackRecord } from '../../../core/model/stack-records.ts';
import { joinSentences } from '../../../core/util/text.ts';
import type { Report, StackListReport } from '../../report/report.ts';

export interface TargetReport extends Report {
  /** With its latest status. `undefined` if the target is not a stack. */
  readonly stack?: StackRecord;
}

export interface SweepResult extends Pick<Report, 'session' | 'deleted' | 'error' | 'warning'> {
  readonly reports: readonly TargetReport[];
}

export const toTargetReport = ({ session, deleted, reports: [report], error, warning }: SweepResult): Report => ({
  session,
  findings: [],
  unchecked: [],
  ...report,
  deleted,
  warning: joinSentences(report?.warning, warning),
  error: error ?? report?.error,
});

export function toStackList({ reports, ...result }: SweepResult, pattern: string): StackListReport {
  const { region } = result.session.env;
  return {
    ...result,
    pattern,
    regions: [{ region, orphans: [] }],
    stacks: reports.flatMap(({ stack, ...report }) => (stack ? { ...report, stack, region, isStuck: true } : [])),
    unchecked: reports.flatMap(({ unchecked }) => unchecked),
    warning: joinSentences(...reports.map(({ warning }) => warning), result.warning),
  };
}
