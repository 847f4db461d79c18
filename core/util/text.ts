// Text formatting for messages and reports.

/** Replaces each match of `characters` with its JSON Unicode escape, so that a terminal does not interpret it. */
export const escapeAll = (text: string, characters: RegExp): string =>
  text.replace(characters, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** `a, b +3 more` */
export function formatTruncatedList(items: readonly string[], maxCount: number): string {
  const omittedCount = items.length - maxCount;
  return items.slice(0, maxCount).join(', ') + (omittedCount > 0 ? ` +${omittedCount} more` : '');
}

export const formatCount = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** Joins the distinct, non-empty `parts` with spaces. Returns `undefined` if there are none. */
export const joinSentences = (...parts: (string | false | undefined)[]): string | undefined =>
  [...new Set(parts)].filter(Boolean).join(' ') || undefined;
