// A stack that is stuck for a reason outside its network is never reported as unblocked.
import { addInstance, addManagedEni } from '../../../testing/account/owners.ts';
import { getCommands, denyAction, createAccountTest, testInAccount } from '../support/account.ts';
import {
  addStack,
  buildStackArn,
  createDeletingState,
  createFailedState,
  IN_USE,
  createResource,
  RETAINED,
  UNUSABLE_ROLE_REASON,
} from '../support/stacks.ts';

const getFindingIds = ({ findings }) => findings.map(({ id }) => id);
const addImporter = (account, name, exported) =>
  addStack(account, name, 'CREATE_COMPLETE', [], { imports: [exported] });
const IN_VPC = { Properties: { VpcConfig: { SubnetIds: ['subnet-0a'] } } };
const createParameter = () => createResource('Setting', 'SSM::Parameter', '/setting');

testInAccount(
  "reports every importer of an export, nested stacks' exports included, except importers in the same tree",
  async (account) => {
    const child = createResource('Child', 'CloudFormation::Stack', buildStackArn('net-child'));
    const parent = addStack(account, 'net', 'CREATE_COMPLETE', [child], {
      exports: ['net:vpc', 'unused', 'inner'],
    });
    addStack(account, 'net-child', 'CREATE_COMPLETE', [createParameter()], {
      parent,
      exports: ['zone'],
      imports: ['inner'],
    });
    for (const name of ['web', 'jobs']) addImporter(account, name, 'net:vpc');
    addImporter(account, 'mail', 'zone');

    expect(await account.json('explain --stack net')).toMatchObject({
      code: 3,
      findings: [
        { id: 'net:vpc', type: 'export', reason: expect.stringContaining('imported by stacks web, jobs') },
        { id: 'zone', reason: expect.stringContaining('imported by stack mail') },
      ],
    });
  },
);

testInAccount('ignores a status reason about a deleted importer, unless ListImports is denied', async (account) => {
  const statusReason = 'Cannot delete export zone as it is in use by mail.';
  addStack(account, 'net', 'CREATE_COMPLETE', [createParameter()], { statusReason, exports: ['zone'] });

  expect((await account.json('explain --stack net')).code).toBe(0);
  denyAction(account.sim, 'ListImports');
  expect((await account.json('explain --stack net')).code).toBe(1);
});

testInAccount(
  'reports abandoned resources after their blockers, unless they are or may be deleted',
  async (account) => {
    const { network, placement, subnetId, groupId, json } = account;
    const { InstanceId } = addInstance(network, { subnetId });
    const earlier = [
      createResource('OldGroup', 'EC2::SecurityGroup', placement.groupIds[0], IN_USE),
      createResource('OldFiles', 'S3::Bucket', 'old-files', createFailedState('not empty')),
    ];
    const latest = [
      createResource('Zone', 'EC2::Subnet', subnetId, IN_USE),
      createResource('GoneSince', 'EC2::Subnet', 'subnet-0f', IN_USE),
      createResource('Files', 'S3::Bucket', 'files', createFailedState('not empty')),
      createResource('Retried', 'SQS::Queue', 'jobs', createFailedState('throttled')),
      createResource('Retried', 'SQS::Queue', 'jobs', { status: 'DELETE_COMPLETE' }),
    ];
    addStack(account, 'net', 'UPDATE_COMPLETE', [createParameter()], { updates: [earlier, latest] });

    const report = await json('explain --stack net');

    expect(getFindingIds(report).slice(1)).toEqual([groupId, subnetId, 'files']);
    expect(getCommands(report)).toEqual([
      `ec2 terminate-instances --instance-ids ${InstanceId}`,
      `ec2 delete-security-group --group-id ${groupId}`,
      `ec2 delete-subnet --subnet-id ${subnetId}`,
    ]);
  },
);

testInAccount(
  'limits the scope of an update cleanup to the resources that CloudFormation has started to delete',
  async (account) => {
    const { network, vpcId, subnetId, json } = account;
    const [droppedId, replacedId, retainedId] = [1, 2, 3].map(() => network.addSubnet(vpcId).SubnetId);
    const [inDropped, inReplaced] = [droppedId, replacedId, retainedId, subnetId].map((id) =>
      addInstance(network, { subnetId: id }),
    );
    const resources = [
      createResource('Vpc', 'EC2::VPC', vpcId),
      createResource('Replaced', 'EC2::Subnet', subnetId),
      createResource('Kept', 'EC2::Subnet', 'subnet-0f', { declared: { UpdateReplacePolicy: 'Retain' } }),
    ];
    const replacing = { status: 'UPDATE_IN_PROGRESS' };
    addStack(account, 'net', 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS', resources, {
      dropped: [createResource('Dropped', 'EC2::Subnet', droppedId, createDeletingState(15))],
      updates: [
        [
          createResource('Replaced', 'EC2::Subnet', replacedId, replacing),
          createResource('Kept', 'EC2::Subnet', retainedId, replacing),
          createResource('Replaced', 'EC2::Subnet', replacedId, createDeletingState(1)),
        ],
      ],
      exports: ['vpc'],
    });
    addImporter(account, 'web', 'vpc');

    const { findings } = await json('explain --stack net');

    expect(findings.map(({ owner }) => owner.id)).toEqual([inDropped.InstanceId, inReplaced.InstanceId]);
  },
);

