import { isStackDeleted } from '../account/stack-record.ts';
import type { StackRecord } from '../account/stack-record.ts';
import { evaluateCondition, resolve } from './intrinsics.ts';
import type { TemplateValues } from './intrinsics.ts';
import { buildPlaceholder, PLACEHOLDER } from './external-stubs.ts';
import type { StackContext, Provisioned } from './provider.ts';
import { SAM_TRANSFORM, getTransforms } from './serverless-transform.ts';
import type { Properties, Template, ParameterDefinition } from './template.ts';

/** Resolves parameters, references and imports for one deployment of a stack. */
export class StackValues implements TemplateValues {
  readonly parameters: StackRecord['parameters'];
  private readonly pseudoParameters: Properties;
  private readonly context: StackContext;
  private readonly stack: StackRecord;
  readonly template: Template;
  private readonly findResource: (logicalId: string) => Provisioned | undefined;

  constructor(
    context: StackContext,
    stack: StackRecord,
    template: Template,
    parameters: Properties,
    findResource: (logicalId: string) => Provisioned | undefined,
  ) {
    this.context = context;
    this.stack = stack;
    this.template = template;
    this.findResource = findResource;
    const { names } = context.account;
    const getPlaceholder = (name: string): string =>
      this.getPlaceholder(name, `Parameters: [${name}] must have values`);
    this.parameters = resolveParameters(template.Parameters ?? {}, parameters, getPlaceholder);
    this.pseudoParameters = {
      'AWS::AccountId': names.account,
      'AWS::Region': names.region,
      'AWS::Partition': names.partition,
      'AWS::URLSuffix': 'amazonaws.com',
      'AWS::StackName': stack.name,
      'AWS::StackId': stack.id,
      'AWS::NotificationARNs': [],
    };
  }

  resolveRef(name: string): unknown {
    if (name === 'AWS::NoValue') return undefined;
    return this.pseudoParameters[name] ?? this.parameters[name] ?? this.getResource(name).physicalId;
  }

  resolveAttribute(logicalId: string, name: string): unknown {
    return (
      this.getResource(logicalId).attributes?.[name] ??
      buildPlaceholder(this.context.account.names, `${logicalId}.${name}`)
    );
  }

  importValue(name: string): string {
    this.stack.imports.add(name);
    const exported = this.getActiveStacks().find(({ exports }) => name in exports)?.exports[name];
    return exported ?? this.getPlaceholder(name, `No export named ${name} found`);
  }

  resolveStackOutput(stackName: string, outputName: string): string {
    const output = this.getActiveStacks().find(({ name }) => name === stackName)?.outputs[outputName];
    return (
      output ?? this.getPlaceholder(`${stackName}.${outputName}`, `Stack ${stackName} has no output ${outputName}`)
    );
  }

  /** Call this after every resource has been provisioned. */
  resolveOutputs(): Pick<StackRecord, 'outputs' | 'exports' | 'exportNames'> {
    const outputs: Record<string, string> = {};
    const exports: Record<string, string> = {};
    const exportNames: Record<string, string> = {};
    for (const [name, { Value, Export, Condition }] of Object.entries(this.template.Outputs ?? {})) {
      if (Condition && !evaluateCondition(Condition, this)) continue;
      const value = String(resolve(Value, this));
      outputs[name] = value;
      if (!Export) continue;
      exportNames[name] = String(resolve(Export.Name, this));
      exports[exportNames[name]] = value;
    }
    return { outputs, exports, exportNames };
  }

  private getResource(logicalId: string): Provisioned {
    const resource = this.findResource(logicalId);
    // A template may reference APIs, aliases and other implicit SAM resources, which affect no network.
    if (!resource && getTransforms(this.template).includes(SAM_TRANSFORM)) {
      return { physicalId: buildPlaceholder(this.context.account.names, logicalId) };
    }
    if (!resource) throw new Error(`Template format error: Unresolved resource dependencies [${logicalId}]`);
    return resource;
  }

  private getActiveStacks(): StackRecord[] {
    return this.context.account.stacks.filter((stack) => !isStackDeleted(stack));
  }

  private getPlaceholder(name: string, errorMessage: string): string {
    if (!this.context.externalStubs) throw new Error(errorMessage);
    return buildPlaceholder(this.context.account.names, name);
  }
}

const isList = ({ Type }: ParameterDefinition): boolean => /CommaDelimitedList|List</.test(Type);

/** `pattern` uses Java syntax. A pattern that JavaScript cannot compile matches every value. */
function isPatternMatch(item: string, pattern: string): boolean {
  try {
    return new RegExp(`^(?:${pattern})$`, pattern.includes('\\p{') ? 'u' : '').test(item);
  } catch {
    return true;
  }
}

function validateParameter(
  name: string,
  items: string[],
  { AllowedPattern, AllowedValues, MaxLength = Infinity }: ParameterDefinition,
): void {
  for (const item of items) {
    if (AllowedValues && !AllowedValues.map(String).includes(item)) {
      throw new Error(`Parameter '${name}' must be one of AllowedValues`);
    }
    if (item.length > Number(MaxLength)) {
      throw new Error(`Parameter '${name}' must contain at most ${MaxLength} characters`);
    }
    if (AllowedPattern && !isPatternMatch(item, AllowedPattern)) {
      throw new Error(`Parameter '${name}' must match pattern ${AllowedPattern}`);
    }
  }
}

/** `getPlaceholder` returns the value of a parameter that has none, or throws. */
export function resolveParameters(
  declared: Record<string, ParameterDefinition>,
  input: Record<string, unknown>,
  getPlaceholder: (name: string) => string,
): Record<string, string | string[]> {
  const unknown = Object.keys(input).filter((name) => !(name in declared));
  if (unknown.length > 0) throw new Error(`Parameters: [${unknown.join(', ')}] do not exist in the template`);

  const values = Object.entries(declared).map(([name, definition]) => {
    const value = input[name] ?? definition.Default;
    if (typeof value === 'object') throw new Error(`Value of parameter ${name} must be a string`);
    const text = value === undefined ? getPlaceholder(name) : `${value as string}`;
    const items = isList(definition) ? text.split(',').map((item) => item.trim()) : [text];
    if (!text.includes(PLACEHOLDER)) validateParameter(name, items, definition);
    return [name, isList(definition) ? items : text] as const;
  });
  return Object.fromEntries(values);
}
