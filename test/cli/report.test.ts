// The text and Markdown reports.
import { stripVTControlCharacters } from 'node:util';
import { toTags } from '../../testing/account/model.ts';
import { addInstance, addManagedEni } from '../../testing/account/owners.ts';
import { createAccountTest, testInAccount } from './support/account.ts';
import { addStack, createFailedState, createResource, IN_USE } from './support/stacks.ts';

const COLOR_TERMINAL = { TERM: 'xterm-256color' };
const UNTRUSTED =
  '::error::x ##[warning]y ##vso[task.z] @octocat #12 [a](http://b.example) <img src=x> `c` | *d* www.e.example \u001b[2J';

const getLongestLine = (text) => Math.max(...text.split('\n').map((line) => line.length));
const runInTerminal = async ({ start }, args, columns, env) =>
  (await start(args, env, { isTTY: true, columns }).ended).stdout;

function addBlockedStack(account, name = 'app', { resources = [], ...options } = {}) {
  const { SubnetId: subnetId } = account.network.addSubnet(account.vpcId);
  addManagedEni(account.network, { subnetId }, { Description: 'ES catalog' });
  addStack(
    account,
    name,
    'DELETE_FAILED',
    [createResource('Zone', 'EC2::Subnet', subnetId, IN_USE), ...resources],
    options,
  );
  return subnetId;
}

describe('explain', () => {
  testInAccount(
    'shows the blocked resource, its blocker, and the data warning directly above the command',
    async (account) => {
      const subnetId = addBlockedStack(account);

      expect(await runInTerminal(account, 'explain app', 120)).toMatch(
        new RegExp(
          `\nZone \\(${subnetId}\\) is blocked by:\n└─ \\[manual\\] OpenSearch domain catalog: eni-[^]*\n {3}Warning: this command deletes data.\n {3}\\$ aws opensearch delete-domain `,
        ),
      );
    },
  );

  test.each([80, 120])(
    'wraps at %d columns, and a continued command has the same words as in the JSON',
    createAccountTest(async (account, columns) => {
      addBlockedStack(account);

      const stdout = await runInTerminal(account, 'explain app', columns);
      const [{ fix, moreFixes }] = (await account.json('explain app')).findings;

      expect(getLongestLine(stdout.replace(/^arn:.*/m, ''))).toBeLessThanOrEqual(columns);
      for (const { argv } of [fix, ...moreFixes])
        expect(stdout.replace(/ \\\n +/g, ' ')).toContain(`$ ${argv.join(' ')}\n`);
    }),
  );

  testInAccount('highlights IDs and commands only on a terminal without NO_COLOR', async (account) => {
    const subnetId = addBlockedStack(account);

    const colored = await runInTerminal(account, 'explain app', 120, COLOR_TERMINAL);
    const plain = await runInTerminal(account, 'explain app', 120, { ...COLOR_TERMINAL, NO_COLOR: '1' });

    expect(colored).toContain(`\u001b[36m${subnetId}`);
    expect(colored).toContain('$ \u001b[1maws ');
    expect(plain).toBe(stripVTControlCharacters(colored));
    expect((await account.run('explain app', COLOR_TERMINAL)).stdout).toMatch(/^[ -~\n]*$/);
  });

  testInAccount('--format markdown prints headings, a list and fenced commands', async (account) => {
    const subnetId = addBlockedStack(account);

    const { stdout, code } = await account.run('explain app --format markdown');

    expect(code).toBe(3);
    expect(stdout).toContain(`### Zone (\`${subnetId}\`) is blocked by:\n\n- **[manual]** OpenSearch domain catalog`);
    expect(stdout).toContain('  **Warning:** this command deletes data.\n\n  ```sh\n  aws opensearch delete-domain');
  });
});

