// Runs Terraform and its AWS provider offline, against a simulation.
import { existsSync, readdirSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deleteSubnet } from '../../testing/account/network.ts';
import { createEc2QueryProtocol } from '../../testing/api/protocols/query.ts';
import type { Call, Service } from '../../testing/api/service.ts';
import type { Simulation } from '../../testing/simulation.ts';
import { findProgram, NotInstalledError, runProgram, assertSucceeded } from './programs.ts';
import type { ProcessResult } from './programs.ts';

function createSubnet({ account, input }: Call<{ VpcId: string; CidrBlock: string }>): object {
  return { Subnet: account.network.addSubnet(input.VpcId, { CidrBlock: input.CidrBlock }) };
}

function deleteSubnetById({ account, input }: Call<{ SubnetId: string }>): object {
  deleteSubnet(account.network, account.network.getSubnet(input.SubnetId).SubnetId);
  return { Return: true };
}

function createSecurityGroup(call: Call<{ VpcId: string; GroupName: string; GroupDescription: string }>): object {
  const { VpcId, GroupName, GroupDescription: Description } = call.input;
  return { GroupId: call.account.network.addGroup(VpcId, { GroupName, Description, live: false }).GroupId };
}

/** The EC2 actions that Terraform needs for a subnet and a security group, and that the janitor never calls. */
const TERRAFORM_EC2: Service = {
  name: 'ec2',
  protocol: createEc2QueryProtocol(),
  actions: {
    CreateSubnet: createSubnet,
    DeleteSubnet: deleteSubnetById,
    CreateSecurityGroup: createSecurityGroup,
    // Terraform revokes a new group's default rule, which simulated groups do not have.
    RevokeSecurityGroupEgress: () => ({ Return: true }),
  },
};

const UNATTENDED = ['-auto-approve', '-input=false', '-no-color'];

/** conda-forge puts providers in `plugins`, beside `bin`. */
export function findTerraform(): { program: string; mirror: string; providerVersion: string } {
  const program = findProgram('terraform');
  const mirror = join(realpathSync(program), '../../plugins');
  const provider = join(mirror, 'registry.terraform.io/hashicorp/aws');
  const [providerVersion] = existsSync(provider) ? readdirSync(provider) : [];
  if (!providerVersion) throw new NotInstalledError(`There is no AWS provider for Terraform in ${mirror}`);
  return { program, mirror, providerVersion };
}

/** Runs the configuration in `directory`, and adds a provider block to it. */
export class Terraform {
  private readonly program: string;
  private readonly env: Record<string, string>;
  private readonly directory: string;

  constructor(
    simulation: Simulation,
    directory: string,
    /** The PATH of provisioners. */
    path = '',
  ) {
    this.directory = directory;
    const { program, mirror } = findTerraform();
    const settings = join(directory, 'terraformrc');
    writeFileSync(settings, `provider_installation {\n filesystem_mirror {\n path = "${mirror}"\n }\n}\n`);
    const provider = { aws: { region: simulation.account.names.region, skip_metadata_api_check: true } };
    writeFileSync(join(directory, 'provider.tf.json'), JSON.stringify({ provider }));
    simulation.api.add(TERRAFORM_EC2);

    // As in many projects, only the provider's block names the Region.
    const access = Object.entries(simulation.environment).filter(([name]) => !name.endsWith('_REGION'));
    const offline = { HOME: directory, TF_CLI_CONFIG_FILE: settings, CHECKPOINT_DISABLE: '1' };
    this.program = program;
    this.env = { ...Object.fromEntries(access), ...offline, PATH: path };
  }

  async apply(): Promise<void> {
    assertSucceeded(await this.runCommand(['init', '-input=false', '-no-color']));
    assertSucceeded(await this.runCommand(['apply', ...UNATTENDED]));
  }

  destroy(signal?: AbortSignal): Promise<ProcessResult> {
    return this.runCommand(['destroy', ...UNATTENDED], signal);
  }

  private runCommand(args: string[], signal?: AbortSignal): Promise<ProcessResult> {
    return runProgram(this.program, args, { env: this.env, cwd: this.directory, signal });
  }
}
