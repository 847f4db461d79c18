// Checks every template under the input paths, together with its nested stacks and the stacks that it imports from.
import { basename, extname } from 'node:path';
import { toStandaloneStack, Deployment } from '../model/deployment.ts';
import type { Link, LinkedStack, Stacks } from '../model/deployment.ts';
import { Exporters, reportImportMatches, isImportOnly, listNetworkExports } from './exporters.ts';
import { checkDeployment } from './findings.ts';
import type { TemplateFinding } from './findings.ts';
import { InvalidFileError, InvalidFileCollector } from '../source/errors.ts';
import { createExclusionFilter, getCanonicalPath, isFile, isDirectory, searchDirectory } from '../source/inputs.ts';
import type { IsExcluded, Input } from '../source/inputs.ts';
import { TreeReader } from '../source/nested.ts';
import type { SourceTree } from '../source/nested.ts';
import type { InvalidFile } from '../source/errors.ts';
import { findProtectedCopies } from '../source/protected-copies.ts';
import type { ProtectedCopy } from '../source/protected-copies.ts';
import { noJanitor } from './rules/no-janitor.ts';
import type { Rule } from './rules/rule.ts';
import { findInferredTemplates } from './skipped-checks.ts';
import type { SkippedCheck } from './skipped-checks.ts';

export interface CheckSettings {
  readonly rules: readonly Rule[];
  /** Globs of the files and directories to skip. */
  readonly exclude: readonly string[];
  /** Checks a source template in place of its protected copy, instead of the reverse. */
  readonly prefersSources?: boolean;
}

export interface CheckReport {
  /** Errors come before warnings. */
  readonly findings: readonly TemplateFinding[];
  readonly skippedChecks: readonly SkippedCheck[];
  /** The template URLs and imports that were matched to a file by name only. */
  readonly inferredLinks: readonly SkippedCheck[];
  readonly invalidFiles: readonly InvalidFile[];
  /** The number of templates checked. */
  readonly templates: number;
}

type StackResult = Pick<CheckReport, 'findings' | 'skippedChecks' | 'inferredLinks'>;

/** A summary of a root template. It omits the text and data, to bound the memory use of a run. */
interface RootStack {
  readonly input: Input;
  /** By display name. */
  readonly canonicalPaths: ReadonlyMap<string, string>;
  /** The keys that it imports, and the keys of its network exports. */
  readonly imports: readonly string[];
  readonly exportedNames: readonly string[];
  /** Defined only for input that cannot be read twice, such as standard input. */
  readonly tree?: SourceTree;
}

/** Caches the network stacks that many other stacks import from. */
const MAX_CACHED_TREES = 16;

export class CheckRun {
  readonly invalidFiles = new InvalidFileCollector();
  private readonly rootStacks = new Map<string, RootStack>();
  private readonly results = new Map<RootStack, StackResult>();
  /** The canonical path of each template that has been read. */
  private readonly readPaths = new Set<string>();
  private readonly exporterTrees = new Map<RootStack, SourceTree>();
  private isExcluded: IsExcluded = () => false;
  private reader = new TreeReader(this.invalidFiles);
  private exporters = new Exporters<RootStack>([]);
  private copies: readonly ProtectedCopy[] = [];
  private readonly paths: readonly string[];
  private readonly settings: CheckSettings;

  constructor(paths: readonly string[], settings: CheckSettings) {
    this.paths = paths;
    this.settings = settings;
  }

