import * as fc from 'fast-check';
import { findDependencies } from '../../core/template/references.ts';
import { findProgram, runProgram } from '../../scripts/bench/programs.ts';
import { buildLoopbackEnvironment } from '../../testing/runtime/environment.ts';
import { OTHER_FIXES, saveProject, STUCK_PROJECTS } from '../template-tools/lint/projects.ts';
import { hasCycle, samTemplates } from '../template-tools/lint/random-sam.ts';
import { checkPath, saveFile } from '../template-tools/support.ts';

/** cfn-lint ships its schemas, and connects to nothing. */
async function listLintErrors(files) {
  const env = {
    ...buildLoopbackEnvironment(process.env.AWS_ENDPOINT_URL, 'eu-west-1', 'dummy'),
    PATH: process.env.PATH,
  };
  const { stdout } = await runProgram(findProgram('cfn-lint'), ['--format', 'json', '--template', ...files], { env });
  return (
    JSON.parse(stdout)
      .filter(({ Level }) => Level === 'Error')
      // cfn-lint 1.51 predates this runtime.
      .filter(({ Message }) => !Message.startsWith("'nodejs26.x' is not one of"))
      .map(({ Filename, Rule, Message }) => `${Filename}: ${Rule.Id} ${Message}`)
  );
}

test('cfn-lint finds no error before or after the automatic fixes', async () => {
  const files = [...STUCK_PROJECTS.map(([, project]) => project), OTHER_FIXES].flatMap(saveProject);
  expect(await listLintErrors(files)).toEqual([]);

  const { findings, fixed } = await checkPath(files, { fix: true, ignore: ['no-janitor'] });

  expect(findings).toEqual([]);
  expect(new Set(fixed.map(({ rule }) => rule)).size).toBe(4);
  expect(await listLintErrors(files)).toEqual([]);
});

test('cfn-lint reports a nested janitor that is passed an undeclared parameter', async () => {
  const janitor =
    'TemplateURL: node_modules/eni-janitor/dist/templates/eni-janitor.yaml, Parameters: { VpcId: vpc-1, Subnets: a }';
  const files = saveProject({
    'app.yaml': `Resources: { J: { Type: AWS::CloudFormation::Stack, Properties: { ${janitor} } } }`,
  });

  expect(await listLintErrors(files)).toEqual([expect.stringContaining('E3043')]);
});

const TRANSLATE_ALL = `
import json, sys
from unittest.mock import Mock
from samtranslator.translator.transform import transform
print(json.dumps([transform(json.load(open(name)), {}, Mock(load=dict))['Resources'] for name in sys.argv[1:]]))`;

test("AWS's own SAM translator finds no cycle after --fix", async () => {
  const files = (await fc.sample(samTemplates, { seed: 2, numRuns: 150 })).map(({ text }) => saveFile(text));
  const { fixed } = await checkPath(files, { fix: true });
  const env = {
    ...buildLoopbackEnvironment(process.env.AWS_ENDPOINT_URL, 'eu-west-1', 'dummy'),
    PATH: process.env.PATH,
    AWS_DEFAULT_REGION: 'eu-west-1',
  };

  const { stdout } = await runProgram(findProgram('python3'), ['-c', TRANSLATE_ALL, ...files], { env });

  const listEdges = (resources) =>
    Object.entries(resources).flatMap(([id, it]) => findDependencies(it).map((to) => [id, to]));
  expect(JSON.parse(stdout).map(listEdges).map(hasCycle)).toEqual(files.map(() => false));
  expect(fixed.length).toBeGreaterThan(150);
});
