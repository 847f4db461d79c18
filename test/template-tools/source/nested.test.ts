import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { checkPath, FUNCTION, GATEWAY, NETWORK, parseText, buildResource, saveDirectory, SERVICE } from '../support.ts';

const buildStack = (id, url, parameters = '', ...attributes) =>
  buildResource(id, 'AWS::CloudFormation::Stack', `TemplateURL: ${url}, Parameters: { ${parameters} }`, ...attributes);
const PASS_NETWORK = 'SubnetA: !Ref SubnetA, Group: !Ref Group';
const buildChild = (resources, parameters = 'SubnetA: {}, Group: {}') =>
  `Parameters: { ${parameters} }\nResources:${resources}\n`;
const JANITOR = buildResource('Janitor', 'Custom::EniJanitor', 'VpcId: !Ref Vpc, SubnetIds: [!Ref SubnetA]');
const NETWORK_STACK = `${NETWORK}\nOutputs: { Subnet: { Value: !Ref SubnetA }, Vpc: { Value: !Ref Vpc } }\n`;

const formatLocations = (items) => items.map(({ file, line, id }) => `${basename(file)}:${line} ${id}`);

/** Runs `--fix`, expects nothing to be left, and gives the resources of each file. */
async function fixAndReadResources(files) {
  const directory = saveDirectory(files);
  expect(await checkPath(directory, { fix: true, ignore: ['no-circuit-breaker'] })).toMatchObject({
    exitCode: 0,
    findings: [],
    unchecked: [],
  });
  return Object.keys(files).map((name) => parseText(readFileSync(join(directory, name), 'utf8')).Resources);
}

describe.each(['a-child.yaml', 'stacks/z-child.yaml'])("a function of %s, in its parent's network", (name) => {
  const files = {
    'parent.yaml': NETWORK + buildStack('App', `./${name}`, PASS_NETWORK),
    [name]: buildChild(FUNCTION + SERVICE),
  };

  test('is reported once, at its line, for any order of input paths', async () => {
    const directory = saveDirectory(files);
    const [parent, nested] = Object.keys(files).map((file) => join(directory, file));

    for (const paths of [parent, directory, [nested, parent], [parent, nested]]) {
      const { findings, printed } = await checkPath(paths);

      expect(formatLocations(findings)).toEqual([`${basename(name)}:3 Worker`, `${basename(name)}:7 Service`]);
      expect(printed.at(-1)).toBe('2 findings in 2 templates.');
    }
  });

  test('is fixed by running protect on the parent', async () => {
    const directory = saveDirectory(files);

    expect((await checkPath(directory)).findings[0].protect).toEqual({ template: join(directory, 'parent.yaml') });
  });

  test("is reported with a caveat under the parent's macro", async () => {
    const { findings } = await checkPath(
      saveDirectory({ ...files, 'parent.yaml': `Transform: Tags${files['parent.yaml']}` }),
    );

    expect(findings[0]).toMatchObject({ id: 'Worker', reason: expect.stringContaining('unless the macro Tags') });
  });
});

test("values are followed through several levels, other names, lists and SAM's applications", async () => {
  const directory = saveDirectory({
    'top.yaml':
      NETWORK +
      buildResource(
        'A',
        'AWS::Serverless::Application',
        "Location: a/middle.yaml, Parameters: { List: !Join [',', [!Ref SubnetA]] }",
      ),
    'a/middle.yaml': buildChild(buildStack('B', '../bottom.yaml', 'SubnetA: !Select [0, !Ref List]'), 'List: {}'),
    'bottom.yaml': buildChild(FUNCTION),
  });

  expect((await checkPath(directory)).findings).toMatchObject([
    { id: 'Worker', reason: expect.stringContaining('in SubnetA, which') },
  ]);
});

test("a parameter that only shares its name with the parent's subnet is not that subnet", async () => {
  const directory = saveDirectory({
    'parent.yaml': NETWORK + buildStack('App', 'child.yaml', 'SubnetA: subnet-1'),
    'child.yaml': buildChild(FUNCTION),
  });

  expect(await checkPath(directory)).toMatchObject({ findings: [], unchecked: [] });
});