test.each([
  ['a subnet that the role may not delete', 'EC2::Subnet', 'You are not authorized to perform this operation'],
  ['a subnet whose blocker is deleted', 'EC2::Subnet', 'It has dependencies and cannot be deleted.'],
  ['a gateway attachment', 'EC2::VPCGatewayAttachment', 'Internal failure'],
  ['a volume attachment', 'EC2::VolumeAttachment', 'Internal failure'],
  ['a nested stack with no failure inside', 'CloudFormation::Stack', 'Role is invalid'],
  ['the janitor', 'Custom::EniJanitor', 'Subnet is held by an instance'],
])("%s, which failed to delete, is reported with CloudFormation's reason", (_, type, reason) =>
  createAccountTest(async (account) => {
    const id = type === 'CloudFormation::Stack' ? addStack(account, 'inner', 'DELETE_FAILED', []).id : account.subnetId;
    addStack(account, 'net', 'DELETE_FAILED', [createResource('It', type, id, createFailedState(reason))]);

    expect(await account.json('explain --stack net')).toMatchObject({
      code: 3,
      findings: [{ id: 'It', reason: expect.stringContaining(reason) }],
    });
  })(),
);

testInAccount('omits a failure that an orphan explains, and reports one that it does not', async (account) => {
  const { hyperplane, placement, subnetId, groupId, json } = account;
  const orphanId = hyperplane.addOrphan(placement).NetworkInterfaceId;
  const resources = [
    createResource('Zone', 'EC2::Subnet', subnetId, IN_USE),
    createResource('Janitor', 'Custom::EniJanitor', 'j', createFailedState('Held')),
  ];
  addStack(account, 'held', 'DELETE_FAILED', resources);
  addStack(account, 'denied', 'DELETE_FAILED', [
    createResource('Group', 'EC2::SecurityGroup', groupId, createFailedState('Not authorized')),
  ]);

  expect(await json('explain --stack held')).toMatchObject({ code: 4, findings: [{ id: orphanId }] });
  expect(getFindingIds(await json('explain --stack denied'))).toEqual(['Group', orphanId]);
  expect(await json('sweep --stack held --yes')).toMatchObject({ code: 0, deleted: [orphanId] });
});

test.each([
  ['CloudFront::Distribution', 9, 0],
  ['CloudFront::Distribution', 11, 4],
  ['AutoScaling::AutoScalingGroup', 50, 3],
  ['Lambda::Function', 35, 4],
  ['EC2::Subnet', 12, 4],
  ['Custom::EniJanitorWatcher', 40, 4],
])('a %s that has been deleting for %d minutes, with no reason, exits %d', (type, minutes, code) =>
  createAccountTest(async (account) => {
    addStack(account, 'net', 'DELETE_IN_PROGRESS', [
      createResource('It', type, account.subnetId, { ...createDeletingState(minutes), declared: IN_VPC }),
    ]);

    const findings = code === 0 ? [] : [{ id: 'It', reason: expect.stringContaining(`${minutes} min`) }];
    expect(await account.json('explain --stack net')).toMatchObject({ code, findings });
  })(),
);

test.each([
  [
    'failed with no failed resource',
    'DELETE_FAILED',
    [],
    { statusReason: 'Role cannot be assumed' },
    3,
    'cannot be assumed',
  ],
  ['is idle', 'DELETE_IN_PROGRESS', [], {}, 4, 'nothing has changed for 60 min'],
  ['is protected', 'CREATE_COMPLETE', [], { terminationProtection: true }, 3, 'termination protection'],
  [
    'could not roll back',
    'UPDATE_ROLLBACK_FAILED',
    [{ status: 'UPDATE_FAILED', reason: 'No quota' }],
    {},
    3,
    'No quota',
  ],
  [
    'has not retried a failure yet',
    'DELETE_IN_PROGRESS',
    [{ ...createFailedState('not empty'), since: 90 }],
    { since: 1 },
    4,
    'try it again',
  ],
])('a stack that %s is not clear', (_, status, states, more, code, words) =>
  createAccountTest(async (account) => {
    addStack(
      account,
      'net',
      status,
      states.map((state) => createResource('It', 'S3::Bucket', 'files', state)),
      more,
    );

    const report = await account.json('explain --stack net');

    expect([report.code, report.findings[0].reason]).toEqual([code, expect.stringContaining(words)]);
  })(),
);

