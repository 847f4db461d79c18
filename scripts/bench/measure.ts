// Measures processes and simulations.
import type { Journal } from '../../testing/account/journal.ts';
import { Simulation } from '../../testing/simulation.ts';
import { compileChild, runProgram, withTempDirectory } from './programs.ts';
import type { ProcessResult } from './programs.ts';
import { formatInteger, formatSeconds } from './report.ts';
import { SECOND } from '../../testing/account/clock.ts';

export const getMedian = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;

export async function runRepeatedly<Result>(times: number, callback: () => Promise<Result>): Promise<Result[]> {
  const results: Result[] = [];
  while (results.length < times) results.push(await callback());
  return results;
}

export function countCalls({ calls }: Journal, actions = /./): number {
  return Object.entries(calls).reduce((sum, [action, count]) => sum + (actions.test(action) ? count : 0), 0);
}

export function resetCallCounts({ calls }: Journal): void {
  for (const action of Object.keys(calls)) delete calls[action];
}

/** Throws if the simulator received an unsupported request, which would invalidate the measurement. */
export async function withSimulation<Result>(
  options: Parameters<typeof Simulation.start>[0],
  callback: (simulation: Simulation) => Promise<Result>,
): Promise<Result> {
  const simulation = await Simulation.start(options);
  try {
    const result = await callback(simulation);
    const { protocolViolations } = simulation.account.journal;
    if (protocolViolations.length > 0) throw new Error([...new Set(protocolViolations)].join('\n'));
    return result;
  } finally {
    await simulation.close();
  }
}

export interface MeasuredProcess extends ProcessResult {
  readonly peakMegabytes: number;
  readonly cpuSeconds: number;
}

/** Runs Node in a child process, and adds its peak memory and CPU time to the result. */
export function measureNode(args: string[], env: Record<string, string> = {}): Promise<MeasuredProcess> {
  return withTempDirectory(async (directory) => {
    const probe = compileChild('report-memory', directory);
    const result = await runProgram(process.execPath, ['--require', probe, ...args], { env });
    const [kibibytes, microseconds] = result.stderr.split('\n').at(-1)?.split(' ') ?? [];
    return { ...result, peakMegabytes: Number(kibibytes) / 1024, cpuSeconds: Number(microseconds) / 1e6 };
  });
}

export const USAGE_HEADINGS = ['Time', 'CPU time', 'Peak memory'];

/** Returns the medians of `runs`, as the cells under USAGE_HEADINGS. */
export const formatUsage = (runs: readonly MeasuredProcess[]): string[] => [
  formatSeconds(getMedian(runs.map((run) => run.seconds))),
  formatSeconds(getMedian(runs.map((run) => run.cpuSeconds))),
  `${formatInteger(getMedian(runs.map((run) => run.peakMegabytes)))} MB`,
];

/** AWS's list prices for x86 in us-east-1, in dollars. */
const PRICE = { gigabyteSecond: 0.0000166667, request: 0.0000002 };
const GIGABYTES = 512 / 1024;

export const estimateCostDollars = (seconds: number, requests: number): number =>
  seconds * GIGABYTES * PRICE.gigabyteSecond + requests * PRICE.request;

export function sumInvocationsSince(start: number, journal: Journal): { count: number; seconds: number } {
  const invocations = journal.invocations.filter(({ at }) => at >= start);
  const ms = invocations.reduce((sum, { at, endedAt }) => sum + endedAt - at, 0);
  return { count: invocations.length, seconds: ms / SECOND };
}
