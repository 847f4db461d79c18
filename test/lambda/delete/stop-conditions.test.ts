// When the janitor responds, and with which status.
import { invokeHandler, createJanitorRequest } from '../../support/invoke-handler.ts';
import {
  createDeletedFunctionResource,
  createDrainingEni,
  createFunction,
  createGuardDutyEndpoint,
  createManagedEni,
  createEni,
  createOrphanEni,
  createResource,
  DELETING,
  createDeniedError,
  FakeAccount,
  createTransientError,
  START_TIME,
  createFunctionResource,
  createSecurityGroupResource,
  createGuardResource,
  createJanitorResource,
  createSubnetResource,
} from '../../support/fake-account.ts';
import { expectResponse, injectFault, MINUTE, createAccount } from '../support.ts';

describe('the janitor', () => {
  test('responds after two observations when nothing blocks', async () => {
    expect((await invokeHandler(new FakeAccount())).seconds).toBe(3);
  });

  test('still deletes an orphan when the first observation is empty', async () => {
    const account = new FakeAccount({ enis: [createOrphanEni()] });
    account.interceptCall = (action) => (action.endsWith('Interfaces') && account.elapsedMs === 0 ? [] : undefined);

    await invokeHandler(account);

    expect(account.enis).toEqual([]);
  });

  test('does not respond while a resource with an ENI is being deleted', async () => {
    const enis = [createManagedEni('RDSNetworkInterface')];
    const account = createAccount({ enis }, createResource('Db', 'RDS::DBInstance', 'db', DELETING));
    account.schedule(30 * MINUTE, () => (account.enis = []));
    account.schedule(30 * MINUTE, () => account.setStatus('Db', 'DELETE_COMPLETE'));

    expectResponse(await invokeHandler(account), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 1800,
      maxSeconds: 1820,
    });
  });

  test('responds SUCCESS when the network has been empty for 30 seconds, although the stack is in progress', async () => {
    const createDistributionResource = createResource('Cdn', 'CloudFront::Distribution', 'E1', DELETING);

    expectResponse(await invokeHandler(createAccount({}, createDistributionResource)), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 30,
      maxSeconds: 50,
    });
  });

  test("responds SUCCESS without waiting for its stack's guards", async () => {
    expectResponse(await invokeHandler(createAccount({}, createGuardResource())), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 3,
      maxSeconds: 23,
    });
  });

  test('does not report a circular wait with an in-stack function while a guard is in progress', async () => {
    const account = createAccount(
      { enis: [createDrainingEni()], functions: [createFunction()] },
      createFunctionResource(),
      createGuardResource(),
    );
    account.schedule(10 * MINUTE, () => account.setStatus('Guard', 'DELETE_COMPLETE'));

    expectResponse(await invokeHandler(account), {
      status: 'SUCCESS',
      rule: 'waiting-for-us',
      minSeconds: 600,
      maxSeconds: 620,
    });
  });

  test('responds SUCCESS without waiting when the only ENI is that of an in-stack NAT gateway', async () => {
    const enis = [createManagedEni('Interface for NAT Gateway nat-0a')];

    expectResponse(await invokeHandler(createAccount({ enis }, createResource('Nat', 'EC2::NatGateway', 'nat-0a'))), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 3,
      maxSeconds: 23,
    });
  });

  test('responds SUCCESS after 30 seconds when the only blocker is an in-stack function that is deleted after it', async () => {
    const account = createAccount(
      { enis: [createDrainingEni()], functions: [createFunction()] },
      createFunctionResource(),
    );

    expectResponse(await invokeHandler(account), {
      status: 'SUCCESS',
      rule: 'waiting-for-us',
      minSeconds: 30,
      maxSeconds: 50,
    });
  });

  test('waits for a draining ENI and deletes it when an in-stack function also blocks', async () => {
    const enis = [createDrainingEni(), createDrainingEni({ id: 'eni-02', securityGroupIds: ['sg-0b'] })];
    const account = createAccount({ enis, functions: [createFunction()] }, createFunctionResource());
    account.schedule(5 * MINUTE, () => account.releaseEni('eni-02'));

    await invokeHandler(account);

    expect(account.mutations).toMatchObject([{ id: 'eni-02' }]);
  });

  test.each([
    // CloudFormation's record is trusted for 20 minutes, and the stall timeout is 25 minutes.
    ['DELETE_COMPLETE', 'FAILED', 'stalled', (20 + 25) * 60],
    ['DELETE_FAILED', 'FAILED', 'stalled', 60],
  ])(
    'when an ENI remains of an in-stack NAT gateway that is %s, responds %s',
    async (status, response, rule, seconds) => {
      const nat = createResource('Nat', 'EC2::NatGateway', 'nat-0a', { status, at: START_TIME });

      expectResponse(
        await invokeHandler(createAccount({ enis: [createManagedEni('Interface for NAT Gateway nat-0a')] }, nat)),
        { status: response, rule, minSeconds: seconds, maxSeconds: seconds + 20 },
      );
    },
  );

  test('responds FAILED when an in-stack function blocks and another resource is DELETE_FAILED', async () => {
    const failed = createResource('Bucket', 'S3::Bucket', 'b', { status: 'DELETE_FAILED', at: START_TIME });
    const account = createAccount(
      { enis: [createDrainingEni()], functions: [createFunction()] },
      createFunctionResource(),
      failed,
    );

    const result = await invokeHandler(account);

    expectResponse(result, { status: 'FAILED', rule: 'stalled', minSeconds: 60, maxSeconds: 80 });
    expect(result.reason).toContain('Bucket failed to delete');
  });

  test('responds SUCCESS after 55 minutes and logs a likely cause when an ENI is never released', async () => {
    const result = await invokeHandler(new FakeAccount({ enis: [createDrainingEni(), createEni({ id: 'eni-02' })] }));

    expectResponse(result, { status: 'SUCCESS', rule: 'time-up', minSeconds: 55 * 60, maxSeconds: 55 * 60 + 20 });
    expect(result.summary).toMatchObject({ blockerCount: 2, note: expect.stringContaining('Kafka') });
  });

  test("measures the deadline from CloudFormation's request when that is delivered late", async () => {
    const account = new FakeAccount({ enis: [createDrainingEni()] }, [
      createSubnetResource(),
      createJanitorResource({ at: START_TIME - 50 * MINUTE }),
    ]);

    expectResponse(await invokeHandler(account), {
      status: 'SUCCESS',
      rule: 'time-up',
      minSeconds: 5 * 60,
      maxSeconds: 5 * 60 + 20,
    });
  });

  test.each([
    [{}, 'FAILED', 25 * 60],
    [{ Patience: '5m' }, 'FAILED', 5 * 60],
    [{ OnBlocked: 'CONTINUE' }, 'SUCCESS', 25 * 60],
  ])('with %j and a blocker, responds %s after the stall timeout', async (properties, status, seconds) => {
    expectResponse(await invokeHandler(new FakeAccount({ enis: [createEni()] }), createJanitorRequest(properties)), {
      status,
      rule: 'stalled',
      minSeconds: seconds,
      maxSeconds: seconds + 20,
    });
  });

  test('restarts the stall timeout when an ENI is released', async () => {
    const account = new FakeAccount({ enis: [createEni(), createDrainingEni({ id: 'eni-02' })] });
    account.schedule(10 * MINUTE, () => account.releaseEni('eni-02'));

    expectResponse(await invokeHandler(account), {
      status: 'FAILED',
      rule: 'stalled',
      minSeconds: 35 * 60,
      maxSeconds: 35 * 60 + 20,
    });
  });

  test('restarts the stall timeout when a resource is no longer blocked', async () => {
    const enis = [createEni({ securityGroupIds: [] }), createEni({ id: 'eni-02', subnetId: 'subnet-0b' })];
    const account = new FakeAccount({ enis }, [
      createSubnetResource(),
      createSecurityGroupResource(),
      createJanitorResource(),
    ]);
    account.schedule(10 * MINUTE, () => account.enis.pop());

    expectResponse(await invokeHandler(account), {
      status: 'FAILED',
      rule: 'stalled',
      minSeconds: 35 * 60,
      maxSeconds: 35 * 60 + 20,
    });
  });

  test('does not restart the stall timeout when one blocker replaces another', async () => {
    const account = new FakeAccount({ enis: [createEni()] });
    for (let n = 1; n < 30; n++)
      account.schedule(2 * n * MINUTE, () => (account.enis = [createEni({ id: `eni-1${n}` })]));

    expectResponse(await invokeHandler(account), {
      status: 'FAILED',
      rule: 'stalled',
      minSeconds: 25 * 60,
      maxSeconds: 25 * 60 + 20,
    });
  });

  const RETAINED = { definition: { DeletionPolicy: 'Retain' } };
  const createDatabaseResource = (logicalId, fields) => createResource(logicalId, 'RDS::DBInstance', logicalId, fields);
  test.each([
    ['its database', createManagedEni('RDSNetworkInterface'), [createDatabaseResource('Orders', RETAINED)], 60],
    ['its function', createDrainingEni(), [createFunctionResource(RETAINED)], 60],
    [
      'a database, but the ENI may belong to a deleted database',
      createManagedEni('RDSNetworkInterface'),
      [createDatabaseResource('Orders', RETAINED), createDatabaseResource('Cache', { status: 'DELETE_COMPLETE' })],
      25 * 60,
    ],
  ])('responds FAILED when the stack retains %s', async (_, eni, resources, seconds) => {
    const account = createAccount({ enis: [eni], functions: [createFunction()] }, ...resources);

    expectResponse(await invokeHandler(account), {
      status: 'FAILED',
      rule: 'stalled',
      minSeconds: seconds,
      maxSeconds: seconds + 20,
    });
  });

  test('restarts the stall timeout when a resource is deleted between two observations', async () => {
    const account = createAccount({ enis: [createEni()] }, createResource('Queue', 'SQS::Queue', 'q'));
    account.schedule(10 * MINUTE, () => account.setStatus('Queue', 'DELETE_COMPLETE'));

    expectResponse(await invokeHandler(account), {
      status: 'FAILED',
      rule: 'stalled',
      minSeconds: 35 * 60,
      maxSeconds: 35 * 60 + 20,
    });
  });

  test.each([
    ['another resource', createResource('Other', 'S3::Bucket', 'b')],
    ['another janitor', createJanitorResource({ logicalId: 'Other' })],
  ])('responds FAILED a minute after %s has failed', async (_, other) => {
    const account = createAccount({ enis: [createEni()] }, other);
    account.schedule(5 * MINUTE, () => account.setStatus('Other', 'DELETE_FAILED'));

    expectResponse(await invokeHandler(account), {
      status: 'FAILED',
      rule: 'stalled',
      minSeconds: 6 * 60,
      maxSeconds: 6 * 60 + 20,
    });
  });

  test('does not shorten the stall timeout for a failure of an earlier attempt', async () => {
    const account = createAccount(
      { enis: [createEni()] },
      createResource('Old', 'S3::Bucket', 'b', { status: 'DELETE_FAILED' }),
    );

    expectResponse(await invokeHandler(account), {
      status: 'FAILED',
      rule: 'stalled',
      minSeconds: 25 * 60,
      maxSeconds: 25 * 60 + 20,
    });
  });

  test('responds SUCCESS when a fresh function scan shows that the consumer was just deleted', async () => {
    const account = new FakeAccount({ enis: [createDrainingEni()], functions: [createFunction()] });
    account.schedule(80_000, () => (account.functions = [])).schedule(5 * MINUTE, () => account.releaseEni('eni-01'));

    expectResponse(await invokeHandler(account, createJanitorRequest({ Patience: '90s' })), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 300,
      maxSeconds: 320,
    });
  });
});

