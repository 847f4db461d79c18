import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Stack } from 'aws-cdk-lib';
import { EniJanitor, EniJanitorProvider, EniJanitorSafetyNet, Leftover } from 'eni-janitor';
import { addBareFunction, addVpc, createApp, scratch } from './support.ts';

const ROOT = join(__dirname, '..', '..');

function runCdk(...args) {
  // The CDK's validator is on, as it is for a user.
  const env = { ...process.env, CDK_VALIDATION: undefined, CDK_DISABLE_VERSION_CHECK: 'true', CDK_HOME: scratch };
  const cliArgs = ['node_modules/aws-cdk/bin/cdk', ...args, '--no-notices', '--no-lookups', '--no-color'];
  const { status, stdout, stderr } = spawnSync(process.execPath, cliArgs, { cwd: ROOT, env, encoding: 'utf8' });
  return { status, output: stdout + stderr };
}

test('cdk synth synthesizes the app of cdk.json with no warning about the janitor', () => {
  const outputDirectory = join(scratch, 'synth');

  const { status, output } = runCdk('synth', '--quiet', '--output', outputDirectory);

  expect({ status, output }).toMatchObject({ status: 0 });
  expect(output).not.toMatch(/\/EniJanitor|EniGuard|deprecated/);
  const { Resources } = JSON.parse(readFileSync(join(outputDirectory, 'EniJanitorExample.template.json'), 'utf8'));
  const types = Object.values(Resources).map(({ Type }) => Type);
  expect(types.filter((type) => type.startsWith('Custom::')).sort()).toEqual([
    'Custom::EniJanitor',
    'Custom::EniJanitorGuard',
  ]);
});

describe('cdk diff --security-only --fail', () => {
  const ENI_ACTIONS = ['ec2:DeleteNetworkInterface', 'ec2:DetachNetworkInterface'];
  const OPT_IN_ACTIONS = [
    'ec2:DeleteSecurityGroup',
    'ec2:DeleteVpcEndpoints',
    'ec2:ModifyVpcEndpoint',
    'ec2:RevokeSecurityGroupEgress',
    'ec2:RevokeSecurityGroupIngress',
  ];
  const alsoRemove = Object.values(Leftover);

  function synthesize(build) {
    const app = createApp();
    build(new Stack(app, 'Service'));
    return app.synth();
  }
  const addJanitor = (props) => (stack) => new EniJanitor(stack, addVpc(stack), props);
  const addUnknownVpc = (props) => (stack) => {
    addBareFunction(stack, 'Worker', { SubnetIds: ['subnet-0aa1'], SecurityGroupIds: ['sg-0bb2'] });
    EniJanitor.protect(stack, props);
  };

  test.each([
    ['a janitor with every opt-in', [...ENI_ACTIONS, ...OPT_IN_ACTIONS], () => {}, addJanitor({ alsoRemove })],
    ['an added opt-in', OPT_IN_ACTIONS, addJanitor({}), addJanitor({ alsoRemove })],
    ['the end of a dry run in an unknown VPC', ENI_ACTIONS, addUnknownVpc({ dryRun: true }), addUnknownVpc({})],
    [
      'a provider and a safety net',
      [...ENI_ACTIONS, ...OPT_IN_ACTIONS, 'cloudformation:DeleteStack'],
      () => {},
      (stack) => [
        new EniJanitorProvider(stack, 'Provider', { alsoRemove }),
        new EniJanitorSafetyNet(stack, 'SafetyNet', { retryStacks: 'pr-*' }),
      ],
    ],
  ])('exits 1 and lists every mutating action of %s', (_, expectedActions, buildBefore, buildAfter) => {
    const deployedTemplate = join(scratch, 'deployed.json');
    writeFileSync(deployedTemplate, JSON.stringify(synthesize(buildBefore).stacks[0].template));
    const { directory } = synthesize(buildAfter);

    const { status, output } = runCdk(
      'diff',
      '--security-only',
      '--fail',
      '--app',
      directory,
      '--template',
      deployedTemplate,
    );

    const listedActions = new Set(output.match(/\b(ec2|cloudformation):(Delete|Detach|Modify|Revoke)\w+/g));
    expect({ status, output, listedActions }).toMatchObject({ status: 1, listedActions: new Set(expectedActions) });
  });
});
