import type { Stack, Stage } from 'aws-cdk-lib';
import { validateOptions, validateParameters } from './option-validation.ts';
import type { DeletionResult, UpdateResult } from './deletion-result.ts';
import type { SimulateDeletionOptions, SimulateUpdateOptions } from './options.ts';
import { addExternalResources } from './external-resources.ts';
import { SimulationRun } from './simulation-run.ts';
import { loadStacks } from './sources/stacks.ts';
import type { StackSource } from './sources/stacks.ts';

/** A stack, an app or a stage, or the path of `cdk.out` or of a JSON or YAML template. */
export type Deployable = Stack | Stage | string;

const createUnknownResourceError = (name: string): Error =>
  new Error(`failCreate names ${name}, but no resource of that logical id is created.`);

async function runSimulation(
  stacks: StackSource[],
  options: SimulateDeletionOptions,
  runScenario: (run: SimulationRun) => Promise<void>,
): Promise<DeletionResult> {
  await using run = new SimulationRun(stacks, options);
  await runScenario(run);
  return run.report();
}

async function createAndDelete(run: SimulationRun, stacks: StackSource[]): Promise<void> {
  await run.deployAll(stacks);
  await run.addExternalResources();
  for (const stack of stacks.filter(({ isSelected }) => isSelected).reverse()) {
    const result = await run.destroy(stack);
    run.record(stack, result);
    if (result.status !== 'DELETE_COMPLETE') return;
  }
}

async function createUntilFailure(
  run: SimulationRun,
  stacks: StackSource[],
  options: SimulateDeletionOptions,
): Promise<void> {
  for (const stack of stacks) {
    const { result, hasFailed } = await run.deploy(stack, ({ account }) =>
      addExternalResources(account, options.outsiders),
    );
    if (!hasFailed) continue;
    run.record(stack, result);
    // Express mode disables rollback, so the stack has to be deleted.
    if (options.express) run.record(stack, await run.destroy(stack));
    return;
  }
  throw createUnknownResourceError(String(options.failCreate));
}

/**
 * Creates a stack and its dependencies in a simulated account, and then deletes it. An app's or a stage's stacks are
 * all deleted. The janitor's real handler runs, but none of the app's code does.
 */
export async function simulateDeletion(
  target: Deployable,
  options: SimulateDeletionOptions = {},
): Promise<DeletionResult> {
  validateOptions(options);
  const stacks = loadStacks(target);
  validateParameters(options, stacks);
  return runSimulation(stacks, options, (run) =>
    options.failCreate ? createUntilFailure(run, stacks, options) : createAndDelete(run, stacks),
  );
}

/** Stacks are paired by name, except that a single stack on each side is paired regardless of name. */
function pairUpdatedStacks(before: StackSource[], after: StackSource[]): StackSource[] {
  const [old, ...otherOld] = before.filter(({ isSelected }) => isSelected);
  const [updated, ...otherUpdated] = after.filter(({ isSelected }) => isSelected);
  if (old && updated && otherOld.length + otherUpdated.length === 0) {
    return after.map((stack) =>
      stack === updated ? { ...stack, name: old.name, account: old.account, region: old.region } : stack,
    );
  }
  if (after.some(({ name }) => before.some((stack) => stack.name === name))) return after;
  throw new Error('No stack has the same name before and after, so nothing would be updated.');
}

/**
 * Creates `before` in a simulated account, and then updates it to `after`. An update succeeds even if its cleanup
 * abandons a resource, so assert on `failures`.
 */
export async function simulateUpdate(
  before: Deployable,
  after: Deployable,
  options: SimulateUpdateOptions = {},
): Promise<UpdateResult> {
  validateOptions(options);
  const stacks = loadStacks(before);
  const updates = pairUpdatedStacks(stacks, loadStacks(after));
  validateParameters(options, [...stacks, ...updates]);
  return runSimulation(stacks, options, async (run) => {
    await run.deployAll(stacks);
    await run.addExternalResources();
    for (const stack of updates) {
      const { result, hasFailed } = await run.deploy(stack);
      run.record(stack, result);
      if (hasFailed) return;
    }
    if (options.failCreate) throw createUnknownResourceError(options.failCreate);
  });
}
