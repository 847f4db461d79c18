import { App, Fn, Stack, aws_ec2 as ec2, aws_lambda as lambda } from 'aws-cdk-lib';
import { EniJanitor } from 'eni-janitor';
import { app as previews } from '../../examples/shared-log-group/app.ts';
import { CLEAN, getLogText, getShippedPath, start } from './support.ts';

test('previews that share a log group delete, and leave no log group of their own', async () => {
  const simulation = await start();
  await simulation.deploy(previews);
  const handlers = simulation.getPhysicalIds('AWS::Lambda::Function', /^EniJanitorHandler/);

  const logGroups = handlers.map((name) => simulation.account.functions.get(name).LoggingConfig.LogGroup);
  expect(logGroups).toEqual(['/eni-janitor/previews', '/eni-janitor/previews']);
  expect(simulation.getPhysicalIds('AWS::Logs::LogGroup')).toHaveLength(1);
  expect(await simulation.destroy(['pr-101', 'pr-102'])).toMatchObject(CLEAN);
});

describe('the construct with serviceToken', () => {
  const getSharedProviderProps = () => ({ serviceToken: Fn.importValue('eni-janitor-service-token') });

  function createServiceApp(props, description = 'first') {
    const app = new App();
    const stack = new Stack(app, 'Service');
    const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 1 });
    new lambda.Function(stack, 'Worker', {
      vpc,
      securityGroups: [new ec2.SecurityGroup(stack, 'Group', { vpc, description })],
      runtime: lambda.Runtime.NODEJS_24_X,
      handler: 'index.handler',
      code: lambda.Code.fromInline('exports.handler = async () => {};'),
    });
    new EniJanitor(stack, vpc, props);
    return app;
  }

  async function deployService(props) {
    const simulation = await start();
    await simulation.deployTemplate('provider', getShippedPath('provider.yaml'));
    await simulation.deploy(createServiceApp(props));
    return simulation;
  }

  test('has the provider unblock a security group that an update replaces, and then delete the stack', async () => {
    const simulation = await deployService(getSharedProviderProps());
    const [oldGroupId] = simulation.getPhysicalIds('AWS::EC2::SecurityGroup');
    const { network, journal } = simulation.account;

    await simulation.deploy(createServiceApp(getSharedProviderProps(), 'second'));

    expect(journal.deletions).toHaveLength(1);
    expect(network.groups.has(oldGroupId)).toBe(false);
    expect(await simulation.destroy('Service')).toMatchObject(CLEAN);
  });

  test("can take over from a stack's own handler in an update that removes nothing", async () => {
    const simulation = await deployService({});

    await simulation.deploy(createServiceApp(getSharedProviderProps()));

    expect(simulation.getPhysicalIds('AWS::Lambda::Function', /^EniJanitor/)).toEqual([]);
    expect(getLogText(simulation)).toContain('the security group is not pending deletion');
    expect(simulation.account.journal.deletions).toEqual([]);
    expect(await simulation.destroy('Service')).toMatchObject(CLEAN);
  });
});
