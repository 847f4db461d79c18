import {
  createDrainingEni,
  createFunction,
  createManagedEni,
  createEni,
  createOrphanEni,
  AWS_ATTACHMENT,
  LEGACY_LAMBDA_ATTACHMENT,
  createInstanceAttachment,
  SECURITY_GROUP_ID,
  START_TIME,
  SUBNET_ID,
} from '../../support/fake-account.ts';
import { getEniFinding } from '../../support/findings.ts';

const SKIPPED = { disposition: 'skip' };
const expectSkipped = (finding, fields = {}) => {
  expect(finding).toMatchObject({ ...SKIPPED, ...fields });
  expect(finding.approvedMutation).toBeUndefined();
};

describe('a Lambda ENI', () => {
  test('that is detached, and that no function uses, is deleted', () => {
    expect(getEniFinding(createOrphanEni())).toMatchObject({
      disposition: 'delete',
      blockedResourceIds: [SUBNET_ID, SECURITY_GROUP_ID],
      approvedMutation: { mutation: { action: 'delete-interface', id: 'eni-01' }, gracePeriodMs: 120_000 },
    });
  });

  test.each([
    ['ela-attach', AWS_ATTACHMENT],
    ['ela-attach, whoever owns that', { ...AWS_ATTACHMENT, ownerId: 'aws-lambda' }],
    ['eni-attach of another owner', { ...LEGACY_LAMBDA_ATTACHMENT, ownerId: 'amazon-aws' }],
    ['an attachment that is being undone', { ...LEGACY_LAMBDA_ATTACHMENT, status: 'detaching' }],
    ['nothing that shows', undefined],
  ])('that is attached through %s gets the disposition wait and no mutation', (_, attachment) => {
    const finding = getEniFinding(createOrphanEni({ status: 'in-use', attachment }));

    expect(finding).toMatchObject({ disposition: 'wait', remediations: [] });
    expect(finding.approvedMutation).toBeUndefined();
  });

  test.each([createOrphanEni(), createDrainingEni(), createOrphanEni({ attachment: LEGACY_LAMBDA_ATTACHMENT })])(
    'that only a published version uses is skipped (%#)',
    (eni) => {
      expectSkipped(getEniFinding(eni, { functions: [createFunction({ version: '7' })] }), {
        owner: { service: 'lambda', id: 'reports:7' },
        commands: ['lambda delete-function --function-name reports --qualifier 7'],
      });
    },
  );

  test.each([
    [
      'the same security groups in another order',
      { securityGroupIds: ['sg-0b', SECURITY_GROUP_ID], subnetIds: ['subnet-0b', SUBNET_ID] },
      'skip',
    ],
    ['a duplicate security group', { securityGroupIds: [SECURITY_GROUP_ID, 'sg-0b', SECURITY_GROUP_ID] }, 'skip'],
    ['fewer security groups', { securityGroupIds: [SECURITY_GROUP_ID] }, 'delete'],
    ['more security groups', { securityGroupIds: [SECURITY_GROUP_ID, 'sg-0b', 'sg-0c'] }, 'delete'],
    ['another subnet', { securityGroupIds: [SECURITY_GROUP_ID, 'sg-0b'], subnetIds: ['subnet-0b'] }, 'delete'],
  ])('is skipped only if a function has the same placement: %s', (_, network, disposition) => {
    expect(
      getEniFinding(createOrphanEni({ securityGroupIds: [SECURITY_GROUP_ID, 'sg-0b'] }), {
        functions: [createFunction(network)],
      }).disposition,
    ).toBe(disposition);
  });

  test('that is shared gets a remediation for each external consumer, and none for an in-stack function', () => {
    const functions = [{ name: 'own' }, { version: '3' }, {}, { name: 'audit', version: '1' }].map(createFunction);

    const finding = getEniFinding(createDrainingEni(), { functions, stackResources: [['Lambda::Function', 'own']] });

    expect(finding.isDeletedWithStack).toBeFalsy();
    expect(finding.commands).toEqual([
      'lambda update-function-configuration --function-name reports --vpc-config SubnetIds=[],SecurityGroupIds=[],Ipv6AllowedForDualStack=false',
      'lambda delete-function --function-name reports --qualifier 3',
      'lambda delete-function --function-name audit --qualifier 1',
      'lambda delete-function --function-name reports',
    ]);
  });

  test.each([
    ['retained', 'which this stack retains'],
    ['failed', 'which this stack failed to delete'],
    ['deleted', 'which exists outside this stack'],
    ['to-delete', 'which is deleted with this stack'],
  ])('whose function is %s in the stack is skipped, with that state in the summary', (state, words) => {
    const context = { functions: [createFunction()], stackResources: [['Lambda::Function', 'reports', state]] };

    expectSkipped(getEniFinding(createOrphanEni(), context), { summary: `Lambda function reports, ${words}` });
  });

  test.each([
    ['when the functions could not be listed', createOrphanEni(), { functions: null }],
    ['in another account', createOrphanEni({ accountId: '444455556666' }), {}],
    ['that is known by its type alone', createEni({ type: 'lambda' }), {}],
    ['that only mentions Lambda', createEni({ description: 'Not an AWS Lambda VPC ENI' }), {}],
    [
      "that is really an instance's",
      createOrphanEni({ attachment: { ...createInstanceAttachment('i-0a'), ownerId: 'aws-lambda' } }),
      {},
    ],
    ["that is really a pod's", createOrphanEni({ type: 'branch' }), {}],
    ["that is really a node's trunk", createOrphanEni({ type: 'trunk' }), {}],
    [
      "that is really the stack's own",
      createOrphanEni(),
      { stackResources: [['EC2::NetworkInterface', 'eni-01', 'retained']] },
    ],
  ])('%s is skipped', (_, eni, context) => {
    expectSkipped(getEniFinding(eni, context));
  });

  test('outside the scope is evaluated only with includeUnattributedEnis, which adds no other type of ENI', () => {
    const elsewhere = { subnetId: 'subnet-0b', securityGroupIds: ['sg-0b'] };
    const scope = { includeUnattributedEnis: true };

    expect(getEniFinding(createOrphanEni(elsewhere))).toBeUndefined();
    expect(getEniFinding(createOrphanEni(elsewhere), { scope })).toMatchObject({
      disposition: 'delete',
      blockedResourceIds: [],
    });
    expect(getEniFinding(createEni({ ...elsewhere, description: 'aws-K8S-i-0a' }), { scope })).toBeUndefined();
  });
});

