// Finds the `AWS::EC2::VPCCidrBlock` that contains a subnet's CIDR block.
import { BlockList, isIPv4, isIPv6 } from 'node:net';
import { SUBNET_TYPE, VPC_TYPE } from '../../core/template/types.ts';
import { asList, getPath, isAbsent, collectNodes, replaceNodes } from '../../core/template/values.ts';
import type { Deployment } from './deployment.ts';
import { getVpcKey } from './network.ts';
import type { Resource } from './resource.ts';
import { formatPlaceholder, toCanonicalText } from './values.ts';
import type { Ternary } from './values.ts';

const VPC_CIDR_BLOCK_TYPE = 'AWS::EC2::VPCCidrBlock';

/** Returns the CIDR that `value` is, or that its `Fn::Cidr` divides, with parameters at their defaults. */
function getCidr({ template }: Resource, value: unknown): string | undefined {
  const cidrCall = collectNodes(value).find((part) => getPath(part, 'Fn::Cidr'));
  const parentCidr = cidrCall ? asList(getPath(cidrCall, 'Fn::Cidr'))[0] : value;
  return toCanonicalText(
    replaceNodes(parentCidr, (part) => (getPath(part, 'Ref') ? template.applyDefault(part) : undefined)),
  );
}

function isCidrWithin(outer: string | undefined, inner: string | undefined): Ternary {
  if (outer === undefined || inner === undefined) return undefined;
  if (outer === inner) return true;
  const [[network = '', bits = ''], [address = '']] = [outer.split('/'), inner.split('/')];
  const family = [network, address].every(isIPv4) ? 'ipv4' : [network, address].every(isIPv6) ? 'ipv6' : undefined;
  if (!family || !/^\d+$/.test(bits) || Number(bits) > (family === 'ipv4' ? 32 : 128)) return undefined;
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(address, family);
}

const isIpv6Block = ({ properties }: Resource): boolean => Object.keys(properties).some((key) => key.includes('Ipv6'));

/** Returns the VPC CIDR blocks that certainly contain the subnet's IPv4 or IPv6 block, and those that may. */
export function findCidrBlocks(
  deployment: Deployment,
  subnet: Resource,
): { certain: Resource[]; possible: Resource[] } {
  const found = { certain: [] as Resource[], possible: [] as Resource[] };
  // An `AWS::EC2::SubnetCidrBlock` is in the VPC of its subnet, or in the VPC that its CIDR block references.
  const [parentSubnet = subnet] = deployment.findReferenced(subnet.properties.SubnetId, SUBNET_TYPE);
  const [vpc] = deployment.findReferenced(parentSubnet.properties.VpcId ?? subnet.properties, VPC_TYPE);
  const vpcKey = getVpcKey(parentSubnet) ?? vpc?.id;
  const blocks = deployment.filterByType(VPC_CIDR_BLOCK_TYPE).filter((block) => getVpcKey(block) === vpcKey);
  if (blocks.length === 0) return found;
  for (const key of ['CidrBlock', 'Ipv6CidrBlock']) {
    if (isAbsent(subnet.properties[key])) continue;
    const range = getCidr(subnet, subnet.properties[key]);
    const isIn = (owner: Resource): Ternary => isCidrWithin(getCidr(owner, owner.properties[key]), range);
    const isIpv6 = key !== 'CidrBlock';
    // A VPC's primary CIDR block is always IPv4.
    const inFirstRange = vpc && !isIpv6 && (range === formatPlaceholder(`${vpc.id}.CidrBlock`) || isIn(vpc));
    if (inFirstRange) continue;
    const candidates = blocks.filter((block) => isIpv6Block(block) === isIpv6 && isIn(block) !== false);
    const containing = candidates.filter(isIn);
    if (containing.length > 0) found.certain.push(...containing);
    else found[inFirstRange === false && candidates.length === 1 ? 'certain' : 'possible'].push(...candidates);
  }
  return found;
}
