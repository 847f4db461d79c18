// The keys that link an `Fn::ImportValue` to an export, or an `Fn::GetStackOutput` to an output.
import { toCanonicalText } from './values.ts';

/** Replaces each part of a name that is resolved during deployment, such as a parameter or `AWS::StackName`. */
const WILDCARD = '*';

export const hasWildcard = (name: string): boolean => name.includes(WILDCARD);

const insertWildcards = (value: unknown): string =>
  toCanonicalText(value)?.replace(/(\$\{[^}]*\})+/g, WILDCARD) ?? WILDCARD;

export const formatExportKey = (name: unknown): string => `the export ${insertWildcards(name)}`;

export const formatOutputKey = (stackName: unknown, output: unknown): string =>
  `the output ${insertWildcards(output)} of ${insertWildcards(stackName)}`;

/** A key that has only wildcards and punctuation would match every other key. */
export const hasLiteralText = (name: string): boolean => /[a-z0-9]/i.test(name.replace(/^the \w+ /, ''));

/** Each wildcard in `pattern` matches one or more characters. */
export function isPatternMatch(pattern: string, name: string): boolean {
  const [first = '', ...parts] = pattern.split(WILDCARD);
  const last = parts.pop();
  if (last === undefined || !name.startsWith(first) || !name.endsWith(last)) return false;
  let offset = first.length;
  for (const part of parts) {
    const found = name.indexOf(part, offset + 1);
    if (found < 0) return false;
    offset = found + part.length;
  }
  return offset < name.length - last.length;
}
