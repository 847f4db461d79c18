// Which stacks `sweep` deletes again, and what it treats as pending deletion, whether a stack is named or selected by a pattern.
import { addInstance } from '../../testing/account/owners.ts';
import { buildVpcConfig, createAccountTest, denyAction, getCommands, testInAccount } from './support/account.ts';
import {
  addStack,
  createDeletingState,
  createFailedState,
  createResource,
  IN_USE,
  setStatus,
} from './support/stacks.ts';

const MINUTE = 60_000;
const NAMED = 'sweep --stack shop --yes';
const PATTERN = 'sweep --stacks sh* --yes';
const DRY_RUN = { declared: { Properties: { DryRun: 'true' } } };

/** A stack whose subnet failed to delete. DeleteStack succeeds at once, and `requests` records its input. */
function addShop(account, resources = [], { status = 'DELETE_FAILED', ...fields } = {}) {
  const subnet = createResource('Subnet', 'EC2::Subnet', account.subnetId, IN_USE);
  const stack = addStack(account, 'shop', status, [subnet, ...resources], { requests: [], ...fields });
  stack.onDelete = (input) => {
    stack.requests.push(input);
    setStatus(stack, 'DELETE_COMPLETE');
  };
  return stack;
}

/** Adds one failed attempt for each ClientRequestToken. */
function addAttempts(stack, ...tokens) {
  for (const ClientRequestToken of tokens) {
    setStatus(stack, 'DELETE_IN_PROGRESS');
    Object.assign(stack.events.at(-1), { ClientRequestToken });
    setStatus(stack, 'DELETE_FAILED');
  }
}

function failResource(stack, logicalId, { clock }) {
  Object.assign(stack.resources.get(logicalId), { ResourceStatus: 'DELETE_FAILED', Timestamp: new Date(clock.now) });
}

const createOrphanFields = (name) => ({ Description: `AWS Lambda VPC ENI-${name}` });

test.each([
  [[undefined], 1],
  [[undefined, 'eni-janitor-1'], 1],
  [[undefined, undefined], 0],
  [[undefined, 'Console-DeleteStack-1', 'eni-janitor-1'], 0],
])('after attempts with the tokens %j, a pattern calls DeleteStack %d times', (tokens, expectedCount) =>
  createAccountTest(async (account) => {
    const stack = addShop(account);
    addAttempts(stack, ...tokens);

    const { code } = await account.json(`${PATTERN} --retry-delete`);

    expect(code).toBe(expectedCount ? 0 : 3);
    expect(stack.requests).toMatchObject(
      Array(expectedCount).fill({ ClientRequestToken: expect.stringMatching(/^eni-janitor-[\w-]+$/) }),
    );
  })(),
);

testInAccount(
  "a named stack is retried after someone else's attempt, and the plan lists what will be deleted",
  async (account) => {
    const stack = addShop(account, [createResource('Orders', 'DynamoDB::Table', 'orders')]);
    addAttempts(stack, undefined, undefined);

    const { code, stderr } = await account.run(`${NAMED} --retry-delete`);

    expect(stderr).toMatch(/--retain-resources[^]*AWS::DynamoDB::Table Orders \(orders\)[^]*Deleting stack shop/);
    expect([code, stack.requests.length]).toEqual([0, 1]);
  },
);

testInAccount(
  'a bucket that failed to delete stops a pattern, and is listed in the plan of a named stack',
  async (account) => {
    const stack = addShop(account, [
      createResource('Files', 'S3::Bucket', 'files', createFailedState('It is not empty')),
    ]);

    const { code, findings } = await account.json(`${PATTERN} --retry-delete`);
    expect([code, stack.requests]).toEqual([3, []]);
    expect(findings.at(-1).reason).toMatch(
      /not deleted again because AWS::S3::Bucket Files failed.*sweep --stack shop/,
    );

    expect((await account.run(`${NAMED} --retry-delete`)).stderr).toMatch(
      /AWS::S3::Bucket Files \(files\)[^]*Deleting stack/,
    );
    expect(stack.requests).toHaveLength(1);
  },
);

test.each([NAMED, PATTERN])(
  '%s does not retry after --retain-resources, and prints the command that repeats it',
  (args) =>
    createAccountTest(async (account) => {
      const stack = addShop(account, [
        createResource('Orders', 'DynamoDB::Table', 'orders', { status: 'DELETE_SKIPPED' }),
      ]);

      const report = await account.json(`${args} --retry-delete`);

      expect([report.code, stack.requests]).toEqual([3, []]);
      const commands = getCommands(report).filter((command) => command.includes('delete-stack'));
      expect(commands[0]).toBe('cloudformation delete-stack --stack-name shop --retain-resources Orders');
      expect(commands.filter((command) => !command.includes('Orders'))).toEqual([]);
    })(),
);

