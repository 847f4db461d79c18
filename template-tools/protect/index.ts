// Writes a protected copy of a template and its nested templates, or of a directory of templates.
import { hash } from 'node:crypto';
import { basename, dirname, join, relative } from 'node:path';
import { FUNCTION_TYPE } from '../../core/template/types.ts';
import { getPath } from '../../core/template/values.ts';
import { findSkippedChecks } from '../lint/skipped-checks.ts';
import { Deployment, toStandaloneStack } from '../model/deployment.ts';
import { findJanitors } from '../model/janitors.ts';
import { InvalidFileCollector, InvalidFileError } from '../source/errors.ts';
import { createExclusionFilter, getCanonicalPath, isFile, searchDirectory } from '../source/inputs.ts';
import type { Input, IsExcluded } from '../source/inputs.ts';
import { TreeReader } from '../source/nested.ts';
import type { SourceTree, TemplateFiles } from '../source/nested.ts';
import {
  createCopies,
  createUnchangedCopy,
  flattenCopies,
  hasAdditions,
  restoreForEach,
  validateReferences,
} from './copies.ts';
import type { Copy } from './copies.ts';
import {
  findExistingJanitorGaps,
  findForEachStacks,
  findNonDryRunJanitors,
  findPossibleParent,
  findUnreadableParts,
  hasNetworkResources,
  buildGaps,
} from './coverage.ts';
import type { CoverageGap } from './coverage.ts';
import { isWithin, listMirrorFiles, readHandlerZip, resolveDirectory, writeDirectory, writeFiles } from './files.ts';
import type { OutputFile } from './files.ts';
import { Layout } from './layout.ts';
import type { AddedResource } from './layout.ts';
import { CODE_BUCKET_PARAMETER, CODE_PREFIX_PARAMETER, HANDLER_ZIP } from './template.ts';
import type { Request, Warning } from './template.ts';

export interface ProtectRequest {
  readonly input: string;
  readonly output: string;
  readonly settings: unknown;
  /** It must not be overwritten. */
  readonly settingsFile?: string;
  /** Globs of the templates in a directory that are copied and not protected. */
  readonly exclude: readonly string[];
  /** Passed in, because it loads the CDK. */
  readonly protectTemplate: (request: Request) => Warning[];
}

export interface ProtectResult {
  readonly added: readonly AddedResource[];
  /** The templates that have changes, and the handler's zip. */
  readonly files: readonly string[];
  readonly gaps: readonly CoverageGap[];
  /** What the user must know to deploy the output. */
  readonly notes: readonly string[];
  readonly hasJanitor: boolean;
}

interface ProtectedTree {
  readonly root: Copy;
  readonly gaps: readonly CoverageGap[];
  readonly hasJanitor: boolean;
}

/** Returns the trees of the templates that no other input nests. Throws if any template is invalid. */
async function readTrees(
  inputs: readonly Input[],
  invalidFiles: InvalidFileCollector,
  isExcluded?: IsExcluded,
): Promise<TemplateFiles[]> {
  const reader = new TreeReader(invalidFiles, inputs, isExcluded);
  const trees = new Map<string, TemplateFiles>();
  const readPaths = new Set<string>();
  for (const input of inputs) {
    const path = getCanonicalPath(input.path);
    const files = readPaths.has(path) ? undefined : await reader.read(input);
    if (!files) continue;
    for (const nestedPath of files.sources.keys()) {
      trees.delete(nestedPath);
      readPaths.add(nestedPath);
    }
    trees.set(path, files);
  }
  if (invalidFiles.all[0]) throw new InvalidFileError(invalidFiles.all[0].reason);
  return [...trees.values()];
}

