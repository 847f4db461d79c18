// Shares one IAM policy between the janitors of a network, and keeps each role within IAM's quotas.
import { CfnResource, Fn, Token } from 'aws-cdk-lib';
import type { Stack } from 'aws-cdk-lib';
import { UNKNOWN_VPC } from '../../core/contract.ts';
import { asList } from '../../core/template/values.ts';
import { removeNodeDependency } from '../cdk-internals.ts';
import type { Provider } from '../handler/provider.ts';
import type { Handler } from '../handler/function.ts';
import { getDerivedProps, getItemResource, replaceAbsentVpcId } from '../janitor.ts';
import type { Janitor } from '../janitor.ts';
import { createJanitor } from './janitor-factory.ts';
import { areMutuallyExclusive, getExistenceClauses, setCondition } from '../analysis/conditions.ts';
import type { Clause } from '../analysis/conditions.ts';
import { liftValue } from '../analysis/lift-value.ts';
import { ResourceResolver } from '../analysis/resource-resolver.ts';
import { hashWithoutStackName, isOfType, removeConstruct, getRootStack } from '../analysis/tree.ts';
import { addWarning } from '../validation.ts';

const MANAGED_POLICY_TYPE = 'AWS::IAM::ManagedPolicy';
/** IAM's default quota. */
const MAX_MANAGED_POLICIES_PER_ROLE = 10;
/** A managed policy holds 6,144 characters: about 1,000 for the statements, and up to 72 for each subnet ARN. */
const MAX_SUBNETS_PER_POLICY = 70;
/** A managed policy's Description holds 1,000 characters. */
const MAX_SUBNETS_IN_DESCRIPTION = 32;

type JanitorWithHandler = Janitor & { readonly provider: Required<Provider> };

/** Returns false with a shared provider, and for an immutable or precreated role, whose policies are not synthesized. */
const hasSynthesizedPolicy = (resolver: ResourceResolver, janitor: Janitor): janitor is JanitorWithHandler =>
  janitor.ownPolicy !== undefined && resolver.getDefinition(janitor.ownPolicy).Type !== undefined;

/** Returns the alternative conjunctions under which the janitor exists, including those of enclosing templates. */
const getExistenceConditions = (resolver: ResourceResolver, { resource, when = [[]] }: Janitor): Clause[][] =>
  when.map((clauses) => [...clauses, ...getExistenceClauses(resolver, resource.stack.nestedStackResource)]);

interface PolicyScope {
  readonly janitor: JanitorWithHandler;
  /** The outermost stack that can name the network: the handler's, or else the janitor's. */
  readonly stack: Stack;
  /** The VPC ID or the subnet IDs, and the janitor's conditions, as that stack's template writes them. */
  readonly networkIds: unknown;
  readonly when: Clause[][];
  /** Equal for janitors that can share a policy. */
  readonly key: string;
}

function getPolicyScope(resolver: ResourceResolver, janitor: JanitorWithHandler): PolicyScope {
  const { resource, vpcId, subnetIds, props, provider } = janitor;
  const handlerStack = provider.handler.resource.stack;
  const conditions = getExistenceConditions(resolver, janitor);
  const ids = resolver.resolve(vpcId === UNKNOWN_VPC ? subnetIds : vpcId, resource);
  const isConditional = conditions
    .flat()
    .some((clause) => clause.stack.node.scopes.slice(0, -1).includes(handlerStack));
  const lifted = liftValue(resolver, ids, { source: resource.stack, target: handlerStack, isConditional });
  const [stack, networkIds] = lifted === undefined ? [resource.stack, ids] : [handlerStack, lifted];
  const idKeys = asList(networkIds).map((id) => resolver.getKey(id));
  const permissions = [props.dryRun ?? false, props.alsoRemove?.toSorted() ?? []];
  return {
    janitor,
    stack,
    networkIds,
    when: conditions.map((clauses) => clauses.filter((clause) => clause.stack === stack)),
    key: [
      `"${provider.handler.node.path}"`,
      `"${stack.node.path}/"`,
      ...idKeys.sort(),
      JSON.stringify(permissions),
    ].join(' '),
  };
}

