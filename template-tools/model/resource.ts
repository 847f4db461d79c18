import { isCustomType, isRetainedBy } from '../../core/contract.ts';
import { getPropertiesWithGlobals } from '../../core/template/sam.ts';
import { findDependencies } from '../../core/template/references.ts';
import { STACK_TYPES } from '../../core/template/types.ts';
import { asJsonObject, asList, getPath, isAbsent, isIntrinsic, isJsonObject } from '../../core/template/values.ts';
import type { JsonObject } from '../../core/template/values.ts';
import { buildAnd, buildOr, isSatisfiable, buildNot } from './formula.ts';
import type { Formula } from './formula.ts';
import { removeGeneratingProperties } from './sam.ts';
import { METADATA_KEY } from '../source/source.ts';
import type { Template } from './template.ts';

export interface Resource {
  /** The logical ID, qualified with the path of its stack, such as `Network/Subnet`. */
  readonly id: string;
  readonly logicalId: string;
  readonly type: string;
  readonly template: Template;
  /** The nested stack resource that contains it. */
  readonly stack: Resource | undefined;
  /** The unresolved definition, from which fixes copy values. */
  readonly definition: JsonObject;
  /** The resolved properties, with SAM's `Globals` applied. Rules evaluate these. */
  readonly properties: JsonObject;
  readonly condition: string | undefined;
  /** True when the resource is created. */
  readonly exists: Formula;
  /** True when it, or a stack that contains it, is retained. */
  readonly retained: Formula;
  /** True if a macro or an intrinsic function supplies `Properties`. */
  readonly opaque: boolean;
  /** The unqualified names of its direct dependencies. */
  readonly localNames: readonly string[];
  /** From the `Metadata` of the resource, its template and its parent stacks. */
  readonly ignoredRules: readonly string[];
}

export const getIgnoredRules = (metadata: unknown): string[] =>
  asList(getPath(metadata, METADATA_KEY, 'ignore')).flatMap((names) =>
    typeof names === 'string' ? (names.match(/[^\s,]+/g) ?? []) : JSON.stringify(names),
  );

export function toResource(template: Template, logicalId: string, definition: JsonObject, stack?: Resource): Resource {
  const { Condition, DeletionPolicy, Metadata, Properties, Type } = definition;
  const { conditions, data } = template;
  const properties = getPropertiesWithGlobals(definition, data.Globals);
  const condition = typeof Condition === 'string' ? Condition : undefined;
  return {
    id: template.getQualifiedName(logicalId),
    logicalId,
    type: String(Type),
    template,
    stack,
    definition,
    properties: asJsonObject(template.resolve(properties)),
    condition,
    exists: buildAnd([stack?.exists ?? true, condition === undefined || conditions.getFormula(condition)]),
    retained: buildOr([stack?.retained ?? false, conditions.buildPredicate(DeletionPolicy, isRetainedBy)]),
    opaque: isIntrinsic(definition) || isIntrinsic(Properties) || !(isAbsent(Properties) || isJsonObject(Properties)),
    localNames: findDependencies({ ...definition, Properties: removeGeneratingProperties(Type, properties) }),
    ignoredRules: [...getIgnoredRules(Metadata), ...getIgnoredRules(data.Metadata), ...(stack?.ignoredRules ?? [])],
  };
}

/** Returns the unresolved `Properties`. */
export const getDeclaredProperties = ({ definition }: Resource): JsonObject => asJsonObject(definition.Properties);

/** Returns the formula under which deleting the root stack deletes the resource. */
export const buildDeletedFormula = ({ exists, retained }: Resource): Formula => buildAnd([exists, buildNot(retained)]);

/** Returns true if some deployment deletes all of `resources`. */
export const mayBeDeleted = (...resources: readonly Resource[]): boolean =>
  isSatisfiable(...resources.map(buildDeletedFormula));

export const isCustomResource = ({ type }: Resource): boolean => isCustomType(type);

export const isNestedStack = ({ type }: Resource): boolean => STACK_TYPES.includes(type);
