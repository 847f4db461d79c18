// The alarm and the queries of docs/monitoring.md, against what the built handler logs.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CompositeEngine, TemplateFile } from '@aws/cloudformation-validate';
import { Duration } from 'aws-cdk-lib';
import { app } from '../../examples/alarm/app.ts';
import { denyAction } from '../cli/doctor/support.ts';
import { createOneFunctionBuilder, runScenario } from '../scenarios/run-scenario.ts';
import { read, ROOT } from './support.ts';

const readText = (path) => readFileSync(join(ROOT, path), 'utf8');
const getCodeBlocks = (language) =>
  [...readText('docs/monitoring.md').matchAll(/^```(\w*)\n([^]*?)^```$/gm)].flatMap(([, tag, text]) =>
    tag === language ? text : [],
  );
const FILES = [join(ROOT, 'examples/alarm/alarm.yaml'), app.synth().stacks[0].templateFullPath];
const [inYaml, inCdk] = FILES.map((file) => Object.values(read(file).Resources)[0].Properties);
const [DRY_RUNS, ALARMED] = getCodeBlocks('');

/** Runs a query of the form that the manual uses: a filter of comparisons joined by `or`, and one row for each group. */
function runQuery(query, lines) {
  const [, filter, by] = /^filter (.*)\n\| stats max\(@timestamp\) as lastSeen by (.*)\n\| sort lastSeen desc\n$/.exec(
    query,
  );
  const matchesComparison = (line, [field, operator, value]) =>
    operator === '>' ? line[field] > Number(value) : line[field] === JSON.parse(value);
  const rows = lines
    .filter((line) => filter.split(' or ').some((comparison) => matchesComparison(line, comparison.split(' '))))
    .map((line) => by.split(', ').map((field) => line[field]));
  return [...new Set(rows.map((row) => row.join(' ')))].sort();
}

/** Reads the lines as the embedded metric format says, and works out the alarm's sum over them all. */
function isAlarmTriggered({ Metrics: [{ Expression }, ...inputs], Threshold }, lines) {
  const getMetricValues = ({ Namespace, MetricName }) =>
    lines
      .filter(({ _aws }) => Number.isInteger(_aws?.Timestamp))
      .flatMap((line) =>
        line._aws.CloudWatchMetrics.filter((it) => it.Namespace === Namespace)
          .filter(({ Dimensions }) => Dimensions.some((keys) => keys.length === 0))
          .flatMap(({ Metrics }) => Metrics.filter(({ Name }) => Name === MetricName).map(() => line[MetricName])),
      );
  const counts = Expression.split(' + ').flatMap((id) =>
    getMetricValues(inputs.find(({ Id }) => Id === id).MetricStat.Metric),
  );
  return counts.reduce((sum, count) => sum + count, 0) >= Threshold;
}

async function getDeletionLogLines(props, prepare) {
  let lines;
  await runScenario(createOneFunctionBuilder(props), async (world) => {
    prepare(world);
    await world.sim.destroy();
    lines = world.journal.logs.map(({ line }) => JSON.parse(line));
  });
  return lines;
}

test("both alarms pass AWS's validator", () => {
  const engine = new CompositeEngine();
  const diagnostics = FILES.flatMap((file) => engine.validateTemplate(new TemplateFile(file)).diagnostics);
  engine.free();

  expect(diagnostics.filter(({ severity }) => !['INFO', 'DEBUG'].includes(severity))).toEqual([]);
});

test('the CDK and YAML examples define the same alarm', () => {
  const [sum, ...inputs] = inYaml.Metrics;

  expect(inCdk).toEqual({ ...inYaml, Metrics: [{ ...sum, Id: expect.any(String) }, ...inputs] });
});

test('a deletion that removes its orphans does not trigger the alarm', async () => {
  const lines = await getDeletionLogLines({}, () => undefined);

  expect(lines.some(({ Removed }) => Removed > 0)).toBe(true);
  expect([isAlarmTriggered(inYaml, lines), runQuery(ALARMED, lines), runQuery(DRY_RUNS, lines)]).toEqual([
    false,
    [],
    [],
  ]);
});

test.each([
  ['is denied DescribeStacks', ({ sim }) => denyAction(sim, 'handler', 'cloudformation:DescribeStacks')],
  ['is blocked', ({ network, placement }) => network.addEni(placement)],
])('a janitor that %s triggers the alarm, and the query names its stack', async (_, prepare) => {
  const lines = await getDeletionLogLines({ patience: Duration.minutes(1) }, prepare);

  expect(isAlarmTriggered(inYaml, lines)).toBe(true);
  expect(runQuery(ALARMED, lines)).toContainEqual(expect.stringMatching(/^App EniJanitor/));
});

test('the query for dry runs returns each ENI that would have been deleted, once', async () => {
  let expected;
  const lines = await getDeletionLogLines({ dryRun: true }, ({ network }) => {
    const lambdas = [...network.enis.values()].filter(({ InterfaceType }) => InterfaceType === 'lambda');
    expected = lambdas.map(({ NetworkInterfaceId }) => `App delete-interface ${NetworkInterfaceId}`).sort();
  });

  expect(expected).toHaveLength(2);
  expect(runQuery(DRY_RUNS, lines)).toEqual(expected);
});
