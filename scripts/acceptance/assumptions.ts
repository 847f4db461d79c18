// The rows of docs/assumptions.md, each with the function that evaluates it.
import type { Evidence } from './evidence.ts';
import {
  evaluateCleanup,
  evaluateResourceTypes,
  evaluateStatusLag,
  evaluateRetryTimeout,
  evaluateDeletionTime,
  evaluateInlineCode,
  evaluateDryRun,
  evaluateEniType,
  evaluateUnknownParameter,
  createNotReached,
  evaluateFunctionWait,
  evaluateUnused,
  evaluateRelease,
  evaluateNewFunction,
} from './evaluators.ts';
import type { Evaluation } from './evaluators.ts';

export interface Assumption {
  readonly id: string;
  /** Identical to the text in docs/assumptions.md. */
  readonly text: string;
  readonly evaluate: (evidence: Evidence) => Evaluation;
}

const createUntestable = (reason: string) => (): Evaluation => createNotReached(`No run can test this: ${reason}.`);

export const ASSUMPTIONS: Assumption[] = [
  {
    id: 'release',
    text: 'A released Lambda ENI becomes `available`, with its description unchanged',
    evaluate: evaluateRelease,
  },
  {
    id: 'eni-type',
    text: "A released Lambda ENI's type changes from `lambda` within a minute",
    evaluate: evaluateEniType,
  },
  {
    id: 'unused',
    text: 'An ENI that Lambda detaches after we observed it attached is unused',
    evaluate: evaluateUnused,
  },
  {
    id: 'new-function',
    text: "Within 2 minutes, a new function's ENI is attached or `ListFunctions` returns the function",
    evaluate: evaluateNewFunction,
  },
  {
    id: 'function-wait',
    text: "CloudFormation stops waiting for a function's ENIs when we delete them",
    evaluate: evaluateFunctionWait,
  },
  {
    id: 'retries',
    text: 'CloudFormation retries a blocked subnet or security group for less than 25 minutes',
    evaluate: evaluateRetryTimeout,
  },
  {
    id: 'deletion-time',
    text: "A retry resets the stack's `DeletionTime`",
    evaluate: evaluateDeletionTime,
  },
  {
    id: 'clean-up',
    text: 'In an update cleanup, stack resources or events include a removed security group, and `GetTemplate` returns the new template',
    evaluate: evaluateCleanup,
  },
  {
    id: 'labels',
    text: 'In an update cleanup, a custom resource is reported with its declared type or as `AWS::CloudFormation::CustomResource`',
    evaluate: evaluateResourceTypes,
  },
  {
    id: 'lag',
    text: '`DescribeStacks` returns a stale status for less than 30 seconds',
    evaluate: evaluateStatusLag,
  },
  {
    id: 'unknown-parameter',
    text: 'Where EC2 lacks `IncludeManagedResources`, it returns `UnknownParameter`',
    evaluate: evaluateUnknownParameter,
  },
  {
    id: 'dry-run',
    text: 'A `DryRun` of deleting or detaching an attached Lambda ENI depends only on permissions',
    evaluate: evaluateDryRun,
  },
  {
    id: 'inline-code',
    text: "CloudFormation and Lambda accept the safety net's several hundred kilobytes of inline code",
    evaluate: evaluateInlineCode,
  },
  {
    id: 'pre-2019',
    text: "A pre-2019 Lambda ENI is attached to another account's instance",
    evaluate: createUntestable('Lambda no longer creates them'),
  },
  {
    id: 'guardduty',
    text: "Removing a subnet from GuardDuty's endpoint needs no security group or Route 53 permission",
    evaluate: createUntestable('it needs GuardDuty enabled for the account'),
  },
  {
    id: 'other-owners',
    text: 'FSx and Network Firewall ENIs match our table of owners',
    evaluate: createUntestable('both are billed by the hour'),
  },
];
