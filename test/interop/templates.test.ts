import { execFileSync } from 'node:child_process';
import { cpSync, globSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseTemplate as read } from '../../core/template/parse.ts';
import {
  getDistPath,
  findProgram,
  NotInstalledError,
  ROOT,
  runProgram,
  assertSucceeded,
  withTempDirectory,
} from '../../scripts/bench/programs.ts';
import { writeAssets } from '../../scripts/release/assets.ts';
import { buildLoopbackEnvironment } from '../../testing/runtime/environment.ts';
import {
  EXAMPLES,
  readExample,
  NESTED,
  protectInDirectory,
  saveDirectory,
  saveProject,
} from '../template-tools/protect/support.ts';
import { runAwsCli } from './support/aws-cli.ts';

const BUCKET = 'artifacts';

/** An empty bucket that accepts every upload. */
const respondAsEmptyBucket = ({ method }) => ({ status: method === 'PUT' ? 200 : 404 });
const getPropertiesByType = ({ Resources }, type) =>
  Object.values(Resources).find(({ Type }) => Type === type).Properties;

async function packageTemplate(file, directory) {
  const args = ['cloudformation', 'package', '--template-file', file, '--s3-bucket', BUCKET];
  const { stdout, requests } = assertSucceeded(
    await runAwsCli([...args, '--output-template-file', 'out'], respondAsEmptyBucket, directory),
  );
  expect(stdout).toContain('Successfully packaged');
  const puts = requests.filter(({ method }) => method === 'PUT');
  return { output: join(directory, 'out'), uploads: new Map(puts.map((put) => [put.url.pathname, put])) };
}

async function translateSam(file) {
  const python = findProgram('python3');
  const env = buildLoopbackEnvironment(process.env.AWS_ENDPOINT_URL, 'eu-west-1', 'dummy');
  const result = await runProgram(python, [join(__dirname, 'support/translate-sam.py'), file], { env });
  if (result.stderr.includes('ModuleNotFoundError')) throw new NotInstalledError(`${python} has no aws-sam-translator`);
  return JSON.parse(assertSucceeded(result).stdout);
}

/** cfn-lint includes its schemas and makes no request. W3002 reports a local path, which `package` replaces. */
async function runCfnLint(files) {
  const env = {
    ...buildLoopbackEnvironment(process.env.AWS_ENDPOINT_URL, 'eu-west-1', 'dummy'),
    PATH: process.env.PATH,
  };
  const args = ['--format', 'json', '--ignore-checks', 'W3002', '--template', ...files];
  const { stdout } = await runProgram(findProgram('cfn-lint'), args, { env });
  // cfn-lint 1.51 predates this runtime. Every other E3030 finding still counts.
  const isUnknownRuntime = ({ Rule, Message }) =>
    Rule.Id === 'E3030' && Message.startsWith("'nodejs26.x' is not one of");
  return JSON.parse(stdout)
    .filter((finding) => !isUnknownRuntime(finding))
    .map(({ Rule, Message }) => `${Rule.Id} ${Message}`);
}

