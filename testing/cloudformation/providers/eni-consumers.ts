// Providers for the types in `ENI_CONSUMER_TYPES`.
import { isDeepStrictEqual } from 'node:util';
import { addManagedEni, PUBLIC_ADDRESS } from '../../account/owners.ts';
import { waitForEniDeletion } from './lambda.ts';
import { getPathValues } from '../template.ts';
import { ResourceFailure } from '../provider.ts';
import type { NetworkIds, Provisioned, ResourceProvider, ResourceRequest } from '../provider.ts';
import { ENI_CONSUMER_TYPES } from './eni-consumer-types.ts';
import type { EniConsumerType } from './eni-consumer-types.ts';

/** Names are case-insensitive, and each service has a separate namespace. */
const buildNetworkKey = ({ types }: EniConsumerType, name: string): string =>
  `${types[0]?.split('::')[1]} ${normalizeName(name)}`;
const normalizeName = (nameOrArn: string): string => nameOrArn.replace(/.*:/, '').toLowerCase();

function resolveNetworkIds(
  type: EniConsumerType,
  { properties, externalStubs, networks }: ResourceRequest,
): NetworkIds {
  const read = (paths: string[] = []): string[] => paths.flatMap((path) => getPathValues(properties, path));
  const readIds = (kind: string, paths?: string[]): string[] =>
    read(paths)
      // An event source writes `subnet:subnet-0a1b`.
      .map((text) => text.replace(/^(subnet|security_group):/, ''))
      .map((text) => externalStubs?.stubId(kind, text) ?? text);
  const declared = { subnetIds: readIds('subnet', type.subnets), groupIds: readIds('sg', type.groups) };
  // An ARN may belong to another service, as an event source's does.
  const findKeyByArn = (text: string): string | undefined =>
    text.startsWith('arn:') ? [...networks.keys()].find((key) => key.endsWith(` ${normalizeName(text)}`)) : undefined;
  const inheritsFrom = read(type.inherits).map((text) => findKeyByArn(text) ?? buildNetworkKey(type, text));
  const inherited = inheritsFrom.flatMap((key) => networks.get(key) ?? []);
  const findInherited = (key: keyof typeof declared): string[] =>
    [declared, ...inherited].find((ids) => ids[key].length > 0)?.[key] ?? [];
  return { subnetIds: findInherited('subnetIds'), groupIds: findInherited('groupIds'), inheritsFrom };
}

/** Whether a database uses a subnet group that no template declares, so that its subnets are unknown. */
function hasUnknownSubnets({ inOneSubnet }: EniConsumerType, { networks }: ResourceRequest, ids: NetworkIds): boolean {
  const hasNetworkReference = ids.groupIds.length > 0 || ids.inheritsFrom.some((key) => !networks.has(key));
  return Boolean(inOneSubnet) && ids.subnetIds.length === 0 && hasNetworkReference;
}

/** Does not throw if a subnet is in the same stack, so that the failure is reported on the subnet. */
function assertSubnetGroupUnused({ networks, stack }: ResourceRequest, key: string, { subnetIds }: NetworkIds): void {
  const isUsed = [...networks.values()].some(({ inheritsFrom }) => inheritsFrom.includes(key));
  const stackResourceIds = [...stack.resources.values()].map(({ PhysicalResourceId }) => PhysicalResourceId);
  if (isUsed && !subnetIds.some((id) => stackResourceIds.includes(id))) {
    throw new ResourceFailure('The subnet group is still in use.');
  }
}

/** `release` is called after an update has moved the resource, and `remove` when it is deleted. */
interface EniLease {
  release(): void;
  remove(): Promise<void>;
}

