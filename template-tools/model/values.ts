// Three-valued evaluation of values that may be intrinsic functions.
import { PLACEHOLDER, getReferenceTarget } from '../../core/template/references.ts';
import { asList, getPath, isAbsent, isIntrinsic, isJsonObject } from '../../core/template/values.ts';

/** `undefined` means that the result is known only during deployment. */
export type Ternary = boolean | undefined;

/** CloudFormation parses YAML 1.1, and accepts a string for a Boolean. */
export const isTrue = (value: unknown): boolean =>
  value === true || (typeof value === 'string' && /^(true|yes|on)$/i.test(value));

/** Tests the value at `path`. The result of an `Fn::If` is known only if both branches agree. */
export function evaluateAtPath(value: unknown, path: readonly string[], test: (found: unknown) => boolean): Ternary {
  if (isAbsent(value)) return test(undefined);
  const choice = getPath(value, 'Fn::If');
  if (Array.isArray(choice)) {
    const result = evaluateAtPath(choice[1], path, test);
    return result === evaluateAtPath(choice[2], path, test) ? result : undefined;
  }
  if (isIntrinsic(value)) return undefined;
  const [key, ...rest] = path;
  if (key === undefined) return test(value);
  return isJsonObject(value) ? evaluateAtPath(value[key], rest, test) : undefined;
}

export function isAnyTrue(results: readonly Ternary[]): Ternary {
  if (results.includes(true)) return true;
  return results.includes(undefined) ? undefined : false;
}

/** Returns the same text for two resolved values that build the same string, with `Fn::Sub` or `Fn::Join`. */
export function toCanonicalText(value: unknown): string | undefined {
  if (isAbsent(value)) return undefined;
  if (typeof value === 'string' || typeof value === 'number') return String(value);
  const target = getReferenceTarget(value);
  if (target !== undefined) return formatPlaceholder(target);
  const [separator, items] = asList(getPath(value, 'Fn::Join'));
  if (typeof separator === 'string' && Array.isArray(items)) return joinTexts(items, separator);
  const [text, variables] = asList(getPath(value, 'Fn::Sub'));
  if (typeof text !== 'string') return undefined;
  const parts = text.split(PLACEHOLDER).map((part, index) => (index % 2 === 0 ? part : getPath(variables, part)));
  return joinTexts(parts, '');
}

/** Formats a reference for canonical text. It has no slash, so that an ARN's path can still be split. */
export const formatPlaceholder = (target: string): string => `\${${target.replaceAll('/', ' ')}}`;

function joinTexts(parts: readonly unknown[], separator: string): string | undefined {
  const texts = parts.map(toCanonicalText);
  return texts.includes(undefined) ? undefined : texts.join(separator);
}

/** The keys under these are user-defined names, and not properties. */
const FREE_FORM_KEYS = ['Fn::Sub', 'Tags', 'Environment'];

/** Returns the value of every property, at any depth, whose name matches `keys`. */
export function findValuesByKey(value: unknown, keys: RegExp): unknown[] {
  const found: unknown[] = [];
  const parts = new Set([value]);
  for (const part of parts) {
    if (typeof part !== 'object' || part === null) continue;
    for (const [key, inner] of Object.entries(part)) {
      if (keys.test(key)) found.push(inner);
      else if (typeof inner === 'object' && !FREE_FORM_KEYS.includes(key)) parts.add(inner);
    }
  }
  return found;
}
