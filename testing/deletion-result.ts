export interface TimelineEntry {
  /** Simulated seconds since the deletion, the update or the failing create began. */
  readonly seconds: number;
  /**
   * The stack name for a stack event, `handler` for the janitor's log, or `ec2` for a resource that the janitor
   * deleted.
   */
  readonly source: string;
  readonly message: string;
}

export interface DeletionFailure {
  readonly stackName: string;
  /** Set only if the stacks are in more than one Region. */
  readonly region?: string;
  readonly logicalId: string;
  readonly reason: string;
}

export interface DeletionResult {
  /** `DELETE_COMPLETE` or `DELETE_FAILED`. After a failed create, `ROLLBACK_COMPLETE` or `ROLLBACK_FAILED`. */
  readonly status: string;
  /** The duration on the virtual clock. It does not predict the duration on AWS. */
  readonly simulatedSeconds: number;
  /** Each resource that failed to delete, in nested stacks too. */
  readonly failures: DeletionFailure[];
  readonly timeline: TimelineEntry[];
  /** The IDs of the ENIs that still exist although nothing uses them. */
  readonly orphanedInterfaces: string[];
  /** The unsupported resource types and macros that may block a network. Each such resource was deleted at once. */
  readonly notModelled: string[];
}

export interface UpdateResult extends DeletionResult {
  /** The last stack's status: `UPDATE_COMPLETE`, or `UPDATE_ROLLBACK_COMPLETE` after a failed create. */
  readonly status: string;
  /** Each resource that the update cleanup abandoned. It still exists in the account, but is no longer in the stack. */
  readonly failures: DeletionFailure[];
}
