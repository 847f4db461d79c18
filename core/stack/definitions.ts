// The resource definitions of a deployed template. Only these show in advance that a resource is retained: its status
// becomes DELETE_SKIPPED only when CloudFormation reaches it.
import { parseDeployedTemplate } from '../template/parse.ts';
import { findDependencies, findReachable } from '../template/references.ts';
import { asJsonObject, getPath, isJsonObject } from '../template/values.ts';

export interface ResourceDefinition {
  readonly type: unknown;
  readonly deletionPolicy: unknown;
  readonly updateReplacePolicy: unknown;
  readonly condition: unknown;
  readonly dependsOn: unknown;
  readonly properties: unknown;
}

/** By logical ID. */
export type ResourceDefinitions = ReadonlyMap<string, ResourceDefinition>;

export interface DeployedTemplate {
  readonly body: unknown;
  readonly definitions: ResourceDefinitions;
}

export const getDefinedProperty = (definition: ResourceDefinition | undefined, name: string): unknown =>
  getPath(definition?.properties, name);

function toDefinition(resource: unknown): ResourceDefinition {
  const { Type, DeletionPolicy, UpdateReplacePolicy, Condition, DependsOn, Properties } = asJsonObject(resource);
  return {
    type: Type,
    deletionPolicy: DeletionPolicy,
    updateReplacePolicy: UpdateReplacePolicy,
    condition: Condition,
    dependsOn: DependsOn,
    properties: Properties,
  };
}

/** Returns `undefined` if `text` is not a template. */
export function parseTemplateText(text: string): DeployedTemplate | undefined {
  let body: unknown;
  try {
    body = parseDeployedTemplate(text);
  } catch {
    return undefined;
  }
  const resources = getPath(body, 'Resources');
  if (!isJsonObject(resources)) return undefined;
  const entries = Object.entries(resources).map(
    ([logicalId, resource]) => [logicalId, toDefinition(resource)] as const,
  );
  return { body, definitions: new Map(entries) };
}

/** `logicalId` and every resource that it depends on, which CloudFormation therefore deletes after it. */
export const getTransitiveDependencies = (logicalId: string, definitions: ResourceDefinitions): Set<string> =>
  findReachable(logicalId, (id) => {
    const { dependsOn, properties } = definitions.get(id) ?? {};
    return findDependencies({ DependsOn: dependsOn, Properties: properties });
  });
