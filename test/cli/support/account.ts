// A simulated account for CLI tests.
import { createAccessDeniedError } from '../../../testing/account/errors.ts';
import { Simulation } from '../../../testing/simulation.ts';
import { startCommand } from './command.ts';
import { addCliServices } from './services.ts';

const splitArguments = (args) => (Array.isArray(args) ? args : args.split(' '));

export function denyAction(sim, name) {
  sim.faults.api = (call, respond) => {
    if (call.name === name) throw createAccessDeniedError(call.action);
    return respond();
  };
}

/**
 * Runs `scenario` in an account with a VPC, a subnet and a security group, and asserts that no live resource changed.
 */
export const createAccountTest =
  (scenario) =>
  async (...cases) => {
    const sim = await Simulation.start();
    const { network, journal, clock } = sim.account;
    const vpcId = network.addVpc().VpcId;
    const [subnetId, groupId] = [network.addSubnet(vpcId).SubnetId, network.addGroup(vpcId).GroupId];
    const start = (args, env, options) =>
      startCommand(splitArguments(args), { ...sim.environment, ...env }, clock, options);
    const run = (args, env) => start(args, env).ended;
    async function json(args, env) {
      const { stdout, code } = await run([...splitArguments(args), '--json'], env);
      return { code, ...JSON.parse(stdout) };
    }
    try {
      const placement = { subnetId, groupIds: [groupId] };
      await scenario(
        {
          sim,
          ...sim.account,
          stubbedResponses: addCliServices(sim),
          vpcId,
          subnetId,
          groupId,
          placement,
          start,
          run,
          json,
        },
        ...cases,
      );
      expect({ safetyViolations: journal.safetyViolations, problems: journal.protocolViolations }).toEqual({
        safetyViolations: [],
        problems: [],
      });
    } finally {
      await sim.close();
    }
  };

export const testInAccount = (name, scenario) => test(name, () => createAccountTest(scenario)());

export const getCommands = ({ findings }) =>
  findings
    .flatMap(({ fix, moreFixes }) => (fix ? [fix, ...moreFixes] : []))
    .map(({ argv }) => argv.slice(1, argv.indexOf('--region')).join(' '));

export const buildVpcConfig = ({ subnetId, groupIds }) => ({ SubnetIds: [subnetId], SecurityGroupIds: groupIds });

export const AWS_ATTACHMENT = { AttachmentId: 'ela-attach-01', InstanceOwnerId: 'amazon-aws', Status: 'attached' };
