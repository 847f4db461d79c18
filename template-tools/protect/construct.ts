// Adds to existing templates what `EniJanitor.protect` adds to a stack. The CLI and the Serverless plugin share it.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { App, CfnParameter, DefaultStackSynthesizer, Stack, Tags, aws_iam as iam } from 'aws-cdk-lib';
import { UNKNOWN_VPC } from '../../core/contract.ts';
import { findDependencies, getDependsOn } from '../../core/template/references.ts';
import { FUNCTION_TYPE, STACK_TYPE } from '../../core/template/types.ts';
import { asJsonObject, asList, collectNodes, getPath, isJsonObject, replaceNodes } from '../../core/template/values.ts';
import type { JsonObject } from '../../core/template/values.ts';
import { formatCount } from '../../core/util/text.ts';
import { EniJanitor } from '../../lib/index.ts';
import { EXPLICIT_JANITOR_ADVICE } from '../../lib/synthesis/janitor-factory.ts';
import { useHandlerCode } from '../../lib/templates/handler-code.ts';
import { addTemplateToStack } from './cdk-stack.ts';
import type { StackCopy } from './cdk-stack.ts';
import { readSettings } from './settings.ts';
import { CODE_BUCKET_PARAMETER, CODE_PREFIX_PARAMETER } from './template.ts';
import type { Request, Warning } from './template.ts';

/** Adds to `parent[key]` the entries that it lacks, creating it if necessary. */
function addMissing(parent: Record<string, unknown>, key: string, entries: unknown): void {
  const missing = Object.entries(asJsonObject(entries)).filter(
    ([name]) => !Object.hasOwn(asJsonObject(parent[key]), name),
  );
  if (missing.length > 0) parent[key] = { ...asJsonObject(parent[key]), ...Object.fromEntries(missing) };
}

/** Omits a dependency that a reference outside `Fn::If` already creates, which cfn-lint would report. */
function removeImpliedDependencies(dependencies: string[], resource: JsonObject): string[] {
  const certain = replaceNodes(resource, (node) => ('Fn::If' in node ? null : undefined));
  const implied = findDependencies(certain);
  return dependencies.filter((name) => !implied.includes(name));
}

/** Any resource may gain dependencies. A nested stack may also gain parameters, which pass references into it. */
function applyAdditions(original: JsonObject, synthesized: JsonObject): JsonObject {
  const resource = { ...original };
  if (synthesized.Type === STACK_TYPE && isJsonObject(original.Properties)) {
    const properties = { ...original.Properties };
    addMissing(properties, 'Parameters', getPath(synthesized, 'Properties', 'Parameters'));
    resource.Properties = properties;
  }
  const added = removeImpliedDependencies(getDependsOn(synthesized), resource);
  return added.length > 0 ? { ...resource, DependsOn: [...asList(original.DependsOn), ...added] } : resource;
}

const UNKNOWN_VPC_COMMENT = `${UNKNOWN_VPC} is intentional. The template has no VPC ID, so the handler looks it up in EC2.`;

/** Uses `Metadata`, because JSON has no comments. */
const explainUnknownVpc = (resource: JsonObject): JsonObject =>
  collectNodes(getPath(resource, 'Properties', 'VpcId')).includes(UNKNOWN_VPC)
    ? { ...resource, Metadata: { ...asJsonObject(resource.Metadata), Comment: UNKNOWN_VPC_COMMENT } }
    : resource;

function mergeAdditions({ template, logicalIds }: StackCopy, synthesized: JsonObject): void {
  for (const section of ['Parameters', 'Conditions', 'Outputs']) addMissing(template, section, synthesized[section]);
  for (const [name, resource] of Object.entries(asJsonObject(synthesized.Resources))) {
    const bare = Object.fromEntries(Object.entries(asJsonObject(resource)).filter(([key]) => key !== 'DependsOn'));
    const before = logicalIds.has(name) ? template.Resources[name] : explainUnknownVpc(bare);
    if (isJsonObject(before)) template.Resources[name] = applyAdditions(before, asJsonObject(resource));
  }
}

const LITERAL_NETWORK_ADVICE =
  'Declare SubnetIds and SecurityGroupIds under VpcConfig, and give them and any VpcId as literal IDs, parameters or !ImportValue.';

