import { readFileSync, statSync } from 'node:fs';
import { runSimulation } from '@cloud-copilot/iam-simulate';
import { aws_sns as sns, Stack } from 'aws-cdk-lib';
import * as nag from 'cdk-nag';
import { EniJanitorSafetyNet } from 'eni-janitor';
import manifest from '../../package.json';
import { MINUTE } from '../../testing/account/clock.ts';
import { read, getShippedPath, start } from '../templates/support.ts';
import { addFunction, addVpc, createApp } from './support.ts';

const TEMPLATE = getShippedPath('safety-net.yaml');
const ACCOUNT = '111122223333';

const TOPIC_ARN = 'arn:aws:sns:us-east-1:444455556666:alerts';

function createSafetyNetStack({ topicArn, ...props } = {}) {
  const stack = new Stack(createApp(), 'Net', { env: { region: 'us-east-1' } });
  const notificationTopic = topicArn && sns.Topic.fromTopicArn(stack, 'Topic', topicArn);
  new EniJanitorSafetyNet(stack, 'SafetyNet', { notificationTopic, ...props });
  return stack;
}

const DEPLOYMENT_METHODS = [
  ['the construct', (simulation, props) => simulation.deploy(createSafetyNetStack(props).node.root)],
  [
    'the template',
    (simulation, { dryRun, retryStacks, excludeStacks, topicArn }) =>
      simulation.deployTemplate('Net', TEMPLATE, {
        DryRun: dryRun,
        RetryStacks: retryStacks,
        ExcludeStacks: excludeStacks,
        NotificationTopicArn: topicArn,
      }),
  ],
] as const;

async function addPreview(simulation) {
  const stack = new Stack(createApp(), 'pr-1');
  addFunction(stack, 'Worker', { vpc: addVpc(stack) });
  await simulation.deploy(stack.node.root);
}

