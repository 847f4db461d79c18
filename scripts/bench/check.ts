// Measures the built `check`: its startup, large templates and large directories.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { SIZES } from './fixtures.ts';
import { measureNode, getMedian, runRepeatedly, formatUsage, USAGE_HEADINGS } from './measure.ts';
import { getDistPath, ROOT, runProgram, withTempDirectory } from './programs.ts';
import { formatTable, formatInteger } from './report.ts';

const RUN_COUNT = 3;
const STARTUP_RUN_COUNT = 21;
const EXIT_MANUAL_ACTION = 3;

const NETWORK = {
  Vpc: { Type: 'AWS::EC2::VPC', Properties: { CidrBlock: '10.0.0.0/16' } },
  Subnet: { Type: 'AWS::EC2::Subnet', Properties: { VpcId: { Ref: 'Vpc' }, CidrBlock: '10.0.0.0/20' } },
};
const EXPORTS = Object.fromEntries(
  Object.keys(NETWORK).map((Name) => [Name, { Value: { Ref: Name }, Export: { Name } }]),
);

/** Functions in a VPC, each with a security group, and no janitor. */
function createTemplate(size: number, importsNetwork: boolean): object {
  const [VpcId, subnetId] = Object.keys(NETWORK).map((name) => ({
    [importsNetwork ? 'Fn::ImportValue' : 'Ref']: name,
  }));
  const Resources: Record<string, object> = importsNetwork ? {} : { ...NETWORK };
  for (let pair = 1; pair < size / 2; pair += 1) {
    const VpcConfig = { SubnetIds: [subnetId], SecurityGroupIds: [{ Ref: `Group${pair}` }] };
    const code = { Runtime: 'nodejs26.x', Handler: 'index.handler', Code: { S3Bucket: 'code', S3Key: `${pair}.zip` } };
    Resources[`Group${pair}`] = { Type: 'AWS::EC2::SecurityGroup', Properties: { VpcId, GroupDescription: 'Worker' } };
    Resources[`Worker${pair}`] = { Type: 'AWS::Lambda::Function', Properties: { ...code, VpcConfig } };
  }
  return { Resources };
}

function measureDirectory(templates: number, resources: number, importsNetwork = false): Promise<string[]> {
  return withTempDirectory(async (directory) => {
    const text = dump(createTemplate(resources, importsNetwork), { noRefs: true });
    if (importsNetwork) writeFileSync(join(directory, 'network.yaml'), dump({ Resources: NETWORK, Outputs: EXPORTS }));
    for (let index = 0; index < templates; index += 1) {
      mkdirSync(join(directory, `service-${index}`));
      writeFileSync(join(directory, `service-${index}`, 'template.yaml'), text);
    }
    const runs = await runRepeatedly(RUN_COUNT, () =>
      measureNode([getDistPath('cli/eni-janitor.js'), 'check', directory]),
    );
    const unexpected = runs.find(({ code }) => code !== EXIT_MANUAL_ACTION);
    if (unexpected) throw new Error(`check exited with ${unexpected.code}:\n${unexpected.stderr}`);
    return [
      `${formatInteger(templates)} of ${formatInteger(resources)} resources, ${((templates * text.length) / 2 ** 20).toFixed(1)} MB of YAML${importsNetwork ? ', importing one network' : ''}`,
      ...formatUsage(runs),
      runs[0]?.stdout.trimEnd().split('\n').at(-1) ?? '',
    ];
  });
}

/** Alternates the two commands, so that a change in the machine's load affects both. */
async function measureStartup(): Promise<string> {
  const args = [getDistPath('cli/eni-janitor.js'), 'check', join(ROOT, 'examples/cloudformation/own-vpc.yaml')];
  const pairs = await runRepeatedly(STARTUP_RUN_COUNT, async () => {
    const node = await runProgram(process.execPath, ['-e', '0'], { env: {} });
    const check = await runProgram(process.execPath, args, { env: {} });
    if (check.code !== EXIT_MANUAL_ACTION) throw new Error(`check exited with ${check.code}:\n${check.stderr}`);
    return { node: node.seconds, check: check.seconds };
  });
  const [node, check] = [getMedian(pairs.map((pair) => pair.node)), getMedian(pairs.map((pair) => pair.check))];
  const row = [`${formatInteger(node * 1000)} ms`, `${formatInteger(check * 1000)} ms`, (check / node).toFixed(1)];
  return formatTable(['`node -e 0`', '`check` of one small template', 'Ratio'], [row]);
}

export async function runCheckBenchmark(): Promise<string> {
  const [typical, large] = SIZES;
  const rows = [
    await measureDirectory(1, typical),
    await measureDirectory(1, large),
    await measureDirectory(1000, 50),
    await measureDirectory(1000, 50, true),
  ];
  return `${await measureStartup()}\n\n${formatTable(['Templates', ...USAGE_HEADINGS, 'Result'], rows)}`;
}
