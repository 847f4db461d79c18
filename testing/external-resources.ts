import type { Account } from './account/account.ts';
import { addInstance } from './account/owners.ts';
import type { Outsider } from './options.ts';

/** Whether `logicalId` is `name`, with or without the hash that the CDK appends. */
export const isLogicalIdMatch = (logicalId: string, name: string): boolean =>
  logicalId === name || logicalId.replace(/[0-9A-F]{8}$/, '') === name;

function resolvePhysicalId({ stacks }: Account, type: string, name: string, existing: Map<string, unknown>): string {
  if (existing.has(name)) return name;
  const resources = stacks
    .flatMap((stack) => [...stack.resources.values()])
    .filter((resource) => resource.ResourceType === type);
  const id = resources.find(({ LogicalResourceId }) => isLogicalIdMatch(LogicalResourceId, name))?.PhysicalResourceId;
  if (id) return id;
  const logicalIds = resources.map(({ LogicalResourceId }) => LogicalResourceId).join(', ');
  throw new Error(
    `The option outsiders names ${name}, but no ${type} has that ID. The logical IDs are: ${logicalIds || 'none'}.`,
  );
}

export function addExternalResources(account: Account, externalResources: Outsider[] = []): void {
  const { network, functions } = account;
  const usedSubnets = functions.listAll().flatMap(({ VpcConfig }) => VpcConfig?.SubnetIds ?? []);
  for (const [index, { type, subnet, securityGroup }] of externalResources.entries()) {
    const [subnetId] = subnet
      ? [resolvePhysicalId(account, 'AWS::EC2::Subnet', subnet, network.subnets)]
      : [...usedSubnets, ...network.subnets.keys()];
    if (!subnetId) throw new Error('The option outsiders requires a subnet, but the stacks have none.');
    const groupId = securityGroup
      ? resolvePhysicalId(account, 'AWS::EC2::SecurityGroup', securityGroup, network.groups)
      : network.getVpc(network.getSubnet(subnetId).VpcId).defaultGroupId;
    if (type === 'instance') addInstance(network, { subnetId, groupIds: [groupId] });
    else
      functions.put({
        FunctionName: `outsider-${index + 1}`,
        VpcConfig: { SubnetIds: [subnetId], SecurityGroupIds: [groupId] },
      });
  }
}