/**
 * Adds a janitor to own a policy that only nested stacks use. Their update cleanups run concurrently with the parent's,
 * and the parent's old janitor delays the old policy's deletion until their old guards have responded.
 */
function addPolicyOwner({ janitor, stack, networkIds, key }: PolicyScope, when: Clause[][]): Janitor | undefined {
  const network =
    janitor.vpcId === UNKNOWN_VPC
      ? { vpcId: UNKNOWN_VPC, subnetIds: networkIds }
      : { vpcId: networkIds, subnetIds: [] };
  const id = `EniJanitorShared${hashWithoutStackName(stack, key)}`;
  const spec = { id, stack, handlerStack: stack, ...network, when, coveredItems: [] };
  return createJanitor(spec, { props: getDerivedProps(janitor), isAutomatic: true });
}

/** Returns the janitors of one network, of which only the first has a policy. */
function sharePolicy(scopes: PolicyScope[]): Janitor[] {
  const janitors = scopes.map(({ janitor }) => janitor);
  const [first] = scopes;
  if (!first || scopes.length === 1) return janitors;
  const when = scopes.flatMap((scope) => scope.when);
  const owner = janitors.find(({ resource }) => resource.stack === first.stack) ?? addPolicyOwner(first, when);
  const policy = owner?.provider.policy;
  if (!owner?.ownPolicy || !policy) return janitors;

  owner.ownPolicy.addOverride('Condition', owner.ownPolicy.cfnOptions.condition?.logicalId);
  setCondition(owner.ownPolicy, ...when);
  const sharers = janitors
    .filter((janitor) => janitor !== owner)
    .map((janitor) => {
      removeNodeDependency(janitor.resource, janitor.provider.policy);
      removeConstruct(janitor.provider.policy);
      janitor.resource.node.addDependency(policy);
      return { ...janitor, provider: owner.provider, ownPolicy: undefined };
    });
  return [owner, ...sharers];
}

/** Counts the managed policies of one role. */
class ManagedPolicyQuota {
  /** By root stack. Policies whose conditions are mutually exclusive occupy one slot, which lists all their conditions. */
  private readonly slots = new Map<Stack, Clause[][][]>();
  private readonly existingCount: number;

  constructor(existingCount: number) {
    this.existingCount = existingCount;
  }

  /** Returns false, and reserves nothing, if the role could then exceed the quota. */
  tryReserve(rootStack: Stack, when: Clause[][]): boolean {
    const slots = this.slots.getOrInsert(rootStack, []);
    const sharedSlot = slots.find((slot) => areMutuallyExclusive(slot, when));
    if (sharedSlot) sharedSlot.push(...when);
    else slots.push([...when]);
    // During an update, a stack's old policies stay attached until its cleanup.
    const counts = [...this.slots.values()].map(({ length }) => length);
    const peakCount = counts.reduce((sum, count) => sum + count, this.existingCount + Math.max(...counts));
    if (sharedSlot || peakCount <= MAX_MANAGED_POLICIES_PER_ROLE) return true;
    slots.pop();
    return false;
  }
}

const getRoleNameKey = (resolver: ResourceResolver, handler: Handler): string =>
  resolver.getKey(resolver.resolve(handler.role.roleName, handler));

/** Counts the managed policies that the app attaches to the handler's role. Those of an imported role are unknown. */
function countAttachedPolicies(resolver: ResourceResolver, handler: Handler, resources: CfnResource[]): number {
  const role = handler.role.node.defaultChild;
  const listed = role && CfnResource.isCfnResource(role) ? asList(resolver.getProperties(role).ManagedPolicyArns) : [];
  const roleNameKey = getRoleNameKey(resolver, handler);
  const attached = resources
    .filter((resource) => isOfType(resource, MANAGED_POLICY_TYPE))
    .filter((policy) =>
      asList(resolver.getProperties(policy).Roles).some((name) => resolver.getKey(name) === roleNameKey),
    );
  return listed.length + attached.length;
}

function omitJanitor(janitor: Janitor, reason: string): void {
  const { resource, provider, exclusiveItems = [] } = janitor;
  const uncovered = [...exclusiveItems].map(getItemResource);
  for (const scope of uncovered.length > 0 ? uncovered : [resource.stack]) {
    addWarning(scope, 'notProtected', `the janitor ${resource.node.scope?.node.id} is omitted, because ${reason}`);
  }
  removeConstruct(resource);
  if (provider.policy) removeConstruct(provider.policy);
}

