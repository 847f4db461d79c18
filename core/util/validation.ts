// Rejects unknown keys in settings. JavaScript and YAML have no compiler to catch `dry: true`, which would not be a dry
// run.

/** Whether one name is a prefix of the other, or they differ only in case, punctuation or one short substring. */
function isSimilar(input: string, knownKey: string): boolean {
  const [left = '', right = ''] = [input, knownKey].map((name) => name.toLowerCase().replace(/[^a-z]/g, ''));
  const minLength = Math.min(left.length, right.length);
  let [prefixLength, suffixLength] = [0, 0];
  while (prefixLength < minLength && left[prefixLength] === right[prefixLength]) prefixLength++;
  if (prefixLength === minLength && minLength >= 3) return true;
  while (prefixLength + suffixLength < minLength && left.at(-1 - suffixLength) === right.at(-1 - suffixLength))
    suffixLength++;
  const maxDifference = right.length >= 6 ? 2 : right.length >= 4 ? 1 : 0;
  return Math.max(left.length, right.length) - prefixLength - suffixLength <= maxDifference;
}

/**
 * Returns a message about the first key of `input` that is not in `knownKeys`, such as `there is no prop
 * handler.memorysize. Did you mean handler.memorySize?`, or `undefined` if there is none.
 *
 * @param noun The user's term for a key: `prop`, `setting` or `option`.
 *
 * @param prefix The path to `input`, such as `handler.`.
 */
export function findUnknownKeyError(
  input: object,
  knownKeys: readonly string[],
  noun: string,
  prefix = '',
): string | undefined {
  const name = Object.keys(input).find((key) => !knownKeys.includes(key));
  if (name === undefined) return undefined;
  const suggestion = knownKeys.find((key) => isSimilar(name, key));
  const quotedName = /^[\w-]{1,80}$/.test(name) ? name : JSON.stringify(name.slice(0, 80));
  const remediation = suggestion ? `Did you mean ${prefix}${suggestion}?` : `Use one of ${knownKeys.join(', ')}.`;
  return `there is no ${noun} ${prefix}${quotedName}. ${remediation}`;
}
