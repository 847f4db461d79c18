import * as fc from 'fast-check';
import { blueprints, buildApp } from './random-app.ts';
import { GUARD, getWarnings } from './support.ts';
import { findTemplateErrors, readTemplate } from './template-errors.ts';

function synthesize(blueprint, withJanitors) {
  const { app, stacks, groupsInNeed } = buildApp(blueprint, withJanitors);
  app.synth();
  return { app, groupsInNeed, templates: stacks.map((stack) => readTemplate(app, stack)) };
}

/** Returns `undefined` if the app is invalid without janitors. */
function findValidTemplates(blueprint) {
  try {
    const { templates } = synthesize(blueprint, false);
    return templates.flatMap(findTemplateErrors).length === 0 ? templates : undefined;
  } catch (error) {
    if (/cyclic|cannot depend on/.test(error.message)) return undefined;
    throw error;
  }
}

const getExportNames = (templates) =>
  templates.flatMap(({ Outputs = {} }) => Object.values(Outputs).flatMap(({ Export }) => Export?.Name ?? [])).sort();

test('a valid app gains no cycle, no dependency on what may not exist and no export, and protect skips no security group silently', async () => {
  const seen = { guards: 0, edges: 0, conditionalGuards: 0, janitorsAbove: 0, warnings: 0 };
  const property = fc.property(blueprints, (blueprint) => {
    const before = findValidTemplates(blueprint);
    fc.pre(before !== undefined);

    const { app, groupsInNeed, templates } = synthesize(blueprint, true);

    expect(templates.flatMap(findTemplateErrors)).toEqual([]);
    expect(getExportNames(templates)).toEqual(getExportNames(before));
    const resources = templates.flatMap(({ Resources = {} }) => Object.values(Resources));
    const waitedFor = resources.flatMap(({ DependsOn = [] }) => DependsOn);
    expect(waitedFor.filter((id) => /^(EniJanitor|Janitor\d)/.test(id) && !/Policy|Handler/.test(id))).toEqual([]);
    const hasGuardOrWarning = ({ node }) =>
      node.children.length > 0 || getWarnings(app).some((text) => text.startsWith(`${node.path}:`));
    expect(groupsInNeed.filter((group) => !hasGuardOrWarning(group)).map(({ node }) => node.path)).toEqual([]);

    const guards = resources.filter(({ Type }) => Type === GUARD);
    seen.guards += guards.length;
    seen.conditionalGuards += guards.filter(({ Condition }) => Condition).length;
    seen.edges += waitedFor.filter((id) => id.includes('EniGuard')).length;
    seen.janitorsAbove += app.node.findAll().filter(({ node }) => node.id.endsWith('Above')).length;
    seen.warnings += getWarnings(app).length;
  });

  await fc.assert(property, { seed: Number(process.env.SEED ?? 2027), numRuns: Number(process.env.RUNS ?? 80) });

  expect(Object.entries(seen).filter(([, count]) => count === 0)).toEqual([]);
});
