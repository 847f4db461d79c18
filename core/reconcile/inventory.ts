// Reads the resources that decisions and explanations need, in batches: never with one call per ENI.
import { getPendingSecurityGroupIds } from '../decide/in-scope.ts';
import { SCALING_GROUP } from '../explain/instance-launchers.ts';
import { findInstanceResource } from '../explain/instances.ts';
import { findMovableOwnerId, matchOwner } from '../explain/owner-matching.ts';
import type { ErrorCollector } from '../model/api-error.ts';
import { getCniNodeIds, isLambdaEni, matchServiceSecurityGroup } from '../model/orphan-types.ts';
import type { Eni, Instance, Inventory, SubnetsByOwner } from '../model/network.ts';
import { MAX_FILTER_VALUES } from '../model/ports.ts';
import type { EniFilter, NetworkApi } from '../model/ports.ts';
import { getBlockedResourceIds } from '../model/scope.ts';
import type { Scope } from '../model/scope.ts';
import { INSTANCE_TYPE } from '../template/types.ts';

/** EC2 combines filters with AND, so a scope with both subnets and security groups needs every ENI of the VPC. */
function buildEniFilter(scope: Scope): EniFilter {
  const {
    vpcId,
    isVpcPendingDeletion,
    includeUnattributedEnis,
    guardedSecurityGroupIds = new Set(),
    stackFunctions = [],
  } = scope;
  const [subnetIds, securityGroupIds] = [
    [...scope.subnetIds],
    [...new Set([...scope.securityGroupIds, ...guardedSecurityGroupIds])],
  ];
  const isScopedByFunctions = guardedSecurityGroupIds.size === 0 && stackFunctions.length > 0;
  const canNarrow =
    !isVpcPendingDeletion &&
    !includeUnattributedEnis &&
    !isScopedByFunctions &&
    subnetIds.length + securityGroupIds.length < MAX_FILTER_VALUES;
  if (canNarrow && subnetIds.length === 0 && securityGroupIds.length > 0) return { vpcId, securityGroupIds };
  if (canNarrow && securityGroupIds.length === 0 && subnetIds.length > 0) return { vpcId, subnetIds };
  return { vpcId };
}

const getUniqueValues = (values: readonly (string | undefined)[]): string[] => [
  ...new Set(values.flatMap((value) => value ?? [])),
];

function findLoadBalancerId(eni: Eni): string | undefined {
  const { rule, id } = matchOwner(eni) ?? {};
  return rule?.service === 'elb' ? id : undefined;
}

/** Throws if the ENIs cannot be listed. Any other ApiError is recorded in `errors`. */
export async function readInventory(network: NetworkApi, scope: Scope, errors: ErrorCollector): Promise<Inventory> {
  const readIf = async <T>(isNeeded: boolean, read: () => Promise<T[]>): Promise<T[]> =>
    (isNeeded ? await errors.tryCall(read) : undefined) ?? [];

  const filter = buildEniFilter(scope);
  const enis = await network.listEnis(filter);
  const nonLambdaEnis = enis.filter(
    (eni) =>
      !scope.lambdaOnly &&
      !isLambdaEni(eni) &&
      (scope.selectedEniIds?.has(eni.id) ?? getBlockedResourceIds(eni, scope).length > 0),
  );
  // Describe calls omit another account's instances and load balancers, which would then appear to be deleted.
  const sameAccountEnis = nonLambdaEnis.filter(({ accountId }) => accountId === scope.env.accountId);

  const needsSecurityGroups = !scope.lambdaOnly && (scope.isVpcPendingDeletion || scope.securityGroupIds.size > 0);
  const securityGroups = await readIf(needsSecurityGroups, () => network.listSecurityGroups(scope.vpcId));
  const pendingDeletionIds = getPendingSecurityGroupIds(securityGroups, scope);
  const referencingIds = securityGroups
    .filter((securityGroup) =>
      securityGroup.referencedIds.some((id) => id !== securityGroup.id && pendingDeletionIds.has(id)),
    )
    .map(({ id }) => id);
  const rules = await readIf(referencingIds.length > 0, () => network.listSecurityGroupRules(referencingIds));

  const needsEndpoints =
    nonLambdaEnis.some((eni) => matchOwner(eni)?.rule.service === 'vpc-endpoint') ||
    (scope.isVpcPendingDeletion &&
      securityGroups.some((securityGroup) => matchServiceSecurityGroup(securityGroup)?.service === 'guardduty'));
  const endpoints = await readIf(needsEndpoints, () => network.listEndpoints(scope.vpcId));

  const instanceIds = getUniqueValues(sameAccountEnis.map(({ attachment }) => attachment?.instanceId));
  const instances = await readIf(instanceIds.length > 0, () => network.listInstances(instanceIds));

  const loadBalancerIds = getUniqueValues(sameAccountEnis.map(findLoadBalancerId));
  const loadBalancerSubnets =
    loadBalancerIds.length > 0 && (await errors.tryCall(async () => network.getLoadBalancerSubnets?.(loadBalancerIds)));
  // An owner's ENIs identify its subnets, but a subnet filter omits those in its other Availability Zones.
  const ownerIdsWithoutSubnets = getUniqueValues(sameAccountEnis.map(findMovableOwnerId)).filter(
    (id) => !loadBalancerSubnets || !loadBalancerIds.includes(id),
  );
  const descriptions = ownerIdsWithoutSubnets.slice(0, MAX_FILTER_VALUES - 1).map((id) => `*${id}*`);
  const needsOtherZones = ownerIdsWithoutSubnets.length > 0 && filter.subnetIds !== undefined;
  const enisInAllZones = await readIf(needsOtherZones, () => network.listEnis({ vpcId: scope.vpcId, descriptions }));

  const instanceStates = await errors.tryCall(() => readInstanceStates(network, nonLambdaEnis, scope));
  const hasNatGateway = sameAccountEnis.some((eni) => matchOwner(eni)?.rule.service === 'nat-gateway');
  const natStates = hasNatGateway
    ? await errors.tryCall(async () => network.getNatGatewayStates?.(scope.vpcId))
    : undefined;
  const ownerStates = [
    ...(loadBalancerSubnets
      ? loadBalancerIds.map((id) => [id, loadBalancerSubnets.has(id) ? 'active' : 'deleted'] as const)
      : []),
    ...endpoints.map(({ id, state }) => [id, state] as const),
    ...(natStates ?? []),
    ...(instanceStates ?? []),
  ];
  const selectOwnerIds = (pattern: RegExp): Set<string> =>
    new Set(ownerStates.flatMap(([id, state]) => (pattern.test(state) ? id : [])));

  return {
    enis,
    securityGroups: securityGroups,
    rules,
    endpoints: new Map(endpoints.map((endpoint) => [endpoint.id, endpoint])),
    instanceStates,
    instances: new Map(instances.map((instance) => [instance.id, instance])),
    scalingGroupSubnets: (await errors.tryCall(() => readScalingGroups(network, instances, scope))) ?? new Map(),
    subnetsByOwner: new Map([
      ...groupSubnetsByOwner(ownerIdsWithoutSubnets.length > 0 ? [...enis, ...enisInAllZones] : []),
      ...(loadBalancerSubnets || []),
    ]),
    deletedOwnerIds: selectOwnerIds(/^delet/),
    existingOwnerIds: selectOwnerIds(/^(active|available|pending|running|stopp)/),
  };
}

