// `npm run screenshot` writes docs/explain.svg: the output of the built `explain` for a simulated stack.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { addInstance } from '../../testing/account/owners.ts';
import { createEc2QueryProtocol } from '../../testing/api/protocols/query.ts';
import type { Service } from '../../testing/api/service.ts';
import { withSimulation } from '../bench/measure.ts';
import { compileChild, getDistPath, ROOT, runProgram, withTempDirectory } from '../bench/programs.ts';

const COLUMNS = 100;
const FONT_SIZE = 14;
const CHARACTER_WIDTH = 8.43;
const LINE_HEIGHT = 20;
const PADDING = 16;
const EXIT_MANUAL_ACTION = 3;

/** By SGR code. 39 restores the default. */
const COLORS: Record<string, string> = { 31: '#ff7b72', 32: '#7ee787', 33: '#e3b341', 36: '#79c0ff', 39: '#e6edf3' };

const TEMPLATE = `Resources:
  Vpc: {Type: 'AWS::EC2::VPC'}
  PrivateSubnet: {Type: 'AWS::EC2::Subnet', Properties: {VpcId: !Ref Vpc}}
  WorkerGroup: {Type: 'AWS::EC2::SecurityGroup', Properties: {VpcId: !Ref Vpc}}
  Worker:
    Type: AWS::Lambda::Function
    Properties: {Code: {ZipFile: ''}, VpcConfig: {SubnetIds: [!Ref PrivateSubnet], SecurityGroupIds: [!Ref WorkerGroup]}}
`;

/** The simulated VPC has none of these, and the simulator does not model their actions. */
const EMPTY_VPC_COMPONENTS: Service = {
  name: 'ec2',
  protocol: createEc2QueryProtocol({}),
  actions: Object.fromEntries(
    [
      'RouteTables',
      'NetworkAcls',
      'InternetGateways',
      'EgressOnlyInternetGateways',
      'VpnGateways',
      'VpcPeeringConnections',
      'SecurityGroupVpcAssociations',
    ].map((name) => [`Describe${name}`, () => ({})]),
  ),
};

/** The stack fails on its function's orphaned ENI, and on another team's instance in its subnet. */
function runExplain(directory: string): Promise<string> {
  return withSimulation({ region: 'eu-west-1' }, async (simulation) => {
    const { network, clock } = simulation.account;
    const templatePath = join(directory, 'template.yaml');
    writeFileSync(templatePath, TEMPLATE);
    await simulation.deployTemplate('pr-123', templatePath);
    const [subnetId = ''] = simulation.getPhysicalIds('AWS::EC2::Subnet');
    addInstance(network, { subnetId }).Tags = [{ Key: 'Name', Value: 'bastion' }];
    await simulation.destroy();
    simulation.api.add(EMPTY_VPC_COMPONENTS);

    const preloads = (['virtual-clock', 'fake-terminal'] as const).flatMap((name) => [
      '--require',
      compileChild(name, directory),
    ]);
    const env = { ...simulation.environment, CLOCK_START_MS: String(clock.now), COLUMNS: String(COLUMNS) };
    const args = [...preloads, getDistPath('cli/eni-janitor.js'), 'explain', 'pr-123'];
    const { code, stdout, stderr } = await runProgram(process.execPath, args, { env });
    if (code !== EXIT_MANUAL_ACTION) throw new Error(`explain exited with ${code}:\n${stdout}${stderr}`);
    return stdout;
  });
}

const escapeXml = (text: string): string => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);

function renderLine(line: string, index: number): string {
  const style = { color: COLORS[39], weight: 'normal' };
  const [first = '', ...styled] = line.split('\u001b[');
  const spans = styled.map((part) => {
    const [, code = '', text = ''] = /^(\d+)m(.*)$/.exec(part) ?? [];
    style.color = COLORS[code] ?? style.color;
    style.weight = { 1: 'bold', 22: 'normal' }[code] ?? style.weight;
    return text && `<tspan fill="${style.color}" font-weight="${style.weight}">${escapeXml(text)}</tspan>`;
  });
  const y = PADDING + FONT_SIZE + index * LINE_HEIGHT;
  return `<text x="${PADDING}" y="${y}" xml:space="preserve">${escapeXml(first)}${spans.join('')}</text>`;
}

function renderSvg(lines: readonly string[]): string {
  const columns = Math.max(COLUMNS, ...lines.map((line) => stripVTControlCharacters(line).length));
  const width = Math.ceil(columns * CHARACTER_WIDTH) + 2 * PADDING;
  const height = lines.length * LINE_HEIGHT + 2 * PADDING;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">`,
    '<title>The output of eni-janitor explain for a simulated stack in DELETE_FAILED</title>',
    `<rect width="${width}" height="${height}" rx="6" fill="#0d1117"/>`,
    `<g fill="${COLORS[39]}" font-size="${FONT_SIZE}" font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace">`,
    ...lines.map(renderLine),
    '</g>',
    '</svg>\n',
  ].join('\n');
}

const output = await withTempDirectory(runExplain);
writeFileSync(
  join(ROOT, 'docs/explain.svg'),
  renderSvg(['$ eni-janitor explain pr-123', ...output.trimEnd().split('\n')]),
);
