import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CASES } from '../../scripts/acceptance/cases.ts';
import { connectToAws } from '../../scripts/acceptance/connection.ts';
import { createEmptyEvidence } from '../../scripts/acceptance/evidence.ts';
import policy from '../../scripts/acceptance/policy.json';
import { redact, formatReport } from '../../scripts/acceptance/report.ts';
import { finishCleanup } from '../../scripts/acceptance/run.ts';
import { createAccessDeniedError } from '../../testing/account/errors.ts';
import { compileWildcard } from '../../testing/account/wildcard.ts';
import { directory } from '../testing/files.ts';
import { NETWORK, createSource, start as startSimulation, WORKER } from '../testing/support.ts';
import { listRemaining, runCases, start, withQuickSweep } from './support.ts';

test('a full run confirms the assumptions, calls only actions in its policy, and leaves no violation or resource', async () => {
  const simulated = await start();
  const { faults, account } = simulated.simulation;
  const called = new Set();
  faults.api = (call, proceed) => {
    if (!call.session && call.service !== 'sts') called.add(call.action);
    return proceed();
  };
  const { code, confirmed, report, output } = await runCases(
    simulated,
    CASES.map(({ name }) => name),
    { connect: (aws) => aws },
  );
  const allowed = policy.Statement.flatMap(({ Action }) => Action).map((action) => compileWildcard(action));
  const { safetyViolations, protocolViolations, denials } = account.journal;

  expect({ code, confirmed: confirmed.length }).toEqual({ code: 0, confirmed: 13 });
  expect(output).toMatch(
    /^This run is simulated[^]*45 to 90 minutes[^]*shared: creating[^]*sweep on \S+-control exited with 0/,
  );
  expect(report).toMatch(/^\| control \| 4 min \d+ s \| not seen \| 45 min \d+ s \| 15 min/m);
  expect(report).toMatch(/^\| provider \| \w+ \| SUCCESS \| clear \| 1 \|/m);
  expect(report).toMatch(/^\| blocked \| DELETE_FAILED \| 0 min \d+ s \|$/m);
  expect(report).toContain('The events reported AWS::CloudFormation::CustomResource');
  expect(report).not.toMatch(/111122223333|arn:|-0e5/);
  expect([...called].filter((action) => !allowed.some((pattern) => pattern.test(action)))).toEqual([]);
  expect([...safetyViolations, ...protocolViolations, ...listRemaining(simulated)]).toEqual([]);
  // The cases `doctor` and `net` cause these denials on purpose.
  expect(denials.map((denial) => denial.split(' ')[0]).sort()).toEqual([
    'cloudformation:ListStacks',
    'ec2:DeleteNetworkInterface',
    'ec2:DetachNetworkInterface',
  ]);
}, 300_000);

test("the run's safety net does not read an unrelated stack in DELETE_FAILED", async () => {
  const simulated = await start();
  const { simulation } = simulated;
  await simulation.deployTemplate('theirs', createSource({ Resources: { ...NETWORK, Worker: WORKER } }));
  const { orphanedInterfaces } = await simulation.destroy('theirs');
  const safetyNetActions = [];
  simulation.faults.api = (call, proceed) => {
    if (call.session) safetyNetActions.push(call.action);
    return proceed();
  };
  const { code, confirmed, report } = await runCases(simulated, ['net']);

  expect([code, safetyNetActions]).toEqual([0, ['cloudformation:ListStacks']]);
  expect(confirmed).toContain('inline-code');
  expect(report).not.toContain('theirs');
  expect(listRemaining(simulated)).toEqual(['theirs', expect.stringMatching(/^vpc-/), orphanedInterfaces[0]]);
  expect(simulation.account.roles.managedPolicies.size).toBe(0);
});

test.each(['shared: creating', 'neighbor: creating', 'blocked: deleting'])(
  'a run that is interrupted at "%s" deletes its resources',
  async (moment) => {
    const simulated = await start();
    const { code, report } = await runCases(simulated, ['blocked'], {
      onLine: (line, interrupt) => line.endsWith(moment) && interrupt(),
    });

    expect(code).toBe(1);
    expect(report).toContain('It was interrupted');
    expect(listRemaining(simulated)).toEqual([]);
  },
);

