import { SERVICE_TOKEN_EXPORT } from '../../core/contract.ts';
import { findPlaceholders, getReferenceTarget } from '../../core/template/references.ts';
import {
  asJsonObject,
  asList,
  getPath,
  isAbsent,
  isIntrinsic,
  isJsonObject,
  NO_VALUE,
} from '../../core/template/values.ts';
import type { JsonObject } from '../../core/template/values.ts';
import type { TemplateData } from '../source/for-each.ts';
import type { SourceTree } from '../source/nested.ts';
import type { Source } from '../source/source.ts';
import { Conditions } from './conditions.ts';
import { formatExportKey, formatOutputKey } from './export-keys.ts';
import { toCanonicalText } from './values.ts';

interface Export {
  readonly template: Template;
  readonly output: string;
}

/** A root template's relation to the other root stacks of a run. */
export interface StackContext {
  /** Distinguishes its names from those of the other stacks. */
  readonly prefix: string;
  /** Returns the resolved value that another root stack exports under the key `name`. */
  resolveImport(name: string): unknown;
  /** If true, a parameter that no parent stack passes has its default value. */
  readonly usesDefaults: boolean;
}

/** A template as deployed in one stack. A file that is nested twice has two instances. */
export class Template {
  readonly source: Source;
  readonly conditions: Conditions;
  /** With `Fn::ForEach` expanded. */
  readonly data: TemplateData;
  /** True if the parent's `TemplateURL` was matched to this file by its path suffix. */
  readonly isInferred: boolean;
  /** The entries of `Resources` that have a `Type`, by logical ID. */
  readonly definitions = new Map<string, JsonObject>();
  /** The other keys of `Resources`, such as an `Fn::ForEach` over a parameter, or an `Fn::Transform`. */
  readonly unexpanded: string[] = [];
  /** By the stack's logical ID. A string is the reason that the template was not read. */
  readonly nested = new Map<string, Template | string>();
  readonly root: Template;
  private readonly prefix: string;
  private exportsByName?: ReadonlyMap<string, Export>;
  private readonly references = new Map<string, unknown>();
  private readonly context: StackContext;
  readonly parent?: { readonly template: Template; readonly stackId: string };

  constructor(
    tree: SourceTree,
    context: StackContext,
    parent?: { readonly template: Template; readonly stackId: string },
  ) {
    this.context = context;
    this.parent = parent;
    this.source = tree.source;
    this.root = parent?.template.root ?? this;
    this.data = tree.source.expanded;
    this.isInferred = tree.isInferred === true;
    this.prefix = parent ? `${parent.template.getQualifiedName(parent.stackId)}/` : context.prefix;
    this.conditions = new Conditions(this.data, (value) => this.resolve(value));
    for (const [id, definition] of Object.entries(this.data.Resources)) {
      const isResource = isJsonObject(definition) && typeof definition.Type === 'string' && !id.startsWith('Fn::');
      if (isResource) this.definitions.set(id, definition);
      else this.unexpanded.push(id);
    }
    for (const [stackId, child] of tree.nested) {
      this.nested.set(
        stackId,
        typeof child === 'string' ? child : new Template(child, context, { template: this, stackId }),
      );
    }
  }

  /** This template, then its parents up to the root. */
  get ancestry(): Template[] {
    return [this, ...(this.parent?.template.ancestry ?? [])];
  }

  /** Prefixes a logical ID or a parameter name with the stack's path, as in `Network/Subnet`. */
  getQualifiedName(name: string): string {
    return name.startsWith('AWS::') ? name : this.prefix + name;
  }

  /** Returns the declaration of a parameter of this template or an ancestor, by its qualified name. */
  findParameter(name: string): unknown {
    const owner = this.ancestry.find(({ prefix }) => name.startsWith(prefix));
    return owner && getPath(owner.data, 'Parameters', name.slice(owner.prefix.length));
  }

  /** Replaces a resolved `Ref` to a parameter with the parameter's default, if it has one. */
  applyDefault(value: unknown): unknown {
    return getPath(this.findParameter(String(getPath(value, 'Ref'))), 'Default') ?? value;
  }

