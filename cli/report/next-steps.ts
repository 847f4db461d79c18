// The commands that a report ends with. No I/O.
import { isCustomType } from '../../core/contract.ts';
import type { Finding } from '../../core/model/finding.ts';
import { markAsAlternatives, buildAwsCommand, isShellSafe } from '../../core/model/remediation.ts';
import type { Remediation } from '../../core/model/remediation.ts';
import { SECURITY_GROUP_TYPE, STACK_TYPE, SUBNET_TYPE, VPC_TYPE } from '../../core/model/stack-resources.ts';
import { getTransitiveDependencies } from '../../core/stack/definitions.ts';
import type { TreeRecord } from '../../core/stack/stack-tree.ts';
import { isJanitor, isJanitorResource } from '../../core/stack/janitor-resources.ts';
import { getIdsByKind, TARGET_KINDS } from '../target/options.ts';
import type { TargetKind } from '../target/options.ts';
import { hasDeletionStarted, isDeletionFailed } from '../../core/stack/status.ts';
import type { TargetStack } from '../target/stack.ts';
import { needsManualAction, getStack } from './report.ts';
import type { Report, StackEntry } from './report.ts';

const SWEPT_TYPES = ['network-interface', 'security-group', 'security-group-rule', 'vpc-endpoint'];
const STACK_FAILURE_TYPES = ['stack', 'stack-resource', 'custom-resource', 'volume-attachment', 'scaling-group'];

/** A failure of the stack itself or of one of its resources, after which a retry may succeed. */
const isStackFailure = ({ type }: Finding): boolean => STACK_FAILURE_TYPES.includes(type);

/** Whether a retry would fail again until the user acts. */
export const needsFixBeforeRetry = (finding: Finding): boolean => needsManualAction(finding) && !finding.optIn;

/** A printed command must reach the account that the report is about. */
export function appendProfile(remediation: Remediation, { profile }: Report['session']): Remediation {
  return profile && isShellSafe(profile)
    ? { ...remediation, argv: [...remediation.argv, '--profile', profile] }
    : remediation;
}

export const formatOptInName = (optIn: string): string => optIn.toLowerCase().replaceAll('_', '-');

export const formatOptInHint = ({ optIn }: Finding): string | undefined =>
  optIn && `To delete it, run sweep --also ${formatOptInName(optIn)}.`;

export const buildCliCommand = (name: 'explain' | 'sweep', args: readonly string[], region: string): Remediation => ({
  destructive: name === 'sweep',
  argv: ['eni-janitor', name, ...args, '--region', region],
});

export const buildExplainCommand = ({ stack, region }: Pick<StackEntry, 'stack' | 'region'>): Remediation =>
  buildCliCommand('explain', ['--stack', stack.name], region);

/** One command for all `orphans`, because each run waits for the grace period. */
export const buildOrphanSweepCommand = (orphans: readonly Finding[], region: string): Remediation =>
  buildCliCommand('sweep', ['--interface', ...orphans.map(({ id }) => id)], region);

/** Returns the `sweep` commands that would delete something or retry the deletion. */
export function buildSweepCommands(report: Report): Remediation[] {
  const { resolved, findings, session } = report;
  const stack = getStack(report);
  if (!resolved || stack?.status === 'DELETE_COMPLETE') return [];
  // `sweep` rejects --also for a healthy stack and for --interface.
  const acceptsOptIns = stack ? hasDeletionStarted(stack) : !resolved.target.ids.interface;
  const neededOptIns = acceptsOptIns ? findings.flatMap(({ optIn }) => optIn ?? []) : [];
  const optIns = new Set([...(report.enabledOptIns ?? []), ...neededOptIns]);
  const retry = stack && isDeletionFailed(stack) && findings.filter(needsFixBeforeRetry).every(isStackFailure);
  const swept = findings.filter((finding) => !needsManualAction(finding) && SWEPT_TYPES.includes(finding.type));
  if (swept.length === 0 && neededOptIns.length === 0 && !retry) return [];
  const waits = optIns.size > 0 || swept.some(({ disposition, advice }) => disposition === 'wait' || advice);
  const options = [
    ...(optIns.size > 0 ? ['--also', [...optIns].map(formatOptInName).join()] : []),
    ...(waits ? ['--wait', '30m'] : []),
    ...(retry ? ['--retry-delete'] : []),
  ];

  function buildTargetArguments(kind: TargetKind, given: readonly string[]): string[][] {
    const ids = given.filter((id) => !resolved?.missingIds.includes(id));
    if (kind === 'vpc') return ids.map((id) => ['--vpc', id]);
    const named = kind === 'interface' ? ids.filter((id) => swept.some((resource) => resource.id === id)) : ids;
    return named.length > 0 ? [[TARGET_KINDS[kind].flag, ...named]] : [];
  }
  return getIdsByKind(resolved.target)
    .flatMap(([kind, ids]) => buildTargetArguments(kind, ids))
    .map((target) => buildCliCommand('sweep', [...target, ...options], session.env.region));
}

