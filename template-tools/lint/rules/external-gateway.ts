import { findReferencedNames } from '../../../core/template/references.ts';
import { GATEWAY_ATTACHMENT_TYPE } from '../../../core/template/types.ts';
import { isAbsent } from '../../../core/template/values.ts';
import { mayBeDeleted } from '../../model/resource.ts';
import type { Resource } from '../../model/resource.ts';
import type { Deployment } from '../../model/deployment.ts';
import { reportProblem } from './rule.ts';
import type { Rule } from './rule.ts';

/** Returns true for a literal ID, a parameter, or an import from another root stack. */
function isExternal(deployment: Deployment, { template }: Resource, id: unknown): boolean {
  const isExternalName = (name: string): boolean =>
    template.findParameter(name) !== undefined ||
    deployment.findReferenced({ Ref: name }).some((resource) => resource.template.root !== template.root);
  return !isAbsent(id) && findReferencedNames(id).every(isExternalName);
}

export const externalGateway: Rule = {
  name: 'external-gateway',
  severity: 'error',
  summary: 'A gateway attachment joins a VPC and a gateway that the stack does not create.',
  explanation:
    "Deleting the stack detaches the gateway, which fails on other workloads' public IP addresses or disconnects them.",
  help: 'Remove the attachment or retain it.',
  evaluate: (deployment) =>
    deployment.filterByType(GATEWAY_ATTACHMENT_TYPE).flatMap((attachment) => {
      const { VpcId, InternetGatewayId, VpnGatewayId } = attachment.properties;
      const ids = [VpcId, isAbsent(InternetGatewayId) ? VpnGatewayId : InternetGatewayId];
      if (!mayBeDeleted(attachment) || !ids.every((id) => isExternal(deployment, attachment, id))) return [];
      return reportProblem(attachment, 'The stack creates neither its VPC nor its gateway.', {
        changes: `Add DeletionPolicy: Retain to ${attachment.id}. If the gateway is already attached, remove ${attachment.id} after deploying that.`,
        inCdk: 'Call .applyRemovalPolicy(RemovalPolicy.RETAIN) on the CfnVPCGatewayAttachment.',
      });
    }),
};
