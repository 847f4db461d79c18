// Sends `doctor` requests directly to the built handler, as any principal that can invoke it could.
import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { findHandler, denyAction, startSimulation } from '../cli/doctor/support.ts';
import { buildApp, createOneFunctionBuilder } from '../scenarios/run-scenario.ts';

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

async function deployApp() {
  const sim = await startSimulation();
  await sim.deploy(buildApp(createOneFunctionBuilder({})));
  const { endpoint, account } = sim;
  const credentials = { accessKeyId: sim.environment.AWS_ACCESS_KEY_ID, secretAccessKey: 'dummy' };
  const client = new LambdaClient({ endpoint, region: account.names.region, credentials });
  async function send(event) {
    const command = new InvokeCommand({ FunctionName: findHandler(sim).FunctionName, Payload: JSON.stringify(event) });
    return JSON.parse((await client.send(command)).Payload.transformToString());
  }
  return { sim, send, stackId: sim.getStack('App').record.id, vpcId: sim.getPhysicalIds('AWS::EC2::VPC')[0] };
}

test('responds with only actions and verdicts, even when an action is denied', async () => {
  const { sim, send, stackId, vpcId } = await deployApp();
  denyAction(sim, 'handler', 'ec2:DeleteNetworkInterface');
  const response = await send({ Doctor: { stackId, network: { vpcId } } });
  const call = {
    action: expect.stringMatching(/^[a-z2]+:[A-Za-z]+$/),
    verdict: expect.stringMatching(/^(allow|deni)ed$/),
  };

  expect(response).toEqual({ calls: Array(15).fill(call) });
  expect(response.calls).toContainEqual({ action: 'ec2:DeleteNetworkInterface', verdict: 'denied' });
  expect(sim.account.journal.logs.map(({ line }) => JSON.parse(line).event)).toEqual(['doctor']);
});

test('rejects a malformed request with the invalid field, and makes no API call', async () => {
  const { sim, send, stackId } = await deployApp();
  const buildSubnetRequest = (subnetIds) => ({ stackId, network: { vpcId: 'vpc-unknown', subnetIds } });
  const requests = {
    stackId: [null, 'App', {}, { stackId: 'App' }, { stackId: [stackId] }, { stackId: `${stackId}\n` }],
    vpcId: [null, {}, { vpcId: 'vpc-*' }, { vpcId: ['vpc-01'] }].map((network) => ({ stackId, network })),
    subnetIds: [undefined, [], 'subnet-01', ['*'], Array(201).fill('subnet-01')].map(buildSubnetRequest),
  };

  for (const [field, malformed] of Object.entries(requests)) {
    for (const Doctor of malformed)
      expect(await send({ Doctor })).toEqual({ refused: expect.stringContaining(`${field} must`) });
  }
  expect(Object.keys(sim.account.journal.calls)).toEqual(['lambda:InvokeFunction']);
});

test('only checks permissions when the event also has the fields of a Delete request', async () => {
  const { sim, send, stackId, vpcId } = await deployApp();
  const response = await send({
    Doctor: { stackId, network: { vpcId, DryRun: false }, DryRun: false },
    RequestType: 'Delete',
    StackId: stackId,
    ResponseURL: `${sim.endpoint}/never`,
    ResourceProperties: { VpcId: vpcId },
  });
  const { safetyViolations, protocolViolations, deletions, logs } = sim.account.journal;

  expect(response.calls).toContainEqual({ action: 'ec2:DeleteNetworkInterface', verdict: 'allowed' });
  expect([...safetyViolations, ...protocolViolations, ...deletions]).toEqual([]);
  expect(logs).toHaveLength(1);
});
