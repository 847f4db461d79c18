// Reads resources as they will be synthesized, including overrides, `CfnInclude` templates and raw `CfnResource`s.
import { CfnElement, CfnOutput, CfnParameter, CfnResource, Stack, Tokenization } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { getPropertiesWithGlobals } from '../../core/template/sam.ts';
import { SECURITY_GROUP_TYPE, STACK_TYPE, SUBNET_TYPE, VPC_TYPE } from '../../core/template/types.ts';
import { asJsonObject, replaceNodes } from '../../core/template/values.ts';
import type { JsonObject } from '../../core/template/values.ts';
import { isInvalidPropertiesError, getTemplateSections } from '../cdk-internals.ts';
import { getElements, isOfType, getRootStack, getResourceAncestry } from './tree.ts';
import { isReference, getReferencedResources, resolveKeepingReferences } from './references.ts';

function getUnresolvedDefinition(element: CfnElement): unknown {
  const template = getTemplateSections(element);
  return Object.values(template.Resources ?? template.Outputs ?? {})[0];
}

/** False for a computed policy, which may delete, and for `RetainExceptOnCreate`, which deletes in a create rollback. */
export const isAlwaysRetained = (policy: unknown): boolean => policy === 'Retain';

export const getLogicalId = (element: CfnElement): string => element.stack.resolve(element.logicalId) as string;

/** Caches its results, so it does not see later changes to a resource that it has read. */
export class ResourceResolver {
  private readonly definitions = new Map<CfnElement, JsonObject>();
  private readonly elementsByStack = new Map<Stack, Map<string, CfnElement>>();
  private readonly nestedStacks = new Map<CfnResource, Stack | undefined>();
  private readonly stacksByRoot = new Map<Stack, Stack[]>();
  private readonly globals = new Map<IConstruct | undefined, unknown>();

  /** Returns the element's entry under `Resources` or `Outputs`. */
  readonly getDefinition = (element: CfnElement): JsonObject =>
    this.definitions.getOrInsertComputed(element, () => {
      try {
        return asJsonObject(this.resolve(getUnresolvedDefinition(element), element));
      } catch (error) {
        // The CDK reports invalid properties later, with their resource's path.
        if (isInvalidPropertiesError(error)) return {};
        throw error;
      }
    });

  private readonly getElementsByLogicalId = (stack: Stack): Map<string, CfnElement> =>
    this.elementsByStack.getOrInsertComputed(
      stack,
      () =>
        new Map(
          getElements(stack)
            .filter((element) => CfnResource.isCfnResource(element) || element instanceof CfnParameter)
            .map((element) => [getLogicalId(element), element]),
        ),
    );

  /** Returns the stack that an `AWS::CloudFormation::Stack` deploys, if the app defines it. */
  readonly findNestedStack = (resource: CfnResource): Stack | undefined =>
    this.nestedStacks.getOrInsertComputed(resource, () =>
      isOfType(resource, STACK_TYPE)
        ? this.getDescendantStacks(getRootStack(resource.stack)).find((stack) => stack.nestedStackResource === resource)
        : undefined,
    );

  private readonly getDescendantStacks = (rootStack: Stack): Stack[] =>
    this.stacksByRoot.getOrInsertComputed(rootStack, () =>
      rootStack.node.findAll().filter((node) => Stack.isStack(node)),
    );

  /** Returns the `Globals` of an included SAM template. */
  private readonly getGlobals = (include: IConstruct | undefined): unknown =>
    this.globals.getOrInsertComputed(include, () =>
      include && CfnElement.isCfnElement(include) && !CfnResource.isCfnResource(include)
        ? this.resolve(getTemplateSections(include).Globals, include)
        : undefined,
    );

  getProperties(resource: CfnResource): JsonObject {
    return getPropertiesWithGlobals(this.getDefinition(resource), this.getGlobals(resource.node.scope));
  }

  /**
   * Whether the resource needs no janitor or guard, because of its DeletionPolicy or that of an enclosing nested stack.
   */
  isRetained(resource: CfnResource): boolean {
    // A guard in a nested stack that outlives its parent would have no handler, so there RetainExceptOnCreate counts.
    const { nestedStackResource } = resource.stack;
    return (
      isAlwaysRetained(this.getDefinition(resource).DeletionPolicy) ||
      (!!nestedStackResource && this.isRetainedOnDelete(nestedStackResource))
    );
  }

  /** Whether `DeleteStack` retains the resource. */
  isRetainedOnDelete(resource: CfnResource): boolean {
    return getResourceAncestry(resource).some((enclosing) =>
      ['Retain', 'RetainExceptOnCreate'].includes(this.getDefinition(enclosing).DeletionPolicy as string),
    );
  }

  /** Returns the resource or parameter with that logical ID. */
  find(stack: Stack, logicalId: unknown): CfnElement | undefined {
    const isPseudo = typeof logicalId !== 'string' || logicalId.startsWith('AWS::');
    return isPseudo ? undefined : this.getElementsByLogicalId(stack).get(logicalId);
  }

  resolve(value: unknown, scope: IConstruct): unknown {
    return resolveKeepingReferences(value, scope, (node) => {
      const { Ref, 'Fn::GetAtt': getAtt } = asJsonObject(node);
      if (Ref === undefined && getAtt === undefined) return undefined;
      const [logicalId, ...attribute] = typeof getAtt === 'string' ? getAtt.split('.') : [Ref ?? getAtt].flat();
      const target = this.find(Stack.of(scope), logicalId);
      if (target instanceof CfnParameter) return target.value;
      if (!target || !CfnResource.isCfnResource(target)) return undefined;
      return getAtt ? target.getAtt(attribute.join('.')) : Tokenization.reverse(target.ref);
    });
  }

  /** Replaces each parameter and output of a nested stack by the value that is passed through it. */
  traceOrigin(value: unknown): unknown {
    return replaceNodes(value, (node) =>
      isReference(node) ? this.traceOrigin(this.findPassedValue(node.target, node.displayName)) : undefined,
    );
  }

  /** Returns the resources of `types` that the value's origin refers to. */
  findSourceResources(value: unknown, ...types: string[]): CfnResource[] {
    return [...new Set(getReferencedResources(this.traceOrigin(value)))].filter((resource) =>
      isOfType(resource, ...types),
    );
  }

  /** Returns equal keys for two values that denote the same ID, whether by `Ref`, `Fn::GetAtt` or a parameter. */
  getKey(value: unknown): string {
    return JSON.stringify(
      replaceNodes(this.traceOrigin(value), (node) => {
        if (!isReference(node)) return undefined;
        const isId =
          isOfType(node.target, VPC_TYPE, SUBNET_TYPE, SECURITY_GROUP_TYPE) &&
          /^(Ref|(Vpc|Subnet|Group)Id)$/.test(node.displayName);
        return { [isId ? 'Ref' : node.displayName]: node.target.node.path };
      }) ?? null,
    );
  }

  findPassedValue(target: IConstruct, attribute: string): unknown {
    if (target instanceof CfnParameter) {
      const { nestedStackResource } = target.stack;
      return (
        nestedStackResource && asJsonObject(this.getProperties(nestedStackResource).Parameters)[getLogicalId(target)]
      );
    }
    if (!attribute.startsWith('Outputs.') || !CfnResource.isCfnResource(target)) return undefined;
    const output = getElements(this.findNestedStack(target) ?? target).find(
      (element) => element instanceof CfnOutput && `Outputs.${getLogicalId(element)}` === attribute,
    );
    return output && this.getDefinition(output).Value;
  }
}