describe.each(DEPLOYMENT_METHODS)('%s', (_, deploy) => {
  test.each([
    [{}, 'DELETE_COMPLETE', 1],
    [{ dryRun: true }, 'DELETE_FAILED', 0],
  ])('with %j, a stack that has no janitor ends %s', async (props, status, removed) => {
    const simulation = await start({ eniReleaseDelayMs: MINUTE });
    await deploy(simulation, props);
    await addPreview(simulation);

    expect(await simulation.destroy('pr-1')).toMatchObject({ status });
    expect(simulation.account.journal.deletions).toHaveLength(removed);
  });

  test.each([
    [{}, ['delete an ENI']],
    [{ retryStacks: 'pr-*' }, ['delete an ENI', 'delete pr-1']],
    [{ retryStacks: 'pr-*', dryRun: true }, []],
    [{ retryStacks: 'pr-*, test-?' }, ['delete an ENI', 'delete pr-1', 'delete test-1']],
    [{ retryStacks: '*', excludeStacks: 'prod,test-*' }, ['delete an ENI', 'delete pr-1']],
    [{ dryRun: true, topicArn: TOPIC_ARN }, ['publish']],
  ])('with %j, an IAM evaluator allows its role to %j', async (props, expected) => {
    const simulation = await start();
    await deploy(simulation, props);
    const { functions, roles } = simulation.account;
    const [{ Role }] = functions.listAll();
    const identityPolicies = roles
      .getPolicies(Role)
      .map((policy, index) => ({ name: `policy${index}`, policy: { Version: '2012-10-17', ...policy } }));
    const buildArn = (service, resource) => `arn:aws:${service}:us-east-1:${ACCOUNT}:${resource}`;
    const attempts = [
      ['delete an ENI', 'ec2:DeleteNetworkInterface', buildArn('ec2', 'network-interface/eni-0a1b')],
      ['delete a security group', 'ec2:DeleteSecurityGroup', buildArn('ec2', 'security-group/sg-0a1b')],
      ['delete pr-1', 'cloudformation:DeleteStack', buildArn('cloudformation', 'stack/pr-1/0a1b')],
      ['delete prod', 'cloudformation:DeleteStack', buildArn('cloudformation', 'stack/prod/pr-0a1b')],
      ['delete test-1', 'cloudformation:DeleteStack', buildArn('cloudformation', 'stack/test-1/0a1b')],
      [
        'delete pr-1 in another Region',
        'cloudformation:DeleteStack',
        `arn:aws:cloudformation:eu-west-1:${ACCOUNT}:stack/pr-1/0a1b`,
        { 'aws:RequestedRegion': 'eu-west-1' },
      ],
      ['publish', 'sns:Publish', TOPIC_ARN],
      ['publish to another topic', 'sns:Publish', `${TOPIC_ARN}-other`],
    ];
    const allowed = [];
    for (const [description, action, resource, context] of attempts) {
      const contextVariables = {
        'ec2:Vpc': buildArn('ec2', 'vpc/vpc-0a1b'),
        'aws:RequestedRegion': 'us-east-1',
        ...context,
      };
      const request = { principal: Role, action, resource: { resource, accountId: ACCOUNT }, contextVariables };
      const otherPolicies = { serviceControlPolicies: [], resourceControlPolicies: [] };
      const result = await runSimulation({ request, identityPolicies, ...otherPolicies }, {});
      if (result.overallResult === 'Allowed') allowed.push(description);
    }

    expect(allowed).toEqual(expected);
  });

  test.each([
    ['a slash', 'pr-*/x'],
    ['an empty item', 'pr-1,,pr-2'],
    ['a trailing comma', 'pr-1,'],
    ['a space in a name', 'pr *'],
    ['a leading digit', 'pr-*,1-*'],
    ['21 patterns', Array(21).fill('a').join()],
    ['more than 1,000 characters', Array(10).fill('a'.repeat(100)).join()],
  ])('rejects a pattern list with %s', async (_, patterns) => {
    for (const name of ['retryStacks', 'excludeStacks']) {
      const simulation = await start();

      await expect(async () => deploy(simulation, { [name]: patterns })).rejects.toThrow(new RegExp(name, 'i'));
    }
  });

  test("deploys the longest pattern lists within IAM's inline policy quota", async () => {
    const patterns = Array(20).fill('a'.repeat(49)).join();
    const simulation = await start();

    await deploy(simulation, { retryStacks: patterns, excludeStacks: patterns, topicArn: TOPIC_ARN });

    expect(simulation.account.functions.listAll()).toHaveLength(1);
  });

  // The independent evaluator ignores encryption context keys, so this uses the simulator's.
  test.each([
    ['its topic through SNS', 'sns.us-east-1.amazonaws.com', TOPIC_ARN, true],
    ['another topic', 'sns.us-east-1.amazonaws.com', `${TOPIC_ARN}-other`, false],
    ['its topic in a direct call', undefined, TOPIC_ARN, false],
  ])('limits KMS for %s', async (_, viaService, topicArn, expected) => {
    const simulation = await start();
    await deploy(simulation, { topicArn: TOPIC_ARN });
    const { functions, roles } = simulation.account;
    const keys = { 'kms:viaservice': viaService, 'kms:encryptioncontext:aws:sns:topicarn': topicArn };

    expect(roles.isAllowed(functions.listAll()[0].Role, 'kms:Decrypt', { arn: 'arn:aws:kms:::key/1', keys })).toBe(
      expected,
    );
  });

  test.each(['us-east-1', 'eu-west-1'])(
    'publishes one message about a blocked stack to an encrypted topic of another account in %s',
    async (region) => {
      const topicArn = TOPIC_ARN.replace('us-east-1', region);
      const simulation = await start({ eniReleaseDelayMs: MINUTE });
      const { topics, network, journal } = simulation.account;
      topics.set(topicArn, { kmsKeyArn: `arn:aws:kms:${region}:444455556666:key/0a1b` });
      await deploy(simulation, { topicArn });
      await addPreview(simulation);
      const [subnetId] = simulation.getPhysicalIds('AWS::EC2::Subnet');
      const { NetworkInterfaceId } = network.addEni({ subnetId });

      await simulation.destroy('pr-1');
      await simulation.wait(20 * MINUTE);

      expect(journal.notifications).toMatchObject([{ topicArn, message: expect.stringContaining(NetworkInterfaceId) }]);
    },
  );

  test('rejects a FIFO topic', async () => {
    const simulation = await start();

    await expect(async () => deploy(simulation, { topicArn: `${TOPIC_ARN}.fifo` })).rejects.toThrow(
      /notificationTopic/i,
    );
  });

  test.each([
    [undefined, []],
    [
      TOPIC_ARN,
      [
        { MetricName: 'Heartbeat', TreatMissingData: 'breaching', AlarmActions: [TOPIC_ARN] },
        { MetricName: 'CouldNotWork', TreatMissingData: 'notBreaching', AlarmActions: [TOPIC_ARN] },
      ],
    ],
    // CloudWatch rejects an action in another Region.
    [TOPIC_ARN.replace('us-east-1', 'eu-west-1'), Array(2).fill({ AlarmActions: undefined })],
  ])('with the topic %s, creates the alarms %j', async (topicArn, expected) => {
    const simulation = await start();
    await deploy(simulation, { topicArn });

    const alarms = [...simulation.getStack('Net').resources.values()].filter(
      ({ request }) => request.type === 'AWS::CloudWatch::Alarm',
    );

    expect(alarms.map(({ request }) => ({ AlarmActions: undefined, ...request.properties }))).toMatchObject(expected);
  });
});

test('a misspelled dryRun is rejected', () => {
  expect(() => createSafetyNetStack({ dry: true })).toThrow(/dry/);
});

test("the construct passes cdk-nag's packs", () => {
  const stack = createSafetyNetStack({ retryStacks: '*', excludeStacks: 'prod-*', topicArn: TOPIC_ARN });
  stack.node.root.synth();
  const packs = ['AwsSolutions', 'HIPAASecurity', 'NIST80053R4', 'NIST80053R5', 'PCIDSS321', 'Serverless'];
  const violations = packs.flatMap((pack) => new nag[`${pack}Checks`]().validateScope(stack).violations);

  expect(violations.map(({ ruleName }) => ruleName)).toEqual([]);
});

test('the template is one file that the console and StackSets accept, and outputs its version', () => {
  const { Transform, Resources, Parameters, Outputs } = read(TEMPLATE);

  expect(statSync(TEMPLATE).size).toBeLessThan(900_000);
  expect(Outputs.Version.Value).toBe(manifest.version);
  expect(Transform).toBeUndefined();
  expect(Resources.Handler.Properties.Code).toEqual({
    ZipFile: readFileSync(getShippedPath('../safety-net/index.js'), 'utf8'),
  });
  expect(Object.values(Parameters).filter((parameter) => !('Default' in parameter))).toEqual([]);
  // CloudFormation would take it for a dynamic reference.
  expect(Resources.Handler.Properties.Code.ZipFile).not.toContain('{{resolve:');
});