  async check(): Promise<CheckReport> {
    this.isExcluded = await createExclusionFilter(this.settings.exclude, this.paths);
    const inputsByPath = new Map<string, Input[]>();
    for (const path of this.paths) inputsByPath.set(path, await this.listInputs(path));
    const allInputs = [...inputsByPath.values()].flat();
    this.reader = new TreeReader(this.invalidFiles, allInputs, this.isExcluded);
    this.copies = await findProtectedCopies(allInputs);
    const { prefersSources } = this.settings;
    const replaced = new Set(
      this.copies
        .flatMap(({ copy, source, isStale }) => (prefersSources ? copy : isStale ? [] : source))
        .map(({ path }) => getCanonicalPath(path)),
    );
    const isReplaced = ({ path }: Input): boolean => replaced.size > 0 && replaced.has(getCanonicalPath(path));
    const inputs = allInputs.filter((input) => !isReplaced(input));

    // An import-only template is deferred until all exports are known. Any other importer is evaluated twice.
    const deferred: Input[] = [];
    for (const input of inputs) {
      if (await isImportOnly(input)) deferred.push(input);
      else await this.checkInput(input);
    }
    this.exporters = new Exporters([...this.rootStacks.values()]);
    for (const stack of this.rootStacks.values()) {
      if (this.exporters.findMatches(stack).length === 0) continue;
      await this.invalidFiles.tryCall(stack.input.path, async () => this.evaluate(stack, await this.readAgain(stack)));
    }
    for (const input of deferred) await this.checkInput(input);

    for (const [path, pathInputs] of inputsByPath) {
      const isEmpty =
        !pathInputs.some((input) => isReplaced(input) || this.readPaths.has(getCanonicalPath(input.path))) &&
        !this.invalidFiles.hasFileUnder(path);
      if (isEmpty && this.settings.exclude.length === 0) {
        this.invalidFiles.add(path, `${path} is a directory with no CloudFormation template in it.`);
      }
    }
    return this.report(inputs);
  }

  get hasProtectedCopies(): boolean {
    return this.copies.length > 0;
  }

  /** Rereads each root template that has an automatic fix, and passes it to `fix`. */
  async visitFixableStacks(fix: (stacks: Stacks) => Promise<void>): Promise<void> {
    for (const stack of this.rootStacks.values()) {
      if (!this.results.get(stack)?.findings.some(({ manualFixReason }) => !manualFixReason)) continue;
      this.exporterTrees.clear();
      await this.invalidFiles.tryCall(stack.input.path, async () =>
        fix(await this.loadExporters(stack, await this.readAgain(stack))),
      );
    }
  }

  private async listInputs(path: string): Promise<Input[]> {
    const search = (): Promise<Input[]> => searchDirectory(path, this.invalidFiles, this.isExcluded);
    const inputs = isDirectory(path) ? await this.invalidFiles.tryCall(path, search) : [{ path }];
    return (inputs ?? []).filter((input) => !this.isExcluded(input.path));
  }

  private async checkInput(input: Input): Promise<void> {
    const canonicalPath = getCanonicalPath(input.path);
    if (this.readPaths.has(canonicalPath)) return;
    await this.invalidFiles.tryCall(input.path, async () => {
      const files = await this.reader.read(input);
      if (!files) return;
      const { tree, sources } = files;
      // A file that was checked as a root and is in fact nested is now evaluated with its parent.
      for (const nested of sources.keys()) {
        this.rootStacks.delete(nested);
        this.readPaths.add(nested);
      }
      const standalone = new Deployment(toStandaloneStack(tree));
      const stack = {
        input,
        canonicalPaths: new Map([...sources].map(([key, { file }]) => [file, key])),
        exportedNames: listNetworkExports(standalone, input.stackName),
        imports: [...standalone.unresolvedImports],
        tree: isFile(input.path) ? undefined : tree,
      };
      this.rootStacks.set(canonicalPath, stack);
      await this.evaluate(stack, tree, standalone);
    });
  }

  private async evaluate(stack: RootStack, tree: SourceTree, standalone?: Deployment): Promise<void> {
    const stacks = await this.loadExporters(stack, tree);
    const deployment = standalone && stacks.exporters.length === 0 ? standalone : new Deployment(stacks);
    // The next run of `protect` adds the janitor to a source that already has a copy.
    const hasCopy = this.copies.some(({ source }) => source === stack.input);
    const rules = this.settings.rules.filter((rule) => !hasCopy || rule !== noJanitor);
    const { findings, skippedChecks } = checkDeployment(deployment, rules);
    const notes = reportImportMatches(tree.source, this.exporters.findMatches(stack));
    this.results.set(stack, {
      findings,
      skippedChecks: [...skippedChecks, ...notes.skippedChecks],
      inferredLinks: [...findInferredTemplates(deployment), ...notes.inferredLinks],
    });
  }

