// Measures the safety net on stacks with no janitor: duration and API calls in simulated time, memory in real time.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DRY_RUN_VARIABLE, SAFETY_NET_MINUTES } from '../../core/contract.ts';
import { MINUTE, SECOND } from '../../testing/account/clock.ts';
import type { Simulation } from '../../testing/simulation.ts';
import { loadStacks } from '../../testing/sources/stacks.ts';
import { createExampleApp } from './fixtures.ts';
import {
  estimateCostDollars,
  sumInvocationsSince,
  countCalls,
  resetCallCounts,
  withSimulation,
  measureNode,
} from './measure.ts';
import { compileChild, getDistPath, assertSucceeded, withTempDirectory } from './programs.ts';
import { HEAP_FLAGS } from './handler.ts';
import { formatTable, formatInteger } from './report.ts';

const VERSIONS = 5000;
const RUNS_PER_MONTH = (30 * 24 * 60) / SAFETY_NET_MINUTES;
const LARGE_TEMPLATES = { count: 350, bytes: 315_000, resourceCount: 60 };
const RETRY_COUNT = 300;
const lambda = { waitsForEniDeletion: true };

/** Returns a function that deletes all of the stacks concurrently. */
async function deployPreviews(simulation: Simulation, count: number): Promise<() => Promise<unknown>> {
  const [preview] = loadStacks(createExampleApp().app);
  const names = Array.from({ length: count }, (_, index) => `pr-${index}`);
  for (const name of names) await simulation.deployTemplate(name, preview?.template ?? '', preview?.parameters);
  for (let version = 1; version <= VERSIONS; version += 1) {
    simulation.account.functions.put({ FunctionName: 'elsewhere', Version: String(version) });
  }
  return () => Promise.all(names.map((name) => simulation.getStack(name).destroy()));
}

function simulateDeletions(count: number): Promise<(string | number)[]> {
  return withSimulation({ lambda }, async (simulation) => {
    const { journal, clock, stacks } = simulation.account;
    const destroy = await deployPreviews(simulation, count);
    await simulation.deployTemplate('net', getDistPath('templates/safety-net.yaml'));
    // The deletions begin half-way between two runs.
    await simulation.wait((SAFETY_NET_MINUTES * MINUTE) / 2);
    resetCallCounts(journal);
    const start = clock.now;
    await clock.run(destroy());
    const elapsedMs = clock.now - start;
    await simulation.wait(MINUTE);
    if (journal.safetyViolations.length > 0) throw new Error(journal.safetyViolations.join('\n'));
    const deleted = stacks.filter(({ status }) => status === 'DELETE_COMPLETE').length;
    const { count: runs, seconds } = sumInvocationsSince(start, journal);
    return [
      `${count} previews among ${formatInteger(VERSIONS)} versions`,
      `${deleted} deleted after ${formatInteger(elapsedMs / SECOND)} s`,
      `${formatInteger(seconds)} s in ${runs}`,
      formatInteger(countCalls(journal)),
      countCalls(journal, /^lambda:ListFunctions$/),
    ];
  });
}

interface RunMeasurement {
  readonly seconds: number;
  readonly megabytes: number;
  readonly calls: number;
}

/** Runs the safety net once in a child process, and throws unless it deletes `orphanCount` ENIs. */
async function runOnce(simulation: Simulation, orphanCount: number, directory: string): Promise<RunMeasurement> {
  const { journal } = simulation.account;
  const host = [...HEAP_FLAGS, compileChild('handler-host', directory), getDistPath('safety-net/index.js'), '{}'];
  const startedAt = performance.now();
  const measured = await measureNode(host, { ...simulation.environment, [DRY_RUN_VARIABLE]: 'false' });
  assertSucceeded(measured);
  // A run that stopped early would understate its memory use.
  if (journal.deletions.length !== orphanCount)
    throw new Error(`The safety net left orphans:\n${measured.stdout.slice(-2000)}`);
  return {
    seconds: (performance.now() - startedAt) / SECOND,
    megabytes: measured.peakMegabytes,
    calls: countCalls(journal),
  };
}

/** One run during `count` stack deletions whose ENIs Lambda has just detached. */
function measureRun(count: number, directory: string): Promise<RunMeasurement> {
  return withSimulation({ realTime: true, lambda: { ...lambda, eniReleaseDelayMs: SECOND } }, async (simulation) => {
    const { journal, assumptions } = simulation.account;
    const destroy = await deployPreviews(simulation, count);
    destroy().catch((error: Error) => journal.protocolViolations.push(error.message));
    // Until then, ListStacks returns the previous statuses.
    await sleep(assumptions.statusLagMs + 5 * SECOND);
    resetCallCounts(journal);
    return runOnce(simulation, 2 * count, directory);
  });
}

