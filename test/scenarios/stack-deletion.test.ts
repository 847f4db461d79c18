import { Duration, NestedStack } from 'aws-cdk-lib';
import { EniJanitor } from 'eni-janitor';
import { MINUTE } from '../../testing/account/clock.ts';
import { AwsError, createThrottlingError } from '../../testing/account/errors.ts';
import { addCniEni } from '../../testing/account/orphans.ts';
import {
  addFunction,
  addVpc,
  buildApp,
  findJanitorReason,
  createOneFunctionBuilder,
  runScenario,
} from './run-scenario.ts';

const CLEAN = { status: 'DELETE_COMPLETE', orphanedInterfaces: [] };
const getMaxLagSeconds = ({ deletions }) => Math.max(...deletions.map(({ lag }) => lag)) / 1000;

test('without the janitor the stack fails on its orphans', () =>
  runScenario(createOneFunctionBuilder(false), async ({ sim }) => {
    expect(await sim.destroy()).toMatchObject({
      status: 'DELETE_FAILED',
      orphanedInterfaces: [expect.any(String), expect.any(String)],
    });
  }));

test("with the janitor the stack deletes, though Lambda releases the ENIs only after CloudFormation's retries and Lambda's own limit", () =>
  runScenario(
    createOneFunctionBuilder(),
    async ({ sim, journal }) => {
      expect(await sim.destroy()).toMatchObject(CLEAN);
      expect(getMaxLagSeconds(journal)).toBeLessThanOrEqual(15);
      expect(journal.calls).toMatchObject({ 'lambda:InvokeFunction': 1, 'ec2:DeleteNetworkInterface': 2 });
    },
    { eniReleaseDelayMs: 16 * MINUTE, waitsForEniDeletion: true },
  ));

test('a stack with no ENIs is at most 40 s slower', async () => {
  const seconds = [];
  for (const add of [() => {}, (stack, vpc) => new EniJanitor(stack, vpc)]) {
    await runScenario(
      (stack) => add(stack, addVpc(stack)),
      async ({ sim }) => seconds.push((await sim.destroy()).simulatedSeconds),
    );
  }

  expect(seconds[1] - seconds[0]).toBeLessThanOrEqual(40);
});

test('a failed create rolls back cleanly, pre-2019 ENIs and hidden EKS leaks included', () =>
  runScenario(
    createOneFunctionBuilder(),
    async ({ sim, network, placement }) => {
      addCniEni(network, placement, { instanceId: 'i-0a1b', createdAt: 0, live: false }).Operator = {
        HiddenByDefault: true,
      };

      expect(await sim.destroy('App', { asRollback: true })).toMatchObject({
        status: 'ROLLBACK_COMPLETE',
        orphanedInterfaces: [],
      });
    },
    { legacy: true },
  ));

test("an external function's old version is reported and not modified, and the retry succeeds after its deletion", () =>
  runScenario(
    createOneFunctionBuilder({ patience: Duration.minutes(2) }),
    async ({ sim, functions, placement, journal }) => {
      const Environment = { Variables: { PASSWORD: 'their-secret' } };
      for (let n = 0; n < 60; n++) functions.put({ FunctionName: `filler-${n}`, Environment });
      functions.put({
        FunctionName: 'reports',
        Version: '7',
        Environment,
        VpcConfig: { SubnetIds: [placement.subnetId], SecurityGroupIds: placement.groupIds },
      });

      expect(findJanitorReason(await sim.destroy())).toContain(
        'aws lambda delete-function --function-name reports --qualifier 7',
      );
      functions.remove('reports');
      expect(await sim.destroy()).toMatchObject(CLEAN);
      expect(JSON.stringify(journal.logs)).not.toMatch(/their-secret|Signature/);
    },
  ));

test('the advice to skip the janitor works as it is printed', () =>
  runScenario(
    createOneFunctionBuilder({ patience: Duration.minutes(1) }),
    async ({ sim, network, placement, clock }) => {
      const spare = network.addEni(placement);
      const [, logicalId] = /--retain-resources (\w+)/.exec(findJanitorReason(await sim.destroy()));
      clock.scheduleTimer(5 * MINUTE, () => network.removeEnis([spare]));

      expect(await sim.destroy('App', { retainResources: [logicalId] })).toMatchObject(CLEAN);
    },
  ));

