// When the handler lists the account's functions, which is 100 calls or more in the large accounts here.
import { invokeHandler, createGuardRequest, createJanitorRequest } from '../../support/invoke-handler.ts';
import {
  createDrainingEni,
  createFunction,
  createEni,
  createOrphanEni,
  createResource,
  DELETING,
  FakeAccount,
  createTransientError,
  START_TIME,
  createFunctionResource,
  createSecurityGroupResource,
  createGuardResource,
  createJanitorResource,
} from '../../support/fake-account.ts';
import { getCalls, expectResponse, MINUTE, createAccount } from '../support.ts';

const LARGE = { nonVpcVersionCount: 5000 };
const PAGES = 101;
const getScanCalls = (account) => getCalls(account, 'ListFunctions');
/** Returns the time of the third ListFunctions call. The first two only determine whether the account is large. */
const getFullScanStartMs = (account) => getScanCalls(account)[2].at;

test.each([
  ['no Lambda ENI', new FakeAccount({ enis: [createEni()] })],
  [
    'a function whose deletion waits for its ENI',
    createAccount({ enis: [createDrainingEni()] }, createFunctionResource(DELETING)),
  ],
  ['a guard in progress', createAccount({ enis: [createDrainingEni()] }, createGuardResource())],
])('with %s, the janitor does not call ListFunctions', async (_, account) => {
  await invokeHandler(account.schedule(10 * MINUTE, () => (account.enis = [])));

  expect(getScanCalls(account)).toEqual([]);
});

describe.each([
  ['the janitor', createJanitorResource(), createJanitorRequest()],
  ['a guard', createGuardResource(), createGuardRequest()],
])('%s', (_, resource, request) => {
  const createDrainingAccount = (contents, ...more) =>
    new FakeAccount({ enis: [createDrainingEni()], ...contents }, [createSecurityGroupResource(), resource, ...more]);

  test('deletes a released ENI at the second observation, without a complete function scan', async () => {
    const account = createDrainingAccount(LARGE).schedule(4 * MINUTE, () => account.releaseEni('eni-01'));

    await invokeHandler(account, request);

    expect(account.mutations[0].at - 4 * MINUTE).toBeGreaterThanOrEqual(3000);
    expect(account.mutations[0].at - 4 * MINUTE).toBeLessThanOrEqual(13_000);
    expect(getScanCalls(account)).toHaveLength(2);
  });

  test('scans a small account immediately, and only once', async () => {
    const account = createDrainingAccount({ nonVpcVersionCount: 50 }).schedule(10 * MINUTE, () => (account.enis = []));

    await invokeHandler(account, request);

    expect(getScanCalls(account)).toHaveLength(2);
    expect(getScanCalls(account)[1].at).toBeLessThan(20_000);
  });

  test.each([0, 0.99])('scans a large account after 5 to 7 minutes (jitter %d)', async (jitter) => {
    const account = createDrainingAccount({ ...LARGE, random: () => jitter }).schedule(
      10 * MINUTE,
      () => (account.enis = []),
    );

    await invokeHandler(account, request);

    expect(getFullScanStartMs(account) / MINUTE).toBeCloseTo(5 + 2 * jitter, 0);
    expect(getScanCalls(account)).toHaveLength(2 + PAGES);
  });

  test.each([
    ['a function left', createFunctionResource()],
    ['a failure', createResource('Bucket', 'S3::Bucket', 'b', { status: 'DELETE_FAILED', at: START_TIME })],
  ])('scans a large account immediately when the stack is idle with %s', async (_, other) => {
    const account = createDrainingAccount(LARGE, other).schedule(MINUTE, () => (account.enis = []));

    await invokeHandler(account, request);

    expect(getFullScanStartMs(account)).toBeLessThan(20_000);
  });
});

test('the janitor scans before it names a consumer, without restarting the stall timeout', async () => {
  const account = new FakeAccount({ ...LARGE, enis: [createDrainingEni()], functions: [createFunction()] });

  const result = await invokeHandler(account, createJanitorRequest({ Patience: '2m' }));

  expectResponse(result, { status: 'FAILED', rule: 'stalled', minSeconds: 120, maxSeconds: 140 });
  expect(result.reason).toContain('Lambda function reports');
});