describe('an EKS CNI ENI', () => {
  const [CREATED, NODE] = ['node.k8s.amazonaws.com/createdAt', 'node.k8s.amazonaws.com/instance_id'];
  const createCniEni = (fields) => createEni({ description: 'aws-K8S-i-0a', ...fields });
  const buildCreatedAtTag = (secondsAgo) => ({
    tags: { [CREATED]: new Date(START_TIME - secondsAgo * 1000).toISOString() },
  });

  test.each([
    ['whose node EC2 no longer returns', createCniEni(), {}, 'delete'],
    ['whose node is terminated', createCniEni(buildCreatedAtTag(300)), { 'i-0a': 'terminated' }, 'delete'],
    ['made under 5 minutes ago', createCniEni(buildCreatedAtTag(299)), {}, 'wait'],
    ['made by a clock that is a little ahead', createCniEni(buildCreatedAtTag(-60)), {}, 'wait'],
    ['whose node is shutting down', createCniEni(), { 'i-0a': 'shutting-down' }, 'wait'],
    [
      'attached to a node that is shutting down',
      createCniEni({ attachment: createInstanceAttachment('i-0a') }),
      { 'i-0a': 'shutting-down' },
      'wait',
    ],
    ['whose node is running', createCniEni(), { 'i-0a': 'running' }, 'skip'],
    ['whose node is stopped', createCniEni(), { 'i-0a': 'stopped' }, 'skip'],
    [
      'whose tag names a node that is running',
      createCniEni({ tags: { [NODE]: 'i-0b' } }),
      { 'i-0b': 'running' },
      'skip',
    ],
    ['whose node could not be looked up', createCniEni(), null, 'skip'],
    ['that is attached', createCniEni({ attachment: createInstanceAttachment('i-0a') }), {}, 'skip'],
    ['whose creation time is no time', createCniEni({ tags: { [CREATED]: 'soon' } }), {}, 'skip'],
    ['made in the future', createCniEni(buildCreatedAtTag(-3600)), {}, 'skip'],
    ['of another account', createCniEni({ accountId: '444455556666' }), {}, 'skip'],
    ['that is a branch', createCniEni({ type: 'branch' }), {}, 'skip'],
  ])(
    'is deleted only if it is detached, 5 minutes old and its node is terminated: an ENI %s',
    (_, eni, instanceStates, disposition) => {
      const finding = getEniFinding(eni, { instanceStates });

      expect(finding).toMatchObject({ disposition, owner: { service: 'eks' } });
      expect(finding.approvedMutation?.mutation).toEqual(
        disposition === 'delete' ? { action: 'delete-interface', id: 'eni-01' } : undefined,
      );
    },
  );

  test("is deleted while the stack's node group is pending deletion", () => {
    expect(getEniFinding(createCniEni(), { stackResources: [['EKS::Nodegroup', 'nodes']] })).toMatchObject({
      disposition: 'delete',
      isDeletedWithStack: false,
    });
  });

  test("is not confused with a NAT gateway's detached ENI, which is skipped", () => {
    expectSkipped(getEniFinding(createEni({ description: 'Interface for NAT Gateway nat-0a' })), {
      commands: ['ec2 delete-network-interface --network-interface-id eni-01'],
    });
  });
});

