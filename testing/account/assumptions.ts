import { MINUTE, SECOND } from './clock.ts';

/** AWS behavior that has not been observed. Tests override each value to check the opposite case. */
export const ASSUMPTIONS = {
  /** Whether a Lambda ENI's description is unchanged by its release. */
  releasePreservesDescription: true,
  /** How long a released ENI is `available` before its type changes from `lambda` to `interface`. */
  eniTypeChangeDelayMs: 0,
  /** If false, Lambda detaches an ENI that is in use for one minute, 5 minutes after creating it. */
  remainsAttachedWhileUsed: true,
  /** How long ListFunctions omits a new function, while its ENI exists and is detached. */
  newFunctionListDelayMs: 0,
  /** Whether a function's deletion stops waiting once its ENIs are deleted, by any principal. */
  eniDeletionEndsWait: true,
  /** How long CloudFormation retries a blocked subnet, security group, gateway attachment or VPC. */
  dependencyRetryTimeoutMs: 15 * MINUTE,
  /** Whether a stack's `DeletionTime` is that of its latest attempt. */
  retryResetsDeletionTime: true,
  /** Whether GetTemplate returns the new template during an update cleanup. */
  cleanupReturnsNewTemplate: true,
  /**
   * Where an update cleanup reports a `Custom::` resource as AWS::CloudFormation::CustomResource. Users report it in
   * events.
   */
  genericTypeSources: ['events', 'resources'] as ('events' | 'resources')[],
  /** How long DescribeStacks and ListStacks return a stack's previous status. */
  statusLagMs: 10 * SECOND,
  /** Whether EC2 returns `UnknownParameter` for an unknown parameter, instead of ignoring it. */
  rejectsUnknownParameters: true,
};

export type Assumptions = typeof ASSUMPTIONS;
