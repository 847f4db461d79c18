// Selects the security groups that need a guard, and creates the guards.
import type { CfnResource, Stack } from 'aws-cdk-lib';
import { CfnParameter, FeatureFlags } from 'aws-cdk-lib';
import { SECURITY_GROUP_TYPE, FUNCTION_TYPE } from '../../core/template/types.ts';
import { asJsonObject, isAbsent, asList, getPath } from '../../core/template/values.ts';
import type { Janitor } from '../janitor.ts';
import { getBranches, getExistenceClauses, formatClauses, setCondition } from '../analysis/conditions.ts';
import type { Branch, Clause } from '../analysis/conditions.ts';
import type { EniConsumer } from '../analysis/eni-consumers.ts';
import {
  getRootStack,
  hashWithoutStackName,
  isOfType,
  removeConstruct,
  getResourceAncestry,
} from '../analysis/tree.ts';
import { findJanitorWithGuards } from '../analysis/coverage.ts';
import type { SynthesisContext } from './context.ts';
import { GUARD_TYPE } from '../../core/contract.ts';
import type { GuardProperties } from '../../core/contract.ts';
import { replaceAbsentVpcId } from '../janitor.ts';
import { addCustomResource } from '../handler/provider.ts';
import type { Dependencies } from '../analysis/dependencies.ts';
import { hasSecret, isReference } from '../analysis/references.ts';
import { addWarning } from '../validation.ts';
import { getResourceLimit, getRemainingResourceCapacity, findProviderClauses } from './context.ts';

export interface GuardSpec {
  readonly janitor: Janitor;
  readonly stack: Stack;
  /** Undefined unless the guard's stack defines the security group. */
  readonly securityGroup?: CfnResource;
  readonly securityGroupId: unknown;
  readonly when: Clause[];
  /** The security group's consumers in the whole Stage. */
  readonly consumers: EniConsumer[];
}

function buildInStackGuardSpecs({ resolver, contents, coverage }: SynthesisContext): GuardSpec[] {
  const consumersBySecurityGroup = new Map(
    contents.exportedSecurityGroups.map((securityGroup) => [securityGroup, [] as EniConsumer[]]),
  );
  for (const consumer of contents.consumers) {
    for (const securityGroup of consumer.securityGroups)
      consumersBySecurityGroup.getOrInsert(securityGroup, []).push(consumer);
  }
  return contents.network.flatMap((securityGroup) => {
    const consumers = consumersBySecurityGroup.get(securityGroup);
    if (!consumers || resolver.isRetained(securityGroup)) return [];
    // A security group in the default VPC has no VpcId, so its consumers determine the janitor.
    const related = coverage.hasDefinedVpcId(securityGroup)
      ? []
      : consumers.filter(({ resource }) => resource.stack === securityGroup.stack);
    const janitor = findJanitorWithGuards([
      ...coverage.getJanitorsForResource(securityGroup),
      ...related.flatMap((consumer) => coverage.getJanitorsForConsumer(consumer)),
    ]);
    if (!janitor) return [];
    const securityGroupId = securityGroup.getAtt('GroupId');
    return [
      {
        janitor,
        stack: securityGroup.stack,
        securityGroup,
        securityGroupId,
        when: getExistenceClauses(resolver, securityGroup),
        consumers,
      },
    ];
  });
}

/** Each ENI of a function has all of the function's security groups, so one is enough to find them. */
function findFirstImportedSecurityGroup(
  { resolver }: SynthesisContext,
  { groupIds, resource, when }: EniConsumer,
): Branch[] {
  const isInStack = (id: unknown): boolean =>
    resolver
      .findSourceResources(id, SECURITY_GROUP_TYPE)
      .some(({ stack }) => getRootStack(stack) === getRootStack(resource.stack));
  if (!Array.isArray(groupIds)) return isInStack(groupIds) ? [] : [{ value: { 'Fn::Select': [0, groupIds] }, when }];
  const imported = groupIds.filter((id) => !isInStack(id) && !isAbsent(id));
  return getBranches(imported.find((id) => !asJsonObject(id)['Fn::If']) ?? imported[0], resource.stack, when);
}

function buildImportedGuardSpecs(context: SynthesisContext): GuardSpec[] {
  const { resolver, contents, coverage } = context;
  const specs = new Map<string, GuardSpec>();
  for (const consumer of contents.consumers) {
    const { stack } = consumer.resource;
    const hasInStackSecurityGroup = consumer.securityGroups.some(
      (securityGroup) =>
        getRootStack(securityGroup.stack) === getRootStack(stack) && !resolver.isRetained(securityGroup),
    );
    const janitor =
      hasInStackSecurityGroup || resolver.isRetained(consumer.resource)
        ? undefined
        : findJanitorWithGuards(coverage.getJanitorsForConsumer(consumer));
    if (!janitor || janitor.props.wholeVpc === false) continue;
    for (const { value: securityGroupId, when } of findFirstImportedSecurityGroup(context, consumer)) {
      const key = [stack.node.path, resolver.getKey(securityGroupId), formatClauses(when)].join(' ');
      specs.getOrInsert(key, { janitor, stack, securityGroupId, when, consumers: [] }).consumers.push(consumer);
    }
  }
  return [...specs.values()];
}

