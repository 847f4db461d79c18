import { AwsError } from '../../testing/account/errors.ts';
import { addCniEni } from '../../testing/account/orphans.ts';
import { addInstance } from '../../testing/account/owners.ts';
import { listen } from '../../testing/api/loopback.ts';
import { AWS_QUERY } from '../../testing/api/protocols/query.ts';
import { AWS_ATTACHMENT, denyAction, createAccountTest, testInAccount, buildVpcConfig } from './support/account.ts';
import {
  addStack,
  buildStackArn,
  createDeletingState,
  createFailedState,
  IN_USE,
  createResource,
} from './support/stacks.ts';

const createBucket = (state) => [createResource('Files', 'S3::Bucket', 'files', state)];
const getFirstCommands = ({ findings }) => findings.map(({ id, fix }) => [id, fix?.argv.slice(1, -2).join(' ')]);

testInAccount('exits 0 and does not call ListFunctions if nothing is stuck', async (account) => {
  const { functions, hyperplane, placement, json, journal } = account;
  functions.put({ FunctionName: 'mailer', VpcConfig: buildVpcConfig(placement) });
  hyperplane.addOrphan({ subnetId: placement.subnetId }, { Attachment: AWS_ATTACHMENT });
  addStack(account, 'live', 'CREATE_COMPLETE', createBucket());
  addStack(account, 'going', 'DELETE_IN_PROGRESS', createBucket(createDeletingState(29)), { since: 29 });

  expect(await json('scan')).toMatchObject({ code: 0, result: 'clear', region: 'us-east-1', findings: [] });
  expect(journal.calls['lambda:ListFunctions']).toBeUndefined();
});

testInAccount(
  'reports Lambda and EKS orphans as pending with a sweep command, and deletes nothing',
  async (account) => {
    const { network, functions, hyperplane, placement, subnetId, json, run } = account;
    functions.put({ FunctionName: 'mailer', VpcConfig: buildVpcConfig(placement) });
    network.release([...network.enis.values()][0]);
    const orphans = [
      hyperplane.addOrphan({ subnetId }, { live: true }),
      addCniEni(network, placement, { instanceId: 'i-0a', createdAt: 0, live: true }),
    ];
    network.addEni(placement);

    const report = await json('scan');

    expect(report.code).toBe(4);
    expect(getFirstCommands(report)).toEqual(
      orphans.map((eni) => [eni.NetworkInterfaceId, `sweep --interface ${eni.NetworkInterfaceId}`]),
    );
    expect((await run('scan')).stdout).toMatch(
      /2 orphaned ENIs .* in subnet-.*\n\$ eni-janitor sweep --interface eni-\w+ eni-/,
    );
    expect(report.next).toMatchObject([{ argv: expect.arrayContaining(orphans.map((eni) => eni.NetworkInterfaceId)) }]);
  },
);

testInAccount(
  'reports each stuck stack once with its blockers, from one function scan and one ENI scan',
  async (account) => {
    const { network, hyperplane, vpcId, subnetId, json, journal } = account;
    const otherId = network.addSubnet(vpcId).SubnetId;
    const [first, second] = [subnetId, otherId].map((id) => hyperplane.addOrphan({ subnetId: id }, { live: true }));
    const instance = addInstance(network, { subnetId });
    const child = createResource(
      'Child',
      'CloudFormation::Stack',
      buildStackArn('a-child'),
      createFailedState('Embedded stack failed'),
    );
    const parent = addStack(account, 'a', 'DELETE_FAILED', [child], { since: 5 });
    addStack(account, 'a-child', 'DELETE_FAILED', [createResource('Zone', 'EC2::Subnet', subnetId, IN_USE)], {
      parent,
    });
    addStack(
      account,
      'b',
      'DELETE_IN_PROGRESS',
      [createResource('Zone', 'EC2::Subnet', otherId, createDeletingState(31))],
      {
        since: 31,
      },
    );
    addStack(account, 'c', 'ROLLBACK_FAILED', createBucket(createFailedState('not empty')));

    const report = await json('scan');

    expect(getFirstCommands(report)).toEqual([
      ['a', 'explain --stack a'],
      [first.NetworkInterfaceId, 'sweep --stack a'],
      [instance.enis[0].NetworkInterfaceId, `ec2 terminate-instances --instance-ids ${instance.InstanceId}`],
      ['b', 'explain --stack b'],
      [second.NetworkInterfaceId, 'sweep --stack b'],
      ['c', 'explain --stack c'],
      ['Files', undefined],
    ]);
    expect(report).toMatchObject({ code: 3, stacks: [{ name: 'a' }, { name: 'b', stuckMinutes: 31 }, { name: 'c' }] });
    expect(journal.calls).toMatchObject({ 'lambda:ListFunctions': 1, 'ec2:DescribeNetworkInterfaces': 1 });
  },
);

testInAccount('explains all of 70 stuck stacks without a throttled call', async (account) => {
  for (let n = 0; n < 70; n++)
    addStack(account, `pr-${n}`, 'DELETE_FAILED', createBucket(createFailedState('full')), { since: n + 1 });

  const { stacks, findings, unchecked } = await account.json('scan');

  expect([stacks.length, findings.filter(({ id }) => id === 'Files').length, unchecked]).toEqual([70, 70, []]);
  expect(account.journal.calls['cloudformation:DescribeStacks']).toBe(70);
});

