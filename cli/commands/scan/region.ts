// Scans one Region: its stuck stacks, and the orphans that block none of them.
import { UNKNOWN_VPC } from '../../../core/contract.ts';
import type { Finding } from '../../../core/model/finding.ts';
import type { Eni } from '../../../core/model/network.ts';
import { getCniNodeIds, isAttachedByLambda, isLambdaEni } from '../../../core/model/orphan-types.ts';
import { buildEniScope } from '../../../core/reconcile/scopes.ts';
import { formatAwsError } from '../../aws/error-messages.ts';
import type { Session } from '../../aws/session.ts';
import { cacheRegionReads, observeScope } from '../../read-report.ts';
import { buildOrphanSweepCommand } from '../../report/next-steps.ts';
import type { RegionResult } from '../../report/report.ts';
import { scanStacks } from './stacks.ts';
import type { ScanProgress, StackScan } from './stacks.ts';

const mayBeOrphan = (eni: Eni): boolean =>
  isLambdaEni(eni) ? !isAttachedByLambda(eni) : getCniNodeIds(eni).length > 0;

/** Returns the ENIs that `sweep` would delete without `--also`, and the reads that failed. */
async function findOrphans({ network, env }: Session): Promise<{ orphans: Finding[]; errors: readonly Error[] }> {
  const candidates = (await network.listEnis({ vpcId: UNKNOWN_VPC })).filter(mayBeOrphan);
  const { findings, errors } = await observeScope(buildEniScope(env, UNKNOWN_VPC, candidates), {
    ...network,
    listEnis: () => Promise.resolve(candidates),
  });
  const orphans = findings
    .filter(({ disposition }) => disposition === 'delete')
    .map((orphan) => ({ ...orphan, remediations: [buildOrphanSweepCommand([orphan], env.region)] }));
  return { orphans, errors };
}

/** Never throws: the result has whatever could be read, and the first error. */
export async function scanRegion(
  uncachedSession: Session,
  now: number,
  progress: ScanProgress,
): Promise<RegionResult & StackScan> {
  const session = cacheRegionReads(uncachedSession);
  const { region } = session.env;
  const errors: unknown[] = [];
  const recordError = (error: unknown): undefined => void errors.push(error);
  const [{ stacks, unchecked } = { stacks: [], unchecked: [] }, found] = await Promise.all([
    scanStacks(session, now, progress).catch(recordError),
    findOrphans(session).catch(recordError),
  ]);
  // If no stack is reported, a failed read may have hidden one, so the Region is not clear.
  const [error] = [...errors, ...(found?.errors ?? []), ...(stacks.length === 0 ? unchecked : [])];
  const reportedIds = new Set(stacks.flatMap(({ findings }) => findings.map(({ id }) => id)));
  return {
    region,
    stacks,
    unchecked,
    orphans: found?.orphans.filter(({ id }) => !reportedIds.has(id)) ?? [],
    error: error === undefined ? undefined : formatAwsError(error, { region, profile: session.profile }).message,
  };
}
