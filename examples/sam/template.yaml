AWSTemplateFormatVersion: '2010-09-09'
Transform: AWS::Serverless-2016-10-31
Description: A SAM function in a VPC, with the janitor as a nested application.

Resources:
  EniJanitor:
    Type: AWS::Serverless::Application
    Properties:
      # Relative to this file. If you publish sar.yaml, give its ApplicationId and SemanticVersion instead.
      Location: node_modules/eni-janitor/dist/templates/sar.yaml
      Parameters:
        VpcId: !Ref Vpc
        SubnetIds: !Ref Subnet
        SecurityGroupIds: !Ref WorkerGroup

  Vpc:
    Type: AWS::EC2::VPC
    Properties:
      CidrBlock: 10.0.0.0/16

  Subnet:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 10.0.0.0/24

  WorkerGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      VpcId: !Ref Vpc
      GroupDescription: The worker function

  Worker:
    Type: AWS::Serverless::Function
    Properties:
      Runtime: nodejs26.x
      Handler: index.handler
      InlineCode: exports.handler = async () => 'hello';
      VpcConfig:
        SubnetIds: [!Ref Subnet]
        SecurityGroupIds: [!Ref WorkerGroup]
