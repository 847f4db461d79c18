// Security group rules. There is one for each peer, as DescribeSecurityGroupRules returns them.
import type { IpPermission } from '@aws-sdk/client-ec2';
import type { SecurityGroup, SecurityGroupRule } from './model.ts';
import type { Network } from './network.ts';

const ALL = -1;

interface Traffic {
  readonly egress?: boolean;
  readonly protocol?: string;
  readonly port?: number;
}

/** `peer` is a security group ID or a CIDR block. */
export function addRule(network: Network, groupId: string, peer: string, traffic: Traffic = {}): SecurityGroupRule {
  const { egress = false, port = ALL, protocol = port === ALL ? String(ALL) : 'tcp' } = traffic;
  const group = network.getSecurityGroup(groupId);
  const rule: SecurityGroupRule = {
    SecurityGroupRuleId: network.names.generateId('sgr'),
    GroupId: groupId,
    GroupOwnerId: group.OwnerId,
    IsEgress: egress,
    IpProtocol: protocol,
    FromPort: port,
    ToPort: port,
    ...(peer.startsWith('sg-')
      ? { ReferencedGroupInfo: { GroupId: peer, UserId: network.groups.get(peer)?.OwnerId } }
      : { CidrIpv4: peer }),
  };
  group.rules.push(rule);
  return rule;
}

export function removeRule(network: Network, rule: SecurityGroupRule): void {
  const group = network.groups.get(rule.GroupId);
  if (group) group.rules = group.rules.filter((candidate) => candidate !== rule);
}

/** As on AWS, rules with the same protocol and ports share one permission. */
function toPermissions(rules: SecurityGroupRule[]): IpPermission[] {
  const permissions = new Map<string, IpPermission>();
  for (const { IpProtocol, FromPort, ToPort, ReferencedGroupInfo, CidrIpv4 } of rules) {
    const traffic = [IpProtocol, FromPort, ToPort].join();
    const ports = IpProtocol === String(ALL) ? {} : { FromPort, ToPort };
    const permission = permissions.get(traffic) ?? { IpProtocol, ...ports, UserIdGroupPairs: [], IpRanges: [] };
    if (ReferencedGroupInfo) permission.UserIdGroupPairs?.push(ReferencedGroupInfo);
    else permission.IpRanges?.push({ CidrIp: CidrIpv4 });
    permissions.set(traffic, permission);
  }
  return [...permissions.values()];
}

/** Returns the security group as DescribeSecurityGroups does. */
export function withPermissions(group: SecurityGroup): SecurityGroup {
  return {
    ...group,
    IpPermissions: toPermissions(group.rules.filter((rule) => !rule.IsEgress)),
    IpPermissionsEgress: toPermissions(group.rules.filter((rule) => rule.IsEgress)),
  };
}
