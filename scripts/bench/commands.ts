// Measures the built `explain`, `scan` and `explain --watch`.
import { createRestJsonProtocol } from '../../testing/api/protocols/json.ts';
import type { Service } from '../../testing/api/service.ts';
import { addBulkEnis, SIZES, addStacks } from './fixtures.ts';
import {
  countCalls,
  withSimulation,
  measureNode,
  getMedian,
  runRepeatedly,
  formatUsage,
  USAGE_HEADINGS,
} from './measure.ts';
import { compileChild, getDistPath, runProgram, withTempDirectory } from './programs.ts';
import { formatTable, formatInteger } from './report.ts';

const RUN_COUNT = 3;
const STUCK_STACKS = 300;
const VERSIONS_PER_PAGE = 50;
const WATCH_SECONDS = 3600;
const SIMULATED_CALL_MS = 200;
const EXIT_MANUAL_ACTION = 3;

const NO_ALIASES_OR_SOURCES: Service = {
  name: 'lambda',
  protocol: createRestJsonProtocol({
    ListAliases: 'GET /2015-03-31/functions/{FunctionName}/aliases',
    ListEventSourceMappings: 'GET /2015-03-31/event-source-mappings',
  }),
  actions: { ListAliases: () => ({ Aliases: [] }), ListEventSourceMappings: () => ({ EventSourceMappings: [] }) },
};

async function measureCli(
  args: string[],
  exitCode: number,
  env?: Record<string, string>,
  expectedOutput = /./,
): Promise<string[]> {
  const runs = await runRepeatedly(RUN_COUNT, () => measureNode([getDistPath('cli/eni-janitor.js'), ...args], env));
  const unexpected = runs.find(
    ({ code, stdout, stderr }) => code !== exitCode || !expectedOutput.test(stderr + stdout),
  );
  if (unexpected)
    throw new Error(
      `${args[0]} exited with ${unexpected.code}, and should print ${expectedOutput}:\n${unexpected.stdout}${unexpected.stderr}`,
    );
  return [...formatUsage(runs), formatInteger(getMedian(runs.map((run) => run.stdout.trimEnd().split('\n').length)))];
}

function measureExplain(size: number, versions: number): Promise<string[]> {
  return withSimulation({ realTime: true }, async ({ account, api, environment }) => {
    const { SubnetId } = account.network.addSubnet(account.network.addVpc().VpcId);
    addBulkEnis(account, SubnetId, size);
    // The ENIs of these versions stay attached for longer than the measurement takes.
    for (const { FunctionArn } of account.functions.listAll().slice(versions))
      account.functions.removeVersion(FunctionArn);
    api.add(NO_ALIASES_OR_SOURCES);
    const figures = await measureCli(['explain', '--subnet', SubnetId], EXIT_MANUAL_ACTION, environment);
    const title = `\`explain\`, ${formatInteger(size)} ENIs, ${formatInteger(versions)} versions`;
    return [title, ...figures, formatInteger(countCalls(account.journal) / RUN_COUNT)];
  });
}

/** `size` includes the ENIs of the stuck stacks. */
function measureScan(stacks: number, stuck: number, size: number, versions: number): Promise<string[]> {
  return withSimulation({ realTime: true }, async ({ account, api, environment }) => {
    const { network, functions, journal } = account;
    const { SubnetId, VpcId } = network.addSubnet(network.addVpc().VpcId);
    addBulkEnis(account, SubnetId, size);
    for (const { FunctionArn } of functions.listAll().slice(versions)) functions.removeVersion(FunctionArn);
    const bulkEnis = [...network.enis.values()];
    addStacks(account, VpcId, stacks, stuck);
    network.removeEnis(bulkEnis.slice(size - network.enis.size));
    api.add(NO_ALIASES_OR_SOURCES);
    const allExplained = new RegExp(`^(?![^]*Not checked)Scanning: [^]* ${stuck} stuck stacks`);
    const figures = await measureCli(['scan'], EXIT_MANUAL_ACTION, environment, allExplained);
    const pages = countCalls(journal, /ListFunctions/) / RUN_COUNT;
    if (pages > Math.ceil(versions / VERSIONS_PER_PAGE))
      throw new Error(`scan read ${pages} pages: it listed functions more than once.`);
    const title = `\`scan\`, ${formatInteger(stacks)} stacks, ${formatInteger(stuck)} stuck, ${formatInteger(network.enis.size)} ENIs, ${formatInteger(versions)} versions`;
    return [title, ...figures, formatInteger(countCalls(journal) / RUN_COUNT)];
  });
}

/** Counts the API calls in one hour of virtual time, during which the deletion never ends. */
function measureWatch(size: number): Promise<string[]> {
  return withSimulation({}, async ({ account, api, environment, faults }) => {
    const { network, stacks, clock, journal } = account;
    addStacks(account, network.addVpc().VpcId, 1, 1);
    const [stack] = stacks;
    const subnet = stack?.resources.get('Subnet');
    if (!stack || !subnet) throw new Error('The fixture has no stack with a subnet.');
    Object.assign(stack, { status: 'DELETE_IN_PROGRESS' });
    Object.assign(subnet, { ResourceStatus: 'DELETE_IN_PROGRESS' });
    addBulkEnis(account, subnet.PhysicalResourceId ?? '', size);
    api.add(NO_ALIASES_OR_SOURCES);
    // The simulator's rate limits follow its own clock, which must advance for them to refill.
    faults.api = (_, respond) => {
      clock.advance(SIMULATED_CALL_MS);
      return respond();
    };
    const env = { ...environment, CLOCK_START_MS: String(clock.now), CLOCK_LIMIT_MS: String(WATCH_SECONDS * 1000) };
    const { code, stderr } = await withTempDirectory((directory) => {
      const preload = ['--require', compileChild('virtual-clock', directory)];
      return runProgram(
        process.execPath,
        [...preload, getDistPath('cli/eni-janitor.js'), 'explain', stack.name, '--watch'],
        { env },
      );
    });
    if (code !== 0 || !stderr.includes('is blocked by'))
      throw new Error(`explain --watch exited with ${code}:\n${stderr}`);
    const callCount = countCalls(journal);
    return [
      `${formatInteger(size)} ENIs, ${formatInteger(size)} versions`,
      formatInteger(callCount),
      (callCount / WATCH_SECONDS).toFixed(2),
      formatInteger(stderr.trimEnd().split('\n').length),
    ];
  });
}

export async function runWatchBenchmark(): Promise<string> {
  const rows: string[][] = [];
  for (const size of [0, ...SIZES]) rows.push(await measureWatch(size));
  return formatTable(['One hour of `explain --watch`', 'API calls', 'Calls per second', 'Lines printed'], rows);
}

const HEADER = ['Command', ...USAGE_HEADINGS, 'Lines printed', 'API calls'];

export const runScanBenchmark = async (): Promise<string> =>
  formatTable(HEADER, [await measureScan(SIZES[0], STUCK_STACKS, SIZES[1], SIZES[0])]);

export async function runCommandsBenchmark(): Promise<string> {
  const [typical, large] = SIZES;
  const rows = [
    await measureExplain(typical, typical),
    await measureExplain(large, typical),
    await measureExplain(large, large),
    ['`--help`', ...(await measureCli(['--help'], 0)), '-'],
  ];
  return formatTable(HEADER, rows);
}