test.each([
  ['only the network fails', 'Subnet', 'DELETE_COMPLETE', 0],
  ['a bucket fails after the confirmation', 'Files', 'DELETE_FAILED', 3],
])('--wait follows a running deletion in which %s', (_, logicalId, expectedStatus, expectedCode) =>
  createAccountTest(async (account) => {
    const stack = addShop(account, [createResource('Files', 'S3::Bucket', 'files')], { status: 'DELETE_IN_PROGRESS' });
    stack.resources.get('Subnet').ResourceStatus = 'DELETE_IN_PROGRESS';
    account.clock.scheduleTimer(10 * MINUTE, () => {
      failResource(stack, logicalId, account);
      setStatus(stack, 'DELETE_FAILED');
    });

    const { code } = await account.json(`${NAMED} --wait 30m --retry-delete`);

    expect([code, stack.status]).toEqual([expectedCode, expectedStatus]);
  })(),
);

testInAccount(
  'when --wait ends before the deletion does, it has swept, and warns that it did not retry',
  async (account) => {
    const stack = addShop(account, [], { status: 'DELETE_IN_PROGRESS' });
    stack.resources.get('Subnet').ResourceStatus = 'DELETE_IN_PROGRESS';
    const orphan = account.hyperplane.addOrphan(account.placement);
    const startedAt = account.clock.now;

    expect(await account.json(`${NAMED} --wait 5m --retry-delete`)).toMatchObject({
      deleted: [orphan.NetworkInterfaceId],
      stack: { status: 'DELETE_IN_PROGRESS' },
      warning: expect.stringContaining('still running'),
    });
    expect(Math.floor((account.clock.now - startedAt) / MINUTE)).toBe(5);
  },
);

test.each([NAMED, PATTERN])(
  "%s deletes the detached ENI that the stack's function waits for in an imported network",
  (args) =>
    createAccountTest(async (account) => {
      const declared = { Properties: { VpcConfig: buildVpcConfig(account.placement) } };
      const resizer = createResource('Resizer', 'Lambda::Function', 'shop-resizer', {
        ...createDeletingState(5),
        declared,
      });
      addStack(account, 'shop', 'DELETE_IN_PROGRESS', [resizer]);
      const { NetworkInterfaceId: id } = account.hyperplane.addOrphan(account.placement, createOrphanFields('earlier'));
      account.hyperplane.addOrphan({ subnetId: account.subnetId }, { live: true });

      expect(await account.json('explain --stack shop')).toMatchObject({
        code: 4,
        findings: [{ id, verdict: 'delete' }],
      });
      expect((await account.json(args)).deleted).toEqual([id]);
    })(),
);

testInAccount(
  "an ENI that a healthy stack's function shares with another function is not reported",
  async (account) => {
    const VpcConfig = buildVpcConfig(account.placement);
    for (const FunctionName of ['shop-resizer', 'billing']) account.functions.put({ FunctionName, VpcConfig });
    const resizer = createResource('Resizer', 'Lambda::Function', 'shop-resizer', {
      declared: { Properties: { VpcConfig } },
    });
    addStack(account, 'shop', 'CREATE_COMPLETE', [resizer]);

    expect(await account.json('explain --stack shop')).toMatchObject({ code: 0, findings: [] });
  },
);

test.each([
  [NAMED, 'CREATE_COMPLETE', 0],
  [PATTERN, 'CREATE_COMPLETE', 0],
  [NAMED, 'DELETE_IN_PROGRESS', 1],
  [PATTERN, 'DELETE_IN_PROGRESS', 1],
])('in an update cleanup, %s deletes from a removed subnet in %s %d ENIs', (args, status, expectedCount) =>
  createAccountTest(async (account) => {
    const dropped = [createResource('Subnet', 'EC2::Subnet', account.subnetId, { status })];
    addStack(account, 'shop', 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS', [createResource('Topic', 'SNS::Topic', 'topic')], {
      dropped,
    });
    account.hyperplane.addOrphan(account.placement, { live: expectedCount === 0 });

    expect((await account.json(args)).deleted).toHaveLength(expectedCount);
  })(),
);

