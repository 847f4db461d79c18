// Starts moto, an independent implementation of the EC2 API.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { EC2 } from '@aws-sdk/client-ec2';
import { findProgram } from '../../../scripts/bench/programs.ts';
import { buildLoopbackEnvironment } from '../../../testing/runtime/environment.ts';

const REGION = 'eu-west-1';

export async function startMoto() {
  const env = { MOTO_EC2_LOAD_DEFAULT_AMIS: 'false', AWS_EC2_METADATA_DISABLED: 'true' };
  const server = spawn(findProgram('moto_server'), ['--host', '127.0.0.1', '--port', '0'], { env, stdio: 'pipe' });
  const exited = once(server, 'exit');
  let log = '';
  server.stdout.resume();
  const endpoint = await new Promise((resolve, reject) => {
    server.stderr.on('data', (chunk) => {
      log += chunk;
      const url = /Running on (http:\/\/127\.0\.0\.1:\d+)\D/.exec(log)?.[1];
      if (url) resolve(url);
    });
    exited.then(() => reject(new Error(`moto_server did not start:\n${log}`)), reject);
  });
  const environment = buildLoopbackEnvironment(endpoint, REGION, 'dummy');
  // Our clients read their endpoint from the environment.
  Object.assign(process.env, environment);
  return {
    environment,
    ec2: new EC2({ endpoint, region: REGION }),
    async stop() {
      server.kill();
      await exited;
    },
  };
}

export async function addNetwork(ec2, CidrBlock = '10.0.0.0/16') {
  const { VpcId } = (await ec2.createVpc({ CidrBlock })).Vpc;
  const { SubnetId } = (await ec2.createSubnet({ VpcId, CidrBlock })).Subnet;
  const addSecurityGroup = async (GroupName) =>
    (await ec2.createSecurityGroup({ VpcId, GroupName, Description: 'A' })).GroupId;
  const GroupId = await addSecurityGroup('workers');
  const addEni = async (Description, more = {}) =>
    (await ec2.createNetworkInterface({ SubnetId, Groups: [GroupId], Description, ...more })).NetworkInterface
      .NetworkInterfaceId;
  async function addInstance() {
    const launch = { ImageId: 'ami-0a1b2c3d', MinCount: 1, MaxCount: 1, SubnetId };
    return (await ec2.runInstances(launch)).Instances[0].InstanceId;
  }
  return { VpcId, SubnetId, GroupId, addSecurityGroup, addEni, addInstance };
}

/** Creates one of each VPC component that blocks the VPC's deletion, and returns their IDs by finding type. */
export async function addVpcComponents(ec2, { VpcId, SubnetId }) {
  const { InternetGatewayId } = (await ec2.createInternetGateway({})).InternetGateway;
  await ec2.attachInternetGateway({ VpcId, InternetGatewayId });
  const { VpnGatewayId } = (await ec2.createVpnGateway({ Type: 'ipsec.1' })).VpnGateway;
  await ec2.attachVpnGateway({ VpcId, VpnGatewayId });
  const { RouteTableId } = (await ec2.createRouteTable({ VpcId })).RouteTable;
  await ec2.associateRouteTable({ RouteTableId, SubnetId });
  const { EgressOnlyInternetGateway } = await ec2.createEgressOnlyInternetGateway({ VpcId });
  const PeerVpcId = (await ec2.createVpc({ CidrBlock: '10.9.0.0/16' })).Vpc.VpcId;
  const { VpcPeeringConnection } = await ec2.createVpcPeeringConnection({ VpcId, PeerVpcId });
  return {
    'vpc-peering-connection': VpcPeeringConnection.VpcPeeringConnectionId,
    'internet-gateway': InternetGatewayId,
    'egress-only-internet-gateway': EgressOnlyInternetGateway.EgressOnlyInternetGatewayId,
    'vpn-gateway': VpnGatewayId,
    subnet: SubnetId,
    'route-table': RouteTableId,
    'network-acl': (await ec2.createNetworkAcl({ VpcId })).NetworkAcl.NetworkAclId,
  };
}
