// Advice that needs the CLI's additional API calls, or EC2's wire format. The rest is in test/core/explain.
import { toTags } from '../../../testing/account/model.ts';
import { addEndpoint, addInstance, addManagedEni } from '../../../testing/account/owners.ts';
import {
  AWS_ATTACHMENT,
  getCommands,
  denyAction,
  createAccountTest,
  testInAccount,
  buildVpcConfig,
} from '../support/account.ts';
import { addStack, IN_USE, createResource } from '../support/stacks.ts';

const OTHER = '444455556666';

testInAccount("reads a load balancer's other subnets from ELB, or from its ENIs if that is denied", async (account) => {
  const { sim, network, vpcId, subnetId, stubbedResponses, json } = account;
  const [b, c, d] = [1, 2, 3].map(() => network.addSubnet(vpcId).SubnetId);
  for (const id of [subnetId, b, c]) addManagedEni(network, { subnetId: id }, { Description: 'ELB app/shop/0a' });
  const LoadBalancerArn = 'arn:aws:elasticloadbalancing:us-east-1:111122223333:loadbalancer/app/shop/0a';
  const AvailabilityZones = [subnetId, b, c, d].map((SubnetId) => ({ SubnetId }));
  stubbedResponses.DescribeLoadBalancers = { LoadBalancers: [{ LoadBalancerArn, AvailabilityZones }] };
  const commandPrefix = `elbv2 set-subnets --load-balancer-arn ${LoadBalancerArn} --subnets`;

  expect(getCommands(await json(`explain --subnet ${subnetId}`))[0]).toBe(`${commandPrefix} ${b} ${c} ${d}`);
  denyAction(sim, 'DescribeLoadBalancers');
  expect(getCommands(await json(`explain --subnet ${subnetId}`))[0]).toBe(`${commandPrefix} ${b} ${c}`);
});

testInAccount('removes the subnet from an Auto Scaling group, and quotes a Name tag with spaces', async (account) => {
  const { network, placement, subnetId, stubbedResponses, json, run } = account;
  addInstance(network, placement).Tags = toTags({ 'aws:autoscaling:groupName': 'agents', Name: 'build agent' });
  const VPCZoneIdentifier = `subnet-0b,${subnetId},subnet-0c`;
  stubbedResponses.DescribeAutoScalingGroups = {
    AutoScalingGroups: [{ AutoScalingGroupName: 'agents', VPCZoneIdentifier }],
  };

  const report = await json(`explain --subnet ${subnetId}`);

  expect(getCommands(report)).toEqual([
    'autoscaling update-auto-scaling-group --auto-scaling-group-name agents --vpc-zone-identifier subnet-0b,subnet-0c',
    expect.stringContaining('terminate-instances'),
  ]);
  expect(report.findings[0].owner.name).toBe('build agent');
  expect((await run(`explain --subnet ${subnetId}`)).stdout).toContain('named "build agent"');
});

testInAccount(
  'attributes a hidden managed instance and a managed endpoint to their services, with read-only commands',
  async (account) => {
    const { network, placement, vpcId, subnetId, json } = account;
    addInstance(network, placement).Operator = { Managed: true, Principal: 'ecs.amazonaws.com', HiddenByDefault: true };
    const ServiceName = 'com.amazonaws.elasticache.serverless.us-east-1.vpce-svc-0a';
    addEndpoint(network, { VpcId: vpcId, ServiceName, SubnetIds: [subnetId] }).RequesterManaged = true;

    expect((await json(`explain --subnet ${subnetId}`)).findings).toMatchObject([
      { owner: { service: 'ecs' }, fix: { destructive: false }, moreFixes: [] },
      { owner: { service: 'elasticache' }, fix: { destructive: false }, moreFixes: [] },
    ]);
  },
);

testInAccount(
  "prints commands only for this account's resources in a shared VPC",
  async ({ network, stubbedResponses, json }) => {
    const { VpcId } = network.addVpc({ OwnerId: OTHER });
    const { SubnetId } = network.addSubnet(VpcId);
    const ours = network.addGroup(VpcId).GroupId;
    network.addGroup(VpcId, { OwnerId: OTHER });
    network.natGateways.set('nat-0a', { NatGatewayId: 'nat-0a', VpcId, State: 'available' });
    stubbedResponses.DescribeRouteTables = { RouteTables: [{ RouteTableId: 'rtb-0a', OwnerId: OTHER }] };
    stubbedResponses.DescribeInternetGateways = { InternetGateways: [{ InternetGatewayId: 'igw-0a', OwnerId: OTHER }] };

    const report = await json(`explain --vpc ${VpcId}`);

    expect(getCommands(report)).toEqual([`ec2 delete-security-group --group-id ${ours}`]);
    expect(report.findings.filter(({ reason }) => reason.includes(OTHER)).map(({ type }) => type)).toEqual([
      'security-group',
      'nat-gateway',
      'internet-gateway',
      'subnet',
      'route-table',
      'vpc',
    ]);
    expect(await json(`explain --subnet ${SubnetId}`)).toMatchObject({
      code: 3,
      findings: [{ id: SubnetId, fix: null }],
    });
    expect(await json(`sweep --subnet ${SubnetId} --yes`)).toMatchObject({
      code: 0,
      warning: expect.stringContaining(OTHER),
    });
  },
);

