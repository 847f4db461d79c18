import {
  App,
  aws_ec2 as ec2,
  aws_ssm as ssm,
  CfnParameter,
  Duration,
  Fn,
  NestedStack,
  Stack,
  Stage,
} from 'aws-cdk-lib';
import { EniJanitor } from 'eni-janitor';
import { simulateDeletion, simulateUpdate } from 'eni-janitor/testing';
import { addFunction, ORDINARY_APPS } from './apps.ts';

const env = { account: '444455556666', region: 'eu-west-1' };
const addVpc = (stack) => new ec2.Vpc(stack, 'Vpc', { maxAzs: 2, restrictDefaultSecurityGroup: true });
const getSources = ({ timeline }) => new Set(timeline.map(({ source }) => source));

describe('without the janitor', () => {
  function createStack(scope = new App()) {
    const stack = new Stack(scope, 'App');
    addFunction(stack, 'Worker', { vpc: addVpc(stack) });
    return stack;
  }

  test('a function in a VPC fails the deletion, and failures names the blocked resource', async () => {
    const result = await simulateDeletion(createStack());

    expect(result.status).toBe('DELETE_FAILED');
    expect(result.orphanedInterfaces).toHaveLength(2);
    expect(result.failures).toContainEqual({
      stackName: 'App',
      logicalId: expect.stringMatching(/^WorkerSecurityGroup/),
      reason: expect.stringContaining('has a dependent object'),
    });
    expect(result.timeline[0]).toEqual({ seconds: 0, source: 'App', message: 'DELETE_IN_PROGRESS App' });
    expect(result.notModelled).toEqual([]);
  });

  test.each([
    [true, 'DELETE_COMPLETE'],
    [false, 'DELETE_FAILED'],
  ])(
    'Lambda needs the role to delete an ENI, so with functionWait %s a stage ends in %s',
    async (functionWait, status) => {
      const stage = new Stage(new App(), 'Test');
      createStack(stage);

      expect(await simulateDeletion(stage, { reapAfter: Duration.minutes(1), functionWait })).toMatchObject({ status });
    },
  );

  test('a function that is removed from the VPC loses the policy that Lambda needs to delete its ENIs', async () => {
    const after = new Stack(new App(), 'App');
    addVpc(after);
    addFunction(after, 'Worker');
    const { orphanedInterfaces } = await simulateUpdate(createStack(), after, { reapAfter: Duration.minutes(1) });

    expect(orphanedInterfaces).toHaveLength(2);
  });

  test('a stack with termination protection is rejected', async () => {
    const stack = new Stack(new App(), 'App', { terminationProtection: true });

    await expect(simulateDeletion(stack)).rejects.toThrow('TerminationProtection is enabled');
  });

  test('each parameter is passed to the stacks that declare it', async () => {
    const app = new App();
    new CfnParameter(new Stack(app, 'First'), 'Other');
    new CfnParameter(new Stack(app, 'Second'), 'Size', { allowedValues: ['small'] });

    await expect(simulateDeletion(app, { parameters: { Other: 'x', Size: 'huge' } })).rejects.toThrow("'Size' must be");
  });

  test('two stacks of one name in two Regions are both deleted, and a failure includes its Region', async () => {
    const app = new App();
    const createRegionalStack = (region) => new Stack(app, region, { stackName: 'Same', env: { ...env, region } });
    const [first, second] = [createRegionalStack('eu-west-1'), createRegionalStack('us-west-2')];
    addFunction(first, 'Worker', { vpc: addVpc(first) });
    addVpc(second);
    const { failures, timeline } = await simulateDeletion(app);

    expect(timeline.filter(({ message }) => /^DELETE_(COMPLETE|FAILED) Same/.test(message))).toHaveLength(2);
    expect(new Set(failures.map(({ region }) => region))).toEqual(new Set(['eu-west-1']));
  });

  test('two stacks of one name in one Region are rejected', async () => {
    const app = new App();
    for (const id of ['First', 'Second']) new Stack(app, id, { stackName: 'Same' });

    await expect(simulateDeletion(app)).rejects.toThrow('two stacks Same');
  });

  test('a nested stack is rejected with the advice to pass its parent', async () => {
    await expect(simulateDeletion(new NestedStack(createStack(), 'Nested'))).rejects.toThrow('with its parent');
  });
});

describe('with the janitor', () => {
  test.each(Object.keys(ORDINARY_APPS))("%s: the stack deletes, and none of the app's code runs", async (name) => {
    const stack = new Stack(new App(), 'App', { env });
    const vpc = addVpc(stack);
    ORDINARY_APPS[name](stack, vpc);
    new EniJanitor(stack, vpc);
    const environment = { ...process.env };
    const result = await simulateDeletion(stack);

    expect(result).toMatchObject({ status: 'DELETE_COMPLETE', failures: [], orphanedInterfaces: [], notModelled: [] });
    expect(JSON.stringify(result.timeline)).not.toContain('The code of the app');
    expect({ ...process.env }).toEqual(environment);
  });

  test('deleting a stack does not delete its dependencies, and deleting an app deletes all of its stacks', async () => {
    const app = new App();
    const vpc = addVpc(new Stack(app, 'Network'));
    const service = new Stack(app, 'Service');
    addFunction(service, 'Worker', { vpc });
    new EniJanitor(service, vpc);
    const [stackResult, appResult] = [await simulateDeletion(service), await simulateDeletion(app)];

    expect([stackResult.status, appResult.status]).toEqual(['DELETE_COMPLETE', 'DELETE_COMPLETE']);
    expect([getSources(stackResult).has('Network'), getSources(appResult).has('Network')]).toEqual([false, true]);
  });

  const fromAttributes = (stack, vpcId, subnetId) =>
    ec2.Vpc.fromVpcAttributes(stack, 'Vpc', { vpcId, availabilityZones: ['a'], privateSubnetIds: [subnetId] });

  test.each([
    ['looked up', (stack) => ec2.Vpc.fromLookup(stack, 'Vpc', { vpcName: 'shared' })],
    ['imported', (stack) => fromAttributes(stack, Fn.importValue('vpc'), Fn.importValue('subnet'))],
    [
      'read from SSM',
      (stack) => fromAttributes(stack, ssm.StringParameter.valueForStringParameter(stack, '/vpc'), 'subnet-0a1b2c3d'),
    ],
  ])('a VPC that is %s is stubbed, and no orphaned ENI remains in it', async (_how, findVpc) => {
    const stack = new Stack(new App(), 'App', { env });
    const vpc = findVpc(stack);
    addFunction(stack, 'Worker', { vpc });
    new EniJanitor(stack, vpc);

    expect(await simulateDeletion(stack)).toMatchObject({ status: 'DELETE_COMPLETE', orphanedInterfaces: [] });
  });
});
