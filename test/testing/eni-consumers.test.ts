import { App, aws_ec2 as ec2, aws_rds as rds, aws_secretsmanager as secrets, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { EniJanitor } from 'eni-janitor';
import { simulateDeletion, simulateUpdate } from 'eni-janitor/testing';
import { CLEAN, getFailedIds, saveTemplate } from './files.ts';
import { getArn, NETWORK, ref } from './support.ts';

const [subnets, groups] = [[ref('Subnet')], [ref('Group')]];
const SUBNET_GROUPS = {
  Databases: { Type: 'AWS::RDS::DBSubnetGroup', Properties: { SubnetIds: subnets } },
  Caches: { Type: 'AWS::ElastiCache::SubnetGroup', Properties: { SubnetIds: subnets } },
  Warehouses: { Type: 'AWS::Redshift::ClusterSubnetGroup', Properties: { SubnetIds: subnets } },
};
const CONSUMERS = {
  'AWS::RDS::DBCluster': { DBSubnetGroupName: ref('Databases'), VpcSecurityGroupIds: groups },
  'AWS::RDS::DBInstance': { DBSubnetGroupName: ref('Databases'), VPCSecurityGroups: groups },
  'AWS::RDS::DBProxy': { VpcSubnetIds: subnets, VpcSecurityGroupIds: groups },
  'AWS::Redshift::Cluster': { ClusterSubnetGroupName: ref('Warehouses'), VpcSecurityGroupIds: groups },
  'AWS::ElastiCache::ReplicationGroup': { CacheSubnetGroupName: ref('Caches'), SecurityGroupIds: groups },
  'AWS::ElasticLoadBalancingV2::LoadBalancer': { SubnetMappings: [{ SubnetId: subnets[0] }], SecurityGroups: groups },
  'AWS::ElasticLoadBalancing::LoadBalancer': { Subnets: subnets, SecurityGroups: groups },
  'AWS::ECS::Service': { NetworkConfiguration: { AwsvpcConfiguration: { Subnets: subnets, SecurityGroups: groups } } },
  'AWS::EFS::MountTarget': { SubnetId: subnets[0], SecurityGroups: groups },
  'AWS::OpenSearchService::Domain': { VPCOptions: { SubnetIds: subnets, SecurityGroupIds: groups } },
  'AWS::MSK::Cluster': { BrokerNodeGroupInfo: { ClientSubnets: subnets, SecurityGroups: groups } },
  'AWS::AmazonMQ::Broker': { SubnetIds: subnets, SecurityGroups: groups },
};

const simulateResources = (resources, overrides = {}) =>
  simulateDeletion(saveTemplate({ ...overrides, Resources: { ...NETWORK, ...SUBNET_GROUPS, ...resources } }));
const createConsumer = (Type, overrides = {}) => ({ Type, Properties: { ...CONSUMERS[Type], ...overrides } });

test.each(Object.keys(CONSUMERS))('%s blocks its subnet and security group only if it is retained', async (type) => {
  expect(await simulateResources({ Consumer: createConsumer(type) })).toMatchObject(CLEAN);
  expect(
    getFailedIds(await simulateResources({ Consumer: { ...createConsumer(type), DeletionPolicy: 'Retain' } })),
  ).toEqual(['Group', 'Subnet']);
});

test('in an imported network, a retained database blocks its subnet group', async () => {
  const Databases = { ...SUBNET_GROUPS.Databases, Properties: { SubnetIds: ['subnet-0a1b2c3d'] } };
  const Consumer = createConsumer('AWS::RDS::DBInstance', { VPCSecurityGroups: ['sg-0a1b2c3d'] });

  expect(await simulateResources({ Databases, Consumer })).toMatchObject(CLEAN);
  expect(
    getFailedIds(await simulateResources({ Databases, Consumer: { ...Consumer, DeletionPolicy: 'Retain' } })),
  ).toEqual(['Databases']);
});

test('a subnet group name is case-insensitive', async () => {
  const Databases = { ...SUBNET_GROUPS.Databases, Properties: { SubnetIds: subnets, DBSubnetGroupName: 'Main' } };
  const Consumer = {
    ...createConsumer('AWS::RDS::DBInstance', { DBSubnetGroupName: 'main' }),
    DependsOn: 'Databases',
    DeletionPolicy: 'Retain',
  };

  expect(getFailedIds(await simulateResources({ Databases, Consumer }))).toEqual(['Group', 'Subnet']);
});

test('an ElastiCache subnet group does not collide with an RDS subnet group of the same name', async () => {
  const Databases = { ...SUBNET_GROUPS.Databases, Properties: { SubnetIds: subnets, DBSubnetGroupName: 'main' } };
  const Caches = {
    ...SUBNET_GROUPS.Caches,
    Properties: { SubnetIds: ['subnet-0a1b2c3d'], CacheSubnetGroupName: 'main' },
    DependsOn: 'Databases',
  };
  const Consumer = { ...createConsumer('AWS::RDS::DBInstance'), DependsOn: 'Caches', DeletionPolicy: 'Retain' };

  expect(getFailedIds(await simulateResources({ Databases, Caches, Consumer }))).toEqual(['Group', 'Subnet']);
});

test('a retained route table blocks the VPC', async () => {
  const Table = { Type: 'AWS::EC2::RouteTable', Properties: { VpcId: ref('Vpc') }, DeletionPolicy: 'Retain' };

  expect(getFailedIds(await simulateResources({ Table }))).toEqual(['Vpc']);
});

test.each([
  [undefined, ['Gateway', 'Group', 'Subnet']],
  ['internal', ['Group', 'Subnet']],
])('a retained load balancer whose scheme is %s blocks %j', async (Scheme, expectedIds) => {
  const Gateway = { Type: 'AWS::EC2::VPCGatewayAttachment', Properties: { VpcId: ref('Vpc') } };
  const Consumer = {
    ...createConsumer('AWS::ElasticLoadBalancingV2::LoadBalancer', { Scheme }),
    DeletionPolicy: 'Retain',
  };

  expect(getFailedIds(await simulateResources({ Gateway, Consumer }))).toEqual(expectedIds);
});

describe('an internet gateway', () => {
  const Gateway = { Type: 'AWS::EC2::InternetGateway' };
  const Attachment = {
    Type: 'AWS::EC2::VPCGatewayAttachment',
    Properties: { VpcId: ref('Vpc'), InternetGatewayId: ref('Gateway') },
  };

  test('is blocked by a retained attachment', async () => {
    const result = await simulateResources({ Gateway, Attachment: { ...Attachment, DeletionPolicy: 'Retain' } });

    expect(getFailedIds(result)).toEqual(['Gateway', 'Vpc']);
  });

  test('can be replaced by another in an update', async () => {
    const toOther = { ...Attachment, Properties: { ...Attachment.Properties, InternetGatewayId: ref('Other') } };
    const before = saveTemplate({ Resources: { ...NETWORK, Gateway, Attachment } });
    const after = saveTemplate({ Resources: { ...NETWORK, Other: Gateway, Attachment: toOther } });

    expect(await simulateUpdate(before, after)).toMatchObject({ status: 'UPDATE_COMPLETE', failures: [] });
  });

  test.each([
    ['EIP', 'Retain', ['Attachment', 'Subnet']],
    ['EIPAssociation', 'Retain', ['Attachment', 'Subnet']],
    ['EIP', 'Delete', ['Subnet']],
  ])(
    "when a retained instance's %s has DeletionPolicy %s, %j fail to delete",
    async (type, DeletionPolicy, expectedIds) => {
      const Host = { Type: 'AWS::EC2::Instance', Properties: { SubnetId: ref('Subnet') }, DeletionPolicy: 'Retain' };
      const Address = { Type: `AWS::EC2::${type}`, Properties: { InstanceId: ref('Host') }, DeletionPolicy };

      expect(getFailedIds(await simulateResources({ Gateway, Attachment, Host, Address }))).toEqual(expectedIds);
    },
  );
});

describe('consumers of Lambda ENIs other than functions', () => {
  const SourceAccessConfigurations = [
    { Type: 'VPC_SUBNET', URI: { 'Fn::Sub': 'subnet:${Subnet}' } },
    { Type: 'VPC_SECURITY_GROUP', URI: { 'Fn::Sub': 'security_group:${Group}' } },
    { Type: 'BASIC_AUTH', URI: 'a secret' },
  ];
  const Events = { Orders: { Type: 'SelfManagedKafka', Properties: { SourceAccessConfigurations } } };
  const createMapping = (Properties) => ({ Type: 'AWS::Lambda::EventSourceMapping', Properties });

  test.each([
    ['a Kafka source', { Source: createMapping({ SourceAccessConfigurations }) }],
    ['a Kafka event in SAM', { Consumer: { Type: 'AWS::Serverless::Function', Properties: { Events } } }],
    [
      'an MSK source',
      { Cluster: createConsumer('AWS::MSK::Cluster'), Source: createMapping({ EventSourceArn: ref('Cluster') }) },
    ],
    [
      'an MQ source',
      { Broker: createConsumer('AWS::AmazonMQ::Broker'), Source: createMapping({ EventSourceArn: getArn('Broker') }) },
    ],
  ])('%s blocks its subnet and security group', async (_label, resources) => {
    expect(getFailedIds(await simulateResources(resources))).toEqual(['Group', 'Subnet']);
  });

  test('an SQS event source blocks nothing', async () => {
    const resources = {
      Queue: { Type: 'AWS::SQS::Queue' },
      Source: createMapping({ EventSourceArn: getArn('Queue') }),
    };

    expect(await simulateResources(resources)).toMatchObject(CLEAN);
  });
});

describe('in a CDK app', () => {
  function createCluster(removalPolicy) {
    const stack = new Stack(new App(), 'App');
    const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 2 });
    const engine = rds.DatabaseClusterEngine.auroraPostgres({ version: rds.AuroraPostgresEngineVersion.VER_16_4 });
    const writer = rds.ClusterInstance.serverlessV2('Writer');
    const cluster = new rds.DatabaseCluster(stack, 'Aurora', { vpc, engine, writer, removalPolicy });
    return { stack, vpc, cluster };
  }

  test('a retained Aurora cluster fails the deletion', async () => {
    const { stack } = createCluster(RemovalPolicy.RETAIN);

    expect(getFailedIds(await simulateDeletion(stack))).toContainEqual(
      expect.stringMatching(/^VpcPrivateSubnet1Subnet/),
    );
  });

  test.each([
    ['from the Serverless Application Repository', ({ cluster }) => cluster.addRotationSingleUser()],
    [
      'that Secrets Manager hosts',
      ({ cluster, vpc }) =>
        cluster.secret.addRotationSchedule('Rotation', {
          hostedRotation: secrets.HostedRotation.postgreSqlSingleUser({ vpc }),
        }),
    ],
  ])('a rotation %s leaves orphans, which the janitor removes', async (_kind, addRotation) => {
    const app = createCluster(RemovalPolicy.DESTROY);
    addRotation(app);
    const result = await simulateDeletion(app.stack);

    expect(result).toMatchObject({ status: 'DELETE_FAILED', notModelled: [] });
    expect(result.orphanedInterfaces).toHaveLength(2);

    const guarded = createCluster(RemovalPolicy.DESTROY);
    addRotation(guarded);
    new EniJanitor(guarded.stack, guarded.vpc);
    expect(await simulateDeletion(guarded.stack)).toMatchObject(CLEAN);
  });
});

