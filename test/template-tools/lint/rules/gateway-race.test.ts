import {
  checkText,
  CLEAR,
  applyPrintedFixes,
  toFlagged,
  FORMATS,
  GATEWAY,
  NETWORK,
  toSkipped,
  buildResource,
  listFlaggedIds,
} from '../../support.ts';

const BASE = NETWORK + GATEWAY;
const BREAKER = 'DeploymentConfiguration: { DeploymentCircuitBreaker: { Enable: true } }';
const buildLoadBalancer = (scheme = '', ...attributes) =>
  buildResource(
    'Public',
    'AWS::ElasticLoadBalancingV2::LoadBalancer',
    `Subnets: [!Ref SubnetA], ${scheme}`,
    ...attributes,
  );
const buildInstance = (properties, ...attributes) =>
  buildResource('Public', 'AWS::EC2::Instance', properties, ...attributes);
const buildService = (choice) =>
  buildResource(
    'Public',
    'AWS::ECS::Service',
    `${BREAKER}, NetworkConfiguration: { AwsvpcConfiguration: { AssignPublicIp: ${choice}, Subnets: [!Ref SubnetA] } }`,
  );
const buildNatGateway = (...attributes) =>
  buildResource(
    'Nat',
    'AWS::EC2::NatGateway',
    'SubnetId: !Ref SubnetA, AllocationId: !GetAtt Address.AllocationId',
    ...attributes,
  );
const buildEip = (...attributes) => buildResource('Address', 'AWS::EC2::EIP', '', ...attributes);
const buildPublicEni = (choice) =>
  `NetworkInterfaces: [{ SubnetId: !Ref SubnetA, AssociatePublicIpAddress: ${choice} }]`;

test.each(FORMATS)('the fix adds the dependency, and preserves the existing ones, in %s', async (_, format) => {
  const { Resources } = await applyPrintedFixes(
    format(BASE + buildEip() + buildNatGateway('DependsOn: Group # why') + buildLoadBalancer('', 'DependsOn: [Group]')),
  );

  expect(Resources.Nat.DependsOn.sort()).toEqual(['Attachment', 'Group']);
  expect(Resources.Public.DependsOn.sort()).toEqual(['Attachment', 'Group']);
});

test.each([
  ['a load balancer, which faces the internet by default', buildLoadBalancer()],
  ['an instance that asks for an address', buildInstance(buildPublicEni("'true'"))],
  ['an ECS service', buildService('ENABLED')],
  ['an Elastic IP that nothing uses', buildResource('Public', 'AWS::EC2::EIP')],
  [
    'an instance whose launch template asks for an address',
    buildResource('Launch', 'AWS::EC2::LaunchTemplate', `LaunchTemplateData: { ${buildPublicEni(true)} }`) +
      buildInstance('LaunchTemplate: { LaunchTemplateId: !Ref Launch }'),
  ],
])('flags %s', async (_, resources) => {
  expect(await listFlaggedIds(BASE + resources)).toEqual(toFlagged('Public'));
});

test('an instance inherits MapPublicIpOnLaunch from its subnet, unless it overrides it', async () => {
  const mapping = BASE.replace('{ VpcId: !Ref Vpc }', '{ VpcId: !Ref Vpc, MapPublicIpOnLaunch: true }');

  expect(await listFlaggedIds(mapping + buildInstance('SubnetId: !Ref SubnetA'))).toEqual(toFlagged('Public'));
  expect(await listFlaggedIds(mapping + buildInstance(buildPublicEni(false)))).toEqual(CLEAR);
});

