// A run must fail with a broken janitor, even if Lambda deletes the ENIs.
import { strToU8, zipSync } from 'fflate';
import { parseTemplate } from '../../core/template/parse.ts';
import { CASES } from '../../scripts/acceptance/cases.ts';
import { MINUTE } from '../../testing/account/clock.ts';
import { listRemaining, runCases, start } from './support.ts';

const NO_OP_HANDLER = `
  exports.handler = async ({ ResponseURL, StackId, RequestId, LogicalResourceId, PhysicalResourceId = 'id' }) => {
    console.log(JSON.stringify({ event: 'summary', stack: StackId?.split('/')[1], status: 'SUCCESS', rule: 'clear', removed: 0 }));
    if (!ResponseURL) return {};
    const response = { Status: 'SUCCESS', StackId, RequestId, LogicalResourceId, PhysicalResourceId };
    require('node:http').request(ResponseURL, { method: 'PUT' }, (reply) => reply.resume()).end(JSON.stringify(response));
    await new Promise((resolve) => setTimeout(resolve, 1));
  };`;

/** The assumptions that can be confirmed without a working janitor. */
const JANITOR_INDEPENDENT_IDS = [
  'release',
  'eni-type',
  'unused',
  'new-function',
  'retries',
  'deletion-time',
  'lag',
  'unknown-parameter',
];

function replaceHandlerCode(key, bytes) {
  if (key.endsWith('.zip')) return zipSync({ 'index.js': strToU8(NO_OP_HANDLER) });
  const replace = (name, value) => (name === 'ZipFile' ? NO_OP_HANDLER : value);
  return JSON.stringify(parseTemplate(bytes.toString()), replace);
}

test.each([
  ['deletes its ENIs', 3 * MINUTE, 'No handler logged a removal'],
  ['orphans its ENIs', Infinity, 'Expected the stack status DELETE_COMPLETE'],
])(
  'a no-op handler passes only the control case when Lambda %s',
  async (_label, eniDeletionDelayMs, expectedProblem) => {
    const simulated = await start({ lambda: { eniDeletionDelayMs } });
    simulated.simulation.faults.api = (call, proceed) => {
      if (call.name === 'PutObject') call.input.bytes = replaceHandlerCode(call.input.key, call.input.bytes);
      return proceed();
    };
    const { code, asExpected, confirmed, report } = await runCases(
      simulated,
      CASES.map(({ name }) => name),
    );

    expect(asExpected).toEqual(['control']);
    expect(confirmed.filter((id) => !JANITOR_INDEPENDENT_IDS.includes(id))).toEqual([]);
    expect(report).toMatch(new RegExp(`^\\| janitor \\|.*${expectedProblem}`, 'm'));
    expect(report).toMatch(/^\| net \|.*DELETE_COMPLETE.*never logged/m);
    expect([code, simulated.simulation.account.journal.protocolViolations, listRemaining(simulated)]).toEqual([
      3,
      [],
      [],
    ]);
  },
);
