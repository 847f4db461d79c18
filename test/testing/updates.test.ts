import { App, aws_ec2 as ec2, CfnOutput, Fn, Stack } from 'aws-cdk-lib';
import { simulateUpdate } from 'eni-janitor/testing';
import { getFailedIds, saveTemplate } from './files.ts';
import { NETWORK, ref } from './support.ts';

const { Vpc, Subnet, Group } = NETWORK;
const CONSUMER_FACTORIES = {
  'an instance': (group) => ({
    Type: 'AWS::EC2::Instance',
    Properties: { SubnetId: ref('Subnet'), SecurityGroupIds: [ref(group)] },
  }),
  'an endpoint': (group, subnets = ['Subnet']) => ({
    Type: 'AWS::EC2::VPCEndpoint',
    Properties: { VpcId: ref('Vpc'), ServiceName: 'sqs', SubnetIds: subnets.map(ref), SecurityGroupIds: [ref(group)] },
  }),
  "a security group's inline rule": (group) => ({
    ...Group,
    Properties: {
      ...Group.Properties,
      SecurityGroupIngress: [{ IpProtocol: '-1', SourceSecurityGroupId: ref(group) }],
    },
  }),
};
const saveResources = (resources) => saveTemplate({ Resources: { Vpc, Subnet, ...resources } });

test.each(Object.entries(CONSUMER_FACTORIES))(
  '%s that moves to another security group no longer blocks the old one',
  async (_label, user) => {
    const before = saveResources({ Old: Group, User: user('Old') });
    const after = saveResources({ New: Group, User: user('New') });

    expect(getFailedIds(await simulateUpdate(before, after))).toEqual([]);
  },
);

test.each(Object.entries(CONSUMER_FACTORIES))(
  '%s returns to its old security group in a rollback',
  async (_label, user) => {
    const before = saveResources({ Old: Group, User: user('Old') });
    const after = saveResources({
      New: Group,
      User: user('New'),
      Late: { Type: 'AWS::SQS::Queue', DependsOn: 'User' },
    });

    expect(await simulateUpdate(before, after, { failCreate: 'Late' })).toMatchObject({
      status: 'UPDATE_ROLLBACK_COMPLETE',
      failures: [],
    });
  },
);

test('an endpoint does not block a subnet that the update removes from it', async () => {
  const before = saveResources({
    Group,
    Second: Subnet,
    User: CONSUMER_FACTORIES['an endpoint']('Group', ['Subnet', 'Second']),
  });
  const after = saveResources({ Group, User: CONSUMER_FACTORIES['an endpoint']('Group') });

  expect(getFailedIds(await simulateUpdate(before, after))).toEqual([]);
});

describe('an export that another stack imports', () => {
  function createApp(cidrBlock?) {
    const app = new App();
    const network = new Stack(app, 'Network');
    const user = new Stack(app, 'User');
    user.node.addDependency(network);
    if (cidrBlock) {
      new CfnOutput(network, 'Id', { value: new ec2.CfnVPC(network, 'Vpc', { cidrBlock }).ref, exportName: 'vpc' });
      new ec2.CfnRouteTable(user, 'Table', { vpcId: Fn.importValue('vpc') });
    }
    return app;
  }

  test.each([
    ['delete', undefined],
    ['update', '10.1.0.0/16'],
  ])('stops an update that would %s it', async (verb, cidrBlock) => {
    await expect(simulateUpdate(createApp('10.0.0.0/16'), createApp(cidrBlock))).rejects.toThrow(
      `Cannot ${verb} export vpc as it is in use by User`,
    );
  });
});
