// The compared tools. Each creates a subnet, and then deletes the orphaned ENIs in it.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { addFailedStack } from '../fixtures.ts';
import type { Simulation } from '../../../testing/simulation.ts';
import { compileChild, NotInstalledError, runProgram, runCli, assertSucceeded } from '../programs.ts';
import { findTerraform, Terraform } from '../terraform.ts';
import type { ProcessResult } from '../programs.ts';
import { DELETED_FUNCTION } from './cases.ts';

export interface BenchmarkFixture {
  readonly simulation: Simulation;
  readonly vpcId: string;
  /** The security group of the function that left the orphans. */
  readonly securityGroupId: string;
  readonly directory: string;
}

type Start = (subnetId: string, signal: AbortSignal) => Promise<ProcessResult>;

export interface Tool {
  readonly name: string;
  /** Throws `NotInstalledError` if the tool is missing. */
  getVersion(): Promise<string>;
  /** Creates the account's one subnet. */
  prepare(fixture: BenchmarkFixture): Start | Promise<Start>;
  /** The tool polls until it is stopped. */
  readonly runsUntilStopped?: boolean;
  readonly isPeer?: boolean;
}

const PLUGIN = 'serverless-plugin-vpc-eni-cleanup';

function findPluginFile(name: string): string {
  const { ENI_PLUGIN_DIR: directory } = process.env;
  const file = directory && resolve(directory, 'node_modules', PLUGIN, name);
  if (!file || !existsSync(file))
    throw new NotInstalledError(`ENI_PLUGIN_DIR names no directory with ${PLUGIN} installed`);
  return file;
}

const getCliVersion = async (): Promise<string> =>
  assertSucceeded(await runCli(['--version'], { env: {} })).stdout.trim();

const runSweep = (target: string[], simulation: Simulation, signal: AbortSignal): Promise<ProcessResult> =>
  runCli(['sweep', ...target, '--wait', '20m', '--yes'], { env: simulation.environment, signal });

/** The orphans have the name of the stack's deleted function and its security group, so they need no grace period. */
export const SWEEP_STACK: Tool = {
  name: 'sweep --stack',
  getVersion: getCliVersion,
  prepare({ simulation, vpcId, securityGroupId }) {
    const { account } = simulation;
    const subnetId = account.network.addSubnet(vpcId).SubnetId;
    const { name } = addFailedStack(account, { vpcId, subnetId, securityGroupId, functionName: DELETED_FUNCTION });
    return (_subnetId, signal) => runSweep(['--stack', name], simulation, signal);
  },
};

/** No stack accounts for the orphans, so one that is already detached has the 2-minute grace period. */
const sweepSubnet: Tool = {
  name: 'sweep --subnet',
  getVersion: getCliVersion,
  prepare({ simulation, vpcId }) {
    simulation.account.network.addSubnet(vpcId);
    return (subnetId, signal) => runSweep(['--subnet', subnetId], simulation, signal);
  },
};

const terraform: Tool = {
  name: 'Terraform',
  isPeer: true,
  async getVersion() {
    const { program, providerVersion } = findTerraform();
    const { stdout } = assertSucceeded(await runProgram(program, ['version'], { env: { CHECKPOINT_DISABLE: '1' } }));
    return `${/v([\d.]+)/.exec(stdout)?.[1]}, AWS provider ${providerVersion}`;
  },
  // A subnet alone is Terraform's best case: with a security group too, both resources delete the same ENIs.
  async prepare({ simulation, vpcId, directory }) {
    const resource = { aws_subnet: { only: { vpc_id: vpcId, cidr_block: '10.0.0.0/20' } } };
    writeFileSync(join(directory, 'main.tf.json'), JSON.stringify({ resource }));
    const workspace = new Terraform(simulation, directory);
    await workspace.apply();
    return (_subnetId, signal) => workspace.destroy(signal);
  },
};

const plugin: Tool = {
  name: 'Serverless plugin',
  isPeer: true,
  runsUntilStopped: true,
  getVersion() {
    const { version } = JSON.parse(readFileSync(findPluginFile('package.json'), 'utf8')) as { version: string };
    return Promise.resolve(version);
  },
  prepare({ simulation, vpcId, directory }) {
    simulation.account.network.addSubnet(vpcId);
    const args = [compileChild('plugin-host', directory), findPluginFile('index.js'), DELETED_FUNCTION];
    return (_subnetId, signal) => runProgram(process.execPath, args, { env: simulation.environment, signal });
  },
};

export const TOOLS: readonly Tool[] = [SWEEP_STACK, sweepSubnet, terraform, plugin];
