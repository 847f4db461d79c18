// Every constructor of a Scope. The entry points differ only in the arguments that they pass.
import { UNKNOWN_VPC } from '../contract.ts';
import type { Eni, SecurityGroup, Subnet } from '../model/network.ts';
import { isLambdaEni, LAMBDA_DESCRIPTION } from '../model/orphan-types.ts';
import { mayBelongToFunction } from '../model/placement.ts';
import type { NetworkApi } from '../model/ports.ts';
import type { AwsEnvironment, Scope, ScopeVpc } from '../model/scope.ts';
import type { StackRecord } from '../model/stack-records.ts';
import { FUNCTION_TYPE, SECURITY_GROUP_TYPE, StackResources, SUBNET_TYPE, VPC_TYPE } from '../model/stack-resources.ts';
import { isGuard } from '../stack/janitor-resources.ts';
import { isRemovedByUpdate } from '../stack/pending-deletion.ts';
import type { UpdateCleanup } from '../stack/pending-deletion.ts';
import { hasDeletionStarted, isBeingDeleted, isUpdateCleanup } from '../stack/status.ts';
import { buildStackResources, getStackFunctions, parseStackEnvironment, toStackFunction } from '../stack/summary.ts';
import type { ResolvedRecord, StackSummary } from '../stack/summary.ts';

const buildEmptyScope = (env: AwsEnvironment, vpc: ScopeVpc): Scope => ({
  env,
  ...vpc,
  isVpcPendingDeletion: false,
  subnetIds: new Set(),
  securityGroupIds: new Set(),
  resources: StackResources.NONE,
});

// The CLI's targets that are not stacks.

/** `--vpc`, `--subnet` and `--security-group`: the user states that these are pending deletion. */
export const buildNetworkScope = (
  env: AwsEnvironment,
  vpcId: string,
  selected: Pick<Scope, 'isVpcPendingDeletion' | 'subnetIds' | 'securityGroupIds'>,
): Scope => ({ ...buildEmptyScope(env, { vpcId }), ...selected });

/** `--interface` and `scan`: only these ENIs, each evaluated as if its subnet were pending deletion. */
export const buildEniScope = (env: AwsEnvironment, vpcId: string, enis: readonly Eni[]): Scope => ({
  ...buildEmptyScope(env, { vpcId }),
  subnetIds: new Set(enis.map(({ subnetId }) => subnetId)),
  selectedEniIds: new Set(enis.map(({ id }) => id)),
});

// A stack, for the safety net and the CLI.

/** What the stack deletes in one VPC. */
function buildStackScope(summary: Pick<StackSummary, 'stack' | 'resources' | 'functions'>, vpc: ScopeVpc): Scope {
  const { stack, resources, functions } = summary;
  const getIds = (type: string): Set<string> => new Set(resources.getIds(type, ['to-delete', 'failed', 'deleted']));
  return {
    ...buildEmptyScope(parseStackEnvironment(stack), vpc),
    resources,
    isVpcPendingDeletion: getIds(VPC_TYPE).has(vpc.vpcId),
    subnetIds: getIds(SUBNET_TYPE),
    securityGroupIds: getIds(SECURITY_GROUP_TYPE),
    // A healthy stack is evaluated as if it were being deleted, but its functions may be getting new ENIs.
    deletedFunctions: hasDeletionStarted(stack) || isUpdateCleanup(stack) ? functions : [],
  };
}

export interface LocatedStack {
  /** One for each VPC in which the stack has a resource pending deletion, or a function's ENI. */
  readonly scopes: readonly Scope[];
  /** Those that are pending deletion and still exist. */
  readonly subnets: readonly Subnet[];
  readonly securityGroups: readonly SecurityGroup[];
}

/** Returns the results in the order of `summaries`. The number of EC2 calls does not grow with each stack. */
export async function findStackScopes(
  summaries: readonly StackSummary[],
  network: NetworkApi,
): Promise<LocatedStack[]> {
  const getUndeletedIds = ({ resources }: StackSummary, type: string): string[] =>
    resources.getIds(type, ['to-delete', 'failed']);
  const getAllIds = (type: string): string[] => summaries.flatMap((summary) => getUndeletedIds(summary, type));
  // A function in an imported or retained subnet can be located only through its ENIs.
  const mayUseOtherNetwork = ({ functions, resources }: StackSummary): boolean =>
    functions.some(
      ({ placementKeys: [key] }) =>
        (resources.getState(SUBNET_TYPE, key?.split(' ')[0] ?? '') ?? 'retained') === 'retained',
    );

  const [subnets, securityGroups, enis] = await Promise.all([
    network.findSubnets(getAllIds(SUBNET_TYPE)),
    network.findSecurityGroups('id', getAllIds(SECURITY_GROUP_TYPE)),
    summaries.some(mayUseOtherNetwork)
      ? network.listEnis({ vpcId: UNKNOWN_VPC, descriptions: [`${LAMBDA_DESCRIPTION}*`] })
      : [],
  ]);
  const subnetsById = new Map(subnets.map((subnet) => [subnet.id, subnet]));
  const securityGroupsById = new Map(securityGroups.map((securityGroup) => [securityGroup.id, securityGroup]));
  const lambdaEnis = enis.filter(isLambdaEni);

  return summaries.map((summary) => {
    const { functions } = summary;
    const located = {
      subnets: getUndeletedIds(summary, SUBNET_TYPE).flatMap((id) => subnetsById.get(id) ?? []),
      securityGroups: getUndeletedIds(summary, SECURITY_GROUP_TYPE).flatMap((id) => securityGroupsById.get(id) ?? []),
    };
    const functionEnis = mayUseOtherNetwork(summary)
      ? lambdaEnis.filter((eni) => functions.some((stackFunction) => mayBelongToFunction(eni, stackFunction)))
      : [];
    const vpcIds = new Set([
      ...getUndeletedIds(summary, VPC_TYPE),
      ...[...located.subnets, ...located.securityGroups, ...functionEnis].map(({ vpcId }) => vpcId),
    ]);
    const scopes = [...vpcIds].map((vpcId) => ({ ...buildStackScope(summary, { vpcId }), stackFunctions: functions }));
    return { ...located, scopes };
  });
}

