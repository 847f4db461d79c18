// Public IP addresses, which block the detachment of a VPC's internet gateway.
import { excludeStackResources } from '../../../core/model/finding.ts';
import type { Finding } from '../../../core/model/finding.ts';
import type { Eni } from '../../../core/model/network.ts';
import type { NetworkApi } from '../../../core/model/ports.ts';
import { buildAwsCommand, markAsAlternatives } from '../../../core/model/remediation.ts';
import type { Remediation } from '../../../core/model/remediation.ts';
import type { Scope } from '../../../core/model/scope.ts';
import type { StackRecord } from '../../../core/model/stack-records.ts';
import { StackResources } from '../../../core/model/stack-resources.ts';
import type { Iteration } from '../../../core/reconcile/reconciler.ts';
import { buildEniScope } from '../../../core/reconcile/scopes.ts';
import type { TreeRecord } from '../../../core/stack/stack-tree.ts';
import { isDeleted } from '../../../core/stack/status.ts';
import { GATEWAY_ATTACHMENT_TYPE } from '../../../core/template/types.ts';
import type { Session } from '../../aws/session.ts';
import type { Blockers } from '../../report/report.ts';
import type { ResolvedTarget } from '../../target/resolve.ts';

export type ObserveScope = (scope: Scope, network: NetworkApi) => Promise<Iteration>;

export interface Addresses {
  /** Addresses that can be removed from their ENI. */
  readonly separable: readonly Finding[];
  /** Addresses that are released only with their owner. */
  readonly bound: readonly Finding[];
}

export const PUBLIC_ADDRESS_ERROR = /mapped\s+public\s+address/;

/** Returns `[]` if EC2 would reject the change. */
function buildUnmapCommands(eni: Eni, { scope, inventory }: Iteration): Remediation[] {
  const { id, publicAddress, requesterManaged, operator, accountId, attachment } = eni;
  const manager = operator ?? inventory.instances.get(attachment?.instanceId ?? '')?.operator;
  if (requesterManaged || manager !== undefined || accountId !== scope.env.accountId) return [];
  if (publicAddress?.associationId) {
    const pattern = 'ec2 disassociate-address --association-id {id}';
    return buildAwsCommand(pattern, scope.env, { id: publicAddress.associationId });
  }
  // An address that EC2 assigned automatically can be removed only from an instance's primary ENI.
  const pattern = 'ec2 modify-network-interface-attribute --network-interface-id {id} --no-associate-public-ip-address';
  return attachment?.instanceId && !attachment.isSecondary ? buildAwsCommand(pattern, scope.env, { id }) : [];
}

export function evaluatePublicAddresses(iteration: Iteration, blockedIds: readonly string[]): Addresses {
  const { scope, inventory, findings } = iteration;
  const byId = new Map(findings.map((finding) => [finding.id, finding]));
  const separable: Finding[] = [];
  const bound: Finding[] = [];
  for (const eni of scope.isVpcPendingDeletion ? inventory.enis : []) {
    const eniFinding = byId.get(eni.id);
    if (!eni.publicAddress || !eniFinding) continue;
    const { owner, summary, ownerLifecycle, disposition, advice, remediations, deletesData } = eniFinding;
    const address = {
      id: eni.publicAddress.ip,
      type: 'public-address',
      blockedResourceIds: blockedIds.length > 0 ? blockedIds : [scope.vpcId],
      owner,
      summary: `a public address of ${summary}`,
      ownerLifecycle,
    };
    // A sweep deletes an orphan together with its address, unless the orphan is outside the target.
    if (disposition === 'delete' && !scope.selectedEniIds) continue;
    const unmapCommands = disposition === 'wait' ? [] : buildUnmapCommands(eni, iteration);
    if (unmapCommands.length > 0) separable.push({ ...address, disposition: 'skip', remediations: unmapCommands });
    else if (disposition === 'wait') bound.push({ ...address, disposition, advice, remediations: [] });
    else bound.push({ ...address, disposition: 'skip', advice, remediations, deletesData });
  }
  return { separable, bound };
}

