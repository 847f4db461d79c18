// What each opt-in deletes, and the similar resources that it skips.
import { OPT_INS } from '../../../core/contract.ts';
import {
  createDrainingEni,
  createSecurityGroup,
  createGuardDutyEndpoint,
  createManagedEni,
  createEni,
  SECURITY_GROUP_ID,
  SUBNET_ID,
} from '../../support/fake-account.ts';
import { getEniFinding, getFindingsById } from '../../support/findings.ts';

const optIns = OPT_INS;
const VPC_SCOPE = { isVpcPendingDeletion: true };
const ONLY_GROUP = { subnetIds: new Set() };
const OTHER_ACCOUNT = { accountId: '444455556666' };
const getOptInsExcept = (optIn) => optIns.filter((other) => other !== optIn);
const getMutation = (finding) => finding?.approvedMutation?.mutation;

describe('GUARDDUTY', () => {
  const eni = createManagedEni('VPC Endpoint Interface vpce-0d');
  const getFinding = (endpoint, context) =>
    getEniFinding(eni, { optIns, endpoints: [createGuardDutyEndpoint(endpoint)], scope: VPC_SCOPE, ...context });
  const TWO = { subnetIds: [SUBNET_ID, 'subnet-0b'] };
  const WITHDRAW = { action: 'withdraw-endpoint', id: 'vpce-0d', subnetIds: [SUBNET_ID] };

  test('deletes the endpoint with the whole VPC', () => {
    expect(getMutation(getFinding(TWO))).toEqual({ action: 'delete-endpoint', id: 'vpce-0d' });
  });

  test.each([
    ['only a subnet is pending deletion', TWO, { scope: {} }],
    ['its only subnet is pending deletion', {}, { scope: {} }],
    ['the VPC has a retained subnet', TWO, { stackResources: [['EC2::Subnet', 'subnet-0b', 'retained']] }],
  ])('only removes the subnet from the endpoint when %s', (_, endpoint, context) => {
    expect(getMutation(getFinding(endpoint, context))).toEqual(WITHDRAW);
  });

  test.each([
    ['an untagged endpoint', { tags: {} }, {}],
    ['one tagged otherwise', { tags: { GuardDutyManaged: 'false' } }, {}],
    ['a tagged endpoint of another service', { serviceName: 'com.amazonaws.eu-west-1.guardduty-data.example' }, {}],
    ['one that blocks only a security group', {}, { scope: ONLY_GROUP }],
    ["the stack's own", {}, { stackResources: [['EC2::VPCEndpoint', 'vpce-0d', 'retained']] }],
    ["another stack's", { tags: { GuardDutyManaged: 'true', 'aws:cloudformation:stack-id': 'arn' } }, {}],
    ['one that could not be read', {}, { endpoints: [] }],
    ['the endpoint without the opt-in', {}, { optIns: getOptInsExcept('GUARDDUTY') }],
  ])('skips %s', (_, endpoint, context) => {
    const finding = getFinding(endpoint, context);

    expect([finding.disposition, getMutation(finding)]).toEqual(['skip', undefined]);
  });

  test('without the option, names GuardDuty, the option and the command', () => {
    expect(getFinding({}, { optIns: [], stackResources: [['MWAA::Environment', 'e']] })).toMatchObject({
      owner: { service: 'guardduty', id: 'vpce-0d' },
      optIn: 'GUARDDUTY',
      isDeletedWithStack: false,
      commands: ['ec2 delete-vpc-endpoints --vpc-endpoint-ids vpce-0d'],
    });
  });

  test.each([{ state: 'deleting' }, { subnetIds: ['subnet-0b'] }])(
    'waits for an endpoint that is being deleted or has left the subnet: %j',
    (endpoint) => {
      expect(getFinding(endpoint)).toMatchObject({ disposition: 'wait', remediations: [] });
    },
  );

  test('deletes an endpoint that has no subnet left only with the whole VPC, and only if it is tagged', () => {
    const getFindingsWithoutSubnets = (endpoint, scope) =>
      getFindingsById({ optIns, scope, endpoints: [createGuardDutyEndpoint({ subnetIds: [], ...endpoint })] });

    expect(getMutation(getFindingsWithoutSubnets({}, VPC_SCOPE)['vpce-0d'])).toEqual({
      action: 'delete-endpoint',
      id: 'vpce-0d',
    });
    expect([
      getFindingsWithoutSubnets({}, {}),
      getFindingsWithoutSubnets({ tags: {} }, VPC_SCOPE),
      getFindingsWithoutSubnets({ state: 'deleted' }, VPC_SCOPE),
    ]).toEqual([{}, {}, {}]);
  });

  test('skips an endpoint whose ENI belongs to another account', () => {
    const enis = [{ ...eni, ...OTHER_ACCOUNT }];

    const found = getFindingsById({ optIns, scope: VPC_SCOPE, enis, endpoints: [createGuardDutyEndpoint()] });

    expect(Object.values(found).map(({ disposition }) => disposition)).toEqual(['skip']);
  });

  test('skips an endpoint that an in-stack resource may have created, as deleted with the stack', () => {
    expect(getFinding({ tags: {} }, { stackResources: [['MWAA::Environment', 'e']] })).toMatchObject({
      disposition: 'skip',
      isDeletedWithStack: true,
    });
  });

  test('suggests removing only the security groups that are pending deletion from an endpoint', () => {
    const context = { scope: ONLY_GROUP, endpoints: [createGuardDutyEndpoint()] };

    expect(getEniFinding({ ...eni, securityGroupIds: ['sg-0b', SECURITY_GROUP_ID] }, context).commands[0]).toMatch(
      /-group-ids sg-0a$/,
    );
  });
});

