// A janitor in the parent of the nested stack that creates the VPC, and the watcher that an earlier release deployed there.
import { invokeHandler, createJanitorRequest, createWatcherRequest } from '../../support/invoke-handler.ts';
import {
  createDrainingEni,
  createEni,
  createOrphanEni,
  createResource,
  DELETING,
  FakeAccount,
  getStackId,
  START_TIME,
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
const FROM_NETWORK = { 'Fn::GetAtt': ['network', 'Outputs.Id'] };
const IN_NETWORK = { definition: { Properties: { VpcId: FROM_NETWORK } } };
const createNetworkConsumer = (fields) =>
  createFunctionResource({ definition: { Properties: { VpcConfig: FROM_NETWORK } }, ...fields });
const createDistributionResource = () => createResource('Cdn', 'CloudFront::Distribution', 'E1', DELETING);

function createAccountWithNestedVpc(contents, outside, inside = [createJanitorResource(NOT_STARTED)]) {
  const account = new FakeAccount(contents, [
    createResource('network', 'CloudFormation::Stack', getStackId('network')),
    ...outside,
  ]);
  account.addStack('network', [createVpcResource(), createSubnetResource(), ...inside]);
  return account;
}

describe.each([
  ['the janitor', createJanitorResource, createJanitorRequest()],
  ['a deployed watcher', createWatcherResource, createWatcherRequest()],
])('%s', (_, createRequestingResource, request) => {
  test.each([
    ['outside', [createSecurityGroupResource(), createGuardResource(NOT_STARTED)], []],
    ['inside', [], [createSecurityGroupResource(), createGuardResource(NOT_STARTED)]],
  ])(
    "deletes the ENI that a function's deletion waits for, with the security group %s the VPC's stack",
    async (_, outside, inside) => {
      const resources = [createRequestingResource(IN_NETWORK), createNetworkConsumer(DELETING), ...outside];
      const account = createAccountWithNestedVpc({ enis: [createDrainingEni()] }, resources, [
        createJanitorResource(NOT_STARTED),
        ...inside,
      ]);
      account.schedule(4 * MINUTE, () => account.releaseEni('eni-01'));
      account.schedule(4.5 * MINUTE, () => account.setStatus('Fn', 'DELETE_COMPLETE'));

      expectResponse(await invokeHandler(account, request), {
        status: 'SUCCESS',
        rule: 'clear',
        minSeconds: 270,
        maxSeconds: 290,
      });
      expect(account.mutations).toMatchObject([{ id: 'eni-01' }]);
    },
  );

  test.each([
    ['an attribute', IN_NETWORK.definition],
    ['a substitution', { Properties: { VpcId: { 'Fn::Sub': '${network.Outputs.Vpc}' } } }],
    ['another resource', { DependsOn: 'Policy' }],
  ])('does not wait for resources of a nested stack that it depends on through %s', async (_, definition) => {
    const policy = createResource('Policy', 'IAM::Policy', 'p', {
      definition: { Properties: { Roles: [{ Ref: 'network' }] } },
    });
    const outside = [
      createRequestingResource({ definition }),
      createNetworkConsumer({ status: 'DELETE_COMPLETE', at: START_TIME }),
      policy,
      createDistributionResource(),
    ];
    const inside = [
      createJanitorResource(NOT_STARTED),
      createSecurityGroupResource(),
      createGuardResource(NOT_STARTED),
      createFunctionResource(),
    ];
    const account = createAccountWithNestedVpc(
      { enis: [createDrainingEni(), createOrphanEni({ id: 'eni-02' })] },
      outside,
      inside,
    );

    expectResponse(await invokeHandler(account, request), {
      status: 'SUCCESS',
      rule: 'clear',
      minSeconds: 30,
      maxSeconds: 50,
    });
    expect(account.mutations).toEqual([]);
  });
});

test("the janitor waits for no other VPC's function", async () => {
  const outside = [
    createJanitorResource(IN_NETWORK),
    createFunctionResource({ logicalId: 'Green', physicalId: 'green' }),
    createDistributionResource(),
  ];
  const inside = [
    createJanitorResource(NOT_STARTED),
    createSecurityGroupResource(),
    createGuardResource(NOT_STARTED),
    createFunctionResource(),
  ];

  expectResponse(await invokeHandler(createAccountWithNestedVpc({ enis: [createDrainingEni()] }, outside, inside)), {
    status: 'SUCCESS',
    rule: 'clear',
    minSeconds: 30,
    maxSeconds: 50,
  });
});

test("the janitor responds FAILED and names the blocker of a security group outside the VPC's stack", async () => {
  const group = createSecurityGroupResource({ status: 'DELETE_FAILED', at: START_TIME });
  const enis = [createEni(), createEni({ id: 'eni-02', securityGroupIds: [] })];

  const result = await invokeHandler(createAccountWithNestedVpc({ enis }, [createJanitorResource(IN_NETWORK), group]));

  expectResponse(result, { status: 'FAILED', rule: 'stalled', minSeconds: 60, maxSeconds: 80 });
  expect(result.summary.blockers).toMatchObject([{ id: 'eni-01' }]);
});

test("the janitor deletes orphans in the VPC's nested stack when that has no janitor", async () => {
  const account = createAccountWithNestedVpc({ enis: [createOrphanEni()] }, [createJanitorResource(IN_NETWORK)], []);

  await invokeHandler(account);

  expect(account.mutations).toMatchObject([{ id: 'eni-01' }]);
});

test.each([
  ['deletes nothing when its stack also has a janitor', [createJanitorResource(), createSubnetResource()]],
  ['skips unattributed ENIs, since it does not receive WholeVpc', []],
])('a deployed watcher %s', async (_, resources) => {
  const account = new FakeAccount({ enis: [createOrphanEni()] }, [createWatcherResource(), ...resources]);

  expectResponse(await invokeHandler(account, createWatcherRequest()), {
    status: 'SUCCESS',
    rule: 'no-scope',
    minSeconds: 0,
    maxSeconds: 20,
  });
  expect(account.mutations).toEqual([]);
});
