// What the janitor deletes in an update cleanup, and when it responds.
import {
  invokeHandler,
  createGuardRequest,
  createJanitorRequest,
  createWatcherRequest,
} from '../../support/invoke-handler.ts';
import {
  createDrainingEni,
  createFunction,
  createOrphanEni,
  createResource,
  DELETING,
  FakeAccount,
  getStackId,
  SUBNET_ID,
  createFunctionResource,
  createSecurityGroupResource,
  createGuardResource,
  createJanitorResource,
  createSubnetResource,
  createVpcResource,
  createWatcherResource,
} from '../../support/fake-account.ts';
import { expectResponse, MINUTE } from '../support.ts';

const NOT_STARTED = { status: 'CREATE_COMPLETE' };
const REMOVED = { ...NOT_STARTED, definition: null };
const createNestedStackResource = (name, fields) =>
  createResource(name, 'CloudFormation::Stack', getStackId(name), fields);

/** Lambda releases eni-01 after 4 minutes, and the function's deletion then ends. An old orphan also uses the security group. */
function createAccountWithDeletingFunction(resources, stack) {
  const account = new FakeAccount({ enis: [createDrainingEni(), createOrphanEni({ id: 'eni-02' })] }, resources, stack);
  account.schedule(4 * MINUTE, () => account.releaseEni('eni-01'));
  return account.schedule(5 * MINUTE, () => account.setStatus('Fn', 'DELETE_COMPLETE'));
}

async function getDeletedIds(account, request = createJanitorRequest(), options = {}) {
  const { status, summary } = await invokeHandler(account, request, options);
  expect({ status, rule: summary.rule }).toEqual({ status: 'SUCCESS', rule: expect.stringMatching(/clear|no-scope/) });
  return account.mutations.map(({ id }) => id);
}

