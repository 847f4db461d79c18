// Detects a service role that CloudFormation cannot assume, or that lacks a permission. No I/O.
import type { Finding } from '../../../core/model/finding.ts';
import { buildAwsCommand } from '../../../core/model/remediation.ts';
import type { AwsEnvironment } from '../../../core/model/scope.ts';
import { findUnusableRoleArn } from '../../aws/error-messages.ts';
import type { TargetStack } from '../../target/stack.ts';
import { isCustomType } from '../../../core/contract.ts';
import type { TreeRecord } from '../../../core/stack/stack-tree.ts';
import { hasDeletionStarted, isDeletionFailed } from '../../../core/stack/status.ts';
import { joinSentences } from '../../../core/util/text.ts';
import type { StackContext } from './rule.ts';

function joinFailureReasons({ record, nested, resources }: TargetStack): string {
  const failed = [record, ...nested, ...resources].filter(({ status }) => status.endsWith('_FAILED'));
  return record.status.endsWith('_FAILED') ? failed.map(({ reason }) => reason).join('\n') : '';
}

function formatRoleCommand(stack: TargetStack | undefined): string {
  if (stack && isDeletionFailed(stack.record)) return `eni-janitor sweep --stack ${stack.record.name} --retry-delete`;
  return stack?.record.status === 'UPDATE_ROLLBACK_FAILED'
    ? 'aws cloudformation continue-update-rollback'
    : 'aws cloudformation delete-stack';
}

/** @param pastedRole The role in a pasted error. A call that was rejected for that role leaves no stack event. */
export function findUnusableRole(
  stack: TargetStack | undefined,
  pastedRole: string | undefined,
  env: AwsEnvironment,
): Finding[] {
  const arn = pastedRole ?? (stack && findUnusableRoleArn(joinFailureReasons(stack)));
  if (!arn) return [];
  const name = arn.replace(/.*\//, '');
  const bootstrap = name.startsWith('cdk-') ? ' with cdk bootstrap' : '';
  return [
    {
      id: arn,
      type: 'service-role',
      disposition: 'skip',
      blockedResourceIds: stack ? [stack.record.name] : [],
      owner: { service: 'iam', id: name },
      summary: `service role ${arn}, which no longer exists or which CloudFormation cannot assume`,
      advice: `A retry with this role fails again. Recreate the role${bootstrap}, or pass another role with ${formatRoleCommand(stack)} --role-arn ARN.`,
      remediations: buildAwsCommand('iam get-role --role-name {name}', env, { name }),
    },
  ];
}

const ACCESS_DENIED_ERROR = /not authorized|UnauthorizedOperation|Access ?Denied|explicit deny/i;
const DENIED_PRINCIPAL = /\bUser: (arn:[\w-]+:(?:iam|sts)::\d{12}:[\w+=,.@/-]+)/;

/** Returns `undefined` unless IAM denied the call that CloudFormation made for `resource`. */
export function explainAccessDenied(
  resource: TreeRecord,
  { stack, session }: StackContext,
): Pick<Finding, 'advice' | 'remediations' | 'isAccessDenied'> | undefined {
  const { type, reason = '' } = resource;
  if (!ACCESS_DENIED_ERROR.test(reason)) return undefined;
  // A custom resource's calls use its function's role, not CloudFormation's.
  if (isCustomType(type)) {
    return { advice: "Grant that permission to its function's role.", remediations: [], isAccessDenied: true };
  }
  const { roleArn } = stack.record;
  const action = /\bperform:? ([\w-]+:\w+)/.exec(reason)?.[1];
  const principal = roleArn
    ? `The stack's service role ${roleArn}`
    : `The stack has no service role, and its caller ${DENIED_PRINCIPAL.exec(reason)?.[1] ?? ''}`.trim();
  const name = roleArn?.replace(/.*\//, '');
  const canPassRole = stack.record.status === 'UPDATE_ROLLBACK_FAILED' || hasDeletionStarted(stack.record);
  return {
    advice: joinSentences(
      `${principal} lacks ${action ? `the permission ${action}` : `a permission for ${type}`}, so a retry fails again until that changes.`,
      /service control policy/i.test(reason)
        ? 'Change the service control policy that denies it.'
        : 'Grant it in an IAM policy.',
      canPassRole && `Or pass another role with ${formatRoleCommand(stack)} --role-arn ARN.`,
      /Encoded authorization/.test(reason) && 'aws sts decode-authorization-message decodes the details.',
    ),
    remediations: buildAwsCommand('iam list-attached-role-policies --role-name {name}', session.env, { name }),
    isAccessDenied: true,
  };
}
