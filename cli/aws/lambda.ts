// The Lambda calls that only the CLI makes.
import {
  GetFunctionConcurrencyCommand,
  GetFunctionConfigurationCommand,
  GetPolicyCommand,
  InvokeCommand,
  LambdaClient,
  paginateListAliases,
  paginateListEventSourceMappings,
} from '@aws-sdk/client-lambda';
import type { EventSourceMappingConfiguration } from '@aws-sdk/client-lambda';
import { buildClientConfig, ignoreNotFound, readAllPages, wrapSdkErrors } from '../../core/aws/client.ts';
import type { Connection } from '../../core/aws/client.ts';

export interface Alias {
  readonly name: string;
  readonly versions: readonly string[];
}

/** A Kafka, MQ or DocumentDB event source. Lambda polls it through an ENI in the source's network, not the function's. */
export interface PolledSource {
  readonly uuid: string;
  readonly functionName: string;
  /** `undefined` for self-managed Kafka, which specifies subnets and security groups instead. */
  readonly brokerArn?: string;
  readonly subnetIds: readonly string[];
  readonly securityGroupIds: readonly string[];
}

export interface FunctionConfiguration {
  readonly description: string;
  /** `Active`, `Inactive`, `Pending` or `Failed`. */
  readonly state: string;
  readonly timeoutSeconds: number;
  readonly roleArn: string;
  readonly logGroup?: string;
  readonly isDurable: boolean;
  readonly isInVpc: boolean;
}

export interface FunctionApi {
  readonly listAliases: (functionName: string) => Promise<Alias[]>;
  readonly listPolledSources: () => Promise<PolledSource[]>;
  readonly getConfiguration: (nameOrArn: string) => Promise<FunctionConfiguration | 'not-found'>;
  readonly getReservedConcurrency: (functionName: string) => Promise<number | undefined>;
  /** Returns the parsed resource-based policy, or `undefined` if the function has none. */
  readonly getResourcePolicy: (functionName: string) => Promise<unknown>;
  /** Returns the parsed response payload, or `undefined` if the function threw an error. */
  readonly invokeSync: (nameOrArn: string, event: object) => Promise<unknown>;
}

function toPolledSources(mapping: EventSourceMappingConfiguration): PolledSource[] {
  const { UUID: uuid = '', FunctionArn = '', EventSourceArn: brokerArn, SourceAccessConfigurations = [] } = mapping;
  const getIds = (type: string): string[] =>
    SourceAccessConfigurations.filter(({ Type }) => Type === type).map(({ URI = '' }) => URI.replace(/^.*:/, ''));
  const [subnetIds, securityGroupIds] = [getIds('VPC_SUBNET'), getIds('VPC_SECURITY_GROUP')];
  const isPolled = subnetIds.length > 0 || /^arn:[\w-]+:(kafka|mq|rds|docdb):/.test(brokerArn ?? '');
  return isPolled
    ? [{ uuid, functionName: FunctionArn.split(':')[6] ?? '', brokerArn, subnetIds, securityGroupIds }]
    : [];
}

export function createFunctionApi(connection: Connection): FunctionApi {
  const client = new LambdaClient(buildClientConfig(connection));
  return {
    listAliases: (FunctionName) =>
      readAllPages('lambda:ListAliases', paginateListAliases({ client }, { FunctionName }), (page) =>
        page.Aliases?.map(({ Name: name = '', FunctionVersion = '', RoutingConfig }) => ({
          name,
          versions: [FunctionVersion, ...Object.keys(RoutingConfig?.AdditionalVersionWeights ?? {})],
        })),
      ),
    listPolledSources: () =>
      readAllPages('lambda:ListEventSourceMappings', paginateListEventSourceMappings({ client }, {}), (page) =>
        page.EventSourceMappings?.flatMap(toPolledSources),
      ),
    async getConfiguration(FunctionName) {
      const command = new GetFunctionConfigurationCommand({ FunctionName });
      const response = await ignoreNotFound(
        wrapSdkErrors('lambda:GetFunctionConfiguration', () => client.send(command)),
      );
      if (!response) return 'not-found';
      return {
        description: response.Description ?? '',
        state: response.State ?? 'Active',
        timeoutSeconds: response.Timeout ?? 0,
        roleArn: response.Role ?? '',
        logGroup: response.LoggingConfig?.LogGroup,
        isDurable: response.DurableConfig !== undefined,
        isInVpc: Boolean(response.VpcConfig?.SubnetIds?.length),
      };
    },
    async getResourcePolicy(FunctionName) {
      const command = new GetPolicyCommand({ FunctionName });
      const response = await ignoreNotFound(wrapSdkErrors('lambda:GetPolicy', () => client.send(command)));
      return response?.Policy && (JSON.parse(response.Policy) as unknown);
    },
    async getReservedConcurrency(FunctionName) {
      const command = new GetFunctionConcurrencyCommand({ FunctionName });
      const response = await wrapSdkErrors('lambda:GetFunctionConcurrency', () => client.send(command));
      return response.ReservedConcurrentExecutions;
    },
    async invokeSync(FunctionName, event) {
      const command = new InvokeCommand({ FunctionName, Payload: JSON.stringify(event) });
      const { FunctionError, Payload } = await wrapSdkErrors('lambda:InvokeFunction', () => client.send(command));
      return FunctionError ? undefined : (JSON.parse(Payload?.transformToString() || 'null') as unknown);
    },
  };
}