test.each([
  ['an internal load balancer', buildLoadBalancer('Scheme: internal')],
  ['a private service', buildService('DISABLED')],
  [
    'a private NAT gateway',
    buildResource('Nat', 'AWS::EC2::NatGateway', 'SubnetId: !Ref SubnetA, ConnectivityType: private'),
  ],
  ['a NAT gateway whose address has the path', buildEip('DependsOn: Attachment') + buildNatGateway()],
  ['an address whose NAT gateway has the path', buildEip() + buildNatGateway('DependsOn: Attachment')],
  ['a path through Fn::Sub', buildLoadBalancer("Name: !Sub 'a-${Attachment}'")],
  [
    'an instance in a subnet from outside',
    buildInstance('NetworkInterfaces: [{ SubnetId: subnet-1, AssociatePublicIpAddress: true }]'),
  ],
  [
    'anything, when a janitor depends on the attachment',
    buildLoadBalancer() + buildResource('J', 'Custom::EniJanitor', '', 'DependsOn: Attachment'),
  ],
])('does not report %s', async (_, resources) => {
  expect(await listFlaggedIds(BASE + resources)).toEqual(CLEAR);
});

test.each(["!Sub '${!Attachment}'", "!Sub ['${Attachment}', { Attachment: x }]"])(
  '%s creates no dependency on the attachment',
  async (name) => {
    expect(await listFlaggedIds(BASE + buildLoadBalancer(`Name: ${name}`))).toEqual(toFlagged('Public'));
  },
);

test("a VPN gateway and another VPC's gateway are not reported", async () => {
  expect(await listFlaggedIds(BASE.replace('InternetGatewayId', 'VpnGatewayId') + buildLoadBalancer())).toEqual(CLEAR);
  expect(await listFlaggedIds(NETWORK + GATEWAY.replace('!Ref Vpc', '!Ref Other') + buildLoadBalancer())).toEqual(
    CLEAR,
  );
});

test('a public IP address that depends on a parameter without a default, or on a condition, is a skipped check', async () => {
  expect(await listFlaggedIds(BASE + buildLoadBalancer('Scheme: !Ref Scheme'))).toEqual(toSkipped('Public'));
  expect(await listFlaggedIds(BASE + buildService('!If [Open, ENABLED, DISABLED]'))).toEqual(toSkipped('Public'));
});

test('an attachment that depends on the resource gets an instruction instead of an edit that would create a cycle', async () => {
  const { findings } = await checkText(`${BASE}\n    DependsOn: Public${buildLoadBalancer()}`);

  expect(findings).toMatchObject([{ edits: [], fix: expect.stringContaining('Attachment on Public') }]);
});

test('a NAT gateway and its address make one finding', async () => {
  expect(await listFlaggedIds(BASE + buildEip() + buildNatGateway())).toEqual(toFlagged('Nat'));
});

