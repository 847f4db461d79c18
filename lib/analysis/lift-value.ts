// Rewrites a nested template's value for the template of an ancestor stack.
import { CfnElement, CfnParameter } from 'aws-cdk-lib';
import type { Stack } from 'aws-cdk-lib';
import { asJsonObject, asList, getPath, collectNodes, replaceNodes } from '../../core/template/values.ts';
import { isWithin } from './tree.ts';
import type { ResourceResolver } from './resource-resolver.ts';
import { isOptional, isReference } from './references.ts';

const INFALLIBLE_FUNCTIONS = ['Fn::Join', 'Fn::Split'];
/** The intrinsic functions that have the same result in every template. */
const PORTABLE_FUNCTIONS = [...INFALLIBLE_FUNCTIONS, 'Fn::ImportValue', 'Fn::Select'];

/** Whether `value` uses only `functions`, and refers to nothing in the stacks that are nested in `stack`. */
export function isValidInStack(stack: Stack, value: unknown, functions = PORTABLE_FUNCTIONS): boolean {
  return collectNodes(value).every((node) => {
    if (!isReference(node)) return Object.keys(asJsonObject(node)).every((key) => functions.includes(key));
    const { target } = node;
    return CfnElement.isCfnElement(target) && (target.stack === stack || !isWithin(target.stack, stack));
  });
}

/** Converts a parameter's text as CloudFormation does for a list type, which trims each item. */
function parseListParameter(text: unknown): unknown {
  if (typeof text === 'string') return text.split(',').map((item) => item.trim());
  const [delimiter, items] = asList(getPath(text, 'Fn::Join'));
  if (delimiter === ',' && !Array.isArray(items)) return items;
  return { 'Fn::Split': [',', { 'Fn::Join': ['', { 'Fn::Split': [' ', text] }] }] };
}

/** Returns `undefined` if the parent's template does not determine the parameter's value. */
function findParameterValue(resolver: ResourceResolver, parameter: CfnParameter): unknown {
  const value: unknown = resolver.findPassedValue(parameter, 'Ref') ?? parameter.default;
  // AWS::NoValue selects the default, which is not modeled under a condition.
  if (isOptional(value) || parameter.type.startsWith('AWS::SSM::')) return undefined;
  return /^(CommaDelimitedList|List<)/.test(parameter.type) ? parseListParameter(value) : value;
}

interface Lift {
  readonly source: Stack;
  readonly target: Stack;
  /** A condition below `target` guards the value, so a function that can fail must not be evaluated in `target`. */
  readonly isConditional: boolean;
}

/** Replaces each parameter by the value that the parent passes. Returns `undefined` if `target` cannot express the result. */
export function liftValue(
  resolver: ResourceResolver,
  value: unknown,
  { source, target, isConditional }: Lift,
): unknown {
  if (source === target) return value;
  const parent = source.nestedStackParent;
  if (!parent) return undefined;
  const substitute = (getValue: (parameter: CfnParameter) => unknown): unknown =>
    replaceNodes(value, (node) =>
      isReference(node) && node.target instanceof CfnParameter && node.target.stack === source
        ? getValue(node.target)
        : undefined,
    );
  // What the parent passes is valid there, so only the rest of the expression is checked.
  const rest = substitute((parameter) => (findParameterValue(resolver, parameter) === undefined ? undefined : ''));
  if (!isValidInStack(parent, rest, isConditional ? INFALLIBLE_FUNCTIONS : PORTABLE_FUNCTIONS)) return undefined;
  const lifted = substitute((parameter) => findParameterValue(resolver, parameter));
  return liftValue(resolver, lifted, { source: parent, target, isConditional });
}
