// `npm run bench [-- NAME,...]` prints the tables of docs/performance.md.
import { cpus, loadavg, totalmem, type } from 'node:os';
import { runCheckBenchmark } from './check.ts';
import { runCommandsBenchmark, runScanBenchmark, runWatchBenchmark } from './commands.ts';
import { runHandlerBenchmark } from './handler.ts';
import { runProtectBenchmark } from './protect.ts';
import { runComparisonBenchmark } from './comparison/index.ts';
import { runSafetyNetBenchmark } from './safety-net.ts';
import { runSynthBenchmark } from './synth.ts';
import { runStackDeletionBenchmark } from './stack-deletion.ts';

const BENCHMARKS = new Map([
  ['check', runCheckBenchmark],
  ['commands', runCommandsBenchmark],
  ['scan', runScanBenchmark],
  ['watch', runWatchBenchmark],
  ['handler', runHandlerBenchmark],
  ['protect', runProtectBenchmark],
  ['synth', runSynthBenchmark],
  ['stack-deletion', runStackDeletionBenchmark],
  ['comparison', runComparisonBenchmark],
  ['safety-net', runSafetyNetBenchmark],
]);

async function main(names: string[]): Promise<void> {
  const selected = [...BENCHMARKS].filter(([name]) => names.includes(name));
  if (selected.length < new Set(names).size)
    throw new Error(`The benchmarks are ${[...BENCHMARKS.keys()].join(', ')}.`);
  const hardware = `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB`;
  console.log(`Against a simulator, not AWS. ${hardware}, ${type()}, Node ${process.versions.node}.`);
  for (const [name, measure] of selected) {
    console.log(`\n## ${name} (load average ${loadavg()[0]?.toFixed(1)} at the start)\n`);
    console.log(await measure());
  }
}

// The CDK's own validator adds seconds to each synthesis.
process.env.CDK_VALIDATION = 'false';
// The exit handlers kill the child processes that are still running.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

main(process.argv[2]?.split(',') ?? [...BENCHMARKS.keys()]).catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});
