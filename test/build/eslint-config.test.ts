// A pattern that no longer matches reports nothing, so each kind of restriction is tested with a violation.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

const IMPORTS = 'no-restricted-imports';
const CASES = [
  ['lib/index.ts', "import '../core/template/parse.ts';", IMPORTS],
  ['lib/index.ts', "import '../core/contract.ts';", 'no rule'],
  ['lib/index.ts', "import '../core/template/values.ts';", 'no rule'],
  ['lambda/index.ts', "import '@aws-sdk/client-ec2';", IMPORTS],
  ['lambda/index.ts', "import '../template-tools/new.ts';", IMPORTS],
  ['cli/main.ts', "import '../lambda/index.ts';", IMPORTS],
  ['core/decide/index.ts', "import '../aws/ec2.ts';", IMPORTS],
  ['core/explain/index.ts', "import '../decide/new.ts';", IMPORTS],
  ['core/template/new.ts', "import '../model/scope.ts';", IMPORTS],
  ['template-tools/lint/new.ts', "import '../../lib/index.ts';", IMPORTS],
  ['testing/index.ts', "import '../core/decide/index.ts';", IMPORTS],
  ['testing/index.ts', "import '../core/contract.ts';", 'no rule'],
  ['cli/main.ts', 'export const mutation = {} as ApprovedMutation;', 'no-restricted-syntax'],
  ['cli/main.ts', 'api.executeMutation();', 'no-restricted-syntax'],
  ['core/decide/index.ts', 'export const now = Date.now();', 'no-restricted-properties'],
  ['cli/command.ts', "export type * from './main.ts';", 'local/no-import-cycles'],
];

// ESLint loads its configuration with import(), which jest does not support.
const SCRIPT = `
  import { ESLint } from 'eslint';
  import tseslint from 'typescript-eslint';
  const eslint = new ESLint({ overrideConfig: tseslint.configs.disableTypeChecked });
  const results = await Promise.all(JSON.parse(process.argv[1]).map(([filePath, code]) => eslint.lintText(code, { filePath })));
  console.log(JSON.stringify(results.map(([{ messages }]) => messages.map(({ ruleId }) => ruleId))));`;

let ruleIds;
beforeAll(() => {
  const args = ['--input-type=module', '--eval', SCRIPT, JSON.stringify(CASES)];
  ruleIds = JSON.parse(execFileSync(process.execPath, args, { cwd: join(__dirname, '../..'), encoding: 'utf8' }));
});

test.each(CASES.map((row, index) => [...row, index]))(
  'in %s, `%s` is reported by: %s',
  (_file, _code, ruleId, index) => {
    expect(ruleIds[index]).toEqual(ruleId === 'no rule' ? [] : [ruleId]);
  },
);
