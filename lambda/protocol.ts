// The custom resource request, the physical ID in its response, and the payload of a continuation.
import { createHash } from 'node:crypto';
import { JANITOR_PHYSICAL_ID, UNKNOWN_VPC } from '../core/contract.ts';
import type { JanitorProperties } from '../core/contract.ts';
import { parseList } from './properties.ts';
import type { Settings } from './properties.ts';

export interface Request {
  readonly RequestType?: unknown;
  readonly ResponseURL: string;
  readonly StackId: string;
  readonly RequestId: string;
  readonly LogicalResourceId: string;
  readonly PhysicalResourceId?: string;
  readonly ResourceType?: string;
  readonly ResourceProperties?: unknown;
  readonly OldResourceProperties?: unknown;
  /** Not CloudFormation's: the serialized `Continuation`, when the handler invokes itself. */
  readonly HandOff?: unknown;
}

const LOOPBACK_HOST = /^(127(\.\d+){3}|localhost|\[::1\])$/;

/** Returns why no response can be sent, or `undefined`. It never quotes the presigned URL, which is a credential. */
export function validateResponseUrl(event: unknown): string | undefined {
  const { ResponseURL } = (event ?? {}) as Partial<Record<keyof Request, unknown>>;
  const url = typeof ResponseURL === 'string' ? URL.parse(ResponseURL) : null;
  if (!url) return 'the event has no valid ResponseURL';
  const isSafe = url.protocol === 'https:' || (url.protocol === 'http:' && LOOPBACK_HOST.test(url.hostname));
  return isSafe ? undefined : 'the ResponseURL is neither https nor on loopback';
}

/**
 * A parameter can change the VPC or replace a subnet without changing any logical ID. Adding or removing subnets does
 * not count, because CloudFormation rejects a replacement when rollback is disabled.
 */
function isNetworkReplaced(
  { OldResourceProperties }: Request,
  { vpcId, subnetIds, targetsParentStack: hostIsParent }: Settings,
): boolean {
  const old = (OldResourceProperties ?? {}) as Partial<JanitorProperties>;
  const [oldVpcId = vpcId] = parseList(old.VpcId);
  if (hostIsParent || [vpcId, oldVpcId].includes(UNKNOWN_VPC)) return false;
  const [oldIds, newIds] = [new Set(parseList(old.SubnetIds)), new Set(subnetIds)];
  return oldVpcId !== vpcId || (!oldIds.isSubsetOf(newIds) && !newIds.isSubsetOf(oldIds));
}

/** For Create and Update. A new physical ID makes CloudFormation send a Delete for the old one in the update cleanup. */
export function getPhysicalId(request: Request, settings: Settings): string {
  if (settings.securityGroupId) return settings.securityGroupId;
  if (!isNetworkReplaced(request, settings)) return request.PhysicalResourceId ?? JANITOR_PHYSICAL_ID;
  const hash = createHash('sha256').update([settings.vpcId, ...settings.subnetIds].join());
  return `${JANITOR_PHYSICAL_ID}-${hash.digest('hex').slice(0, 8)}`;
}

/** What one invocation passes to the next. It has no scope and no evidence: each invocation reads those itself. */
export interface Continuation {
  /** When CloudFormation sent the request. It is used only until the resource's own timestamp has been read. */
  readonly requestedAt: number;
  /** When CloudFormation was last deleting a resource, or a blocker last made progress. */
  readonly lastProgressAt: number;
  readonly hasBlockers: boolean;
  /** The account has so many function versions that an invocation ended before its scan did. */
  readonly isScanTooLong: boolean;
  readonly removedCount: number;
  readonly invocationCount: number;
}

/** The keys never change, because the handler may be updated between two invocations. */
export const serializeContinuation = (continuation: Continuation): Record<string, number | boolean> => ({
  requestedAt: continuation.requestedAt,
  lastMovedAt: continuation.lastProgressAt,
  sawBlockers: continuation.hasBlockers,
  listingTooLong: continuation.isScanTooLong,
  removed: continuation.removedCount,
  invocations: continuation.invocationCount,
});

const toNaturalNumber = (value: unknown): number => (typeof value === 'number' && value > 0 ? Math.floor(value) : 0);

/** A request from CloudFormation has no continuation, and parses as a first invocation that started at `now`. */
export function parseContinuation({ HandOff }: Request, now: number): Continuation {
  const payload = (HandOff ?? {}) as Record<string, unknown>;
  return {
    requestedAt: Math.min(toNaturalNumber(payload.requestedAt) || now, now),
    lastProgressAt: Math.min(toNaturalNumber(payload.lastMovedAt), now),
    hasBlockers: payload.sawBlockers === true,
    isScanTooLong: payload.listingTooLong === true,
    removedCount: toNaturalNumber(payload.removed),
    invocationCount: toNaturalNumber(payload.invocations),
  };
}
