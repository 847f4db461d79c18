// The EC2 calls that the handlers and the CLI share.
import {
  EC2Client,
  paginateDescribeInstances,
  paginateDescribeNetworkInterfaces,
  paginateDescribeSecurityGroupRules,
  paginateDescribeSecurityGroups,
  paginateDescribeSubnets,
  paginateDescribeVpcEndpoints,
} from '@aws-sdk/client-ec2';
import type { Filter, Instance as Ec2Instance } from '@aws-sdk/client-ec2';
import { UNKNOWN_VPC } from '../contract.ts';
import { ApiError } from '../model/api-error.ts';
import type { SecurityGroup, Instance } from '../model/network.ts';
import { MAX_FILTER_VALUES } from '../model/ports.ts';
import type { NetworkApi } from '../model/ports.ts';
import type { Clock } from '../util/time.ts';
import { buildClientConfig, readAllPages } from './client.ts';
import type { Connection } from './client.ts';
import { toEndpoint, toEni, toSecurityGroup, toInstance, toSecurityGroupRules } from './ec2-mappers.ts';
import { executeMutation } from './ec2-mutations.ts';
import { RateLimiter } from '../util/async.ts';

type FilterValues = Record<string, string | readonly string[] | undefined>;

export const buildFilters = (filters: FilterValues): { Filters: Filter[] } => ({
  Filters: Object.entries(filters).flatMap(([Name, values]) => (values ? { Name, Values: [values].flat() } : [])),
});

/** Splits `ids` to fit EC2's limit on filter values. Filters are used because an ID parameter fails if any ID does not exist. */
export async function readInBatches<T>(ids: readonly string[], read: (batch: string[]) => Promise<T[]>): Promise<T[]> {
  const batches: T[][] = [];
  for (let offset = 0; offset < ids.length; offset += MAX_FILTER_VALUES) {
    batches.push(await read(ids.slice(offset, offset + MAX_FILTER_VALUES)));
  }
  return batches.flat();
}

/**
 * An account setting hides service-managed ENIs and instances unless `IncludeManagedResources` is set. An endpoint that
 * rejects the parameter hides nothing, so the call is repeated without it.
 */
export async function readIncludingManaged<T>(
  read: (parameter: { IncludeManagedResources?: true }) => Promise<T>,
): Promise<T> {
  try {
    return await read({ IncludeManagedResources: true });
  } catch (error) {
    if (error instanceof ApiError && error.code === 'UnknownParameter') return read({});
    throw error;
  }
}

export interface Ec2Api extends Omit<NetworkApi, 'getFunctionPage'> {
  /** A Lambda handler calls this at the start of each invocation, because its clients outlive the invocation. */
  readonly clearInstanceCache: () => void;
}

export function createEc2Api(connection: Connection, clock: Clock): Ec2Api {
  const client = new EC2Client(buildClientConfig(connection));
  const paging = { client, pageSize: 1000 };
  // DeleteNetworkInterface has a burst of 100 and a refill of 5 per second. The burst is reduced by 2 for clock skew.
  const rateLimiter = new RateLimiter(clock, 98, 5);

  const describeInstances = <T>(filters: FilterValues, mapInstance: (instance: Ec2Instance) => T): Promise<T[]> =>
    readIncludingManaged((managed) =>
      readAllPages(
        'ec2:DescribeInstances',
        paginateDescribeInstances(paging, { ...buildFilters(filters), ...managed }),
        (page) => page.Reservations?.flatMap(({ Instances = [] }) => Instances.map(mapInstance)),
      ),
    );
  const describeInstanceStates = (filters: FilterValues): Promise<[string, string][]> =>
    describeInstances(filters, ({ InstanceId = '', State }) => [InstanceId, State?.Name ?? 'unknown']);
  /** DescribeInstances responses are large, so an instance is not described again in every iteration. */
  const instanceCache = new Map<string, Instance>();
  const describeSecurityGroups = (filters: FilterValues): Promise<SecurityGroup[]> =>
    readAllPages('ec2:DescribeSecurityGroups', paginateDescribeSecurityGroups(paging, buildFilters(filters)), (page) =>
      page.SecurityGroups?.map(toSecurityGroup),
    );

  return {
    listEnis({ vpcId, subnetIds, securityGroupIds, descriptions }) {
      const knownVpcId = vpcId === UNKNOWN_VPC ? undefined : vpcId;
      const filters = buildFilters({
        'vpc-id': knownVpcId,
        'subnet-id': subnetIds,
        'group-id': securityGroupIds,
        description: descriptions,
      });
      return readIncludingManaged((managed) => {
        const pages = paginateDescribeNetworkInterfaces(paging, { ...filters, ...managed });
        return readAllPages('ec2:DescribeNetworkInterfaces', pages, (page) => page.NetworkInterfaces?.map(toEni));
      });
    },
    listSecurityGroups: (vpcId) => describeSecurityGroups({ 'vpc-id': vpcId }),
    findSecurityGroups: (attribute, values) =>
      readInBatches(values, (batch) => describeSecurityGroups({ [`group-${attribute}`]: batch })),
    findSubnets: (ids) =>
      readInBatches(ids, (batch) =>
        readAllPages(
          'ec2:DescribeSubnets',
          paginateDescribeSubnets(paging, buildFilters({ 'subnet-id': batch })),
          (page) =>
            page.Subnets?.map(({ SubnetId: id = '', VpcId: vpcId = '', OwnerId: accountId = '' }) => ({
              id,
              vpcId,
              accountId,
            })),
        ),
      ),
    listSecurityGroupRules: (securityGroupIds) =>
      readInBatches(securityGroupIds, (batch) => {
        const pages = paginateDescribeSecurityGroupRules(paging, buildFilters({ 'group-id': batch }));
        return readAllPages('ec2:DescribeSecurityGroupRules', pages, (page) =>
          page.SecurityGroupRules?.flatMap(toSecurityGroupRules),
        );
      }),
    listEndpoints(vpcId) {
      const pages = paginateDescribeVpcEndpoints(paging, buildFilters({ 'vpc-id': vpcId }));
      return readAllPages('ec2:DescribeVpcEndpoints', pages, (page) => page.VpcEndpoints?.map(toEndpoint));
    },
    getInstanceStates: async (ids) =>
      new Map(await readInBatches(ids, (batch) => describeInstanceStates({ 'instance-id': batch }))),
    async listShuttingDownInstanceIds(vpcId) {
      const found = await describeInstanceStates({ 'vpc-id': vpcId, 'instance-state-name': 'shutting-down' });
      return found.map(([id]) => id);
    },
    async listInstances(ids) {
      const uncachedIds = ids.filter((id) => !instanceCache.has(id));
      const found = await readInBatches(uncachedIds, (batch) =>
        describeInstances({ 'instance-id': batch }, toInstance),
      );
      for (const instance of found) instanceCache.set(instance.id, instance);
      return ids.flatMap((id) => instanceCache.get(id) ?? []);
    },
    clearInstanceCache: () => instanceCache.clear(),
    async executeMutation(mutation) {
      await rateLimiter.acquire();
      await executeMutation(client, mutation);
    },
  };
}
