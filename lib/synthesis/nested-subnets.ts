// A janitor can depend only on the subnets of its own template, so a nested stack whose subnets Lambda uses gets its
// own.
import type { CfnResource, Stack } from 'aws-cdk-lib';
import { JANITOR_TYPE } from '../../core/contract.ts';
import { addCustomResource } from '../handler/provider.ts';
import { buildJanitorProperties, getDerivedProps } from '../janitor.ts';
import type { Janitor } from '../janitor.ts';
import { getExistenceClauses, setCondition } from '../analysis/conditions.ts';
import { Dependencies } from '../analysis/dependencies.ts';
import { getPathId, removeConstruct, computeShortHash, getRootStack } from '../analysis/tree.ts';
import { addWarning } from '../validation.ts';
import { getRemainingResourceCapacity, findProviderClauses } from './context.ts';
import type { SynthesisContext } from './context.ts';

/** The subnets of one nested stack whose janitor is in an ancestor stack. */
interface NestedSubnets {
  readonly janitor: Janitor;
  readonly stack: Stack;
  readonly subnets: CfnResource[];
}

function findNestedSubnets({ resolver, contents, coverage }: SynthesisContext): NestedSubnets[] {
  // Functions in other root stacks, and their ENIs, are deleted before this stack's deletion starts.
  const used = contents.consumers.flatMap(({ resource, subnets }) =>
    subnets.filter(({ stack }) => getRootStack(stack) === getRootStack(resource.stack)),
  );
  const found: NestedSubnets[] = [];
  for (const subnet of new Set(used)) {
    const { stack } = subnet;
    const janitors = coverage.getJanitorsForResource(subnet);
    const [janitor] = janitors;
    if (!janitor || janitors.some(({ resource }) => resource.stack === stack) || resolver.isRetained(subnet)) continue;
    const nestedSubnets = found.find((candidate) => candidate.janitor === janitor && candidate.stack === stack);
    if (nestedSubnets) nestedSubnets.subnets.push(subnet);
    else found.push({ janitor, stack, subnets: [subnet] });
  }
  return found;
}

function omitWithWarning({ janitor, subnets }: NestedSubnets, reason: string): [] {
  const message = `Move it to ${janitor.resource.stack.node.path}, where the janitor can depend on it.`;
  for (const subnet of subnets) {
    addWarning(subnet, 'subnetNotHeld', `Lambda ENIs may block this subnet's deletion, as ${reason} ${message}`);
  }
  return [];
}

function addNestedJanitor(context: SynthesisContext, nestedSubnets: NestedSubnets): Janitor[] {
  const { resolver } = context;
  const { janitor, stack, subnets } = nestedSubnets;
  const anyOf = subnets.map((subnet) =>
    findProviderClauses(context, janitor, stack, getExistenceClauses(resolver, subnet), true),
  );
  if (!anyOf.every((clauses) => clauses !== undefined)) {
    return omitWithWarning(nestedSubnets, 'the handler has a condition that its template cannot name.');
  }
  if (getRemainingResourceCapacity(stack) < 1)
    return omitWithWarning(nestedSubnets, 'its stack is at the resource limit.');

  const id = `EniJanitorNested${computeShortHash(getPathId(janitor.resource))}`;
  const properties = buildJanitorProperties({ ...janitor, props: getDerivedProps(janitor) });
  const resource = addCustomResource(stack, id, JANITOR_TYPE, janitor.provider, properties);
  setCondition(resource, ...anyOf);
  if (!new Dependencies(resolver).isInCycle(resource)) return [{ ...janitor, resource, ownPolicy: undefined }];
  removeConstruct(resource);
  return omitWithWarning(nestedSubnets, 'the handler depends on its stack.');
}

/** Each new janitor shares the handler and the policy of the janitor in the ancestor stack. */
export const addJanitorsForNestedSubnets = (context: SynthesisContext): Janitor[] =>
  findNestedSubnets(context).flatMap((nestedSubnets) => addNestedJanitor(context, nestedSubnets));
