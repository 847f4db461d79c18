// When the handler executes a mutation.
import { invokeHandler, createJanitorRequest } from '../../support/invoke-handler.ts';
import {
  createDrainingEni,
  createFunction,
  createEni,
  createOrphanEni,
  LEGACY_LAMBDA_ATTACHMENT,
  createDeniedError,
  FakeAccount,
  createTransientError,
} from '../../support/fake-account.ts';
import { getCalls, expectResponse, injectFault, MINUTE } from '../support.ts';

describe('mutations', () => {
  test('deletes an unknown orphan after the 2-minute grace period, and a function scan that starts after it', async () => {
    const account = new FakeAccount({ enis: [createOrphanEni()] });

    await invokeHandler(account);

    expect(account.mutations).toMatchObject([{ action: 'delete-interface', id: 'eni-01', at: 120_000 }]);
    expect(getCalls(account, 'ListFunctions').map(({ at }) => at)).toEqual([0, 120_000]);
  });

  test('skips an ENI that a function starts to use during the grace period', async () => {
    const account = new FakeAccount({ enis: [createOrphanEni()] });
    account.schedule(1000, () => account.functions.push(createFunction()));

    await invokeHandler(account);

    expect(account.mutations).toEqual([]);
  });

  test('skips an ENI that is never detached in two consecutive observations', async () => {
    const account = new FakeAccount();
    let observationCount = 0;
    account.interceptCall = (action) =>
      action.endsWith('Interfaces') ? [observationCount++ % 2 ? createOrphanEni() : createDrainingEni()] : undefined;

    await invokeHandler(account);

    expect(account.mutations).toEqual([]);
  });

  test('deletes an ENI released just after its function is deleted, before the cached scan expires', async () => {
    const account = new FakeAccount({ enis: [createDrainingEni()], functions: [createFunction()] });
    account.schedule(5000, () => (account.functions = [])).schedule(20_000, () => account.releaseEni('eni-01'));

    await invokeHandler(account);

    expect(account.mutations[0].at).toBeLessThan(35_000);
  });

  test('executes each mutation on a fresh observation when a function scan takes minutes', async () => {
    const enis = [createOrphanEni(), createEni({ id: 'eni-02', description: 'aws-K8S-i-0a' })];
    const account = new FakeAccount({ enis });
    account.interceptCall = (action) => void (action === 'lambda:ListFunctions' && (account.now += 150_000));

    await invokeHandler(account);

    expect(account.mutations.map(({ id }) => id)).toEqual(['eni-01', 'eni-02']);
    const observationTimes = getCalls(account, 'DescribeNetworkInterfaces').map(({ at }) => at);
    expect(observationTimes).toEqual(expect.arrayContaining(account.mutations.map(({ at }) => at)));
  });

  test("restarts a service ENI's 3-minute grace period after a long run of transient errors", async () => {
    const account = new FakeAccount({ enis: [createEni({ description: 'RDSNetworkInterface' })] });
    injectFault(account, 'ec2', createTransientError, { from: 10_000, until: 200_000 });

    await invokeHandler(account, createJanitorRequest({ AlsoRemove: 'SERVICE_INTERFACES' }));

    expect(account.mutations[0].at).toBeGreaterThanOrEqual(380_000);
  });

  test('detaches a pre-2019 ENI once and then deletes it', async () => {
    const account = new FakeAccount({ enis: [createOrphanEni({ attachment: LEGACY_LAMBDA_ATTACHMENT })] });

    const { summary } = await invokeHandler(account);

    expect(account.mutations).toMatchObject([
      { action: 'detach-interface', attachmentId: 'eni-attach-01' },
      { action: 'delete-interface' },
    ]);
    expect(summary.removed).toBe(1);
  });

  test('deletes an ENI only once when a stale response still returns it', async () => {
    const account = new FakeAccount({
      interceptCall: (action) => (action.endsWith('Interfaces') ? [createOrphanEni()] : undefined),
    });

    expectResponse(await invokeHandler(account), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 120,
      maxSeconds: 140,
    });
    expect(account.mutations).toHaveLength(1);
  });

  test('ignores a denied deletion when the ENI no longer exists', async () => {
    const account = new FakeAccount({ enis: [createOrphanEni()] });
    account.interceptCall = (action) => {
      if (action !== 'ec2:delete-interface') return;
      account.enis = [];
      throw createDeniedError(action);
    };

    expectResponse(await invokeHandler(account), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 120,
      maxSeconds: 140,
    });
  });

  test('retries a deletion that is throttled for 4 minutes until it succeeds', async () => {
    const account = injectFault(new FakeAccount({ enis: [createOrphanEni()] }), 'delete', createTransientError, {
      until: 4 * MINUTE,
    });

    expectResponse(await invokeHandler(account, createJanitorRequest({ Patience: '3m' })), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 240,
      maxSeconds: 260,
    });
  });

  test('backs off from a denied deletion, logs it once per invocation and names it in the reason', async () => {
    const account = injectFault(new FakeAccount({ enis: [createOrphanEni()] }), 'delete', createDeniedError);

    const { status, reason, logs } = await invokeHandler(account, createJanitorRequest({ Patience: '5m' }));

    expect(status).toBe('FAILED');
    expect(reason).toMatch(
      /returned UnauthorizedOperation\. To do it manually: aws ec2 delete-network-interface --network-interface-id eni-01/,
    );
    expect(account.mutations.length).toBeLessThan(25);
    expect(logs.filter(({ event }) => event === 'error')).toHaveLength(1);
  });

  test('responds FAILED after the default stall timeout, with under 50 scan calls, when deletion is denied', async () => {
    const account = injectFault(new FakeAccount({ enis: [createOrphanEni()] }), 'delete', createDeniedError);

    // The invocation that starts at 24 minutes must first prove the orphan unused again.
    expectResponse(await invokeHandler(account), {
      status: 'FAILED',
      rule: 'stalled',
      minSeconds: 26.5 * 60,
      maxSeconds: 26.5 * 60 + 20,
    });
    expect(getCalls(account, 'ListFunctions').length).toBeLessThan(50);
  });

  test('logs each mutation, executes none and responds SUCCESS in a dry run', async () => {
    const account = new FakeAccount({ enis: [createOrphanEni(), createEni({ id: 'eni-02' })] });

    const result = await invokeHandler(account, createJanitorRequest({ DryRun: 'true', Patience: '5m' }));

    expect(account.mutations).toEqual([]);
    expect(result.logs.filter(({ event }) => event === 'would-do')).toMatchObject([{ id: 'eni-01' }]);
    expectResponse(result, { status: 'SUCCESS', rule: 'stalled', minSeconds: 300, maxSeconds: 320 });
    expect(result.summary.reason).toContain('eni-02');
  });
});
