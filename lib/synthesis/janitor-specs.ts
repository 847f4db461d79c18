// Determines which janitors a stack lacks, and in which stack each belongs.
import type { CfnResource, Stack } from 'aws-cdk-lib';
import { UNKNOWN_VPC } from '../../core/contract.ts';
import { SECURITY_GROUP_TYPE, SUBNET_TYPE, VPC_TYPE } from '../../core/template/types.ts';
import { asList, isAbsent } from '../../core/template/values.ts';
import type { CoveredItem, Janitor } from '../janitor.ts';
import { findLocalClauses, getExistenceClauses, formatClauses } from '../analysis/conditions.ts';
import type { Clause } from '../analysis/conditions.ts';
import { isValidInStack } from '../analysis/lift-value.ts';
import { hashWithoutStackName, isOfType, getPathId, findCommonStack, getStackAncestry } from '../analysis/tree.ts';
import type { SynthesisContext } from './context.ts';
import { getItemResource } from '../janitor.ts';
import { isSkipped } from '../analysis/protected-scopes.ts';

/** A janitor to create for `coveredItems`. */
export interface JanitorSpec {
  readonly id: string;
  /** The janitor's stack, and its handler's. */
  readonly stack: Stack;
  readonly handlerStack: Stack;
  readonly vpcId: unknown;
  readonly subnetIds: unknown;
  /** The janitor exists when any of these conjunctions is true. */
  readonly when: Clause[][];
  readonly coveredItems: CoveredItem[];
}

/** A janitor's stack, and its conditions in that stack. */
interface Placement {
  readonly stack: Stack;
  readonly when: Clause[];
}

/**
 * Prefers `root`, where one janitor covers all stacks, unless the IDs are valid only in `ownStack` or under a
 * condition.
 */
function choosePlacement(
  { resolver }: SynthesisContext,
  root: Stack,
  ownStack: Stack,
  ids: unknown,
  when: Clause[],
): Placement {
  if (findLocalClauses(resolver, root, when)?.length === 0 && isValidInStack(root, ids))
    return { stack: root, when: [] };
  return { stack: ownStack, when: findLocalClauses(resolver, ownStack, when) ?? [] };
}

/** Sorts outer and unconditional placements first, because they may cover the others. */
const sortBroadestFirst = <Item extends Placement>(items: Item[]): Item[] =>
  items.toSorted(
    (left, right) =>
      left.stack.node.scopes.length - right.stack.node.scopes.length || left.when.length - right.when.length,
  );

const buildJanitorId = (kind: string, root: Stack, key: string): string =>
  `EniJanitor${kind}${hashWithoutStackName(root, key)}`;

/** Equals the ID from `new EniJanitor(stack, vpc)`, so that an app can switch between that and `protect`. */
export const buildVpcJanitorId = (vpc: CfnResource): string => `EniJanitor${getPathId(vpc).replace(/-Resource$/, '')}`;

function findInStackVpcSpec({ contents, coverage }: SynthesisContext): JanitorSpec | undefined {
  const vpc = contents.network.find(
    (candidate) => isOfType(candidate, VPC_TYPE) && coverage.getJanitorsForResource(candidate).length === 0,
  );
  if (!vpc) return undefined;
  const { stack } = vpc;
  return {
    id: buildVpcJanitorId(vpc),
    stack,
    handlerStack: stack,
    vpcId: vpc.ref,
    subnetIds: [],
    when: [[]],
    coveredItems: [vpc],
  };
}

function findImportedVpcSpec(context: SynthesisContext, root: Stack): JanitorSpec | undefined {
  const { resolver, contents, coverage } = context;
  const usedSecurityGroups = new Set(contents.consumers.flatMap(({ securityGroups }) => securityGroups));
  const uncovered = contents.network
    .filter(
      (candidate) =>
        isOfType(candidate, SUBNET_TYPE) ||
        (isOfType(candidate, SECURITY_GROUP_TYPE) && usedSecurityGroups.has(candidate)),
    )
    .filter(
      (candidate) => coverage.hasDefinedVpcId(candidate) && coverage.getJanitorsForResource(candidate).length === 0,
    )
    .map((resource) => {
      const vpcId = resolver.getProperties(resource).VpcId;
      const placement = choosePlacement(context, root, resource.stack, vpcId, getExistenceClauses(resolver, resource));
      return { resource, vpcId, key: coverage.getResourceVpcKey(resource), ...placement };
    });
  const [first] = sortBroadestFirst(uncovered);
  if (!first) return undefined;
  const matching = uncovered.filter(({ key, stack }) => key === first.key && stack === first.stack);
  const coveredItems = matching.map(({ resource }) => resource);
  const consumers = contents.consumers.filter(({ securityGroups }) =>
    securityGroups.some((securityGroup) => coveredItems.includes(securityGroup)),
  );
  return {
    id: buildJanitorId('Vpc', root, first.key),
    stack: first.stack,
    handlerStack: root,
    vpcId: first.vpcId,
    subnetIds: consumers.flatMap(({ subnetIds }) => asList(subnetIds)),
    when: matching.map(({ when }) => when),
    coveredItems,
  };
}