test.each([...EXAMPLES.map((path) => [path, { 'template.yaml': readExample(path) }]), ['nested templates', NESTED]])(
  'the output of protect for %s passes cfn-lint, cloudformation package and the SAM translator',
  async (_, files) => {
    const { file, files: written } = await protectInDirectory(saveProject(files), { output: 'out/protected.yaml' });

    const linted = await runCfnLint(written.filter((name) => name.endsWith('.yaml')));
    // Runs in another directory, because paths must be relative to the template, not to the working directory.
    const { output, uploads } = await packageTemplate(file, saveDirectory({ empty: '' }));
    const translated = await translateSam(output);

    expect(linted).toEqual([]);
    expect(JSON.stringify(translated)).not.toMatch(/eni-janitor-handler\.zip|"Type":"AWS::Serverless::/);
    const sizes = [...uploads.values()].map(({ headers }) => Number(headers['content-length']));
    const usesProvider = files['template.yaml'].includes('eni-janitor-service-token');
    expect(sizes.includes(readFileSync(getDistPath('templates/handler.zip')).length)).toBe(!usesProvider);
  },
);

test("cloudformation package uploads the raw example's nested template and the handler's zip", () =>
  withTempDirectory(async (directory) => {
    cpSync(join(ROOT, 'examples/cloudformation/parent.yaml'), join(directory, 'parent.yaml'));
    mkdirSync(join(directory, 'node_modules'));
    symlinkSync(ROOT, join(directory, 'node_modules/eni-janitor'));

    const { output, uploads } = await packageTemplate('parent.yaml', directory);

    const { TemplateURL } = getPropertiesByType(read(readFileSync(output, 'utf8')), 'AWS::CloudFormation::Stack');
    const nested = read(uploads.get(new URL(TemplateURL).pathname).body);
    const { S3Bucket, S3Key } = getPropertiesByType(nested, 'AWS::Lambda::Function').Code;
    const zip = uploads.get(`/${S3Bucket}/${S3Key}`);
    expect(Number(zip.headers['content-length'])).toBe(readFileSync(getDistPath('templates/handler.zip')).length);
    expect(uploads.size).toBe(2);
  }));

describe("the release's template archive", () => {
  const directory = saveDirectory({ 'executables/placeholder': '' });
  const getTemplatePath = (name) => join(directory, 'templates', name);

  beforeAll(async () => {
    await writeAssets(join(directory, 'release'), { executables: join(directory, 'executables') });
    const [archive] = globSync('release/*-templates.zip', { cwd: directory });
    execFileSync('unzip', ['-q', archive, '-d', 'templates'], { cwd: directory });
  });

  test.each(['eni-janitor.yaml', 'provider.yaml'])(
    'cloudformation package uploads handler.zip for %s',
    async (name) => {
      const { output, uploads } = await packageTemplate(getTemplatePath(name), directory);

      const { S3Bucket, S3Key } = getPropertiesByType(read(readFileSync(output, 'utf8')), 'AWS::Lambda::Function').Code;
      const uploadedBytes = Number(uploads.get(`/${S3Bucket}/${S3Key}`).headers['content-length']);
      expect(uploadedBytes).toBe(readFileSync(getDistPath('templates/handler.zip')).length);
    },
  );

  test('packaged sar.yaml has the S3 URLs that sam publish requires, and passes the SAM translator', async () => {
    const { output, uploads } = await packageTemplate(getTemplatePath('sar.yaml'), directory);

    const translated = await translateSam(output);

    const { S3Bucket, S3Key } = getPropertiesByType(translated, 'AWS::Lambda::Function').Code;
    expect([...uploads.keys()]).toContain(`/${S3Bucket}/${S3Key}`);
    expect(getPropertiesByType(translated, 'AWS::CloudFormation::CustomResource')).toHaveProperty('ServiceToken');
    const s3Url = expect.stringMatching(/^s3:/);
    expect(translated.Metadata['AWS::ServerlessRepo::Application']).toMatchObject({
      LicenseUrl: s3Url,
      ReadmeUrl: s3Url,
    });
  });
});

test('aws-sam-translator rejects an invalid template', () =>
  withTempDirectory(async (directory) => {
    const file = join(directory, 'broken.yaml');
    writeFileSync(file, 'Resources: { Handler: { Type: AWS::Serverless::Function, Properties: {} } }');

    await expect(translateSam(file)).rejects.toThrow('InvalidDocumentException');
  }));

describe('cfn-lint', () => {
  test('has no finding in the shipped templates or the examples', async () => {
    const shipped = ['eni-janitor', 'sar', 'provider', 'safety-net'].map((name) =>
      getDistPath(`templates/${name}.yaml`),
    );

    const result = await runCfnLint([...shipped, ...EXAMPLES.map((path) => join(ROOT, 'examples', path))]);

    expect(result).toEqual([]);
  });

  test('reports a default that is not an allowed value', () =>
    withTempDirectory(async (directory) => {
      const file = join(directory, 'broken.yaml');
      writeFileSync(
        file,
        readFileSync(getDistPath('templates/provider.yaml'), 'utf8').replace('Default: 30', 'Default: 31'),
      );

      expect(await runCfnLint([file])).toContainEqual(expect.stringMatching(/^E2015 /));
    }));
});
