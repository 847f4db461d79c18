import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { App, aws_ec2 as ec2, NestedStack, Stack } from 'aws-cdk-lib';
import { EniJanitor } from 'eni-janitor';
import { simulateDeletion, simulateUpdate } from 'eni-janitor/testing';
import { addFunction } from './apps.ts';
import { CLEAN, getFailedIds, directory, saveTemplate } from './files.ts';
import { NETWORK, ref, WORKER } from './support.ts';

const getExamplePath = (path) => join(__dirname, '../../examples', path);
const SAM = 'AWS::Serverless-2016-10-31';

describe('a template file', () => {
  test.each(['cloudformation/parent.yaml', 'cloudformation/imported-vpc.yaml', 'sam/template.yaml'])(
    '%s deletes, with the shipped template that it nests',
    async (path) => {
      expect(await simulateDeletion(getExamplePath(path))).toMatchObject(CLEAN);
    },
  );

  const createJanitor = (Type, location) => ({
    Type,
    Properties: {
      ...location,
      Parameters: { VpcId: ref('Vpc'), SubnetIds: ref('Subnet'), SecurityGroupIds: ref('Group') },
    },
  });
  const PACKAGED = `https://s3.us-east-1.amazonaws.com/bucket/${'0a'.repeat(16)}.template`;
  const ApplicationId = 'arn:aws:serverlessrepo:us-east-1:111122223333:applications/eni-janitor';

  test.each([
    ['in S3', createJanitor('AWS::CloudFormation::Stack', { TemplateURL: 'https://bucket.example/eni-janitor.yaml' })],
    ['published', createJanitor('AWS::Serverless::Application', { Location: { ApplicationId, SemanticVersion: '1' } })],
    ['renamed by package', createJanitor('AWS::CloudFormation::Stack', { TemplateURL: PACKAGED })],
    [
      'renamed to a SHA-256',
      createJanitor('AWS::CloudFormation::Stack', { TemplateURL: PACKAGED.replaceAll('0a', '0a1b') }),
    ],
    [
      'a shared provider',
      {
        Type: 'AWS::CloudFormation::CustomResource',
        Properties: { ServiceToken: { 'Fn::ImportValue': 'eni-janitor-service-token' }, VpcId: ref('Vpc') },
      },
    ],
  ])('a janitor that is %s is run', async (_where, Janitor) => {
    const file = saveTemplate({ Transform: SAM, Resources: { ...NETWORK, Worker: WORKER, Janitor } });

    expect(await simulateDeletion(file)).toMatchObject(CLEAN);
  });

  test("a packaged nested template with the janitor's parameters runs only if its file is next to the parent", async () => {
    const saveParent = (TemplateURL) =>
      saveTemplate({
        Resources: { ...NETWORK, Worker: WORKER, Child: createJanitor('AWS::CloudFormation::Stack', { TemplateURL }) },
      });
    const shippedTemplate = readFileSync(join(__dirname, '../../dist/templates/eni-janitor.yaml'));
    saveTemplate(shippedTemplate, `${'1b'.repeat(16)}.template`);

    expect(await simulateDeletion(saveParent(PACKAGED))).toMatchObject({
      status: 'DELETE_FAILED',
      notModelled: ['AWS::CloudFormation::Stack'],
    });
    expect(await simulateDeletion(saveParent(PACKAGED.replaceAll('0a', '1b')))).toMatchObject(CLEAN);
  });

  test("a template that imports the provider's service token can be updated", async () => {
    const file = getExamplePath('cloudformation/shared-provider.yaml');

    expect(await simulateUpdate(file, file)).toMatchObject({ ...CLEAN, status: 'UPDATE_COMPLETE' });
  });

  test('Fn::ForEach creates resources that reference each other', async () => {
    const text = `
      Transform: AWS::LanguageExtensions
      Resources:
        Vpc: { Type: 'AWS::EC2::VPC' }
        Fn::ForEach::Zones:
          - Zone
          - [a-1, b-2]
          - Subnet&{Zone}: { Type: 'AWS::EC2::Subnet', Properties: { VpcId: !Ref Vpc, AvailabilityZone: !Ref Zone } }
            Fn::ForEach::Jobs:
              - Job
              - [Mail]
              - \${Job}&{Zone}:
                  Type: AWS::Lambda::Function
                  Properties:
                    FunctionName: !Sub '\${AWS::StackName}-\${Job}-\${Zone}'
                    VpcConfig: { SubnetIds: [{ Ref: !Sub 'Subnet&{Zone}' }] }`;

    expect(getFailedIds(await simulateDeletion(saveTemplate(text, 'loops.yaml')))).toEqual(['Subneta1', 'Subnetb2']);
  });

  test.each([
    [undefined, ['Group', 'Subnet']],
    ['*', []],
    [['VpcConfig'], []],
  ])('a SAM function with IgnoreGlobals %j blocks %j', async (IgnoreGlobals, expectedIds) => {
    const Resources = { ...NETWORK, Worker: { Type: 'AWS::Serverless::Function', IgnoreGlobals } };
    const file = saveTemplate({ Transform: SAM, Globals: { Function: WORKER.Properties }, Resources });

    expect(getFailedIds(await simulateDeletion(file))).toEqual(expectedIds);
  });

  test.each([
    ['a byte order mark and Windows line ends', (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`],
    ['a Latin-1 comment', (text) => Buffer.from(`# caf\u00e9\n${text}`, 'latin1')],
  ])('a template saved with %s gives the same result as a plain UTF-8 file', async (_how, encode) => {
    const text = readFileSync(getExamplePath('cloudformation/parent.yaml'), 'utf8');

    expect(await simulateDeletion(saveTemplate(encode(text), 'saved.yaml'))).toMatchObject(CLEAN);
  });

  test('SAM Globals add a function to the VPC, and implicit SAM resources can be referenced', async () => {
    const file = saveTemplate({
      Transform: SAM,
      Globals: { Function: { VpcConfig: { SubnetIds: [ref('Subnet')] } } },
      Resources: {
        ...NETWORK,
        Worker: { Type: 'AWS::Serverless::Function', Properties: { VpcConfig: { SecurityGroupIds: [ref('Group')] } } },
      },
      Outputs: { Url: { Value: { 'Fn::Sub': '${ServerlessRestApi} ${WorkerRole.Arn}' } } },
    });

    expect(getFailedIds(await simulateDeletion(file))).toEqual(['Group', 'Subnet']);
  });

  test('a version that SAM published blocks the security group that an update removes from its function', async () => {
    const saveSamTemplate = (Resources, VpcConfig, InlineCode) => {
      const Worker = {
        Type: 'AWS::Serverless::Function',
        Properties: { AutoPublishAlias: 'live', VpcConfig, InlineCode },
      };
      return saveTemplate({ Transform: SAM, Resources: { ...Resources, Worker } });
    };
    const before = saveSamTemplate(NETWORK, WORKER.Properties.VpcConfig, 'old');
    const after = saveSamTemplate({ Vpc: NETWORK.Vpc, Subnet: NETWORK.Subnet }, undefined, 'new');

    expect(await simulateUpdate(before, after)).toMatchObject({
      failures: [{ logicalId: 'Group' }],
      orphanedInterfaces: [],
    });
  });

  test.each([
    [
      'a DependsOn on what SAM adds',
      { Plan: { Type: 'AWS::ApiGateway::UsagePlan', DependsOn: 'ServerlessRestApiProdStage' } },
    ],
    [
      "an alarm on a function's gradual deployment",
      {
        Api: { Type: 'AWS::Serverless::Function', Properties: { DeploymentPreference: { Alarms: [ref('Errors')] } } },
        Errors: { Type: 'AWS::CloudWatch::Alarm', Properties: { Dimensions: [{ Value: ref('Api') }] } },
      },
    ],
    ['empty Properties', { Queue: { Type: 'AWS::SQS::Queue', Properties: null } }],
    ['empty Events', { Worker: { Type: 'AWS::Serverless::Function', Properties: { Events: null } } }],
  ])('a template with %s deletes', async (_label, Resources) => {
    expect(await simulateDeletion(saveTemplate({ Transform: SAM, Resources }))).toMatchObject(CLEAN);
  });

  test.each(['(?i)NAME', '\\p{L}+'])('a parameter accepts the Java AllowedPattern %s', async (AllowedPattern) => {
    const Parameters = { Name: { Type: 'String', Default: 'name', AllowedPattern } };

    expect(await simulateDeletion(saveTemplate({ Parameters, Resources: NETWORK }))).toMatchObject(CLEAN);
  });

  test("a function's subnets may be an attribute of a custom resource", async () => {
    const Lookup = { Type: 'Custom::Lookup', Properties: { ServiceToken: 'arn' } };
    const VpcConfig = { SubnetIds: { 'Fn::GetAtt': 'Lookup.Subnets' }, SecurityGroupIds: [ref('Group')] };
    const Worker = { ...WORKER, Properties: { ...WORKER.Properties, VpcConfig } };

    expect(getFailedIds(await simulateDeletion(saveTemplate({ Resources: { ...NETWORK, Lookup, Worker } })))).toEqual([
      'Group',
    ]);
  });

  const byStage = {
    Parameters: { Stage: { Type: 'String' } },
    Resources: {
      Queue: {
        Type: 'AWS::SQS::Queue',
        Properties: { QueueName: { 'Fn::FindInMap': ['Names', ref('Stage'), 'Queue'] } },
      },
    },
  };
  const saveLoop = (loop) =>
    saveTemplate({ Transform: 'AWS::LanguageExtensions', Resources: { 'Fn::ForEach::Loop': loop } });
  const buildNestedLoops = (depth) => [
    `N${depth}`,
    [...'0123456789'],
    depth ? { 'Fn::ForEach::In': buildNestedLoops(depth - 1) } : {},
  ];
  const aliases = [...'123456789'].map((level) => `a${level}: &a${level} [${Array(10).fill(`*a${level - 1}`)}]`);
  const aliasBomb = ['a0: &a0 text', ...aliases].join('\n');
  const buildParent = (TemplateURL) => ({
    Resources: { Child: { Type: 'AWS::CloudFormation::Stack', Properties: { TemplateURL } } },
  });

  test.each([
    ['There is no file or directory', () => join(directory, 'missing.yaml')],
    ['has no manifest.json', () => directory],
    ['not a CloudFormation template', () => saveTemplate('')],
    [
      'is not UTF-8 text',
      () => saveTemplate(Buffer.from(`\uFEFF${JSON.stringify({ Resources: NETWORK })}`, 'utf16le')),
    ],
    ['it has no Resources', () => saveTemplate({ name: 'a package' })],
    ['bad.yaml" (2:', () => saveTemplate('Resources:\n  A: !Reff B', 'bad.yaml')],
    ['A has no Type', () => saveTemplate({ Resources: { A: null } })],
    ['needs the transform', () => saveTemplate({ Resources: { 'Fn::ForEach::Topics': [] } })],
    ['is not a literal list', () => saveLoop(['Name', ref('Names'), {}])],
    ['duplicate key Vpc', () => saveLoop(['Name', ['a', 'b'], { Vpc: NETWORK.Vpc }])],
    ['over the limit', () => saveLoop(buildNestedLoops(9))],
    ['over the limit', () => saveTemplate(aliasBomb)],
    ['over the limit', () => saveTemplate('Resources: &all { Again: *all }')],
    [
      'Unrecognized DeletionPolicy "retain"',
      () => saveTemplate({ Resources: { Vpc: { ...NETWORK.Vpc, DeletionPolicy: 'retain' } } }),
    ],
    [
      'unknown attribute DeletePolicy',
      () => saveTemplate({ Resources: { Vpc: { ...NETWORK.Vpc, DeletePolicy: 'Retain' } } }),
    ],
    ['nested in itself', () => saveTemplate(buildParent('loop.json'), 'loop.json')],
    ['give it a value in `parameters`', () => saveTemplate(byStage)],
    ['Pass a Stack', () => undefined],
  ])('invalid input is rejected with "%s"', async (message, target) => {
    await expect(simulateDeletion(target())).rejects.toThrow(message);
  });
});

test('a cdk.out directory deletes, and so does a single template in it', async () => {
  const outdir = join(directory, 'cdk.out');
  const app = new App({ outdir });
  const stack = new Stack(app, 'App');
  const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 1 });
  addFunction(new NestedStack(stack, 'Nested'), 'Worker', { vpc });
  new EniJanitor(stack, vpc);
  app.synth();

  for (const path of [outdir, join(outdir, 'App.template.json')]) {
    const result = await simulateDeletion(path);
    expect(result).toMatchObject(CLEAN);
    expect(result.timeline.filter(({ source }) => source === 'ec2')).toHaveLength(1);
  }
});