describe('on a retry', () => {
  const buildFailedAttempt = (reason) => ({ events: [createJanitorResource({ status: 'DELETE_FAILED', reason })] });
  const createRetriedAccount = (contents, reason) => new FakeAccount(contents, undefined, buildFailedAttempt(reason));

  test('responds SUCCESS when its earlier reason names the same blocker', async () => {
    const buildContents = () => ({ enis: [createDrainingEni()], functions: [createFunction()] });
    const { reason } = await invokeHandler(new FakeAccount(buildContents()));

    expectResponse(await invokeHandler(createRetriedAccount(buildContents(), `Message returned: ${reason}`)), {
      status: 'SUCCESS',
      rule: 'failed-before',
      minSeconds: 30,
      maxSeconds: 50,
    });
  });

  test.each(['Subnet is held by an RDS database (eni-02 +1 more).', 'worded by another release', undefined])(
    'responds SUCCESS when it has failed before with the reason: %s',
    async (reason) => {
      expectResponse(await invokeHandler(createRetriedAccount({ enis: [createEni()] }, reason)), {
        status: 'SUCCESS',
        rule: 'failed-before',
        minSeconds: 30,
        maxSeconds: 50,
      });
    },
  );

  test('waits for a draining ENI and deletes it after 2 minutes of transient errors', async () => {
    const account = injectFault(createRetriedAccount({ enis: [createDrainingEni()] }), 'ec2', createTransientError, {
      until: 2 * MINUTE,
    });

    expectResponse(await invokeHandler(account.schedule(5 * MINUTE, () => account.releaseEni('eni-01'))), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 300,
      maxSeconds: 320,
    });
    expect(account.mutations).toMatchObject([{ id: 'eni-01' }]);
  });

  test('responds after 30 seconds when a function scan takes minutes', async () => {
    const account = createRetriedAccount({
      enis: [createDrainingEni()],
      functions: [createFunction()],
      nonVpcVersionCount: 20_000,
    });
    account.interceptCall = (action) => void (action === 'lambda:ListFunctions' && (account.now += 400));

    expectResponse(await invokeHandler(account), {
      status: 'SUCCESS',
      rule: 'failed-before',
      minSeconds: 30,
      maxSeconds: 50,
    });
  });

  test('responds FAILED when only another janitor has failed before', async () => {
    const events = [createJanitorResource({ logicalId: 'Other', status: 'DELETE_FAILED' })];
    const account = new FakeAccount({ enis: [createEni()] }, undefined, { events });

    expectResponse(await invokeHandler(account), {
      status: 'FAILED',
      rule: 'stalled',
      minSeconds: 25 * 60,
      maxSeconds: 25 * 60 + 20,
    });
  });

  test('responds SUCCESS when the blocker is an in-stack function that is DELETE_SKIPPED', async () => {
    const resources = [
      createSubnetResource(),
      createJanitorResource(),
      createFunctionResource({ status: 'DELETE_SKIPPED' }),
    ];
    const contents = { enis: [createDrainingEni()], functions: [createFunction()] };

    expectResponse(await invokeHandler(new FakeAccount(contents, resources, buildFailedAttempt('Bucket failed'))), {
      status: 'SUCCESS',
      rule: 'failed-before',
      minSeconds: 30,
      maxSeconds: 50,
    });
  });

  test('deletes a draining ENI before it responds, although a blocker remains', async () => {
    const account = createRetriedAccount({ enis: [createEni(), createDrainingEni({ id: 'eni-02' })] }, '(eni-01)');
    account.schedule(5 * MINUTE, () => account.releaseEni('eni-02'));

    expectResponse(await invokeHandler(account), {
      status: 'SUCCESS',
      rule: 'failed-before',
      minSeconds: 300,
      maxSeconds: 320,
    });
    expect(account.mutations).toMatchObject([{ id: 'eni-02' }]);
  });

  test.each([
    ['skips the GuardDuty endpoint while the earlier blocker remains', [createEni()], []],
    ['deletes the GuardDuty endpoint when no other blocker remains', [], [{ action: 'delete-endpoint' }]],
  ])('the janitor %s', async (_, blockers, mutations) => {
    const enis = [...blockers, createManagedEni('VPC Endpoint Interface vpce-0d', { id: 'eni-02' })];
    const account = createRetriedAccount({ enis, endpoints: [createGuardDutyEndpoint()] }, '(eni-01)');

    expect((await invokeHandler(account, createJanitorRequest({ AlsoRemove: 'GUARDDUTY' }))).status).toBe('SUCCESS');
    expect(account.mutations).toMatchObject(mutations);
  });
});

