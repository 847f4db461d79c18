// Finds a stack's janitors with their settings, and the ENI consumers that no janitor covers.
import { isRetainedBy, JANITOR_SETTINGS, UNKNOWN_VPC } from '../../../core/contract.ts';
import type { CheckedNetwork } from '../../../core/model/permission-check.ts';
import { getDefinedProperty } from '../../../core/stack/definitions.ts';
import { isJanitor, isJanitorResource } from '../../../core/stack/janitor-resources.ts';
import type { TreeRecord } from '../../../core/stack/stack-tree.ts';
import { findEniPlacements } from '../../../core/template/eni-consumers.ts';
import { parseDeployedTemplate } from '../../../core/template/parse.ts';
import { getPath } from '../../../core/template/values.ts';
import type { Session } from '../../aws/session.ts';
import type { ValueResolver } from '../../aws/value-resolver.ts';
import { reportRetainedJanitor } from './diagnostics.ts';
import type { Diagnostic } from './diagnostics.ts';

/** A janitor and the guards that share its handler and network. A setting that cannot be determined is `undefined`. */
export interface DeployedJanitor {
  readonly resources: TreeRecord[];
  readonly serviceToken?: string;
  readonly network?: CheckedNetwork;
  readonly dryRun?: boolean;
  readonly enabledOptIns: readonly string[];
}

/** Every release gives its functions a description with this prefix. */
export const isHandlerDescription = (description: unknown): boolean =>
  typeof description === 'string' && description.startsWith('eni-janitor:');

export const parseStackName = (stackId: string): string => stackId.split('/')[1] ?? stackId;

export const formatResourceName = ({ stackId, logicalId }: TreeRecord): string =>
  `${parseStackName(stackId)}/${logicalId}`;

async function readJanitor(resource: TreeRecord, resolveValue: ValueResolver): Promise<DeployedJanitor> {
  const readProperty = (name: string): Promise<string[] | undefined> =>
    resolveValue(getDefinedProperty(resource.definition, name), resource.stackId);
  const [vpcId] = (await readProperty('VpcId')) ?? [];
  const subnetIds = vpcId === UNKNOWN_VPC ? await readProperty('SubnetIds') : undefined;
  const isNetworkKnown = vpcId && (vpcId !== UNKNOWN_VPC || subnetIds?.length);
  return {
    resources: [resource],
    serviceToken: (await readProperty('ServiceToken'))?.[0],
    network: isNetworkKnown ? { vpcId, subnetIds } : undefined,
    dryRun: (await readProperty('DryRun'))?.some(JANITOR_SETTINGS.DryRun.parse),
    enabledOptIns:
      (await readProperty('AlsoRemove'))?.flatMap((optIn) => JANITOR_SETTINGS.AlsoRemove.parse(optIn) ?? []) ?? [],
  };
}

/** A guard needs a subset of a janitor's permissions, so it has its own entry only if its network has no janitor. */
export async function findJanitors(
  resources: readonly TreeRecord[],
  resolveValue: ValueResolver,
): Promise<DeployedJanitor[]> {
  const janitors = await Promise.all(
    resources.filter(isJanitor).map((resource) => readJanitor(resource, resolveValue)),
  );
  for (const resource of resources) {
    if (!isJanitorResource(resource) || isJanitor(resource)) continue;
    const guard = await readJanitor(resource, resolveValue);
    const janitor = janitors.find(
      ({ serviceToken, network }) =>
        serviceToken === guard.serviceToken && (!guard.network || network?.vpcId === guard.network.vpcId),
    );
    if (janitor) janitor.resources.push(resource);
    else janitors.push(guard);
  }
  return janitors;
}

/** Returns the resources for which Lambda creates ENIs in a subnet that no janitor covers. */
export async function findUncoveredConsumers(
  resources: readonly TreeRecord[],
  janitors: readonly DeployedJanitor[],
  resolveValue: ValueResolver,
  session: Session,
): Promise<TreeRecord[]> {
  const networks = janitors.filter((janitor) => janitor.resources.some(isJanitor)).map(({ network }) => network);
  // A janitor whose network is unknown may cover any consumer.
  if (networks.includes(undefined)) return [];

  const subnetIdsByConsumer = new Map<TreeRecord, string[] | undefined>();
  for (const resource of resources) {
    const { type, definition, isRetained, stackId } = resource;
    if (isRetained || isHandlerDescription(getDefinedProperty(definition, 'Description'))) continue;
    const [network] = findEniPlacements(type, definition?.properties);
    const subnetIds = await resolveValue(network?.subnetIds, stackId);
    if (subnetIds?.length !== 0) subnetIdsByConsumer.set(resource, subnetIds);
  }
  const consumers = [...subnetIdsByConsumer.keys()];
  if (networks.length === 0) return consumers;

  const subnets = await session.network.findSubnets([
    ...new Set(subnetIdsByConsumer.values().flatMap((subnetIds) => subnetIds ?? [])),
  ]);
  const uncoveredSubnets = subnets.filter(
    ({ id, vpcId }) => !networks.some((network) => network?.vpcId === vpcId || network?.subnetIds?.includes(id)),
  );
  return consumers.filter((consumer) =>
    uncoveredSubnets.some(({ id }) => subnetIdsByConsumer.get(consumer)?.includes(id)),
  );
}

export async function findRetainedJanitors(
  resources: readonly TreeRecord[],
  resolveValue: ValueResolver,
  session: Session,
): Promise<Diagnostic[]> {
  const diagnostics: Diagnostic[] = [];
  // `isRetained` is also true for an intrinsic function that evaluates to Delete.
  for (const janitor of resources.filter((resource) => isJanitor(resource) && resource.isRetained)) {
    const template = parseDeployedTemplate(await session.stacks.getTemplate(janitor.stackId));
    const expression = getPath(template, 'Resources', janitor.logicalId, 'DeletionPolicy');
    const values = await resolveValue(expression, janitor.stackId);
    if (!values || isRetainedBy(values[0]))
      diagnostics.push(reportRetainedJanitor(formatResourceName(janitor), values?.[0]));
  }
  return diagnostics;
}
