// The live state of a resource takes precedence over what CloudFormation recorded, and every failure gets a next step.
import { addEndpoint, addInstance, addManagedEni, addNatGateway } from '../../../testing/account/owners.ts';
import { addGuardDuty } from '../../../testing/account/orphans.ts';
import { createAccountTest, denyAction, getCommands, testInAccount } from '../support/account.ts';
import { addStack, buildStackArn, createFailedState, createResource, IN_USE } from '../support/stacks.ts';

const NLB_ID = 'net/orders/0123456789abcdef';
const NLB_ARN = `arn:aws:elasticloadbalancing:us-east-1:111122223333:loadbalancer/${NLB_ID}`;
const ROLE_ARN = 'arn:aws:iam::111122223333:role/deployer';

const getNextCommands = ({ next }) => next.map(({ argv }) => argv.slice(1, -2).join(' '));
const explainError = ({ json }, text) => json(['explain', '--error', text]);

describe('an internet gateway that cannot be detached', () => {
  const formatError = (vpcId) => `Network ${vpcId} has some mapped public address(es). Please unmap those.`;
  function addWorkloads({ network, placement }) {
    const [automatic, elastic] = [1, 2, 3].map(() => addInstance(network, placement).enis[0]);
    automatic.Association = { PublicIp: '203.0.113.1' };
    elastic.Association = { PublicIp: '203.0.113.2', AssociationId: 'eipassoc-0a' };
    return [
      `ec2 modify-network-interface-attribute --network-interface-id ${automatic.NetworkInterfaceId} --no-associate-public-ip-address`,
      'ec2 disassociate-address --association-id eipassoc-0a',
    ];
  }

  testInAccount('--error prints commands only for the public addresses', async (account) => {
    const expected = addWorkloads(account);

    const report = await explainError(account, formatError(account.vpcId));

    expect([report.code, getCommands(report)]).toEqual([3, expected]);
  });

  testInAccount('--error exits 0 if no public address is left, and 1 if the VPC is deleted', async (account) => {
    addInstance(account.network, account.placement);

    expect((await explainError(account, formatError(account.vpcId))).code).toBe(0);
    expect((await explainError(account, formatError('vpc-0123abcd'))).code).toBe(1);
  });

  test.each([(vpcId) => `IGW|${vpcId}`, () => 'app-Attac-1A2B'])(
    'retaining the attachment is the first command if the VPC is not in the stack (%#)',
    createAccountTest(async (account, buildPhysicalId) => {
      const alternatives = addWorkloads(account);
      const state = createFailedState(formatError(account.vpcId));
      addStack(account, 'app', 'DELETE_FAILED', [
        createResource('Link', 'EC2::VPCGatewayAttachment', buildPhysicalId(account.vpcId), state),
      ]);

      const report = await account.json('explain app');

      expect(getCommands(report)).toEqual([
        'cloudformation delete-stack --stack-name app --retain-resources Link',
        ...alternatives,
      ]);
      expect(getCommands(await explainError(account, `app failed: ${state.reason}`))).toEqual(getCommands(report));
      expect(report.findings.map(({ fix }) => fix.alternative)).toEqual([undefined, true, true]);
    }),
  );
});

describe('an owner that CloudFormation recorded as deleted', () => {
  const OWNERS = {
    'EC2::VPCEndpoint': ({ network, vpcId, subnetId }) =>
      addEndpoint(network, { VpcId: vpcId, ServiceName: 'sqs', SubnetIds: [subnetId] }).VpcEndpointId,
    'EC2::NatGateway': ({ network, subnetId }) => addNatGateway(network, subnetId, { isPublic: false }).NatGatewayId,
    'EC2::Instance': ({ network, subnetId }) => addInstance(network, { subnetId }).InstanceId,
    'ElasticLoadBalancingV2::LoadBalancer'({ network, subnetId, stubbedResponses }) {
      addManagedEni(network, { subnetId }, { Description: `ELB ${NLB_ID}` });
      stubbedResponses.DescribeLoadBalancers = { LoadBalancers: [{ LoadBalancerArn: NLB_ARN }] };
      return NLB_ARN;
    },
    'EFS::MountTarget'({ network, subnetId }) {
      addManagedEni(network, { subnetId }, { Description: 'EFS mount target for fs-0a (fsmt-0b)' });
      return 'fsmt-0b';
    },
  };
  const addFailedStack = (account, type, id, since) =>
    addStack(account, 'app', 'DELETE_FAILED', [
      createResource('Zone', 'EC2::Subnet', account.subnetId, IN_USE),
      createResource('Owner', type, id, { status: 'DELETE_COMPLETE', since }),
    ]);

  test.each([
    ['EC2::VPCEndpoint', 2, 'leave'],
    ['EC2::NatGateway', 2, 'leave'],
    ['EC2::Instance', 2, 'leave'],
    ['ElasticLoadBalancingV2::LoadBalancer', 2, 'leave'],
    ['EFS::MountTarget', 2, 'wait'],
    ['EFS::MountTarget', 30, 'leave'],
  ])(
    '%s, recorded %d minutes ago and still attached, has the verdict %s',
    createAccountTest(async (account, type, since, verdict) => {
      addFailedStack(account, type, OWNERS[type](account), since);

      const report = await account.json('explain app');

      expect(report.findings).toMatchObject([{ verdict }]);
      expect(/delete-(?!stack)|terminate-/.test(getCommands(report).join())).toBe(verdict === 'leave');
    }),
  );

  testInAccount('a NAT gateway that is deleting is waited for, even outside the stack', async (account) => {
    addNatGateway(account.network, account.subnetId, { isPublic: false }).State = 'deleting';

    expect(await account.json(`explain --subnet ${account.subnetId}`)).toMatchObject({ code: 4 });
  });
});

