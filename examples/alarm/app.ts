// The one alarm that an account needs in each Region: it covers every janitor and the safety net.
import { App, CfnParameter, Duration, Stack } from 'aws-cdk-lib';
import { MathExpression, Metric, TreatMissingData } from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { Topic } from 'aws-cdk-lib/aws-sns';

export const app = new App();
const stack = new Stack(app, 'EniJanitorAlarm');
const topic = Topic.fromTopicArn(stack, 'Topic', new CfnParameter(stack, 'TopicArn').valueAsString);

const createMetric = (metricName: string): Metric =>
  new Metric({ namespace: 'EniJanitor', metricName, statistic: 'Sum' });

new MathExpression({
  expression: 'blocked + couldNotWork',
  usingMetrics: { blocked: createMetric('Blocked'), couldNotWork: createMetric('CouldNotWork') },
  period: Duration.minutes(5),
})
  .createAlarm(stack, 'Alarm', {
    alarmDescription: 'eni-janitor could not work, or a stack deletion needs manual action. Run eni-janitor scan.',
    threshold: 1,
    datapointsToAlarm: 1,
    evaluationPeriods: 3,
    treatMissingData: TreatMissingData.NOT_BREACHING,
  })
  .addAlarmAction(new SnsAction(topic));
