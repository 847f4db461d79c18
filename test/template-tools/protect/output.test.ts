import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { parseTemplate } from '../../../core/template/parse.ts';
import {
  GIVEN_NETWORK,
  listFiles,
  listIds,
  NESTED,
  protectInDirectory,
  protectText,
  readExample,
  ROOT,
  saveDirectory,
  WORKER,
} from './support.ts';

const GUARD = 'Custom::EniJanitorGuard';
const OWN_VPC = readExample('cloudformation/own-vpc.yaml');

describe('the output', () => {
  test("has every line of the input in order, and the handler's zip next to it", async () => {
    const { text, directory, printed, exitCode } = await protectText(OWN_VPC);

    const unmatchedLines = OWN_VPC.split('\n');
    for (const line of text.split('\n')) if (line === unmatchedLines[0]) unmatchedLines.shift();
    expect(unmatchedLines).toEqual([]);
    expect(readFileSync(join(directory, 'template.yaml'), 'utf8')).toBe(OWN_VPC);
    const zip = readFileSync(join(directory, 'eni-janitor-handler.zip'));
    expect(zip.equals(readFileSync(join(ROOT, 'dist/templates/handler.zip')))).toBe(true);
    expect([exitCode, printed]).toEqual([0, expect.stringContaining('with 1 janitor and 1 guard.')]);
  });

  test("quotes a flow scalar that starts with a colon, which the AWS CLI's YAML 1.1 parser requires", async () => {
    const { text } = await protectText(OWN_VPC);

    expect(text).toContain("!Ref AWS::AccountId, ':stack/*']");
    expect(text).not.toMatch(/[[,] ?:\w/);
  });

  test('is deterministic, and protecting it again adds nothing', async () => {
    const [first, second] = [
      await protectInDirectory(saveDirectory(NESTED)),
      await protectInDirectory(saveDirectory(NESTED)),
    ];
    const again = await protectInDirectory(first.directory, { input: 'protected.yaml', output: 'again.yaml' });

    expect([second.text, again.text]).toEqual([first.text, first.text]);
    expect(again).toMatchObject({ exitCode: 0, added: [] });
  });

  test.each([
    ['JSON', JSON.stringify(parseTemplate(OWN_VPC), null, '\t'), JSON.parse],
    ['JSON on one line', JSON.stringify(parseTemplate(OWN_VPC)), JSON.parse],
    ['YAML from Windows', `\ufeff${OWN_VPC.replaceAll('\n', '\r\n')}`, parseTemplate],
  ])('of %s has that format and the same data', async (_, input, parse) => {
    expect(parse((await protectText(input)).text)).toEqual((await protectText(OWN_VPC)).template);
  });

  test('guards a security group that a function names inside Fn::Sub', async () => {
    const { template } = await protectText(OWN_VPC.replace('[!Ref WorkerGroup]', "[!Sub '${WorkerGroup.GroupId}']"));

    expect(template).toMatchObject({ Resources: { Worker: { DependsOn: listIds(template, GUARD) } } });
    expect(listIds(template, GUARD)).toEqual([expect.stringMatching(/^WorkerGroup/)]);
  });

  test.each([
    ['some deployments retain', '!If [IsProduction, Retain, Delete]', 1],
    ['every deployment retains', 'Retain', 0],
  ])('has a guard only for a security group that may be deleted: one that %s', async (_, policy, guards) => {
    const { template } = await protectText(OWN_VPC.replace('  WorkerGroup:\n', `$&    DeletionPolicy: ${policy}\n`));

    expect(listIds(template, GUARD)).toHaveLength(guards);
  });

  test("applies SAM's Globals, including their permissions boundary, and honors IgnoreGlobals", async () => {
    const { template } = await protectText(`Transform: AWS::Serverless-2016-10-31
Globals:
  Function: { VpcConfig: ${GIVEN_NETWORK}, PermissionsBoundary: 'arn:aws:iam::111122223333:policy/limit' }
Resources:
  Inside: &function
    Type: AWS::Serverless::Function
  Outside:
    <<: *function
    IgnoreGlobals: [VpcConfig]
`);

    const { Inside, Outside, [listIds(template, 'AWS::IAM::Role')[0]]: role } = template.Resources;
    expect([Inside.DependsOn, Outside.DependsOn]).toEqual([[expect.stringContaining('Guard')], undefined]);
    expect(role.Properties.PermissionsBoundary).toBe('arn:aws:iam::111122223333:policy/limit');
  });

  test('guards the security groups of an Fn::ForEach without expanding it', async () => {
    const { template, exitCode } = await protectText(`Transform: AWS::LanguageExtensions
Resources:
  Fn::ForEach::Workers:
    - Name
    - [A, B]
    - Group\${Name}: { Type: AWS::EC2::SecurityGroup, Properties: { VpcId: vpc-0aa1 } }
      Worker\${Name}:
        Type: AWS::Lambda::Function
        Properties: { VpcConfig: { SubnetIds: [subnet-0aa1], SecurityGroupIds: [Ref: !Sub 'Group\${Name}'] } }
`);

    const guards = listIds(template, GUARD);
    expect(guards).toEqual([expect.stringMatching(/^GroupA/), expect.stringMatching(/^GroupB/)]);
    expect(template.Resources['Fn::ForEach::Workers'][2]['Worker${Name}'].DependsOn).toEqual(guards);
    expect([exitCode, listIds(template, 'AWS::EC2::SecurityGroup')]).toEqual([0, []]);
  });

  test('does not exceed 500 resources, counting the roles that SAM generates', async () => {
    const functions = Array.from({ length: 240 }, (_, index) => {
      const VpcConfig = { SubnetIds: ['subnet-0aa1'], SecurityGroupIds: [`sg-0${index}`] };
      return [`Worker${index}`, { Type: 'AWS::Serverless::Function', Properties: { VpcConfig } }];
    });

    const { template, exitCode, printed } = await protectText(
      JSON.stringify({ Resources: Object.fromEntries(functions) }),
    );

    expect(Object.keys(template.Resources).length + 240).toBeLessThanOrEqual(500);
    expect([exitCode, printed]).toEqual([3, expect.stringContaining('guards are left out')]);
  });
});

describe('in another directory', () => {
  const protectIntoSubdirectory = (text) => protectText(text, { output: 'build/out/protected.yaml' });

  test('relative paths resolve to the same files, and other locations are unchanged', async () => {
    const { template } = await protectIntoSubdirectory(`Transform: AWS::Serverless-2016-10-31
Globals: { Api: { DefinitionUri: api.yaml } }
Resources:
${WORKER}  Local: { Type: AWS::Serverless::Function, Properties: { CodeUri: ./src } }
  Unnamed: { Type: AWS::Serverless::Function, Properties: { Handler: index.handler } }
  Image: { Type: AWS::Serverless::Function, Properties: { PackageType: Image }, Metadata: { DockerContext: . } }
  Remote: { Type: AWS::Serverless::Function, Properties: { CodeUri: 's3://bucket/code.zip' } }
  Absolute: { Type: AWS::Lambda::LayerVersion, Properties: { Content: /opt/layer } }
  Job: { Type: AWS::Glue::Job, Properties: { Name: job.py, Command: { ScriptLocation: job.py } } }
  Api:
    Type: AWS::Serverless::Api
    Properties:
      DefinitionBody: !Transform { Name: AWS::Include, Parameters: { Location: body.yaml } }
`);

    expect(template).toMatchObject({
      Globals: { Api: { DefinitionUri: '../../api.yaml' } },
      Resources: {
        Local: { Properties: { CodeUri: '../../src' } },
        Unnamed: { Properties: { CodeUri: '../..' } },
        Image: { Metadata: { DockerContext: '../..' } },
        Remote: { Properties: { CodeUri: 's3://bucket/code.zip' } },
        Absolute: { Properties: { Content: '/opt/layer' } },
        Job: { Properties: { Name: 'job.py', Command: { ScriptLocation: '../../job.py' } } },
        Api: { Properties: { DefinitionBody: { 'Fn::Transform': { Parameters: { Location: '../../body.yaml' } } } } },
        [listIds(template, 'AWS::Lambda::Function')[0]]: { Properties: { Code: 'eni-janitor-handler.zip' } },
      },
    });
  });

  test("a scalar's source text is preserved when an Fn::ForEach or an alias is rewritten", async () => {
    const properties =
      '{ CodeUri: src, Environment: { Variables: { Account: 012345678901, Version: 1.10, Debug: on } } }';
    const { text, template } =
      await protectIntoSubdirectory(`Transform: [AWS::LanguageExtensions, AWS::Serverless-2016-10-31]
Resources:
  First: &first
    Type: AWS::Serverless::Function
    Properties: ${properties}
  Second: *first
  Fn::ForEach::Workers:
    - Name
    - [A, B]
    - Worker\${Name}: { Type: AWS::Serverless::Function, Properties: ${properties} }
      Layer\${Name}: { Type: AWS::Serverless::LayerVersion, Properties: { ContentUri: layer } }
`);

    expect(JSON.stringify(template).match(/(?<=Uri":")[^"]+/g)).toEqual([
      '../../src',
      '../../src',
      '../../src',
      '../../layer',
    ]);
    expect(new Set(text.match(/(Account|Version|Debug): [^\s,]+/g))).toEqual(
      new Set(['Account: 012345678901', 'Version: 1.10', 'Debug: on']),
    );
  });
});

describe('settings', () => {
  test('are read from a file, and --set overrides it', async () => {
    const directory = saveDirectory({
      'template.yaml': OWN_VPC,
      'settings.yaml': 'patience: 5m\nhandler: { memorySize: 768, logRetention: 7 }',
    });

    const { text } = await protectInDirectory(directory, {
      settings: 'settings.yaml',
      set: ['handler.memorySize=1024', 'dryRun=true'],
    });

    for (const line of ['Patience: 300s', 'MemorySize: 1024', 'RetentionInDays: 7', "DryRun: 'true'"])
      expect(text).toContain(line);
  });
});

test('an output that is a symbolic link to the input is rejected', async () => {
  const directory = saveDirectory({ 'template.yaml': OWN_VPC });
  symlinkSync('template.yaml', join(directory, 'protected.yaml'));

  await expect(protectInDirectory(directory)).rejects.toThrow('is an input, which protect never changes');
});

test.each([
  ['012345678901', "'012345678901'"],
  ['1.10', '1.10'],
  ['no', 'no'],
  ["'012345670123'", "'012345670123'"],
])('the added resources spell the mapping key %s as the template does', async (key, declaredKey) => {
  const subnet = `!FindInMap [Networks, ${key}, Subnet]`;
  const input = `Mappings: { Networks: { ${declaredKey}: { Subnet: subnet-0aa1 } } }\nResources:\n${WORKER.replace('subnet-0aa1', subnet)}`;

  const lookups = (await protectText(input)).text.match(/!FindInMap \[.*?\]/g);

  expect(lookups.length).toBeGreaterThan(1);
  expect(new Set(lookups)).toEqual(new Set([subnet]));
});

test("a function's anchored DependsOn gains the guard, and its alias does not", async () => {
  const worker = WORKER.replace('Properties', 'DependsOn: &shared [Topic], $&');
  const { template } = await protectText(
    `Resources:\n  Topic: { Type: AWS::SNS::Topic }\n${worker}  Queue: { Type: AWS::SQS::Queue, DependsOn: *shared }\n`,
  );

  expect(template.Resources.Worker.DependsOn).toEqual(['Topic', ...listIds(template, GUARD)]);
  expect(template.Resources.Queue.DependsOn).toEqual(['Topic']);
});

test.each([
  ['Function', "!Sub 'src/${Name}'", { 'Fn::Sub': '../src/${Name}' }],
  ['Function', "{ 'Fn::Sub': ['app-${A}', { A: b }] }", { 'Fn::Sub': ['../app-${A}', { A: 'b' }] }],
  ['Function', "!Join ['/', [src, !Ref Name]]", { 'Fn::Join': ['/', ['../src', { Ref: 'Name' }]] }],
  ['Function', "!If [Big, big, 's3://code/a.zip']", { 'Fn::If': ['Big', '../big', 's3://code/a.zip'] }],
  ['Function', "!Sub 's3://${Name}/a.zip'", { 'Fn::Sub': 's3://${Name}/a.zip' }],
  ['WebFunction', 'site', '../site'],
  ['MicrovmImage', 'image', '../image'],
])("in another directory, a SAM %s's CodeUri %s resolves to the same code", async (type, uri, expected) => {
  const input = `Parameters: { Name: {} }\nResources:\n  App: { Type: AWS::Serverless::${type}, Properties: { CodeUri: ${uri} } }\n`;

  expect(await protectText(input, { output: 'out/app.yaml' })).toMatchObject({
    exitCode: 0,
    template: { Resources: { App: { Properties: { CodeUri: expected } } } },
  });
});

test('a CodeUri that starts with a parameter is reported only if the output is in another directory', async () => {
  const input =
    "Parameters: { Root: {} }\nResources:\n  App: { Type: AWS::Serverless::Function, Properties: { CodeUri: !Sub '${Root}/app' } }\n";

  expect(await protectText(input, { output: 'out/app.yaml' })).toMatchObject({
    exitCode: 3,
    findings: [{ id: 'App', line: 3 }],
  });
  expect(await protectText(input)).toMatchObject({ exitCode: 0 });
});

test.each(['protected.Network.yaml', 'eni-janitor-handler.zip'])("a user's own %s is not overwritten", async (name) => {
  const directory = saveDirectory({ ...NESTED, [name]: 'Resources: {}' });
  const files = listFiles(directory);

  await expect(protectInDirectory(directory)).rejects.toThrow(
    `${name} exists, and is not an unmodified output of protect`,
  );

  expect([listFiles(directory), readFileSync(join(directory, name), 'utf8')]).toEqual([files, 'Resources: {}']);
});

test('a second run with other settings overwrites the files of the first', async () => {
  const { directory } = await protectInDirectory(saveDirectory(NESTED));

  await protectInDirectory(directory, { set: ['dryRun=true'] });

  expect(readFileSync(join(directory, 'protected.Network.yaml'), 'utf8')).toContain('DryRun');
});

test('crossing 51,200 bytes is reported, and crossing 1 MB is an error', async () => {
  const buildTemplate = (bytes) => `Resources:\n${WORKER}#`.padEnd(bytes, '-');

  expect(await protectText(buildTemplate(51_000))).toMatchObject({
    exitCode: 0,
    printed: expect.stringContaining('--s3-bucket'),
  });
  expect((await protectText(buildTemplate(40_000))).notes).toEqual([]);
  await expect(protectText(buildTemplate(999_000))).rejects.toThrow("over CloudFormation's limit of 1 MB");
});

test('a resource with VpcId: vpc-unknown explains it', async () => {
  const { template } = await protectText(`Resources:\n${WORKER}`);

  expect(template.Resources[listIds(template, GUARD)[0]]).toMatchObject({
    Properties: { VpcId: 'vpc-unknown' },
    Metadata: { Comment: expect.stringContaining('vpc-unknown is intentional') },
  });
});
