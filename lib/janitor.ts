// Creates one janitor: its custom resource and its policy.
import { CfnResource, Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { JANITOR_TYPE, UNKNOWN_VPC } from '../core/contract.ts';
import type { JanitorProperties } from '../core/contract.ts';
import { addCustomResource, resolveSharedProvider } from './handler/provider.ts';
import type { Provider } from './handler/provider.ts';
import type { Handler } from './handler/function.ts';
import { buildSubnetStatements, buildVpcStatements } from './handler/permissions.ts';
import { formatPatience } from './validation.ts';
import type { EniJanitorProps } from './props.ts';
import { isAbsent, replaceNodes } from '../core/template/values.ts';
import type { Clause } from './analysis/conditions.ts';
import { ResourceResolver } from './analysis/resource-resolver.ts';
import { isOptional } from './analysis/references.ts';
import type { EniConsumer } from './analysis/eni-consumers.ts';
import { getPathId } from './analysis/tree.ts';

/** A VPC, subnet, gateway attachment or security group, or an ENI consumer. */
export type CoveredItem = CfnResource | EniConsumer;

export const getItemResource = (item: CoveredItem): CfnResource =>
  CfnResource.isCfnResource(item) ? item : item.resource;

export interface JanitorSettings {
  readonly props: EniJanitorProps;
  readonly vpcId: string;
  /** The known subnets of the VPC: a list, or an expression that returns one. */
  readonly subnetIds: unknown;
  /** True if `protect` added it, rather than `new EniJanitor`. */
  readonly isAutomatic?: boolean;
  /** Set if `vpcId` cannot determine coverage, because it is unknown or valid only under a condition. */
  readonly exclusiveItems?: ReadonlySet<CoveredItem>;
  /** The janitor exists when any of these conjunctions is true. Undefined for an explicit janitor. */
  readonly when?: Clause[][];
}

export interface Janitor extends JanitorSettings {
  readonly resource: CfnResource;
  readonly provider: Provider;
  /** The policy for its network. Undefined if it uses a shared provider's policy or another janitor's. */
  readonly ownPolicy?: CfnResource;
}

/** Returns the janitor's resource and its policy, which both refer to its VPC. */
export const getJanitorResources = ({ resource, ownPolicy }: Janitor): CfnResource[] =>
  ownPolicy ? [resource, ownPolicy] : [resource];

/** Returns the props for an additional janitor in the same VPC. Only the original applies `wholeVpc: true`. */
export const getDerivedProps = ({ props }: Janitor): EniJanitorProps => ({
  ...props,
  wholeVpc: props.wholeVpc === false ? false : undefined,
});

/** Replaces each `AWS::NoValue` branch of an optional VPC ID, since `VpcId` is a required property. */
export function replaceAbsentVpcId(vpcId: string, scope: Construct): string {
  const value = new ResourceResolver().resolve(vpcId, scope);
  if (!isOptional(value)) return vpcId;
  return Token.asString(replaceNodes(value, (node) => (isAbsent(node) ? UNKNOWN_VPC : undefined)));
}

function createStackProvider(
  scope: Construct,
  handler: Handler,
  { props, vpcId, subnetIds }: JanitorSettings,
): Provider {
  const mutationStatements =
    vpcId === UNKNOWN_VPC ? buildSubnetStatements(subnetIds) : buildVpcStatements(vpcId, props.alsoRemove);
  // The policy must be in the janitor's template, where the network's IDs are valid.
  const policyScope = Stack.of(scope) === Stack.of(handler) ? handler : scope;
  const policy = handler.addJanitorPolicy(getPathId(scope), props.dryRun ? [] : mutationStatements, policyScope);
  return { serviceToken: handler.function.functionArn, policy, handler };
}

/** Omits unset props, for which the handler applies the defaults. */
export function buildJanitorProperties({ props, vpcId, subnetIds }: JanitorSettings): JanitorProperties {
  const { onBlocked, patience, wholeVpc, dryRun, alsoRemove } = props;
  return {
    VpcId: vpcId,
    // The handler derives an unknown VPC from these subnets.
    SubnetIds: vpcId === UNKNOWN_VPC ? (subnetIds as string[]) : undefined,
    OnBlocked: onBlocked,
    Patience: patience && formatPatience(patience),
    WholeVpc: wholeVpc?.toString(),
    DryRun: dryRun ? 'true' : undefined,
    AlsoRemove: alsoRemove?.length ? [...new Set(alsoRemove)] : undefined,
  };
}

/** If `handler` is undefined, the janitor uses `props.serviceToken`. */
export function addJanitor(scope: Construct, handler: Handler | undefined, settings: JanitorSettings): Janitor {
  const { groupGuards, serviceToken = '' } = settings.props;
  const provider = handler ? createStackProvider(scope, handler, settings) : resolveSharedProvider(scope, serviceToken);
  const resource = addCustomResource(scope, 'Resource', JANITOR_TYPE, provider, buildJanitorProperties(settings));
  if (groupGuards === false) resource.addMetadata('eni-janitor', { groupGuards: false });
  const ownPolicy = handler && (provider.policy?.node.defaultChild as CfnResource);
  return { ...settings, resource, provider, ownPolicy };
}
