import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { App, CustomResource, Duration, NestedStack, RemovalPolicy, Stack, Stage } from 'aws-cdk-lib';
import { CfnEIP, InstanceType, NatProvider, Vpc } from 'aws-cdk-lib/aws-ec2';
import { Code, Function, Runtime } from 'aws-cdk-lib/aws-lambda';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { EniJanitor } from '../../../lib/index.ts';
import { checkPath, scratch, SERVICE } from '../support.ts';

// A shared provider needs no handler asset, so these tests run without a build.
const TOKEN = 'arn:aws:lambda:us-east-1:111122223333:function:provider';

let apps = 0;
function synthesizeApp(define, context = {}) {
  const app = new App({
    outdir: join(scratch, `app-${apps++}`),
    context: { 'aws:cdk:enable-path-metadata': true, ...context },
  });
  define(new Stack(app, 'Main'), app);
  return app.synth().directory;
}

const buildFunction = (scope, vpc) =>
  new Function(scope, 'Worker', {
    vpc,
    runtime: Runtime.NODEJS_22_X,
    handler: 'index.handler',
    code: Code.fromInline('//'),
  });

async function listFlaggedPaths(directory) {
  const { findings, unchecked } = await checkPath(directory);
  expect(unchecked).toEqual([]);
  return findings.map(({ rule, cdk }) => `${rule} ${cdk.path}`);
}

test('a function in a VPC is reported with its construct path and the CDK remediation', async () => {
  const { findings, printed } = await checkPath(synthesizeApp((stack) => buildFunction(stack, new Vpc(stack, 'Vpc'))));

  expect(findings).toMatchObject([{ rule: 'no-janitor', cdk: { path: 'Main/Worker/Resource' } }]);
  expect(printed.join('\n')).toContain('new EniJanitor(this, vpc)');
});

test('--fix does not modify a synthesized template', async () => {
  const directory = synthesizeApp((stack) => buildFunction(stack, new Vpc(stack, 'Vpc')));
  const before = readFileSync(join(directory, 'Main.template.json'), 'utf8');

  const { findings } = await checkPath(directory, { fix: true });

  expect(findings).toMatchObject([{ manual: expect.stringContaining('belongs in the app') }]);
  expect(readFileSync(join(directory, 'Main.template.json'), 'utf8')).toBe(before);
});

test('stages and nested stacks are checked, and stale templates in cdk.out are not', async () => {
  const directory = synthesizeApp((_, app) => {
    const stack = new Stack(new Stage(app, 'Prod'), 'Api');
    buildFunction(new NestedStack(stack, 'Jobs'), new Vpc(stack, 'Vpc'));
  });
  writeFileSync(join(directory, 'Removed.template.json'), `Resources:${SERVICE}`);

  expect(await listFlaggedPaths(directory)).toEqual(['no-janitor Prod/Api/Jobs/Worker/Resource']);
});

test("the CDK's generated resources are not reported, and the user's custom resource is", async () => {
  const directory = synthesizeApp((stack) => {
    const natGatewayProvider = NatProvider.instanceV2({ instanceType: new InstanceType('t3.micro') });
    new Vpc(stack, 'Vpc', { natGatewayProvider, restrictDefaultSecurityGroup: true });
    new Bucket(stack, 'Bucket', { autoDeleteObjects: true, removalPolicy: RemovalPolicy.DESTROY });
    new CustomResource(stack, 'Seed', { serviceToken: buildFunction(stack, undefined).functionArn });
  });

  expect(await listFlaggedPaths(directory)).toEqual(['no-service-timeout Main/Seed/Default']);
});

test('applying the CDK remediation resolves a gateway race and a missing timeout', async () => {
  const directory = synthesizeApp((stack) => {
    const vpc = new Vpc(stack, 'Vpc');
    new CfnEIP(stack, 'Advised').node.addDependency(vpc.publicSubnets[0].internetConnectivityEstablished);
    new CfnEIP(stack, 'Bare');
    new CustomResource(stack, 'Seed', { serviceToken: 'arn:token', serviceTimeout: Duration.seconds(300) });
  });

  expect(await listFlaggedPaths(directory)).toEqual(['gateway-race Main/Bare']);
});

describe.each([true, false])('with the janitor, and groupGuards: %s', (groupGuards) => {
  const props = { groupGuards, serviceToken: TOKEN };

  test('a stock VPC with functions, one of them in a nested stack, gives no finding', async () => {
    const directory = synthesizeApp((stack) => {
      const vpc = new Vpc(stack, 'Vpc', { restrictDefaultSecurityGroup: true });
      new EniJanitor(stack, vpc, props);
      buildFunction(stack, vpc);
      buildFunction(new NestedStack(stack, 'Jobs'), vpc);
    });

    expect(await listFlaggedPaths(directory)).toEqual([]);
  });

  test('a VPC in a nested stack gives no finding', async () => {
    const directory = synthesizeApp((stack) => {
      const vpc = new Vpc(new NestedStack(stack, 'Network'), 'Vpc');
      new EniJanitor(stack, vpc, props);
      buildFunction(stack, vpc);
    });

    expect(await listFlaggedPaths(directory)).toEqual([]);
  });
});

test.each(['strong', 'weak'])(
  "a function in another stack's VPC is reported through a %s reference",
  async (strength) => {
    const synthesizeTwoStacks = (finish) =>
      synthesizeApp(
        (stack, app) => {
          buildFunction(new Stack(app, 'Api'), new Vpc(stack, 'Vpc'));
          finish(app);
        },
        { '@aws-cdk/core:defaultCrossStackReferences': strength },
      );

    const bare = await checkPath(synthesizeTwoStacks(() => {}));

    expect(bare).toMatchObject({
      assumed: undefined,
      findings: [{ reason: expect.stringContaining('Main:VpcPrivateSubnet1') }],
    });
    expect(
      await listFlaggedPaths(synthesizeTwoStacks((app) => EniJanitor.protect(app, { serviceToken: TOKEN }))),
    ).toEqual([]);
  },
);
