import { Lambda } from '@aws-sdk/client-lambda';
import { MINUTE } from '../../testing/account/clock.ts';
import {
  getArn,
  createClient,
  createHandlerResources,
  getLogLines,
  NETWORK,
  ref,
  createSource,
  start,
} from './support.ts';

async function deployHandler(body, statements?, moreResources?) {
  const simulation = await start();
  await simulation.deployTemplate(
    'App',
    createSource({ Resources: { ...createHandlerResources(body, statements), ...moreResources } }),
  );
  return { simulation, ...simulation.account };
}

const allow = (Action, Condition?) => ({ Effect: 'Allow', Action, Resource: '*', Condition });
const DELETE = { RequestType: 'Delete', LogicalResourceId: 'Widget', StackId: 'forged', PhysicalResourceId: 'id' };

describe('the runtime', () => {
  test('a handler sleeps on the simulated clock', async () => {
    const { simulation } = await deployHandler(`
      const before = new Date();
      await sleep(600_000);
      console.log(Date.now() - before, context.getRemainingTimeInMillis());`);
    await simulation.invoke('handler', {});

    expect(getLogLines(simulation)).toEqual(['600000 300000']);
  });

  test.each([
    ['setTimeout', 'await new Promise((resolve) => setTimeout(resolve, 600_000));'],
    ['setInterval', 'await new Promise((resolve) => setInterval(resolve, 600_000));'],
    ['scheduler.wait', "await require('node:timers/promises').scheduler.wait(600_000);"],
    ['an async setInterval', "for await (const _ of require('node:timers/promises').setInterval(600_000)) break;"],
    ['AbortSignal.timeout', "await require('node:events').once(AbortSignal.timeout(600_000), 'abort');"],
  ])('after waiting with %s, every clock has advanced by the delay', async (_label, wait) => {
    const { simulation } = await deployHandler(`
      const read = () => [
        Date.now(), Date.parse(Date()), performance.now(), process.uptime() * 1000, process.hrtime()[0] * 1000,
        Number(process.hrtime.bigint()) / 1e6, Temporal.Now.instant().epochMilliseconds,
        Temporal.Now.plainDateTimeISO('UTC').toZonedDateTime('UTC').epochMilliseconds,
      ];
      const before = read();
      ${wait}
      console.log(read().map((time, index) => Math.round(time - before[index])).join());`);
    await simulation.invoke('handler', {});

    expect(getLogLines(simulation)).toEqual([Array(8).fill(600_000).join()]);
  });

  test('a timer that is declared with `using` is canceled at the end of its block', async () => {
    const { simulation } = await deployHandler(`
      {
        using timer = setInterval(() => console.log('fired'), 1000);
        await sleep(1500);
      }
      await sleep(5000);`);
    await simulation.invoke('handler', {});

    expect(getLogLines(simulation)).toEqual(['fired']);
  });

  test('an invocation that times out runs again after one minute and after two more', async () => {
    const { simulation, journal } = await deployHandler('await sleep(1e7);');
    await simulation.invoke('handler', {});
    const [{ at: first }] = journal.invocations;

    expect(journal.invocations.map(({ at }) => (at - first) / MINUTE)).toEqual([0, 16, 33]);
    expect(journal.invocations[2].error).toBe('Task timed out after 900 seconds');
  });

  test('an invocation over the concurrency quota starts after the running one ends', async () => {
    const simulation = await start({ lambda: { concurrency: 1 } });
    await simulation.deployTemplate('App', createSource({ Resources: createHandlerResources('await sleep(60_000);') }));
    await Promise.all([simulation.invoke('handler', {}), simulation.invoke('handler', {})]);
    const [first, second] = simulation.account.journal.invocations;

    expect(second.at).toBeGreaterThanOrEqual(first.endedAt);
  });

  test('a chain of self-invocations is stopped at 16', async () => {
    const headers = "{ 'x-amz-invocation-type': 'Event' }";
    const { simulation, journal } = await deployHandler(
      `await call('lambda', '/2015-03-31/functions/handler/invocations', { headers: ${headers} });`,
      [allow('lambda:InvokeFunction')],
    );
    await simulation.invoke('handler', {});
    await simulation.wait(MINUTE);

    expect(journal.invocations).toHaveLength(16);
    expect(journal.protocolViolations).toEqual(['Lambda stopped a chain of 16 invocations']);
  });

  test("a synchronous invocation returns the handler's value or error", async () => {
    const { simulation } = await deployHandler(
      "if (!event.name) throw new Error('no name'); return { hello: event.name };",
    );
    async function invoke(event) {
      const input = { FunctionName: 'handler', Payload: JSON.stringify(event) };
      const { Payload, FunctionError } = await createClient(Lambda, simulation).invoke(input);
      return [FunctionError, JSON.parse(Payload.transformToString())];
    }

    expect(await invoke({ name: 'Ann' })).toEqual([undefined, { hello: 'Ann' }]);
    expect(await invoke({})).toEqual(['Unhandled', { errorMessage: 'Error: no name' }]);
  });

  test('an invocation of type DryRun does not run the handler', async () => {
    const { simulation, journal } = await deployHandler('');
    const reply = await createClient(Lambda, simulation).invoke({ FunctionName: 'handler', InvocationType: 'DryRun' });

    expect([reply.StatusCode, journal.invocations]).toEqual([204, []]);
  });

  test('a function with a reserved concurrency of 0 reports it, and never runs', async () => {
    const { Handler } = createHandlerResources('');
    Handler.Properties.ReservedConcurrentExecutions = 0;
    const { simulation, journal } = await deployHandler('', [], { Handler });
    const [lambda, named] = [createClient(Lambda, simulation), { FunctionName: 'handler' }];
    await simulation.invoke('handler', {});

    expect(await lambda.getFunctionConcurrency(named)).toMatchObject({ ReservedConcurrentExecutions: 0 });
    expect(await lambda.getFunctionConfiguration(named)).toMatchObject({ Timeout: 900 });
    await expect(lambda.invoke(named)).rejects.toThrow('Rate exceeded');
    expect(journal.invocations).toEqual([]);
  });

  test.each([
    ['events.amazonaws.com', 3],
    ['s3.amazonaws.com', 0],
  ])(
    'with a permission for %s, a rule invokes a function %i times until the rule is deleted',
    async (Principal, times) => {
      const Targets = [{ Id: 'handler', Arn: getArn('Handler') }];
      const { simulation, journal } = await deployHandler('', [], {
        Rule: { Type: 'AWS::Events::Rule', Properties: { ScheduleExpression: 'rate(5 minutes)', Targets } },
        Permission: {
          Type: 'AWS::Lambda::Permission',
          Properties: { Principal, Action: 'lambda:InvokeFunction', FunctionName: ref('Handler') },
        },
      });
      await simulation.wait(16 * MINUTE);
      await simulation.destroy();
      await simulation.wait(16 * MINUTE);

      expect(journal.invocations).toHaveLength(times);
    },
  );

  test("a connection to any port other than the simulator's is blocked", async () => {
    const other = await start();
    const { simulation, journal } = await deployHandler('await fetch(event.url).catch(() => {});');
    await simulation.invoke('handler', { url: other.endpoint });

    expect(journal.protocolViolations).toEqual([`Blocked a connection to ${new URL(other.endpoint).host}`]);
    expect(other.account.journal.protocolViolations).toEqual([]);
  });

  test("the clock advances while a call hangs, so the handler's timeout aborts the call", async () => {
    const { simulation } = await deployHandler(`
      await ec2({ Action: 'DescribeVpcs' }, AbortSignal.timeout(30_000)).catch((error) => console.log(error.name));`);
    simulation.faults.api = () => 'hang';
    await simulation.invoke('handler', {});

    expect(getLogLines(simulation)).toEqual(['TimeoutError']);
  });
});

