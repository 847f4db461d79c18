// The three kinds of evidence on which the handler deletes a Lambda ENI.
import { createJanitorRequest, invokeHandler } from '../../support/invoke-handler.ts';
import {
  createDeletedFunctionResource,
  createDrainingEni,
  createFunction,
  createJanitorResource,
  createOrphanEni,
  createSubnetResource,
  FakeAccount,
} from '../../support/fake-account.ts';
import { createAccount, getCalls, MINUTE } from '../support.ts';

const GENERATED_NAME = 'pr-5-Worker11F36D0F-q7TzK2mWx9Ab';
const UUID = '26578289-8b35-4f36-a046-ceda51a45800';
const VpcConfig = { SubnetIds: { Ref: 'Subnets' }, SecurityGroupIds: { Ref: 'Groups' } };

const createNamedEni = (name, fields = {}) => createOrphanEni({ description: `AWS Lambda VPC ENI-${name}`, ...fields });

async function getDeletionTimes(account, request = createJanitorRequest()) {
  await invokeHandler(account, request);
  return account.mutations.map(({ at }) => at);
}

test('deletes an ENI within 13 s of its observed release, with no function scan', async () => {
  const account = createAccount({ enis: [createDrainingEni()], nonVpcVersionCount: 5000 });
  account.schedule(MINUTE, () => account.releaseEni('eni-01'));

  const [deletedAt] = await getDeletionTimes(account);

  expect(deletedAt - MINUTE).toBeLessThanOrEqual(13_000);
  // Two pages show that the account is too large for an optional scan.
  expect(getCalls(account, 'ListFunctions')).toHaveLength(2);
});

test.each([
  ['was observed attached', createDrainingEni()],
  ['was already detached', createOrphanEni({ type: 'lambda' })],
])('does not delete an available ENI that %s until its type is no longer lambda', async (_, eni) => {
  const account = createAccount({ enis: [eni] }, createDeletedFunctionResource());
  account.schedule(MINUTE, () => (account.enis = [createOrphanEni({ type: 'lambda' })]));
  account.schedule(6 * MINUTE, () => account.releaseEni('eni-01'));

  const [deletedAt] = await getDeletionTimes(account);

  expect(deletedAt).toBeGreaterThanOrEqual(6 * MINUTE + 3000);
  expect(deletedAt).toBeLessThanOrEqual(6 * MINUTE + 13_000);
});

test.each([
  ["the function's exact name", createNamedEni(GENERATED_NAME), 3],
  ['that name and a UUID', createNamedEni(`${GENERATED_NAME}-${UUID}`), 3],
  ['that name without the generated suffix', createNamedEni('pr-5-Worker11F36D0F'), 3],
  ['a prefix of that name', createNamedEni('pr-5-Worker'), 120],
  ['a longer name', createNamedEni(`${GENERATED_NAME}-v2`), 120],
  ['that name, but another security group', createNamedEni(GENERATED_NAME, { securityGroupIds: ['sg-0b'] }), 120],
])('deletes a detached ENI with %s after the expected grace period', async (_, eni, expectedSeconds) => {
  const account = createAccount({ enis: [eni] }, createDeletedFunctionResource({ physicalId: GENERATED_NAME }));

  expect(await getDeletionTimes(account)).toEqual([expectedSeconds * 1000]);
});

test('does not take the last part of an explicit FunctionName for a generated suffix', async () => {
  const FunctionName = 'shop-orders-notifications';
  const resource = createDeletedFunctionResource({
    physicalId: FunctionName,
    definition: { Properties: { FunctionName, VpcConfig } },
  });

  expect(await getDeletionTimes(createAccount({ enis: [createNamedEni('shop-orders')] }, resource))).toEqual([120_000]);
});

test("does not delete an ENI with the stack's function name while a published version uses it", async () => {
  const functions = [createFunction({ name: 'other', version: '7' })];
  const account = createAccount({ enis: [createOrphanEni()], functions }, createDeletedFunctionResource());

  expect(await getDeletionTimes(account)).toEqual([]);
});

test.each([1, 20, 119])(
  "does not delete a new function's ENI that exists at the first observation, if ListFunctions lags by %d s",
  async (lagSeconds) => {
    const account = createAccount({ enis: [createNamedEni('reports')] }, createDeletedFunctionResource());
    account.schedule(lagSeconds * 1000, () => account.functions.push(createFunction()));

    expect(await getDeletionTimes(account)).toEqual([]);
  },
);

test.each([
  ['DELETE_IN_PROGRESS', []],
  ['ROLLBACK_IN_PROGRESS', ['eni-01']],
])('in a stack that is %s, it deletes %j from a subnet with RetainExceptOnCreate', async (status, expectedIds) => {
  const subnet = createSubnetResource({ definition: { DeletionPolicy: 'RetainExceptOnCreate' } });
  const account = new FakeAccount({ enis: [createOrphanEni()] }, [subnet, createJanitorResource()], { status });

  await invokeHandler(account);

  expect(account.mutations.map(({ id }) => id)).toEqual(expectedIds);
});

test('with a Timeout of 300 s, it continues before each abort and waits for the full 55 minutes', async () => {
  const account = createAccount({ enis: [createDrainingEni({ id: 'eni-02' })] });
  account.schedule(15.5 * MINUTE, () => account.enis.push(createOrphanEni()));

  const { summary, maxInvocationMs, payloads } = await invokeHandler(account, undefined, { timeoutMs: 300_000 });

  expect(summary).toMatchObject({ rule: 'time-up', removed: 1 });
  expect(maxInvocationMs).toBeLessThan(255_000);
  expect(payloads.length).toBeLessThan(15);
});
