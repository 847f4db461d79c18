import { isSamType } from '../../core/template/sam.ts';
import { findDependencies, getDependsOn, findReferencedNames } from '../../core/template/references.ts';
import { getPath, collectNodes } from '../../core/template/values.ts';
import type { JsonObject } from '../../core/template/values.ts';
import type { SourceTree } from '../source/nested.ts';
import { DependencyGraph } from './graph.ts';
import { isSatisfiable } from './formula.ts';
import { toResource } from './resource.ts';
import type { Resource } from './resource.ts';
import { findImplicitDependencies, listGeneratedResources, mayHaveGenerated, findPossibleDependencies } from './sam.ts';
import type { Dependency } from './sam.ts';
import { hasWildcard } from './export-keys.ts';
import { Template } from './template.ts';

/** The graph node for every resource that an unexpanded `Fn::ForEach` or a macro generates. */
const UNEXPANDED = '(unexpanded)';

/** The graph node for the dependencies that all resources of a stack inherit from the stack. */
const getStackStartNode = (stackId: string): string => `${stackId} (start)`;

/** The source of an imported value. */
export interface Link {
  /** The `prefix` of the exporting stack. */
  readonly prefix: string;
  /** The export key in that stack. */
  readonly name: string;
}

/** A root stack, with its links to the stacks that it imports from. */
export interface LinkedStack {
  readonly tree: SourceTree;
  /** The prefix of its resource IDs. Empty for the stack that is being checked. */
  readonly prefix: string;
  /** Defined only for a stack in a cloud assembly. */
  readonly stackName?: string;
  /** By export key. */
  readonly imports: ReadonlyMap<string, Link>;
}

export interface Stacks {
  /** The stack that is being checked. */
  readonly stack: LinkedStack;
  /** The stacks that it imports from, transitively, in topological order. */
  readonly exporters: readonly LinkedStack[];
}

export const toStandaloneStack = (tree: SourceTree): Stacks => ({
  stack: { tree, prefix: '', imports: new Map() },
  exporters: [],
});

/** The resources and dependency graph of a root stack, its nested stacks, and the stacks that it imports from. */
export class Deployment {
  /** The template of the stack that is being checked. */
  readonly root: Template;
  readonly templates: Template[] = [];
  /** Excludes resources whose condition is always false. */
  readonly resources: Resource[] = [];
  /** True if a template URL or an import was matched to a file by name only. */
  readonly hasInferredLinks: boolean;
  /** The imported keys that none of the stacks exports. */
  readonly unresolvedImports = new Set<string>();
  private readonly byId = new Map<string, Resource>();
  private readonly byType = new Map<string, Resource[]>();
  private readonly byName = new Map<string, Resource[]>();
  private readonly unexpandedNames = new Set<string>();
  private readonly edges = new Map<string, string[]>([[UNEXPANDED, []]]);
  private readonly graph: DependencyGraph;
  private conservativeGraph?: DependencyGraph;

  private readonly stacks: Stacks;

  constructor(stacks: Stacks, usesDefaults = false) {
    this.stacks = stacks;
    const { stack, exporters } = stacks;
    const shared = new Map<string, ReadonlyMap<string, unknown>>();
    const addStack = ({ tree, prefix, imports }: LinkedStack): Template => {
      const resolveImport = (name: string): unknown => {
        const link = imports.get(name);
        if (!link) this.unresolvedImports.add(name);
        return link && shared.get(link.prefix)?.get(link.name);
      };
      const template = new Template(tree, { prefix, resolveImport, usesDefaults });
      // An importing stack is deleted completely before its exporters.
      this.edges.set(
        getStackStartNode(prefix),
        this.resources.map(({ id }) => id),
      );
      this.addTemplate(template, getStackStartNode(prefix));
      return template;
    };
    for (const exporter of exporters)
      shared.set(exporter.prefix, addStack(exporter).listExportedValues(exporter.stackName));
    this.root = addStack(stack);
    const names = [stack, ...exporters].flatMap(({ imports }) =>
      [...imports].flatMap(([name, link]) => [name, link.name]),
    );
    this.hasInferredLinks = names.some(hasWildcard) || this.templates.some(({ isInferred }) => isInferred);
    this.graph = new DependencyGraph(this.edges);
  }

  /** Returns the same stacks as they are deployed without parameter overrides. */
  withDefaultParameters(): Deployment {
    return new Deployment(this.stacks, true);
  }

  filterByType(...types: readonly string[]): Resource[] {
    return types.flatMap((type) => this.byType.get(type) ?? []);
  }

  /** Returns the resources that a resolved value references, filtered by `types` if any are passed. */
  findReferenced(value: unknown, ...types: readonly string[]): Resource[] {
    return keepTypes(
      types,
      findReferencedNames(value).flatMap((name) => this.byId.get(name) ?? []),
    );
  }

  /** Returns the resources that directly reference `name`, filtered by `types` if any are passed. */
  findReferrers(name: string, ...types: readonly string[]): Resource[] {
    return keepTypes(types, this.byName.get(name) ?? []);
  }

  /** Returns true if `from` depends on `to` transitively, so that CloudFormation deletes `from` first. */
  dependsOn(from: Pick<Resource, 'id'>, to: Resource): boolean {
    return this.graph.hasPath(from.id, to.id);
  }

