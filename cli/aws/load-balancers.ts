import {
  ElasticLoadBalancingClient,
  paginateDescribeLoadBalancers as paginateClassic,
} from '@aws-sdk/client-elastic-load-balancing';
import { ElasticLoadBalancingV2Client, paginateDescribeLoadBalancers } from '@aws-sdk/client-elastic-load-balancing-v2';
import type { NetworkApi } from '../../core/model/ports.ts';
import { buildClientConfig, readAllPages } from '../../core/aws/client.ts';
import type { Connection } from '../../core/aws/client.ts';

const ACTION = 'elasticloadbalancing:DescribeLoadBalancers';

type Entry = [id: string, subnetIds: string[]];

/** An owner ID is the end of an ARN, such as `app/name/id`, or the name of a Classic Load Balancer. */
export function createLoadBalancerSubnetLookup(connection: Connection): NetworkApi['getLoadBalancerSubnets'] {
  const v2Paging = { client: new ElasticLoadBalancingV2Client(buildClientConfig(connection)) };
  const classicPaging = { client: new ElasticLoadBalancingClient(buildClientConfig(connection)) };
  const listV2 = (): Promise<Entry[]> =>
    readAllPages(ACTION, paginateDescribeLoadBalancers(v2Paging, {}), (page) =>
      page.LoadBalancers?.map(({ LoadBalancerArn = '', AvailabilityZones = [] }): Entry => [
        LoadBalancerArn.replace(/^.*:loadbalancer\//, ''),
        AvailabilityZones.flatMap(({ SubnetId }) => SubnetId ?? []),
      ]),
    );
  const listClassic = (): Promise<Entry[]> =>
    readAllPages(ACTION, paginateClassic(classicPaging, {}), (page) =>
      page.LoadBalancerDescriptions?.map(({ LoadBalancerName = '', Subnets = [] }): Entry => [
        LoadBalancerName,
        Subnets,
      ]),
    );
  // List all load balancers, because a call with names fails if any of them does not exist.
  return async (ownerIds) =>
    new Map([
      ...(ownerIds.some((id) => id.includes('/')) ? await listV2() : []),
      ...(ownerIds.some((id) => !id.includes('/')) ? await listClassic() : []),
    ]);
}
