// `check --fix`: applies the automatic fixes, and writes the templates in place.
import { isDeepStrictEqual } from 'node:util';
import { access, constants } from 'node:fs/promises';
import writeFileAtomic from 'write-file-atomic';
import { Deployment } from '../model/deployment.ts';
import type { LinkedStack, Stacks } from '../model/deployment.ts';
import { checkDeployment } from './findings.ts';
import type { DeploymentReport, TemplateFinding } from './findings.ts';
import { applyChanges } from '../edit/changes.ts';
import { applySplices } from '../edit/splices.ts';
import type { SplicedChange } from '../edit/splices.ts';
import { FixSafety } from '../edit/safety.ts';
import { InvalidFileError } from '../source/errors.ts';
import type { SourceTree } from '../source/nested.ts';
import { parseSource } from '../source/source.ts';
import type { Source } from '../source/source.ts';
import type { Rule } from './rules/rule.ts';
import { BYTE_ORDER_MARK, describeSystemError } from '../source/text.ts';
import { CheckRun } from './run.ts';
import type { CheckReport, CheckSettings } from './run.ts';

type Fixes = DeploymentReport['automaticFixes'];

/** A fix that conflicts with another is applied in the next iteration. The limit only guards against a bug. */
const MAX_ITERATIONS = 50;

/** Selects fixes that change different resources and are safe in combination. */
function selectCompatibleFixes(deployment: Deployment, fixes: Fixes): Fixes {
  const touched = new Set<string>();
  const safety = new FixSafety(deployment);
  return fixes.filter((fix) => {
    const entries = fix.map(({ change: { source, path } }) => JSON.stringify([source.file, path[0], path[1]]));
    if (entries.some((entry) => touched.has(entry)) || safety.admit(fix) !== undefined) return false;
    for (const entry of entries) touched.add(entry);
    return true;
  });
}

/** Parses the edited text, and throws unless its data equals the result of `changes`. */
function applyAndVerify(source: Source, changes: readonly SplicedChange[]): Source {
  const expected = applyChanges(
    source.data,
    changes.map(({ change }) => change),
  );
  let cause: unknown;
  try {
    const result = parseSource({ ...source, text: applySplices(source, changes) }, source.framework);
    if (isDeepStrictEqual(result.data, expected)) return result;
  } catch (error) {
    cause = error;
  }
  throw new InvalidFileError(`${source.file} has a layout that --fix cannot edit safely, and was not changed.`, {
    cause,
  });
}

function applyFixesToStacks(stacks: Stacks, fixes: Fixes): Stacks {
  const bySource = Map.groupBy(fixes.flat(), ({ change }) => change.source);
  const replacements = new Map([...bySource].map(([source, changes]) => [source, applyAndVerify(source, changes)]));
  const replace = (tree: SourceTree): SourceTree => ({
    ...tree,
    source: replacements.get(tree.source) ?? tree.source,
    nested: new Map([...tree.nested].map(([id, child]) => [id, typeof child === 'string' ? child : replace(child)])),
  });
  const replaceInStack = (stack: LinkedStack): LinkedStack => ({ ...stack, tree: replace(stack.tree) });
  return { stack: replaceInStack(stacks.stack), exporters: stacks.exporters.map(replaceInStack) };
}

/** Applies the fixes in memory, and returns the changed templates. */
export function applyFixes(stacks: Stacks, rules: readonly Rule[]): Source[] {
  let deployment = new Deployment(stacks);
  const unchanged = new Set(deployment.templates.map(({ source }) => source));
  for (let iteration = 0; iteration < MAX_ITERATIONS; iteration += 1) {
    // The second of two fixes that are unsafe in combination is evaluated again in the next iteration.
    const fixes = selectCompatibleFixes(deployment, checkDeployment(deployment, rules).automaticFixes);
    if (fixes.length === 0) break;
    stacks = applyFixesToStacks(stacks, fixes);
    deployment = new Deployment(stacks);
  }
  return [...new Set(deployment.templates.map(({ source }) => source))].filter((source) => !unchanged.has(source));
}

/** `line` is the line before the fix. */
export type FixedFinding = Pick<TemplateFinding, 'id' | 'rule' | 'reason' | 'file' | 'line'>;

/** `findings` has only the remaining findings. */
export interface FixReport extends CheckReport {
  readonly fixed?: readonly FixedFinding[];
}

async function write({ file, text, hasByteOrderMark }: Source): Promise<void> {
  try {
    // The atomic rename would otherwise replace a read-only file.
    await access(file, constants.W_OK);
    await writeFileAtomic(file, hasByteOrderMark ? BYTE_ORDER_MARK + text : text);
  } catch (error) {
    throw new InvalidFileError(`Cannot write ${file}: ${describeSystemError(error)}.`, { cause: error });
  }
}

export async function fixPaths(paths: readonly string[], settings: CheckSettings): Promise<FixReport> {
  // A full run identifies the nested templates, which are fixed together with their parents.
  const run = new CheckRun(paths, { ...settings, prefersSources: true });
  const before = await run.check();
  if (!run.hasProtectedCopies && before.findings.every(({ manualFixReason }) => manualFixReason)) {
    return { ...before, fixed: [] };
  }
  const { invalidFiles } = run;
  await run.visitFixableStacks(async (stacks) => {
    for (const source of applyFixes(stacks, settings.rules))
      await invalidFiles.tryCall(source.file, () => write(source));
  });

  const after = await new CheckRun(paths, settings).check();
  for (const { file, reason } of after.invalidFiles) invalidFiles.add(file, reason);
  const toKey = ({ file, id, rule }: { file: string; id: string; rule?: string }): string =>
    [file, id, rule].join('\n');
  const remaining = new Set([...after.findings, ...after.skippedChecks].map(toKey));
  const fixed = before.findings
    .filter((finding) => !finding.manualFixReason && !remaining.has(toKey(finding)))
    .map(({ id, rule, reason, file, line }) => ({ id, rule, reason, file, line }));
  return { ...after, invalidFiles: invalidFiles.all, fixed };
}
