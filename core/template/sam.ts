// The effects of the SAM transform: `Globals`, and the number of resources that it generates.
import { SAM_FUNCTION_TYPE } from './types.ts';
import { asJsonObject, asList, getPath, isAbsent, isIntrinsic, isJsonObject } from './values.ts';
import type { JsonObject } from './values.ts';

const isLiteralObject = (value: unknown): value is JsonObject =>
  isJsonObject(value) && !isAbsent(value) && !isIntrinsic(value);

/** Merges as SAM does: maps key by key, lists by concatenation, and otherwise `local` wins. */
function mergeValues(global: unknown, local: unknown): unknown {
  if (Array.isArray(global) && Array.isArray(local)) return [...asList(global), ...asList(local)];
  if (!isLiteralObject(global) || !isLiteralObject(local)) return local === undefined ? global : local;
  return Object.fromEntries(
    Object.keys({ ...global, ...local }).map((key) => [key, mergeValues(global[key], local[key])]),
  );
}

/** Returns the properties of a resource of any type, merged with the `Globals` that its `IgnoreGlobals` allows. */
export function getPropertiesWithGlobals(definition: JsonObject, globals: unknown): JsonObject {
  const local = asJsonObject(definition.Properties);
  if (definition.Type !== SAM_FUNCTION_TYPE) return local;
  const ignored = asList(definition.IgnoreGlobals);
  const inherited = Object.entries(asJsonObject(getPath(globals, 'Function'))).filter(
    ([key]) => !ignored.includes('*') && !ignored.includes(key),
  );
  return asJsonObject(mergeValues(Object.fromEntries(inherited), local));
}

export const isSamType = (type: unknown): boolean => String(type).startsWith('AWS::Serverless::');

const addCounts = (counts: readonly number[]): number => counts.reduce((total, count) => total + count, 0);
const listValues = (value: unknown): unknown[] => Object.values(asJsonObject(value));

/** SAM also generates a role, under a condition, for a `Role` that is an `Fn::If`. */
const countRole = (role: unknown): number => Number(isAbsent(role) || getPath(role, 'Fn::If') !== undefined);

/** These event types generate only a Lambda permission, an event source mapping or a role. */
const SINGLE_RESOURCE_EVENT =
  /^(Api|HttpApi|S3|Cognito|AlexaSkill|SQS|Kinesis|DynamoDB|MSK|MQ|SelfManagedKafka|DocumentDB)$/;

function countEvent(event: unknown): number {
  if (SINGLE_RESOURCE_EVENT.test(String(getPath(event, 'Type')))) return 1;
  const { SqsSubscription, DeadLetterConfig } = asJsonObject(getPath(event, 'Properties'));
  // A rule or subscription and its permission, and optionally a queue and its policy.
  return SqsSubscription || DeadLetterConfig ? 4 : 2;
}

/** For a function or a state machine. */
function countInvocable(properties: JsonObject): number {
  const { Role, AutoPublishAlias, DeploymentPreference, FunctionUrlConfig, EventInvokeConfig, Events } = properties;
  return addCounts([
    1 + countRole(Role),
    AutoPublishAlias ? 2 : 0,
    DeploymentPreference ? 1 : 0,
    // A URL without authentication has two permissions.
    FunctionUrlConfig ? (getPath(FunctionUrlConfig, 'AuthType') === 'AWS_IAM' ? 1 : 3) : 0,
    EventInvokeConfig ? 1 + listValues(getPath(EventInvokeConfig, 'DestinationConfig')).length : 0,
    ...listValues(Events).map(countEvent),
  ]);
}

/** The API, its deployment and stage, its domain with records and mappings, its usage plan, and its permissions. */
function countApi({ Domain, Auth, Routes }: JsonObject): number {
  return addCounts([
    3,
    Domain ? 4 + Math.max(1, asList(getPath(Domain, 'BasePath')).length) : 0,
    getPath(Auth, 'UsagePlan') ? 3 : 0,
    listValues(getPath(Auth, 'Authorizers')).length,
    // A WebSocket API has an authorizer with a permission, and for each route an integration and a permission.
    Routes ? 2 + 3 * listValues(Routes).length : 0,
  ]);
}

function countGraphQlApi({ ApiKeys, DataSources, Functions, Resolvers }: JsonObject): number {
  // The API, its schema, log role, cache, domain, domain association, authorizer permission and None data source.
  const FIXED_COUNT = 8;
  // A data source has a role and a connector's policy.
  const dataSourceCount = 3 * listValues(DataSources).flatMap(listValues).length;
  return FIXED_COUNT + dataSourceCount + [ApiKeys, Functions, ...listValues(Resolvers)].flatMap(listValues).length;
}

const countConnector = ({ Destination, Permissions }: JsonObject): number =>
  asList(Destination).length * Math.max(1, asList(Permissions).length);

const COUNTERS: Record<string, (properties: JsonObject) => number> = {
  Function: countInvocable,
  StateMachine: countInvocable,
  Api: countApi,
  HttpApi: countApi,
  WebSocketApi: countApi,
  GraphQLApi: countGraphQlApi,
  Connector: countConnector,
  Application: () => 1,
  LayerVersion: () => 1,
  SimpleTable: () => 1,
};

/** The allowance for a SAM type that is not in `COUNTERS`, such as a capacity provider with its role. */
const OTHER_SAM_TYPE_COUNT = 5;

function countResource(definition: JsonObject, globals: unknown): number {
  const connectors = listValues(definition.Connectors).map((connector) => getPath(connector, 'Properties'));
  const connectorCount = addCounts(connectors.map(asJsonObject).map(countConnector));
  if (!isSamType(definition.Type)) return 1 + connectorCount;
  const name = String(definition.Type).replace('AWS::Serverless::', '');
  const properties = mergeValues(getPath(globals, name), asJsonObject(definition.Properties));
  const count = Object.hasOwn(COUNTERS, name) ? COUNTERS[name]?.(asJsonObject(properties)) : undefined;
  return (count ?? OTHER_SAM_TYPE_COUNT) + connectorCount;
}

/** The implicit APIs, and the CodeDeploy application and role, which all functions share. */
function countSharedResources(definitions: readonly JsonObject[], globals: unknown): number {
  const allProperties = definitions
    .filter(({ Type }) => isSamType(Type))
    .map((definition) => getPropertiesWithGlobals(definition, globals));
  const events = allProperties.flatMap(({ Events }) => listValues(Events));
  const countImplicitApi = (type: string, idProperty: string): number =>
    events.some((event) => getPath(event, 'Type') === type && !getPath(event, 'Properties', idProperty))
      ? countApi(asJsonObject(getPath(globals, type)))
      : 0;
  return addCounts([
    countImplicitApi('Api', 'RestApiId'),
    countImplicitApi('HttpApi', 'ApiId'),
    allProperties.some(({ DeploymentPreference }) => DeploymentPreference) ? 2 : 0,
  ]);
}

/** Returns an upper bound on the number of resources in `template` after the SAM transform, if it has one. */
export function countTransformedResources({ Resources, Globals }: JsonObject): number {
  const definitions = listValues(Resources)
    .map(asJsonObject)
    .filter(({ Type }) => typeof Type === 'string');
  return (
    addCounts(definitions.map((definition) => countResource(definition, Globals))) +
    countSharedResources(definitions, Globals)
  );
}
