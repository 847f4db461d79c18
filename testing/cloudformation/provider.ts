import { isDeepStrictEqual } from 'node:util';
import type { Account } from '../account/account.ts';
import type { LambdaFunction } from '../account/functions.ts';
import type { StackRecord } from '../account/stack-record.ts';
import type { Invoker } from '../runtime/invoker.ts';
import type { ExternalStubs } from './external-stubs.ts';
import type { CustomResourceRequests } from './requests.ts';
import type { Properties, TemplateSource } from './template.ts';
import { mayBlockNetwork } from './unsupported-types.ts';

/** The state shared by all stacks of a simulation. */
export interface StackContext {
  readonly account: Account;
  readonly requests: CustomResourceRequests;
  readonly invoker: Invoker;
  /**
   * Returns the function that handles a custom resource or is a rule's target, or `undefined` if its code must not run.
   */
  readonly resolveProvider: (type: string, functionArn: string) => Promise<LambdaFunction | undefined>;
  /** Set if imports and lookups that the account lacks are stubbed. */
  readonly externalStubs?: ExternalStubs;
  /** The subnets and security groups of each subnet group, cluster and other ENI consumer, by service and name. */
  readonly networks: Map<string, NetworkIds>;
  readonly faults: {
    /** Selects resources whose creation fails, which rolls back their stack. A string is the status reason. */
    shouldFailCreate?: (request: ResourceRequest) => boolean | string;
  };
}

export interface NetworkIds {
  readonly subnetIds: string[];
  readonly groupIds: string[];
  /** The keys in `networks` of the resources from which it inherits subnets and security groups. */
  readonly inheritsFrom: string[];
}

export interface NestedStack {
  readonly record: StackRecord;
  apply(source: TemplateSource, parameters?: Properties): Promise<boolean>;
  destroy(): Promise<void>;
}

/** One resource to create or update, with its properties resolved. */
export interface ResourceRequest<Props = Properties> extends StackContext {
  readonly stack: StackRecord;
  readonly source: TemplateSource;
  readonly logicalId: string;
  readonly type: string;
  readonly properties: Props;
  readonly nest: (name: string) => NestedStack;
}

export interface Provisioned<Props = Properties> {
  readonly physicalId: string;
  /** Any other attribute resolves to a placeholder. */
  readonly attributes?: Properties;
  /** The status reason if the resource was only partly created. The operation then fails and rolls back. */
  readonly failure?: string;
  /** Returning a new `physicalId` is a replacement. If this method is undefined, an update changes nothing. */
  update?(request: ResourceRequest<Props>): Provisioned<Props> | Promise<Provisioned<Props>>;
  /** Throws a ResourceFailure or an AwsError if the resource cannot be deleted. */
  remove?(): unknown;
}

/** Creates a resource of one type. */
export type ResourceProvider<Props = Properties> = (
  request: ResourceRequest<Props>,
) => Provisioned<Props> | Promise<Provisioned<Props>>;

/** A failure that CloudFormation would report on the resource. */
export class ResourceFailure extends Error {}

export function generateName({ account, stack, logicalId }: ResourceRequest<unknown>): string {
  return `${stack.name.slice(0, 28)}-${logicalId.slice(0, 28)}-${account.names.generateSuffix()}`;
}

/** Provisions a resource that has no effect on the account, and deletes at once. */
export function createUnsupportedResource(request: ResourceRequest<unknown>): Provisioned<never> {
  const physicalId = generateName(request);
  function provide({ account, type, properties }: ResourceRequest<unknown>): Provisioned<never> {
    if (mayBlockNetwork(type, properties)) account.journal.unsupportedTypes.add(type);
    return { physicalId, update: provide };
  }
  return provide(request);
}

/** Returns a provider that replaces the resource when a property in `keys` changes, and otherwise calls `modify`. */
export function createReplacingProvider<Props>(
  keys: (keyof Props)[],
  create: (request: ResourceRequest<Props>) => Provisioned<Props> & { modify?(properties: Props): void },
): ResourceProvider<Props> {
  return function provide(request): Provisioned<Props> {
    const created = create(request);
    const provisioned: Provisioned<Props> = {
      ...created,
      update(next) {
        const isSame = keys.every((key) => isDeepStrictEqual(next.properties[key], request.properties[key]));
        if (!isSame) return provide(next);
        created.modify?.(next.properties);
        return provisioned;
      },
    };
    return provisioned;
  };
}