describe('security groups', () => {
  const GUARDDUTY = ['GuardDutyManagedSecurityGroup-vpc-0a', { GuardDutyManaged: 'true' }];
  const getFinding = (name, tags = {}, context = {}, fields = {}) =>
    getFindingsById({
      optIns,
      scope: VPC_SCOPE,
      securityGroups: [createSecurityGroup('sg-0e', name, { tags, ...fields })],
      ...context,
    })['sg-0e'];

  test.each([
    ['eks-cluster-sg-demo-1', {}],
    ['k8s-elb-a0', {}],
    ['k8s-traffic-demo-0a', { Name: 'x', 'elbv2.k8s.aws/cluster': 'demo' }],
    ['ElasticMapReduce-ServiceAccess', {}],
    ['security-group-for-outbound-nfs-d-0a', { ManagedByAmazonSageMakerResource: 'arn' }],
    GUARDDUTY,
  ])('%s is deleted after a 25-second grace period, and only with its own opt-in', (name, tags) => {
    const optIn = name === GUARDDUTY[0] ? 'GUARDDUTY' : 'SERVICE_SECURITY_GROUPS';

    expect(getFinding(name, tags, { optIns: [optIn] }).approvedMutation).toEqual({
      mutation: { action: 'delete-group', id: 'sg-0e' },
      gracePeriodMs: 25_000,
    });
    expect(getFinding(name, tags, { optIns: getOptInsExcept(optIn) })).toMatchObject({ disposition: 'skip', optIn });
  });

  test.each([
    ['k8s-traffic-demo-0a', { 'my/elbv2.k8s.aws/cluster': 'demo' }],
    ['my-k8s-traffic', { 'elbv2.k8s.aws/cluster': 'demo' }],
    ['my-eks-cluster-sg-demo', {}],
    ['my-k8s-elb-a0', {}],
    ['ElasticMapReduce-master-admins', {}],
    ['security-group-for-inbound-nfs-d-0a', {}],
    [GUARDDUTY[0], { GuardDutyManaged: 'true-ish' }],
    ['eks-cluster-sg-demo-1', { 'aws:cloudformation:stack-id': 'arn' }],
    ['CloudFront-VPCOrigins-Service-SG', {}],
  ])('%s with tags %j is skipped, with a manual command', (name, tags) => {
    expect(getFinding(name, tags)).toMatchObject({
      disposition: 'skip',
      commands: ['ec2 delete-security-group --group-id sg-0e'],
    });
  });

  const buildConsumerContext = (eni) => ({ enis: [{ ...eni, securityGroupIds: ['sg-0e'] }] });
  const inKeptSubnet = {
    ...buildConsumerContext(createDrainingEni({ subnetId: 'subnet-0b' })),
    stackResources: [['EC2::Subnet', 'subnet-0b', 'retained']],
  };
  const both = {
    enis: [
      createDrainingEni({ securityGroupIds: ['sg-0e'] }),
      createEni({ id: 'eni-02', securityGroupIds: ['sg-0e'] }),
    ],
  };

  test.each([
    ['in use', buildConsumerContext(createEni()), {}, { disposition: 'skip', isDeletedWithStack: false }],
    ['in use, and draining', both, {}, { disposition: 'skip', isDeletedWithStack: false }],
    ['in use outside the scope', inKeptSubnet, {}, { disposition: 'skip', isDeletedWithStack: false }],
    [
      "in use by the stack's database",
      { ...buildConsumerContext(createManagedEni('RDSNetworkInterface')), stackResources: [['RDS::DBInstance', 'db']] },
      {},
      { disposition: 'skip', isDeletedWithStack: true },
    ],
    ['whose ENIs are draining', buildConsumerContext(createDrainingEni()), {}, { disposition: 'wait' }],
    [
      "that is deleted with the stack's cluster",
      { stackResources: [['EKS::Cluster', 'demo']] },
      {},
      { disposition: 'skip', isDeletedWithStack: true },
    ],
    [
      'of a cluster that the stack retains',
      { stackResources: [['EKS::Cluster', 'demo', 'retained']] },
      {},
      { disposition: 'skip' },
    ],
    [
      'of a cluster that failed to delete',
      { stackResources: [['EKS::Cluster', 'demo', 'failed']] },
      {},
      { disposition: 'skip' },
    ],
    ['of another account', {}, OTHER_ACCOUNT, { disposition: 'skip' }],
  ])("a service's security group %s is not deleted", (_, context, fields, expected) => {
    const finding = getFinding('eks-cluster-sg-demo-1', {}, context, fields);

    expect(finding).toMatchObject(expected);
    expect(finding.approvedMutation).toBeUndefined();
  });

  test('there is no finding for the default security group, an in-stack one or one in a retained VPC', () => {
    const own = { stackResources: [['EC2::SecurityGroup', 'sg-0e', 'retained']] };

    expect([
      getFinding('default'),
      getFinding('k8s-elb-a0', {}, own),
      getFinding('k8s-elb-a0', {}, { scope: {} }),
    ]).toEqual([undefined, undefined, undefined]);
  });
});

