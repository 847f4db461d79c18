// The relative paths that `aws cloudformation package` and the SAM CLI resolve from a template's directory.
import { isAbsolute } from 'node:path';
import { findReferencedNames } from '../../core/template/references.ts';
import { getPropertiesWithGlobals, isSamType } from '../../core/template/sam.ts';
import { FUNCTION_TYPE, SAM_FUNCTION_TYPE, STACK_TYPE } from '../../core/template/types.ts';
import { asJsonObject, asList, collectNodes, getPath, isIntrinsic, isJsonObject } from '../../core/template/values.ts';
import { METADATA_KEY } from '../source/source.ts';
import type { Path } from '../source/syntax-tree.ts';
import type { Template } from './template.ts';

const MAPPING_TEMPLATES = ['RequestMappingTemplateS3Location', 'ResponseMappingTemplateS3Location', 'CodeS3Location'];

/** For each type, the properties that may be a path. A dot separates nested keys, and `*` matches every key. */
const PATH_PROPERTIES = new Map([
  [FUNCTION_TYPE, ['Code']],
  [STACK_TYPE, ['TemplateURL']],
  ['AWS::ApiGateway::RestApi', ['BodyS3Location']],
  ['AWS::ApiGatewayV2::Api', ['BodyS3Location']],
  ['AWS::AppSync::FunctionConfiguration', MAPPING_TEMPLATES],
  ['AWS::AppSync::GraphQLSchema', ['DefinitionS3Location']],
  ['AWS::AppSync::Resolver', MAPPING_TEMPLATES],
  ['AWS::CloudFormation::ModuleVersion', ['ModulePackage']],
  ['AWS::CloudFormation::ResourceVersion', ['SchemaHandlerPackage']],
  ['AWS::CloudFormation::StackSet', ['TemplateURL']],
  ['AWS::CodeCommit::Repository', ['Code.S3']],
  ['AWS::ElasticBeanstalk::ApplicationVersion', ['SourceBundle']],
  ['AWS::Glue::Job', ['Command.ScriptLocation']],
  ['AWS::Lambda::LayerVersion', ['Content']],
  ['AWS::Lambda::MicrovmImage', ['CodeArtifact.Uri']],
  ['AWS::StepFunctions::StateMachine', ['DefinitionS3Location']],
]);

/** These apply to every SAM type and to `Globals`, so that a new SAM type needs no entry. */
const SAM_PATH_PROPERTIES = [
  'CodeUri',
  'ContentUri',
  'DefinitionUri',
  'SchemaUri',
  'Location',
  'Functions.*.CodeUri',
  'Resolvers.*.*.CodeUri',
];

/** The keys of a resource's `Metadata` that `sam build` reads. */
const BUILD_PATHS = ['DockerContext', 'ContextPath', 'ProjectRootDirectory', 'WorkingDirectory'];

const TEMPLATE_PATHS = [
  ...SAM_PATH_PROPERTIES.map((property) => `Globals.*.${property}`),
  'Metadata.AWS::ServerlessRepo::Application.LicenseUrl',
  'Metadata.AWS::ServerlessRepo::Application.ReadmeUrl',
  `Metadata.${METADATA_KEY}.protectedFrom`,
];

/** A computed template location is normally a URL, so it is not reported. */
const TEMPLATE_LOCATION_KEYS: unknown[] = ['TemplateURL', 'Location'];

/** Includes the definitions inside `Fn::ForEach`. */
const listDefinitions = (resources: unknown, path: Path): [Path, unknown][] =>
  Object.entries(asJsonObject(resources)).flatMap(([key, entry]): [Path, unknown][] =>
    Array.isArray(entry) ? listDefinitions(entry[2], [...path, key, 2]) : [[[...path, key], entry]],
  );

