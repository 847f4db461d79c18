import timers from 'node:timers';
import { ResponseError } from '../../lambda/cfn-response.ts';
import {
  invokeHandler,
  createGuardRequest,
  createJanitorRequest,
  RESPONSE_URL,
  createWatcherRequest,
} from '../support/invoke-handler.ts';
import {
  createDrainingEni,
  createEni,
  createOrphanEni,
  createDeniedError,
  FakeAccount,
  SECURITY_GROUP_ID,
  createTransientError,
  START_TIME,
  createJanitorResource,
  createSubnetResource,
} from '../support/fake-account.ts';

const CREATE = { RequestType: 'Create', PhysicalResourceId: undefined };

describe('Create and Update', () => {
  test.each([
    ['the janitor has a constant id', createJanitorRequest({}, CREATE), 'eni-janitor'],
    ['an update preserves it', createJanitorRequest({ VpcId: 'vpc-0b' }, { RequestType: 'Update' }), 'eni-janitor'],
    ["a deployed watcher has the janitor's", createWatcherRequest({}, CREATE), 'eni-janitor'],
    ["a guard's ID is its security group's", createGuardRequest({}, CREATE), SECURITY_GROUP_ID],
    [
      'a guard follows a replaced security group',
      createGuardRequest({ GroupId: 'sg-0b' }, { RequestType: 'Update' }),
      'sg-0b',
    ],
  ])('responds SUCCESS without calling AWS: %s', async (_, request, physicalId) => {
    const account = new FakeAccount();

    const { responses } = await invokeHandler(account, request);

    expect(responses).toEqual([{ status: 'SUCCESS', physicalId }]);
    expect(account.calls).toEqual([]);
  });

  test.each([
    { Patience: '90s', OnBlocked: 'CONTINUE', WholeVpc: 'true', DryRun: 'False', Host: 'parent' },
    { Patience: '', OnBlocked: '', WholeVpc: '', AlsoRemove: '', SubnetIds: '' },
    { AlsoRemove: 'GUARDDUTY, SERVICE_INTERFACES', VpcId: ' vpc-0a ' },
    { AlsoRemove: ['GUARDDUTY'], SubnetIds: ['subnet-0a'], DryRun: true },
  ])('responds SUCCESS to a Create with %j', async (properties) => {
    expect(await invokeHandler(new FakeAccount(), createJanitorRequest(properties, CREATE))).toMatchObject({
      status: 'SUCCESS',
    });
  });

  test.each([
    [{ VpcId: 'subnet-0a' }, 'VpcId must be an id such as vpc-0a1b2c3d, but it is "subnet-0a".'],
    [{ Patience: '25' }, 'Patience must be from 1m to 55m'],
    [{ Patience: '59s' }, 'Patience must be from 1m to 55m'],
    [{ Patience: '1h' }, 'Patience must be from 1m to 55m'],
    [{ DryRun: 'yes' }, 'DryRun must be true or false'],
    [{ Dryrun: 'true' }, 'There is no property "Dryrun"'],
    [{ AlsoRemove: 'GUARDDUTY,ALL' }, 'but it is "ALL"'],
  ])('responds FAILED with the cause to a Create with %j', async (properties, reason) => {
    const result = await invokeHandler(new FakeAccount(), createJanitorRequest(properties, CREATE));

    expect(result.responses).toEqual([
      { status: 'FAILED', physicalId: 'eni-janitor', reason: expect.stringContaining(reason) },
    ]);
  });

  test.each([
    ['another VPC', { VpcId: 'vpc-0old', SubnetIds: ['subnet-0a', 'subnet-0b'] }, /^eni-janitor-[0-9a-f]{8}$/],
    ['a replaced subnet', { SubnetIds: ['subnet-0a', 'subnet-0old'] }, /^eni-janitor-[0-9a-f]{8}$/],
    ['one more subnet', { SubnetIds: ['subnet-0a'] }, /^eni-janitor$/],
    ['one subnet fewer', { SubnetIds: ['subnet-0a', 'subnet-0b', 'subnet-0old'] }, /^eni-janitor$/],
  ])('an update with %s replaces the janitor only if it replaces the network', async (_, before, physicalId) => {
    const request = createJanitorRequest({ SubnetIds: ['subnet-0a', 'subnet-0b'] }, { RequestType: 'Update' });
    const OldResourceProperties = { ...request.ResourceProperties, ...before };

    expect((await invokeHandler(new FakeAccount(), { ...request, OldResourceProperties })).physicalId).toMatch(
      physicalId,
    );
  });

  test('a failed update preserves the physical ID, so that nothing is replaced', async () => {
    const request = createGuardRequest({ GroupId: 'nonsense' }, { RequestType: 'Update' });

    expect(await invokeHandler(new FakeAccount(), request)).toMatchObject({
      status: 'FAILED',
      physicalId: SECURITY_GROUP_ID,
    });
  });
});

