import { findReferencedNames } from '../../core/template/references.ts';
import { FUNCTION_TYPES } from '../../core/template/types.ts';
import { asJsonObject, getPath } from '../../core/template/values.ts';
import type { JsonObject } from '../../core/template/values.ts';
import type { Deployment } from './deployment.ts';
import { isJanitorResource } from './janitors.ts';
import { isCustomResource } from './resource.ts';
import type { Resource } from './resource.ts';
import { ALIAS_TYPE, PERMISSION_TYPE, SUBSCRIPTION_TYPE } from './sam.ts';

/** Excludes janitor resources, and the custom resources that a framework generates, which its user cannot change. */
export function findUserCustomResources(deployment: Deployment): Resource[] {
  const fromCdk = isFromCdk(deployment);
  return deployment.resources
    .filter((resource) => isCustomResource(resource) && !isJanitorResource(resource))
    .filter((resource) => !hasServerlessProvider(resource) && !(fromCdk && hasCdkLibraryProvider(resource)));
}

/** The Serverless Framework generates these for existing buckets, user pools and similar event sources. */
export const hasServerlessProvider = ({ properties }: Resource): boolean =>
  findReferencedNames(properties.ServiceToken).some((name) => name.includes('CustomDashresourceDash'));

/** Includes the function of a referenced alias or version. */
function findReferencedFunctions(deployment: Deployment, value: unknown): Resource[] {
  const qualified = deployment.findReferenced(value, ALIAS_TYPE, 'AWS::Lambda::Version');
  return deployment.findReferenced(
    [value, qualified.map(({ properties }) => properties.FunctionName)],
    ...FUNCTION_TYPES,
  );
}

const getEnvironmentVariables = ({ properties }: Resource): JsonObject =>
  asJsonObject(getPath(properties, 'Environment', 'Variables'));

/** Returns true for the framework function of a CDK `Provider`, which invokes the user's handler. */
export const isCdkProvider = (handler: Resource): boolean =>
  'USER_ON_EVENT_FUNCTION_ARN' in getEnvironmentVariables(handler);

/** A CDK `Provider` with an `isCompleteHandler` polls for a long time, and has its own timeout. */
export const hasWaiterStateMachine = (handler: Resource): boolean =>
  'WAITER_STATE_MACHINE_ARN' in getEnvironmentVariables(handler);

export interface Provider {
  /** The functions that receive the request and send the response. */
  readonly handlers: readonly Resource[];
  /** `handlers`, and the functions that a CDK `Provider` invokes. */
  readonly workers: readonly Resource[];
  /** If `ServiceToken` is an SNS topic: its subscriptions, and their Lambda permissions. */
  readonly delivery: readonly Resource[];
}

export function resolveProvider(deployment: Deployment, { properties: { ServiceToken } }: Resource): Provider {
  const topics = deployment.findReferenced(ServiceToken, 'AWS::SNS::Topic');
  const subscriptions = topics
    .flatMap(({ id }) => deployment.findReferrers(id, SUBSCRIPTION_TYPE))
    .filter(({ properties }) => findReferencedFunctions(deployment, properties.Endpoint).length > 0);
  const permissions = topics.flatMap(({ id }) => deployment.findReferrers(id, PERMISSION_TYPE));
  const handlers = findReferencedFunctions(deployment, [
    ServiceToken,
    topics.map(({ properties }) => properties.Subscription),
    subscriptions.map(({ properties }) => properties.Endpoint),
  ]);
  const called = handlers
    .map(getEnvironmentVariables)
    .map((variables) => [variables.USER_ON_EVENT_FUNCTION_ARN, variables.USER_IS_COMPLETE_FUNCTION_ARN]);
  return {
    handlers,
    workers: [...handlers, ...findReferencedFunctions(deployment, called)],
    delivery: [...subscriptions, ...permissions],
  };
}

/** The custom resource types that aws-cdk-lib generates, with handlers of its own. */
const LIBRARY_TYPES = new RegExp(
  `^Custom::(${[
    'AWS(CDK.*)?',
    'CDK.*',
    '.*AutoDelete.*',
    'CrossAccountZoneDelegation',
    'CrossRegion(Export|StringParameter).*',
    'DeleteExistingRecordSet',
    'DynamoDBReplica',
    'GluePartitionIndex',
    'LogRetention',
    'S3(BucketNotifications|ObjectCopy)',
    'Trigger',
    'VpcRestrictDefaultSG',
  ].join('|')})$`,
);

/** The handlers of `AwsCustomResource` and `DnsValidatedCertificate`, which accept any resource type. */
const LIBRARY_HANDLERS = /AWS679f53fac002430cb0da5b7982bd2287|CertificateRequestorFunction/;

export function getConstructPath({ definition }: Resource): string | undefined {
  const path = getPath(definition, 'Metadata', 'aws:cdk:path');
  return typeof path === 'string' ? path : undefined;
}

export const isFromCdk = ({ root }: Deployment): boolean => root.source.framework === 'cdk';

/** Returns true for an instance that `NatProvider.instanceV2` generated. */
export const isCdkNatInstance = ({ id }: Resource): boolean => /NatInstance[0-9A-F]{8}$/.test(id);

export function hasCdkLibraryProvider({ type, properties }: Resource): boolean {
  return (
    LIBRARY_TYPES.test(type) || findReferencedNames(properties.ServiceToken).some((name) => LIBRARY_HANDLERS.test(name))
  );
}
