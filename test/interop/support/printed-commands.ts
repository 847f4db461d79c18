// Extracts from the source every AWS CLI command that we can print, so that a new one cannot be missed.
import { readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import ts from 'typescript';
import { VPC_COMPONENTS } from '../../../cli/blockers/network/vpc-components.ts';
import { DELETE_COMMANDS } from '../../../cli/blockers/stack/abandoned-resources.ts';
import { CONTENT_LOOKUPS } from '../../../cli/blockers/stack/failed-resource.ts';
import { LAUNCHERS } from '../../../core/explain/instance-launchers.ts';
import { INSTANCE_OWNER, ENI_OWNERS } from '../../../core/explain/eni-owners.ts';
import { ENDPOINT_MANAGERS, OPERATORS, OTHER_ENDPOINT_MANAGER } from '../../../core/explain/managed-resources.ts';
import { ROOT } from '../../../scripts/bench/programs.ts';

const RULES = [INSTANCE_OWNER, ...ENI_OWNERS];
const changes = RULES.flatMap(({ replaceSecurityGroups, removeSubnet, deleteOwner }) =>
  [replaceSecurityGroups?.command ?? [], removeSubnet?.command ?? [], deleteOwner ?? []].flat(),
);
const getLookupCommands = (rows) => rows.flatMap(({ lookup }) => lookup ?? []);

/** Patterns that reach `buildAwsCommand` from a table, by file and argument. */
const TABLES = {
  'core/explain/remediation.ts pattern': [
    ...changes.filter((change) => change.includes('{')),
    ...getLookupCommands(RULES),
  ],
  'core/explain/instances.ts launcher.lookup': getLookupCommands(LAUNCHERS),
  'core/explain/managed-resources.ts manager.lookup': getLookupCommands([
    ...OPERATORS,
    ...ENDPOINT_MANAGERS,
    OTHER_ENDPOINT_MANAGER,
  ]),
  'cli/blockers/stack/abandoned-resources.ts DELETE_COMMANDS[resource.type]': Object.values(DELETE_COMMANDS),
  'cli/blockers/stack/failed-resource.ts pattern': Object.values(CONTENT_LOOKUPS).flat(),
  'cli/blockers/network/vpc-components.ts pattern': Object.values(VPC_COMPONENTS).flatMap(
    ({ deleteCommands }) => deleteCommands,
  ),
};

const files = ['core', 'lambda', 'cli'].flatMap((directory) =>
  readdirSync(join(ROOT, directory), { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => join(ROOT, directory, name)),
);
const program = ts.createProgram(files, { noResolve: true, noLib: true, module: ts.ModuleKind.Preserve });
const checker = program.getTypeChecker();

const nodes = [];
function collectNodes(node) {
  nodes.push(node);
  ts.forEachChild(node, collectNodes);
}
for (const file of files) collectNodes(program.getSourceFile(file));

const getRelativeFile = (node) => relative(ROOT, node.getSourceFile().fileName);
const findDeclaration = (identifier) => checker.getSymbolAtLocation(identifier)?.valueDeclaration;

const findConstants = (name) => nodes.filter((node) => ts.isVariableDeclaration(node) && node.name.text === name);

/** Returns every string that the expression can evaluate to. */
function getPossibleValues(node) {
  if (ts.isStringLiteralLike(node) || ts.isNumericLiteral(node)) return [node.text];
  // The AWS CLI checks only that a computed number is a number.
  if (ts.isBinaryExpression(node) && /^[-*/]$/.test(node.operatorToken.getText())) return ['60'];
  if (ts.isConditionalExpression(node)) return [node.whenTrue, node.whenFalse].flatMap(getPossibleValues);
  if (ts.isTemplateExpression(node)) {
    const extend = (starts, { expression, literal }) =>
      starts.flatMap((start) => getPossibleValues(expression).map((value) => start + value + literal.text));
    return node.templateSpans.reduce(extend, [node.head.text]);
  }
  const declaration = ts.isIdentifier(node) && findDeclaration(node);
  if (declaration && ts.getCombinedNodeFlags(declaration) & ts.NodeFlags.Const && declaration.initializer) {
    return getPossibleValues(declaration.initializer);
  }
  const constants = ts.isIdentifier(node) && /^[A-Z_]+$/.test(node.text) ? findConstants(node.text) : [];
  // The program does not resolve imports, so an imported constant is found by name.
  if (constants.length === 1) return getPossibleValues(constants[0].initializer);
  const location = `${getRelativeFile(node)} ${node.getText()}`;
  if (TABLES[location]) return TABLES[location];
  const callArguments = declaration && ts.isParameter(declaration) ? findCallArguments(declaration) : [];
  if (callArguments.length === 0) throw new Error(`Cannot resolve the commands in ${location}: add them to TABLES.`);
  return callArguments.flatMap(getPossibleValues);
}

/** Returns what the calls in the same file pass for `parameter`. */
function findCallArguments(parameter) {
  const owner = parameter.parent;
  const declaration = ts.isArrowFunction(owner) ? owner.parent : owner;
  return nodes
    .filter((node) => ts.isCallExpression(node) && findDeclaration(node.expression) === declaration)
    .map((call) => call.arguments[owner.parameters.indexOf(parameter)]);
}

function isCommandBuilderUse(node) {
  if (!ts.isIdentifier(node) || ts.isImportSpecifier(node.parent)) return false;
  const [source] = checker.getSymbolAtLocation(node)?.declarations ?? [];
  return source && ts.isImportSpecifier(source) && (source.propertyName ?? source.name).text === 'buildAwsCommand';
}

function getPatternArguments(use) {
  if (use.parent.expression !== use)
    throw new Error(`${getRelativeFile(use)} uses buildAwsCommand without calling it.`);
  return getPossibleValues(use.parent.arguments[0]);
}

const sortUnique = (values) => [...new Set(values)].sort();

/** Whole commands, such as `ec2 delete-subnet --subnet-id {id}`. */
export const PATTERNS = sortUnique(nodes.filter(isCommandBuilderUse).flatMap(getPatternArguments));

const texts = nodes.filter((node) => ts.isStringLiteral(node) || ts.isTemplateLiteralToken(node));

/** Commands that advice only names, with any options that it mentions, such as `ecs delete-service`. */
export const MENTIONED_COMMANDS = sortUnique([
  ...changes.filter((change) => !change.includes('{')),
  ...texts.flatMap(({ text }) => text.match(/(?<=\baws )[a-z\d-]+ [a-z\d-]+( --[a-z-]+)*/g) ?? []),
]);
