// Finds the resources for which Lambda creates ENIs, and the subnets and security groups of those ENIs.
import { EVENT_SOURCE_MAPPING_TYPE, FUNCTION_TYPE, SAM_APPLICATION_TYPE, SAM_FUNCTION_TYPE } from './types.ts';
import {
  getIfBranches,
  asJsonObject,
  asList,
  getPath,
  isAbsent,
  isIntrinsic,
  NO_VALUE,
  collectNodes,
} from './values.ts';
import type { JsonObject } from './values.ts';

/** Each field is a list of IDs, an intrinsic function that returns one, an `Fn::If` of such values, or `undefined`. */
export interface NetworkIds {
  readonly subnetIds: unknown;
  readonly groupIds: unknown;
}

/** The subnets and security groups of one set of Lambda ENIs. */
export interface EniPlacement extends Partial<NetworkIds> {
  /**
   * The event source's ARN. If the source is one of `POLLED_TYPES`, the ENIs are in its subnets and security groups.
   */
  readonly polled?: unknown;
  /** True if a mapping or a macro supplies the whole `VpcConfig`, so that the IDs are not in the template. */
  readonly hidden?: boolean;
}

export const POLLED_TYPES = [
  'AWS::MSK::Cluster',
  'AWS::MSK::ServerlessCluster',
  'AWS::AmazonMQ::Broker',
  'AWS::DocDB::DBCluster',
];

/** Applies `readValue` to a value, or to each branch of its `Fn::If`, preserving the `Fn::If`. */
function mapIfBranches(value: unknown, readValue: (branch: unknown) => unknown): unknown {
  const [condition, ...branches] = asList(getPath(value, 'Fn::If'));
  if (condition === undefined) return isAbsent(value) ? undefined : readValue(value);
  const results = branches.map((branch) => mapIfBranches(branch, readValue));
  return results.every(isAbsent)
    ? undefined
    : { 'Fn::If': [condition, ...results.map((branch) => branch ?? NO_VALUE)] };
}

function readNetworkIds(setting: unknown, subnets: string, groups: string, toList = (ids: unknown) => ids): NetworkIds {
  const readValue = (key: string): unknown =>
    mapIfBranches(setting, (branch) => mapIfBranches(getPath(branch, key), toList));
  return { subnetIds: readValue(subnets), groupIds: readValue(groups) };
}

function splitAtCommas(ids: unknown): unknown {
  if (typeof ids === 'string') return ids.split(',').map((id) => id.trim());
  const [separator, items] = asList(getPath(ids, 'Fn::Join'));
  return separator === ',' ? items : { 'Fn::Split': [',', ids] };
}

const readVpcConfig = (setting: unknown): EniPlacement => ({
  ...readNetworkIds(setting, 'SubnetIds', 'SecurityGroupIds'),
  hidden: getIfBranches(setting).some(isIntrinsic),
});

/** A self-managed Kafka source may prefix an ID, as in `subnet:subnet-0a1b`. */
function stripUriPrefix(uri: unknown): unknown {
  const prefix = /^(subnet|security_group)(:|$)/;
  if (typeof uri === 'string') return uri.replace(prefix, '');
  const hasPrefix = collectNodes(uri).some((node) => typeof node === 'string' && prefix.test(node));
  return hasPrefix ? { 'Fn::Select': [1, { 'Fn::Split': [':', uri] }] } : uri;
}

function readEventSource({ SourceAccessConfigurations }: JsonObject, polled: unknown): EniPlacement[] {
  const readIdsOfType = (type: string): unknown =>
    mapIfBranches(SourceAccessConfigurations, (list) =>
      asList(list)
        .map((item) =>
          mapIfBranches(item, (branch) =>
            getPath(branch, 'Type') === type ? stripUriPrefix(getPath(branch, 'URI')) : undefined,
          ),
        )
        .filter((id) => id !== undefined),
    );
  return [{ subnetIds: readIdsOfType('VPC_SUBNET'), groupIds: readIdsOfType('VPC_SECURITY_GROUP') }, { polled }];
}

/** For each SAM event type whose source is in a VPC, the property that has the source's ARN. */
const POLLED_BY_EVENT: JsonObject = { MSK: 'Stream', MQ: 'Broker', DocumentDB: 'Cluster' };

function readSamEvent(event: unknown): EniPlacement[] {
  const key = getPath(POLLED_BY_EVENT, String(getPath(event, 'Type')));
  const properties = asJsonObject(getPath(event, 'Properties'));
  return readEventSource(properties, typeof key === 'string' ? properties[key] : undefined);
}

const PLACEMENT_READERS = new Map<string, (properties: JsonObject) => EniPlacement[]>([
  [FUNCTION_TYPE, ({ VpcConfig }) => [readVpcConfig(VpcConfig)]],
  [
    SAM_FUNCTION_TYPE,
    ({ VpcConfig, Events }) => [readVpcConfig(VpcConfig), ...Object.values(asJsonObject(Events)).flatMap(readSamEvent)],
  ],
  [EVENT_SOURCE_MAPPING_TYPE, (properties) => readEventSource(properties, properties.EventSourceArn)],
  ['AWS::Synthetics::Canary', ({ VPCConfig }) => [readVpcConfig(VPCConfig)]],
  [
    'AWS::SecretsManager::RotationSchedule',
    ({ HostedRotationLambda }) => [
      readNetworkIds(HostedRotationLambda, 'VpcSubnetIds', 'VpcSecurityGroupIds', splitAtCommas),
    ],
  ],
  // The rotation functions that AWS publishes as applications, which the CDK's `SecretRotation` deploys.
  [
    SAM_APPLICATION_TYPE,
    ({ Parameters }) => [readNetworkIds(Parameters, 'vpcSubnetIds', 'vpcSecurityGroupIds', splitAtCommas)],
  ],
]);

/** The resource types for which `findEniPlacements` can return a placement. */
export const ENI_CONSUMER_TYPES = [...PLACEMENT_READERS.keys()];

const hasIds = (ids: unknown): boolean => getIfBranches(ids).flatMap(asList).some(Boolean);

/** Returns an empty list for a resource that is in no VPC. `properties` must have SAM's `Globals` applied. */
export function findEniPlacements(type: string, properties: unknown): EniPlacement[] {
  const placements = PLACEMENT_READERS.get(type)?.(asJsonObject(properties)) ?? [];
  return placements.filter(
    ({ subnetIds, groupIds, polled, hidden }) => hidden || [subnetIds, groupIds, polled].some(hasIds),
  );
}
