import type { Deployment } from '../model/deployment.ts';
import { isJanitor } from '../model/janitors.ts';
import { findMacros, Template } from '../model/template.ts';
import { getIgnoredRules } from '../model/resource.ts';
import type { Resource } from '../model/resource.ts';
import { getLine } from '../source/source.ts';
import { RULES } from './rules/index.ts';

export interface SkippedCheck {
  /** A logical ID, a macro's name or a tag. */
  readonly id: string;
  /** `undefined` if every rule was skipped. */
  readonly rule?: string;
  readonly reason: string;
  readonly file: string;
  readonly line: number;
}

function findUnknownIgnoredRules(metadata: unknown): string[] {
  return getIgnoredRules(metadata)
    .filter((name) => !RULES.some((rule) => rule.name === name))
    .map((name) => `It ignores ${name}, which is not a rule; see --list-rules.`);
}

const DELETION_POLICIES = ['Delete', 'Snapshot', 'Retain', 'RetainExceptOnCreate'];

function findSkipReasons(resource: Resource): string[] {
  const { DeletionPolicy } = resource.definition;
  if (typeof DeletionPolicy === 'string' && !DELETION_POLICIES.includes(DeletionPolicy)) {
    return [
      `Its DeletionPolicy, ${DeletionPolicy}, is none of ${DELETION_POLICIES.join(', ')}, and is treated as Retain.`,
    ];
  }
  if (resource.opaque) return ['A macro or an intrinsic function supplies its properties.'];
  if (resource.type.endsWith('::MODULE')) return ["A module's resources are not in the template."];
  const nested = resource.template.nested.get(resource.logicalId);
  return typeof nested === 'string' && !isJanitor(resource) ? [nested] : [];
}

function findSkippedInTemplate(template: Template): SkippedCheck[] {
  const { source } = template;
  const { file, data, lines } = source;
  const createSkippedCheck = (id: string, reason: string, ...path: string[]): SkippedCheck => ({
    id,
    reason,
    file,
    line: getLine(source, path),
  });
  return [
    ...findUnknownIgnoredRules(data.Metadata).map((reason) =>
      createSkippedCheck('Metadata', reason, 'Metadata', 'eni-janitor', 'ignore'),
    ),
    ...findMacros(template).map((name) =>
      createSkippedCheck(name, 'This macro may rewrite any resource.', 'Transform'),
    ),
    ...source.unknownTags.map(({ tag, offset }) => ({
      ...createSkippedCheck(tag, "This tag is not CloudFormation's, and was not expanded."),
      line: lines.getPosition(offset).line,
    })),
    ...template.unexpanded.map((id) =>
      createSkippedCheck(
        id,
        id.startsWith('Fn::') ? 'The resources that it generates are known only at deployment.' : 'It has no Type.',
        'Resources',
        id,
      ),
    ),
  ];
}

export function getLocation({ logicalId, template: { source } }: Resource): Pick<SkippedCheck, 'id' | 'file' | 'line'> {
  return {
    id: logicalId,
    file: source.file,
    line: getLine(source, ['Resources', ...(source.forEachPaths.get(logicalId) ?? [logicalId])]),
  };
}

/** Returns the parts of a deployment that no rule can evaluate, and the `ignore` entries that name no rule. */
export function findSkippedChecks({ root, templates, resources }: Deployment): SkippedCheck[] {
  return [
    ...templates.filter((template) => template.root === root).flatMap(findSkippedInTemplate),
    ...resources
      .filter(({ template }) => template.root === root)
      .flatMap((resource) =>
        [...findSkipReasons(resource), ...findUnknownIgnoredRules(resource.definition.Metadata)].map((reason) => ({
          ...getLocation(resource),
          reason,
        })),
      ),
  ];
}

/** Returns the nested stacks whose template URL was matched to a file by its path suffix. */
export function findInferredTemplates({ resources }: Deployment): SkippedCheck[] {
  return resources.flatMap((stack) => {
    const child = stack.template.nested.get(stack.logicalId);
    if (!(child instanceof Template && child.isInferred)) return [];
    return {
      ...getLocation(stack),
      reason: `Its URL is assumed to be ${child.source.file}, because it ends with that path.`,
    };
  });
}
