// Builds the commands that reports print. Every value is validated here, so untrusted input never reaches a shell.
import type { AwsEnvironment } from './scope.ts';

export interface Remediation {
  readonly destructive: boolean;
  readonly argv: readonly string[];
  /** The command replaces the commands before it, instead of following them. */
  readonly alternative?: true;
}

/** Needs no quoting in any shell, and cannot be parsed as an option. */
const SHELL_SAFE_PATTERN = /^[\w/][\w.:/@+-]{0,299}$/;
/** The AWS CLI reads such a value from a file or URL. */
const URL_PATTERN = /:\/\//;
const READ_ONLY_PATTERN = /^\S+ (describe|list|get|filter|lookup)-/;

export const isShellSafe = (text: string): boolean => SHELL_SAFE_PATTERN.test(text) && !URL_PATTERN.test(text);

/** CloudFormation's limit for a stack name. */
const MAX_NAME_LENGTH = 128;

/** Returns an untrusted name or ID if it is safe to print, else `undefined`. IAM names may contain `=` and `,`. */
export const sanitizeName = (text: string | undefined): string | undefined =>
  text && text.length <= MAX_NAME_LENGTH && isShellSafe(text.replace(/[=,]/g, '-')) ? text : undefined;

type PatternValues = Readonly<Record<string, string | readonly string[] | undefined>>;

const PLACEHOLDER = /\{(\w+)(,?)\}/g;

/**
 * Replaces each `{name}` in `pattern`. A list is joined with spaces, or with commas for `{name,}`. Returns `undefined`
 * if a value is missing or is not shell-safe.
 */
export function interpolatePattern(pattern: string, values: PatternValues): string | undefined {
  const getWords = (name: string): readonly string[] => [values[name] ?? []].flat();
  const lists = [...pattern.matchAll(PLACEHOLDER)].map(([, name = '']) => getWords(name));
  if (!lists.every((words) => words.length > 0 && words.every(isShellSafe))) return undefined;
  return pattern.replace(PLACEHOLDER, (_, name: string, comma: string) => getWords(name).join(comma || ' '));
}

/** Returns the command for a pattern such as `ec2 delete-subnet --subnet-id {id}`, or `[]` if interpolation fails. */
export function buildAwsCommand(pattern: string, env: AwsEnvironment, values: PatternValues = {}): Remediation[] {
  const line = interpolatePattern(`aws ${pattern} --region {region}`, { ...env, ...values });
  return line ? [{ destructive: !READ_ONLY_PATTERN.test(pattern), argv: line.split(' ') }] : [];
}

export const markAsAlternatives = (remediations: readonly Remediation[]): Remediation[] =>
  remediations.map((remediation) => ({ ...remediation, alternative: true }));

/** Quotes arguments with brackets, which zsh would expand as a glob. */
export const formatCommand = ({ argv }: Pick<Remediation, 'argv'>): string =>
  argv.map((word) => (word.includes('[') ? `"${word}"` : word)).join(' ');
