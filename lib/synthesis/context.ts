import { CfnResource, STACK_RESOURCE_LIMIT_CONTEXT } from 'aws-cdk-lib';
import type { Stack } from 'aws-cdk-lib';
import type { ResourceResolver } from '../analysis/resource-resolver.ts';
import type { StageContents } from '../analysis/stage-contents.ts';
import type { Coverage } from '../analysis/coverage.ts';
import { getElements } from '../analysis/tree.ts';
import { getProviderResources } from '../handler/provider.ts';
import type { Janitor } from '../janitor.ts';
import { findLocalClauses, getExistenceClauses, subtractClauses } from '../analysis/conditions.ts';
import type { Clause } from '../analysis/conditions.ts';

/** The analysis of one Stage that every synthesis step receives. */
export interface SynthesisContext {
  readonly resolver: ResourceResolver;
  readonly contents: StageContents;
  readonly coverage: Coverage;
}

const MAX_RESOURCES_PER_STACK = 500;
/** The CDK may still add resources for cross-Region or cross-account references. */
const RESERVED_RESOURCE_COUNT = 8;

export const getResourceLimit = (stack: Stack): number =>
  Number(stack.node.tryGetContext(STACK_RESOURCE_LIMIT_CONTEXT)) || MAX_RESOURCES_PER_STACK;

export const getRemainingResourceCapacity = (stack: Stack): number =>
  getResourceLimit(stack) -
  RESERVED_RESOURCE_COUNT -
  getElements(stack).filter((element) => CfnResource.isCfnResource(element)).length;

/**
 * Adds the provider's and the VPC's conditions to `when`. Returns `undefined` if one belongs to a template other than
 * `stack`'s.
 *
 * @param impliesVpc `when` belongs to a subnet or security group, which exists only if its VPC does.
 */
export function findProviderClauses(
  { resolver, coverage }: SynthesisContext,
  janitor: Janitor,
  stack: Stack,
  when: Clause[],
  impliesVpc: boolean,
): Clause[] | undefined {
  const vpcClauses = getExistenceClauses(resolver, coverage.findVpc(janitor));
  const { handler } = janitor.provider;
  // An automatic janitor's policy exists whenever the janitor does, though a shared one has a wider condition.
  const isPolicyImplied = handler && janitor.isAutomatic && !janitor.props.serviceToken;
  const required = isPolicyImplied ? [handler.resource] : getProviderResources(janitor.provider);
  const needed = [...vpcClauses, ...required.flatMap((resource) => getExistenceClauses(resolver, resource))];
  // The conditions of a janitor's exclusive items imply the janitor's condition.
  const implied = janitor.exclusiveItems
    ? getExistenceClauses(resolver, janitor.resource)
    : impliesVpc
      ? vpcClauses
      : [];
  return findLocalClauses(resolver, stack, [...when, ...subtractClauses(needed, implied)]);
}
