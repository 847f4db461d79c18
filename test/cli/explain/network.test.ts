import { addGuardDuty, addServiceGroup } from '../../../testing/account/orphans.ts';
import { addEndpoint, addInstance, addNatGateway } from '../../../testing/account/owners.ts';
import { addRule } from '../../../testing/account/rules.ts';
import { AWS_ATTACHMENT, getCommands, denyAction, testInAccount, buildVpcConfig } from '../support/account.ts';

testInAccount(
  'reports an orphan as pending in the documented JSON, and deletes nothing',
  async ({ hyperplane, placement, json, subnetId, journal }) => {
    const id = hyperplane.addOrphan(placement, { live: true }).NetworkInterfaceId;

    expect(await json(`explain --subnet ${subnetId}`)).toEqual({
      code: 4,
      schemaVersion: 1,
      result: 'pending',
      time: expect.stringMatching(/^\d{4}-.*:\d\dZ$/),
      account: '111122223333',
      region: 'us-east-1',
      findings: [
        {
          id,
          type: 'network-interface',
          verdict: 'delete',
          reason: 'A detached Lambda ENI that no function uses.',
          blocks: [subnetId],
          owner: { service: 'lambda', id: null },
          fix: {
            destructive: true,
            argv: ['aws', 'ec2', 'delete-network-interface', '--network-interface-id', id, '--region', 'us-east-1'],
          },
          moreFixes: [],
          description: 'AWS Lambda VPC ENI-long-gone',
        },
      ],
      next: [{ destructive: true, argv: ['eni-janitor', 'sweep', '--subnet', subnetId, '--region', 'us-east-1'] }],
      deleted: [],
      unchecked: [],
      error: null,
    });
    expect(journal.deletions).toEqual([]);
  },
);

testInAccount(
  'exits 0 for an unblocked security group, and prints the account and Region',
  async ({ run, groupId }) => {
    expect(await run(`explain --security-group ${groupId}`)).toEqual({
      code: 0,
      stdout: expect.stringMatching(
        `^Target: security group ${groupId}\nAccount 111122223333, Region us-east-1, as of \\S+\n\nClear: nothing is blocked.\n$`,
      ),
      stderr: '',
    });
  },
);

testInAccount(
  "reports a deleted function's attached ENI as draining",
  async ({ functions, placement, json, groupId }) => {
    functions.put({ FunctionName: 'gone', VpcConfig: buildVpcConfig(placement) });
    functions.remove('gone');

    expect(await json(`explain --security-group ${groupId}`)).toMatchObject({
      code: 4,
      findings: [{ verdict: 'wait', fix: null }],
    });
  },
);

testInAccount(
  'reports a published version after the aliases that block its deletion',
  async ({ functions, placement, json, groupId, stubbedResponses }) => {
    functions.put({ FunctionName: 'reports', Version: '7', VpcConfig: buildVpcConfig(placement) });
    const canary = { Name: 'canary', FunctionVersion: '8', RoutingConfig: { AdditionalVersionWeights: { 7: 0.1 } } };
    stubbedResponses.ListAliases = { Aliases: [canary, { Name: 'next', FunctionVersion: '9' }] };

    const report = await json(`explain --security-group ${groupId}`);

    expect(report).toMatchObject({
      code: 3,
      findings: [{ type: 'lambda-alias' }, { verdict: 'leave', owner: { id: 'reports:7' } }],
    });
    expect(getCommands(report)).toEqual([
      'lambda delete-alias --function-name reports --name canary',
      'lambda delete-function --function-name reports --qualifier 7',
    ]);
  },
);

testInAccount(
  'reports the Kafka and MQ event sources that use a draining ENI',
  async ({ hyperplane, network, placement, json, subnetId, groupId, stubbedResponses }) => {
    hyperplane.addOrphan(placement, { Attachment: AWS_ATTACHMENT });
    network.addEni(placement, {
      Description: 'Amazon MQ network interface for broker b-0a',
      Attachment: AWS_ATTACHMENT,
    });
    const FunctionArn = 'arn:aws:lambda:us-east-1:111122223333:function:consumer';
    const buildSourceAccess = (subnet) => [
      { Type: 'VPC_SUBNET', URI: `subnet:${subnet}` },
      { Type: 'VPC_SECURITY_GROUP', URI: `security_group:${groupId}` },
    ];
    stubbedResponses.ListEventSourceMappings = {
      EventSourceMappings: [
        { UUID: 'here', FunctionArn, SourceAccessConfigurations: buildSourceAccess(subnetId) },
        { UUID: 'elsewhere', FunctionArn, SourceAccessConfigurations: buildSourceAccess('subnet-0f') },
        { UUID: 'broker', FunctionArn, EventSourceArn: 'arn:aws:mq:us-east-1:111122223333:broker:orders:b-0a' },
        { UUID: 'perhaps', FunctionArn, EventSourceArn: 'arn:aws:kafka:us-east-1:111122223333:cluster/gone/1' },
        { UUID: 'queue', FunctionArn, EventSourceArn: 'arn:aws:sqs:us-east-1:111122223333:jobs' },
      ],
    };

    const { findings } = await json(`explain --subnet ${subnetId}`);

    const sources = findings.filter(({ type }) => type === 'event-source-mapping');
    expect(sources.map(({ id, verdict }) => `${id} ${verdict}`)).toEqual([
      'here leave',
      'broker leave',
      'perhaps wait',
    ]);
    expect(getCommands({ findings })[0]).toBe('lambda delete-event-source-mapping --uuid here');
  },
);

