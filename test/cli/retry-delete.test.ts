import { AwsError, createAccessDeniedError } from '../../testing/account/errors.ts';
import { addInstance, addManagedEni, addNatGateway } from '../../testing/account/owners.ts';
import { denyAction, createAccountTest, testInAccount } from './support/account.ts';
import { addStack, createFailedState, createResource, UNUSABLE_ROLE_REASON, setStatus } from './support/stacks.ts';

/** Its database and NAT gateway failed to delete, and are still in its subnet. */
function addFailedStack(account) {
  const { network, placement, subnetId } = account;
  addManagedEni(network, placement, { Description: 'RDSNetworkInterface' });
  return addStack(account, 'shop', 'DELETE_FAILED', [
    createResource('Zone', 'EC2::Subnet', subnetId),
    createResource('Orders', 'RDS::DBInstance', 'orders', createFailedState('It is protected')),
    createResource(
      'Nat',
      'EC2::NatGateway',
      addNatGateway(network, subnetId).NatGatewayId,
      createFailedState('Not authorized'),
    ),
  ]);
}

testInAccount("retries if the only blockers are the stack's own failed resources", async (account) => {
  const stack = addFailedStack(account);
  stack.onDelete = () => setStatus(stack, 'DELETE_COMPLETE');

  expect((await account.run('explain --stack shop')).stdout).toContain(
    'Next, after that is fixed:\n$ eni-janitor sweep --stack shop --retry-delete',
  );
  expect(await account.json('sweep --stack shop --retry-delete --yes')).toMatchObject({
    code: 0,
    stack: { status: 'DELETE_COMPLETE', stuckSince: null },
  });
});

testInAccount(
  'does not retry if an external instance blocks it, although the stack has an Auto Scaling group',
  async (account) => {
    const { resources } = addFailedStack(account);
    resources.get('Orders').ResourceType = 'AWS::AutoScaling::AutoScalingGroup';
    const { InstanceId } = addInstance(account.network, account.placement);

    const { code, findings } = await account.json('sweep --stack shop --retry-delete --yes');

    expect([code, findings.map(({ owner }) => owner.id)]).toEqual([3, expect.arrayContaining([null, InstanceId])]);
    expect(account.journal.calls['cloudformation:DeleteStack']).toBeUndefined();
  },
);

test.each([
  ['DELETE_COMPLETE', 0],
  ['DELETE_FAILED', 3],
])('warns of a sweep that fails during a deletion that ends in %s', (status, code) =>
  createAccountTest(async (account) => {
    const stack = addFailedStack(account);
    stack.onDelete = () => {
      setStatus(stack, 'DELETE_IN_PROGRESS');
      account.sim.faults.api = (call, respond) => {
        if (call.name !== 'DescribeNetworkInterfaces' || stack.status === status) return respond();
        setStatus(stack, status);
        throw createAccessDeniedError(call.action);
      };
    };

    expect(await account.json('sweep --stack shop --retry-delete --yes')).toMatchObject({
      code,
      warning: expect.stringMatching(/sweep failed.*ec2:DescribeNetworkInterfaces/),
    });
  })(),
);

testInAccount(
  "retries without permission to list load balancers if the only one is the stack's own",
  async (account) => {
    addManagedEni(account.network, account.placement, { Description: 'ELB front' });
    const stack = addStack(account, 'shop', 'DELETE_FAILED', [
      createResource('Zone', 'EC2::Subnet', account.subnetId),
      createResource('Front', 'ElasticLoadBalancing::LoadBalancer', 'front', createFailedState('Throttled')),
    ]);
    stack.onDelete = () => setStatus(stack, 'DELETE_COMPLETE');
    denyAction(account.sim, 'DescribeLoadBalancers');

    expect((await account.json('sweep --stack shop --retry-delete --yes')).stack.status).toBe('DELETE_COMPLETE');
  },
);

/** For a minute DescribeStacks returns `StackStatus`, and with `eventsToo` DescribeStackEvents returns no new event. */
function simulateLag({ sim, clock }, stack, StackStatus, { eventsToo = false } = {}) {
  const [until, known] = [clock.now + 60_000, stack.events.length];
  sim.faults.api = ({ name }, respond) => {
    const reply = respond();
    if (clock.now > until) return reply;
    if (name === 'DescribeStackEvents' && eventsToo) return { StackEvents: reply.StackEvents.slice(-known) };
    return name === 'DescribeStacks' ? { Stacks: [{ ...reply.Stacks[0], StackStatus }] } : reply;
  };
}

test.each([
  ['DELETE_COMPLETE', false, 0],
  ['DELETE_COMPLETE', true, 0],
  ['DELETE_FAILED', true, 3],
])(
  'ignores a stale failure while following a deletion that ends in %s (events lag too: %s)',
  (status, eventsToo, code) =>
    createAccountTest(async (account) => {
      const stack = addFailedStack(account);
      stack.onDelete = () => {
        simulateLag(account, stack, 'DELETE_FAILED', { eventsToo });
        setStatus(stack, 'DELETE_IN_PROGRESS');
        account.clock.scheduleTimer(90_000, () => setStatus(stack, status));
      };

      expect(await account.json('sweep --stack shop --retry-delete --yes')).toMatchObject({ code, stack: { status } });
      expect(stack.status).toBe(status);
    })(),
);

test.each(['DELETE_IN_PROGRESS', 'CREATE_COMPLETE'])(
  'a stack that has just failed, and still shows %s, is retried',
  (stale) =>
    createAccountTest(async (account) => {
      const stack = addFailedStack(account);
      simulateLag(account, stack, stale);
      stack.onDelete = () => setStatus(stack, 'DELETE_COMPLETE');

      expect((await account.json('sweep --stack shop --retry-delete --yes')).stack.status).toBe('DELETE_COMPLETE');
    })(),
);

testInAccount('exits 0 for a deleted stack that DescribeStacks still shows as failed', async (account) => {
  const stack = addFailedStack(account);
  setStatus(stack, 'DELETE_COMPLETE');
  simulateLag(account, stack, 'DELETE_FAILED');
  stack.onDelete = () => undefined;

  expect(await account.json(`sweep --stack ${stack.id} --retry-delete --yes`)).toMatchObject({
    code: 0,
    stack: { status: 'DELETE_COMPLETE' },
  });
});

testInAccount(
  'deletes a stack whose service role is deleted with --role-arn, and suggests that option otherwise',
  async (account) => {
    const [stack, rescue] = [addFailedStack(account), 'arn:aws:iam::111122223333:role/rescue'];
    stack.onDelete = ({ RoleARN }) => {
      if (RoleARN !== rescue) throw new AwsError('ValidationError', UNUSABLE_ROLE_REASON);
      setStatus(stack, 'DELETE_COMPLETE');
    };
    const retry = 'sweep --stack shop --retry-delete --yes';

    expect(await account.json(retry)).toMatchObject({ code: 1, error: expect.stringMatching(/cdk-exec.*--role-arn/) });
    expect(await account.json(`${retry} --role-arn ${rescue}`)).toMatchObject({ code: 0 });
  },
);
