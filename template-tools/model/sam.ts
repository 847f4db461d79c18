// The dependencies and resources that the SAM transform generates, as far as they affect the deletion order.
import { getPropertiesWithGlobals, isSamType } from '../../core/template/sam.ts';
import { findReferencedNames, getReferenceTarget } from '../../core/template/references.ts';
import { SAM_FUNCTION_TYPE } from '../../core/template/types.ts';
import { asJsonObject, asList, getPath } from '../../core/template/values.ts';
import type { JsonObject } from '../../core/template/values.ts';

export const CONNECTOR_TYPE = 'AWS::Serverless::Connector';
export const ALIAS_TYPE = 'AWS::Lambda::Alias';
export const PERMISSION_TYPE = 'AWS::Lambda::Permission';
export const SUBSCRIPTION_TYPE = 'AWS::SNS::Subscription';

/** SAM turns these properties into separate resources, which depend on the function. */
const GENERATING_PROPERTIES = ['Events', 'DeploymentPreference', 'EventInvokeConfig', 'FunctionUrlConfig'];

export const removeGeneratingProperties = (type: unknown, properties: JsonObject): JsonObject =>
  type === SAM_FUNCTION_TYPE
    ? Object.fromEntries(Object.entries(properties).filter(([key]) => !GENERATING_PROPERTIES.includes(key)))
    : properties;

const getEvents = (properties: unknown): [string, unknown][] =>
  Object.entries(asJsonObject(getPath(properties, 'Events')));

/** Returns the generated resources that have predictable logical IDs and that a rule evaluates. */
export function listGeneratedResources(id: string, definition: JsonObject, globals: unknown): [string, JsonObject][] {
  const { Type: ownType, Condition, DeletionPolicy, Connectors } = definition;
  const generated: [string, JsonObject][] = [];
  const add = (suffix: string, Type: string, Properties: JsonObject): void =>
    void generated.push([id + suffix, { Type, Condition, DeletionPolicy, Properties }]);

  for (const [name, connector] of Object.entries(asJsonObject(Connectors))) {
    add(name, CONNECTOR_TYPE, { ...asJsonObject(getPath(connector, 'Properties')), Source: { Id: id } });
  }
  if (ownType !== SAM_FUNCTION_TYPE) return generated;
  const properties = getPropertiesWithGlobals(definition, globals);
  const { AutoPublishAlias: alias, FunctionUrlConfig } = properties;
  const FunctionName = { Ref: id };
  if (typeof alias === 'string') add(`Alias${alias}`, ALIAS_TYPE, { FunctionName });
  if (FunctionUrlConfig) add('Url', 'AWS::Lambda::Url', { FunctionName });
  for (const [name, event] of getEvents(properties)) {
    if (getPath(event, 'Type') !== 'SNS' || getPath(event, 'Properties', 'SqsSubscription')) continue;
    const topic = getPath(event, 'Properties', 'Topic');
    add(name, SUBSCRIPTION_TYPE, { TopicArn: topic, Endpoint: FunctionName });
    add(`${name}Permission`, PERMISSION_TYPE, { SourceArn: topic, FunctionName });
  }
  return generated;
}

/** For these event types, SAM adds a reference to the function to the resource in `key`, or to an implicit API. */
const EVENT_TARGETS = new Map<unknown, { key: string; implicit?: string }>([
  ['Api', { key: 'RestApiId', implicit: 'ServerlessRestApi' }],
  ['HttpApi', { key: 'ApiId', implicit: 'ServerlessHttpApi' }],
  ['S3', { key: 'Bucket' }],
  ['Cognito', { key: 'UserPool' }],
]);

const findEventTargets = (properties: unknown): string[] =>
  getEvents(properties).flatMap(([, event]) => {
    const target = EVENT_TARGETS.get(getPath(event, 'Type'));
    const reference = target && getPath(event, 'Properties', target.key);
    return typeof reference === 'string' ? reference : (getReferenceTarget(reference) ?? target?.implicit ?? []);
  });

function getConnectorIds({ Type, Properties }: JsonObject): string[] {
  const ends =
    Type === CONNECTOR_TYPE ? [getPath(Properties, 'Source'), ...asList(getPath(Properties, 'Destination'))] : [];
  return ends.map((end) => getPath(end, 'Id')).filter((end) => typeof end === 'string');
}

export type Dependency = readonly [from: string, to: string];

/** Returns the dependencies between logical IDs that exist only after the transform. */
export function findImplicitDependencies(id: string, definition: JsonObject): Dependency[] {
  if (!isSamType(definition.Type)) return [];
  return [
    ...findEventTargets(definition.Properties).map((from): Dependency => [from, id]),
    ...getConnectorIds(definition).map((end): Dependency => [id, end]),
  ];
}

/**
 * Returns a superset of the dependencies that the transform adds: on everything that the resource or `Globals`
 * references, and of a connector's source on the connector.
 */
export function findPossibleDependencies(id: string, definition: JsonObject, globals: unknown): Dependency[] {
  if (!isSamType(definition.Type)) return [];
  const dependents = findEventTargets(definition.Properties);
  const inherited = getPath(globals, String(definition.Type).replace('AWS::Serverless::', ''));
  const mentioned = findReferencedNames([definition.Properties, inherited]).filter(
    (name) => !dependents.includes(name),
  );
  const sources = getConnectorIds(definition).slice(0, 1);
  return [
    ...mentioned.map((name): Dependency => [id, name]),
    ...sources.map((source): Dependency => [source, id]),
    ...dependents.flatMap((from) =>
      findReferencedNames([getPath(globals, 'Api'), getPath(globals, 'HttpApi')]).map((to): Dependency => [from, to]),
    ),
  ];
}

/**
 * Returns true if SAM may generate `name` for the resource `id`, such as `WorkerRole` or `ServerlessRestApiProdStage`.
 */
export const mayHaveGenerated = (id: string, name: string): boolean =>
  name.startsWith(id) || name.startsWith('Serverless');
