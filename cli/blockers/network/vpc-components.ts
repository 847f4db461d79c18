// Blockers without an ENI: VPC components, security group VPC associations and shared VPCs. `sweep` never deletes them.
import type { VpcComponent, VpcComponentType } from '../../aws/vpc-components.ts';
import { explainManagedEndpoint } from '../../../core/explain/managed-resources.ts';
import { markAsOtherAccount } from '../../../core/explain/ownership.ts';
import type { ErrorCollector } from '../../../core/model/api-error.ts';
import { getOwnerLifecycle } from '../../../core/model/finding.ts';
import type { Finding } from '../../../core/model/finding.ts';
import { buildAwsCommand } from '../../../core/model/remediation.ts';
import type { Scope, AwsEnvironment } from '../../../core/model/scope.ts';
import type { Iteration } from '../../../core/reconcile/reconciler.ts';
import type { Session } from '../../aws/session.ts';
import { TARGET_KINDS } from '../../target/options.ts';
import type { Located } from '../../target/resolve.ts';
import type { SecurityGroupAssociation } from '../../aws/ec2.ts';

interface ComponentRule {
  readonly summary: string;
  readonly resourceType: string;
  readonly deleteCommands: readonly string[];
  /** The prefix of the physical ID of the gateway's AWS::EC2::VPCGatewayAttachment. */
  readonly attachmentPrefix?: string;
}

/** In deletion order: deleting a subnet also deletes its route table association and network ACL association. */
export const VPC_COMPONENTS: Record<VpcComponentType | 'vpc-endpoint', ComponentRule> = {
  'vpc-endpoint': {
    summary: 'a gateway endpoint',
    resourceType: 'AWS::EC2::VPCEndpoint',
    deleteCommands: ['ec2 delete-vpc-endpoints --vpc-endpoint-ids {id}'],
  },
  'nat-gateway': {
    summary: 'a regional NAT gateway, with its route table',
    resourceType: 'AWS::EC2::NatGateway',
    deleteCommands: ['ec2 delete-nat-gateway --nat-gateway-id {id}'],
  },
  'vpc-peering-connection': {
    summary: 'a peering connection',
    resourceType: 'AWS::EC2::VPCPeeringConnection',
    deleteCommands: ['ec2 delete-vpc-peering-connection --vpc-peering-connection-id {id}'],
  },
  'internet-gateway': {
    summary: 'an internet gateway',
    resourceType: 'AWS::EC2::InternetGateway',
    attachmentPrefix: 'IGW',
    deleteCommands: [
      'ec2 detach-internet-gateway --internet-gateway-id {id} --vpc-id {vpcId}',
      'ec2 delete-internet-gateway --internet-gateway-id {id}',
    ],
  },
  'egress-only-internet-gateway': {
    summary: 'an egress-only internet gateway',
    resourceType: 'AWS::EC2::EgressOnlyInternetGateway',
    deleteCommands: ['ec2 delete-egress-only-internet-gateway --egress-only-internet-gateway-id {id}'],
  },
  'vpn-gateway': {
    summary: 'a VPN gateway',
    resourceType: 'AWS::EC2::VPNGateway',
    attachmentPrefix: 'VGW',
    deleteCommands: ['ec2 detach-vpn-gateway --vpn-gateway-id {id} --vpc-id {vpcId}'],
  },
  subnet: {
    summary: 'a subnet',
    resourceType: 'AWS::EC2::Subnet',
    deleteCommands: ['ec2 delete-subnet --subnet-id {id}'],
  },
  'route-table': {
    summary: 'a route table',
    resourceType: 'AWS::EC2::RouteTable',
    deleteCommands: ['ec2 delete-route-table --route-table-id {id}'],
  },
  'network-acl': {
    summary: 'a network ACL',
    resourceType: 'AWS::EC2::NetworkAcl',
    deleteCommands: ['ec2 delete-network-acl --network-acl-id {id}'],
  },
};

function evaluateComponent(
  type: keyof typeof VPC_COMPONENTS,
  component: VpcComponent,
  { resources, env, vpcId }: Scope,
): Finding {
  const { id, accountId } = component;
  const { summary, resourceType, deleteCommands, attachmentPrefix } = VPC_COMPONENTS[type];
  const state =
    resources.getState('AWS::EC2::VPCGatewayAttachment', `${attachmentPrefix}|${vpcId}`) ??
    resources.getState(resourceType, id);
  const finding: Finding = {
    id,
    type,
    disposition: 'skip',
    blockedResourceIds: [vpcId],
    owner: { service: type === 'vpc-endpoint' || type === 'nat-gateway' ? type : 'vpc', id },
    summary: state === 'retained' ? `${summary} that the stack retains` : summary,
    remediations: deleteCommands.flatMap((pattern) => buildAwsCommand(pattern, env, { id, vpcId })),
    // A component that is DELETE_FAILED is reported as a stack resource.
    ownerLifecycle: getOwnerLifecycle(state !== undefined && state !== 'retained'),
  };
  if (accountId && accountId !== env.accountId) return markAsOtherAccount(finding, accountId);
  return component.isBeingDeleted
    ? { ...finding, disposition: 'wait', advice: 'It is being deleted.', remediations: [] }
    : finding;
}