/** The resources that have failed or are blocked, and those that cannot be deleted while these exist. */
function findResourcesToRetain(
  { record, resources, summary }: TargetStack,
  findings: readonly Finding[],
): TreeRecord[] {
  const blockedIds = new Set(
    findings.filter(needsManualAction).flatMap(({ blockedResourceIds }) => blockedResourceIds),
  );
  const remaining = resources.filter(({ isRetained, status }) => !isRetained && status !== 'DELETE_COMPLETE');
  const stuck = remaining.filter(({ status, physicalId }) => status === 'DELETE_FAILED' || blockedIds.has(physicalId));

  const topLevel = remaining.filter(({ stackId }) => stackId === record.id);
  const definitions = new Map(
    topLevel.flatMap(({ logicalId, definition }) => (definition ? [[logicalId, definition]] : [])),
  );
  const neededIds = new Set(
    stuck
      .filter(
        (resource) => resource.stackId === record.id && resource.type !== STACK_TYPE && !isCustomType(resource.type),
      )
      .flatMap(({ logicalId }) => [...getTransitiveDependencies(logicalId, definitions)]),
  );
  const retained = [
    ...stuck,
    ...topLevel.filter((resource) => neededIds.has(resource.logicalId) && !isJanitorResource(resource)),
  ];
  // The janitor cannot see what a retry retains, and would wait for that network's blockers.
  const retainsNetwork = retained.some(({ type }) => [SUBNET_TYPE, SECURITY_GROUP_TYPE, VPC_TYPE].includes(type));
  // --retain-resources applies to one call only, so it must repeat what an earlier call retained.
  const skipped = resources.filter((resource) =>
    summary.skipped.some(({ stackId, logicalId }) => stackId === resource.stackId && logicalId === resource.logicalId),
  );
  return [
    ...skipped,
    ...retained,
    ...remaining.filter((resource) => retainsNetwork && (resource.type === VPC_TYPE || isJanitor(resource))),
  ];
}

/** Deletes the stack and retains its blocked resources. CloudFormation accepts that only in DELETE_FAILED. */
export function buildRetainCommands(report: Report): Remediation[] {
  const { resolved, findings, session } = report;
  if (!resolved?.stack || getStack(report)?.status !== 'DELETE_FAILED' || !findings.some(needsManualAction)) return [];
  // These prevent the deletion whatever is retained.
  if (resolved.stack.record.isProtected || findings.some(({ type }) => type === 'export' || type === 'service-role'))
    return [];
  // Only the stack's own logical IDs are accepted, so a nested stack is retained as a whole.
  const logicalIds = [
    ...new Set(findResourcesToRetain(resolved.stack, findings).map(({ rootLogicalId }) => rootLogicalId)),
  ];
  const pattern = 'cloudformation delete-stack --stack-name {name} --retain-resources {logicalIds}';
  return markAsAlternatives(buildAwsCommand(pattern, session.env, { name: resolved.stack.record.name, logicalIds }));
}

/** Gives the `--retain-resources` command to the first finding that prefers it, as its remediation. */
export function applyRetainPreference(report: Report): Report {
  const preferring = report.findings.find(({ prefersRetain }) => prefersRetain);
  if (!preferring) return report;
  const remediations = buildRetainCommands(report).map(({ destructive, argv }) => ({ destructive, argv }));
  const findings = report.findings.map((finding) => (finding === preferring ? { ...finding, remediations } : finding));
  return { ...report, findings };
}
