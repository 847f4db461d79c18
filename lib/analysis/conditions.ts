// The template conditions under which a resource exists or a value applies.
import { CfnCondition, Fn, Token } from 'aws-cdk-lib';
import type { CfnResource, ICfnRuleConditionExpression, Stack } from 'aws-cdk-lib';
import { asJsonObject, isAbsent } from '../../core/template/values.ts';
import { computeShortHash, getResourceAncestry } from './tree.ts';
import type { ResourceResolver } from './resource-resolver.ts';

/** A template condition with a required value. A list of clauses is their conjunction. */
export interface Clause {
  readonly stack: Stack;
  readonly name: string;
  readonly isTrue: boolean;
}

export interface Branch {
  readonly value: unknown;
  readonly when: Clause[];
}

const includesClause = (clauses: Clause[], { stack, name, isTrue }: Clause): boolean =>
  clauses.some((clause) => clause.stack === stack && clause.name === name && clause.isTrue === isTrue);

/** Whether no conjunction in `left` can be true together with a conjunction in `right`. */
export const areMutuallyExclusive = (left: Clause[][], right: Clause[][]): boolean =>
  left.every((clauses) =>
    right.every((others) => clauses.some((clause) => includesClause(others, { ...clause, isTrue: !clause.isTrue }))),
  );

export const subtractClauses = (clauses: Clause[], known: Clause[]): Clause[] =>
  clauses.filter((clause, index) => !includesClause([...known, ...clauses.slice(0, index)], clause));

export const formatClauses = (clauses: Clause[]): string =>
  clauses
    .map(({ name, isTrue }) => `${isTrue ? '' : '!'}${name}`)
    .sort()
    .join();

/** Returns the resource's Condition and that of each enclosing nested stack. */
export function getExistenceClauses(resolver: ResourceResolver, resource: CfnResource | undefined): Clause[] {
  return (resource ? getResourceAncestry(resource) : []).flatMap((enclosing) => {
    const name = resolver.getDefinition(enclosing).Condition;
    return typeof name === 'string' ? [{ stack: enclosing.stack, name, isTrue: true }] : [];
  });
}

/**
 * Returns the clauses that `stack`'s existence does not imply, or `undefined` if one of them belongs to another
 * template.
 */
export function findLocalClauses(resolver: ResourceResolver, stack: Stack, clauses: Clause[]): Clause[] | undefined {
  const needed = subtractClauses(clauses, getExistenceClauses(resolver, stack.nestedStackResource));
  return needed.every((clause) => clause.stack === stack) ? needed : undefined;
}

/** Returns each value that an `Fn::If` can have under `when`, except `AWS::NoValue`. */
export function getBranches(value: unknown, stack: Stack, when: Clause[]): Branch[] {
  const choice = asJsonObject(value)['Fn::If'];
  if (!Array.isArray(choice)) return isAbsent(value) ? [] : [{ value, when }];
  const [name, ...values] = choice as [string, unknown, unknown];
  return [true, false].flatMap((isTrue, index) =>
    includesClause(when, { stack, name, isTrue: !isTrue })
      ? []
      : getBranches(values[index], stack, subtractClauses([...when, { stack, name, isTrue }], [])),
  );
}

function toConditionExpression({ name, isTrue }: Clause): ICfnRuleConditionExpression {
  const condition = Token.asAny({ Condition: name });
  return isTrue ? (condition as ICfnRuleConditionExpression) : Fn.conditionNot(condition);
}

/** Returns the name of a condition for the disjunction of `anyOf`, or `undefined` if that is always true. */
function getOrCreateCondition(stack: Stack, ...anyOf: Clause[][]): string | undefined {
  if (anyOf.some((clauses) => clauses.length === 0)) return undefined;
  const distinct = new Map(anyOf.map((clauses) => [formatClauses(clauses), clauses]));
  const [firstClause, ...others] = [...distinct.values()].flat();
  if (firstClause?.isTrue && others.length === 0) return firstClause.name;

  const name = `EniJanitorWhen${computeShortHash([...distinct.keys()].sort().join('|'))}`;
  if (!stack.node.tryFindChild(name)) {
    const terms = [...distinct.values()].map((clauses) => Fn.conditionAnd(...clauses.map(toConditionExpression)));
    new CfnCondition(stack, name, { expression: Fn.conditionOr(...terms) }).overrideLogicalId(name);
  }
  return name;
}

export function setCondition(resource: CfnResource, ...anyOf: Clause[][]): void {
  const name = getOrCreateCondition(resource.stack, ...anyOf);
  if (name) resource.addOverride('Condition', name);
}