// The custom resources.

interface RequestScopeInput {
  readonly stack: StackRecord;
  readonly vpc: ScopeVpc;
  /** Of the stack and its nested stacks. */
  readonly records: readonly ResolvedRecord[];
}

export interface JanitorDeletionInput extends RequestScopeInput {
  /** `records` without the nested stacks that are left to a janitor of their own. */
  readonly assignedRecords: readonly ResolvedRecord[];
  /** Of the ancestor stacks. They can only prevent a mutation. */
  readonly ancestorRecords: readonly ResolvedRecord[];
  /** A guard is remaining, or the janitor does the guards' work under a low concurrency quota. */
  readonly isGuardPhaseUnfinished: boolean;
  /** The ENIs of the stack's functions are in scope in an imported or retained network too. */
  readonly includeRetainedNetwork: boolean;
  readonly includeUnattributedEnis: boolean;
}

/** The janitor in a stack deletion or create rollback. */
export function buildJanitorDeletionScope(input: JanitorDeletionInput): Scope {
  const { stack, vpc, records, assignedRecords, ancestorRecords, includeUnattributedEnis } = input;
  const functions = getStackFunctions(records);
  const resources = buildStackResources([...ancestorRecords, ...records], stack);
  const scope = {
    ...buildStackScope({ stack, resources: buildStackResources(assignedRecords, stack), functions }, vpc),
    resources,
    includeUnattributedEnis,
  };

  const pending = records.filter(({ physicalId, isRetained }) => physicalId && !isRetained);
  const guardedIds = pending.filter(isGuard).map(({ physicalId }) => physicalId);
  // Once the last guard has responded, any ENI that remains on their security groups is another stack's.
  if (guardedIds.length > 0 && !input.isGuardPhaseUnfinished) return scope;
  if (input.includeRetainedNetwork) {
    return { ...scope, guardedSecurityGroupIds: new Set(guardedIds), stackFunctions: functions };
  }
  const isPending = (id: string): boolean =>
    pending.some(({ type, physicalId }) => type === SECURITY_GROUP_TYPE && physicalId === id);
  return { ...scope, guardedSecurityGroupIds: new Set(guardedIds.filter(isPending)) };
}

export interface JanitorCleanupInput extends RequestScopeInput {
  readonly cleanup: UpdateCleanup;
  /** `records` without a nested stack that is left to a janitor of its own, and without the handler itself. */
  readonly assignedRecords: readonly ResolvedRecord[];
  /** The old janitor's SubnetIds, which omit retained subnets. The new template cannot show which those were. */
  readonly oldSubnetIds: readonly string[];
  /** The janitor does the guards' work, under a low concurrency quota. */
  readonly replacesGuards: boolean;
  readonly includeRetainedNetwork: boolean;
}

/** The janitor in an update cleanup: Lambda ENIs in the removed or replaced subnets, and those of removed functions. */
export function buildJanitorCleanupScope(input: JanitorCleanupInput): Scope {
  const { stack, vpc, records, assignedRecords, cleanup } = input;
  const isSecurityGroupRemoved = (id: string): boolean => isRemovedByUpdate(SECURITY_GROUP_TYPE, id, cleanup);
  const guardedIds = records
    .filter((record) => isGuard(record) && record.physicalId)
    .filter(({ type, physicalId, isRemoved }) => isRemoved || isRemovedByUpdate(type, physicalId, cleanup))
    .map(({ physicalId }) => physicalId)
    .filter((id) => input.includeRetainedNetwork || isSecurityGroupRemoved(id));
  const deletingFunctions = assignedRecords.filter((record) => record.type === FUNCTION_TYPE && isBeingDeleted(record));
  return {
    ...buildEmptyScope(parseStackEnvironment(stack), vpc),
    subnetIds: new Set(
      input.oldSubnetIds.filter((id) => isRemovedByUpdate(SUBNET_TYPE, id, { ...cleanup, records: assignedRecords })),
    ),
    securityGroupIds: new Set(input.replacesGuards ? guardedIds.filter(isSecurityGroupRemoved) : []),
    guardedSecurityGroupIds: new Set(guardedIds),
    stackFunctions: guardedIds.length > 0 ? deletingFunctions.map(toStackFunction) : [],
    deletedFunctions: getStackFunctions(records),
    lambdaOnly: true,
  };
}

export interface GuardScopeInput extends RequestScopeInput {
  readonly securityGroupId: string;
  readonly isSecurityGroupPendingDeletion: boolean;
}

/** A guard: the Lambda ENIs on its security group. */
export function buildGuardScope(input: GuardScopeInput): Scope {
  const { stack, vpc, records, securityGroupId } = input;
  const functions = getStackFunctions(records);
  return {
    ...buildEmptyScope(parseStackEnvironment(stack), vpc),
    resources: isUpdateCleanup(stack) ? StackResources.NONE : buildStackResources(records, stack),
    securityGroupIds: new Set(input.isSecurityGroupPendingDeletion ? [securityGroupId] : []),
    guardedSecurityGroupIds: new Set([securityGroupId]),
    stackFunctions: functions,
    deletedFunctions: functions,
    lambdaOnly: true,
  };
}
