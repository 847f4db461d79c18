// `sweep --stacks`.
import { AwsError, createAccessDeniedError } from '../../testing/account/errors.ts';
import { addInstance } from '../../testing/account/owners.ts';
import { AWS_ATTACHMENT, denyAction, testInAccount } from './support/account.ts';
import {
  addStack,
  createFailedState,
  IN_USE,
  createResource,
  UNUSABLE_ROLE_REASON,
  setStatus,
} from './support/stacks.ts';

const RETRY = 'sweep --stacks pr-* --yes --retry-delete';
const getStatuses = ({ stacks }) => Object.fromEntries(stacks.map(({ name, status }) => [name, status]));

/** A stack with its own subnet and an orphan in it. Its deletion takes 30 seconds. */
function addPreview(account, name, { status = 'DELETE_FAILED', live = false, resources = [], ...more } = {}) {
  const { network, hyperplane, vpcId, clock } = account;
  const subnetId = network.addSubnet(vpcId).SubnetId;
  const orphan = hyperplane.addOrphan({ subnetId }, { live });
  const zone = createResource('Zone', 'EC2::Subnet', subnetId, status === 'DELETE_FAILED' ? IN_USE : undefined);
  const stack = addStack(account, name, status, [zone, ...resources], more);
  stack.onDelete ??= () => {
    stack.deleteCalledAt = clock.now;
    setStatus(stack, 'DELETE_IN_PROGRESS');
    clock.scheduleTimer(30_000, () => setStatus(stack, 'DELETE_COMPLETE'));
  };
  return Object.assign(stack, { subnetId, orphan, orphanId: orphan.NetworkInterfaceId });
}

testInAccount(
  'deletes the unblocked stacks, reports the blocked ones, and skips healthy, nested and unmatched stacks',
  async (account) => {
    const [unblocked, blocked] = ['pr-1', 'pr-2'].map((name) => addPreview(account, name));
    const { InstanceId } = addInstance(account.network, blocked);
    addPreview(account, 'pr-3', { status: 'CREATE_COMPLETE', live: true });
    addPreview(account, 'staging', { live: true });
    addPreview(account, 'pr-nested', { live: true, parent: addStack(account, 'base', 'CREATE_COMPLETE', []) });

    const { code, stdout, stderr } = await account.run(RETRY);

    expect(code).toBe(3);
    expect(stderr).toMatch(
      new RegExp(
        `pr-1 +DELETE_FAILED +60m +1 orphan[^]*Confirming that nothing uses ${unblocked.orphanId}[^]*Deleting stack pr-1`,
      ),
    );
    expect(stdout.split('\n').slice(4)).toEqual([
      'Network in use (1)',
      `  pr-2   DELETE_FAILED    62m  instance ${InstanceId}`,
      'Deleted (1)',
      '  pr-1   DELETE_COMPLETE  -    -',
      '',
      'Blocked: 1 of 2 stacks deleted, 2 orphans deleted.',
      'Next:',
      '$ eni-janitor explain --stack pr-2 --region us-east-1',
      '',
    ]);
  },
);

testInAccount('exits 0 after one ListStacks call and no prompt if no stack matches', async (account) => {
  addPreview(account, 'pr-1', { status: 'CREATE_COMPLETE', live: true });

  expect(await account.json('sweep --stacks pr-* --retry-delete')).toMatchObject({ code: 0, stacks: [] });
  expect(account.journal.calls).toEqual({ 'sts:GetCallerIdentity': 1, 'cloudformation:ListStacks': 1 });
});

testInAccount('prompts once for all stacks, and changes nothing without confirmation', async (account) => {
  const stacks = ['pr-1', 'pr-2'].map((name) => addPreview(account, name, { live: true }));
  async function runWithPromptInput(input) {
    const child = account.start('sweep --stacks pr-? --retry-delete', {}, { isTTY: true });
    child.stderr.on('data', (chunk) => chunk.includes('[y/N]') && child.stdin.writable && child.stdin.end(input));
    return child.ended;
  }

  expect((await account.run('sweep --stacks pr-* --retry-delete')).code).toBe(2);
  expect((await runWithPromptInput('n\n')).code).toBe(2);
  for (const { orphan } of stacks) orphan.live = false;
  expect(await runWithPromptInput('y\n')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('2 of 2 stacks deleted'),
  });
});

testInAccount(
  'deletes only orphans without --retry-delete, after the grace period, and ignores a stack that fails later',
  async (account) => {
    const { orphan, orphanId } = addPreview(account, 'pr-1', { live: true });
    account.clock.scheduleTimer(30_000, () => addPreview(account, 'pr-late', { live: true }));
    account.clock.scheduleTimer(120_000, () => (orphan.live = false));

    const report = await account.json('sweep --stacks pr-* --yes');

    expect(report).toMatchObject({
      code: 0,
      deleted: [orphanId],
      stacks: [{ status: 'DELETE_FAILED', result: 'clear' }],
    });
  },
);

testInAccount('follows a draining ENI with --wait, and exits 4 without it', async (account) => {
  const { orphan, orphanId } = addPreview(account, 'pr-1');
  Object.assign(orphan, { Attachment: AWS_ATTACHMENT, Status: 'in-use' });
  account.clock.scheduleTimer(600_000, () => account.network.release(orphan));

  expect(await account.json(RETRY)).toMatchObject({ code: 4, findings: [{ verdict: 'wait', stack: 'pr-1' }] });
  expect(await account.json(`${RETRY} --wait 20m`)).toMatchObject({ code: 0, deleted: [orphanId] });
});