describe('a resource that launches instances or runs a database', () => {
  const OPEN = buildResource('Open', 'AWS::EC2::Subnet', 'VpcId: !Ref Vpc, MapPublicIpOnLaunch: true');
  const buildAutoScalingGroup = (properties) =>
    buildResource('Public', 'AWS::AutoScaling::AutoScalingGroup', properties);
  const buildLaunchTemplate = (choice) =>
    buildResource(
      'Launch',
      'AWS::EC2::LaunchTemplate',
      `LaunchTemplateData: { NetworkInterfaces: [{ AssociatePublicIpAddress: ${choice} }] }`,
    );
  const LAUNCHED = 'LaunchTemplate: { LaunchTemplateId: !Ref Launch }';
  const buildBatchEnvironment = (type, subnet) =>
    buildResource(
      'Public',
      'AWS::Batch::ComputeEnvironment',
      `ComputeResources: { Type: ${type}, Subnets: [!Ref ${subnet}] }`,
    );
  const SUBNETS = buildResource('Subnets', 'AWS::RDS::DBSubnetGroup', 'SubnetIds: [!Ref SubnetA]');
  const buildDatabase = (properties) => buildResource('Public', 'AWS::RDS::DBInstance', properties);

  test.each([
    [
      'an Auto Scaling group in a subnet with MapPublicIpOnLaunch',
      buildAutoScalingGroup('VPCZoneIdentifier: [!Ref SubnetA, !Ref Open]'),
    ],
    [
      'an Auto Scaling group whose launch template requests a public IP address',
      buildLaunchTemplate(true) + buildAutoScalingGroup(`VPCZoneIdentifier: [!Ref SubnetA], ${LAUNCHED}`),
    ],
    [
      'a mixed instances group whose launch template requests a public IP address',
      buildLaunchTemplate(true) +
        buildAutoScalingGroup(
          'VPCZoneIdentifier: [!Ref SubnetA], MixedInstancesPolicy: { LaunchTemplate: { LaunchTemplateSpecification: { LaunchTemplateId: !Ref Launch } } }',
        ),
    ],
    [
      'an Auto Scaling group whose launch configuration requests a public IP address',
      buildResource('Launch', 'AWS::AutoScaling::LaunchConfiguration', 'AssociatePublicIpAddress: true') +
        buildAutoScalingGroup('VPCZoneIdentifier: [!Ref SubnetA], LaunchConfigurationName: !Ref Launch'),
    ],
    ['a Batch environment of Spot instances', buildBatchEnvironment('SPOT', 'Open')],
    ['a public database', SUBNETS + buildDatabase('PubliclyAccessible: true, DBSubnetGroupName: !Ref Subnets')],
    [
      'a public instance of a cluster',
      SUBNETS +
        buildResource('Cluster', 'AWS::RDS::DBCluster', 'DBSubnetGroupName: !Ref Subnets') +
        buildDatabase('PubliclyAccessible: true, DBClusterIdentifier: !Ref Cluster'),
    ],
    [
      'a public warehouse',
      buildResource('Public', 'AWS::Redshift::Cluster', 'PubliclyAccessible: true, VpcSecurityGroupIds: [!Ref Group]'),
    ],
  ])('flags %s', async (_, resources) => {
    expect((await applyPrintedFixes(BASE + OPEN + resources)).Resources.Public.DependsOn).toEqual(['Attachment']);
  });

  test.each([
    ['an Auto Scaling group in a private subnet', buildAutoScalingGroup('VPCZoneIdentifier: [!Ref SubnetA]')],
    [
      'an Auto Scaling group whose launch template disables public IP addresses',
      buildLaunchTemplate(false) + buildAutoScalingGroup(`VPCZoneIdentifier: [!Ref Open], ${LAUNCHED}`),
    ],
    [
      'an Auto Scaling group that names a public subnet only in a tag',
      buildAutoScalingGroup('VPCZoneIdentifier: [!Ref SubnetA], Tags: [{ Value: !Ref Open }]'),
    ],
    ['a Batch environment on Fargate', buildBatchEnvironment('FARGATE', 'Open')],
    ['a Batch environment in a private subnet', buildBatchEnvironment('EC2', 'SubnetA')],
    ['a private database', SUBNETS + buildDatabase('DBSubnetGroupName: !Ref Subnets')],
  ])('does not report %s', async (_, resources) => {
    expect(await listFlaggedIds(BASE + OPEN + resources)).toEqual(CLEAR);
  });
});

test.each([
  ['is a dry run', buildResource('J', 'Custom::EniJanitor', 'DryRun: true', 'DependsOn: Attachment')],
  ['is deleted before the resource', buildResource('J', 'Custom::EniJanitor', '', 'DependsOn: [Attachment, Public]')],
])('a janitor that %s does not prevent the finding', async (_, janitor) => {
  expect(await listFlaggedIds(BASE + buildLoadBalancer() + janitor)).toEqual(toFlagged('Public'));
});

test.each([
  ['internet-facing', buildLoadBalancer('Scheme: !Ref Choice'), toFlagged('Public')],
  ['internal', buildLoadBalancer('Scheme: !Ref Choice'), toSkipped('Public')],
  ['open', buildService('!If [Open, ENABLED, DISABLED]'), toFlagged('Public')],
  ['closed', buildService('!If [Open, ENABLED, DISABLED]'), toSkipped('Public')],
])(
  'a parameter with the default %s is evaluated at that default, and is still never a pass',
  async (value, resources, expected) => {
    const sections = `Parameters: { Choice: { Type: String, Default: ${value} } }\nConditions: { Open: !Equals [!Ref Choice, open] }`;

    expect(await listFlaggedIds(sections + BASE + resources)).toEqual(expected);
  },
);
