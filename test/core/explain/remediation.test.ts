// The least destructive remediation comes first, and no command is one that AWS would reject.
import {
  createDrainingEni,
  createFunction,
  createSecurityGroup,
  createManagedEni,
  createEni,
  createInstanceAttachment,
  SECURITY_GROUP_ID,
  SUBNET_ID,
} from '../../support/fake-account.ts';
import { getEniFinding, getFindingsById } from '../../support/findings.ts';

const ONLY_SUBNET = { securityGroupIds: new Set() };
const ONLY_GROUP = { subnetIds: new Set() };
const DEFAULT_GROUP = [createSecurityGroup('sg-0d', 'default')];
const OTHER_ACCOUNT = { accountId: '444455556666' };
const getMutatingCommands = ({ remediations }) => remediations.filter(({ destructive }) => destructive);

describe('a load balancer', () => {
  const getFirstCommand = (id, others, context) =>
    getEniFinding(createManagedEni(`ELB ${id}`), {
      scope: ONLY_SUBNET,
      subnetsByOwner: new Map([[id, [SUBNET_ID, ...others]]]),
      ...context,
    })
      .commands.filter((command) => !command.includes(' describe-'))
      .slice(0, 1)
      .map((command) => command.replace(/--load-balancer-\w+ \S+ ?/, '').trim());

  test.each([
    ['app/shop/0a', ['subnet-0b', 'subnet-0c'], 'elbv2 set-subnets --subnets subnet-0b subnet-0c'],
    ['app/shop/0a', ['subnet-0b'], 'elbv2 delete-load-balancer'],
    ['net/shop/0a', ['subnet-0b'], 'elbv2 set-subnets --subnets subnet-0b'],
    ['net/shop/0a', [], 'elbv2 delete-load-balancer'],
    ['gwy/shop/0a', ['subnet-0b', 'subnet-0c'], 'elbv2 delete-load-balancer'],
    ['shop', ['subnet-0b'], `elb detach-load-balancer-from-subnets --subnets ${SUBNET_ID}`],
    ['shop', [], 'elb delete-load-balancer'],
  ])('%s with the other subnets %j gets the command %s', (id, others, command) => {
    expect(getFirstCommand(id, others)).toEqual([command]);
  });

  test.each([
    ['app/shop/0a', ONLY_SUBNET, true],
    ['gwy/shop/0a', ONLY_SUBNET, false],
    ['app/shop/0a', { isVpcPendingDeletion: true }, false],
  ])('for %s with too few subnets in scope %j, advice to add a subnet is %s', (id, scope, canBeKept) => {
    expect(getEniFinding(createManagedEni(`ELB ${id}`), { scope }).advice.includes('give it another subnet')).toBe(
      canBeKept,
    );
  });

  test('gets other security groups if it blocks only a security group, and is deleted if the VPC is', () => {
    expect(getFirstCommand('app/shop/0a', [], { scope: ONLY_GROUP, securityGroups: DEFAULT_GROUP })).toEqual([
      'elbv2 set-security-groups --security-groups sg-0d',
    ]);
    expect(getFirstCommand('shop', ['subnet-0b'], { scope: { isVpcPendingDeletion: true } })).toEqual([
      'elb delete-load-balancer',
    ]);
  });
});

describe('a function', () => {
  const UPDATE = 'lambda update-function-configuration --function-name reports --vpc-config';

  test.each([
    ['retains its other subnets', ONLY_SUBNET, `SubnetIds=subnet-0b,subnet-0c,SecurityGroupIds=${SECURITY_GROUP_ID}`],
    [
      'leaves the VPC if no replacement security group is known',
      ONLY_GROUP,
      'SubnetIds=[],SecurityGroupIds=[],Ipv6AllowedForDualStack=false',
    ],
    [
      'leaves a VPC that is pending deletion',
      { ...ONLY_SUBNET, isVpcPendingDeletion: true },
      'SubnetIds=[],SecurityGroupIds=[],Ipv6AllowedForDualStack=false',
    ],
  ])('%s, and deleting it is only an alternative', (_, scope, network) => {
    const functions = [createFunction({ subnetIds: [SUBNET_ID, 'subnet-0b', 'subnet-0c'] })];

    expect(getEniFinding(createDrainingEni(), { functions, scope })).toMatchObject({
      commands: [`${UPDATE} ${network}`, 'lambda delete-function --function-name reports'],
      remediations: [expect.not.objectContaining({ alternative: true }), { alternative: true }],
    });
  });

  test('gets the default security group, with a warning, if its only one is pending deletion', () => {
    const { commands, advice } = getEniFinding(createDrainingEni(), {
      functions: [createFunction()],
      scope: ONLY_GROUP,
      securityGroups: DEFAULT_GROUP,
    });

    expect(commands[0]).toBe(`${UPDATE} SubnetIds=${SUBNET_ID},SecurityGroupIds=sg-0d`);
    expect(advice).toMatch(/sg-0d.*default/);
  });
});

