// One call of simulateDeletion or simulateUpdate: a simulation for each account and Region, and one merged result.
import { join } from 'node:path';
import { DEFAULT_ACCOUNT, DEFAULT_REGION } from './account/names.ts';
import type { StackRecord } from './account/stack-record.ts';
import { getTemplate } from './cloudformation/parse.ts';
import { mergeResults, startReport } from './deletion-report.ts';
import type { DeletionResult } from './deletion-result.ts';
import type { SimulateDeletionOptions, SafetyNetOptions } from './options.ts';
import { addExternalResources, isLogicalIdMatch } from './external-resources.ts';
import type { StackSource } from './sources/stacks.ts';
import { JANITOR_TYPE, SERVICE_TOKEN_EXPORT } from '../core/contract.ts';
import type { LambdaFunction } from './account/functions.ts';
import { buildPlaceholder } from './cloudformation/external-stubs.ts';
import { DIST, getShippedTemplatePath } from './runtime/package-files.ts';
import { Simulation } from './simulation.ts';
import { loadTemplateFile } from './sources/template-file.ts';
import { MINUTE } from './account/clock.ts';
import { isStackDeleted } from './account/stack-record.ts';

/** The size of each Region's ID range, so that IDs are unique across Regions. */
const IDS_PER_REGION = 2 ** 24;

export class SimulationRun {
  private readonly simulations = new Map<string, Simulation>();
  private readonly reports: { region: string; result: DeletionResult }[] = [];
  private readonly stacks: StackSource[];
  private readonly options: SimulateDeletionOptions;

  /** An environment-agnostic stack is deployed to the environment of the first stack that has one. */
  constructor(stacks: StackSource[], options: SimulateDeletionOptions) {
    this.stacks = stacks;
    this.options = options;
    if (stacks.length === 0) throw new Error('There is no stack to simulate.');
    const keys = stacks.map((stack) => `${stack.name} in ${Object.values(this.getEnvironment(stack)).join('/')}`);
    const duplicateKey = keys.find((key, index) => keys.indexOf(key) < index);
    if (duplicateKey) throw new Error(`There are two stacks ${duplicateKey}. Give each its own name or environment.`);
  }

  /** Creates or updates stacks, without adding to the result. */
  async deployAll(stacks: StackSource[]): Promise<void> {
    for (const stack of stacks) await this.deployStack(await this.getSimulation(stack), stack);
  }

  /** Adds them to the environment of the last selected stack. */
  async addExternalResources(): Promise<void> {
    const lastSelected = this.stacks.findLast(({ isSelected }) => isSelected);
    if (lastSelected) addExternalResources((await this.getSimulation(lastSelected)).account, this.options.outsiders);
  }

  /** Creates or updates a stack. Returns the result, and whether `failCreate` matched one of its resources. */
  async deploy(
    stack: StackSource,
    beforeFailure?: (simulation: Simulation) => void,
  ): Promise<{ result: DeletionResult; hasFailed: boolean }> {
    const { failCreate } = this.options;
    const simulation = await this.getSimulation(stack);
    const report = startReport(simulation.account);
    let hasFailed = false;
    simulation.faults.shouldFailCreate = ({ logicalId }) => {
      if (hasFailed || failCreate === undefined || !isLogicalIdMatch(logicalId, failCreate)) return false;
      beforeFailure?.(simulation);
      return (hasFailed = true);
    };
    const record = await this.deployStack(simulation, stack);
    return { result: report(await this.waitForFinalStatus(simulation, record)), hasFailed };
  }

  async destroy(stack: StackSource): Promise<DeletionResult> {
    const simulation = await this.getSimulation(stack);
    const { record } = simulation.getStack(stack.name);
    const report = startReport(simulation.account);
    await simulation.destroy(stack.name, { express: this.options.express });
    return report(await this.waitForFinalStatus(simulation, record));
  }

  /** Adds a step's result to the merged result. */
  record(stack: StackSource, result: DeletionResult): void {
    this.reports.push({ region: this.getEnvironment(stack).region, result });
  }

  report(): DeletionResult {
    return mergeResults(
      [...this.simulations.values()].map(({ account }) => account),
      this.reports,
    );
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([...this.simulations.values()].map((simulation) => simulation.close()));
  }

  private getEnvironment(stack: StackSource): { account: string; region: string } {
    const findFirst = (part: 'account' | 'region'): string | undefined =>
      [stack, ...this.stacks].find((candidate) => candidate[part])?.[part];
    return { account: findFirst('account') ?? DEFAULT_ACCOUNT, region: findFirst('region') ?? DEFAULT_REGION };
  }

  private async getSimulation(stack: StackSource): Promise<Simulation> {
    const environment = this.getEnvironment(stack);
    const key = `${environment.account}/${environment.region}`;
    const firstSerial = this.simulations.size * IDS_PER_REGION;
    const running = this.simulations.get(key);
    if (running) return running;
    const simulation = await startUserSimulation({ ...environment, firstSerial }, this.options);
    this.simulations.set(key, simulation);
    if (this.options.safetyNet) await deploySafetyNet(simulation, this.options.safetyNet);
    return simulation;
  }