testInAccount('deletes an exporting stack after its importers, and not while one remains', async (account) => {
  const net = addPreview(account, 'pr-1-a-net', { exports: ['vpc-1'] });
  const app = addPreview(account, 'pr-1-b-app', { imports: ['vpc-1'] });
  addPreview(account, 'pr-2-net', { exports: ['vpc-2'] });
  addStack(account, 'live', 'CREATE_COMPLETE', [], { imports: ['vpc-2'] });

  const report = await account.json(RETRY);

  expect(Object.values(getStatuses(report))).toEqual(['DELETE_COMPLETE', 'DELETE_COMPLETE', 'DELETE_FAILED']);
  expect(net.deleteCalledAt - app.deleteCalledAt).toBeGreaterThan(30_000);
  expect(report.findings.map(({ id }) => id)).toContain('vpc-2');
});

testInAccount('ignores a deleted importer that ListImports still returns', async (account) => {
  addPreview(account, 'pr-net', { exports: ['vpc'] });
  addPreview(account, 'pr-app', { imports: ['vpc'] });
  account.sim.faults.api = ({ name }, respond) => (name === 'ListImports' ? { Imports: ['pr-app'] } : respond());

  expect(getStatuses(await account.json(RETRY))).toEqual({ 'pr-app': 'DELETE_COMPLETE', 'pr-net': 'DELETE_COMPLETE' });
});

testInAccount('exits 0 for a running deletion after deleting its orphan', async (account) => {
  const { resources, orphanId } = addPreview(account, 'pr-1', { status: 'DELETE_IN_PROGRESS' });
  Object.assign(resources.get('Zone'), {
    ResourceStatus: 'DELETE_IN_PROGRESS',
    Timestamp: new Date(account.clock.now - 3_000_000),
  });

  expect(await account.json(RETRY)).toMatchObject({ code: 0, deleted: [orphanId] });
});

testInAccount("continues after one stack's error, and retries no stack twice", async (account) => {
  const rejectDeletion = () => {
    throw new AwsError('ValidationError', UNUSABLE_ROLE_REASON);
  };
  addPreview(account, 'pr-1', { onDelete: rejectDeletion });
  const again = addPreview(account, 'pr-2', { onDelete: () => setStatus(again, 'DELETE_FAILED') });
  const hidden = addPreview(account, 'pr-3', { live: true });
  addPreview(account, 'pr-4');
  account.sim.faults.api = (call, respond) => {
    if (call.name === 'GetTemplate' && call.input.StackName === hidden.id) throw createAccessDeniedError(call.action);
    return respond();
  };

  const report = await account.json(RETRY);

  expect(report).toMatchObject({
    code: 1,
    stacks: [
      { error: expect.stringContaining('--role-arn') },
      { result: 'blocked' },
      { error: expect.stringContaining('GetTemplate') },
      { status: 'DELETE_COMPLETE' },
    ],
  });
  expect(account.journal.calls['cloudformation:DeleteStack']).toBe(3);
});

testInAccount(
  'retries no stack with a skipped resource or a non-network failure, and one with a deleted role only with --role-arn',
  async (account) => {
    addPreview(account, 'pr-1', {
      resources: [createResource('Files', 'S3::Bucket', 'files', { status: 'DELETE_SKIPPED' })],
    });
    addPreview(account, 'pr-2', { statusReason: UNUSABLE_ROLE_REASON });
    addPreview(account, 'pr-3', {
      resources: [createResource('Queue', 'SQS::Queue', 'jobs', createFailedState('Rate exceeded'))],
    });

    expect(getStatuses(await account.json(RETRY))).toEqual({
      'pr-1': 'DELETE_FAILED',
      'pr-2': 'DELETE_FAILED',
      'pr-3': 'DELETE_FAILED',
    });
    expect(getStatuses(await account.json(`${RETRY} --role-arn arn:aws:iam::111122223333:role/rescue`))).toEqual({
      'pr-1': 'DELETE_FAILED',
      'pr-2': 'DELETE_COMPLETE',
      'pr-3': 'DELETE_FAILED',
    });
  },
);

testInAccount('exits 1 and does not retry the stack if a deletion is denied', async (account) => {
  addPreview(account, 'pr-1');
  denyAction(account.sim, 'DeleteNetworkInterface');

  expect(await account.json(RETRY)).toMatchObject({
    code: 1,
    stacks: [{ status: 'DELETE_FAILED', error: expect.stringContaining('ec2:DeleteNetworkInterface') }],
  });
});

testInAccount('shares the function scans among 15 stacks, and DeleteStack is not throttled', async (account) => {
  for (let n = 0; n < 15; n++) addPreview(account, `pr-${n}`);

  expect((await account.json(RETRY)).code).toBe(0);
  expect(account.journal.calls).toMatchObject({ 'cloudformation:DeleteStack': 15, 'lambda:ListFunctions': 2 });
});

testInAccount('Ctrl-C starts no further stack deletion, and the report lists what was deleted', async (account) => {
  for (let n = 0; n < 8; n++) addPreview(account, `pr-${n}`);
  const child = account.start(`${RETRY} --json`);
  child.stderr.on('data', (chunk) => chunk.includes('Deleting stack') && child.emit('SIGINT'));

  const report = JSON.parse((await child.ended).stdout);

  expect(report.error).toContain('Interrupted');
  expect(report.deleted).toHaveLength(8);
  expect(account.journal.calls['cloudformation:DeleteStack']).toBe(1);
});
