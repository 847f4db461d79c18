import { App, Stack } from 'aws-cdk-lib';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { Code, Function, Runtime } from 'aws-cdk-lib/aws-lambda';
import { EniJanitor } from 'eni-janitor';
import { simulateUpdate } from 'eni-janitor/testing';

function createStack(...functionNames: string[]): Stack {
  const stack = new Stack(new App(), 'Service');
  const vpc = new Vpc(stack, 'Vpc');
  const code = Code.fromInline('exports.handler = async () => {};');
  for (const name of functionNames) {
    new Function(stack, name, { vpc, code, runtime: Runtime.NODEJS_26_X, handler: 'index.handler' });
  }
  new EniJanitor(stack, vpc);
  return stack;
}

test('an update that removes a function abandons no resource', async () => {
  const result = await simulateUpdate(createStack('Api', 'Worker'), createStack('Api'));

  expect(result).toMatchObject({ status: 'UPDATE_COMPLETE', failures: [] });
});
