// Runs the built CLI against moto.
import { runCli } from '../../scripts/bench/programs.ts';
import { addNetwork, addVpcComponents, startMoto } from './support/moto.ts';

let moto;

beforeAll(async () => {
  moto = await startMoto();
});
afterAll(() => moto?.stop());

async function runJsonCli(...args) {
  const { code, stdout } = await runCli([...args, '--json'], { env: moto.environment });
  return { code, ...JSON.parse(stdout) };
}

test('explain --vpc reports every VPC component, and the instance that owns an ENI', async () => {
  const network = await addNetwork(moto.ec2);
  const parts = await addVpcComponents(moto.ec2, network);
  const instanceId = await network.addInstance();

  const report = await runJsonCli('explain', '--vpc', network.VpcId);

  const notInMoto = [{ action: 'ec2:DescribeSecurityGroupVpcAssociations' }];
  expect(report).toMatchObject({ code: 3, result: 'blocked', unchecked: notInMoto, error: null });
  const named = report.findings.map(({ type, owner }) => [type, owner.id]);
  const others = [
    ['security-group', network.GroupId],
    ['network-interface', instanceId],
  ];
  expect(named).toEqual(expect.arrayContaining([...Object.entries(parts), ...others]));
});

test("sweep deletes only Lambda's orphaned ENI and a terminated node's CNI ENI", async () => {
  const { SubnetId, addEni, addInstance } = await addNetwork(moto.ec2);
  const orphans = [await addEni('AWS Lambda VPC ENI-gone'), await addEni('aws-K8S-i-0123456789abcdef0')];
  const retained = [await addEni('Created manually'), await addEni(`aws-K8S-${await addInstance()}`)];

  const report = await runJsonCli('sweep', '--subnet', SubnetId, '--yes');

  expect(report).toMatchObject({ code: 3, unchecked: [], error: null });
  expect(report.deleted.toSorted()).toEqual(orphans.toSorted());
  const { NetworkInterfaces } = await moto.ec2.describeNetworkInterfaces({});
  const remaining = NetworkInterfaces.map(({ NetworkInterfaceId }) => NetworkInterfaceId);
  expect([...orphans, ...retained].filter((id) => remaining.includes(id))).toEqual(retained);
});