  hasDeclaration(name: string): boolean {
    return this.definitions.has(name) || getPath(this.data, 'Parameters', name) !== undefined;
  }

  /**
   * Qualifies the references in `value`, so that it is comparable across stacks. Replaces a parameter with the value
   * that the parent passes, and a nested stack's output or export with its value. Evaluates constant expressions.
   */
  resolve(value: unknown): unknown {
    if (Array.isArray(value)) return value.map((item) => this.resolve(item));
    if (!isJsonObject(value)) return value;
    const target = getReferenceTarget(value);
    if (target !== undefined) return this.resolveReference(target);
    if ('Fn::Sub' in value) return this.resolveSub(value['Fn::Sub']);

    const [condition, whenTrue, whenFalse] = asList(value['Fn::If']);
    const constant = typeof condition === 'string' ? this.conditions.getConstantValue(condition) : undefined;
    if (constant !== undefined) return this.resolve(constant ? whenTrue : whenFalse);

    const resolved = Object.fromEntries(Object.entries(value).map(([key, part]) => [key, this.resolve(part)]));
    const { 'Fn::ImportValue': importedName, 'Fn::GetStackOutput': output } = resolved;
    if (importedName !== undefined) {
      return (
        this.resolveSiblingExport(importedName) ??
        this.context.resolveImport(formatExportKey(this.applyDefault(importedName))) ??
        resolved
      );
    }
    if (output !== undefined) {
      return (
        this.context.resolveImport(formatOutputKey(getPath(output, 'StackName'), getPath(output, 'OutputName'))) ??
        resolved
      );
    }
    if ('Fn::Select' in resolved) return this.resolveSelect(resolved['Fn::Select']) ?? resolved;
    const keys = asList(resolved['Fn::FindInMap']).slice(0, 3);
    if (keys.length < 3 || keys.some(isIntrinsic)) return resolved;
    return getPath(this.data, 'Mappings', ...keys.map(String)) ?? resolved;
  }

  /**
   * Returns the outputs and exports that other root stacks can read, including nested stacks' exports, by export key.
   */
  listExportedValues(stackName?: string): Map<string, unknown> {
    const shared = new Map<string, unknown>();
    for (const [output, definition] of Object.entries(asJsonObject(this.data.Outputs))) {
      const [value, name] = [
        this.resolve(getPath(definition, 'Value')),
        this.resolve(getPath(definition, 'Export', 'Name')),
      ];
      if (name !== undefined) shared.set(formatExportKey(this.applyDefault(name)), value);
      if (!this.parent) shared.set(formatOutputKey(stackName, output), value);
    }
    for (const child of this.nested.values()) {
      if (child instanceof Template) for (const [name, value] of child.listExportedValues()) shared.set(name, value);
    }
    return shared;
  }

  /** @param target `Name` or `Name.Attribute`. */
  private resolveReference(target: string): unknown {
    if (target === NO_VALUE.Ref) return NO_VALUE;
    if (this.references.has(target)) return this.references.get(target);
    const [name = '', ...attribute] = target.split('.');
    const unresolved =
      attribute.length > 0
        ? { 'Fn::GetAtt': [this.getQualifiedName(name), attribute.join('.')] }
        : { Ref: this.getQualifiedName(name) };
    // Caching a provisional value ends the recursion if a stack is passed its own output.
    this.references.set(target, unresolved);
    this.references.set(
      target,
      (attribute[0] === 'Outputs' ? this.resolveOutput(name, attribute[1]) : this.resolveParameter(name)) ?? unresolved,
    );
    return this.references.get(target);
  }

  private resolveOutput(stackId: string, name = ''): unknown {
    const child = this.nested.get(stackId);
    return child instanceof Template ? child.resolve(getPath(child.data, 'Outputs', name, 'Value')) : undefined;
  }