describe('on API failures', () => {
  test.each(['DescribeStacks', 'ListStackResources', 'GetTemplate', 'DescribeNetworkInterfaces', 'ListFunctions'])(
    'a lasting denial of %s ends in SUCCESS after 30 s, with nothing deleted',
    async (action) => {
      const account = injectFault(new FakeAccount({ enis: [createOrphanEni()] }), action, createDeniedError);

      const result = await invokeHandler(account);

      expectResponse(result, { status: 'SUCCESS', rule: 'blind', minSeconds: 30, maxSeconds: 50 });
      expect(result.summary.cause).toContain(action);
      expect(account.mutations).toEqual([]);
    },
  );

  test.each([
    ['20 seconds of denials', createDeniedError, 20],
    ['150 seconds of transient errors', createTransientError, 150],
  ])('retries and deletes the orphan after %s', async (_, error, seconds) => {
    const account = injectFault(
      createAccount({ enis: [createOrphanEni()] }, createDeletedFunctionResource()),
      ':',
      error,
      { until: seconds * 1000 },
    );

    expectResponse(await invokeHandler(account), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: seconds,
      maxSeconds: seconds + 20,
    });
    expect(account.enis).toEqual([]);
  });

  test('deletes an ENI whose release it observes when ListFunctions is denied', async () => {
    const account = injectFault(new FakeAccount({ enis: [createDrainingEni()] }), 'ListFunctions', createDeniedError);
    account.schedule(10 * MINUTE, () => account.releaseEni('eni-01'));

    expectResponse(await invokeHandler(account), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 603,
      maxSeconds: 623,
    });
    expect(account.enis).toEqual([]);
  });

  test('responds SUCCESS when it cannot confirm a consumer because ListFunctions is denied', async () => {
    const account = new FakeAccount({ enis: [createDrainingEni()], functions: [createFunction()] });
    injectFault(account, 'ListFunctions', createDeniedError, { from: MINUTE });

    expectResponse(await invokeHandler(account, createJanitorRequest({ Patience: '2m' })), {
      status: 'SUCCESS',
      rule: 'blind',
      minSeconds: 150,
      maxSeconds: 170,
    });
  });

  test('responds SUCCESS after 3 minutes of transient errors, or 10 if a blocker was observed', async () => {
    const blocked = injectFault(new FakeAccount({ enis: [createEni()] }), 'ec2', createTransientError, {
      from: MINUTE,
    });

    expectResponse(await invokeHandler(injectFault(new FakeAccount(), 'ec2', createTransientError)), {
      status: 'SUCCESS',
      rule: 'blind',
      minSeconds: 180,
      maxSeconds: 200,
    });
    expectResponse(await invokeHandler(blocked, createJanitorRequest({ Patience: '2m' })), {
      status: 'SUCCESS',
      rule: 'blind',
      minSeconds: 660,
      maxSeconds: 680,
    });
  });

  test('deletes orphans when DescribeSecurityGroups is denied, and retries when its error is transient', async () => {
    const [forbidden, down] = [createDeniedError, createTransientError].map((error) =>
      injectFault(
        createAccount({ enis: [createOrphanEni()] }, createDeletedFunctionResource()),
        'DescribeSecurityGroups',
        error,
        { until: MINUTE },
      ),
    );

    expectResponse(await invokeHandler(forbidden), { status: 'SUCCESS', rule: 'clear', minSeconds: 3, maxSeconds: 23 });
    expectResponse(await invokeHandler(down), { status: 'SUCCESS', rule: 'clear', minSeconds: 60, maxSeconds: 80 });
    expect(forbidden.enis).toEqual([]);
  });
});
