// Finds the consumers of Lambda ENIs with ListFunctions. It returns 50 versions per call, and shares 15 calls per second
// with every deployment in the account, so a scan starts only when needed and may span several iterations.
import { ApiError, isTransientError } from '../model/api-error.ts';
import type { Finding } from '../model/finding.ts';
import { isDetached } from '../model/network.ts';
import type { Eni, FunctionVersion } from '../model/network.ts';
import { isAttachedByLambda } from '../model/orphan-types.ts';
import { ConsumerIndex } from '../model/placement.ts';
import type { FunctionVersions, NetworkApi } from '../model/ports.ts';
import { FUNCTION_TYPE } from '../model/stack-resources.ts';
import type { StackResources } from '../model/stack-resources.ts';
import { FUNCTION_SCAN_TTL_MS, LIST_FUNCTIONS_LAG_MS, MAX_OBSERVATION_GAP_MS } from '../model/timing.ts';
import type { Clock } from '../util/time.ts';

const SMALL_ACCOUNT_PAGE_COUNT = 2;

/**
 * What the caller needs to know about consumers. A mutation gets the scan that it needs in every mode.
 * - `none`: an attached ENI may be assumed to be draining.
 * - `if-small`: the same, unless the account is small.
 * - `required`: no disposition may rest on an assumption.
 * - `recent`: nor on a scan that is stale.
 * - `fresh`: nor on an earlier iteration's scan.
 */
export type FunctionScanMode = 'none' | 'if-small' | 'required' | 'recent' | 'fresh';

export interface FunctionScanRequest {
  readonly versions: FunctionVersions;
  /** An unfinished scan is resumed only if it started after one of these ENIs was observed, and not before `notBefore`. */
  readonly eniIds: readonly string[];
  readonly notBefore?: number;
  /** Stop if the account turns out not to be small. */
  readonly onlyIfSmall?: boolean;
}

export interface FunctionScanNeeds {
  readonly mode: FunctionScanMode;
  readonly findings: readonly Finding[];
  readonly detachedEniIds: ReadonlySet<string>;
  /** The mutations that wait only for a scan, each with the earliest start time that counts as evidence. */
  readonly awaitingScan: readonly (Pick<Finding, 'id' | 'evidence'> & { readonly notBefore: number })[];
  /** The last complete scan is old enough to be worth repeating. */
  readonly isStale: boolean;
}

const requestFullScan = (findings: readonly { readonly id: string }[]): FunctionScanRequest | undefined =>
  findings.length > 0 ? { versions: 'all', eniIds: findings.map(({ id }) => id) } : undefined;

/** Returns the scan that an iteration needs, if any. Pure. */
export function planFunctionScan(needs: FunctionScanNeeds): FunctionScanRequest | undefined {
  const { mode, findings, detachedEniIds, awaitingScan, isStale } = needs;
  const covered = awaitingScan.filter(({ evidence }) => evidence === 'scan');
  if (covered.length > 0) {
    const notBefore = covered.reduce((earliest, mutation) => Math.min(earliest, mutation.notBefore), Infinity);
    return { versions: 'current', eniIds: covered.map(({ id }) => id), notBefore };
  }

  const needsFullScan = ({ id, evidence, disposition, scopeReason, blockedResourceIds }: Finding): boolean => {
    if (mode === 'fresh' || (mode === 'recent' && isStale)) return evidence !== undefined;
    // A scan during the grace period leaves only the current functions to be scanned after it.
    if (evidence === 'assumption') return mode === 'if-small' ? disposition === 'delete' : mode !== 'none';
    if (evidence !== 'scan' || !isStale || disposition === 'delete') return false;
    // When an attached ENI loses its last consumer, Lambda detaches it. A detached ENI gives no such sign.
    if (detachedEniIds.has(id) && scopeReason !== 'unattributed') return true;
    // A new function may have taken over a draining ENI, and waiting for that would delay the stack for nothing.
    return mode === 'required' && disposition === 'wait' && blockedResourceIds.length === 0;
  };
  const required = requestFullScan(awaitingScan) ?? requestFullScan(findings.filter(needsFullScan));
  if (required) return required;

  const optional = requestFullScan(
    findings.filter(
      ({ evidence, disposition }) => evidence === 'assumption' && (mode === 'if-small' || disposition === 'delete'),
    ),
  );
  return optional && { ...optional, onlyIfSmall: true };
}

/** Returns the one scan that serves many scopes. Current functions come first, since a mutation is waiting for them. */
export function mergeScanRequests(requests: readonly FunctionScanRequest[]): FunctionScanRequest | undefined {
  const { current, all } = Object.groupBy(requests, ({ versions }) => versions);
  const merged = current ?? all;
  return (
    merged && {
      versions: current ? 'current' : 'all',
      eniIds: merged.flatMap(({ eniIds }) => eniIds),
      notBefore: Math.min(...merged.map(({ notBefore = -Infinity }) => notBefore)),
      onlyIfSmall: merged.every(({ onlyIfSmall }) => onlyIfSmall),
    }
  );
}

/** Empty if the request was `onlyIfSmall` and the account is large. */
export interface FunctionScanResult {
  readonly completed?: FunctionVersions;
  /** The scan used up its time slice, and the next iteration should resume it. */
  readonly pendingScanStartedAt?: number;
  readonly error?: ApiError;
}

interface FunctionScan {
  readonly startedAt: number;
  /** The ENIs that had been observed when it started. It is no evidence about any other. */
  readonly eniIds: ReadonlySet<string>;
  readonly functions: FunctionVersion[];
  pageCount: number;
  /** When its latest page arrived. */
  endedAt: number;
  nextMarker?: string;
}