describe('a VPC endpoint', () => {
  const MODIFY = 'ec2 modify-vpc-endpoint --vpc-endpoint-id vpce-0a';
  const endpoint = {
    id: 'vpce-0a',
    state: 'available',
    serviceName: 'x',
    subnetIds: [SUBNET_ID, 'subnet-0b'],
    tags: {},
  };

  test.each([
    [ONLY_SUBNET, [SECURITY_GROUP_ID], DEFAULT_GROUP, `${MODIFY} --remove-subnet-ids ${SUBNET_ID}`],
    [
      ONLY_GROUP,
      [SECURITY_GROUP_ID, 'sg-0e'],
      DEFAULT_GROUP,
      `${MODIFY} --remove-security-group-ids ${SECURITY_GROUP_ID}`,
    ],
    [
      ONLY_GROUP,
      [SECURITY_GROUP_ID],
      DEFAULT_GROUP,
      `${MODIFY} --remove-security-group-ids ${SECURITY_GROUP_ID} --add-security-group-ids sg-0d`,
    ],
    [ONLY_GROUP, [SECURITY_GROUP_ID], [], 'ec2 describe-vpc-endpoints --vpc-endpoint-ids vpce-0a'],
  ])(
    'is modified, always retains a security group, and is deleted only as a last resort (%#)',
    (scope, securityGroupIds, securityGroups, first) => {
      const eni = createManagedEni('VPC Endpoint Interface vpce-0a', { securityGroupIds });

      expect(getEniFinding(eni, { scope, securityGroups, endpoints: [endpoint] })).toMatchObject({
        commands: [first, 'ec2 delete-vpc-endpoints --vpc-endpoint-ids vpce-0a'],
        remediations: [{}, { alternative: true }],
      });
    },
  );
});

