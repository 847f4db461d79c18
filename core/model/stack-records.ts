// What CloudFormation's API returns about a stack and its resources.

export interface StackRecord {
  readonly id: string;
  readonly name: string;
  readonly status: string;
  readonly reason?: string;
  readonly parentId?: string;
  readonly rootId?: string;
  /** When its latest deletion or create rollback started. */
  readonly deletedAt?: number;
  readonly createdAt?: number;
  /** When its latest update started. */
  readonly updatedAt?: number;
  /** Its service role. */
  readonly roleArn?: string;
  /** Termination protection is enabled. */
  readonly isProtected: boolean;
  readonly exportNames: readonly string[];
  readonly parameters: ReadonlyMap<string, string>;
}

/** A resource summary from ListStackResources, or a stack event. */
export interface ResourceRecord {
  readonly logicalId: string;
  readonly physicalId: string;
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
  readonly at: number;
}

export interface EventRecord extends ResourceRecord {
  readonly eventId?: string;
  /** The ClientRequestToken of the operation that caused the event. */
  readonly requestToken?: string;
}

/** A resource of a stack or of one of its nested stacks. */
export interface NestedResourceRecord extends ResourceRecord {
  readonly stackId: string;
  readonly isJanitor: boolean;
}
