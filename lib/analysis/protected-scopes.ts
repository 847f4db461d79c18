// Records the calls of `protect` and `skip`. The call on the innermost scope applies to a construct.
import type { IConstruct } from 'constructs';
import type { EniJanitorProps } from '../props.ts';

export interface Protection {
  readonly props: EniJanitorProps;
}

const protections = new WeakMap<IConstruct, Protection>();
const skipped = new WeakSet<IConstruct>();

/** A later call for the same scope replaces an earlier one. */
export const markProtected = (scope: IConstruct, props: EniJanitorProps): void =>
  void protections.set(scope, { props });

/** `skip` takes precedence over `protect` on the same scope, in either order. */
export const markSkipped = (scope: IConstruct): void => void skipped.add(scope);

const findMarkedScope = ({ node }: IConstruct): IConstruct =>
  node.scopes.findLast((scope) => skipped.has(scope) || protections.has(scope)) ?? node.root;

export const isSkipped = (construct: IConstruct): boolean => skipped.has(findMarkedScope(construct));

export const findProtection = (construct: IConstruct): Protection | undefined =>
  isSkipped(construct) ? undefined : protections.get(findMarkedScope(construct));

/** Only `dryRun` is inherited from outer calls, so that overriding another prop cannot end a dry run. */
export function findProtectionProps(construct: IConstruct): EniJanitorProps | undefined {
  const props = findProtection(construct)?.props;
  const dryRunValues = construct.node.scopes.flatMap((scope) => protections.get(scope)?.props.dryRun ?? []);
  return props && { ...props, dryRun: dryRunValues.at(-1) };
}
