// What an alarm can see of a deletion.
import { invokeHandler, createGuardRequest, createJanitorRequest } from '../support/invoke-handler.ts';
import {
  createDrainingEni,
  createFunction,
  createEni,
  createOrphanEni,
  createResource,
  createDeniedError,
  FakeAccount,
  createTransientError,
  getStackId,
  createFunctionResource,
  createSecurityGroupResource,
  createGuardResource,
  createJanitorResource,
  createSubnetResource,
} from '../support/fake-account.ts';
import { injectFault, MINUTE, createAccount } from './support.ts';

/** Reads the lines as CloudWatch would: only what `_aws` declares is a metric. */
async function getMetricTotals(account, request) {
  const totals = {};
  for (const line of (await invokeHandler(account, request)).logs.filter(({ _aws }) => _aws)) {
    expect(line._aws).toMatchObject({
      Timestamp: expect.any(Number),
      CloudWatchMetrics: [{ Namespace: 'EniJanitor', Dimensions: [[]] }],
    });
    for (const { Name } of line._aws.CloudWatchMetrics[0].Metrics) totals[Name] = (totals[Name] ?? 0) + line[Name];
  }
  return totals;
}

const createAccountWithOrphan = (...rest) => new FakeAccount({ enis: [createOrphanEni()] }, ...rest);
const buildBlockedContents = () => ({ enis: [createDrainingEni()], functions: [createFunction()] });
const createImportedNetworkAccount = () =>
  new FakeAccount({ enis: [createDrainingEni({ description: 'AWS Lambda VPC ENI-reports' })] }, [
    createJanitorResource(),
    createFunctionResource({ status: 'DELETE_COMPLETE' }),
  ]);

function createAccountWithUnreadableChild() {
  const account = createAccount({}, createResource('child', 'CloudFormation::Stack', getStackId('child')));
  account.addStack('child', [], { template: '[' });
  return account;
}

const UPDATE_CLEANUP = { status: 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS' };

test.each([
  ['a stack with nothing to clear', new FakeAccount(), createJanitorRequest()],
  ['a dry run', createAccountWithOrphan(), createJanitorRequest({ DryRun: 'true' })],
  [
    'an update that only removes the janitor',
    createAccountWithOrphan([createSubnetResource(), createJanitorResource({ definition: null })], UPDATE_CLEANUP),
    createJanitorRequest(),
  ],
  [
    'a second delivery',
    createAccountWithOrphan([createSubnetResource(), createJanitorResource({ status: 'DELETE_COMPLETE' })]),
    createJanitorRequest(),
  ],
  [
    'a stalled guard, whose blocker the janitor reports',
    createAccount(buildBlockedContents(), createGuardResource()),
    createGuardRequest(),
  ],
  [
    'a Create with an invalid property',
    createAccountWithOrphan(),
    createJanitorRequest({ Dry: 1 }, { RequestType: 'Create' }),
  ],
])('emits no metric for %s', async (_, account, request) => {
  expect(await getMetricTotals(account, request)).toEqual({});
});

test('counts each deletion once across continuations', async () => {
  const account = new FakeAccount({ enis: [createOrphanEni(), createDrainingEni({ id: 'eni-02' })] });

  expect(await getMetricTotals(account.schedule(30 * MINUTE, () => account.releaseEni('eni-02')))).toEqual({
    Removed: 2,
  });
});

test('does not count a denial that ends within 15 seconds', async () => {
  expect(
    await getMetricTotals(injectFault(createAccountWithOrphan(), ':', createDeniedError, { until: 15_000 })),
  ).toEqual({ Removed: 1 });
});

test.each([
  ['fails', new FakeAccount({ enis: [createEni()] }), createJanitorRequest()],
  ['is told to continue', new FakeAccount({ enis: [createEni()] }), createJanitorRequest({ OnBlocked: 'CONTINUE' })],
  ['runs out of time', new FakeAccount({ enis: [createDrainingEni()] }), createJanitorRequest()],
  [
    'stalls on a security group that an update removes',
    new FakeAccount(
      buildBlockedContents(),
      [createSecurityGroupResource({ definition: null }), createGuardResource()],
      UPDATE_CLEANUP,
    ),
    createGuardRequest(),
  ],
])('emits Blocked when the handler %s', async (_, account, request) => {
  expect(await getMetricTotals(account, request)).toEqual({ Blocked: 1 });
});

test.each([
  ['is denied access to CloudFormation', injectFault(createAccountWithOrphan(), 'cloudformation', createDeniedError)],
  ['is denied DescribeSecurityGroups', injectFault(new FakeAccount(), 'DescribeSecurityGroups', createDeniedError)],
  ['gets only transient errors from EC2', injectFault(createAccountWithOrphan(), 'ec2', createTransientError)],
  ['throws a TypeError', injectFault(createAccountWithOrphan(), 'ec2', () => new TypeError('a bug'))],
  ['cannot read the template', createAccountWithOrphan(undefined, { template: '[' })],
  ['cannot read a nested template', createAccountWithUnreadableChild()],
  [
    "is denied ListFunctions and skips the stack's ENIs",
    injectFault(createImportedNetworkAccount(), 'ListFunctions', createDeniedError),
  ],
  [
    'gets a request for a stack in a terminal status',
    createAccountWithOrphan(undefined, { status: 'CREATE_COMPLETE' }),
  ],
  ['is asked about a resource that the stack does not have', createAccountWithOrphan([createSubnetResource()])],
])('emits CouldNotWork when the handler %s', async (_, account) => {
  expect(await getMetricTotals(account)).toEqual({ CouldNotWork: 1 });
});

test('emits CouldNotWork for a denied deletion, even if Lambda then deletes the ENI', async () => {
  const account = injectFault(createAccountWithOrphan(), 'delete', createDeniedError);

  expect(await getMetricTotals(account.schedule(4 * MINUTE, () => (account.enis = [])))).toEqual({ CouldNotWork: 1 });
});
