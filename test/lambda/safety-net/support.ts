// Runs the safety net once against a fake account.
import { runSafetyNet } from '../../../lambda/safety-net/run.ts';
import {
  createResource,
  createSecurityGroupResource,
  createSubnetResource,
  createVpcResource,
  FakeAccount,
  getStackId,
  START_TIME,
} from '../../support/fake-account.ts';
import { MINUTE } from '../support.ts';

export const FAILED = { status: 'DELETE_FAILED', at: START_TIME - 10 * MINUTE };
export const createStackEvent = (status) =>
  createResource('app', 'CloudFormation::Stack', getStackId('app'), {
    status,
    at: START_TIME - 10 * MINUTE,
    requestToken: 'eni-janitor-1',
  });
export const createAttemptEvents = (count) =>
  Array(count)
    .fill([createStackEvent('DELETE_FAILED'), createStackEvent('DELETE_IN_PROGRESS')])
    .flat();
export const FAILED_STACK = {
  status: 'DELETE_FAILED',
  deletedAt: START_TIME - 30 * MINUTE,
  roleArn: 'arn:role',
  events: createAttemptEvents(1),
};

export const createDeletingAccount = (
  contents,
  resources = [createVpcResource(), createSubnetResource(), createSecurityGroupResource()],
  stack = {},
) => new FakeAccount(contents, resources, stack);
export const createFailedAccount = (
  contents,
  resources = [createVpcResource(), createSubnetResource(FAILED), createSecurityGroupResource()],
  stack = {},
) => createDeletingAccount(contents, resources, { ...FAILED_STACK, ...stack });

export async function run(account, settings = {}) {
  const [logs, startedAt] = [[], account.now];
  const { network, stacks, control, clock } = account;
  const writeLine = (line) => logs.push(JSON.parse(line));
  await runSafetyNet({
    network,
    stacks: { ...stacks, ...control },
    clock,
    writeLine,
    dryRun: false,
    retryStacks: '',
    excludeStacks: '',
    ...settings,
  });
  const metricsLine = logs.find((line) => line._aws);
  const names = metricsLine?._aws.CloudWatchMetrics[0].Metrics.map(({ Name }) => Name) ?? [];
  const metrics = Object.fromEntries(names.map((name) => [name, metricsLine[name]]));
  return { logs, metrics, seconds: (account.now - startedAt) / 1000, removed: account.mutations.map(({ id }) => id) };
}
