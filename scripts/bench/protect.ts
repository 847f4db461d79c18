// Measures the built `protect` on templates of 400 resources, and on directories of 100 templates.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { measureNode, runRepeatedly, formatUsage, USAGE_HEADINGS } from './measure.ts';
import { getDistPath, assertSucceeded, withTempDirectory } from './programs.ts';
import { formatTable } from './report.ts';

const RUN_COUNT = 3;
const RESOURCES = 400;

const VpcId = { Ref: 'Vpc' };
const NETWORK = {
  Vpc: { Type: 'AWS::EC2::VPC', Properties: { CidrBlock: '10.0.0.0/16' } },
  Subnet: { Type: 'AWS::EC2::Subnet', Properties: { VpcId, CidrBlock: '10.0.0.0/20' } },
};

/** A VPC and a subnet, and functions that share the security groups evenly. */
function createTemplate(groups: number): object {
  const Resources: Record<string, object> = { ...NETWORK };
  for (let index = 0; index < groups; index += 1) {
    Resources[`Group${index}`] = { Type: 'AWS::EC2::SecurityGroup', Properties: { VpcId, GroupDescription: 'Worker' } };
  }
  for (let index = 0; index < RESOURCES - groups - 2; index += 1) {
    const VpcConfig = { SubnetIds: [{ Ref: 'Subnet' }], SecurityGroupIds: [{ Ref: `Group${index % groups}` }] };
    const Properties = { Runtime: 'nodejs26.x', Handler: 'index.handler', Code: `src/${index}`, VpcConfig };
    Resources[`Worker${index}`] = { Type: 'AWS::Lambda::Function', Properties };
  }
  return { Resources };
}

function measureProtect(groups: number): Promise<string[]> {
  return withTempDirectory(async (directory) => {
    const input = join(directory, 'template.yaml');
    writeFileSync(input, dump(createTemplate(groups), { noRefs: true }));
    // The output is in another directory, so that every function's Code path is rewritten too.
    const description = `${RESOURCES} resources, of which ${RESOURCES - groups - 2} are functions`;
    return measureCommand(description, input, join(directory, 'out', 'protected.yaml'));
  });
}

async function measureCommand(description: string, input: string, output: string): Promise<string[]> {
  const args = [getDistPath('cli/eni-janitor.js'), 'protect', input, '--output', output];
  const runs = await runRepeatedly(RUN_COUNT, () => measureNode(args));
  const [summary = ''] = runs.map((run) => assertSucceeded(run).stdout.split('\n')[0]);
  return [description, ...formatUsage(runs), summary];
}

const TREE_SIZE = 100;
const FUNCTIONS_PER_SERVICE = 10;

const createParameters = (...names: string[]): object =>
  Object.fromEntries(names.map((name) => [name, { Type: 'String' }]));

/** Functions that each have a security group, in the subnet and VPC of the parameters. */
function createService(): object {
  const Resources: Record<string, object> = {};
  for (let index = 0; index < FUNCTIONS_PER_SERVICE; index += 1) {
    const VpcConfig = { SubnetIds: [{ Ref: 'Subnet' }], SecurityGroupIds: [{ Ref: `Group${index}` }] };
    Resources[`Group${index}`] = {
      Type: 'AWS::EC2::SecurityGroup',
      Properties: { VpcId: { Ref: 'Vpc' }, GroupDescription: 'Worker' },
    };
    Resources[`Worker${index}`] = {
      Type: 'AWS::Lambda::Function',
      Properties: { Code: { ZipFile: 'pass' }, VpcConfig },
    };
  }
  return { Parameters: createParameters('Vpc', 'Subnet'), Resources };
}

/** A network, and a stack for each of `files`, nested by URL. */
function createRoot(files: readonly string[]): object {
  const Parameters = { Vpc: { Ref: 'Vpc' }, Subnet: { Ref: 'Subnet' } };
  const stacks = files.map((file, index): [string, object] => [
    `Service${index}`,
    {
      Type: 'AWS::CloudFormation::Stack',
      Properties: { TemplateURL: { 'Fn::Sub': `\${BaseUrl}/${file}` }, Parameters },
    },
  ]);
  return { Parameters: createParameters('BaseUrl'), Resources: { ...NETWORK, ...Object.fromEntries(stacks) } };
}

function measureDirectory(isNested: boolean): Promise<string[]> {
  return withTempDirectory(async (directory) => {
    const input = join(directory, 'templates');
    const files = Array.from({ length: TREE_SIZE - Number(isNested) }, (_, index) => `service-${index}.yaml`);
    mkdirSync(input);
    for (const file of files) writeFileSync(join(input, file), dump(createService(), { noRefs: true }));
    if (isNested) writeFileSync(join(input, 'root.yaml'), dump(createRoot(files), { noRefs: true }));
    const description = `${TREE_SIZE} templates of ${2 * FUNCTIONS_PER_SERVICE} resources, ${isNested ? 'nested by URL under one root' : 'each a root'}`;
    return measureCommand(description, input, join(directory, 'out'));
  });
}

export async function runProtectBenchmark(): Promise<string> {
  return formatTable(
    ['Template', ...USAGE_HEADINGS, 'Result'],
    [await measureProtect(1), await measureProtect(80), await measureDirectory(true), await measureDirectory(false)],
  );
}
