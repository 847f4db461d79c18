import type { Deployment } from '../../model/deployment.ts';
import type { Resource } from '../../model/resource.ts';
import type { Change } from '../../edit/changes.ts';
import { mayBeDeleted } from '../../model/resource.ts';
import { CONNECTOR_TYPE } from '../../model/sam.ts';
import { addDependencies } from '../../edit/changes.ts';

/** Problems that one change resolves share one `Remediation` object, which is printed once. */
export interface Remediation {
  /** A string is an instruction, for when an edit would create a dependency cycle or needs a decision. */
  readonly changes: readonly Change[] | string;
  /** Why `--fix` must not apply `changes`. */
  readonly manualFixReason?: string;
  /** The equivalent change in a CDK app. */
  readonly inCdk: string;
  /** The equivalent change in a Serverless Framework service, if it differs. */
  readonly inServerless?: string;
  /** The file or directory to pass to `protect`, if that is the remediation. */
  readonly protectInput?: string;
}

export interface Problem {
  readonly resource: Resource;
  /** What is specific to this resource, if anything. Without a `remediation`, why the check was skipped. */
  readonly reason: string;
  readonly remediation?: Remediation;
}

/** An error can make a deletion fail or hang. A warning makes another failure take much longer. */
export type Severity = 'error' | 'warning';

export interface Rule {
  readonly name: string;
  readonly severity: Severity;
  /** One sentence that says what it detects. */
  readonly summary: string;
  /** The consequence, which is the same for every finding. */
  readonly explanation: string;
  /** The remediation, in general terms. */
  readonly help: string;
  readonly evaluate: (deployment: Deployment) => Problem[];
}

export const reportProblem = (resource: Resource, reason: string, remediation: Remediation): Problem => ({
  resource,
  reason,
  remediation,
});

export const reportSkippedCheck = (resource: Resource, reason: string): Problem => ({ resource, reason });

export const DEPENDS_ON_UNEXPANDED = 'It depends on a resource that a loop or a macro generates.';

/** Formats resource IDs as an English list. */
export function formatIds(resources: readonly Resource[], maximum = 6): string {
  const ids = resources.slice(0, maximum).map(({ id }) => id);
  if (resources.length > maximum) ids.push(`${resources.length - maximum} more`);
  return [ids.slice(0, -1).join(', '), ids.at(-1)].filter(Boolean).join(' and ');
}

/**
 * Returns those of `needed` that may be deleted before `resource`. Excludes dependents of `resource`, which were not
 * needed to create it.
 */
export const findUnorderedDependencies = (
  deployment: Deployment,
  resource: Resource,
  needed: readonly Resource[],
): Resource[] =>
  needed.filter(
    (dependency) =>
      mayBeDeleted(resource, dependency) &&
      !deployment.dependsOn(resource, dependency) &&
      !deployment.dependsOn(dependency, resource),
  );

/** A conditional dependency is a `Ref`, and SAM resolves a connector's logical ID only in `DependsOn`. */
const isUnreferenceable = (resource: Resource, { type, condition }: Resource): boolean =>
  type === CONNECTOR_TYPE && condition !== undefined && condition !== resource.condition;

export const buildDependsOnRemediation = (resource: Resource, targets: readonly Resource[]): Remediation => ({
  changes: targets.some((target) => isUnreferenceable(resource, target))
    ? `Give ${resource.id} and its handler's connector the same Condition, then make it depend on ${formatIds(targets)}.`
    : addDependencies(resource, targets),
  inCdk: `Call .node.addDependency(...) on its construct, with the constructs of ${formatIds(targets)}.`,
});
