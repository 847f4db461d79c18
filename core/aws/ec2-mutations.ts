// Every mutating EC2 call that eni-janitor makes.
import {
  DeleteNetworkInterfaceCommand,
  DeleteSecurityGroupCommand,
  DeleteVpcEndpointsCommand,
  DetachNetworkInterfaceCommand,
  ModifyVpcEndpointCommand,
  RevokeSecurityGroupEgressCommand,
  RevokeSecurityGroupIngressCommand,
} from '@aws-sdk/client-ec2';
import type { EC2Client } from '@aws-sdk/client-ec2';
import { ApiError } from '../model/api-error.ts';
import type { Mutation } from '../model/decision.ts';
import { wrapSdkErrors } from './client.ts';

export function executeMutation(ec2: EC2Client, mutation: Mutation): Promise<unknown> {
  const { id } = mutation;
  switch (mutation.action) {
    case 'delete-interface':
      return wrapSdkErrors('ec2:DeleteNetworkInterface', () =>
        ec2.send(new DeleteNetworkInterfaceCommand({ NetworkInterfaceId: id })),
      );
    case 'detach-interface':
      return wrapSdkErrors('ec2:DetachNetworkInterface', () =>
        ec2.send(new DetachNetworkInterfaceCommand({ AttachmentId: mutation.attachmentId, Force: true })),
      );
    case 'delete-group':
      return wrapSdkErrors('ec2:DeleteSecurityGroup', () => ec2.send(new DeleteSecurityGroupCommand({ GroupId: id })));
    case 'revoke-rule': {
      const rule = { GroupId: mutation.groupId, SecurityGroupRuleIds: [id] };
      return mutation.egress
        ? wrapSdkErrors('ec2:RevokeSecurityGroupEgress', () => ec2.send(new RevokeSecurityGroupEgressCommand(rule)))
        : wrapSdkErrors('ec2:RevokeSecurityGroupIngress', () => ec2.send(new RevokeSecurityGroupIngressCommand(rule)));
    }
    case 'withdraw-endpoint':
      return wrapSdkErrors('ec2:ModifyVpcEndpoint', () =>
        ec2.send(new ModifyVpcEndpointCommand({ VpcEndpointId: id, RemoveSubnetIds: [...mutation.subnetIds] })),
      );
    case 'delete-endpoint':
      return deleteEndpoint(ec2, id);
  }
}

/** DeleteVpcEndpoints reports a failure in the `Unsuccessful` list of an HTTP 200 response. */
async function deleteEndpoint(ec2: EC2Client, id: string): Promise<void> {
  const action = 'ec2:DeleteVpcEndpoints';
  const response = await wrapSdkErrors(action, () => ec2.send(new DeleteVpcEndpointsCommand({ VpcEndpointIds: [id] })));
  const [failure] = response.Unsuccessful ?? [];
  if (failure) throw new ApiError('rejected', action, failure.Error?.Code ?? 'Unsuccessful', failure.Error?.Message);
}
