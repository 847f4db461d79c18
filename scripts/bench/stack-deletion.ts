// Deletes stacks in simulated time with the built handler, and draws the README's chart.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { Code, Function, Runtime } from 'aws-cdk-lib/aws-lambda';
import { PreviewStack } from '../../examples/cdk-app/preview-stack.ts';
import { MINUTE, SECOND } from '../../testing/account/clock.ts';
import type { LambdaBehavior } from '../../testing/account/hyperplane.ts';
import { startReport } from '../../testing/deletion-report.ts';
import type { DeletionResult } from '../../testing/deletion-result.ts';
import type { Simulation } from '../../testing/simulation.ts';
import { addJanitor } from './fixtures.ts';
import { estimateCostDollars, sumInvocationsSince, countCalls, resetCallCounts, withSimulation } from './measure.ts';
import { ROOT } from './programs.ts';
import { formatTable, formatInteger, formatSeconds, drawBox, COLORS, drawLabel, drawSvg } from './report.ts';

const ENI_RELEASE_DELAY_MS = 4 * MINUTE;
/** The longest acceptable time from an ENI's release to its deletion. */
const MAX_LAG_SECONDS = 13;

interface DeletionCase {
  readonly title: string;
  /** Its label in the README's chart, if it appears there. */
  readonly lane?: string;
  readonly withoutJanitor?: boolean;
  /** Per stack. */
  readonly functions?: number;
  /** The stacks are deleted concurrently. */
  readonly stacks?: number;
  /** Unrelated function versions in the same account. */
  readonly versions?: number;
  /** ENIs that are already detached when the deletion starts. */
  readonly orphans?: number;
  readonly lambda?: Partial<LambdaBehavior>;
  readonly express?: boolean;
}

const FUNCTION_DELETION_WAITS = { waitsForEniDeletion: true };
const LAMBDA_DELETES_ENIS = { ...FUNCTION_DELETION_WAITS, eniDeletionDelayMs: SECOND };

const DELETION_CASES: DeletionCase[] = [
  { title: 'The example, without the janitor', lane: 'Without the janitor', withoutJanitor: true },
  { title: 'The example', lane: 'With it' },
  { title: "The example, where the function's deletion waits", lambda: FUNCTION_DELETION_WAITS },
  { title: 'The same in Express mode', lambda: FUNCTION_DELETION_WAITS, express: true },
  { title: 'No orphans, without the janitor', lambda: LAMBDA_DELETES_ENIS, withoutJanitor: true },
  { title: 'No orphans', lambda: LAMBDA_DELETES_ENIS },
  {
    title: '30 functions whose deletions wait, among 1,000 versions',
    functions: 30,
    versions: 1000,
    lambda: FUNCTION_DELETION_WAITS,
  },
  { title: '30 previews at once, among 5,000 versions', stacks: 30, versions: 5000 },
  { title: '1,000 orphans', orphans: 1000, functions: 0 },
];

function createApp({ withoutJanitor, functions = 1, stacks = 1 }: DeletionCase): App {
  const app = new App();
  const code = Code.fromInline('exports.handler = async () => {};');
  for (let preview = 0; preview < stacks; preview += 1) {
    const stack = new PreviewStack(app, `Example${preview}`);
    if (functions === 0) stack.node.tryRemoveChild('Worker');
    for (let count = 1; count < functions; count += 1) {
      new Function(stack, `Worker${count}`, {
        vpc: stack.vpc,
        runtime: Runtime.NODEJS_24_X,
        handler: 'index.handler',
        code,
      });
    }
    if (!withoutJanitor) addJanitor(stack);
  }
  return app;
}

async function arrangeAccount(simulation: Simulation, deletionCase: DeletionCase): Promise<void> {
  const { functions, hyperplane, network, journal } = simulation.account;
  await simulation.deploy(createApp(deletionCase));
  for (let version = 1; version <= (deletionCase.versions ?? 0); version += 1) {
    functions.put({ FunctionName: 'elsewhere', Version: String(version) });
  }
  const [subnetId = ''] = simulation.getPhysicalIds('AWS::EC2::Subnet', /Private/);
  const groupIds = [network.getVpc(network.getSubnet(subnetId).VpcId).defaultGroupId];
  for (let count = 0; count < (deletionCase.orphans ?? 0); count += 1) hyperplane.addOrphan({ subnetId, groupIds });
  resetCallCounts(journal);
}

/** Returns the worst status and the longest duration of the stacks. */
async function deleteConcurrently(simulation: Simulation, { express }: DeletionCase): Promise<DeletionResult> {
  const { account } = simulation;
  const report = startReport(account);
  const stacks = account.stacks.map(({ id }) => simulation.getStack(id));
  await account.clock.run(Promise.all(stacks.map((stack) => stack.destroy({ express }))));
  return report(stacks.find(({ record }) => record.status.endsWith('FAILED'))?.record.status ?? 'DELETE_COMPLETE');
}