test('skips an ENI with a consumer if it was first observed detached, even after an observed release', async () => {
  const account = new FakeAccount({ enis: [createOrphanEni()], functions: [createFunction()] });
  account
    .schedule(1000, () => (account.enis = [createDrainingEni()]))
    .schedule(MINUTE, () => account.releaseEni('eni-01'));

  await invokeHandler(account, createJanitorRequest({ Patience: '2m' }));

  expect(account.mutations).toEqual([]);
});

test('scans again for an ENI that appears after a function scan', async () => {
  const account = new FakeAccount({ enis: [createDrainingEni(), createEni({ id: 'eni-02' })] });
  account.schedule(MINUTE, () => {
    account.enis = [createDrainingEni({ id: 'eni-03' })];
    account.functions = [createFunction()];
  });

  expectResponse(await invokeHandler(account, createJanitorRequest({ Patience: '2m' })), {
    status: 'FAILED',
    rule: 'stalled',
    minSeconds: 170,
    maxSeconds: 190,
  });
});

test.each([
  ['an external owner', [], (account) => (account.functions = []), 135],
  [
    'the stack',
    [createFunctionResource(DELETING)],
    (account) => account.setStatus('Fn', 'DELETE_COMPLETE') ?? (account.functions = []),
    125,
  ],
])('deletes a detached ENI once %s has deleted its function', async (_, resources, remove, seconds) => {
  const account = createAccount({ enis: [createOrphanEni()], functions: [createFunction()] }, ...resources);
  account.schedule(25_000, () => remove(account));

  await invokeHandler(account);

  expect(account.mutations[0].at).toBeLessThan(seconds * 1000);
});

test('retries only the page that failed', async () => {
  const account = new FakeAccount({ ...LARGE, enis: [createOrphanEni()] });
  const failed = new Set();
  account.interceptCall = (action, marker) => {
    if (action === 'lambda:ListFunctions' && marker % 1000 === 0 && !failed.has(marker) && failed.add(marker))
      throw createTransientError(action);
  };

  await invokeHandler(account);

  expect(account.mutations).toHaveLength(1);
  expect(getScanCalls(account)).toHaveLength(1 + PAGES + 5);
});

test('deletes a released ENI while a slow function scan is in progress', async () => {
  const enis = [createOrphanEni(), createDrainingEni({ id: 'eni-02' })];
  const account = new FakeAccount({ ...LARGE, enis }).schedule(MINUTE, () => account.releaseEni('eni-02'));
  account.interceptCall = (action) => void (action === 'lambda:ListFunctions' && account.clock.sleep(3000));

  await invokeHandler(account);

  expect(account.mutations.map(({ id }) => id)).toEqual(['eni-02', 'eni-01']);
  expect(account.mutations[0].at).toBeLessThan(2 * MINUTE);
});

describe('skips the ENI of a new function that ListFunctions returns only later, when it is created', () => {
  function addNewFunction(account) {
    account.enis.push(createOrphanEni({ id: 'eni-new', securityGroupIds: ['sg-0b'] }));
    account.schedule(100_000, () => account.functions.push(createFunction({ securityGroupIds: ['sg-0b'] })));
  }

  test.each([
    ['in mid-invocation', MINUTE],
    ['just before a continuation', 11.9 * MINUTE],
  ])('%s', async (_, at) => {
    const account = new FakeAccount({ enis: [createDrainingEni()] });
    account.schedule(at, () => addNewFunction(account)).schedule(20 * MINUTE, () => account.releaseEni('eni-01'));

    await invokeHandler(account);

    expect(account.mutations).toMatchObject([{ id: 'eni-01' }]);
  });
});

test.each([
  ['the janitor responds FAILED and names the ENI', createJanitorRequest(), 'FAILED', 26],
  ['a guard responds SUCCESS', createGuardRequest(), 'SUCCESS', 15],
])('when a function scan outlasts an invocation, %s', async (_, request, status, minutes) => {
  const own = request.LogicalResourceId === 'Guard' ? createGuardResource() : createJanitorResource();
  const account = new FakeAccount({ nonVpcVersionCount: 20_000, enis: [createOrphanEni()] }, [
    createSecurityGroupResource(),
    own,
  ]);
  account.interceptCall = (action) => void (action === 'lambda:ListFunctions' && account.clock.sleep(2000));

  const { summary, seconds } = await invokeHandler(account, request);

  expect(summary).toMatchObject({ status, rule: 'stalled', blockers: [{ id: 'eni-01' }] });
  expect(seconds).toBeLessThan((minutes + 1) * 60);
  expect(account.mutations).toEqual([]);
});
