// The Markdown that a release publishes outside the repository.

/** Matches code too, so that text in code is never treated as a link. */
const CODE_OR_RELATIVE_LINK =
  /```[^]*?```|`[^`\n]*`|!?\[((?:`[^`]*`|[^\]`])*)\]\((?![a-z]+:|#)([^)#\s]+)(#[^)\s]*)?\)/g;

/**
 * Rewrites each relative link whose path satisfies `isExternal`: to `getUrl(path)`, or to plain text if that returns
 * `undefined`.
 */
export function rewriteLinks(
  markdown: string,
  isExternal: (path: string) => boolean,
  getUrl: (path: string) => string | undefined,
): string {
  return markdown.replace(CODE_OR_RELATIVE_LINK, (match, text: string, path?: string, fragment: string = '') => {
    if (path === undefined || !isExternal(path)) return match;
    const url = getUrl(path);
    return url ? `[${text}](${url}${fragment})` : text;
  });
}

/** Returns the text under the heading `## <version>`. Throws if it is missing or empty. */
export function getChangelogSection(changelog: string, version: string): string {
  const heading = new RegExp(`^${RegExp.escape(version)}(?: .*)?\\r?\\n`);
  const section = changelog.split(/^## /m).find((candidate) => heading.test(candidate));
  const text = section?.replace(heading, '').trim();
  if (!text) throw new Error(`CHANGELOG.md has no text under a heading "## ${version}".`);
  return `${text}\n`;
}
