// EC2's mutating actions, with their authorization and the recording of safety violations.
import type { Tag } from '@aws-sdk/client-ec2';
import { AwsError, createAccessDeniedError, createDryRunError, UnsupportedFeatureError } from '../account/errors.ts';
import type { IamResource } from '../account/iam.ts';
import type { Call } from './service.ts';
import { getTags } from './ec2-describe.ts';
import { SECOND } from '../account/clock.ts';
import type { Eni, SecurityGroup, SecurityGroupRule, Endpoint } from '../account/model.ts';
import type { Network } from '../account/network.ts';
import { deleteSecurityGroup, hasSecurityGroup } from '../account/network.ts';
import { removeRule } from '../account/rules.ts';

type AnyCall = Call<{ DryRun?: string }>;

interface Resource {
  readonly OwnerId?: string;
  readonly VpcId?: string;
  readonly Tags?: Tag[];
  readonly TagSet?: Tag[];
}

/** `path` is the ARN's resource, such as `subnet/subnet-0aa1`. `ec2:Vpc` is set only if `resource` has a `VpcId`. */
export function buildIamResource(
  { account }: AnyCall,
  path: string,
  resource: Resource,
  extraKeys?: IamResource['keys'],
): IamResource {
  const { names, network } = account;
  const { VpcId, OwnerId = names.account } = resource;
  const keys: IamResource['keys'] = {
    'aws:resourceaccount': OwnerId,
    'ec2:region': names.region,
    'ec2:vpc': VpcId && names.buildArn('ec2', `vpc/${VpcId}`, network.vpcs.get(VpcId)?.OwnerId),
    ...extraKeys,
  };
  for (const { Key = '', Value } of getTags(resource)) {
    for (const prefix of ['aws', 'ec2']) keys[`${prefix}:resourcetag/${Key.toLowerCase()}`] = Value;
  }
  return { arn: names.buildArn('ec2', path, OwnerId), keys };
}

/** A deleted resource has no condition keys, so a scoped policy yields UnauthorizedOperation instead of NotFound. */
export function createNotFoundError(call: AnyCall, path: string, code: string): AwsError {
  if (!call.isAllowed(buildIamResource(call, path, {}))) return createAccessDeniedError(call.action);
  return new AwsError(code, `The ID '${path.slice(path.indexOf('/') + 1)}' does not exist`);
}

/** Records a safety violation for each of `liveIds`, even if the call is then denied. */
export function authorizeMutation(call: AnyCall, targets: IamResource[], liveIds: string[]): void {
  const { account, name, input } = call;
  const isDryRun = input.DryRun === 'true';
  if (!isDryRun) account.journal.safetyViolations.push(...liveIds.map((id) => `${name} on ${id}`));
  for (const target of targets) call.authorize(target);
  if (isDryRun) throw createDryRunError();
}

/** In a shared VPC the owner sees other accounts' resources, but cannot change them. */
export function assertSameAccount({ account, action }: AnyCall, { OwnerId }: Resource): void {
  if (OwnerId !== account.names.account) throw createAccessDeniedError(action);
}

export function recordDeletion({ account: { journal, clock } }: AnyCall, id: string, deletableAt = clock.now): void {
  journal.deletions.push({ id, at: clock.now, lag: clock.now - deletableAt });
}

const DETACH_DELAY_MS = 8 * SECOND;

function authorizeEniMutation(call: Call<{ DryRun?: string }>, eni: Eni, instanceId?: string): void {
  const id = eni.NetworkInterfaceId;
  const subnetKey = { 'ec2:subnet': call.account.names.buildArn('ec2', `subnet/${eni.SubnetId}`) };
  const targets = [buildIamResource(call, `network-interface/${id}`, eni, subnetKey)];
  if (instanceId) targets.push(buildIamResource(call, `instance/${instanceId}`, {}));
  authorizeMutation(call, targets, eni.live ? [id] : []);
  assertSameAccount(call, eni);
}

function DeleteNetworkInterface(call: Call<{ NetworkInterfaceId: string; DryRun?: string }>): object {
  const { network } = call.account;
  const id = call.input.NetworkInterfaceId;
  const eni = network.enis.get(id);
  if (!eni) throw createNotFoundError(call, `network-interface/${id}`, 'InvalidNetworkInterfaceID.NotFound');
  authorizeEniMutation(call, eni);
  if (eni.Status !== 'available') {
    const code = eni.Attachment?.InstanceId ? 'InvalidNetworkInterface.InUse' : 'InvalidParameterValue';
    throw new AwsError(code, `Network interface '${id}' is currently in use.`);
  }
  network.removeEnis([eni]);
  recordDeletion(call, id, eni.deletableAt);
  return { Return: true };
}

