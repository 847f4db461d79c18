// Every timeout and interval of the deletion rules and of the loops, each with its reason.
import { MAX_WAIT_MINUTES, SAFETY_NET_MINUTES } from '../contract.ts';
import { MINUTE, SECOND } from '../util/time.ts';

/** Each request picks its own value in the range, so that many requests do not act at the same moment. */
export interface JitteredRange {
  readonly minMs: number;
  readonly maxMs: number;
}

// Evidence that a resource is unused.

/** EC2's Describe calls are eventually consistent, so every mutation needs two observations at least this far apart. */
export const MIN_POLL_INTERVAL_MS = 3 * SECOND;
/** Lambda creates a new function's ENI detached, and ListFunctions may not return that function yet. */
export const NEW_FUNCTION_GRACE_PERIOD_MS = 2 * MINUTE;
/** DescribeInstances may not return a new EKS node yet. The Amazon VPC CNI's own cleanup waits as long. */
export const NEW_NODE_GRACE_PERIOD_MS = 5 * MINUTE;
/** We cannot check whether a database or job still exists. One that is running attaches its ENI again well within this. */
export const SERVICE_ENI_GRACE_PERIOD_MS = 3 * MINUTE;
/** EC2 would revoke a rule of a security group that is in use, so this must exceed the lag of its Describe calls. */
export const SECURITY_GROUP_GRACE_PERIOD_MS = 25 * SECOND;
/** After a longer gap, a grace period that no function scan confirms restarts, and so does an unfinished function scan. */
export const MAX_OBSERVATION_GAP_MS = 2 * MINUTE;
/** An observation is too old for a mutation after this long, and an iteration starts mutations for this long at most. */
export const MUTATION_WINDOW_MS = 20 * SECOND;
/** A function scan is evidence for a mutation for this long after its last page. */
export const MAX_FUNCTION_SCAN_AGE_MS = 30 * SECOND;
/** The oldest observation on which DeleteStack may be called. */
export const MAX_RETRY_OBSERVATION_AGE_MS = MINUTE;

// ListFunctions, which shares 15 calls per second with every deployment in the account.

/** How long ListFunctions may still return a deleted function. */
export const LIST_FUNCTIONS_LAG_MS = MINUTE;
/** When a function scan is worth repeating. A small account needs two pages at most. */
export const FUNCTION_SCAN_TTL_MS = { small: MINUTE, large: 5 * MINUTE };
/** One iteration scans for this long, so that a long scan does not delay the deletion of a released ENI. */
export const FUNCTION_SCAN_SLICE_MS = 10 * SECOND;
/** Lambda has usually released an unused ENI by then, so one that is still attached is worth a function scan. */
export const FUNCTION_SCAN_DELAY: JitteredRange = { minMs: 5 * MINUTE, maxMs: 7 * MINUTE };

// API errors.

/** IAM may deny a new role for a while, and DescribeStacks lags, so a shorter run of such errors proves nothing. */
export const NON_RETRYABLE_ERROR_TIMEOUT_MS = 30 * SECOND;
/** With a known blocker, responding early would not speed the deletion up, so the handler retries for longer. */
export const TRANSIENT_ERROR_TIMEOUT_MS = { withBlockers: 10 * MINUTE, withoutBlockers: 3 * MINUTE };
/** How often a mutation that keeps failing is retried. Some need a function scan before each attempt. */
export const MUTATION_RETRY_INTERVAL_MS = { withoutScan: 30 * SECOND, withScan: 5 * MINUTE };

// A Delete request.