function groupSubnetsByOwner(enis: readonly Eni[]): SubnetsByOwner {
  const subnets = new Map<string, string[]>();
  for (const eni of enis) {
    const id = eni.attachment && findMovableOwnerId(eni);
    if (id) subnets.set(id, getUniqueValues([...(subnets.get(id) ?? []), eni.subnetId]));
  }
  return subnets;
}

/** Reads the subnets of external Auto Scaling groups, unless the VPC is pending deletion and no subnet will remain. */
async function readScalingGroups(
  network: NetworkApi,
  instances: readonly Instance[],
  { isVpcPendingDeletion, resources }: Scope,
): Promise<SubnetsByOwner | undefined> {
  const externalInstances = isVpcPendingDeletion
    ? []
    : instances.filter(({ id, tags }) => !findInstanceResource(id, tags, resources));
  const names = getUniqueValues(externalInstances.map(({ tags }) => tags[SCALING_GROUP.tag]));
  return names.length > 0 ? network.getScalingGroupSubnets?.(names) : undefined;
}

async function readInstanceStates(
  network: NetworkApi,
  enis: readonly Eni[],
  { vpcId, resources }: Scope,
): Promise<Map<string, string>> {
  // An instance that CloudFormation recorded as deleted may still be running.
  const deletedInstanceIds = enis
    .map(({ attachment }) => attachment?.instanceId)
    .filter((id) => resources.getState(INSTANCE_TYPE, id ?? '') === 'deleted');
  const states = await network.getInstanceStates(
    getUniqueValues([...enis.flatMap(getCniNodeIds), ...deletedInstanceIds]),
  );
  if (enis.some((eni) => eni.attachment?.instanceId)) {
    for (const id of await network.listShuttingDownInstanceIds(vpcId)) states.set(id, 'shutting-down');
  }
  return states;
}

// Batched reads across VPCs, so that the number of calls does not grow with the number of stacks.

type VpcReader<T> = (vpcIds: readonly string[]) => Promise<T[]>;

/** Reads each batch of VPCs once, when any VPC in it is first requested. */
function createBatchedReader<T extends { readonly vpcId: string }>(
  vpcIds: readonly string[],
  read: VpcReader<T>,
): VpcReader<T> {
  const responses = new Map<number, Promise<T[]>>();
  return async ([vpcId = '']) => {
    const startIndex = vpcIds.indexOf(vpcId) - (vpcIds.indexOf(vpcId) % MAX_FILTER_VALUES);
    const response = responses.get(startIndex) ?? read(vpcIds.slice(startIndex, startIndex + MAX_FILTER_VALUES));
    responses.set(startIndex, response);
    return (await response).filter((item) => item.vpcId === vpcId);
  };
}

/** Caches the ENIs and security groups of `vpcIds` for one iteration. It ignores other filters: callers select by scope. */
export function shareReads(network: NetworkApi, vpcIds: readonly string[]): NetworkApi {
  const enis = createBatchedReader(vpcIds, (vpcId) => network.listEnis({ vpcId }));
  const securityGroups = createBatchedReader(vpcIds, (batch) => network.listSecurityGroups(batch));
  return {
    ...network,
    listEnis: ({ vpcId }) => enis([vpcId].flat()),
    listSecurityGroups: (vpcId) => securityGroups([vpcId].flat()),
  };
}