testInAccount(
  "a pattern changes nothing where the stack's janitor has DryRun, and naming the stack overrides that",
  async (account) => {
    const stack = addShop(account, [createResource('Janitor', 'Custom::EniJanitor', 'eni-janitor', DRY_RUN)]);
    const orphan = account.hyperplane.addOrphan(account.placement, { live: true });

    expect(await account.json(`${PATTERN} --retry-delete`)).toMatchObject({
      code: 4,
      deleted: [],
      findings: [{ reason: expect.stringContaining('DryRun') }],
    });
    expect(stack.requests).toEqual([]);

    orphan.live = false;
    expect(await account.json(`${NAMED} --retry-delete`)).toMatchObject({
      code: 0,
      deleted: [orphan.NetworkInterfaceId],
    });
  },
);

testInAccount("the stack's own orphan is deleted within 5 s, with one function scan", async (account) => {
  const worker = createResource('Worker', 'Lambda::Function', 'shop-Worker-q7TzK2mWx9Ab', {
    status: 'DELETE_COMPLETE',
    declared: { Properties: { VpcConfig: buildVpcConfig(account.placement) } },
  });
  addShop(account, [worker, createResource('Group', 'EC2::SecurityGroup', account.groupId, IN_USE)]);
  account.hyperplane.addOrphan(account.placement, createOrphanFields('shop-Worker'));
  const startedAt = account.clock.now;

  expect((await account.json(NAMED)).deleted).toHaveLength(1);
  expect(account.clock.now - startedAt).toBeLessThan(5000);
  expect(account.journal.calls['lambda:ListFunctions']).toBe(1);
});

testInAccount('the time at the confirmation prompt counts toward the grace period', async (account) => {
  account.hyperplane.addOrphan(account.placement);
  const child = account.start(`sweep --subnet ${account.subnetId}`, {}, { isTTY: true });
  let confirmedAt;
  child.stderr.on('data', (chunk) => {
    if (!chunk.includes('[y/N]') || confirmedAt) return;
    account.clock.advance(10 * MINUTE);
    confirmedAt = account.clock.now;
    child.stdin.end('y\n');
  });

  expect((await child.ended).code).toBe(0);
  expect(account.network.enis.size).toBe(0);
  expect(account.clock.now - confirmedAt).toBeLessThan(5000);
});

test.each([NAMED, PATTERN])('%s --wait exits 3 when the update cleanup that it follows abandons a subnet', (args) =>
  createAccountTest(async (account) => {
    const { InstanceId } = addInstance(account.network, account.placement);
    const subnet = createResource('Subnet', 'EC2::Subnet', account.subnetId, createDeletingState(1));
    const stack = addStack(account, 'shop', 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS', [], { updates: [[subnet]] });
    account.clock.scheduleTimer(5 * MINUTE, () => {
      stack.events.findLast(({ LogicalResourceId }) => LogicalResourceId === 'Subnet').ResourceStatus = 'DELETE_FAILED';
      setStatus(stack, 'UPDATE_COMPLETE');
    });

    const { code, findings } = await account.json(`${args} --wait 1h`);

    expect(code).toBe(3);
    expect(findings).toMatchObject([{ owner: { id: InstanceId } }, { type: 'abandoned-resource' }]);
  })(),
);

test.each([
  ['ListImports is denied', { exports: ['vpc'] }, ['cloudformation:ListImports']],
  ['it has termination protection', { terminationProtection: true }, []],
])('a pattern does not retry a stack if %s', (_, fields, expectedUnchecked) =>
  createAccountTest(async (account) => {
    const stack = addShop(account, [], fields);
    denyAction(account.sim, 'ListImports');

    const { code, unchecked } = await account.json(`${PATTERN} --retry-delete`);

    expect(stack.requests).toEqual([]);
    expect(code).toBe(3);
    expect(unchecked.map(({ action }) => action)).toEqual(expectedUnchecked);
  })(),
);

testInAccount(
  'the plan reads each stack once, even if reading them all takes longer than their refresh interval',
  async (account) => {
    for (let index = 0; index < 12; index++) {
      addStack(account, `shop-${index}`, 'DELETE_IN_PROGRESS', [createResource('Topic', 'SNS::Topic', 'topic')], {
        since: 1,
      });
    }
    account.sim.faults.api = ({ name }, respond) => {
      if (name === 'ListStackResources') account.clock.advance(20_000);
      return respond();
    };

    expect((await account.json(PATTERN)).stacks).toHaveLength(12);
    // Once for the plan, and once for the report.
    expect(account.journal.calls['cloudformation:ListStackResources']).toBe(24);
  },
);
