// The scope of a Delete request. Each test creates orphans and asserts which are deleted.
import { invokeHandler, createGuardRequest, createJanitorRequest } from '../../support/invoke-handler.ts';
import {
  createSecurityGroup,
  createManagedEni,
  createResource,
  createOrphanEni,
  DELETING,
  createDeniedError,
  FakeAccount,
  SECURITY_GROUP_ID,
  createTransientError,
  getStackId,
  START_TIME,
  SUBNET_ID,
  createSecurityGroupResource,
  createGuardResource,
  createJanitorResource,
  createSubnetResource,
  createVpcResource,
} from '../../support/fake-account.ts';

const RETAINED = { definition: { DeletionPolicy: 'Retain' } };
const [IN_SUBNET, ON_GROUP, ELSEWHERE] = ['eni-in-subnet', 'eni-on-group', 'eni-elsewhere'];

function createAccountWithOrphans(resources, stack) {
  const enis = [
    createOrphanEni({ id: IN_SUBNET, subnetId: SUBNET_ID, securityGroupIds: ['sg-0b'] }),
    createOrphanEni({ id: ON_GROUP, subnetId: 'subnet-0b', securityGroupIds: [SECURITY_GROUP_ID, 'sg-0b'] }),
    createOrphanEni({ id: ELSEWHERE, subnetId: 'subnet-0b', securityGroupIds: ['sg-0b'] }),
  ];
  return new FakeAccount({ enis, securityGroups: [] }, resources, stack);
}

async function getDeletedIds(account, request, options) {
  const { responses, summary } = await invokeHandler(account, request, options);
  expect(responses).toMatchObject([{ status: 'SUCCESS' }]);
  expect(summary.rule).not.toBe('error');
  return account.mutations.map(({ id }) => id);
}

const createNestedStackResource = (name, fields) =>
  createResource(name, 'CloudFormation::Stack', getStackId(name), fields);

