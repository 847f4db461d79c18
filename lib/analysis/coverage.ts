// Determines which janitors cover a subnet, a security group or an ENI consumer.
import type { CfnResource, Stack } from 'aws-cdk-lib';
import { VPC_TYPE } from '../../core/template/types.ts';
import { asList } from '../../core/template/values.ts';
import type { Janitor } from '../janitor.ts';
import { isSkipped } from './protected-scopes.ts';
import type { EniConsumer } from './eni-consumers.ts';
import type { ResourceResolver } from './resource-resolver.ts';
import { isOptional, isReference } from './references.ts';
import { findCommonStack, isOfType, isWithin, getStackAncestry } from './tree.ts';

/** Returns `undefined` unless `vpcId` refers to a VPC that the app defines. */
function findSourceVpc(resolver: ResourceResolver, vpcId: unknown): CfnResource | undefined {
  const origin = resolver.traceOrigin(vpcId);
  return isReference(origin) && isOfType(origin.target, VPC_TYPE) ? origin.target : undefined;
}

const preferExplicitJanitors = (janitors: Janitor[]): Janitor[] =>
  janitors.every(({ isAutomatic }) => isAutomatic) ? janitors : janitors.filter(({ isAutomatic }) => !isAutomatic);

export const findJanitorWithGuards = (janitors: Janitor[]): Janitor | undefined =>
  janitors.find(({ props }) => props.groupGuards !== false);

export class Coverage {
  private readonly resourceVpcKeys = new Map<CfnResource, string>();
  private readonly vpcs = new Map<Janitor, CfnResource | undefined>();
  private readonly vpcIds = new Map<Janitor, unknown>();
  private readonly vpcKeys = new Map<Janitor, string>();
  private readonly subnetKeys = new Map<Janitor, string[]>();
  private readonly janitorsByStack = new Map<Stack, Janitor[]>();
  private readonly janitorsByConsumer = new Map<EniConsumer, Janitor[]>();

  readonly getResourceVpcKey = (resource: CfnResource): string =>
    this.resourceVpcKeys.getOrInsertComputed(resource, () =>
      this.resolver.getKey(this.resolver.getProperties(resource).VpcId),
    );

  /** Returns `undefined` for an imported VPC. */
  readonly findVpc = (janitor: Janitor): CfnResource | undefined =>
    this.vpcs.getOrInsertComputed(janitor, () => findSourceVpc(this.resolver, this.getVpcId(janitor)));

  private readonly getVpcId = (janitor: Janitor): unknown =>
    this.vpcIds.getOrInsertComputed(janitor, ({ vpcId, resource }) => this.resolver.resolve(vpcId, resource));
  private readonly getVpcKey = (janitor: Janitor): string =>
    this.vpcKeys.getOrInsertComputed(janitor, () => this.resolver.getKey(this.getVpcId(janitor)));
  private readonly getSubnetKeys = (janitor: Janitor): string[] =>
    this.subnetKeys.getOrInsertComputed(janitor, ({ subnetIds, resource }) =>
      asList(this.resolver.resolve(subnetIds, resource)).map((id) => this.resolver.getKey(id)),
    );

  /** Returns the janitors of the stack and its ancestors, root stack first. */
  private readonly getJanitorsForStack = (stack: Stack): Janitor[] =>
    this.janitorsByStack.getOrInsertComputed(stack, () =>
      getStackAncestry(stack)
        .reverse()
        .flatMap((ancestor) => this.janitors.filter(({ resource }) => resource.stack === ancestor))
        .filter((janitor) => !this.isDeletedBefore(janitor, stack) && !(janitor.isAutomatic && isSkipped(stack))),
    );

  readonly getJanitorsForConsumer = (consumer: EniConsumer): Janitor[] =>
    this.janitorsByConsumer.getOrInsertComputed(consumer, () => {
      const candidates = this.getJanitorsForStack(consumer.resource.stack);
      const network = [...consumer.securityGroups, ...consumer.subnets];
      const certain = candidates.filter((janitor) =>
        janitor.exclusiveItems
          ? [consumer, ...network].some((resource) => janitor.exclusiveItems?.has(resource))
          : this.usesJanitorVpc(janitor, consumer),
      );
      if (certain.length > 0 || network.some((resource) => this.hasDefinedVpcId(resource)))
        return preferExplicitJanitors(certain);
      // The consumer's VPC is unknown. If the explicit janitors name exactly one imported VPC, assume that VPC.
      const importing = candidates.filter((janitor) => !janitor.isAutomatic && !this.findVpc(janitor));
      return new Set(importing.map(this.getVpcKey)).size === 1 ? importing : [];
    });
  private readonly resolver: ResourceResolver;
  readonly janitors: Janitor[];

  constructor(resolver: ResourceResolver, janitors: Janitor[]) {
    this.resolver = resolver;
    this.janitors = janitors;
  }

  hasVpcId(janitor: Janitor, vpcId: unknown): boolean {
    return this.resolver.getKey(vpcId) === this.getVpcKey(janitor);
  }

  /** `resource` is a VPC, a subnet, a gateway attachment or a security group. */
  isInJanitorVpc(janitor: Janitor, resource: CfnResource): boolean {
    if (isOfType(resource, VPC_TYPE)) return this.findVpc(janitor) === resource;
    return this.getResourceVpcKey(resource) === this.getVpcKey(janitor);
  }

  usesJanitorVpc(janitor: Janitor, { subnets, securityGroups, subnetIds }: EniConsumer): boolean {
    return (
      [...securityGroups, ...subnets].some((resource) => this.isInJanitorVpc(janitor, resource)) ||
      asList(subnetIds).some((id) => this.getSubnetKeys(janitor).includes(this.resolver.getKey(id)))
    );
  }

  /** Unlike `getJanitorsForResource`, this ignores which stack defines the resource. */
  isResponsibleFor(janitor: Janitor, resource: CfnResource): boolean {
    return janitor.exclusiveItems?.has(resource) ?? this.isInJanitorVpc(janitor, resource);
  }

  getJanitorsForResource(resource: CfnResource): Janitor[] {
    return preferExplicitJanitors(
      this.getJanitorsForStack(resource.stack).filter((janitor) => this.isResponsibleFor(janitor, resource)),
    );
  }

  /** False for a security group that is, or under a condition may be, in the default VPC. */
  hasDefinedVpcId(resource: CfnResource): boolean {
    return !isOptional(this.resolver.getProperties(resource).VpcId);
  }

  /** A janitor refers to its VPC, so it is deleted before the VPC's nested stack and every resource in that stack. */
  private isDeletedBefore(janitor: Janitor, stack: Stack): boolean {
    const vpc = this.findVpc(janitor);
    const shared = vpc && findCommonStack(vpc.stack, stack);
    return shared !== undefined && !isWithin(janitor.resource.stack, shared);
  }
}
