// An update cleanup tries to delete a resource three times. It then abandons the resource, and the update succeeds.
import type { Finding } from '../../../core/model/finding.ts';
import { buildAwsCommand } from '../../../core/model/remediation.ts';
import type { ResourceRecord } from '../../../core/model/stack-records.ts';
import {
  NAT_GATEWAY_TYPE,
  SECURITY_GROUP_TYPE,
  STACK_TYPE,
  SUBNET_TYPE,
  VPC_ENDPOINT_TYPE,
  VPC_TYPE,
} from '../../../core/template/types.ts';
import type { TreeRecord } from '../../../core/stack/stack-tree.ts';
import { isDeleted } from '../../../core/stack/status.ts';
import { joinSentences } from '../../../core/util/text.ts';
import { buildExplainCommand } from '../../report/next-steps.ts';
import { isAlreadyDeleted } from './failed-resource.ts';
import { formatResource, quoteReason } from './rule.ts';
import type { StackContext } from './rule.ts';

const MAX_NESTED_FAILURES = 3;

export const DELETE_COMMANDS: Record<string, string> = {
  [VPC_TYPE]: 'ec2 delete-vpc --vpc-id {id}',
  [SUBNET_TYPE]: 'ec2 delete-subnet --subnet-id {id}',
  [SECURITY_GROUP_TYPE]: 'ec2 delete-security-group --group-id {id}',
  [NAT_GATEWAY_TYPE]: 'ec2 delete-nat-gateway --nat-gateway-id {id}',
  [VPC_ENDPOINT_TYPE]: 'ec2 delete-vpc-endpoints --vpc-endpoint-ids {id}',
};

type Advice = Pick<Finding, 'advice' | 'remediations'>;

/** An abandoned nested stack still exists as a stack, so its resources have the actual reasons. */
async function adviseOnNestedStack(
  { physicalId, reason }: ResourceRecord,
  { session, unchecked }: StackContext,
): Promise<Advice | undefined> {
  const stack = await unchecked.tryCall(() => session.stacks.describeStack(physicalId));
  if (!stack) return { advice: quoteReason(reason), remediations: [] };
  if (isDeleted(stack)) return undefined;
  const resources = (await unchecked.tryCall(() => session.stacks.listResources(physicalId))) ?? [];
  const failures = resources
    .filter(({ status }) => status === 'DELETE_FAILED')
    .slice(0, MAX_NESTED_FAILURES)
    .map((failure) => `For ${failure.logicalId}, ${quoteReason(failure.reason)}`);
  return {
    advice: joinSentences(`It still exists as stack ${stack.name}, which is ${stack.status}.`, ...failures),
    remediations: [buildExplainCommand({ stack, region: session.env.region })],
  };
}

async function adviseOnResource(resource: TreeRecord, context: StackContext): Promise<Advice | undefined> {
  if (await isAlreadyDeleted(resource, context)) return undefined;
  const deletion = DELETE_COMMANDS[resource.type];
  const instruction = deletion ? 'Delete it when nothing blocks it.' : 'Delete it manually, if it still exists.';
  return {
    advice: `${quoteReason(resource.reason)} It will not try again. ${instruction}`,
    remediations: deletion ? buildAwsCommand(deletion, context.session.env, { id: resource.physicalId }) : [],
  };
}

export async function findAbandonedBlockers(context: StackContext): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const resource of context.stack.abandoned) {
    const advice = await (resource.type === STACK_TYPE ? adviseOnNestedStack : adviseOnResource)(resource, context);
    if (!advice) continue;
    findings.push({
      id: resource.physicalId,
      type: 'abandoned-resource',
      disposition: 'skip',
      blockedResourceIds: [],
      owner: { service: 'cloudformation', id: resource.physicalId },
      summary: `${formatResource(resource)}, which an update failed to delete and abandoned`,
      ...advice,
    });
  }
  return findings;
}