/** In-stack security groups come first, because only they can cause DELETE_FAILED. */
export const buildGuardSpecs = (context: SynthesisContext): GuardSpec[] => [
  ...buildInStackGuardSpecs(context),
  ...buildImportedGuardSpecs(context),
];

export interface Guard extends GuardSpec {
  readonly resource: CfnResource;
  readonly isConditional: boolean;
}

const UNGUARDED =
  'The janitor still deletes its ENIs, but only while CloudFormation retries the deletion, and not in an update.';

function omitWithWarning({ securityGroup, consumers, stack }: GuardSpec, reason: string): [] {
  addWarning(
    securityGroup ?? consumers[0]?.resource ?? stack,
    'guardLeftOut',
    `this security group has no guard: ${reason} ${UNGUARDED}`,
  );
  return [];
}

/**
 * `Fn::Select` fails on an empty list, which a mapping can give. Joining and splitting it yields an empty string instead,
 * for which the guard does nothing. A list parameter or an `Fn::Split` always has an item.
 */
function tolerateEmptyList(securityGroupId: unknown): unknown {
  const [index, list] = asList(getPath(securityGroupId, 'Fn::Select'));
  const hasItems =
    Array.isArray(list) || getPath(list, 'Fn::Split') || (isReference(list) && list.target instanceof CfnParameter);
  return index !== 0 || hasItems
    ? securityGroupId
    : { 'Fn::Select': [0, { 'Fn::Split': [',', { 'Fn::Join': [',', list] }] }] };
}

function addGuard(context: SynthesisContext, spec: GuardSpec): Guard[] {
  const { janitor, stack, securityGroup, securityGroupId } = spec;
  if (hasSecret(securityGroupId))
    return omitWithWarning(spec, 'its id is a secret, which a custom resource cannot read.');
  const clauses = findProviderClauses(context, janitor, stack, spec.when, securityGroup !== undefined);
  if (!clauses)
    return omitWithWarning(spec, "the handler or the VPC has a condition that the group's template cannot name.");

  const properties: Record<keyof GuardProperties, unknown> = {
    VpcId: replaceAbsentVpcId(janitor.vpcId, janitor.resource),
    GroupId: tolerateEmptyList(securityGroupId),
    DryRun: janitor.props.dryRun ? 'true' : undefined,
  };
  const id = securityGroup
    ? 'EniGuard'
    : `EniGuard${hashWithoutStackName(stack, `${context.resolver.getKey(securityGroupId)} ${formatClauses(spec.when)}`)}`;
  const resource = addCustomResource(securityGroup ?? stack, id, GUARD_TYPE, janitor.provider, properties);
  setCondition(resource, clauses);
  return [{ ...spec, resource, isConditional: clauses.length > 0 }];
}

/** Adds as many guards as each stack's resource limit allows. */
export function addGuards(context: SynthesisContext, specs: GuardSpec[]): Guard[] {
  return [...Map.groupBy(specs, ({ stack }) => stack)].flatMap(([stack, stackSpecs]) => {
    const capacity = Math.max(0, getRemainingResourceCapacity(stack));
    if (stackSpecs.length > capacity) {
      addWarning(
        stack,
        'resourceLimit',
        `${stackSpecs.length - capacity} of this stack's ${stackSpecs.length} guards are left out, to keep it within ${getResourceLimit(stack)} resources. ` +
          'Their security groups fail to delete if Lambda takes longer than CloudFormation retries. ' +
          'Let functions share a security group, or move some to a nested stack.',
      );
    }
    return stackSpecs.slice(0, capacity).flatMap((guard) => addGuard(context, guard));
  });
}

/** A guard is in a cycle when, for example, the handler depends on the guard's security group construct. */
export function removeCyclicGuards(dependencies: Dependencies, guards: Guard[]): Guard[] {
  return guards.flatMap((guard) => {
    if (!dependencies.isInCycle(guard.resource)) return [guard];
    removeConstruct(guard.resource);
    return omitWithWarning(
      guard,
      'one would make a circular dependency. Remove what makes the handler depend on this group or its nested stack, or the group on itself.',
    );
  });
}

/** With this feature flag off, a function's DependsOn is part of the hash that identifies its current version. */
const isVersionHashAffected = (resource: CfnResource): boolean =>
  isOfType(resource, FUNCTION_TYPE) &&
  !FeatureFlags.of(resource).isEnabled('@aws-cdk/aws-lambda:recognizeVersionProps');

/** Makes each consumer depend on the guard where possible. Otherwise the two are deleted concurrently. */
export function addGuardDependencies(
  dependencies: Dependencies,
  { resource: guard, consumers, isConditional }: Guard,
): void {
  if (isConditional) return;
  for (const { resource } of consumers) {
    // A function outside the guard's stack already depends on that stack.
    const source = getResourceAncestry(resource).find(({ stack }) => stack === guard.stack);
    if (source && !isVersionHashAffected(source) && dependencies.tryAddEdge(source, guard)) {
      source.node.addDependency(guard);
    }
  }
}
