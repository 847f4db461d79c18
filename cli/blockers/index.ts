// Adds the blockers that only the CLI looks for to an iteration's findings, in the order in which to remove them.
import { ApiError, ErrorCollector } from '../../core/model/api-error.ts';
import { isDeletedWithStack } from '../../core/model/finding.ts';
import type { Finding } from '../../core/model/finding.ts';
import { StackResources } from '../../core/model/stack-resources.ts';
import { buildNetworkScope } from '../../core/reconcile/scopes.ts';
import type { Iteration } from '../../core/reconcile/reconciler.ts';
import type { Session } from '../aws/session.ts';
import type { Blockers } from '../report/report.ts';
import type { Located, ResolvedTarget } from '../target/resolve.ts';
import { findAliases, findEventSources } from './network/lambda.ts';
import { findSecurityGroupAssociations, findVpcComponents } from './network/vpc-components.ts';
import {
  findEndpointServices,
  getLoadBalancersToDelete,
  supportsEndpointServices,
} from './network/endpoint-services.ts';
import { evaluatePublicAddresses, readGatewayBlockers } from './network/public-addresses.ts';
import type { ObserveScope } from './network/public-addresses.ts';
import { findStackBlockers } from './stack/index.ts';
import { findAbandonedBlockers } from './stack/abandoned-resources.ts';
import { findUnusableRole } from './stack/service-role.ts';

/** An ENI of the stack's function that another function shares, in an imported network, blocks nothing and is no orphan. */
const isSharedEni = ({ scopeReason, disposition, failure }: Finding): boolean =>
  scopeReason === 'stack-function' && disposition === 'skip' && !failure;

/** Omits what needs no attention, such as the stack's own resources that CloudFormation has yet to delete. */
export const selectReportable = (findings: readonly Finding[]): Finding[] =>
  findings.filter((finding) => !isDeletedWithStack(finding) && !isSharedEni(finding));

/** Two scopes can contain the same resource, as when an error message names a subnet and an ENI in it. */
function deduplicateFindings(findings: readonly Finding[]): Finding[] {
  const byKey = new Map<string, Finding>();
  for (const finding of findings) {
    const key = `${finding.type} ${finding.id}`;
    if (!byKey.has(key)) byKey.set(key, finding);
  }
  return [...byKey.values()];
}

async function readVpcBlockers(
  iteration: Iteration,
  located: readonly Located[],
  session: Session,
  unchecked: ErrorCollector,
): Promise<Finding[]> {
  const [aliases, sources, associations, components] = await Promise.all([
    findAliases(iteration, session, unchecked),
    findEventSources(iteration, session, unchecked),
    findSecurityGroupAssociations(iteration, session, unchecked),
    findVpcComponents(iteration, located.find(({ id }) => id === iteration.scope.vpcId)?.accountId, session, unchecked),
  ]);
  const gatewayIds = components.filter(({ type }) => type === 'internet-gateway').map(({ id }) => id);
  const { separable, bound } = evaluatePublicAddresses(iteration, gatewayIds);
  return [...aliases, ...sources, ...associations, ...separable, ...iteration.findings, ...bound, ...components];
}

export async function readNetworkBlockers(
  iterations: readonly Iteration[],
  { stack, located }: ResolvedTarget,
  session: Session,
): Promise<Blockers> {
  const unchecked = new ErrorCollector();
  const findings = await Promise.all(
    iterations.map((iteration) => readVpcBlockers(iteration, located, session, unchecked)),
  );
  const unreadable = [...(stack?.unreadableStackIds ?? [])].map(
    (id) =>
      new ApiError(
        'rejected',
        'cloudformation:GetTemplate',
        'Unreadable',
        `every resource in ${id} is treated as retained`,
      ),
  );
  return {
    findings: deduplicateFindings(selectReportable(findings.flat())),
    unchecked: [...iterations.flatMap((iteration) => iteration.errors), ...unchecked.errors, ...unreadable],
  };
}

/** Explains the gateways and endpoints without ENIs that a pasted error names. */
async function findNamedComponents(
  { target }: ResolvedTarget,
  session: Session,
  collector: ErrorCollector,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const [vpcId, components] of Map.groupBy(target.components ?? [], (component) => component.vpcId)) {
    const scope = buildNetworkScope(session.env, vpcId, {
      isVpcPendingDeletion: true,
      subnetIds: new Set(),
      securityGroupIds: new Set(),
    });
    const inVpc = await findVpcComponents({ scope, findings: [] }, undefined, session, collector);
    findings.push(...inVpc.filter((finding) => components.some(({ id }) => id === finding.id)));
  }
  return findings;
}

/** Covers the load balancers that `findings` advise deleting, and the stack's own that failed to delete. */
async function findLoadBalancerDependents(
  findings: readonly Finding[],
  { stack }: ResolvedTarget,
  session: Session,
  collector: ErrorCollector,
): Promise<Finding[]> {
  const failedArns = (stack?.resources ?? [])
    .filter(({ status, physicalId }) => status === 'DELETE_FAILED' && supportsEndpointServices(physicalId))
    .map(({ physicalId }) => [physicalId, [physicalId]] as const);
  const blockedIds = new Map([...failedArns, ...getLoadBalancersToDelete(findings)]);
  const resources = stack?.summary.resources ?? StackResources.NONE;
  return selectReportable(await findEndpointServices(blockedIds, resources, session, collector));
}

/** @param beforeSweep The network's blockers before a sweep. A failure that they explain is not reported again. */
export async function readBlockers(
  iterations: readonly Iteration[],
  resolved: ResolvedTarget,
  session: Session,
  observe: ObserveScope,
  beforeSweep: readonly Finding[] = [],
): Promise<Blockers> {
  const { stack, target, located } = resolved;
  const collector = new ErrorCollector();
  const parts = [
    ...(await readGatewayBlockers(resolved, session, observe)),
    await readNetworkBlockers(iterations, resolved, session),
  ];
  const direct = [
    ...parts.flatMap(({ findings }) => findings),
    ...(await findNamedComponents(resolved, session, collector)),
  ];
  const network = [...(await findLoadBalancerDependents(direct, resolved, session, collector)), ...direct];
  const role = findUnusableRole(stack, target.pastedRole, session.env);
  const context = stack && {
    stack,
    knownBlockers: [...role, ...network, ...beforeSweep],
    locatedIds: new Set(located.map(({ id }) => id)),
    session,
    unchecked: collector,
    now: Date.now(),
  };
  const [inStack, abandoned] = context
    ? [await findStackBlockers(context), await findAbandonedBlockers(context)]
    : [[], []];
  return {
    findings: [...role, ...inStack, ...network, ...abandoned],
    unchecked: [...parts.flatMap(({ unchecked }) => unchecked), ...(stack?.unchecked ?? []), ...collector.errors],
  };
}