describe('an Inactive function', () => {
  const INPUT = { FunctionName: 'handler' };

  test.each([
    [undefined, 'CodeArtifactUserPendingException', 409],
    [{ SubnetIds: [ref('Subnet')] }, 'ResourceNotReadyException', 502],
  ])(
    'with VpcConfig %j, Invoke fails with %s until the reactivation that it starts has ended',
    async (VpcConfig, name, httpStatusCode) => {
      const { Handler } = createHandlerResources('');
      Handler.Properties.VpcConfig = VpcConfig;
      const { simulation, functions, journal } = await deployHandler('', [], { ...NETWORK, Handler });
      const lambda = createClient(Lambda, simulation);
      const getState = async () => (await lambda.getFunctionConfiguration(INPUT)).State;
      const error = { name, $metadata: { httpStatusCode } };
      functions.deactivate('handler');
      await simulation.wait(10 * MINUTE);

      expect(await getState()).toBe('Inactive');
      expect((await lambda.listFunctions({})).Functions[0]).not.toHaveProperty('State');
      await expect(lambda.invoke(INPUT)).rejects.toMatchObject(error);
      await simulation.wait(MINUTE / 2);
      expect(await getState()).toBe('Pending');
      await expect(lambda.invoke(INPUT)).rejects.toMatchObject(error);
      await simulation.wait(MINUTE / 2);
      expect(await getState()).toBe('Active');
      await lambda.invoke(INPUT);
      expect(journal.invocations).toHaveLength(1);
    },
  );

  test("another service's event is delivered after the reactivation", async () => {
    const { simulation, functions, journal, clock } = await deployHandler('');
    functions.deactivate('handler');
    const sentAt = clock.now;
    await simulation.invoke('handler', {});

    expect(journal.invocations.map(({ at }) => at - sentAt)).toEqual([61_000]);
  });
});

