import { CLEAR, applyPrintedFixes, toFlagged, toSkipped, buildResource, listFlaggedIds } from '../../support.ts';

const buildTemplate = (block, subnet, ...attributes) =>
  'Parameters: { Second: { Default: 100.64.0.0/16 }, Pods: { Default: 100.64.8.0/24 }, Open: {} }\nResources:' +
  buildResource('Vpc', 'AWS::EC2::VPC', 'CidrBlock: 10.0.0.0/16') +
  buildResource('Block', 'AWS::EC2::VPCCidrBlock', `VpcId: !Ref Vpc, ${block}`) +
  buildResource('Subnet', 'AWS::EC2::Subnet', `VpcId: !Ref Vpc, ${subnet}`, ...attributes);
const SECOND = 'CidrBlock: 100.64.0.0/16';
const IPV6 = 'AmazonProvidedIpv6CidrBlock: true';

test.each([
  [SECOND, 'CidrBlock: 100.64.32.0/19', toFlagged('Subnet')],
  ['CidrBlock: !Ref Second', 'CidrBlock: !Ref Pods', toFlagged('Subnet')],
  ['CidrBlock: !Ref Open', 'CidrBlock: !Select [0, !Cidr [!Ref Open, 4, 8]]', toFlagged('Subnet')],
  ['Ipv4IpamPoolId: pool', 'CidrBlock: 172.16.0.0/24', toFlagged('Subnet')],
  [
    IPV6,
    'CidrBlock: 10.0.0.0/24, Ipv6CidrBlock: !Select [0, !Cidr [!Select [0, !GetAtt Vpc.Ipv6CidrBlocks], 4, 64]]',
    toFlagged('Subnet'),
  ],
  [SECOND, 'CidrBlock: 10.0.1.0/24', CLEAR],
  [SECOND, 'CidrBlock: 100.65.0.0/24', CLEAR],
  [SECOND, 'CidrBlock: !Select [0, !Cidr [!GetAtt Vpc.CidrBlock, 4, 8]]', CLEAR],
  [IPV6, 'CidrBlock: !Ref Open', CLEAR],
  [SECOND, 'CidrBlock: !Ref Open', toSkipped('Subnet')],
])('with a VPC CIDR block of %s, a subnet of %s gives %j', async (block, subnet, expected) => {
  expect(await listFlaggedIds(buildTemplate(block, subnet))).toEqual(expected);
});

test('the fix makes the subnet depend on its block', async () => {
  expect((await applyPrintedFixes(buildTemplate(SECOND, SECOND))).Resources.Subnet.DependsOn).toEqual(['Block']);
});

test('a SubnetCidrBlock must depend on the IPv6 block of its VPC', async () => {
  const range = '!Select [0, !Cidr [!Select [0, !GetAtt Vpc.Ipv6CidrBlocks], 4, 64]]';
  const text =
    buildTemplate(IPV6, 'CidrBlock: 10.0.0.0/24') +
    buildResource('Range', 'AWS::EC2::SubnetCidrBlock', `SubnetId: !Ref Subnet, Ipv6CidrBlock: ${range}`);

  expect((await applyPrintedFixes(text)).Resources.Range.DependsOn).toEqual(['Block']);
});
