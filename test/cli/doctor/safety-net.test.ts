import { Stack } from 'aws-cdk-lib';
import { EniJanitorSafetyNet } from 'eni-janitor';
import { buildApp, createOneFunctionBuilder } from '../../scenarios/run-scenario.ts';
import { getShippedPath } from '../../templates/support.ts';
import {
  denyAction,
  findHandler,
  getActionsWithVerdict,
  runDoctor,
  runDoctorJson,
  startSimulation,
} from './support.ts';

const DELETE_ENI = 'ec2:DeleteNetworkInterface';

/** Deploys the safety net as the stack `net`, in an account that has an attached Lambda ENI. */
async function deploySafetyNet(parameters = {}) {
  const sim = await startSimulation();
  await sim.deploy(buildApp(createOneFunctionBuilder(false)));
  await sim.deployTemplate('net', getShippedPath('safety-net.yaml'), parameters);
  return sim;
}

const getRule = (sim) => sim.account.eventRules.values().next().value;
const getLogEvents = (sim) => sim.account.journal.logs.map(({ line }) => JSON.parse(line).event);

test('exits 0 for a working safety net, and starts no run', async () => {
  const NotificationTopicArn = 'arn:aws:sns:us-east-1:444455556666:alerts';
  const sim = await deploySafetyNet({ RetryStacks: 'pr-*', NotificationTopicArn });
  const report = await runDoctorJson(sim, 'net');
  const [safetyNet] = report.safetyNets;

  expect(report).toMatchObject({ code: 0, janitors: [], findings: [], unchecked: [] });
  expect(safetyNet).toMatchObject({ resources: ['net/Handler'], rule: getRule(sim).Name, dryRun: false });
  expect(getActionsWithVerdict('allowed', safetyNet)).toEqual(
    expect.arrayContaining(['cloudformation:ListStacks', 'lambda:ListFunctions', DELETE_ENI]),
  );
  expect(getActionsWithVerdict('not-tried', safetyNet)).toEqual([
    'cloudformation:DeleteStack',
    'sns:Publish',
    'logs:CreateLogStream',
    'logs:PutLogEvents',
  ]);
  expect(getLogEvents(sim)).toEqual(['doctor']);
  expect((await runDoctor(sim, '--stack', 'net')).stdout).toMatch(
    /^Safety net net\/Handler\n.*net passed every check/s,
  );
});

test('checks the construct, and no mutation in a dry run', async () => {
  const sim = await startSimulation();
  await sim.deploy(
    buildApp((stack) => {
      createOneFunctionBuilder(false)(new Stack(stack.node.root, 'Other'));
      new EniJanitorSafetyNet(stack, 'SafetyNet', { dryRun: true, retryStacks: '*' });
    }),
  );
  const { code, safetyNets } = await runDoctorJson(sim);

  expect({ code, safetyNets }).toMatchObject({ code: 0, safetyNets: [{ dryRun: true }] });
  expect(safetyNets[0].calls.filter(({ action }) => action.includes('Delete'))).toEqual([]);
});

test.each(['cloudformation:ListStacks', DELETE_ENI])('exits 3 when its role is denied %s', async (action) => {
  const sim = await deploySafetyNet();
  denyAction(sim, 'handler', action);

  expect(await runDoctorJson(sim, 'net')).toMatchObject({
    code: 3,
    findings: [{ fault: 'denied', actions: [action] }],
  });
});

test.each([
  ['is disabled', (sim) => (getRule(sim).State = 'DISABLED')],
  ['does not exist', (sim) => sim.account.eventRules.clear()],
  ['has rate(1 day)', (sim) => (getRule(sim).ScheduleExpression = 'rate(1 day)')],
  ['is not a target', (sim) => (getRule(sim).Targets = [])],
  ['does not allow the rule', (sim) => sim.account.functions.policyStatements.clear()],
  ['does not allow the rule', (sim) => (getRule(sim).Arn += '-other')],
])('exits 3 for a schedule problem that says "%s"', async (cause, breakSchedule) => {
  const sim = await deploySafetyNet();
  breakSchedule(sim);
  const { code, findings } = await runDoctorJson(sim, 'net');

  expect({ code, findings }).toMatchObject({
    code: 3,
    findings: [{ fault: 'not-scheduled', reason: expect.stringContaining(cause) }],
  });
  expect(findings[0].fix?.argv.slice(0, 5)).toEqual(
    cause === 'is disabled' ? ['aws', 'events', 'enable-rule', '--name', getRule(sim).Name] : undefined,
  );
});

test('exits 1, and still checks the role, when the caller cannot read the rule', async () => {
  const sim = await deploySafetyNet();
  denyAction(sim, 'caller', 'events:DescribeRule');
  const report = await runDoctorJson(sim, 'net');

  expect(report).toMatchObject({ code: 1, findings: [], unchecked: [{ action: 'events:DescribeRule' }] });
  expect(getActionsWithVerdict('allowed', report.safetyNets[0])).toContain(DELETE_ENI);
});

test.each([
  ['short-timeout', (sim) => (findHandler(sim).Timeout = 60)],
  ['no-concurrency', (sim) => (findHandler(sim).reservedConcurrency = 0)],
  ['no-handler', (sim) => sim.account.functions.remove(findHandler(sim).FunctionName)],
])('exits 3 for %s', async (fault, breakFunction) => {
  const sim = await deploySafetyNet();
  breakFunction(sim);

  expect(await runDoctorJson(sim, 'net')).toMatchObject({ code: 3, findings: [{ fault }] });
});

test('does not invoke the safety net of an older release, which would start a run', async () => {
  const sim = await deploySafetyNet();
  findHandler(sim).Description =
    'eni-janitor: the safety net, which removes orphaned network interfaces from stacks that are being deleted';
  const { code, findings, calls } = await runDoctorJson(sim, 'net');

  expect({ code, findings }).toMatchObject({ code: 3, findings: [{ fault: 'too-old' }] });
  expect(calls.filter(({ name }) => name === 'Invoke')).toEqual([]);
});

test('warns that the alarms have no action when the topic is in another Region', async () => {
  const sim = await deploySafetyNet({ NotificationTopicArn: 'arn:aws:sns:eu-west-1:444455556666:alerts' });

  expect(await runDoctorJson(sim, 'net')).toMatchObject({
    code: 0,
    findings: [{ fault: 'topic-in-other-region', severity: 'warning' }],
  });
});
