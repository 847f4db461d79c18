// Synthesizes dist/templates from the constructs, as readable YAML: short tags, and !Sub instead of long joins.
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { App } from 'aws-cdk-lib';
import { HANDLER_ZIP } from '../../lib/templates/base.ts';
import { NestedTemplate, RepositoryTemplate } from '../../lib/templates/nested.ts';
import { ProviderTemplate } from '../../lib/templates/provider.ts';
import { CODE_PLACEHOLDER, SafetyNetTemplate } from '../../lib/templates/safety-net.ts';
import manifest from '../../package.json' with { type: 'json' };
import { SAFETY_NET_DIRECTORY } from './handler.ts';
import { createZip } from './zip.ts';
import { formatYaml } from '../../template-tools/edit/yaml.ts';

const OUTPUT_DIRECTORY = 'dist/templates';

/** Replaces the placeholder with a YAML block scalar. */
const inlineSafetyNetCode = (text: string): string =>
  text.replace(new RegExp(`^( *)ZipFile: ${CODE_PLACEHOLDER}\\n`, 'm'), (_, indent: string) => {
    const code = readFileSync(`${SAFETY_NET_DIRECTORY}/index.js`, 'utf8');
    return `${indent}ZipFile: |\n${code.replace(/^(?=.)/gm, `${indent}  `)}`;
  });

export function buildTemplates(handlerDirectory: string): void {
  // The tests validate the output files. The validator would reject `Code`, which is a local path here.
  process.env.CDK_VALIDATION = 'false';
  const app = new App({ analyticsReporting: false, stackTraces: false, treeMetadata: false });
  new NestedTemplate(app, 'eni-janitor');
  new RepositoryTemplate(app, 'sar', manifest.version);
  new ProviderTemplate(app, 'provider');
  new SafetyNetTemplate(app, 'safety-net', manifest.version);

  mkdirSync(OUTPUT_DIRECTORY, { recursive: true });
  for (const { id, template } of app.synth().stacks)
    writeFileSync(`${OUTPUT_DIRECTORY}/${id}.yaml`, inlineSafetyNetCode(formatTemplate(template as object)));
  writeFileSync(`${OUTPUT_DIRECTORY}/${HANDLER_ZIP}`, createZip(handlerDirectory));
  copyFileSync('LICENSE', `${OUTPUT_DIRECTORY}/LICENSE`);
  copyFileSync('lib/templates/repository-readme.md', `${OUTPUT_DIRECTORY}/README.md`);
}

const SECTIONS = [
  'AWSTemplateFormatVersion',
  'Transform',
  'Description',
  'Metadata',
  'Parameters',
  'Conditions',
  'Resources',
  'Outputs',
];

type Json = Record<string, unknown>;

const isObject = (value: unknown): value is Json => typeof value === 'object' && value !== null;

function formatPlaceholder(part: unknown): string | undefined {
  if (!isObject(part)) return String(part);
  const name = part.Ref ?? part['Fn::GetAtt'];
  return typeof name === 'string' ? `\${${name}}` : undefined;
}

/** A reviver for `JSON.parse`, which visits the leaves first. */
function simplifyIntrinsics(_: string, value: unknown): unknown {
  if (!isObject(value)) return value;
  const { 'Fn::GetAtt': attribute, 'Fn::Join': join } = value;
  if (Array.isArray(attribute)) return { 'Fn::GetAtt': attribute.join('.') };
  const [delimiter, parts] = (join ?? []) as unknown[];
  if (delimiter !== '' || !Array.isArray(parts)) return value;
  const [other, ...more] = parts.filter((part) => formatPlaceholder(part) === undefined) as unknown[];
  if (more.length > 0) return value;
  const text = parts.map((part) => formatPlaceholder(part) ?? '${Chosen}').join('');
  return { 'Fn::Sub': other ? [text, { Chosen: other }] : text };
}

export function formatTemplate(synthesized: object): string {
  const template: Json = {
    AWSTemplateFormatVersion: '2010-09-09',
    ...(JSON.parse(JSON.stringify(synthesized), simplifyIntrinsics) as Json),
  };
  const sections = SECTIONS.filter((name) => name in template).map((name) => formatYaml({ [name]: template[name] }));
  // Adds a blank line between sections, and between the entries of a section.
  return sections.map((text) => text.replace(/(?<=\n.*)\n(?= {2}\w)/g, '\n\n')).join('\n');
}
