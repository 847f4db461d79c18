// The stack's function uses an imported subnet and security group.
import { invokeHandler, createGuardRequest, createJanitorRequest } from '../../support/invoke-handler.ts';
import {
  createDrainingEni,
  createFunction,
  createOrphanEni,
  createResource,
  DELETING,
  FakeAccount,
  SECURITY_GROUP_ID,
  createTransientError,
  START_TIME,
  SUBNET_ID,
  createFunctionResource,
  createSecurityGroupResource,
  createGuardResource,
  createJanitorResource,
} from '../../support/fake-account.ts';
import { expectResponse, injectFault, MINUTE } from '../support.ts';

const DELETED = { status: 'DELETE_COMPLETE', at: START_TIME };
const buildExternalFields = (id) => ({ id, securityGroupIds: ['sg-0b'] });
const ownName = { description: 'AWS Lambda VPC ENI-reports-0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f' };
const getDeletedIds = ({ mutations }) => mutations.map(({ id }) => id);

describe('a guard', () => {
  const createImportedNetworkAccount = (contents) =>
    new FakeAccount(contents, [createGuardResource(), createFunctionResource(DELETED)]);

  test("deletes its function's ENI once Lambda releases it", async () => {
    const account = createImportedNetworkAccount({ enis: [createDrainingEni(ownName)] }).schedule(4 * MINUTE, () =>
      account.releaseEni('eni-01'),
    );

    expectResponse(await invokeHandler(account, createGuardRequest()), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 243,
      maxSeconds: 263,
    });
    expect(getDeletedIds(account)).toEqual(['eni-01']);
  });

  test('scans a large account immediately, and does not wait for an ENI that an external function uses', async () => {
    const account = createImportedNetworkAccount({
      enis: [createDrainingEni(ownName)],
      functions: [createFunction({ name: 'theirs' })],
      nonVpcVersionCount: 5000,
    });

    expectResponse(await invokeHandler(account, createGuardRequest()), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 3,
      maxSeconds: 23,
    });
  });

  test.each([
    ["on its function's subnet and groups", SUBNET_ID, 243],
    ['in another subnet', 'subnet-0b', 3],
  ])('waits for an ENI with another name only if its placement matches: %s', async (_, subnetId, seconds) => {
    const VpcConfig = { SubnetIds: [SUBNET_ID], SecurityGroupIds: [SECURITY_GROUP_ID] };
    const resources = [
      createGuardResource(),
      createFunctionResource({ ...DELETED, definition: { Properties: { VpcConfig } } }),
    ];
    const account = new FakeAccount({ enis: [createDrainingEni({ subnetId })] }, resources);

    expectResponse(
      await invokeHandler(
        account.schedule(4 * MINUTE, () => account.releaseEni('eni-01')),
        createGuardRequest(),
      ),
      { status: 'SUCCESS', rule: 'clear', minSeconds: seconds, maxSeconds: seconds + 20 },
    );
  });

  test('deletes the ENI although ListFunctions still returns the deleted function for 30 seconds', async () => {
    const account = createImportedNetworkAccount({ enis: [createDrainingEni(ownName)], functions: [createFunction()] });
    account.schedule(30_000, () => (account.functions = []));

    await invokeHandler(
      account.schedule(4 * MINUTE, () => account.releaseEni('eni-01')),
      createGuardRequest(),
    );

    expect(getDeletedIds(account)).toEqual(['eni-01']);
  });

  test("skips a detached ENI when ListFunctions returns a function with the deleted function's name", async () => {
    const account = createImportedNetworkAccount({ enis: [createOrphanEni(ownName)], functions: [createFunction()] });

    await invokeHandler(account, createGuardRequest());

    expect(account.mutations).toEqual([]);
  });

  test.each([
    [
      'is slow',
      (account) =>
        (account.interceptCall = (action) => void (action.endsWith('Functions') && account.clock.sleep(400))),
    ],
    ['is throttled', (account) => injectFault(account, 'ListFunctions', createTransientError)],
  ])('responds after 10 seconds when the function scan %s', async (_, degradeScan) => {
    const account = createImportedNetworkAccount({ enis: [createDrainingEni(ownName)], nonVpcVersionCount: 20_000 });
    degradeScan(account);

    expectResponse(await invokeHandler(account, createGuardRequest()), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 10,
      maxSeconds: 30,
    });
  });

  test.each([
    ['small', 0, 2],
    ['large', 1000, 6],
  ])('responds once a new function uses the ENI, in a %s account', async (_, nonVpcVersionCount, minutes) => {
    const account = createImportedNetworkAccount({ enis: [createDrainingEni(ownName)], nonVpcVersionCount });
    account.schedule(30_000, () => account.functions.push(createFunction({ name: 'next-preview' })));

    expect((await invokeHandler(account, createGuardRequest())).seconds).toBeLessThan(minutes * 60);
  });

  test('responds immediately in a dry run', async () => {
    const account = createImportedNetworkAccount({ enis: [createDrainingEni(ownName)] });

    expect((await invokeHandler(account, createGuardRequest({ DryRun: 'true' }))).seconds).toBe(0);
  });

  test('responds after 25 minutes when the ENI is never released', async () => {
    expectResponse(
      await invokeHandler(createImportedNetworkAccount({ enis: [createDrainingEni(ownName)] }), createGuardRequest()),
      { status: 'SUCCESS', rule: 'clear', minSeconds: 25 * 60, maxSeconds: 25 * 60 + 20 },
    );
  });

  test("deletes its function's detached ENI after 2 minutes, and skips an unattributed one", async () => {
    const account = createImportedNetworkAccount({
      enis: [createOrphanEni(ownName), createOrphanEni({ id: 'eni-02' })],
    });

    await invokeHandler(account, createGuardRequest());

    expect(account.mutations).toMatchObject([{ id: 'eni-01', at: 2 * MINUTE }]);
  });

  test.each([
    ["responds immediately when its function's deletion took 45 minutes", 45 * MINUTE, [], 'no-scope', 0, []],
    [
      "deletes the orphan when its function's deletion started late and took 3 seconds",
      3000,
      [],
      'clear',
      120,
      ['eni-01'],
    ],
    [
      "deletes the orphan on a security group pending deletion when its function's deletion took 45 minutes",
      45 * MINUTE,
      [createSecurityGroupResource()],
      'clear',
      3,
      ['eni-01'],
    ],
  ])('%s', async (_, waitedMs, securityGroups, rule, seconds, deleted) => {
    const events = [
      createFunctionResource(DELETED),
      createFunctionResource({ status: 'DELETE_IN_PROGRESS', at: START_TIME - waitedMs }),
    ];
    const resources = [createGuardResource(), createFunctionResource(DELETED), ...securityGroups];
    const stack = { events, deletedAt: START_TIME - 46 * MINUTE };
    const account = new FakeAccount({ enis: [createOrphanEni(ownName)] }, resources, stack);

    expectResponse(await invokeHandler(account, createGuardRequest()), {
      status: 'SUCCESS',
      rule,
      minSeconds: seconds,
      maxSeconds: seconds + 20,
    });
    expect(getDeletedIds(account)).toEqual(deleted);
  });

  test.each([
    [',', []],
    ['WHOLE_VPC', ['eni-01']],
  ])('on a shared provider that allows %j deletes %j', async (allowed, expected) => {
    const account = createImportedNetworkAccount({ enis: [createDrainingEni(ownName)] }).schedule(MINUTE, () =>
      account.releaseEni('eni-01'),
    );

    await invokeHandler(account, createGuardRequest(), { allowed });

    expect(getDeletedIds(account)).toEqual(expected);
  });
});

