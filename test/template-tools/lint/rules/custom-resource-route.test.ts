import {
  checkText,
  CLEAR,
  applyPrintedFixes,
  toFlagged,
  FORMATS,
  FUNCTION,
  GATEWAY,
  NETWORK,
  buildResource,
  listFlaggedIds,
} from '../../support.ts';

const buildRouting = (name, subnet, target) =>
  buildResource(`${name}Table`, 'AWS::EC2::RouteTable', 'VpcId: !Ref Vpc') +
  buildResource(
    `${name}Link`,
    'AWS::EC2::SubnetRouteTableAssociation',
    `SubnetId: !Ref ${subnet}, RouteTableId: !Ref ${name}Table`,
  ) +
  (target
    ? buildResource(
        `${name}Route`,
        'AWS::EC2::Route',
        `RouteTableId: !Ref ${name}Table, DestinationCidrBlock: 0.0.0.0/0, ${target}`,
      )
    : '');

const APP = NETWORK + FUNCTION + buildResource('Janitor', 'Custom::EniJanitor', '', 'DependsOn: [SubnetA, Group]');
const THROUGH_NAT =
  GATEWAY +
  buildResource('SubnetB', 'AWS::EC2::Subnet', 'VpcId: !Ref Vpc') +
  buildResource('Nat', 'AWS::EC2::NatGateway', 'SubnetId: !Ref SubnetB', 'DependsOn: Attachment') +
  buildRouting('Public', 'SubnetB', 'GatewayId: !Ref Gateway') +
  buildRouting('Private', 'SubnetA', 'NatGatewayId: !Ref Nat');
const ENDPOINTS =
  buildResource('S3', 'AWS::EC2::VPCEndpoint', 'VpcId: !Ref Vpc, RouteTableIds: [!Ref PrivateTable]') +
  buildResource('Secrets', 'AWS::EC2::VPCEndpoint', 'VpcId: !Ref Vpc, VpcEndpointType: Interface');
const buildSeed = (token = '!GetAtt Worker.Arn') =>
  buildResource('Seed', 'Custom::Seed', `ServiceToken: ${token}, ServiceTimeout: 60`);

test.each(FORMATS)(
  'the fix adds dependencies on the whole egress path through a NAT gateway, in %s',
  async (_, format) => {
    const { Resources } = await applyPrintedFixes(format(APP + THROUGH_NAT + ENDPOINTS + buildSeed()));

    expect(Resources.Seed.DependsOn).toEqual(['PrivateLink', 'PrivateRoute', 'PublicLink', 'PublicRoute']);
  },
);

test('without a default route, the fix adds dependencies on the VPC endpoints', async () => {
  const { Resources } = await applyPrintedFixes(APP + buildRouting('Private', 'SubnetA', '') + ENDPOINTS + buildSeed());

  expect(Resources.Seed.DependsOn).toEqual(['PrivateLink', 'S3', 'Secrets']);
});

test('a ServiceToken that is an alias is resolved to its function', async () => {
  const alias = buildResource('Live', 'AWS::Lambda::Alias', 'FunctionName: !Ref Worker');

  expect(await listFlaggedIds(APP + THROUGH_NAT + alias + buildSeed('!Ref Live'))).toEqual(toFlagged('Seed'));
});

test("the handler's own dependencies satisfy the rule, and a handler outside the VPC needs none", async () => {
  const appWithDependencies = APP.replace(
    '::Function',
    '$&\n    DependsOn: [PrivateLink, PrivateRoute, PublicLink, PublicRoute]',
  );
  const outside = buildResource('Outside', 'AWS::Lambda::Function') + buildSeed('!GetAtt Outside.Arn');

  expect(await listFlaggedIds(appWithDependencies + THROUGH_NAT + buildSeed())).toEqual(CLEAR);
  expect(await listFlaggedIds(APP + THROUGH_NAT + outside)).toEqual(CLEAR);
});

test('the fix adds no dependency on a dependent of the custom resource', async () => {
  const { findings } = await checkText(`${APP}${THROUGH_NAT}\n    DependsOn: Seed${buildSeed()}`);

  expect(findings).toMatchObject([{ fix: expect.not.stringContaining('PrivateRoute') }]);
});

const buildEgressRule = (ports) =>
  buildResource('Out', 'AWS::EC2::SecurityGroupEgress', `GroupId: !Ref Group, IpProtocol: ${ports}`);
const OPEN = APP.replace(
  /(SecurityGroup\n.*)VpcId/,
  '$1SecurityGroupEgress: [{ IpProtocol: -1, CidrIp: 0.0.0.0/0 }], VpcId',
);

test.each([
  ['for HTTPS', APP + buildEgressRule('tcp, FromPort: 443, ToPort: 443'), toFlagged('Seed')],
  ['for all traffic', APP + buildEgressRule('-1'), toFlagged('Seed')],
  ['for a database', APP + buildEgressRule('tcp, FromPort: 5432, ToPort: 5432'), CLEAR],
  ['of a security group that already allows all egress', OPEN + buildEgressRule('-1'), CLEAR],
])('a separate egress rule %s is reported only if the response needs it', async (_, resources, expected) => {
  expect(await listFlaggedIds(resources + buildSeed())).toEqual(expected);
});