test('a run reports the stacks that it cannot delete, and --clean deletes them but no unrelated stack', async () => {
  const simulated = await start();
  const { simulation, accountId } = simulated;
  await simulation.deployTemplate('eni-acceptance-0a1b2c3d-untagged', createSource({ Resources: NETWORK }));
  const tagged = await simulation.deployTemplate('only-tagged', createSource({ Resources: NETWORK }));
  tagged.tags = [{ Key: 'eni-janitor-acceptance', Value: '0a1b2c3d' }];
  const externalResources = listRemaining(simulated);
  simulation.faults.api = (call, proceed) => {
    if (call.name === 'DeleteStack') throw createAccessDeniedError(call.action);
    return proceed();
  };
  const { code, output } = await runCases(simulated, ['express']);
  simulation.faults.api = undefined;
  const clean = (runId?) =>
    simulated.run((aws) => finishCleanup(withQuickSweep(aws, simulated), { accountId, print() {} }, runId));

  expect(code).toBe(1);
  expect(output).toMatch(/Left in the account: \S+-express \(.*DeleteStack[^]*-shared[^]*--clean [0-9a-f]{8}\n/);
  await clean('ffffffff');
  expect(listRemaining(simulated)).toContainEqual(expect.stringMatching(/-express$/));
  expect(await clean()).toBe(0);
  expect(listRemaining(simulated)).toEqual(externalResources);
});

test('the cleanup deletes a security group that an update abandoned', async () => {
  const simulated = await start();
  simulated.simulation.faults.api = (call, proceed) => {
    if (call.session && call.name === 'DeleteNetworkInterface') throw createAccessDeniedError(call.action);
    return proceed();
  };
  const { code, report } = await runCases(simulated, ['update']);

  expect(report).toContain('The update cleanup failed to delete Group');
  expect(listRemaining(simulated)).toEqual([]);
  expect(code).toBe(3);
});

test.each([
  'Could not resolve credentials using profile: [acme-prod] in configuration/credentials file(s).',
  'Profile acme-prod could not be found in shared credentials file.',
  'Command failed: vault exec acme-prod\nNo session for acme-prod',
])('redact removes the profile name from "%s"', (error) => {
  expect(redact(error)).not.toContain('acme');
});

test('redact removes ARNs, account IDs, resource IDs and encoded messages', () => {
  const error = `User: arn:aws:sts::444455556666:assumed-role/Admin/ann@example.com of 444455556666 may not use vpc-0a1b2c3d: ${'QUJD'.repeat(40)}`;

  expect(redact(error)).toBe('User: ARN of ACCOUNT may not use vpc-ID: ENCODED');
});

test('the report warns that a custom endpoint may not be AWS', async () => {
  const summary = { version: '1', durationMs: 0, evidence: createEmptyEvidence(), remaining: [] };

  expect(formatReport({ ...(await connectToAws()), ...summary })).toContain('which may not be AWS');
});

const COMMAND = ['scripts/acceptance/index.ts'];
const ROOT = join(__dirname, '../..');

test('a run deletes its resources after SIGHUP', async () => {
  const report = join(directory, 'report.md');
  const args = [...COMMAND, '--simulate', '--only', 'express', '--report', report];
  const child = spawn(process.execPath, args, { cwd: ROOT });
  // Leaving the loop closes the pipe, so that each later line fails to be written.
  for await (const text of child.stdout) if (String(text).includes('express: creating')) break;
  child.kill('SIGHUP');

  expect(await once(child, 'exit')).toEqual([1, null]);
  expect(readFileSync(report, 'utf8')).toMatch(/It was interrupted\.\s+Nothing is left in the account/);
});

describe('the command, with a loopback endpoint', () => {
  async function runCli(...args) {
    const simulation = await startSimulation({ realTime: true });
    const options = { cwd: ROOT, env: simulation.environment };
    return new Promise((resolve) => {
      const child = execFile(process.execPath, [...COMMAND, ...args], options, (_error, stdout, stderr) =>
        resolve({
          code: child.exitCode,
          output: stdout + stderr,
          calls: Object.keys(simulation.account.journal.calls),
        }),
      );
    });
  }

  test.each([
    [[], 'Pass --account', []],
    [['--account', '444455556666'], 'are for account 111122223333, not 444455556666', ['sts:GetCallerIdentity']],
  ])('exits 2 and creates nothing with the arguments %j', async (args, message, calls) => {
    expect(await runCli(...args)).toEqual({ code: 2, output: expect.stringContaining(message), calls });
  });
});
