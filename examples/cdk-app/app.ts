import { App } from 'aws-cdk-lib';
import { EniJanitor } from 'eni-janitor';
import { PreviewStack } from './preview-stack.ts';

const app = new App();
const stack = new PreviewStack(app, 'EniJanitorExample');

new EniJanitor(stack, stack.vpc, { dryRun: app.node.tryGetContext('dryRun') === 'true' });