/** The VPC ID is not taken from another stack, because that would add an export. */
function findUnknownVpcSpec(context: SynthesisContext, root: Stack): JanitorSpec | undefined {
  const { resolver, contents, coverage } = context;
  const uncovered = contents.consumers
    .filter(
      (consumer) => asList(consumer.subnetIds).length > 0 && coverage.getJanitorsForConsumer(consumer).length === 0,
    )
    .map((consumer) => {
      const ids = asList(consumer.subnetIds).filter((id) => !isAbsent(id));
      const placement = choosePlacement(context, root, consumer.resource.stack, consumer.subnetIds, consumer.when);
      return { consumer, subnets: new Map(ids.map((id) => [resolver.getKey(id), id])), ...placement };
    });
  const [first] = sortBroadestFirst(uncovered);
  if (!first) return undefined;

  // Functions that share a subnet are in one VPC. Others may be in another VPC, and get another janitor.
  const matching = uncovered.filter(
    ({ stack, when }) => stack === first.stack && formatClauses(when) === formatClauses(first.when),
  );
  const linked = new Set([first]);
  for (const { subnets } of linked) {
    for (const candidate of matching)
      if ([...subnets.keys()].some((key) => candidate.subnets.has(key))) linked.add(candidate);
  }
  const subnets = new Map([...linked].flatMap((candidate) => [...candidate.subnets]));
  return {
    id: buildJanitorId('Subnets', root, `${[...subnets.keys()].sort()[0]} ${formatClauses(first.when)}`),
    stack: first.stack,
    handlerStack: root,
    vpcId: UNKNOWN_VPC,
    subnetIds: Array.isArray(first.consumer.subnetIds) ? [...subnets.values()] : first.consumer.subnetIds,
    when: [first.when],
    coveredItems: [...linked].map(({ consumer }) => consumer),
  };
}

/**
 * Returns the next janitor that `root` and its nested stacks lack, or `undefined` if everything in `context` is
 * covered.
 */
export const findNextJanitorSpec = (context: SynthesisContext, root: Stack): JanitorSpec | undefined =>
  findInStackVpcSpec(context) ?? findImportedVpcSpec(context, root) ?? findUnknownVpcSpec(context, root);

/**
 * A VPC's nested stack, and so its janitor, is deleted only after every resource outside that uses the VPC. The
 * ancestor stacks need janitors for those resources. Each gets a handler in its own stack, because an update cleanup
 * might delete the nested stack's handler first.
 */
export function buildAncestorSpecs(
  { resolver, contents, coverage }: SynthesisContext,
  janitor: Janitor,
): JanitorSpec[] {
  const vpc = coverage.findVpc(janitor);
  if (!vpc?.stack.nested || vpc.stack !== janitor.resource.stack) return [];
  const isExcluded = (resource: CfnResource): boolean =>
    resolver.isRetained(resource) || (janitor.isAutomatic === true && isSkipped(resource));
  const uncovered = [
    ...contents.network.filter(
      (candidate) =>
        isOfType(candidate, SUBNET_TYPE, SECURITY_GROUP_TYPE) &&
        coverage.isInJanitorVpc(janitor, candidate) &&
        !coverage.getJanitorsForResource(candidate)[0],
    ),
    ...contents.consumers.filter(
      (consumer) => coverage.usesJanitorVpc(janitor, consumer) && !coverage.getJanitorsForConsumer(consumer)[0],
    ),
  ].filter((item) => !isExcluded(getItemResource(item)));

  const [, ...ancestors] = getStackAncestry(vpc.stack);
  return ancestors.flatMap((stack) => {
    const coveredItems = uncovered.filter((item) => findCommonStack(getItemResource(item).stack, vpc.stack) === stack);
    const when = findLocalClauses(resolver, stack, getExistenceClauses(resolver, vpc));
    if (coveredItems.length === 0 || !when || (janitor.isAutomatic && isSkipped(stack))) return [];
    const { vpcId, subnetIds } = janitor;
    return {
      id: `${buildVpcJanitorId(vpc)}Above`,
      stack,
      handlerStack: stack,
      vpcId,
      subnetIds,
      when: [when],
      coveredItems,
    };
  });
}
