import { aws_iam as iam } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { EniJanitor } from 'eni-janitor';
import { AwsError } from '../../../testing/account/errors.ts';
import { addFunction, addVpc, buildApp, createOneFunctionBuilder } from '../../scenarios/run-scenario.ts';
import {
  getActionsWithVerdict,
  denyAction,
  runDoctorJson,
  findHandler,
  runDoctor,
  startSimulation,
} from './support.ts';

const DELETE = 'ec2:DeleteNetworkInterface';
const DETACH = 'ec2:DetachNetworkInterface';
const LOGGING = ['logs:CreateLogStream', 'logs:PutLogEvents'];

async function deployApp(build = createOneFunctionBuilder({})) {
  const sim = await startSimulation();
  await sim.deploy(buildApp(build));
  return sim;
}

const formatRemediation = ({ fix }) => fix.argv.slice(0, -2).join(' ');
const getEniMutationCalls = ({ calls }) => calls.filter(({ action }) => action === DELETE || action === DETACH);

test('exits 0 for a working janitor, whose stack then deletes with no orphaned ENI', async () => {
  const sim = await deployApp();
  const report = await runDoctorJson(sim);

  expect(report).toMatchObject({ code: 0, result: 'clear', stack: 'App', findings: [], unchecked: [], error: null });
  expect(report.janitors).toMatchObject([{ handler: findHandler(sim).FunctionArn, dryRun: false }]);
  expect(getActionsWithVerdict('allowed', report.janitors[0])).toEqual(expect.arrayContaining([DELETE, DETACH]));
  expect(report.janitors[0].calls.filter(({ verdict }) => verdict !== 'allowed')).toMatchObject(
    LOGGING.map((action) => ({ action, verdict: 'not-tried' })),
  );
  expect(await runDoctor(sim, '--stack', 'App')).toMatchObject({
    stdout: expect.stringMatching(/^Janitor App\/\w+ with 1 guard\n.*allowed: 15 actions\n.*App passed every check/s),
    stderr: '',
  });
  expect(await sim.destroy()).toMatchObject({ status: 'DELETE_COMPLETE', orphanedInterfaces: [] });
});

test.each([
  ['no opt-in', {}],
  ['every opt-in', { alsoRemove: ['GUARDDUTY', 'SERVICE_SECURITY_GROUPS', 'SERVICE_INTERFACES'] }],
  ['GUARDDUTY', { alsoRemove: ['GUARDDUTY'] }],
  ['SERVICE_SECURITY_GROUPS', { alsoRemove: ['SERVICE_SECURITY_GROUPS'] }],
  ['a dry run, which has no permission to delete', { dryRun: true, alsoRemove: ['GUARDDUTY'] }],
])("exits 0 and lists exactly the actions of the handler's role, with %s", async (_, props) => {
  const sim = await deployApp(createOneFunctionBuilder(props));
  const policies = sim.account.roles.getPolicies(findHandler(sim).Role);
  const granted = new Set(policies.flatMap(({ Statement }) => Statement).flatMap(({ Action }) => Action));
  const { code, janitors } = await runDoctorJson(sim);

  expect(code).toBe(0);
  expect(janitors[0].calls.map(({ action }) => action).sort()).toEqual([...granted].sort());
});

test('reports each action when the handler is denied only that action', async () => {
  const sim = await deployApp();
  for (const action of getActionsWithVerdict('allowed', (await runDoctorJson(sim)).janitors[0])) {
    denyAction(sim, 'handler', action);

    expect(await runDoctorJson(sim)).toMatchObject({
      code: action === DETACH ? 0 : 3,
      findings: [{ fault: 'denied', actions: [action], severity: action === DETACH ? 'warning' : 'error' }],
    });
  }
});

