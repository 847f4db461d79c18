import {
  checkText,
  CLEAR,
  toFlagged,
  FUNCTION,
  GATEWAY,
  NETWORK,
  buildResource,
  listFlaggedIds,
} from '../../support.ts';

const buildRetained = (type, properties, policy = 'Retain') =>
  buildResource('Kept', type, properties, `DeletionPolicy: ${policy}`);
const buildInstance = (policy) => buildRetained('AWS::EC2::Instance', 'SubnetId: !Ref SubnetA', policy);
const buildNetwork = (policy) => NETWORK.replaceAll(/Type: .*/g, `$&\n    DeletionPolicy: ${policy}`);
const IN_PRODUCTION = '!If [Production, Retain, Delete]';

test.each([
  ['an instance', buildInstance('Retain')],
  ['an instance that is retained except on create', buildInstance('RetainExceptOnCreate')],
  [
    'an instance with an ENI',
    buildResource('Nic', 'AWS::EC2::NetworkInterface', 'SubnetId: !Ref SubnetA') +
      buildRetained('AWS::EC2::Instance', 'NetworkInterfaces: [{ NetworkInterfaceId: !Ref Nic }]'),
  ],
  [
    'a database, through its subnet group',
    buildResource('Subnets', 'AWS::RDS::DBSubnetGroup', 'SubnetIds: [!Ref SubnetA]', 'DeletionPolicy: Retain') +
      buildRetained('AWS::RDS::DBInstance', 'DBSubnetGroupName: !Ref Subnets'),
  ],
  [
    'a database that spells out the name of its subnet group',
    buildResource('Subnets', 'AWS::RDS::DBSubnetGroup', "DBSubnetGroupName: !Sub '${Stage}-db'") +
      buildRetained('AWS::RDS::DBInstance', "DBSubnetGroupName: !Join ['-', [!Ref Stage, db]]"),
  ],
  [
    "a replica, in its source's network",
    buildResource('Source', 'AWS::RDS::DBInstance', 'VPCSecurityGroups: [!Ref Group]') +
      buildRetained('AWS::RDS::DBInstance', 'SourceDBInstanceIdentifier: !Ref Source'),
  ],
  ['a time series database', buildRetained('AWS::Timestream::InfluxDBInstance', 'VpcSubnetIds: [!Ref SubnetA]')],
  [
    'a fleet',
    buildRetained(
      'AWS::EC2::SpotFleet',
      'SpotFleetRequestConfigData: { LaunchSpecifications: [{ SubnetId: !Ref SubnetA }] }',
    ),
  ],
  ['a route table in a deleted VPC', buildRetained('AWS::EC2::RouteTable', 'VpcId: !Ref Vpc')],
  ['a gateway endpoint in a deleted VPC', buildRetained('AWS::EC2::VPCEndpoint', 'VpcId: !Ref Vpc')],
  ['a cluster', buildRetained('AWS::DocDB::DBCluster', 'VpcSecurityGroupIds: [!GetAtt Group.GroupId]')],
  ['a cache', buildRetained('AWS::ElastiCache::ReplicationGroup', 'SecurityGroupIds: [!Ref Group]')],
  ['a domain', buildRetained('AWS::Elasticsearch::Domain', 'VPCOptions: { SubnetIds: [!Ref SubnetA] }')],
  ['a mount target', buildRetained('AWS::EFS::MountTarget', 'SecurityGroups: [!Ref Group]')],
  ['a function', `${FUNCTION.replace('Worker', 'Kept')}\n    DeletionPolicy: Retain`],
  ['a gateway attachment', buildRetained('AWS::EC2::VPCGatewayAttachment', 'VpcId: !Ref Vpc')],
  ['a canary', buildRetained('AWS::Synthetics::Canary', 'VPCConfig: { SubnetIds: [!Ref SubnetA] }')],
  [
    'a Kafka mapping',
    buildRetained(
      'AWS::Lambda::EventSourceMapping',
      'SourceAccessConfigurations: [{ Type: VPC_SUBNET, URI: !Ref SubnetA }]',
    ),
  ],
  [
    'a security group whose rule references another',
    buildRetained('AWS::EC2::SecurityGroup', 'SecurityGroupIngress: [{ SourceSecurityGroupId: !Ref Group }]'),
  ],
  [
    'a rule of an external security group',
    buildRetained('AWS::EC2::SecurityGroupEgress', 'GroupId: sg-1, DestinationSecurityGroupId: !Ref Group'),
  ],
  ['a security group in a deleted VPC', buildRetained('AWS::EC2::SecurityGroup', 'VpcId: !Ref Vpc')],
])('flags %s', async (_, resources) => {
  expect((await checkText(NETWORK + resources)).findings).toMatchObject([{ id: 'Kept', rule: 'retained-in-network' }]);
});

