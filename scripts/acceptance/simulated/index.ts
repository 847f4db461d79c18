// The simulator, extended with the actions that an acceptance run calls.
import type { Assumptions } from '../../../testing/account/assumptions.ts';
import type { LambdaBehavior } from '../../../testing/account/hyperplane.ts';
import { JSON_1_1 } from '../../../testing/api/protocols/json.ts';
import type { Call, Service } from '../../../testing/api/service.ts';
import { Simulation } from '../../../testing/simulation.ts';
import { createClients, runCommand } from '../connection.ts';
import type { Clients, Connection } from '../connection.ts';
import { Buckets } from './bucket.ts';
import { AwsError } from '../../../testing/account/errors.ts';
import { AWS_QUERY } from '../../../testing/api/protocols/query.ts';
import type { Stack } from '../../../testing/cloudformation/stack.ts';

interface Settings {
  readonly region?: string;
  readonly assumptions?: Partial<Assumptions>;
  readonly lambda?: Partial<LambdaBehavior>;
}

/** Supports only a `filterPattern` of one quoted term. */
function FilterLogEvents({ account, input }: Call<{ logGroupName: string; filterPattern: string }>): object {
  const term = JSON.parse(input.filterPattern) as string;
  const found = account.journal.logs.filter(
    ({ logGroup, line }) => logGroup === input.logGroupName && line.includes(term),
  );
  return { events: found.map(({ at, line }) => ({ timestamp: at, message: line })) };
}

export class SimulatedAccount {
  readonly buckets = new Buckets();
  readonly simulation: Simulation;

  private constructor(simulation: Simulation) {
    this.simulation = simulation;
    simulation.api.add(this.buckets.service);
    simulation.api.add(createDeploymentService(simulation, this.buckets));
    simulation.api.add({ name: 'logs', protocol: JSON_1_1, actions: { FilterLogEvents } });
    simulation.faults.shouldFailCreate = ({ type }) =>
      type === 'AWS::CloudFormation::WaitCondition' &&
      'WaitCondition timed out. Received 0 conditions when expecting 1';
  }

  /**
   * By default a function's deletion waits for its ENIs and Lambda deletes none, so every case exercises the janitor.
   */
  static async start({ lambda, ...options }: Settings = {}): Promise<SimulatedAccount> {
    return new SimulatedAccount(
      await Simulation.start({ ...options, lambda: { waitsForEniDeletion: true, ...lambda } }),
    );
  }

  get accountId(): string {
    return this.simulation.account.names.account;
  }

  /** Advances the simulated clock until `task` settles. */
  run<Value>(task: (aws: Connection) => Promise<Value>): Promise<Value> {
    return this.simulation.account.clock.run(task(this.connect()));
  }

  async close(): Promise<void> {
    await this.simulation.close();
    this.buckets.close();
  }

  private connect(): Connection {
    const { endpoint, environment, account } = this.simulation;
    const { clock, names } = account;
    const { region } = names;
    const runInTurn = <Value>(task: () => Promise<Value>): Promise<Value> =>
      new Promise((resolve, reject) => clock.enqueueTurn(() => task().then(resolve, reject)));

    const clients = createClients({
      region,
      endpoint,
      credentials: { accessKeyId: 'SIMULATED', secretAccessKey: 'dummy' },
    });
    for (const client of Object.values(clients) as Clients['cloudFormation'][]) {
      client.middlewareStack.add((next) => (args) => runInTurn(() => next(args)), {
        step: 'initialize',
        priority: 'high',
      });
    }
    return {
      ...clients,
      target: 'simulator',
      region,
      now: () => clock.now,
      sleep: (milliseconds) => clock.sleep(milliseconds),
      runCli: (...args) => clock.runWithoutSkipping(runCommand(args, region, environment)),
    };
  }
}

// CreateStack and UpdateStack, which only the acceptance run calls through the API.

/** An empty list arrives as an empty string. */
type StackCall = Call<{
  StackName: string;
  TemplateBody?: string;
  TemplateURL?: string;
  Parameters?: { ParameterKey: string; ParameterValue: string }[] | '';
  Tags?: { Key: string; Value: string }[];
}>;

export function createDeploymentService(simulation: Simulation, buckets: Buckets): Service {
  function deploy(stack: Stack, { input }: StackCall): object {
    const parameters = Object.fromEntries(
      (input.Parameters || []).map((parameter) => [parameter.ParameterKey, parameter.ParameterValue]),
    );
    const source = input.TemplateBody
      ? buckets.createSource(input.TemplateBody)
      : buckets.findTemplate(String(input.TemplateURL));
    if (!source) throw new AwsError('ValidationError', `There is no template at ${input.TemplateURL}.`);
    stack.deploy(source, parameters).catch((error: Error) => simulation.account.clock.abort(error));
    return { StackId: stack.record.id };
  }

  function getIdleStack({ input }: StackCall): Stack {
    const stack = simulation.getStack(input.StackName);
    const { status } = stack.record;
    if (status.endsWith('_IN_PROGRESS')) throw new AwsError('ValidationError', `The stack is in ${status} state.`);
    return stack;
  }

  const actions = {
    CreateStack(call: StackCall): object {
      const stack = simulation.addStack(call.input.StackName);
      stack.record.tags = call.input.Tags;
      return deploy(stack, call);
    },
    UpdateStack: (call: StackCall): object => deploy(getIdleStack(call), call),
  };
  return { name: 'cloudformation', protocol: AWS_QUERY, actions };
}
