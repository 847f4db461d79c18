import { ApiError } from '../../../core/model/api-error.ts';
import {
  createDrainingEni,
  createEni,
  createFunction,
  createInstanceAttachment,
  createOrphanEni,
  createResource,
  createSubnetResource,
  createVpcResource,
  createDeniedError,
  START_TIME,
} from '../../support/fake-account.ts';
import { getCalls, injectFault, MINUTE } from '../support.ts';
import { createAttemptEvents, run, createFailedAccount, FAILED_STACK } from './support.ts';

const HOUR = 60 * MINUTE;
const JUST_FAILED = { status: 'DELETE_FAILED', at: START_TIME - 1000 };

const createBlockedAccount = (stack = {}) =>
  createFailedAccount(
    { enis: [createDrainingEni()], functions: [createFunction({ version: '7' })] },
    [createSubnetResource(JUST_FAILED)],
    stack,
  );

/** Runs every 5 minutes from START, which is 00:00 UTC. Returns the messages, each with the minute of its run. */
async function runOnSchedule(account, durationMs, settings = {}, getStartDelayMs = () => 0) {
  const messages = [];
  for (let scheduledAt = START_TIME; scheduledAt <= START_TIME + durationMs; scheduledAt += 5 * MINUTE) {
    await account.clock.sleep(scheduledAt + getStartDelayMs(scheduledAt) - account.now);
    const publish = async (message) => void messages.push({ minute: (scheduledAt - START_TIME) / MINUTE, ...message });
    await run(account, { publish, scheduledAt, ...settings });
  }
  return messages;
}

const getMinutes = (messages) => messages.map(({ minute }) => minute);

describe('a stack with a known blocker', () => {
  test('causes one message, with the account, Region, blocker, remediation and console link', async () => {
    const messages = await runOnSchedule(createBlockedAccount(), 3 * HOUR);

    expect(messages).toMatchObject([{ minute: 5, subject: 'eni-janitor: stack app needs manual action' }]);
    expect(messages[0].message.split('\n')).toEqual([
      'Account: 111122223333',
      'Region: eu-west-1',
      'Stack: app (DELETE_FAILED)',
      expect.stringMatching(/^Problem: .*aws lambda delete-function --function-name reports --qualifier 7.*again\.$/),
      'Investigate: eni-janitor explain --stack app --region eu-west-1',
      'Console: https://console.aws.amazon.com/cloudformation/home?region=eu-west-1#/stacks/events?stackId=arn%3Aaws%3Acloudformation%3Aeu-west-1%3A111122223333%3Astack%2Fapp%2F1',
    ]);
  });

  test.each([0, 5])('causes one message when the run of minute %d starts 59 seconds late', async (lateMinute) => {
    const getStartDelayMs = (scheduledAt) => (scheduledAt === START_TIME + lateMinute * MINUTE ? 59_000 : 0);

    expect(getMinutes(await runOnSchedule(createBlockedAccount(), HOUR, {}, getStartDelayMs))).toEqual([5]);
  });

  test('is in a digest every day at 09:00 UTC', async () => {
    const messages = await runOnSchedule(createBlockedAccount(), 48 * HOUR);

    expect(getMinutes(messages)).toEqual([5, 9 * 60, 33 * 60]);
    expect(messages[1]).toMatchObject({
      subject: 'eni-janitor: 1 stack still blocked in 111122223333 eu-west-1',
      message: expect.stringMatching(/Stack: app .*aws lambda delete-function/s),
    });
  });

  test("has a subject within SNS's limit when its name has 128 characters", async () => {
    const name = 'a'.repeat(128);
    const [{ subject, message }] = await runOnSchedule(createBlockedAccount({ name }), 5 * MINUTE);

    expect(subject.length).toBeLessThan(100);
    expect(message).toContain(`Stack: ${name} `);
  });
});

describe('a stack with no known blocker', () => {
  test('causes one message, and counts as Blocked, from an hour after its network failure', async () => {
    const account = createFailedAccount({ securityGroups: [] }, [createVpcResource(JUST_FAILED)]);

    expect((await run(account)).metrics).toEqual({});
    expect(await runOnSchedule(account, 3 * HOUR)).toMatchObject([
      { minute: 60, message: expect.stringMatching(/Vpc \(AWS::EC2::VPC\) failed to delete.*sweep --stack app/) },
    ]);
    expect((await run(account)).metrics).toEqual({ Blocked: 1 });
  });

  test.each([
    ['a VPC', createVpcResource, 20],
    ['a bucket', (fields) => createResource('Bucket', 'S3::Bucket', 'bucket', fields), 60],
  ])('that failed on %s 42 minutes before a retry is reported at the expected minute', async (_, create, minute) => {
    const events = [...createAttemptEvents(1), create({ status: 'DELETE_FAILED', at: START_TIME - 42 * MINUTE })];
    const account = createFailedAccount({ securityGroups: [] }, [createVpcResource(JUST_FAILED)], { events });

    expect(getMinutes(await runOnSchedule(account, 3 * HOUR))).toEqual([minute]);
  });

  test('needs no DescribeStackEvents call when its failure is old', async () => {
    const account = createFailedAccount({ securityGroups: [] }, [createVpcResource(JUST_FAILED)]);
    await account.clock.sleep(2 * HOUR);

    expect((await run(account)).metrics).toEqual({ Blocked: 1 });
    expect(getCalls(account, 'DescribeStackEvents')).toEqual([]);
  });
});

