// Deploys real CDK apps in the simulator, where the real handler bundle handles their custom resources.
import { App, Stack, aws_ec2 as ec2, aws_lambda as lambda } from 'aws-cdk-lib';
import { EniJanitor } from 'eni-janitor';
import { Simulation } from '../../testing/simulation.ts';

export const addVpc = (scope, props = {}) => new ec2.Vpc(scope, 'Vpc', { maxAzs: 2, natGateways: 1, ...props });

export const addFunction = (scope, id, vpc) =>
  new lambda.Function(scope, id, {
    vpc,
    runtime: lambda.Runtime.NODEJS_22_X,
    handler: 'index.handler',
    code: lambda.Code.fromInline('//'),
  });

/** A VPC and a function, with the janitor unless `props` is false. */
export const createOneFunctionBuilder = (props) => (stack) => {
  const vpc = addVpc(stack);
  addFunction(stack, 'Worker', vpc);
  if (props !== false) new EniJanitor(stack, vpc, props);
  return vpc;
};

export function buildApp(build) {
  const app = new App({ analyticsReporting: false, stackTraces: false, treeMetadata: false });
  build(new Stack(app, 'App'));
  return app;
}

/** Runs `scenario` on a deployed app. Fails on any safety violation, protocol violation or denied call. */
export async function runScenario(build, scenario, lambdaBehavior = {}) {
  const sim = await Simulation.start({ lambda: { eniReleaseDelayMs: 60_000, ...lambdaBehavior } });
  try {
    await sim.deploy(buildApp(build));
    const { journal, network } = sim.account;
    expect(journal.calls).toEqual({});
    const [vpcId] = sim.getPhysicalIds('AWS::EC2::VPC');
    const subnetIds = sim.getPhysicalIds('AWS::EC2::Subnet', /Private|Isolated/);
    const placement = { subnetId: subnetIds[0], groupIds: [network.getVpc(vpcId).defaultGroupId] };
    await scenario({ sim, ...sim.account, vpcId, subnetIds, placement });
    expect({
      safetyViolations: journal.safetyViolations,
      problems: journal.protocolViolations,
      denials: journal.denials,
    }).toEqual({
      safetyViolations: [],
      problems: [],
      denials: [],
    });
  } finally {
    await sim.close();
  }
}

export const findJanitorReason = ({ failures }) =>
  failures.find(({ logicalId }) => logicalId.startsWith('EniJanitor'))?.reason;
