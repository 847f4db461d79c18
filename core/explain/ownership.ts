// Determines whether an ENI's owner is a resource of the stack, or belongs to another account.
import type { Explanation } from '../model/finding.ts';
import { sanitizeName } from '../model/remediation.ts';
import type { ResourceState, StackResource, StackResources } from '../model/stack-resources.ts';
import { joinSentences } from '../util/text.ts';

export interface Ownership {
  /** `undefined` if the owner is not in the stack. */
  readonly state?: ResourceState;
  /** When CloudFormation recorded the owner as deleted. */
  readonly deletedAt?: number;
  /** If the stack retains the owner, the clause that is appended to the owner's name. */
  readonly retainedClause?: string;
  readonly advice?: string;
  /** The ENI may instead belong to a resource of the same type that the stack deletes or has deleted. */
  readonly mayBeDeleted?: boolean;
}

/** An update cleanup keeps the resources that are still in the template. That is not a `Retain` policy. */
export const getRetainVerb = (resource?: StackResource): string => (resource?.isRetainedByUpdate ? 'keeps' : 'retains');

const getRetainedAdvice = ({ isRetainedByUpdate }: StackResource): string =>
  isRetainedByUpdate
    ? 'If the template sets this network, change it there too.'
    : 'Retain the blocked resources too, with the janitor if the stack has one, or remove the blocker manually.';

/** For an owner that is identified by its ID. */
export function getOwnership(resource: StackResource): Ownership {
  const { state, logicalId, at } = resource;
  if (state !== 'retained') return { state, deletedAt: state === 'deleted' ? at : undefined };
  const retainedClause = `, which this stack ${getRetainVerb(resource)} as ${sanitizeName(logicalId) ?? 'one of its resources'}`;
  return { state, retainedClause, advice: getRetainedAdvice(resource) };
}

/** A physical ID may be an ARN or have several parts, and a cache node's ID is the cache's ID plus numbers. */
function matchesPhysicalId(ownerId: string, physicalId: string): boolean {
  const [owner, recorded] = [ownerId.toLowerCase(), physicalId.toLowerCase()];
  if (recorded.split(/[/|]/).includes(owner)) return true;
  return owner.startsWith(recorded) && /^(-\d{3,4})*$/.test(owner.slice(recorded.length));
}

/** A retained candidate takes priority over a deleted one, so that an ambiguous ENI is reported as a blocker. */
function getOwnershipAmong(candidates: readonly StackResource[]): Ownership {
  const retained = candidates.filter(({ state }) => state === 'retained');
  const hasPendingDeletion = candidates.some(({ state }) => state === 'to-delete');
  const [first] = retained;
  if (!first) return hasPendingDeletion ? { state: 'to-delete' } : {};
  const names = retained
    .slice(0, 2)
    .map(({ logicalId, physicalId }) => `${sanitizeName(logicalId) ?? '?'} (${sanitizeName(physicalId) ?? '?'})`);
  const caveat = hasPendingDeletion ? ' (the template does not distinguish it from one that the stack deletes)' : '';
  return {
    state: 'retained',
    retainedClause: `, ${hasPendingDeletion ? 'perhaps' : 'probably'} ${names.join(' or ')}, which this stack ${getRetainVerb(first)}${caveat}`,
    advice: getRetainedAdvice(first),
    mayBeDeleted: hasPendingDeletion || candidates.some(({ state }) => state === 'deleted'),
  };
}

/**
 * For an owner that may be any stack resource of `types`.
 * @param ownerId If set, only a resource with that ID matches, so that an external resource is not attributed to the
 * stack.
 */
export const inferOwnershipByType = (
  { all }: StackResources,
  types: readonly string[] = [],
  ownerId?: string,
): Ownership =>
  getOwnershipAmong(
    all.filter(({ type, physicalId }) => types.includes(type) && (!ownerId || matchesPhysicalId(ownerId, physicalId))),
  );

/** For an ENI that does not name its owner, such as a database's: matches the security groups in the template. */
export function inferOwnershipBySecurityGroups(
  { all }: StackResources,
  types: readonly string[],
  securityGroupIds: readonly string[],
): Ownership {
  const candidates = all.filter(({ type }) => types.includes(type));
  const isOnEni = (id: string): boolean => securityGroupIds.includes(id);
  const overlapping = candidates.filter((resource) => resource.securityGroupIds?.some(isOnEni));
  // Two databases may share one group and differ in another.
  const exact = overlapping.filter((resource) => resource.securityGroupIds?.every(isOnEni));
  const unresolved = candidates.filter(
    (resource) => resource.hasUnknownSecurityGroups || !resource.securityGroupIds?.length,
  );
  const likeliest = [exact, overlapping].find((resources) => resources.length > 0) ?? unresolved;
  // A retained resource with unresolved security groups may use these too.
  const retainedUnresolved = candidates.filter(
    (resource) => resource.state === 'retained' && resource.hasUnknownSecurityGroups,
  );
  return getOwnershipAmong([...new Set([...likeliest, ...retainedUnresolved])]);
}

/** Adds the owner's lifecycle to `explanation`, and says so if the stack retains the owner. */
export function applyOwnership(
  explanation: Explanation,
  { state, retainedClause, advice, mayBeDeleted }: Ownership,
): Explanation {
  if (!retainedClause)
    return { ...explanation, ownerLifecycle: state === 'to-delete' ? 'deleted-with-stack' : undefined };
  return {
    ...explanation,
    ownerLifecycle: mayBeDeleted ? undefined : 'retained',
    summary: explanation.summary + retainedClause,
    advice: joinSentences(advice, explanation.advice),
  };
}

/** For a resource that another account owns in a shared VPC. AWS would reject any command from this account. */
export function markAsOtherAccount<T extends Explanation>(explanation: T, accountId: string): T {
  const account = sanitizeName(accountId) ? `account ${accountId}` : 'another account';
  return {
    ...explanation,
    summary: `${explanation.summary}, in ${account}`,
    advice: 'Only that account can change or delete it.',
    remediations: [],
    optIn: undefined,
    deletesData: undefined,
    // A deletion that has already started still completes.
    ownerLifecycle: explanation.ownerLifecycle === 'releasing' ? 'releasing' : undefined,
  };
}
