import { App, aws_ec2 as ec2, aws_sqs as sqs, Duration, NestedStack, Stack } from 'aws-cdk-lib';
import { EniJanitor } from 'eni-janitor';
import { simulateDeletion, simulateUpdate } from 'eni-janitor/testing';
import { addFunction } from './apps.ts';
import { CLEAN, getFailedIds, saveTemplate } from './files.ts';
import { NETWORK, ref, WORKER } from './support.ts';

const Late = { Type: 'AWS::SQS::Queue', DependsOn: 'Worker' };
const PLAIN = saveTemplate({ Resources: { ...NETWORK, Worker: WORKER, Late } });
const getMinutes = ({ simulatedSeconds }) => Math.floor(simulatedSeconds / 60);

function createStack({ withJanitor = true, withWorker = true } = {}) {
  const stack = new Stack(new App(), 'App');
  const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 1 });
  if (withWorker) {
    const worker = addFunction(stack, 'Worker', { vpc });
    new sqs.Queue(new NestedStack(stack, 'Nested'), 'Late').node.addDependency(worker);
  }
  if (withJanitor) new EniJanitor(stack, vpc, { patience: Duration.minutes(1) });
  return stack;
}

describe('simulateDeletion', () => {
  test.each([
    [{}, 'DELETE_FAILED', 15],
    [{ functionWait: true }, 'DELETE_FAILED', 60],
    [{ functionWait: true, reapAfter: Duration.minutes(20) }, 'DELETE_COMPLETE', 24],
    [{ functionWait: true, reapAfter: Duration.minutes(20), express: true }, 'DELETE_FAILED', 15],
  ])('with options %# the stack is %s after %i minutes', async (options, status, minutes) => {
    const result = await simulateDeletion(PLAIN, options);

    expect([result.status, getMinutes(result)]).toEqual([status, minutes]);
  });

  test('in Express mode, CloudFormation still waits for the janitor', async () => {
    expect(await simulateDeletion(createStack(), { express: true, functionWait: true })).toMatchObject(CLEAN);
  });

  test.each([
    [{ type: 'function' }, 'outsider-1'],
    [{ type: 'instance', subnet: 'VpcPublicSubnet1Subnet' }, 'terminate-instances'],
  ])("the janitor's failure reason names the external resource %j", async (outsider, text) => {
    const { failures } = await simulateDeletion(createStack(), { outsiders: [outsider] });

    expect(failures).toContainEqual(expect.objectContaining({ reason: expect.stringContaining(text) }));
  });

  test('an external resource blocks the security group in its securityGroup option', async () => {
    const outsiders = [{ type: 'instance', securityGroup: 'Group' }];

    expect(getFailedIds(await simulateDeletion(saveTemplate({ Resources: NETWORK }), { outsiders }))).toEqual([
      'Group',
      'Subnet',
    ]);
  });

  test.each([
    [false, {}, 'ROLLBACK_FAILED'],
    [true, {}, 'ROLLBACK_COMPLETE'],
    [true, { express: true }, 'DELETE_COMPLETE'],
  ])(
    'a create that fails in a nested stack, with janitor %s and %j, ends %s',
    async (withJanitor, overrides, status) => {
      const result = await simulateDeletion(createStack({ withJanitor }), { failCreate: 'Late', ...overrides });

      expect(result.status).toBe(status);
      expect(result.timeline.map(({ message }) => message)).toContainEqual(
        expect.stringMatching(/^CREATE_FAILED Late/),
      );
    },
  );

  test.each([
    [{ releaseAftr: Duration.minutes(1) }, 'Did you mean releaseAfter?'],
    [{ FunctionWait: true }, 'Did you mean functionWait?'],
    [{ expressMode: true }, 'Did you mean express?'],
    [{ outsiders: [{ type: 'function', subnetId: 'Subnet' }] }, 'Did you mean outsiders.subnet?'],
    [{ title: 'a case' }, 'there is no option title. Use one of releaseAfter,'],
    [{ parameters: { Stage: 'test' } }, 'no template declares any'],
    [{ safetyNet: ['pr-*'] }, 'must be true, false or an object'],
    [{ safetyNet: { dry: true } }, 'Did you mean safetyNet.dryRun?'],
    [{ safetyNet: { retryStacks: 'a b' } }, "'RetryStacks' must match"],
    [{ releaseAfter: 60 }, 'must be a Duration, not 60'],
    [{ express: 'false' }, 'must be true or false'],
    [{ outsiders: [{}] }, "must be 'function' or 'instance'"],
    [{ outsiders: [{ type: 'function', subnet: 'Nowhere' }] }, 'The logical IDs are: Subnet'],
    [{ failCreate: 'Nothing' }, 'no resource of that logical id'],
  ])('invalid options %# are rejected with the cause', async (options, message) => {
    await expect(simulateDeletion(PLAIN, options)).rejects.toThrow(message);
  });

  test('a parameter that no template declares is rejected', async () => {
    const file = saveTemplate({ Parameters: { InVpc: { Type: 'String', Default: 'no' } }, Resources: NETWORK });

    await expect(simulateDeletion(file, { parameters: { InVPC: 'yes' } })).rejects.toThrow('Did you mean InVpc?');
    await expect(simulateDeletion(file, { parameters: { Stage: 'test' } })).rejects.toThrow('no parameter Stage');
  });
});