  /** Resolves an export of another stack with the same root. The shared provider's export stays unresolved. */
  private resolveSiblingExport(name: unknown): unknown {
    const text = toCanonicalText(name);
    if (text === undefined || text === SERVICE_TOKEN_EXPORT) return undefined;
    const exported = this.root.getExports().get(text);
    if (!exported || exported.template === this) return undefined;
    const { parent } = exported.template;
    return parent?.template.resolveReference(`${parent.stackId}.Outputs.${exported.output}`);
  }

  /** Includes the exports of nested stacks. */
  private getExports(): ReadonlyMap<string, Export> {
    if (this.exportsByName) return this.exportsByName;
    // Caching the empty map ends the recursion if an export's name is itself imported.
    const byName = (this.exportsByName = new Map<string, Export>());
    for (const [output, definition] of Object.entries(asJsonObject(this.data.Outputs))) {
      const name = toCanonicalText(this.resolve(getPath(definition, 'Export', 'Name')));
      if (name !== undefined) byName.set(name, { template: this, output });
    }
    for (const child of this.nested.values()) {
      if (child instanceof Template) for (const [name, exported] of child.getExports()) byName.set(name, exported);
    }
    return byName;
  }

  /** A list is passed as one string, so an index is resolved only if every item up to it is exactly one ID. */
  private resolveSelect(argument: unknown): unknown {
    const [index, list] = asList(argument);
    if (Array.isArray(list) && this.context.usesDefaults) return list[Number(index)];
    const [separator, items] = asList(getPath(asList(getPath(list, 'Fn::Split'))[1] ?? list, 'Fn::Join'));
    if (separator !== ',' || !Array.isArray(items)) return undefined;
    const isSingleId = (item: unknown): boolean => {
      const name = getPath(item, 'Ref');
      return (
        typeof name === 'string' &&
        !isAbsent(item) &&
        getPath(this.root.data, 'Parameters', name.slice(this.root.prefix.length)) === undefined
      );
    };
    return items.slice(0, Number(index) + 1).every(isSingleId) ? items[Number(index)] : undefined;
  }

  private resolveParameter(name: string): unknown {
    const { Type, Default } = asJsonObject(getPath(this.data, 'Parameters', name));
    // The value of an SSM parameter type is the parameter's name, and not its contents.
    if (this.definitions.has(name) || String(Type).startsWith('AWS::SSM::Parameter::Value')) return undefined;
    const { template, stackId = '' } = this.parent ?? {};
    const passed = template?.resolve(getPath(template.definitions.get(stackId), 'Properties', 'Parameters', name));
    if (!this.context.usesDefaults || !isAbsent(passed)) return passed;
    const isList = typeof Default === 'string' && String(Type).includes('List');
    return isList ? Default.split(',').map((item) => item.trim()) : Default;
  }

  private resolveSub(argument: unknown): unknown {
    const [text, boundVariables] = asList(argument);
    if (typeof text !== 'string') return { 'Fn::Sub': this.resolve(argument) };
    const variables = findPlaceholders(text).map((name): [string, unknown] => [
      name,
      Object.hasOwn(asJsonObject(boundVariables), name)
        ? this.resolve(getPath(boundVariables, name))
        : this.resolveReference(name),
    ]);
    const [first] = variables;
    if (!first) return text;
    return text === `\${${first[0]}}` ? first[1] : { 'Fn::Sub': [text, Object.fromEntries(variables)] };
  }
}

/** Transforms that are modeled, or that change nothing that a rule evaluates. */
const KNOWN_TRANSFORMS = /^AWS::(Serverless-|LanguageExtensions$|SecretsManager-|CodeDeployBlueGreen$)/;

/** Returns the template-level transforms that may rewrite any resource. */
export function findMacros({ data }: Template): string[] {
  return [...asList(data.Transform), ...asList(data['Fn::Transform'])]
    .map((transform) => getPath(transform, 'Name') ?? transform)
    .map((name) => (typeof name === 'string' ? name : JSON.stringify(name)))
    .filter((name) => !KNOWN_TRANSFORMS.test(name));
}