describe('every request gets a response', () => {
  test.each([{ Dryrun: 'true' }, { VpcId: undefined }])(
    'the Delete after a failed Create with %j succeeds, and does nothing',
    async (bad) => {
      const account = new FakeAccount({ enis: [createOrphanEni()] });

      expect((await invokeHandler(account, createJanitorRequest(bad))).responses).toMatchObject([
        { status: 'SUCCESS' },
      ]);
      expect(account.calls).toEqual([]);
    },
  );

  test('responds FAILED to an unknown RequestType', async () => {
    const { responses } = await invokeHandler(new FakeAccount(), createJanitorRequest({}, { RequestType: 'Destroy' }));

    expect(responses).toMatchObject([{ status: 'FAILED', reason: 'RequestType must be Create, Update or Delete.' }]);
  });

  test.each([
    null,
    'text',
    {},
    createJanitorRequest({}, { ResponseURL: 'http://responses.invalid/x' }),
    createJanitorRequest({}, { ResponseURL: 'http://127.0.0.1.invalid/' }),
  ])('logs and ignores an event without a valid ResponseURL (%#)', async (event) => {
    const account = new FakeAccount({ enis: [createOrphanEni()] });

    const { responses, logs } = await invokeHandler(account, event);

    expect({ responses, calls: account.calls }).toEqual({ responses: [], calls: [] });
    expect(logs).toMatchObject([{ event: 'ignored', cause: expect.stringContaining('ResponseURL') }]);
  });

  test('responds SUCCESS to a Delete when the handler throws a TypeError', async () => {
    const account = new FakeAccount({ enis: [{ id: 'eni-01' }] });

    const { responses, summary } = await invokeHandler(account);

    expect(responses).toEqual([{ status: 'SUCCESS', physicalId: 'eni-janitor' }]);
    expect(summary).toMatchObject({ rule: 'error', trace: expect.stringContaining('TypeError') });
  });

  test('continues 15 times and then responds SUCCESS when every EC2 call hangs', async () => {
    const account = new FakeAccount({
      interceptCall: (action) => (action.startsWith('ec2:') ? new Promise(() => {}) : undefined),
    });

    const { responses, payloads } = await invokeHandler(account, createJanitorRequest(), {
      timeoutMs: 45_010,
      maxInvocations: 20,
    });

    // Lambda stops a chain of about 16 invocations.
    expect(payloads.map(({ HandOff }) => HandOff.invocations)).toEqual(
      Array.from({ length: 15 }, (_, index) => index + 1),
    );
    expect(responses).toMatchObject([{ status: 'SUCCESS' }]);
  });

  test('aborts an iteration at the deadline, and deletes nothing when its call returns', async () => {
    const janitor = createJanitorResource({ at: START_TIME - 55 * 60_000 + 120_050 });
    const account = new FakeAccount({ enis: [createOrphanEni()] }, [createSubnetResource(), janitor]);
    let resolveCall;
    account.interceptCall = (action) =>
      action === 'lambda:ListFunctions' && account.elapsedMs > 0
        ? new Promise((resolve) => (resolveCall = resolve))
        : undefined;

    const { responses, summary } = await invokeHandler(account);
    resolveCall({ functions: [] });
    await new Promise(setImmediate);

    expect({ responses, rule: summary.rule }).toMatchObject({ responses: [{ status: 'SUCCESS' }], rule: 'time-up' });
    expect(account.mutations).toEqual([]);
  });

  test('deletes nothing when a call returns after its invocation was aborted', async () => {
    const account = new FakeAccount({ enis: [createOrphanEni()] });
    let resolveCall;
    account.interceptCall = (action) =>
      action === 'lambda:ListFunctions' && account.elapsedMs > 0
        ? new Promise((resolve) => (resolveCall = resolve))
        : undefined;
    // Middy's abort timer comes from node:timers, which Jest does not fake. It now fires as soon as the call hangs.
    jest.spyOn(timers, 'setTimeout').mockImplementationOnce((abort) => setTimeout(abort));

    const { payloads } = await invokeHandler(account, createJanitorRequest(), { maxInvocations: 1 });
    expect(payloads).toHaveLength(1);
    resolveCall({ functions: [] });
    await new Promise(setImmediate);

    expect(account.mutations).toEqual([]);
  });

  test('throws without sending a second response when the first cannot be sent', async () => {
    const sendResponse = jest.fn().mockRejectedValueOnce(new ResponseError('503'));

    await expect(invokeHandler(new FakeAccount(), undefined, { sendResponse })).rejects.toThrow('503');
    expect(sendResponse).toHaveBeenCalledTimes(1);
  });

  test('responds SUCCESS when InvokeFunction is denied', async () => {
    const account = new FakeAccount({ enis: [createDrainingEni()] });
    account.interceptCall = (action) => {
      if (action === 'lambda:InvokeFunction') throw createDeniedError(action);
    };

    const { responses, summary } = await invokeHandler(account);

    expect(responses).toMatchObject([{ status: 'SUCCESS' }]);
    expect(summary.cause).toContain('lambda:InvokeFunction');
  });
});

