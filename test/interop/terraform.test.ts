import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Terraform } from '../../scripts/bench/terraform.ts';
import { getDistPath, ROOT, withTempDirectory } from '../../scripts/bench/programs.ts';
import { Simulation } from '../../testing/simulation.ts';
import { addEks } from './support/eks.ts';

/** By default, Terraform retries for 15 minutes. */
const SHORT_DELETE_TIMEOUT = { resource: { aws_security_group: { nodes: { timeouts: { delete: '15s' } } } } };

function writeConfiguration(directory, { network, names }) {
  const { VpcId, defaultGroupId } = network.addVpc();
  const variables = {
    cluster_name: 'demo',
    cluster_security_group_id: defaultGroupId,
    node_role_arn: names.buildArn('iam', 'role/node'),
    vpc_id: VpcId,
    subnet_ids: [network.addSubnet(VpcId).SubnetId],
  };
  for (const file of ['main.tf', 'sweep.tf']) cpSync(join(ROOT, 'examples/terraform', file), join(directory, file));
  writeFileSync(join(directory, 'terraform.tfvars.json'), JSON.stringify(variables));
  writeFileSync(join(directory, 'override.tf.json'), JSON.stringify(SHORT_DELETE_TIMEOUT));
}

function installCli(bin) {
  mkdirSync(bin);
  symlinkSync(process.execPath, join(bin, 'node'));
  symlinkSync(getDistPath('cli/eni-janitor.js'), join(bin, 'eni-janitor'));
}

async function applyAndDestroy({ recipe = true, leaks = true, installed = true }) {
  const simulation = await Simulation.start({ realTime: true, region: 'eu-west-1' });
  const { network, journal } = simulation.account;
  try {
    return await withTempDirectory(async (directory) => {
      addEks(simulation, { leaks });
      writeConfiguration(directory, simulation.account);
      if (!recipe) writeFileSync(join(directory, 'sweep.tf'), 'resource "terraform_data" "sweep_nodes" {}');
      if (installed) installCli(join(directory, 'bin'));
      const terraform = new Terraform(simulation, directory, join(directory, 'bin'));
      await terraform.apply();
      const destroy = await terraform.destroy();
      expect([...journal.protocolViolations, ...journal.safetyViolations]).toEqual([]);
      const groups = [...network.groups.values()].map(({ GroupName }) => GroupName);
      return { ...destroy, groups, eniCount: network.enis.size };
    });
  } finally {
    await simulation.close();
  }
}

test.concurrent('without the recipe, leaked CNI ENIs fail the destroy', async () => {
  expect(await applyAndDestroy({ recipe: false })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('DependencyViolation'),
    groups: ['default', expect.stringMatching(/^nodes-/)],
    eniCount: 2,
  });
});

test.concurrent("with the recipe the destroy succeeds, though only the provider's block names the Region", async () => {
  expect(await applyAndDestroy({})).toMatchObject({ code: 0, stderr: '', groups: ['default'], eniCount: 0 });
});

test.concurrent('a sweep that cannot run does not fail a destroy that would have succeeded', async () => {
  expect(await applyAndDestroy({ leaks: false, installed: false })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/eni-janitor: (command )?not found/),
    groups: ['default'],
  });
});