type CompleteScan = Pick<FunctionScan, 'startedAt' | 'endedAt' | 'eniIds'> & { readonly consumers: ConsumerIndex };

export interface FunctionScanLimits {
  /** How long one call of `scan` may take. Without it, `scan` reads every page. */
  readonly scanSliceMs?: number;
  readonly signal: AbortSignal;
}

export class FunctionScanner {
  private fullScan?: CompleteScan;
  /** Only if it is more recent than `fullScan`. */
  private currentScan?: CompleteScan;
  private readonly unfinished = new Map<FunctionVersions, FunctionScan>();
  private readonly observedEniIds = new Set<string>();
  private running?: Promise<FunctionScanResult>;
  private isLargeAccount = false;
  private readonly network: NetworkApi;
  private readonly clock: Clock;
  private readonly limits: FunctionScanLimits;

  constructor(network: NetworkApi, clock: Clock, limits: FunctionScanLimits) {
    this.network = network;
    this.clock = clock;
    this.limits = limits;
  }

  /** The latest complete scan of the current functions. */
  get latestScan(): Pick<FunctionScan, 'startedAt' | 'endedAt'> | undefined {
    return this.currentScan ?? this.fullScan;
  }

  get isStale(): boolean {
    const ageMs = this.clock.now() - (this.fullScan?.endedAt ?? Infinity);
    return ageMs >= FUNCTION_SCAN_TTL_MS[this.isLargeAccount ? 'large' : 'small'];
  }

  /** Omits the functions that the stack has deleted since the scan started. Returns `undefined` if no scan covers `eni`. */
  findConsumers(eni: Eni, resources: StackResources): readonly FunctionVersion[] | undefined {
    if (!this.fullScan?.eniIds.has(eni.id)) return undefined;
    // A function that is listed after the stack deleted its own of that name is someone else's. The lag of ListFunctions
    // is allowed for only while the ENI is attached, where the result cannot lead to a deletion.
    const lagMs = isAttachedByLambda(eni) && !isDetached(eni) ? LIST_FUNCTIONS_LAG_MS : 0;
    const findInScan = (scan: CompleteScan | undefined): FunctionVersion[] =>
      scan?.consumers.findConsumers(eni).filter(({ name }) => {
        const resource = resources.find(FUNCTION_TYPE, name);
        return !(resource?.state === 'deleted' && resource.at > scan.startedAt - lagMs);
      }) ?? [];
    const consumers = findInScan(this.fullScan);
    return consumers.length > 0 ? consumers : findInScan(this.currentScan);
  }

  /** A scan that starts after this call covers `enis`. */
  recordObserved(enis: readonly Eni[]): void {
    for (const { id } of enis) this.observedEniIds.add(id);
  }

  /** Reads pages until the last one, or until the time slice ends. Concurrent callers share one scan. */
  scan(request: FunctionScanRequest): Promise<FunctionScanResult> {
    return (this.running ??= this.readPages(request).finally(() => (this.running = undefined)));
  }

  private async readPages(request: FunctionScanRequest): Promise<FunctionScanResult> {
    const { versions, onlyIfSmall } = request;
    if (onlyIfSmall && this.isLargeAccount) return {};
    const { scanSliceMs, signal } = this.limits;
    const sliceStartedAt = this.clock.now();
    const scan = this.resumeOrStart(request);
    try {
      while (await this.readPage(scan, versions)) {
        this.isLargeAccount ||= scan.pageCount >= SMALL_ACCOUNT_PAGE_COUNT;
        if (onlyIfSmall && this.isLargeAccount) return {};
        if (scanSliceMs !== undefined && (signal.aborted || this.clock.now() - sliceStartedAt >= scanSliceMs)) {
          return { pendingScanStartedAt: scan.startedAt };
        }
      }
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      // After a transient error the scan resumes at this page. Any other error may be a rejection of the marker.
      if (!isTransientError(error)) this.unfinished.delete(versions);
      return { error };
    }
    this.unfinished.delete(versions);
    const { startedAt, endedAt, eniIds, functions } = scan;
    const complete = { startedAt, endedAt, eniIds, consumers: new ConsumerIndex(functions) };
    [this.fullScan, this.currentScan] = versions === 'all' ? [complete, undefined] : [this.fullScan, complete];
    return { completed: versions };
  }

  private resumeOrStart(request: FunctionScanRequest): FunctionScan {
    const { versions, eniIds, notBefore = -Infinity } = request;
    const now = this.clock.now();
    const unfinished = this.unfinished.get(versions);
    if (
      unfinished &&
      unfinished.startedAt >= notBefore &&
      now - unfinished.endedAt <= MAX_OBSERVATION_GAP_MS &&
      eniIds.some((id) => unfinished.eniIds.has(id))
    ) {
      return unfinished;
    }
    const scan = { startedAt: now, endedAt: now, eniIds: new Set(this.observedEniIds), functions: [], pageCount: 0 };
    this.unfinished.set(versions, scan);
    return scan;
  }

  /** Returns whether there is another page. */
  private async readPage(scan: FunctionScan, versions: FunctionVersions): Promise<boolean> {
    const page = await this.network.getFunctionPage(scan.nextMarker, versions);
    scan.functions.push(...page.functions);
    scan.pageCount += 1;
    scan.endedAt = this.clock.now();
    scan.nextMarker = page.nextMarker;
    return page.nextMarker !== undefined;
  }
}
