// Resource types that several modules use.

export const VPC_TYPE = 'AWS::EC2::VPC';
export const SUBNET_TYPE = 'AWS::EC2::Subnet';
export const SECURITY_GROUP_TYPE = 'AWS::EC2::SecurityGroup';
export const SECURITY_GROUP_RULE_TYPES = ['AWS::EC2::SecurityGroupIngress', 'AWS::EC2::SecurityGroupEgress'];
export const VPC_ENDPOINT_TYPE = 'AWS::EC2::VPCEndpoint';
export const GATEWAY_ATTACHMENT_TYPE = 'AWS::EC2::VPCGatewayAttachment';
export const NAT_GATEWAY_TYPE = 'AWS::EC2::NatGateway';
export const INSTANCE_TYPE = 'AWS::EC2::Instance';

export const FUNCTION_TYPE = 'AWS::Lambda::Function';
export const SAM_FUNCTION_TYPE = 'AWS::Serverless::Function';
export const FUNCTION_TYPES = [FUNCTION_TYPE, SAM_FUNCTION_TYPE];
export const EVENT_SOURCE_MAPPING_TYPE = 'AWS::Lambda::EventSourceMapping';

export const STACK_TYPE = 'AWS::CloudFormation::Stack';
export const SAM_APPLICATION_TYPE = 'AWS::Serverless::Application';
export const STACK_TYPES = [STACK_TYPE, SAM_APPLICATION_TYPE];
