import { App, Stack } from 'aws-cdk-lib';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { Code, Function, Runtime } from 'aws-cdk-lib/aws-lambda';
import { EniJanitor } from 'eni-janitor';
import { simulateDeletion } from 'eni-janitor/testing';

test('my stack deletes cleanly', async () => {
  const stack = new Stack(new App(), 'Preview');
  const vpc = new Vpc(stack, 'Vpc');
  const code = Code.fromInline('exports.handler = async () => {};');
  new Function(stack, 'Worker', { vpc, code, runtime: Runtime.NODEJS_26_X, handler: 'index.handler' });
  new EniJanitor(stack, vpc);

  expect(await simulateDeletion(stack)).toMatchObject({ status: 'DELETE_COMPLETE', failures: [], notModelled: [] });
});
