import type { IncomingHttpHeaders } from 'node:http';
import { AwsError, UnsupportedFeatureError, createThrottlingError } from '../account/errors.ts';
import { LATEST } from '../account/functions.ts';
import type { LambdaFunction } from '../account/functions.ts';
import type { Invoker } from '../runtime/invoker.ts';
import { paginateSorted } from './paging.ts';
import { createRestJsonProtocol } from './protocols/json.ts';
import type { Call, Service } from './service.ts';

const PAGE_SIZE = 50;

function buildConfiguration(fn: LambdaFunction, isQualified: boolean): object {
  const members = Object.fromEntries(Object.entries(fn).filter(([key]) => /^[A-Z]/.test(key)));
  return isQualified && fn.Version === LATEST ? { ...members, FunctionArn: `${fn.FunctionArn}:${LATEST}` } : members;
}

const STATE_REASONS = {
  Active: {},
  Inactive: { StateReasonCode: 'Idle', StateReason: 'The function is idle.' },
  Pending: { StateReasonCode: 'Restoring', StateReason: 'The function is being restored.' },
};

/** Unlike ListFunctions, it returns the function's state. */
function GetFunctionConfiguration(call: FunctionCall): object {
  const fn = findFunction(call);
  return { ...buildConfiguration(fn, false), State: fn.state, ...STATE_REASONS[fn.state] };
}

function createNotActiveError({ VpcConfig }: LambdaFunction): AwsError {
  return VpcConfig
    ? new AwsError('ResourceNotReadyException', "Resources for the function's VPC are being restored.", 502)
    : new AwsError('CodeArtifactUserPendingException', 'Lambda is initializing your function.', 409);
}

function ListFunctions(call: Call<{ FunctionVersion?: string; MaxItems?: string; Marker?: string }>): object {
  call.authorize();
  const { FunctionVersion, MaxItems = PAGE_SIZE, Marker } = call.input;
  const allVersions = FunctionVersion === 'ALL';
  const { functions, clock } = call.account;
  const listed = functions
    .listAll()
    .filter(({ Version, listedAt = 0 }) => (allVersions || Version === LATEST) && listedAt <= clock.now);
  const { items, token } = paginateSorted(
    listed,
    (fn) => fn.FunctionArn,
    Math.min(Number(MaxItems), PAGE_SIZE),
    Marker,
  );
  return { Functions: items.map((fn) => buildConfiguration(fn, allVersions)), NextMarker: token };
}

function GetAccountSettings({ account, authorize }: Call): object {
  authorize();
  const { concurrency } = account.hyperplane.behavior;
  return {
    AccountLimit: { ConcurrentExecutions: concurrency, UnreservedConcurrentExecutions: concurrency },
    AccountUsage: { FunctionCount: account.functions.listAll().filter((fn) => fn.Version === LATEST).length },
  };
}

type FunctionCall = Call<{ FunctionName: string; headers: IncomingHttpHeaders; body: string }>;

function findFunction({ account: { functions }, input: { FunctionName }, authorize }: FunctionCall): LambdaFunction {
  authorize({ arn: functions.getArn(FunctionName) });
  return functions.get(FunctionName);
}

function GetPolicy(call: FunctionCall): object {
  const { FunctionArn } = findFunction(call);
  const Statement = [...call.account.functions.policyStatements].filter(({ Resource }) => Resource === FunctionArn);
  if (Statement.length === 0)
    throw new AwsError('ResourceNotFoundException', 'The resource you requested does not exist.', 404);
  return { Policy: JSON.stringify({ Version: '2012-10-17', Id: 'default', Statement }) };
}

export function createLambdaService(invoker: Invoker): Service {
  function Invoke(call: FunctionCall): object {
    const { session, input } = call;
    const fn = findFunction(call);
    const event: unknown = JSON.parse(input.body || '{}');
    const type = input.headers['x-amz-invocation-type'];
    if (type === 'DryRun') return { StatusCode: 204 };
    if (fn.state !== 'Active') {
      void call.account.functions.reactivate(fn);
      throw createNotActiveError(fn);
    }
    if (type === 'Event') {
      invoker.enqueue(fn, event, (session?.invocationDepth ?? 0) + 1);
      return { StatusCode: 202 };
    }
    // Handlers run one at a time, so the caller would deadlock.
    if (session) throw new UnsupportedFeatureError('a synchronous Invoke from another function');
    if (invoker.isThrottled(fn)) throw createThrottlingError('lambda');
    return invoker
      .invoke(fn, event)
      .then(({ error, value = null }) =>
        error === undefined ? { Payload: value } : { Payload: { errorMessage: error }, FunctionError: 'Unhandled' },
      );
  }

  const protocol = createRestJsonProtocol({
    ListFunctions: 'GET /2015-03-31/functions',
    GetAccountSettings: 'GET /2016-08-19/account-settings',
    GetFunctionConfiguration: 'GET /2015-03-31/functions/{FunctionName}/configuration',
    GetFunctionConcurrency: 'GET /2019-09-30/functions/{FunctionName}/concurrency',
    GetPolicy: 'GET /2015-03-31/functions/{FunctionName}/policy',
    Invoke: 'POST /2015-03-31/functions/{FunctionName}/invocations',
  });
  const actions = {
    ListFunctions,
    GetAccountSettings,
    GetFunctionConfiguration,
    GetFunctionConcurrency: (call: FunctionCall): object => ({
      ReservedConcurrentExecutions: findFunction(call).reservedConcurrency,
    }),
    GetPolicy,
    Invoke,
  };
  return { name: 'lambda', protocol, actions };
}
