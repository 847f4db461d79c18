// Validates the public options, because a test with a misspelled option would pass without testing it.
import { inspect } from 'node:util';
import { findUnknownKeyError } from '../core/util/validation.ts';
import { getTemplate } from './cloudformation/parse.ts';
import type { Outsider, SafetyNetOptions, SimulateDeletionOptions } from './options.ts';
import type { StackSource } from './sources/stacks.ts';

type OptionRule = readonly [expected: string, test: (value: unknown) => boolean];

const isObject = (value: unknown): value is object =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const DURATION: OptionRule = ['a Duration', (value) => isObject(value) && 'toMilliseconds' in value];
const BOOLEAN: OptionRule = ['true or false', (value) => typeof value === 'boolean'];
const NAME: OptionRule = ['a logical ID', (value) => typeof value === 'string' && value !== ''];

const OPTIONS: Record<keyof SimulateDeletionOptions, OptionRule> = {
  releaseAfter: DURATION,
  reapAfter: DURATION,
  functionWait: BOOLEAN,
  express: BOOLEAN,
  parameters: ['an object', isObject],
  outsiders: ['a list of objects', (value) => Array.isArray(value) && value.every(isObject)],
  failCreate: NAME,
  safetyNet: ['true, false or an object', (value) => typeof value === 'boolean' || isObject(value)],
};

const SAFETY_NET: Record<keyof SafetyNetOptions, OptionRule> = {
  dryRun: BOOLEAN,
  retryStacks: ['a pattern of names', (value) => typeof value === 'string'],
};

const EXTERNAL_RESOURCE: Record<keyof Outsider, OptionRule> = {
  type: ["'function' or 'instance'", (value) => value === 'function' || value === 'instance'],
  subnet: NAME,
  securityGroup: NAME,
};

function validateKeys(input: object, validKeys: string[], noun: string, prefix?: string): void {
  const problem = findUnknownKeyError(input, validKeys, noun, prefix);
  if (problem) throw new Error(`In the simulation's options, ${problem}`);
}

function validateMembers(input: object, rules: Record<string, OptionRule>, prefix = ''): void {
  validateKeys(input, Object.keys(rules), 'option', prefix);
  for (const [name, [expected, isValid]] of Object.entries(rules)) {
    const value: unknown = Reflect.get(input, name);
    if (value !== undefined && !isValid(value)) {
      throw new Error(`The option ${prefix}${name} must be ${expected}, not ${inspect(value)}.`);
    }
  }
}

/** Rejects an undeclared parameter, because the intended one would silently use its default. */
export function validateParameters({ parameters = {} }: SimulateDeletionOptions, stacks: StackSource[]): void {
  const declared = new Set(stacks.flatMap(({ template }) => Object.keys(getTemplate(template).Parameters ?? {})));
  const [first] = Object.keys(parameters);
  if (first && declared.size === 0) throw new Error(`The parameter ${first} is set, but no template declares any.`);
  validateKeys(parameters, [...declared], 'parameter');
}

export function validateOptions(options: SimulateDeletionOptions): void {
  if (!isObject(options)) throw new Error(`The options must be an object, not ${inspect(options)}.`);
  validateMembers(options, OPTIONS);
  if (isObject(options.safetyNet)) validateMembers(options.safetyNet, SAFETY_NET, 'safetyNet.');
  for (const externalResource of options.outsiders ?? []) {
    validateMembers({ ...externalResource, type: externalResource.type ?? null }, EXTERNAL_RESOURCE, 'outsiders.');
  }
}
