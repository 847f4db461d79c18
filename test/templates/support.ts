import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { parseTemplate } from '../../core/template/parse.ts';
import { Simulation } from '../../testing/simulation.ts';

export const ROOT = join(__dirname, '..', '..');
export const getShippedPath = (name) => join(ROOT, 'dist', 'templates', name);
export const read = (file) => parseTemplate(readFileSync(file, 'utf8'));

/** A user's project directory, with the package installed. */
const project = mkdtempSync(join(tmpdir(), 'templates-'));
mkdirSync(join(project, 'node_modules'));
symlinkSync(ROOT, join(project, 'node_modules', 'eni-janitor'), 'junction');
afterAll(() => rmSync(project, { recursive: true }));

export function copyExample(path) {
  const file = join(project, basename(path));
  cpSync(join(ROOT, 'examples', path), file);
  return file;
}

let saved = 0;
export function save(template) {
  const file = join(project, `template-${saved++}.json`);
  writeFileSync(file, JSON.stringify(template));
  return file;
}

const running = [];
afterEach(async () => {
  const simulations = running.splice(0);
  await Promise.all(simulations.map((simulation) => simulation.close()));
  for (const { account } of simulations) {
    const { safetyViolations, denials, protocolViolations } = account.journal;
    expect([...safetyViolations, ...denials, ...protocolViolations]).toEqual([]);
  }
});

/** Also fails the test on a safety violation, a denied call, an invalid response or a blocked connection. */
export async function start(lambda = { eniReleaseDelayMs: 60_000 }) {
  const simulation = await Simulation.start({ lambda });
  running.push(simulation);
  return simulation;
}

/** The stack that the examples import from. */
export async function deployNetwork(simulation) {
  const { Vpc, SubnetA: Subnet, WorkerGroup: Group } = read(copyExample('cloudformation/parent.yaml')).Resources;
  const buildExport = (Ref) => [Ref, { Value: { Ref }, Export: { Name: `network-${Ref.toLowerCase()}-id` } }];
  const Outputs = Object.fromEntries(['Vpc', 'Subnet', 'Group'].map(buildExport));
  const { outputs } = await simulation.deployTemplate('network', save({ Resources: { Vpc, Subnet, Group }, Outputs }));
  return { vpcId: outputs.Vpc, subnetId: outputs.Subnet, groupId: outputs.Group };
}

export const CLEAN = { status: 'DELETE_COMPLETE', failures: [], orphanedInterfaces: [] };
export const getLogText = (simulation) => simulation.account.journal.logs.map(({ line }) => line).join('\n');
