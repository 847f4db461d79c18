// Lists the templates of a cloud assembly (a cdk.out directory).
import { join } from 'node:path';
import { asJsonObject, asList, getPath } from '../../core/template/values.ts';
import type { JsonObject } from '../../core/template/values.ts';
import { InvalidFileError } from './errors.ts';
import { readText } from './text.ts';

export interface SynthesizedStack {
  readonly path: string;
  readonly stackName: string;
  /** The paths of its nested templates, by the asset hash in their `TemplateURL`. */
  readonly nestedByHash: ReadonlyMap<string, string>;
}

async function readManifest(file: string): Promise<JsonObject> {
  const { text } = await readText(file);
  try {
    return asJsonObject(JSON.parse(text));
  } catch (error) {
    throw new InvalidFileError(`${file} is not valid JSON; run cdk synth again.`, { cause: error });
  }
}

async function findNestedTemplates(directory: string, artifact: unknown): Promise<[string, string][]> {
  if (getPath(artifact, 'type') !== 'cdk:asset-manifest') return [];
  const { files } = await readManifest(join(directory, String(getPath(artifact, 'properties', 'file'))));
  return Object.entries(asJsonObject(files))
    .map(([hash, asset]): [string, string] => [hash, join(directory, String(getPath(asset, 'source', 'path')))])
    .filter(([, path]) => path.endsWith('.nested.template.json'));
}

/** Uses the manifest, because the directory also has stale templates of renamed and removed stacks. */
export async function readAssemblyStacks(directory: string): Promise<SynthesizedStack[]> {
  const artifacts = asJsonObject((await readManifest(join(directory, 'manifest.json'))).artifacts);
  const stacks: SynthesizedStack[] = [];
  for (const [id, artifact] of Object.entries(artifacts)) {
    const type = getPath(artifact, 'type');
    const getArtifactPath = (property: string): string =>
      join(directory, String(getPath(artifact, 'properties', property)));
    if (type === 'cdk:cloud-assembly' && getArtifactPath('directoryName').length > join(directory).length) {
      stacks.push(...(await readAssemblyStacks(getArtifactPath('directoryName'))));
    } else if (type === 'aws:cloudformation:stack') {
      const dependencies = asList(getPath(artifact, 'dependencies')).map(
        (dependencyId) => artifacts[String(dependencyId)],
      );
      const nested = await Promise.all(dependencies.map((dependency) => findNestedTemplates(directory, dependency)));
      const stackName = getPath(artifact, 'properties', 'stackName');
      stacks.push({
        path: getArtifactPath('templateFile'),
        stackName: typeof stackName === 'string' ? stackName : id,
        nestedByHash: new Map(nested.flat()),
      });
    }
  }
  return stacks;
}