function DetachNetworkInterface(call: Call<{ AttachmentId: string; DryRun?: string }>): object {
  const { network, clock } = call.account;
  const id = call.input.AttachmentId;
  const eni = network.findEni(({ Attachment }) => Attachment?.AttachmentId === id);
  if (!eni?.Attachment) throw createNotFoundError(call, `network-interface/${id}`, 'InvalidAttachmentID.NotFound');
  authorizeEniMutation(call, eni, eni.Attachment.InstanceId);
  if (id.startsWith('ela-attach')) {
    throw new AwsError('OperationNotPermitted', "You are not allowed to manage 'ela-attach' attachments.");
  }
  if (eni.RequesterManaged) {
    throw new AwsError('AuthFailure', 'You do not have permission to access the specified resource.');
  }
  if (eni.Attachment.DeviceIndex === 0) {
    throw new AwsError('OperationNotPermitted', 'The network interface at device index 0 cannot be detached.');
  }
  if (eni.Attachment.Status !== 'detaching') clock.scheduleTimer(DETACH_DELAY_MS, () => network.release(eni));
  eni.Attachment.Status = 'detaching';
  return { Return: true };
}

export const ENI_ACTIONS = { DeleteNetworkInterface, DetachNetworkInterface };

type GroupCall = Call<{ GroupId: string; SecurityGroupRuleId?: string[]; DryRun?: string }>;

function getSecurityGroup(call: GroupCall): SecurityGroup {
  const group = call.account.network.groups.get(call.input.GroupId);
  if (!group) throw createNotFoundError(call, `security-group/${call.input.GroupId}`, 'InvalidGroup.NotFound');
  return group;
}

function authorizeSecurityGroupMutation(call: GroupCall, group: SecurityGroup, liveIds: string[]): void {
  authorizeMutation(call, [buildIamResource(call, `security-group/${group.GroupId}`, group)], liveIds);
  assertSameAccount(call, group);
}

/** An orphaned security group counts as live while a live ENI uses it. */
function isLiveSecurityGroup(network: Network, { GroupId, live }: SecurityGroup): boolean {
  return live || network.findEni((eni) => eni.live && hasSecurityGroup(eni, GroupId)) !== undefined;
}

/** A rule may be revoked if its security group, or the one that it references, is orphaned. */
function isLiveRule(network: Network, { GroupId, ReferencedGroupInfo }: SecurityGroupRule): boolean {
  const groups = [GroupId, ReferencedGroupInfo?.GroupId ?? GroupId].flatMap((id) => network.groups.get(id) ?? []);
  return groups.every((group) => isLiveSecurityGroup(network, group));
}

function DeleteSecurityGroup(call: GroupCall): object {
  const { network } = call.account;
  const group = getSecurityGroup(call);
  authorizeSecurityGroupMutation(call, group, isLiveSecurityGroup(network, group) ? [group.GroupId] : []);
  deleteSecurityGroup(network, group.GroupId);
  recordDeletion(call, group.GroupId);
  return { Return: true, GroupId: group.GroupId };
}

function revokeRules(call: GroupCall, egress: boolean): object {
  const { network } = call.account;
  const ids = call.input.SecurityGroupRuleId;
  if (!ids) throw new UnsupportedFeatureError(`${call.name} without rule ids`);
  const group = getSecurityGroup(call);
  const rules = group.rules.filter((rule) => rule.IsEgress === egress && ids.includes(rule.SecurityGroupRuleId));
  const liveIds = rules.filter((rule) => isLiveRule(network, rule)).map((rule) => rule.SecurityGroupRuleId);
  authorizeSecurityGroupMutation(call, group, liveIds);
  if (rules.length < ids.length) {
    throw new AwsError('InvalidSecurityGroupRuleId.NotFound', 'The specified rule does not exist in this group.');
  }
  for (const rule of rules) {
    removeRule(network, rule);
    recordDeletion(call, rule.SecurityGroupRuleId);
  }
  return { Return: true };
}

