// Queries on the construct tree.
import { createHash } from 'node:crypto';
import { CfnElement, CfnResource, Stack, Stage } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';

export const isOfType = (node: IConstruct, ...types: string[]): node is CfnResource =>
  CfnResource.isCfnResource(node) && types.includes(node.cfnResourceType);

/** Returns the stack followed by its ancestors, root stack last. */
export const getStackAncestry = (stack: Stack): Stack[] =>
  stack.nestedStackParent ? [stack, ...getStackAncestry(stack.nestedStackParent)] : [stack];

export const getRootStack = (stack: Stack): Stack =>
  stack.nestedStackParent ? getRootStack(stack.nestedStackParent) : stack;

/** Whether `stack` is `ancestor`, or is nested in it at any depth. */
export const isWithin = (stack: Stack, ancestor: Stack): boolean => getStackAncestry(stack).includes(ancestor);

/** Returns the nearest common ancestor, or `undefined` for different root stacks. */
export const findCommonStack = (left: Stack, right: Stack): Stack | undefined =>
  getStackAncestry(left).find((ancestor) => isWithin(right, ancestor));

/** Returns the resource followed by the `AWS::CloudFormation::Stack` resource of each enclosing nested stack. */
export const getResourceAncestry = (resource: CfnResource): CfnResource[] => [
  resource,
  ...getStackAncestry(resource.stack).flatMap((stack) => stack.nestedStackResource ?? []),
];

/** An App is a Stage too. */
export const getStage = (scope: IConstruct): IConstruct =>
  Stage.isStage(scope) ? scope : (Stage.of(scope) ?? scope.node.root);

export const getResources = (scope: IConstruct): CfnResource[] =>
  scope.node.findAll().filter((node) => CfnResource.isCfnResource(node));

/** Returns the template elements under `scope`. By default it excludes nested stacks, and so covers one template. */
export function getElements(
  scope: IConstruct,
  isBoundary: (node: IConstruct) => boolean = (node) => Stack.isStack(node),
  found: CfnElement[] = [],
): CfnElement[] {
  for (const child of scope.node.children) {
    if (CfnElement.isCfnElement(child)) found.push(child);
    if (!isBoundary(child)) getElements(child, isBoundary, found);
  }
  return found;
}

/** Joins the construct's path into one ID. The root stack is omitted, so that logical IDs do not depend on its name. */
export function getPathId({ node: { scopes } }: IConstruct): string {
  const rootStackIndex = scopes.findIndex((construct) => Stack.isStack(construct));
  return scopes
    .slice(rootStackIndex + 1)
    .map(({ node }) => node.id)
    .join('-');
}

export const computeShortHash = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 8);

/** Hashes a text that contains quoted construct paths, after removing the root stack's name from each. */
export const hashWithoutStackName = (stack: Stack, text: string): string =>
  computeShortHash(text.replaceAll(`"${getRootStack(stack).node.path}/`, '"'));

export const removeConstruct = ({ node }: IConstruct): void => void node.scope?.node.tryRemoveChild(node.id);
