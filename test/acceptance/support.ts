import { CASES } from '../../scripts/acceptance/cases.ts';
import { runAcceptance } from '../../scripts/acceptance/run.ts';
import { SimulatedAccount } from '../../scripts/acceptance/simulated/index.ts';

const running = [];
afterEach(() => Promise.all(running.splice(0).map((simulated) => simulated.close())));

export async function start(settings?) {
  const simulated = await SimulatedAccount.start(settings);
  running.push(simulated);
  return simulated;
}

/** Replaces `sweep` with its effect on the account, because a child process takes seconds. */
export const withQuickSweep = (aws, { simulation: { account } }) => ({
  ...aws,
  async runCli(name, ...args) {
    if (name !== 'sweep') return aws.runCli(name, ...args);
    const stackName = args[1].split('/')[1];
    const isOrphan = ({ Status, Groups }) => Status === 'available' && Groups[0].GroupName === stackName;
    account.network.removeEnis([...account.network.enis.values()].filter(isOrphan));
    return { code: 0 };
  },
});

/** Runs the named cases. `onLine` receives each progress line and a function that interrupts the run. */
export async function runCases(simulated, names, { onLine = undefined, connect = withQuickSweep } = {}) {
  const controller = new AbortController();
  const lines = [];
  let report;
  const settings = {
    accountId: simulated.accountId,
    cases: CASES.filter(({ name }) => names.includes(name)),
    signal: controller.signal,
    print(line) {
      lines.push(line);
      onLine?.(line, () => controller.abort());
    },
    save: (text) => (report = text),
  };
  const code = await simulated.run((aws) => runAcceptance(connect(aws, simulated), settings));
  const rows = [...report.matchAll(/^\| ([\w-]+) \|.*\| (confirmed|refuted|not reached) \|/gm)];
  const getIdsWithOutcome = (verdict) => rows.filter((row) => row[2] === verdict).map((row) => row[1]);
  const asExpected = [...report.matchAll(/^\| (\w+) \|.*\| as expected \|$/gm)].map((row) => row[1]).sort();
  return {
    code,
    report,
    asExpected,
    output: lines.join('\n'),
    confirmed: getIdsWithOutcome('confirmed'),
    refuted: getIdsWithOutcome('refuted'),
  };
}

export function listRemaining({ simulation: { account }, buckets }) {
  const stacks = account.stacks.filter(({ status }) => status !== 'DELETE_COMPLETE').map(({ name }) => name);
  return [...stacks, ...account.network.vpcs.keys(), ...account.network.enis.keys(), ...buckets.objects.keys()];
}
