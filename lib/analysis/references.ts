// Resolves tokens to template values that keep the CDK's `Reference` object in place of each `Ref` and `Fn::GetAtt`.
import { CfnResource, Reference, DefaultTokenResolver, Tokenization } from 'aws-cdk-lib';
import type { IFragmentConcatenator, IPostProcessor, IResolvable, IResolveContext } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { asList, getPath, isAbsent, collectNodes, asJsonObject, replaceNodes } from '../../core/template/values.ts';
import { getWrappedReference } from '../cdk-internals.ts';

export const isReference = (value: unknown): value is Reference =>
  typeof value === 'object' && value !== null && Reference.isReference(value);

export const getReferencedResources = (value: unknown): CfnResource[] =>
  collectNodes(value).flatMap((node) =>
    isReference(node) && CfnResource.isCfnResource(node.target) ? [node.target] : [],
  );

/** Whether the value is absent, or is an `Fn::If` with an `AWS::NoValue` branch. */
export const isOptional = (value: unknown): boolean =>
  isAbsent(value) || asList(getPath(value, 'Fn::If')).slice(1).some(isOptional);

/** CloudFormation does not resolve secure dynamic references in a custom resource's properties. */
export const hasSecret = (value: unknown): boolean =>
  collectNodes(value).some((node) => typeof node === 'string' && /\{\{resolve:(secretsmanager|ssm-secure):/.test(node));

const JOIN: IFragmentConcatenator = {
  join(left: unknown, right: unknown) {
    if (left === undefined || right === undefined) return left ?? right;
    const fragments = [left, right] as string[];
    return fragments.some((node) => typeof node === 'object') ? { 'Fn::Join': ['', fragments] } : fragments.join('');
  },
};

/** Exposes the wrapped reference's target but renders as the wrapper, so that a copy keeps its `ReferenceStrength`. */
class WrappedReference extends Reference {}

function findReference(token: IResolvable): Reference | undefined {
  const reference = getWrappedReference(token);
  if (isReference(reference))
    return new WrappedReference(token, reference.target, reference.displayName, token.typeHint);
  return isReference(token) ? token : undefined;
}

/** The CDK resolves nested tokens repeatedly, so each reference is temporarily replaced by a numbered `Ref`. */
class NumberingResolver extends DefaultTokenResolver {
  readonly references = new Map<unknown, Reference>();

  override resolveToken(token: IResolvable, context: IResolveContext, postProcessor: IPostProcessor): unknown {
    const reference = findReference(token);
    // A reference that resolves to a string is a variable of an `Fn::Sub`, and must remain a string.
    if (!reference || typeof token.resolve(context) === 'string') {
      return super.resolveToken(token, context, postProcessor);
    }
    const number = `#${this.references.size}`;
    this.references.set(number, reference);
    return { Ref: number };
  }
}

/**
 * `findLiteralReference` returns the reference for a `Ref` or `Fn::GetAtt` that was written with a literal logical ID.
 */
export function resolveKeepingReferences(
  value: unknown,
  scope: IConstruct,
  findLiteralReference: (node: object) => unknown,
): unknown {
  const resolver = new NumberingResolver(JOIN);
  const resolved: unknown = Tokenization.resolve(value, { scope, resolver, preparing: true });
  return replaceNodes(
    resolved,
    (node) => resolver.references.get(asJsonObject(node).Ref) ?? findLiteralReference(node),
  );
}
