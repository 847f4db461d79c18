// Accessors for template values, any of which may be an intrinsic function. A class instance, such as the CDK's
// `Reference`, is treated as an opaque intrinsic function.

export type JsonObject = Readonly<Record<string, unknown>>;

export const NO_VALUE = { Ref: 'AWS::NoValue' };

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

/** Returns false for an array or a class instance. */
export function isJsonObject(value: unknown): value is JsonObject {
  if (!isObject(value)) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Returns `{}` for any value that is not a JSON object. */
export const asJsonObject = (value: unknown): JsonObject => (isJsonObject(value) ? value : {});

export const isAbsent = (value: unknown): boolean =>
  value === undefined || value === null || asJsonObject(value).Ref === NO_VALUE.Ref;

/** Wraps a single value in a list. Returns `[]` for `undefined`, `null` and `AWS::NoValue`. */
export function asList(value: unknown): readonly unknown[] {
  if (isAbsent(value)) return [];
  return Array.isArray(value) ? value : [value];
}

export function getPath(value: unknown, ...path: readonly string[]): unknown {
  for (const key of path) value = isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  return value;
}

/** Returns true for an intrinsic function or a dynamic reference, which is resolved during deployment. */
export function isIntrinsic(value: unknown): boolean {
  if (typeof value === 'string') return value.includes('{{resolve:');
  if (!isJsonObject(value)) return isObject(value) && !Array.isArray(value);
  return !isAbsent(value) && Object.keys(value).some((key) => key === 'Ref' || key.startsWith('Fn::'));
}

/** Returns `value` and every distinct value nested in it, breadth first. */
export function collectNodes(value: unknown): unknown[] {
  const nodes = new Set([value]);
  for (const node of nodes) {
    if (Array.isArray(node) || isJsonObject(node)) for (const child of Object.values(node)) nodes.add(child);
  }
  return [...nodes];
}

/**
 * Returns a deep copy in which each object is replaced by the result of `getReplacement`, unless that is `undefined`.
 */
export function replaceNodes(value: unknown, getReplacement: (node: object) => unknown): unknown {
  if (!isObject(value)) return value;
  const replacement = getReplacement(value);
  if (replacement !== undefined) return replacement;
  if (Array.isArray(value)) return value.map((item) => replaceNodes(item, getReplacement));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, replaceNodes(item, getReplacement)]));
}

/** Returns the branches of nested `Fn::If` functions, or `[value]`, without those that are `AWS::NoValue`. */
export function getIfBranches(value: unknown): unknown[] {
  const ifArguments = getPath(value, 'Fn::If');
  if (Array.isArray(ifArguments)) return ifArguments.slice(1).flatMap(getIfBranches);
  return isAbsent(value) ? [] : [value];
}
