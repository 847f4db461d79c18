// Resolves a target to its scopes: one for each VPC in which it has a resource.
import { ApiError } from '../../core/model/api-error.ts';
import type { SecurityGroup, Subnet } from '../../core/model/network.ts';
import type { Scope } from '../../core/model/scope.ts';
import type { StackRecord } from '../../core/model/stack-records.ts';
import { VPC_TYPE } from '../../core/model/stack-resources.ts';
import { buildEniScope, buildNetworkScope, findStackScopes } from '../../core/reconcile/scopes.ts';
import type { Session } from '../aws/session.ts';
import { getIdsByKind, TARGET_KINDS } from './options.ts';
import type { Target } from './options.ts';
import { isNetworkResource, readTargetStack } from './stack.ts';
import type { TargetStack } from './stack.ts';

/** A VPC, subnet or security group that exists. */
export interface Located {
  readonly kind: 'vpc' | 'subnet' | 'group';
  readonly id: string;
  readonly vpcId: string;
  readonly accountId: string;
}

export interface ResolvedTarget {
  readonly target: Target;
  readonly scopes: readonly Scope[];
  readonly located: readonly Located[];
  /** The IDs of a `mayBeStale` target that no longer exist. */
  readonly missingIds: readonly string[];
  readonly stack?: TargetStack;
}

export interface ResolveOptions {
  /** The stack is about to be deleted again. */
  readonly isRetry?: boolean;
  /** The stack's status according to its events, which DescribeStacks may not return yet. */
  readonly status?: string;
}

export function createNotFoundError(description: string, { env }: Session): Error {
  const location = `account ${env.accountId}, Region ${env.region}`;
  return new Error(
    `There is no ${description} in ${location}: it may already be deleted, or else check --region and --profile.`,
  );
}

const toLocated = (
  vpcs: readonly Pick<Located, 'id' | 'accountId'>[],
  subnets: readonly Subnet[],
  securityGroups: readonly SecurityGroup[],
): Located[] => [
  ...vpcs.map((vpc): Located => ({ ...vpc, kind: 'vpc', vpcId: vpc.id })),
  ...subnets.map((subnet): Located => ({ ...subnet, kind: 'subnet' })),
  ...securityGroups.map((securityGroup): Located => ({ ...securityGroup, kind: 'group' })),
];

async function resolveNetwork(target: Target, session: Session): Promise<ResolvedTarget> {
  const { env, vpcs, network } = session;
  const { vpc = [], subnet = [], group = [], interface: eniIds = [] } = target.ids;
  const [enis, ...found] = await Promise.all([
    vpcs.findEnis(eniIds),
    vpcs.findVpcs(vpc),
    network.findSubnets(subnet),
    network.findSecurityGroups('id', group),
  ]);
  const located = toLocated(...found);
  const [gatewayVpcId] = target.gatewayVpcIds ?? [];
  if (gatewayVpcId && located.length + enis.length === 0 && (await vpcs.findVpcs([gatewayVpcId])).length === 0) {
    throw createNotFoundError(`VPC ${gatewayVpcId}`, session);
  }
  const foundIds = new Set([...located, ...enis].map(({ id }) => id));
  const missing = getIdsByKind(target).flatMap(([kind, ids]) =>
    ids.filter((id) => !foundIds.has(id)).map((id) => ({ kind, id })),
  );
  if (missing[0] && (!target.mayBeStale || foundIds.size === 0)) {
    throw createNotFoundError(`${TARGET_KINDS[missing[0].kind].noun} ${missing[0].id}`, session);
  }

  const networkScopes = [...Map.groupBy(located, ({ vpcId }) => vpcId)].map(([vpcId, resources]) => {
    const getIds = (kind: Located['kind']): Set<string> =>
      new Set(resources.filter((resource) => resource.kind === kind).map(({ id }) => id));
    return buildNetworkScope(env, vpcId, {
      isVpcPendingDeletion: getIds('vpc').size > 0,
      subnetIds: getIds('subnet'),
      securityGroupIds: getIds('group'),
    });
  });
  const eniScopes = [...Map.groupBy(enis, ({ vpcId }) => vpcId)].map((entry) => buildEniScope(env, ...entry));
  return { target, scopes: [...networkScopes, ...eniScopes], located, missingIds: missing.map(({ id }) => id) };
}

export const describeTargetStack = (nameOrId: string, session: Session): Promise<StackRecord> =>
  session.stacks.describeStack(nameOrId).catch((error: unknown) => {
    const isMissing = error instanceof ApiError && error.code === 'ValidationError';
    throw isMissing ? createNotFoundError(`stack ${nameOrId}`, session) : error;
  });

async function resolveStack(
  target: Target,
  nameOrId: string,
  session: Session,
  { isRetry = false, status }: ResolveOptions,
): Promise<ResolvedTarget> {
  const described = await describeTargetStack(nameOrId, session);
  const stack = await readTargetStack({ ...described, status: status ?? described.status }, session, isRetry);
  const [[found], vpcs] = await Promise.all([
    findStackScopes([stack.summary], session.network),
    session.vpcs.findVpcs(stack.summary.resources.getIds(VPC_TYPE, ['to-delete', 'failed'])),
  ]);
  const { scopes = [], subnets = [], securityGroups = [] } = found ?? {};
  const located = toLocated(vpcs, subnets, securityGroups);
  const abandoned = stack.abandoned.filter(
    (resource) => !isNetworkResource(resource) || located.some(({ id }) => id === resource.physicalId),
  );
  return { target, scopes, located, missingIds: [], stack: { ...stack, abandoned } };
}

export function resolveTarget(target: Target, session: Session, options: ResolveOptions = {}): Promise<ResolvedTarget> {
  const [nameOrId] = target.ids.stack ?? [];
  return nameOrId ? resolveStack(target, nameOrId, session, options) : resolveNetwork(target, session);
}
