// Deletes the example stack five times in the simulator, with the built handler. Needs no AWS account.
import { fileURLToPath } from 'node:url';
import { App } from 'aws-cdk-lib';
import { EniJanitor } from 'eni-janitor';
import { SAFETY_NET_MINUTES } from '../../core/contract.ts';
import { PreviewStack } from '../../examples/cdk-app/preview-stack.ts';
import { MINUTE } from '../../testing/account/clock.ts';
import { Simulation } from '../../testing/simulation.ts';
import { formatNotification, formatTimeline } from './timeline.ts';

interface Scenario {
  readonly title: string;
  readonly withJanitor: boolean;
  readonly withSafetyNet?: boolean;
  readonly withTopic?: boolean;
  readonly arrange?: (simulation: Simulation) => void;
  readonly expectedStatus: string;
}

function addExternalFunction(simulation: Simulation): void {
  const { network, functions } = simulation.account;
  const [vpcId = ''] = simulation.getPhysicalIds('AWS::EC2::VPC');
  const VpcConfig = {
    SubnetIds: simulation.getPhysicalIds('AWS::EC2::Subnet', /PrivateSubnet1/),
    SecurityGroupIds: [network.getVpc(vpcId).defaultGroupId],
  };
  functions.put({ FunctionName: 'report-export', Version: '7', VpcConfig });
}

const SCENARIOS: readonly Scenario[] = [
  { title: '1. Without the janitor', withJanitor: false, expectedStatus: 'DELETE_FAILED' },
  { title: '2. With new EniJanitor(this, vpc)', withJanitor: true, expectedStatus: 'DELETE_COMPLETE' },
  {
    title: "3. With the janitor, and another team's live function in a subnet",
    withJanitor: true,
    arrange: addExternalFunction,
    expectedStatus: 'DELETE_FAILED',
  },
  {
    title: '4. With no janitor, in an account that has the safety net',
    withJanitor: false,
    withSafetyNet: true,
    expectedStatus: 'DELETE_COMPLETE',
  },
  {
    title: "5. With the safety net and its notification topic, and another team's live function in a subnet",
    withJanitor: false,
    withSafetyNet: true,
    withTopic: true,
    arrange: addExternalFunction,
    expectedStatus: 'DELETE_FAILED',
  },
];

const TOPIC_ARN = 'arn:aws:sns:eu-west-1:444455556666:blocked-stacks';

async function printNotification(simulation: Simulation): Promise<void> {
  await simulation.wait(2 * SAFETY_NET_MINUTES * MINUTE);
  const { notifications } = simulation.account.journal;
  if (notifications.length !== 1) throw new Error(`Expected 1 notification, but got ${notifications.length}.`);
  console.log(notifications.flatMap(formatNotification).join('\n'));
}

async function runScenario(scenario: Scenario): Promise<void> {
  const { title, withJanitor, withSafetyNet, withTopic, arrange, expectedStatus } = scenario;
  const app = new App({ analyticsReporting: false });
  const stack = new PreviewStack(app, 'pr-123');
  if (withJanitor) new EniJanitor(stack, stack.vpc);
  const simulation = await Simulation.start({ region: 'eu-west-1' });
  try {
    simulation.account.topics.set(TOPIC_ARN, {});
    if (withSafetyNet)
      await simulation.deployTemplate(
        'safety-net',
        fileURLToPath(import.meta.resolve('eni-janitor/templates/safety-net.yaml')),
        { NotificationTopicArn: withTopic ? TOPIC_ARN : '' },
      );
    await simulation.deploy(app);
    arrange?.(simulation);
    const result = await simulation.destroy(stack.stackName);
    const { safetyViolations } = simulation.account.journal;
    console.log(['', title, ...formatTimeline(result)].join('\n'));
    if (withTopic) await printNotification(simulation);
    if (arrange) console.log(`         Mutating calls on resources in use: ${safetyViolations.length}`);
    if (result.status !== expectedStatus || safetyViolations.length > 0)
      throw new Error(
        `Expected ${expectedStatus} and no safety violation, but got ${result.status} and ${safetyViolations.length}.`,
      );
  } finally {
    await simulation.close();
  }
}

async function main(): Promise<void> {
  // The CDK's own template validator would take longer than the deletions.
  process.env.CDK_VALIDATION = 'false';
  console.log('Deleting a stack with a Lambda function in a VPC.');
  console.log('All of this is simulated, and so are the times (minutes:seconds). Nothing is sent to AWS.');
  for (const scenario of SCENARIOS) await runScenario(scenario);
}

void main();