describe('the janitor', () => {
  const unrelatedGroup = createSecurityGroupResource({ physicalId: 'sg-0c' });

  test('deletes a released ENI on a guarded security group while the function is DELETE_IN_PROGRESS', async () => {
    const resources = [
      createJanitorResource(),
      unrelatedGroup,
      createGuardResource({ status: 'CREATE_COMPLETE' }),
      createFunctionResource(DELETING),
    ];
    const account = new FakeAccount(
      { enis: [createDrainingEni(), createDrainingEni(buildExternalFields('eni-02'))] },
      resources,
    );
    account.schedule(4 * MINUTE, () => ['eni-01', 'eni-02'].forEach((id) => account.releaseEni(id)));

    await invokeHandler(account, createJanitorRequest({ Patience: '1m' }));

    expect(getDeletedIds(account)).toEqual(['eni-01']);
  });

  test('does not wait for ENIs on a guarded security group once the guard has responded', async () => {
    const account = new FakeAccount({ enis: [createDrainingEni()] }, [
      createJanitorResource(),
      createGuardResource(DELETED),
      createFunctionResource(DELETED),
    ]);

    expectResponse(await invokeHandler(account), { status: 'SUCCESS', rule: 'clear', minSeconds: 3, maxSeconds: 23 });
  });

  test.each([
    ['its name', ownName, {}, ['eni-01']],
    ['its name cut short', { description: 'AWS Lambda VPC ENI-long-nam' }, {}, ['eni-01']],
    ['a name that only starts alike', { description: 'AWS Lambda VPC ENI-long' }, {}, []],
    ['its name, with WholeVpc off', ownName, { WholeVpc: 'false' }, []],
  ])(
    'without guards, deletes only an ENI that is attributed to an in-stack function: %s',
    async (_, described, properties, expected) => {
      const functions = [
        createFunctionResource(DELETED),
        createFunctionResource({ ...DELETED, logicalId: 'Long', physicalId: 'long-name-here' }),
      ];
      const account = new FakeAccount({ enis: [createDrainingEni(described)] }, [
        createJanitorResource(),
        unrelatedGroup,
        ...functions,
      ]);

      await invokeHandler(
        account.schedule(MINUTE, () => account.releaseEni('eni-01')),
        createJanitorRequest(properties),
      );

      expect(getDeletedIds(account)).toEqual(expected);
    },
  );

  test("waits for neither an in-stack function's ENI nor an unattributed one in a dry run", async () => {
    const enis = [createDrainingEni(ownName), createOrphanEni({ id: 'eni-02' })];
    const account = new FakeAccount({ enis }, [createJanitorResource(), createFunctionResource(DELETED)]);

    expectResponse(await invokeHandler(account, createJanitorRequest({ DryRun: 'true', WholeVpc: 'true' })), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 3,
      maxSeconds: 23,
    });
  });

  test('responds SUCCESS when the ENI blocks nothing, although another resource is DELETE_FAILED', async () => {
    const failed = createResource('Bucket', 'S3::Bucket', 'b', { status: 'DELETE_FAILED', at: START_TIME });
    const contents = { enis: [createDrainingEni(ownName)], functions: [createFunction()] };

    expectResponse(
      await invokeHandler(new FakeAccount(contents, [createJanitorResource(), failed, createFunctionResource()])),
      { status: 'SUCCESS', rule: 'waiting-for-us', minSeconds: 30, maxSeconds: 50 },
    );
  });
});

