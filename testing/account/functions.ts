import { AwsError } from './errors.ts';
import type { Hyperplane } from './hyperplane.ts';
import type { Eni } from './model.ts';
import type { Network } from './network.ts';

export const LATEST = '$LATEST';

/** The path of a local directory or zip, or the source of `index.js`. */
export type Code = { readonly path: string } | { readonly source: string };

export interface FunctionSettings {
  FunctionName: string;
  Version?: string;
  VpcConfig?: { SubnetIds?: string[]; SecurityGroupIds?: string[]; VpcId?: string };
  Description?: string;
  Role?: string;
  Handler?: string;
  Runtime?: string;
  Timeout?: number;
  MemorySize?: number;
  Environment?: { Variables?: Record<string, string> };
  LoggingConfig?: { LogGroup?: string };
  code?: Code;
  /** ListFunctions omits the function until this time. */
  listedAt?: number;
  allowsLoops?: boolean;
  reservedConcurrency?: number;
  /** The number of retries of a failed asynchronous invocation. */
  maxRetryAttempts?: number;
}

export interface LambdaFunction extends FunctionSettings {
  FunctionArn: string;
  Version: string;
  Timeout: number;
  MemorySize: number;
  /** One for each ENI that the function uses. See `Hyperplane.acquireEni`. */
  eniReleasers: (() => Eni[])[];
  /** `Pending` is the reactivation of an `Inactive` function. */
  state: 'Active' | 'Inactive' | 'Pending';
  /** Settles when the latest reactivation has ended. */
  reactivation?: Promise<void>;
}

/** The account's functions and their published versions. */
export class Functions {
  /** The statements of every function's resource-based policy, as GetPolicy returns them. */
  readonly policyStatements = new Set<{ readonly Resource: string }>();
  private readonly byArn = new Map<string, LambdaFunction>();
  private sorted?: LambdaFunction[];
  private readonly network: Network;
  private readonly hyperplane: Hyperplane;

  constructor(network: Network, hyperplane: Hyperplane) {
    this.network = network;
    this.hyperplane = hyperplane;
  }

  /** Sorted by ARN. The result is cached, so that ListFunctions does not sort thousands of functions for each page. */
  listAll(): LambdaFunction[] {
    this.sorted ??= [...this.byArn.values()].sort((left, right) => (left.FunctionArn < right.FunctionArn ? -1 : 1));
    return this.sorted;
  }

  getArn(nameOrArn: string): string {
    const arn = nameOrArn.startsWith('arn:')
      ? nameOrArn
      : this.network.names.buildArn('lambda', `function:${nameOrArn}`);
    return arn.replace(`:${LATEST}`, '');
  }

  find(nameOrArn: string): LambdaFunction | undefined {
    return this.byArn.get(this.getArn(nameOrArn));
  }

  get(nameOrArn: string): LambdaFunction {
    const found = this.find(nameOrArn);
    if (!found) throw new AwsError('ResourceNotFoundException', `Function not found: ${this.getArn(nameOrArn)}`, 404);
    return found;
  }

  /** Creates or updates a function or, with `Version`, one of its versions. */
  put(settings: FunctionSettings): LambdaFunction {
    const { FunctionName, Version = LATEST, Timeout = 3, MemorySize = 128 } = settings;
    const { SubnetIds = [], SecurityGroupIds = [] } = settings.VpcConfig ?? {};
    const FunctionArn = this.getArn(`${FunctionName}:${Version}`);
    const VpcId = SubnetIds[0] && this.network.getSubnet(SubnetIds[0]).VpcId;
    const VpcConfig = VpcId ? { SubnetIds, SecurityGroupIds, VpcId } : undefined;
    const eniReleasers = SubnetIds.map((subnetId) =>
      this.hyperplane.acquireEni({ subnetId, groupIds: SecurityGroupIds }, FunctionName, settings.Role),
    );
    // Release the old ENIs after acquiring the new ones, so that an update does not release those that it still uses.
    this.removeVersion(FunctionArn);
    const fn: LambdaFunction = {
      ...settings,
      state: 'Active',
      FunctionArn,
      Version,
      Timeout,
      MemorySize,
      VpcConfig,
      eniReleasers,
    };
    this.byArn.set(FunctionArn, fn);
    return fn;
  }

  /** Makes a function `Inactive`, as Lambda does after it has been idle for weeks. An update makes it `Active`. */
  deactivate(nameOrArn: string): void {
    this.get(nameOrArn).state = 'Inactive';
  }

  /** Starts the reactivation of an `Inactive` function. Resolves once it is `Active`. */
  reactivate(fn: LambdaFunction): Promise<void> | undefined {
    if (fn.state !== 'Inactive') return fn.reactivation;
    const { promise, resolve } = Promise.withResolvers<void>();
    fn.state = 'Pending';
    fn.reactivation = promise;
    this.network.clock.scheduleTimer(this.hyperplane.behavior.reactivationDelayMs, () => {
      fn.state = 'Active';
      resolve();
    });
    return promise;
  }

  publish(name: string): LambdaFunction {
    const latest = this.get(name);
    const published = this.listVersions(latest.FunctionName).map(({ Version }) => Number(Version) || 0);
    return this.put({ ...latest, Version: String(Math.max(...published) + 1) });
  }

  /** Removes a function and its versions. Returns the ENIs that no longer have a consumer. */
  remove(name: string): Eni[] {
    return this.listVersions(name).flatMap(({ FunctionArn }) => this.removeVersion(FunctionArn));
  }

  removeVersion(arn: string): Eni[] {
    const eniReleasers = this.byArn.get(arn)?.eniReleasers ?? [];
    this.byArn.delete(arn);
    this.sorted = undefined;
    return eniReleasers.flatMap((releaseEni) => releaseEni());
  }

  private listVersions(name: string): LambdaFunction[] {
    return [...this.byArn.values()].filter(({ FunctionName }) => FunctionName === name);
  }
}
