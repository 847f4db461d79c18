import { Fn, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { EniJanitor, EniJanitorProvider, Leftover } from 'eni-janitor';
import { CLEAN, start } from '../templates/support.ts';
import {
  addFunction,
  addVpc,
  getResourceNames,
  createApp,
  getOnlyResource,
  createStackWithVpc,
  getStatements,
} from './support.ts';

test.each([
  [
    'another stack, by its export',
    (app) => new Stack(app, 'Provider'),
    () => Fn.importValue('eni-janitor-service-token'),
  ],
  ['the same stack, which it must outlast', (_, stack) => stack, (provider) => provider.serviceToken],
])('a provider handles a janitor from %s', async (_, scopeIn, tokenOf) => {
  const app = createApp();
  const stack = new Stack(app, 'Service');
  const provider = new EniJanitorProvider(scopeIn(app, stack), 'Provider');
  if (Stack.of(provider) !== stack) stack.node.addDependency(Stack.of(provider));
  addFunction(stack, 'Worker', { vpc: addVpc(stack) });
  EniJanitor.protect(app, { serviceToken: tokenOf(provider) });
  const simulation = await start();
  await simulation.deploy(app);

  expect(simulation.getPhysicalIds('AWS::Lambda::Function', /EniJanitorHandler/)).toHaveLength(1);
  expect(await simulation.destroy('Service')).toMatchObject(CLEAN);
});

test.each([
  [{}, ',', false],
  [{ alsoRemove: [Leftover.GUARDDUTY], wholeVpc: true }, 'GUARDDUTY,WHOLE_VPC', true],
])('with %j it allows "%s"', (props, allowed, mayDeleteEndpoints) => {
  const stack = new Stack(createApp(), 'Provider');
  new EniJanitorProvider(stack, 'Provider', props);

  expect(getOnlyResource(stack, 'AWS::Lambda::Function').Properties.Environment.Variables).toEqual({
    ENI_JANITOR_ALLOWED: allowed,
  });
  expect(
    getStatements(stack)
      .flatMap(({ Action }) => Action)
      .includes('ec2:DeleteVpcEndpoints'),
  ).toBe(mayDeleteEndpoints);
});

test("a provider can omit its export, and coexist with a stack's own handler", () => {
  const { stack, vpc } = createStackWithVpc();
  new EniJanitorProvider(stack, 'Provider', { exportServiceToken: false });
  new EniJanitor(stack, vpc);

  expect(Template.fromStack(stack).toJSON().Outputs).toBeUndefined();
  expect(getResourceNames(stack, 'AWS::Lambda::Function')).toHaveLength(2);
});

test('an invalid prop throws with a remediation', () => {
  const stack = new Stack(createApp(), 'Provider');

  expect(() => new EniJanitorProvider(stack, 'A', { wholevpc: true })).toThrow('Did you mean wholeVpc?');
  expect(() => new EniJanitorProvider(stack, 'B', { alsoRemove: 'GUARDDUTY' })).toThrow('alsoRemove must be a list');
});
