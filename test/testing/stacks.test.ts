import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CloudFormation } from '@aws-sdk/client-cloudformation';
import { strToU8, zipSync } from 'fflate';
import { MINUTE } from '../../testing/account/clock.ts';
import { addInstance } from '../../testing/account/owners.ts';
import { createClient, getLogLines, NETWORK, ref, createSource, start, WORKER } from './support.ts';

async function deployStack(Resources, options?, nested?) {
  const simulation = await start(options);
  const stack = await simulation.deployTemplate('App', createSource({ Resources }, nested));
  return { simulation, stack };
}

const getStatuses = (stack) =>
  Object.fromEntries([...stack.resources].map(([logicalId, latest]) => [logicalId, latest.ResourceStatus]));

describe('deletion', () => {
  test("an orphaned ENI fails its subnet and security group after 15 minutes, and the VPC's deletion is not attempted", async () => {
    const { simulation, stack } = await deployStack({ ...NETWORK, Worker: WORKER });
    const result = await simulation.destroy();

    expect(result.status).toBe('DELETE_FAILED');
    expect(Math.floor(result.simulatedSeconds / 60)).toBe(15);
    expect(result.orphanedInterfaces).toHaveLength(1);
    expect(getStatuses(stack)).toEqual({
      Worker: 'DELETE_COMPLETE',
      Subnet: 'DELETE_FAILED',
      Group: 'DELETE_FAILED',
      Vpc: 'CREATE_COMPLETE',
    });
  });

  test("with waitsForEniDeletion, a function's deletion waits until Lambda has deleted its ENI", async () => {
    const lambda = { waitsForEniDeletion: true, eniDeletionDelayMs: 20 * MINUTE };
    const { simulation } = await deployStack({ ...NETWORK, Worker: WORKER }, { lambda });
    const result = await simulation.destroy();

    expect(result.status).toBe('DELETE_COMPLETE');
    expect(Math.floor(result.simulatedSeconds / 60)).toBe(24);
  });

  test('RetainResources is accepted only for a stack in DELETE_FAILED', async () => {
    const { simulation, stack } = await deployStack({ ...NETWORK, Worker: WORKER });
    const retainResources = ['Vpc', 'Subnet', 'Group'];

    await expect(simulation.destroy('App', { retainResources })).rejects.toThrow(/DELETE_FAILED/);
    await simulation.destroy();
    expect((await simulation.destroy('App', { retainResources })).status).toBe('DELETE_COMPLETE');
    expect(getStatuses(stack).Subnet).toBe('DELETE_SKIPPED');
  });

  test.each([
    [false, 'DELETE_COMPLETE', 1],
    [true, 'ROLLBACK_COMPLETE', 0],
  ])('RetainExceptOnCreate with rollback %s ends %s with %i VPC left', async (asRollback, status, remainingCount) => {
    const { simulation } = await deployStack({ Vpc: { ...NETWORK.Vpc, DeletionPolicy: 'RetainExceptOnCreate' } });

    expect((await simulation.destroy('App', { asRollback })).status).toBe(status);
    expect(simulation.account.network.vpcs.size).toBe(remainingCount);
  });

  test('RetainResources leaves no event for a resource that the attempt does not reach, and is not carried over', async () => {
    const { simulation, stack } = await deployStack({ ...NETWORK, Worker: WORKER });
    const { network } = simulation.account;
    await simulation.destroy();
    await simulation.destroy('App', { retainResources: ['Vpc'] });
    const vpcEvents = stack.events.filter((event) => event.LogicalResourceId === 'Vpc');
    expect(vpcEvents.map((event) => event.ResourceStatus)).toEqual(['CREATE_IN_PROGRESS', 'CREATE_COMPLETE']);

    network.enis.clear();
    await simulation.destroy();
    expect(network.vpcs.size).toBe(0);
  });

  test('every event of a DeleteStack call has its ClientRequestToken, and no other event does', async () => {
    const { simulation, stack } = await deployStack({ ...NETWORK, Worker: WORKER });
    const api = createClient(CloudFormation, simulation);
    const deleteAndListTokens = async (ClientRequestToken?) => {
      const previousCount = stack.events.length;
      await api.deleteStack({ StackName: 'App', ClientRequestToken });
      await simulation.wait(20 * MINUTE);
      const { StackEvents } = await api.describeStackEvents({ StackName: 'App' });
      return [...new Set(StackEvents.slice(0, -previousCount).map((event) => event.ClientRequestToken))];
    };

    expect(await deleteAndListTokens('first')).toEqual(['first']);
    expect(await deleteAndListTokens()).toEqual([undefined]);
    expect(await deleteAndListTokens('third')).toEqual(['third']);
    await expect(deleteAndListTokens('first')).rejects.toMatchObject({ name: 'TokenAlreadyExistsException' });
    await expect(deleteAndListTokens('a:b')).rejects.toThrow('must match');
  });

  test.each([0, MINUTE])('a Lambda ENI changes type %i ms after its release', async (eniTypeChangeDelayMs) => {
    const { simulation } = await deployStack({ ...NETWORK, Worker: WORKER }, { assumptions: { eniTypeChangeDelayMs } });
    const [eni] = simulation.account.network.enis.values();
    await simulation.deployTemplate('App', createSource({ Resources: NETWORK }));
    expect(eni).toMatchObject({ Status: 'in-use', InterfaceType: 'lambda' });

    await simulation.wait(4 * MINUTE);
    expect(eni).toMatchObject({ Status: 'available', InterfaceType: eniTypeChangeDelayMs ? 'lambda' : 'interface' });
    await simulation.wait(MINUTE);
    expect(eni).toMatchObject({ Status: 'available', InterfaceType: 'interface' });
  });

  test('RetainExceptOnCreate deletes the VPC of a nested stack in a create rollback', async () => {
    const simulation = await start();
    simulation.faults.shouldFailCreate = ({ logicalId }) => logicalId === 'Last';
    const Child = { Type: 'AWS::CloudFormation::Stack', Properties: { TemplateURL: 'child' } };
    const child = { Resources: { Vpc: { ...NETWORK.Vpc, DeletionPolicy: 'RetainExceptOnCreate' } } };
    const Last = { Type: 'AWS::SNS::Topic', DependsOn: 'Child' };
    const stack = await simulation.deployTemplate('App', createSource({ Resources: { Child, Last } }, { child }));

    expect(stack.status).toBe('ROLLBACK_COMPLETE');
    expect(simulation.getPhysicalIds('AWS::EC2::VPC')).toHaveLength(1);
    expect(simulation.account.network.vpcs.size).toBe(0);
  });

  test('the events of a failed attempt still have their reasons after a retry', async () => {
    const { simulation, stack } = await deployStack({ ...NETWORK, Worker: WORKER });
    await simulation.destroy();
    await simulation.destroy();
    const { StackEvents } = await createClient(CloudFormation, simulation).describeStackEvents({ StackName: stack.id });
    const failed = StackEvents.filter((event) => event.LogicalResourceId === 'Group' && event.ResourceStatusReason);

    expect(failed.map((event) => /dependent object/.test(event.ResourceStatusReason))).toEqual([true, true]);
  });

  test('a public IP address blocks the gateway attachment', async () => {
    const Gateway = { Type: 'AWS::EC2::VPCGatewayAttachment', Properties: { VpcId: ref('Vpc') } };
    const { simulation } = await deployStack({ ...NETWORK, Gateway });
    addInstance(
      simulation.account.network,
      { subnetId: simulation.getPhysicalIds('AWS::EC2::Subnet')[0] },
      { isPublic: true },
    );

    expect((await simulation.destroy()).failures).toContainEqual({
      stackName: 'App',
      logicalId: 'Gateway',
      reason: expect.stringContaining('has some mapped public address'),
    });
  });

  test("a nested stack's failure fails its parent, and the API reports both", async () => {
    const Child = { Type: 'AWS::CloudFormation::Stack', Properties: { TemplateURL: 'child' } };
    const { simulation, stack } = await deployStack(
      { Child },
      {},
      { child: { Resources: { ...NETWORK, Worker: WORKER } } },
    );
    await simulation.destroy();
    const cloudFormation = createClient(CloudFormation, simulation);
    const [child] = (await cloudFormation.listStackResources({ StackName: 'App' })).StackResourceSummaries;
    const { Stacks } = await cloudFormation.describeStacks({ StackName: child.PhysicalResourceId });
    const { StackEvents } = await cloudFormation.describeStackEvents({ StackName: 'App' });

    expect(Stacks).toMatchObject([{ ParentId: stack.id, StackStatus: 'DELETE_FAILED' }]);
    expect(StackEvents.slice(0, 2)).toMatchObject([
      { LogicalResourceId: 'App', ResourceStatus: 'DELETE_FAILED' },
      { LogicalResourceId: 'Child', ResourceStatusReason: expect.stringContaining('Embedded stack') },
    ]);
  });

  test('a stack whose export is imported cannot be deleted before the importing stack', async () => {
    const simulation = await start();
    const Outputs = { Id: { Value: ref('Vpc'), Export: { Name: 'vpc' } } };
    const Subnet = { Type: 'AWS::EC2::Subnet', Properties: { VpcId: { 'Fn::ImportValue': 'vpc' } } };
    await simulation.deployTemplate('Network', createSource({ Resources: { Vpc: NETWORK.Vpc }, Outputs }));
    await simulation.deployTemplate('User', createSource({ Resources: { Subnet } }));

    await expect(simulation.destroy('Network')).rejects.toThrow('in use by User');
    expect((await simulation.destroy()).status).toBe('DELETE_COMPLETE');
  });
});