function createLane(title: string, { status, simulatedSeconds, timeline }: DeletionResult): Lane {
  const functionDeleted = timeline.find(({ message }) => /^DELETE_COMPLETE Worker[0-9A-F]{8}\b/.test(message));
  if (!functionDeleted) throw new Error("The example's function was not deleted.");
  return {
    title,
    status,
    releasedAt: functionDeleted.seconds + ENI_RELEASE_DELAY_MS / SECOND,
    endedAt: simulatedSeconds,
  };
}

function runDeletionCase(deletionCase: DeletionCase): Promise<{ row: (string | number)[]; result: DeletionResult }> {
  return withSimulation(
    { lambda: { eniReleaseDelayMs: ENI_RELEASE_DELAY_MS, ...deletionCase.lambda } },
    async (simulation) => {
      const { journal, clock } = simulation.account;
      await arrangeAccount(simulation, deletionCase);
      const start = clock.now;
      const result = await deleteConcurrently(simulation, deletionCase);
      if (journal.safetyViolations.length > 0) throw new Error(journal.safetyViolations.join('\n'));
      const { count, seconds } = sumInvocationsSince(start, journal);
      const lags = journal.deletions.map(({ lag }) => lag / SECOND);
      // EC2's rate limit, and not the polling interval, determines the lag of many orphans.
      if (!deletionCase.orphans && Math.max(...lags) > MAX_LAG_SECONDS)
        throw new Error(`${deletionCase.title}: the lag of ${Math.max(...lags)} s exceeds ${MAX_LAG_SECONDS} s.`);
      const row = [
        deletionCase.title,
        `${result.status} after ${formatInteger(result.simulatedSeconds)} s`,
        result.orphanedInterfaces.length,
        lags.length > 0 ? formatSeconds(Math.max(...lags)) : '-',
        countCalls(journal, /^lambda:ListFunctions$/),
        `${formatInteger(seconds)} s in ${count}`,
        `$${estimateCostDollars(seconds, count).toFixed(4)}`,
      ];
      return { row, result };
    },
  );
}

export async function runStackDeletionBenchmark(): Promise<string> {
  const rows = [];
  const lanes = [];
  for (const deletionCase of DELETION_CASES) {
    const { row, result } = await runDeletionCase(deletionCase);
    rows.push(row);
    if (deletionCase.lane) lanes.push(createLane(deletionCase.lane, result));
  }
  writeFileSync(join(ROOT, 'docs', 'teardown.svg'), drawDeletionChart(lanes));
  const headings = [
    'Stack',
    'Result',
    'Remaining orphans',
    'Longest lag',
    'ListFunctions calls',
    'Time in invocations',
    'Estimated charge',
  ];
  return formatTable(headings, rows);
}

const LANE_CHART_WIDTH = 760;
const LANE_BARS = { left: 140, width: 450, height: 24 };
const WHITE = 'fill="#fff" font-size="12"';

export interface Lane {
  readonly title: string;
  readonly status: string;
  /** In seconds from the start of the deletion. */
  readonly releasedAt: number;
  readonly endedAt: number;
}

function drawLane({ title, status, releasedAt, endedAt }: Lane, y: number, maxSeconds: number): string[] {
  const getX = (seconds: number): number => LANE_BARS.left + (seconds / maxSeconds) * LANE_BARS.width;
  const failed = status.endsWith('FAILED');
  const color = failed ? COLORS.failure : COLORS.eniJanitor;
  const ending = `${status}, ${Math.round(endedAt / 60)} min`;
  // The janitor's bar is too short for its label, so the label is next to it.
  const [inside, beside] = failed ? ['Orphaned, while CloudFormation retries', ''] : ['', 'Janitor deletes them: '];
  return [
    drawLabel(LANE_BARS.left - 10, y + 17, title, 'text-anchor="end"'),
    drawBox(getX(0), y, getX(releasedAt) - getX(0), LANE_BARS.height, COLORS.faint),
    drawLabel(getX(0) + 6, y + 16, 'Attached to Lambda', WHITE),
    drawBox(getX(releasedAt), y, getX(endedAt) - getX(releasedAt), LANE_BARS.height, color),
    drawLabel(getX(releasedAt) + 5, y + 16, inside, WHITE),
    drawLabel(getX(endedAt) + 8, y + 17, beside + ending, `fill="${color}"`),
  ];
}

export function drawDeletionChart(lanes: readonly Lane[]): string {
  const maxSeconds = Math.max(...lanes.map(({ endedAt }) => endedAt));
  const caption = "A function's ENIs while its stack is deleted. The times are simulated, not from AWS.";
  return drawSvg(LANE_CHART_WIDTH, 44 + lanes.length * 32, [
    drawLabel(12, 22, caption, `fill="${COLORS.faint}"`),
    ...lanes.flatMap((lane, index) => drawLane(lane, 38 + index * 32, maxSeconds)),
  ]);
}