describe('the role', () => {
  const CALL_EC2 = 'for (const form of event) console.log(await ec2(form));';
  const buildDeleteRequest = ({ NetworkInterfaceId }) => ({ Action: 'DeleteNetworkInterface', NetworkInterfaceId });

  test('a policy scoped to a VPC denies deleting an ENI in another VPC, or one that no longer exists', async () => {
    const inVpc = { ArnLike: { 'ec2:Vpc': { 'Fn::Sub': 'arn:aws:ec2:*:*:vpc/${Vpc}' } } };
    const { simulation, network, hyperplane, journal } = await deployHandler(
      CALL_EC2,
      [allow('ec2:Delete*', inVpc)],
      NETWORK,
    );
    const inScopeEni = hyperplane.addOrphan({ subnetId: simulation.getPhysicalIds('AWS::EC2::Subnet')[0] });
    const outOfScopeEni = hyperplane.addOrphan({ subnetId: network.addSubnet(network.addVpc().VpcId).SubnetId });
    await simulation.invoke('handler', [inScopeEni, inScopeEni, outOfScopeEni].map(buildDeleteRequest));

    expect(getLogLines(simulation)).toEqual(['OK', 'UnauthorizedOperation', 'UnauthorizedOperation']);
    expect(journal.denials).toEqual([expect.stringContaining(outOfScopeEni.NetworkInterfaceId)]);
  });

  test('DryRun reports whether the role and its boundary allow a call, and changes nothing', async () => {
    const { Role } = createHandlerResources('', [allow('ec2:*NetworkInterface*'), allow('ec2:DescribeVpcs')]);
    Role.Properties.PermissionsBoundary = ref('Boundary');
    const PolicyDocument = { Statement: [allow('ec2:*NetworkInterface*'), allow('ec2:DescribeSubnets')] };
    const Boundary = { Type: 'AWS::IAM::ManagedPolicy', Properties: { PolicyDocument } };
    const { simulation, hyperplane, network } = await deployHandler(CALL_EC2, [], { ...NETWORK, Role, Boundary });
    const orphan = hyperplane.addOrphan({ subnetId: simulation.getPhysicalIds('AWS::EC2::Subnet')[0] });
    const describeRequests = ['DescribeNetworkInterfaces', 'DescribeVpcs', 'DescribeSubnets'].map((Action) => ({
      Action,
    }));
    await simulation.invoke(
      'handler',
      [buildDeleteRequest(orphan), ...describeRequests].map((form) => ({ ...form, DryRun: true })),
    );

    expect(getLogLines(simulation)).toEqual([
      'DryRunOperation',
      'DryRunOperation',
      'UnauthorizedOperation',
      'UnauthorizedOperation',
    ]);
    expect(network.enis.size).toBe(1);
  });

  test('a Deny with a tag condition overrides an Allow', async () => {
    const deny = { ...allow('*', { Null: { 'aws:ResourceTag/Keep': false } }), Effect: 'Deny' };
    const { simulation, hyperplane } = await deployHandler(CALL_EC2, [allow('*'), deny], NETWORK);
    const placement = { subnetId: simulation.getPhysicalIds('AWS::EC2::Subnet')[0] };
    const enis = [
      hyperplane.addOrphan(placement),
      hyperplane.addOrphan(placement, { TagSet: [{ Key: 'Keep', Value: '' }] }),
    ];
    await simulation.invoke('handler', enis.map(buildDeleteRequest));

    expect(getLogLines(simulation)).toEqual(['OK', 'UnauthorizedOperation']);
  });

  test('a policy grants nothing once CloudFormation has deleted it', async () => {
    const PolicyDocument = { Statement: allow('ec2:DescribeVpcs') };
    const Policy = { Type: 'AWS::IAM::Policy', Properties: { Roles: [ref('Role')], PolicyDocument } };
    const { simulation } = await deployHandler(CALL_EC2, [], { Policy });
    await simulation.invoke('handler', [{ Action: 'DescribeVpcs' }]);
    await simulation.deployTemplate('App', createSource({ Resources: createHandlerResources(CALL_EC2) }));
    await simulation.invoke('handler', [{ Action: 'DescribeVpcs' }]);

    expect(getLogLines(simulation)).toEqual(['OK', 'UnauthorizedOperation']);
  });
});

