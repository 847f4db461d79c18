// `explain --stack` and `sweep --stack`.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { addNatGateway } from '../../../testing/account/owners.ts';
import { addRule } from '../../../testing/account/rules.ts';
import { getCommands, testInAccount } from '../support/account.ts';

const NETWORK = `
  Vpc: {Type: 'AWS::EC2::VPC'}
  Subnet: {Type: 'AWS::EC2::Subnet', Properties: {VpcId: !Ref Vpc}}
  Nat: {Type: 'AWS::EC2::NatGateway', Properties: {SubnetId: !Ref Subnet}}
  Group: {Type: 'AWS::EC2::SecurityGroup', DependsOn: Nat, Properties: {VpcId: !Ref Vpc}}
  Worker:
    Type: AWS::Lambda::Function
    Properties: {Code: {ZipFile: ''}, VpcConfig: {SubnetIds: [!Ref Subnet], SecurityGroupIds: [!Ref Group]}}`;

async function deploy(sim, resources) {
  const file = join(mkdtempSync(join(tmpdir(), 'eni-janitor-')), 'template.yaml');
  writeFileSync(file, `Resources:${resources}`);
  const record = await sim.deployTemplate('app', file);
  rmSync(dirname(file), { recursive: true });
  return record;
}

/** Sets a resource's state to one that the simulator would not reach by itself. */
function setResourceState(stack, logicalId, fields) {
  stack.resources.set(logicalId, { ...stack.resources.get(logicalId), ...fields });
}

testInAccount(
  "reports an external NAT gateway, but not the stack's own function or NAT gateway",
  async ({ sim, network, json }) => {
    await deploy(sim, NETWORK);
    const before = await json('explain --stack app');
    const { NatGatewayId } = addNatGateway(network, sim.getPhysicalIds('AWS::EC2::Subnet')[0], { isPublic: false });

    expect(before).toMatchObject({ code: 0, result: 'clear', stack: { name: 'app', status: 'CREATE_COMPLETE' } });
    expect(getCommands(await json('explain --stack app'))).toEqual([
      `ec2 delete-nat-gateway --nat-gateway-id ${NatGatewayId}`,
    ]);
  },
);

testInAccount('--retry-delete deletes a stack that failed because of its orphans', async ({ sim, run, json }) => {
  await deploy(sim, NETWORK);
  const { orphanedInterfaces } = await sim.destroy();

  expect((await run('explain --stack app')).stdout).toContain(
    'Next:\n$ eni-janitor sweep --stack app --retry-delete --region us-east-1',
  );
  expect(await json('sweep --stack app --yes --retry-delete')).toMatchObject({
    code: 0,
    deleted: orphanedInterfaces,
    stack: { status: 'DELETE_COMPLETE' },
  });
});

testInAccount(
  '--retry-delete does not delete a stack that is still blocked',
  async ({ sim, network, json, journal }) => {
    await deploy(sim, NETWORK.replace(/\n {2}Worker:[^]*/, ''));
    addRule(
      network,
      network.getVpc(sim.getPhysicalIds('AWS::EC2::VPC')[0]).defaultGroupId,
      sim.getPhysicalIds('AWS::EC2::SecurityGroup')[0],
    );
    await sim.destroy();

    expect(await json('sweep --stack app --yes --retry-delete')).toMatchObject({
      code: 3,
      findings: [{ type: 'security-group-rule' }],
    });
    expect(journal.calls['cloudformation:DeleteStack']).toBeUndefined();
  },
);

testInAccount(
  '--retry-delete and --also exit 2 for a healthy stack, before any deletion',
  async ({ sim, hyperplane, json }) => {
    await deploy(sim, NETWORK);
    hyperplane.addOrphan({ subnetId: sim.getPhysicalIds('AWS::EC2::Subnet')[0] }, { live: true });

    for (const option of ['--retry-delete', '--also guardduty']) {
      expect(await json(`sweep --stack app --yes ${option}`)).toMatchObject({
        code: 2,
        error: expect.stringContaining('app is CREATE_COMPLETE'),
      });
    }
  },
);