describe('untrusted text', () => {
  function addUntrustedStack(account) {
    addInstance(account.network, account.placement).Tags = toTags({ Name: UNTRUSTED });
    addStack(account, 'app', 'DELETE_FAILED', [
      createResource('Zone', 'EC2::Subnet', account.subnetId, IN_USE),
      createResource('Files', 'S3::Bucket', 'files', createFailedState(`${'::error::x '.repeat(20)}${UNTRUSTED}`)),
    ]);
    addStack(account, 'other', 'DELETE_FAILED', [], { statusReason: UNTRUSTED });
  }
  const COMMANDS = ['explain app', 'scan', 'sweep --stacks * --dry-run'];

  test.each(COMMANDS.flatMap((args) => ['text', 'json', 'markdown'].map((format) => `${args} --format ${format}`)))(
    'starts no CI command and has no control character in %s',
    createAccountTest(async (account, args) => {
      addUntrustedStack(account);

      const { stdout, code } = await account.run(args);

      expect(code).toBe(3);
      expect(stdout).not.toMatch(/^\s*::|##(vso)?\[|[^\n\P{Cc}]/mu);
    }),
  );

  test.each(['explain app', 'scan'])(
    'has its markup only inside code spans in the Markdown of %s',
    createAccountTest(async (account, args) => {
      addUntrustedStack(account);

      const { stdout } = await account.run(`${args} --format markdown`);

      expect(stdout).toContain('`@octocat`');
      expect(stdout.replace(/(`+)[^]*?(?<!`)\1(?!`)/g, '')).not.toMatch(/@|#12|http|<img|\*d|www|`/);
    }),
  );
});

describe('scan', () => {
  testInAccount('groups stacks by cause, oldest first, with one line each', async (account) => {
    addBlockedStack(account, 'new-network', { since: 40 });
    addBlockedStack(account, 'old-network', { since: 3 * 24 * 60 });
    addStack(
      account,
      'bucket',
      'DELETE_FAILED',
      [createResource('Files', 'S3::Bucket', 'files', createFailedState('full'))],
      { since: 300 },
    );

    const lines = (await runInTerminal(account, 'scan', 80)).split('\n');

    expect(lines.slice(3, 9)).toEqual([
      '  STACK        STATUS         AGE  BLOCKER',
      'Network in use (2)',
      '  old-network  DELETE_FAILED  3d   OpenSearch domain catalog',
      '  new-network  DELETE_FAILED  40m  OpenSearch domain catalog',
      'Resource failed to delete (1)',
      '  bucket       DELETE_FAILED  5h   Bucket Files (files), which failed to delete',
    ]);
  });

  testInAccount('fits 52 stacks with long names in 80 lines of 80 columns', async (account) => {
    for (let index = 0; index < 52; index++) addBlockedStack(account, `checkout-service-preview-environment-${index}`);

    const stdout = await runInTerminal(account, 'scan', 80);

    expect(stdout.match(/^ {2}checkout-/gm)).toHaveLength(52);
    expect(stdout.split('\n').length).toBeLessThanOrEqual(80);
    expect(getLongestLine(stdout)).toBeLessThanOrEqual(80);
  });

  testInAccount('counts the billable resources that are neither deleted, skipped nor free', async (account) => {
    const resources = [
      createResource('NatA', 'EC2::NatGateway', 'nat-0a'),
      createResource('NatB', 'EC2::NatGateway', 'nat-0b'),
      createResource('NatDeleted', 'EC2::NatGateway', 'nat-0c', { status: 'DELETE_COMPLETE' }),
      createResource('Retained', 'RDS::DBInstance', 'orders', { status: 'DELETE_SKIPPED' }),
      createResource('Sqs', 'EC2::VPCEndpoint', 'vpce-0a', {
        declared: { Properties: { VpcEndpointType: 'Interface' } },
      }),
      createResource('S3', 'EC2::VPCEndpoint', 'vpce-0b'),
    ];
    addBlockedStack(account, 'app', { resources });

    expect((await account.json('scan')).stacks).toMatchObject([
      { cause: 'network-in-use', billable: { 'NAT gateway': 2, 'interface endpoint': 1 } },
    ]);
    expect((await account.run('scan')).stdout).toContain('in these stacks: 2 NAT gateways, 1 interface endpoint.\n');
  });

  test.each(['CREATE_FAILED', 'UPDATE_FAILED'])(
    'lists a stack that is %s',
    createAccountTest(async (account, status) => {
      addStack(account, 'app', status, [createResource('Jobs', 'SQS::Queue', 'jobs', { status, reason: 'No quota' })]);

      expect(await account.json('scan')).toMatchObject({
        code: 3,
        stacks: [{ name: 'app', cause: 'operation-failed' }],
      });
    }),
  );
});
