// The simulator's internal API, for this project's tests, demo and benchmark. The public API is index.ts.
import type { Stage } from 'aws-cdk-lib';
import { JANITOR_TYPE } from '../core/contract.ts';
import { Account } from './account/account.ts';
import { Clock } from './account/clock.ts';
import type { Assumptions } from './account/assumptions.ts';
import type { LambdaBehavior } from './account/hyperplane.ts';
import type { ReceivedResponse } from './account/journal.ts';
import { Names } from './account/names.ts';
import { isStackDeleted, getRootStack } from './account/stack-record.ts';
import type { StackRecord } from './account/stack-record.ts';
import { ApiRouter, createBuiltInServices } from './api/router.ts';
import type { ApiFault } from './api/router.ts';
import { listen } from './api/loopback.ts';
import type { HttpReply, HttpRequest, Loopback } from './api/loopback.ts';
import { ExternalStubs } from './cloudformation/external-stubs.ts';
import type { StackContext } from './cloudformation/provider.ts';
import { CustomResourceRequests, RESPONSE_PATH } from './cloudformation/requests.ts';
import type { DeliveryFaults } from './cloudformation/requests.ts';
import { Stack } from './cloudformation/stack.ts';
import type { DeletionOptions, DeploymentOptions } from './cloudformation/stack.ts';
import type { Properties, TemplateSource } from './cloudformation/template.ts';
import { startReport } from './deletion-report.ts';
import type { DeletionResult } from './deletion-result.ts';
import { buildLoopbackEnvironment } from './runtime/environment.ts';
import { Invoker } from './runtime/invoker.ts';
import { loadStacks } from './sources/stacks.ts';
import { loadTemplateFile } from './sources/template-file.ts';

const START_TIME = Date.UTC(2027, 0, 1);
/** Added to the clock for each request, so that time advances in a loop that never sleeps. */
const LATENCY_MS = 10;

interface SimulationOptions {
  readonly account?: string;
  readonly region?: string;
  /** The serial number from which resource IDs are generated. */
  readonly firstSerial?: number;
  readonly lambda?: Partial<LambdaBehavior>;
  readonly assumptions?: Partial<Assumptions>;
  /**
   * The clock starts at the real time and follows it, for child processes. The methods of `Simulation` still
   * fast-forward it.
   */
  readonly realTime?: boolean;
  /** Stubs the imports, parameters, roles, VPCs, subnets and security groups that the account lacks. */
  readonly stubExternalReferences?: boolean;
  /**
   * By default, only the janitor's types, AWS::CloudFormation::CustomResource and scheduled rules invoke their
   * functions.
   */
  readonly resolveProvider?: StackContext['resolveProvider'];
}

/** An account on a loopback port. Close it when done. */
export class Simulation {
  readonly account: Account;
  readonly api: ApiRouter;
  readonly faults: DeliveryFaults & StackContext['faults'] & { api?: ApiFault } = {};
  readonly endpoint: string;
  private readonly invoker: Invoker;
  private readonly context: StackContext;
  private readonly stacks: Stack[] = [];
  private readonly stopClock?: () => void;
  private readonly server: Loopback;
  private readonly options: SimulationOptions;

  private constructor(server: Loopback, options: SimulationOptions) {
    this.server = server;
    this.options = options;
    const clock = new Clock(options.realTime ? Date.now() : START_TIME);
    const account = new Account(
      new Names(options.account, options.region, options.firstSerial),
      clock,
      options.lambda,
      options.assumptions,
    );
    const resolveDefaultProvider: StackContext['resolveProvider'] = (type, serviceToken) => {
      const isRun = type.startsWith(JANITOR_TYPE) || !type.startsWith('Custom::');
      return Promise.resolve(isRun ? account.functions.get(serviceToken) : undefined);
    };
    this.account = account;
    this.endpoint = server.url;
    this.invoker = new Invoker(account, server.url);
    this.api = new ApiRouter(account, this.faults);
    for (const service of createBuiltInServices(this.invoker, (id) => this.getStack(id))) this.api.add(service);
    this.context = {
      account,
      requests: new CustomResourceRequests(account, this.invoker, server.url, this.faults),
      invoker: this.invoker,
      resolveProvider: options.resolveProvider ?? resolveDefaultProvider,
      externalStubs: options.stubExternalReferences ? new ExternalStubs(account.network, account.roles) : undefined,
      networks: new Map(),
      faults: this.faults,
    };
    if (options.realTime) this.stopClock = clock.followWallClock();
  }