test('reports the actions that a permissions boundary denies, with the role and a command that shows the AWS errors', async () => {
  const sim = await deployApp((stack) => {
    const janitor = new EniJanitor(stack, createOneFunctionBuilder(false)(stack));
    const statements = [new iam.PolicyStatement({ notActions: ['lambda:List*', 'ec2:Delete*'], resources: ['*'] })];
    iam.PermissionsBoundary.of(janitor.role).apply(new iam.ManagedPolicy(stack, 'Boundary', { statements }));
  });
  const { code, result, findings } = await runDoctorJson(sim);

  expect({ code, result }).toEqual({ code: 3, result: 'blocked' });
  expect(findings).toMatchObject([
    { actions: ['lambda:ListFunctions', DELETE], advice: expect.stringContaining(findHandler(sim).Role) },
  ]);
  const { argv } = findings[0].fix;
  expect(argv.slice(0, 6)).toEqual([
    'aws',
    'logs',
    'filter-log-events',
    '--log-group-name',
    findHandler(sim).LoggingConfig.LogGroup,
    '--filter-pattern',
  ]);
  const logged = sim.account.journal.logs.filter(({ line }) => line.includes(argv[6]));
  expect(logged).toMatchObject([{ line: expect.stringContaining('UnauthorizedOperation') }]);
  expect((await runDoctor(sim, '--stack', 'App')).stdout).toMatch(
    /problem: .* is not authorized to perform [^]*\n - Allow [^]*\n {3}\$ aws logs/,
  );
  expect((await runDoctor(sim, '--stack', 'App', '--format', 'markdown')).stdout).toMatch(
    /^### Janitor [^]*\*\*problem:\*\* [^]*```sh\n +aws logs/,
  );
});

describe('the ENI deletion check', () => {
  const addJanitorOnly = (stack) => new EniJanitor(stack, addVpc(stack, { natGateways: 0 }));
  const getPlacement = (sim) => ({
    subnetId: sim.getPhysicalIds('AWS::EC2::Subnet')[0],
    groupIds: [sim.account.network.getVpc(sim.getPhysicalIds('AWS::EC2::VPC')[0]).defaultGroupId],
  });
  const attached = { Status: 'in-use', Attachment: { AttachmentId: 'eni-attach-01', Status: 'attached' } };

  test.each([
    ['detached', { Status: 'available' }],
    ['being detached', { ...attached, Attachment: { AttachmentId: 'eni-attach-01', Status: 'detaching' } }],
    ["another account's", { ...attached, OwnerId: '999999999999' }],
  ])('is skipped when the only ENI is %s', async (_, fields) => {
    const sim = await deployApp(addJanitorOnly);
    Object.assign(sim.account.network.addEni(getPlacement(sim)), fields);
    const report = await runDoctorJson(sim);

    expect(report.code).toBe(0);
    expect(getEniMutationCalls(report)).toEqual([]);
    expect((await runDoctor(sim, '--stack', 'App')).stdout).toContain(`not tried: ${DELETE}, ${DETACH} (there is no`);
  });

  test("uses an attached ENI that is not Lambda's, and the detach check does not", async () => {
    const sim = await deployApp(addJanitorOnly);
    const { NetworkInterfaceId } = Object.assign(sim.account.network.addEni(getPlacement(sim)), attached);

    expect(getEniMutationCalls(await runDoctorJson(sim))).toMatchObject([
      { input: { DryRun: 'true', NetworkInterfaceId } },
    ]);
  });

  test('deletes nothing and reports no problem when EC2 ignores DryRun', async () => {
    const sim = await deployApp();
    const { network, journal } = sim.account;
    sim.faults.api = (call, respond) => {
      if (!getEniMutationCalls({ calls: [call] }).length) return respond();
      call.input.DryRun = undefined;
      try {
        return respond();
      } finally {
        call.input.DryRun = 'true';
        // The simulator records even a rejected mutation as a violation, but this test removed DryRun itself.
        journal.safetyViolations.length = 0;
      }
    };
    const { code, janitors } = await runDoctorJson(sim);

    expect(code).toBe(0);
    expect(getActionsWithVerdict('inconclusive', janitors[0])).toEqual([DELETE, DETACH]);
    expect([...network.enis.values()].filter(({ Attachment }) => Attachment?.Status !== 'attached')).toEqual([]);
  });
});

test('reports a reserved concurrency of 0 with its remediation', async () => {
  const sim = await deployApp();
  const { FunctionName } = Object.assign(findHandler(sim), { reservedConcurrency: 0 });
  const { code, findings } = await runDoctorJson(sim);

  expect({ code, findings }).toMatchObject({ code: 3, findings: [{ fault: 'no-concurrency' }] });
  expect(formatRemediation(findings[0])).toBe(`aws lambda delete-function-concurrency --function-name ${FunctionName}`);
});