describe('there is no message', () => {
  test('for a stack that failed only on a bucket', async () => {
    const account = createFailedAccount({}, [createResource('Bucket', 'S3::Bucket', 'bucket', JUST_FAILED)]);

    expect(await runOnSchedule(account, 10 * HOUR)).toEqual([]);
  });

  test('for an excluded stack', async () => {
    expect(await runOnSchedule(createBlockedAccount(), 10 * HOUR, { excludeStacks: 'a*' })).toEqual([]);
  });

  test('within an hour for an instance that is shutting down', async () => {
    const enis = [createEni({ attachment: createInstanceAttachment('i-01') })];
    const account = createFailedAccount({ enis, instanceStates: new Map([['i-01', 'shutting-down']]) }, [
      createSubnetResource(JUST_FAILED),
    ]);

    expect(await runOnSchedule(account, 30 * MINUTE)).toEqual([]);
  });

  test('within an hour when a denied ListFunctions call leaves an ENI unexplained', async () => {
    const account = injectFault(createBlockedAccount(), 'ListFunctions', createDeniedError);

    expect(await runOnSchedule(account, 30 * MINUTE)).toEqual([]);
  });

  test.each([
    [{}, ['app'], 0],
    [{ dryRun: true }, [], 1],
    [{ retryStacks: 'other' }, [], 1],
  ])('for a stack that it retries an hour after the failure (%j retries %j)', async (settings, retried, count) => {
    const failed = { status: 'DELETE_FAILED', at: START_TIME - 61 * MINUTE };
    const account = createFailedAccount({ enis: [createOrphanEni()] }, [createSubnetResource(failed)]);

    expect(await runOnSchedule(account, 0, { retryStacks: '*', ...settings })).toHaveLength(count);
    expect(account.deletedStacks).toEqual(retried);
  });
});

function createAccountWithFailedStacks(count, failedAt) {
  const account = createFailedAccount({ securityGroups: [] }, [], { status: 'CREATE_COMPLETE' });
  const resources = [createVpcResource({ status: 'DELETE_FAILED', at: failedAt })];
  for (let index = 0; index < count; index++) {
    account.addStack(`${'a'.repeat(120)}-${index}`, resources, { ...FAILED_STACK, deletedAt: failedAt - MINUTE });
  }
  return account;
}

test("a digest of 400 stacks lists 100, within SNS's limit of 256 KB", async () => {
  const account = createAccountWithFailedStacks(400, START_TIME);
  await account.clock.sleep(9 * HOUR);
  const publish = jest.fn();

  await run(account, { publish });

  const [[{ subject, message }]] = publish.mock.calls;
  expect(publish).toHaveBeenCalledTimes(1);
  expect(subject).toContain('400 stacks');
  expect(message.match(/^Stack: /gm)).toHaveLength(100);
  expect(message).toContain('Not shown: 300 older stacks');
  expect(Buffer.byteLength(message)).toBeLessThan(262_144);
});

test('a failed Publish call is counted, and does not stop the other messages', async () => {
  const publish = jest.fn().mockRejectedValueOnce(new ApiError('rejected', 'sns:Publish', 'AuthorizationError'));

  const { metrics, logs } = await run(createAccountWithFailedStacks(3, START_TIME - 61 * MINUTE), { publish });

  expect(metrics).toEqual({ Blocked: 3, CouldNotWork: 1, Heartbeat: 1 });
  expect(logs.filter(({ event }) => event === 'notified')).toHaveLength(2);
  expect(logs.find(({ event }) => event === 'cannot-work').cause).toContain('sns:Publish');
});

test('a run that cannot list stacks still emits Heartbeat', async () => {
  const account = injectFault(createFailedAccount(), 'ListStacks', createDeniedError);

  expect((await run(account, { publish: jest.fn() })).metrics).toEqual({ CouldNotWork: 1, Heartbeat: 1 });
});
