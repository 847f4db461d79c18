// Matches the imports of a root stack to the network exports of the run's other root stacks.
import { dirname, resolve, sep } from 'node:path';
import { POLLED_TYPES } from '../../core/template/eni-consumers.ts';
import { VPC_TYPE } from '../../core/template/types.ts';
import type { Deployment } from '../model/deployment.ts';
import { isPlacementResource } from '../model/network.ts';
import type { Resource } from '../model/resource.ts';
import { isPatternMatch, hasWildcard, hasLiteralText } from '../model/export-keys.ts';
import { tryReadText } from '../source/inputs.ts';
import type { Input } from '../source/inputs.ts';
import type { Source } from '../source/source.ts';
import type { SkippedCheck } from './skipped-checks.ts';

/** A root stack, with the keys that it imports and the keys of its network exports. */
interface LinkableStack {
  readonly input: Input;
  readonly imports: readonly string[];
  readonly exportedNames: readonly string[];
}

interface ExportedName<Stack> {
  readonly stack: Stack;
  readonly name: string;
}

interface Match<Stack> {
  /** The imported key. */
  readonly name: string;
  readonly best: ExportedName<Stack>;
  /** An equally good candidate, which makes the match ambiguous. */
  readonly tie?: ExportedName<Stack>;
}

/** Returns the keys of the exports that reference a network resource. Other exports affect no finding. */
export function listNetworkExports(deployment: Deployment, stackName?: string): string[] {
  const isNetwork = (resource: Resource): boolean =>
    [VPC_TYPE, ...POLLED_TYPES].includes(resource.type) || isPlacementResource(resource);
  return [...deployment.root.listExportedValues(stackName)]
    .filter(([name, value]) => hasLiteralText(name) && deployment.findReferenced(value).some(isNetwork))
    .map(([name]) => name);
}

function countCommonDirectories(left: readonly string[], right: readonly string[]): number {
  const first = left.findIndex((name, index) => name !== right[index]);
  return first < 0 ? left.length : first;
}

export class Exporters<Stack extends LinkableStack> {
  private readonly byName = new Map<string, ExportedName<Stack>[]>();
  private readonly candidatesByName = new Map<string, ExportedName<Stack>[]>();
  private readonly matches = new Map<Stack, Match<Stack>[]>();
  private readonly directories = new Map<Stack, string[]>();

  constructor(stacks: readonly Stack[]) {
    for (const stack of stacks)
      for (const name of stack.exportedNames) this.byName.getOrInsert(name, []).push({ stack, name });
  }

  findMatches(importer: Stack): Match<Stack>[] {
    const matches =
      this.matches.get(importer) ??
      importer.imports.filter(hasLiteralText).flatMap((name) => this.match(importer, name));
    this.matches.set(importer, matches);
    return matches;
  }

  /** A repository may have several copies of a network. The nearest directory wins, and then an identical key. */
  private match(importer: Stack, name: string): Match<Stack>[] {
    const getScore = (shared: ExportedName<Stack>): number =>
      2 * countCommonDirectories(this.getDirectories(importer), this.getDirectories(shared.stack)) +
      Number(shared.name === name);
    const candidates = this.findCandidates(name).filter(({ stack }) => stack !== importer);
    const highest = candidates.reduce((maximum, candidate) => Math.max(maximum, getScore(candidate)), 0);
    const [best, tie] = candidates.filter((candidate) => getScore(candidate) === highest);
    return best ? [{ name, best, tie }] : [];
  }

  private findCandidates(name: string): ExportedName<Stack>[] {
    const candidatesByName =
      (hasWildcard(name) ? undefined : this.byName.get(name)) ??
      this.candidatesByName.get(name) ??
      [...this.byName].flatMap(([other, shared]) =>
        isPatternMatch(other, name) || isPatternMatch(name, other) ? shared : [],
      );
    this.candidatesByName.set(name, candidatesByName);
    return candidatesByName;
  }

  private getDirectories(stack: Stack): string[] {
    const names = this.directories.get(stack) ?? dirname(resolve(stack.input.path)).split(sep);
    this.directories.set(stack, names);
    return names;
  }
}

/** Reports the imports that were matched with a wildcard, and those that are ambiguous. */
export function reportImportMatches(
  source: Source,
  matches: readonly Match<LinkableStack>[],
): { inferredLinks: SkippedCheck[]; skippedChecks: SkippedCheck[] } {
  const [inferredLinks, skippedChecks] = [new Map<string, string[]>(), new Map<string, string[]>()];
  for (const { name, best, tie } of matches) {
    const file = best.stack.input.path;
    if (tie) skippedChecks.getOrInsert(`Both ${file} and ${tie.stack.input.path} may export`, []).push(name);
    else if (hasWildcard(name + best.name))
      inferredLinks.getOrInsert(`By name, ${file} is assumed to export`, []).push(name);
  }
  const toNotes = (names: Map<string, string[]>): SkippedCheck[] =>
    [...names].map(([start, all]) => ({
      id: 'Imports',
      file: source.file,
      line: source.lines.getPosition(Math.max(0, source.text.search(IMPORT))).line,
      reason: `${start} ${all.join(', ')}.`,
    }));
  return { inferredLinks: toNotes(inferredLinks), skippedChecks: toNotes(skippedChecks) };
}

const IMPORT = /ImportValue|GetStackOutput/;

/** Returns true if the file has an import, and neither nested stacks nor outputs. It does not parse the file. */
export async function isImportOnly({ path }: Input): Promise<boolean> {
  const text = await tryReadText(path);
  return IMPORT.test(text) && !/::(Stack|Application)\b|\bOutputs\b/.test(text);
}