describe('continuations', () => {
  test.each([
    [13, 'clear'],
    [60, 'error'],
  ])('with Lambda throttled until minute %d, the request ends by the rule %s', async (minutes, rule) => {
    const account = new FakeAccount({ enis: [createDrainingEni()] });
    account.schedule(20 * 60_000, () => account.releaseEni('eni-01'));
    account.interceptCall = (action) => {
      if (action === 'lambda:InvokeFunction' && account.elapsedMs < minutes * 60_000)
        throw createTransientError(action);
    };

    const { responses, summary, maxInvocationMs } = await invokeHandler(account);

    expect({ responses: responses.length, rule: summary.rule }).toEqual({ responses: 1, rule });
    expect(maxInvocationMs).toBeLessThan(14 * 60_000);
  });

  test('splits a 40-minute wait into invocations of under 13 minutes', async () => {
    const account = new FakeAccount({ enis: [createOrphanEni(), createDrainingEni({ id: 'eni-02' })] });
    account.schedule(40 * 60_000, () => account.releaseEni('eni-02'));

    const { responses, summary, payloads, maxInvocationMs } = await invokeHandler(account);

    expect(responses).toMatchObject([{ status: 'SUCCESS' }]);
    expect(summary).toMatchObject({ rule: 'clear', removed: 2 });
    expect(maxInvocationMs).toBeLessThan(13 * 60_000);
    expect(payloads).toHaveLength(3);
    expect(payloads[0]).toEqual({
      ...createJanitorRequest(),
      HandOff: {
        requestedAt: START_TIME,
        lastMovedAt: expect.any(Number),
        sawBlockers: true,
        listingTooLong: false,
        removed: 1,
        invocations: 1,
      },
    });
  });

  test('uses the longer transient error timeout in a continuation when blockers were observed before it', async () => {
    const account = new FakeAccount({ enis: [createDrainingEni()] });
    account.schedule(19 * 60_000, () => account.releaseEni('eni-01'));
    account.interceptCall = (action) => {
      if (action.startsWith('ec2:') && Math.abs(account.elapsedMs / 60_000 - 14.5) < 3.5)
        throw createTransientError(action);
    };

    expect((await invokeHandler(account)).summary).toMatchObject({ rule: 'clear', removed: 1 });
  });

  test('does not extend the stall timeout when the payload has a future lastMovedAt', async () => {
    const request = createJanitorRequest({}, { HandOff: { lastMovedAt: START_TIME + 1e9, removed: 'many' } });

    const { status, seconds, summary } = await invokeHandler(new FakeAccount({ enis: [createEni()] }), request);

    expect({ status, minutes: Math.floor(seconds / 60), removed: summary.removed }).toEqual({
      status: 'FAILED',
      minutes: 25,
      removed: 0,
    });
  });
});

describe('the log', () => {
  test('has one line for each decision that changes, and a summary', async () => {
    const account = new FakeAccount({ enis: [createDrainingEni()] });
    account.schedule(300_000, () => account.releaseEni('eni-01'));

    const { logs } = await invokeHandler(account);

    expect(logs).toMatchObject([
      { event: 'decision', id: 'eni-01', verdict: 'wait', stack: 'app', resource: 'Janitor' },
      { event: 'decision', id: 'eni-01', verdict: 'wait', reason: expect.stringContaining('no function uses') },
      { event: 'decision', id: 'eni-01', verdict: 'delete' },
      { event: 'done', id: 'eni-01', action: 'delete-interface' },
      { event: 'metrics', Removed: 1 },
      { event: 'summary', status: 'SUCCESS', removed: 1 },
    ]);
  });

  test("contains neither the ResponseURL nor control characters from an ENI's description", async () => {
    const description = '\u001b[2J\u009b\u202e\n網';

    const { lines, logs } = await invokeHandler(new FakeAccount({ enis: [createEni({ description })] }));

    expect(lines.join('')).toMatch(/^[ -~]+$/);
    expect(lines.join('')).not.toContain(new URL(RESPONSE_URL).search);
    expect(logs[0].description).toBe(description);
  });
});
