// Makes a janitor depend on the VPC's subnets and gateway attachment, so that they are deleted after it.
import { Aws, Fn } from 'aws-cdk-lib';
import type { CfnResource } from 'aws-cdk-lib';
import { isRetainedBy } from '../../core/contract.ts';
import { GATEWAY_ATTACHMENT_TYPE, SUBNET_TYPE } from '../../core/template/types.ts';
import { getJanitorResources } from '../janitor.ts';
import type { Janitor } from '../janitor.ts';
import type { Dependencies } from '../analysis/dependencies.ts';
import { isAlwaysRetained } from '../analysis/resource-resolver.ts';
import { isOfType } from '../analysis/tree.ts';
import type { SynthesisContext } from './context.ts';

/** The janitor and its policy refer to the VPC, so they need its Condition. */
export function shareVpcCondition({ resolver, coverage }: SynthesisContext, janitor: Janitor): void {
  const vpc = coverage.findVpc(janitor);
  const condition = vpc?.stack === janitor.resource.stack && resolver.getDefinition(vpc).Condition;
  if (!condition) return;
  for (const resource of getJanitorResources(janitor)) {
    if (!resource.cfnOptions.condition) resource.addOverride('Condition', condition);
  }
}

/**
 * Excludes security groups and nested stacks: the janitor would wait for ENIs that are released only after it responds.
 */
export const getDependencyTargets = (
  { resolver, coverage, contents }: SynthesisContext,
  janitor: Janitor,
): CfnResource[] =>
  contents.network.filter(
    (resource) =>
      resource.stack === janitor.resource.stack &&
      isOfType(resource, SUBNET_TYPE, GATEWAY_ATTACHMENT_TYPE) &&
      coverage.isResponsibleFor(janitor, resource) &&
      !isAlwaysRetained(resolver.getDefinition(resource).DeletionPolicy),
  );

/**
 * The handler deletes ENIs in a subnet of `SubnetIds` that an update removes, so a possibly retained one is not listed.
 */
export function addNetworkDependencies(context: SynthesisContext, dependencies: Dependencies, janitor: Janitor): void {
  const { resolver, coverage } = context;
  // These conditions are true whenever the janitor exists.
  const implied = [janitor.resource, coverage.findVpc(janitor)].flatMap((resource) =>
    resource?.stack === janitor.resource.stack ? [resolver.getDefinition(resource).Condition] : [],
  );
  const ids: string[] = [];
  const unlistedIds: string[] = [];
  for (const target of getDependencyTargets(context, janitor)) {
    if (!dependencies.tryAddEdge(janitor.resource, target)) continue;
    const { Condition, DeletionPolicy } = resolver.getDefinition(target);
    const isListable = !isRetainedBy(DeletionPolicy);
    if (typeof Condition === 'string' && !implied.includes(Condition)) {
      // DependsOn cannot be conditional, but a reference can.
      (isListable ? ids : unlistedIds).push(Fn.conditionIf(Condition, target.ref, Aws.NO_VALUE).toString());
    } else if (isListable && target.cfnResourceType === SUBNET_TYPE) ids.push(target.ref);
    else janitor.resource.node.addDependency(target);
  }
  if (ids.length > 0) janitor.resource.addPropertyOverride('SubnetIds', ids);
  if (unlistedIds.length > 0) janitor.resource.addOverride('Metadata.eni-janitor.dependsOn', unlistedIds);
}
