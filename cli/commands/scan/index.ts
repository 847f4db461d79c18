// `eni-janitor scan`: lists the stuck stacks and orphans of whole Regions. It changes nothing.
import pMap from 'p-map';
import { SECOND } from '../../../core/util/time.ts';
import { formatAwsError } from '../../aws/error-messages.ts';
import { openSession } from '../../aws/session.ts';
import { validateRegion, authenticate } from '../../aws/authentication.ts';
import type { Authentication, AuthenticationOptions } from '../../aws/authentication.ts';
import { UsageError } from '../../errors.ts';
import type { Output } from '../../output.ts';
import { Progress } from '../../progress.ts';
import { buildStackListOutput } from '../../report/index.ts';
import { scanRegion } from './region.ts';

export interface ScanOptions extends AuthenticationOptions {
  readonly regions?: string[];
}

/** Each Region has its own quotas, so this only bounds memory. */
const REGION_CONCURRENCY = 4;
/** No account can disable this Region. */
const DEFAULT_REGION = 'us-east-1';
const LOG_INTERVAL_MS = 30 * SECOND;
const OTHER_PARTITION = /^(cn|eusc)-|-(gov|iso)/;

function parseRegions(input: readonly string[]): string[] | 'all' {
  if (!input.includes('all')) return [...new Set(input)].map(validateRegion);
  if (input.length > 1) throw new UsageError('--regions takes either all or a list of Regions.');
  return 'all';
}

/** Used if no Region is configured. Authenticating in a requested Region that is disabled would fail the whole scan. */
function chooseAuthenticationRegion(requested: string[] | 'all'): string | undefined {
  if (requested === 'all') return DEFAULT_REGION;
  return requested.length > 1 && !requested.some((region) => OTHER_PARTITION.test(region))
    ? DEFAULT_REGION
    : requested[0];
}

function listEnabledRegions(account: Authentication): Promise<string[]> {
  return openSession(account)
    .vpcs.listEnabledRegions()
    .catch((error: unknown) => Promise.reject(formatAwsError(error, { ...account.env, profile: account.profile })));
}

export async function scan(options: ScanOptions): Promise<Output> {
  const requested = parseRegions(options.regions ?? []);
  const account = await authenticate(options, chooseAuthenticationRegion(requested));
  const named = requested === 'all' ? await listEnabledRegions(account) : requested;
  const regions = named.length > 0 ? named : [account.env.region];
  const now = Date.now();

  const progress = new Progress(process.stderr);
  const counts = { regions: 0, found: 0, read: 0 };
  function addCount(name: keyof typeof counts, count: number): void {
    counts[name] += count;
    const line = `Scanning: ${counts.regions} of ${regions.length} Regions done, ${counts.read} of ${counts.found} stacks read`;
    const intervalCount = Math.floor((Date.now() - now) / LOG_INTERVAL_MS);
    if (!options.debug) progress.updateStatus(line, intervalCount > 0 ? String(intervalCount) : undefined);
  }
  const scanProgress = {
    addFoundStacks: (count: number) => addCount('found', count),
    addReadStack: () => addCount('read', 1),
  };

  addCount('regions', 0);
  const scans = await pMap(
    regions,
    (region) => scanRegion(openSession(account, region), now, scanProgress).finally(() => addCount('regions', 1)),
    { concurrency: REGION_CONCURRENCY },
  );
  progress.writeLines();
  const [stacks, unchecked] = [scans.flatMap((result) => result.stacks), scans.flatMap((result) => result.unchecked)];
  return buildStackListOutput({ session: account, regions: scans, stacks, unchecked, deleted: [] }, now);
}