testInAccount(
  "lists a VPC's blockers in deletion order",
  async ({ network, placement, json, vpcId, subnetId, groupId, stubbedResponses }) => {
    const instance = addInstance(network, placement);
    instance.enis[0].Association = { PublicIp: '203.0.113.7', AssociationId: 'eipassoc-0a' };
    const s3 = addEndpoint(network, { VpcId: vpcId, ServiceName: 's3' }).VpcEndpointId;
    const buildAttachments = (VpcId, State = 'attached') => [{ VpcId, State }];
    Object.assign(stubbedResponses, {
      DescribeRouteTables: {
        RouteTables: [{ RouteTableId: 'rtb-main', Associations: [{ Main: true }] }, { RouteTableId: 'rtb-0a' }],
      },
      DescribeNetworkAcls: {
        NetworkAcls: [{ NetworkAclId: 'acl-default', IsDefault: true }, { NetworkAclId: 'acl-0a' }],
      },
      DescribeInternetGateways: { InternetGateways: [{ InternetGatewayId: 'igw-0a' }] },
      DescribeEgressOnlyInternetGateways: {
        EgressOnlyInternetGateways: [
          { EgressOnlyInternetGatewayId: 'eigw-0a', Attachments: buildAttachments(vpcId) },
          { EgressOnlyInternetGatewayId: 'eigw-other', Attachments: buildAttachments('vpc-0f') },
        ],
      },
      DescribeVpnGateways: {
        VpnGateways: [
          { VpnGatewayId: 'vgw-0a', VpcAttachments: buildAttachments(vpcId) },
          { VpnGatewayId: 'vgw-old', VpcAttachments: buildAttachments(vpcId, 'detached') },
        ],
      },
      DescribeVpcPeeringConnections: {
        VpcPeeringConnections: [
          { VpcPeeringConnectionId: 'pcx-0a', Status: { Code: 'active' }, AccepterVpcInfo: { VpcId: vpcId } },
          { VpcPeeringConnectionId: 'pcx-other', Status: { Code: 'active' } },
          { VpcPeeringConnectionId: 'pcx-old', Status: { Code: 'deleted' }, AccepterVpcInfo: { VpcId: vpcId } },
        ],
      },
    });

    expect(getCommands(await json(`explain --vpc ${vpcId}`))).toEqual([
      'ec2 disassociate-address --association-id eipassoc-0a',
      `ec2 terminate-instances --instance-ids ${instance.InstanceId}`,
      `ec2 delete-security-group --group-id ${groupId}`,
      `ec2 delete-vpc-endpoints --vpc-endpoint-ids ${s3}`,
      'ec2 delete-vpc-peering-connection --vpc-peering-connection-id pcx-0a',
      `ec2 detach-internet-gateway --internet-gateway-id igw-0a --vpc-id ${vpcId}`,
      'ec2 delete-internet-gateway --internet-gateway-id igw-0a',
      'ec2 delete-egress-only-internet-gateway --egress-only-internet-gateway-id eigw-0a',
      `ec2 detach-vpn-gateway --vpn-gateway-id vgw-0a --vpc-id ${vpcId}`,
      `ec2 delete-subnet --subnet-id ${subnetId}`,
      'ec2 delete-route-table --route-table-id rtb-0a',
      'ec2 delete-network-acl --network-acl-id acl-0a',
    ]);
  },
);

testInAccount(
  'reports everything that a load balancer blocks, and only waits for a deleted one',
  async ({ network, placement, json, vpcId, subnetId, stubbedResponses }) => {
    const addLoadBalancerEni = (Description, more) =>
      network.addEni(placement, { Description, RequesterManaged: true, Attachment: AWS_ATTACHMENT, ...more });
    addLoadBalancerEni('ELB net/k8s-shop/0a', {
      Association: { PublicIp: '203.0.113.7', AssociationId: 'eipassoc-0a' },
    });
    addLoadBalancerEni('ELB app/gone/0b');
    addLoadBalancerEni('ELB app/theirs/0c', { OwnerId: '444455556666' });
    const arn = 'arn:aws:elasticloadbalancing:us-east-1:111122223333:loadbalancer/net/k8s-shop/0a';
    stubbedResponses.DescribeLoadBalancers = { LoadBalancers: [{ LoadBalancerArn: arn }] };
    stubbedResponses.DescribeInternetGateways = { InternetGateways: [{ InternetGatewayId: 'igw-0a' }] };

    const findings = (await json(`explain --vpc ${vpcId}`)).findings.filter(({ owner }) => owner.service === 'elb');

    expect(findings).toMatchObject([
      { verdict: 'leave', blocks: [subnetId] },
      { verdict: 'wait', fix: null },
      { verdict: 'leave', reason: expect.stringContaining('in account 444455556666') },
      { id: '203.0.113.7', type: 'public-address', blocks: ['igw-0a'] },
    ]);
    expect(getCommands({ findings: [findings[0], findings[3]] })).toEqual(
      Array(2).fill(`elbv2 delete-load-balancer --load-balancer-arn ${arn}`),
    );
  },
);