testInAccount('resolves a security group that is recorded by name to the one in the default VPC', async (account) => {
  const { network, json } = account;
  const [blocker] = [true, false].map((IsDefault) => {
    const { VpcId } = network.addVpc({ IsDefault });
    const groupIds = [network.addGroup(VpcId, { GroupName: 'net-Group-1' }).GroupId];
    return addInstance(network, { subnetId: network.addSubnet(VpcId).SubnetId, groupIds });
  });
  addStack(account, 'net', 'DELETE_FAILED', [createResource('Group', 'EC2::SecurityGroup', 'net-Group-1', IN_USE)]);

  expect((await json('explain --stack net')).findings).toMatchObject([{ owner: { id: blocker.InstanceId } }]);
});

testInAccount(
  'reports a retained database as the blocker, and retains the VPC and the janitor in the alternative',
  async (account) => {
    const { network, placement, vpcId, groupId, json, run } = account;
    addManagedEni(network, placement, { Description: 'RDSNetworkInterface' });
    const resources = [
      createResource('Vpc', 'EC2::VPC', vpcId),
      createResource('Zone', 'EC2::Subnet', account.subnetId, { status: 'DELETE_COMPLETE' }),
      createResource('Group', 'EC2::SecurityGroup', groupId, IN_USE),
      createResource('Orders', 'RDS::DBInstance', 'orders-1', RETAINED),
      createResource('Janitor', 'Custom::EniJanitor', 'eni-janitor'),
      createResource('Guard', 'Custom::EniJanitorGuard', 'guard'),
      createParameter(),
    ];
    const stack = addStack(account, 'net', 'DELETE_FAILED', resources, { since: 200 });

    const [report, { stdout }] = [await json('explain --stack net'), await run('explain --stack net')];
    stack.status = 'ROLLBACK_FAILED';

    const retain = 'cloudformation delete-stack --stack-name net --retain-resources Group Janitor Vpc';
    expect(report).toMatchObject({
      stack: { arn: stack.id, stuckMinutes: 200 },
      findings: [
        {
          reason: expect.stringContaining('Orders (orders-1), which this stack retains'),
          moreFixes: [{ alternative: true }],
        },
      ],
    });
    expect(getCommands(report).at(-1)).toBe(retain);
    expect(stdout).toContain(`\n${stack.id}\n`);
    expect(stdout).toMatch(new RegExp(`started 3 h 20 min ago[^]*\\$ aws ${retain}`));
    expect(getCommands(await json('explain --stack net'))).not.toContain(retain);
  },
);

testInAccount(
  'reports a slow nested stack until one of its resources is slow, and then that resource',
  async (account) => {
    const child = createResource('Child', 'CloudFormation::Stack', buildStackArn('net-child'), createDeletingState(45));
    const parent = addStack(account, 'net', 'DELETE_IN_PROGRESS', [child]);
    const database = createResource('Orders', 'RDS::DBInstance', 'orders', createDeletingState(3));
    addStack(account, 'net-child', 'DELETE_IN_PROGRESS', [database], { parent });

    expect(await account.json('explain --stack net')).toMatchObject({
      code: 4,
      findings: [{ id: 'Child', reason: expect.stringContaining('currently deleting AWS::RDS::DBInstance Orders') }],
    });
    account.clock.advance(37 * 60_000);
    expect((await account.json('explain --stack net')).findings).toMatchObject([
      { id: 'Orders', reason: expect.stringContaining('in nested stack net-child') },
    ]);
  },
);

test.each([[{ exports: ['zone'] }], [{ terminationProtection: true }], [{ statusReason: UNUSABLE_ROLE_REASON }]])(
  'does not offer --retain-resources if %j would prevent the deletion',
  (more) =>
    createAccountTest(async (account) => {
      addStack(
        account,
        'net',
        'DELETE_FAILED',
        [createResource('Files', 'S3::Bucket', 'files', createFailedState('full'))],
        more,
      );
      addImporter(account, 'mail', 'zone');

      const report = await account.json('explain --stack net');

      expect(getFindingIds(report)).toContain('Files');
      expect(getCommands(report).join()).not.toContain('delete-stack');
    })(),
);