const isRelative = (path: string): boolean => !isAbsolute(path) && !/^([\w+-]+:|\{\{resolve:)/.test(path);

/** SAM packages the template's directory for a function that specifies no code. */
function hasImplicitCodeUri(definition: unknown, globals: unknown): boolean {
  const { CodeUri, InlineCode, ImageUri, PackageType } = getPropertiesWithGlobals(asJsonObject(definition), globals);
  return (
    getPath(definition, 'Type') === SAM_FUNCTION_TYPE && !CodeUri && !InlineCode && !ImageUri && PackageType !== 'Image'
  );
}

/** Converts a path from the source template's directory to one from the copy's. */
export type RebasePath = (path: string) => string;

/** Rebases the directories of a path of which `prefix` is the literal start. */
function rebasePrefix(prefix: string, rebasePath: RebasePath): string {
  const directory = prefix.slice(0, prefix.lastIndexOf('/') + 1);
  const rebased = rebasePath(directory || '.');
  return rebased === (directory || '.') ? prefix : `${rebased}/${prefix.slice(directory.length)}`;
}

/** Returns `undefined` for a computed value that has no literal start. */
function rebaseValue(value: unknown, rebasePath: RebasePath): unknown {
  if (typeof value === 'string') return isRelative(value) ? rebasePath(value) : value;
  if (!isIntrinsic(value)) return value;
  const { 'Fn::If': ifArguments, 'Fn::Sub': subArguments, 'Fn::Join': joinArguments } = asJsonObject(value);
  if (Array.isArray(ifArguments)) {
    const branches = ifArguments.slice(1).map((branch) => rebaseValue(branch, rebasePath));
    return branches.includes(undefined) ? undefined : { 'Fn::If': [ifArguments[0], ...branches] };
  }

  const [text, ...variables] = asList(subArguments);
  const [separator, items] = asList(joinArguments);
  const [firstItem, ...otherItems] = asList(items);
  const prefix = typeof text === 'string' ? text.split('${')[0] : firstItem;
  if (typeof prefix !== 'string' || prefix === '') return undefined;
  if (!isRelative(typeof separator === 'string' ? prefix + separator : prefix)) return value;
  const rebased = rebasePrefix(prefix, rebasePath);
  if (typeof text !== 'string') return { 'Fn::Join': [separator, [rebased, ...otherItems]] };
  const rebasedText = rebased + text.slice(prefix.length);
  return { 'Fn::Sub': Array.isArray(subArguments) ? [rebasedText, ...variables] : rebasedText };
}

/** The SAM CLI resolves parameters and mappings in a path. Any other computed value is known only to CloudFormation. */
function mayBeLocalPath(value: unknown, { Parameters }: Template): boolean {
  const defaultValue = getPath(Parameters, String(getPath(value, 'Ref')), 'Default');
  if (typeof defaultValue === 'string') return isRelative(defaultValue);
  return (
    collectNodes(value).some((node) => getPath(node, 'Fn::FindInMap')) ||
    findReferencedNames(value).some((name) => getPath(Parameters, name))
  );
}

/** Rebases the relative paths of `template` in place. Returns the locations of the computed paths that it cannot. */
export function rebaseLocalPaths(template: Template, rebasePath: RebasePath): Path[] {
  const unresolved: Path[] = [];
  const isMoved = rebasePath('.') !== '.';

  function rebaseProperty(parent: unknown, parentPath: Path, [pattern = '', ...rest]: string[]): void {
    for (const key of pattern === '*' ? Object.keys(asJsonObject(parent)) : [pattern]) {
      const [value, path] = [getPath(parent, key), [...parentPath, key]];
      if (value === undefined) continue;
      if (rest.length > 0) {
        rebaseProperty(value, path, rest);
        continue;
      }
      const rebased = rebaseValue(value, rebasePath);
      if (rebased !== undefined) Object.assign(asJsonObject(parent), { [key]: rebased });
      else if (isMoved && !TEMPLATE_LOCATION_KEYS.includes(key) && mayBeLocalPath(value, template))
        unresolved.push(path);
    }
  }

  for (const [path, definition] of listDefinitions(template.Resources, ['Resources'])) {
    const { Type, Properties } = asJsonObject(definition);
    if (isMoved && isJsonObject(Properties) && hasImplicitCodeUri(definition, template.Globals)) {
      Object.assign(Properties, { CodeUri: '.' });
    }
    const properties = isSamType(Type) ? SAM_PATH_PROPERTIES : (PATH_PROPERTIES.get(String(Type)) ?? []);
    for (const property of properties) rebaseProperty(definition, path, ['Properties', ...property.split('.')]);
    for (const key of BUILD_PATHS) rebaseProperty(definition, path, ['Metadata', key]);
  }
  for (const property of TEMPLATE_PATHS) rebaseProperty(template, [], property.split('.'));
  for (const node of collectNodes(template)) {
    if (getPath(node, 'Name') === 'AWS::Include') rebaseProperty(node, [], ['Parameters', 'Location']);
  }
  return unresolved;
}
