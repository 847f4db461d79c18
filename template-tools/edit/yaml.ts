// Formats template data as idiomatic YAML, with short tags such as `!Ref`.
import { COLLECTION_STYLE, DEFAULT_SCALAR_STYLE_RULES, DUMP_SCHEMA, jsToAst, present, SCALAR_STYLE } from 'js-yaml';
import type { Node, ScalarStyleRule } from 'js-yaml';
import { MAX_DEPTH } from '../../core/template/parse.ts';

const MAX_INLINE_INTRINSIC_LENGTH = 120;

/** YAML 1.2 allows these in a flow collection without quotes, but YAML 1.1 parsers, such as the AWS CLI's, do not. */
const quoteYaml11Indicators: ScalarStyleRule = (layout) => {
  if (layout.style === SCALAR_STYLE.PLAIN && /^:|\?/.test(layout.node.value)) layout.style = SCALAR_STYLE.SINGLE_QUOTED;
};
const scalarStyleRules = [...Object.values(DEFAULT_SCALAR_STYLE_RULES), quoteYaml11Indicators];

// DUMP_SCHEMA quotes a string that YAML 1.1, which CloudFormation reads, would parse as a date or a Boolean.
const formatNode = (contents: Node | null, indent = 2): string =>
  present([{ contents, directives: [] }], {
    schema: DUMP_SCHEMA,
    lineWidth: -1,
    maxDepth: MAX_DEPTH,
    indent,
    scalarStyleRules,
  });

const toFlowStyle = (node: Node): Node =>
  node.kind === 'mapping' || node.kind === 'sequence' ? { ...node, style: COLLECTION_STYLE.FLOW } : node;

/** An intrinsic function whose argument is a mapping keeps its long form, because a node cannot have two tags. */
function applyShortTags(node: Node): Node {
  if (node.kind === 'sequence') return { ...node, items: node.items.map(applyShortTags) };
  if (node.kind !== 'mapping') return node;
  const items = node.items.map(({ key, value }) => ({ key, value: applyShortTags(value) }));
  const { key, value } = (items.length === 1 && items[0]) || {};
  const name = key?.kind === 'scalar' && /^(?:Fn::(\w+)|(Ref|Condition))$/.exec(key.value);
  if (!name || !value || value.kind === 'alias' || !/:(str|seq)$/.test(value.tag)) return { ...node, items };
  const intrinsic = { ...value, tag: `!${name[1] ?? name[2]}`, tagged: true };
  const isShort = formatNode(toFlowStyle(intrinsic)).trimEnd().length <= MAX_INLINE_INTRINSIC_LENGTH;
  return isShort ? toFlowStyle(intrinsic) : intrinsic;
}

function toNode(value: unknown, shortTags: boolean): Node | null {
  const node = jsToAst(value, DUMP_SCHEMA, { noRefs: true, maxDepth: MAX_DEPTH })[0]?.contents ?? null;
  return node && shortTags ? applyShortTags(node) : node;
}

export function formatFlowYaml(value: unknown): string {
  const node = toNode(value, true);
  return formatNode(node && toFlowStyle(node)).trimEnd();
}

export const formatYaml = (value: unknown, { indent = 2, shortTags = true } = {}): string =>
  formatNode(toNode(value, shortTags), indent);
