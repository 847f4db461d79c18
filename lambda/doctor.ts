// Handles a request from `eni-janitor doctor`. It has no access to the code that modifies resources.
import type { PermissionCheckResult } from '../core/aws/permission-check.ts';
import { UNKNOWN_VPC } from '../core/contract.ts';
import { MAX_FILTER_VALUES } from '../core/model/ports.ts';
import { PERMISSION_CHECK_KEY } from '../core/model/permission-check.ts';
import type { PermissionCheckResponse, PermissionCheckRequest } from '../core/model/permission-check.ts';
import { asJsonObject, getPath } from '../core/template/values.ts';
import { createLogger } from './telemetry.ts';

export interface DoctorDependencies {
  readonly checkPermissions: (request: PermissionCheckRequest, functionArn: string) => Promise<PermissionCheckResult[]>;
  readonly writeLine: (line: string) => void;
}

/** Requires the UUID, so that a caller cannot use the handler to discover stack names. */
const STACK_ID_FORMAT =
  /^arn:[a-z-]{1,20}:cloudformation:[a-z0-9-]{1,30}:\d{12}:stack\/[A-Za-z0-9-]{1,300}\/[0-9a-f-]{36}$/;
const VPC_ID_FORMAT = /^vpc-[0-9a-z]{1,64}$/;
const SUBNET_ID_FORMAT = /^subnet-[0-9a-z]{1,64}$/;

const matchesFormat = (format: RegExp, value: unknown): value is string =>
  typeof value === 'string' && format.test(value);

const areSubnetIds = (value: unknown): value is string[] =>
  Array.isArray(value) &&
  value.length > 0 &&
  value.length <= MAX_FILTER_VALUES &&
  value.every((id) => matchesFormat(SUBNET_ID_FORMAT, id));

/** Returns the request, or an error message that does not quote `input`. */
function parseRequest(input: unknown): PermissionCheckRequest | string {
  const { stackId, network } = asJsonObject(input);
  if (!matchesFormat(STACK_ID_FORMAT, stackId)) return 'stackId must be a stack ARN';
  if (network === undefined) return { stackId };
  const { vpcId, subnetIds } = asJsonObject(network);
  if (!matchesFormat(VPC_ID_FORMAT, vpcId)) return 'vpcId must be an ID such as vpc-0a1b2c3d';
  if (vpcId !== UNKNOWN_VPC) return { stackId, network: { vpcId } };
  if (!areSubnetIds(subnetIds)) return `subnetIds must be a list of 1 to ${MAX_FILTER_VALUES} subnet IDs`;
  return { stackId, network: { vpcId, subnetIds } };
}

export const isDoctorRequest = (event: unknown): boolean => getPath(event, PERMISSION_CHECK_KEY) !== undefined;

export async function handleDoctorRequest(
  event: unknown,
  functionArn: string,
  { checkPermissions, writeLine }: DoctorDependencies,
): Promise<PermissionCheckResponse> {
  const request = parseRequest(getPath(event, PERMISSION_CHECK_KEY));
  if (typeof request === 'string') return { refused: request };
  const results = await checkPermissions(request, functionArn);
  // Error messages from AWS go only to the log.
  const log = createLogger({ StackId: request.stackId }, writeLine);
  const calls = results.map(({ action, outcome, cause }) => ({ action, verdict: outcome, cause }));
  log('doctor', { notAllowed: calls.filter(({ verdict }) => verdict !== 'allowed') });
  return { calls: calls.map(({ action, verdict }) => ({ action, verdict })) };
}
