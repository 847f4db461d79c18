AWSTemplateFormatVersion: '2010-09-09'
Description: A function in a VPC, with the janitor as a nested stack.

Resources:
  EniJanitor:
    Type: AWS::CloudFormation::Stack
    Properties:
      # Relative to this file. `aws cloudformation package` uploads it, with the handler's zip.
      TemplateURL: node_modules/eni-janitor/dist/templates/eni-janitor.yaml
      Parameters:
        VpcId: !Ref Vpc
        # These references make CloudFormation delete the resources after the janitor.
        SubnetIds: !Join [',', [!Ref SubnetA, !Ref SubnetB]]
        SecurityGroupIds: !Ref WorkerGroup

  Vpc:
    Type: AWS::EC2::VPC
    Properties:
      CidrBlock: 10.0.0.0/16

  SubnetA:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 10.0.0.0/24
      AvailabilityZone: !Select [0, !GetAZs '']

  SubnetB:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 10.0.1.0/24
      AvailabilityZone: !Select [1, !GetAZs '']

  WorkerGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      VpcId: !Ref Vpc
      GroupDescription: The worker function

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
        SubnetIds: [!Ref SubnetA, !Ref SubnetB]
        SecurityGroupIds: [!Ref WorkerGroup]
