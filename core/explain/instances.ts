// Explains an instance's ENI. The instance's tags show its owner, and whether it would be replaced if terminated.
import type { EvaluationContext } from '../model/decision.ts';
import type { Explanation } from '../model/finding.ts';
import { markAsAlternatives, buildAwsCommand, sanitizeName } from '../model/remediation.ts';
import type { Remediation } from '../model/remediation.ts';
import type { Eni, Tags } from '../model/network.ts';
import { isSubnetPendingDeletion } from '../model/scope.ts';
import type { StackResource, StackResources } from '../model/stack-resources.ts';
import { joinSentences } from '../util/text.ts';
import { INSTANCE_TYPE } from '../template/types.ts';
import { findClusterName, findLaunchers, NODE_GROUP, SCALING_GROUP } from './instance-launchers.ts';
import type { Launcher } from './instance-launchers.ts';
import { inferOwnershipByType, getOwnership, applyOwnership } from './ownership.ts';
import type { Ownership } from './ownership.ts';
import type { RemediationPlan } from './remediation.ts';
import { getReplacementSecurityGroupIds, getRetainedSubnetIds } from './remediation.ts';

const STACK_TAG = 'aws:cloudformation:stack-name';

/** Returns the stack resource that is the instance, or its launcher if that is not deleted yet. */
export function findInstanceResource(id: string, tags: Tags, resources: StackResources): StackResource | undefined {
  const launched = findLaunchers(tags).flatMap((launcher) => {
    const name = tags[launcher.tag] ?? '';
    const physicalId = launcher === NODE_GROUP ? `${findClusterName(tags)}/${name}` : name;
    return resources.find(launcher.resourceType ?? '', physicalId) ?? [];
  });
  return resources.find(INSTANCE_TYPE, id) ?? launched.find(({ state }) => state !== 'deleted');
}

function getInstanceOwnership(id: string, tags: Tags, resources: StackResources): Ownership {
  const resource = findInstanceResource(id, tags, resources);
  if (resource) return getOwnership(resource);
  // AWS Batch launches instances through its own Auto Scaling groups and fleets, which are not stack resources.
  return findLaunchers(tags).length > 0 ? inferOwnershipByType(resources, ['AWS::Batch::ComputeEnvironment']) : {};
}

/** Such as ` (web) of Auto Scaling group agents, cluster demo, stack build`. */
export function formatInstanceDetails(tags: Tags): string {
  const formatPart = (noun: string, value?: string): string[] =>
    value === undefined ? [] : [sanitizeName(value) ? `${noun} ${value}` : `its ${noun}`];
  const [launcher] = findLaunchers(tags);
  const shown = [...new Set([launcher, SCALING_GROUP])].flatMap((candidate) =>
    candidate ? formatPart(candidate.noun, tags[candidate.tag]) : [],
  );
  const parts = [...shown, ...formatPart('cluster', findClusterName(tags)), ...formatPart('stack', tags[STACK_TAG])];
  const name = sanitizeName(tags.Name);
  return `${name ? ` (${name})` : ''}${parts.length > 0 ? ` of ${parts.join(', ')}` : ''}`;
}

function buildLauncherRemediation(
  launcher: Launcher,
  id: string,
  tags: Tags,
  context: EvaluationContext,
): RemediationPlan {
  const { scope } = context;
  const values = { id, name: tags[launcher.tag], cluster: findClusterName(tags) };
  const replacementWarning = `While the ${launcher.noun} exists, it would replace a terminated instance.`;
  const knownSubnetIds = launcher === SCALING_GROUP ? context.scalingGroupSubnets.get(values.name ?? '') : undefined;
  const subnetIds = getRetainedSubnetIds(knownSubnetIds ?? [], scope);
  const pattern =
    'autoscaling update-auto-scaling-group --auto-scaling-group-name {name} --vpc-zone-identifier {subnetIds,}';
  const move = buildAwsCommand(pattern, scope.env, { ...values, subnetIds });
  if (move.length > 0) {
    return {
      advice: `${replacementWarning} Remove the subnet from the group, which then replaces the instances that are not protected from scale-in.`,
      remediations: move,
    };
  }
  const lookup = launcher.lookup ? buildAwsCommand(launcher.lookup, scope.env, values) : [];
  return {
    advice: `${replacementWarning} ${launcher.advice}`,
    remediations:
      lookup.length > 0 ? lookup : buildAwsCommand('ec2 describe-instances --instance-ids {id}', scope.env, { id }),
  };
}

