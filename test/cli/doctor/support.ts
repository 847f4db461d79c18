// Deploys stacks in the simulator, and runs the built command against the built handler.
import { join } from 'node:path';
import { createAccessDeniedError } from '../../../testing/account/errors.ts';
import { Simulation } from '../../../testing/simulation.ts';
import { startCommand } from '../support/command.ts';

const READS = /^(Describe|Get|List)/;

export const PROVIDER = join(__dirname, '../../../dist/templates/provider.yaml');

/** Runs `doctor`, and fails unless every API call was a read, a dry run or the CLI's invocation of a handler. */
export async function runDoctor(sim, ...args) {
  const { account, faults } = sim;
  const snapshotState = () =>
    JSON.stringify([
      [...account.network.enis],
      account.journal.events,
      // Lambda reactivates an Inactive function when it is invoked.
      account.functions.listAll().map((fn) => ({ ...fn, state: undefined, reactivation: undefined })),
    ]);
  const [before, fault, calls] = [snapshotState(), faults.api, []];
  faults.api = (call, respond) => {
    calls.push(call);
    return fault ? fault(call, respond) : respond();
  };
  const output = await startCommand(['doctor', ...args], sim.environment, account.clock).ended;
  faults.api = fault;

  const isHarmless = ({ name, input, session }) =>
    READS.test(name) ||
    input.DryRun === 'true' ||
    (name === 'Invoke' && (!session || input.headers['x-amz-invocation-type'] === 'DryRun'));
  expect(calls.filter((call) => !isHarmless(call)).map(({ action }) => action)).toEqual([]);
  expect(snapshotState()).toEqual(before);
  expect([...account.journal.safetyViolations, ...account.journal.protocolViolations]).toEqual([]);
  return { ...output, calls };
}

export async function runDoctorJson(sim, stack = 'App') {
  const { stdout, code, calls } = await runDoctor(sim, '--stack', stack, '--json');
  return { code, calls, ...JSON.parse(stdout) };
}

const running = [];
afterEach(() => Promise.all(running.splice(0).map((sim) => sim.close())));

export async function startSimulation() {
  running.push(await Simulation.start({ lambda: { eniReleaseDelayMs: 60_000 } }));
  return running.at(-1);
}

export const findHandler = ({ account }) =>
  account.functions.listAll().find(({ Description }) => Description?.startsWith('eni-janitor:'));

export const getActionsWithVerdict = (verdict, { calls }) =>
  calls.filter((call) => call.verdict === verdict).map(({ action }) => action);

/** Denies `action` regardless of the role's policies, as a service control policy does. */
export function denyAction(sim, principal, action) {
  sim.faults.api = (call, respond) => {
    if (call.action === action && (call.session ? 'handler' : 'caller') === principal)
      throw createAccessDeniedError(action);
    return respond();
  };
}
