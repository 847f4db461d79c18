import { aws_ec2 as ec2, Fn, NestedStack } from 'aws-cdk-lib';
import { EniJanitor } from 'eni-janitor';
import { addFunction, addVpc, buildApp, createOneFunctionBuilder } from '../../scenarios/run-scenario.ts';
import { deployNetwork, copyExample, read, save, getShippedPath } from '../../templates/support.ts';
import { getActionsWithVerdict, denyAction, runDoctorJson, findHandler, PROVIDER, startSimulation } from './support.ts';

const DELETE = 'ec2:DeleteNetworkInterface';
const TOKEN = { 'Fn::ImportValue': 'eni-janitor-service-token' };

/** Expects `count` janitors, each authorized to delete an ENI in its network. */
async function expectWorkingJanitors(sim, count, stack = 'App') {
  const report = await runDoctorJson(sim, stack);
  expect(report).toMatchObject({ code: 0, findings: [], unchecked: [] });
  expect(report.janitors.map((janitor) => getActionsWithVerdict('allowed', janitor).includes(DELETE))).toEqual(
    Array(count).fill(true),
  );
  return report;
}

test('invokes a shared provider, and reports its problem once for all of its janitors', async () => {
  const sim = await startSimulation();
  await sim.deployTemplate('provider', PROVIDER);
  await sim.deploy(
    buildApp((stack) => {
      createOneFunctionBuilder(false)(stack);
      createOneFunctionBuilder(false)(new NestedStack(stack, 'Second'));
      EniJanitor.protect(stack, { serviceToken: Fn.importValue('eni-janitor-service-token') });
    }),
  );

  const { janitors } = await expectWorkingJanitors(sim, 2);
  expect(new Set(janitors.map(({ handler }) => handler))).toEqual(new Set([findHandler(sim).FunctionArn]));
  denyAction(sim, 'handler', DELETE);
  expect((await runDoctorJson(sim)).findings).toMatchObject([{ fault: 'denied' }]);
});

test('finds the janitors of a nested VPC, also when given a nested stack that has only a function', async () => {
  const sim = await startSimulation();
  await sim.deploy(
    buildApp((stack) => {
      const vpc = addVpc(new NestedStack(stack, 'Network'));
      addFunction(new NestedStack(stack, 'Service'), 'Worker', vpc);
      new EniJanitor(stack, vpc);
    }),
  );

  await expectWorkingJanitors(sim, 2);
  expect(
    await expectWorkingJanitors(sim, 2, sim.getPhysicalIds('AWS::CloudFormation::Stack', /Service/)[0]),
  ).toMatchObject({
    stack: 'App',
  });
});

test('checks a janitor that has only SubnetIds on an ENI in those subnets', async () => {
  const sim = await startSimulation();
  const { vpcId, subnetId, groupId } = await deployNetwork(sim);
  const { functions, network } = sim.account;
  const otherVpcConfig = { SubnetIds: [network.addSubnet(vpcId).SubnetId], SecurityGroupIds: [groupId] };
  functions.put({ FunctionName: 'external', VpcConfig: otherVpcConfig });
  await sim.deploy(
    buildApp((stack) => {
      const VpcConfig = { SubnetIds: [subnetId], SecurityGroupIds: [groupId] };
      addFunction(stack, 'Worker', undefined).node.defaultChild.addPropertyOverride('VpcConfig', VpcConfig);
      EniJanitor.protect(stack);
    }),
  );

  await expectWorkingJanitors(sim, 1);
});

test.each([
  ['eni-janitor.yaml', 'false', 1],
  ['sar.yaml', 'false', 1],
  ['eni-janitor.yaml', 'true', 0],
])('finds %s as a nested stack with DryRun %s', async (file, DryRun, deletions) => {
  const sim = await startSimulation();
  const template = read(copyExample('cloudformation/parent.yaml'));
  const { Properties } = Object.values(template.Resources).find(({ Type }) => Type === 'AWS::CloudFormation::Stack');
  Object.assign(Properties, { TemplateURL: getShippedPath(file), Parameters: { ...Properties.Parameters, DryRun } });
  await sim.deployTemplate('App', save(template));
  const { code, janitors, calls } = await runDoctorJson(sim);

  expect({ code, janitors }).toMatchObject({ code: 0, janitors: [{ dryRun: DryRun === 'true' }] });
  expect(calls.filter(({ action }) => action === DELETE)).toHaveLength(deletions);
});

