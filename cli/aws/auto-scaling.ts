import { AutoScalingClient, paginateDescribeAutoScalingGroups } from '@aws-sdk/client-auto-scaling';
import type { AutoScalingGroup } from '@aws-sdk/client-auto-scaling';
import { buildClientConfig, readAllPages } from '../../core/aws/client.ts';
import type { Connection } from '../../core/aws/client.ts';
import type { SubnetsByOwner } from '../../core/model/network.ts';

/** The limit of DescribeAutoScalingGroups. Further groups get a remediation that does not need their subnets. */
const MAX_GROUP_NAMES = 50;

export interface ScalingApi {
  readonly getSubnets: (names: readonly string[]) => Promise<SubnetsByOwner>;
  /** Returns the instances that have scale-in protection and are not terminating. */
  readonly listProtectedInstanceIds: (name: string) => Promise<string[]>;
}

export function createScalingApi(connection: Connection): ScalingApi {
  const client = new AutoScalingClient(buildClientConfig(connection));
  function describeGroups(names: readonly string[]): Promise<AutoScalingGroup[]> {
    const pages = paginateDescribeAutoScalingGroups(
      { client },
      { AutoScalingGroupNames: names.slice(0, MAX_GROUP_NAMES) },
    );
    return readAllPages('autoscaling:DescribeAutoScalingGroups', pages, (page) => page.AutoScalingGroups);
  }
  return {
    getSubnets: async (names) =>
      new Map(
        (await describeGroups(names)).map(({ AutoScalingGroupName = '', VPCZoneIdentifier = '' }) => [
          AutoScalingGroupName,
          VPCZoneIdentifier.match(/[^,\s]+/g) ?? [],
        ]),
      ),
    listProtectedInstanceIds: async (name) =>
      (await describeGroups([name]))
        .flatMap(({ Instances = [] }) => Instances)
        .filter((instance) => instance.ProtectedFromScaleIn && !instance.LifecycleState?.startsWith('Terminat'))
        .flatMap(({ InstanceId }) => InstanceId ?? []),
  };
}
