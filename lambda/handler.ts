// The custom resources' handler. Create and Update only validate their properties, and Delete runs lambda/delete.
// Whatever happens, each invocation ends in one response or one continuation.
import middy from '@middy/core';
import type { Context } from 'aws-lambda';
import { JANITOR_PHYSICAL_ID } from '../core/contract.ts';
import { isTransientError } from '../core/model/api-error.ts';
import type { NetworkApi, StackApi } from '../core/model/ports.ts';
import { RESPONSE_MARGIN_MS } from '../core/model/timing.ts';
import { retryUntil } from '../core/util/async.ts';
import { SECOND } from '../core/util/time.ts';
import type { Clock } from '../core/util/time.ts';
import { ResponseError } from './cfn-response.ts';
import type { CustomResourceResponse } from './cfn-response.ts';
import { handleDelete } from './delete/index.ts';
import type { InvocationResult } from './delete/index.ts';
import { createLowQuotaCheck } from './delete/invocation.ts';
import { INTERNAL_ERROR } from './delete/stop-conditions.ts';
import { InvalidPropertyError, parseSettings, restrictToAllowed } from './properties.ts';
import { getPhysicalId, parseContinuation, serializeContinuation, validateResponseUrl } from './protocol.ts';
import type { Continuation, Request } from './protocol.ts';
import { createLogger, emitMetrics, LogEvent } from './telemetry.ts';

/** Lambda's recursive loop detection stops a chain of about 16 invocations. */
const MAX_INVOCATION_COUNT = 16;
const INVOKE_RETRY_DELAY_MS = 5 * SECOND;

export interface HandlerDependencies {
  readonly network: NetworkApi;
  readonly stacks: StackApi;
  readonly getConcurrencyQuota: () => Promise<number | undefined>;
  readonly invokeAsync: (functionArn: string, event: object) => Promise<void>;
  readonly sendResponse: (request: Request, response: CustomResourceResponse, clock: Clock) => Promise<void>;
  readonly writeLine: (line: string) => void;
  readonly clock: Clock;
  /** The opt-ins that a shared provider allows, separated by commas. */
  readonly allowed?: string;
}

type Internal = { startedAt: number };
type MiddyRequest = middy.Request<Request, InvocationResult | null, Error, Context, Internal>;
type Middleware = middy.MiddlewareObj<Request, InvocationResult | null, Error, Context, Internal>;

async function handleRequest(
  request: Request,
  context: Context,
  signal: AbortSignal,
  dependencies: HandlerDependencies,
): Promise<InvocationResult> {
  const { network, stacks, clock, allowed } = dependencies;
  const log = createLogger(request, dependencies.writeLine);
  const requested = parseSettings(request);
  const settings = restrictToAllowed(requested, allowed);
  if (
    settings.enabledOptIns.size < requested.enabledOptIns.size ||
    (requested.includeImportedVpc && !settings.includeImportedVpc)
  ) {
    log(LogEvent.OptInNotAllowed, { cause: 'the shared provider does not allow every requested opt-in', allowed });
  }
  switch (request.RequestType) {
    case 'Create':
    case 'Update':
      return { status: 'SUCCESS', physicalId: getPhysicalId(request, settings) };
    case 'Delete':
      return handleDelete({
        request,
        settings,
        continuation: parseContinuation(request, clock.now()),
        timeoutMs: context.getRemainingTimeInMillis(),
        signal,
        functionName: context.functionName,
        logGroupName: context.logGroupName,
        hasLowQuota: createLowQuotaCheck(dependencies.getConcurrencyQuota),
        network,
        stacks,
        clock,
        log,
      });
    default:
      throw new InvalidPropertyError('RequestType must be Create, Update or Delete.');
  }
}

