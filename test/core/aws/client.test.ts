// Runs the SDK calls against a loopback server that returns each test's EC2 responses.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { createEc2Api } from '../../../core/aws/ec2.ts';
import { wrapSdkErrors } from '../../../core/aws/client.ts';
import { systemClock } from '../../../core/util/system-clock.ts';

const ONE_ENI_RESPONSE =
  '<Response><networkInterfaceSet><item><networkInterfaceId>eni-01</networkInterfaceId></item></networkInterfaceSet></Response>';
const buildErrorResponse = (code) =>
  `<Response><Errors><Error><Code>${code}</Code><Message>No</Message></Error></Errors></Response>`;

const listEnis = (respond) => withEc2(respond, (ec2) => ec2.listEnis({ vpcId: 'vpc-0a' }));

async function withEc2(respond, call) {
  const server = createServer(async (request, response) => respond(new URLSearchParams(await text(request)), response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const credentials = async () => ({ accessKeyId: 'dummy', secretAccessKey: 'dummy' });
  const connection = { endpoint: `http://127.0.0.1:${server.address().port}`, region: 'eu-west-1', credentials };
  try {
    return await call(createEc2Api(connection, systemClock));
  } finally {
    server.closeAllConnections();
    server.close();
  }
}

test('repeats the call without IncludeManagedResources when EC2 rejects that parameter', async () => {
  const parameterValues = [];

  const enis = await listEnis((query, response) => {
    parameterValues.push(query.get('IncludeManagedResources'));
    if (query.has('IncludeManagedResources')) response.writeHead(400).end(buildErrorResponse('UnknownParameter'));
    else response.end(ONE_ENI_RESPONSE);
  });

  expect(enis).toMatchObject([{ id: 'eni-01' }]);
  expect(parameterValues).toEqual(['true', null]);
});

test.each([
  [
    'an access denied error',
    (response) => response.writeHead(403).end(buildErrorResponse('UnauthorizedOperation')),
    'denied',
  ],
  ['a dropped connection', (response) => response.destroy(), 'transient'],
  ["a proxy's error page", (response) => response.writeHead(502).end('Bad gateway'), 'transient'],
])('throws an ApiError of the matching kind after %s', async (_, respond, kind) => {
  await expect(listEnis((_, response) => respond(response))).rejects.toMatchObject({ name: 'ApiError', kind });
});

test.each([
  ['without an error code', () => JSON.parse('null').id],
  ['with a Node.js error code', () => Buffer.from(undefined)],
])('rethrows a TypeError %s with its stack trace', async (_, bug) => {
  await expect(wrapSdkErrors('ec2:DescribeSubnets', async () => bug())).rejects.toMatchObject({
    name: 'TypeError',
    stack: expect.stringContaining('client.test.ts'),
  });
});

test('describes an instance once, and again after clearInstanceCache', async () => {
  let callCount = 0;
  const respond = (_, response) =>
    response.end(
      `<Response><reservationSet><item><instancesSet><item><instanceId>i-01</instanceId><tagSet><item><key>Call</key><value>${++callCount}</value></item></tagSet></item></instancesSet></item></reservationSet></Response>`,
    );

  const callNumbers = await withEc2(respond, async (ec2) => {
    const getCallNumber = async () => (await ec2.listInstances(['i-01']))[0].tags.Call;
    const beforeClear = [await getCallNumber(), await getCallNumber()];
    ec2.clearInstanceCache();
    return [...beforeClear, await getCallNumber()];
  });

  expect(callNumbers).toEqual(['1', '1', '2']);
});
