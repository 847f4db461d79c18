import { Duration, RemovalPolicies } from 'aws-cdk-lib';
import { EniJanitor, Leftover } from 'eni-janitor';
import { MINUTE } from '../../testing/account/clock.ts';
import { addGuardDuty, addServiceEni, addServiceGroup } from '../../testing/account/orphans.ts';
import { createAttachment } from '../../testing/account/owners.ts';
import { addRule } from '../../testing/account/rules.ts';
import { addVpc, findJanitorReason, createOneFunctionBuilder, runScenario } from './run-scenario.ts';

const ALL = Object.values(Leftover);
const createOptInBuilder = (alsoRemove) => (stack) =>
  new EniJanitor(stack, addVpc(stack, { natGateways: 0 }), { alsoRemove, patience: Duration.minutes(1) });

/** Each adds its service's orphans to the VPC. If they are `live`, any mutating call on them is a safety violation. */
const ORPHAN_FACTORIES = {
  [Leftover.GUARDDUTY]: ({ network, vpcId, subnetIds }, live) =>
    addGuardDuty(network, vpcId, subnetIds, live ? {} : { removableSubnetIds: subnetIds }),
  [Leftover.SERVICE_SECURITY_GROUPS]({ network, vpcId, placement }, live) {
    const [master, workers] = ['emrMaster', 'emrWorkers'].map(
      (kind) => addServiceGroup(network, kind, vpcId, { live }).GroupId,
    );
    addRule(network, master, workers);
    addRule(network, workers, master, { egress: true });
    addRule(network, placement.groupIds[0], master, { port: 443 });
    addRule(network, placement.groupIds[0], '10.0.0.0/8', { port: 443 });
  },
  [Leftover.SERVICE_INTERFACES]({ network, placement, clock }, live) {
    const eni = addServiceEni(network, 'glue', placement, { live: true });
    clock.scheduleTimer(3 * MINUTE, () => (eni.live = live));
  },
};

test.each(ALL)('%s deletes its orphans, and the stack reaches DELETE_COMPLETE', (option) =>
  runScenario(createOptInBuilder([option]), async (world) => {
    ORPHAN_FACTORIES[option](world, false);

    expect(await world.sim.destroy()).toMatchObject({ status: 'DELETE_COMPLETE' });
  }),
);

test.each(ALL)('without %s that stack fails, and the failure names the option', (option) =>
  runScenario(createOptInBuilder([]), async (world) => {
    ORPHAN_FACTORIES[option](world, true);

    expect(findJanitorReason(await world.sim.destroy())).toMatch(
      new RegExp(`option ${option} deletes it\\. If its owner agrees: aws ec2 `),
    );
  }),
);

test("similar resources are not deleted: an untagged endpoint, a user's security group in use, a reattached ENI", () =>
  runScenario(createOptInBuilder(ALL), async ({ sim, network, vpcId, subnetIds, placement, clock, journal }) => {
    addGuardDuty(network, vpcId, subnetIds, { tagged: false });
    const { GroupId } = addServiceGroup(network, 'eksCluster', vpcId, { live: true });
    network.addEni({ ...placement, groupIds: [GroupId] });
    addServiceEni(network, 'trunk', placement, { live: true });
    const eni = addServiceEni(network, 'rds', placement, { live: true });
    clock.scheduleTimer(MINUTE, () =>
      Object.assign(eni, { Status: 'in-use', Attachment: createAttachment(network, 'eni-attach', 'amazon-rds') }),
    );

    expect(await sim.destroy()).toMatchObject({ status: 'DELETE_FAILED' });
    expect(journal.deletions).toEqual([]);
  }));

test('in a retained VPC no orphan is deleted, and the stack still deletes', () =>
  runScenario(
    (stack) => RemovalPolicies.of(createOneFunctionBuilder({ alsoRemove: ALL })(stack)).retain(),
    async (world) => {
      for (const leave of Object.values(ORPHAN_FACTORIES)) leave(world, true);

      expect(await world.sim.destroy()).toMatchObject({ status: 'DELETE_COMPLETE' });
    },
    { eniReleaseDelayMs: 4 * MINUTE },
  ));

test('a dry run logs the mutations of every opt-in, and executes none', () =>
  runScenario(
    (stack) => new EniJanitor(stack, addVpc(stack, { natGateways: 0 }), { alsoRemove: ALL, dryRun: true }),
    async (world) => {
      for (const leave of Object.values(ORPHAN_FACTORIES)) leave(world, true);

      const result = await world.sim.destroy();

      const steps = world.journal.logs.map(({ line }) => JSON.parse(line)).filter(({ event }) => event === 'would-do');
      expect(new Set(steps.map(({ action }) => action))).toEqual(
        new Set(['delete-endpoint', 'revoke-rule', 'delete-group', 'delete-interface']),
      );
      expect(findJanitorReason(result)).toBeUndefined();
    },
  ));
