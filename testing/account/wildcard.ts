/** Compiles a pattern with `*` and `?`, as in IAM policies and EC2 filters. */
export function compileWildcard(pattern: string, { ignoreCase = false } = {}): RegExp {
  const source = pattern.replace(/[*?]|[^*?]+/g, (part) =>
    part === '*' ? '.*' : part === '?' ? '.' : RegExp.escape(part),
  );
  return new RegExp(`^${source}$`, ignoreCase ? 'si' : 's');
}
