// The dependency graph that CloudFormation will derive from the templates, computed lazily.
import { CfnResource, Stage } from 'aws-cdk-lib';
import type { CfnElement, Stack } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { findDependencies, findReachable } from '../../core/template/references.ts';
import { findCommonStack, getElements, getResources, getRootStack, getResourceAncestry } from './tree.ts';
import type { ResourceResolver } from './resource-resolver.ts';
import { getReferencedResources } from './references.ts';

/** Returns the resource itself if it is in `stack`, or else the nested stack resource in `stack` that contains it. */
const findEnclosingResource = (stack: Stack, resource: CfnResource): CfnResource | undefined =>
  resource.stack === stack ? resource : getResourceAncestry(resource).find((candidate) => candidate.stack === stack);

/** Maps both resources to their nearest common template. Returns an empty list for different root stacks. */
function getPairInCommonStack(source: CfnResource, target: CfnResource): (CfnResource | undefined)[] {
  const stack = findCommonStack(source.stack, target.stack);
  return stack ? [findEnclosingResource(stack, source), findEnclosingResource(stack, target)] : [];
}

const isInTree = ({ node }: IConstruct): boolean => node.scope?.node.tryFindChild(node.id)?.node === node;

export class Dependencies {
  private readonly directTargets = new Map<CfnElement, CfnResource[]>();
  private readonly inheritedTargets = new Map<IConstruct, CfnResource[]>();
  private readonly edges = new Map<CfnResource, Set<CfnResource>>();

  /** Includes targets in other stacks. */
  private readonly getDirectTargets = (element: CfnElement): CfnResource[] =>
    this.directTargets.getOrInsertComputed(element, () => {
      const definition = this.resolver.getDefinition(element);
      return [
        ...getReferencedResources(definition),
        ...findDependencies(definition).flatMap((logicalId) => this.resolver.find(element.stack, logicalId) ?? []),
        ...(CfnResource.isCfnResource(element) ? this.getInheritedTargets(element) : []),
      ].filter((target) => CfnResource.isCfnResource(target));
    });

  /** `node.addDependency` makes every resource under its source depend on every resource under its target. */
  private readonly getInheritedTargets = (construct: IConstruct): CfnResource[] =>
    this.inheritedTargets.getOrInsertComputed(construct, () => {
      const { scope, dependencies } = construct.node;
      if (!scope || Stage.isStage(construct)) return [];
      return [...dependencies.flatMap(getResources), ...this.getInheritedTargets(scope)];
    });

  /** Returns the direct targets in the resource's own template. A nested stack has the dependencies of its contents. */
  private readonly getEdges = (resource: CfnResource): Set<CfnResource> =>
    this.edges.getOrInsertComputed(resource, () => {
      const targets = this.getElementWithContents(resource).flatMap(this.getDirectTargets);
      return new Set(targets.flatMap((target) => findEnclosingResource(resource.stack, target) ?? []));
    });
  private readonly resolver: ResourceResolver;

  constructor(resolver: ResourceResolver) {
    this.resolver = resolver;
  }

  /** Whether `source` depends on `target`, directly or transitively, and so is deleted before it. */
  dependsOn(source: CfnResource, target: CfnResource): boolean {
    const [from, to] = getPairInCommonStack(source, target);
    if (!from || !to || from === to) return false;
    return findReachable(from, (resource) => [...this.getEdges(resource)].filter(isInTree)).has(to);
  }

  isInCycle(resource: CfnResource): boolean {
    const rootStack = getRootStack(resource.stack);
    const targets = new Set(this.getDirectTargets(resource));
    return [...targets].some(
      (target) => getRootStack(target.stack) === rootStack && isInTree(target) && this.dependsOn(target, resource),
    );
  }

  /** Records that `source` depends on `target`. Returns false, and records nothing, if that would create a cycle. */
  tryAddEdge(source: CfnResource, target: CfnResource): boolean {
    if (this.dependsOn(target, source)) return false;
    const [from, to] = getPairInCommonStack(source, target);
    if (from && to) this.getEdges(from).add(to);
    return true;
  }

  private getElementWithContents(element: CfnElement): CfnElement[] {
    const nested = CfnResource.isCfnResource(element) && this.resolver.findNestedStack(element);
    return nested
      ? [element, ...getElements(nested).flatMap((inner) => this.getElementWithContents(inner))]
      : [element];
  }
}