describe('rules', () => {
  const [master, workers] = [
    createSecurityGroup('sg-01', 'ElasticMapReduce-master'),
    createSecurityGroup('sg-02', 'ElasticMapReduce-slave'),
  ];
  const [users, own] = [createSecurityGroup('sg-0d', 'default'), createSecurityGroup(SECURITY_GROUP_ID, 'worker')];
  const createRule = (id, from, to, egress = false) => ({ id, groupId: from.id, referencedId: to.id, egress });
  const OWN = ['EC2::SecurityGroup', SECURITY_GROUP_ID];
  const getMutatedIds = (context) =>
    Object.values(getFindingsById({ optIns, scope: VPC_SCOPE, ...context })).flatMap((f) => getMutation(f)?.id ?? []);

  test('only rules that reference an orphaned security group are revoked, including those in a cycle', () => {
    const rules = [
      createRule('a', master, workers),
      createRule('b', workers, master),
      createRule('self', master, master),
      createRule('c', users, master, true),
      createRule('kept', users, own),
      createRule('d', master, users),
    ];
    const context = { securityGroups: [master, workers, users, own], rules, stackResources: [OWN] };

    expect(getMutatedIds(context)).toEqual(['a', 'b', 'c', 'sg-01', 'sg-02']);
    expect(getMutation(getFindingsById({ optIns, scope: VPC_SCOPE, ...context }).c)).toEqual({
      action: 'revoke-rule',
      id: 'c',
      groupId: 'sg-0d',
      egress: true,
    });
  });

  test.each([
    ['is in use', createEni({ securityGroupIds: [master.id] }), 'skip'],
    ['is still draining', createDrainingEni({ securityGroupIds: [master.id] }), undefined],
  ])('a rule is not revoked while the security group that it references %s', (_, eni, disposition) => {
    const context = { securityGroups: [master, users], rules: [createRule('c', users, master)], enis: [eni] };

    expect(getMutatedIds(context)).toEqual([]);
    expect(getFindingsById({ optIns, scope: VPC_SCOPE, ...context }).c?.disposition).toBe(disposition);
  });

  test('a security group is skipped when a rule that cannot be revoked references it', () => {
    const guardDuty = createSecurityGroup('sg-01', 'GuardDutyManagedSecurityGroup-vpc-0a', {
      tags: { GuardDutyManaged: 'true' },
    });
    const rules = [createRule('c', users, master), createRule('d', users, workers)];

    expect(getMutatedIds({ securityGroups: [master, { ...users, ...OTHER_ACCOUNT }], rules })).toEqual([]);
    expect(getMutatedIds({ securityGroups: [guardDuty, users], rules, optIns: ['GUARDDUTY'] })).toEqual([]);
    expect(
      getMutatedIds({
        securityGroups: [guardDuty],
        rules: [createRule('self', guardDuty, guardDuty)],
        optIns: ['GUARDDUTY'],
      }),
    ).toEqual(['sg-01']);
  });

  test('an in-stack rule is skipped, as is the security group that it references', () => {
    const stackResources = [['EC2::SecurityGroupIngress', 'sgr-0a', 'retained']];

    expect(
      getMutatedIds({ securityGroups: [master, users], rules: [createRule('sgr-0a', users, master)], stackResources }),
    ).toEqual([]);
  });

  test('a rule that references a retained security group has no finding', () => {
    expect(
      getFindingsById({ optIns, securityGroups: [users, master], rules: [createRule('a', users, master)] }),
    ).toEqual({});
  });

  test("another account's rule prevents the deletion of only the security group that it references", () => {
    const securityGroups = [master, workers, { ...users, ...OTHER_ACCOUNT }];

    expect(getMutatedIds({ securityGroups, rules: [createRule('c', users, master)] })).toEqual([workers.id]);
  });

  test('a rule to or from the security group of an in-stack cluster is deleted with the stack', () => {
    const cluster = createSecurityGroup('sg-01', 'eks-cluster-sg-demo');
    const rules = [createRule('to', users, cluster), createRule('from', cluster, own)];

    const found = getFindingsById({
      scope: VPC_SCOPE,
      securityGroups: [cluster, users, own],
      rules,
      stackResources: [OWN, ['EKS::Cluster', 'demo']],
    });

    expect(found).toMatchObject({
      to: {
        isDeletedWithStack: true,
        commands: ['ec2 revoke-security-group-ingress --group-id sg-0d --security-group-rule-ids to'],
      },
      from: { isDeletedWithStack: true },
    });
  });

  test("an orphan's rule that references an in-stack security group has a finding only without the opt-in", () => {
    const context = {
      securityGroups: [master, own],
      rules: [createRule('a', master, own)],
      stackResources: [OWN],
      scope: VPC_SCOPE,
    };

    expect(Object.keys(getFindingsById({ ...context, optIns }))).toEqual(['sg-01']);
    expect(getFindingsById(context).a).toMatchObject({
      disposition: 'skip',
      blockedResourceIds: [SECURITY_GROUP_ID],
      optIn: 'SERVICE_SECURITY_GROUPS',
    });
  });

  test.each([
    ["somebody else's group", [], false],
    ['a security group that is pending deletion', [['EC2::SecurityGroup', users.id]], true],
    ['a security group that the stack failed to delete', [['EC2::SecurityGroup', users.id, 'failed']], false],
    ['a stack that has yet to delete a rule with no id', [['EC2::SecurityGroupEgress', 'ToWeb']], true],
    ['a stack that has yet to delete that rule', [['EC2::SecurityGroupIngress', 'sgr-0a']], true],
    ['a stack that has yet to delete another rule', [['EC2::SecurityGroupIngress', 'sgr-0f']], false],
  ])(
    'a rule is deleted with the stack only if it may be pending deletion: a rule of %s',
    (_, stackResources, isDeletedWithStack) => {
      const found = getFindingsById({
        optIns,
        securityGroups: [users, own],
        rules: [createRule('sgr-0a', users, own), createRule('self', own, own)],
        stackResources,
      });

      expect(found).toEqual({
        'sgr-0a': expect.objectContaining({
          disposition: 'skip',
          isDeletedWithStack,
          owner: { service: 'unknown', id: users.id },
        }),
      });
    },
  );
});

