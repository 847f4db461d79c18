// Each row of the owner table needs a sample here.
import { ENI_OWNERS } from '../../../core/explain/eni-owners.ts';
import { matchOwner } from '../../../core/explain/owner-matching.ts';
import {
  createSecurityGroup,
  createManagedEni,
  createEni,
  createInstanceAttachment,
  SECURITY_GROUP_ID,
  SUBNET_ID,
} from '../../support/fake-account.ts';
import { getEniFinding } from '../../support/findings.ts';

const REGION_AND_ACCOUNT = 'eu-west-1:111122223333';

// prettier-ignore
const SAMPLES = [
  ['Interface for NAT Gateway nat-0a', 'nat-gateway', 'ec2 delete-nat-gateway --nat-gateway-id nat-0a'],
  [{ type: 'gateway_load_balancer_endpoint', description: 'VPC Endpoint Interface vpce-0a' }, 'vpc-endpoint', 'ec2 delete-vpc-endpoints --vpc-endpoint-ids vpce-0a'],
  [{ type: 'gateway_load_balancer_endpoint' }, 'network-firewall', 'network-firewall list-firewalls'],
  ['VPC Endpoint Interface: vpce-0a', 'vpc-endpoint', 'ec2 delete-vpc-endpoints --vpc-endpoint-ids vpce-0a'],
  ['ELB app/shop/0a', 'elb', `elbv2 delete-load-balancer --load-balancer-arn arn:aws:elasticloadbalancing:${REGION_AND_ACCOUNT}:loadbalancer/app/shop/0a`],
  ['ELB net/shop/0a', 'elb', `elbv2 delete-load-balancer --load-balancer-arn arn:aws:elasticloadbalancing:${REGION_AND_ACCOUNT}:loadbalancer/net/shop/0a`],
  [{ type: 'gateway_load_balancer' }, 'elb', 'elbv2 describe-load-balancers'],
  ['ELB shop', 'elb', 'elb delete-load-balancer --load-balancer-name shop'],
  ['EFS mount target for fs-0a (fsmt-0b)', 'efs', 'efs delete-mount-target --mount-target-id fsmt-0b'],
  ['Network interface for DBProxy pool', 'rds', 'rds delete-db-proxy --db-proxy-name pool'],
  ['RDSNetworkInterface', 'rds', 'rds describe-db-instances'],
  ['RedshiftNetworkInterface', 'redshift', 'redshift describe-clusters'],
  ['ElastiCache+sessions-001', 'elasticache', 'elasticache describe-cache-clusters --cache-cluster-id sessions-001'],
  ['ElastiCache sessions', 'elasticache', 'elasticache delete-cache-cluster --cache-cluster-id sessions'],
  ['ES catalog', 'opensearch', 'opensearch delete-domain --domain-name catalog'],
  [`arn:aws:ecs:${REGION_AND_ACCOUNT}:attachment/0a`, 'ecs', 'ecs list-clusters'],
  ['Amazon EKS demo', 'eks', 'eks list-nodegroups --cluster-name demo'],
  [{ description: 'aws-K8S-i-0a', attachment: createInstanceAttachment('i-0a') }, 'eks', 'ec2 terminate-instances --instance-ids i-0a'],
  ['aws-k8s-branch-eni', 'eks', undefined],
  ['Attached to Glue using role: x', 'glue', 'glue list-jobs'],
  ['[DO NOT DELETE] ENI managed by SageMaker for Studio Domain(d-0a) - 1', 'sagemaker', 'sagemaker list-user-profiles --domain-id-equals d-0a'],
  ['[Do not delete] Made for SageMaker Notebook Instance lab', 'sagemaker', 'sagemaker stop-notebook-instance --notebook-instance-name lab'],
  [{ requesterId: 'AROA:AWSCodeBuild-0a' }, 'codebuild', 'codebuild list-builds'],
  ['DMSNetworkInterface', 'dms', 'dms describe-replication-instances'],
  ['AWS created network interface for directory d-0a', 'directory-service', 'ds delete-directory --directory-id d-0a'],
  ['Network Interface for Transit Gateway Attachment tgw-attach-0a', 'transit-gateway', 'ec2 delete-transit-gateway-vpc-attachment --transit-gateway-attachment-id tgw-attach-0a'],
  ['Route 53 Resolver: rslvr-in-0a:rni-0b', 'route53-resolver', 'route53resolver delete-resolver-endpoint --resolver-endpoint-id rslvr-in-0a'],
  ['ENI of ClientVPN Endpoint resource cvpn-endpoint-0a', 'client-vpn', 'ec2 describe-client-vpn-target-networks --client-vpn-endpoint-id cvpn-endpoint-0a'],
  ['ENI managed by APIGateway', 'api-gateway', 'apigatewayv2 get-vpc-links'],
  [`DO NOT DELETE - Amazon MSK network interface for cluster arn:aws:kafka:${REGION_AND_ACCOUNT}:cluster/c/0a.`, 'msk', `kafka delete-cluster --cluster-arn arn:aws:kafka:${REGION_AND_ACCOUNT}:cluster/c/0a`],
  ['Amazon MQ network interface for broker b-0a-0b', 'mq', 'mq delete-broker --broker-id b-0a-0b'],
  ['AWSAppRunner ENI', 'app-runner', 'apprunner list-vpc-connectors'],
  ['[Do not delete] Amazon FSx file system fs-0a', 'fsx', 'fsx describe-volumes --filters Name=file-system-id,Values=fs-0a'],
  [{ type: 'agentic_ai' }, 'agentcore', undefined],
  ['CloudFront configured ENI', 'cloudfront', 'cloudfront list-vpc-origins'],
  [`QuickSightarn:aws:quicksight:${REGION_AND_ACCOUNT}:vpcConnection/bi`, 'quicksight', 'quicksight delete-vpc-connection --aws-account-id 111122223333 --vpc-connection-id bi'],
  ['AWS ElasticMapReduce', 'emr', 'emr list-clusters --active'],
  ['CloudHsm ENI', 'cloudhsm', 'cloudhsmv2 describe-clusters'],
  [{ type: 'amp_collector' }, 'prometheus', 'amp list-scrapers'],
  ['Created By Amazon Workspaces for AWS Account ID 1', 'workspaces', 'workspaces describe-workspaces'],
  ['datasync client for loc-0a', 'datasync', 'datasync list-tasks'],
  ['EC2 Instance Connect Endpoint eice-0a', 'instance-connect', 'ec2 delete-instance-connect-endpoint --instance-connect-endpoint-id eice-0a'],
  [{ type: 'lambda' }, 'lambda', undefined],
];

