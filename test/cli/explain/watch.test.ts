// What `explain --watch` and `sweep --wait` show while they wait, and `sweep --dry-run`.
import { AwsError } from '../../../testing/account/errors.ts';
import { addGuardDuty } from '../../../testing/account/orphans.ts';
import { addInstance } from '../../../testing/account/owners.ts';
import { AWS_ATTACHMENT, testInAccount } from '../support/account.ts';
import {
  addStack,
  createDeletingState,
  createFailedState,
  createResource,
  IN_USE,
  setStatus,
} from '../support/stacks.ts';

const MINUTE = 60_000;

/** Calls `callback` at the first API call after `minutes` of simulated time. */
function runAfter({ sim, clock }, minutes, callback) {
  const dueAt = clock.now + minutes * MINUTE;
  sim.faults.api = (call, respond) => {
    if (clock.now >= dueAt) {
      sim.faults.api = (_, next) => next();
      callback();
    }
    return respond();
  };
}

function addDeletingStack(account) {
  const { InstanceId } = addInstance(account.network, account.placement);
  const resources = [createResource('Zone', 'EC2::Subnet', account.subnetId, createDeletingState(3))];
  return { stack: addStack(account, 'app', 'DELETE_IN_PROGRESS', resources, { since: 3 }), instanceId: InstanceId };
}

testInAccount(
  '--watch prints each change once, makes under 1 call per second, and ends with the report',
  async (account) => {
    const { stack, instanceId } = addDeletingStack(account);
    runAfter(account, 10, () => {
      Object.assign(stack.resources.get('Zone'), {
        ResourceStatus: 'DELETE_FAILED',
        ResourceStatusReason: IN_USE.reason,
      });
      setStatus(stack, 'DELETE_FAILED');
    });

    const { code, stdout, stderr } = await account.run('explain app --watch --json');

    expect([code, JSON.parse(stdout).stack.status]).toEqual([3, 'DELETE_FAILED']);
    expect(stderr.trimEnd().split('\n')).toEqual([
      expect.stringContaining('Watching stack app'),
      expect.stringMatching(/Deleting AWS::EC2::Subnet Zone .* for 3 min so far$/),
      expect.stringContaining(`is blocked by instance ${instanceId}`),
    ]);
    expect(Object.values(account.journal.calls).reduce((sum, count) => sum + count)).toBeLessThan(10 * 60);
    expect(Object.keys(account.journal.calls).filter((action) => !/:(Describe|List|Get)/.test(action))).toEqual([]);
  },
);

testInAccount('--watch shows a running timer on a terminal, and exits 0 when the stack is deleted', async (account) => {
  const { stack, instanceId } = addDeletingStack(account);
  runAfter(account, 1, () => {
    stack.resources.get('Zone').ResourceStatus = 'DELETE_COMPLETE';
    account.network.removeEnis([...account.network.enis.values()]);
    setStatus(stack, 'DELETE_COMPLETE');
  });

  const { code, stdout, stderr } = await account.start('explain app --watch', {}, { isTTY: true }).ended;

  expect(stderr).toContain(`Waiting 3 min 41 s for Zone: instance ${instanceId}`);
  expect([code, stdout]).toEqual([0, expect.stringContaining('Clear: the stack is deleted.')]);
});

testInAccount('--watch continues after a 2-minute outage', async (account) => {
  const { stack } = addDeletingStack(account);
  const startedAt = account.clock.now;
  account.sim.faults.api = (call, respond) => {
    const minutes = (account.clock.now - startedAt) / MINUTE;
    if (minutes > 1 && minutes < 3) throw new AwsError('Unavailable', 'Sorry', 503);
    if (minutes > 4 && stack.status !== 'DELETE_FAILED') setStatus(stack, 'DELETE_FAILED');
    return respond();
  };

  expect(await account.json('explain app --watch')).toMatchObject({ code: 3, stack: { status: 'DELETE_FAILED' } });
});

testInAccount('--watch reports at once if no deletion is running', async (account) => {
  addStack(account, 'app', 'CREATE_COMPLETE', []);

  expect(await account.json('explain app --watch')).toMatchObject({
    code: 0,
    warning: expect.stringContaining('nothing to watch'),
  });
});

testInAccount('sweep --wait logs what it waits for once, and counts the time on a terminal', async (account) => {
  const { NetworkInterfaceId: id } = account.hyperplane.addOrphan(account.placement, { Attachment: AWS_ATTACHMENT });
  const args = `sweep --subnet ${account.subnetId} --wait 3m --yes`;

  const [logged, onTerminal] = [await account.run(args), await account.start(args, {}, { isTTY: true }).ended];

  expect(logged.stderr.match(/^Waiting \d.*/gm)).toEqual([expect.stringContaining(`for ${id}: a Lambda ENI`)]);
  expect(onTerminal.stderr).toMatch(new RegExp(`Waiting 2 min \\d+ s \\(\\d+ s left\\) for ${id}`));
});

testInAccount('sweep --dry-run needs no --yes, changes nothing, and prints the real command', async (account) => {
  const { hyperplane, network, placement, vpcId, subnetId, journal } = account;
  hyperplane.addOrphan(placement, { live: true });
  addGuardDuty(network, vpcId, [subnetId]);
  addStack(account, 'app', 'DELETE_FAILED', [createResource('Zone', 'EC2::Subnet', subnetId, IN_USE)]);

  const report = await account.json('sweep app --dry-run --also guardduty --wait 30m --retry-delete');

  expect(report).toMatchObject({ code: 4, deleted: [], warning: expect.stringMatching(/^Dry run.*would delete app/) });
  expect(report.next[0].argv.join(' ')).toContain('sweep --stack app --also guardduty --wait 30m --retry-delete');
  expect(Object.keys(journal.calls).filter((action) => !/:(Describe|List|Get)/.test(action))).toEqual([]);
});

testInAccount('sweep --stacks --dry-run lists only the stacks that the retry policy allows', async (account) => {
  addStack(account, 'pr-1', 'DELETE_FAILED', [createResource('Zone', 'EC2::Subnet', account.subnetId, IN_USE)]);
  addStack(account, 'pr-2', 'DELETE_FAILED', [
    createResource('Files', 'S3::Bucket', 'files', createFailedState('full')),
  ]);

  const report = await account.json('sweep --stacks pr-* --retry-delete --yes --dry-run');

  expect(report.warning).toContain('would delete pr-1 once');
  expect(account.journal.calls['cloudformation:DeleteStack']).toBeUndefined();
});