describe('the janitor', () => {
  test.each([
    ['its subnet', [createSubnetResource()], [IN_SUBNET]],
    ['its security group', [createSecurityGroupResource()], [ON_GROUP]],
    ['both', [createSubnetResource(), createSecurityGroupResource()], [IN_SUBNET, ON_GROUP]],
    ['its whole VPC', [createVpcResource()], [IN_SUBNET, ON_GROUP, ELSEWHERE]],
    [
      'its VPC, but for a retained subnet',
      [createVpcResource(), createSubnetResource(RETAINED)],
      [ON_GROUP, ELSEWHERE],
    ],
    [
      'its security group in a retained network',
      [createVpcResource(RETAINED), createSubnetResource(RETAINED), createSecurityGroupResource()],
      [ON_GROUP],
    ],
    [
      'its security group and another VPC',
      [createVpcResource({ physicalId: 'vpc-0b' }), createSecurityGroupResource()],
      [ON_GROUP],
    ],
    ['a subnet that was never made', [createSubnetResource({ physicalId: '' }), createVpcResource(RETAINED)], []],
    [
      'a subnet that is only named by another type',
      [createSecurityGroupResource(), createResource('Name', 'SSM::Parameter', SUBNET_ID)],
      [ON_GROUP],
    ],
    ['a subnet that is skipped', [createSubnetResource({ status: 'DELETE_SKIPPED' })], []],
    ['a subnet that its template does not have', [createSubnetResource({ definition: null })], []],
  ])('deletes only the orphans that block a resource pending deletion, given %s', async (_, resources, expected) => {
    expect(await getDeletedIds(createAccountWithOrphans([...resources, createJanitorResource()]))).toEqual(expected);
  });

  test.each([
    ['Delete', true],
    ['Snapshot', true],
    ['Retain', false],
    ['RetainExceptOnCreate', false],
    [{ 'Fn::If': ['Prod', 'Retain', 'Delete'] }, false],
    [null, false],
  ])('DeletionPolicy %j puts a subnet in scope: %s', async (DeletionPolicy, inScope) => {
    const account = createAccountWithOrphans([
      createSubnetResource({ definition: { DeletionPolicy } }),
      createJanitorResource(),
    ]);

    expect(await getDeletedIds(account)).toEqual(inScope ? [IN_SUBNET] : []);
  });

  test.each([
    [
      'short tags',
      'Resources:\n  Subnet:\n    Properties: {VpcId: !Ref Vpc, A: !GetAZs , B: !If [a, !Sub {x: y}]}',
      true,
    ],
    ['brackets closed level with their key', "Resources:\n  Subnet:\n    A: !Join ['', [\n      a\n    ]]", true],
    ['a byte-order mark and CRLF', '\ufeffResources:\r\n  Subnet:\r\n    DeletionPolicy: Delete\r\n', true],
    ['the question marks that stand for other scripts', '?Resources:\n  Subnet:\n    Metadata: ? Network', true],
    ['JSON with tabs', '{\n\t"Resources": {\n\t\t"Subnet": {}, "Empty": null\n\t}\n}', true],
    ['a policy that is a reference', 'Resources:\n  Subnet:\n    DeletionPolicy: !Ref Delete', false],
    [
      'a policy that is merged in',
      'Metadata: &kept {DeletionPolicy: Retain}\nResources:\n  Subnet:\n    <<: *kept',
      false,
    ],
    ['a repeated key', 'Resources:\n  Subnet:\n    DeletionPolicy: Delete\n    DeletionPolicy: Retain', false],
    ['broken text', 'Resources: [', false],
    ['no resources', 'Resources: none', false],
    ['nothing', '', false],
  ])(
    'puts a subnet in scope only if its DeletionPolicy is known to delete it, in a template with %s',
    async (_, template, inScope) => {
      expect(
        await getDeletedIds(createAccountWithOrphans([createSubnetResource(), createJanitorResource()], { template })),
      ).toEqual(inScope ? [IN_SUBNET] : []);
    },
  );

  test('logs the cause when the template cannot be parsed', async () => {
    const { summary } = await invokeHandler(
      createAccountWithOrphans([createSubnetResource(), createJanitorResource()], { template: '[' }),
    );

    expect(summary).toMatchObject({ rule: 'unfounded', cause: expect.stringContaining('could be read') });
  });

  test.each([
    ['ROLLBACK_IN_PROGRESS', [IN_SUBNET]],
    ['UPDATE_COMPLETE_CLEANUP_IN_PROGRESS', []],
    ['UPDATE_ROLLBACK_IN_PROGRESS', []],
    ['DELETE_FAILED', []],
    ['CREATE_COMPLETE', []],
  ])('in a stack that is %s removes %j', async (status, expected) => {
    expect(
      await getDeletedIds(createAccountWithOrphans([createSubnetResource(), createJanitorResource()], { status })),
    ).toEqual(expected);
  });

  test('does not widen its scope to the IDs in its properties', async () => {
    const request = createJanitorRequest({ SubnetIds: 'subnet-0b', SecurityGroupIds: ['sg-0b'] });

    expect(
      await getDeletedIds(createAccountWithOrphans([createSubnetResource(), createJanitorResource()]), request),
    ).toEqual([IN_SUBNET]);
  });
});

describe.each([
  ['the janitor', createJanitorResource(), createJanitorRequest()],
  ['a guard', createGuardResource(), createGuardRequest()],
])("a default VPC's security group is recorded by its name, and %s", (_, resource, request) => {
  test.each([
    ['deletes its orphan when the stack ID tag matches', getStackId('app'), [ON_GROUP]],
    ["skips another stack's security group with that name", getStackId('other'), []],
  ])('%s', async (_, owner, expected) => {
    const account = createAccountWithOrphans([createSecurityGroupResource({ physicalId: 'app-Group-1A2B' }), resource]);
    account.securityGroups = [
      createSecurityGroup(SECURITY_GROUP_ID, 'app-Group-1A2B', { tags: { 'aws:cloudformation:stack-id': owner } }),
    ];

    expect(await getDeletedIds(account, request)).toEqual(expected);
  });
});