describe('custom resources', () => {
  test("a provider in one stack handles another stack's Create, Update and failing Delete", async () => {
    const simulation = await start();
    const Resources = createHandlerResources(`
      console.log(event.RequestType, JSON.stringify(event.ResourceProperties.Size));
      await respond(event, event.RequestType === 'Delete' ? { Status: 'FAILED', Reason: 'blocked' } : {});`);
    const Outputs = { Token: { Value: getArn('Handler'), Export: { Name: 'token' } } };
    const createConsumerStack = (Size) => {
      const Properties = { ServiceToken: { 'Fn::ImportValue': 'token' }, Size };
      return createSource({ Resources: { Widget: { Type: 'Custom::EniJanitor', Properties } } });
    };
    await simulation.deployTemplate('Provider', createSource({ Resources, Outputs }));
    await simulation.deployTemplate('User', createConsumerStack(1));
    await simulation.deployTemplate('User', createConsumerStack(2));
    const { failures } = await simulation.destroy('User');

    expect(getLogLines(simulation)).toEqual(['Create "1"', 'Update "2"', 'Delete "2"']);
    expect(failures).toMatchObject([
      { logicalId: 'Widget', reason: expect.stringMatching(/Message returned: blocked$/) },
    ]);
  });

  test.each([
    ['never responded to its Delete', ''],
    ['over the limit of 4096', "await respond(event, { Reason: '網'.repeat(1400) });"],
    ['changes the PhysicalResourceId', "await respond(event, { PhysicalResourceId: 'other' });"],
  ])('a request returns no response when the violation is "%s"', async (violation, body) => {
    const { simulation, journal } = await deployHandler(body);

    expect(await simulation.request('handler', DELETE)).toBeUndefined();
    expect(journal.protocolViolations).toEqual([expect.stringContaining(violation)]);
  });

  test('a response is accepted after failed PUTs, and a duplicate delivery produces two responses', async () => {
    const { simulation, journal } = await deployHandler('while (!(await respond(event)).ok) await sleep(5000);');
    Object.assign(simulation.faults, { failedPutCount: 2, duplicateDelivery: true });

    expect(await simulation.request('handler', DELETE)).toMatchObject({ status: 'SUCCESS' });
    await simulation.wait(MINUTE);
    expect(journal.responses).toHaveLength(2);
  });
});
