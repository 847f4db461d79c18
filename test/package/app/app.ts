// A user's app. It is copied out of the checkout, and compiled and run against the installed package.
import { App, Duration, Stack, aws_ec2 as ec2, aws_lambda as lambda } from 'aws-cdk-lib';
import { EniJanitor, Leftover, OnBlocked } from 'eni-janitor';
import type { EniJanitorProps } from 'eni-janitor';
import { simulateDeletion } from 'eni-janitor/testing';
import type { DeletionResult } from 'eni-janitor/testing';

// @ts-expect-error This would compile if the package's types were missing.
export const badProps: EniJanitorProps = { patience: 25 };
// @ts-expect-error The same, for the testing entry point.
export const badResult: DeletionResult['status'] = 0;

const stack = new Stack(new App({ outdir: 'cdk.out' }), 'Installed');
const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 2, natGateways: 1 });
new lambda.Function(stack, 'Worker', {
  vpc,
  runtime: lambda.Runtime.NODEJS_22_X,
  handler: 'index.handler',
  code: lambda.Code.fromInline("exports.handler = async () => 'hello';"),
});
if (process.argv.includes('--protect')) {
  EniJanitor.protect(stack.node.root, { patience: Duration.minutes(10) });
} else if (!process.argv.includes('--without-janitor')) {
  new EniJanitor(stack, vpc, {
    onBlocked: OnBlocked.FAIL,
    patience: Duration.minutes(10),
    alsoRemove: [Leftover.GUARDDUTY],
  });
}

void simulateDeletion(stack).then(({ status, orphanedInterfaces }) =>
  console.log(JSON.stringify({ status, orphans: orphanedInterfaces.length })),
);