  /**
   * Like `dependsOn`, but also follows the dependencies that SAM, a macro or a resource with a false condition may add.
   * If it returns false, a dependency of `to` on `from` cannot create a cycle.
   */
  mayDependOn(from: string, to: string): boolean {
    this.conservativeGraph ??= new DependencyGraph(this.buildConservativeEdges());
    return from === to || this.conservativeGraph.hasPath(from, to) || this.conservativeGraph.hasPath(from, UNEXPANDED);
  }

  /** Returns true if `resource` depends on a resource that an unexpanded `Fn::ForEach` or a macro generates. */
  mayDependOnUnexpanded(resource: Resource): boolean {
    return this.graph.hasPath(resource.id, UNEXPANDED);
  }

  /** Returns true if a resolved value references a resource that an unexpanded `Fn::ForEach` or a macro generates. */
  hasUnexpandedReference(value: unknown): boolean {
    return this.unexpandedNames.size > 0 && findReferencedNames(value).some((name) => this.unexpandedNames.has(name));
  }

  private addTemplate(template: Template, start: string, stack?: Resource): Resource[] {
    this.templates.push(template);
    const resources = listDefinitions(template)
      .map(([logicalId, definition]) => toResource(template, logicalId, definition, stack))
      .filter(({ exists }) => isSatisfiable(exists));
    for (const resource of resources) this.addResource(resource);

    const isUnexpanded = (name: string): boolean =>
      template.unexpanded.length > 0 &&
      !template.hasDeclaration(name) &&
      !this.byId.has(template.getQualifiedName(name));
    const inOutputs = template.unexpanded.length > 0 ? findReferencedNames(template.data.Outputs) : [];
    for (const name of [...resources.flatMap(({ localNames }) => localNames), ...inOutputs].filter(isUnexpanded)) {
      this.unexpandedNames.add(template.getQualifiedName(name));
    }

    for (const resource of resources) {
      const targets = resource.localNames.map((name) =>
        isUnexpanded(name) ? UNEXPANDED : template.getQualifiedName(name),
      );
      targets.push(start);
      const child = template.nested.get(resource.logicalId);
      if (child instanceof Template) {
        this.edges.set(getStackStartNode(resource.id), targets);
        this.edges.set(resource.id, [
          getStackStartNode(resource.id),
          ...this.addTemplate(child, getStackStartNode(resource.id), resource).map(({ id }) => id),
        ]);
      } else this.edges.set(resource.id, targets);
    }
    for (const [from, to] of resources.flatMap(({ logicalId, definition }) =>
      findImplicitDependencies(logicalId, definition),
    )) {
      this.edges.getOrInsert(template.getQualifiedName(from), []).push(template.getQualifiedName(to));
    }
    return resources;
  }

  private buildConservativeEdges(): Map<string, string[]> {
    const edges = new Map([...this.edges].map(([from, targets]) => [from, [...targets]]));
    for (const template of this.templates) {
      const add = ([from, to]: Dependency): number =>
        edges.getOrInsert(template.getQualifiedName(from), []).push(template.getQualifiedName(to));
      const definitions = listDefinitions(template);
      const samIds = definitions.flatMap(([id, { Type }]) => (isSamType(Type) ? id : []));
      const mayHaveMacros = template.source.text.includes('Transform');
      const undeclared = new Set<string>();
      for (const [id, definition] of definitions) {
        const isCreated = this.byId.has(template.getQualifiedName(id));
        const declared = isCreated ? [] : findDependencies(definition).map((to): Dependency => [id, to]);
        const implied = isCreated ? [] : findImplicitDependencies(id, definition);
        [...declared, ...implied, ...findPossibleDependencies(id, definition, template.data.Globals)].forEach(add);
        if (mayHaveMacros && collectNodes(definition).some((part) => getPath(part, 'Fn::Transform')))
          edges.getOrInsert(template.getQualifiedName(id), []).push(UNEXPANDED);
        if (samIds.length > 0)
          for (const name of findDependencies(definition)) if (!template.hasDeclaration(name)) undeclared.add(name);
      }
      for (const name of undeclared) for (const id of samIds) if (mayHaveGenerated(id, name)) add([name, id]);
    }
    return edges;
  }

  private addResource(resource: Resource): void {
    const { id, type, template, definition, properties } = resource;
    this.resources.push(resource);
    this.byId.set(id, resource);
    this.byType.getOrInsert(type, []).push(resource);
    const dependencies = getDependsOn(definition).map((name) => template.getQualifiedName(name));
    for (const name of new Set([...dependencies, ...findReferencedNames(properties)]))
      this.byName.getOrInsert(name, []).push(resource);
  }
}

/** Returns the declared resources, and those that SAM generates for them. */
function listDefinitions({ definitions, data }: Template): [string, JsonObject][] {
  const generated = [...definitions].flatMap(([id, definition]) =>
    listGeneratedResources(id, definition, data.Globals),
  );
  return [...definitions, ...generated.filter(([id]) => !definitions.has(id))];
}

function keepTypes(types: readonly string[], resources: readonly Resource[]): Resource[] {
  return resources.filter(({ type }) => types.length === 0 || types.includes(type));
}