describe('the safety net', () => {
  const late = { releaseAfter: Duration.minutes(20) };

  test.each([
    // The simulator truncates the function name in an ENI's description, so the 2-minute grace period applies.
    ['unblocks a stack that has no janitor', { safetyNet: true }, 'DELETE_COMPLETE', 0, 6],
    ['changes nothing in a dry run', { safetyNet: { dryRun: true } }, 'DELETE_FAILED', 1, 15],
    ['deletes the orphaned ENI of a stack in DELETE_FAILED', { ...late, safetyNet: true }, 'DELETE_FAILED', 0, 15],
    [
      'retries the deletion of a stack that matches retryStacks',
      { ...late, safetyNet: { retryStacks: '*' } },
      'DELETE_COMPLETE',
      0,
      27,
    ],
  ])('%s', async (_label, options, status, orphans, minutes) => {
    const result = await simulateDeletion(PLAIN, options);

    expect([result.status, result.orphanedInterfaces.length, getMinutes(result)]).toEqual([status, orphans, minutes]);
  });

  test('prevents an update from abandoning a security group', async () => {
    const after = saveTemplate({ Resources: { Vpc: NETWORK.Vpc, Subnet: NETWORK.Subnet } });

    expect(await simulateUpdate(PLAIN, after, { safetyNet: true })).toMatchObject({
      ...CLEAN,
      status: 'UPDATE_COMPLETE',
    });
  });
});

describe('simulateUpdate', () => {
  test('an update that removes a function succeeds, and its failures list the abandoned security group once', async () => {
    const result = await simulateUpdate(
      createStack({ withJanitor: false }),
      createStack({ withJanitor: false, withWorker: false }),
    );

    expect(result).toMatchObject({
      status: 'UPDATE_COMPLETE',
      failures: [{ logicalId: expect.stringMatching(/^WorkerSecurityGroup/) }],
    });
  });

  test('with the janitor, an update that removes a function abandons nothing', async () => {
    expect(await simulateUpdate(createStack(), createStack({ withWorker: false }))).toMatchObject({
      ...CLEAN,
      status: 'UPDATE_COMPLETE',
    });
  });

  test('failures omit a resource that is deleted on the second attempt, and include one that an abandoned resource blocks', async () => {
    const after = saveTemplate({ Resources: { Queue: { Type: 'AWS::SQS::Queue' } } });

    expect(getFailedIds(await simulateUpdate(PLAIN, after, { reapAfter: Duration.minutes(20) }))).toEqual([]);
    expect(getFailedIds(await simulateUpdate(PLAIN, after))).toEqual(['Group', 'Subnet', 'Vpc']);
  });

  test('the rollback of a failed update deletes the replacement security group', async () => {
    const Group = { ...NETWORK.Group, Properties: { VpcId: ref('Vpc'), GroupDescription: 'second' } };
    const after = saveTemplate({ Resources: { ...NETWORK, Group, Worker: WORKER, Failing: Late } });
    const result = await simulateUpdate(PLAIN, after, { failCreate: 'Failing', reapAfter: Duration.minutes(1) });
    const deleted = result.timeline.flatMap(({ message }) => /^DELETE_COMPLETE (\w+)/.exec(message)?.[1] ?? []);

    expect(result).toMatchObject({ ...CLEAN, status: 'UPDATE_ROLLBACK_COMPLETE' });
    expect(deleted).toEqual(['Failing', 'Group']);
  });

  test('two apps with no stack name in common are rejected', async () => {
    const createApp = (...names) => {
      const app = new App();
      for (const name of names) new Stack(app, name);
      return app;
    };

    await expect(simulateUpdate(createApp('A', 'B'), createApp('C', 'D'))).rejects.toThrow('nothing would be updated');
  });
});