describe('with wholeVpc', () => {
  const WHOLE = createJanitorRequest({ WholeVpc: 'true' });
  const createImportedNetworkAccount = (contents) =>
    new FakeAccount(contents, [createJanitorResource(), createFunctionResource(DELETED)]);

  test.each([
    ['attached ENI', { enis: [createDrainingEni()] }],
    [
      'detached ENI that a function uses',
      { enis: [createOrphanEni()], functions: [createFunction({ name: 'theirs' })] },
    ],
  ])('does not wait for an external %s', async (_, contents) => {
    expectResponse(await invokeHandler(createImportedNetworkAccount(contents), WHOLE), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 3,
      maxSeconds: 23,
    });
  });

  test('deletes an unattributed ENI that has been detached for 2 minutes', async () => {
    const account = createImportedNetworkAccount({ enis: [createOrphanEni()] });

    await invokeHandler(account, WHOLE);

    expect(account.mutations).toMatchObject([{ id: 'eni-01', at: 2 * MINUTE }]);
  });

  test('skips the ENI of a new external function that ListFunctions returns only later', async () => {
    const account = createImportedNetworkAccount({ enis: [createOrphanEni()] }).schedule(110_000, () =>
      account.functions.push(createFunction({ name: 'new' })),
    );

    await invokeHandler(account, WHOLE);

    expect(account.mutations).toEqual([]);
  });

  test('does not wait for an unattributed ENI when WholeVpc is only the default and the stack has functions', async () => {
    expectResponse(await invokeHandler(createImportedNetworkAccount({ enis: [createOrphanEni()] })), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 3,
      maxSeconds: 23,
    });
  });
});
