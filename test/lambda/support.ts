import {
  FakeAccount,
  createSecurityGroupResource,
  createJanitorResource,
  createSubnetResource,
} from '../support/fake-account.ts';

export const MINUTE = 60_000;

export const createAccount = (contents, ...more) =>
  new FakeAccount(contents, [createSubnetResource(), createSecurityGroupResource(), createJanitorResource(), ...more]);

export const getCalls = (account, action) => account.calls.filter((call) => call.action.includes(action));

/** Asserts the response's status, the logged stop condition, and the simulated time until the response. */
export function expectResponse(result, { status, rule, minSeconds, maxSeconds }) {
  expect({ status: result.status, rule: result.summary.rule }).toEqual({ status, rule });
  expect(result.seconds).toBeGreaterThanOrEqual(minSeconds);
  expect(result.seconds).toBeLessThanOrEqual(maxSeconds);
}

export function injectFault(account, action, error, { from = 0, until = Infinity } = {}) {
  account.interceptCall = (called) => {
    if (called.includes(action) && account.elapsedMs >= from && account.elapsedMs < until) throw error(called);
  };
  return account;
}
