import type {
  Duration,
  aws_ec2 as ec2,
  aws_iam as iam,
  aws_kms as kms,
  aws_lambda as lambda,
  aws_logs as logs,
  aws_sns as sns,
  aws_sqs as sqs,
} from 'aws-cdk-lib';

/** The janitor's response when a resource that is in use still blocks the deletion after `patience`. */
// @ts-expect-error TS1294: jsii needs an enum, which type stripping cannot run.
export enum OnBlocked {
  /** Fail the deletion with a reason that names the blocker. The janitor remains in the stack for the retry. */
  FAIL = 'FAIL',
  /** Log the blocker and respond SUCCESS, so that CloudFormation continues the deletion. */
  CONTINUE = 'CONTINUE',
}

/** Orphaned resources of other AWS services. By default they are reported and not deleted. */
// @ts-expect-error TS1294: jsii needs an enum, which type stripping cannot run.
export enum Leftover {
  /** GuardDuty's tagged VPC endpoint and security group. If only a subnet is deleted, it is removed from the endpoint. */
  GUARDDUTY = 'GUARDDUTY',
  /** Unused security groups of EKS, Kubernetes load balancers, EMR and SageMaker, and the rules that refer to them. */
  SERVICE_SECURITY_GROUPS = 'SERVICE_SECURITY_GROUPS',
  /** ENIs of RDS, Glue, DMS, MQ and QuickSight that stay detached for 3 minutes in a subnet that is being deleted. */
  SERVICE_INTERFACES = 'SERVICE_INTERFACES',
}

/** Settings of the stack's one handler function. */
export interface EniJanitorHandlerProps {
  /**
   * The execution role, if roles are managed centrally. The janitor's policies are attached unless it is immutable. An
   * immutable role's permissions must outlive the janitor: define them inline, or outside the stack.
   *
   * @default - a new role
   */
  readonly role?: iam.IRole;

  /**
   * An existing log group, so that short-lived stacks do not each leave one behind.
   *
   * @default - a new log group, which is retained
   */
  readonly logGroup?: logs.ILogGroup;

  /**
   * How long the new log group keeps its events.
   *
   * @default RetentionDays.ONE_MONTH
   */
  readonly logRetention?: logs.RetentionDays;

  /**
   * The key of the new log group. Its policy must let CloudWatch Logs use it.
   *
   * @default - CloudWatch Logs' own encryption
   */
  readonly encryptionKey?: kms.IKey;

  /**
   * A VPC to run in, if policy requires one. It cannot be a janitor's VPC, and it must reach EC2, Lambda,
   * CloudFormation and S3. The handler's deletion then waits for the handler's own ENIs.
   *
   * @default - no VPC
   */
  readonly vpc?: ec2.IVpc;

  /**
   * Where in `vpc` to run.
   *
   * @default - its private subnets
   */
  readonly vpcSubnets?: ec2.SubnetSelection;

  /**
   * Required with `vpc`. Use security groups that outlive the stack, because the handler's ENIs block their deletion.
   *
   * @default - none
   */
  readonly securityGroups?: ec2.ISecurityGroup[];

  /**
   * The Node.js runtime, 26 or later. Set it where policy pins one.
   *
   * @default - nodejs26.x
   */
  readonly runtime?: lambda.Runtime;

  /**
   * The handler runs on either. Arm is cheaper, but not offered in every Region.
   *
   * @default Architecture.X86_64
   */
  readonly architecture?: lambda.Architecture;

  /**
   * Megabytes, from 256 to 10,240. Raise it for a stack of many large nested templates.
   *
   * @default 512
   */
  readonly memorySize?: number;

  /**
   * X-Ray tracing, if policy requires it. It records the handler's invocations, and not the calls that they make.
   *
   * @default Tracing.DISABLED
   */
  readonly tracing?: lambda.Tracing;

  /**
   * A queue for requests that the handler could not finish. Restrict access to it: a request contains the presigned
   * ResponseURL.
   *
   * @default - none: CloudFormation reports an unanswered request after an hour
   */
  readonly deadLetterQueue?: sqs.IQueue;
}

export interface EniJanitorProps {
  /**
   * The construct's id. Set it to keep the janitor's logical id when the VPC's construct moves. `protect` takes none.
   *
   * @default - derived from the VPC's construct path
   */
  readonly id?: string;

