// Explains VPC endpoints from DescribeVpcEndpoints, which shows whether one is GuardDuty's, managed or being deleted.
import type { EvaluationContext } from '../model/decision.ts';
import type { Explanation } from '../model/finding.ts';
import { buildAwsCommand } from '../model/remediation.ts';
import type { Remediation } from '../model/remediation.ts';
import { isGuardDutyEndpoint } from '../model/orphan-types.ts';
import type { Endpoint, Eni } from '../model/network.ts';
import { isSubnetPendingDeletion } from '../model/scope.ts';
import type { Scope } from '../model/scope.ts';
import { VPC_ENDPOINT_TYPE } from '../template/types.ts';
import { explainManagedEndpoint } from './managed-resources.ts';

/** The smallest change that unblocks the subnets. GuardDuty's endpoint is deleted only if the VPC is. */
function buildEndpointRemediations(endpoint: Endpoint, scope: Scope): Remediation[] {
  const deletedSubnetIds = endpoint.subnetIds.filter((subnetId) => isSubnetPendingDeletion(scope, subnetId));
  const shouldDeleteEndpoint =
    deletedSubnetIds.length === endpoint.subnetIds.length &&
    (scope.isVpcPendingDeletion || !isGuardDutyEndpoint(endpoint));
  const pattern = shouldDeleteEndpoint
    ? 'ec2 delete-vpc-endpoints --vpc-endpoint-ids {id}'
    : 'ec2 modify-vpc-endpoint --vpc-endpoint-id {id} --remove-subnet-ids {deletedSubnetIds}';
  return buildAwsCommand(pattern, scope.env, { id: endpoint.id, deletedSubnetIds });
}

const markAsReleasing = ({ owner, summary }: Explanation, clause: string): Explanation => ({
  owner,
  summary: `${summary}, which ${clause}`,
  advice: 'That takes a few minutes.',
  remediations: [],
  ownerLifecycle: 'releasing',
});

export function explainEndpoint(endpoint: Endpoint, { scope }: EvaluationContext): Explanation {
  const { id } = endpoint;
  const isGuardDuty = isGuardDutyEndpoint(endpoint);
  const explanation = {
    owner: { service: isGuardDuty ? 'guardduty' : 'vpc-endpoint', id },
    summary: `${isGuardDuty ? "GuardDuty's " : ''}VPC endpoint ${id}`,
    remediations: buildEndpointRemediations(endpoint, scope),
  };
  return endpoint.state.startsWith('delet') ? markAsReleasing(explanation, 'is being deleted') : explanation;
}

/** Returns `undefined` if DescribeVpcEndpoints adds nothing to `explanation`, which comes from the owner table. */
export function explainEndpointEni(
  eni: Eni,
  explanation: Explanation,
  context: EvaluationContext,
): Explanation | undefined {
  const { scope } = context;
  const endpoint =
    explanation.owner.service === 'vpc-endpoint' ? context.endpoints.get(explanation.owner.id ?? '') : undefined;
  const stackState = scope.resources.getState(VPC_ENDPOINT_TYPE, endpoint?.id ?? '');
  const isStackEndpoint =
    stackState !== undefined && (stackState !== 'deleted' || !endpoint?.state.startsWith('delet'));
  if (!endpoint || explanation.ownerLifecycle === 'releasing' || isStackEndpoint) return undefined;
  const explained = explainEndpoint(endpoint, context);
  if (explained.ownerLifecycle === 'releasing') return explained;
  if (!endpoint.subnetIds.includes(eni.subnetId))
    return markAsReleasing(explained, 'is being removed from that subnet');
  if (!isGuardDutyEndpoint(endpoint)) return explainManagedEndpoint(endpoint, scope);
  return isSubnetPendingDeletion(scope, eni.subnetId)
    ? explained
    : { ...explained, advice: explanation.advice, remediations: explanation.remediations };
}