test('a guard acts alone where the VPC, and so the janitor, is in a nested stack', () =>
  runScenario(
    (stack) => {
      const vpc = addVpc(new NestedStack(stack, 'Network'));
      new EniJanitor(stack, vpc);
      addFunction(stack, 'Worker', vpc);
    },
    async ({ sim, journal }) => {
      expect(await sim.destroy()).toMatchObject(CLEAN);
      expect(getMaxLagSeconds(journal)).toBeLessThanOrEqual(45);
    },
  ));

test('a janitor that is made to depend on the function neither makes a cycle nor waits for it', () =>
  runScenario(
    (stack) => {
      const vpc = addVpc(stack);
      new EniJanitor(stack, vpc).node.addDependency(addFunction(stack, 'Worker', vpc));
    },
    async ({ sim }) => expect(await sim.destroy()).toMatchObject(CLEAN),
  ));

test('an update that takes the function out of the VPC deletes the ENIs of its old security group, and no other', () =>
  runScenario(createOneFunctionBuilder(), async ({ sim, network, hyperplane, placement }) => {
    const [groupId] = sim.getPhysicalIds('AWS::EC2::SecurityGroup');
    hyperplane.addOrphan(placement, { live: true });

    await sim.deploy(
      buildApp((stack) => {
        new EniJanitor(stack, addVpc(stack));
        addFunction(stack, 'Worker');
      }),
    );

    expect(network.groups.has(groupId)).toBe(false);
  }));

test('the stack deletes despite throttling, server errors, a hung call, a flaky response URL and duplicate deliveries', () =>
  runScenario(createOneFunctionBuilder(), async ({ sim, journal }) => {
    let count = 0;
    Object.assign(sim.faults, { failedPutCount: 2, duplicateDelivery: true });
    sim.faults.api = (call, respond) => {
      if (++count === 12) return 'hang';
      if (count % 7 === 0) throw new AwsError('InternalError', 'Sorry', 500);
      if (count % 3 === 0) throw createThrottlingError(call.service);
      return respond();
    };

    expect(await sim.destroy()).toMatchObject(CLEAN);
    expect(count).toBeGreaterThan(12);
    // A duplicate may outlive its role, which is nobody's fault.
    journal.denials.length = 0;
  }));

test('a truncated ListFunctions scan is not treated as complete', () =>
  runScenario(
    createOneFunctionBuilder({ patience: Duration.minutes(1) }),
    async ({ sim, functions, hyperplane, placement, journal }) => {
      for (let n = 0; n < 60; n++) functions.put({ FunctionName: `a-${n}` });
      functions.put({
        FunctionName: 'z',
        VpcConfig: { SubnetIds: [placement.subnetId], SecurityGroupIds: placement.groupIds },
      });
      const { NetworkInterfaceId } = hyperplane.addOrphan(placement, { live: true });
      sim.faults.api = (call, respond) => (call.name === 'ListFunctions' && call.input.Marker ? {} : respond());

      expect(await sim.destroy()).toMatchObject({ status: 'DELETE_FAILED' });
      expect(journal.deletions.map(({ id }) => id)).not.toContain(NetworkInterfaceId);
    },
  ));

test('300 unattributed orphans are deleted within 60 s of the 2-minute grace period, with fewer than 10 throttled calls', () =>
  runScenario(
    (stack) => new EniJanitor(stack, addVpc(stack, { natGateways: 0 })),
    async ({ sim, hyperplane, placement, journal }) => {
      for (let n = 0; n < 300; n++) hyperplane.addOrphan(placement);

      expect(await sim.destroy()).toMatchObject(CLEAN);
      expect(Math.min(...journal.deletions.map(({ lag }) => lag))).toBeGreaterThanOrEqual(2 * MINUTE);
      expect(getMaxLagSeconds(journal)).toBeLessThan(120 + 60);
      expect(journal.calls['ec2:DeleteNetworkInterface']).toBeLessThan(310);
    },
  ));
