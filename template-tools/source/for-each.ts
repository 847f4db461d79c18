// Expands each `Fn::ForEach` whose collection is a literal list or a mapping value.
import { asJsonObject, asList, getPath, isJsonObject } from '../../core/template/values.ts';
import type { JsonObject } from '../../core/template/values.ts';
import { InvalidFileError } from './errors.ts';
import { MAX_VALUES, SIZE_LIMIT } from './limits.ts';
import type { Path } from './syntax-tree.ts';
import type { FileText } from './text.ts';

/** The current item of each enclosing loop, by the loop's identifier. */
type Items = ReadonlyMap<string, string>;

export type TemplateData = JsonObject & { readonly Resources: JsonObject };

export interface Expansion {
  /** The expanded template. A loop over a parameter is unchanged. */
  readonly expanded: TemplateData;
  /** For each generated resource, the path from `Resources` to its definition in the loop. */
  readonly forEachPaths: ReadonlyMap<string, Path>;
}

const PLACEHOLDER = /([$&])\{(\w+)\}/g;

/** Evaluates an `Fn::Sub` or `Fn::Join` of literals, with which a loop builds a logical ID for a `Ref`. */
function simplifyStringFunction(map: JsonObject): unknown {
  const [separator, parts] = asList(map['Fn::Join']);
  if (Array.isArray(parts) && parts.every((part) => typeof part === 'string') && separator === '')
    return parts.join('');
  return typeof map['Fn::Sub'] === 'string' && !map['Fn::Sub'].includes('${') ? map['Fn::Sub'] : map;
}

export function expandForEach({ file, text }: FileText, data: TemplateData): Expansion {
  if (!text.includes('Fn::ForEach')) return { expanded: data, forEachPaths: new Map() };
  let [values, characters] = [0, 0];

  function count(value: unknown, valueCount = 1): void {
    if (typeof value === 'string') characters += value.length;
    values += valueCount;
    if (values > MAX_VALUES || characters > SIZE_LIMIT.bytes) {
      throw new InvalidFileError(`${file} expands through Fn::ForEach past the size limit.`);
    }
  }

  /** `${Name}` becomes the item, and `&{Name}` its alphanumeric characters. Each is counted before it is inserted. */
  const substituteItems = (template: string, items: Items): string =>
    template.replace(PLACEHOLDER, (placeholder, sign, name: string) => {
      const item = items.get(name);
      count(item, 0);
      return (sign === '&' ? item?.replace(/[^a-z0-9]/gi, '') : item) ?? placeholder;
    });

  function findLiteralList(collection: unknown): string[] | undefined {
    const keys = asList(getPath(collection, 'Fn::FindInMap')).slice(0, 3);
    const list = keys.length === 3 ? getPath(data, 'Mappings', ...keys.map(String)) : collection;
    return Array.isArray(list) && list.every((item) => typeof item !== 'object') ? list.map(String) : undefined;
  }

  function expandEntries(map: JsonObject, items: Items, path: Path): [key: string, value: unknown, path: Path][] {
    return Object.entries(map).flatMap(([key, value]) => {
      const [name, collection, body] = key.startsWith('Fn::ForEach::') ? asList(value) : [];
      const list = isJsonObject(body) && findLiteralList(expand(collection, items));
      if (!list) return [[expand(key, items) as string, expand(value, items), [...path, key]]];
      return list.flatMap((item) => {
        count(item);
        return expandEntries(body, new Map(items).set(String(name), item), [...path, key, 2]);
      });
    });
  }

  function expand(value: unknown, items: Items): unknown {
    count(value);
    if (typeof value === 'string') return substituteItems(value, items);
    if (Array.isArray(value)) return value.map((item) => expand(item, items));
    if (!isJsonObject(value)) return value;
    if (typeof value.Ref === 'string' && items.has(value.Ref)) {
      count(items.get(value.Ref), 0);
      return items.get(value.Ref);
    }
    return simplifyStringFunction(toMap(expandEntries(value, items, [])));
  }

  const resources = expandEntries(data.Resources, new Map(), []);
  const { Conditions, Outputs } = data;
  return {
    expanded: { ...data, ...asJsonObject(expand({ Conditions, Outputs }, new Map())), Resources: toMap(resources) },
    forEachPaths: new Map(resources.flatMap(([id, , path]) => (path.length > 1 ? [[id, path]] : []))),
  };
}

const toMap = (entries: readonly [string, unknown, Path][]): JsonObject =>
  Object.fromEntries(entries.map(([key, value]) => [key, value]));