/** @param vpcOwnerId The account that owns the VPC, and therefore any component for which EC2 returns no owner. */
export async function findVpcComponents(
  { scope, findings }: Pick<Iteration, 'scope' | 'findings'>,
  vpcOwnerId: string | undefined,
  { vpcComponents, network }: Session,
  unchecked: ErrorCollector,
): Promise<Finding[]> {
  if (!scope.isVpcPendingDeletion) return [];
  // A component with an ENI is already in `findings`.
  const reportedIds = new Set(findings.flatMap(({ id, owner }) => [id, owner.id]));
  const endpoints = (await unchecked.tryCall(() => network.listEndpoints(scope.vpcId))) ?? [];
  const gatewayEndpoints = endpoints.filter(
    ({ state, subnetIds }) => subnetIds.length === 0 && !state.startsWith('delet'),
  );
  const readers = { ...vpcComponents, 'vpc-endpoint': () => Promise.resolve(gatewayEndpoints) };
  const byType = (Object.keys(VPC_COMPONENTS) as (keyof typeof VPC_COMPONENTS)[]).map(async (type) => {
    const components = (await unchecked.tryCall<VpcComponent[]>(() => readers[type](scope.vpcId))) ?? [];
    return components.map((component) => ({ type, component }));
  });
  const found = (await Promise.all(byType)).flat();
  const gatewayRouteTableIds = new Set(found.map(({ component }) => component.routeTableId));
  return found
    .filter(({ component }) => !reportedIds.has(component.id) && !gatewayRouteTableIds.has(component.id))
    .map(({ type, component }) => {
      const endpoint = gatewayEndpoints.find(({ id }) => id === component.id);
      return {
        ...evaluateComponent(type, { ...component, accountId: component.accountId ?? vpcOwnerId }, scope),
        ...(endpoint && explainManagedEndpoint(endpoint, scope)),
      };
    });
}

/** In a shared VPC, the target itself may belong to another account. */
export const findSharedTargets = (located: readonly Located[], env: AwsEnvironment): Finding[] =>
  located
    .filter(({ accountId }) => accountId && accountId !== env.accountId)
    .map(({ kind, id, accountId }) => {
      const finding: Finding = {
        id,
        type: kind === 'group' ? 'security-group' : kind,
        disposition: 'skip',
        blockedResourceIds: [id],
        owner: { service: 'vpc', id },
        summary: `a shared ${TARGET_KINDS[kind].noun}`,
        remediations: [],
      };
      const advice = 'Only that account can delete it, and can see all of its blockers.';
      return { ...markAsOtherAccount(finding, accountId), advice };
    });

const INACTIVE_STATES = ['disassociated', 'association-failed'];

function evaluateAssociation({ groupId, vpcId, state }: SecurityGroupAssociation, { env, resources }: Scope): Finding {
  const id = `${groupId}|${vpcId}`;
  const finding = {
    id,
    type: 'security-group-vpc-association',
    blockedResourceIds: [groupId],
    owner: { service: 'vpc', id: vpcId },
    summary: `the association of security group ${groupId} with VPC ${vpcId}`,
  };
  if (state === 'disassociating')
    return { ...finding, disposition: 'wait', advice: 'It is being disassociated.', remediations: [] };
  const values = { groupId, vpcId };
  return {
    ...finding,
    disposition: 'skip',
    advice: 'It can be disassociated when no ENI in that VPC uses the security group.',
    remediations: buildAwsCommand(
      'ec2 disassociate-security-group-vpc --group-id {groupId} --vpc-id {vpcId}',
      env,
      values,
    ),
    ownerLifecycle: getOwnerLifecycle(resources.getState('AWS::EC2::SecurityGroupVpcAssociation', id) === 'to-delete'),
  };
}

/** A security group cannot be deleted while it is associated with another VPC. */
export async function findSecurityGroupAssociations(
  { scope, inventory, findings }: Iteration,
  session: Session,
  unchecked: ErrorCollector,
): Promise<Finding[]> {
  const blockingIds = new Set(findings.map(({ id }) => id));
  const securityGroupIds = inventory.securityGroups
    .filter(
      ({ id, accountId }) =>
        accountId === scope.env.accountId && (scope.securityGroupIds.has(id) || blockingIds.has(id)),
    )
    .map(({ id }) => id);
  const associations =
    (await unchecked.tryCall(() => session.vpcs.listSecurityGroupAssociations(securityGroupIds))) ?? [];
  return associations
    .filter(({ state }) => !INACTIVE_STATES.includes(state))
    .map((association) => evaluateAssociation(association, scope));
}
