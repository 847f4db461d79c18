import { UnsupportedFeatureError } from '../account/errors.ts';
import { PLACEHOLDER } from './external-stubs.ts';
import type { Properties, Template } from './template.ts';

/** The values that a template's intrinsic functions can reference. */
export interface TemplateValues {
  readonly template: Template;
  resolveRef(name: string): unknown;
  resolveAttribute(logicalId: string, name: string): unknown;
  importValue(name: string): string;
  resolveStackOutput(stackName: string, outputName: string): string;
}

const SUB_VARIABLE = /\$\{([^!}][^}]*)\}/g;

const isObject = (value: unknown): value is Properties => typeof value === 'object' && value !== null;

function parseIntrinsic(value: Properties): [name?: string, argument?: unknown] {
  const [first, ...others] = Object.entries(value);
  return first && others.length === 0 && /^(Ref$|Fn::)/.test(first[0]) ? first : [];
}

export const isIntrinsic = (value: object): boolean => parseIntrinsic(value as Properties).length > 0;

function getAtt(path: string | string[], values: TemplateValues): unknown {
  const [logicalId = '', ...name] = [path].flat().join('.').split('.');
  return values.resolveAttribute(logicalId, name.join('.'));
}

function parseSubArgument(argument: unknown): { text: string; variables: Properties } {
  const [text, variables = {}] = [argument].flat() as [string, Properties?];
  return { text, variables };
}

function substitute(argument: unknown, values: TemplateValues): string {
  const { text, variables } = parseSubArgument(argument);
  const resolveVariable = (name: string): unknown =>
    variables[name] ?? (name.includes('.') ? getAtt(name, values) : values.resolveRef(name));
  return text.replace(SUB_VARIABLE, (_, name: string) => String(resolveVariable(name))).replaceAll('${!', '${');
}

/** A placeholder represents a list of any length, so every index is valid. */
function select([index, items]: [number, string | string[]]): unknown {
  const list = [items].flat();
  return list[index] ?? `${list[0]}-${index}`;
}

function findInMap(
  [map, first, second, options]: [string, string, string, Properties?],
  values: TemplateValues,
): unknown {
  const value = values.template.Mappings?.[map]?.[first]?.[second] ?? options?.DefaultValue;
  if (value !== undefined) return value;
  const path = [map, first, second].join('::');
  const advice = path.includes(PLACEHOLDER) ? '. If that is a parameter, give it a value in `parameters`.' : '';
  throw new Error(`Template error: Unable to get mapping for ${path}${advice}`);
}

/** Each takes its argument already resolved. */
const FUNCTIONS: Record<string, (argument: never, values: TemplateValues) => unknown> = {
  Ref: (name: string, values) => values.resolveRef(name),
  'Fn::GetAtt': getAtt,
  'Fn::Sub': substitute,
  'Fn::Select': select,
  'Fn::FindInMap': findInMap,
  'Fn::ImportValue': (name: string, values) => values.importValue(name),
  'Fn::GetStackOutput': (from: { StackName: string; OutputName: string }, values) =>
    values.resolveStackOutput(from.StackName, from.OutputName),
  'Fn::Join': ([delimiter, parts]: [string, string | string[]]) => [parts].flat().join(delimiter),
  'Fn::Split': ([delimiter, text]: [string, string]) => text.split(delimiter),
  'Fn::GetAZs': (_region, values) => ['a', 'b', 'c'].map((zone) => String(values.resolveRef('AWS::Region')) + zone),
  // Addresses are not simulated, so two blocks only need to differ when the real ones would.
  'Fn::Cidr': ([block, count, bits]: [string, number, number]) =>
    Array.from({ length: count }, (_, index) => `${block}#${index}/${bits}`),
  'Fn::Base64': (text: string) => Buffer.from(text).toString('base64'),
  'Fn::Length': (items: unknown[]) => items.length,
  'Fn::ToJsonString': (value) => JSON.stringify(value),
  'Fn::Equals': ([left, right]: unknown[]) => String(left) === String(right),
};

/** `condition` is a condition's name or its expression. */
export function evaluateCondition(condition: unknown, values: TemplateValues): boolean {
  if (typeof condition === 'string') {
    const named = values.template.Conditions?.[condition];
    if (named === undefined) throw new Error(`Template format error: Unresolved condition ${condition}`);
    return evaluateCondition(named, values);
  }
  if (!isObject(condition)) return condition === true;
  const operands = Object.values(condition).flat();
  if ('Fn::Not' in condition) return !evaluateCondition(operands[0], values);
  if ('Fn::Or' in condition) return operands.some((operand) => evaluateCondition(operand, values));
  if ('Fn::And' in condition || 'Condition' in condition)
    return operands.every((operand) => evaluateCondition(operand, values));
  return resolve(condition, values) === true;
}

function selectBranch(argument: unknown, values: TemplateValues): unknown {
  const [condition, ifTrue, ifFalse] = argument as unknown[];
  return evaluateCondition(condition, values) ? ifTrue : ifFalse;
}

/** `AWS::NoValue` resolves to `undefined`, and is omitted from lists and maps. */
export function resolve(value: unknown, values: TemplateValues): unknown {
  if (Array.isArray(value)) return value.map((item) => resolve(item, values)).filter((item) => item !== undefined);
  if (!isObject(value)) return value;
  const [name, argument] = parseIntrinsic(value);
  if (name === undefined) {
    const members = Object.entries(value).map(([key, member]) => [key, resolve(member, values)]);
    return Object.fromEntries(members.filter(([, member]) => member !== undefined));
  }
  if (name === 'Fn::If') return resolve(selectBranch(argument, values), values);
  const apply = FUNCTIONS[name];
  if (!apply) throw new UnsupportedFeatureError(name);
  return apply(resolve(argument, values) as never, values);
}

/** Returns the names that `value` references, following only the selected branch of each `Fn::If`. */
export function collectReferences(value: unknown, values: TemplateValues): string[] {
  if (!isObject(value)) return [];
  const [name, argument] = parseIntrinsic(value);
  if (name === 'Fn::If') return collectReferences(selectBranch(argument, values), values);
  if (name === 'Ref' || name === 'Fn::GetAtt') return String([argument].flat()[0]).split('.', 1);
  if (name !== 'Fn::Sub') return Object.values(value).flatMap((member) => collectReferences(member, values));
  const { text, variables } = parseSubArgument(argument);
  const used = [...text.matchAll(SUB_VARIABLE)].flatMap(([, path = '']) => path.split('.', 1));
  return [
    ...used.filter((variable) => !(variable in variables)),
    ...collectReferences(Object.values(variables), values),
  ];
}
