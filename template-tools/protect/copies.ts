// The data of a protected template, for each stack of a tree.
import { isDeepStrictEqual } from 'node:util';
import { findReferencedNames } from '../../core/template/references.ts';
import { asJsonObject, asList, getPath, replaceNodes } from '../../core/template/values.ts';
import { getChild } from '../edit/changes.ts';
import { InvalidFileError } from '../source/errors.ts';
import type { SourceTree } from '../source/nested.ts';
import type { Source } from '../source/source.ts';
import type { Template, TemplateTree } from './template.ts';

/** A file that is nested twice has two copies, because each stack may need different additions. */
export interface Copy extends TemplateTree {
  readonly source: Source;
  /** True if the parent nests it by URL, so that `aws cloudformation package` does not visit it. */
  readonly isNestedByUrl: boolean;
  readonly nested: ReadonlyMap<string, Copy>;
}

export const flattenCopies = (copy: Copy): Copy[] => [copy, ...[...copy.nested.values()].flatMap(flattenCopies)];

/** Unlike `structuredClone`, this gives each YAML alias a separate value. */
const cloneTemplate = (data: unknown): Template => replaceNodes(data, () => undefined) as Template;

export const createUnchangedCopy = (source: Source): Copy => ({
  source,
  template: cloneTemplate(source.data),
  isNestedByUrl: false,
  nested: new Map(),
});

/** Until `restoreForEach`, a copy has both each `Fn::ForEach` and the resources that it generates. */
export function createCopies({ source, nested, isInferred = false }: SourceTree): Copy {
  const children = [...nested].flatMap(([logicalId, child]): [string, Copy][] =>
    typeof child === 'string' || source.forEachPaths.has(logicalId) ? [] : [[logicalId, createCopies(child)]],
  );
  const template = cloneTemplate({
    ...source.data,
    Resources: { ...source.expanded.Resources, ...source.data.Resources },
  });
  return { source, template, isNestedByUrl: isInferred, nested: new Map(children) };
}

export const listAddedIds = ({ source, template }: Copy): string[] =>
  Object.keys(template.Resources).filter(
    (id) => !Object.hasOwn(source.data.Resources, id) && !Object.hasOwn(source.expanded.Resources, id),
  );

/** The added resources repeat the template's network IDs, so a misspelled reference would appear to be covered. */
export function validateReferences(copy: Copy): void {
  const { source, template } = copy;
  const declared = { ...asJsonObject(template.Parameters), ...template.Resources };
  const added = listAddedIds(copy).map((id) => template.Resources[id]);
  const unknown = findReferencedNames(added).find((name) => !Object.hasOwn(declared, name));
  if (unknown === undefined) return;
  const { line } = source.lines.getPosition(Math.max(0, source.text.search(`\\b${RegExp.escape(unknown)}\\b`)));
  throw new InvalidFileError(
    `${source.file}:${line} refers to ${unknown}, which is no parameter or resource of that template.`,
  );
}

/** Removes the generated resources, and moves their new dependencies to their definition in the `Fn::ForEach`. */
export function restoreForEach({ source, template: { Resources } }: Copy): void {
  for (const [logicalId, path] of source.forEachPaths) {
    const declaredCount = asList(getPath(source.expanded.Resources, logicalId, 'DependsOn')).length;
    const added = asList(getPath(Resources, logicalId, 'DependsOn')).slice(declaredCount);
    const definition = asJsonObject(path.reduce(getChild, Resources));
    if (added.length > 0)
      Object.assign(definition, { DependsOn: [...new Set([...asList(definition.DependsOn), ...added])] });
  }
  for (const logicalId of Object.keys(source.expanded.Resources)) {
    if (!Object.hasOwn(source.data.Resources, logicalId)) delete Resources[logicalId];
  }
}

/** Returns true if the template or any nested template has additions. */
export const hasAdditions = (copy: Copy): boolean =>
  flattenCopies(copy).some(({ template, source }) => !isDeepStrictEqual(template, source.data));
