// The safety net's scope, deletions and retries in one run.
import {
  createDrainingEni,
  createFunction,
  createEni,
  createOrphanEni,
  createResource,
  DELETING,
  createDeniedError,
  createTransientError,
  getStackId,
  START_TIME,
  createFunctionResource,
  createSecurityGroupResource,
  createJanitorResource,
  createSubnetResource,
} from '../../support/fake-account.ts';
import { getCalls, injectFault, MINUTE } from '../support.ts';
import {
  createAttemptEvents,
  FAILED,
  createDeletingAccount,
  createStackEvent,
  run,
  createFailedAccount,
  FAILED_STACK,
} from './support.ts';

const RETAINED = { definition: { DeletionPolicy: 'Retain' } };
const UPDATE_CLEANUP = { status: 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS', deletedAt: undefined };

test.each(['CREATE_COMPLETE', 'UPDATE_IN_PROGRESS', 'UPDATE_ROLLBACK_FAILED'])(
  'makes one API call when the only stack is %s',
  async (status) => {
    const account = createDeletingAccount({ enis: [createOrphanEni()] }, undefined, { status });

    expect(await run(account, { retryStacks: '*' })).toMatchObject({ seconds: 0, metrics: {}, removed: [] });
    expect(account.calls).toHaveLength(1);
  },
);

describe('scope', () => {
  const named = { description: 'AWS Lambda VPC ENI-reports' };
  const markRemoved = (fields) => ({ definition: null, ...fields });
  const replaced = {
    ...UPDATE_CLEANUP,
    events: [createSubnetResource(DELETING), createSubnetResource({ physicalId: 'subnet-0b' }), createSubnetResource()],
  };

  test.each([
    ['a subnet that is being deleted', [createSubnetResource()], {}, {}, true],
    ['a rollback', [createSecurityGroupResource()], { status: 'ROLLBACK_IN_PROGRESS' }, {}, true],
    ['a failed rollback', [createSecurityGroupResource(FAILED)], { status: 'ROLLBACK_FAILED' }, {}, true],
    [
      'a retained subnet',
      [createSubnetResource(RETAINED), createSecurityGroupResource()],
      {},
      { securityGroupIds: [] },
      false,
    ],
    ['a nested stack by itself', [createSubnetResource()], { parentId: getStackId('live') }, {}, false],
    ["the stack's function in an imported network", [createFunctionResource(DELETING)], {}, named, true],
    ['an unattributed ENI in an imported network', [createFunctionResource(DELETING)], {}, {}, false],
    [
      'a subnet that an update cleanup is deleting',
      [createSubnetResource(markRemoved(DELETING))],
      UPDATE_CLEANUP,
      {},
      true,
    ],
    ['a subnet that an update has replaced', [createSubnetResource({ physicalId: 'subnet-0b' })], replaced, {}, true],
    ['a removed subnet that may still be retained', [createSubnetResource(markRemoved())], UPDATE_CLEANUP, {}, false],
    [
      'a function that an update cleanup is deleting',
      [createSubnetResource(), createFunctionResource(markRemoved(DELETING))],
      UPDATE_CLEANUP,
      named,
      true,
    ],
    [
      'a function that an update does not remove',
      [
        createSubnetResource(),
        createFunctionResource(),
        createSecurityGroupResource(markRemoved({ ...DELETING, physicalId: 'sg-0c' })),
      ],
      UPDATE_CLEANUP,
      named,
      false,
    ],
  ])('deletes an orphaned ENI only if it is in scope, for %s', async (_, resources, stack, fields, isRemoved) => {
    const { removed } = await run(createDeletingAccount({ enis: [createOrphanEni(fields)] }, resources, stack));

    expect(removed).toEqual(isRemoved ? ['eni-01'] : []);
  });

  test("deletes an ENI with an earlier function's name when the template has the function's subnet and security group IDs", async () => {
    const definition = { Properties: { VpcConfig: { SubnetIds: ['subnet-0a'], SecurityGroupIds: ['sg-0a'] } } };
    const account = createDeletingAccount({ enis: [createDrainingEni()] }, [
      createFunctionResource({ ...DELETING, definition }),
    ]);

    expect((await run(account.schedule(MINUTE, () => account.releaseEni('eni-01')))).removed).toEqual(['eni-01']);
  });

  test("does not delete another service's orphaned ENI", async () => {
    expect(
      (await run(createDeletingAccount({ enis: [createEni({ description: 'RDSNetworkInterface' })] }))).removed,
    ).toEqual([]);
  });
});

/** Matches a time from `seconds` until the next possible iteration, 3 s later. */
const matchWithinOnePoll = (seconds) => ({
  asymmetricMatch: (at) => at >= seconds * 1000 && at < (seconds + 3) * 1000,
});

describe('evidence', () => {
  test.each([
    ["3 s if it has the stack's function name, in a running deletion", createDeletingAccount, 'reports', 3],
    ["3 s if it has the stack's function name, in a failed deletion", createFailedAccount, 'reports', 3],
    ['120 s if it has another name', createDeletingAccount, 'billing', 120],
  ])("deletes an orphan on the stack's security group after %s", async (_, account, name, seconds) => {
    const enis = [createOrphanEni({ description: `AWS Lambda VPC ENI-${name}` })];
    const orphaned = account({ enis }, [
      createSecurityGroupResource(),
      createFunctionResource({ status: 'DELETE_COMPLETE' }),
    ]);

    expect((await run(orphaned)).metrics).toEqual({ Removed: 1 });
    expect(orphaned.mutations).toMatchObject([{ at: matchWithinOnePoll(seconds) }]);
  });

  test("deletes a detached ENI with an earlier function's name after 120 s, if the stack's parameters give its placement", async () => {
    const parameters = new Map([
      ['Subnets', 'subnet-0a,subnet-0b'],
      ['Groups', 'sg-0a'],
    ]);
    const enis = [createOrphanEni(), createOrphanEni({ id: 'eni-02', securityGroupIds: ['sg-0a', 'sg-0b'] })];
    const account = createDeletingAccount({ enis }, [createFunctionResource(DELETING)], { parameters });

    await run(account);

    expect(account.mutations).toMatchObject([{ id: 'eni-01', at: matchWithinOnePoll(120) }]);
  });

  test('does not delete the ENI of a function that appears during the grace period', async () => {
    const account = createFailedAccount({ enis: [createOrphanEni()] }).schedule(100_000, () =>
      account.functions.push(createFunction()),
    );

    expect((await run(account)).removed).toEqual([]);
  });
});

describe('a run ends', () => {
  test('once it has deleted an ENI that Lambda released', async () => {
    const account = createDeletingAccount({ enis: [createDrainingEni()] }).schedule(MINUTE, () =>
      account.releaseEni('eni-01'),
    );

    const { removed, seconds } = await run(account);

    expect(removed).toEqual(['eni-01']);
    expect(seconds).toBeLessThan(90);
  });

  test('before the next run, while an ENI is draining', async () => {
    const { seconds, metrics } = await run(createDeletingAccount({ enis: [createDrainingEni()] }));

    expect(seconds).toBeGreaterThanOrEqual(240);
    expect(seconds).toBeLessThan(270);
    expect(metrics).toEqual({});
  });

  test('at once when the draining ENI belongs to a failed stack', async () => {
    expect(await run(createFailedAccount({ enis: [createDrainingEni()] }))).toMatchObject({ seconds: 0, metrics: {} });
  });

  test('after two observations of a blocked stack, and logs the remediation', async () => {
    const { logs, metrics, seconds } = await run(
      createFailedAccount({ enis: [createDrainingEni()], functions: [createFunction({ version: '7' })] }),
    );

    expect({ metrics, seconds }).toEqual({ metrics: { Blocked: 1 }, seconds: 3 });
    expect(logs.find(({ event }) => event === 'blocked')).toMatchObject({
      stack: 'app',
      reason: expect.stringContaining('aws lambda delete-function --function-name reports --qualifier 7'),
    });
  });
});

describe('with many stacks', () => {
  function createPreviews(count, stack) {
    const account = createDeletingAccount({ enis: [], subnets: [], nonVpcVersionCount: 5000 }, [], {
      status: 'CREATE_COMPLETE',
    });
    for (let index = 0; index < count; index++) {
      const [vpcId, subnetId] = [`vpc-${index}`, `subnet-${index}`];
      account.addStack(
        `pr-${index}`,
        [createSubnetResource({ physicalId: subnetId }), createFunctionResource({ physicalId: `worker-${index}` })],
        stack,
      );
      account.subnets.push({ id: subnetId, vpcId });
      account.enis.push(createOrphanEni({ id: `eni-${index}`, vpcId, subnetId }));
    }
    return account;
  }

  test('shares one function scan and batched ENI reads among 250 stacks', async () => {
    const account = createPreviews(250);

    expect((await run(account)).metrics).toEqual({ Removed: 250 });
    expect(getCalls(account, 'ListFunctions').length).toBeLessThanOrEqual(2 + 101);
    // Two batches of VPCs in each iteration of the 2-minute grace period.
    expect(getCalls(account, 'DescribeNetworkInterfaces').length).toBeLessThanOrEqual(60);
  });

  test('deletes an ENI once when two stacks have it in scope', async () => {
    const account = createDeletingAccount({ enis: [createOrphanEni()] }, [createSubnetResource()]);
    account.addStack('other', [createSecurityGroupResource()]);

    expect((await run(account)).removed).toEqual(['eni-01']);
  });

  test.each([
    ['denied', createDeniedError],
    ['failing', createTransientError],
  ])('counts a %s call for one stack, and continues with the others', async (_, error) => {
    const account = createPreviews(3);
    account.interceptCall = (action, id) => {
      if (id === getStackId('pr-1')) throw error(action);
    };

    const { removed, metrics, logs } = await run(account);

    expect({ removed, metrics }).toEqual({ removed: ['eni-0', 'eni-2'], metrics: { Removed: 2, CouldNotWork: 1 } });
    expect(logs.find(({ event }) => event === 'cannot-work').stack).toBe('pr-1');
  });

  /** Each ListStackResources takes 30 s, on timers that run concurrently. */
  async function runWithSlowReads(account, runCount) {
    jest.useFakeTimers({ now: START_TIME });
    Object.defineProperty(account, 'now', { get: () => Date.now() });
    account.clock.sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
    account.interceptCall = (action, id) =>
      action.endsWith('ListStackResources')
        ? account.clock.sleep(30_000).then(() => account.getStack(id).resources)
        : undefined;
    const remainingByRun = [];
    for (let count = 0; count < runCount; count++) {
      await Promise.all([run(account), jest.advanceTimersByTimeAsync(5 * MINUTE)]);
      remainingByRun.push(account.enis.map(({ id }) => id));
    }
    jest.useRealTimers();
    return remainingByRun;
  }

  test('reaches all old failures over several runs, when one run cannot read them all', async () => {
    const remainingByRun = await runWithSlowReads(
      createPreviews(80, { ...FAILED_STACK, deletedAt: START_TIME - 600 * MINUTE }),
      8,
    );

    expect(remainingByRun[0].length).toBeGreaterThan(40);
    expect(remainingByRun.at(-1)).toEqual([]);
  });

  test('sweeps the newest failure in the first run, while older stacks are still being read', async () => {
    const account = createPreviews(200, FAILED_STACK);
    account.getStack(getStackId('pr-150')).deletedAt = START_TIME - MINUTE;

    const [remaining] = await runWithSlowReads(account, 1);

    expect(remaining.length).toBeGreaterThan(100);
    expect(remaining).not.toContain('eni-150');
  });

  test.each([
    [12_500, { Removed: 1 }],
    [30_000, { CouldNotWork: 1 }],
  ])('with %d function versions at 500 ms per page, one run counts %j', async (nonVpcVersionCount, expected) => {
    const account = createFailedAccount({ enis: [createOrphanEni()], nonVpcVersionCount });
    account.interceptCall = (action) => void (action === 'lambda:ListFunctions' && account.clock.sleep(500));

    expect((await run(account)).metrics).toEqual(expected);
  });
});

test.each([
  ['ListStacks is denied', 'ListStacks', createDeniedError],
  ['ListFunctions is denied', 'ListFunctions', createDeniedError],
  ['deleting is denied', 'delete', createDeniedError],
  ['EC2 is down', 'ec2', createTransientError],
  ['the code throws a TypeError', 'ec2', () => new TypeError('a bug')],
])('counts CouldNotWork when %s', async (_, action, error) => {
  const { metrics } = await run(injectFault(createDeletingAccount({ enis: [createOrphanEni()] }), action, error));

  expect(metrics).toEqual({ CouldNotWork: 1 });
});

const createDryRunJanitor = (DryRun) =>
  createJanitorResource({ status: 'DELETE_COMPLETE', definition: { Properties: { DryRun } } });

test.each([
  ['true', []],
  [{ Ref: 'Dry' }, []],
  [{ 'Fn::ImportValue': 'unknown' }, []],
  [{ Ref: 'Live' }, ['eni-01']],
  [undefined, ['eni-01']],
])("when the stack's janitor has DryRun %j, deletes %j", async (dryRun, expected) => {
  const parameters = new Map([
    ['Dry', 'True'],
    ['Live', 'false'],
  ]);
  const account = createFailedAccount(
    { enis: [createOrphanEni()] },
    [createSubnetResource(FAILED), createDryRunJanitor(dryRun)],
    {
      parameters,
    },
  );

  expect((await run(account)).removed).toEqual(expected);
});

describe('retries', () => {
  function createAccountWithNestedStack(resources, attemptTimes) {
    const nested = createResource('Network', 'CloudFormation::Stack', getStackId('nested'), FAILED);
    const account = createFailedAccount({}, [createSubnetResource(FAILED), nested]);
    const events = attemptTimes.toReversed().map((at) => ({ ...nested, status: 'DELETE_IN_PROGRESS', at }));
    account.addStack('nested', resources, { ...FAILED_STACK, parentId: getStackId('app'), events });
    return account;
  }

  test('does not retry if a blocker has appeared since the loop last observed the stack', async () => {
    const account = createFailedAccount();
    account.addStack('running', [createSecurityGroupResource({ physicalId: 'sg-0r' })]);
    account.securityGroups.push({ ...account.securityGroups[0], id: 'sg-0r', name: 'default', vpcId: 'vpc-0r' });
    account.enis.push(createDrainingEni({ vpcId: 'vpc-0r', subnetId: 'subnet-0r', securityGroupIds: ['sg-0r'] }));
    account.schedule(MINUTE, () => account.enis.push(createEni({ id: 'eni-02' })));

    const { logs, seconds } = await run(account, { retryStacks: 'app' });

    expect(seconds).toBeGreaterThanOrEqual(240);
    expect(account.deletedStacks).toEqual([]);
    expect(logs.find(({ event }) => event === 'not-retried').cause).toBe('its deletion is still blocked');
  });

  const bucket = createResource('Bucket', 'S3::Bucket', 'b', FAILED);

  test.each([
    ['once it has cleared the network', createFailedAccount({ enis: [createOrphanEni()] })],
    ['when a janitor failed', createFailedAccount({}, [createSubnetResource(), createJanitorResource(FAILED)])],
    [
      'when the failed security group has been deleted manually',
      createFailedAccount({ securityGroups: [] }, [createSecurityGroupResource(FAILED)]),
    ],
    [
      'when only the network of a nested stack failed',
      createAccountWithNestedStack([createSecurityGroupResource(FAILED)], [START_TIME - 40 * MINUTE]),
    ],
    ['a second time', createFailedAccount({}, undefined, { events: createAttemptEvents(2) })],
  ])('retries %s', async (_, account) => {
    await run(account, { retryStacks: 'pr-*, a?p*' });

    expect(account.deletedStacks).toEqual(['app']);
  });

  test.each([
    ['with no pattern', createFailedAccount(), ''],
    ['for another name', createFailedAccount(), 'ap'],
    ['for a pattern that is not valid', createFailedAccount(), '*/*'],
    ['a third time', createFailedAccount({}, undefined, { events: createAttemptEvents(3) })],
    [
      'after a second attempt that lacks our ClientRequestToken',
      createFailedAccount({}, undefined, {
        events: [
          ...createAttemptEvents(1).map((event) => ({ ...event, requestToken: 'Console-DeleteStack-1' })),
          ...createAttemptEvents(1),
        ],
      }),
    ],
    ['when a nested stack failed with no failed resource in it', createAccountWithNestedStack([], [])],
    [
      'when someone has deleted a nested stack directly',
      createAccountWithNestedStack(
        [createSecurityGroupResource(FAILED)],
        [START_TIME - 40 * MINUTE, START_TIME - 5 * MINUTE],
      ),
    ],
    [
      'when its janitor has DryRun',
      createFailedAccount({}, [createSubnetResource(FAILED), createDryRunJanitor('true')]),
    ],
    ['with no service role', createFailedAccount({}, undefined, { roleArn: undefined })],
    ['with termination protection', createFailedAccount({}, undefined, { isProtected: true })],
    [
      'after a rollback',
      createFailedAccount({}, undefined, { status: 'ROLLBACK_FAILED', events: [createStackEvent('ROLLBACK_FAILED')] }),
    ],
    [
      'when the status is stale',
      createFailedAccount({}, undefined, {
        events: [createStackEvent('DELETE_IN_PROGRESS'), ...createAttemptEvents(1)],
      }),
    ],
    ['when something else failed too', createFailedAccount({}, [createSubnetResource(FAILED), bucket])],
    ['when no resource failed', createFailedAccount({}, [createSubnetResource()])],
    [
      'when the last attempt retained something',
      createFailedAccount({}, [
        createSubnetResource(FAILED),
        createSecurityGroupResource({ status: 'DELETE_SKIPPED' }),
      ]),
    ],
    ['when the template cannot be read', createFailedAccount({}, undefined, { template: '[' })],
    ['while an ENI blocks the network', createFailedAccount({ enis: [createEni()] })],
    ['while an ENI is draining', createFailedAccount({ enis: [createDrainingEni()] })],
    [
      'when security groups could not be read',
      injectFault(createFailedAccount(), 'DescribeSecurityGroups', createDeniedError),
    ],
  ])('does not retry %s', async (_, account, ...[retryStacks = '*']) => {
    await run(account, { retryStacks });

    expect(account.deletedStacks).toEqual([]);
  });

  test('only logs the ENI deletion and the retry in a dry run', async () => {
    const account = createFailedAccount({ enis: [createOrphanEni()] });

    const { logs, removed } = await run(account, { retryStacks: '*', dryRun: true });

    expect([...removed, ...account.deletedStacks]).toEqual([]);
    expect(logs.filter(({ event }) => event === 'would-do').map(({ id }) => id)).toEqual(['eni-01', 'app']);
  });
});

test.each([
  ['prod-*,a?p', {}],
  ['not a pattern', { CouldNotWork: 1 }],
])('with ExcludeStacks %j, does not read or change the stack', async (excludeStacks, expectedMetrics) => {
  const account = createFailedAccount({ enis: [createOrphanEni()] });

  const { metrics, logs } = await run(account, { retryStacks: '*', excludeStacks });

  expect(metrics).toEqual(expectedMetrics);
  expect(logs[0].event).toBe('summary');
  expect(account.calls.filter(({ action }) => action !== 'cloudformation:ListStacks')).toEqual([]);
});
