// When a guard deletes an ENI, and when it responds.
import { invokeHandler, createGuardRequest, createJanitorRequest } from '../../support/invoke-handler.ts';
import {
  createDeletedFunctionResource,
  createDrainingEni,
  createFunction,
  createEni,
  createOrphanEni,
  createResource,
  DELETING,
  createDeniedError,
  FakeAccount,
  SECURITY_GROUP_ID,
  createTransientError,
  getStackId,
  START_TIME,
  createFunctionResource,
  createSecurityGroupResource,
  createGuardResource,
  createJanitorResource,
} from '../../support/fake-account.ts';
import { getCalls, expectResponse, injectFault, MINUTE, createAccount } from '../support.ts';

const createGuardedAccount = (contents, ...more) => createAccount(contents, createGuardResource(), ...more);

describe('a guard', () => {
  test('responds after two EC2 calls and no CloudFormation call when its security group has no Lambda ENI', async () => {
    const account = createGuardedAccount({ enis: [createEni()] });

    expect(await invokeHandler(account, createGuardRequest())).toMatchObject({
      seconds: 1,
      summary: { rule: 'clear' },
    });
    expect(account.calls.map(({ action }) => action)).toEqual(Array(2).fill('ec2:DescribeNetworkInterfaces'));
  });

  test.each([
    ['is empty', () => []],
    ['fails', (action) => Promise.reject(createTransientError(action))],
  ])('still deletes an orphan when the first DescribeNetworkInterfaces call %s', async (_, interceptCall) => {
    const account = createGuardedAccount({ enis: [createOrphanEni()] });
    account.interceptCall = (action) => (account.calls.length === 1 ? interceptCall(action) : undefined);

    await invokeHandler(account, createGuardRequest());

    expect(account.enis).toEqual([]);
  });

  test.each([
    ['EC2 is denied', 'ec2', createDeniedError, 0],
    ['CloudFormation is denied', 'cloudformation', createDeniedError, 0],
    ['EC2 is down', 'ec2', createTransientError, 20],
  ])('responds within 20 seconds when %s', async (_, service, error, seconds) => {
    const result = await invokeHandler(
      injectFault(createGuardedAccount({ enis: [createDrainingEni()] }), service, error),
      createGuardRequest(),
    );

    expect(result.summary).toMatchObject({ rule: 'blind', cause: expect.stringContaining(service) });
    expect(result.seconds).toBeLessThanOrEqual(seconds);
  });

  test('deletes an observed ENI after transient errors that span a continuation', async () => {
    const account = createGuardedAccount({ enis: [createDrainingEni()] }).schedule(18 * MINUTE, () =>
      account.releaseEni('eni-01'),
    );
    injectFault(account, 'ec2', createTransientError, { from: 11 * MINUTE, until: 16 * MINUTE });

    await invokeHandler(account, createGuardRequest());

    expect(account.enis).toEqual([]);
  });

  test('deletes an orphan after 3 seconds when no janitor is in progress', async () => {
    const resources = [
      createSecurityGroupResource(),
      createGuardResource(),
      createDeletedFunctionResource(),
      createJanitorResource({ status: 'CREATE_COMPLETE' }),
    ];
    const account = new FakeAccount({ enis: [createOrphanEni()] }, resources);

    await invokeHandler(account, createGuardRequest());

    expect(account.mutations).toMatchObject([{ at: 3000 }]);
  });

  test('responds after 30 seconds when the only blocker is an in-stack function that is deleted after it', async () => {
    const account = createGuardedAccount(
      { enis: [createDrainingEni()], functions: [createFunction()] },
      createFunctionResource(),
    );

    expectResponse(await invokeHandler(account, createGuardRequest()), {
      status: 'SUCCESS',
      rule: 'waiting-for-us',
      minSeconds: 30,
      maxSeconds: 50,
    });
  });

  test('deletes an orphan that the janitor has not deleted within 20 seconds', async () => {
    const account = createGuardedAccount({ enis: [createOrphanEni()] }, createDeletedFunctionResource());

    await invokeHandler(account, createGuardRequest());

    expect(account.mutations[0].at).toBeGreaterThanOrEqual(20_000);
    expect(account.mutations[0].at).toBeLessThan(24_000);
  });

  test('executes no mutation while the janitor is making progress', async () => {
    const account = createGuardedAccount({
      enis: Array.from({ length: 10 }, (_, n) => createOrphanEni({ id: `eni-0${n}` })),
    });
    for (let n = 1; n <= 10; n++) account.schedule(n * 10_000, () => account.enis.pop());

    await invokeHandler(account, createGuardRequest());

    expect(account.mutations).toEqual([]);
  });

  test('deletes an orphan after 3 seconds in an update cleanup with no janitor', async () => {
    const stack = { status: 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS' };
    const account = new FakeAccount(
      { enis: [createOrphanEni()] },
      [
        createSecurityGroupResource({ definition: null }),
        createGuardResource(),
        createDeletedFunctionResource({ definition: null }),
      ],
      stack,
    );

    await invokeHandler(account, createGuardRequest());

    expect(account.mutations).toMatchObject([{ at: 3000 }]);
  });

  test('does not wait for a non-Lambda ENI while another resource is being deleted', async () => {
    const account = createGuardedAccount(
      { enis: [createEni()] },
      createResource('Db', 'RDS::DBInstance', 'db', DELETING),
    );

    expectResponse(await invokeHandler(account, createGuardRequest()), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 1,
      maxSeconds: 21,
    });
  });

  test.each([0, 0.99])(
    'responds SUCCESS after 1 to 2 minutes when an external function uses the ENI (jitter %d)',
    async (jitter) => {
      const account = createGuardedAccount({
        enis: [createDrainingEni()],
        functions: [createFunction()],
        random: () => jitter,
      });

      expectResponse(await invokeHandler(account, createGuardRequest()), {
        status: 'SUCCESS',
        rule: 'stalled',
        minSeconds: 60 + jitter * 60,
        maxSeconds: 60 + jitter * 60 + 20,
      });
    },
  );

  test('responds once the ENIs are deleted, although another resource is still in progress', async () => {
    const account = createGuardedAccount(
      { enis: [createDrainingEni()] },
      createResource('Db', 'RDS::DBInstance', 'db', DELETING),
    );
    account.schedule(5 * MINUTE, () => (account.enis = []));

    expectResponse(await invokeHandler(account, createGuardRequest()), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 300,
      maxSeconds: 320,
    });
  });

  test('does not start its stall timeout while a nested stack is in progress', async () => {
    const child = createResource('Child', 'CloudFormation::Stack', getStackId('child'), DELETING);
    const account = createGuardedAccount(
      { enis: [createDrainingEni({ securityGroupIds: [SECURITY_GROUP_ID] })], functions: [createFunction()] },
      child,
    );
    const [database] = account.addStack('child', [createResource('Db', 'RDS::DBInstance', 'db', DELETING)]).resources;
    account.schedule(10 * MINUTE, () => Object.assign(database, { status: 'DELETE_COMPLETE', at: account.now }));

    expectResponse(await invokeHandler(account, createGuardRequest()), {
      status: 'SUCCESS',
      rule: 'stalled',
      minSeconds: 690,
      maxSeconds: 710,
    });
  });

  test('waits for a draining ENI with one function scan and at most 5 CloudFormation calls', async () => {
    const account = createGuardedAccount({ enis: [createDrainingEni()] });
    account.schedule(10 * MINUTE, () => (account.enis = []));

    expectResponse(await invokeHandler(account, createGuardRequest()), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 600,
      maxSeconds: 620,
    });
    expect(getCalls(account, 'ListFunctions')).toHaveLength(1);
    expect(getCalls(account, 'cloudformation').length).toBeLessThanOrEqual(5);
  });

  test('deletes nothing and responds SUCCESS when ListFunctions is denied', async () => {
    const account = injectFault(
      createGuardedAccount({ enis: [createOrphanEni()] }),
      'ListFunctions',
      createDeniedError,
    );

    expectResponse(await invokeHandler(account, createGuardRequest()), {
      status: 'SUCCESS',
      rule: 'blind',
      minSeconds: 30,
      maxSeconds: 50,
    });
    expect(account.mutations).toEqual([]);
  });
});