test("a function in a subnet from a sibling's outputs is reported", async () => {
  const directory = saveDirectory({
    'parent.yaml': `Resources:${buildStack('Net', 'network.yaml')}${buildStack('App', 'app.yaml', "SubnetA: !Sub '${Net.Outputs.Subnet}'")}`,
    'network.yaml': NETWORK_STACK,
    'app.yaml': buildChild(FUNCTION),
  });

  expect((await checkPath(directory)).findings).toMatchObject([{ reason: expect.stringContaining('in Net/SubnetA,') }]);
});

test.each([
  [
    'its parent',
    { 'parent.yaml': NETWORK + JANITOR + buildStack('App', 'app.yaml', 'SubnetA: !Ref SubnetA, VpcId: !Ref Vpc') },
    [],
  ],
  [
    'a sibling',
    {
      'network.yaml': NETWORK_STACK.replace('\nOutputs', `${JANITOR}$&`),
      'parent.yaml': `Resources:${buildStack('Net', 'network.yaml')}${buildStack('App', 'app.yaml', 'SubnetA: !GetAtt Net.Outputs.Subnet, VpcId: !GetAtt Net.Outputs.Vpc')}`,
    },
    ['Worker'],
  ],
])("with a janitor in %s, a nested stack's security group is covered only by a parent's", async (_, files, ids) => {
  const app = buildChild(
    FUNCTION + buildResource('Group', 'AWS::EC2::SecurityGroup', 'VpcId: !Ref VpcId'),
    'SubnetA: {}, VpcId: {}',
  );

  expect((await checkPath(saveDirectory({ ...files, 'app.yaml': app }))).findings.map(({ id }) => id)).toEqual(ids);
});

test("a nested resource's race with its parent's gateway is fixed on the nested stack", async () => {
  const [parent] = await fixAndReadResources({
    'parent.yaml': NETWORK + GATEWAY + buildStack('App', 'child.yaml', PASS_NETWORK),
    'child.yaml': buildChild(
      ['A', 'B'].map((id) => buildResource(id, 'AWS::EC2::NatGateway', 'SubnetId: !Ref SubnetA')).join(''),
    ),
  });

  expect(parent.App.DependsOn).toEqual(['Attachment']);
});

test("a janitor in one child does not protect the parent's network from another child", async () => {
  const directory = saveDirectory({
    'parent.yaml': NETWORK + buildStack('A', 'a.yaml', PASS_NETWORK) + buildStack('B', 'b.yaml', PASS_NETWORK),
    'a.yaml': buildChild(buildResource('Janitor', 'Custom::EniJanitor', 'SubnetIds: [!Ref SubnetA]')),
    'b.yaml': buildChild(FUNCTION),
  });

  expect(formatLocations((await checkPath(directory)).findings)).toEqual(['b.yaml:3 Worker']);
});

test('the resources of a retained nested stack are treated as retained', async () => {
  const directory = saveDirectory({
    'parent.yaml': NETWORK + buildStack('App', 'child.yaml', PASS_NETWORK, 'DeletionPolicy: Retain'),
    'child.yaml': buildChild(FUNCTION),
  });

  expect((await checkPath(directory)).findings).toMatchObject([{ id: 'Worker', rule: 'retained-in-network' }]);
});

test("a copy of the janitor's template is recognized under any name", async () => {
  const directory = saveDirectory({
    'parent.yaml': NETWORK + FUNCTION + buildStack('Cleaner', 'cleaner.yaml', `VpcId: !Ref Vpc, ${PASS_NETWORK}`),
    'cleaner.yaml': buildChild(
      buildResource('Janitor', 'Custom::EniJanitor', 'Host: parent, DryRun: !Ref DryRun'),
      'DryRun: {}',
    ),
  });

  expect(await checkPath(directory)).toMatchObject({ findings: [], unchecked: [] });
});