function listWarnings({ template, stack, logicalIds }: StackCopy): Warning[] {
  const constructs = stack.node.findAll().filter((construct) => Stack.of(construct) === stack);
  return constructs.flatMap(({ node }) =>
    node.metadata.flatMap(({ type, data }) => {
      const [, text] = /^EniJanitor: (.*) \[ack: .*\]$/.exec(String(data)) ?? [];
      if (type !== 'aws:cdk:warning' || !text) return [];
      const logicalId = node.scope === stack && logicalIds.has(node.id) ? node.id : undefined;
      return { template, logicalId, text: text.replace(EXPLICIT_JANITOR_ADVICE, LITERAL_NETWORK_ADVICE) };
    }),
  );
}

/** The construct warns on every uncovered resource, and names the full stack by its construct path. */
function mergeLimitWarnings(warnings: readonly Warning[], copies: readonly StackCopy[]): Warning[] {
  const byFullStack = Map.groupBy(warnings, ({ text }) => {
    const [, path] = /(\S+) is too near its limit of \d+ resources/.exec(text) ?? [];
    return copies.find(({ stack }) => stack.node.path === path);
  });
  return [...byFullStack].flatMap(([copy, group]) => {
    if (!copy) return group;
    const text =
      `no janitor covers ${formatCount(group.length, 'resource')}, because this template has up to ${copy.resourceCount} resources after any SAM transform, ` +
      'too near the limit of 500. Move resources to a nested stack, or set serviceToken to a shared provider, which adds fewer.';
    return { template: copy.template, text };
  });
}

/** Returns the handler's `Code` property. The CDK passes the parameters on to the nested stacks that use them. */
function addCodeParameters(stack: Stack, zipKey: string): unknown {
  const bucket = new CfnParameter(stack, CODE_BUCKET_PARAMETER, {
    description: `The S3 bucket that has ${zipKey}. It must be in the stack's Region.`,
  });
  const prefix = new CfnParameter(stack, CODE_PREFIX_PARAMETER, {
    description: `The key prefix of ${zipKey}, ending in a slash.`,
    default: '',
    allowedPattern: '(.*/)?',
  });
  return { S3Bucket: bucket.valueAsString, S3Key: `${prefix.valueAsString}${zipKey}` };
}

/** Mutates the templates of `request.tree`. */
export function protectTemplate(request: Request): Warning[] {
  const outdir = mkdtempSync(join(tmpdir(), 'eni-janitor-'));
  try {
    // The CDK's validator would reject the copy, which lacks the template's conditions and mappings.
    const app = new App({
      outdir,
      autoSynth: false,
      analyticsReporting: false,
      stackTraces: false,
      treeMetadata: false,
      builtinCloudFormationValidation: false,
    });
    const synthesizer = new DefaultStackSynthesizer({ generateBootstrapVersionRule: false });
    const stack = new Stack(app, 'Service', { synthesizer });
    const copies = addTemplateToStack(stack, request.tree);
    const { code, uploadedZipKey } = request;
    useHandlerCode(stack, uploadedZipKey ? addCodeParameters(stack, uploadedZipKey) : code);
    for (const [key, value] of Object.entries(request.tags ?? {})) Tags.of(stack).add(key, String(value));
    const { permissionsBoundary, ...props } = readSettings(request, stack);
    if (permissionsBoundary) iam.PermissionsBoundary.of(stack).apply(permissionsBoundary);
    EniJanitor.protect(stack, props);

    app.synth();
    const synthesized = copies.map(
      ({ stack: { templateFile } }) => JSON.parse(readFileSync(join(outdir, templateFile), 'utf8')) as JsonObject,
    );
    const hasHandler = copies.some(({ logicalIds }, index) =>
      Object.entries(asJsonObject(synthesized[index]?.Resources)).some(
        ([id, resource]) => !logicalIds.has(id) && getPath(resource, 'Type') === FUNCTION_TYPE,
      ),
    );
    for (const [index, copy] of copies.entries()) {
      const { Parameters, ...sections } = asJsonObject(synthesized[index]);
      // Only a handler uses the code parameters, and they are the only ones that the root template can gain.
      mergeAdditions(copy, index === 0 && !hasHandler ? sections : { ...sections, Parameters });
    }
    return mergeLimitWarnings(copies.flatMap(listWarnings), copies);
  } finally {
    rmSync(outdir, { recursive: true, force: true });
  }
}