/** @param zipKey The handler's file name in an uploaded directory. */
function protectTree(tree: SourceTree, { settings, protectTemplate }: ProtectRequest, zipKey?: string): ProtectedTree {
  const deployment = new Deployment(toStandaloneStack(tree));
  const root = createCopies(tree);
  const copies = flattenCopies(root);
  const hasJanitor = findJanitors(deployment).length > 0;
  const isNeeded = !hasJanitor && hasNetworkResources(deployment);
  // In a directory, a template that needs no janitor need not declare the parameters that the settings reference.
  const warnings =
    isNeeded || zipKey === undefined
      ? protectTemplate({
          // Without resources the construct adds nothing, but it still validates the settings.
          tree: hasJanitor ? { template: { ...root.template, Resources: {} } } : root,
          settings,
          code: HANDLER_ZIP,
          uploadedZipKey: copies.some(({ isNestedByUrl }) => isNestedByUrl) ? zipKey : undefined,
          permissionsBoundary: getPath(root.template, 'Globals', 'Function', 'PermissionsBoundary'),
        })
      : [];
  // A macro or a module may generate a resource that the template does not declare.
  if (findSkippedChecks(deployment).length === 0) copies.forEach(validateReferences);
  copies.forEach(restoreForEach);

  const findJanitorGaps =
    String(getPath(settings, 'dryRun')) === 'true' ? findNonDryRunJanitors : findExistingJanitorGaps;
  const gaps = [
    ...findUnreadableParts(deployment, zipKey === undefined),
    ...findForEachStacks(deployment),
    ...(hasJanitor ? findJanitorGaps(deployment) : copies.flatMap((copy) => buildGaps(copy, warnings))),
  ];
  return { root, gaps, hasJanitor };
}

function buildResult(
  trees: readonly ProtectedTree[],
  layout: Layout,
  files: readonly string[],
  notes: readonly string[] = [],
): ProtectResult {
  // A file that is nested twice has each gap twice.
  const gaps = new Map(
    [...trees.flatMap((tree) => tree.gaps), ...layout.gaps].map((gap) => [JSON.stringify(gap), gap]),
  );
  return {
    added: layout.added,
    files,
    gaps: [...gaps.values()],
    notes: [...layout.notes, ...notes],
    hasJanitor: trees.some(({ hasJanitor }) => hasJanitor),
  };
}

const hasHandler = ({ added }: Layout): boolean => added.some(({ type }) => type === FUNCTION_TYPE);

export async function protectFile(request: ProtectRequest): Promise<ProtectResult> {
  const { input, output, settingsFile = input } = request;
  const [templates] = await readTrees([{ path: input }], new InvalidFileCollector());
  if (!templates) throw new InvalidFileError(`${input} is not a CloudFormation template.`);
  const tree = protectTree(templates.tree, request);
  const zipFile = join(dirname(output), HANDLER_ZIP);
  const layout = new Layout({
    findMirrorPath: () => undefined,
    reservedFiles: new Set(),
    unchangedPaths: new Set(),
    zipFile,
  });
  layout.addTree(tree.root, output);

  const files = new Map<string, OutputFile>(hasHandler(layout) ? [[zipFile, { content: readHandlerZip() }]] : []);
  for (const [file, content] of layout.texts) files.set(file, { content });
  await writeFiles(files, output, [...templates.sources.keys(), settingsFile]);
  return buildResult([tree], layout, [...files.keys()].reverse());
}

/** Returns the templates of `tree` that an `Fn::ForEach` nests, with the templates that those nest. */
const listForEachTemplates = ({ source, nested }: SourceTree, isInForEach = false): Copy[] => [
  ...(isInForEach ? [createUnchangedCopy(source)] : []),
  ...[...nested].flatMap(([id, child]) =>
    typeof child === 'string' ? [] : listForEachTemplates(child, isInForEach || source.forEachPaths.has(id)),
  ),
];

