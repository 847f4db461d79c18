// The AWS actions that only the CLI calls. A test puts the responses that it needs in `stubbedResponses`.
import { JSON_1_1, createRestJsonProtocol } from '../../../testing/api/protocols/json.ts';
import { AWS_QUERY, createEc2QueryProtocol } from '../../../testing/api/protocols/query.ts';

const EC2_LISTS = {
  DescribeRouteTables: ['RouteTables', 'routeTableSet'],
  DescribeNetworkAcls: ['NetworkAcls', 'networkAclSet'],
  DescribeInternetGateways: ['InternetGateways', 'internetGatewaySet'],
  DescribeEgressOnlyInternetGateways: ['EgressOnlyInternetGateways', 'egressOnlyInternetGatewaySet'],
  DescribeVpnGateways: ['VpnGateways', 'vpnGatewaySet'],
  DescribeVpcPeeringConnections: ['VpcPeeringConnections', 'vpcPeeringConnectionSet'],
  DescribeVolumes: ['Volumes', 'volumeSet'],
  DescribeSecurityGroupVpcAssociations: ['SecurityGroupVpcAssociations', 'securityGroupVpcAssociationSet'],
  DescribeVpcEndpointServiceConfigurations: ['ServiceConfigurations', 'serviceConfigurationSet'],
  DescribeVpcEndpointConnections: ['VpcEndpointConnections', 'vpcEndpointConnectionSet'],
  DescribeRegions: ['Regions', 'regionInfo'],
};
const EC2_ELEMENTS = {
  ...Object.fromEntries(Object.values(EC2_LISTS)),
  Associations: 'associationSet',
  Attachments: 'attachmentSet',
  VpcAttachments: 'attachments',
  IsDefault: 'default',
  NetworkLoadBalancerArns: 'networkLoadBalancerArnSet',
};

const LAMBDA_ROUTES = {
  ListAliases: 'GET /2015-03-31/functions/{FunctionName}/aliases',
  ListEventSourceMappings: 'GET /2015-03-31/event-source-mappings',
};

export function addCliServices(sim) {
  const stubbedResponses = {};
  const stubActions = (...names) => Object.fromEntries(names.map((name) => [name, () => stubbedResponses[name] ?? {}]));
  sim.api.add({
    name: 'ec2',
    protocol: createEc2QueryProtocol(EC2_ELEMENTS),
    actions: stubActions(...Object.keys(EC2_LISTS)),
  });
  sim.api.add({
    name: 'lambda',
    protocol: createRestJsonProtocol(LAMBDA_ROUTES),
    actions: stubActions(...Object.keys(LAMBDA_ROUTES)),
  });
  sim.api.add({
    name: 'ecs',
    protocol: JSON_1_1,
    actions: stubActions('DescribeServices', 'ListTasks', 'DescribeTasks'),
  });
  sim.api.add({ name: 'elasticloadbalancing', protocol: AWS_QUERY, actions: stubActions('DescribeLoadBalancers') });
  sim.api.add({ name: 'autoscaling', protocol: AWS_QUERY, actions: stubActions('DescribeAutoScalingGroups') });
  // The simulator deletes only stacks that it deployed, so a stack from `addStack` supplies `onDelete`.
  function DeleteStack({ account, input }) {
    const stack = account.stacks.find(({ id }) => id === input.StackName);
    if (stack.onDelete) stack.onDelete(input);
    else void sim.getStack(stack.id).destroy({ roleArn: input.RoleARN });
    return {};
  }
  sim.api.add({ name: 'cloudformation', protocol: AWS_QUERY, actions: { DeleteStack } });
  return stubbedResponses;
}