testInAccount(
  "does not advise disassociating a managed instance's Elastic IP",
  async ({ network, placement, vpcId, json }) => {
    const instance = addInstance(network, placement);
    instance.enis[0].Association = { PublicIp: '198.51.100.1', AssociationId: 'eipassoc-0a' };
    const getCommandText = async () => getCommands(await json(`explain --vpc ${vpcId}`)).join();

    expect(await getCommandText()).toContain('disassociate-address');
    instance.Operator = { Managed: true, Principal: 'eks.amazonaws.com' };
    expect(await getCommandText()).not.toContain('disassociate-address');
  },
);

testInAccount(
  "omits a regional NAT gateway's route table, and does not report the stack's own gateway",
  async (account) => {
    const { network, stubbedResponses, json } = account;
    const { VpcId } = network.addVpc();
    network.natGateways.set('nat-0a', { NatGatewayId: 'nat-0a', VpcId, State: 'available', RouteTableId: 'rtb-0a' });
    stubbedResponses.DescribeRouteTables = { RouteTables: [{ RouteTableId: 'rtb-0a' }] };
    addStack(account, 'net', 'CREATE_COMPLETE', [
      createResource('Vpc', 'EC2::VPC', VpcId),
      createResource('Nat', 'EC2::NatGateway', 'nat-0a'),
    ]);

    expect(getCommands(await json(`explain --vpc ${VpcId}`))).toEqual([
      'ec2 delete-nat-gateway --nat-gateway-id nat-0a',
    ]);
    expect((await json('explain --stack net')).result).toBe('clear');
  },
);

testInAccount(
  "reports a security group's association with another VPC, unless the stack deletes it",
  async (account) => {
    const { groupId: GroupId, stubbedResponses, json } = account;
    const SecurityGroupVpcAssociations = [
      { GroupId, VpcId: 'vpc-0b', State: 'associated' },
      { GroupId, VpcId: 'vpc-0c', State: 'disassociated' },
    ];
    stubbedResponses.DescribeSecurityGroupVpcAssociations = { SecurityGroupVpcAssociations };
    addStack(account, 'net', 'CREATE_COMPLETE', [
      createResource('Group', 'EC2::SecurityGroup', GroupId),
      createResource('Link', 'EC2::SecurityGroupVpcAssociation', `${GroupId}|vpc-0b`),
    ]);

    expect(getCommands(await json(`explain --security-group ${GroupId}`))).toEqual([
      `ec2 disassociate-security-group-vpc --group-id ${GroupId} --vpc-id vpc-0b`,
    ]);
    expect((await json('explain --stack net')).result).toBe('clear');
  },
);

testInAccount(
  "reports a DocumentDB event source if a database in any subnet has the ENI's security groups",
  async (account) => {
    const { network, hyperplane, placement, vpcId, groupId, stubbedResponses, json } = account;
    hyperplane.addOrphan(placement, { Attachment: AWS_ATTACHMENT });
    addManagedEni(
      network,
      { ...placement, subnetId: network.addSubnet(vpcId).SubnetId },
      { Description: 'RDSNetworkInterface' },
    );
    const FunctionArn = 'arn:aws:lambda:us-east-1:111122223333:function:search';
    const EventSourceArn = 'arn:aws:rds:us-east-1:111122223333:cluster:books';
    stubbedResponses.ListEventSourceMappings = {
      EventSourceMappings: [{ UUID: 'changes', FunctionArn, EventSourceArn }],
    };

    expect((await json(`explain --security-group ${groupId}`)).findings[0]).toMatchObject({
      id: 'changes',
      verdict: 'leave',
      reason: expect.stringContaining('DocumentDB event source of Lambda function search'),
    });
  },
);

testInAccount(
  "quotes an Auto Scaling group's name, and builds no command from it, if it is not shell-safe",
  async (account) => {
    const { network, placement, subnetId, json, run } = account;
    addInstance(network, placement).Tags = toTags({ 'aws:autoscaling:groupName': 'Build Agents (blue)' });

    const report = await json(`explain --subnet ${subnetId}`);

    expect(report.findings[0].owner.launchedBy).toBe('Build Agents (blue)');
    expect(getCommands(report).join()).not.toContain('Agents');
    expect((await run(`explain --subnet ${subnetId}`)).stdout).toContain('launched by "Build Agents (blue)"');
  },
);

