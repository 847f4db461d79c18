// Converts a `Deployable` into a list of stacks to deploy.
import { existsSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { cx_api, Stack, Stage } from 'aws-cdk-lib';
import { getTemplate } from '../cloudformation/parse.ts';
import type { TemplateSource } from '../cloudformation/template.ts';
import { loadTemplateFile } from './template-file.ts';

type StackArtifact = cx_api.CloudFormationStackArtifact;

export interface StackSource {
  readonly name: string;
  readonly account?: string;
  readonly region?: string;
  readonly template: TemplateSource;
  readonly parameters: Record<string, string>;
  readonly terminationProtection?: boolean;
  /** False for a stack that is included only as a dependency of another. */
  readonly isSelected: boolean;
}

const omitUnknown = (part: string): string | undefined => (part.startsWith('unknown-') ? undefined : part);

function withDependencies(artifacts: StackArtifact[], ordered = new Set<StackArtifact>()): StackArtifact[] {
  for (const artifact of artifacts.filter((candidate) => !ordered.has(candidate))) {
    const dependencies = artifact.dependencies.filter(
      (dependency): dependency is StackArtifact => 'stackName' in dependency,
    );
    withDependencies(dependencies, ordered);
    ordered.add(artifact);
  }
  return [...ordered];
}

function fromArtifacts(selected: StackArtifact[]): StackSource[] {
  return withDependencies(selected).map((artifact) => ({
    name: artifact.stackName,
    account: omitUnknown(artifact.environment.account),
    region: omitUnknown(artifact.environment.region),
    template: loadTemplateFile(artifact.templateFullPath),
    parameters: artifact.parameters,
    terminationProtection: artifact.terminationProtection,
    isSelected: selected.includes(artifact),
  }));
}

function fromPath(path: string): StackSource[] {
  if (!existsSync(path)) throw new Error(`There is no file or directory ${path}.`);
  if (statSync(path).isDirectory()) {
    if (!existsSync(join(path, 'manifest.json'))) {
      throw new Error(`${path} is not the CDK's output, as it has no manifest.json. Pass cdk.out, or a template file.`);
    }
    return fromArtifacts(new cx_api.CloudAssembly(path, { skipVersionCheck: true }).stacksRecursively);
  }
  const template = loadTemplateFile(path);
  if (Object.keys(getTemplate(template).Resources ?? {}).length === 0) {
    throw new Error(`${path} is not a CloudFormation template: it has no Resources.`);
  }
  const name = /[A-Za-z][A-Za-z0-9-]*/.exec(basename(path))?.[0] ?? 'Stack';
  return [{ name, template, parameters: {}, isSelected: true }];
}

/** Returns the stacks in deployment order. */
export function loadStacks(target: Stack | Stage | string): StackSource[] {
  if (typeof target === 'string') return fromPath(target);
  if (Stage.isStage(target)) return fromArtifacts(target.synth().stacksRecursively);
  if (!Stack.isStack(target))
    throw new Error('Pass a Stack, an App, a Stage, or the path of cdk.out or of a template.');
  if (target.nested) throw new Error('A nested stack is deleted with its parent: pass that.');
  return fromArtifacts([(Stage.of(target) as Stage).synth().getStackArtifact(target.artifactId)]);
}