async function readDirectoryTrees({ input, output, exclude }: ProtectRequest): Promise<SourceTree[]> {
  const outputRoot = resolveDirectory(output);
  if (outputRoot === resolveDirectory(input) || isFile(output)) {
    throw new InvalidFileError(`--output must be a directory other than ${input}, but it is ${output}.`);
  }
  const isUserExcluded = await createExclusionFilter(exclude, [input]);
  const isExcluded: IsExcluded = (path) => isUserExcluded(path) || getCanonicalPath(path) === outputRoot;
  const invalidFiles = new InvalidFileCollector();
  const inputs = (await searchDirectory(input, invalidFiles, isExcluded)).filter(({ path }) => !isExcluded(path));
  // The CDK and the Serverless Framework have their own ways to add the janitor.
  const trees = (await readTrees(inputs, invalidFiles, isExcluded))
    .map(({ tree }) => tree)
    .filter(({ source }) => !source.framework);
  if (trees.length > 0) return trees;
  throw new InvalidFileError(
    `${input} has no CloudFormation template, other than those of the CDK or the Serverless Framework.`,
  );
}

export async function protectDirectory(request: ProtectRequest): Promise<ProtectResult> {
  const { input, output, settings, protectTemplate } = request;
  const sourceTrees = await readDirectoryTrees(request);
  const zip = readHandlerZip();
  // CloudFormation updates a function's code only if its S3 key changes.
  const zipKey = HANDLER_ZIP.replace('.', `-${hash('sha256', zip).slice(0, 12)}.`);

  const trees = sourceTrees.map((tree): ProtectedTree => {
    const gap = findPossibleParent(tree, sourceTrees);
    return gap
      ? { root: createUnchangedCopy(tree.source), gaps: [gap], hasJanitor: false }
      : protectTree(tree, request, zipKey);
  });
  if (!trees.some(({ root }) => hasAdditions(root))) {
    const validationOnly = { ...sourceTrees[0]?.source.data, Resources: {} };
    protectTemplate({ tree: { template: validationOnly }, settings, code: HANDLER_ZIP });
  }
  const forEachCopies = sourceTrees.flatMap((tree) => listForEachTemplates(tree));
  const unchanged = [...trees.flatMap(({ root }) => flattenCopies(root)), ...forEachCopies].filter(
    (copy) => !hasAdditions(copy),
  );

  const files = listMirrorFiles(input, output);
  const inputRoot = resolveDirectory(input);
  const findMirrorPath = (path: string): string | undefined =>
    isWithin(inputRoot, path) ? join(output, relative(inputRoot, path)) : undefined;
  const zipFile = join(output, zipKey);
  const layout = new Layout({
    findMirrorPath,
    reservedFiles: new Set(files.keys()),
    unchangedPaths: new Set(unchanged.map(({ source }) => getCanonicalPath(source.file))),
    zipFile,
  });
  const notes: string[] = [];
  for (const root of [...trees.map((tree) => tree.root), ...forEachCopies]) {
    const { file } = root.source;
    // A link to a template outside the directory is replaced with the copy.
    const outputFile =
      findMirrorPath(getCanonicalPath(file)) ?? findMirrorPath(join(resolveDirectory(dirname(file)), basename(file)));
    if (!outputFile) continue;
    layout.addTree(root, outputFile);
    if (
      getPath(root.template, 'Parameters', CODE_BUCKET_PARAMETER) &&
      !getPath(root.source.data, 'Parameters', CODE_BUCKET_PARAMETER)
    ) {
      notes.push(
        `${outputFile} nests templates by URL, so it loads the handler from S3. Upload ${output}, which includes ${zipKey}, ` +
          `to a bucket in the stack's Region. Deploy with the parameters ${CODE_BUCKET_PARAMETER}=BUCKET and ${CODE_PREFIX_PARAMETER}=PREFIX/.`,
      );
    }
  }

  const changedFiles: string[] = [];
  for (const [file, content] of layout.texts) {
    if (layout.unchangedFiles.has(file)) continue;
    files.set(file, { content });
    changedFiles.unshift(file);
  }
  if (hasHandler(layout)) {
    files.set(zipFile, { content: zip });
    changedFiles.push(zipFile);
  }
  writeDirectory(files, output);
  return buildResult(trees, layout, changedFiles, notes);
}
