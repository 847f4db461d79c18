// Errors and warnings at synthesis. Each message includes the remediation.
import { Token, aws_lambda as lambda, Annotations } from 'aws-cdk-lib';
import type { Duration, aws_ec2 as ec2 } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import type { IConstruct } from 'constructs';
import {
  EXPECTED_RUNTIME,
  JANITOR_SETTINGS,
  SETTING_NAMES,
  isSupportedRuntime,
  MAX_WAIT_MINUTES,
} from '../core/contract.ts';
import { EXPECTED_PATTERN_LIST, isPatternList } from '../core/model/name-pattern.ts';
import { findUnknownKeyError } from '../core/util/validation.ts';
import { VPC_TYPE } from '../core/template/types.ts';
import { OnBlocked } from './props.ts';
import type {
  Leftover,
  EniJanitorHandlerProps,
  EniJanitorProps,
  EniJanitorProviderProps,
  EniJanitorSafetyNetProps,
} from './props.ts';
import { isOfType } from './analysis/tree.ts';

type Names<T> = Record<keyof T, true>;

const PROP_NAMES: (keyof EniJanitorProps)[] = [
  'id',
  ...SETTING_NAMES.map((name) => JANITOR_SETTINGS[name].prop),
  'groupGuards',
  'serviceToken',
  'handler',
];
const HANDLER_PROPS: Names<EniJanitorHandlerProps> = {
  role: true,
  logGroup: true,
  logRetention: true,
  encryptionKey: true,
  vpc: true,
  vpcSubnets: true,
  securityGroups: true,
  runtime: true,
  architecture: true,
  memorySize: true,
  tracing: true,
  deadLetterQueue: true,
};
const PROVIDER_PROPS: Names<EniJanitorProviderProps> = {
  alsoRemove: true,
  wholeVpc: true,
  exportServiceToken: true,
  handler: true,
};
const SAFETY_NET_PROPS: Names<EniJanitorSafetyNetProps> = {
  dryRun: true,
  retryStacks: true,
  excludeStacks: true,
  notificationTopic: true,
  handler: true,
};

export const MIN_MEMORY_MEGABYTES = 256;

export function assertValid(isTrue: unknown, message: string): asserts isTrue {
  if (!isTrue) throw new Error(`EniJanitor: ${message}`);
}

function validateKeys(input: object, knownKeys: string[], prefix: string): void {
  assertValid(
    typeof input === 'object' && input !== null && !Array.isArray(input) && !Construct.isConstruct(input),
    `${prefix.slice(0, -1) || 'props'} must be an object of settings, such as { ${knownKeys[1]}: ... }.`,
  );
  const errorMessage = findUnknownKeyError(input, knownKeys, 'prop', prefix);
  assertValid(!errorMessage, `${errorMessage}`);
}

function validateBooleans<Props>(props: Props, ...names: (keyof Props & string)[]): void {
  for (const name of names) {
    assertValid(props[name] === undefined || typeof props[name] === 'boolean', `${name} must be true or false.`);
  }
}

function validateOptIns(alsoRemove: Leftover[] = []): void {
  const optIns = JANITOR_SETTINGS.AlsoRemove.choices;
  assertValid(
    Array.isArray(alsoRemove) && alsoRemove.every((optIn) => optIns.includes(optIn)),
    `alsoRemove must be a list of ${optIns.map((name) => `Leftover.${name}`).join(', ')}.`,
  );
}

export function validateVpc(vpc: ec2.IVpc): void {
  assertValid(
    !Construct.isConstruct(vpc) || !isOfType(vpc, VPC_TYPE),
    "wrap the CfnVPC: ec2.Vpc.fromVpcAttributes(this, 'Wrapped', { vpcId: cfnVpc.ref, availabilityZones: this.availabilityZones }). " +
      'Or call EniJanitor.protect(this), which finds it by itself.',
  );
  assertValid(
    typeof vpc?.vpcId === 'string' && vpc.node,
    'pass the VPC second: new EniJanitor(this, vpc). To set an id, use the prop id.',
  );
}

export function validateProviderProps(props: EniJanitorProviderProps): void {
  validateKeys(props, Object.keys(PROVIDER_PROPS), '');
  validateBooleans(props, 'wholeVpc', 'exportServiceToken');
  validateOptIns(props.alsoRemove);
  if (props.handler !== undefined) validateHandler(props.handler);
}

export function validateSafetyNetProps(props: EniJanitorSafetyNetProps): void {
  validateKeys(props, Object.keys(SAFETY_NET_PROPS), '');
  validateBooleans(props, 'dryRun');
  for (const name of ['retryStacks', 'excludeStacks'] as const) {
    assertValid(
      props[name] === undefined || isPatternList(props[name]),
      `${name} must be one string of ${EXPECTED_PATTERN_LIST}, such as 'pr-*,test-*'.`,
    );
  }
  const topic = props.notificationTopic;
  assertValid(
    topic === undefined || (typeof topic?.topicArn === 'string' && !topic.fifo),
    'notificationTopic must be a standard SNS topic. For an ARN, use sns.Topic.fromTopicArn().',
  );
  if (props.handler !== undefined) validateHandler(props.handler);
}

