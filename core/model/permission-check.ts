// The request that `eni-janitor doctor` sends to a handler, and its response. Deployed handlers depend on the JSON keys.

export interface CheckedNetwork {
  /** `UNKNOWN_VPC` if only the subnets are known. */
  readonly vpcId: string;
  readonly subnetIds?: readonly string[];
}

export interface PermissionCheckRequest {
  /** The stack on which the CloudFormation actions are checked. */
  readonly stackId: string;
  /** The network in which the ENI mutations are checked. If `undefined`, they are not checked. */
  readonly network?: CheckedNetwork;
}

/** The event key that holds the request. CloudFormation's and EventBridge's events never have it. */
export const PERMISSION_CHECK_KEY = 'Doctor';

/** `inconclusive`: AWS returned an error other than access denied. `no-answer`: the call timed out or failed transiently. */
export const PERMISSION_OUTCOMES = ['allowed', 'denied', 'not-tried', 'inconclusive', 'no-answer'] as const;
export type PermissionOutcome = (typeof PERMISSION_OUTCOMES)[number];

export interface PermissionCheck {
  /** An IAM action, such as `ec2:DescribeSubnets`. */
  readonly action: string;
  readonly outcome: PermissionOutcome;
}

/** Any principal that can invoke the handler receives this, so it contains no data from the account. */
export type PermissionCheckResponse =
  | { readonly calls: readonly { readonly action: string; readonly verdict: PermissionOutcome }[] }
  | { readonly refused: string };

export const DELETE_ENI_ACTION = 'ec2:DeleteNetworkInterface';
export const DETACH_ENI_ACTION = 'ec2:DetachNetworkInterface';
