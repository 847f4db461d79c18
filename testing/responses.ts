// Two ways to capture a handler's response. Both reject a response that CloudFormation would reject.
import nodeModule from 'node:module';
import { listen } from './api/loopback.ts';
import type { HttpRequest } from './api/loopback.ts';
import type { CustomResourceEvent, CustomResourceResponse } from './cloudformation/protocol.ts';
import { findBodyViolations, findPutViolations, SIGNATURE } from './cloudformation/response-validation.ts';
import { lambdaContext } from './events.ts';
import type { LambdaContext } from './events.ts';

function parseValidResponse(body: string, violations: string[]): CustomResourceResponse {
  if (violations.length > 0)
    throw new Error(`CloudFormation would reject the response: it ${violations.join('; it ')}.`);
  return JSON.parse(body) as CustomResourceResponse;
}

/**
 * Calls an async handler with `ResponseURL` set to a loopback port, and returns its response. Rejects unless the
 * handler has sent exactly one valid response when it returns.
 */
export async function captureResponse<Event extends CustomResourceEvent>(
  handler: (event: Event, context: LambdaContext) => Promise<unknown>,
  event: Event,
  context: LambdaContext = lambdaContext(),
): Promise<CustomResourceResponse> {
  const puts: HttpRequest[] = [];
  const server = await listen((put) => {
    puts.push(put);
    return { headers: { connection: 'close' } };
  });
  try {
    await handler({ ...event, ResponseURL: `${server.url}/response${SIGNATURE}` }, context);
  } finally {
    server.close();
  }
  const [put] = puts;
  if (!put) throw new Error('The handler returned without responding, so CloudFormation would wait for its timeout.');
  if (puts.length > 1) throw new Error(`The handler responded ${puts.length} times. CloudFormation uses the first.`);
  return parseValidResponse(put.body, findPutViolations(put, event));
}

/** The interface of the `cfn-response` module, and the responses sent through it. */
export interface CfnResponseMock {
  readonly SUCCESS: 'SUCCESS';
  readonly FAILED: 'FAILED';
  /** Throws if CloudFormation would reject the response. */
  readonly send: (
    event: CustomResourceEvent,
    context: Pick<LambdaContext, 'logStreamName'> & Partial<Pick<LambdaContext, 'done'>>,
    status: 'SUCCESS' | 'FAILED',
    data?: Record<string, unknown>,
    physicalResourceId?: string,
    noEcho?: boolean,
  ) => Promise<void>;
  /** Oldest first. */
  readonly responses: CustomResourceResponse[];
  /**
   * Makes `require` and `import` of `cfn-response` use this mock, instead of any that was installed earlier. Call it
   * before loading the handler. Jest resolves every module itself, and Vitest every `import`: use `jest.mock` or
   * `vi.doMock` for those.
   */
  readonly install: () => void;
}

const MODULE_URL = 'eni-janitor:cfn-response';
const SEND_KEY = 'eni-janitor.cfn-response.send';
/** Looks `send` up on each call, because Node caches both this module and the handler that loaded it. */
const MODULE_SOURCE = `
  exports.SUCCESS = 'SUCCESS';
  exports.FAILED = 'FAILED';
  exports.send = (...args) => globalThis[Symbol.for('${SEND_KEY}')](...args);`;

function installSend(send: CfnResponseMock['send']): void {
  if (!(Symbol.for(SEND_KEY) in globalThis)) {
    nodeModule.registerHooks({
      resolve: (specifier, context, next) =>
        specifier === 'cfn-response' ? { url: MODULE_URL, shortCircuit: true } : next(specifier, context),
      load: (url, context, next) =>
        url === MODULE_URL ? { format: 'commonjs', source: MODULE_SOURCE, shortCircuit: true } : next(url, context),
    });
  }
  Reflect.set(globalThis, Symbol.for(SEND_KEY), send);
}

/** Returns a mock of the `cfn-response` module that records each response instead of sending it. */
export function mockCfnResponse(): CfnResponseMock {
  const responses: CustomResourceResponse[] = [];
  const send: CfnResponseMock['send'] = (event, context, status, data, physicalResourceId, noEcho = false) => {
    const body = JSON.stringify({
      Status: status,
      Reason: `See the details in CloudWatch Log Stream: ${context.logStreamName}`,
      PhysicalResourceId: physicalResourceId || context.logStreamName,
      StackId: event.StackId,
      RequestId: event.RequestId,
      LogicalResourceId: event.LogicalResourceId,
      NoEcho: noEcho,
      Data: data,
    });
    responses.push(parseValidResponse(body, findBodyViolations(body, event)));
    context.done?.();
    return Promise.resolve();
  };
  return { SUCCESS: 'SUCCESS', FAILED: 'FAILED', send, responses, install: () => installSend(send) };
}
