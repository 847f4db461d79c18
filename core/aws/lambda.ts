import { GetAccountSettingsCommand, InvokeCommand, LambdaClient, ListFunctionsCommand } from '@aws-sdk/client-lambda';
import type { FunctionConfiguration } from '@aws-sdk/client-lambda';
import { ApiError } from '../model/api-error.ts';
import { LATEST } from '../model/network.ts';
import type { FunctionVersion } from '../model/network.ts';
import type { NetworkApi } from '../model/ports.ts';
import type { Clock } from '../util/time.ts';
import { buildClientConfig, wrapSdkErrors } from './client.ts';
import type { Connection } from './client.ts';
import { RateLimiter } from '../util/async.ts';

/** Every deployment in the account shares Lambda's control-plane quota, so throttling is expected. */
const MAX_ATTEMPTS = 7;

/** Drops the rest of the configuration, whose environment variables may contain secrets. */
function toVpcFunctionVersions({
  FunctionName: name = '',
  Version: version = LATEST,
  VpcConfig,
}: FunctionConfiguration): FunctionVersion[] {
  const { SubnetIds: subnetIds = [], SecurityGroupIds: securityGroupIds = [] } = VpcConfig ?? {};
  return subnetIds.length > 0 ? [{ name, version, subnetIds, securityGroupIds }] : [];
}

export interface LambdaApi {
  readonly getFunctionPage: NetworkApi['getFunctionPage'];
  /** Returns the account's unreserved concurrency. */
  readonly getConcurrencyQuota: () => Promise<number | undefined>;
  readonly invokeAsync: (functionArn: string, event: object) => Promise<void>;
}

export function createLambdaApi(connection: Connection, clock: Clock): LambdaApi {
  const client = new LambdaClient(buildClientConfig(connection, MAX_ATTEMPTS));
  // Leaves 5 of the account's 15 calls per second for deployments.
  const rateLimiter = new RateLimiter(clock, 10, 10);
  return {
    async getFunctionPage(Marker, versions = 'all') {
      const action = 'lambda:ListFunctions';
      await rateLimiter.acquire();
      const page = await wrapSdkErrors(action, () =>
        client.send(new ListFunctionsCommand({ FunctionVersion: versions === 'all' ? 'ALL' : undefined, Marker })),
      );
      // A response without `Functions` must not be read as an account with no functions.
      if (!page.Functions) throw new ApiError('transient', action, 'NoListInReply');
      return { functions: page.Functions.flatMap(toVpcFunctionVersions), nextMarker: page.NextMarker || undefined };
    },
    async getConcurrencyQuota() {
      const { AccountLimit } = await wrapSdkErrors('lambda:GetAccountSettings', () =>
        client.send(new GetAccountSettingsCommand()),
      );
      return AccountLimit?.UnreservedConcurrentExecutions ?? AccountLimit?.ConcurrentExecutions;
    },
    async invokeAsync(functionArn, event) {
      const input = { FunctionName: functionArn, InvocationType: 'Event', Payload: JSON.stringify(event) } as const;
      await wrapSdkErrors('lambda:InvokeFunction', () => client.send(new InvokeCommand(input)));
    },
  };
}