test('a file that two parents nest has its finding once', async () => {
  const parent = `Resources:${buildStack('App', 'child.yaml')}`;
  const directory = saveDirectory({ 'a.yaml': parent, 'child.yaml': buildChild(SERVICE), 'z.yaml': parent });

  expect(formatLocations((await checkPath(directory)).findings)).toEqual(['child.yaml:3 Service']);
});

test('a child that is missing, remote or circular is not checked, and is no error', async () => {
  const directory = saveDirectory({
    'a.yaml': `Resources:${buildStack('Missing', 'absent.yaml')}${buildStack('Remote', "'https://example.com/c.yaml'")}${buildStack('B', 'b.yaml')}`,
    'b.yaml': `Resources:${buildStack('Circular', 'a.yaml')}${SERVICE}`,
  });

  const { exitCode, findings, unchecked } = await checkPath(directory);

  expect(exitCode).toBe(3);
  expect(formatLocations(findings)).toEqual(['b.yaml:5 Service']);
  expect(unchecked.map(({ id }) => id)).toEqual(['Missing', 'Remote', 'Circular']);
});

test('an invalid nested template is rejected by name, and its parent is still checked', async () => {
  const directory = saveDirectory({
    'parent.yaml': `Resources:${buildStack('App', 'child.yaml')}${SERVICE}`,
    'child.yaml': 'Resources: {',
  });

  expect(await checkPath(join(directory, 'parent.yaml'))).toMatchObject({
    exitCode: 2,
    findings: [{ id: 'Service' }],
    refused: [{ file: join(directory, 'child.yaml') }],
  });
});

test('nested stacks that expand past the resource limit are rejected', async () => {
  const buildLevel = (n) => [
    `${n}.yaml`,
    `Resources:${buildStack('A', `${n + 1}.yaml`)}${buildStack('B', `${n + 1}.yaml`)}`,
  ];
  const directory = saveDirectory(Object.fromEntries(Array.from({ length: 30 }, (_, n) => buildLevel(n))));

  expect(await checkPath(join(directory, '0.yaml'))).toMatchObject({
    error: expect.stringContaining('limit of 10,000 resources'),
  });
});

test("a function that imports a sibling's subnet is reported", async () => {
  const files = {
    'network.yaml': `Parameters: { Name: {} }${NETWORK}
Outputs: { Subnet: { Value: !Ref SubnetA, Export: { Name: !Sub '\${Name}-subnet' } } }`,
    'app.yaml': buildChild(
      FUNCTION.replace('!Ref SubnetA', "{ Fn::ImportValue: !Join ['-', [!Ref Prefix, subnet]] }"),
      'Prefix: {}',
    ),
    'top.yaml': buildChild(
      buildStack('Network', 'network.yaml', 'Name: !Ref Stage') +
        buildStack('App', 'app.yaml', 'Prefix: !Ref Stage', 'DependsOn: Network'),
      'Stage: {}',
    ),
  };

  expect(formatLocations((await checkPath(saveDirectory(files))).findings)).toEqual(['app.yaml:3 Worker']);
});

test.each([
  ['!Ref SubnetA, !Ref Public', '!Select [0, !Ref List]', []],
  ['!Ref SubnetA, !Ref Public', "!Select ['0', !Split [',', !Ref List]]", []],
  ['!Ref SubnetA, !Ref Public', '!Select [1, !Ref List]', ['Server']],
  ['!Ref Public, !Ref SubnetA', '!Select [!Ref Index, !Ref List]', ['Server']],
  ['!Ref Several, !Ref SubnetA, !Ref Public', '!Select [1, !Ref List]', ['Server']],
])('of the subnets %s, an instance in %s races the gateway only if it may be public', async (list, subnet, ids) => {
  const directory = saveDirectory({
    'top.yaml':
      `Parameters: { Several: {} }${NETWORK}${GATEWAY}` +
      buildResource('Public', 'AWS::EC2::Subnet', 'VpcId: !Ref Vpc, MapPublicIpOnLaunch: true') +
      buildStack('App', 'app.yaml', `List: !Join [',', [${list}]]`),
    'app.yaml': buildChild(buildResource('Server', 'AWS::EC2::Instance', `SubnetId: ${subnet}`), 'List: {}, Index: {}'),
  });

  expect((await checkPath(directory)).findings.map(({ id }) => id)).toEqual(ids);
});

