// EC2 resources, in the shape of the API's responses. Keys that start in lowercase are not serialized.
import type * as Ec2 from '@aws-sdk/client-ec2';

type With<Shape, Keys extends keyof Shape> = Shape & { [Key in Keys]-?: NonNullable<Shape[Key]> };

export interface Vpc extends With<Ec2.Vpc, 'VpcId'> {
  defaultGroupId: string;
  /** The route tables, network ACLs and gateways that CloudFormation created in the VPC. Each blocks its deletion. */
  componentIds: Set<string>;
}

export type Subnet = With<Ec2.Subnet, 'SubnetId' | 'VpcId'>;
export type SecurityGroupRule = With<Ec2.SecurityGroupRule, 'SecurityGroupRuleId' | 'GroupId' | 'IsEgress'>;

export interface SecurityGroup extends With<Ec2.SecurityGroup, 'GroupId' | 'GroupName' | 'VpcId'> {
  rules: SecurityGroupRule[];
  /** False only for a service's orphaned security group. */
  live: boolean;
}

export interface Eni extends With<Ec2.NetworkInterface, 'NetworkInterfaceId' | 'SubnetId' | 'VpcId' | 'Groups'> {
  /** Whether the ENI is in use, so that a mutating call on it is a safety violation. */
  live: boolean;
  /** The time from which DeleteNetworkInterface would succeed. */
  deletableAt: number;
}

/** An owner of ENIs other than Lambda. */
export interface Owner {
  enis: Eni[];
  /** How long CloudFormation takes to delete it. */
  deletionDelayMs: number;
}

export type Instance = With<Ec2.Instance, 'InstanceId'> & Owner;
export type NatGateway = With<Ec2.NatGateway, 'NatGatewayId'> & Owner;

export interface Endpoint extends Owner, Omit<With<Ec2.VpcEndpoint, 'VpcEndpointId' | 'SubnetIds'>, 'State'> {
  /** EC2 returns lowercase values, unlike the SDK's enumeration. */
  State: 'available' | 'deleting' | 'deleted';
  /**
   * The subnets that may be removed without a safety violation. If undefined, the endpoint is in use even with no
   * subnet.
   */
  removableSubnetIds?: string[];
}

/** An ENI's subnet and security groups. */
export interface Placement {
  readonly subnetId: string;
  /** Defaults to the VPC's default security group. */
  readonly groupIds?: string[];
}

export function toTags(pairs: Record<string, string>): Ec2.Tag[] {
  return Object.entries(pairs).map(([Key, Value]) => ({ Key, Value }));
}
