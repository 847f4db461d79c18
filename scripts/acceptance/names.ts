// The names and the tag that identify a run's resources.

const PREFIX = 'eni-acceptance';
/** The tag key on each stack. Its value is the run ID. */
export const RUN_TAG = 'eni-janitor-acceptance';
/** The stack with the shared VPC, bucket, log group and permissions boundary. */
export const SHARED_STACK = 'shared';
/** The stack with the shared provider, which must be deleted after the stack that uses it. */
export const PROVIDER_STACK = 'service';
/** The name of the safety net's stack and of its case. */
export const SAFETY_NET_STACK = 'net';

/** Returns the name of the run's bucket and log group, which is also the prefix of its stack names. */
export const buildRunName = (runId: string): string => `${PREFIX}-${runId}`;
/** A stack's security group has the same name, which maps an ENI to its case. */
export const buildStackName = (runId: string, stack: string): string => `${buildRunName(runId)}-${stack}`;
/** The inverse of `buildStackName`. For a nested stack, returns the short name of its root stack. */
export const parseShortName = (runId: string, name: string): string =>
  name.slice(buildStackName(runId, '').length).split('-')[0] ?? '';
