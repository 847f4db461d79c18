// Every use of private or version-dependent CDK APIs.
import type { CfnElement, IResolvable } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { Aspects, Stack, CfnResource } from 'aws-cdk-lib';
import type { JsonObject } from '../core/template/values.ts';
import { getStage } from './analysis/tree.ts';

/** Returns the element's template fragment, with unresolved tokens. The CDK's own libraries also call this method. */
export const getTemplateSections = (element: CfnElement): Record<string, JsonObject | undefined> =>
  (element as unknown as { _toCloudFormation(): Record<string, JsonObject> })._toCloudFormation();

/** Whether the CDK threw this because a resource's properties are invalid. */
export const isInvalidPropertiesError = (error: unknown): boolean =>
  (error as { type?: unknown } | undefined)?.type === 'CfnSynthesisError';

/** Returns the reference inside a token from `Stack.consumeReference`. The member's name depends on the CDK version. */
export function getWrappedReference(token: IResolvable): unknown {
  const { wrapped, reference } = token as { wrapped?: unknown; reference?: unknown };
  return wrapped ?? reference;
}

/** The output directory is not a reliable indicator, because it may contain the files of an earlier run. */
export const isSynthesized = (stage: IConstruct): boolean => (stage as { assembly?: unknown }).assembly !== undefined;

/**
 * Calls `action` during synthesis, once per stack: after every Aspect of the Stage, and before the CDK renders
 * dependencies and references.
 *
 * The CDK has no such hook, and no Aspect is guaranteed to run last. The CDK's next step reads a private member of each
 * stack, so a getter on that member serves as the hook. No public method reads it, so an Aspect cannot trigger `action`
 * early.
 */
export function runAfterAspects(stage: IConstruct, action: () => void): void {
  function watchStack(stack: IConstruct): void {
    const { _versionReportingEnabled: value } = stack as { _versionReportingEnabled?: boolean };
    Object.defineProperty(stack, '_versionReportingEnabled', { enumerable: false, get: () => (action(), value) });
  }
  // The caller may be an Aspect, which must not add another Aspect. One is needed only if there is no stack yet.
  const stacks = stage.node.findAll().filter((node) => Stack.isStack(node) && getStage(node) === stage);
  stacks.forEach(watchStack);
  if (stacks.length === 0) Aspects.of(stage).add({ visit: (node) => void (Stack.isStack(node) && watchStack(node)) });
}

/** Older versions of `constructs` have no `removeDependency`. */
export function removeNodeDependency({ node }: IConstruct, target: IConstruct): void {
  (node as unknown as { _dependencies: Set<unknown> })._dependencies.delete(target);
}

/** Newer versions of the CDK deprecate `removeDependency`. */
export function removeResourceDependency(source: CfnResource, target: CfnResource): void {
  if (Object.hasOwn(CfnResource.prototype, 'removeResourceDependency')) source.removeResourceDependency(target);
  else source.removeDependency(target);
}

/** Whether the CDK rejected a dependency because of a cycle between stacks. Only the message identifies this error. */
export const isStackCycleError = (error: unknown): boolean => /would create a cyclic reference/.test(String(error));
