AWSTemplateFormatVersion: '2010-09-09'
Description: The one alarm that an account needs in each Region. It covers every janitor and the safety net.

Parameters:
  TopicArn:
    Type: String
    Description: The SNS topic to notify.

Resources:
  Alarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: eni-janitor could not work, or a stack deletion needs manual action. Run eni-janitor scan.
      AlarmActions: [!Ref TopicArn]
      Metrics:
        - { Id: total, Expression: blocked + couldNotWork, ReturnData: true }
        - Id: blocked
          ReturnData: false
          MetricStat: { Metric: { Namespace: EniJanitor, MetricName: Blocked }, Stat: Sum, Period: 300 }
        - Id: couldNotWork
          ReturnData: false
          MetricStat: { Metric: { Namespace: EniJanitor, MetricName: CouldNotWork }, Stat: Sum, Period: 300 }
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      DatapointsToAlarm: 1
      EvaluationPeriods: 3
      TreatMissingData: notBreaching
