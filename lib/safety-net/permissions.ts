// The statements that only the safety net's role has. docs/permissions.md gives the reason for each action.
import { Aws, Fn, Token } from 'aws-cdk-lib';
import { parsePatternList } from '../../core/model/name-pattern.ts';
import { buildStackArn } from '../handler/permissions.ts';
import type { Statement } from '../handler/permissions.ts';

export const LIST_STACKS: Statement = {
  Sid: 'ListStacks',
  Effect: 'Allow',
  Action: ['cloudformation:ListStacks'],
  Resource: '*',
};

/** `patterns` is a comma-separated list, or a reference to a parameter that holds one. */
function limitToStacks(patterns: string): Pick<Statement, 'Resource' | 'Condition'> {
  if (!Token.isUnresolved(patterns)) {
    return { Resource: parsePatternList(patterns).map((pattern) => buildStackArn(`${pattern}/*`)) };
  }
  // Only Fn::Join can wrap each item of a list, and its delimiter must be a literal, so a condition limits the Region.
  const prefix = 'arn:*:cloudformation:*:*:stack/';
  const list = { 'Fn::Split': [',', { 'Fn::Join': ['', { 'Fn::Split': [' ', patterns] }] }] };
  return {
    Resource: Fn.split(',', `${prefix}${Token.asString({ 'Fn::Join': [`/*,${prefix}`, list] })}/*`),
    Condition: { StringEquals: { 'aws:RequestedRegion': Aws.REGION } },
  };
}

/** IAM has no condition key for a stack's status, so only the name limits this. */
export const buildRetryStatement = (retryStacks: string): Statement => ({
  Sid: 'RetryStackDeletion',
  Effect: 'Allow',
  Action: ['cloudformation:DeleteStack'],
  ...limitToStacks(retryStacks),
});

export const buildExclusionStatement = (excludeStacks: string): Statement => ({
  Sid: 'DenyExcludedStacks',
  Effect: 'Deny',
  Action: ['cloudformation:DeleteStack'],
  ...limitToStacks(excludeStacks),
});

export const buildPublishStatements = (topicArn: string): Statement[] => [
  { Sid: 'PublishNotifications', Effect: 'Allow', Action: ['sns:Publish'], Resource: topicArn },
  // The key of an encrypted topic is not known here, and may be in another account.
  {
    Sid: 'EncryptNotifications',
    Effect: 'Allow',
    Action: ['kms:Decrypt', 'kms:GenerateDataKey*'],
    Resource: '*',
    Condition: {
      StringLike: { 'kms:ViaService': 'sns.*.amazonaws.com' },
      StringEquals: { 'kms:EncryptionContext:aws:sns:topicArn': topicArn },
    },
  },
];
