import { evaluateCondition, collectReferences, resolve } from './intrinsics.ts';
import type { TemplateValues } from './intrinsics.ts';
import { PLACEHOLDER } from './external-stubs.ts';
import { SAM_TRANSFORM, getTransforms } from './serverless-transform.ts';
import type { ResourceDefinition } from './template.ts';

const MAX_RESOURCES = 500;
const POLICIES = {
  DeletionPolicy: ['Delete', 'Retain', 'RetainExceptOnCreate', 'Snapshot'],
  UpdateReplacePolicy: ['Delete', 'Retain', 'Snapshot'],
};

export interface GraphNode {
  readonly logicalId: string;
  readonly definition: ResourceDefinition;
  readonly dependsOn: string[];
}

function rejectCycles(graph: Map<string, GraphNode>): void {
  const checked = new Set<string>();
  const visit = (id: string, path: string[]): void => {
    const node = graph.get(id);
    if (!node) throw new Error(`Template format error: Unresolved resource dependencies [${id}] of ${path.at(-1)}`);
    if (path.includes(id)) {
      throw new Error(`Circular dependency between resources: [${path.slice(path.indexOf(id)).join(', ')}]`);
    }
    if (checked.has(id)) return;
    for (const dependency of node.dependsOn) visit(dependency, [...path, id]);
    checked.add(id);
  };
  for (const id of graph.keys()) visit(id, []);
}

function rejectUnknownPolicies(logicalId: string, definition: ResourceDefinition, values: TemplateValues): void {
  for (const [key, allowed] of Object.entries(POLICIES)) {
    const policy = resolve(definition[key as keyof typeof POLICIES], values) ?? 'Delete';
    if (typeof policy === 'string' && (allowed.includes(policy) || policy.startsWith(PLACEHOLDER))) continue;
    const problem = `Unrecognized ${key} ${JSON.stringify(policy)} for resource ${logicalId}`;
    throw new Error(`Template format error: ${problem}. It must be one of ${allowed.join(', ')}.`);
  }
}

/**
 * Returns the resources whose conditions are true, by logical ID. Throws if CloudFormation would reject the template.
 */
export function buildGraph(values: TemplateValues): Map<string, GraphNode> {
  const all = values.template.Resources ?? {};
  if (Object.keys(all).length > MAX_RESOURCES) {
    throw new Error(`Template format error: Number of resources is greater than maximum allowed, ${MAX_RESOURCES}`);
  }
  const isSam = getTransforms(values.template).includes(SAM_TRANSFORM);
  const graph = new Map<string, GraphNode>();
  for (const [logicalId, definition] of Object.entries(all)) {
    const { Condition, Properties, Metadata, DependsOn = [] } = definition;
    if (Condition && !evaluateCondition(Condition, values)) continue;
    rejectUnknownPolicies(logicalId, definition, values);
    const implicit = collectReferences([Properties, Metadata], values).filter((name) => name in all);
    // SAM adds stages, aliases and more that the simulator does not.
    const explicit = [DependsOn].flat().filter((name) => !isSam || name in all);
    graph.set(logicalId, { logicalId, definition, dependsOn: [...new Set([...explicit, ...implicit])] });
  }
  rejectCycles(graph);
  return graph;
}

/** Processes each item as soon as all of its dependencies have succeeded. Returns whether every item succeeded. */
export function walkGraph<Item>(
  items: Item[],
  getDependencies: (item: Item) => Item[],
  processItem: (item: Item) => Promise<boolean>,
): Promise<boolean> {
  const started = new Map<Item, Promise<boolean>>();
  const runAll = async (batch: Item[]): Promise<boolean> => (await Promise.all(batch.map(run))).every(Boolean);
  const run = (item: Item): Promise<boolean> => {
    const succeeded =
      started.get(item) ?? runAll(getDependencies(item)).then((isReady) => isReady && processItem(item));
    started.set(item, succeeded);
    return succeeded;
  };
  return runAll(items);
}
