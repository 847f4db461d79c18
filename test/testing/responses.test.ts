import {
  captureResponse,
  createEvent,
  deleteEvent,
  lambdaContext,
  mockCfnResponse,
  updateEvent,
} from 'eni-janitor/testing';

function put(event, fields = {}, request = {}) {
  const { StackId, RequestId, LogicalResourceId, PhysicalResourceId } = event;
  const body = JSON.stringify({
    Status: 'SUCCESS',
    StackId,
    RequestId,
    LogicalResourceId,
    PhysicalResourceId,
    ...fields,
  });
  return fetch(event.ResponseURL, { method: 'PUT', body: Buffer.from(body), ...request });
}

describe('events', () => {
  test('numbers and booleans arrive as strings, and lists arrive as lists', () => {
    const event = createEvent({ ResourceProperties: { Size: 2, Flags: [true] } });

    expect(event.ResourceProperties).toEqual({ ServiceToken: event.ServiceToken, Size: '2', Flags: ['true'] });
    expect(event).not.toHaveProperty('PhysicalResourceId');
  });

  test('OldResourceProperties defaults to ResourceProperties', () => {
    const ResourceProperties = { Size: 2 };

    expect(updateEvent({ ResourceProperties }).OldResourceProperties.Size).toBe('2');
    expect(updateEvent({ ResourceProperties, OldResourceProperties: { Size: 1 } }).OldResourceProperties.Size).toBe(
      '1',
    );
  });
});

describe('captureResponse', () => {
  test('returns what the handler sent', async () => {
    const handler = (event, context) => put(event, { Data: { Name: context.functionName } });
    const response = await captureResponse(handler, deleteEvent(), lambdaContext({ functionName: 'mine' }));

    expect(response).toMatchObject({ Status: 'SUCCESS', Data: { Name: 'mine' } });
  });

  test.each([
    ['without responding', async () => {}],
    ['responded 2 times', (event) => put(event).then(() => put(event))],
    ['is not a PUT', (event) => put(event, {}, { method: 'POST' })],
    ['has a content type', (event) => put(event, {}, { headers: { 'content-type': 'application/json' } })],
    ['has lost the signature', (event) => put({ ...event, ResponseURL: event.ResponseURL.split('?')[0] })],
    ['is FAILED without a Reason', (event) => put(event, { Status: 'FAILED' })],
    ['does not echo', (event) => put(event, { RequestId: 'other' })],
    ['has no valid Status', (event) => put(event, {}, { body: Buffer.from('not JSON') })],
    ['its own error', () => Promise.reject(new Error('its own error'))],
  ])('rejects a faulty handler with "%s"', async (message, handler) => {
    await expect(captureResponse(handler, deleteEvent())).rejects.toThrow(message);
  });
});

describe('mockCfnResponse', () => {
  test('defaults PhysicalResourceId to the log stream name and calls context.done, like the real module', async () => {
    const { send, SUCCESS, responses } = mockCfnResponse();
    const context = lambdaContext({ done: jest.fn() });
    await send(createEvent(), context, SUCCESS);

    expect(responses).toMatchObject([{ Status: 'SUCCESS', PhysicalResourceId: context.logStreamName }]);
    expect(context.done).toHaveBeenCalledTimes(1);
  });

  test('throws on a response that CloudFormation would reject', () => {
    const { send, SUCCESS, responses } = mockCfnResponse();

    expect(() => send(createEvent(), lambdaContext(), SUCCESS, { Text: 'x'.repeat(4096) })).toThrow('over the limit');
    expect(responses).toEqual([]);
  });
});
