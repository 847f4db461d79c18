// Measures the handler's bundle in a child process: size, cold start and memory.
import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Duration } from 'aws-cdk-lib';
import type { Simulation } from '../../testing/simulation.ts';
import { addJanitor, createExampleApp, addBulkEnis, SIZES } from './fixtures.ts';
import { compileChild, getDistPath, assertSucceeded, withTempDirectory } from './programs.ts';
import { withSimulation, measureNode, getMedian, runRepeatedly } from './measure.ts';
import { formatTable, formatInteger } from './report.ts';

/** The flags that Lambda's bootstrap script passes at 512 MB: a tenth of the memory is split between two semi-spaces. */
export const HEAP_FLAGS = ['--max-semi-space-size=25', '--max-old-space-size=461'];
const LOG_THE_EVENT = 'exports.handler = async (event) => console.log(JSON.stringify(event));';

/** Starts a stack deletion in real time, and returns the janitor's pending Delete request. */
async function interceptDelete(simulation: Simulation, size: number): Promise<string> {
  const { account } = simulation;
  const { app, stack } = createExampleApp();
  addJanitor(stack, { groupGuards: false, patience: Duration.minutes(1) });
  // The function's ENIs would drain for minutes of real time.
  stack.node.tryRemoveChild('Worker');
  await simulation.deploy(app);
  for (const fn of account.functions.listAll()) account.functions.put({ ...fn, code: { source: LOG_THE_EVENT } });
  const [subnetId = ''] = simulation.getPhysicalIds('AWS::EC2::Subnet', /Private/);
  addBulkEnis(account, subnetId, size);

  simulation
    .getStack(stack.stackName)
    .destroy()
    .catch((error: Error) => account.journal.protocolViolations.push(error.message));
  for (let tries = 0; tries < 300; tries += 1) {
    const request = account.journal.logs.find(({ line }) => line.includes('ResponseURL'));
    if (request) return request.line;
    await sleep(100);
  }
  throw new Error('The janitor received no Delete request.');
}

function measureDeleteRequest(size: number, host: string[]): Promise<string[]> {
  return withSimulation({ realTime: true }, async (simulation) => {
    const request = await interceptDelete(simulation, size);
    const measured = await measureNode([...host, request], simulation.environment);
    assertSucceeded(measured);
    const { responses, deletions, calls } = simulation.account.journal;
    const response = responses.find(({ requestType }) => requestType === 'Delete');
    // A handler that stopped early would understate its memory use.
    if (response?.status !== 'FAILED')
      throw new Error(`The janitor named no blockers:\n${measured.stdout.slice(-2000)}`);
    const counts = `${deletions.length} deleted, ${calls['ec2:DescribeNetworkInterfaces']} pages of ENIs read`;
    return [
      `Peak memory, ${formatInteger(size)} ENIs and versions`,
      `${formatInteger(measured.peakMegabytes)} MB (${counts})`,
    ];
  });
}

export function runHandlerBenchmark(): Promise<string> {
  return withTempDirectory(async (directory) => {
    const bundle = getDistPath('handler/index.js');
    const host = [...HEAP_FLAGS, compileChild('handler-host', directory), bundle];
    const starts = await runRepeatedly(9, () => measureNode(host));
    const formatFileSize = (path: string): string => `${(statSync(path).size / 2 ** 20).toFixed(2)} MB`;
    const rows = [
      [
        'Our code, and the libraries',
        `${formatFileSize(bundle)} and ${formatFileSize(getDistPath('handler/libraries.js'))}`,
      ],
      ['Both, zipped', formatFileSize(getDistPath('templates/handler.zip'))],
      [
        'Cold start, until the bundle has loaded',
        `${formatInteger(getMedian(starts.map((start) => Number(assertSucceeded(start).stdout))))} ms`,
      ],
      ['CPU time of that process', `${formatInteger(getMedian(starts.map((start) => start.cpuSeconds * 1000)))} ms`],
      ['Memory once loaded', `${formatInteger(getMedian(starts.map((start) => start.peakMegabytes)))} MB`],
      ...(await Promise.all(SIZES.map((size) => measureDeleteRequest(size, host)))),
    ];
    return formatTable([`Handler on Node ${process.versions.node}`, 'Measured'], rows);
  });
}
