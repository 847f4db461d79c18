// Runs one tool on one case in a new account. Results come from the simulator's journal, not from the tool's output.
import { SECOND } from '../../../testing/account/clock.ts';
import { countCalls, resetCallCounts, withSimulation } from '../measure.ts';
import { withTempDirectory } from '../programs.ts';
import { LIVE_FUNCTION } from './cases.ts';
import type { Case } from './cases.ts';
import type { Tool, BenchmarkFixture } from './tools.ts';

const TIMEOUT_SECONDS = 270;
/** After this time, a tool has finished or is mostly idle. */
const STARTUP_MS = 5 * SECOND;

export interface BenchmarkRun {
  readonly orphans: number;
  readonly cleared: number;
  /** From when the orphans became deletable until the last was deleted. Undefined if any remains. */
  readonly delaySeconds?: number;
  readonly eniCalls: number;
  readonly allCalls: number;
  readonly mutationsOnLiveEni: number;
  readonly namedOwner: boolean;
  readonly timedOut: boolean;
}

export interface Entry {
  readonly benchmarkCase: Case;
  readonly tool: Tool;
  readonly result: BenchmarkRun;
}

async function measureTool(
  tool: Tool,
  { arrange, eniReleaseDelayMs }: Case,
  fixture: BenchmarkFixture,
  onStarted: () => void,
): Promise<BenchmarkRun> {
  const { account, faults } = fixture.simulation;
  const { network, clock, journal } = account;
  const start = await tool.prepare(fixture);
  const [subnetId = ''] = network.subnets.keys();
  const orphans = arrange(account, { subnetId, groupIds: [fixture.securityGroupId] });
  const stop = new AbortController();
  let firstListedAt: number | undefined;
  let timedOut = false;

  function startClock(): void {
    firstListedAt = clock.now;
    clock.scheduleTimer(STARTUP_MS, onStarted);
    if (eniReleaseDelayMs) clock.scheduleTimer(eniReleaseDelayMs, () => orphans.forEach((eni) => network.release(eni)));
    clock.scheduleTimer(TIMEOUT_SECONDS * SECOND, () => {
      timedOut = true;
      stop.abort();
    });
  }

  resetCallCounts(journal);
  faults.api = (call, respond) => {
    if (call.name === 'DescribeNetworkInterfaces' && firstListedAt === undefined) startClock();
    const reply = respond();
    if (tool.runsUntilStopped && network.enis.size === 0) clock.scheduleTimer(SECOND, () => stop.abort());
    return reply;
  };
  const { stdout, stderr } = await start(subnetId, stop.signal);
  if (firstListedAt === undefined) throw new Error(`${tool.name} listed no ENIs:\n${stdout}${stderr}`);

  const cleared = orphans.filter((eni) => !network.enis.has(eni.NetworkInterfaceId)).length;
  const lastDeletedAt = Math.max(...journal.deletions.map(({ at }) => at));
  const deletableAt = Math.max(firstListedAt, ...orphans.map((eni) => eni.deletableAt));
  return {
    orphans: orphans.length,
    cleared,
    delaySeconds: cleared === orphans.length ? (lastDeletedAt - deletableAt) / SECOND : undefined,
    eniCalls: countCalls(journal, /NetworkInterface/),
    allCalls: countCalls(journal),
    mutationsOnLiveEni: journal.safetyViolations.length,
    namedOwner: (stdout + stderr).includes(LIVE_FUNCTION),
    timedOut,
  };
}

/** Calls `onStarted` when the CPU-bound startup of the tool is over. */
export function runBenchmark(tool: Tool, benchmarkCase: Case, onStarted: () => void): Promise<BenchmarkRun> {
  return withTempDirectory((directory) =>
    withSimulation({ realTime: true }, (simulation) => {
      const { network } = simulation.account;
      const vpcId = network.addVpc().VpcId;
      const securityGroupId = network.addGroup(vpcId, { live: false }).GroupId;
      return measureTool(tool, benchmarkCase, { simulation, vpcId, securityGroupId, directory }, onStarted);
    }),
  );
}