test.each([
  ['AWS::RDS::DBCluster', 'DeletionProtection', { DeletionProtection: true }],
  ['AWS::DynamoDB::Table', 'DeletionProtectionEnabled', { DeletionProtectionEnabled: 'true' }],
  ['AWS::DynamoDB::GlobalTable', 'Replicas', { Replicas: [{}, { DeletionProtectionEnabled: true }] }],
  ['AWS::AutoScaling::AutoScalingGroup', 'DeletionProtection', { DeletionProtection: 'prevent-all-deletion' }],
  ['AWS::VerifiedPermissions::PolicyStore', 'DeletionProtection', { DeletionProtection: { Mode: 'ENABLED' } }],
  ['AWS::EMR::Cluster', 'TerminationProtected', { Instances: { TerminationProtected: true } }],
  ['AWS::EC2::Instance', 'DisableApiTermination', { SubnetId: subnets[0], DisableApiTermination: true }],
  [
    'AWS::ElasticLoadBalancingV2::LoadBalancer',
    'deletion_protection.enabled',
    { LoadBalancerAttributes: [{ Key: 'deletion_protection.enabled', Value: 'true' }] },
  ],
])('%s fails to delete when %s is enabled', async (type, setting, properties) => {
  const { failures } = await simulateResources({ Consumer: createConsumer(type, properties) });

  expect(failures).toMatchObject([{ logicalId: 'Consumer', reason: expect.stringContaining(setting) }]);
});

