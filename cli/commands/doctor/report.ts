// The report and the JSON of `doctor`.
import { isGuard } from '../../../core/stack/janitor-resources.ts';
import { formatCount } from '../../../core/util/text.ts';
import type { Session } from '../../aws/session.ts';
import { EXIT } from '../../exit-codes.ts';
import type { Output } from '../../output.ts';
import { createCommand } from '../../report/blocker-tree.ts';
import { createHeading, createNode, createParagraph, SEPARATOR } from '../../report/blocks.ts';
import type { Block, Label } from '../../report/blocks.ts';
import { appendProfile } from '../../report/next-steps.ts';
import { escapeControlCharacters } from '../../terminal.ts';
import type { Diagnostic, SkippedCheck } from './diagnostics.ts';
import type { AnnotatedCheck, CheckResult } from './handler-checker.ts';
import { formatResourceName } from './janitors.ts';
import type { DeployedJanitor } from './janitors.ts';
import type { DeployedSafetyNet } from './safety-net.ts';

export interface Diagnosis {
  readonly session: Session;
  /** The name of the root stack. */
  readonly stackName: string;
  readonly janitors: readonly (DeployedJanitor & CheckResult)[];
  readonly safetyNets: readonly (DeployedSafetyNet & CheckResult)[];
  readonly diagnostics: readonly Diagnostic[];
  readonly skippedChecks: readonly SkippedCheck[];
}

const countErrors = ({ diagnostics }: Diagnosis): number =>
  diagnostics.filter(({ severity }) => severity === 'error').length;

function getResult(diagnosis: Diagnosis): 'clear' | 'blocked' | 'error' {
  if (diagnosis.skippedChecks.length > 0) return 'error';
  return countErrors(diagnosis) > 0 ? 'blocked' : 'clear';
}

function formatPermissions(permissions: readonly AnnotatedCheck[]): string[] {
  if (permissions.length === 0) return ['no permission was checked'];
  const notAllowed = permissions.filter(({ outcome }) => outcome !== 'allowed');
  const groups = Map.groupBy(notAllowed, ({ outcome, note }) => `${outcome} ${note}`);
  return [
    `allowed: ${formatCount(permissions.length - notAllowed.length, 'action')}`,
    ...groups.values().map((checks) => {
      const { outcome = '', note } = checks[0] ?? {};
      const actions = checks.map(({ action }) => action).join(', ');
      return `${outcome.replace('-', ' ')}: ${actions}${note ? ` (${note})` : ''}`;
    }),
  ];
}

const layOutHandler = (heading: string, details: readonly string[]): Block[] => [
  createNode(
    createHeading(heading),
    details.map((detail) => createNode(createParagraph(detail), [])),
  ),
  SEPARATOR,
];

function layOutJanitor({ resources, serviceToken, dryRun, permissions }: DeployedJanitor & CheckResult): Block[] {
  const [first, ...guards] = resources;
  const heading = [
    first && `${isGuard(first) ? 'Guard' : 'Janitor'} ${formatResourceName(first)}`,
    guards.length > 0 && `with ${formatCount(guards.length, 'guard')}`,
    dryRun && '(dry run)',
  ];
  return layOutHandler(heading.filter(Boolean).join(' '), [
    `handler: ${serviceToken ?? 'unknown'}`,
    ...formatPermissions(permissions),
  ]);
}

const layOutSafetyNet = ({
  resource,
  functionArn,
  ruleName,
  dryRun,
  permissions,
}: DeployedSafetyNet & CheckResult): Block[] =>
  layOutHandler(`Safety net ${formatResourceName(resource)}${dryRun ? ' (dry run)' : ''}`, [
    `handler: ${functionArn}`,
    `rule: ${ruleName ?? 'none'}`,
    ...formatPermissions(permissions),
  ]);

function layOutDiagnostic({ severity, reason, advice, remediation }: Diagnostic, session: Session): Block[] {
  const label: Label =
    severity === 'error' ? { text: 'problem:', color: 'red' } : { text: 'warning:', color: 'yellow' };
  const commands = remediation ? [createCommand(remediation, session)] : [];
  return [createNode(createParagraph(reason, label), [createNode(createParagraph(advice), commands)]), SEPARATOR];
}

function formatSummary(diagnosis: Diagnosis): string {
  const { stackName, janitors, safetyNets, skippedChecks } = diagnosis;
  const errorCount = countErrors(diagnosis);
  if (errorCount > 0) return `${stackName} has ${formatCount(errorCount, 'problem')}.`;
  if (skippedChecks.length > 0) return `${stackName} could not be checked completely.`;
  return janitors.length + safetyNets.length > 0
    ? `${stackName} passed every check.`
    : `${stackName} has no janitor, and no function in a VPC that would need one.`;
}

const toCallsJson = (permissions: readonly AnnotatedCheck[]): object[] =>
  permissions.map(({ action, outcome, note }) => ({ action, verdict: outcome, note }));

export function buildOutput(diagnosis: Diagnosis): Output {
  const { session, stackName, janitors, safetyNets, diagnostics, skippedChecks } = diagnosis;
  const result = getResult(diagnosis);
  return {
    exitCode: EXIT[result],
    document: {
      result,
      account: session.env.accountId,
      region: session.env.region,
      stack: stackName,
      janitors: janitors.map(({ resources, serviceToken, dryRun, permissions }) => ({
        resources: resources.map(formatResourceName),
        handler: serviceToken ?? null,
        dryRun: dryRun ?? null,
        calls: toCallsJson(permissions),
      })),
      safetyNets: safetyNets.map(({ resource, functionArn, ruleName, dryRun, permissions }) => ({
        resources: [formatResourceName(resource)],
        handler: functionArn,
        rule: ruleName ?? null,
        dryRun: dryRun ?? null,
        calls: toCallsJson(permissions),
      })),
      findings: diagnostics.map(({ code, remediation, ...details }) => ({
        fault: code,
        ...details,
        fix: remediation ? appendProfile(remediation, session) : null,
      })),
      unchecked: skippedChecks,
      error: skippedChecks[0]?.reason ?? null,
    },
    blocks: [
      ...janitors.flatMap(layOutJanitor),
      ...safetyNets.flatMap(layOutSafetyNet),
      ...diagnostics.flatMap((diagnostic) => layOutDiagnostic(diagnostic, session)),
      createParagraph(formatSummary(diagnosis)),
    ],
    errorLines: (colorize) =>
      skippedChecks.map(({ reason }) => `${colorize('red', 'error:')} ${escapeControlCharacters(reason)}`),
  };
}