/** Returns `[]` if the instance's primary ENI is also in a subnet that is pending deletion. */
function buildDetachCommands({ id, attachment }: Eni, { enis, scope }: EvaluationContext): Remediation[] {
  const isPrimary = (other: Eni): boolean =>
    other.attachment?.instanceId === attachment?.instanceId && !other.attachment?.isSecondary;
  if (
    !attachment?.isSecondary ||
    enis.some((other) => isPrimary(other) && isSubnetPendingDeletion(scope, other.subnetId))
  )
    return [];
  return [
    ...buildAwsCommand('ec2 detach-network-interface --attachment-id {id}', scope.env, { id: attachment.id }),
    ...buildAwsCommand('ec2 delete-network-interface --network-interface-id {id}', scope.env, { id }),
  ];
}

/** The remediation to try before terminating the instance. */
function buildNonDestructiveRemediation(
  eni: Eni,
  id: string,
  tags: Tags,
  isInStack: boolean,
  context: EvaluationContext,
): RemediationPlan {
  const { env } = context.scope;
  const [launcher] = findLaunchers(tags);
  const otherStackAdvice = STACK_TAG in tags && !isInStack && 'Make the change in the stack that created it.';
  if (!isSubnetPendingDeletion(context.scope, eni.subnetId)) {
    const pattern = 'ec2 modify-network-interface-attribute --network-interface-id {id} --groups {securityGroupIds}';
    const launcherAdvice = launcher && `Set them on the ${launcher.noun} too, for new instances.`;
    return {
      advice: joinSentences('It can keep running with other security groups.', launcherAdvice, otherStackAdvice),
      remediations: buildAwsCommand(pattern, env, {
        id: eni.id,
        securityGroupIds: getReplacementSecurityGroupIds(eni.securityGroupIds, context),
      }),
    };
  }
  if (launcher) {
    const { advice, remediations } = buildLauncherRemediation(launcher, id, tags, context);
    return { advice: joinSentences(advice, otherStackAdvice), remediations };
  }
  if (otherStackAdvice) {
    const remediations = buildAwsCommand('cloudformation describe-stack-resources --physical-resource-id {id}', env, {
      id,
    });
    return { advice: 'Change or delete the stack that created it.', remediations };
  }
  const remediations = buildDetachCommands(eni, context);
  return { advice: remediations.length > 0 ? 'It can keep running without this ENI.' : undefined, remediations };
}

/** Returns `undefined` if the instance could not be described. */
export function explainInstance(
  eni: Eni,
  identity: Pick<Explanation, 'owner' | 'summary'>,
  context: EvaluationContext,
): Explanation | undefined {
  const instance = context.instances.get(eni.attachment?.instanceId ?? '');
  if (!instance) return undefined;
  const { id, tags } = instance;
  const launchedBy = tags[findLaunchers(tags)[0]?.tag ?? ''];
  const ownership = getInstanceOwnership(id, tags, context.scope.resources);
  const { advice, remediations } = buildNonDestructiveRemediation(
    eni,
    id,
    tags,
    ownership.state !== undefined,
    context,
  );
  const terminate = buildAwsCommand('ec2 terminate-instances --instance-ids {id}', context.scope.env, { id });
  const explanation: Explanation = {
    owner: { ...identity.owner, ...(tags.Name && { name: tags.Name }), ...(launchedBy && { launchedBy }) },
    summary: identity.summary + formatInstanceDetails(tags),
    advice,
    deletesData: true,
    remediations: advice ? [...remediations, ...markAsAlternatives(terminate)] : terminate,
  };
  return applyOwnership(explanation, ownership);
}
