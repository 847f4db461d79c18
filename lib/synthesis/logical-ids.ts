// Appends a hash to the logical IDs of janitors, guards and policies, so that an update creates a new resource and
// deletes the old one. A new physical ID would do the same, but CloudFormation rejects a replacement when rollback is
// disabled.
import type { CfnResource } from 'aws-cdk-lib';
import { UNKNOWN_VPC } from '../../core/contract.ts';
import { FUNCTION_TYPE, SUBNET_TYPE, VPC_TYPE } from '../../core/template/types.ts';
import type { Provider } from '../handler/provider.ts';
import type { Janitor } from '../janitor.ts';
import { formatClauses } from '../analysis/conditions.ts';
import type { EniConsumer } from '../analysis/eni-consumers.ts';
import { getLogicalId } from '../analysis/resource-resolver.ts';
import { hashWithoutStackName, isOfType } from '../analysis/tree.ts';
import type { Guard } from './guards.ts';
import { getDependencyTargets } from './janitor-dependencies.ts';
import { convertToManagedPolicy } from './network-policies.ts';
import type { SynthesisContext } from './context.ts';

const MAX_LOGICAL_ID_LENGTH = 255;

const IPV4_RANGE = ['CidrBlock', 'Ipv4IpamPoolId', 'Ipv4NetmaskLength'];
const IPV6_RANGE = ['Ipv6CidrBlock', 'Ipv6IpamPoolId', 'Ipv6NetmaskLength', 'Ipv6Native'];

/** The properties whose change replaces a resource. */
const REPLACEMENT_PROPERTIES: Record<string, string[]> = {
  [VPC_TYPE]: [...IPV4_RANGE, 'InstanceTenancy'],
  [SUBNET_TYPE]: [...IPV4_RANGE, ...IPV6_RANGE, 'AvailabilityZone', 'AvailabilityZoneId', 'OutpostArn', 'VpcId'],
  [FUNCTION_TYPE]: ['FunctionName', 'PackageType'],
};

function appendHash(resource: CfnResource, keys: string[]): void {
  const hash = hashWithoutStackName(resource.stack, keys.sort().join(' '));
  resource.overrideLogicalId(getLogicalId(resource).slice(0, MAX_LOGICAL_ID_LENGTH - hash.length) + hash);
}

export class LogicalIds {
  private readonly identities = new Map<CfnResource, string>();

  /** Returns a key that changes when an update would replace the resource. */
  private readonly getIdentity = (resource: CfnResource): string =>
    this.identities.getOrInsertComputed(resource, () => {
      const { resolver } = this.context;
      const replacing = REPLACEMENT_PROPERTIES[resource.cfnResourceType]?.map(
        (name) => resolver.getProperties(resource)[name],
      );
      return resolver.getKey([resource.node.path, getLogicalId(resource), replacing]);
    });

  private readonly tokenKeys = new Map<Provider, string>();
  private readonly context: SynthesisContext;

  constructor(context: SynthesisContext) {
    this.context = context;
  }

  /** CloudFormation rejects an update of ServiceToken. */
  finishGuard({ resource, janitor }: Guard): void {
    appendHash(resource, [this.getTokenKey(janitor)]);
  }

  /**
   * An update that changes what the janitor covers deletes the old janitor in its cleanup, which invokes the handler.
   */
  finishJanitor(janitor: Janitor): void {
    const { contents, coverage } = this.context;
    const { resource, vpcId, subnetIds, ownPolicy } = janitor;
    const network = this.getKey(vpcId === UNKNOWN_VPC ? subnetIds : vpcId, resource);
    const subnets = getDependencyTargets(this.context, janitor).filter((node) => isOfType(node, SUBNET_TYPE));
    const consumers = contents.consumers.filter((consumer) =>
      coverage.getJanitorsForConsumer(consumer).includes(janitor),
    );
    const consumerKeys = consumers.map((consumer) => this.getConsumerKey(consumer));
    appendHash(resource, [this.getTokenKey(janitor), network, ...subnets.map(this.getIdentity), ...consumerKeys]);

    // The old network's guards need the old policy until they respond. 'managed' keeps the ID distinct from that of the
    // deployed AWS::IAM::RolePolicy, because a resource's type cannot change.
    if (!ownPolicy) return;
    appendHash(ownPolicy, [network, 'managed']);
    convertToManagedPolicy(ownPolicy, janitor);
  }

  private getTokenKey({ provider, resource }: Janitor): string {
    return this.tokenKeys.getOrInsertComputed(provider, () => this.getKey(provider.serviceToken, resource));
  }

  /** Excludes the consumer's code and settings, so that an ordinary deployment invokes no janitor. */
  private getConsumerKey({ resource, when, subnetIds, groupIds, subnets }: EniConsumer): string {
    const key = this.context.resolver.getKey([resource.node.path, formatClauses(when), subnetIds, groupIds]);
    return [key, ...subnets.map(this.getIdentity)].join();
  }

  private getKey(ids: unknown, scope: CfnResource): string {
    const { resolver } = this.context;
    const value = resolver.resolve(ids, scope);
    return [
      resolver.getKey(value),
      ...resolver.findSourceResources(value, VPC_TYPE, SUBNET_TYPE, FUNCTION_TYPE).map(this.getIdentity),
    ].join();
  }
}
