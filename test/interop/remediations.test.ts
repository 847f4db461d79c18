import { buildAwsCommand } from '../../core/model/remediation.ts';
import { runAwsCli } from './support/aws-cli.ts';
import { MENTIONED_COMMANDS, PATTERNS } from './support/printed-commands.ts';

const ENVIRONMENT = { partition: 'aws', region: 'eu-west-1', accountId: '111122223333' };
/** Values for the placeholders whose format the AWS CLI validates, and for those that take a list. */
const SAMPLES = {
  since: '1798761600000',
  version: '7',
  uuid: '0a1b2c3d-0a1b-4c3d-8e4f-0a1b2c3d4e5f',
  subnetIds: ['subnet-0aa1', 'subnet-0aa2'],
  deletedSubnetIds: ['subnet-0aa1', 'subnet-0aa2'],
  retainedSubnetIds: ['subnet-0aa1', 'subnet-0aa2'],
  instanceIds: ['i-0aa1', 'i-0aa2'],
  endpointIds: ['vpce-0aa1', 'vpce-0aa2'],
  logicalIds: ['Subnet', 'Janitor'],
  securityGroupIds: ['sg-0bb00001', 'sg-0bb00002'],
  removedGroupIds: ['sg-0bb00003', 'sg-0bb00004'],
  addedGroupIds: ['sg-0bb00005', 'sg-0bb00006'],
};
const UNKNOWN_COMMAND = /invalid choice/i;

const runAws = (args) => runAwsCli(args, () => ({ status: 400 }));

function buildArguments(pattern) {
  const names = [...pattern.matchAll(/\{(\w+),?\}/g)].map(([, name]) => name);
  const values = Object.fromEntries(
    names.map((name) => [name, ENVIRONMENT[name] ?? SAMPLES[name] ?? 'x-0123456789abcdef0']),
  );
  return buildAwsCommand(pattern, ENVIRONMENT, values)[0].argv.slice(1);
}

/** The CLI sends a request only once it has accepted every argument. */
async function findCliError(pattern) {
  const { requests, stderr } = await runAws(buildArguments(pattern));
  return requests.length > 0 ? undefined : stderr;
}

test('the search of the source finds commands from tables, constants, templates and advice', () => {
  expect(PATTERNS).toEqual(
    expect.arrayContaining([
      'ec2 delete-nat-gateway --nat-gateway-id {id}',
      'ec2 delete-subnet --subnet-id {id}',
      'lambda delete-alias --function-name {name} --name {alias}',
      'ec2 revoke-security-group-egress --group-id {groupId} --security-group-rule-ids {id}',
    ]),
  );
  expect(MENTIONED_COMMANDS).toEqual(expect.arrayContaining(['rds delete-db-instance', 'ecs delete-service']));
});

test.each([
  ['ec2 delete-subnets --subnet-id {id}', UNKNOWN_COMMAND],
  ['ec2 delete-subnet --subnet-id {id} --quietly', /Unknown options/],
  ['ec2 delete-subnet', /required/],
])('the AWS CLI rejects an invalid command: aws %s', async (pattern, expectedError) => {
  expect(await findCliError(pattern)).toMatch(expectedError);
});

test.concurrent.each(PATTERNS)('the AWS CLI accepts aws %s', async (pattern) => {
  expect(await findCliError(pattern)).toBeUndefined();
});

// Version 1 of the AWS CLI has no `sso login`.
test.concurrent.each(MENTIONED_COMMANDS.filter((named) => named !== 'sso login'))(
  'the AWS CLI has the command aws %s',
  async (named) => {
    const [service, operation, ...options] = named.split(' ');
    const { stderr, requests } = await runAws([service, operation]);

    // The AWS CLI sends the request, or reports the required arguments that the advice omits.
    if (requests.length === 0) expect(stderr).toMatch(/required/);
    expect(stderr).not.toMatch(UNKNOWN_COMMAND);
    const accepted = PATTERNS.filter((pattern) => pattern.startsWith(`${service} ${operation} `));
    expect(accepted.flatMap((pattern) => pattern.split(' '))).toEqual(expect.arrayContaining(options));
  },
);

test.each([
  ['SubnetIds=[]', { SubnetIds: [], SecurityGroupIds: [], Ipv6AllowedForDualStack: false }],
  ['SubnetIds={', { SubnetIds: SAMPLES.subnetIds, SecurityGroupIds: SAMPLES.securityGroupIds }],
])('the AWS CLI parses --vpc-config %s into the expected VpcConfig', async (part, VpcConfig) => {
  const { requests } = await runAws(
    buildArguments(PATTERNS.find((pattern) => pattern.includes(`--vpc-config ${part}`))),
  );

  expect(JSON.parse(requests[0].body)).toEqual({ VpcConfig });
});

const createVpcGroupMembership = (VpcSecurityGroupId) => ({ VpcSecurityGroups: [{ VpcSecurityGroupId }] });

test.each([
  ['dms', 'ReplicationInstances', 'ReplicationInstanceArn', createVpcGroupMembership],
  ['apprunner', 'VpcConnectors', 'VpcConnectorArn', (id) => ({ SecurityGroups: [id] })],
])(
  'the lookup command for %s selects the owner of the security group',
  async (service, list, key, createMembership) => {
    const pattern = PATTERNS.find((candidate) => candidate.startsWith(`${service} `) && candidate.includes('--query'));
    const items = [
      { [key]: 'other', ...createMembership('sg-0b') },
      { [key]: 'owner', ...createMembership('sg-0a') },
      { [key]: 'none' },
    ];
    const args = buildAwsCommand(pattern, ENVIRONMENT, { groupId: 'sg-0a' })[0].argv.slice(1);

    const { stdout } = await runAwsCli(args, () => ({ body: JSON.stringify({ [list]: items }) }));

    expect(JSON.parse(stdout)).toEqual(['owner']);
  },
);