test('reports a timeout under 5 minutes with its remediation', async () => {
  const sim = await deployApp();
  const handler = Object.assign(findHandler(sim), { Timeout: 299 });
  const { code, findings } = await runDoctorJson(sim);

  expect({ code, findings }).toMatchObject({ code: 3, findings: [{ fault: 'short-timeout' }] });
  expect(formatRemediation(findings[0])).toBe(
    `aws lambda update-function-configuration --function-name ${handler.FunctionName} --timeout 900`,
  );
  handler.Timeout = 300;
  expect(await runDoctorJson(sim)).toMatchObject({ code: 0 });
});

test.each([
  ['too-old', 'return null', /Update eni-janitor/],
  ['broken', 'throw new Error("a bug")', /log has the cause/],
  ['broken', 'return { calls: [] }', /log has the cause/],
  ['broken', 'return { calls: [{ action: "ec2:DescribeSubnets", verdict: "fine" }] }', /log has the cause/],
])('reports %s when the handler code is: %s', async (fault, body, advice) => {
  const sim = await deployApp();
  sim.account.functions.put({ ...findHandler(sim), code: { source: `exports.handler = async () => { ${body} };` } });

  expect(await runDoctorJson(sim)).toMatchObject({
    code: 3,
    findings: [{ fault, advice: expect.stringMatching(advice) }],
  });
});

test('reports a handler that does not exist', async () => {
  const sim = await deployApp();
  sim.account.functions.remove(findHandler(sim).FunctionName);

  expect(await runDoctorJson(sim)).toMatchObject({ code: 3, findings: [{ fault: 'no-handler' }] });
});

test.each([
  ['Retain', 3, [{ fault: 'retained', severity: 'error' }]],
  ['RetainExceptOnCreate', 3, [{ fault: 'retained', severity: 'error' }]],
  [{ 'Fn::If': ['Always', 'Retain', 'Delete'] }, 3, [{ fault: 'retained', severity: 'error' }]],
  [{ 'Fn::If': ['Always', 'Delete', 'Retain'] }, 0, []],
  [{ Ref: 'Hidden' }, 0, [{ fault: 'retained', severity: 'warning' }]],
])('for a janitor with the DeletionPolicy %j, exits %d with the findings %j', async (policy, code, findings) => {
  const sim = await deployApp();
  const { bodies } = sim.getStack('App').record;
  const template = JSON.parse(bodies.Processed);
  template.Conditions = { Always: { 'Fn::Equals': ['a', 'a'] } };
  Object.values(template.Resources).find(({ Type }) => Type === 'Custom::EniJanitor').DeletionPolicy = policy;
  bodies.Processed = JSON.stringify(template);

  expect(await runDoctorJson(sim)).toMatchObject({ code, findings });
});

describe('an Inactive handler', () => {
  async function deployInactive() {
    const sim = await deployApp();
    sim.account.functions.deactivate(findHandler(sim).FunctionName);
    return sim;
  }

  test.each([
    ['outside a VPC', false],
    ['in a VPC', true],
  ])('%s is checked once Lambda has reactivated it', async (_, isInVpc) => {
    const sim = await deployInactive();
    if (isInVpc) findHandler(sim).VpcConfig = { SubnetIds: sim.getPhysicalIds('AWS::EC2::Subnet') };

    expect(await runDoctor(sim, '--stack', 'App')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('allowed: 15 actions'),
      stderr: expect.stringMatching(/^Waiting for Lambda to reactivate .*\n$/),
    });
  });

  test('is a skipped check when it is still Pending after 5 minutes', async () => {
    const sim = await deployInactive();
    sim.account.hyperplane.behavior.reactivationDelayMs = 600_000;

    expect(await runDoctorJson(sim)).toMatchObject({
      code: 1,
      findings: [],
      error: expect.stringMatching(/is Pending, not Active, after 5/),
    });
  });
});

