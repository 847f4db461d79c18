import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import * as fc from 'fast-check';
import { protect } from '../../cli/commands/protect/index.ts';
import { countTransformedResources } from '../../core/template/sam.ts';
import { assertSucceeded, findProgram, getDistPath, runProgram } from '../../scripts/bench/programs.ts';
import { buildLoopbackEnvironment } from '../../testing/runtime/environment.ts';
import { generateTemplates } from '../template-tools/protect/random-templates.ts';
import { NESTED_BY_URL, protectText, saveDirectory } from '../template-tools/protect/support.ts';
import { CLEAN, start } from '../templates/support.ts';
import { runAwsCli } from './support/aws-cli.ts';

const COUNT_TRANSLATED = `
import json, sys
from unittest.mock import Mock
from samtranslator.translator.transform import transform
print(json.dumps([len(transform(json.load(open(name)), {}, Mock(load=dict))['Resources']) for name in sys.argv[1:]]))`;

test("the output of protect has at most 500 resources after AWS's SAM translator", async () => {
  const inputs = await fc.sample(generateTemplates(), { seed: 2, numRuns: 30 });
  const outputs = [];
  for (const input of inputs) {
    const { directory, template } = await protectText(input);
    const file = join(directory, 'protected.json');
    writeFileSync(file, JSON.stringify(template));
    outputs.push({ file, upperBound: countTransformedResources(template) });
  }
  const env = {
    ...buildLoopbackEnvironment(process.env.AWS_ENDPOINT_URL, 'eu-west-1', 'dummy'),
    PATH: process.env.PATH,
    AWS_DEFAULT_REGION: 'eu-west-1',
  };

  const args = ['-c', COUNT_TRANSLATED, ...outputs.map(({ file }) => file)];
  const counts = JSON.parse(assertSucceeded(await runProgram(findProgram('python3'), args, { env })).stdout);

  expect(outputs.filter(({ upperBound }, index) => counts[index] > Math.min(upperBound, 500))).toEqual([]);
  expect(Math.max(...counts)).toBeGreaterThan(480);
});

test('a protected directory that aws s3 sync uploads deploys from the bucket, and deletes', async () => {
  const output = join(saveDirectory({ 'README.md': '' }), 'out');
  await protect(saveDirectory(NESTED_BY_URL), { output });
  const respondAsEmptyBucket = ({ method }) => ({ body: method === 'GET' ? '<ListBucketResult/>' : '' });
  const { requests } = assertSucceeded(
    await runAwsCli(['s3', 'sync', output, 's3://artifacts/v1/'], respondAsEmptyBucket),
  );
  const objects = new Map(requests.filter(({ method }) => method === 'PUT').map((put) => [put.url.pathname, put]));

  const codeKeys = [];
  // The stack can read only what the bucket received.
  const loadTemplate = (url) => ({
    file: url,
    text: objects.get(new URL(url).pathname).body,
    findNested: loadTemplate,
    findCode(key) {
      codeKeys.push(key);
      const size = Number(objects.get(`/artifacts/${key}`).headers['content-length']);
      expect(size).toBe(readFileSync(getDistPath('templates/handler.zip')).length);
      return { path: join(output, basename(key)) };
    },
  });
  const BaseUrl = 'https://s3.amazonaws.com/artifacts/v1';
  const simulation = await start({ eniReleaseDelayMs: 17 * 60_000 });
  await simulation.deployTemplate('app', loadTemplate(`${BaseUrl}/template.yaml`), {
    BaseUrl,
    EniJanitorCodeBucket: 'artifacts',
    EniJanitorCodePrefix: 'v1/',
  });

  expect(await simulation.destroy('app')).toMatchObject(CLEAN);
  // The root and the network template each have a handler.
  expect(codeKeys).toEqual([expect.stringMatching(/^v1\/eni-janitor-handler-/), codeKeys[0]]);
});
