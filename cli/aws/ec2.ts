// The EC2 calls that only the CLI makes. Those for VPC components are in vpc-components.ts.
import {
  DescribeRegionsCommand,
  EC2Client,
  paginateDescribeNetworkInterfaces,
  paginateDescribeSecurityGroupVpcAssociations,
  paginateDescribeVolumes,
  paginateDescribeVpcs,
} from '@aws-sdk/client-ec2';
import { buildClientConfig, readAllPages, wrapSdkErrors } from '../../core/aws/client.ts';
import type { Connection } from '../../core/aws/client.ts';
import { readIncludingManaged, buildFilters, readInBatches } from '../../core/aws/ec2.ts';
import { toEni } from '../../core/aws/ec2-mappers.ts';
import type { Eni } from '../../core/model/network.ts';

export interface Vpc {
  readonly id: string;
  readonly accountId: string;
  readonly isDefault: boolean;
}

/** Shares a security group with a VPC other than its own. */
export interface SecurityGroupAssociation {
  readonly groupId: string;
  readonly vpcId: string;
  readonly state: string;
}

export interface VpcApi {
  /** `findVpcs` and `findEnis` omit IDs that do not exist. */
  readonly findVpcs: (ids: readonly string[]) => Promise<Vpc[]>;
  readonly findEnis: (ids: readonly string[]) => Promise<Eni[]>;
  readonly isDefault: (vpcId: string) => Promise<boolean>;
  readonly listSecurityGroupAssociations: (securityGroupIds: readonly string[]) => Promise<SecurityGroupAssociation[]>;
  /** Returns `undefined` if the volume does not exist. */
  readonly listVolumeAttachments: (volumeId: string) => Promise<{ instanceId: string; state: string }[] | undefined>;
  readonly listEnabledRegions: () => Promise<string[]>;
}

export function createVpcApi(connection: Connection): VpcApi {
  const client = new EC2Client(buildClientConfig(connection));
  const paging = { client, pageSize: 100 };
  const findVpcs = (ids: readonly string[]): Promise<Vpc[]> =>
    readInBatches(ids, (batch) =>
      readAllPages('ec2:DescribeVpcs', paginateDescribeVpcs(paging, buildFilters({ 'vpc-id': batch })), (page) =>
        page.Vpcs?.map(({ VpcId: id = '', OwnerId: accountId = '', IsDefault: isDefault = false }) => ({
          id,
          accountId,
          isDefault,
        })),
      ),
    );
  return {
    findVpcs,
    isDefault: async (vpcId) => (await findVpcs([vpcId])).some(({ isDefault }) => isDefault),
    findEnis: (ids) =>
      readInBatches(ids, (batch) =>
        readIncludingManaged((managed) => {
          const pages = paginateDescribeNetworkInterfaces(paging, {
            ...buildFilters({ 'network-interface-id': batch }),
            ...managed,
          });
          return readAllPages('ec2:DescribeNetworkInterfaces', pages, (page) => page.NetworkInterfaces?.map(toEni));
        }),
      ),
    listSecurityGroupAssociations: (securityGroupIds) =>
      readInBatches(securityGroupIds, (batch) => {
        const pages = paginateDescribeSecurityGroupVpcAssociations(paging, buildFilters({ 'group-id': batch }));
        return readAllPages('ec2:DescribeSecurityGroupVpcAssociations', pages, (page) =>
          page.SecurityGroupVpcAssociations?.map(({ GroupId: groupId = '', VpcId: vpcId = '', State: state = '' }) => ({
            groupId,
            vpcId,
            state,
          })),
        );
      }),
    async listVolumeAttachments(volumeId) {
      const [volume] = await readIncludingManaged((managed) => {
        const pages = paginateDescribeVolumes(paging, { ...buildFilters({ 'volume-id': volumeId }), ...managed });
        return readAllPages('ec2:DescribeVolumes', pages, (page) => page.Volumes);
      });
      return (
        volume &&
        (volume.Attachments ?? []).map(({ InstanceId: instanceId = '', State: state = '' }) => ({ instanceId, state }))
      );
    },
    async listEnabledRegions() {
      const { Regions = [] } = await wrapSdkErrors('ec2:DescribeRegions', () =>
        client.send(new DescribeRegionsCommand()),
      );
      return Regions.flatMap(({ RegionName }) => RegionName ?? []).sort();
    },
  };
}