  static async start(options: SimulationOptions = {}): Promise<Simulation> {
    const server = await listen((request) => simulation.serve(request));
    const simulation: Simulation = new Simulation(server, options);
    return simulation;
  }

  /** The variables that point a child process at this account, with every permission. */
  get environment(): Record<string, string> {
    return buildLoopbackEnvironment(this.endpoint, this.account.names.region, 'ADMINISTRATOR');
  }

  /** Creates or updates every stack of an app. */
  async deploy(app: Stage, options?: DeploymentOptions): Promise<void> {
    for (const { name, template, parameters, terminationProtection } of loadStacks(app)) {
      await this.deployTemplate(name, template, parameters, { terminationProtection, ...options });
    }
  }

  /** Creates or updates one stack. A string is the path of a template in JSON or YAML. */
  async deployTemplate(
    name: string,
    template: string | TemplateSource,
    parameters?: Properties,
    options?: DeploymentOptions,
  ): Promise<StackRecord> {
    const stack = this.getActiveStacks().find(({ record }) => record.name === name) ?? this.addStack(name);
    const source = typeof template === 'string' ? loadTemplateFile(template) : template;
    await this.waitForOperation(stack, stack.deploy(source, parameters, options));
    return stack.record;
  }

  /** Adds a root stack with no template yet. */
  addStack(name: string): Stack {
    const stack = new Stack(this.context, name);
    this.stacks.push(stack);
    return stack;
  }

  /** Deletes the named stacks, or all, in reverse order of deployment. Stops at the first failure. */
  async destroy(names?: string | string[], options?: DeletionOptions): Promise<DeletionResult> {
    const report = startReport(this.account);
    const all = this.getActiveStacks().map(({ record }) => record.name);
    let status = 'DELETE_COMPLETE';
    for (const name of [names ?? all].flat().reverse()) {
      const stack = this.getStack(name);
      await this.waitForOperation(stack, stack.destroy(options));
      status = stack.record.status;
      if (status.endsWith('FAILED')) break;
    }
    return report(status);
  }

  /** Returns the root stack with this name or ID. Throws if there is none or it is deleted. */
  getStack(nameOrId: string): Stack {
    const found = this.getActiveStacks().find(({ record }) => record.name === nameOrId || record.id === nameOrId);
    if (!found) throw new Error(`There is no stack ${nameOrId}.`);
    return found;
  }

  /** Returns the physical IDs of the resources of `type`, in all stacks, whose logical IDs match `logicalId`. */
  getPhysicalIds(type: string, logicalId = /./): string[] {
    return this.account.stacks
      .flatMap((stack) => [...stack.resources.values()])
      .filter((latest) => latest.ResourceType === type && logicalId.test(latest.LogicalResourceId))
      .flatMap((latest) => latest.PhysicalResourceId ?? []);
  }

  /** Sends `event` to a function as a custom resource request, adding `RequestId` and `ResponseURL`. */
  request(functionName: string, event: object): Promise<ReceivedResponse | undefined> {
    return this.account.clock.run(this.context.requests.send(this.account.functions.get(functionName), event));
  }

  /** Invokes a function with exactly this event, and waits for Lambda's last attempt. */
  invoke(functionName: string, event: unknown): Promise<void> {
    return this.account.clock.run(this.invoker.deliver(this.account.functions.get(functionName), event));
  }

  wait(milliseconds: number): Promise<void> {
    return this.account.clock.run(this.account.clock.sleep(milliseconds));
  }

  async close(): Promise<void> {
    this.stopClock?.();
    await this.invoker.close();
    this.server.close();
  }

  /** A real caller polls until it sees the terminal status, so no read is stale afterward. */
  private async waitForOperation({ record }: Stack, operation: Promise<void>): Promise<void> {
    await this.account.clock.run(operation);
    for (const stack of this.account.stacks) if (getRootStack(stack) === record) delete stack.staleStates;
  }

  private getActiveStacks(): Stack[] {
    return this.stacks.filter(({ record }) => !isStackDeleted(record));
  }

  private async serve(request: HttpRequest): Promise<HttpReply | undefined> {
    const { clock, journal } = this.account;
    try {
      if (!this.options.realTime) clock.advance(LATENCY_MS);
      const isResponse = request.url.pathname.startsWith(RESPONSE_PATH);
      return isResponse ? this.context.requests.receive(request) : await this.api.serve(request);
    } catch (error) {
      journal.protocolViolations.push(`The simulator failed: ${String(error)}`);
      clock.abort(error as Error);
      return { status: 500 };
    }
  }
}
