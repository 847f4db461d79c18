// The safety net's Lambda entry point. Any event other than a `doctor` request starts a run.
import type { Context } from 'aws-lambda';
import {
  createCloudFormationApi,
  createCloudFormationClient,
  createStackControlApi,
} from '../../core/aws/cloudformation.ts';
import { createEc2Api } from '../../core/aws/ec2.ts';
import { createLambdaApi } from '../../core/aws/lambda.ts';
import { checkSafetyNetPermissions } from '../../core/aws/permission-check.ts';
import { createPublisher } from '../../core/aws/sns.ts';
import { getPath } from '../../core/template/values.ts';
import { systemClock } from '../../core/util/system-clock.ts';
import {
  DRY_RUN_VARIABLE,
  EXCLUDE_STACKS_VARIABLE,
  NOTIFICATION_TOPIC_VARIABLE,
  RETRY_STACKS_VARIABLE,
} from '../../core/contract.ts';
import { handleDoctorRequest, isDoctorRequest } from '../doctor.ts';
import { runSafetyNet } from './run.ts';

const { getFunctionPage } = createLambdaApi({}, systemClock);
const ec2 = createEc2Api({}, systemClock);
const client = createCloudFormationClient({}, systemClock);
const stacks = { ...createCloudFormationApi(client), ...createStackControlApi(client) };
const writeLine = (line: string): void => void process.stdout.write(`${line}\n`);
const dryRun = process.env[DRY_RUN_VARIABLE] !== 'false';
const topicArn = process.env[NOTIFICATION_TOPIC_VARIABLE];
const publish = topicArn ? createPublisher({}, topicArn) : undefined;

function startRun(event: unknown): Promise<void> {
  ec2.clearInstanceCache();
  return runSafetyNet({
    network: { ...ec2, getFunctionPage },
    stacks,
    clock: systemClock,
    writeLine,
    publish,
    dryRun,
    retryStacks: process.env[RETRY_STACKS_VARIABLE] ?? '',
    excludeStacks: process.env[EXCLUDE_STACKS_VARIABLE] ?? '',
    scheduledAt: Date.parse(String(getPath(event, 'time'))) || undefined,
  });
}

export function handler(event: unknown, context: Context): Promise<unknown> {
  if (!isDoctorRequest(event)) return startRun(event);
  return handleDoctorRequest(event, context.invokedFunctionArn, {
    checkPermissions: (request, functionArn) => checkSafetyNetPermissions(request, functionArn, dryRun),
    writeLine,
  });
}
