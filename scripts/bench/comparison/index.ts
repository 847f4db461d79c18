// Runs our CLI and comparable tools on the same cases, in real time.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { NotInstalledError, ROOT } from '../programs.ts';
import { formatSeconds, formatTable, formatInteger } from '../report.ts';
import { CASES } from './cases.ts';
import { drawChart } from './chart.ts';
import { runBenchmark } from './run.ts';
import type { Entry } from './run.ts';
import { SWEEP_STACK, TOOLS } from './tools.ts';
import type { Tool } from './tools.ts';

const CHART = 'docs/performance.svg';

async function findInstalledTools(notes: string[]): Promise<Tool[]> {
  const installed: Tool[] = [];
  for (const tool of TOOLS) {
    try {
      notes.push(`${tool.name}: ${await tool.getVersion()}`);
      installed.push(tool);
    } catch (error) {
      if (!(error instanceof NotInstalledError)) throw error;
      notes.push(`${tool.name}: not run. ${error.message}`);
    }
  }
  return installed;
}

/** Runs start sequentially, so that their CPU-bound startups do not overlap, and then continue concurrently. */
async function runBenchmarks(tools: Tool[]): Promise<Entry[]> {
  const entries: Promise<Entry>[] = [];
  // The peers start first, because their runs are the longest.
  for (const tool of tools.toReversed()) {
    for (const benchmarkCase of CASES) {
      console.error(`Starting ${tool.name} on ${benchmarkCase.title}`);
      await new Promise<unknown>((resolve, reject) => {
        const running = runBenchmark(tool, benchmarkCase, () => resolve(undefined));
        entries.push(running.then((result) => ({ tool, benchmarkCase, result })));
        entries.at(-1)?.then(resolve, reject);
      });
    }
  }
  const all = (await Promise.all(entries)).toReversed();
  return CASES.flatMap((benchmarkCase) => all.filter((entry) => entry.benchmarkCase === benchmarkCase));
}

function formatRemarks({ tool, benchmarkCase: { targetSeconds }, result }: Entry): string {
  const { namedOwner, timedOut, delaySeconds = Infinity } = result;
  const target =
    tool === SWEEP_STACK &&
    targetSeconds &&
    `${delaySeconds <= targetSeconds ? 'meets' : 'MISSES'} the target of ${targetSeconds} s`;
  return [target, namedOwner && 'names the owner', timedOut && 'timed out'].filter(Boolean).join(', ');
}

export async function runComparisonBenchmark(): Promise<string> {
  const notes: string[] = [];
  const tools = await findInstalledTools(notes);
  const entries = await runBenchmarks(tools);
  const isComplete = tools.length === TOOLS.length;
  if (isComplete) writeFileSync(join(ROOT, CHART), drawChart(entries));
  notes.push(isComplete ? `Drew ${CHART}.` : `Left ${CHART} as it was, since not every tool ran.`);

  const rows = entries.map(({ benchmarkCase, tool, result }) => [
    benchmarkCase.title,
    tool.name,
    `${result.cleared} of ${result.orphans}`,
    result.delaySeconds === undefined ? '-' : formatSeconds(result.delaySeconds),
    `${formatInteger(result.eniCalls)} (${formatInteger(result.allCalls)})`,
    result.mutationsOnLiveEni,
    formatRemarks({ benchmarkCase, tool, result }),
  ]);
  const headings = ['Case', 'Tool', 'Deleted', 'Delay', 'ENI calls (all)', 'Mutations of an ENI in use', 'Notes'];
  return [formatTable(headings, rows), '', ...notes].join('\n');
}
