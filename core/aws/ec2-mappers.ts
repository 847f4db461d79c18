// Converts EC2 API responses to the model's types.
import type {
  Instance as Ec2Instance,
  NetworkInterface,
  OperatorResponse,
  SecurityGroup as Ec2SecurityGroup,
  SecurityGroupRule as Ec2SecurityGroupRule,
  Tag,
  VpcEndpoint,
} from '@aws-sdk/client-ec2';
import type { Endpoint, Eni, SecurityGroup, SecurityGroupRule, Instance, Tags } from '../model/network.ts';

const toTags = (tags: Tag[] = []): Tags => Object.fromEntries(tags.map(({ Key = '', Value = '' }) => [Key, Value]));

const getOperatorPrincipal = (operator?: OperatorResponse): string | undefined =>
  operator?.Managed ? (operator.Principal ?? '') : undefined;

export const toInstance = ({ InstanceId: id = '', Tags, Operator }: Ec2Instance): Instance => ({
  id,
  tags: toTags(Tags),
  operator: getOperatorPrincipal(Operator),
});

export function toEni(eni: NetworkInterface): Eni {
  const { Attachment: attachment, Association: association } = eni;
  return {
    id: eni.NetworkInterfaceId ?? '',
    accountId: eni.OwnerId ?? '',
    vpcId: eni.VpcId ?? '',
    subnetId: eni.SubnetId ?? '',
    securityGroupIds: eni.Groups?.flatMap(({ GroupId }) => GroupId ?? []) ?? [],
    status: eni.Status ?? '',
    type: eni.InterfaceType ?? '',
    description: eni.Description ?? '',
    requesterId: eni.RequesterId ?? '',
    requesterManaged: eni.RequesterManaged ?? false,
    operator: getOperatorPrincipal(eni.Operator),
    tags: toTags(eni.TagSet),
    attachment: attachment && {
      id: attachment.AttachmentId ?? '',
      ownerId: attachment.InstanceOwnerId ?? '',
      status: attachment.Status ?? '',
      instanceId: attachment.InstanceId,
      isSecondary: (attachment.DeviceIndex ?? 0) > 0,
    },
    publicAddress: association?.PublicIp
      ? { ip: association.PublicIp, associationId: association.AssociationId }
      : undefined,
  };
}

export function toSecurityGroup(group: Ec2SecurityGroup): SecurityGroup {
  const permissions = [...(group.IpPermissions ?? []), ...(group.IpPermissionsEgress ?? [])];
  const referencedIds = permissions.flatMap(({ UserIdGroupPairs = [] }) =>
    UserIdGroupPairs.flatMap((pair) => pair.GroupId ?? []),
  );
  return {
    id: group.GroupId ?? '',
    vpcId: group.VpcId ?? '',
    accountId: group.OwnerId ?? '',
    name: group.GroupName ?? '',
    tags: toTags(group.Tags),
    referencedIds: [...new Set(referencedIds)],
  };
}

/** Returns an empty list for a rule that references no security group. */
export function toSecurityGroupRules(rule: Ec2SecurityGroupRule): SecurityGroupRule[] {
  const { SecurityGroupRuleId: id = '', GroupId: groupId = '', IsEgress: egress = false } = rule;
  const referencedId = rule.ReferencedGroupInfo?.GroupId;
  return referencedId ? [{ id, groupId, referencedId, egress }] : [];
}

export const toEndpoint = (endpoint: VpcEndpoint): Endpoint => ({
  id: endpoint.VpcEndpointId ?? '',
  state: endpoint.State?.toLowerCase() ?? '',
  accountId: endpoint.OwnerId ?? '',
  serviceName: endpoint.ServiceName ?? '',
  requesterManaged: endpoint.RequesterManaged ?? false,
  subnetIds: endpoint.SubnetIds ?? [],
  tags: toTags(endpoint.Tags),
});
