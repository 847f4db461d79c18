import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createEmptyEvidence } from '../../scripts/acceptance/evidence.ts';
import { ASSUMPTIONS } from '../../scripts/acceptance/assumptions.ts';
import { MINUTE, SECOND } from '../../testing/account/clock.ts';
import { AwsError } from '../../testing/account/errors.ts';
import { ASSUMPTIONS as SIMULATED } from '../../testing/account/assumptions.ts';
import { listRemaining, runCases, start } from './support.ts';

/** Each row inverts several independent assumptions, because a run takes seconds. */
const INVERSIONS = [
  ['control', { eniTypeChangeDelayMs: 2 * MINUTE }, ['eni-type']],
  ['janitor', { eniDeletionEndsWait: false, rejectsUnknownParameters: false }, ['function-wait', 'unknown-parameter']],
  ['blocked', { dependencyRetryTimeoutMs: 30 * MINUTE, retryResetsDeletionTime: false }, ['retries', 'deletion-time']],
  ['blocked', { remainsAttachedWhileUsed: false, statusLagMs: 40 * SECOND }, ['unused', 'lag']],
  ['update', { cleanupReturnsNewTemplate: false, genericTypeSources: [] }, ['clean-up']],
  ['express', { releasePreservesDescription: false, newFunctionListDelayMs: 3 * MINUTE }, ['release', 'new-function']],
];

test.each(INVERSIONS)(
  'the case %s with the simulator settings %j refutes exactly %j',
  async (name, assumptions, expected) => {
    const { refuted, code } = await runCases(await start({ assumptions, lambda: { eniDeletionDelayMs: 3 * MINUTE } }), [
      name,
    ]);

    expect(refuted).toEqual(expected);
    expect(code).not.toBe(0);
  },
);

test.each([
  ['remain attached for an hour', { eniReleaseDelayMs: 70 * MINUTE }],
  ['are deleted while attached', { eniDeletionDelayMs: 0 }],
])('`release` is refuted when ENIs %s', async (_label, lambda) => {
  expect(await runCases(await start({ lambda }), ['control'])).toMatchObject({ code: 3, refuted: ['release'] });
});

test.each([
  ['ZipFile length cannot be greater than 4096 characters.', ['inline-code']],
  ['The user is not authorized to perform lambda:CreateFunction.', []],
])('when the safety net fails to deploy with "%s", the run refutes %j', async (reason, expected) => {
  const simulated = await start();
  simulated.simulation.faults.shouldFailCreate = ({ type }) => type === 'AWS::Lambda::Function' && reason;
  const { code, refuted, confirmed } = await runCases(simulated, ['net']);

  expect([code, refuted, listRemaining(simulated)]).toEqual([3, expected, []]);
  expect(confirmed).not.toContain('inline-code');
});

test('`dry-run` is refuted when EC2 rejects an attached ENI before it checks permissions', async () => {
  const simulated = await start();
  simulated.simulation.faults.api = (call, proceed) => {
    if (call.name !== 'DeleteNetworkInterface' || !call.input.DryRun) return proceed();
    throw new AwsError('InvalidParameterValue', 'The network interface is currently in use.');
  };

  expect(await runCases(simulated, ['doctor'])).toMatchObject({ code: 3, refuted: ['dry-run'], asExpected: [] });
});

test('INVERSIONS covers every configurable assumption of the simulator', () => {
  expect(INVERSIONS.flatMap(([, assumptions]) => Object.keys(assumptions)).sort()).toEqual(
    Object.keys(SIMULATED).sort(),
  );
});

test('`new-function` is confirmed when ListFunctions omits a new function for only a minute', async () => {
  const { confirmed, code } = await runCases(await start({ assumptions: { newFunctionListDelayMs: MINUTE } }), [
    'express',
  ]);

  expect(confirmed).toContain('new-function');
  expect(code).toBe(0);
});

