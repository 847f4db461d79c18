// Finds the resources for which Lambda creates ENIs.
import type { CfnResource } from 'aws-cdk-lib';
import { ENI_CONSUMER_TYPES, findEniPlacements, POLLED_TYPES } from '../../core/template/eni-consumers.ts';
import type { EniPlacement } from '../../core/template/eni-consumers.ts';
import { SECURITY_GROUP_TYPE, SUBNET_TYPE } from '../../core/template/types.ts';
import { asList } from '../../core/template/values.ts';
import { getBranches, getExistenceClauses } from './conditions.ts';
import type { Branch, Clause } from './conditions.ts';
import type { ResourceResolver } from './resource-resolver.ts';

/** A function, rotation schedule or event source mapping, with one of the placements that its conditions allow. */
export interface EniConsumer {
  readonly resource: CfnResource;
  readonly when: Clause[];
  /** As written in the template: a list, or an expression that returns one. */
  readonly subnetIds: unknown;
  readonly groupIds: unknown;
  /** Only the subnets and security groups that the app defines. */
  readonly subnets: CfnResource[];
  readonly securityGroups: CfnResource[];
}

function getNetworks(resolver: ResourceResolver, resource: CfnResource): EniPlacement[] {
  const type = resource.cfnResourceType;
  return ENI_CONSUMER_TYPES.includes(type) ? findEniPlacements(type, resolver.getProperties(resource)) : [];
}

function readEniConsumers(resolver: ResourceResolver, resource: CfnResource): EniConsumer[] {
  const getNonEmptyBranches = (value: unknown, when: Clause[]): Branch[] =>
    getBranches(value, resource.stack, when).filter((branch) => asList(branch.value).some(Boolean));
  const findNetworkResources = (
    subnets: unknown,
    securityGroups: unknown,
  ): Pick<EniConsumer, 'subnets' | 'securityGroups'> => ({
    subnets: resolver.findSourceResources(subnets, SUBNET_TYPE),
    securityGroups: resolver.findSourceResources(securityGroups, SECURITY_GROUP_TYPE),
  });

  const consumers: EniConsumer[] = [];
  for (const network of getNetworks(resolver, resource)) {
    const exists = getExistenceClauses(resolver, resource);
    // An event source mapping has ENIs in the subnets and security groups of the cluster that it polls.
    for (const cluster of resolver.findSourceResources(network.polled, ...POLLED_TYPES)) {
      const settings = resolver.getProperties(cluster);
      consumers.push({
        resource,
        when: exists,
        subnetIds: [],
        groupIds: [],
        ...findNetworkResources(settings, settings),
      });
    }
    for (const { value: subnetIds, when: withSubnets } of getNonEmptyBranches(network.subnetIds, exists)) {
      for (const { value: groupIds, when } of getNonEmptyBranches(network.groupIds, withSubnets)) {
        consumers.push({ resource, when, subnetIds, groupIds, ...findNetworkResources(subnetIds, groupIds) });
      }
    }
  }
  return consumers;
}

const consumerCaches = new WeakMap<ResourceResolver, Map<CfnResource, EniConsumer[]>>();

/** Returns the same objects for the same resolver, so that they can be members of a Set. */
export const getEniConsumers = (resolver: ResourceResolver, resource: CfnResource): EniConsumer[] =>
  consumerCaches
    .getOrInsertComputed(resolver, () => new Map())
    .getOrInsertComputed(resource, () => readEniConsumers(resolver, resource));

/** Whether a mapping or a macro supplies the whole `VpcConfig`, so that the template shows no IDs. */
export const hasComputedVpcConfig = (resolver: ResourceResolver, resource: CfnResource): boolean =>
  getNetworks(resolver, resource).some(({ hidden }) => hidden);
