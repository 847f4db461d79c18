import { VPC_TYPE } from '../../../core/template/types.ts';
import { isCdkNatInstance } from '../../model/custom-resources.ts';
import type { Deployment } from '../../model/deployment.ts';
import { buildEffectiveFormula, findJanitors } from '../../model/janitors.ts';
import { buildOr, isSatisfiable, buildNot } from '../../model/formula.ts';
import { findGatewayAttachments, getVpcKey } from '../../model/network.ts';
import {
  EIP_ASSOCIATION_TYPE,
  findEipConsumers,
  EIP_TYPE,
  hasPublicAddress,
  findVpcKeys,
} from '../../model/public-addresses.ts';
import { buildDeletedFormula, mayBeDeleted } from '../../model/resource.ts';
import type { Resource } from '../../model/resource.ts';
import { addDependencies } from '../../edit/changes.ts';
import { reportSkippedCheck, DEPENDS_ON_UNEXPANDED, reportProblem } from './rule.ts';
import type { Problem, Rule } from './rule.ts';

function isDeletedFirst(deployment: Deployment, resource: Resource, attachment: Resource): boolean {
  if (deployment.dependsOn(resource, attachment)) return true;
  const consumers = findEipConsumers(deployment, resource);
  return consumers.length > 0 && consumers.every((consumer) => deployment.dependsOn(consumer, attachment));
}

/** An Elastic IP and its NAT gateway or load balancer get one finding, on the gateway or load balancer. */
function isReportedOnConsumer(deployment: Deployment, resource: Resource): boolean {
  const consumers = findEipConsumers(deployment, resource);
  return consumers.length > 0 && consumers.every(({ type }) => type !== EIP_ASSOCIATION_TYPE);
}

/** Returns the attachments that `resource` may race with. `certain` is true if it is known to be in their VPC. */
function findCandidateAttachments(
  deployment: Deployment,
  resource: Resource,
  attachments: readonly Resource[],
): { candidates: readonly Resource[]; certain: boolean } {
  const vpcs = findVpcKeys(deployment, resource);
  if (vpcs.length > 0) {
    return { candidates: attachments.filter((attachment) => vpcs.includes(getVpcKey(attachment))), certain: true };
  }
  // An unassociated Elastic IP is assumed to be associated later, in its template's VPC.
  if (
    resource.type === EIP_TYPE &&
    !resource.properties.InstanceId &&
    findEipConsumers(deployment, resource).length === 0
  ) {
    const candidates = attachments.filter(({ template }) => template === resource.template);
    return { candidates, certain: candidates.length === 1 };
  }
  // An external subnet cannot be in a VPC that this deployment creates.
  const mayContain = ({ properties }: Resource): boolean =>
    deployment.mayDependOnUnexpanded(resource) || deployment.findReferenced(properties.VpcId, VPC_TYPE).length === 0;
  return { candidates: attachments.filter(mayContain), certain: false };
}

/** A janitor that depends on `attachment` waits for the public IP addresses, unless it also depends on `resource`. */
function isDelayedByJanitor(
  deployment: Deployment,
  janitors: readonly Resource[],
  attachment: Resource,
  resource: Resource,
): boolean {
  const dependentJanitors = janitors.filter(
    (janitor) => deployment.dependsOn(janitor, attachment) && !deployment.dependsOn(janitor, resource),
  );
  return !isSatisfiable(
    buildDeletedFormula(resource),
    buildDeletedFormula(attachment),
    buildNot(buildOr(dependentJanitors.map(buildEffectiveFormula))),
  );
}

function reportRace(deployment: Deployment, resource: Resource, attachment: Resource): Problem {
  const reason = `It has a public IP address and no dependency on ${attachment.id}.`;
  return reportProblem(resource, reason, {
    changes: deployment.dependsOn(attachment, resource)
      ? `Remove the dependency of ${attachment.id} on ${resource.id}, then add DependsOn: ${attachment.id} to it.`
      : addDependencies(resource, [attachment]),
    inCdk: 'Call on its construct: .node.addDependency(vpc.publicSubnets[0].internetConnectivityEstablished)',
  });
}

export const gatewayRace: Rule = {
  name: 'gateway-race',
  severity: 'error',
  summary: "A resource with a public IP address does not depend on the internet gateway's attachment.",
  explanation: 'Detaching the gateway races with its deletion, and can fail with "has some mapped public address(es)".',
  help: 'Make the resource depend on the attachment.',
  evaluate(deployment) {
    const attachments = findGatewayAttachments(deployment);
    if (attachments.length === 0) return [];
    const janitors = findJanitors(deployment);

    return deployment.resources.flatMap((resource) => {
      const isPublic = hasPublicAddress(deployment, resource);
      if (isPublic === false || isCdkNatInstance(resource) || isReportedOnConsumer(deployment, resource)) return [];
      const { candidates, certain } = findCandidateAttachments(deployment, resource, attachments);
      const raced = candidates.filter((candidate) => mayBeDeleted(resource, candidate));
      const attachment = raced.find((candidate) => !isDelayedByJanitor(deployment, janitors, candidate, resource));
      if (!attachment || raced.some((candidate) => isDeletedFirst(deployment, resource, candidate))) return [];
      if (!isPublic)
        return reportSkippedCheck(resource, 'Whether it has a public IP address is known only during deployment.');
      if (deployment.mayDependOnUnexpanded(resource)) return reportSkippedCheck(resource, DEPENDS_ON_UNEXPANDED);
      if (!certain)
        return reportSkippedCheck(resource, `The template does not show whether it is in ${attachment.id}'s VPC.`);
      return reportRace(deployment, resource, attachment);
    });
  },
};