describe('nested stacks', () => {
  function createAccountWithChild(fields, childFields) {
    const account = createAccountWithOrphans([
      createSecurityGroupResource(),
      createNestedStackResource('child', fields),
      createNestedStackResource('unborn', { physicalId: '' }),
      createJanitorResource(),
    ]);
    account.addStack('child', [createNestedStackResource('grandchild')]);
    account.addStack('grandchild', [createSubnetResource()], childFields);
    return account;
  }

  test('are in scope at any depth', async () => {
    expect(await getDeletedIds(createAccountWithChild())).toEqual([IN_SUBNET, ON_GROUP]);
  });

  test('are all in scope when there are several siblings', async () => {
    const account = createAccountWithOrphans([
      createNestedStackResource('first'),
      createNestedStackResource('second'),
      createJanitorResource(),
    ]);
    account.addStack('first', [createSubnetResource()]);
    account.addStack('second', [createSecurityGroupResource()]);

    expect(await getDeletedIds(account)).toEqual([IN_SUBNET, ON_GROUP]);
  });

  test('are read again only after a transient error when they are not being deleted', async () => {
    const account = createAccountWithChild({ status: 'DELETE_COMPLETE' });
    account.interceptCall = (action, id) => {
      if (id === getStackId('child') && account.elapsedMs === 0) throw createTransientError(action);
    };

    expect(await getDeletedIds(account)).toEqual([IN_SUBNET, ON_GROUP]);
    expect(account.calls.filter(({ action }) => action.endsWith('GetTemplate'))).toHaveLength(4);
  });

  test('do not verify a request through a janitor with the same logical ID', async () => {
    const account = createAccountWithOrphans([createSubnetResource(), createNestedStackResource('child', DELETING)]);
    account.addStack('child', [createJanitorResource()]);

    expect(await getDeletedIds(account)).toEqual([]);
  });

  test('are out of scope below a retained nested stack', async () => {
    expect(await getDeletedIds(createAccountWithChild(RETAINED))).toEqual([ON_GROUP]);
  });

  test.each([
    ['is denied counts as retained', createDeniedError, [ON_GROUP]],
    ['fails for a moment is read again', createTransientError, [IN_SUBNET, ON_GROUP]],
  ])('a template that %s', async (_, error, expected) => {
    const account = createAccountWithChild();
    account.interceptCall = (action, id) => {
      if (action.endsWith('GetTemplate') && id === getStackId('grandchild') && account.elapsedMs === 0)
        throw error(action);
    };

    expect(await getDeletedIds(account)).toEqual(expected);
  });

  test.each([
    ['DELETE_COMPLETE', [ON_GROUP]],
    ['CREATE_COMPLETE', []],
  ])('that no longer exist are ignored only if DELETE_COMPLETE (%s deletes %j)', async (status, expected) => {
    expect(
      await getDeletedIds(
        createAccountWithOrphans([
          createSecurityGroupResource(),
          createNestedStackResource('forgotten', { status }),
          createJanitorResource(),
        ]),
      ),
    ).toEqual(expected);
  });

  test('delay the response while one of their resources is being deleted', async () => {
    const account = createAccountWithOrphans([
      createSecurityGroupResource(),
      createNestedStackResource('child', DELETING),
      createJanitorResource(),
    ]);
    const [database] = account.addStack('child', [createResource('Db', 'RDS::DBInstance', 'db', DELETING)]).resources;
    account.enis.push(createManagedEni('RDSNetworkInterface'));
    account.schedule(120_000, () => (account.enis = []));
    account.schedule(120_000, () => (database.status = 'DELETE_COMPLETE'));

    const { seconds } = await invokeHandler(account);

    expect(seconds).toBeGreaterThan(120);
    expect(seconds).toBeLessThan(135);
  });
});

describe('the nested template', () => {
  const request = createJanitorRequest({ Host: 'parent' }, { StackId: getStackId('child') });

  function createAccountWithParent(status, childFields = { parentId: getStackId('app') }) {
    const account = createAccountWithOrphans([createSubnetResource(), createNestedStackResource('child', DELETING)], {
      status,
    });
    account.addStack('child', [createJanitorResource()], childFields);
    return account;
  }

  test("deletes the parent stack's orphans when Host is parent", async () => {
    expect(await getDeletedIds(createAccountWithParent('DELETE_IN_PROGRESS'), request)).toEqual([IN_SUBNET]);
  });

  test('deletes them without waiting for itself when its type is AWS::CloudFormation::CustomResource', async () => {
    const account = createAccountWithParent('DELETE_IN_PROGRESS');
    const ResourceType = 'AWS::CloudFormation::CustomResource';
    account.getStack(getStackId('child')).resources[0].type = ResourceType;

    expect(await getDeletedIds(account, { ...request, ResourceType })).toEqual([IN_SUBNET]);
    expect(account.elapsedMs).toBeLessThan(140_000);
  });

  test('deletes nothing when an update removes only the nested stack', async () => {
    expect(await getDeletedIds(createAccountWithParent('UPDATE_COMPLETE_CLEANUP_IN_PROGRESS'), request)).toEqual([]);
  });

  test('does nothing with no parent', async () => {
    expect(await getDeletedIds(createAccountWithParent('DELETE_IN_PROGRESS', {}), request)).toEqual([]);
  });

  test("deletes only the nested stack's orphans when Host is not set", async () => {
    const account = createAccountWithParent('DELETE_IN_PROGRESS');
    account.getStack(getStackId('child')).resources.push(createSecurityGroupResource());

    expect(await getDeletedIds(account, createJanitorRequest({}, { StackId: getStackId('child') }))).toEqual([
      ON_GROUP,
    ]);
  });
});