test('reports a VPC function that has no janitor, with the line to add', async () => {
  const sim = await deployApp(createOneFunctionBuilder(false));
  const [reason, advice] = [/App\/Worker/, /EniJanitor\.protect\(app\)/].map((text) => expect.stringMatching(text));

  expect(await runDoctorJson(sim)).toMatchObject({ code: 3, findings: [{ fault: 'no-janitor', reason, advice }] });
});

test('reports a function when the only janitor is for another VPC', async () => {
  const sim = await deployApp((stack) => {
    createOneFunctionBuilder({})(stack);
    addFunction(stack, 'Other', addVpc(new Construct(stack, 'Second')));
  });

  expect((await runDoctorJson(sim)).findings).toMatchObject([
    { reason: expect.stringMatching(/VPC of App\/Other\w+\.$/) },
  ]);
});

describe('exits 1 for an incomplete check', () => {
  test('when the caller cannot invoke the handler', async () => {
    const sim = await deployApp();
    denyAction(sim, 'caller', 'lambda:InvokeFunction');
    const error = 'These credentials are not allowed to call lambda:InvokeFunction.';

    expect(await runDoctorJson(sim)).toMatchObject({ code: 1, result: 'error', error, janitors: [{ calls: [] }] });
    expect(await runDoctor(sim, '--stack', 'App')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('App could not be checked completely.'),
      stderr: `error: ${error}\n`,
    });
  });

  test.each([
    'lambda:GetFunctionConfiguration',
    'lambda:GetFunctionConcurrency',
    'cloudformation:GetTemplate',
    'ec2:DescribeSubnets',
  ])('when the caller is denied %s', async (action) => {
    const sim = await deployApp();
    denyAction(sim, 'caller', action);

    expect(await runDoctorJson(sim)).toMatchObject({ code: 1, error: expect.stringContaining(action), findings: [] });
  });

  test('when the handler is an unrelated function, which it does not invoke', async () => {
    const sim = await deployApp();
    const { FunctionName } = Object.assign(findHandler(sim), { Description: 'Our own cleaner' });
    const { code, error, calls } = await runDoctorJson(sim);

    expect({ code, error }).toEqual({ code: 1, error: expect.stringContaining(`${FunctionName} was not invoked`) });
    expect(calls.filter(({ name }) => name === 'Invoke')).toEqual([]);
  });

  test('when a read fails with an error other than access denied', async () => {
    const sim = await deployApp();
    sim.faults.api = (call, respond) => {
      if (call.name === 'DescribeInstances') throw new AwsError('AuthFailure', 'Not now');
      return respond();
    };

    expect(await runDoctorJson(sim)).toMatchObject({ code: 1, unchecked: [{ action: 'ec2:DescribeInstances' }] });
  });

  test('when the stack does not exist', async () => {
    expect(await runDoctorJson(await startSimulation(), 'Gone')).toMatchObject({
      code: 1,
      error: expect.stringMatching(/no stack Gone/),
    });
  });
});

test.each([
  [
    'a skipped check for a handler outside a VPC',
    false,
    { code: 1, findings: [], unchecked: [{ action: 'lambda:ListFunctions' }] },
  ],
  [
    'a problem for a handler in a VPC',
    true,
    { code: 3, findings: [{ fault: 'unreachable', actions: ['lambda:ListFunctions'] }] },
  ],
])('reports %s within 15 seconds when a call never returns', async (_, isInVpc, expected) => {
  const sim = await deployApp();
  const { clock } = sim.account;
  if (isInVpc) findHandler(sim).VpcConfig = { SubnetIds: sim.getPhysicalIds('AWS::EC2::Subnet') };
  sim.faults.api = (call, respond) => {
    if (call.name === 'ListFunctions') return 'hang';
    // The simulated clock is paused during a CLI call, but the handler's timeout needs it to advance.
    return call.name === 'Invoke' && !call.session ? clock.run(respond()) : respond();
  };
  const startedAt = clock.now;

  expect(await runDoctorJson(sim)).toMatchObject(expected);
  expect(clock.now - startedAt).toBeLessThan(15_000);
});

test.each([[[]], [['--stack', 'a,b']], [['--stack', 'not a name']], [['--stack', '']]])(
  'rejects the arguments %j before any API call',
  async (args) => {
    expect(await runDoctor(await startSimulation(), ...args)).toMatchObject({ code: 2, stdout: '', calls: [] });
  },
);
