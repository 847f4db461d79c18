// Measures the synthesis time that `EniJanitor.protect(app)` adds to a large app.
import { compileChild, ROOT, assertSucceeded, withTempDirectory } from './programs.ts';
import { getMedian, measureNode, runRepeatedly } from './measure.ts';
import type { MeasuredProcess } from './measure.ts';
import { formatSeconds, formatTable } from './report.ts';

const RUN_COUNT = 5;

const SETTINGS: Record<string, Record<string, string>> = {
  "the CDK's defaults": {},
  "the CDK's validator off": { CDK_VALIDATION: 'false' },
};

async function compareSynthTimes(app: string, env: Record<string, string>): Promise<string[]> {
  const synthesize = (...args: string[]): Promise<MeasuredProcess> =>
    withTempDirectory(async (outdir) => assertSucceeded(await measureNode([app, ROOT, outdir, ...args], env)));
  // The runs alternate, so that a change in the machine's load affects both.
  const pairs = await runRepeatedly(RUN_COUNT, async () => ({
    without: await synthesize(),
    protected: await synthesize('protect'),
  }));
  const [without = NaN, withProtect = NaN] = (['without', 'protected'] as const).map((name) =>
    getMedian(pairs.map((pair) => pair[name].cpuSeconds)),
  );
  const resources = `${pairs[0]?.without.stdout.trim()} → ${pairs[0]?.protected.stdout.trim()}`;
  return [
    resources,
    formatSeconds(without),
    formatSeconds(withProtect),
    `${Math.round((withProtect / without - 1) * 100)}%`,
  ];
}

export function runSynthBenchmark(): Promise<string> {
  return withTempDirectory(async (directory) => {
    const app = compileChild('large-app', directory);
    const rows: string[][] = [];
    for (const [name, env] of Object.entries(SETTINGS)) rows.push([name, ...(await compareSynthTimes(app, env))]);
    const headings = [
      `20 stacks, 200 functions: CPU time of the whole process, median of ${RUN_COUNT}`,
      'Resources',
      'Without',
      'With protect',
      'Slower by',
    ];
    return formatTable(headings, rows);
  });
}
