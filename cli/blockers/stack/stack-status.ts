// Causes that belong to the stack itself, not to one of its resources.
import pMap from 'p-map';
import type { Finding } from '../../../core/model/finding.ts';
import { markAsAlternatives, buildAwsCommand } from '../../../core/model/remediation.ts';
import { STACK_TYPE } from '../../../core/model/stack-resources.ts';
import { joinSentences } from '../../../core/util/text.ts';
import { isUpdateCleanup, isStackDeleting } from '../../../core/stack/status.ts';
import { formatAge, getStuckSince } from '../../report/age.ts';
import { hasFailedToChange, quoteReason, SLOW_THRESHOLD_MS } from './rule.ts';
import type { StackContext } from './rule.ts';

function buildStackFinding(
  { stack: { record } }: StackContext,
  rest: Pick<Finding, 'disposition' | 'summary' | 'advice' | 'remediations'>,
): Finding[] {
  const { name } = record;
  const owner = { service: 'cloudformation', id: name };
  return [
    { id: name, type: 'stack', blockedResourceIds: [name], owner, ...rest, summary: `stack ${name}, ${rest.summary}` },
  ];
}

export function findTerminationProtection(context: StackContext): Finding[] {
  const { record } = context.stack;
  if (!record.isProtected || record.parentId || isUpdateCleanup(record)) return [];
  const pattern = 'cloudformation update-termination-protection --stack-name {name} --no-enable-termination-protection';
  const remediations = buildAwsCommand(pattern, context.session.env, { name: record.name });
  return buildStackFinding(context, { disposition: 'skip', summary: 'which has termination protection', remediations });
}

export function findFailedRollback(context: StackContext): Finding[] {
  const { record, nested, resources } = context.stack;
  if (record.status !== 'UPDATE_ROLLBACK_FAILED') return [];
  // ContinueUpdateRollback accepts only the root stack, and names a nested resource as `NestedStack.LogicalId`.
  const inner = record.rootId ? [record, ...nested] : nested;
  const logicalIds = resources
    .filter(
      (candidate) =>
        candidate.status === 'UPDATE_FAILED' && hasFailedToChange(candidate) && candidate.type !== STACK_TYPE,
    )
    .map(({ stackId, logicalId }) => [inner.find(({ id }) => id === stackId)?.name ?? [], logicalId].flat().join('.'));
  const values = { name: record.rootId ?? record.name, logicalIds };
  const resume = 'cloudformation continue-update-rollback --stack-name {name}';
  return buildStackFinding(context, {
    disposition: 'skip',
    summary: 'whose update could not be rolled back',
    advice: joinSentences(
      record.reason && quoteReason(record.reason),
      'Fix what failed, and continue the rollback.',
      logicalIds.length > 0 && 'A resource that you skip no longer matches the template.',
      context.knownBlockers.some(({ type }) => type !== 'service-role') &&
        'The network blockers matter only if you delete it.',
    ),
    remediations: [
      ...buildAwsCommand(resume, context.session.env, values),
      ...markAsAlternatives(buildAwsCommand(`${resume} --resources-to-skip {logicalIds}`, context.session.env, values)),
    ],
  });
}

/** The fallback when nothing else was found: the stack has failed or is idle for a reason of its own. */
export function evaluateStackStatus(context: StackContext): Finding[] {
  const { record, resources } = context.stack;
  const advice = quoteReason(record.reason);
  const remediations = buildAwsCommand(
    'cloudformation describe-stack-events --stack-name {name}',
    context.session.env,
    {
      name: record.name,
    },
  );
  if (record.status.endsWith('_FAILED')) {
    return buildStackFinding(context, {
      disposition: 'skip',
      summary: `which is ${record.status}`,
      advice,
      remediations,
    });
  }
  if (!isStackDeleting(record) && !isUpdateCleanup(record)) return [];
  const lastChange = resources.reduce((latest, { at }) => Math.max(latest, at), getStuckSince(record) ?? context.now);
  const idleMs = context.now - lastChange;
  if (idleMs <= SLOW_THRESHOLD_MS) return [];
  return buildStackFinding(context, {
    disposition: 'wait',
    summary: `in which nothing has changed for ${formatAge(idleMs)}`,
    advice,
    remediations,
  });
}

const EXPORT_CONCURRENCY = 4;

/**
 * CloudFormation cancels a stack's deletion while another stack imports one of its exports. Every export is checked,
 * because the status reason names only one importer and may be out of date.
 */
export async function findImports({
  stack,
  session,
  unchecked,
}: Pick<StackContext, 'stack' | 'session' | 'unchecked'>): Promise<Finding[]> {
  if (isUpdateCleanup(stack.record) || stack.record.status === 'DELETE_COMPLETE') return [];
  const treeStacks = [stack.record, ...stack.nested];

  async function evaluateExport(name: string): Promise<Finding[]> {
    const all = (await unchecked.tryCall(() => session.stacks.listImporters(name))) ?? [];
    const importers = all.filter((importer) => !treeStacks.some((member) => member.name === importer));
    if (importers.length === 0) return [];
    return [
      {
        id: name,
        type: 'export',
        disposition: 'skip',
        blockedResourceIds: [stack.record.name],
        owner: { service: 'cloudformation', id: importers[0] },
        summary: `export ${name}, which is imported by ${importers.length > 1 ? 'stacks' : 'stack'} ${importers.join(', ')}`,
        advice: 'Update each importer so that it does not import it, or delete the importers first.',
        remediations: buildAwsCommand('cloudformation list-imports --export-name {name}', session.env, { name }),
      },
    ];
  }
  const names = treeStacks.flatMap(({ exportNames }) => exportNames);
  return (await pMap(names, evaluateExport, { concurrency: EXPORT_CONCURRENCY })).flat();
}