test("a nested template that only has a name like the janitor's is not a janitor, whether or not it is on disk", async () => {
  const parent =
    NETWORK +
    FUNCTION +
    buildStack(
      'App',
      'eni-janitor-demo.yaml',
      'VpcId: !Ref Vpc, SubnetIds: !Ref SubnetA, SecurityGroupIds: !Ref Group',
    );
  const onDisk = {
    'parent.yaml': parent.replace('-demo', ''),
    'eni-janitor.yaml': buildChild(buildResource('Link', 'Acme::Net::Link', 'Host: parent')),
  };

  for (const files of [onDisk, { 'parent.yaml': parent }]) {
    expect((await checkPath(saveDirectory(files))).findings).toMatchObject([{ id: 'Worker' }]);
  }
});

describe('a child that is named by a URL', () => {
  const createProject = (url, others = {}) =>
    saveDirectory({
      'infra/root.yaml': NETWORK + buildStack('App', url, PASS_NETWORK),
      'infra/stacks/app.yaml': buildChild(FUNCTION),
      ...others,
    });

  test.each([
    'https://b.s3.amazonaws.com/v1/stacks/app.yaml',
    "'https://b.s3.amazonaws.com/stacks/app.yaml?versionId=1'",
    "!Sub 'https://${Bucket}.s3.amazonaws.com/${Prefix}stacks/app.yaml'",
    "!Sub ['${Base}/stacks/app.yaml', { Base: !Ref Url }]",
    "!Join ['/', [!Ref Base, stacks, app.yaml]]",
  ])('is followed from %s, and the report says that this is assumed', async (url) => {
    const { findings, unchecked, assumed, printed } = await checkPath(
      createProject(url, { 'other/stacks/app.yaml': buildChild(buildResource('A', 'AWS::SNS::Topic')) }),
    );

    expect({ findings, unchecked, assumed }).toMatchObject({
      findings: [{ id: 'Worker' }],
      unchecked: [],
      assumed: [{ id: 'App' }],
    });
    expect(printed.join('\n')).toMatch(/assumed: App\. .*stacks.app\.yaml/);
  });

  test.each([
    ['another directory', 'https://b/other/app.yaml', {}],
    ['a longer name', 'https://b/old-stacks/app.yaml', {}],
    ['two templates', 'https://b/stacks/app.yaml', { 'infra/app.yaml': buildChild(FUNCTION) }],
    ['its own parent', 'https://b/root.yaml', {}],
  ])('is not followed where the URL ends in %s', async (_, url, others) => {
    expect(await checkPath(createProject(url, others))).toMatchObject({ findings: [], unchecked: [{ id: 'App' }] });
  });

  test('is fixed by running protect on the directory', async () => {
    const directory = createProject('https://b/stacks/app.yaml');
    const input = join(directory, 'infra');

    expect((await checkPath(directory)).findings[0].fix).toContain(
      `eni-janitor protect ${input} --output ${input}.protected`,
    );
  });

  test('does not let --fix change its parent', async () => {
    const directory = saveDirectory({
      'root.yaml': NETWORK + GATEWAY + buildStack('App', 'https://b/app.yaml', PASS_NETWORK),
      'app.yaml': buildChild(buildResource('Nat', 'AWS::EC2::NatGateway', 'SubnetId: !Ref SubnetA')),
    });

    expect(await checkPath(directory, { fix: true })).toMatchObject({
      fixed: [],
      findings: [{ manual: expect.stringContaining('assumed') }],
    });
  });
});