testInAccount("reads a transit gateway attachment's other subnets from its ENIs", async (account) => {
  const { network, vpcId, subnetId, json } = account;
  const Description = 'Network Interface for Transit Gateway Attachment tgw-attach-0a';
  for (const id of [subnetId, network.addSubnet(vpcId).SubnetId])
    addManagedEni(network, { subnetId: id }, { Description });

  expect(getCommands(await json(`explain --subnet ${subnetId}`))[0]).toMatch(
    new RegExp(`--remove-subnet-ids ${subnetId}$`),
  );
});

test.each([
  ['the retained one', ['Going'], ['Kept'], 3, 'probably Ledger'],
  ['the deleted one', ['Kept'], ['Going'], 0, undefined],
  ['both', ['Going'], ['Going'], 3, 'Ledger'],
  ['the deleted one, with the other unspecified,', [], ['Going'], 0, undefined],
  ["the deleted one, with a parameter as the other's security group,", ['Parameter'], ['Going'], 3, 'perhaps Ledger'],
  ['neither', [], [], 3, 'the template does not distinguish'],
])(
  'attributes a database ENI when, of a retained and a deleted database, the template puts %s in the security group',
  (_, retainedGroupRefs, deletedGroupRefs, code, words) =>
    createAccountTest(async (account) => {
      const buildGroupProperties = (names) => ({ VPCSecurityGroups: names.map((Ref) => ({ Ref })) });
      addManagedEni(account.network, account.placement, { Description: 'RDSNetworkInterface' });
      addStack(account, 'shop', 'CREATE_COMPLETE', [
        createResource('Going', 'EC2::SecurityGroup', account.groupId),
        createResource('Kept', 'EC2::SecurityGroup', 'sg-0f', { declared: { DeletionPolicy: 'Retain' } }),
        createResource('Ledger', 'RDS::DBInstance', 'ledger', {
          declared: { DeletionPolicy: 'Retain', Properties: buildGroupProperties(retainedGroupRefs) },
        }),
        createResource('Scratch', 'RDS::DBInstance', 'scratch', {
          declared: { Properties: buildGroupProperties(deletedGroupRefs) },
        }),
      ]);

      const findings = words ? [{ reason: expect.stringContaining(words) }] : [];
      expect(await account.json('explain --stack shop')).toMatchObject({ code, findings });
    })(),
);

testInAccount("attributes a DB instance's ENI by its cluster's security groups", async (account) => {
  addManagedEni(account.network, account.placement, { Description: 'RDSNetworkInterface' });
  const createCluster = (name, group, DeletionPolicy) => [
    createResource(name, 'DocDB::DBCluster', name, {
      declared: { DeletionPolicy, Properties: { VpcSecurityGroupIds: [group] } },
    }),
    createResource(`${name}Node`, 'DocDB::DBInstance', `${name}-1`, {
      declared: { DeletionPolicy, Properties: { DBClusterIdentifier: { Ref: name } } },
    }),
  ];
  const deletedGroup = createResource('Going', 'EC2::SecurityGroup', account.groupId);
  addStack(account, 'held', 'CREATE_COMPLETE', [
    deletedGroup,
    ...createCluster('Kept', { Ref: 'Going' }, 'Retain'),
    ...createCluster('Gone', 'sg-0f'),
  ]);
  addStack(account, 'free', 'CREATE_COMPLETE', [
    deletedGroup,
    ...createCluster('Kept', 'sg-0f', 'Retain'),
    ...createCluster('Gone', { Ref: 'Going' }),
  ]);

  expect((await account.json('explain --stack held')).findings[0].reason).toContain('probably KeptNode');
  expect((await account.json('explain --stack free')).result).toBe('clear');
});

testInAccount('does not say "retain" of a resource that an update cleanup does not delete', async (account) => {
  const { network, functions, placement, groupId, json } = account;
  functions.put({ FunctionName: 'mailer', VpcConfig: buildVpcConfig(placement) });
  addManagedEni(network, placement, { Description: 'RDSNetworkInterface' });
  const keptResources = [
    createResource('Server', 'EC2::Instance', addInstance(network, placement).InstanceId),
    createResource('Mailer', 'Lambda::Function', 'mailer'),
    createResource('Orders', 'RDS::DBInstance', 'orders'),
  ];
  const dropped = [createResource('Old', 'EC2::SecurityGroup', groupId, IN_USE)];
  addStack(account, 'app', 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS', keptResources, { dropped });

  const reasons = (await json('explain --stack app')).findings.map(({ reason }) => reason);

  expect(reasons).toEqual(Array(3).fill(expect.stringMatching(/^(?!.*retain).*this stack keeps/i)));
});
