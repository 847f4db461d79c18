// Adds the janitors that a Stage lacks: those of `protect`, and those in the ancestors of a VPC's nested stack.
import { Token } from 'aws-cdk-lib';
import type { CfnResource, Stack } from 'aws-cdk-lib';
import { JANITOR_TYPE, UNKNOWN_VPC } from '../../core/contract.ts';
import { getDerivedProps, getItemResource } from '../janitor.ts';
import type { Janitor, CoveredItem } from '../janitor.ts';
import { hasComputedVpcConfig } from '../analysis/eni-consumers.ts';
import type { ResourceResolver } from '../analysis/resource-resolver.ts';
import type { StageContents } from '../analysis/stage-contents.ts';
import { isOfType, isWithin, getStackAncestry } from '../analysis/tree.ts';
import { addWarning } from '../validation.ts';
import { Coverage } from '../analysis/coverage.ts';
import { allocatePolicies } from './network-policies.ts';
import type { SynthesisContext } from './context.ts';
import { buildAncestorSpecs, findNextJanitorSpec } from './janitor-specs.ts';
import { EXPLICIT_JANITOR_ADVICE, createJanitor } from './janitor-factory.ts';
import { findProtectionProps, findProtection } from '../analysis/protected-scopes.ts';

const filterContents = (contents: StageContents, predicate: (item: CoveredItem) => boolean): StageContents => ({
  ...contents,
  network: contents.network.filter(predicate),
  consumers: contents.consumers.filter(predicate),
});

/**
 * Wraps a raw `Custom::EniJanitor` resource, as in an included template, so that `protect` adds no duplicate for its
 * VPC.
 */
const toRawJanitor = (resolver: ResourceResolver, resource: CfnResource): Janitor => ({
  resource,
  provider: { serviceToken: '' },
  props: {},
  vpcId: Token.asString(resolver.getProperties(resource).VpcId ?? UNKNOWN_VPC),
  subnetIds: resolver.getProperties(resource).SubnetIds ?? [],
});

/** Returns all the janitors to configure, including the explicit ones. */
export function placeJanitors(resolver: ResourceResolver, all: StageContents, explicitJanitors: Janitor[]): Janitor[] {
  const janitors = [...explicitJanitors];
  const rawJanitors = all.resources
    .filter(
      (resource) => isOfType(resource, JANITOR_TYPE) && !janitors.some((candidate) => candidate.resource === resource),
    )
    .map((resource) => toRawJanitor(resolver, resource));
  const createContext = (contents: StageContents): SynthesisContext => ({
    resolver,
    contents,
    coverage: new Coverage(resolver, [...janitors, ...rawJanitors]),
  });

  function addAncestorJanitors(janitor: Janitor): void {
    const props = { ...getDerivedProps(janitor), handler: janitor.provider.handler?.props };
    for (const spec of buildAncestorSpecs(createContext(all), janitor)) {
      const ancestorJanitor = createJanitor(spec, { ...janitor, props });
      if (ancestorJanitor) janitors.push(ancestorJanitor);
    }
  }
  explicitJanitors.forEach(addAncestorJanitors);

  /** For each stack, its outermost ancestor that the same `protect` call covers. */
  const roots = new Map<Stack, Stack | undefined>();
  const findProtectedRoot = (stack: Stack): Stack | undefined =>
    roots.getOrInsertComputed(stack, () =>
      getStackAncestry(stack).findLast((ancestor) => findProtection(ancestor) === findProtection(stack)),
    );
  for (const root of all.stacks.filter((stack) => findProtectedRoot(stack) === stack)) {
    const props = findProtectionProps(root);
    if (!props) continue;
    const isUnderRoot = (item: CoveredItem): boolean => findProtectedRoot(getItemResource(item).stack) === root;
    for (let contents = filterContents(all, isUnderRoot); ;) {
      const spec = findNextJanitorSpec(createContext(contents), root);
      if (!spec) break;
      const janitor = createJanitor(spec, { props, isAutomatic: true });
      if (janitor) {
        janitors.push(janitor);
        addAncestorJanitors(janitor);
      }
      contents = filterContents(contents, (item) => !spec.coveredItems.includes(item));
    }

    if ([...explicitJanitors, ...rawJanitors].some(({ resource }) => isWithin(resource.stack, root))) continue;
    for (const resource of all.resources.filter(
      (candidate) => isUnderRoot(candidate) && hasComputedVpcConfig(resolver, candidate),
    )) {
      addWarning(
        resource,
        'notProtected',
        `no janitor covers this, as its whole VpcConfig is computed. ${EXPLICIT_JANITOR_ADVICE}`,
      );
    }
  }
  return allocatePolicies(janitors, all.resources);
}
