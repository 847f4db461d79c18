// `doctor` against the handlers that earlier releases deployed.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { runDoctorJson, startSimulation } from '../cli/doctor/support.ts';
import { buildApp, createOneFunctionBuilder } from '../scenarios/run-scenario.ts';
import { buildCommit } from './support.ts';

test.each(['d17f68e', '5243e8e'])(
  'doctor reports too-old for the handler of %s, which makes no API call',
  async (commit) => {
    const { EniJanitor } = createRequire(__filename)(join(await buildCommit(commit), 'dist', 'lib'));
    const sim = await startSimulation();
    await sim.deploy(buildApp((stack) => new EniJanitor(stack, createOneFunctionBuilder(false)(stack))));
    const { code, findings, calls } = await runDoctorJson(sim);

    expect({ code, findings }).toMatchObject({ code: 3, findings: [{ fault: 'too-old' }] });
    expect(calls.filter(({ session }) => session)).toEqual([]);
    expect(new Set(sim.account.journal.logs.map(({ line }) => JSON.parse(line).event))).toEqual(new Set(['ignored']));
  },
);
