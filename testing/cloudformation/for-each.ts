// Expands `Fn::ForEach` over a literal list, as the AWS::LanguageExtensions transform does.
import { UnsupportedFeatureError } from '../account/errors.ts';
import type { Properties } from './template.ts';

export const LANGUAGE_EXTENSIONS = 'AWS::LanguageExtensions';
const LOOP = 'Fn::ForEach::';

/** The current item of each enclosing loop, by the loop's identifier. */
type Items = ReadonlyMap<string, string>;

/** `${Name}` is the item, and `&{Name}` its letters and digits. */
const interpolateItems = (text: string, items: Items): string =>
  text.replace(/([$&])\{([^}]+)\}/g, (whole, sign, name: string) => {
    const item = items.get(name);
    return (sign === '&' ? item?.replace(/[^A-Za-z0-9]/g, '') : item) ?? whole;
  });

function readLoop(key: string, loop: unknown): { name: string; list: string[]; body: Properties } {
  const [name, list, body] = [loop].flat();
  if (typeof name !== 'string' || typeof body !== 'object' || body === null) {
    throw new Error(`${key} must be a list of an identifier, a collection and a fragment.`);
  }
  if (!Array.isArray(list) || list.some((item) => typeof item === 'object')) {
    throw new UnsupportedFeatureError(`${key}, whose collection is not a literal list`);
  }
  return { name, list: list.map(String), body: body as Properties };
}

/** `countValue` is called for every generated value, and throws when there are too many. */
export function expandLoops(template: unknown, countValue: (value: unknown) => void): unknown {
  function expandMembers(map: Properties, items: Items): [string, unknown][] {
    countValue(map);
    return Object.entries(map).flatMap(([key, member]): [string, unknown][] => {
      if (!key.startsWith(LOOP)) return [[interpolateItems(key, items), expandValue(member, items)]];
      const { name, list, body } = readLoop(key, member);
      return list.flatMap((item) => expandMembers(body, new Map(items).set(name, item)));
    });
  }

  /** Substitutes the loop items into a `Ref` or an `Fn::Sub`, and returns a string if no variable remains. */
  function foldIntrinsic(map: Properties, items: Items): unknown {
    if (typeof map.Ref === 'string') return items.get(map.Ref) ?? map;
    const [text, ...variables] = [map['Fn::Sub']].flat();
    if (typeof text !== 'string' || items.size === 0) return map;
    const interpolated = interpolateItems(text, items);
    // A logical ID, an attribute or a condition name must be a literal string.
    return interpolated.includes('${')
      ? { 'Fn::Sub': variables.length > 0 ? [interpolated, ...variables] : interpolated }
      : interpolated;
  }

  function expandValue(value: unknown, items: Items): unknown {
    countValue(value);
    if (Array.isArray(value)) return value.map((item) => expandValue(item, items));
    if (typeof value !== 'object' || value === null) return value;
    const entries = expandMembers(value as Properties, items);
    const names = new Set<string>();
    const duplicate = entries.find(([name]) => names.has(name) || !names.add(name));
    if (duplicate) throw new Error(`Fn::ForEach generates the duplicate key ${duplicate[0]}.`);
    return foldIntrinsic(Object.fromEntries(entries), items);
  }
  return expandValue(template, new Map());
}
