// Builds the remediation for a row of the owner table: the least destructive change first, and deletion as a last
// resort.
import type { EvaluationContext } from '../model/decision.ts';
import { isSubnetPendingDeletion } from '../model/scope.ts';
import type { Scope } from '../model/scope.ts';
import type { Explanation } from '../model/finding.ts';
import { markAsAlternatives, buildAwsCommand } from '../model/remediation.ts';
import type { Remediation } from '../model/remediation.ts';
import type { Eni } from '../model/network.ts';
import { joinSentences } from '../util/text.ts';
import type { NetworkChange, CommandPatterns } from './eni-owners.ts';
import type { OwnerMatch } from './owner-matching.ts';

export const getRetainedSubnetIds = (subnetIds: readonly string[], scope: Scope): string[] =>
  scope.isVpcPendingDeletion ? [] : subnetIds.filter((id) => !isSubnetPendingDeletion(scope, id));

export const getDeletedSecurityGroupIds = (securityGroupIds: readonly string[], scope: Scope): string[] =>
  securityGroupIds.filter((id) => scope.securityGroupIds.has(id));

/** In a shared VPC, only the VPC's owner may use the default security group. */
export const findDefaultSecurityGroupId = ({ scope, securityGroups: groups }: EvaluationContext): string | undefined =>
  groups.find(
    ({ id, name, accountId }) =>
      name === 'default' && accountId === scope.env.accountId && !scope.securityGroupIds.has(id),
  )?.id;

/** An ENI needs at least one security group, so this returns the VPC's default if all of its own are being deleted. */
export function getReplacementSecurityGroupIds(
  securityGroupIds: readonly string[],
  context: EvaluationContext,
): string[] {
  const retainedIds = securityGroupIds.filter((id) => !context.scope.securityGroupIds.has(id));
  return retainedIds.length > 0 ? retainedIds : [findDefaultSecurityGroupId(context) ?? []].flat();
}

export type RemediationPlan = Pick<Explanation, 'advice' | 'remediations'>;

/** A change that the owner needs. `remediations` is empty if its arguments are unknown. */
interface RequiredChange extends NetworkChange {
  /** Completes "To keep it, ...". */
  readonly goal: string;
  readonly remediations: readonly Remediation[];
}

/** Such as `aws rds modify-db-instance`. */
const formatCommandName = (patterns: CommandPatterns): string => `aws ${[patterns].flat()[0]?.split(' ', 2).join(' ')}`;

