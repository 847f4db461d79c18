// The simulator's template parser. It shares no code with the handler's, so that it can reveal a bug there.
import {
  CORE_SCHEMA,
  defineMappingTag,
  defineScalarTag,
  defineSequenceTag,
  loadAll,
  mapTag,
  mergeTag,
  seqTag,
} from 'js-yaml';
import type { TagDefinition } from 'js-yaml';
import { UnsupportedFeatureError } from '../account/errors.ts';
import { expandLoops, LANGUAGE_EXTENSIONS } from './for-each.ts';
import { expandServerless, getTransforms } from './serverless-transform.ts';
import type { Template, TemplateSource } from './template.ts';
import { findUnknownMacros } from './unsupported-types.ts';

/** Limits after expanding aliases and loops. They are far above what fits in CloudFormation's limit of 1 MB. */
const MAX_VALUES = 1_000_000;
const MAX_CHARACTERS = 10_000_000;

const ATTRIBUTES =
  'Type Properties Metadata Condition DependsOn DeletionPolicy UpdateReplacePolicy UpdatePolicy CreationPolicy Version Description'.split(
    ' ',
  );

const FUNCTIONS =
  'And Base64 Cidr Equals FindInMap GetAtt GetAZs GetStackOutput If ImportValue Join Length Not Or Select Split Sub ToJsonString Transform';
/** Functions that are valid only in a template's `Rules`. */
const RULE_FUNCTIONS = 'Contains EachMemberEquals EachMemberIn RefAll ValueOf ValueOfAll';

function defineShortForm(name: string, key: string): TagDefinition[] {
  const toLongForm = (argument: unknown): Record<string, unknown> => ({ [key]: argument });
  const identify = (): boolean => false;
  return [
    defineScalarTag(`!${name}`, { identify, resolve: toLongForm }),
    defineSequenceTag(`!${name}`, { ...seqTag, identify, finalize: toLongForm }),
    defineMappingTag(`!${name}`, { ...mapTag, identify, finalize: toLongForm }),
  ];
}

const SCHEMA = CORE_SCHEMA.withTags(
  mergeTag,
  ...['Ref', 'Condition'].map((name) => defineShortForm(name, name)),
  ...`${FUNCTIONS} ${RULE_FUNCTIONS}`.split(' ').map((name) => defineShortForm(name, `Fn::${name}`)),
);

/** Returns the function that counts one value, and throws once a limit is passed. */
function createSizeLimit(filename: string): (value: unknown) => void {
  let [values, characters] = [0, 0];
  return (value) => {
    values += 1;
    if (typeof value === 'string') characters += value.length;
    if (values <= MAX_VALUES && characters <= MAX_CHARACTERS) return;
    throw new Error(
      `${filename} is over the limit of ${MAX_VALUES} values or ${MAX_CHARACTERS} characters, after expanding its aliases and loops.`,
    );
  };
}

/** Iterative, because an alias may contain itself. */
function assertAliasesWithinLimit(data: unknown, filename: string): void {
  const countValue = createSizeLimit(filename);
  const waiting = [data];
  for (const value of waiting) {
    if (typeof value !== 'object' || value === null) continue;
    for (const member of Object.values(value)) {
      countValue(member);
      waiting.push(member);
    }
  }
}

function checkResources(template: Template, filename: string): void {
  const hasMacros = findUnknownMacros(template).length > 0;
  for (const [logicalId, definition] of Object.entries(template.Resources ?? {})) {
    if (logicalId.startsWith('Fn::ForEach'))
      throw new Error(`${logicalId} needs the transform ${LANGUAGE_EXTENSIONS}.`);
    if (logicalId.startsWith('Fn::')) throw new UnsupportedFeatureError(logicalId);
    if (typeof definition?.Type !== 'string') throw new Error(`${filename}: the resource ${logicalId} has no Type.`);
    // A transform may define additional resource attributes.
    if (hasMacros || definition.Type.startsWith('AWS::Serverless::')) continue;
    const unknown = Object.keys(definition).find((key) => !ATTRIBUTES.includes(key) && !key.startsWith('Fn::'));
    if (unknown) throw new Error(`${filename}: the resource ${logicalId} has the unknown attribute ${unknown}.`);
  }
}

/** Reads JSON or YAML, and applies the transforms for loops and for SAM. `filename` is for error messages. */
export function parseTemplate(text: string, filename = 'The text'): Template {
  // With `json`, the last of two equal keys wins, as it does in CloudFormation.
  const [written, ...otherDocuments] = loadAll(text, { schema: SCHEMA, json: true, filename });
  if (typeof written !== 'object' || written === null || Array.isArray(written) || otherDocuments.length > 0) {
    throw new Error(`${filename} is not a CloudFormation template.`);
  }
  assertAliasesWithinLimit(written, filename);
  const hasLoops = getTransforms(written).includes(LANGUAGE_EXTENSIONS);
  const template = (hasLoops ? expandLoops(written, createSizeLimit(filename)) : written) as Template;
  checkResources(template, filename);
  return expandServerless(template);
}

const parsed = new WeakMap<TemplateSource, Template>();

/** Returns the parsed template, which is memoized for each `source`. */
export function getTemplate(source: TemplateSource): Template {
  return parsed.getOrInsertComputed(source, () => parseTemplate(source.text, source.file));
}