const createSampleEni = (shape) => (typeof shape === 'string' ? createManagedEni(shape) : createManagedEni('', shape));

test.each(SAMPLES)('%j is skipped and attributed to %s when the VPC is pending deletion', (shape, service, command) => {
  const { disposition, owner, commands } = getEniFinding(createSampleEni(shape), {
    scope: { isVpcPendingDeletion: true },
  });
  const first = commands[0]?.replace(/ --query .*/, '');

  expect({ disposition, service: owner.service, command: first }).toEqual({ disposition: 'skip', service, command });
});

test('every row has a sample', () => {
  expect(SAMPLES.map(([shape]) => matchOwner(createSampleEni(shape)).rule)).toEqual(ENI_OWNERS);
});

const DELETE_COMMAND = /\b(delete|terminate|stop|batch-stop)-/;
const getCommandName = (patterns) => [patterns].flat()[0].split(' ', 2).join(' ');
const ROWS = SAMPLES.map(([shape]) => ({ eni: createSampleEni(shape), ...matchOwner(createSampleEni(shape)) }));
const NETWORK_CHANGES = ROWS.flatMap(({ eni, rule, id }) => {
  const buildRow = (change, scope, others) =>
    change ? [{ noun: rule.noun, verb: getCommandName(change.command), eni, rule, id, scope, others }] : [];
  return [
    ...buildRow(rule.replaceSecurityGroups, { subnetIds: new Set() }, []),
    ...buildRow(rule.removeSubnet, { securityGroupIds: new Set() }, ['subnet-0b', 'subnet-0c']),
    ...buildRow(rule.removeSubnet, { securityGroupIds: new Set() }, []),
  ];
});

test.each(NETWORK_CHANGES)('a $noun gets $verb before any deletion (%#)', ({ eni, id, verb, scope, others }) => {
  const context = {
    scope,
    securityGroups: [createSecurityGroup('sg-0d', 'default')],
    subnetsByOwner: new Map([[id, [SUBNET_ID, ...others]]]),
  };

  const { advice, commands, remediations } = getEniFinding(eni, context);

  const text = [advice.split('. ')[0], commands.find((_, index) => remediations[index].destructive)].join(' ');
  expect(text).toContain(verb);
  expect(commands[0]).not.toMatch(DELETE_COMMAND);
  expect(commands.filter((command, index) => DELETE_COMMAND.test(command) && !remediations[index].alternative)).toEqual(
    [],
  );
});

