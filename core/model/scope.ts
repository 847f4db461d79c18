// What one entry point may evaluate in one VPC. No resource outside a scope is evaluated, so none is modified.
import type { Eni } from './network.ts';
import { SUBNET_TYPE } from './stack-resources.ts';
import type { StackResources } from './stack-resources.ts';

export interface AwsEnvironment {
  readonly partition: string;
  readonly region: string;
  readonly accountId: string;
}

/** A Lambda function that is pending deletion with its stack. */
export interface StackFunction {
  readonly name: string;
  /** The name without the suffix that CloudFormation generated. Undefined if the template sets FunctionName. */
  readonly baseName?: string;
  /** The `getPlacementKey` of each of its ENIs. Empty if its subnets or security groups cannot be determined. */
  readonly placementKeys: readonly string[];
}

/** core/reconcile/scopes.ts has every constructor. */
export interface Scope {
  readonly env: AwsEnvironment;
  readonly vpcId: string;
  readonly isVpcPendingDeletion: boolean;
  /** The subnets and security groups that are pending deletion. */
  readonly subnetIds: ReadonlySet<string>;
  readonly securityGroupIds: ReadonlySet<string>;
  readonly resources: StackResources;
  /** Lambda ENIs on these security groups are in scope even if the security group is retained. */
  readonly guardedSecurityGroupIds?: ReadonlySet<string>;
  /** The ENIs of these functions are in scope even in an imported or retained network. */
  readonly stackFunctions?: readonly StackFunction[];
  /** Every other detached Lambda ENI in the VPC is in scope too (`wholeVpc`). */
  readonly includeUnattributedEnis?: boolean;
  /** Restricts the three fields above, where the role may delete ENIs only in these subnets. */
  readonly permittedSubnetIds?: ReadonlySet<string>;
  /** If set, only these ENIs are in scope. */
  readonly selectedEniIds?: ReadonlySet<string>;
  /** Only Lambda ENIs are in scope: for a guard, and for a janitor in an update cleanup. */
  readonly lambdaOnly?: boolean;
  /** The functions that the stack is deleting or has deleted. They are evidence, and add nothing to the scope. */
  readonly deletedFunctions?: readonly StackFunction[];
}

export type ScopeVpc = Pick<Scope, 'vpcId' | 'permittedSubnetIds'>;

export const isScopeEmpty = (scope: Scope): boolean =>
  !scope.isVpcPendingDeletion &&
  !scope.includeUnattributedEnis &&
  !scope.subnetIds.size &&
  !scope.securityGroupIds.size &&
  !scope.guardedSecurityGroupIds?.size &&
  !scope.stackFunctions?.length;

export const isSubnetPendingDeletion = (scope: Scope, subnetId: string): boolean =>
  scope.subnetIds.has(subnetId) ||
  (scope.isVpcPendingDeletion && scope.resources.getState(SUBNET_TYPE, subnetId) !== 'retained');

/** The subnet and security groups in scope whose deletion `eni` blocks. */
export const getBlockedResourceIds = (eni: Eni, scope: Scope): string[] => [
  ...(isSubnetPendingDeletion(scope, eni.subnetId) ? [eni.subnetId] : []),
  ...eni.securityGroupIds.filter((id) => scope.securityGroupIds.has(id)),
];
