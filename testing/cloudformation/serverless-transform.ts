// The parts of the SAM transform that affect the network or the janitor's permissions.
import { createHash } from 'node:crypto';
import { isIntrinsic } from './intrinsics.ts';
import type { Properties, ResourceDefinition, Template } from './template.ts';

export const SAM_TRANSFORM = 'AWS::Serverless-2016-10-31';

type Resources = Record<string, ResourceDefinition>;

interface FunctionProperties extends Properties {
  readonly Events?: Record<string, { Type: string; Properties?: Properties }>;
  readonly EventInvokeConfig?: Properties;
}

/** The event types that can create Lambda ENIs, each with the property that identifies the source. */
const NETWORK_SOURCES: Record<string, string> = {
  SelfManagedKafka: 'KafkaBootstrapServers',
  MSK: 'Stream',
  MQ: 'Broker',
  DocumentDB: 'Cluster',
};

const VPC_ACCESS = 'arn:aws:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole';

/** SAM moves these to other resources, so the function does not depend on what they reference. */
const NON_FUNCTION_PROPERTIES = [
  'AssumeRolePolicyDocument',
  'AutoPublishAlias',
  'CodeUri',
  'DeploymentPreference',
  'EventInvokeConfig',
  'Events',
  'FunctionUrlConfig',
  'InlineCode',
  'PermissionsBoundary',
  'Policies',
  'ProvisionedConcurrencyConfig',
  'VersionDescription',
];

const isMap = (value: unknown): value is Properties =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !isIntrinsic(value);

/** SAM merges maps, concatenates lists, and otherwise prefers the resource's value. */
function withGlobals(globals: unknown, local: unknown): unknown {
  if (Array.isArray(globals) && Array.isArray(local)) return [globals, local].flat();
  if (!isMap(globals) || !isMap(local)) return local ?? globals;
  return Object.fromEntries(
    Object.keys({ ...globals, ...local }).map((key) => [key, withGlobals(globals[key], local[key])]),
  );
}

/** Includes only literal policy documents, and the managed policy that SAM adds to a function in a VPC. */
function buildRoleProperties({ Policies, VpcConfig, PermissionsBoundary }: FunctionProperties): Properties {
  const documents = [Policies].flat().filter((policy) => isMap(policy) && 'Statement' in policy);
  return {
    Policies: documents.map((PolicyDocument) => ({ PolicyDocument })),
    ManagedPolicyArns: VpcConfig ? [VPC_ACCESS] : [],
    PermissionsBoundary,
  };
}

const omitKeys = (properties: Properties, keys: string[]): Properties =>
  Object.fromEntries(Object.entries(properties).filter(([key]) => !keys.includes(key)));

function expandFunction(id: string, resource: ResourceDefinition, properties: FunctionProperties): Resources {
  const { CodeUri, InlineCode, Events, EventInvokeConfig, AutoPublishAlias } = properties;
  const rest = omitKeys(properties, NON_FUNCTION_PROPERTIES);
  const Code = isMap(CodeUri) ? { S3Key: CodeUri.Key } : (CodeUri ?? { ZipFile: InlineCode });
  const Role = rest.Role ?? { 'Fn::GetAtt': [`${id}Role`, 'Arn'] };
  const expanded: Resources = {
    [id]: { ...resource, Type: 'AWS::Lambda::Function', Properties: { ...rest, Code, Role } },
  };
  const addResource = (
    suffix: string,
    Type: string,
    Properties: Properties,
    DeletionPolicy = resource.DeletionPolicy,
  ): void => {
    expanded[id + suffix] = { Type, Properties, DeletionPolicy, Condition: resource.Condition };
  };

  const FunctionName = { Ref: id };
  if (!rest.Role) addResource('Role', 'AWS::IAM::Role', buildRoleProperties(properties));
  if (EventInvokeConfig)
    addResource('EventInvokeConfig', 'AWS::Lambda::EventInvokeConfig', { ...EventInvokeConfig, FunctionName });
  if (AutoPublishAlias) {
    // New code publishes a new version. The old version is retained, with its VpcConfig.
    const published = JSON.stringify(
      rest.AutoPublishAliasAllProperties ? properties : [Code, rest.AutoPublishCodeSha256],
    );
    const digest = createHash('sha256').update(published).digest('hex').slice(0, 10);
    addResource(`Version${digest}`, 'AWS::Lambda::Version', { FunctionName }, 'Retain');
  }
  for (const [name, { Type, Properties: event = {} }] of Object.entries(Events ?? {})) {
    const source = NETWORK_SOURCES[Type];
    if (source)
      addResource(name, 'AWS::Lambda::EventSourceMapping', { ...event, EventSourceArn: event[source], FunctionName });
  }
  return expanded;
}

function expandResource(id: string, resource: ResourceDefinition, { Globals }: Template): Resources {
  const { Type } = resource;
  // In YAML, a key with nothing after it is null.
  const Properties = resource.Properties ?? {};
  if (Type === 'AWS::Serverless::Function') {
    const { IgnoreGlobals = [] } = resource;
    const globals = IgnoreGlobals === '*' ? {} : omitKeys(Globals?.Function ?? {}, [IgnoreGlobals].flat());
    return expandFunction(id, resource, withGlobals(globals, Properties) as FunctionProperties);
  }
  if (Type !== 'AWS::Serverless::Application') return { [id]: { ...resource, Properties } };
  const { Location: TemplateURL, ...rest } = Properties;
  return { [id]: { ...resource, Type: 'AWS::CloudFormation::Stack', Properties: { ...rest, TemplateURL } } };
}

export const getTransforms = ({ Transform = [] }: Template): string[] =>
  [Transform].flat().map((transform) => (typeof transform === 'string' ? transform : transform.Name));

export function expandServerless(template: Template): Template {
  const expanded = Object.entries(template.Resources ?? {}).map(([id, resource]) =>
    expandResource(id, resource, template),
  );
  return { ...template, Resources: Object.fromEntries(expanded.flatMap((resources) => Object.entries(resources))) };
}
