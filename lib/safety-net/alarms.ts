// The alarms that detect a safety net that has stopped running, or that cannot work.
import { aws_cloudwatch as cloudwatch } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { METRIC_NAMESPACE, SAFETY_NET_MINUTES } from '../../core/contract.ts';

/** A run emits its metrics when it ends, so a single period can be empty. */
const MISSING_HEARTBEAT_PERIODS = 4;

/** `actions` are the ARNs to notify. */
export function addAlarms(scope: Construct, actions: string[] | undefined): cloudwatch.CfnAlarm[] {
  const sharedProps = {
    namespace: METRIC_NAMESPACE,
    statistic: 'Sum',
    period: SAFETY_NET_MINUTES * 60,
    threshold: 1,
    alarmActions: actions,
  };
  return [
    new cloudwatch.CfnAlarm(scope, 'HeartbeatAlarm', {
      ...sharedProps,
      alarmDescription: `eni-janitor: the safety net has not run for ${MISSING_HEARTBEAT_PERIODS * SAFETY_NET_MINUTES} minutes, or has just been deployed. Run eni-janitor doctor on its stack.`,
      metricName: 'Heartbeat',
      comparisonOperator: 'LessThanThreshold',
      evaluationPeriods: MISSING_HEARTBEAT_PERIODS,
      treatMissingData: 'breaching',
      okActions: actions,
    }),
    new cloudwatch.CfnAlarm(scope, 'CouldNotWorkAlarm', {
      ...sharedProps,
      alarmDescription:
        'eni-janitor: the safety net or a janitor could not work. Look for "cause" in its log, and run eni-janitor doctor on its stack.',
      metricName: 'CouldNotWork',
      comparisonOperator: 'GreaterThanOrEqualToThreshold',
      // A metric from a log line reaches CloudWatch after its timestamp, so earlier periods are evaluated too.
      evaluationPeriods: 3,
      datapointsToAlarm: 1,
      treatMissingData: 'notBreaching',
    }),
  ];
}