test('a guard that has observed an ENI responds after a minute of transient CloudFormation errors', async () => {
  const account = injectFault(
    createGuardedAccount({ enis: [createDrainingEni()] }),
    'cloudformation',
    createTransientError,
  );

  expectResponse(await invokeHandler(account, createGuardRequest()), {
    status: 'SUCCESS',
    rule: 'blind',
    minSeconds: 60,
    maxSeconds: 80,
  });
});

describe('under a concurrency quota', () => {
  const createOtherGuard = (logicalId, fields) =>
    createGuardResource({ logicalId, physicalId: `sg-${logicalId}`, ...fields });
  const [early, late] = [{ at: START_TIME - 1000 }, { at: START_TIME + 1000 }];

  async function isWaitingAfterOneMinute(account, request = createGuardRequest()) {
    account.enis = [createDrainingEni()];
    return (
      (
        await invokeHandler(
          account.schedule(MINUTE, () => (account.enis = [])),
          request,
        )
      ).seconds > 60
    );
  }

  test.each([
    [
      'of 10, the third guard responds early while a janitor is in progress',
      10,
      [createOtherGuard('A'), createOtherGuard('Z', early)],
      false,
    ],
    [
      'of 10, the second guard waits for its ENI',
      10,
      [createOtherGuard('A'), createOtherGuard('B', late), createOtherGuard('C', { status: 'DELETE_COMPLETE' })],
      true,
    ],
    ['of 100, the third guard waits for its ENI', 100, [createOtherGuard('A'), createOtherGuard('B')], true],
  ])('%s', async (_, concurrencyQuota, others, expectedToWait) => {
    expect(await isWaitingAfterOneMinute(createGuardedAccount({ concurrencyQuota }, ...others))).toBe(expectedToWait);
  });

  test('of 10, the third guard waits when no janitor is in progress', async () => {
    expect(
      await isWaitingAfterOneMinute(
        new FakeAccount({ concurrencyQuota: 10 }, [
          createSecurityGroupResource(),
          createGuardResource(),
          createOtherGuard('A'),
          createOtherGuard('B'),
        ]),
      ),
    ).toBe(true);
  });

  describe.each([
    ['the janitor', createJanitorRequest()],
    ['a guard', createGuardRequest()],
  ])('%s', (_, request) => {
    test.each([
      ['responds early with a quota of 10 when another custom resource is starved', 10, Infinity, false],
      ['waits with a quota of 10 when another custom resource responds within 5 seconds', 10, 5000, true],
      ['waits with a quota of 100 when another custom resource has not responded', 100, Infinity, true],
    ])('%s', async (_, concurrencyQuota, servedAfter, expectedToWait) => {
      const account = createGuardedAccount(
        { concurrencyQuota },
        createResource('Seed', 'Custom::Seed', 'seed', DELETING),
      );
      account.schedule(servedAfter, () => account.setStatus('Seed', 'DELETE_COMPLETE'));

      expect(await isWaitingAfterOneMinute(account, request)).toBe(expectedToWait);
    });
  });

  test('of 10, the third guard responds early in an update cleanup, and the janitor deletes its ENI', async () => {
    const createRemovedResources = () =>
      [
        createJanitorResource(),
        createSecurityGroupResource(),
        createGuardResource(),
        createOtherGuard('A'),
        createOtherGuard('B'),
      ].map((resource) => ({ ...resource, definition: null }));
    const createCleanupAccount = () =>
      new FakeAccount({ concurrencyQuota: 10, enis: [createDrainingEni()] }, createRemovedResources(), {
        status: 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS',
        events: [createGuardResource({ type: 'AWS::CloudFormation::CustomResource' })],
      });
    expect(await isWaitingAfterOneMinute(createCleanupAccount())).toBe(false);

    const account = createCleanupAccount();
    await invokeHandler(account.schedule(4 * MINUTE, () => account.releaseEni('eni-01')));
    expect(account.mutations).toMatchObject([{ id: 'eni-01' }]);
  });

  test('of 10, the janitor deletes the ENI on a retained security group whose guard responded early', async () => {
    const deleted = { status: 'DELETE_COMPLETE' };
    const resources = [
      createJanitorResource(),
      createFunctionResource(deleted),
      createGuardResource(deleted),
      createOtherGuard('A', deleted),
      createOtherGuard('B', deleted),
    ];
    const enis = [createDrainingEni({ description: 'AWS Lambda VPC ENI-reports' })];
    const account = new FakeAccount({ concurrencyQuota: 10, enis }, resources);
    await invokeHandler(account.schedule(4 * MINUTE, () => account.releaseEni('eni-01')));

    expect(account.mutations).toMatchObject([{ id: 'eni-01' }]);
  });

  test('of 10, the third guard waits when GetAccountSettings is denied', async () => {
    const account = injectFault(
      createGuardedAccount({ concurrencyQuota: 10 }, createOtherGuard('A'), createOtherGuard('B')),
      'GetAccountSettings',
      createDeniedError,
    );

    expect(await isWaitingAfterOneMinute(account)).toBe(true);
  });

  test.each([
    ['b', true],
    ['c', false],
  ])('of 10, only the first two guards of three nested stacks wait (stack %s: %s)', async (name, expectedToWait) => {
    const nested = ['a', 'b', 'c'].map((id) => createResource(id, 'CloudFormation::Stack', getStackId(id), DELETING));
    const account = new FakeAccount({ concurrencyQuota: 10 }, [createJanitorResource(), ...nested]);
    account.addStack(name, [createSecurityGroupResource(), createGuardResource()], { parentId: getStackId('app') });

    expect(await isWaitingAfterOneMinute(account, createGuardRequest({}, { StackId: getStackId(name) }))).toBe(
      expectedToWait,
    );
  });
});