test('notModelled lists exactly the unsupported types that may block a network', async () => {
  const resources = {
    Fleet: { Type: 'AWS::AutoScaling::AutoScalingGroup', Properties: { VPCZoneIdentifier: subnets } },
    Own: { Type: 'Custom::Cluster', Properties: { ServiceToken: 'arn', Where: subnets } },
    Child: { Type: 'AWS::CloudFormation::Stack', Properties: { TemplateURL: 'https://bucket.example/child.yaml' } },
    Elsewhere: createConsumer('AWS::RDS::DBCluster', { DBSubnetGroupName: 'made-by-hand' }),
    Ungrouped: { Type: 'AWS::RDS::DBInstance', Properties: { DBSubnetGroupName: 'made-by-hand' } },
    Bucket: { Type: 'AWS::S3::Bucket' },
    Build: { Type: 'AWS::CodeBuild::Project', Properties: { Name: 'outside' } },
    Setting: { Type: 'AWS::SSM::Parameter', Properties: { Value: subnets[0] } },
  };

  expect(
    (await simulateResources(resources, { Transform: ['AWS::LanguageExtensions', 'MyMacro'] })).notModelled,
  ).toEqual([
    'AWS::AutoScaling::AutoScalingGroup',
    'AWS::CloudFormation::Stack',
    'AWS::RDS::DBCluster',
    'AWS::RDS::DBInstance',
    'Custom::Cluster',
    'MyMacro',
  ]);
});
