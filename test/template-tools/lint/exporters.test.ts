import { join } from 'node:path';
import { checkPath, FUNCTION, GATEWAY, NETWORK, buildResource, saveDirectory } from '../support.ts';

const buildExport = (name, value) => `\n  ${value}: { Value: !Ref ${value}, Export: { Name: ${name} } }`;
const buildNetwork = (subnet = 'shop-subnet', more = '') =>
  `${NETWORK}${more}\nOutputs:${buildExport(subnet, 'SubnetA')}${buildExport('shop-vpc', 'Vpc')}\n`;
const buildImport = (name = 'shop-subnet') => `{ Fn::ImportValue: ${name} }`;
const buildApp = (subnet = buildImport(), resources = FUNCTION) =>
  `Resources:${resources.replace('!Ref SubnetA', subnet)}\n`;
const check = (files, options = {}) => checkPath(saveDirectory(files), options);
const OF_STACK = "!Sub '${AWS::StackName}-subnet'";

test('a function in an imported subnet is reported in each importing template', async () => {
  const directory = saveDirectory({ 'a.yaml': buildApp(), 'network.yaml': buildNetwork(), 'z.yaml': buildApp() });

  expect(await checkPath(directory)).toMatchObject({
    assumed: undefined,
    findings: ['a', 'z'].map((name) => ({
      file: join(directory, `${name}.yaml`),
      reason: expect.stringContaining('network:SubnetA'),
    })),
  });
});

test.each([
  [OF_STACK, buildImport("!Sub '${Network}-subnet'")],
  [OF_STACK, buildImport('shop-subnet')],
  ['shop-subnet', buildImport("!Join ['-', [!Ref Stage, subnet]]")],
  ['other', '{ Fn::GetStackOutput: { StackName: shop, OutputName: SubnetA } }'],
])('the export %s is inferred to match %s', async (name, subnet) => {
  expect(await check({ 'app.yaml': buildApp(subnet), 'network.yaml': buildNetwork(name) })).toMatchObject({
    assumed: [{ reason: expect.stringContaining('network.yaml') }],
    findings: [{ id: 'Worker' }],
  });
});

test.each([
  ['shop-subnet', 'other-subnet'],
  [OF_STACK, 'shop-subnets'],
  ['shop-subnet', '!Ref Name'],
  ['!Ref Name', 'shop-subnet'],
])('the export %s does not match %s', async (name, importedName) => {
  expect(
    await check({ 'app.yaml': buildApp(buildImport(importedName)), 'network.yaml': buildNetwork(name) }),
  ).toMatchObject({
    findings: [],
    unchecked: [],
  });
});

test('an export name that is a parameter is matched by its default', async () => {
  const parameters = 'Parameters: { Name: { Type: String, Default: shop-subnet } }\n';
  const files = {
    'app.yaml': parameters + buildApp(buildImport('!Ref Name')),
    'net.yaml': parameters + buildNetwork('!Ref Name'),
  };

  expect((await check(files)).findings).toMatchObject([{ id: 'Worker' }]);
});

test('the nearest of several exporters is matched, and a tie is a skipped check', async () => {
  const near = await check({ 'a/app.yaml': buildApp(), 'a/near.yaml': buildNetwork(), 'b/far.yaml': buildNetwork() });
  const tie = await check({ 'app.yaml': buildApp(), 'a/one.yaml': buildNetwork(), 'b/two.yaml': buildNetwork() });

  expect(near.findings).toMatchObject([{ reason: expect.stringContaining('near:SubnetA') }]);
  expect(tie).toMatchObject({
    findings: [],
    unchecked: [{ reason: expect.stringMatching(/one\.yaml and .*two\.yaml/) }],
  });
});

test.each([
  ['janitor', buildResource('Janitor', 'Custom::EniJanitor', `VpcId: ${buildImport('shop-vpc')}`)],
  ['guard', buildResource('Guard', 'Custom::EniJanitorGuard', 'GroupId: sg-1')],
])('a %s in the importing stack covers the imported subnet', async (_, cleaner) => {
  expect(
    (await check({ 'app.yaml': buildApp(buildImport(), FUNCTION + cleaner), 'network.yaml': buildNetwork() })).findings,
  ).toEqual([]);
});

test("a retained NAT gateway blocks an imported subnet, and a deleted one does not race with the exporter's gateway", async () => {
  const buildResources = (policy) =>
    buildResource('Nat', 'AWS::EC2::NatGateway', 'SubnetId: !Ref SubnetA', `DeletionPolicy: ${policy}`);
  const listFindings = async (policy) =>
    (
      await check({
        'app.yaml': buildApp(buildImport(), buildResources(policy)),
        'network.yaml': buildNetwork('shop-subnet', GATEWAY),
      })
    ).findings;

  expect(await listFindings('Retain')).toMatchObject([{ rule: 'retained-in-network' }]);
  expect(await listFindings('Delete')).toEqual([]);
});

test('an import is resolved through a third stack, and circular imports terminate', async () => {
  const middle = `${buildApp(buildImport(), buildResource('Topic', 'AWS::SNS::Topic', `Name: ${buildImport('shop-app')}`) + buildResource('Subnets', 'AWS::RDS::DBSubnetGroup', 'SubnetIds: [!Ref SubnetA]', 'DeletionPolicy: Retain'))}Outputs:${buildExport('shop-db', 'Subnets')}`;
  const database = buildResource(
    'Db',
    'AWS::RDS::DBInstance',
    `DBSubnetGroupName: ${buildImport('shop-db')}`,
    'DeletionPolicy: Retain',
  );
  const top = `Resources:${database}${buildResource('Group', 'AWS::EC2::SecurityGroup')}\nOutputs:${buildExport('shop-app', 'Group')}`;

  expect(
    (await check({ 'app.yaml': top, 'middle.yaml': middle, 'network.yaml': buildNetwork() })).findings,
  ).toMatchObject([{ id: 'Db', reason: expect.stringContaining('network:SubnetA') }]);
});
