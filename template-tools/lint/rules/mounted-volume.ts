import { INSTANCE_TYPE } from '../../../core/template/types.ts';
import { getPath } from '../../../core/template/values.ts';
import type { Deployment } from '../../model/deployment.ts';
import { mayBeDeleted } from '../../model/resource.ts';
import type { Resource } from '../../model/resource.ts';
import { reportProblem, reportSkippedCheck } from './rule.ts';
import type { Problem, Rule } from './rule.ts';

function evaluateAttachment(deployment: Deployment, attachment: Resource): Problem | [] {
  const { InstanceId } = attachment.properties;
  const [instance] = deployment.findReferenced(InstanceId, INSTANCE_TYPE);
  if (!mayBeDeleted(attachment) || !(instance || deployment.hasUnexpandedReference(InstanceId))) return [];
  if (!instance || getPath(InstanceId, 'Fn::If')) {
    return reportSkippedCheck(attachment, 'A condition, a loop or a macro determines its instance.');
  }
  return reportProblem(attachment, `It is deleted while ${instance.id} is running.`, {
    changes: `Remove ${attachment.id}, and list the volume in the Volumes property of ${instance.id}. The volume must then not refer to ${instance.id}.`,
    inCdk: 'Remove the CfnVolumeAttachment, and set on the CfnInstance: volumes = [{ device, volumeId }]',
  });
}

export const mountedVolume: Rule = {
  name: 'mounted-volume',
  severity: 'error',
  summary: 'A volume attachment is deleted while its instance is running.',
  explanation:
    'A mounted volume does not detach ("is in busy state"). ' +
    'On a deployed stack, the fix detaches the volume and can replace the live instance.',
  help: "Use the instance's Volumes property instead, before the first deployment.",
  evaluate: (deployment) =>
    deployment
      .filterByType('AWS::EC2::VolumeAttachment')
      .flatMap((attachment) => evaluateAttachment(deployment, attachment)),
};
