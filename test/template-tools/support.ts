import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { dump } from 'js-yaml';
import { check } from '../../cli/commands/check/index.ts';
import { parseTemplate } from '../../core/template/parse.ts';

export const scratch = mkdtempSync(join(tmpdir(), 'check-'));
afterAll(() => rmSync(scratch, { recursive: true }));

let saved = 0;
export function saveFile(content) {
  const file = join(scratch, `template-${saved++}`);
  writeFileSync(file, content);
  return file;
}

/** Writes `files`, by relative path, to a new directory, and returns the directory. */
export function saveDirectory(files) {
  const directory = join(scratch, `directory-${saved++}`);
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), content as string);
  }
  return directory;
}

export const parseText = (text) => parseTemplate(text);

export async function checkPath(paths, options = {}) {
  const { exitCode, document, lines } = await check([paths].flat(), options);
  return { exitCode, ...document, printed: lines((_, text) => text) };
}

/** Runs `--fix`, and returns its report and the file's new text. */
export async function fixText(text) {
  const file = saveFile(text);
  return { ...(await checkPath(file, { fix: true })), text: readFileSync(file, 'utf8') };
}

export const checkText = (text, options = {}) => checkPath(saveFile(text), options);

/** Returns the logical IDs of the findings and of the skipped checks. */
export async function listFlaggedIds(text) {
  const { findings, unchecked, refused } = await checkText(text);
  expect(refused).toBeUndefined();
  return { flagged: findings.map(({ id }) => id), unchecked: unchecked.map(({ id }) => id) };
}

export const CLEAR = { flagged: [], unchecked: [] };
export const toFlagged = (...ids) => ({ flagged: ids, unchecked: [] });
export const toSkipped = (...ids) => ({ flagged: [], unchecked: ids });

/** Applies the edit instructions in the printed report to `text`. */
function applyInstructions(printed, text) {
  const starts = [0, ...[...text.matchAll(/\n/g)].map(({ index }) => index + 1), text.length];
  const parseSpan = (instruction) => {
    const [a, b, c, d] = instruction.match(/\d+/g).map(Number);
    if (instruction.includes('Add after')) return [starts[a], starts[a], '\n'];
    if (instruction.includes('Add at')) return [starts[a - 1] + b - 1, starts[a - 1] + b - 1, ''];
    if (instruction.includes('column')) return [starts[a - 1] + b - 1, starts[c - 1] + d, ''];
    return [starts[a - 1], starts[b ?? a], '\n'];
  };
  const steps = printed
    .join('\n')
    .matchAll(/^ {2}((?:Add|Replace|Delete) .*\d.*)\n((?:(?! {2}(?:Add|Replace|Delete) ).+\n)*)/gm);
  return [...steps]
    .map(([, instruction, lines]) => ({ span: parseSpan(instruction), lines: lines.trimEnd() }))
    .sort((a, b) => b.span[0] - a.span[0] || b.span[1] - a.span[1])
    .reduce(
      (result, { span: [start, end, eol], lines }) =>
        result.slice(0, start) + (lines && lines + eol) + result.slice(end),
      text,
    );
}

/** Repeatedly removes the unreferenced resources. The remaining ones are in a cycle. */
function findCycleMembers({ Resources }) {
  const hasReference = (from, to) =>
    new RegExp(`("|\\$\\{)${to}["}.]`).test(JSON.stringify({ ...Resources[from], Type: '' }));
  let left = Object.keys(Resources);
  for (let round = left.length; round > 0; round--)
    left = left.filter((id) => left.some((other) => hasReference(other, id)));
  return left;
}

/**
 * Applies the printed fixes, asserts that the result has no finding or cycle and equals that of `--fix`, and returns
 * it.
 */
export async function applyPrintedFixes(text) {
  const before = await checkText(text);
  expect(before.findings).not.toEqual([]);
  const after = applyInstructions(before.printed, text);
  expect(await checkText(after)).toMatchObject({ result: 'clear', findings: [] });
  const data = text.startsWith('{') ? JSON.parse(after) : parseText(after);
  if (before.findings.every(({ manual }) => !manual)) expect(parseText((await fixText(text)).text)).toEqual(data);
  expect(findCycleMembers(data)).toEqual([]);
  return data;
}

/** Converts a template to each common format. */
export const FORMATS = Object.entries({
  'YAML as written': (text) => text,
  'block YAML': (text) => dump(parseText(text), { indent: 4, seqNoIndent: true, seqInlineFirst: false, noRefs: true }),
  'JSON with tabs': (text) => JSON.stringify(parseText(text), null, '\t'),
  'JSON with CRLF': (text) => JSON.stringify(parseText(text), null, 2).replaceAll('\n', '\r\n'),
  'JSON on one line': (text) => JSON.stringify(parseText(text)),
});

export const NETWORK = `
Resources:
  Vpc:
    Type: AWS::EC2::VPC
  SubnetA:
    Type: AWS::EC2::Subnet
    Properties: { VpcId: !Ref Vpc }
  Group:
    Type: AWS::EC2::SecurityGroup
    Properties: { VpcId: !Ref Vpc }`;

export const GATEWAY = `
  Gateway:
    Type: AWS::EC2::InternetGateway
  Attachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties: { VpcId: !Ref Vpc, InternetGatewayId: !Ref Gateway }`;

export const FUNCTION = `
  Worker:
    Type: AWS::Lambda::Function
    Properties:
      VpcConfig: { SubnetIds: [!Ref SubnetA], SecurityGroupIds: [!Ref Group] }`;

export const SERVICE = `
  Service:
    Type: AWS::ECS::Service
    Properties:
      DesiredCount: 2`;

/** Formats a resource, with its properties on one line and `attributes` after them. */
export const buildResource = (id, type, properties = '', ...attributes) =>
  [`\n  ${id}:`, `Type: ${type}`, `Properties: { ${properties} }`, ...attributes].join('\n    ');
