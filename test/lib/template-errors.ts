// Finds the errors for which CloudFormation would reject a synthesized template.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export const readTemplate = (app, stack) => JSON.parse(readFileSync(join(app.outdir, stack.templateFile), 'utf8'));

/** The logical ids that a value names, leaving out the branches that `isTrue` rules out. */
function getReferencedNames(value, isTrue?) {
  if (typeof value !== 'object' || value === null) return [];
  if (value['Fn::If'] && isTrue) return getReferencedNames(value['Fn::If'][isTrue(value['Fn::If'][0]) ? 1 : 2], isTrue);
  const name = value.Ref ?? value['Fn::GetAtt']?.[0];
  if (name) return name.startsWith('AWS::') ? [] : [name];
  return [...(value.DependsOn ?? []), ...Object.values(value).flatMap((inner) => getReferencedNames(inner, isTrue))];
}

function findCycles({ Resources = {} }) {
  let left = Object.keys(Resources);
  for (let count; count !== left.length;) {
    count = left.length;
    left = left.filter((id) => getReferencedNames(Resources[id]).some((target) => left.includes(target)));
  }
  return left.map((id) => `${id} is in or behind a cycle`);
}

/** Each template of a random app has one condition of its own, whose value is `conditionValue`. */
function findMissingTargets({ Resources = {}, Outputs = {}, Parameters = {}, Conditions = {} }, conditionValue) {
  const evaluate = (expression) => {
    const [[name, operands]] = Object.entries(expression);
    if (name === 'Condition') return isTrue(operands);
    if (name === 'Fn::Equals') return conditionValue;
    const values = operands.map(evaluate);
    return { 'Fn::Not': !values[0], 'Fn::And': values.every(Boolean), 'Fn::Or': values.some(Boolean) }[name];
  };
  const isTrue = (name) => name === undefined || evaluate(Conditions[name]);
  const isPresent = (id) => id in Parameters || (id in Resources && isTrue(Resources[id].Condition));
  return Object.entries({ ...Resources, ...Outputs })
    .filter(([, entry]) => isTrue(entry.Condition))
    .flatMap(([id, entry]) =>
      getReferencedNames(entry, isTrue).flatMap((target) =>
        isPresent(target) ? [] : `${id} needs the absent ${target}`,
      ),
    );
}

export const findTemplateErrors = (template) => [
  ...findCycles(template),
  ...findMissingTargets(template, true),
  ...findMissingTargets(template, false),
];