testInAccount(
  'advises unmounting a busy volume or stopping its instance, and reports other failures',
  async ({ sim, json }) => {
    const stack = await deploy(
      sim,
      `\n  Mount: {Type: 'AWS::EC2::VolumeAttachment'}\n  Files: {Type: 'AWS::S3::Bucket'}`,
    );
    const ResourceStatusReason =
      'Volume detachment between volume-id vol-0a and instance-id i-0b at device /dev/xvdf is in busy state';
    setResourceState(stack, 'Mount', { ResourceStatus: 'DELETE_FAILED', ResourceStatusReason });
    setResourceState(stack, 'Files', { ResourceStatus: 'DELETE_FAILED', ResourceStatusReason: 'not empty' });

    const report = await json('explain --stack app');

    const reasons = Object.fromEntries(report.findings.map(({ id, reason }) => [id, reason]));
    expect(reasons).toEqual({
      Mount: expect.stringMatching(/vol-0a.*Unmount.*Never force/),
      Files: expect.stringContaining('not empty'),
    });
    expect(getCommands(report)).toEqual(['ec2 stop-instances --instance-ids i-0b']);
    expect(await json('sweep --stack app --yes')).toMatchObject({ code: 3, findings: report.findings });
  },
);

testInAccount(
  "reports a failing ECS service with its tasks' stop reason, and a remediation that the stack's status allows",
  async ({ sim, json, stubbedResponses }) => {
    const stack = await deploy(sim, `\n  Web: {Type: 'AWS::ECS::Service'}`);
    setResourceState(stack, 'Web', {
      ResourceStatus: 'UPDATE_IN_PROGRESS',
      PhysicalResourceId: 'arn:aws:ecs:us-east-1:111122223333:service/main/web',
    });
    stubbedResponses.DescribeServices = {
      services: [{ deployments: [{ id: 'd2', status: 'PRIMARY', rolloutState: 'IN_PROGRESS', desiredCount: 2 }] }],
    };
    const starting = await json('explain --stack app');
    stubbedResponses.ListTasks = { taskArns: ['a', 'b'] };
    const crashed = {
      startedBy: 'd2',
      stoppedAt: 1,
      stoppedReason: 'Essential container exited',
      containers: [{ name: 'app', exitCode: 137 }],
    };
    stubbedResponses.DescribeTasks = {
      tasks: [{ startedBy: 'd1', stoppedAt: 2, stoppedReason: 'Scaling activity' }, crashed],
    };

    stack.status = 'UPDATE_IN_PROGRESS';
    const updating = await json('explain --stack app');
    stack.status = 'UPDATE_ROLLBACK_IN_PROGRESS';
    const rollingBack = await json('explain --stack app');

    expect(starting.findings).toEqual([]);
    expect(updating.findings[0].reason).toContain('Essential container exited (app: exit code 137)');
    expect(getCommands(updating)).toEqual(['cloudformation cancel-update-stack --stack-name app']);
    expect(getCommands(rollingBack)).toEqual(['ecs update-service --cluster main --service web --desired-count 0']);
  },
);

testInAccount('reports a function that is waiting for its ENIs in an imported network', async ({ sim, json }) => {
  const stack = await deploy(sim, `\n  Worker: {Type: 'AWS::Lambda::Function', Properties: {Code: {ZipFile: ''}}}`);
  const ResourceStatusReason = 'CloudFormation is waiting for NetworkInterfaces associated with the Lambda Function';
  setResourceState(stack, 'Worker', { ResourceStatus: 'DELETE_IN_PROGRESS', ResourceStatusReason });

  expect(await json('explain --stack app')).toMatchObject({ code: 4, findings: [{ id: 'Worker', verdict: 'wait' }] });
});

testInAccount(
  'reports an unresponsive custom resource with its function, log group and timeout',
  async ({ sim, json, functions }) => {
    const stack = await deploy(
      sim,
      `
  Seeder: {Type: 'AWS::Lambda::Function', Properties: {FunctionName: seeder, Code: {ZipFile: ''}}}
  Seed: {Type: 'Custom::Seed', Properties: {ServiceToken: !GetAtt Seeder.Arn, ServiceTimeout: 1800}}`,
    );
    setResourceState(stack, 'Seed', {
      ResourceStatus: 'DELETE_IN_PROGRESS',
      Timestamp: new Date('2026-01-01T10:00:00Z'),
    });
    functions.get('seeder').LoggingConfig = { LogGroup: '/team/seeder' };

    const report = await json('explain --stack app');

    expect(report).toMatchObject({
      code: 3,
      findings: [{ id: 'Seed', owner: { id: 'seeder' }, reason: expect.stringContaining('2026-01-01T10:30:00Z') }],
    });
    expect(getCommands(report)[0]).toContain('logs filter-log-events --log-group-name /team/seeder');
  },
);