/** The response must reach CloudFormation within the custom resource's one-hour ServiceTimeout. */
export const REQUEST_DEADLINE_MS = MAX_WAIT_MINUTES * MINUTE;
/** The longest delay between two iterations, and so about the longest that a released ENI goes unnoticed. */
export const MAX_POLL_INTERVAL_MS = 10 * SECOND;
/** A shorter pause in the stack's events is probably CloudFormation moving on to the next resource. */
export const IDLE_THRESHOLD_MS = 10 * SECOND;
/** After this long without a stack event, the stack's next resource must be waiting for our response. */
export const CIRCULAR_WAIT_THRESHOLD_MS = 30 * SECOND;
/** Longer than the usual lag of DescribeNetworkInterfaces, so a network that looks empty for this long is empty. */
export const EMPTY_NETWORK_CONFIRMATION_MS = 30 * SECOND;
/** Enough for the grace period of an unattributed ENI that was already detached when the deletion started. */
export const UNATTRIBUTED_ENI_TIMEOUT_MS = 3 * MINUTE;
/** Stall timeout when another resource is DELETE_FAILED, or the stack itself retains the blocker. */
export const SHORT_STALL_TIMEOUT_MS = MINUTE;
/** Stall timeout after the janitor has failed once, since the user may have passed --retain-resources this time. */
export const RETRY_STALL_TIMEOUT_MS = 30 * SECOND;
/** Stall timeout of a guard, and of a janitor in an update cleanup. CloudFormation's own retries then take over. */
export const NONFATAL_STALL_TIMEOUT: JitteredRange = { minMs: MINUTE, maxMs: 2 * MINUTE };
/** Users report that CloudFormation waits about this long for a deleted function's ENIs, and then continues. */
export const FUNCTION_DELETION_TIMEOUT_MS = 45 * MINUTE;
/** A function whose deletion took this long has reached that timeout. The margin allows for imprecise reports. */
export const FUNCTION_DELETION_TIMEOUT_THRESHOLD_MS = FUNCTION_DELETION_TIMEOUT_MS - 5 * MINUTE;
/** Another custom resource that has been DELETE_IN_PROGRESS this long may be waiting for our concurrent execution. */
export const STARVATION_THRESHOLD_MS = 10 * SECOND;

// Guards. Functions that depend on each other put their guards in a chain, so each of these delays may add up.

/** Between the two observations of a guard's precheck. */
export const GUARD_PRECHECK_INTERVAL_MS = SECOND;
/** How long the precheck retries transient errors. */
export const GUARD_PRECHECK_TIMEOUT_MS = 18 * SECOND;
/** How long a guard that has found an ENI tries to read its stack. A janitor above it must retry for longer. */
export const GUARD_STACK_READ_TIMEOUT_MS = MINUTE;
/** How long a guard leaves an ENI to a janitor that is running, which saves DeleteNetworkInterface calls. */
export const GUARD_MUTATION_DELAY_MS = 20 * SECOND;
/** A stack can have many guards, so each reads the stack seldom unless its response may depend on the result. */
export const GUARD_STACK_READ_INTERVAL_MS = { whenResponseIsAffected: 15 * SECOND, whileInProgress: 2 * MINUTE };

// One invocation.

/** The share of an invocation's time after which it passes the request to a continuation. */
export const CONTINUATION_SHARE = 0.8;
/** How long a continuation is postponed for work that the next invocation would have to repeat. */
export const MID_WORK_EXTENSION_MS = 45 * SECOND;
/** An iteration that is still running this close to the function's Timeout is aborted, which leaves time to respond. */
export const RESPONSE_MARGIN_MS = 45 * SECOND;

// The loop of `sweep` and of the safety net.

/** The longest delay between two iterations. It is shorter than the handler's because one loop serves every stack. */
export const MAX_SWEEP_POLL_INTERVAL_MS = 6 * SECOND;
/** How long an iteration waits for stacks to be read. Reading continues in the background after that. */
export const STACK_READ_WAIT_MS = 2 * SECOND;
/** When a stack is read again: after an error, and while CloudFormation is still working on it. */
export const STACK_READ_INTERVAL_MS = { afterError: 20 * SECOND, whileInProgress: MINUTE };
/** How long transient errors are retried for a target that the caller is not otherwise waiting for. */
export const SWEEP_ERROR_TIMEOUT_MS = MINUTE;
/** How long to wait for EC2 to finish detaching an ENI. */
export const DETACH_TIMEOUT_MS = 2 * MINUTE;
/** How often the safety net runs. An ENI that is released between two runs waits for the second. */
export const SAFETY_NET_PERIOD_MS = SAFETY_NET_MINUTES * MINUTE;
/** From the start of a run: when it stops sweeping, retrying and reporting, so that it ends before the next run. */
export const SAFETY_NET_DEADLINE_MS = { sweeping: 4 * MINUTE, retrying: 4.4 * MINUTE, reporting: 4.75 * MINUTE };
/** A function scan that has delayed a stack for this long when the run ends will not finish in the next run either. */
export const SAFETY_NET_SCAN_OVERDUE_MS = MINUTE;
/** A stack whose deletion started this recently is read before any older one. The janitor alone may take an hour to fail. */
export const RECENT_FAILURE_MS = 180 * MINUTE;
/** From a stack's last resource event until ListStacks, which is eventually consistent, shows that it has failed. */
export const STACK_FAILURE_LAG_MS = MINUTE;
/** A stack with no known blocker counts as blocked this long after its first network failure. Lambda releases ENIs sooner. */
export const UNEXPLAINED_FAILURE_DELAY_MS = 60 * MINUTE;
