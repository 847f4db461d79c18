// The resources of the stack that is being deleted, with those of its nested stacks.
import { SECURITY_GROUP_TYPE, SUBNET_TYPE, VPC_TYPE } from '../template/types.ts';

export { FUNCTION_TYPE, SECURITY_GROUP_TYPE, STACK_TYPE, SUBNET_TYPE, VPC_TYPE } from '../template/types.ts';

/** `to-delete` is every resource that CloudFormation has yet to finish deleting. */
export type ResourceState = 'to-delete' | 'deleted' | 'failed' | 'retained';

export interface StackResource {
  readonly logicalId: string;
  readonly physicalId: string;
  readonly type: string;
  readonly state: ResourceState;
  /** When its status last changed. */
  readonly at: number;
  /** The security groups that can be determined from its template. */
  readonly securityGroupIds?: readonly string[];
  /** It also has security groups from a parameter, an import or an external cluster. */
  readonly hasUnknownSecurityGroups?: boolean;
  /** Its state is `retained` only because the update cleanup does not delete it. */
  readonly isRetainedByUpdate?: boolean;
}

/** CloudFormation sets this tag on a stack's resources. Users cannot set a tag that starts with `aws:`. */
export const STACK_ID_TAG = 'aws:cloudformation:stack-id';

export class StackResources {
  static readonly NONE = new StackResources([]);

  private readonly byId = new Map<string, StackResource>();
  private readonly typesToDelete = new Set<string>();
  private readonly undeletedTypes = new Set<string>();
  private readonly ec2Ids = new Set<string>();
  readonly all: readonly StackResource[];

  constructor(all: readonly StackResource[]) {
    this.all = all;
    for (const resource of all) {
      this.byId.set(`${resource.type} ${resource.physicalId}`, resource);
      if (resource.state === 'to-delete') this.typesToDelete.add(resource.type);
      if (resource.state !== 'deleted') this.undeletedTypes.add(resource.type);
      if (resource.type.startsWith('AWS::EC2::')) this.ec2Ids.add(resource.physicalId);
    }
  }

  find(type: string, physicalId: string): StackResource | undefined {
    return this.byId.get(`${type} ${physicalId}`);
  }

  getState(type: string, physicalId: string): ResourceState | undefined {
    return this.find(type, physicalId)?.state;
  }

  getIds(type: string, states: readonly ResourceState[]): string[] {
    return this.all.flatMap((resource) =>
      resource.type === type && states.includes(resource.state) ? resource.physicalId : [],
    );
  }

  hasPendingDeletion(types: readonly string[] = []): boolean {
    return types.some((type) => this.typesToDelete.has(type));
  }

  /** Whether any resource of these types is retained, has failed to delete or is yet to be deleted. */
  hasUndeleted(types: readonly string[]): boolean {
    return types.some((type) => this.undeletedTypes.has(type));
  }

  /** Whether an ENI, security group, rule or VPC endpoint is an in-stack resource. */
  isDeclared(id: string): boolean {
    return this.ec2Ids.has(id);
  }

  /** Returns `PrivateSubnet1 (subnet-0aa1)` for an in-stack VPC, subnet or security group, and otherwise `id`. */
  formatResourceId(id: string): string {
    const resource = this.find(SUBNET_TYPE, id) ?? this.find(SECURITY_GROUP_TYPE, id) ?? this.find(VPC_TYPE, id);
    return resource ? `${resource.logicalId} (${id})` : id;
  }
}
