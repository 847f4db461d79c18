import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import tseslint from 'typescript-eslint';
import { noImportCycles } from './scripts/lint/no-import-cycles.ts';

const TESTS = ['test/**', '**/*.test.ts'];

const SDK = { regex: '^@(aws-sdk|smithy)/', message: 'Only core/aws and cli/aws import the SDK.' };
const banImports = (directories, message) => ({ regex: `^(\\.\\./)+(${directories})(/|$)`, message });
const FROM_CORE = banImports('lib|lambda|cli|template-tools|testing|scripts', 'core imports nothing outside itself.');
const FROM_CLI = banImports('lib|lambda|testing|scripts', 'cli imports only from core and template-tools.');
const FROM_TEMPLATE_TOOLS = banImports(
  'lambda|cli|testing|scripts|core/(aws|decide|explain|reconcile|stack)',
  'template-tools works offline.',
);

/** Restricts the imports of `files`. If two layers match a file, the later one replaces the earlier one. */
const defineLayer = (files, ...patterns) => ({ files, rules: { 'no-restricted-imports': ['error', { patterns }] } });

const banSyntax = (files, ...syntax) => ({ files, rules: { 'no-restricted-syntax': ['error', ...syntax] } });
const APPROVING_MUTATION = {
  selector: 'TSAsExpression Identifier[name=/^(ApprovedMutation|Decision|Finding)$/]',
  message: 'Only core/decide/safety-checks.ts may approve a mutation.',
};
const EXECUTING_MUTATION = {
  selector: 'Identifier[name="executeMutation"]:not(TSMethodSignature > *, FunctionDeclaration > *)',
  message: 'Only core/reconcile/reconciler.ts may execute a mutation.',
};
const BUILDING_DECISION = {
  selector: 'ObjectExpression > Property[key.name=/^(disposition|approvedMutation|reasonCode|evidence)$/]',
  message: 'core/explain describes decisions, and may not create or change one.',
};

export default defineConfig(
  globalIgnores(['dist', 'release', '**/cdk.out', 'coverage', 'reports', '.stryker-tmp']),
  js.configs.recommended,
  {
    files: ['**/*.ts'],
    plugins: { local: { rules: { 'no-import-cycles': noImportCycles } } },
    rules: { 'local/no-import-cycles': 'error' },
  },
  {
    files: ['examples/**/*.js', 'test/package/app/*.js', '**/*.cjs'],
    languageOptions: {
      sourceType: 'commonjs',
      globals: { process: 'readonly', console: 'readonly', __dirname: 'readonly' },
    },
  },
  { files: TESTS, ignores: ['**/*.js'], extends: [tseslint.configs.recommended] },
  {
    files: ['**/*.ts'],
    ignores: TESTS,
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: { '@typescript-eslint/explicit-module-boundary-types': 'error' },
  },
  defineLayer(
    ['lib/**'],
    SDK,
    banImports(
      'lambda|cli|template-tools|testing|scripts|core/(?!contract\\.ts$|util/validation\\.ts$|model/name-pattern\\.ts$|template/(?!parse\\.ts$)).*',
      'lib imports only the contract, util/validation, model/name-pattern and core/template, without its parser.',
    ),
  ),
  defineLayer(['cli/**'], SDK, FROM_CLI),
  defineLayer(['cli/aws/**'], FROM_CLI),
  defineLayer(
    ['lambda/**'],
    SDK,
    banImports('lib|cli|template-tools|testing|scripts', 'lambda imports only from core.'),
  ),
  defineLayer(['core/contract.ts'], {
    regex: '^(?!\\./util/time\\.ts$)',
    message: 'The contract imports only util/time.',
  }),
  defineLayer(['core/util/**'], SDK, FROM_CORE),
  defineLayer(['core/template/**'], {
    regex: '^(?!\\./|\\.\\./contract\\.ts$)',
    message: 'lib ships this directory, and has no dependencies.',
  }),
  defineLayer(['core/template/parse.ts'], { regex: '^(?!js-yaml$)', message: 'The parser imports only js-yaml.' }),
  defineLayer(
    ['template-tools/**'],
    SDK,
    FROM_TEMPLATE_TOOLS,
    banImports('lib|protect', 'Only protect loads the CDK.'),
  ),
  defineLayer(['template-tools/protect/**'], SDK, FROM_TEMPLATE_TOOLS),
  defineLayer(
    ['core/model/**'],
    SDK,
    FROM_CORE,
    banImports('decide|explain|reconcile|stack|aws', 'model is plain data.'),
  ),
  defineLayer(
    ['core/decide/**'],
    SDK,
    FROM_CORE,
    banImports(
      'explain|reconcile|stack/(?!status\\.ts$).*|aws',
      'decide imports only from model and the status predicates.',
    ),
  ),
  defineLayer(
    ['core/explain/**'],
    SDK,
    FROM_CORE,
    banImports('decide|reconcile|stack|aws', 'explain imports only from model.'),
  ),
  defineLayer(['core/reconcile/**'], SDK, FROM_CORE, banImports('aws', 'reconcile calls AWS only through the ports.')),
  defineLayer(
    ['core/stack/**'],
    SDK,
    FROM_CORE,
    banImports('decide|explain|reconcile|aws', 'stack imports only from model.'),
  ),
  defineLayer(['core/aws/**'], FROM_CORE, banImports('decide|explain|reconcile|stack', 'aws imports only from model.')),
  banSyntax(['{core,lambda,cli}/**'], APPROVING_MUTATION, EXECUTING_MUTATION),
  banSyntax(['core/explain/**'], APPROVING_MUTATION, EXECUTING_MUTATION, BUILDING_DECISION),
  banSyntax(['core/decide/safety-checks.ts'], EXECUTING_MUTATION),
  banSyntax(['core/reconcile/reconciler.ts', 'core/aws/ec2.ts'], APPROVING_MUTATION),
  defineLayer(
    ['testing/**'],
    banImports(
      'lib|lambda|cli|template-tools|scripts|core/(?!contract\\.ts$|util/validation\\.ts$).*',
      'The simulator is the test oracle, so it imports only the contract and util/validation.',
    ),
  ),
  {
    // The typescript-eslint variant of the rule, so that it adds to the layers instead of replacing them.
    files: ['{core,lambda}/**/*.ts'],
    rules: {
      '@typescript-eslint/no-restricted-imports': [
        'error',
        {
          patterns: [
            {
              regex: '^(node:)?util$',
              importNames: ['debounce', 'throttle', 'default'],
              message: "The simulator's virtual clock does not control the timers of debounce and throttle.",
            },
          ],
        },
      ],
    },
  },
  {
    // These directories get the time and random numbers from an injected Clock.
    files: ['core/{template,model,decide,explain,reconcile,stack}/**'],
    rules: {
      'no-restricted-globals': ['error', 'setTimeout', 'setInterval', 'performance', 'process', 'console'],
      'no-restricted-properties': [
        'error',
        { object: 'Date', property: 'now' },
        { object: 'Math', property: 'random' },
      ],
    },
  },
);