describe('SERVICE_INTERFACES', () => {
  const createGlueEni = (fields) => createEni({ description: 'Attached to Glue using role: x', ...fields });

  test.each([
    'RDSNetworkInterface',
    'DMSNetworkInterface',
    'Attached to Glue using role: x',
    'Amazon MQ network interface for broker b-0a',
    'QuickSightarn:aws',
  ])('deletes a detached %s after 3 minutes, and otherwise names the option', (description) => {
    const eni = createEni({ description, requesterManaged: true });

    expect(getEniFinding(eni, { optIns }).approvedMutation).toEqual({
      mutation: { action: 'delete-interface', id: 'eni-01' },
      gracePeriodMs: 180_000,
    });
    expect(getEniFinding(eni, { optIns: getOptInsExcept('SERVICE_INTERFACES') })).toMatchObject({
      disposition: 'skip',
      optIn: 'SERVICE_INTERFACES',
      commands: ['ec2 delete-network-interface --network-interface-id eni-01'],
    });
  });

  test.each([
    ['that is attached', createManagedEni('RDSNetworkInterface'), {}],
    ['that blocks only a security group', createGlueEni(), { scope: ONLY_GROUP }],
    ['of another account', createGlueEni(OTHER_ACCOUNT), {}],
    ['of a job that the stack has yet to delete', createGlueEni(), { stackResources: [['Glue::Job', 'etl']] }],
    ['of a job that the stack retains', createGlueEni(), { stackResources: [['Glue::Job', 'etl', 'retained']] }],
    ['of a job that the stack failed to delete', createGlueEni(), { stackResources: [['Glue::Job', 'etl', 'failed']] }],
    [
      'where the stack has deleted one job and retains another',
      createGlueEni(),
      {
        stackResources: [
          ['Glue::Job', 'old', 'deleted'],
          ['Glue::Job', 'etl', 'retained'],
        ],
      },
    ],
    ['that another stack declares', createGlueEni({ tags: { 'aws:cloudformation:stack-id': 'arn' } }), {}],
    ['that a service manages', createGlueEni({ operator: 'glue.amazonaws.com' }), {}],
    ['known only by its requester', createEni({ requesterId: 'amazon-rds' }), {}],
    ['with a name of its own', createEni({ description: 'RDSNetworkInterface spare, keep' }), {}],
    ['of a service not known to leave any', createEni({ description: 'ELB shop' }), {}],
    ['that is a trunk', createGlueEni({ type: 'trunk' }), {}],
    ['that is unrecognized', createEni(), {}],
  ])('skips an ENI %s', (_, eni, context) => {
    const { disposition, approvedMutation, optIn } = getEniFinding(eni, { optIns, ...context });

    expect({ disposition, approvedMutation, optIn }).toEqual({ disposition: 'skip' });
  });
});
