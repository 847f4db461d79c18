// Builders for the event and the context that a custom resource handler receives.
import { randomUUID } from 'node:crypto';
import { Names } from './account/names.ts';
import { stringifyScalars } from './cloudformation/protocol.ts';
import type { CreateEvent, DeleteEvent, UpdateEvent } from './cloudformation/protocol.ts';

type PropertiesKey = 'ResourceProperties' | 'OldResourceProperties';

/** Any member of the event. Properties need no `ServiceToken`, and their numbers and booleans become strings. */
export type EventFields<Event> = Partial<Omit<Event, 'RequestType' | PropertiesKey>> &
  Partial<Record<keyof Event & PropertiesKey, Record<string, unknown>>>;

export interface LambdaContext {
  functionName: string;
  functionVersion: string;
  invokedFunctionArn: string;
  memoryLimitInMB: string;
  awsRequestId: string;
  logGroupName: string;
  logStreamName: string;
  callbackWaitsForEmptyEventLoop: boolean;
  getRemainingTimeInMillis(): number;
  done(error?: Error, result?: unknown): void;
  fail(error: Error | string): void;
  succeed(result: unknown): void;
}

const NAMES = new Names();
const FUNCTION_NAME = 'test-handler';
const FUNCTION_ARN = NAMES.buildArn('lambda', `function:${FUNCTION_NAME}`);
const PHYSICAL_ID = 'test-physical-id';
const MAX_TIMEOUT_MS = 900_000;

function buildCommonFields(fields: EventFields<CreateEvent>): Omit<CreateEvent, 'RequestType'> {
  const { ServiceToken = FUNCTION_ARN, ResourceProperties = {} } = fields;
  return {
    // A closed local port, so that a response that is not captured never leaves the machine.
    ResponseURL: 'https://127.0.0.1:9/response',
    StackId: NAMES.buildArn('cloudformation', 'stack/test-stack/0a1b2c3d-0a1b-4c3d-8e4f-0a1b2c3d4e5f'),
    RequestId: randomUUID(),
    LogicalResourceId: 'TestResource',
    ResourceType: 'Custom::TestResource',
    ...fields,
    ServiceToken,
    ResourceProperties: { ServiceToken, ...stringifyScalars(ResourceProperties) },
  };
}

export function createEvent(fields: EventFields<CreateEvent> = {}): CreateEvent {
  return { ...buildCommonFields(fields), RequestType: 'Create' };
}

/** `OldResourceProperties` defaults to `ResourceProperties`. */
export function updateEvent(fields: EventFields<UpdateEvent> = {}): UpdateEvent {
  const event = buildCommonFields(fields);
  const old = stringifyScalars(fields.OldResourceProperties ?? event.ResourceProperties);
  const OldResourceProperties = { ServiceToken: event.ServiceToken, ...old };
  return { PhysicalResourceId: PHYSICAL_ID, ...event, RequestType: 'Update', OldResourceProperties };
}

export function deleteEvent(fields: EventFields<DeleteEvent> = {}): DeleteEvent {
  return { PhysicalResourceId: PHYSICAL_ID, ...buildCommonFields(fields), RequestType: 'Delete' };
}

/** Returns the context of an invocation with 15 minutes remaining. */
export function lambdaContext(fields: Partial<LambdaContext> = {}): LambdaContext {
  const deadline = Date.now() + MAX_TIMEOUT_MS;
  const ignore = (): void => undefined;
  return {
    functionName: FUNCTION_NAME,
    functionVersion: '$LATEST',
    invokedFunctionArn: FUNCTION_ARN,
    memoryLimitInMB: '128',
    awsRequestId: randomUUID(),
    logGroupName: `/aws/lambda/${FUNCTION_NAME}`,
    logStreamName: 'test-log-stream',
    callbackWaitsForEmptyEventLoop: true,
    getRemainingTimeInMillis: () => Math.max(0, deadline - Date.now()),
    done: ignore,
    fail: ignore,
    succeed: ignore,
    ...fields,
  };
}
