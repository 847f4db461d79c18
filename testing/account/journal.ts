import type { StackEvent } from './stack-record.ts';

export interface ReceivedResponse {
  readonly at: number;
  readonly logicalId: string;
  readonly requestType: string;
  readonly status: string;
  readonly reason?: string;
  readonly physicalId: string;
  readonly data?: Record<string, unknown>;
}

/** Everything that a simulation recorded. Times are those of the virtual clock. */
export class Journal {
  /** The number of calls of each action, such as `ec2:DeleteNetworkInterface`, including failed calls. */
  readonly calls: Record<string, number> = {};
  /** Mutating calls on a resource in use, whether or not they succeeded. */
  readonly safetyViolations: string[] = [];
  /** Calls that a function's role did not allow. */
  readonly denials: string[] = [];
  /** Invalid or missing responses, blocked connections, stopped invocation chains, and unsupported calls. */
  readonly protocolViolations: string[] = [];
  /** Resources deleted through the API. `lag` is how many milliseconds each had been deletable. */
  readonly deletions: { id: string; at: number; lag: number }[] = [];
  /** Every valid custom resource response, including duplicates. */
  readonly responses: ReceivedResponse[] = [];
  readonly invocations: { functionName: string; at: number; endedAt: number; error?: string }[] = [];
  readonly logs: { at: number; line: string; logGroup: string }[] = [];
  readonly events: StackEvent[] = [];
  /** The messages that SNS accepted. */
  readonly notifications: { at: number; topicArn: string; subject?: string; message: string }[] = [];
  /** Resource types and macros that may block a network, but were deployed with no effect on the account. */
  readonly unsupportedTypes = new Set<string>();
}
