import { SECOND } from '../account/clock.ts';
import { AwsError, UnsupportedFeatureError } from '../account/errors.ts';
import { generateName, createUnsupportedResource, ResourceFailure } from './provider.ts';
import type { Provisioned, ResourceRequest } from './provider.ts';
import { findProvider } from './providers/index.ts';
import { setResourceStatus } from './stack-events.ts';
import { getPathValues } from './template.ts';
import type { Properties } from './template.ts';

/** The delay between one resource completing and the next starting, during which none is in progress. */
const SCHEDULING_DELAY_MS = SECOND;

/** In Express mode, a resource reports DELETE_COMPLETE after this time while its deletion continues. */
const EXPRESS_WAIT_MS = 5 * SECOND;
/** The types that CloudFormation waits for even in Express mode. */
const ALWAYS_AWAITED = /^(Custom::|AWS::CloudFormation::|AWS::EC2::(VPC|Subnet|SecurityGroup|VPCGatewayAttachment)$)/;

/** Returns the status reason for `error`. Rethrows an error that indicates a bug or a limit of the simulator. */
function formatFailureReason(error: unknown): string {
  if (error instanceof ResourceFailure) return error.message;
  if (!(error instanceof AwsError) || error instanceof UnsupportedFeatureError) throw error;
  return `Resource handler returned message: "${error.message} (Status Code: ${error.status})"`;
}

function recordStatus(request: ResourceRequest, physicalId: string | undefined, status: string, reason?: string): void {
  const { account, stack, logicalId, type } = request;
  setResourceStatus(account, stack, { logicalId, type, physicalId }, status, reason);
}

function create(request: ResourceRequest): Provisioned | Promise<Provisioned> {
  const reason = request.faults.shouldFailCreate?.(request);
  if (reason) {
    const failure = reason === true ? 'The simulator was configured to fail this resource.' : reason;
    return { physicalId: generateName(request), failure };
  }
  return (findProvider(request.type) ?? createUnsupportedResource)(request);
}

function rejectImmutableChanges(old: ResourceRequest, { type, properties }: ResourceRequest): void {
  if (old.type !== type) throw new ResourceFailure('Update of resource type is not permitted.');
  if (old.properties.ServiceToken !== properties.ServiceToken) {
    throw new ResourceFailure('Modifying service token is not allowed.');
  }
}

/** One resource of a stack, from its creation or last update to its deletion. */
export class Resource {
  dependsOn: string[] = [];
  deletionPolicy?: unknown;
  failed = false;
  isDone = false;
  readonly request: ResourceRequest;
  readonly provisioned: Provisioned;

  private constructor(request: ResourceRequest, provisioned: Provisioned) {
    this.request = request;
    this.provisioned = provisioned;
  }

  /** Creates it, or updates `old`. */
  static async put(request: ResourceRequest, old?: Resource): Promise<Resource> {
    const verb = old ? 'UPDATE' : 'CREATE';
    const before = old?.provisioned;
    await request.account.clock.sleep(SCHEDULING_DELAY_MS);
    recordStatus(request, before?.physicalId, `${verb}_IN_PROGRESS`);
    try {
      if (old) rejectImmutableChanges(old.request, request);
      const provisioned = await (before ? (before.update?.(request) ?? before) : create(request));
      const { physicalId, failure } = provisioned;
      recordStatus(request, physicalId, `${verb}_${failure ? 'FAILED' : 'COMPLETE'}`, failure);
      return new Resource(request, provisioned);
    } catch (error) {
      const reason = formatFailureReason(error);
      recordStatus(request, before?.physicalId, `${verb}_FAILED`, reason);
      throw new Error(`${request.stack.name}: ${verb}_FAILED ${request.logicalId}: ${reason}`, { cause: error });
    }
  }

  get logicalId(): string {
    return this.request.logicalId;
  }

  /** Records that a rollback has restored this resource instead of its replacement. */
  reinstate(): void {
    recordStatus(this.request, this.provisioned.physicalId, 'UPDATE_COMPLETE');
  }

  /** Returns whether the resource was deleted or skipped. */
  async delete({ retain, express }: { retain: boolean; express: boolean }): Promise<boolean> {
    const { request, provisioned } = this;
    await request.account.clock.sleep(SCHEDULING_DELAY_MS);
    try {
      if (!retain) {
        recordStatus(request, provisioned.physicalId, 'DELETE_IN_PROGRESS');
        await this.remove(express);
      }
      recordStatus(request, provisioned.physicalId, retain ? 'DELETE_SKIPPED' : 'DELETE_COMPLETE');
      this.isDone = true;
    } catch (error) {
      recordStatus(request, provisioned.physicalId, 'DELETE_FAILED', formatFailureReason(error));
    }
    this.failed = !this.isDone;
    return this.isDone;
  }

  private async remove(express: boolean): Promise<void> {
    const { account, type, properties } = this.request;
    const protection = !this.provisioned.failure && findDeletionProtection(type, properties);
    if (protection) throw new ResourceFailure(`Deletion protection is enabled. Disable ${protection} first.`);
    const removal = this.provisioned.remove?.();
    await (express && !ALWAYS_AWAITED.test(type)
      ? Promise.race([removal, account.clock.sleep(EXPRESS_WAIT_MS)])
      : removal);
  }
}

/** The property paths at which services enable deletion protection. */
const DELETION_PROTECTION_PATHS = [
  'DeletionProtection',
  'DeletionProtection.Mode',
  'DeletionProtectionEnabled',
  'DeleteProtection',
  'DisableApiTermination',
  'Instances.TerminationProtected',
  'LoadBalancerAttributes[Key=deletion_protection.enabled].Value',
  'Replicas.DeletionProtectionEnabled',
];
const ENABLED_VALUE = /^(true|active|enabled|prevent-all-deletion)$/i;

/** Returns the path of the enabled deletion protection property, or `undefined`. */
export function findDeletionProtection(type: string, properties: Properties): string | undefined {
  if (!type.startsWith('AWS::')) return undefined;
  return DELETION_PROTECTION_PATHS.find((path) =>
    getPathValues(properties, path).some((value) => ENABLED_VALUE.test(value)),
  );
}
