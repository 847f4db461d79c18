import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { RULES } from '../../../template-tools/lint/rules/index.ts';
import { checkText, CLEAR, applyPrintedFixes, parseText, listFlaggedIds } from '../support.ts';

const MANUAL = readFileSync(join(__dirname, '../../../docs/check.md'), 'utf8');

test.each(RULES.map(({ name }) => name))(
  "the manual's example of %s is flagged, and its fix is the printed one",
  async (rule) => {
    const [, diff] = MANUAL.match(new RegExp(`### ${rule}\\n[^]*?\`\`\`diff\\n([^]*?)\`\`\``));
    const before = diff.replaceAll(/^\+.*\n|^[ -]/gm, '');
    const after = diff.replaceAll(/^-.*\n|^[ +]/gm, '');

    const { findings } = await checkText(before);

    expect(findings).toMatchObject([{ rule }]);
    expect(MANUAL).toContain(`(#${rule}) | ${findings[0].severity} |`);
    expect(await listFlaggedIds(after)).toEqual(CLEAR);
    if (findings[0].edits.length > 0) expect(await applyPrintedFixes(before)).toEqual(parseText(after));
  },
);
