// The three guarantees, over random accounts, faults and opt-ins. The generator declares which resources may be
// mutated, independently of core/decide.
import * as fc from 'fast-check';
import { OPT_INS } from '../../../core/contract.ts';
import { invokeHandler, createGuardRequest, createJanitorRequest } from '../../support/invoke-handler.ts';
import { createDeniedError, createTransientError } from '../../support/fake-account.ts';
import { accountSpecs, buildAccount, UNSAFE_TEXT } from '../../support/random-account.ts';

const OPTION_SETS = OPT_INS.reduce((sets, option) => sets.flatMap((set) => [set, [...set, option]]), [[]]);

const faults = fc.array(
  fc.record({
    kind: fc.constantFrom('denied', 'transient', 'stale-empty', 'bug'),
    on: fc.constantFrom(
      ':',
      'ec2:',
      'ListFunctions',
      'DescribeInstances',
      'Groups',
      'Endpoints',
      'cloudformation',
      'delete',
      'Invoke',
    ),
    from: fc.constantFrom(0, 3, 60, 700),
    seconds: fc.constantFrom(1, 20, 200, 5000),
  }),
  { maxLength: 2 },
);

function injectFaults(account, plan) {
  account.interceptCall = (action) => {
    const now = account.elapsedMs / 1000;
    for (const { kind, on, from, seconds } of plan) {
      // DescribeNetworkInterfaces lags by 20 seconds at most.
      if (kind === 'stale-empty' && action.endsWith('Interfaces') && now >= from && now < from + Math.min(seconds, 20))
        return [];
      if (kind === 'stale-empty' || !action.includes(on) || now < from || now >= from + seconds) continue;
      throw { denied: createDeniedError, transient: createTransientError, bug: () => new TypeError('a bug') }[kind](
        action,
      );
    }
  };
}

test.each(OPTION_SETS.map((set) => [set]))(
  'with opt-ins %j, every random run satisfies the three guarantees',
  async (optIns) => {
    const seen = { mutations: 0, failures: 0, orphans: 0 };
    const property = fc.asyncProperty(
      accountSpecs,
      fc.oneof(fc.constant([]), faults, faults),
      fc.boolean(),
      fc.nat(9),
      async (plan, faultPlan, asGuard, roll) => {
        const dryRun = roll === 0;
        const { account, isMutationAllowed, orphans, blockers } = buildAccount(
          plan,
          asGuard ? [] : optIns,
          asGuard ? 'guard' : 'janitor',
        );
        injectFaults(account, faultPlan);
        const properties = { DryRun: String(dryRun), ...(!asGuard && { AlsoRemove: optIns, Patience: '4m' }) };

        const { responses, seconds, lines } = await invokeHandler(
          account,
          (asGuard ? createGuardRequest : createJanitorRequest)(properties),
        );

        expect(account.mutations.filter((mutation) => dryRun || !isMutationAllowed(mutation))).toEqual([]);
        expect(responses).toHaveLength(1);
        expect(seconds).toBeLessThan(3600);
        const [{ status, reason = '' }] = responses;
        if (asGuard || dryRun) expect(status).toBe('SUCCESS');
        if (status === 'FAILED') expect(seconds).toBeGreaterThanOrEqual(240);
        // A fault can prevent an orphan from being recognized or deleted, which makes it a blocker.
        const faultCanBlock = faultPlan.some(({ kind }) => kind === 'denied' || kind === 'transient');
        if (status === 'FAILED' && !faultCanBlock) expect(blockers).not.toEqual([]);
        if (faultPlan.length === 0 && !dryRun) {
          expect(account.enis.filter(({ id }) => orphans.includes(id))).toEqual([]);
          seen.orphans += orphans.length;
        }
        // Twice 900 for escapes, with CloudFormation's longest ids, is within a response's 4,096 bytes.
        expect(reason).toMatch(status === 'FAILED' ? /^[ -~]{50,900}$/ : /^$/);
        const commands = [reason, ...lines.flatMap((line) => JSON.parse(line).fixes ?? [])].join(' ');
        // The handler quotes its own arguments that contain brackets. The untrusted input here has no brackets.
        expect(commands.replace(/"([^\s"]*\[[^\s"]*)"/g, '$1')).not.toMatch(UNSAFE_TEXT);
        seen.mutations += account.mutations.length;
        seen.failures += Number(status === 'FAILED');
      },
    );

    await fc.assert(property, { seed: 20261225 + OPTION_SETS.indexOf(optIns), numRuns: 120 });

    expect(Math.min(seen.mutations, seen.failures, seen.orphans)).toBeGreaterThan(5);
  },
);
