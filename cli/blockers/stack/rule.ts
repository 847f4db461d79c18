import type { ErrorCollector } from '../../../core/model/api-error.ts';
import type { Explanation, Finding } from '../../../core/model/finding.ts';
import { MINUTE } from '../../../core/util/time.ts';
import { getJanitorResourceKind, isJanitorResource } from '../../../core/stack/janitor-resources.ts';
import type { TreeRecord } from '../../../core/stack/stack-tree.ts';
import type { Session } from '../../aws/session.ts';
import type { TargetStack } from '../../target/stack.ts';
import { SECURITY_GROUP_TYPE, STACK_TYPE, SUBNET_TYPE, VPC_TYPE } from '../../../core/model/stack-resources.ts';
import { isBeingDeleted } from '../../../core/stack/status.ts';

/** A resource that has been deleting for longer is reported. */
export const SLOW_THRESHOLD_MS = 10 * MINUTE;

export interface StackContext {
  readonly stack: TargetStack;
  /** The blockers that are already known: those of the stack's network, and its service role. */
  readonly knownBlockers: readonly Finding[];
  /** The IDs of the stack's VPCs, subnets and security groups that are pending deletion and still exist. */
  readonly locatedIds: ReadonlySet<string>;
  readonly session: Session;
  readonly unchecked: ErrorCollector;
  readonly now: number;
}

type Evaluation = Explanation & Pick<Finding, 'disposition'>;

/** One cause of a stuck stack resource. */
export interface ResourceRule {
  readonly findingType: string;
  readonly appliesTo: (resource: TreeRecord) => boolean;
  /** Returns `undefined` if this cause does not apply to the resource. */
  readonly evaluate: (
    resource: TreeRecord,
    context: StackContext,
  ) => RuleEvaluation | undefined | Promise<RuleEvaluation | undefined>;
}

/** `type` replaces the rule's `findingType`, and `blockedResourceIds` the stack's name. */
type RuleEvaluation = Evaluation &
  Partial<Pick<Finding, 'type' | 'blockedResourceIds' | 'isResolved' | 'isAccessDenied'>>;

/** A cancelled creation or update is only a consequence of another resource's failure. */
export const hasFailedToChange = ({ status, reason = '' }: TreeRecord): boolean =>
  /^(?!DELETE).*_FAILED$/.test(status) && !/^Resource \w+ cancelled/.test(reason);

export const CDK_DIAGNOSE_HINT = 'In a CDK app, cdk diagnose --unstable=diagnose may show more.';

export function formatResource(resource: TreeRecord): string {
  const { type, logicalId, physicalId } = resource;
  const kind = getJanitorResourceKind(resource);
  return kind ? `the ${kind} ${logicalId}` : `${type} ${logicalId}${physicalId && ` (${physicalId})`}`;
}

/** Removes the wrapper and the request IDs that CloudFormation adds to a service's error message. */
const stripBoilerplate = (reason: string): string =>
  reason
    .replace(/^Resource handler returned message: "(.*)" \(RequestToken: [^()]*\)$/s, '$1')
    .replace(/ \(Service: [^()]*\)(?: \(SDK Attempt Count: \d+\))?/, '');

export function quoteReason(reason: string | undefined): string {
  if (!reason) return 'CloudFormation gave no reason.';
  const message = stripBoilerplate(reason);
  return `CloudFormation reported ${JSON.stringify(message)}${message.endsWith('.') ? '' : '.'}`;
}

/** How EC2 and CloudFormation report that a network resource still has dependencies. */
const DEPENDENCY_ERROR = /dependen|mapped public address|stabiliz|exceeded attempts|timed out/i;

/** Whether other findings already explain why `resource` has failed or is slow. */
export function isExplained(resource: TreeRecord, { stack, knownBlockers, now }: StackContext): boolean {
  // A resource whose deletion has just started is not reported, so it cannot explain another.
  const isStuck = (other: TreeRecord): boolean =>
    other.status === 'DELETE_FAILED' || (isBeingDeleted(other) && now - other.at > SLOW_THRESHOLD_MS);
  const { type, physicalId, status, reason } = resource;
  if (type === STACK_TYPE) return stack.resources.some((inner) => inner.stackId === physicalId && isStuck(inner));
  if (isJanitorResource(resource)) {
    const waitsForOthers = stack.resources.some(
      (other) => other.type !== STACK_TYPE && !isJanitorResource(other) && other.status === status && isStuck(other),
    );
    return knownBlockers.length > 0 || waitsForOthers;
  }
  if (
    knownBlockers.some(
      (blocker) => blocker.type === 'vpc-endpoint-service' && blocker.blockedResourceIds.includes(physicalId),
    )
  )
    return true;
  if (status === 'DELETE_FAILED' && reason && !DEPENDENCY_ERROR.test(reason)) return false;
  if (type === VPC_TYPE || type === 'AWS::EC2::VPCGatewayAttachment') return knownBlockers.length > 0;
  return (
    (type === SUBNET_TYPE || type === SECURITY_GROUP_TYPE) &&
    knownBlockers.some(({ blockedResourceIds }) => blockedResourceIds.includes(physicalId))
  );
}
