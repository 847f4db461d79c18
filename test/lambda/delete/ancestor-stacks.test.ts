// A janitor in a nested stack, and what it must know of the stacks around it.
import { invokeHandler, createJanitorRequest } from '../../support/invoke-handler.ts';
import {
  createDrainingEni,
  createManagedEni,
  createEni,
  createOrphanEni,
  createResource,
  DELETING,
  createDeniedError,
  FakeAccount,
  getStackId,
  createSecurityGroupResource,
  createJanitorResource,
  createSubnetResource,
  createVpcResource,
} from '../../support/fake-account.ts';
import { getCalls, expectResponse } from '../support.ts';

const createDatabaseResource = (fields) => createResource('Orders', 'RDS::DBInstance', 'orders', fields);
const RETAINED = { status: 'DELETE_SKIPPED', definition: { DeletionPolicy: 'Retain' } };

function createNestedAccount(contents, outside = [], { inside = [] } = {}) {
  const own = { parentId: getStackId('top'), rootId: getStackId('top') };
  const account = new FakeAccount(
    contents,
    [createVpcResource(), createSubnetResource(), createSecurityGroupResource(), createJanitorResource(), ...inside],
    own,
  );
  account.addStack('top', [createResource('app', 'CloudFormation::Stack', getStackId('app'), DELETING), ...outside]);
  return account;
}

describe("a database's detached ENI, with SERVICE_INTERFACES", () => {
  const buildContents = () => ({ enis: [createEni({ description: 'RDSNetworkInterface' })] });
  const request = createJanitorRequest({ AlsoRemove: 'SERVICE_INTERFACES' });

  test.each([
    ['is skipped if the parent stack retains a database', RETAINED, []],
    [
      "is deleted once the parent stack's database is DELETE_COMPLETE",
      { status: 'DELETE_COMPLETE' },
      [{ id: 'eni-01' }],
    ],
  ])('%s', async (_, fields, mutations) => {
    const account = createNestedAccount(buildContents(), [createDatabaseResource(fields)]);
    await invokeHandler(account, request);

    expect(account.mutations).toMatchObject(mutations);
  });

  test('is skipped if the parent stack cannot be read', async () => {
    const account = createNestedAccount(buildContents());
    account.interceptCall = (action, id) => {
      if (id === getStackId('top')) throw createDeniedError(action);
    };
    await invokeHandler(account, request);

    expect(account.mutations).toEqual([]);
  });
});

test('responds FAILED after a minute and names the database when the parent stack retains it', async () => {
  const response = await invokeHandler(
    createNestedAccount({ enis: [createManagedEni('RDSNetworkInterface')] }, [createDatabaseResource(RETAINED)]),
  );

  expectResponse(response, { status: 'FAILED', rule: 'stalled', minSeconds: 60, maxSeconds: 80 });
  expect(response.reason).toContain('Orders');
});

test("responds early under a low concurrency quota when the parent stack's custom resource is starved", async () => {
  const account = createNestedAccount({ enis: [createDrainingEni()], concurrencyQuota: 10 }, [
    createResource('Seed', 'Custom::Seed', 'seed', DELETING),
  ]);

  expectResponse(await invokeHandler(account), {
    status: 'SUCCESS',
    rule: 'low-quota',
    minSeconds: 10,
    maxSeconds: 30,
  });
});

test('reads only its own template when every ENI is a Lambda ENI', async () => {
  const account = createNestedAccount({ enis: [createOrphanEni()] }, [createDatabaseResource(RETAINED)]);
  await invokeHandler(account);

  expect(account.mutations).toHaveLength(1);
  expect(getCalls(account, 'GetTemplate')).toHaveLength(1);
});
