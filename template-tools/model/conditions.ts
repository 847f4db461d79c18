// Converts a template's conditions to Boolean formulas.
import { asJsonObject, asList, getPath, isAbsent, isIntrinsic } from '../../core/template/values.ts';
import type { JsonObject } from '../../core/template/values.ts';
import { buildAnd, buildOr, hasValue, isSatisfiable, buildNot } from './formula.ts';
import type { Formula } from './formula.ts';
import { isTrue } from './values.ts';

const isLiteral = (value: unknown): boolean => value !== undefined && typeof value !== 'object' && !isIntrinsic(value);

/** Normalizes literals that CloudFormation may treat as equal, such as `yes` and `true`, or `1.0` and `1`. */
function normalizeLiteral(literal: unknown): string {
  const text = String(literal);
  if (/^(true|yes|on|false|no|off)$/i.test(text)) return String(isTrue(text));
  return text === '' || Number.isNaN(Number(text)) ? text : String(Number(text));
}

/** Returns every possible result of an `Fn::FindInMap`. A key that is an intrinsic function matches any key. */
function listMappedValues(mappings: unknown, [map, first, second, options]: readonly unknown[]): string[] | undefined {
  let found = [mappings];
  for (const key of [map, first, second]) {
    if (found.some(isIntrinsic)) return undefined;
    found = found.flatMap((level) =>
      isLiteral(key) ? [getPath(level, String(key))] : Object.values(asJsonObject(level)),
    );
  }
  const values = [...found, getPath(options, 'DefaultValue')].filter((value) => value !== undefined);
  return values.length > 0 && values.every(isLiteral) ? values.map(normalizeLiteral) : undefined;
}

/** CloudFormation allows 200 conditions in a template. */
const MAX_CONDITION_DEPTH = 200;

export class Conditions {
  private readonly byName = new Map<string, Formula>();
  private readonly constants = new Map<string, boolean | undefined>();
  private depth = 0;
  private readonly data: JsonObject;
  private readonly resolve: (value: unknown) => unknown;

  /** @param resolve Qualifies the references in a value, so that nested stacks share variables with their parent. */
  constructor(data: JsonObject, resolve: (value: unknown) => unknown) {
    this.data = data;
    this.resolve = resolve;
  }

  getFormula(name: string): Formula {
    const known = this.byName.get(name);
    if (known !== undefined) return known;
    // An undefined or circular condition is a free variable.
    const unknown = this.toVariable({ Ref: `condition ${name}` });
    this.byName.set(name, unknown);
    const definition = getPath(this.data, 'Conditions', name);
    this.depth += 1;
    const formula =
      definition === undefined || this.depth > MAX_CONDITION_DEPTH ? unknown : this.parseCondition(definition);
    this.depth -= 1;
    this.byName.set(name, formula);
    return formula;
  }

  /** Returns the condition's value if it is the same in every deployment, and otherwise `undefined`. */
  getConstantValue(name: string): boolean | undefined {
    if (!this.constants.has(name)) {
      const [mayHold, mayFail] = [isSatisfiable(this.getFormula(name)), isSatisfiable(buildNot(this.getFormula(name)))];
      this.constants.set(name, mayHold === mayFail ? undefined : mayHold);
    }
    return this.constants.get(name);
  }

  /** Returns the formula under which the unresolved `value` satisfies `test`. */
  buildPredicate(value: unknown, test: (literal: unknown) => boolean): Formula {
    const [name, whenTrue, whenFalse] = asList(getPath(value, 'Fn::If'));
    if (typeof name === 'string') {
      const condition = this.getFormula(name);
      return buildOr([
        buildAnd([condition, this.buildPredicate(whenTrue, test)]),
        buildAnd([buildNot(condition), this.buildPredicate(whenFalse, test)]),
      ]);
    }
    const resolved = this.resolve(value);
    if (!isIntrinsic(resolved)) return test(isAbsent(resolved) ? undefined : resolved);
    const results = new Set(this.listPossibleValues(value, resolved)?.map(test));
    return results.size === 1 ? results.has(true) : JSON.stringify(resolved);
  }

  private parseCondition(expression: unknown): Formula {
    if (isLiteral(expression)) return isTrue(expression);
    const [operator, argument] = Object.entries(asJsonObject(expression))[0] ?? [];
    const parseOperands = (): Formula[] => asList(argument).map((operand) => this.parseCondition(operand));
    if (operator === 'Condition' && typeof argument === 'string') return this.getFormula(argument);
    if (operator === 'Fn::And') return buildAnd(parseOperands());
    if (operator === 'Fn::Or') return buildOr(parseOperands());
    if (operator === 'Fn::Not') return buildNot(buildAnd(parseOperands()));
    return operator === 'Fn::Equals' ? this.buildEquality(asList(argument)) : this.toVariable(expression);
  }

  private buildEquality(operands: readonly unknown[]): Formula {
    const resolved = operands.map((operand) => this.resolve(operand));
    // A literal starts with a quote, so it sorts before an intrinsic function.
    const [left = '', right = ''] = resolved
      .map((value) => JSON.stringify(isLiteral(value) ? String(value) : value))
      .sort();
    if (left === right) return true;
    const [leftValues, rightValues] = operands.map((operand, index) =>
      this.listPossibleValues(operand, resolved[index]),
    );
    if (leftValues && rightValues && !leftValues.some((value) => rightValues.includes(value))) return false;
    return resolved.filter(isLiteral).length === 1 ? hasValue(right, left) : `${left} = ${right}`;
  }

  /** Returns an operand's possible values if `AllowedValues` or a mapping limits them. A default is not a limit. */
  private listPossibleValues(declared: unknown, resolved: unknown): string[] | undefined {
    if (isLiteral(resolved)) return [normalizeLiteral(resolved)];
    const lookup = getPath(declared, 'Fn::FindInMap');
    if (Array.isArray(lookup)) return listMappedValues(this.data.Mappings, lookup);
    const parameter = getPath(this.data, 'Parameters', String(getPath(declared, 'Ref')));
    const allowed = getPath(parameter, 'AllowedValues');
    const isPlain = ['String', 'Number'].includes(getPath(parameter, 'Type') as string);
    return isPlain && Array.isArray(allowed) ? allowed.map(normalizeLiteral) : undefined;
  }

  private toVariable(expression: unknown): string {
    return JSON.stringify(this.resolve(expression) ?? null);
  }
}
