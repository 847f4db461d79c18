// Reads the report of a target. `explain`, `sweep` and `scan` all use it, and it changes nothing in the account.
import { UNKNOWN_VPC } from '../core/contract.ts';
import type { Finding } from '../core/model/finding.ts';
import type { Eni } from '../core/model/network.ts';
import type { EniFilter, NetworkApi } from '../core/model/ports.ts';
import type { Scope } from '../core/model/scope.ts';
import { Reconciler } from '../core/reconcile/reconciler.ts';
import type { Iteration, ReconcilerSettings } from '../core/reconcile/reconciler.ts';
import { RateLimiter } from '../core/util/async.ts';
import { systemClock } from '../core/util/system-clock.ts';
import type { Session } from './aws/session.ts';
import { readBlockers } from './blockers/index.ts';
import { findSharedTargets } from './blockers/network/vpc-components.ts';
import type { Report } from './report/report.ts';
import type { ResolvedTarget } from './target/resolve.ts';

export const REPORT_CONCURRENCY = 8;

const READ_ONLY: ReconcilerSettings = {
  dryRun: true,
  errorTimeoutMs: 0,
  signal: AbortSignal.abort(),
  report: () => undefined,
};

/** One iteration with no opt-in. */
export const observeScope = (scope: Scope, network: NetworkApi): Promise<Iteration> =>
  new Reconciler(network, systemClock, READ_ONLY).evaluate({ scope, enabledOptIns: new Set(), scanMode: 'fresh' });

export interface ReportOptions {
  readonly observe?: typeof observeScope;
  /** The blockers before a sweep. A failure that they explain is not reported again. */
  readonly findingsBeforeSweep?: readonly Finding[];
}

export async function readReport(
  resolved: ResolvedTarget,
  session: Session,
  { observe = observeScope, findingsBeforeSweep }: ReportOptions = {},
): Promise<Report> {
  const iterations = await Promise.all(resolved.scopes.map((scope) => observe(scope, session.network)));
  const { findings, unchecked } = await readBlockers(iterations, resolved, session, observeScope, findingsBeforeSweep);
  const shared = findSharedTargets(resolved.located, session.env).filter(
    ({ id }) => !findings.some((finding) => finding.id === id),
  );
  return { session, resolved, deleted: [], findings: [...findings, ...shared], unchecked };
}

/** For the reports of many stacks. Each calls some EC2 actions three times, and EC2 allows 20 calls per second of each. */
export const createReportLimiter = (): RateLimiter => new RateLimiter(systemClock, 20, 6);

/** Only the VPC and subnets are compared. An iteration selects what is in its scope, so extra ENIs do no harm. */
const matchesFilter = (eni: Eni, { vpcId, subnetIds }: EniFilter): boolean =>
  (vpcId === UNKNOWN_VPC || eni.vpcId === vpcId) && (subnetIds?.includes(eni.subnetId) ?? true);

/** Calls `read` once for each list of arguments. A rejection is cached too. */
function memoize<Args extends unknown[], Result>(read: (...args: Args) => Result): (...args: Args) => Result {
  const results = new Map<string, Result>();
  return (...args) => results.getOrInsertComputed(JSON.stringify(args), () => read(...args));
}

/**
 * Returns a session for the reports of many stacks, which lists the Region's ENIs and functions once. An iteration scans
 * functions only after it has the ENIs, so that one scan is newer than every ENI.
 */
export function cacheRegionReads(session: Session): Session {
  const { network, functions, liveState } = session;
  const listAllEnis = memoize(() => network.listEnis({ vpcId: UNKNOWN_VPC }));
  return {
    ...session,
    network: {
      ...network,
      listEnis: async (filter) => (await listAllEnis()).filter((eni) => matchesFilter(eni, filter)),
      listSecurityGroups: memoize(network.listSecurityGroups.bind(network)),
      listEndpoints: memoize(network.listEndpoints.bind(network)),
      getFunctionPage: memoize(network.getFunctionPage.bind(network)),
    },
    liveState: { ...liveState, listEndpointServices: memoize(liveState.listEndpointServices) },
    // ListAliases takes one call per function, from the quota that deployments share, so only `explain` calls it.
    functions: {
      ...functions,
      listPolledSources: memoize(functions.listPolledSources),
      listAliases: () => Promise.resolve([]),
    },
  };
}