test.each([
  ['EC2::VPC', 'vpc-0f'],
  ['EC2::Subnet', 'subnet-0f'],
  ['EC2::SecurityGroup', 'sg-0f'],
  ['EC2::RouteTable', 'rtb-0f'],
  ['EC2::InternetGateway', 'igw-0f'],
  ['EC2::NatGateway', 'nat-0f'],
  ['EC2::Instance', 'i-0f'],
  ['EC2::NetworkInterface', 'eni-0f'],
  ['ElasticLoadBalancingV2::LoadBalancer', NLB_ARN],
])(
  'a failed %s that no longer exists needs only a retry',
  createAccountTest(async (account, type, id) => {
    addStack(account, 'app', 'DELETE_FAILED', [createResource('It', type, id, IN_USE)]);

    const report = await account.json('explain app');

    expect(report).toMatchObject({ code: 4, findings: [{ reason: expect.stringContaining('no longer exists') }] });
    expect(getNextCommands(report)).toEqual(['sweep --stack app --retry-delete']);
  }),
);

testInAccount('a failed route table is not assumed to be deleted if it cannot be read', async (account) => {
  addStack(account, 'app', 'DELETE_FAILED', [createResource('It', 'EC2::RouteTable', 'rtb-0f', IN_USE)]);
  denyAction(account.sim, 'DescribeRouteTables');

  expect((await account.json('explain app')).code).toBe(3);
});

describe('a load balancer behind an endpoint service', () => {
  function addService({ network, subnetId, stubbedResponses }, NetworkLoadBalancerArns = [NLB_ARN]) {
    addManagedEni(network, { subnetId }, { Description: `ELB ${NLB_ID}` });
    Object.assign(stubbedResponses, {
      DescribeLoadBalancers: { LoadBalancers: [{ LoadBalancerArn: NLB_ARN }] },
      DescribeVpcEndpointServiceConfigurations: {
        ServiceConfigurations: [{ ServiceId: 'vpce-svc-0123abcd', NetworkLoadBalancerArns }],
      },
      DescribeVpcEndpointConnections: {
        VpcEndpointConnections: [
          { VpcEndpointId: 'vpce-0a', VpcEndpointState: 'available' },
          { VpcEndpointId: 'vpce-0b', VpcEndpointState: 'rejected' },
        ],
      },
    });
  }
  const getChanges = (report) => getCommands(report).filter((command) => !/ (get|describe)-/.test(command));
  const DELETE_SERVICE = [
    'ec2 reject-vpc-endpoint-connections --service-id vpce-svc-0123abcd --vpc-endpoint-ids vpce-0a',
    'ec2 delete-vpc-endpoint-service-configurations --service-ids vpce-svc-0123abcd',
  ];

  test.each([`Load balancer '${NLB_ARN}' cannot be deleted`, 'Service vpce-svc-0123abcd has active connections'])(
    'is deleted after the service and its connections, for the error %j',
    createAccountTest(async (account, text) => {
      addService(account);

      expect(getChanges(await explainError(account, text))).toEqual([
        ...DELETE_SERVICE,
        `elbv2 delete-load-balancer --load-balancer-arn ${NLB_ARN}`,
      ]);
    }),
  );

  testInAccount('is only removed from a service that has another load balancer', async (account) => {
    addService(account, [NLB_ARN, NLB_ARN.replace('orders', 'other')]);

    expect(getChanges(await account.json(`explain --subnet ${account.subnetId}`))[0]).toBe(
      `ec2 modify-vpc-endpoint-service-configuration --service-id vpce-svc-0123abcd --remove-network-load-balancer-arns ${NLB_ARN}`,
    );
  });

  testInAccount("is explained by the service if it is the stack's own and failed to delete", async (account) => {
    addService(account);
    const state = createFailedState('It is currently associated with another service');
    addStack(account, 'app', 'DELETE_FAILED', [
      createResource('Lb', 'ElasticLoadBalancingV2::LoadBalancer', NLB_ARN, state),
    ]);

    expect(getChanges(await account.json('explain app')).slice(0, 2)).toEqual(DELETE_SERVICE);
  });
});