const USE_SHARED_PROVIDER = 'Set serviceToken to use a shared provider, which needs no policy for each network.';
const TOO_MANY_SUBNETS = `its IAM policy cannot list more than ${MAX_SUBNETS_PER_POLICY} subnets. ${USE_SHARED_PROVIDER}`;
const TOO_MANY_POLICIES =
  `its handler's role would exceed IAM's quota of ${MAX_MANAGED_POLICIES_PER_ROLE} managed policies during an update, ` +
  `when the old and the new policy of each network are attached. ${USE_SHARED_PROVIDER}`;

/**
 * Returns the janitors that remain, in their order, followed by any new policy owner. Earlier janitors have priority.
 *
 * @param resources Every resource of the Stage.
 */
export function allocatePolicies(janitors: Janitor[], resources: CfnResource[]): Janitor[] {
  const resolver = new ResourceResolver();
  const scopes = janitors
    .filter((janitor) => hasSynthesizedPolicy(resolver, janitor))
    .map((janitor) => getPolicyScope(resolver, janitor));
  const remaining = new Map(janitors.map((janitor) => [janitor.resource, janitor]));
  const quotas = new Map<string, ManagedPolicyQuota>();

  function findQuotaViolation(
    { resource, vpcId, subnetIds }: Janitor,
    handler: Handler,
    when: Clause[][],
  ): string | undefined {
    if (vpcId === UNKNOWN_VPC && asList(subnetIds).length > MAX_SUBNETS_PER_POLICY) return TOO_MANY_SUBNETS;
    const quota = quotas.getOrInsertComputed(
      `${resource.stack.account} ${getRoleNameKey(resolver, handler)}`,
      () => new ManagedPolicyQuota(countAttachedPolicies(resolver, handler, resources)),
    );
    return quota.tryReserve(getRootStack(resource.stack), when) ? undefined : TOO_MANY_POLICIES;
  }

  // An explicit janitor keeps its own policy, because the app may give its resource a condition.
  for (const networkScopes of Map.groupBy(scopes, ({ janitor, key }) =>
    janitor.isAutomatic ? key : janitor,
  ).values()) {
    const [{ janitor: first }] = networkScopes as [PolicyScope];
    const when = networkScopes.flatMap(({ janitor }) => getExistenceConditions(resolver, janitor));
    const violation = findQuotaViolation(first, first.provider.handler, when);
    if (violation) {
      for (const { janitor } of networkScopes) {
        omitJanitor(janitor, violation);
        remaining.delete(janitor.resource);
      }
    } else {
      for (const janitor of sharePolicy(networkScopes)) remaining.set(janitor.resource, janitor);
    }
  }

  const usedHandlers = new Set(remaining.values().map(({ provider }) => provider.handler));
  for (const { janitor } of scopes) {
    if (!usedHandlers.has(janitor.provider.handler)) janitor.provider.handler.removeRunPolicy();
  }
  return [...remaining.values()];
}

/**
 * When a parameter changes the network, the old guards need the old policy during the update cleanup. A new Description
 * replaces a managed policy, whereas nothing replaces an `AWS::IAM::Policy` and `cdk diff` ignores `AWS::IAM::RolePolicy`.
 * The construct stays an `iam.Policy`, which supports immutable and precreated roles.
 */
export function convertToManagedPolicy(policy: CfnResource, { vpcId, subnetIds }: Janitor): void {
  const listedSubnetIds = Array.isArray(subnetIds) ? subnetIds.slice(0, MAX_SUBNETS_IN_DESCRIPTION) : subnetIds;
  const network =
    vpcId === UNKNOWN_VPC ? Token.asString({ 'Fn::Join': [',', listedSubnetIds] }) : replaceAbsentVpcId(vpcId, policy);
  policy.addOverride('Type', MANAGED_POLICY_TYPE);
  policy.addPropertyOverride('Description', Fn.join('', ['eni-janitor: permissions in ', network]));
  policy.addPropertyDeletionOverride('PolicyName');
}
