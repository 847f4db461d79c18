// The Reason of a FAILED response: one line with each blocked resource, its blocker and the remediation.
import { formatAdvice, isDeletedWithStack } from '../model/finding.ts';
import type { Finding } from '../model/finding.ts';
import { buildAwsCommand, formatCommand, isShellSafe } from '../model/remediation.ts';
import { groupByOwner } from './grouping.ts';
import { formatTruncatedList, formatCount } from '../util/text.ts';
import type { OwnerGroup } from './grouping.ts';
import type { Scope } from '../model/scope.ts';
import type { ResourceRecord } from '../model/stack-records.ts';
import { formatDuration } from '../util/time.ts';

/** The console truncates a longer reason, and CloudFormation adds its own text around it. */
const MAX_LENGTH = 900;
const OMITTED_LABEL = 'Blockers not shown';
const OMITTED_COUNT_LENGTH = ` ${OMITTED_LABEL}: +99999 more`.length;
const MAX_LOGICAL_ID_LENGTH = 100;
const KEPT_FOR_RETRY_MESSAGE =
  "The stack's Lambda functions cannot be deleted until that is fixed, so the janitor remains to delete their ENIs.";

export interface FailureContext {
  readonly blockers: readonly Finding[];
  /** The stack's other resources that have failed to delete. */
  readonly failures: readonly ResourceRecord[];
  readonly scope: Scope;
  /** The safety net omits these two, because it does not know what its earlier runs did. */
  readonly waitedMs?: number;
  readonly removed?: number;
  readonly logGroupName: string;
  /** Set only if the stack will end in DELETE_FAILED, the only status that accepts `--retain-resources`. */
  readonly skippable?: { readonly stackName: string; readonly logicalId: string };
}

/** Levels of detail for one blocker, from longest to shortest. */
const DETAIL_LEVELS = [
  { names: true, lastResort: true, maxItems: 2, advice: true, commands: true },
  { names: true, lastResort: true, maxItems: 1, advice: true, commands: true },
  { names: false, lastResort: false, maxItems: 1, advice: true, commands: true },
  { names: false, lastResort: false, maxItems: 1, advice: false, commands: true },
  { names: false, lastResort: false, maxItems: 1, advice: false, commands: false },
] as const;
type DetailLevel = (typeof DETAIL_LEVELS)[number];
/** The remaining levels are used only if the first blocker does not fit otherwise. */
const STANDARD_LEVEL_COUNT = 3;

function formatCommands(
  { first, remediations, alternatives }: OwnerGroup,
  { maxItems, advice, lastResort }: DetailLevel,
): string | undefined {
  const changes = remediations.filter(({ destructive }) => destructive);
  // If only one command fits, prefer one that unblocks the network to a read-only one.
  const shown = (maxItems === 1 && changes.length > 0 ? changes : remediations).slice(0, maxItems);
  // A last resort is printed only with the advice, which contains its warning.
  const lastResorts = lastResort || (advice && changes.length === 0) ? alternatives.slice(0, 1) : [];
  if (shown.length === 0) return lastResorts[0] && `As a last resort: ${formatCommand(lastResorts[0])} ;`;
  const prefix = first.failure ? 'To do it manually' : 'If its owner agrees';
  const omittedCount = changes.filter((remediation) => !shown.includes(remediation)).length;
  return [
    `${shown.some(({ destructive }) => destructive) ? prefix : 'To investigate'}:`,
    ...shown.map((remediation) => `${formatCommand(remediation)} ;`),
    ...(omittedCount > 0 ? [`the same for ${omittedCount} more ;`] : []),
    ...lastResorts.map((remediation) => `or, as a last resort: ${formatCommand(remediation)} ;`),
  ].join(' ');
}

function formatBlocker(group: OwnerGroup, scope: Scope, detail: DetailLevel): string {
  const { first, ids, blockedResourceIds } = group;
  const blockedNames = blockedResourceIds.map((id) => (detail.names ? scope.resources.formatResourceId(id) : id));
  const shownIds = ids.length > 0 ? ` (${formatTruncatedList(ids, detail.maxItems)})` : '';
  return [
    `${formatTruncatedList(blockedNames, 1)} ${blockedNames.length > 1 ? 'are' : 'is'} blocked by ${first.summary}${shownIds}.`,
    detail.advice && formatAdvice(first),
    first.optIn && `The alsoRemove option ${first.optIn} deletes it.`,
    detail.commands && formatCommands(group, detail),
  ]
    .filter(Boolean)
    .join(' ');
}

/** Names the resources that are DELETE_FAILED, except those that a blocker already explains. */
function formatFailedResources({ failures, blockers }: FailureContext): string[] {
  const blockedIds = new Set(
    blockers.flatMap((blocker) => (isDeletedWithStack(blocker) ? [] : blocker.blockedResourceIds)),
  );
  const names = failures
    .filter(({ physicalId, logicalId }) => !blockedIds.has(physicalId) && isShellSafe(logicalId))
    .map(({ logicalId }) => logicalId.slice(0, MAX_LOGICAL_ID_LENGTH));
  return names.length > 0 ? [`${formatTruncatedList(names, 1)} failed to delete: see the stack events.`] : [];
}

/** Most important first: the last sentences are the first to be omitted. */
function formatClosingSentences({
  scope,
  waitedMs,
  removed = 0,
  logGroupName,
  skippable,
  failures,
}: FailureContext): string[] {
  const pattern = 'cloudformation delete-stack --stack-name {stackName} --retain-resources {logicalId}';
  // If another resource has failed too, retaining only the janitor would not delete the stack.
  const skip = failures.length > 0 ? [] : buildAwsCommand(pattern, scope.env, skippable);
  return [
    'Then delete this stack again.',
    ...(waitedMs === undefined
      ? []
      : [`Waited ${formatDuration(waitedMs)}, deleted ${formatCount(removed, 'orphan')}.`]),
    ...skip.map(
      (remediation) =>
        `To skip the janitor: ${formatCommand(remediation)} . To retain a blocked resource, add it to that list.`,
    ),
    ...(isShellSafe(logGroupName) ? [`Logs: ${logGroupName}`] : []),
  ];
}

export function formatFailureReason(context: FailureContext): string {
  const externalBlockers = context.blockers.filter((blocker) => !isDeletedWithStack(blocker));
  const groups = groupByOwner(externalBlockers);
  const closing = formatClosingSentences(context);
  const sentences = [
    ...formatFailedResources(context),
    ...(externalBlockers.length === 0 ? [KEPT_FOR_RETRY_MESSAGE] : []),
  ];
  const canAppend = (...more: string[]): boolean =>
    [...sentences, ...more].join(' ').length + OMITTED_COUNT_LENGTH <= MAX_LENGTH;

  let omittedCount = 0;
  for (const [index, group] of groups.entries()) {
    const versions = DETAIL_LEVELS.map((detail) => formatBlocker(group, context.scope, detail));
    // The first blocker takes priority over the closing sentences.
    const fitting =
      versions.slice(0, STANDARD_LEVEL_COUNT).find((text) => canAppend(text, ...closing)) ??
      (index === 0 && versions.slice(STANDARD_LEVEL_COUNT - 1).find((text) => canAppend(text)));
    if (fitting && omittedCount === 0) sentences.push(fitting);
    else omittedCount += group.findings.length;
  }
  for (const part of closing) if (canAppend(part)) sentences.push(part);
  if (omittedCount > 0) sentences.push(`${OMITTED_LABEL}: +${omittedCount} more`);
  return sentences.join(' ');
}