describe('an instance', () => {
  const [SCALING, STACK] = ['aws:autoscaling:groupName', 'aws:cloudformation:stack-name'];
  const eni = createEni({ attachment: createInstanceAttachment('i-0a') });
  const explainWithTags = (tags, context, fields) =>
    getEniFinding({ ...eni, ...fields }, { instances: [{ id: 'i-0a', tags }], ...context });
  const NODE = { [SCALING]: 'eks-blue', 'eks:nodegroup-name': 'blue', 'eks:cluster-name': 'demo' };

  test('is described by its Name tag, launchers, cluster and stack', () => {
    expect(explainWithTags({ ...NODE, Name: 'web', [STACK]: 'nodes' }).summary).toBe(
      'instance i-0a (web) of node group blue, Auto Scaling group eks-blue, cluster demo, stack nodes',
    );
  });

  test.each([
    [{ [SCALING]: 'agents' }, 'autoscaling describe-auto-scaling-groups --auto-scaling-group-names agents'],
    [NODE, 'eks describe-nodegroup --cluster-name demo --nodegroup-name blue'],
    [{ 'karpenter.sh/nodepool': 'spot', 'aws:ec2:fleet-id': 'fleet-0a' }, 'ec2 describe-instances --instance-ids i-0a'],
    [{ 'karpenter.sh/provisioner-name': 'spot' }, 'ec2 describe-instances --instance-ids i-0a'],
    [{ 'aws:elasticmapreduce:job-flow-id': 'j-0A' }, 'emr describe-cluster --cluster-id j-0A'],
    [{ 'aws:ec2spot:fleet-request-id': 'sfr-0a' }, 'ec2 describe-spot-fleet-requests --spot-fleet-request-ids sfr-0a'],
  ])('that %j would replace is terminated only as a last resort', (tags, command) => {
    const commands = [command, 'ec2 terminate-instances --instance-ids i-0a'];

    expect(explainWithTags(tags)).toMatchObject({
      commands,
      remediations: [{ destructive: false }, { alternative: true }],
    });
    expect(explainWithTags(tags, { scope: ONLY_GROUP, securityGroups: DEFAULT_GROUP }).commands[0]).toContain(
      '--groups sg-0d',
    );
    expect(explainWithTags(tags, {}, { description: 'aws-K8S-i-0a' })).toMatchObject({
      owner: { service: 'eks' },
      commands,
    });
  });

  test.each([
    [
      'of another stack',
      { [STACK]: 'jump' },
      {},
      'cloudformation describe-stack-resources --physical-resource-id i-0a',
    ],
    [
      'that blocks only a security group',
      {},
      ONLY_GROUP,
      'ec2 modify-network-interface-attribute --network-interface-id eni-01 --groups sg-0d',
    ],
  ])('%s is terminated only as a last resort', (_, tags, scope, command) => {
    expect(explainWithTags(tags, { scope, securityGroups: DEFAULT_GROUP })).toMatchObject({
      commands: [command, 'ec2 terminate-instances --instance-ids i-0a'],
      remediations: [{}, { alternative: true }],
    });
  });

  test.each([
    [{ [SCALING]: 'agents' }, ['AutoScaling::AutoScalingGroup', 'agents'], true],
    [{ [SCALING]: 'others' }, ['AutoScaling::AutoScalingGroup', 'agents'], false],
    [{}, ['AutoScaling::AutoScalingGroup', 'agents'], false],
    [NODE, ['EKS::Nodegroup', 'demo/blue'], true],
    [NODE, ['EKS::Nodegroup', 'demo/green'], false],
    [{ [SCALING]: 'made-by-batch' }, ['Batch::ComputeEnvironment', 'jobs'], true],
  ])('with tags %j, in a stack with %j, is deleted with the stack: %s', (tags, resource, isDeletedWithStack) => {
    expect(explainWithTags(tags, { stackResources: [resource] }).isDeletedWithStack).toBe(isDeletedWithStack);
  });

  test.each([[[]], [[{ id: 'i-0a', tags: { [STACK]: 'jump' } }]]])(
    'gets another security group even if it cannot be described or belongs to another stack (%#)',
    (instances) => {
      expect(getEniFinding(eni, { instances, scope: ONLY_GROUP, securityGroups: DEFAULT_GROUP }).commands[0]).toContain(
        '--groups sg-0d',
      );
    },
  );

  test('has its secondary ENI detached, unless its primary ENI is a blocker too', () => {
    const second = createEni({ id: 'eni-02', attachment: { ...createInstanceAttachment('i-0a'), isSecondary: true } });
    const first = createEni({ id: 'eni-01', attachment: createInstanceAttachment('i-0a') });
    const getCommandsWith = (...enis) => getFindingsById({ enis, instances: [{ id: 'i-0a' }] })['eni-02'].commands;

    expect(getCommandsWith(second)).toEqual([
      'ec2 detach-network-interface --attachment-id eni-attach-02',
      'ec2 delete-network-interface --network-interface-id eni-02',
      'ec2 terminate-instances --instance-ids i-0a',
    ]);
    expect(getCommandsWith(first, second)).toEqual(['ec2 terminate-instances --instance-ids i-0a']);
  });

  test("in a shared VPC is not assigned the VPC owner's default security group", () => {
    expect(
      explainWithTags(
        {},
        { scope: ONLY_GROUP, securityGroups: [createSecurityGroup('sg-0d', 'default', OTHER_ACCOUNT)] },
      ),
    ).toMatchObject({
      advice: expect.stringContaining('other security groups'),
      commands: ['ec2 terminate-instances --instance-ids i-0a'],
      remediations: [{ alternative: true }],
    });
  });

  test('has no untrusted input in its summary, advice or commands', () => {
    const untrustedInput = 'x; $(id) \u202e';
    const { summary, advice, commands } = explainWithTags({
      Name: untrustedInput,
      [SCALING]: untrustedInput,
      [STACK]: untrustedInput,
      [`kubernetes.io/cluster/${untrustedInput}`]: '',
    });

    expect([summary, advice, ...commands].join(' ')).not.toContain('$(');
  });
});