/** One subnet, padded to about `bytes` with `resourceCount` resources that have nested properties. */
function writeTemplate(directory: string, resourceCount = 0, bytes = 0): string {
  const buildStatement = (_: unknown, index: number): object => ({
    Effect: 'Allow',
    Action: ['sqs:SendMessage'],
    Resource: { 'Fn::Sub': `arn:\${AWS::Partition}:sqs:\${AWS::Region}:\${AWS::AccountId}:queue-${index}` },
  });
  const length = Math.ceil(bytes / (resourceCount || 1) / JSON.stringify(buildStatement(0, 10)).length);
  const Properties = { PolicyDocument: { Statement: Array.from({ length }, buildStatement) } };
  const Resources: Record<string, object> = {
    Subnet: { Type: 'AWS::EC2::Subnet', Properties: { VpcId: { Ref: 'VpcId' }, CidrBlock: '10.0.0.0/24' } },
  };
  for (let index = 0; index < resourceCount; index++) {
    Resources[`Policy${index}`] = { Type: 'AWS::SQS::QueuePolicy', Properties };
  }
  const file = join(directory, `template-${resourceCount}.json`);
  writeFileSync(file, JSON.stringify({ Parameters: { VpcId: { Type: 'String' } }, Resources }));
  return file;
}

/** Leaves `count` stacks in DELETE_FAILED, each blocked by one orphaned ENI. */
async function addFailedStacks(simulation: Simulation, template: string, count: number): Promise<void> {
  const { network, hyperplane, clock, journal, assumptions } = simulation.account;
  const names = Array.from({ length: count }, (_, index) => `pr-${index}`);
  for (const name of names) await simulation.deployTemplate(name, template, { VpcId: network.addVpc().VpcId });
  for (const subnetId of simulation.getPhysicalIds('AWS::EC2::Subnet')) hyperplane.addOrphan({ subnetId });
  await clock.run(Promise.all(names.map((name) => simulation.getStack(name).destroy())));
  await simulation.wait(assumptions.statusLagMs + SECOND);
  resetCallCounts(journal);
}

/** Returns the peak memory of one run that reads and cleans up many stacks with large templates. */
function measureLargeTemplates(directory: string): Promise<number> {
  const { count, resourceCount, bytes } = LARGE_TEMPLATES;
  return withSimulation({ realTime: true }, async (simulation) => {
    await addFailedStacks(simulation, writeTemplate(directory, resourceCount, bytes), count);
    return (await runOnce(simulation, count, directory)).megabytes;
  });
}

/** Returns the seconds from the start of `sweep` to its first and last DeleteStack calls, for stacks that nothing blocks. */
function measureRetries(directory: string): Promise<{ first: number; last: number }> {
  return withSimulation({ realTime: true }, async (simulation) => {
    const { network, stacks } = simulation.account;
    await addFailedStacks(simulation, writeTemplate(directory), RETRY_COUNT);
    network.removeEnis([...network.enis.values()]);
    const startedAt = performance.now();
    const callSeconds: number[] = [];
    simulation.faults.api = ({ name }, proceed) => {
      if (name === 'DeleteStack') callSeconds.push((performance.now() - startedAt) / SECOND);
      return proceed();
    };
    const args = ['sweep', '--stacks', 'pr-*', '--retry-delete', '--yes'];
    assertSucceeded(await measureNode([getDistPath('cli/eni-janitor.js'), ...args], simulation.environment));
    const deletedCount = stacks.filter(({ status }) => status === 'DELETE_COMPLETE').length;
    if (deletedCount !== RETRY_COUNT) throw new Error(`sweep deleted ${deletedCount} of ${RETRY_COUNT} stacks.`);
    return { first: Math.min(...callSeconds), last: Math.max(...callSeconds) };
  });
}

export function runSafetyNetBenchmark(): Promise<string> {
  return withTempDirectory(async (directory) => {
    const deletionRows = [await simulateDeletions(30), await simulateDeletions(300)];
    const [idle, busy] = [await measureRun(0, directory), await measureRun(300, directory)];
    const largeMegabytes = await measureLargeTemplates(directory);
    const retries = await measureRetries(directory);
    const month = estimateCostDollars(RUNS_PER_MONTH * idle.seconds, RUNS_PER_MONTH);
    const runs = [
      ['Peak memory, 300 previews', `${formatInteger(busy.megabytes)} MB`],
      [
        `Peak memory, ${LARGE_TEMPLATES.count} failed stacks with templates of ${LARGE_TEMPLATES.bytes / 1000} KB`,
        `${formatInteger(largeMegabytes)} MB`,
      ],
      [
        `\`sweep --stacks --retry-delete\`, first and last of ${RETRY_COUNT} DeleteStack calls`,
        `after ${formatInteger(retries.first)} s and ${formatInteger(retries.last)} s`,
      ],
      ['An idle run, with a cold start', `${idle.seconds.toFixed(2)} s and ${idle.calls} call`],
      [`An idle month of ${formatInteger(RUNS_PER_MONTH)} such runs, estimated`, `$${month.toFixed(2)}`],
    ];
    const headings = ['Stacks', 'Result', 'Time in invocations', 'API calls', 'ListFunctions calls'];
    return `${formatTable(headings, deletionRows)}\n\n${formatTable(['The safety net', 'Measured'], runs)}`;
  });
}