describe('wholeVpc', () => {
  const ALL = [IN_SUBNET, ON_GROUP, ELSEWHERE];

  test.each([
    ['is on where the stack has no network', [], '', ALL],
    ['can be turned off', [], 'false', []],
    [
      'is off where the stack has a security group, even a deleted one',
      [createSecurityGroupResource({ status: 'DELETE_COMPLETE' })],
      '',
      [ON_GROUP],
    ],
    ['is off where the stack has a retained subnet', [createSubnetResource(RETAINED)], '', []],
    ['can be turned on', [createSecurityGroupResource()], 'true', [IN_SUBNET, ON_GROUP, ELSEWHERE]],
    [
      'does not apply to a VPC that the stack retains',
      [createVpcResource(RETAINED), createSecurityGroupResource()],
      'true',
      [ON_GROUP],
    ],
  ])('%s', async (_, resources, WholeVpc, expected) => {
    expect(
      await getDeletedIds(
        createAccountWithOrphans([...resources, createJanitorResource()]),
        createJanitorRequest({ WholeVpc }),
      ),
    ).toEqual(expected);
  });

  test.each([
    ['subnet', createSubnetResource({ physicalId: 'subnet-0c' })],
    ['group', createSecurityGroupResource({ physicalId: 'sg-0c' })],
  ])("is on where the stack's only %s is in another VPC", async (_, resource) => {
    const account = createAccountWithOrphans([resource, createJanitorResource()]);
    account.subnets = [{ id: 'subnet-0c', vpcId: 'vpc-0c' }];
    account.securityGroups = [createSecurityGroup('sg-0c', 'other', { vpcId: 'vpc-0c' })];

    expect(await getDeletedIds(account)).toEqual(ALL);
  });

  test('is restricted to SubnetIds when the VPC is unknown', async () => {
    const request = createJanitorRequest({ VpcId: 'vpc-unknown', SubnetIds: [SUBNET_ID] });

    expect(await getDeletedIds(createAccountWithOrphans([createJanitorResource()]), request)).toEqual([IN_SUBNET]);
  });

  test.each([
    [',', []],
    ['GUARDDUTY, WHOLE_VPC', ALL],
  ])('on a provider that allows %j removes %j', async (allowed, expected) => {
    expect(
      await getDeletedIds(
        createAccountWithOrphans([createJanitorResource()]),
        createJanitorRequest({ WholeVpc: 'true' }),
        { allowed },
      ),
    ).toEqual(expected);
  });
});

