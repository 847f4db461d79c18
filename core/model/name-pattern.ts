// A pattern of stack names, such as `pr-*`. It means here what it means in an IAM policy.
import { NAME_PATTERN } from '../contract.ts';

export const isNamePattern = (text: string): boolean => new RegExp(`^${NAME_PATTERN}$`).test(text);

/** These limits keep two lists within Lambda's 4 KB of environment variables and IAM's inline policy quota. */
const MAX_PATTERN_COUNT = 20;
export const MAX_PATTERN_LIST_LENGTH = 1000;
export const PATTERN_LIST_FORMAT = `^${NAME_PATTERN}(, ?${NAME_PATTERN}){0,${MAX_PATTERN_COUNT - 1}}$`;
export const EXPECTED_PATTERN_LIST = `up to ${MAX_PATTERN_COUNT} comma-separated stack names with * and ? as wildcards, in at most ${MAX_PATTERN_LIST_LENGTH} characters`;

export const isPatternList = (value: unknown): value is string =>
  typeof value === 'string' && value.length <= MAX_PATTERN_LIST_LENGTH && new RegExp(PATTERN_LIST_FORMAT).test(value);

export const matchesAnyPattern = (list: string, name: string): boolean =>
  parsePatternList(list).some((pattern) => matchesPattern(pattern, name));

export const parsePatternList = (list: string): string[] => list.split(/, ?/).filter(Boolean);

/** Takes time in proportion to the two lengths, which a regular expression with many stars would not. */
export function matchesPattern(pattern: string, name: string): boolean {
  let ends = [0];
  for (const symbol of pattern) {
    const [first = Infinity] = ends;
    ends =
      symbol === '*'
        ? Array.from({ length: name.length + 1 }, (_, end) => end).filter((end) => end >= first)
        : ends.filter((end) => end < name.length && (symbol === '?' || symbol === name[end])).map((end) => end + 1);
  }
  return ends.includes(name.length);
}