  private async waitForFinalStatus(simulation: Simulation, record: StackRecord): Promise<string> {
    if (this.options.safetyNet) await waitForSafetyNet(simulation, record);
    return record.status;
  }

  /** Every stack gets a service role, as CDK stacks do, because the safety net retries only such stacks. */
  private deployStack(
    simulation: Simulation,
    { name, template, parameters, terminationProtection }: StackSource,
  ): Promise<StackRecord> {
    const { express, parameters: input = {} } = this.options;
    const { Parameters = {} } = getTemplate(template);
    const declared = Object.fromEntries(Object.entries(input).filter(([parameter]) => parameter in Parameters));
    const roleArn = simulation.account.names.buildArn('iam', 'role/simulated-service-role');
    simulation.account.roles.put(roleArn, []);
    return simulation.deployTemplate(
      name,
      template,
      { ...parameters, ...declared },
      { express, roleArn, terminationProtection },
    );
  }
}

// A user's simulation stubs external references, and runs no code except the janitor's.

/**
 * In `sar.yaml` the janitor has the generic custom resource type, so it is identified by its function's description.
 */
const HANDLER_DESCRIPTION = /^eni-janitor\b/;

/**
 * Returns the function's name. Outputs are removed, because a new export would change an import's value mid-simulation.
 */
async function deployProvider(simulation: Simulation): Promise<string> {
  const shipped = loadTemplateFile(getShippedTemplatePath('provider.yaml'));
  const text = JSON.stringify({ ...getTemplate(shipped), Outputs: {} });
  const { resources } = await simulation.deployTemplate('eni-janitor-provider', { ...shipped, text });
  return String(
    [...resources.values()].find(({ ResourceType }) => ResourceType === 'AWS::Lambda::Function')?.PhysicalResourceId,
  );
}

export async function startUserSimulation(
  environment: { account: string; region: string; firstSerial: number },
  { releaseAfter, reapAfter, functionWait }: SimulateDeletionOptions,
): Promise<Simulation> {
  let provider: Promise<string> | undefined;

  async function resolveProvider(type: string, serviceToken: string): Promise<LambdaFunction | undefined> {
    const { functions, names } = simulation.account;
    const declaredFunction = functions.find(serviceToken);
    const importsProvider = serviceToken === buildPlaceholder(names, SERVICE_TOKEN_EXPORT);
    const isJanitorResource =
      type.startsWith(JANITOR_TYPE) || importsProvider || HANDLER_DESCRIPTION.test(declaredFunction?.Description ?? '');
    if (!isJanitorResource) return undefined;
    if (declaredFunction) {
      // A packaged template has its code in S3.
      declaredFunction.code ??= { path: join(DIST, 'handler') };
      return declaredFunction;
    }
    // A service token that no template defines refers to a shared provider.
    provider ??= deployProvider(simulation);
    return functions.get(await provider);
  }

  const simulation = await Simulation.start({
    ...environment,
    lambda: {
      eniReleaseDelayMs: releaseAfter?.toMilliseconds(),
      eniDeletionDelayMs: reapAfter?.toMilliseconds(),
      waitsForEniDeletion: functionWait,
    },
    stubExternalReferences: true,
    resolveProvider,
  });
  // The user's account may have higher quotas, and a placeholder is not as long as the value that it stands for.
  simulation.account.roles.enforcesQuotas = false;
  return simulation;
}

// The `safetyNet` option.

/** Three runs, 5 minutes apart: one to observe the release, possibly one to collect evidence, and one to retry. */
const SAFETY_NET_TIMEOUT_MS = 16 * MINUTE;

export async function deploySafetyNet(simulation: Simulation, options: true | SafetyNetOptions): Promise<void> {
  const { dryRun, retryStacks } = options === true ? {} : options;
  const parameters = { DryRun: dryRun, RetryStacks: retryStacks };
  await simulation.deployTemplate('simulated-safety-net', getShippedTemplatePath('safety-net.yaml'), parameters);
}

/** After a failed deletion, waits until the safety net has deleted the stack or `SAFETY_NET_TIMEOUT_MS` has passed. */
export async function waitForSafetyNet(simulation: Simulation, stack: StackRecord): Promise<void> {
  if (!/^(DELETE|ROLLBACK)_FAILED$/.test(stack.status)) return;
  const { clock, hyperplane } = simulation.account;
  const hasTimedOut = (): boolean => {
    const lastEventAt = stack.events.at(-1)?.Timestamp.getTime() ?? 0;
    return (
      stack.status.endsWith('_FAILED') &&
      clock.now > lastEventAt + hyperplane.behavior.eniReleaseDelayMs + SAFETY_NET_TIMEOUT_MS
    );
  };
  while (!isStackDeleted(stack) && !hasTimedOut()) await simulation.wait(MINUTE);
}
