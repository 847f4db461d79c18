// Invokes the handler as Lambda would, including its continuations.
import { createHandler } from '../../lambda/handler.ts';
import { SECURITY_GROUP_ID, getStackId, VPC_ID } from './fake-account.ts';

export const RESPONSE_URL = 'https://responses.invalid/path?X-Amz-Signature=secret-signature';

export const createJanitorRequest = (properties = {}, fields = {}) => ({
  RequestType: 'Delete',
  RequestId: 'request-1',
  ResponseURL: RESPONSE_URL,
  StackId: getStackId('app'),
  LogicalResourceId: 'Janitor',
  PhysicalResourceId: 'eni-janitor',
  ResourceType: 'Custom::EniJanitor',
  ResourceProperties: { ServiceToken: 'arn:handler', ServiceTimeout: '3600', VpcId: VPC_ID, ...properties },
  ...fields,
});

export const createGuardRequest = (properties = {}, fields = {}) =>
  createJanitorRequest(
    { GroupId: SECURITY_GROUP_ID, ...properties },
    {
      LogicalResourceId: 'Guard',
      PhysicalResourceId: SECURITY_GROUP_ID,
      ResourceType: 'Custom::EniJanitorGuard',
      ...fields,
    },
  );

export const createWatcherRequest = (properties = {}, fields = {}) =>
  createJanitorRequest(
    { OnBlocked: 'CONTINUE', ...properties },
    { LogicalResourceId: 'Watcher', ResourceType: 'Custom::EniJanitorWatcher', ...fields },
  );

export async function invokeHandler(
  account,
  request = createJanitorRequest(),
  { allowed, timeoutMs = 900_000, maxInvocations = 15, sendResponse = jest.fn() } = {},
) {
  const [queue, lines, payloads] = [[request], [], []];
  const invokeAsync = account.createApiMethod('lambda:InvokeFunction', (_, event) => {
    payloads.push(JSON.parse(JSON.stringify(event)));
    queue.push(payloads.at(-1));
  });
  const { network, stacks, getConcurrencyQuota, clock } = account;
  const handler = createHandler({
    network,
    stacks,
    getConcurrencyQuota,
    clock,
    invokeAsync,
    sendResponse,
    allowed,
    writeLine: (line) => lines.push(line),
  });
  let maxInvocationMs = 0;
  for (let count = 0; queue.length > 0 && count < maxInvocations; count++) {
    const startedAt = account.now;
    const getRemainingTimeInMillis = () => startedAt + timeoutMs - account.now;
    await handler(queue.shift(), {
      getRemainingTimeInMillis,
      invokedFunctionArn: 'arn:handler',
      logGroupName: '/logs/janitor',
    });
    maxInvocationMs = Math.max(maxInvocationMs, account.now - startedAt);
  }
  const responses = sendResponse.mock.calls.map(([, response]) => response);
  const logs = lines.map((line) => JSON.parse(line));
  const summary = logs.findLast(({ event }) => event === 'summary');
  return {
    ...responses[0],
    responses,
    lines,
    logs,
    summary,
    payloads,
    maxInvocationMs,
    seconds: account.elapsedMs / 1000,
  };
}
