// Rules for mounted volumes, ECS services whose tasks keep stopping, and instances with scale-in protection.
import { getDefinedProperty } from '../../../core/stack/definitions.ts';
import type { TreeRecord } from '../../../core/stack/stack-tree.ts';
import { getReferenceTarget } from '../../../core/template/references.ts';
import type { ServiceName } from '../../aws/ecs.ts';
import { buildAwsCommand, markAsAlternatives } from '../../../core/model/remediation.ts';
import type { ResourceRule } from './rule.ts';
import { formatCount } from '../../../core/util/text.ts';
import { formatResource } from './rule.ts';

export const BUSY_VOLUME_RULE: ResourceRule = {
  findingType: 'volume-attachment',
  appliesTo: ({ type, status }) =>
    type === 'AWS::EC2::VolumeAttachment' && /^DELETE_(IN_PROGRESS|FAILED)$/.test(status),

  async evaluate({ physicalId, reason = '', logicalId }, { session, unchecked }) {
    const text = `${physicalId} ${reason}`;
    const [volumeId] = /\bvol-[0-9a-f]+/.exec(text) ?? [];
    const attachments = volumeId && (await unchecked.tryCall(() => session.vpcs.listVolumeAttachments(volumeId)));
    if (attachments?.length === 0) return undefined;
    const busy = (attachments || []).find(({ state }) => state === 'busy');
    if (!busy && !/\bbusy\b/.test(reason)) return undefined;
    const id = busy?.instanceId ?? /\bi-[0-9a-f]+/.exec(text)?.[0];
    return {
      disposition: 'skip',
      owner: { service: 'ec2', id },
      summary: `volume ${volumeId ?? logicalId}, which is busy because instance ${id ?? '(unknown)'} has it mounted`,
      advice: 'Unmount it there, or stop the instance. Never force the detach: that can corrupt the file system.',
      remediations: buildAwsCommand('ec2 stop-instances --instance-ids {id}', session.env, { id }),
    };
  },
};

/** A service ARN in the old format has no cluster name, which then comes from the physical ID's suffix or the template. */
function parseServiceName(
  { physicalId, definition, stackId }: TreeRecord,
  resources: readonly TreeRecord[],
): ServiceName {
  const [arn = '', suffix] = physicalId.split('|');
  const [service = '', arnCluster] = arn.split('/').slice(1).reverse();
  const property = getDefinedProperty(definition, 'Cluster');
  const referenced = resources.find(
    (other) => other.stackId === stackId && other.logicalId === getReferenceTarget(property),
  );
  const declared = typeof property === 'string' ? property : referenced?.physicalId;
  return { service, cluster: arnCluster ?? suffix ?? declared ?? 'default' };
}

export const CRASH_LOOP_RULE: ResourceRule = {
  findingType: 'ecs-service',
  appliesTo: ({ type, status, physicalId }) =>
    type === 'AWS::ECS::Service' && /^(CREATE|UPDATE)_IN_PROGRESS$/.test(status) && physicalId.startsWith('arn:'),

  async evaluate(resource, { session, stack, unchecked }) {
    const name = parseServiceName(resource, stack.resources);
    const { cluster, service } = name;
    const rollout = await unchecked.tryCall(() => session.ecs.getPrimaryDeployment(name));
    if (!rollout || rollout.state === 'COMPLETED') return undefined;
    const reasons = (await unchecked.tryCall(() => session.ecs.listStopReasons(name, rollout.id))) ?? [];
    // ECS resets `failedTasks` whenever a task runs briefly, so stopped tasks are counted too.
    if (rollout.failedTaskCount === 0 && reasons.length < (rollout.runningCount < rollout.desiredCount ? 1 : 2))
      return undefined;

    const { rootId = '', status, name: stackName } = stack.record;
    const root = rootId
      ? await unchecked.tryCall(() => session.stacks.describeStack(rootId))
      : { status, name: stackName };
    const cancel =
      root?.status === 'UPDATE_IN_PROGRESS'
        ? buildAwsCommand('cloudformation cancel-update-stack --stack-name {name}', session.env, { name: root.name })
        : [];
    const scaleDown = buildAwsCommand(
      'ecs update-service --cluster {cluster} --service {service} --desired-count 0',
      session.env,
      { cluster, service },
    );
    const instruction =
      cancel.length > 0
        ? 'Cancel the update, or end the wait with aws ecs update-service --desired-count 0.'
        : 'Set its desired count to 0 to end the wait.';
    return {
      disposition: 'skip',
      owner: { service: 'ecs', id: `${cluster}/${service}` },
      summary: `ECS service ${service}, whose tasks keep stopping (${rollout.runningCount} of ${rollout.desiredCount} running)`,
      advice: `${reasons[0] ? `The last one stopped with ${JSON.stringify(reasons[0])}. ` : ''}CloudFormation waits about 3 hours. ${instruction}`,
      remediations: cancel.length > 0 ? cancel : scaleDown,
    };
  },
};

/** The limit of SetInstanceProtection. */
const MAX_INSTANCES_PER_CALL = 50;

/** CloudFormation deletes an Auto Scaling group by scaling it to zero, which does not terminate protected instances. */
export const PROTECTED_INSTANCES_RULE: ResourceRule = {
  findingType: 'scaling-group',
  appliesTo: ({ type, status }) =>
    type === 'AWS::AutoScaling::AutoScalingGroup' && /^DELETE_(IN_PROGRESS|FAILED)$/.test(status),

  async evaluate(resource, { session, unchecked }) {
    const { physicalId: name } = resource;
    const all = (await unchecked.tryCall(() => session.scaling.listProtectedInstanceIds(name))) ?? [];
    if (all.length === 0) return undefined;
    const values = { name, instanceIds: all.slice(0, MAX_INSTANCES_PER_CALL) };
    const rest =
      all.length > MAX_INSTANCES_PER_CALL ? ` These commands cover the first ${MAX_INSTANCES_PER_CALL}.` : '';
    const unprotect =
      'autoscaling set-instance-protection --auto-scaling-group-name {name} --instance-ids {instanceIds} --no-protected-from-scale-in';
    return {
      disposition: 'skip',
      owner: { service: 'autoscaling', id: name },
      deletesData: true,
      summary: `${formatResource(resource)}, with ${formatCount(all.length, 'instance')} protected from scale-in: ${values.instanceIds.join(', ')}`,
      advice: `When they can be terminated, remove the protection with aws autoscaling set-instance-protection, and the group terminates them.${rest}`,
      remediations: [
        ...buildAwsCommand(unprotect, session.env, values),
        ...markAsAlternatives(
          buildAwsCommand('ec2 terminate-instances --instance-ids {instanceIds}', session.env, values),
        ),
      ],
    };
  },
};
