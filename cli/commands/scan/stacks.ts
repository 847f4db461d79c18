// Finds a Region's stacks that are stuck or whose updates abandoned a network resource, with the blockers of each.
import pMap from 'p-map';
import { ErrorCollector } from '../../../core/model/api-error.ts';
import type { ApiError } from '../../../core/model/api-error.ts';
import type { Finding } from '../../../core/model/finding.ts';
import type { StackRecord } from '../../../core/model/stack-records.ts';
import { hasDeletionStarted, isUpdateCleanup } from '../../../core/stack/status.ts';
import type { Session } from '../../aws/session.ts';
import { EXISTING_STATUSES } from '../../aws/stacks.ts';
import { createReportLimiter, readReport, REPORT_CONCURRENCY } from '../../read-report.ts';
import { formatAge, getStuckSince, STUCK_THRESHOLD_MS } from '../../report/age.ts';
import { countBillableResources } from '../../report/billable.ts';
import { buildCliCommand, buildExplainCommand } from '../../report/next-steps.ts';
import { selectFindingsAbout } from '../../report/report.ts';
import type { Report, StackEntry } from '../../report/report.ts';
import { resolveTarget } from '../../target/resolve.ts';
import { findAbandonedResources, isNetworkResource } from '../../target/stack.ts';

export interface StackScan {
  readonly stacks: readonly StackEntry[];
  readonly unchecked: readonly ApiError[];
}

export interface ScanProgress {
  addFoundStacks(count: number): void;
  addReadStack(): void;
}

/** Newest first. A nested stack is omitted if its parent or root stack is stuck too, since that report covers it. */
function selectStuckStacks(stacks: readonly StackRecord[], now: number): StackRecord[] {
  const stuck = stacks.filter(
    (stack) => stack.status.endsWith('_FAILED') || now - (getStuckSince(stack) ?? now) > STUCK_THRESHOLD_MS,
  );
  const ids = new Set(stuck.map(({ id }) => id));
  return stuck
    .filter(({ parentId = '', rootId = '' }) => !ids.has(parentId) && !ids.has(rootId))
    .sort((left, right) => (getStuckSince(right) ?? 0) - (getStuckSince(left) ?? 0));
}

const buildStackFinding = (stack: StackRecord, clause: string, region: string): Finding => ({
  id: stack.name,
  type: 'stack',
  disposition: 'skip',
  blockedResourceIds: [stack.name],
  owner: { service: 'cloudformation', id: stack.name },
  summary: `stack ${stack.name}, ${clause}`,
  description: stack.reason,
  remediations: [buildExplainCommand({ stack, region })],
});

/** The network resources that this stack's updates abandoned, and their blockers other than orphans. */
function findAbandonedNetwork({ resolved, findings }: Report): Finding[] {
  const { record, abandoned = [] } = resolved?.stack ?? {};
  const network = abandoned.filter((resource) => isNetworkResource(resource) && resource.stackId === record?.id);
  return selectFindingsAbout(network, findings).filter(({ disposition }) => disposition !== 'delete');
}

function selectBlockers(stack: StackRecord, report: Report): Finding[] {
  const findings = report.findings.filter(({ type }) => type !== 'stack');
  if (!hasDeletionStarted(stack) && !isUpdateCleanup(stack)) {
    // After a failed create or update nothing is being deleted, so a user of the network or of an export blocks nothing.
    return [
      ...findings.filter(
        ({ type, blockedResourceIds }) => blockedResourceIds.includes(stack.name) && type !== 'export',
      ),
      ...findAbandonedNetwork(report),
    ];
  }
  const sweep = buildCliCommand('sweep', ['--stack', stack.name], report.session.env.region);
  return findings.map((finding) =>
    finding.disposition === 'delete' ? { ...finding, remediations: [sweep] } : finding,
  );
}

export async function scanStacks(session: Session, now: number, progress: ScanProgress): Promise<StackScan> {
  const { region } = session.env;
  const collector = new ErrorCollector();
  const limiter = createReportLimiter();

  async function readStackReport({ id }: StackRecord): Promise<Pick<StackEntry, 'error'> & { report?: Report }> {
    await limiter.acquire();
    const stackCollector = new ErrorCollector();
    const report = await stackCollector.tryCall(async () =>
      readReport(await resolveTarget({ ids: { stack: [id] } }, session), session),
    );
    collector.errors.push(...stackCollector.errors, ...(report?.unchecked ?? []));
    return { report, error: stackCollector.errors[0] };
  }

  async function readStuckStack(stack: StackRecord): Promise<StackEntry[]> {
    const { report, error } = await readStackReport(stack);
    const since = getStuckSince(stack);
    const clause = `which is ${stack.status}${since === undefined ? '' : ` after ${formatAge(now - since)}`}`;
    return [
      {
        stack,
        region,
        isStuck: true,
        stackFinding: buildStackFinding(stack, clause, region),
        findings: report ? selectBlockers(stack, report) : [],
        billableCounts: countBillableResources(report?.resolved?.stack?.resources ?? []),
        unchecked: report?.unchecked ?? [],
        error,
      },
    ];
  }

  async function readUpdatedStack(stack: StackRecord): Promise<StackEntry[]> {
    const history = await collector.tryCall(() => session.stacks.getUpdateHistory(stack.id));
    if (!history || !findAbandonedResources(history).some(isNetworkResource)) return [];
    const { report } = await readStackReport(stack);
    const findings = report ? findAbandonedNetwork(report) : [];
    const stackFinding = buildStackFinding(stack, 'whose update abandoned part of its network', region);
    return findings.length > 0 ? [{ stack, region, isStuck: false, stackFinding, findings, unchecked: [] }] : [];
  }

  const readEach = (stacks: StackRecord[], read: typeof readStuckStack): Promise<StackEntry[][]> =>
    pMap(stacks, (stack) => read(stack).finally(() => progress.addReadStack()), { concurrency: REPORT_CONCURRENCY });
  const existing = await session.stacks.listStacks(EXISTING_STATUSES);
  const stuck = selectStuckStacks(existing, now);
  const updated = existing.filter(({ status, updatedAt }) => /^(UPDATE|IMPORT)_.*COMPLETE$/.test(status) && updatedAt);
  progress.addFoundStacks(stuck.length + updated.length);
  // Concurrently, because each CloudFormation action has its own rate limit.
  const entries = await Promise.all([readEach(stuck, readStuckStack), readEach(updated, readUpdatedStack)]);
  return { stacks: entries.flat(2), unchecked: collector.errors };
}