describe('a service-managed resource', () => {
  const attachment = createInstanceAttachment('i-0a');

  test.each([
    [{ operator: 'eks.amazonaws.com', attachment, description: 'aws-K8S-i-0a' }, 'eks', 'EKS::Cluster'],
    [{ operator: 'eks.amazonaws.com', description: 'aws-K8S-i-0a' }, 'eks', 'EKS::Cluster'],
    [{ operator: 'ecs.amazonaws.com', attachment }, 'ecs', 'ECS::CapacityProvider'],
    [{ operator: 'scaler.lambda.amazonaws.com', attachment }, 'lambda', 'Lambda::CapacityProvider'],
    [
      { operator: 'network-connectors.lambda.amazonaws.com', description: 'AWS Lambda VPC ENI-x' },
      'lambda',
      'Lambda::NetworkConnector',
    ],
  ])('%j is attributed to %s, and is not a blocker if the stack deletes its manager', (fields, service, type) => {
    const finding = getEniFinding(createEni(fields));

    expect(finding).toMatchObject({ disposition: 'skip', owner: { service }, isDeletedWithStack: false });
    expect(getMutatingCommands(finding)).toEqual([]);
    expect(getEniFinding(createEni(fields), { stackResources: [[type, 'own']] }).isDeletedWithStack).toBe(true);
  });

  test("a managed instance is named with its cluster, and an unknown manager's endpoint with its service", () => {
    const instances = [{ id: 'i-0a', operator: 'eks.amazonaws.com', tags: { 'aws:eks:cluster-name': 'demo' } }];
    const endpoints = [
      {
        id: 'vpce-0a',
        state: 'available',
        serviceName: 'aws.novel',
        subnetIds: [SUBNET_ID],
        tags: {},
        requesterManaged: true,
      },
    ];

    expect(getEniFinding(createEni({ attachment }), { instances }).summary).toBe(
      'instance i-0a of cluster demo, managed by EKS Auto Mode',
    );
    expect(getEniFinding(createManagedEni('VPC Endpoint Interface vpce-0a'), { endpoints }).summary).toContain(
      'to aws.novel',
    );
  });

  test.each([
    ['demo', true],
    ['test', false],
  ])("an Auto Mode node of cluster demo is deleted with the stack's cluster %s: %s", (name, isDeletedWithStack) => {
    const instances = [{ id: 'i-0a', operator: 'eks.amazonaws.com', tags: { 'aws:eks:cluster-name': 'demo' } }];

    expect(
      getEniFinding(createEni({ attachment }), { instances, stackResources: [['EKS::Cluster', name]] })
        .isDeletedWithStack,
    ).toBe(isDeletedWithStack);
  });

  test('an unknown operator is reported as the owner', () => {
    expect(getEniFinding(createEni({ operator: 'example.amazonaws.com', attachment }))).toMatchObject({
      owner: { service: 'example' },
      remediations: [],
    });
  });

  test.each([
    [
      { serviceName: 'com.amazonaws.elasticache.serverless.eu-west-1.vpce-svc-0a' },
      'elasticache',
      'ElastiCache::ServerlessCache',
    ],
    [{ tags: { AmazonRDSProxyManaged: 'true' } }, 'rds', 'RDS::DBProxy'],
    [
      { tags: { AWSNetworkFirewallManaged: 'true' }, requesterManaged: false },
      'network-firewall',
      'NetworkFirewall::Firewall',
    ],
    [{ tags: { AmazonRDSManaged: 'true' } }, 'rds', 'RDS::DBProxy'],
    [{}, 'vpc-endpoint', 'RDS::DBProxyEndpoint'],
  ])(
    'an endpoint with %j is attributed to %s, and is not a blocker if the stack deletes its manager',
    (fields, service, type) => {
      const eni = createManagedEni('VPC Endpoint Interface vpce-0a');
      const endpoint = {
        id: 'vpce-0a',
        state: 'available',
        serviceName: 'x',
        subnetIds: [SUBNET_ID],
        tags: {},
        requesterManaged: true,
      };
      const endpoints = [{ ...endpoint, ...fields }];

      expect(getEniFinding(eni, { endpoints })).toMatchObject({
        owner: { service, id: 'vpce-0a' },
        isDeletedWithStack: false,
      });
      expect(getMutatingCommands(getEniFinding(eni, { endpoints }))).toEqual([]);
      expect(getEniFinding(eni, { endpoints, stackResources: [[type, 'own']] }).isDeletedWithStack).toBe(true);
    },
  );

  test.each(['sessions-002', 'sessions-0001-002'])(
    'cache node %s is deleted only with its replication group',
    (node) => {
      expect(
        getEniFinding(createManagedEni(`ElastiCache ${node}`), { scope: { isVpcPendingDeletion: true } }).commands,
      ).toEqual([
        `elasticache describe-cache-clusters --cache-cluster-id ${node}`,
        'elasticache delete-replication-group --replication-group-id sessions',
      ]);
    },
  );
});

