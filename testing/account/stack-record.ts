// The stack state that CloudFormation's read actions return.

export interface StackEvent {
  readonly EventId: string;
  readonly StackId: string;
  readonly StackName: string;
  readonly Timestamp: Date;
  readonly LogicalResourceId: string;
  readonly PhysicalResourceId?: string;
  readonly ResourceType: string;
  readonly ResourceStatus: string;
  readonly ResourceStatusReason?: string;
  readonly ClientRequestToken?: string;
}

export interface StackState {
  status: string;
  statusReason?: string;
  updateTime?: Date;
  deletionTime?: Date;
}

export interface StackRecord extends StackState {
  readonly id: string;
  readonly name: string;
  readonly parent?: StackRecord;
  /** Previous states, oldest first, each with the time until which a read still returns it. */
  staleStates?: (StackState & { readonly until: number })[];
  tags?: { Key: string; Value: string }[];
  /** The service role. */
  roleArn?: string;
  terminationProtection?: boolean;
  /** The `ClientRequestToken` of a root stack's latest operation. */
  clientRequestToken?: string;
  /** The template's text as deployed, and after transforms. */
  bodies: { Original: string; Processed: string };
  parameters: Record<string, string | string[]>;
  outputs: Record<string, string>;
  exports: Record<string, string>;
  /** By the output's name. */
  exportNames?: Record<string, string>;
  readonly imports: Set<string>;
  readonly events: StackEvent[];
  /**
   * Each resource's latest event, by logical ID. Includes deleted resources, but only the replacement of a replaced
   * one.
   */
  readonly resources: Map<string, StackEvent>;
}

export const isStackDeleted = ({ status }: StackRecord): boolean => status === 'DELETE_COMPLETE';
export const getRootStack = (stack: StackRecord): StackRecord => (stack.parent ? getRootStack(stack.parent) : stack);