describe('in a plain CloudFormation template', () => {
  async function deploy(change) {
    const sim = await startSimulation();
    const { vpcId } = await deployNetwork(sim);
    const { outputs } = await sim.deployTemplate('provider', PROVIDER);
    const template = read(copyExample('cloudformation/shared-provider.yaml'));
    const { FunctionArn, FunctionName } = findHandler(sim);
    Object.assign(template, {
      Parameters: {
        Ids: { Type: 'CommaDelimitedList', Default: `none, ${vpcId}` },
        Stage: { Type: 'String', Default: 'dev' },
      },
      Mappings: { Stages: { dev: { Token: FunctionArn, Vpc: vpcId } } },
      Conditions: {
        IsDev: { 'Fn::Equals': [{ Ref: 'Stage' }, 'dev'] },
        IsLive: { 'Fn::And': [{ 'Fn::Not': [{ Condition: 'IsDev' }] }, { 'Fn::Equals': ['a', 'a'] }] },
      },
    });
    change(template.Resources, {
      FunctionName,
      output: Object.keys(outputs).find((key) => outputs[key] === FunctionArn),
    });
    await sim.deployTemplate('App', save(template));
    return sim;
  }
  const deployWithProperties = (properties) =>
    deploy(({ EniJanitor: janitor }, provider) => Object.assign(janitor.Properties, properties(provider)));
  const buildFindInMap = (key) => ({ 'Fn::FindInMap': ['Stages', { Ref: 'Stage' }, key] });

  test.each([
    ['imports', () => ({})],
    ['a mapping', () => ({ ServiceToken: buildFindInMap('Token'), VpcId: buildFindInMap('Vpc') })],
    ['a list parameter', () => ({ VpcId: { 'Fn::Select': [1, { Ref: 'Ids' }] } })],
    ["a security group's attribute", () => ({ VpcId: { 'Fn::GetAtt': 'WorkerGroup.VpcId' } })],
    ['a joined name', () => ({ VpcId: { 'Fn::ImportValue': { 'Fn::Join': ['-', ['network', 'vpc', 'id']] } } })],
    [
      "another stack's output",
      ({ output }) => ({ ServiceToken: { 'Fn::GetStackOutput': { StackName: 'provider', OutputName: output } } }),
    ],
    [
      'Fn::Sub',
      ({ FunctionName: Name }) => ({
        ServiceToken: {
          'Fn::Sub': ['arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${Name}', { Name }],
        },
      }),
    ],
    [
      'conditions',
      () => ({
        ServiceToken: { 'Fn::If': ['IsDev', TOKEN, 'none'] },
        DryRun: { 'Fn::If': ['IsLive', true, { Ref: 'AWS::NoValue' }] },
      }),
    ],
  ])('resolves the properties of a janitor through %s', async (_, properties) => {
    const { janitors } = await expectWorkingJanitors(await deployWithProperties(properties), 1);

    expect(janitors[0].resources).toEqual(['App/EniJanitor', 'App/WorkerGroupGuard']);
  });

  test('reports a dynamic reference as unknown', async () => {
    const sim = await deployWithProperties(() => ({}));
    const { bodies } = sim.getStack('App').record;
    const deployed = bodies.Processed;
    const hideExport = (name) =>
      (bodies.Processed = deployed.replaceAll(
        new RegExp(`\\{\\s*"Fn::ImportValue":\\s*"${name}"\\s*\\}`, 'g'),
        '"{{resolve:ssm:/hidden}}"',
      ));

    hideExport('network-vpc-id');
    const { code, janitors } = await runDoctorJson(sim);
    expect(code).toBe(0);
    expect(janitors[0].calls).toContainEqual({
      action: DELETE,
      verdict: 'not-tried',
      note: expect.stringMatching(/VpcId/),
    });
    hideExport('eni-janitor-service-token');
    expect(await runDoctorJson(sim)).toMatchObject({
      code: 1,
      error: expect.stringMatching(/handler of App\/EniJanitor/),
    });
  });

  test('checks a guard that has no janitor, and reports the missing janitor', async () => {
    const sim = await deploy((resources) => delete resources.EniJanitor);

    expect(await runDoctorJson(sim)).toMatchObject({
      code: 3,
      janitors: [{ resources: ['App/WorkerGroupGuard'] }],
      findings: [{ fault: 'no-janitor' }],
    });
  });

  test('exits 0 without a janitor when a condition removes the VpcConfig of the function', async () => {
    const sim = await deploy((resources) => {
      const { Properties } = resources.Worker;
      Properties.VpcConfig = { 'Fn::If': ['IsLive', Properties.VpcConfig, { Ref: 'AWS::NoValue' }] };
      delete resources.EniJanitor;
    });

    expect(await runDoctorJson(sim)).toMatchObject({ code: 0, findings: [] });
  });
});

test('does not require a janitor for a handler that runs in a VPC', async () => {
  const sim = await startSimulation();
  const { vpcId, subnetId, groupId } = await deployNetwork(sim);
  await sim.deploy(
    buildApp((stack) => {
      const attributes = {
        vpcId,
        availabilityZones: ['a'],
        privateSubnetIds: [subnetId],
        privateSubnetRouteTableIds: ['rtb-01'],
      };
      const vpc = ec2.Vpc.fromVpcAttributes(stack, 'Tools', attributes);
      const securityGroups = [ec2.SecurityGroup.fromSecurityGroupId(stack, 'ToolsGroup', groupId)];
      createOneFunctionBuilder({ handler: { vpc, securityGroups } })(stack);
    }),
  );

  await expectWorkingJanitors(sim, 1);
});

test('reports a missing janitor even when the account has a safety net', async () => {
  const sim = await startSimulation();
  await sim.deployTemplate('net', getShippedPath('safety-net.yaml'));
  await sim.deploy(buildApp(createOneFunctionBuilder(false)));
  const report = await runDoctorJson(sim);

  expect(report).toMatchObject({ code: 3, janitors: [], safetyNets: [], findings: [{ fault: 'no-janitor' }] });
  expect(report.calls.filter(({ name }) => name === 'Invoke')).toEqual([]);
});