describe('a request that CloudFormation did not send', () => {
  const bucket = createResource('Janitor', 'S3::Bucket', 'eni-janitor', DELETING);
  const usersOwn = createResource('Janitor', 'CloudFormation::CustomResource', 'their-id', DELETING);

  test.each([
    ['a janitor that is not being deleted', createJanitorResource({ status: 'CREATE_COMPLETE' }), {}],
    ['a janitor that is already deleted', createJanitorResource({ status: 'DELETE_COMPLETE' }), {}],
    ['another logical id', createJanitorResource(), { LogicalResourceId: 'Other' }],
    ['another physical id', createJanitorResource(), { PhysicalResourceId: 'other' }],
    ['a resource that is not ours', bucket, { ResourceType: bucket.type }],
    ["somebody's own custom resource", usersOwn, { ResourceType: usersOwn.type, PhysicalResourceId: 'their-id' }],
    [
      'a guard as if it were a janitor',
      createGuardResource(),
      { LogicalResourceId: 'Guard', PhysicalResourceId: SECURITY_GROUP_ID },
    ],
    ['a stack that does not exist', createJanitorResource(), { StackId: getStackId('absent') }],
  ])('naming %s removes nothing', async (_, resource, fields) => {
    expect(
      await getDeletedIds(createAccountWithOrphans([createVpcResource(), resource]), createJanitorRequest({}, fields)),
    ).toEqual([]);
  });

  test("is accepted when the janitor's status becomes DELETE_IN_PROGRESS 10 seconds late", async () => {
    const account = createAccountWithOrphans([
      createSubnetResource(),
      createJanitorResource({ status: 'CREATE_COMPLETE' }),
    ]);
    account.schedule(10_000, () => account.setStatus('Janitor', 'DELETE_IN_PROGRESS'));

    expect(await getDeletedIds(account)).toEqual([IN_SUBNET]);
  });

  test.each([
    ['sets it to true', 'true', {}, []],
    ['sets it with a boolean', true, {}, []],
    ['sets it through a parameter', { Ref: 'Dry' }, { Dry: 'true' }, []],
    ['disables it through a parameter', { Ref: 'Dry' }, { Dry: 'false' }, [IN_SUBNET]],
  ])('that omits DryRun follows the template, which %s', async (_, DryRun, parameters, expected) => {
    const resources = [createSubnetResource(), createJanitorResource({ definition: { Properties: { DryRun } } })];

    expect(
      await getDeletedIds(createAccountWithOrphans(resources, { parameters: new Map(Object.entries(parameters)) })),
    ).toEqual(expected);
  });

  test.each([
    ['its VPC', { Ref: 'Vpc' }, []],
    ['another VPC', 'vpc-0b', [ON_GROUP]],
  ])(
    'for a removed guard is a dry run only if the dry-run janitor is for the same VPC: %s',
    async (_, VpcId, expected) => {
      const janitor = createJanitorResource({
        status: 'CREATE_COMPLETE',
        definition: { Properties: { VpcId, DryRun: 'true' } },
      });
      const resources = [
        createVpcResource(),
        janitor,
        createSecurityGroupResource({ definition: null }),
        createGuardResource({ definition: null }),
      ];
      const account = createAccountWithOrphans(resources, { status: 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS' });

      expect(await getDeletedIds(account, createGuardRequest())).toEqual(expected);
    },
  );

  test.each([
    ['CREATE_COMPLETE', []],
    ['DELETE_FAILED', []],
    [
      'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS',
      [createResource('app', 'CloudFormation::Stack', getStackId('app'), DELETING)],
    ],
  ])("is accepted when the stack's status is %s for only 25 seconds", async (status, events) => {
    const account = createAccountWithOrphans([createSubnetResource(), createJanitorResource()], { status, events });
    account.schedule(25_000, () => (account.stack.status = 'DELETE_IN_PROGRESS'));

    expect(await getDeletedIds(account)).toEqual([IN_SUBNET]);
  });

  test('stops once the original request has been responded to', async () => {
    const account = createAccountWithOrphans([
      createSubnetResource(),
      createJanitorResource(),
      createResource('Db', 'RDS::DBInstance', 'db', DELETING),
    ]);
    account.schedule(60_000, () => account.setStatus('Janitor', 'DELETE_COMPLETE'));

    expect((await invokeHandler(account)).seconds).toBeLessThan(75);
  });
});

describe('a guard', () => {
  const UPDATE_CLEANUP = { status: 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS' };
  const createReplacementResources = (fields) => [
    createSecurityGroupResource({ physicalId: 'sg-0c', ...fields }),
    createGuardResource({ physicalId: 'sg-0c', status: 'UPDATE_COMPLETE' }),
  ];
  const replacement = {
    ...UPDATE_CLEANUP,
    events: [
      createGuardResource(),
      createSecurityGroupResource({ physicalId: 'sg-0c' }),
      createSecurityGroupResource(),
      createGuardResource({ status: 'UPDATE_IN_PROGRESS' }),
    ],
  };
  const buildConditionalFields = (Condition, more) => ({ definition: { Condition, ...more } });

  test.each([
    [
      'deletes only the orphans on its own security group',
      [createVpcResource(), createSubnetResource(), createSecurityGroupResource(), createGuardResource()],
      {},
      [ON_GROUP],
    ],
    [
      'skips a retained security group',
      [createSubnetResource(), createSecurityGroupResource(RETAINED), createGuardResource()],
      {},
      [],
    ],
    [
      'skips a security group of another stack',
      [createSecurityGroupResource({ physicalId: 'sg-0b' }), createGuardResource()],
      {},
      [],
    ],
    [
      'deletes the orphans on a security group that an update removes',
      [createSecurityGroupResource({ definition: null }), createGuardResource({ definition: null })],
      UPDATE_CLEANUP,
      [ON_GROUP],
    ],
    [
      'deletes the orphans on a security group that an update rollback removes',
      [createSecurityGroupResource({ definition: null }), createGuardResource()],
      { status: `UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS` },
      [ON_GROUP],
    ],
    [
      'skips a removed security group before the update cleanup',
      [createSecurityGroupResource({ definition: null }), createGuardResource()],
      { status: 'UPDATE_IN_PROGRESS' },
      [],
    ],
    [
      'skips a removed security group that is DELETE_SKIPPED',
      [createSecurityGroupResource({ definition: null, status: 'DELETE_SKIPPED' }), createGuardResource()],
      UPDATE_CLEANUP,
      [],
    ],
    [
      'skips its security group when the template cannot be parsed',
      [createSecurityGroupResource(), createGuardResource()],
      { ...UPDATE_CLEANUP, template: '[' },
      [],
    ],
    [
      'skips a security group that the stack never had',
      [createSubnetResource({ definition: null }), createGuardResource()],
      UPDATE_CLEANUP,
      [],
    ],
    [
      'skips its security group when an update removes only the guard',
      [createSecurityGroupResource(), createGuardResource({ definition: null })],
      UPDATE_CLEANUP,
      [],
    ],
    [
      'skips its security group when an update removes another',
      [
        createSecurityGroupResource({ logicalId: 'Other', physicalId: 'sg-0b', definition: null }),
        createSecurityGroupResource(),
        createGuardResource(),
      ],
      UPDATE_CLEANUP,
      [],
    ],
    [
      'skips a security group that remains in the template, at any index',
      [createSubnetResource(), createSecurityGroupResource(), createGuardResource()],
      UPDATE_CLEANUP,
      [],
    ],
    [
      'skips a removed security group whose last event is DELETE_SKIPPED',
      [createGuardResource()],
      {
        ...UPDATE_CLEANUP,
        events: [createSecurityGroupResource({ status: 'DELETE_SKIPPED' }), createSecurityGroupResource()],
      },
      [],
    ],
    ['deletes the orphans on a replaced security group', createReplacementResources(), replacement, [ON_GROUP]],
    [
      'skips a replaced security group with UpdateReplacePolicy Retain',
      createReplacementResources({ definition: { UpdateReplacePolicy: 'Retain' } }),
      replacement,
      [],
    ],
    [
      'deletes the orphans on a security group whose condition has become false',
      [createSecurityGroupResource(buildConditionalFields('On')), createGuardResource(buildConditionalFields('On'))],
      UPDATE_CLEANUP,
      [ON_GROUP],
    ],
    [
      'skips a retained security group whose condition has become false',
      [
        createSecurityGroupResource(buildConditionalFields('On', RETAINED.definition)),
        createGuardResource(buildConditionalFields('On')),
      ],
      UPDATE_CLEANUP,
      [],
    ],
    [
      "skips its security group when only the guard's condition has become false",
      [
        createSecurityGroupResource(buildConditionalFields('On')),
        createGuardResource(buildConditionalFields('Guarded')),
      ],
      UPDATE_CLEANUP,
      [],
    ],
  ])('%s', async (_, resources, stack, expected) => {
    expect(await getDeletedIds(createAccountWithOrphans(resources, stack), createGuardRequest())).toEqual(expected);
  });

  test('uses its physical ID when GroupId names another security group', async () => {
    const account = createAccountWithOrphans([createSecurityGroupResource(), createGuardResource({ at: START_TIME })]);

    expect(await getDeletedIds(account, createGuardRequest({ GroupId: 'sg-0b' }))).toEqual([ON_GROUP]);
  });
});
