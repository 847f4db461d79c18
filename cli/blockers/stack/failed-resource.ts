// Fallback rules for failed resources, so that a stack with a failed resource is never reported as unblocked.
import type { Finding } from '../../../core/model/finding.ts';
import { buildAwsCommand } from '../../../core/model/remediation.ts';
import { isJanitorResource } from '../../../core/stack/janitor-resources.ts';
import type { TreeRecord } from '../../../core/stack/stack-tree.ts';
import { isStackDeleting } from '../../../core/stack/status.ts';
import { INSTANCE_TYPE } from '../../../core/template/types.ts';
import { COMPONENT_ID } from '../../aws/live-state.ts';
import { explainAccessDenied } from './service-role.ts';
import { CDK_DIAGNOSE_HINT, formatResource, hasFailedToChange, isExplained, quoteReason } from './rule.ts';
import type { ResourceRule, StackContext } from './rule.ts';

const NETWORK_ID = /^(vpc|subnet|sg)-[0-9a-f]+$/;
const NETWORK_DEPENDENCY_ERROR = /has dependencies|dependent object|DependencyViolation|mapped public address/i;

/** Read-only commands that list what prevents a deletion, by resource type. */
export const CONTENT_LOOKUPS: Record<string, readonly string[]> = {
  'AWS::ECS::Cluster': [
    'ecs list-services --cluster {id}',
    'ecs list-tasks --cluster {id}',
    'ecs list-container-instances --cluster {id}',
  ],
  'AWS::EKS::Cluster': ['eks list-nodegroups --cluster-name {id}', 'eks list-fargate-profiles --cluster-name {id}'],
};

/** Returns `undefined` for a type whose existence is not checked. */
async function checkExistence(
  { type, physicalId: id }: TreeRecord,
  { locatedIds, session }: StackContext,
): Promise<boolean | undefined> {
  const { network, vpcs, liveState } = session;
  if (/^AWS::ElasticLoadBalancing(V2)?::LoadBalancer$/.test(type) && id) {
    const ownerId = id.replace(/^.*:loadbalancer\//, '');
    return (await network.getLoadBalancerSubnets?.([ownerId]))?.has(ownerId);
  }
  if (/^AWS::EC2::(VPC|Subnet|SecurityGroup)$/.test(type)) return NETWORK_ID.test(id) ? locatedIds.has(id) : undefined;
  if (type === INSTANCE_TYPE && id)
    return ((await network.getInstanceStates([id])).get(id) ?? 'terminated') !== 'terminated';
  if (type === 'AWS::EC2::NetworkInterface' && id) return (await vpcs.findEnis([id])).length > 0;
  return type.startsWith('AWS::EC2::') && COMPONENT_ID.test(id)
    ? (await liveState.locateComponent(id)).length > 0
    : undefined;
}

/** Whether its service no longer has the resource. False for a type that is not checked, or if the call fails. */
export const isAlreadyDeleted = async (resource: TreeRecord, context: StackContext): Promise<boolean> =>
  (await context.unchecked.tryCall(() => checkExistence(resource, context))) === false;

function adviseOnFailedDeletion(resource: TreeRecord, context: StackContext): Pick<Finding, 'advice' | 'remediations'> {
  const { type, physicalId: id, reason = '' } = resource;
  if (isJanitorResource(resource)) {
    const advice = 'No other blocker remains. If a retry fails too, run eni-janitor doctor to check the handler.';
    return { advice, remediations: [] };
  }
  if (type.startsWith('AWS::EC2::') && NETWORK_DEPENDENCY_ERROR.test(reason)) {
    return { advice: 'No blocker was found now, so a retry may succeed.', remediations: [] };
  }
  const lookups = CONTENT_LOOKUPS[type] ?? [];
  return (
    explainAccessDenied(resource, context) ?? {
      advice: `Fix that, if it still applies. ${CDK_DIAGNOSE_HINT}`,
      remediations: lookups.flatMap((pattern) => buildAwsCommand(pattern, context.session.env, { id })),
    }
  );
}

export const FAILED_DELETION_RULE: ResourceRule = {
  findingType: 'stack-resource',
  appliesTo: ({ status }) => status === 'DELETE_FAILED',

  async evaluate(resource, context) {
    if (isExplained(resource, context)) return undefined;
    const { record } = context.stack;
    const owner = { service: 'cloudformation', id: resource.physicalId };
    const summary = `${formatResource(resource)}, which failed to delete`;
    if (isStackDeleting(record) && resource.at < (record.deletedAt ?? 0)) {
      const advice = `${quoteReason(resource.reason)} The running deletion will try it again.`;
      return { disposition: 'wait', owner, summary, advice, remediations: [] };
    }
    if (await isAlreadyDeleted(resource, context)) {
      return {
        disposition: 'wait',
        isResolved: true,
        blockedResourceIds: [],
        owner,
        summary: `${formatResource(resource)}, which no longer exists`,
        advice: 'It was deleted after CloudFormation failed to delete it, so it does not block a retry.',
        remediations: [],
      };
    }
    const { advice, ...details } = adviseOnFailedDeletion(resource, context);
    return { disposition: 'skip', owner, summary, advice: `${quoteReason(resource.reason)} ${advice}`, ...details };
  },
};

/** The stack statuses in which a failed creation or update has not been rolled back, and needs manual action. */
const NOT_ROLLED_BACK = /^(CREATE|UPDATE|UPDATE_ROLLBACK|IMPORT_ROLLBACK)_FAILED$/;

export const FAILED_CHANGE_RULE: ResourceRule = {
  findingType: 'stack-resource',
  appliesTo: hasFailedToChange,

  evaluate(resource, context) {
    const { record, resources } = context.stack;
    // A failure inside a nested stack is more specific than the nested stack's own.
    const failedWithin = resources.some((inner) => inner.stackId === resource.physicalId && hasFailedToChange(inner));
    if (!NOT_ROLLED_BACK.test(record.status) || failedWithin) return undefined;
    const denial = explainAccessDenied(resource, context);
    return {
      disposition: 'skip',
      owner: { service: 'cloudformation', id: resource.physicalId },
      summary: `${formatResource(resource)}, which is ${resource.status}`,
      remediations: [],
      ...denial,
      advice: `${quoteReason(resource.reason)} ${denial?.advice ?? `That does not block the stack's deletion. ${CDK_DIAGNOSE_HINT}`}`,
    };
  },
};
