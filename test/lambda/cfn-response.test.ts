import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { ResponseError, sendResponse } from '../../lambda/cfn-response.ts';

const IDS = { StackId: 'stack-id', RequestId: 'request-id', LogicalResourceId: 'Janitor' };
const SUCCESS = { status: 'SUCCESS', physicalId: 'eni-janitor' };

/** `replies` are status codes, or 'reset'. The last one repeats. */
async function sendToServer(replies, response = SUCCESS, ids = IDS) {
  const [received, delaysMs] = [[], []];
  const server = createServer(async (request, response) => {
    received.push({ method: request.method, url: request.url, headers: request.headers, body: await buffer(request) });
    const reply = replies[received.length - 1] ?? replies.at(-1);
    if (reply === 'reset') response.destroy();
    else response.writeHead(reply).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const ResponseURL = `http://127.0.0.1:${server.address().port}/a%3Ab%7Cc?X-Amz-Signature=secret`;
  const error = await sendResponse({ ...ids, ResponseURL }, response, {
    sleep: async (ms) => void delaysMs.push(ms),
  }).catch((e) => e);
  server.close().closeAllConnections();
  return { received, delaysMs, error, sent: JSON.parse(received[0].body) };
}

test('PUTs the response to the presigned URL with an empty Content-Type and its length in bytes', async () => {
  const { received, sent, error } = await sendToServer([200], SUCCESS, { ...IDS, StackId: 'stäck' });

  expect(error).toBeUndefined();
  expect(received).toMatchObject([{ method: 'PUT', url: '/a%3Ab%7Cc?X-Amz-Signature=secret' }]);
  expect(received[0].headers).toMatchObject({ 'content-type': '', 'content-length': String(received[0].body.length) });
  expect(sent).toEqual({ ...IDS, StackId: 'stäck', Status: 'SUCCESS', PhysicalResourceId: 'eni-janitor' });
});

test('starts a TLS handshake when the URL is https', async () => {
  const firstBytes = [];
  const server = createTcpServer((socket) =>
    socket.once('data', ([byte]) => firstBytes.push(byte) && socket.destroy()),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const ResponseURL = `https://127.0.0.1:${server.address().port}/`;

  await expect(sendResponse({ ...IDS, ResponseURL }, SUCCESS, { sleep: async () => {} })).rejects.toThrow(
    ResponseError,
  );
  server.close();

  const TLS_HANDSHAKE = 0x16;
  expect(new Set(firstBytes)).toEqual(new Set([TLS_HANDSHAKE]));
});

test('converts a long multiline reason to 1,000 printable ASCII characters', async () => {
  const { sent } = await sendToServer([200], { ...SUCCESS, status: 'FAILED', reason: `a\nb 網~${'x'.repeat(5000)}` });

  expect(sent).toMatchObject({ Status: 'FAILED', Reason: `a?b ?~${'x'.repeat(994)}` });
});

test('truncates the reason when the body would exceed 4,096 bytes', async () => {
  const response = { status: 'FAILED', physicalId: 'p'.repeat(1024), reason: `x${'"'.repeat(999)}` };

  const { received, sent } = await sendToServer([200], response, { ...IDS, StackId: 's'.repeat(1200) });

  expect(received[0].body.length).toBeLessThanOrEqual(4096);
  expect(sent.Reason).toMatch(/^x"{500,}$/);
});

test('retries with exponential backoff until the response is accepted', async () => {
  const { received, delaysMs, error } = await sendToServer([500, 'reset', 400, 307, 204]);

  expect({ attemptCount: received.length, delaysMs, error }).toEqual({
    attemptCount: 5,
    delaysMs: [1000, 2000, 4000, 8000],
    error: undefined,
  });
});

test.each([
  [503, 6, '503'],
  ['reset', 6, 'ECONNRESET'],
  [403, 1, '403'],
])('on %s, throws after %d attempts without quoting the URL', async (reply, attemptCount, cause) => {
  const { received, error } = await sendToServer([reply]);

  expect(received).toHaveLength(attemptCount);
  expect(error).toBeInstanceOf(ResponseError);
  expect(error.message).toBe(`The response could not be sent: ${cause}.`);
});
