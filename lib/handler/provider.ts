import { CfnResource, Stack, Tokenization } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { SERVICE_TIMEOUT_SECONDS } from '../../core/contract.ts';
import { getResources, getRootStack } from '../analysis/tree.ts';
import { Handler } from './function.ts';
import { isReference } from '../analysis/references.ts';

/** The function that handles a janitor's and its guards' requests. */
export interface Provider {
  readonly serviceToken: string;
  /** Both are undefined if another root stack defines them. The policy must exist until the handler's last response. */
  readonly handler?: Handler;
  readonly policy?: Construct;
}

/** Returns the resources that must exist for the provider to handle a request. */
export const getProviderResources = ({ handler, policy }: Provider): CfnResource[] =>
  handler && policy ? [handler.resource, ...getResources(policy)] : [];

export function addCustomResource(
  scope: Construct,
  id: string,
  type: string,
  provider: Provider,
  properties: object,
): CfnResource {
  const resource = new CfnResource(scope, id, {
    type,
    properties: { ServiceToken: provider.serviceToken, ServiceTimeout: SERVICE_TIMEOUT_SECONDS, ...properties },
  });
  if (provider.policy) resource.node.addDependency(provider.policy);
  return resource;
}

/** The policy name for a handler that has a single janitor policy. */
export const PROVIDER_POLICY = 'Janitor';

/** Formats ALLOWED_VARIABLE. The comma keeps it from being empty, and so from being dropped. */
export const formatAllowedOptIns = (alsoRemove: string, wholeVpc: string): string => `${alsoRemove},${wholeVpc}`;

/** A provider in the same root stack is deleted with the janitor, which must therefore depend on its policy. */
export function resolveSharedProvider(scope: Construct, serviceToken: string): Provider {
  const token = Tokenization.reverse(serviceToken, { failConcat: false });
  const handler = isReference(token) ? Handler.findByResource(token.target) : undefined;
  const isInSameRootStack = handler && getRootStack(Stack.of(handler)) === getRootStack(Stack.of(scope));
  return { serviceToken, ...(isInSameRootStack && { handler, policy: handler.findPolicy(PROVIDER_POLICY) }) };
}
