// Applies the app's Aspects, such as tags and permissions boundaries, to janitors created after the CDK has run them.
import { Aspects } from 'aws-cdk-lib';
import type { IAspect } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { FUNCTION_TYPES, STACK_TYPE } from '../../core/template/types.ts';
import { isStackCycleError, removeNodeDependency, removeResourceDependency } from '../cdk-internals.ts';
import { isOfType, getResources, getStage, getResourceAncestry } from '../analysis/tree.ts';

/** Uses the CDK's order: by priority, and then outermost scope first. */
function getApplicableAspects(construct: IConstruct): IAspect[] {
  const { scopes } = construct.node;
  return scopes
    .slice(scopes.indexOf(getStage(construct)))
    .flatMap((scope) => Aspects.of(scope).applied)
    .sort((left, right) => left.priority - right.priority)
    .map(({ aspect }) => aspect);
}

function visit(aspect: IAspect, construct: IConstruct): void {
  try {
    aspect.visit(construct);
  } catch (error) {
    // The CDK rejected a dependency that applyAspects would have removed.
    if (!isStackCycleError(error)) throw error;
  }
}

/** Repeats until no Aspect adds a construct or another Aspect. */
function visitAll(created: IConstruct[]): void {
  const appliedAspects = new Map<IConstruct, Set<IAspect>>();
  for (let isSettled = false; !isSettled;) {
    isSettled = true;
    for (const construct of created.flatMap(({ node }) => node.findAll())) {
      const applied = appliedAspects.getOrInsertComputed(construct, () => new Set());
      for (const aspect of getApplicableAspects(construct)) {
        if (applied.has(aspect)) continue;
        applied.add(aspect);
        visit(aspect, construct);
        isSettled = false;
      }
    }
  }
}

/**
 * Applies the Aspects, and then removes any new dependency on a function. An Aspect that chains all functions visits
 * the handler last, and would have it deleted before the others.
 */
export function applyAspects(created: IConstruct[]): void {
  // The CDK records a dependency between templates on their nested stack resources.
  const resources = new Set(created.flatMap(getResources).flatMap(getResourceAncestry));
  const before = [...resources].map((source) => ({ source, known: source.obtainDependencies() }));
  visitAll(created);

  for (const { source, known } of before) {
    for (const target of source.obtainDependencies()) {
      if (isOfType(target, STACK_TYPE, ...FUNCTION_TYPES) && !known.includes(target)) {
        removeResourceDependency(source, target);
      }
    }
  }
  for (const source of created.flatMap(({ node }) => node.findAll())) {
    for (const target of source.node.dependencies) {
      if (getResources(target).some((resource) => isOfType(resource, ...FUNCTION_TYPES)))
        removeNodeDependency(source, target);
    }
  }
}
