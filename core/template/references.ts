// Finds references in template values, and the dependencies that they create.
import { asJsonObject, asList, getPath, isJsonObject, collectNodes } from './values.ts';

/** A variable in an `Fn::Sub` string. It does not match the escape `${!Literal}`. */
export const PLACEHOLDER = /\$\{ *([\w:][\w:.-]*) *\}/g;

export const findPlaceholders = (text: string): string[] => [
  ...new Set(Array.from(text.matchAll(PLACEHOLDER), ([, name = '']) => name)),
];

/** Returns the target of a `Ref` or an `Fn::GetAtt`, as `Name` or `Name.Attribute`. */
export function getReferenceTarget(value: unknown): string | undefined {
  const parts = asList(getPath(value, 'Ref') ?? getPath(value, 'Fn::GetAtt'));
  return typeof parts[0] === 'string' ? parts.filter((node) => typeof node === 'string').join('.') : undefined;
}

/** Returns the placeholders of an `Fn::Sub` that its variable map does not define. */
function findUnboundPlaceholders(argument: unknown): string[] {
  const [text, variables] = asList(argument);
  const names = typeof text === 'string' ? findPlaceholders(text) : [];
  return names.filter((name) => !Object.hasOwn(asJsonObject(variables), name));
}

/** Returns the resources and parameters that `value` references at any depth, by `Ref`, `Fn::GetAtt` or `Fn::Sub`. */
export function findReferencedNames(value: unknown): string[] {
  const names = new Set<string>();
  for (const node of collectNodes(value)) {
    if (!isJsonObject(node)) continue;
    const target = getReferenceTarget(node);
    for (const name of target === undefined ? findUnboundPlaceholders(node['Fn::Sub']) : [target]) {
      if (!name.startsWith('AWS::')) names.add(name.replace(/\..*/s, ''));
    }
  }
  return [...names];
}

export const getDependsOn = (definition: unknown): string[] =>
  asList(getPath(definition, 'DependsOn')).filter((name) => typeof name === 'string');

/** Returns the direct dependencies of a resource or an output, including the parameters that it references. */
export const findDependencies = (definition: unknown): string[] => [
  ...new Set([...getDependsOn(definition), ...findReferencedNames(definition)]),
];

/** Returns the transitive closure of `start`, including `start`. */
export function findReachable<Item>(start: Item, getNeighbors: (item: Item) => Iterable<Item>): Set<Item> {
  const reached = new Set([start]);
  for (const item of reached) for (const neighbor of getNeighbors(item)) reached.add(neighbor);
  return reached;
}