function acquireLambdaEnis(
  type: EniConsumerType,
  { account, properties, externalStubs }: ResourceRequest,
  ids: NetworkIds,
  name: string,
): EniLease {
  // A canary specifies its role, and an event source uses its function's.
  const [roleArn = account.functions.find(String(properties.FunctionName))?.Role] = getPathValues(
    properties,
    'ExecutionRoleArn',
  );
  externalStubs?.stubRole(roleArn);
  const eniReleasers = ids.subnetIds.map((subnetId) =>
    account.hyperplane.acquireEni({ subnetId, groupIds: ids.groupIds }, name, roleArn),
  );
  const releaseEnis = (): ReturnType<(typeof eniReleasers)[number]> => eniReleasers.flatMap((release) => release());
  const release = (): void => void account.clock.scheduleTimer(type.eniReleaseDelayMs ?? 0, releaseEnis);
  return {
    release,
    remove: async () => (type.eniReleaseDelayMs ? release() : waitForEniDeletion(account, releaseEnis())),
  };
}

function createManagedEnis(
  type: EniConsumerType,
  request: ResourceRequest,
  ids: NetworkIds,
  Description: string,
): EniLease {
  const { network, clock } = request.account;
  const isPublic = type.isPublic?.values.includes(getPathValues(request.properties, type.isPublic.property)[0]);
  const fields = { ...(type.eni as object), Description, Association: isPublic ? PUBLIC_ADDRESS : undefined };
  const groupIds = ids.groupIds.length > 0 ? ids.groupIds : undefined;
  const subnetIds = type.inOneSubnet ? ids.subnetIds.slice(0, 1) : ids.subnetIds;
  const enis = subnetIds.map((subnetId) => addManagedEni(network, { subnetId, groupIds }, fields));
  const release = (): void => network.removeEnis(enis);
  return { release, remove: () => clock.sleep(type.deletionDelayMs ?? 0).then(release) };
}

function createEniConsumer(type: EniConsumerType, first: ResourceRequest): Provisioned {
  const { account, networks, logicalId } = first;
  const hex = account.names.generateId('').slice(1);
  const [name = `${logicalId.slice(0, 20)}-${hex.slice(-6)}`.toLowerCase()] = type.name
    ? getPathValues(first.properties, type.name)
    : [];
  const interpolatePattern = (text: string): string =>
    text
      .replace(/\{arn:(\w+)\}/, (_, service: string) => account.names.buildArn(service, ''))
      .replaceAll('{hex}', hex)
      .replaceAll('{name}', () => name);
  const physicalId = interpolatePattern(type.physicalId ?? '{name}');
  const key = buildNetworkKey(type, physicalId);
  const Arn = physicalId.startsWith('arn:')
    ? physicalId
    : account.names.buildArn('placeholder', `resource:${physicalId}`);

  function acquireEnis(request: ResourceRequest, ids: NetworkIds): EniLease | undefined {
    if (type.eni === 'lambda') return acquireLambdaEnis(type, request, ids, name);
    return type.eni && createManagedEnis(type, request, ids, interpolatePattern(type.eni.Description ?? ''));
  }

  function attachToNetwork(request: ResourceRequest): Provisioned {
    const ids = resolveNetworkIds(type, request);
    if (hasUnknownSubnets(type, request, ids)) account.journal.unsupportedTypes.add(request.type);
    networks.set(key, ids);
    const lease = acquireEnis(request, ids);
    const provisioned: Provisioned = {
      physicalId,
      attributes: { Arn },
      update(next) {
        if (isDeepStrictEqual(resolveNetworkIds(type, next), ids)) return provisioned;
        const moved = attachToNetwork(next);
        lease?.release();
        return moved;
      },
      remove() {
        if (!type.eni) assertSubnetGroupUnused(request, key, ids);
        networks.delete(key);
        return lease?.remove();
      },
    };
    return provisioned;
  }
  return attachToNetwork(first);
}

export const ENI_CONSUMER_PROVIDERS: Record<string, ResourceProvider> = Object.fromEntries(
  ENI_CONSUMER_TYPES.flatMap((type) =>
    type.types.map((name) => [name, (request: ResourceRequest) => createEniConsumer(type, request)]),
  ),
);
