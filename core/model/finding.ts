// A finding is a decision with its explanation: the blocker, its owner, and the remediation.
import type { OptIn } from '../contract.ts';
import { joinSentences } from '../util/text.ts';
import type { Decision } from './decision.ts';
import type { Remediation } from './remediation.ts';
import type { FunctionVersion } from './network.ts';

export interface Owner {
  readonly service: string;
  readonly id?: string;
  /** An instance's `Name` tag. Untrusted input. */
  readonly name?: string;
  /** The name of the Auto Scaling group, node pool or fleet that launched an instance. Untrusted input. */
  readonly launchedBy?: string;
}

/**
 * What will happen to the owner of a resource that is skipped. It affects the report and the stall timeout, never a
 * deletion.
 * - `releasing`: the owner is already being deleted, and AWS will delete the resource.
 * - `deleted-with-stack`: the owner is, or may be, a stack resource that CloudFormation has not deleted yet.
 * - `retained`: the stack retains the owner, so waiting cannot help.
 */
export type OwnerLifecycle = 'releasing' | 'deleted-with-stack' | 'retained';

/** Describes a resource. It has no disposition and cannot approve a mutation. */
export interface Explanation {
  readonly owner: Owner;
  /** A noun phrase that completes "... is blocked by". It and `advice` contain only fixed text and validated IDs. */
  readonly summary: string;
  readonly advice?: string;
  /** In execution order, least destructive first, with any alternatives last. */
  readonly remediations: readonly Remediation[];
  readonly ownerLifecycle?: OwnerLifecycle;
  /** Deleting the owner deletes data. */
  readonly deletesData?: true;
  /** The resource's description or name. Untrusted input. */
  readonly description?: string;
  /** The existing functions and versions that use a Lambda ENI. */
  readonly consumers?: readonly FunctionVersion[];
  /** For a security group rule, the opt-in that would delete it together with a security group. */
  readonly optIn?: OptIn;
}

export interface Finding extends Omit<Decision, 'reasonCode'>, Explanation {
  /** `undefined` for a blocker that only the CLI reports, which is never deleted. */
  readonly reasonCode?: Decision['reasonCode'];
  /** The error with which its deletion keeps failing. */
  readonly failure?: string;
  /** CloudFormation recorded a failure that no longer applies. */
  readonly isResolved?: true;
  /** CloudFormation lacks an IAM permission. */
  readonly isAccessDenied?: true;
  /** `--retain-resources` is less destructive than removing the blockers. */
  readonly prefersRetain?: true;
}

export const isDeletedWithStack = ({ ownerLifecycle }: Explanation): boolean => ownerLifecycle === 'deleted-with-stack';
export const excludeStackResources = (findings: readonly Finding[]): Finding[] =>
  findings.filter((finding) => !isDeletedWithStack(finding));
export const getOwnerLifecycle = (stackDeletesOwner: boolean): OwnerLifecycle | undefined =>
  stackDeletesOwner ? 'deleted-with-stack' : undefined;

/**
 * Returns the findings that block the deletion of the stack's network. The stack's own NAT gateway or database is
 * excluded, because its deletion may be waiting for the janitor. The ENI of the stack's own function is included,
 * because it will become an orphan.
 */
export const getBlockers = (findings: readonly Finding[]): Finding[] =>
  findings.filter(
    (finding) =>
      finding.blockedResourceIds.length > 0 && (!isDeletedWithStack(finding) || finding.owner.service === 'lambda'),
  );

export const DATA_LOSS_WARNING = 'removing this resource deletes data.';

export const capitalize = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const formatAdvice = ({ advice, deletesData }: Explanation): string | undefined =>
  joinSentences(advice, deletesData && `Warning: ${DATA_LOSS_WARNING}`);

export const formatReason = (explanation: Explanation): string =>
  [`${capitalize(explanation.summary)}.`, formatAdvice(explanation) ?? []].flat().join(' ');
