// Changes to a template's data, independent of its format.
import { asJsonObject, asList, getPath } from '../../core/template/values.ts';
import type { Resource } from '../model/resource.ts';
import type { Source } from '../source/source.ts';
import type { Path } from '../source/syntax-tree.ts';

/** A location in a template's data, such as `Resources.Worker.DependsOn`. */
export interface DataPath {
  readonly source: Source;
  readonly path: Path;
}

export type Change = DataPath &
  (
    | { readonly kind: 'set'; readonly value: unknown }
    | { readonly kind: 'add-items'; readonly items: readonly unknown[] }
  );

export const getResourcePath = (
  { template, logicalId }: Pick<Resource, 'template' | 'logicalId'>,
  ...keys: Path
): DataPath => ({
  source: template.source,
  path: ['Resources', logicalId, ...keys],
});

export const setValue = (target: DataPath, value: unknown): Change => ({ ...target, kind: 'set', value });
/** Prepends `items` to the list at `target`. */
export const addItems = (target: DataPath, items: readonly unknown[]): Change => ({
  ...target,
  kind: 'add-items',
  items,
});

export const getChild = (value: unknown, key: string | number): unknown =>
  typeof key === 'number' ? asList(value)[key] : getPath(value, key);

const applyChange = (value: unknown, change: Change): unknown =>
  change.kind === 'set' ? change.value : [...change.items, ...asList(value)];

/** Returns a copy of `value` with `changes` applied. `value` is at `depth` along the path of each change. */
export function applyChanges(value: unknown, changes: readonly Change[], depth = 0): unknown {
  const byKey = new Map<string | number, Change[]>();
  for (const change of changes) {
    const key = change.path[depth];
    if (key === undefined) return applyChange(value, change);
    byKey.getOrInsert(key, []).push(change);
  }
  const applyToChild = (part: unknown, key: string | number): unknown => {
    const within = byKey.get(key);
    return within ? applyChanges(part, within, depth + 1) : part;
  };
  if (Array.isArray(value)) return value.map(applyToChild);
  const keys = new Set([...Object.keys(asJsonObject(value)), ...byKey.keys()].map(String));
  const entries = [...keys].map((key) => [key, applyToChild(getPath(value, key), key)]);
  return Object.fromEntries(entries.filter(([, part]) => part !== undefined));
}

/** Returns true if `target` is created whenever a resource with `condition` in the same template is. */
const isCreatedWith = (condition: string | undefined, target: Resource): boolean =>
  target.condition === undefined || target.condition === condition;

/** `DependsOn` cannot be conditional. A `Ref` inside `Fn::If` in `Metadata` can, and creates the same dependency. */
function buildDependencyAttributes(
  condition: string | undefined,
  targets: readonly Resource[],
): { readonly always: string[]; readonly conditional: unknown[] } {
  return {
    always: targets.filter((target) => isCreatedWith(condition, target)).map(({ logicalId }) => logicalId),
    conditional: targets
      .filter((target) => !isCreatedWith(condition, target))
      .map((target) => ({ 'Fn::If': [target.condition, { Ref: target.logicalId }, ''] })),
  };
}

const listWithParentStacks = (resource: Resource | undefined): Resource[] =>
  resource ? [resource, ...listWithParentStacks(resource.stack)] : [];

/** A dependency between resources of different stacks is added between those stacks, in their common parent. */
export function addDependencies(resource: Resource, targets: readonly Resource[]): Change[] {
  let remaining = targets;
  return listWithParentStacks(resource).flatMap((dependent) => {
    const siblings = remaining.map((target) =>
      listWithParentStacks(target).find((candidate) => candidate.template === dependent.template),
    );
    remaining = remaining.filter((_, index) => !siblings[index]);
    const reached = [...new Set(siblings)].filter((target) => target !== undefined);
    const { always, conditional } = buildDependencyAttributes(dependent.condition, reached);
    return [
      ...(always.length > 0 ? [addItems(getResourcePath(dependent, 'DependsOn'), always)] : []),
      ...(conditional.length > 0
        ? [addItems(getResourcePath(dependent, 'Metadata', 'DeleteBefore'), conditional)]
        : []),
    ];
  });
}