describe('updates', () => {
  const replacement = { ...NETWORK.Group, Properties: { VpcId: ref('Vpc'), GroupDescription: 'second' } };

  test('a replaced security group is deleted in the update cleanup, and its replacement is listed', async () => {
    const { simulation, stack } = await deployStack(NETWORK);
    const [old] = simulation.getPhysicalIds('AWS::EC2::SecurityGroup');
    await simulation.deployTemplate('App', createSource({ Resources: { ...NETWORK, Group: replacement } }));

    expect(stack.events.slice(-4).map((event) => [event.PhysicalResourceId, event.ResourceStatus])).toEqual([
      [stack.id, 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS'],
      [old, 'DELETE_IN_PROGRESS'],
      [old, 'DELETE_COMPLETE'],
      [stack.id, 'UPDATE_COMPLETE'],
    ]);
    expect(getStatuses(stack).Group).toBe('UPDATE_COMPLETE');
  });

  test('a security group that an orphaned ENI blocks is abandoned after three attempts', async () => {
    const { simulation, stack } = await deployStack({ ...NETWORK, Worker: WORKER });
    await simulation.deployTemplate('App', createSource({ Resources: { Vpc: NETWORK.Vpc, Subnet: NETWORK.Subnet } }));

    expect(stack.events.filter((event) => event.ResourceStatus === 'DELETE_FAILED')).toHaveLength(3);
    expect(stack).toMatchObject({ status: 'UPDATE_COMPLETE', statusReason: expect.stringContaining('not be deleted') });
    expect(Object.keys(getStatuses(stack))).toEqual(['Vpc', 'Subnet']);
  });
});

describe('templates', () => {
  const Topic = { Type: 'AWS::SNS::Topic' };
  const Conditions = { Never: { 'Fn::Not': [{ 'Fn::Equals': [1, '1'] }] } };

  test.each([
    ['Circular dependency', { Resources: { A: { ...Topic, DependsOn: 'B' }, B: { ...Topic, DependsOn: 'A' } } }],
    ['Unresolved', { Conditions, Resources: { A: { ...Topic, DependsOn: 'B' }, B: { ...Topic, Condition: 'Never' } } }],
    ['must have values', { Parameters: { VpcId: { Type: 'String' } } }],
    ['must match pattern', { Parameters: { VpcId: { Type: 'String', Default: 'x', AllowedPattern: 'vpc-.*' } } }],
    ['No export named', { Outputs: { A: { Value: { 'Fn::ImportValue': 'missing' } } } }],
    ['does not exist', { Resources: { A: { ...NETWORK.Subnet, Properties: { VpcId: 'vpc-0123456789abcdef0' } } } }],
  ])('an invalid template is rejected with "%s"', async (message, template) => {
    const simulation = await start();

    await expect(simulation.deployTemplate('App', createSource(template))).rejects.toThrow(message);
  });

  test('a SAM template nests a YAML template whose code is a zip in the same directory', async () => {
    const directory = mkdtempSync(join(tmpdir(), 'templates-'));
    const child = `
      Parameters: { Names: { Type: CommaDelimitedList } }
      Resources:
        Greeter:
          Type: AWS::Lambda::Function
          Properties: { FunctionName: !Select [1, !Ref Names], Handler: main.greet, Code: code.zip }
      Outputs:
        Text: { Value: !Sub '\${Greeter.Arn} in \${AWS::Region}' }`;
    const parent = `
      Transform: AWS::Serverless-2016-10-31
      Resources:
        Child:
          Type: AWS::Serverless::Application
          Properties: { Location: child.yaml, Parameters: { Names: 'a,b' } }
      Outputs:
        Text: { Value: !GetAtt Child.Outputs.Text }`;
    writeFileSync(join(directory, 'child.yaml'), child);
    writeFileSync(join(directory, 'parent.yaml'), parent);
    writeFileSync(
      join(directory, 'code.zip'),
      zipSync({ 'main.js': strToU8('exports.greet = (e) => console.log(e)') }),
    );
    const simulation = await start();
    const stack = await simulation.deployTemplate('App', join(directory, 'parent.yaml'));
    await simulation.invoke('b', 'hello');
    rmSync(directory, { recursive: true });
    const [StackName] = simulation.getPhysicalIds('AWS::CloudFormation::Stack');

    expect(stack.outputs.Text).toBe('arn:aws:lambda:us-east-1:111122223333:function:b in us-east-1');
    expect(getLogLines(simulation)).toEqual(['hello']);
    expect((await createClient(CloudFormation, simulation).getTemplate({ StackName })).TemplateBody).toBe(child);
  });
});