test.each([
  [
    'a snapshot, which deletes the database',
    buildRetained('AWS::RDS::DBInstance', 'VPCSecurityGroups: [!Ref Group]', 'Snapshot'),
  ],
  [
    'a function that only mentions the subnet',
    buildRetained('AWS::Lambda::Function', 'Environment: { Variables: { SUBNET: !Ref SubnetA } }'),
  ],
  [
    "a replica with another's subnet group",
    buildResource('Source', 'AWS::RDS::DBInstance', 'VPCSecurityGroups: [!Ref Group]') +
      buildRetained(
        'AWS::RDS::DBInstance',
        'SourceDBInstanceIdentifier: !Ref Source, DBSubnetGroupName: !ImportValue shared',
      ),
  ],
  [
    "a database whose subnet group has the name of a cache's",
    buildResource('Subnets', 'AWS::ElastiCache::SubnetGroup', 'CacheSubnetGroupName: main') +
      buildRetained('AWS::RDS::DBInstance', 'DBSubnetGroupName: main'),
  ],
  [
    'a rule that is deleted with its security group',
    buildRetained('AWS::EC2::SecurityGroupIngress', 'GroupId: !Ref Group, SourceSecurityGroupId: !Ref Group'),
  ],
  ['a bucket', buildRetained('AWS::S3::Bucket', '')],
  ['a file system without its mount targets', buildRetained('AWS::EFS::FileSystem', '')],
  [
    'deletion protection',
    buildResource('Db', 'AWS::RDS::DBCluster', 'DeletionProtection: true, VpcSecurityGroupIds: [!Ref Group]'),
  ],
  [
    'an instance elsewhere that only mentions the subnet',
    buildRetained('AWS::EC2::Instance', "SubnetId: subnet-1, UserData: !Sub '${SubnetA} a'"),
  ],
])('does not report %s', async (_, resources) => {
  expect(await listFlaggedIds(NETWORK + resources)).toEqual(CLEAR);
});

test.each([
  ['Retain', 'Retain'],
  [IN_PRODUCTION, IN_PRODUCTION],
  ['!Ref Policy', '!Ref Policy'],
  ['!If [Production, Retain, Snapshot]', '!If [Preview, Delete, Retain]'],
  [IN_PRODUCTION, 'Retain'],
])('an instance with DeletionPolicy %s is not reported in a network with %s', async (own, network) => {
  const conditions =
    'Conditions: { Production: !Equals [!Ref Stage, production], Preview: !Not [!Condition Production] }';

  expect(await listFlaggedIds(conditions + buildNetwork(network) + buildInstance(own))).toEqual(CLEAR);
});

test.each([
  [IN_PRODUCTION, 'Delete'],
  ['Retain', IN_PRODUCTION],
  ['!Ref Policy', '!Ref OtherPolicy'],
  [IN_PRODUCTION, '!If [Production, Delete, Retain]'],
])('an instance with DeletionPolicy %s is reported in a network with %s', async (own, network) => {
  expect(await listFlaggedIds(buildNetwork(network) + buildInstance(own))).toEqual(toFlagged('Kept'));
});

test('a network with a computed policy may be deleted, so its function needs a janitor', async () => {
  expect((await checkText(buildNetwork(IN_PRODUCTION) + FUNCTION)).findings).toMatchObject([{ rule: 'no-janitor' }]);
});

describe.each(['!Ref Policy', '!FindInMap [Stages, !Ref Stage, Policy]'])('the policy %s', (policy) => {
  const buildTemplateWithPolicies = (other) => `
Parameters: { Policy: { Type: String, AllowedValues: [Delete, ${other}] } }
Mappings: { Stages: { preview: { Policy: Delete }, production: { Policy: ${other} } } }${NETWORK}${buildInstance(policy)}`;

  test('is reported only if one of its possible values is Retain', async () => {
    expect(await listFlaggedIds(buildTemplateWithPolicies('Snapshot'))).toEqual(CLEAR);
    expect(await listFlaggedIds(buildTemplateWithPolicies('Retain'))).toEqual(toFlagged('Kept'));
  });
});

test('a resource that is retained in one stage is not reported for a network that is deleted only in another', async () => {
  const conditions =
    'Conditions: { Production: !Equals [!Ref Stage, production], Preview: !Equals [!Ref Stage, preview] }';

  expect(
    await listFlaggedIds(conditions + buildNetwork('!If [Preview, Delete, Retain]') + buildInstance(IN_PRODUCTION)),
  ).toEqual(CLEAR);
});

test.each([
  ['a NAT gateway', buildRetained('AWS::EC2::NatGateway', 'SubnetId: !Ref SubnetA'), toFlagged('Kept')],
  [
    'a private NAT gateway',
    buildRetained('AWS::EC2::NatGateway', 'SubnetId: !Ref SubnetA, ConnectivityType: private'),
    CLEAR,
  ],
  [
    'a public instance',
    buildRetained(
      'AWS::EC2::Instance',
      'NetworkInterfaces: [{ SubnetId: !Ref SubnetA, AssociatePublicIpAddress: true }]',
    ),
    toFlagged('Kept'),
  ],
  ['an address that nothing maps', buildRetained('AWS::EC2::EIP', ''), CLEAR],
  [
    'an address on a retained instance',
    buildInstance('Retain').replace('Kept', 'Server') + buildRetained('AWS::EC2::EIP', 'InstanceId: !Ref Server'),
    toFlagged('Kept'),
  ],
  [
    'an Elastic IP address on a deleted instance',
    buildInstance('Delete').replace('Kept', 'Server') + buildRetained('AWS::EC2::EIP', 'InstanceId: !Ref Server'),
    CLEAR,
  ],
])(
  'when only the gateway is deleted, retaining %s is reported only if it has a public IP address',
  async (_, resources, expected) => {
    expect(await listFlaggedIds(buildNetwork('Retain') + GATEWAY + resources)).toEqual(expected);
  },
);

test('the remediation lists every resource that must be retained, transitively', async () => {
  const own = buildResource(
    'Own',
    'AWS::EC2::SecurityGroup',
    'SecurityGroupIngress: [{ SourceSecurityGroupId: !Ref Group }]',
  );

  const { findings } = await checkText(
    NETWORK + own + buildRetained('AWS::RDS::DBInstance', 'VPCSecurityGroups: [!Ref Own]'),
  );

  expect(findings[0].fix).toContain('Give Own, Group and Vpc the same DeletionPolicy');
});