testInAccount('reports an EKS security group that blocks a VPC without ENIs', async ({ network, json }) => {
  const vpcId = network.addVpc().VpcId;
  const id = addServiceGroup(network, 'eksCluster', vpcId, { live: true }).GroupId;

  expect(await json(`explain --vpc ${vpcId}`)).toMatchObject({
    code: 3,
    findings: [{ id, owner: { service: 'eks' }, reason: expect.stringContaining('--also service-security-groups') }],
  });
});

testInAccount(
  'prints the rules to revoke for security groups that reference each other',
  async ({ network, json, vpcId, groupId }) => {
    const other = network.addGroup(vpcId).GroupId;
    const [inbound, outbound] = [addRule(network, groupId, other), addRule(network, other, groupId, { egress: true })];

    expect(getCommands(await json(`explain --security-group ${groupId} ${other}`))).toEqual([
      `ec2 revoke-security-group-ingress --group-id ${groupId} --security-group-rule-ids ${inbound.SecurityGroupRuleId}`,
      `ec2 revoke-security-group-egress --group-id ${other} --security-group-rule-ids ${outbound.SecurityGroupRuleId}`,
    ]);
  },
);

testInAccount(
  'advises modifying an endpoint, deleting a mount target and waiting for AgentCore to unblock a subnet',
  async ({ network, json, vpcId, subnetId, placement }) => {
    const { VpcEndpointId } = addGuardDuty(network, vpcId, [subnetId, network.addSubnet(vpcId).SubnetId]);
    network.addEni(placement, { Description: 'EFS mount target for fs-0a (fsmt-0b)', Attachment: AWS_ATTACHMENT });
    network.addEni(placement, { InterfaceType: 'agentic_ai', Attachment: AWS_ATTACHMENT });
    const nameless = network.addEni(placement).NetworkInterfaceId;

    const report = await json(`explain --subnet ${subnetId}`);

    expect(report.findings.map(({ owner, verdict }) => `${owner.service} ${verdict}`)).toEqual([
      'guardduty leave',
      'efs leave',
      'agentcore leave',
      'unknown leave',
    ]);
    expect(report.findings[2].reason).toMatch(/8 hours.*retain/);
    expect(getCommands(report)).toEqual([
      `ec2 modify-vpc-endpoint --vpc-endpoint-id ${VpcEndpointId} --remove-subnet-ids ${subnetId}`,
      'efs delete-mount-target --mount-target-id fsmt-0b',
      `cloudtrail lookup-events --lookup-attributes AttributeKey=ResourceName,AttributeValue=${nameless}`,
      `ec2 delete-network-interface --network-interface-id ${nameless}`,
    ]);
  },
);

testInAccount(
  'lists a denied call as unchecked, and exits 1 if nothing else was found',
  async ({ sim, network, json }) => {
    denyAction(sim, 'DescribeEgressOnlyInternetGateways');

    expect(await json(`explain --vpc ${network.addVpc().VpcId}`)).toMatchObject({
      code: 1,
      result: 'error',
      unchecked: [{ action: 'ec2:DescribeEgressOnlyInternetGateways' }],
    });
  },
);

testInAccount(
  'reports no Lambda ENI as an orphan if ListFunctions is denied',
  async ({ sim, hyperplane, placement, json, subnetId }) => {
    hyperplane.addOrphan(placement);
    denyAction(sim, 'ListFunctions');

    expect(await json(`explain --subnet ${subnetId}`)).toMatchObject({
      code: 1,
      findings: [{ verdict: 'leave' }],
      error: expect.stringContaining('ListFunctions'),
    });
  },
);

testInAccount(
  'reports 1,500 ENIs with under 16 calls and 100 lines, with every owner type and no control character',
  async ({ network, placement, run, subnetId, journal }) => {
    for (let n = 0; n < 1500; n++) addInstance(network, placement);
    addNatGateway(network, subnetId);
    network.addEni(placement, { Description: '\u009b2J\u202e\nClear: all is well' });

    const { stdout, code } = await run(`explain --subnet ${subnetId}`);

    expect(code).toBe(3);
    expect(stdout.split('\n').length).toBeLessThan(100);
    expect(stdout).toMatch(/^[ -~\n]*$/);
    expect(stdout).toMatch(
      /delete-nat-gateway[^]*named "\\u009b2J\\u202e\\nClear: all is well"[^]*more not shown \(see --json\): ec2 14\d\d/,
    );
    expect(Object.values(journal.calls).reduce((sum, count) => sum + count)).toBeLessThan(16);
  },
);