test.each(ROWS.filter(({ rule }) => rule.deleteOwner))(
  'a $rule.noun always has its last resort, with any warning',
  ({ eni, rule }) => {
    for (const scope of [
      { subnetIds: new Set() },
      { securityGroupIds: new Set() },
      {},
      { isVpcPendingDeletion: true },
    ]) {
      const { advice = '', commands } = getEniFinding(eni, { scope });

      expect([advice, ...commands].join(' ')).toContain(getCommandName(rule.deleteOwner));
      expect(advice).toContain(rule.note ?? '');
    }
  },
);

test.each(ROWS.filter(({ rule }) => rule.deleteOwner))(
  'the advice for a $rule.noun says so if its subnets or security groups cannot change',
  ({ eni, rule }) => {
    const hasRestriction = (scope) => /cannot (leave|change)/.test(getEniFinding(eni, { scope }).advice);

    expect([hasRestriction({ securityGroupIds: new Set() }), hasRestriction({ subnetIds: new Set() })]).toEqual([
      !rule.removeSubnet,
      !rule.replaceSecurityGroups,
    ]);
  },
);

test('every owner whose network AWS allows to change has a command for that', () => {
  const getServicesWith = (change) => [
    ...new Set(ENI_OWNERS.filter((rule) => rule[change]).map(({ service }) => service)),
  ];

  expect(getServicesWith('replaceSecurityGroups')).toEqual(
    expect.arrayContaining(['rds', 'efs', 'opensearch', 'client-vpn', 'elasticache', 'msk']),
  );
  expect(getServicesWith('removeSubnet')).toEqual(
    expect.arrayContaining(['transit-gateway', 'route53-resolver', 'opensearch', 'client-vpn']),
  );
});

// prettier-ignore
test.each([
  ['Network Interface for Transit Gateway Attachment tgw-attach-0a', 1, `--remove-subnet-ids ${SUBNET_ID}`],
  ['Network Interface for Transit Gateway Attachment tgw-attach-0a', 0, undefined],
  ['Route 53 Resolver: rslvr-in-0a:rni-0b', 2, '--ip-address IpId=rni-0b'],
  ['Route 53 Resolver: rslvr-in-0a:rni-0b', 1, undefined],
])('%s with %d other subnets is removed from this one by %s', (description, count, ending) => {
  const eni = createManagedEni(description);
  const subnetsByOwner = new Map([[matchOwner(eni).id, [SUBNET_ID, ...['subnet-0b', 'subnet-0c'].slice(0, count)]]]);

  const { commands, remediations } = getEniFinding(eni, { scope: { securityGroupIds: new Set() }, subnetsByOwner });

  expect(remediations[0].destructive ? commands[0].split(' ').slice(-2).join(' ') : undefined).toBe(ending);
});

test('without an owner ID the command is read-only, and the advice names the delete command', () => {
  expect(
    getEniFinding(createManagedEni('RDSNetworkInterface'), { scope: { isVpcPendingDeletion: true } }),
  ).toMatchObject({
    remediations: [{ destructive: false }],
    commands: [expect.stringContaining(`VpcSecurityGroupId=='${SECURITY_GROUP_ID}'`)],
    advice: expect.stringContaining('aws rds delete-db-instance'),
    deletesData: true,
  });
});

test('a mount target is reported with its file system, and only the mount target is deleted', () => {
  expect(getEniFinding(createManagedEni('EFS mount target for fs-0a (fsmt-0b)'))).toMatchObject({
    summary: 'EFS mount target fsmt-0b of fs-0a',
    remediations: [{ destructive: true }],
  });
});

test('the advice for an AgentCore ENI says when AWS releases it', () => {
  expect(getEniFinding(createManagedEni('', { type: 'agentic_ai' })).advice).toMatch(
    /up to 8 hours.*No command.*retain/,
  );
});

test('an ENI that is attached to an instance belongs to it, whatever its description', () => {
  expect(
    getEniFinding(createEni({ description: 'ELB shop', attachment: createInstanceAttachment('i-0a') })).owner,
  ).toEqual({
    service: 'ec2',
    id: 'i-0a',
  });
});

test('a detached ENI without a description has an unknown owner, and lookup and delete commands', () => {
  expect(getEniFinding(createEni())).toMatchObject({
    disposition: 'skip',
    owner: { service: 'unknown' },
    commands: [
      'cloudtrail lookup-events --lookup-attributes AttributeKey=ResourceName,AttributeValue=eni-01',
      'ec2 delete-network-interface --network-interface-id eni-01',
    ],
  });
});

test.each([
  'ELB --force',
  'ELB a;b',
  'Amazon EKS $(id)',
  'DO NOT DELETE - Amazon MSK network interface for cluster arn:file://x',
])('the description %j produces no mutating command', (description) => {
  expect(getEniFinding(createManagedEni(description)).remediations.filter(({ destructive }) => destructive)).toEqual(
    [],
  );
});