export const SECURITY_GROUP_ACTIONS = {
  DeleteSecurityGroup,
  RevokeSecurityGroupIngress: (call: GroupCall): object => revokeRules(call, false),
  RevokeSecurityGroupEgress: (call: GroupCall): object => revokeRules(call, true),
};

const NOT_FOUND = 'InvalidVpcEndpointId.NotFound';

function findEndpoint(network: Network, id: string): Endpoint | undefined {
  const endpoint = network.endpoints.get(id);
  return endpoint?.State === 'deleted' ? undefined : endpoint;
}

function getLiveEndpointIds({ VpcEndpointId, removableSubnetIds }: Endpoint, subnetIds: string[]): string[] {
  return removableSubnetIds && subnetIds.every((id) => removableSubnetIds.includes(id)) ? [] : [VpcEndpointId];
}

/** The ENIs in `subnetIds` remain attached for the endpoint's `deletionDelayMs`. */
function removeEndpointEnis(network: Network, endpoint: Endpoint, subnetIds: string[]): void {
  const removedEnis = endpoint.enis.filter((eni) => subnetIds.includes(eni.SubnetId));
  for (const eni of removedEnis) eni.live = false;
  network.clock.scheduleTimer(endpoint.deletionDelayMs, () => {
    network.removeEnis(removedEnis);
    endpoint.NetworkInterfaceIds = endpoint.NetworkInterfaceIds?.filter((id) => network.enis.has(id));
  });
}

function DeleteVpcEndpoints(call: Call<{ VpcEndpointId?: string[]; DryRun?: string }>): object {
  const { network, clock } = call.account;
  const { VpcEndpointId: ids = [] } = call.input;
  const endpoints = ids.flatMap((id) => findEndpoint(network, id) ?? []);
  const targets = endpoints.map(({ VpcEndpointId, Tags, ServiceName }) =>
    buildIamResource(call, `vpc-endpoint/${VpcEndpointId}`, { Tags }, { 'ec2:vpceservicename': ServiceName }),
  );
  const liveIds = endpoints.flatMap((endpoint) => getLiveEndpointIds(endpoint, endpoint.SubnetIds));
  authorizeMutation(call, targets, liveIds);

  const missing = ids.filter((id) => !findEndpoint(network, id));
  const Unsuccessful = missing.map((ResourceId) => {
    const error = createNotFoundError(call, `vpc-endpoint/${ResourceId}`, NOT_FOUND);
    if (error.code !== NOT_FOUND) throw error;
    return { ResourceId, Error: { Code: error.code, Message: error.message } };
  });
  for (const endpoint of endpoints.filter(({ State }) => State === 'available')) {
    endpoint.State = 'deleting';
    removeEndpointEnis(network, endpoint, endpoint.SubnetIds);
    clock.scheduleTimer(endpoint.deletionDelayMs, () => (endpoint.State = 'deleted'));
    recordDeletion(call, endpoint.VpcEndpointId);
  }
  return { Unsuccessful };
}

function ModifyVpcEndpoint(call: Call<{ VpcEndpointId: string; RemoveSubnetId?: string[]; DryRun?: string }>): object {
  const { network } = call.account;
  const { VpcEndpointId: id, RemoveSubnetId: subnetIds } = call.input;
  if (!subnetIds) throw new UnsupportedFeatureError('ModifyVpcEndpoint without RemoveSubnetIds');
  const endpoint = findEndpoint(network, id);
  if (!endpoint) throw createNotFoundError(call, `vpc-endpoint/${id}`, NOT_FOUND);
  const subnets = subnetIds.map((subnetId) =>
    buildIamResource(call, `subnet/${subnetId}`, network.subnets.get(subnetId) ?? {}),
  );
  authorizeMutation(
    call,
    [buildIamResource(call, `vpc-endpoint/${id}`, { Tags: endpoint.Tags }), ...subnets],
    getLiveEndpointIds(endpoint, subnetIds),
  );

  const unassociatedSubnetId = subnetIds.find((subnetId) => !endpoint.SubnetIds.includes(subnetId));
  if (unassociatedSubnetId)
    throw new AwsError('InvalidParameter', `The subnet ${unassociatedSubnetId} is not associated with ${id}`);
  endpoint.SubnetIds = endpoint.SubnetIds.filter((subnetId) => !subnetIds.includes(subnetId));
  removeEndpointEnis(network, endpoint, subnetIds);
  return { Return: true };
}

export const ENDPOINT_ACTIONS = { DeleteVpcEndpoints, ModifyVpcEndpoint };