describe('--error with only a gateway or an endpoint', () => {
  test.each([
    ['delete-nat-gateway', ({ network, subnetId }) => addNatGateway(network, subnetId).NatGatewayId],
    [
      'delete-vpc-endpoints',
      ({ network, vpcId, subnetId }) =>
        addEndpoint(network, { VpcId: vpcId, ServiceName: 'sqs', SubnetIds: [subnetId] }).VpcEndpointId,
    ],
    [
      'delete-vpc-endpoints',
      ({ network, vpcId }) => addEndpoint(network, { VpcId: vpcId, ServiceName: 's3' }).VpcEndpointId,
    ],
    [
      'detach-internet-gateway',
      ({ vpcId, stubbedResponses }) => {
        const gateway = { InternetGatewayId: 'igw-0123abcd', Attachments: [{ VpcId: vpcId }] };
        stubbedResponses.DescribeInternetGateways = { InternetGateways: [gateway] };
        return gateway.InternetGatewayId;
      },
    ],
  ])(
    'prints %s for it, and nothing about the rest of the VPC (%#)',
    createAccountTest(async (account, operation, addOwner) => {
      addInstance(account.network, account.placement);
      const id = addOwner(account);

      const report = await explainError(account, `The resource '${id}' cannot be deleted.`);

      expect(report.findings).toMatchObject([{ owner: { id } }]);
      expect(getCommands(report).join()).toContain(operation);
    }),
  );

  testInAccount('exits 1 if it no longer exists, and names --stack if the text has no ID', async (account) => {
    expect(await explainError(account, 'nat-0123abcd is in use')).toMatchObject({
      code: 1,
      error: expect.stringContaining('may already be deleted'),
    });
    expect(await explainError(account, 'DELETE_FAILED Table')).toMatchObject({
      code: 2,
      error: expect.stringContaining('--stack'),
    });
  });
});

testInAccount(
  'an abandoned nested stack has its own failures and explain command, until it is deleted',
  async (account) => {
    const updates = [
      [
        createResource(
          'Net',
          'CloudFormation::Stack',
          buildStackArn('app-net'),
          createFailedState('Embedded stack failed'),
        ),
      ],
    ];
    const parent = addStack(account, 'app', 'UPDATE_ROLLBACK_COMPLETE', [], { updates });
    const nested = addStack(
      account,
      'app-net',
      'DELETE_FAILED',
      [createResource('Files', 'S3::Bucket', 'files', createFailedState('not empty'))],
      { parent },
    );

    const report = await account.json('explain app');
    nested.status = 'DELETE_COMPLETE';

    expect(report.findings[0].reason).toMatch(/Files.*not empty/);
    expect(getCommands(report)).toEqual(['explain --stack app-net']);
    expect((await account.json('explain app')).findings).toEqual([]);
  },
);

test.each([
  [
    ROLE_ARN,
    'You are not authorized to perform this operation.',
    /role\/deployer lacks a permission for AWS::SQS::Queue.*--role-arn/,
  ],
  [
    undefined,
    'User: arn:aws:iam::111122223333:user/ci is not authorized to perform: sqs:DeleteQueue',
    /caller \S+user\/ci lacks the permission sqs:DeleteQueue/,
  ],
  [ROLE_ARN, 'AccessDenied with an explicit deny in a service control policy', /Change the service control policy/],
])(
  'a permission failure names the principal and what to change (%#)',
  createAccountTest(async (account, roleArn, reason, expected) => {
    addStack(
      account,
      'app',
      'DELETE_FAILED',
      [createResource('Jobs', 'SQS::Queue', 'jobs', createFailedState(reason))],
      { roleArn },
    );

    expect((await account.json('explain app')).findings[0].reason).toMatch(expected);
  }),
);

testInAccount("an ECS task's lookup uses the cluster that the stack names", async (account) => {
  addManagedEni(account.network, account.placement, {
    Description: 'arn:aws:ecs:us-east-1:111122223333:attachment/0a',
  });
  addStack(account, 'app', 'DELETE_FAILED', [
    createResource('Zone', 'EC2::Subnet', account.subnetId, IN_USE),
    createResource('Cluster', 'ECS::Cluster', 'main'),
  ]);

  expect(getCommands(await account.json('explain app'))[0]).toBe('ecs list-tasks --cluster main');
});

testInAccount('the next command has --also, unless sweep would reject it for a healthy stack', async (account) => {
  addGuardDuty(account.network, account.vpcId, [account.subnetId]);
  const resources = [createResource('Zone', 'EC2::Subnet', account.subnetId, IN_USE)];
  addStack(account, 'failed', 'DELETE_FAILED', resources);
  addStack(account, 'healthy', 'CREATE_COMPLETE', [createResource('Zone', 'EC2::Subnet', account.subnetId)]);

  expect(getNextCommands(await account.json('explain failed'))[0]).toBe(
    'sweep --stack failed --also guardduty --wait 30m --retry-delete',
  );
  expect(getNextCommands(await account.json('explain healthy'))).toEqual([]);
});
