// The subset of AWS's APIs that the handlers and the CLI use.
import type { Mutation } from './decision.ts';
import type {
  Endpoint,
  Eni,
  FunctionVersion,
  Instance,
  SecurityGroup,
  SecurityGroupRule,
  Subnet,
  SubnetsByOwner,
} from './network.ts';
import type { EventRecord, ResourceRecord, StackRecord } from './stack-records.ts';

/** EC2's limit on filter values in one call. */
export const MAX_FILTER_VALUES = 200;

export interface EniFilter {
  /** `UNKNOWN_VPC` for the whole Region. */
  readonly vpcId: string | readonly string[];
  readonly subnetIds?: readonly string[];
  readonly securityGroupIds?: readonly string[];
  readonly descriptions?: readonly string[];
}

/** One page of ListFunctions, without the functions that are not in a VPC. */
export interface FunctionPage {
  readonly functions: readonly FunctionVersion[];
  /** Undefined on the last page. */
  readonly nextMarker?: string;
}

/** `all` includes published versions. `current` is only each function's $LATEST. */
export type FunctionVersions = 'all' | 'current';

export interface NetworkApi {
  listEnis(filter: EniFilter): Promise<Eni[]>;
  listSecurityGroups(vpcId: string | readonly string[]): Promise<SecurityGroup[]>;
  /** These two search every VPC, and omit what does not exist. */
  findSecurityGroups(by: 'id' | 'name', values: readonly string[]): Promise<SecurityGroup[]>;
  findSubnets(ids: readonly string[]): Promise<Subnet[]>;
  listSecurityGroupRules(securityGroupIds: readonly string[]): Promise<SecurityGroupRule[]>;
  listEndpoints(vpcId: string): Promise<Endpoint[]>;
  /** Omits an instance that EC2 no longer returns. */
  getInstanceStates(instanceIds: readonly string[]): Promise<Map<string, string>>;
  listShuttingDownInstanceIds(vpcId: string): Promise<string[]>;
  /** May be cached, since an instance's tags and operator seldom change. */
  listInstances(instanceIds: readonly string[]): Promise<Instance[]>;
  getFunctionPage(marker?: string, versions?: FunctionVersions): Promise<FunctionPage>;
  /** These two omit what does not exist. Only the CLI has the permissions for them. */
  getLoadBalancerSubnets?(ownerIds: readonly string[]): Promise<SubnetsByOwner>;
  getScalingGroupSubnets?(names: readonly string[]): Promise<SubnetsByOwner>;
  /** By NAT gateway ID. Only the CLI calls this. */
  getNatGatewayStates?(vpcId: string): Promise<Map<string, string>>;
  executeMutation(mutation: Mutation): Promise<void>;
}

export interface StackApi {
  describeStack(nameOrId: string): Promise<StackRecord>;
  listResources(stackId: string): Promise<ResourceRecord[]>;
  /** The template after transforms, as JSON or YAML. */
  getTemplate(stackId: string): Promise<string>;
  /** The events since the stack's latest update started, newest first. */
  listUpdateEvents(stackId: string): Promise<EventRecord[]>;
  /** The events of its create rollback and of every attempt to delete it, newest first. */
  listDeletionEvents(stackId: string): Promise<EventRecord[]>;
}

/** For the CLI and the safety net. The custom resources' handler does not have these permissions. */
export interface StackControl {
  /** The Region's stacks that have one of `statuses`, nested stacks included. */
  listStacks(statuses: readonly string[]): Promise<StackRecord[]>;
  /** Uses the stack's service role unless `roleArn` is set. */
  deleteStack(stackId: string, options: { requestToken: string; roleArn?: string }): Promise<void>;
}

/** An SNS message from the safety net. */
export interface Notification {
  readonly subject: string;
  readonly message: string;
}