/** An error of ours never fails a Delete. */
function handleError(request: Request, error: unknown, { clock, writeLine }: HandlerDependencies): InvocationResult {
  const status = request.RequestType === 'Delete' ? 'SUCCESS' : 'FAILED';
  const cause = error instanceof Error ? error.message : String(error);
  const trace = error instanceof Error && !(error instanceof InvalidPropertyError) ? error.stack : undefined;
  const log = createLogger(request, writeLine);
  log(LogEvent.Summary, { status, rule: INTERNAL_ERROR.name, cause, trace });
  // A FAILED response needs no metric: whoever deploys sees it.
  if (status === 'FAILED') return { status, reason: cause };
  emitMetrics(log, clock.now(), { [INTERNAL_ERROR.metric]: 1 });
  return { status };
}

/** Retries transient errors for as long as there would still be time to respond instead. */
async function invokeContinuation(
  { event, context }: MiddyRequest,
  continuation: Continuation,
  { invokeAsync, clock, writeLine }: HandlerDependencies,
): Promise<void> {
  if (continuation.invocationCount >= MAX_INVOCATION_COUNT) {
    throw new Error(`The request has used all ${MAX_INVOCATION_COUNT} invocations that Lambda allows in a chain.`);
  }
  const payload = serializeContinuation(continuation);
  const hasTimeLeft = (): boolean => context.getRemainingTimeInMillis() >= 2 * RESPONSE_MARGIN_MS;
  await retryUntil(
    clock,
    () => invokeAsync(context.invokedFunctionArn, { ...event, HandOff: payload }),
    (error) => (isTransientError(error) && hasTimeLeft() ? INVOKE_RETRY_DELAY_MS : undefined),
  );
  createLogger(event, writeLine)(LogEvent.Continuation, payload);
}

async function finishInvocation(
  middyRequest: MiddyRequest,
  result: InvocationResult,
  dependencies: HandlerDependencies,
): Promise<void> {
  const { event } = middyRequest;
  if ('continuation' in result) {
    return invokeContinuation(middyRequest, result.continuation, dependencies).catch((error: unknown) =>
      finishInvocation(middyRequest, handleError(event, error, dependencies), dependencies),
    );
  }
  const physicalId = result.physicalId ?? event.PhysicalResourceId ?? JANITOR_PHYSICAL_ID;
  return dependencies.sendResponse(event, { ...result, physicalId }, dependencies.clock);
}

const createUrlValidator = ({ writeLine }: HandlerDependencies): Middleware => ({
  before(middyRequest) {
    const cause = validateResponseUrl(middyRequest.event);
    if (!cause) return;
    createLogger(middyRequest.event, writeLine)(LogEvent.InvalidRequest, { cause });
    middyRequest.earlyResponse = null;
  },
});

const createResponder = (dependencies: HandlerDependencies): Middleware => ({
  before({ internal }) {
    internal.startedAt = dependencies.clock.now();
  },
  after: (middyRequest) => finishInvocation(middyRequest, middyRequest.response as InvocationResult, dependencies),
  async onError(middyRequest) {
    const { event, error, internal } = middyRequest;
    // The response is decided but not delivered. Throwing makes Lambda retry the request.
    if (error instanceof ResponseError) return;

    // Middy throws a TimeoutError when an iteration is still running RESPONSE_MARGIN_MS before the function's Timeout.
    const previous = parseContinuation(event, internal.startedAt);
    const continuation = {
      ...previous,
      lastProgressAt: dependencies.clock.now(),
      invocationCount: previous.invocationCount + 1,
    };
    const result = error?.name === 'TimeoutError' ? { continuation } : handleError(event, error, dependencies);
    await finishInvocation(middyRequest, result, dependencies);
    middyRequest.earlyResponse = null;
  },
});

export function createHandler(
  dependencies: HandlerDependencies,
): (event: Request, context: Context) => Promise<unknown> {
  return middy<Request, InvocationResult | null>(
    (request: Request, context: Context, { signal }: { signal: AbortSignal }) =>
      handleRequest(request, context, signal, dependencies),
    { timeoutEarlyInMillis: RESPONSE_MARGIN_MS },
  ).use([createUrlValidator(dependencies), createResponder(dependencies)]);
}
