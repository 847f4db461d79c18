// A janitor's own log group outlives its stack. Short-lived stacks can write to one group instead, and leave nothing.
import { App, Stack } from 'aws-cdk-lib';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import { EniJanitor } from 'eni-janitor';
import { PreviewStack } from '../cdk-app/preview-stack';

const LOG_GROUP_NAME = '/eni-janitor/previews';

export const app = new App();

const shared = new Stack(app, 'PreviewLogs');
new LogGroup(shared, 'Logs', { logGroupName: LOG_GROUP_NAME, retention: RetentionDays.TWO_WEEKS });

for (const name of ['pr-101', 'pr-102']) {
  const preview = new PreviewStack(app, name);
  preview.node.addDependency(shared);
  // By name, so that a preview can be deployed from another app just as well.
  const logGroup = LogGroup.fromLogGroupName(preview, 'JanitorLogs', LOG_GROUP_NAME);
  new EniJanitor(preview, preview.vpc, { handler: { logGroup } });
}
