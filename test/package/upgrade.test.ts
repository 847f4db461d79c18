// Updates and deletes stacks and shared providers that a previous release deployed.
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { App, Fn, NestedStack, Stack } from 'aws-cdk-lib';
import { Simulation } from '../../testing/simulation.ts';
import { addFunction, addVpc } from '../scenarios/run-scenario.ts';
import { buildCommit, CHECKOUT, tempDirectory } from './support.ts';

/** One commit for each released version of the deployed resources. */
const RELEASES = ['d17f68e', '5243e8e', '887d837'];
const SHARED = { serviceToken: Fn.importValue('eni-janitor-service-token') };
const CLEAN = { status: 'DELETE_COMPLETE', failures: [], orphanedInterfaces: [] };

function createApp(release, props?, isNested = false) {
  const { EniJanitor } = createRequire(__filename)(join(release, 'dist', 'lib'));
  const app = new App({ analyticsReporting: false, stackTraces: false, treeMetadata: false });
  const stack = new Stack(app, 'App');
  const vpc = addVpc(isNested ? new NestedStack(stack, 'Network') : stack);
  addFunction(stack, 'Worker', vpc);
  new EniJanitor(stack, vpc, props);
  return app;
}

/** Each release's zip gets its own path, as with `package`. Otherwise an update would keep the old code. */
function deployProvider(simulation, release) {
  const [directory, packaged] = [join(release, 'dist', 'templates'), join(tempDirectory, 'provider.yaml')];
  const text = readFileSync(join(directory, 'provider.yaml'), 'utf8');
  writeFileSync(
    packaged,
    text.replace(/(?<=Code"?: )"?handler\.zip"?/, JSON.stringify(join(directory, 'handler.zip'))),
  );
  return simulation.deployTemplate('provider', packaged);
}

describe.each(RELEASES)('with release %s', (commit) => {
  let previousRelease;
  beforeAll(async () => void (previousRelease = await buildCommit(commit)));

  let simulation;
  // Lambda detaches the ENIs after CloudFormation's retries of a security group would end, so the guards are required.
  const startSimulation = async (waitsForEniDeletion) =>
    (simulation = await Simulation.start({ lambda: { eniReleaseDelayMs: 16 * 60_000, waitsForEniDeletion } }));
  afterEach(async () => {
    await simulation.close();
    const { safetyViolations, denials, protocolViolations } = simulation.account.journal;
    expect([...safetyViolations, ...denials, ...protocolViolations]).toEqual([]);
  });

  test.each([true, false])(
    "its stack deletes with the new provider, when a function's deletion waits for its ENIs: %s",
    async (waitsForEniDeletion) => {
      await startSimulation(waitsForEniDeletion);
      await deployProvider(simulation, previousRelease);
      await simulation.deploy(createApp(previousRelease, SHARED));
      await deployProvider(simulation, CHECKOUT);

      expect(await simulation.destroy('App')).toMatchObject(CLEAN);
    },
  );

  test.each([
    ['its own handler', { waitsForEniDeletion: true }],
    ['its own handler beside a nested VPC', { isNested: true }],
    ['a provider that is updated first', { props: SHARED, updatesProvider: true }],
    ["that release's provider", { props: SHARED, waitsForEniDeletion: true }],
  ])(
    'its stack with %s updates to the new construct with no user resource or ENI deleted, and then deletes',
    async (_, { props, isNested, updatesProvider, waitsForEniDeletion = false }) => {
      const { journal, network } = (await startSimulation(waitsForEniDeletion)).account;
      if (props) await deployProvider(simulation, previousRelease);
      await simulation.deploy(createApp(previousRelease, props, isNested));
      const eniIds = [...network.enis.keys()];
      if (updatesProvider) await deployProvider(simulation, CHECKOUT);
      await simulation.deploy(createApp(CHECKOUT, props, isNested));

      const isLoss = ({ ResourceStatus, LogicalResourceId }) =>
        /FAILED/.test(ResourceStatus) || (/DELETE/.test(ResourceStatus) && !/Eni/.test(LogicalResourceId));
      expect(journal.events.filter(isLoss)).toEqual([]);
      expect([...network.enis.keys()]).toEqual(eniIds);
      expect(await simulation.destroy('App')).toMatchObject(CLEAN);
    },
  );
});
