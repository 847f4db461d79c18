service: orders

plugins:
  - eni-janitor/serverless

provider:
  name: aws
  runtime: nodejs24.x
  vpc:
    subnetIds: [!ImportValue network-subnet-id]
    securityGroupIds: [!Ref FunctionGroup]

# The service's own zip needs none of the tools in node_modules.
package:
  patterns: ['!**', handler.js]

functions:
  worker:
    handler: handler.handler

resources:
  Resources:
    FunctionGroup:
      Type: AWS::EC2::SecurityGroup
      Properties:
        VpcId: !ImportValue network-vpc-id
        GroupDescription: The functions of this service