/** Returns the ECS cluster that the stack declares or runs a service in, unless there are several. */
function findEcsCluster({ resources }: Scope): string | undefined {
  const names = resources.all.flatMap(({ type, physicalId, state }) => {
    if (type === 'AWS::ECS::Cluster') return state === 'deleted' ? [] : physicalId;
    return (type === 'AWS::ECS::Service' && /:service\/([\w-]+)\//.exec(physicalId)?.[1]) || [];
  });
  return new Set(names).size === 1 ? names[0] : undefined;
}

type OwnerValues = Record<'subnetIds' | 'deletedSubnetIds' | 'retainedSubnetIds', readonly string[]> &
  Record<string, string | readonly string[] | undefined>;

/** The placeholder values for a row's patterns. */
function buildOwnerValues(eni: Eni, { id, captured }: OwnerMatch, context: EvaluationContext): OwnerValues {
  const { scope, endpoints, subnetsByOwner } = context;
  const known = endpoints.get(id ?? '')?.subnetIds ?? subnetsByOwner.get(id ?? '') ?? [];
  const subnetIds = known.length > 0 ? known : [eni.subnetId];
  const securityGroupIds = getReplacementSecurityGroupIds(eni.securityGroupIds, context);
  return {
    ...captured,
    id,
    accountId: eni.accountId,
    vpcId: eni.vpcId,
    ecsCluster: findEcsCluster(scope),
    // EC2 rejects changes to a requester-managed ENI.
    eniId: eni.requesterManaged ? undefined : eni.id,
    // A current security group, for lookups.
    groupId: eni.securityGroupIds[0],
    // The security groups after the change.
    securityGroupIds,
    addedGroupIds: securityGroupIds.filter((groupId) => !eni.securityGroupIds.includes(groupId)),
    // The last security group cannot be removed.
    removedGroupIds: securityGroupIds.length > 0 ? getDeletedSecurityGroupIds(eni.securityGroupIds, scope) : [],
    subnetIds,
    deletedSubnetIds: subnetIds.filter((subnetId) => isSubnetPendingDeletion(scope, subnetId)),
    retainedSubnetIds: getRetainedSubnetIds(subnetIds, scope),
  };
}

export function buildOwnerRemediation(eni: Eni, match: OwnerMatch, context: EvaluationContext): RemediationPlan {
  const { scope } = context;
  const {
    removeSubnet,
    replaceSecurityGroups,
    deleteOwner,
    lookup: find = [],
    requiresLookup,
    eniReleaseDelay,
    note,
  } = match.rule;
  const values = buildOwnerValues(eni, match, context);
  const buildFirstCommand = (patterns: CommandPatterns): Remediation[] =>
    [patterns]
      .flat()
      .flatMap((pattern) => buildAwsCommand(pattern, scope.env, values))
      .slice(0, 1);
  const buildCompleteCommand = (patterns: CommandPatterns = []): Remediation[] =>
    buildFirstCommand([patterns].flat().filter((pattern) => pattern.includes('{')));

  const losesSubnet = values.deletedSubnetIds.length > 0;
  const losesGroup = getDeletedSecurityGroupIds(eni.securityGroupIds, scope).length > 0;
  if (!losesSubnet && !losesGroup && !values.subnetIds.includes(eni.subnetId)) {
    return {
      advice: 'It has already been removed from that subnet, and AWS releases the ENI after a few minutes.',
      remediations: [],
    };
  }
  const changes: RequiredChange[] = [];
  if (losesSubnet && removeSubnet) {
    const hasEnoughSubnets = values.retainedSubnetIds.length >= (removeSubnet.minSubnets ?? 1);
    const goal = hasEnoughSubnets ? 'remove it from this subnet' : 'give it another subnet instead of this one';
    changes.push({
      ...removeSubnet,
      goal,
      remediations: hasEnoughSubnets ? buildCompleteCommand(removeSubnet.command) : [],
    });
  }
  if (losesGroup && replaceSecurityGroups)
    changes.push({
      ...replaceSecurityGroups,
      goal: 'give it other security groups',
      remediations: buildCompleteCommand(replaceSecurityGroups.command),
    });

  const deletion = buildCompleteCommand(deleteOwner);
  const lookupCommands = buildFirstCommand(find);
  const releaseAdvice =
    eniReleaseDelay &&
    !context.existingOwnerIds.has(match.id ?? '') &&
    `If that is already deleted, wait: AWS releases its ENIs after ${eniReleaseDelay}.`;
  const restriction =
    (losesSubnet && !removeSubnet && 'It cannot leave its subnet.') ||
    (losesGroup && !replaceSecurityGroups && 'Its security groups cannot change.');
  if (scope.isVpcPendingDeletion || restriction || changes.length === 0) {
    const instruction = match.id ? 'Remove it' : 'Identify it, and remove it';
    return {
      advice: joinSentences(
        releaseAdvice,
        deleteOwner && !scope.isVpcPendingDeletion && restriction,
        note,
        deleteOwner && deletion.length === 0 && `${instruction} with ${formatCommandName(deleteOwner)}.`,
      ),
      remediations: [...(deletion.length === 0 || requiresLookup ? lookupCommands : []), ...deletion],
    };
  }

  const isComplete = changes.every(({ remediations }) => remediations.length > 0);
  const goals = changes.map(({ goal, command, remediations }) =>
    remediations.length > 0 ? goal : `${goal} with ${formatCommandName(command)}`,
  );
  // The row's note applies to the last resort, so the last resort is named first.
  const namesLastResort =
    deleteOwner && (note || deletion.length === 0) && !changes.some(({ command }) => command === deleteOwner);
  return {
    advice: joinSentences(
      `To keep it, ${goals.join(' and ')}.`,
      ...changes.map((change) => change.note),
      !isComplete && releaseAdvice,
      namesLastResort &&
        `The last resort is ${deletion.length === 0 ? formatCommandName(deleteOwner) : 'to delete it'}.`,
      note,
    ),
    remediations: [
      ...(isComplete && !requiresLookup ? [] : lookupCommands),
      ...changes.flatMap(({ remediations }) => remediations),
      ...markAsAlternatives(deletion),
    ],
  };
}