describe('in an update cleanup', () => {
  const UPDATE_CLEANUP = { status: 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS' };
  const createUpdatedAccount = (...more) =>
    createAccountWithDeletingFunction(
      [createJanitorResource({ definition: null }), createFunctionResource({ ...DELETING, definition: null }), ...more],
      UPDATE_CLEANUP,
    );

  test.each([
    ['deletes an ENI released on the security group of a removed guard', createGuardResource(REMOVED), ['eni-01']],
    ['skips the security group of a guard that remains in the template', createGuardResource(NOT_STARTED), []],
  ])('the janitor %s', async (_, guard, expected) => {
    expect(await getDeletedIds(createUpdatedAccount(guard))).toEqual(expected);
  });

  test.each([
    ['is removed', REMOVED, NOT_STARTED, ['eni-01']],
    ['removes the guard', {}, REMOVED, ['eni-01']],
    ['is unchanged', {}, NOT_STARTED, []],
    ['is removed but retained', { ...REMOVED, status: 'DELETE_SKIPPED' }, NOT_STARTED, []],
  ])(
    'deletes a released ENI only if the update removes its guard: the nested stack %s',
    async (_, stackFields, guardFields, expected) => {
      const account = createUpdatedAccount(createNestedStackResource('service', stackFields));
      account.addStack('service', [createGuardResource(guardFields)]);

      expect(await getDeletedIds(account)).toEqual(expected);
    },
  );

  test.each([
    ['a removed subnet', REMOVED, [SUBNET_ID], ['eni-02', 'eni-01']],
    ['a subnet that remains in the template', {}, [SUBNET_ID], []],
    ['a removed subnet that is not listed', REMOVED, [], []],
  ])(
    'deletes Lambda ENIs only in a removed subnet that SubnetIds lists: %s',
    async (_, fields, SubnetIds, expected) => {
      expect(
        await getDeletedIds(createUpdatedAccount(createSubnetResource(fields)), createJanitorRequest({ SubnetIds })),
      ).toEqual(expected);
    },
  );

  test('responds SUCCESS when a published version blocks a removed subnet, even with OnBlocked FAIL', async () => {
    const contents = { enis: [createDrainingEni()], functions: [createFunction({ version: '7' })] };
    const account = new FakeAccount(
      contents,
      [createJanitorResource({ definition: null }), createSubnetResource(REMOVED)],
      UPDATE_CLEANUP,
    );

    expectResponse(await invokeHandler(account, createJanitorRequest({ SubnetIds: [SUBNET_ID], OnBlocked: 'FAIL' })), {
      status: 'SUCCESS',
      rule: 'stalled',
      minSeconds: 90,
      maxSeconds: 110,
    });
  });

  test('skips the subnets of a removed nested stack that has its own VPC and janitor', async () => {
    const account = createUpdatedAccount(createNestedStackResource('network', REMOVED));
    account.addStack('network', [createVpcResource(), createSubnetResource(), createJanitorResource(NOT_STARTED)]);

    expect(await getDeletedIds(account, createJanitorRequest({ SubnetIds: [SUBNET_ID] }))).toEqual([]);
    expect(account.elapsedMs).toBe(0);
  });

  test('responds without waiting when the update removes a guard and no function', async () => {
    const slow = createResource('Cdn', 'CloudFront::Distribution', 'E1', DELETING);
    const account = new FakeAccount(
      { enis: [createDrainingEni()] },
      [createJanitorResource({ definition: null }), createGuardResource(REMOVED), slow],
      UPDATE_CLEANUP,
    );

    expectResponse(await invokeHandler(account), { status: 'SUCCESS', rule: 'clear', minSeconds: 3, maxSeconds: 23 });
  });

  test.each([
    ['removed', createGuardResource({ definition: null }), []],
    ['replaced', createGuardResource({ status: 'UPDATE_COMPLETE', physicalId: 'sg-0new' }), [createGuardResource()]],
  ])("does not respond while a nested stack's %s guard is in progress", async (_, guard, events) => {
    const account = new FakeAccount(
      {},
      [createJanitorResource({ definition: null }), createNestedStackResource('service', {})],
      UPDATE_CLEANUP,
    );
    const service = account.addStack('service', [guard]);
    service.events = events;
    account.schedule(4 * MINUTE, () => Object.assign(service, { resources: [], events: [] }));

    expect(await getDeletedIds(account)).toEqual([]);
    expect(Math.floor(account.elapsedMs / MINUTE)).toBe(4);
  });

  test('a deployed watcher deletes an ENI released on the security group of a removed guard', async () => {
    const resources = [
      createWatcherResource({ definition: null }),
      createFunctionResource({ ...DELETING, definition: null }),
      createGuardResource(REMOVED),
    ];

    expect(
      await getDeletedIds(createAccountWithDeletingFunction(resources, UPDATE_CLEANUP), createWatcherRequest()),
    ).toEqual(['eni-01']);
  });

  describe.each([['events'], ['resources'], ['events and resources']])(
    'with AWS::CloudFormation::CustomResource as the type in the %s',
    (where) => {
      const toGenericType = (record) =>
        record.type.startsWith('Custom::') ? { ...record, type: 'AWS::CloudFormation::CustomResource' } : record;
      function applyGenericType(account) {
        const { resources } = account.stack;
        account.stack.events = resources.map((record) => (where.includes('events') ? toGenericType(record) : record));
        if (where.includes('resources')) account.stack.resources = resources.map(toGenericType);
        return account;
      }

      test('the janitor recognizes itself and the guard, and deletes the released ENI', async () => {
        expect(await getDeletedIds(applyGenericType(createUpdatedAccount(createGuardResource(REMOVED))))).toEqual([
          'eni-01',
        ]);
      });

      test('a guard recognizes itself, and deletes the ENIs on its security group', async () => {
        const account = applyGenericType(
          createUpdatedAccount(createGuardResource({ definition: null }), createSecurityGroupResource(REMOVED)),
        );

        expect(await getDeletedIds(account, createGuardRequest())).toEqual(['eni-02', 'eni-01']);
      });
    },
  );
});
