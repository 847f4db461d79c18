// Evaluates a template expression to the value that it has in a deployed stack.
import type { ResourceRecord, StackRecord } from '../model/stack-records.ts';
import { PLACEHOLDER, getReferenceTarget } from '../template/references.ts';
import { FUNCTION_TYPE, SECURITY_GROUP_TYPE, STACK_TYPE, SUBNET_TYPE, VPC_TYPE } from '../template/types.ts';
import { asList, getPath, isAbsent, isJsonObject } from '../template/values.ts';
import type { ResourceDefinition } from './definitions.ts';

export interface DeployedResource extends Pick<ResourceRecord, 'logicalId' | 'physicalId' | 'type'> {
  readonly stackId: string;
  readonly definition?: Pick<ResourceDefinition, 'properties'>;
}

export interface DeployedStack {
  readonly stack: Pick<StackRecord, 'id' | 'name' | 'parameters'>;
  /** Resources with another `stackId` are ignored. */
  readonly resources: readonly DeployedResource[];
  /** The parsed template. Only its `Conditions` and `Mappings` are read. */
  readonly template?: unknown;
}

/** Values from other stacks. Each returns `undefined` if the value does not exist. */
export interface CrossStackLookups {
  readonly getExport?: (exportName: string) => Promise<string | undefined>;
  readonly getOutput?: (stackNameOrId: string, outputKey: string) => Promise<string | undefined>;
}

type Lookup = (lookups: CrossStackLookups) => Promise<string | undefined> | undefined;

/** Ends an evaluation. If the value is in another stack, `request` says how to fetch it. */
class UnknownValueError extends Error {
  readonly request?: { readonly key: string; readonly lookup: Lookup };

  constructor(request?: UnknownValueError['request']) {
    super();
    this.request = request;
  }
}

interface Context extends DeployedStack {
  readonly crossStackValues: ReadonlyMap<string, string | undefined>;
}

