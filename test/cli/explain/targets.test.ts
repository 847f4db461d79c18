// `--interface` and `--error`.
import { addInstance } from '../../../testing/account/owners.ts';
import { getCommands, createAccountTest, testInAccount, buildVpcConfig } from '../support/account.ts';
import { addStack, createFailedState, createResource, UNUSABLE_ROLE_REASON } from '../support/stacks.ts';

const getOwnerIds = ({ findings }) => findings.map(({ owner }) => owner.id);

testInAccount(
  '--interface evaluates only that ENI',
  async ({ network, hyperplane, functions, placement, subnetId, json, run }) => {
    functions.put({ FunctionName: 'mailer', VpcConfig: buildVpcConfig(placement) });
    const [usedEniId] = network.enis.keys();
    const orphan = hyperplane.addOrphan({ subnetId }, { live: true }).NetworkInterfaceId;
    addInstance(network, placement);

    const report = await json(`explain --interface ${usedEniId}`);

    expect(report).toMatchObject({ code: 3, findings: [{ id: usedEniId, owner: { id: 'mailer' } }] });
    expect(getCommands(report)[0]).toContain('update-function-configuration');
    expect(await run(`explain --interface ${orphan}`)).toMatchObject({
      code: 4,
      stdout: expect.stringContaining(`Next:\n$ eni-janitor sweep --interface ${orphan} --region`),
    });
    expect(await json(`explain --interface ${usedEniId},eni-0f`)).toMatchObject({
      code: 1,
      error: expect.stringMatching(/eni-0f .* may already be deleted/),
    });
  },
);

testInAccount('--error accepts several resource types, duplicates and deleted resources', async (account) => {
  const { network, vpcId, subnetId, groupId, json } = account;
  const addOtherSubnet = () => network.addSubnet(vpcId).SubnetId;
  const inSubnet = addInstance(network, { subnetId });
  const onGroup = addInstance(network, { subnetId: addOtherSubnet(), groupIds: [groupId] });
  const [named] = [1, 2].map(() => addInstance(network, { subnetId: addOtherSubnet() }));
  const [repeated, alone] = [inSubnet, named].map(({ enis }) => enis[0].NetworkInterfaceId);
  const text = `The subnet '${subnetId}' (${repeated},%20${alone})\\n${groupId} \u001b[1msg-0123abcd, GuardDuty-${vpcId}`;

  const report = await json(['explain', '--error', text]);

  expect(getOwnerIds(report)).toEqual([inSubnet, onGroup, named].map(({ InstanceId }) => InstanceId));
  expect(report.warning).toContain('sg-0123abcd');
});

testInAccount('--error explains the stack of an ARN, and exits 2 if the text has no ID', async (account) => {
  const { id } = addStack(account, 'net', 'DELETE_FAILED', [
    createResource('Files', 'S3::Bucket', 'files', createFailedState('full')),
  ]);

  expect(getOwnerIds(await account.json(['explain', '--error', `Embedded stack ${id} was not deleted`]))).toEqual([
    'files',
  ]);
  expect((await account.json(['explain', '--error', 'Rate exceeded for eni-attach-0123abcd'])).code).toBe(2);
  expect((await account.json(['explain', '--error', 'sg-0123abcd has a dependent object'])).code).toBe(1);
  expect((await account.json(['explain', '--error', account.groupId, '--vpc', account.vpcId])).code).toBe(2);
});

test.each([
  'The stack named pr-12 is in a failed state. You may need to delete it from the AWS console',
  'An error occurred (ValidationError): Stack [pr-12] cannot be deleted',
  '\u001b[31m ❌  \u001b[1mpr-12\u001b[22m: destroy failed',
  'Failed to destroy pr-12.',
])('--error finds the stack by its name in %j', (text) =>
  createAccountTest(async (account) => {
    for (const name of ['error', 'pr-1', 'destroy']) addStack(account, name, 'CREATE_COMPLETE', []);
    addStack(account, 'pr-12', 'DELETE_FAILED', []);

    expect(await account.json(['explain', '--error', text])).toMatchObject({ code: 3, stack: { name: 'pr-12' } });
  })(),
);

testInAccount('--error explains a service role error, with or without a stack name', async (account) => {
  for (const name of ['net', 'cdk-exec']) addStack(account, name, 'CREATE_COMPLETE', []);
  const role = { type: 'service-role', reason: expect.stringMatching(/cdk bootstrap.*delete-stack --role-arn/) };

  expect(await account.json(['explain', '--error', UNUSABLE_ROLE_REASON])).toMatchObject({
    code: 3,
    findings: [{ ...role, blocks: [] }],
  });
  expect((await account.json(['explain', '--error', `net: ${UNUSABLE_ROLE_REASON}`])).findings).toMatchObject([
    { ...role, blocks: ['net'] },
  ]);
});
