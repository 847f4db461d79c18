import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { getTemplate } from '../cloudformation/parse.ts';
import type { Nesting, TemplateSource } from '../cloudformation/template.ts';
import { getShippedTemplatePath } from '../runtime/package-files.ts';

/** Template locations for which the installed package's copy is substituted. */
const SHIPPED: [location: RegExp, file: string][] = [
  [/(^|\/)eni-janitor\.yaml$/, 'eni-janitor.yaml'],
  [/eni-janitor\/(.*\/)?sar\.yaml$|:applications\/eni-janitor$/, 'sar.yaml'],
  [/eni-janitor\/(.*\/)?provider\.yaml$/, 'provider.yaml'],
];

/** `package` names a nested template by its MD5, or by its SHA-256 on a machine that forbids MD5. */
const PACKAGED = /\/([0-9a-f]{32}|[0-9a-f]{64})\.template$/;
/** Parameters that distinguish `eni-janitor.yaml` from other templates. */
const JANITOR_PARAMETERS = ['OnBlocked', 'Patience', 'WholeVpc', 'AlsoRemove'];

/** A packaged nested template is named by a hash, so the janitor is recognized by its logical ID and parameters. */
function isPackagedJanitor(location: string, { logicalId, parameters }: Nesting): boolean {
  const isMarked = /janitor/i.test(logicalId) || parameters.some((name) => JANITOR_PARAMETERS.includes(name));
  if (!PACKAGED.test(location) || !isMarked || !parameters.includes('VpcId')) return false;
  const { Parameters = {} } = getTemplate(loadTemplateFile(getShippedTemplatePath('eni-janitor.yaml')));
  return parameters.every((name) => name in Parameters);
}

function findShippedTemplate(location: string, nesting: Nesting): string | undefined {
  const [, named] = SHIPPED.find(([pattern]) => pattern.test(location)) ?? [];
  const name = named ?? (isPackagedJanitor(location, nesting) ? 'eni-janitor.yaml' : undefined);
  return name && getShippedTemplatePath(name);
}

/** Decodes as UTF-8, without a byte order mark. UTF-16 and binary files contain NUL characters. */
function readText(file: string): string {
  const text = new TextDecoder().decode(readFileSync(file));
  if (text.includes('\0')) throw new Error(`${file} is not UTF-8 text (if it is UTF-16, save it as UTF-8).`);
  return text;
}

/**
 * Loads a template file. An S3 location in it resolves to a CDK asset, to a relative path as for `aws cloudformation
 * package`, or to a file of that name in the same directory, where the Serverless Framework writes its zips.
 */
export function loadTemplateFile(
  file: string,
  assets = readAssetPaths(dirname(file)),
  parents: string[] = [],
): TemplateSource {
  if (parents.includes(resolve(file))) throw new Error(`${file} is nested in itself.`);
  const findFile = (location: string, ...candidates: string[]): string | undefined =>
    [...assets].find(([key]) => location.endsWith(key))?.[1] ??
    [resolve(dirname(file), location), ...candidates].find(existsSync);
  const getSiblingPath = (location: string): string => join(dirname(file), basename(location));
  return {
    file,
    text: readText(file),
    findNested(location, nesting) {
      const downloaded = PACKAGED.test(location) ? [getSiblingPath(location)] : [];
      const path = findFile(location, ...downloaded) ?? findShippedTemplate(location, nesting);
      return path === undefined ? undefined : loadTemplateFile(path, assets, [...parents, resolve(file)]);
    },
    findCode(location) {
      const path = findFile(location, getSiblingPath(location));
      return path === undefined ? undefined : { path };
    },
  };
}

interface AssetManifest {
  readonly files?: Record<string, { source: { path?: string }; destinations: Record<string, { objectKey: string }> }>;
}

/** Returns the path of each file asset in a CDK output directory, by its S3 object key. */
export function readAssetPaths(directory: string): Map<string, string> {
  const assets = new Map<string, string>();
  for (const name of readdirSync(directory).filter((file) => file.endsWith('.assets.json'))) {
    const { files = {} } = JSON.parse(readFileSync(join(directory, name), 'utf8')) as AssetManifest;
    for (const { source, destinations } of Object.values(files)) {
      for (const { objectKey } of Object.values(destinations)) {
        if (source.path) assets.set(objectKey, resolve(directory, source.path));
      }
    }
  }
  return assets;
}
