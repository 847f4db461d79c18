// Boolean formulas over values that are known only during deployment, such as "this resource is created".
import { findReachable } from '../../core/template/references.ts';

/** A string is a variable. Equal strings are the same variable. */
export type Formula = boolean | string | { readonly not: Formula } | { readonly all: readonly Formula[] };

export const buildNot = (formula: Formula): Formula => (typeof formula === 'boolean' ? !formula : { not: formula });

export function buildAnd(parts: readonly Formula[]): Formula {
  if (parts.includes(false)) return false;
  const open = parts.filter((part) => part !== true);
  return open.length > 1 ? { all: open } : (open[0] ?? true);
}

export const buildOr = (parts: readonly Formula[]): Formula => buildNot(buildAnd(parts.map(buildNot)));

/** Returns a variable for `subject = value`, which excludes every other value. Neither may contain a line break. */
export const hasValue = (subject: string, value: string): Formula => `${subject}\n${value}`;

function areCompatible(variables: readonly string[]): boolean {
  const subjects = variables.flatMap((variable) => /^.*\n/s.exec(variable)?.[0] ?? []);
  return new Set(subjects).size === subjects.length;
}

/** A formula with more variables is assumed to be satisfiable. */
const MAX_VARIABLES = 10;

const getOperands = (formula: Formula): readonly Formula[] =>
  typeof formula !== 'object' ? [] : 'not' in formula ? [formula.not] : formula.all;

function evaluateFormula(formula: Formula, known: Map<Formula, boolean>): boolean {
  if (typeof formula === 'boolean') return formula;
  if (typeof formula === 'string' || known.has(formula)) return known.get(formula) === true;
  const result =
    'not' in formula ? !evaluateFormula(formula.not, known) : formula.all.every((part) => evaluateFormula(part, known));
  known.set(formula, result);
  return result;
}

/** Returns true if some assignment of the variables makes every formula true. */
export function isSatisfiable(...parts: readonly Formula[]): boolean {
  const formula = buildAnd(parts);
  if (typeof formula === 'boolean') return formula;
  const variables = [...findReachable<Formula>(formula, getOperands)].filter((part) => typeof part === 'string');
  if (variables.length > MAX_VARIABLES) return true;
  for (let choice = 0; choice < 2 ** variables.length; choice += 1) {
    const chosen = variables.filter((_, bit) => ((choice >> bit) & 1) === 1);
    if (evaluateFormula(formula, new Map(chosen.map((variable) => [variable, true]))) && areCompatible(chosen))
      return true;
  }
  return false;
}