  /**
   * The response when a resource that is in use blocks the deletion.
   *
   * With `CONTINUE` the janitor never fails, but CloudFormation's own error names no blocker, and a retry runs without
   * the janitor.
   *
   * @default OnBlocked.FAIL
   */
  readonly onBlocked?: OnBlocked;

  /**
   * How long a deletion may make no progress before the janitor fails and names the blockers: 1 to 55 minutes.
   *
   * A lower value reports sooner in CI, but fails on a blocker that would have been deleted a little later.
   *
   * @default Duration.minutes(25)
   */
  readonly patience?: Duration;

  /**
   * In an imported VPC, also delete other functions' orphaned Lambda ENIs after they have been detached for 2 minutes.
   * The janitor never waits for an external function's attached ENI.
   *
   * When unset, the ENIs of the stack's own functions are always deleted. `false` leaves an imported network untouched
   * and adds no guard for an imported security group, so those ENIs may remain and block that network's deletion.
   *
   * @default - true if the stack has no subnet or security group of its own in that VPC
   */
  readonly wholeVpc?: boolean;

  /**
   * Add a guard for each security group that Lambda uses, which delays its deletion until Lambda releases its ENIs.
   *
   * Without guards, a security group fails to delete if Lambda takes longer than CloudFormation's retries, about 15
   * minutes; Lambda may take 20 or more. An update that removes a function or security group is then not covered, nor
   * is a creation that fails before the janitor exists.
   *
   * @default true
   */
  readonly groupGuards?: boolean;

  /**
   * Only log what would be deleted. The role gets no mutating permission, and the janitor never fails.
   *
   * @default false
   */
  readonly dryRun?: boolean;

  /**
   * Other services' orphans to delete too, within the resources that are being deleted. Each may add permissions.
   *
   * @default - none: they are reported in the failure reason
   */
  readonly alsoRemove?: Leftover[];

  /**
   * The ARN of a shared provider, usually `Fn.importValue('eni-janitor-service-token')`. The stack then gets no asset,
   * role or function. The provider's configuration determines whether `wholeVpc` and `alsoRemove` apply.
   *
   * @default - the stack gets its own handler
   */
  readonly serviceToken?: string;

  /**
   * Settings of the handler, which all the janitors of a stack share. Give them to the first.
   *
   * @default - see each setting
   */
  readonly handler?: EniJanitorHandlerProps;
}

export interface EniJanitorProviderProps {
  /**
   * The opt-ins that a stack may request. Each may add permissions to the role, in every VPC.
   *
   * @default - none: a stack's `alsoRemove` is logged and ignored
   */
  readonly alsoRemove?: Leftover[];

  /**
   * Allow a stack to delete orphaned Lambda ENIs in an imported VPC, including those of its own functions.
   *
   * Anyone who can create and delete a stack can then trigger that in any VPC of the account.
   *
   * @default false
   */
  readonly wholeVpc?: boolean;

  /**
   * Export the function's ARN as `eni-janitor-service-token`. Turn it off for a second provider in an account and Region.
   *
   * @default true
   */
  readonly exportServiceToken?: boolean;

  /**
   * Settings of the handler.
   *
   * @default - see each setting
   */
  readonly handler?: EniJanitorHandlerProps;
}

export interface EniJanitorSafetyNetProps {
  /**
   * Only log what would be deleted. The role gets no permission to delete anything.
   *
   * @default false
   */
  readonly dryRun?: boolean;

  /**
   * Comma-separated stack name patterns, such as `pr-*,test-*`. A matching stack is deleted again if only its network
   * failed to delete and nothing blocks it any longer.
   *
   * This allows the role to delete any matching stack, because IAM has no condition key for a stack's status.
   *
   * @default - the role cannot delete a stack
   */
  readonly retryStacks?: string;

  /**
   * Comma-separated stack name patterns, such as `prod-*`. A matching stack is not cleaned up, retried or reported.
   *
   * @default - no stack is excluded
   */
  readonly excludeStacks?: string;

  /**
   * A topic, in any account, that receives a message when a failed stack needs manual action, and a daily digest.
   *
   * It also adds alarms on a missing `Heartbeat` and on `CouldNotWork`. The topic's access policy, and its key policy if
   * it is encrypted, must allow `cloudwatch.amazonaws.com`.
   *
   * @default - no messages and no alarms, and the role cannot publish
   */
  readonly notificationTopic?: sns.ITopic;

  /**
   * Settings of the function.
   *
   * @default - see each setting
   */
  readonly handler?: EniJanitorHandlerProps;
}