describe("the stack's own resources", () => {
  const nat = createManagedEni('Interface for NAT Gateway nat-0a');
  const BALANCER = 'arn:aws:elasticloadbalancing:eu-west-1:111122223333:loadbalancer/app/shop/0a';

  test.each([
    ['its NAT gateway', nat, ['EC2::NatGateway', 'nat-0a'], true],
    [
      'a NAT gateway with no id to tell by',
      createManagedEni('', { type: 'nat_gateway' }),
      ['EC2::NatGateway', 'nat-0a'],
      true,
    ],
    ["somebody else's NAT gateway", nat, ['EC2::NatGateway', 'nat-0b'], false],
    ['a NAT gateway that failed to delete', nat, ['EC2::NatGateway', 'nat-0a', 'failed'], false],
    ['a NAT gateway that it retains', nat, ['EC2::NatGateway', 'nat-0a', 'retained'], false],
    ['a database, while it has one', createManagedEni('RDSNetworkInterface'), ['RDS::DBInstance', 'db'], true],
    [
      'a database, after its own is deleted',
      createManagedEni('RDSNetworkInterface'),
      ['RDS::DBInstance', 'db', 'deleted'],
      false,
    ],
    [
      'its load balancer',
      createManagedEni('ELB app/shop/0a'),
      ['ElasticLoadBalancingV2::LoadBalancer', BALANCER],
      true,
    ],
    [
      'an instance, while it has a fleet',
      createEni({ attachment: createInstanceAttachment('i-0a') }),
      ['AutoScaling::AutoScalingGroup', 'g'],
      true,
    ],
    ['an in-stack ENI', createEni(), ['EC2::NetworkInterface', 'eni-01'], true],
    ['a retained in-stack ENI', createEni(), ['EC2::NetworkInterface', 'eni-01', 'retained'], false],
    [
      "another account's database",
      createManagedEni('RDSNetworkInterface', { accountId: '444455556666' }),
      ['RDS::DBInstance', 'db'],
      false,
    ],
  ])(
    'a skipped ENI is deleted with the stack only if its owner is pending deletion: %s',
    (_, eni, resource, isDeletedWithStack) => {
      expectSkipped(getEniFinding(eni, { stackResources: [resource] }), { isDeletedWithStack });
    },
  );

  test("a deleted load balancer's attached ENI gets the disposition wait and no remediation", () => {
    const eni = createManagedEni('ELB app/shop/0a');
    const waiting = {
      disposition: 'wait',
      remediations: [],
      summary: 'load balancer app/shop/0a, which is already deleted',
    };

    expect(
      getEniFinding(eni, { stackResources: [['ElasticLoadBalancingV2::LoadBalancer', BALANCER, 'deleted']] }),
    ).toMatchObject(waiting);
    expect(getEniFinding(eni, { deletedOwnerIds: new Set(['app/shop/0a']) })).toMatchObject(waiting);
  });

  test("a deleted load balancer's detached ENI is skipped, with a command that deletes only the ENI", () => {
    const eni = createEni({ description: 'ELB app/shop/0a', requesterManaged: true });

    expectSkipped(getEniFinding(eni, { deletedOwnerIds: new Set(['app/shop/0a']) }), {
      advice: 'AWS should delete it automatically, after a few minutes.',
      commands: ['ec2 delete-network-interface --network-interface-id eni-01'],
    });
  });
});

test('an attached ENI is skipped when instance states cannot be read', () => {
  const attached = [
    createEni({ attachment: createInstanceAttachment('i-0a') }),
    createEni({ description: 'aws-k8s-branch-eni', status: 'in-use' }),
  ];

  for (const eni of attached) expectSkipped(getEniFinding(eni, { instanceStates: null }));
  expectSkipped(getEniFinding(attached[1]));
});

test('a pre-2019 ENI gets manual commands that detach and delete it', () => {
  expect(getEniFinding(createOrphanEni({ attachment: LEGACY_LAMBDA_ATTACHMENT })).commands).toEqual([
    'ec2 detach-network-interface --attachment-id eni-attach-01 --force',
    'ec2 delete-network-interface --network-interface-id eni-01',
  ]);
});

test('an owner ID that is not shell-safe is omitted from the summary and the owner', () => {
  expect(getEniFinding(createManagedEni('ELB --force'))).toMatchObject({
    summary: 'a Classic Load Balancer',
    owner: { id: undefined },
  });
});
