// The templates that the construct, `protect` and the plugin generate must pass `check`.
import * as fc from 'fast-check';
import { assertSucceeded } from '../../../scripts/bench/programs.ts';
import { blueprints, buildApp } from '../../lib/random-app.ts';
import { getWarnings } from '../../lib/support.ts';
import { findTemplateErrors, readTemplate } from '../../lib/template-errors.ts';
import { runServerless, createService } from '../protect/serverless/support.ts';
import { checkPath } from '../support.ts';

/** Returns `undefined` if the app is invalid even without a janitor. */
function synthesize(blueprint, withJanitors) {
  // One VPC, with each subnet in the VPC's stack or the root stack. Security groups and functions are in any stack.
  const [vpc] = blueprint.vpcs;
  const subnets = blueprint.subnets.map((subnet) => ({ ...subnet, stack: subnet.stack % 2 ? vpc.stack : 0 }));
  const groups = blueprint.groups.map((group) => ({ ...group, retained: false }));
  const { app, stacks } = buildApp(
    { ...blueprint, vpcs: [vpc], subnets, groups, janitors: [], dependencies: [] },
    withJanitors,
  );
  try {
    const { directory } = app.synth();
    const isValid = stacks.every((stack) => findTemplateErrors(readTemplate(app, stack)).length === 0);
    return isValid && getWarnings(app).length === 0 ? directory : undefined;
  } catch (error) {
    if (/cyclic|cannot depend on/.test(error.message)) return undefined;
    throw error;
  }
}

async function listReasons(directory) {
  const { findings, unchecked, refused = [] } = await checkPath(directory, { ignore: ['retained-in-network'] });
  return [...findings, ...unchecked, ...refused].map(({ reason }) => reason);
}

test('a random app that protect covers without a warning gives no finding about its janitors', async () => {
  let neededJanitor = 0;
  const property = fc.asyncProperty(blueprints, async (blueprint) => {
    const bare = synthesize(blueprint, false);
    const covered = bare && synthesize(blueprint, true);
    fc.pre(covered !== undefined);
    if ((await listReasons(bare)).length > 0) neededJanitor += 1;

    expect(await listReasons(covered)).toEqual([]);
  });

  await fc.assert(property, { seed: 1, numRuns: 25 });

  expect(neededJanitor).toBeGreaterThan(5);
});

test('a Serverless service is advised to use the plugin, and has no finding with it', async () => {
  const addExistingBucketEvent = ({ functions }) => {
    functions.worker.events = [{ s3: { bucket: 'uploads', existing: true } }];
  };
  const [without, withPlugin] = await Promise.all(
    [false, true].map(async (hasPlugin) => {
      const directory = createService((settings) => {
        addExistingBucketEvent(settings);
        if (!hasPlugin) delete settings.plugins;
      });
      assertSucceeded(await runServerless(directory, ['package']));
      return checkPath(directory);
    }),
  );

  expect(without.findings).toMatchObject([
    { rule: 'no-janitor', serverless: { fix: expect.stringContaining('plugins') } },
  ]);
  expect(withPlugin).toMatchObject({ exitCode: 0, findings: [], unchecked: [] });
});