testInAccount("reports an UPDATE_ROLLBACK_FAILED stack without its network's blockers", async (account) => {
  addInstance(account.network, account.placement);
  addStack(account, 'recovered', 'UPDATE_ROLLBACK_COMPLETE', createBucket());
  addStack(account, 'egress', 'UPDATE_ROLLBACK_FAILED', [
    createResource('Zone', 'EC2::Subnet', account.subnetId),
    ...createBucket({ status: 'UPDATE_FAILED' }),
  ]);

  expect(await account.json('scan')).toMatchObject({ code: 3, findings: [{ id: 'egress' }, { id: 'Files' }] });
});

testInAccount('reports an abandoned subnet or security group with its blocker, while it exists', async (account) => {
  const { network, subnetId, groupId, vpcId, json, run, sim } = account;
  const [inUse, eni] = [network.addSubnet(vpcId).SubnetId, network.addEni({ subnetId }).NetworkInterfaceId];
  addInstance(network, { subnetId: inUse });
  const updates = [
    [createResource('Old', 'EC2::SecurityGroup', groupId, IN_USE)],
    [createResource('Zone', 'EC2::Subnet', subnetId, IN_USE)],
  ];
  addStack(account, 'base', 'UPDATE_COMPLETE', [createResource('Kept', 'EC2::Subnet', inUse)], { updates });
  addStack(account, 'tidied', 'UPDATE_COMPLETE', createBucket(), {
    updates: [[createResource('Zone', 'EC2::Subnet', 'subnet-0f', IN_USE)]],
  });

  const report = await json('scan');

  expect(report).toMatchObject({ code: 3, stacks: [] });
  expect(report.findings.map(({ id }) => id)).toEqual(['base', eni, groupId, subnetId]);
  expect((await run('scan')).stdout).toContain('0 stuck stacks, 2 abandoned resources and 0 orphans');
  denyAction(sim, 'DescribeStackEvents');
  expect((await json('scan')).code).toBe(1);
});

test.each([
  ['ListStacks', ['network-interface']],
  ['ListFunctions', ['stack', 'stack-resource']],
])('exits 1 if %s is denied, and still reports the other findings', (action, types) =>
  createAccountTest(async (account) => {
    account.hyperplane.addOrphan(account.placement, { live: true });
    addStack(account, 'a', 'DELETE_FAILED', createBucket(createFailedState('not empty')));
    denyAction(account.sim, action);

    expect(await account.json('scan')).toMatchObject({
      code: 1,
      error: expect.stringContaining(action),
      findings: types.map((type) => ({ type })),
    });
  })(),
);

testInAccount(
  '--regions all reads each enabled Region, and reports the other Regions if one fails',
  async (account) => {
    const { sim, hyperplane, placement, stubbedResponses, json, run } = account;
    hyperplane.addOrphan(placement, { live: true });
    stubbedResponses.DescribeRegions = {
      Regions: ['eu-west-1', 'af-south-1', 'us-east-1'].map((RegionName) => ({ RegionName })),
    };
    const errorResponse = AWS_QUERY.serializeError(
      new AwsError('InvalidClientTokenId', 'The security token is invalid', 403),
    );
    const isRejected = ({ headers }) => headers.authorization.includes('/af-south-1/cloudformation/');
    const proxy = await listen((request) => (isRejected(request) ? errorResponse : sim.api.serve(request)));
    const env = { AWS_ENDPOINT_URL: proxy.url };

    const [report, text] = [
      await json('scan --regions all', env),
      await run('scan --regions af-south-1,eu-west-1', env),
    ];
    proxy.close();

    expect(report).toMatchObject({ code: 1, region: null, error: expect.stringMatching(/^af-south-1: /) });
    expect(report.findings.map(({ region, fix }) => [region, fix.argv.at(-1)])).toEqual(
      ['af-south-1', 'eu-west-1', 'us-east-1'].map((region) => [region, region]),
    );
    expect(text.stdout).toMatch(/\naf-south-1 was not read completely[^]*\neu-west-1 has 1 orphaned ENI/);
  },
);

testInAccount('scans the other Regions if no Region is set and the first one is disabled', async (account) => {
  const { sim, hyperplane, placement, json } = account;
  hyperplane.addOrphan(placement, { live: true });
  const errorResponse = AWS_QUERY.serializeError(
    new AwsError('InvalidClientTokenId', 'The security token is invalid', 403),
  );
  const isRejected = ({ headers }) => headers.authorization.includes('/af-south-1/');
  const proxy = await listen((request) => (isRejected(request) ? errorResponse : sim.api.serve(request)));
  const env = { AWS_ENDPOINT_URL: proxy.url, AWS_REGION: undefined, AWS_DEFAULT_REGION: undefined };

  const report = await json('scan --regions af-south-1,eu-west-1', env);
  proxy.close();

  expect(report).toMatchObject({ code: 1, findings: [{ region: 'eu-west-1' }] });
});

testInAccount('shows progress on a terminal, and prints none for a short scan elsewhere', async ({ start, run }) => {
  const onTerminal = await start('scan', {}, { isTTY: true }).ended;

  expect(onTerminal.stderr).toContain('1 of 1 Regions');
  expect((await run('scan')).stderr).toBe('');
});