/** Reports only the ENIs that have a public address, since nothing else in the VPC blocks the detachment. */
async function readPublicAddresses(
  vpcId: string,
  blockedId: string,
  resources: StackResources,
  { env, network }: Session,
  observe: ObserveScope,
): Promise<Blockers> {
  const enis = (await network.listEnis({ vpcId })).filter(({ publicAddress }) => publicAddress);
  if (enis.length === 0) return { findings: [], unchecked: [] };
  // Moving an owner to another subnet would not release its address, so it is explained as if the VPC were being deleted.
  const iteration = await observe(
    { ...buildEniScope(env, vpcId, enis), isVpcPendingDeletion: true, resources },
    { ...network, listEnis: () => Promise.resolve(enis), listSecurityGroups: () => Promise.resolve([]) },
  );
  const { separable, bound } = evaluatePublicAddresses(iteration, [blockedId]);
  return { findings: excludeStackResources([...separable, ...bound]), unchecked: iteration.errors };
}

/** The physical ID is `IGW|vpc-...`, or a generated name in older stacks, where only the failure names the VPC. */
function findAttachedVpcId({ type, physicalId, reason = '' }: TreeRecord): string | undefined {
  if (type !== GATEWAY_ATTACHMENT_TYPE) return undefined;
  const source = physicalId.startsWith('IGW|') ? physicalId : PUBLIC_ADDRESS_ERROR.test(reason) ? reason : '';
  return /\bvpc-[0-9a-f]+/.exec(source)?.[0];
}

function buildAttachmentFinding(vpcId: string, attachment: TreeRecord | undefined, stack?: StackRecord): Finding {
  const finding = {
    id: attachment?.logicalId ?? vpcId,
    type: 'gateway-attachment',
    disposition: 'skip' as const,
    blockedResourceIds: [stack?.name ?? vpcId],
    owner: { service: 'vpc', id: vpcId },
    summary: `the internet gateway attachment ${attachment ? `${attachment.logicalId} ` : ''}of ${vpcId}, which has public addresses`,
    remediations: [],
  };
  const consequence = 'Detaching the gateway disconnects the whole VPC from the internet.';
  if (!attachment) {
    const instruction =
      'If the VPC is not being deleted, retain the attachment: eni-janitor explain STACK prints the command.';
    return { ...finding, advice: `${consequence} ${instruction}` };
  }
  const instruction =
    stack?.status === 'DELETE_FAILED'
      ? 'so retain the attachment with --retain-resources.'
      : 'so retain the attachment: set DeletionPolicy: Retain, or pass --retain-resources once the stack is DELETE_FAILED.';
  return {
    ...finding,
    advice: `${consequence} This stack does not delete the VPC, ${instruction}`,
    prefersRetain: true,
  };
}

/** Finds what blocks the detachment of an internet gateway from a VPC that is not itself in the target. */
export async function readGatewayBlockers(
  { target, stack, scopes }: ResolvedTarget,
  session: Session,
  observe: ObserveScope,
): Promise<Blockers[]> {
  const attachments = (stack?.resources ?? []).filter((resource) => !resource.isRetained && !isDeleted(resource));
  const candidates = [
    ...attachments.map((attachment) => ({ vpcId: findAttachedVpcId(attachment), attachment })),
    ...(target.gatewayVpcIds ?? []).map((vpcId) => ({ vpcId, attachment: undefined })),
  ];
  const results: Blockers[] = [];
  for (const { vpcId, attachment } of candidates) {
    if (!vpcId || scopes.some((scope) => scope.vpcId === vpcId && scope.isVpcPendingDeletion)) continue;
    const resources = stack?.summary.resources ?? StackResources.NONE;
    const addresses = await readPublicAddresses(vpcId, attachment?.physicalId ?? vpcId, resources, session, observe);
    if (!addresses.findings.some(({ disposition }) => disposition === 'skip')) {
      results.push(addresses);
      continue;
    }
    const findings = addresses.findings.map((finding) =>
      attachment ? { ...finding, remediations: markAsAlternatives(finding.remediations) } : finding,
    );
    results.push({
      ...addresses,
      findings: [buildAttachmentFinding(vpcId, attachment, stack?.record), ...findings],
    });
  }
  return results;
}
