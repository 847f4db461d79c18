AWSTemplateFormatVersion: '2010-09-09'
Description: A function whose group has a guard. It needs provider.yaml, deployed once in the account and Region.

Resources:
  EniJanitor:
    Type: Custom::EniJanitor
    Properties:
      ServiceToken: !ImportValue eni-janitor-service-token
      ServiceTimeout: 3600
      VpcId: !ImportValue network-vpc-id

  WorkerGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      VpcId: !ImportValue network-vpc-id
      GroupDescription: The worker function

  # Deleted after the function. It delays the security group's deletion until its Lambda ENIs are deleted.
  WorkerGroupGuard:
    Type: Custom::EniJanitorGuard
    Properties:
      ServiceToken: !ImportValue eni-janitor-service-token
      ServiceTimeout: 3600
      VpcId: !ImportValue network-vpc-id
      GroupId: !GetAtt WorkerGroup.GroupId

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              Service: lambda.amazonaws.com
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole

  Worker:
    Type: AWS::Lambda::Function
    DependsOn: WorkerGroupGuard
    Properties:
      Runtime: nodejs26.x
      Handler: index.handler
      Code:
        ZipFile: exports.handler = async () => 'hello';
      Role: !GetAtt WorkerRole.Arn
      VpcConfig:
        SubnetIds: [!ImportValue network-subnet-id]
        SecurityGroupIds: [!Ref WorkerGroup]
