// A node group whose nodes each leak a CNI ENI when they terminate, and the launch template with its security groups.
import { MINUTE, SECOND } from '../../../testing/account/clock.ts';
import { AwsError } from '../../../testing/account/errors.ts';
import { addCniEni } from '../../../testing/account/orphans.ts';
import { addInstance } from '../../../testing/account/owners.ts';
import { createRestJsonProtocol } from '../../../testing/api/protocols/json.ts';
import { createEc2QueryProtocol } from '../../../testing/api/protocols/query.ts';

const NODE_GROUPS = '/clusters/{clusterName}/node-groups';
const SHUTDOWN = 5 * SECOND;

export function addEks({ account: { network, names, clock }, api }, { leaks }) {
  let template, groupIds, nodegroup, nodes;

  api.add({
    name: 'ec2',
    protocol: createEc2QueryProtocol({
      LaunchTemplateVersions: 'launchTemplateVersionSet',
      SecurityGroupIds: 'securityGroupIdSet',
    }),
    actions: {
      CreateLaunchTemplate({ input: { LaunchTemplateName, LaunchTemplateData } }) {
        groupIds = LaunchTemplateData.SecurityGroupId;
        const versions = { LatestVersionNumber: 1, DefaultVersionNumber: 1 };
        template = { LaunchTemplateId: names.generateId('lt'), LaunchTemplateName, ...versions };
        return { LaunchTemplate: template };
      },
      DescribeLaunchTemplates: () => ({ LaunchTemplates: [template] }),
      DescribeLaunchTemplateVersions: () => ({
        LaunchTemplateVersions: [{ ...template, VersionNumber: 1, LaunchTemplateData: { SecurityGroupIds: groupIds } }],
      }),
      DescribeSecurityGroupVpcAssociations: () => ({}),
      DeleteLaunchTemplate: () => ({ LaunchTemplate: template }),
    },
  });

  function terminate(node) {
    node.State = { Code: 48, Name: 'terminated' };
    network.removeEnis(node.enis);
    const leak = { instanceId: node.InstanceId, createdAt: clock.now - 60 * MINUTE, live: false };
    if (leaks) addCniEni(network, { subnetId: node.SubnetId, groupIds }, leak);
  }

  api.add({
    name: 'eks',
    protocol: createRestJsonProtocol({
      CreateNodegroup: `POST ${NODE_GROUPS}`,
      DescribeNodegroup: `GET ${NODE_GROUPS}/{name}`,
      DeleteNodegroup: `DELETE ${NODE_GROUPS}/{name}`,
    }),
    actions: {
      CreateNodegroup({ input: { clusterName, body } }) {
        nodegroup = { ...JSON.parse(body), clusterName, status: 'ACTIVE' };
        const placement = { subnetId: nodegroup.subnets[0], groupIds };
        nodes = Array.from({ length: nodegroup.scalingConfig.desiredSize }, () => addInstance(network, placement));
        return { nodegroup };
      },
      DescribeNodegroup() {
        if (!nodegroup) throw new AwsError('ResourceNotFoundException', 'No node group found.', 404);
        return { nodegroup };
      },
      DeleteNodegroup() {
        nodegroup.status = 'DELETING';
        clock.scheduleTimer(SHUTDOWN, () => {
          nodes.forEach(terminate);
          nodegroup = undefined;
        });
        return { nodegroup };
      },
    },
  });
}