/** A `NoEcho` parameter as DescribeStacks returns it, or a dynamic reference. */
const HIDDEN_VALUE = /^\*{4,}$|\{\{resolve:/;

function requireKnown<Value>(value: Value | undefined): Value {
  if (value === undefined || (typeof value === 'string' && HIDDEN_VALUE.test(value))) throw new UnknownValueError();
  return value;
}

/** DescribeStacks returns a list parameter as one comma-separated string. */
const splitItems = (value: unknown): string[] =>
  asList(value).flatMap((item) => (typeof item === 'string' ? item.split(',').map((part) => part.trim()) : []));

const toList = (value: unknown): unknown[] => (Array.isArray(value) ? value : splitItems(value));

const PURE_FUNCTIONS = new Map<string, (...args: unknown[]) => unknown>([
  ['Fn::Join', (delimiter, list) => toList(list).join(String(delimiter))],
  ['Fn::Split', (delimiter, text) => String(text).split(String(delimiter))],
  ['Fn::Select', (index, list) => requireKnown(toList(list)[Number(index)])],
  ['Fn::Equals', (left, right) => String(left) === String(right)],
  ['Fn::Not', (condition) => !condition],
  ['Fn::And', (...conditions) => conditions.every(Boolean)],
  ['Fn::Or', (...conditions) => conditions.some(Boolean)],
]);

function getCrossStackValue(key: string, lookup: Lookup, { crossStackValues }: Context): string {
  if (!crossStackValues.has(key)) throw new UnknownValueError({ key, lookup });
  return requireKnown(crossStackValues.get(key));
}

const getStackOutput = (stack: string, outputKey: string, context: Context): string =>
  getCrossStackValue(`output ${stack} ${outputKey}`, ({ getOutput }) => getOutput?.(stack, outputKey), context);

/** `target` is `Name` or `Name.Attribute`. */
function evaluateReference(target: string, context: Context): unknown {
  const { stack, resources } = context;
  const [, partition, , region, accountId] = stack.id.split(':');
  const [name = '', attribute, outputKey = ''] = target.split('.');
  if (name.startsWith('AWS::')) {
    const pseudoParameters = { Partition: partition, Region: region, AccountId: accountId, StackName: stack.name };
    return requireKnown(getPath(pseudoParameters, name.slice('AWS::'.length)));
  }
  const resource = resources.find(({ stackId, logicalId }) => logicalId === name && stackId === stack.id);
  if (!resource) return requireKnown(stack.parameters.get(name));

  // A resource that is still being created may have no physical ID.
  const physicalId = requireKnown(resource.physicalId || undefined);
  if (attribute === undefined) return physicalId;
  switch (`${resource.type} ${attribute}`) {
    case `${VPC_TYPE} VpcId`:
    case `${SUBNET_TYPE} SubnetId`:
      return physicalId;
    case `${SECURITY_GROUP_TYPE} GroupId`:
      // The physical ID of a security group without a VpcId is its name.
      return requireKnown(physicalId.startsWith('sg-') ? physicalId : undefined);
    case `${FUNCTION_TYPE} Arn`:
      return `arn:${partition}:lambda:${region}:${accountId}:function:${physicalId}`;
    case `${STACK_TYPE} Outputs`:
      return getStackOutput(physicalId, outputKey, context);
    default:
      if (attribute !== 'VpcId') throw new UnknownValueError();
      return evaluateExpression(requireKnown(getPath(resource.definition?.properties, 'VpcId')), context);
  }
}

/** Returns `undefined` for `AWS::NoValue`. Throws `UnknownValueError` if the value cannot be determined. */
function evaluateExpression(expression: unknown, context: Context): unknown {
  if (isAbsent(expression)) return undefined;
  const evaluate = (operand: unknown): unknown => evaluateExpression(operand, context);
  if (Array.isArray(expression)) return expression.map(evaluate).filter((item) => item !== undefined);
  if (!isJsonObject(expression)) {
    return requireKnown(typeof expression === 'string' ? expression : JSON.stringify(expression));
  }
  const target = getReferenceTarget(expression);
  if (target !== undefined) return evaluateReference(target, context);

  const [functionName, argument] = requireKnown(Object.entries(expression)[0]);
  const [first, second, third] = asList(argument);
  switch (functionName) {
    case 'Condition':
      return evaluate(requireKnown(getPath(context.template, 'Conditions', String(first))));
    case 'Fn::If':
      return evaluate(evaluate({ Condition: first }) ? second : third);
    case 'Fn::FindInMap': {
      const keys = [first, second, third].map((key) => String(evaluate(key)));
      return evaluate(requireKnown(getPath(context.template, 'Mappings', ...keys)));
    }
    case 'Fn::Sub':
      return requireKnown(
        String(first).replace(PLACEHOLDER, (_, name: string) =>
          String(evaluate(getPath(second, name) ?? { Ref: name })),
        ),
      );
    case 'Fn::ImportValue': {
      const exportName = String(evaluate(first));
      return getCrossStackValue(`export ${exportName}`, ({ getExport }) => getExport?.(exportName), context);
    }
    case 'Fn::GetStackOutput': {
      const [stackName, outputKey] = splitItems(evaluate([getPath(first, 'StackName'), getPath(first, 'OutputName')]));
      return getStackOutput(requireKnown(stackName), requireKnown(outputKey), context);
    }
    default:
      return requireKnown(PURE_FUNCTIONS.get(functionName))(...asList(argument).map(evaluate));
  }
}

function tryEvaluate(expression: unknown, context: Context): string[] | UnknownValueError {
  try {
    return splitItems(evaluateExpression(expression, context)).filter(Boolean);
  } catch (error) {
    if (error instanceof UnknownValueError) return error;
    throw error;
  }
}

/**
 * Returns the value of `expression` as a list of trimmed strings, split at commas: `true` is `['true']`, and an absent
 * value is `[]`. Returns `undefined` if any part cannot be determined from `deployedStack`. Makes no API call.
 */
export function resolveDeployedValue(expression: unknown, deployedStack: DeployedStack): string[] | undefined {
  const result = tryEvaluate(expression, { ...deployedStack, crossStackValues: new Map() });
  return Array.isArray(result) ? result : undefined;
}

/** Like `resolveDeployedValue`, but fetches the exports and stack outputs that `expression` uses. */
export async function fetchDeployedValue(
  expression: unknown,
  deployedStack: DeployedStack,
  lookups: CrossStackLookups,
): Promise<string[] | undefined> {
  const crossStackValues = new Map<string, string | undefined>();
  for (;;) {
    const result = tryEvaluate(expression, { ...deployedStack, crossStackValues });
    if (Array.isArray(result)) return result;
    if (!result.request) return undefined;
    crossStackValues.set(result.request.key, await result.request.lookup(lookups));
  }
}
