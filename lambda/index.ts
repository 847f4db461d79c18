// The Lambda entry point: creates the handler with the AWS API adapters.
import type { Context } from 'aws-lambda';
import { createCloudFormationApi, createCloudFormationClient } from '../core/aws/cloudformation.ts';
import { createEc2Api } from '../core/aws/ec2.ts';
import { createLambdaApi } from '../core/aws/lambda.ts';
import { systemClock } from '../core/util/system-clock.ts';
import { checkPermissions } from '../core/aws/permission-check.ts';
import { ALLOWED_VARIABLE } from '../core/contract.ts';
import { sendResponse } from './cfn-response.ts';
import { handleDoctorRequest, isDoctorRequest } from './doctor.ts';
import { createHandler } from './handler.ts';
import type { Request } from './protocol.ts';

const { getFunctionPage, getConcurrencyQuota, invokeAsync } = createLambdaApi({}, systemClock);
const ec2 = createEc2Api({}, systemClock);
const writeLine = (line: string): void => void process.stdout.write(`${line}\n`);

const handleCloudFormationRequest = createHandler({
  network: { ...ec2, getFunctionPage },
  stacks: createCloudFormationApi(createCloudFormationClient({}, systemClock)),
  getConcurrencyQuota,
  invokeAsync,
  sendResponse,
  clock: systemClock,
  writeLine,
  allowed: process.env[ALLOWED_VARIABLE],
});

export function handler(event: Request, context: Context): Promise<unknown> {
  ec2.clearInstanceCache();
  return isDoctorRequest(event)
    ? handleDoctorRequest(event, context.invokedFunctionArn, { checkPermissions, writeLine })
    : handleCloudFormationRequest(event, context);
}
