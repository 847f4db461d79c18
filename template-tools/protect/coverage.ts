// Finds what `protect` could not cover.
import { basename } from 'node:path';
import { findEniConsumers } from '../model/network.ts';
import { getTemplateLocation, JANITOR_TEMPLATE, REMOTE_TEMPLATE } from '../source/nested.ts';
import type { SourceTree } from '../source/nested.ts';
import type { Deployment } from '../model/deployment.ts';
import { buildDryRunFormula, findJanitors } from '../model/janitors.ts';
import { isSatisfiable, buildNot } from '../model/formula.ts';
import { isNestedStack } from '../model/resource.ts';
import { checkDeployment } from '../lint/findings.ts';
import { getLine } from '../source/source.ts';
import { noJanitor } from '../lint/rules/no-janitor.ts';
import { findSkippedChecks, getLocation } from '../lint/skipped-checks.ts';
import { GUARD_TYPE } from '../../core/contract.ts';
import { ENI_CONSUMER_TYPES, findEniPlacements } from '../../core/template/eni-consumers.ts';
import { SECURITY_GROUP_TYPE, STACK_TYPE, SUBNET_TYPE, VPC_TYPE } from '../../core/template/types.ts';
import { getPath, collectNodes } from '../../core/template/values.ts';
import type { Warning } from './template.ts';
import type { Copy } from './copies.ts';

export interface CoverageGap {
  /** A logical ID, a macro's name or a tag. */
  readonly id: string;
  readonly reason: string;
  readonly file: string;
  readonly line: number;
}

const RELEVANT_TYPES: unknown[] = [...ENI_CONSUMER_TYPES, VPC_TYPE, SUBNET_TYPE, SECURITY_GROUP_TYPE, STACK_TYPE];

export const hasNetworkResources = (deployment: Deployment): boolean =>
  deployment.filterByType(VPC_TYPE, SUBNET_TYPE, SECURITY_GROUP_TYPE).length > 0 ||
  findEniConsumers(deployment).length > 0;

/** Returns the locations of the stacks whose template URL matched no file, with the values that they may reference. */
function listUnmatchedLocations({ source, nested }: SourceTree): { file: string; text: string }[] {
  const { Resources, Parameters, Mappings } = source.expanded;
  return [...nested].flatMap(([id, child]) => {
    if (typeof child !== 'string') return listUnmatchedLocations(child);
    const location = getTemplateLocation(getPath(Resources, id, 'Properties'));
    const isUrl = typeof location !== 'string' || location.includes('://');
    return isUrl && child !== JANITOR_TEMPLATE
      ? { file: source.file, text: JSON.stringify([location, Parameters, Mappings]) }
      : [];
  });
}

/**
 * Returns a gap if another template may nest `tree` by a URL that could not be matched. Protecting `tree` as a root
 * would then break the deployment, because nothing would upload the handler's code.
 */
export function findPossibleParent(tree: SourceTree, trees: readonly SourceTree[]): CoverageGap | undefined {
  const { file } = tree.source;
  const name = new RegExp(`(?<![\\w.-])${RegExp.escape(basename(file))}`);
  const parent = trees
    .flatMap((other) => (other === tree ? [] : listUnmatchedLocations(other)))
    .find(({ text }) => name.test(text));
  if (!parent) return undefined;
  const reason = `It was copied unchanged, because ${parent.file} may nest it by a URL that could not be matched. End that URL with this template's path.`;
  return { id: 'Resources', file, line: getLine(tree.source, ['Resources']), reason };
}

/** Returns the parts that cannot be read and may contain an ENI consumer or a network resource. */
export function findUnreadableParts(deployment: Deployment, isSingleFile: boolean): CoverageGap[] {
  const gaps = findSkippedChecks(deployment).filter(({ id, file }) => {
    const entry = deployment.templates.find(({ source }) => source.file === file)?.source.expanded.Resources[id];
    const type = getPath(entry, 'Type');
    if (id.startsWith('Fn::ForEach')) return collectNodes(entry).some((node) => RELEVANT_TYPES.includes(node));
    if (typeof type !== 'string' || type.endsWith('::MODULE')) return true;
    // A published rotation application cannot be read, but its parameters show its placement.
    return RELEVANT_TYPES.includes(type) && findEniPlacements(type, getPath(entry, 'Properties')).length === 0;
  });
  const advice = 'If you upload it from a directory, run protect on that directory.';
  return gaps.map((gap) =>
    isSingleFile && gap.reason === REMOTE_TEMPLATE ? { ...gap, reason: `${gap.reason} ${advice}` } : gap,
  );
}

/** The stacks of one `Fn::ForEach` share a `TemplateURL`, but each would need a different copy. */
export const findForEachStacks = ({ resources }: Deployment): CoverageGap[] =>
  resources
    .filter(
      ({ template, logicalId }) =>
        template.source.forEachPaths.has(logicalId) && typeof template.nested.get(logicalId) === 'object',
    )
    .map((stack) => ({
      ...getLocation(stack),
      reason: 'An Fn::ForEach nests its template. Run protect on that template by itself.',
    }));

const REMOVE_EXISTING_JANITOR =
  'protect adds nothing to a template that has a janitor: remove that janitor, and run it again.';

/** `protect` adds nothing to a template that has a janitor, so this reports what that janitor does not cover. */
export function findExistingJanitorGaps(deployment: Deployment): CoverageGap[] {
  const hasGuards = deployment.filterByType(GUARD_TYPE).length > 0;
  const unguarded = findJanitors(deployment).filter((janitor) => isNestedStack(janitor) && !hasGuards);
  return [
    ...unguarded.map((janitor) => ({
      ...getLocation(janitor),
      reason: `This janitor has no guards. ${REMOVE_EXISTING_JANITOR}`,
    })),
    ...checkDeployment(deployment, [noJanitor]).findings.map(({ id, file, line, reason }) => ({
      id,
      file,
      line,
      reason: `${reason} ${REMOVE_EXISTING_JANITOR}`,
    })),
  ];
}

/** With `dryRun`, an existing janitor that is not a dry run is reported. */
export const findNonDryRunJanitors = (deployment: Deployment): CoverageGap[] =>
  findJanitors(deployment)
    .filter((janitor) => isSatisfiable(buildNot(buildDryRunFormula(janitor))))
    .map((janitor) => ({
      ...getLocation(janitor),
      reason: `This janitor is not a dry run. ${REMOVE_EXISTING_JANITOR}`,
    }));

export function buildGaps({ source, template }: Copy, warnings: readonly Warning[]): CoverageGap[] {
  return warnings
    .filter((warning) => warning.template === template)
    .map(({ logicalId = 'Resources', text }) => ({
      id: logicalId,
      reason: text.charAt(0).toUpperCase() + text.slice(1),
      file: source.file,
      line: getLine(source, ['Resources', ...(source.forEachPaths.get(logicalId) ?? [logicalId])]),
    }));
}