test('no assumption is confirmed or refuted without evidence', () => {
  const verdicts = ASSUMPTIONS.map(({ evaluate }) => evaluate(createEmptyEvidence()).outcome);

  expect(new Set(verdicts)).toEqual(new Set(['not reached']));
});

describe('ambiguous evidence', () => {
  const createDeletionEvents = (logicalId, type, minutes, status = 'DELETE_COMPLETE', reason?) => [
    { at: 0, logicalId, type, status: 'DELETE_IN_PROGRESS' },
    { at: minutes * MINUTE, logicalId, type, status, reason },
  ];
  const createSubnetEvidence = (...rest) => ({
    events: { control: createDeletionEvents('Subnet', 'AWS::EC2::Subnet', ...rest) },
  });
  const createHistory = (stack, minutesByState) => ({
    stack,
    absentAt: -MINUTE,
    changes: Object.entries(minutesByState).map(([state, minutes]) => ({ state, at: minutes * MINUTE })),
  });
  /** The janitor's ENI is released after 4 minutes, and its function is deleted a minute later. */
  const createComparison = (removed, controlReleased, controlDeleted) => ({
    events: {
      janitor: createDeletionEvents('Worker', 'function', 5),
      control: createDeletionEvents('Worker', 'function', controlDeleted),
    },
    enis: [
      createHistory('janitor', { attached: -1, detached: 4, deleted: 5 }),
      createHistory('control', { attached: -1, detached: controlReleased, deleted: controlDeleted }),
    ],
    summaries: [{ stack: 'janitor', removed }],
  });

  const createDryRuns = (whenAllowed, whenDenied) => ({
    dryRuns: [
      { expected: 'allowed', verdict: whenAllowed },
      { expected: 'denied', verdict: whenDenied },
    ],
  });

  test.each([
    ['retries', 'confirmed', 'a dependency', createSubnetEvidence(15, 'DELETE_FAILED', 'The subnet has dependencies')],
    ['retries', 'not reached', 'a denial', createSubnetEvidence(1 / 60, 'DELETE_FAILED', 'You are not authorized')],
    ['retries', 'refuted', 'a success after 30 minutes', createSubnetEvidence(30)],
    ['function-wait', 'confirmed', 'a removal and a slower control', createComparison(1, 4, 20)],
    ['function-wait', 'not reached', 'no removal', createComparison(0, 4, 20)],
    ['function-wait', 'not reached', 'a control that was deleted sooner', createComparison(1, 1, 4)],
    ['function-wait', 'not reached', 'a control that was only released later', createComparison(1, 19, 20)],
    ['unused', 'not reached', 'a minute of use', createComparison(1, 4, 20)],
    ['new-function', 'not reached', 'a late first observation', { enis: [createHistory('control', { attached: 10 })] }],
    ['dry-run', 'refuted', 'a pass for a denied role', createDryRuns('allowed', 'allowed')],
    ['dry-run', 'not reached', 'two denials', createDryRuns('denied', 'denied')],
    ['dry-run', 'not reached', 'no attached ENI', createDryRuns('not-tried', 'not-tried')],
    ['labels', 'refuted', 'a third type', { cleanup: { eventTypes: ['Custom::Other'], listedTypes: [] } }],
  ])('%s is %s by %s', (id, verdict, _label, evidence) => {
    const { evaluate } = ASSUMPTIONS.find((assumption) => assumption.id === id);

    expect(evaluate({ ...createEmptyEvidence(), ...evidence }).outcome).toBe(verdict);
  });
});

test('ASSUMPTIONS has exactly the rows of docs/assumptions.md', () => {
  const manual = readFileSync(join(__dirname, '../../docs/assumptions.md'), 'utf8');
  const rows = [...manual.matchAll(/^\| `([\w-]+)` \| (.*?) \|/gm)].map(([, id, text]) => ({ id, text }));

  expect(rows).toEqual(ASSUMPTIONS.map(({ id, text }) => ({ id, text })));
});
