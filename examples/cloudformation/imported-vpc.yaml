AWSTemplateFormatVersion: '2010-09-09'
Description: A function in another stack's network. It leaves no interface behind to block that stack later.

Resources:
  # The stack has no subnet or security group, so the janitor deletes orphaned Lambda ENIs in the whole VPC.
  EniJanitor:
    Type: AWS::CloudFormation::Stack
    Properties:
      TemplateURL: node_modules/eni-janitor/dist/templates/eni-janitor.yaml
      Parameters:
        VpcId: !ImportValue network-vpc-id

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
    Properties:
      Runtime: nodejs26.x
      Handler: index.handler
      Code:
        ZipFile: exports.handler = async () => 'hello';
      Role: !GetAtt WorkerRole.Arn
      VpcConfig:
        SubnetIds: [!ImportValue network-subnet-id]
        SecurityGroupIds: [!ImportValue network-group-id]