  private async loadExporters(subject: RootStack, subjectTree: SourceTree): Promise<Stacks> {
    const prefixes = new Map([[subject, '']]);
    const exporters: LinkedStack[] = [];
    const resolveLinks = async (stack: RootStack, tree: SourceTree): Promise<LinkedStack> => {
      const imports = new Map<string, Link>();
      for (const { name, best, tie } of this.exporters.findMatches(stack)) {
        if (tie) continue;
        if (!prefixes.has(best.stack)) {
          prefixes.set(best.stack, buildPrefix(best.stack.input, [...prefixes.values()]));
          exporters.push(await resolveLinks(best.stack, await this.getExporterTree(best.stack)));
        }
        imports.set(name, { prefix: prefixes.get(best.stack) ?? '', name: best.name });
      }
      return { tree, prefix: prefixes.get(stack) ?? '', stackName: stack.input.stackName, imports };
    };
    return { stack: await resolveLinks(subject, subjectTree), exporters };
  }

  private async getExporterTree(stack: RootStack): Promise<SourceTree> {
    const tree = this.exporterTrees.get(stack) ?? (await this.readAgain(stack));
    if (this.exporterTrees.size > MAX_CACHED_TREES) this.exporterTrees.clear();
    this.exporterTrees.set(stack, tree);
    return tree;
  }

  private async readAgain({ input, tree }: RootStack): Promise<SourceTree> {
    const again = tree ?? (await this.reader.read(input))?.tree;
    if (!again) throw new InvalidFileError(`${input.path} changed while it was being checked.`);
    return again;
  }

  private report(inputs: readonly Input[]): CheckReport {
    const stacks = new Map([...this.rootStacks.values()].map((stack) => [stack.input, stack]));
    const inOrder = inputs.flatMap((input) => stacks.get(input) ?? []);
    /** Two root templates may nest the same file. */
    const deduplicate = <Item extends SkippedCheck>(getItems: (result: StackResult) => readonly Item[]): Item[] => {
      const seen = new Set<string>();
      return inOrder.flatMap((stack) => {
        const result = this.results.get(stack);
        return (result ? getItems(result) : []).filter(({ file, id, rule, reason }) => {
          const key = [stack.canonicalPaths.get(file) ?? file, id, rule ?? reason].join('\n');
          return !seen.has(key) && seen.add(key);
        });
      });
    };
    return {
      findings: deduplicate(({ findings }) => findings).sort(
        (left, right) => Number(right.severity === 'error') - Number(left.severity === 'error'),
      ),
      skippedChecks: [
        ...this.copies.filter(({ isStale }) => isStale).map(reportStaleCopy),
        ...deduplicate(({ skippedChecks }) => skippedChecks),
      ],
      inferredLinks: deduplicate(({ inferredLinks }) => inferredLinks),
      invalidFiles: this.invalidFiles.all,
      templates: this.readPaths.size,
    };
  }
}

const reportStaleCopy = ({ copy, source }: ProtectedCopy): SkippedCheck => ({
  id: 'Metadata',
  file: copy.path,
  line: 1,
  reason: `${source.path} has changed since protect wrote this copy, so both were checked. Run protect again.`,
});

/** Returns a prefix such as `network:`. It has no dot, which would start an attribute name. */
function buildPrefix({ path, stackName }: Input, taken: readonly string[]): string {
  const name = (stackName ?? basename(path, extname(path))).replace(/[^\w-]/g, '-');
  return taken.includes(`${name}:`) ? `${name}-${taken.length}:` : `${name}:`;
}
