// The EC2 and Lambda resources of an account, with only the fields that decisions and explanations need.

export type Tags = Readonly<Record<string, string>>;

export interface Attachment {
  readonly id: string;
  readonly ownerId: string;
  readonly status: string;
  readonly instanceId?: string;
  /** The ENI is not the instance's primary ENI. Only a secondary ENI can be detached. */
  readonly isSecondary?: boolean;
}

export interface Eni {
  readonly id: string;
  readonly accountId: string;
  readonly vpcId: string;
  readonly subnetId: string;
  readonly securityGroupIds: readonly string[];
  readonly status: string;
  readonly type: string;
  readonly description: string;
  readonly requesterId: string;
  readonly requesterManaged: boolean;
  /** The principal of the service that manages it, such as `eks.amazonaws.com`. */
  readonly operator?: string;
  readonly tags: Tags;
  readonly attachment?: Attachment;
  readonly publicAddress?: { readonly ip: string; readonly associationId?: string };
}

export interface Instance {
  readonly id: string;
  readonly tags: Tags;
  readonly operator?: string;
}

export interface Subnet {
  readonly id: string;
  readonly vpcId: string;
  readonly accountId: string;
}

export interface SecurityGroup {
  readonly id: string;
  readonly vpcId: string;
  readonly accountId: string;
  readonly name: string;
  readonly tags: Tags;
  /** The IDs of the other security groups that its rules reference. */
  readonly referencedIds: readonly string[];
}

/** A rule of the security group `groupId` that references the security group `referencedId`. */
export interface SecurityGroupRule {
  readonly id: string;
  readonly groupId: string;
  readonly referencedId: string;
  readonly egress: boolean;
}

export interface Endpoint {
  readonly id: string;
  /** Lowercased, because EC2's responses and its documentation differ in case. */
  readonly state: string;
  readonly accountId: string;
  readonly serviceName: string;
  readonly requesterManaged: boolean;
  readonly subnetIds: readonly string[];
  readonly tags: Tags;
}

export const LATEST = '$LATEST';

export interface FunctionVersion {
  readonly name: string;
  readonly version: string;
  readonly subnetIds: readonly string[];
  readonly securityGroupIds: readonly string[];
}

/** Subnet IDs, keyed by the name or ID of the resource that uses them. */
export type SubnetsByOwner = ReadonlyMap<string, readonly string[]>;

export interface Inventory {
  readonly enis: readonly Eni[];
  readonly securityGroups: readonly SecurityGroup[];
  readonly rules: readonly SecurityGroupRule[];
  readonly endpoints: ReadonlyMap<string, Endpoint>;
  /** Keyed by instance ID, for the requested instances. Undefined if they could not be read. */
  readonly instanceStates?: ReadonlyMap<string, string>;
  /** The instances whose ENIs block a resource in scope, except those that could not be read. */
  readonly instances: ReadonlyMap<string, Instance>;
  readonly scalingGroupSubnets: SubnetsByOwner;
  /** For ENI owners from which a subnet can be removed, such as load balancers. */
  readonly subnetsByOwner: SubnetsByOwner;
  /** The owners that their service reports as deleted or being deleted, although their ENIs still exist. */
  readonly deletedOwnerIds: ReadonlySet<string>;
  /** The owners that their service reports as existing. An owner whose state was not read is in neither set. */
  readonly existingOwnerIds: ReadonlySet<string>;
}

export const isDetached = (eni: Eni): boolean => eni.status === 'available';
