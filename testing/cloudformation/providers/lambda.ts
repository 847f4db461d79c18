import type { Account } from '../../account/account.ts';
import { SECOND, MINUTE } from '../../account/clock.ts';
import type { Code, FunctionSettings } from '../../account/functions.ts';
import { generateName, createUnsupportedResource, createReplacingProvider, ResourceFailure } from '../provider.ts';
import type { ResourceProvider, Provisioned, ResourceRequest } from '../provider.ts';
import type { Eni } from '../../account/model.ts';

const MAX_TIMEOUT_SECONDS = 900;

interface FunctionProperties extends Partial<FunctionSettings> {
  /** A string is a path relative to the template. */
  readonly Code?: string | { S3Key?: string; ZipFile?: string };
  readonly RecursiveLoop?: string;
  readonly ReservedConcurrentExecutions?: number | string;
}

function findFunctionCode({
  source,
  properties: { Code = {} },
}: ResourceRequest<FunctionProperties>): Code | undefined {
  if (typeof Code === 'string') return source.findCode(Code);
  if (Code.ZipFile !== undefined) return { source: Code.ZipFile };
  return Code.S3Key === undefined ? undefined : source.findCode(Code.S3Key);
}

async function deleteFunction(account: Account, name: string): Promise<void> {
  await account.clock.sleep(3 * SECOND);
  await waitForEniDeletion(account, account.functions.remove(name));
}

function putFunction(
  request: ResourceRequest<FunctionProperties>,
  defaultName: string,
): Provisioned<FunctionProperties> {
  const { account, properties } = request;
  const { FunctionName = defaultName, Handler, Role, Runtime, Environment, LoggingConfig, VpcConfig } = properties;
  const reserved = properties.ReservedConcurrentExecutions;
  const Timeout = Number(properties.Timeout ?? 3);
  if (Timeout > MAX_TIMEOUT_SECONDS) throw new ResourceFailure(`Timeout must be at most ${MAX_TIMEOUT_SECONDS}`);
  request.externalStubs?.stubRole(Role);

  const { FunctionArn } = account.functions.put({
    ...{ FunctionName, Handler, Role, Runtime, Environment, LoggingConfig, VpcConfig, Timeout },
    Description: properties.Description,
    MemorySize: properties.MemorySize,
    code: findFunctionCode(request),
    allowsLoops: properties.RecursiveLoop === 'Allow',
    reservedConcurrency: reserved === undefined ? undefined : Number(reserved),
    maxRetryAttempts: account.functions.find(FunctionName)?.maxRetryAttempts,
  });
  return {
    physicalId: FunctionName,
    attributes: { Arn: FunctionArn },
    update: (next) => putFunction(next, defaultName),
    remove: () => deleteFunction(account, FunctionName),
  };
}

async function createFunction(request: ResourceRequest<FunctionProperties>): Promise<Provisioned<FunctionProperties>> {
  const { clock, functions, assumptions } = request.account;
  const provisioned = putFunction(request, generateName(request));
  const fn = functions.get(provisioned.physicalId);
  if (fn.VpcConfig && assumptions.newFunctionListDelayMs > 0) {
    fn.listedAt = clock.now + assumptions.newFunctionListDelayMs;
    await clock.sleep(assumptions.newFunctionListDelayMs);
  }
  return provisioned;
}

const version = createReplacingProvider<{ FunctionName: string }>(['FunctionName'], (request) => {
  const { functions } = request.account;
  if (!functions.find(request.properties.FunctionName)) return createUnsupportedResource(request);
  const { FunctionArn, Version } = functions.publish(request.properties.FunctionName);
  return {
    physicalId: FunctionArn,
    attributes: { FunctionArn, Version },
    remove: () => functions.removeVersion(FunctionArn),
  };
});

const putInvokeConfig: ResourceProvider<{ FunctionName: string; MaximumRetryAttempts?: number }> = (request) => {
  const { FunctionName, MaximumRetryAttempts = 2 } = request.properties;
  const fn = request.account.functions.find(FunctionName);
  if (fn) fn.maxRetryAttempts = Number(MaximumRetryAttempts);
  return { physicalId: generateName(request) };
};

export const LAMBDA_PROVIDERS = {
  'AWS::Lambda::Function': createFunction,
  'AWS::Lambda::Version': version,
  'AWS::Lambda::EventInvokeConfig': putInvokeConfig,
};

const ENI_WAIT_TIMEOUT_MS = 45 * MINUTE;

/** With `waitsForEniDeletion`, waits until `unusedEnis` are deleted or the timeout expires. */
export async function waitForEniDeletion(
  { clock, hyperplane, network, assumptions }: Account,
  unusedEnis: Eni[],
): Promise<void> {
  if (!hyperplane.behavior.waitsForEniDeletion) return;
  const deadline = clock.now + ENI_WAIT_TIMEOUT_MS;
  const isAwaited = (eni: Eni): boolean => network.enis.has(eni.NetworkInterfaceId) || !assumptions.eniDeletionEndsWait;
  while (clock.now < deadline && unusedEnis.some(isAwaited)) await clock.sleep(5 * SECOND);
}
