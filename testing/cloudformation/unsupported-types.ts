// Detects unsupported types and macros that could hide a failed deletion.
import { compileWildcard } from '../account/wildcard.ts';
import { SAM_TRANSFORM, getTransforms } from './serverless-transform.ts';
import type { Template } from './template.ts';

/** These may reference a VPC, a subnet or a security group, but create no ENI and block no deletion. */
const NON_BLOCKING_TYPES = [
  'AWS::ApiGateway::*',
  'AWS::AutoScaling::LaunchConfiguration',
  'AWS::CloudWatch::*',
  'AWS::EC2::DHCPOptions',
  'AWS::EC2::FlowLog',
  'AWS::EC2::LaunchTemplate',
  'AWS::EC2::Route',
  'AWS::EC2::*Association',
  'AWS::EC2::*CidrBlock',
  'AWS::ECS::TaskDefinition',
  'AWS::ElasticLoadBalancingV2::TargetGroup',
  'AWS::IAM::*',
  'AWS::KMS::*',
  'AWS::Logs::*',
  'AWS::Route53::*',
  'AWS::S3::*',
  'AWS::ServiceDiscovery::*',
  'AWS::SSM::Parameter',
  'AWS::*::*Policy',
  'Custom::CrossRegionExport*',
  'Custom::VpcRestrictDefaultSG',
].map((pattern) => compileWildcard(pattern));
/** Exceptions to the pattern `AWS::EC2::*Association`. */
const BLOCKING_ASSOCIATIONS = ['AWS::EC2::ClientVpnTargetNetworkAssociation', 'AWS::EC2::SecurityGroupVpcAssociation'];

const NETWORK_PROPERTY = /subnet|securitygroup|vpc/i;
const NETWORK_ID = /\b(vpc|subnet|sg)-[0-9a-f]{8}/;

function hasNetworkReference(value: unknown): boolean {
  if (typeof value === 'string') return NETWORK_ID.test(value);
  if (typeof value !== 'object' || value === null) return false;
  const members = Object.entries(value).filter(([key]) => key !== 'Tags');
  return members.some(([key, member]) => NETWORK_PROPERTY.test(key) || hasNetworkReference(member));
}

/** A resource can block only a network that it references. A nested stack or a module may create one. */
export function mayBlockNetwork(type: string, properties: unknown): boolean {
  if (type === 'AWS::CloudFormation::Stack' || type.endsWith('::MODULE') || BLOCKING_ASSOCIATIONS.includes(type))
    return true;
  return !NON_BLOCKING_TYPES.some((pattern) => pattern.test(type)) && hasNetworkReference(properties);
}

/** A macro may add any resource. */
export const findUnknownMacros = (template: Template): string[] =>
  getTransforms(template).filter(
    (name) => name !== SAM_TRANSFORM && !/^AWS::(LanguageExtensions|SecretsManager-)/.test(name),
  );