test("another account's ENI, security group and rule get no command", () => {
  const findings = getFindingsById({
    scope: { isVpcPendingDeletion: true },
    enis: [createEni({ attachment: createInstanceAttachment('i-0a'), ...OTHER_ACCOUNT })],
    securityGroups: [
      createSecurityGroup(SECURITY_GROUP_ID, 'ours'),
      createSecurityGroup('sg-0e', 'theirs', OTHER_ACCOUNT),
    ],
    rules: [{ id: 'sgr-01', groupId: 'sg-0e', referencedId: SECURITY_GROUP_ID, egress: false }],
  });

  const expectedFinding = { remediations: [], summary: expect.stringContaining('account 444455556666') };
  expect(findings).toMatchObject({ 'eni-01': expectedFinding, 'sg-0e': expectedFinding, 'sgr-01': expectedFinding });
});

test.each([
  ['Interface for NAT Gateway nat-0a', ['EC2::NatGateway', 'nat-0a'], true],
  ['RDSNetworkInterface', ['RDS::DBInstance', 'orders'], true],
  ['ElastiCache sessions-001', ['ElastiCache::ReplicationGroup', 'sessions'], true],
  ['ES catalog', ['OpenSearchService::Domain', 'catalog'], true],
  ['ES catalog', ['OpenSearchService::Domain', 'logs'], false],
])('%s is attributed to the retained %j: %s', (description, resource, isNamed) => {
  const { summary, advice } = getEniFinding(createManagedEni(description), {
    stackResources: [[...resource, 'retained']],
  });

  expect(/this stack retains/.test(summary) && /janitor/.test(advice)).toBe(isNamed);
});

test("an unknown ENI's summary has its type and requester", () => {
  expect(getEniFinding(createManagedEni('', { type: 'new_kind', requesterId: 'AROA:team=a,b' }))).toMatchObject({
    summary: expect.stringContaining('type new_kind and requester AROA:team=a,b'),
    commands: [expect.anything(), expect.stringContaining('cloudtrail lookup-events')],
  });
});

test.each([
  ['ES catalog', ['OpenSearchService::Domain', 'catalog'], true],
  ['ES catalog', ['OpenSearchService::Domain', 'catalog-old'], false],
  ['ElastiCache sessions-0001-002', ['ElastiCache::ReplicationGroup', 'Sessions'], true],
  ['ElastiCache sessions-eu-001', ['ElastiCache::ReplicationGroup', 'sessions'], false],
  ['Amazon EKS demo', ['EKS::Cluster', 'demo'], true],
  ['Amazon EKS demo', ['EKS::Cluster', 'test'], false],
  [
    '[Do not delete] For SageMaker Notebook Instance Lab',
    ['SageMaker::NotebookInstance', 'arn:notebook-instance/lab'],
    true,
  ],
  ['ClientVPN Endpoint resource cvpn-endpoint-0a', ['EC2::ClientVpnTargetNetworkAssociation', 'cvpn-assoc-0b'], true],
])("%s is attributed to the stack's %j: %s", (description, resource, isDeletedWithStack) => {
  expect(getEniFinding(createManagedEni(description), { stackResources: [resource] }).isDeletedWithStack).toBe(
    isDeletedWithStack,
  );
});

test('an ENI that the stack declares and retains is not reported as unknown', () => {
  expect(
    getEniFinding(createEni(), { stackResources: [['EC2::NetworkInterface', 'eni-01', 'retained']] }),
  ).toMatchObject({
    summary: 'ENI eni-01, which this stack retains as Own',
    commands: ['ec2 delete-network-interface --network-interface-id eni-01'],
  });
});