export function validateProps(props: EniJanitorProps): void {
  validateKeys(props, PROP_NAMES, '');
  const { id, onBlocked = OnBlocked.FAIL, patience, serviceToken, handler } = props;
  assertValid(id === undefined || (typeof id === 'string' && id !== ''), 'id must be a string that is not empty.');
  assertValid(
    JANITOR_SETTINGS.OnBlocked.choices.includes(onBlocked),
    'onBlocked must be OnBlocked.FAIL or OnBlocked.CONTINUE.',
  );
  validateBooleans(props, 'wholeVpc', 'groupGuards', 'dryRun');
  validateOptIns(props.alsoRemove);
  if (patience !== undefined) validatePatience(patience);
  if (serviceToken !== undefined) {
    assertValid(
      Token.isUnresolved(serviceToken) || /^arn:[\w-]+:lambda:/.test(serviceToken),
      "serviceToken must be the provider function's ARN, such as Fn.importValue('eni-janitor-service-token').",
    );
    assertValid(
      !handler,
      'with serviceToken the stack has no handler to set up. Remove one of serviceToken and handler.',
    );
  }
  if (handler !== undefined) validateHandler(handler);
}

export const formatPatience = (patience: Duration): string => `${Math.round(patience.toSeconds({ integral: false }))}s`;

function validatePatience(patience: Duration): void {
  const range = `from 1 to ${MAX_WAIT_MINUTES} minutes`;
  assertValid(
    typeof patience?.toMinutes === 'function' && !patience.isUnresolved(),
    `patience must be a fixed Duration ${range}, such as Duration.minutes(25).`,
  );
  assertValid(
    JANITOR_SETTINGS.Patience.parse(formatPatience(patience)),
    `patience must be ${range}, as CloudFormation waits an hour at most. To never fail, set onBlocked: OnBlocked.CONTINUE.`,
  );
}

function validateHandler(handler: EniJanitorHandlerProps): void {
  validateKeys(handler, Object.keys(HANDLER_PROPS), 'handler.');
  const { logGroup, logRetention, encryptionKey, vpc, vpcSubnets, securityGroups, runtime } = handler;
  assertValid(
    !logGroup || (logRetention === undefined && !encryptionKey),
    'handler.logRetention and handler.encryptionKey set up a new log group. Set them on your handler.logGroup.',
  );
  assertValid(
    vpc || (!vpcSubnets && !securityGroups),
    'handler.vpcSubnets and handler.securityGroups need handler.vpc.',
  );
  assertValid(
    !vpc || securityGroups?.length,
    "handler.vpc needs handler.securityGroups that outlive this stack: the handler's own ENIs would block the deletion of a new security group.",
  );
  assertValid(
    !runtime || isSupportedRuntime(runtime.name),
    `handler.runtime must be ${EXPECTED_RUNTIME}. Remove the prop to use that runtime.`,
  );
  const { memorySize, tracing, deadLetterQueue } = handler;
  assertValid(
    memorySize === undefined ||
      Token.isUnresolved(memorySize) ||
      (Number.isInteger(memorySize) && memorySize >= MIN_MEMORY_MEGABYTES && memorySize <= 10_240),
    `handler.memorySize must be a whole number of megabytes from ${MIN_MEMORY_MEGABYTES} to 10240, such as 1024.`,
  );
  assertValid(
    tracing === undefined || Object.values(lambda.Tracing).includes(tracing),
    'handler.tracing must be Tracing.ACTIVE, Tracing.PASS_THROUGH or Tracing.DISABLED.',
  );
  assertValid(
    !deadLetterQueue || deadLetterQueue.queueArn,
    'handler.deadLetterQueue must be a queue, such as sqs.Queue.fromQueueArn(this, id, arn).',
  );
}

/** The janitors of a stack share one handler, so a later janitor may only repeat its props. */
export function validateSameHandler(existing: EniJanitorHandlerProps, input: EniJanitorHandlerProps = {}): void {
  const names = Object.keys(input) as (keyof EniJanitorHandlerProps)[];
  assertValid(
    names.every((name) => existing[name] === input[name]),
    'the janitors of a stack share one handler. Give the prop handler to the first of them only.',
  );
}

/** Apps acknowledge warnings by these IDs, so they never change. docs/reference.md lists them. */
export type WarningId =
  | 'dryRunLogDeleted'
  | 'functionNotCovered'
  | 'guardLeftOut'
  | 'handlerDependsOnFunction'
  | 'handlerWeakened'
  | 'notProtected'
  | 'resourceLimit'
  | 'subnetNotHeld'
  | 'topicInOtherRegion';

export function addWarning(scope: IConstruct, id: WarningId, message: string): void {
  Annotations.of(scope).addWarningV2(`eni-janitor:${id}`, `EniJanitor: ${message}`);
}
