import type { Duration } from 'aws-cdk-lib';

/**
 * An external resource: a function or instance that uses your network but is not in your templates. A subnet or
 * security group is named by its logical ID, with or without the eight characters that the CDK appends, or by its
 * physical ID.
 */
export interface Outsider {
  readonly type: 'function' | 'instance';

  /** @default - the first subnet of the first function in a VPC, or else the first subnet */
  readonly subnet?: string;

  /** @default - the VPC's default security group */
  readonly securityGroup?: string;
}

/** The settings of `safety-net.yaml`. */
export interface SafetyNetOptions {
  /** @default false */
  readonly dryRun?: boolean;

  /**
   * A stack name pattern, such as `pr-*`. The safety net retries a matching stack's deletion once nothing blocks it.
   *
   * @default - no deletion is retried
   */
  readonly retryStacks?: string;
}

export interface SimulateDeletionOptions {
  /**
   * How long an ENI remains attached after its last function is deleted.
   *
   * @default Duration.minutes(4)
   */
  readonly releaseAfter?: Duration;

  /**
   * How long after its release Lambda deletes an ENI, if the function's role still allows that.
   *
   * @default - never, so every ENI is orphaned
   */
  readonly reapAfter?: Duration;

  /**
   * Whether a function's deletion waits until its ENIs are deleted, for at most 45 minutes. CloudFormation does so if
   * the deploying principal has `ec2:DescribeNetworkInterfaces`.
   *
   * @default false
   */
  readonly functionWait?: boolean;

  /**
   * CloudFormation's Express mode, in which most resources report DELETE_COMPLETE while they are still being deleted.
   *
   * @default false
   */
  readonly express?: boolean;

  /**
   * Values for template parameters, in each stack that declares them.
   *
   * @default - each parameter's default, or a placeholder where it has none
   */
  readonly parameters?: Record<string, string>;

  /**
   * External functions and instances, which are created in the network after the stacks are deployed.
   *
   * @default - none
   */
  readonly outsiders?: Outsider[];

  /**
   * The logical ID of a resource whose creation fails, with or without the CDK's hash. The result is that of the
   * rollback.
   *
   * @default - every resource is created
   */
  readonly failCreate?: string;

  /**
   * Deploys the safety net first, in each account and Region. After a failed deletion, the simulation waits for it.
   *
   * @default false
   */
  readonly safetyNet?: boolean | SafetyNetOptions;
}

export type SimulateUpdateOptions = SimulateDeletionOptions;
