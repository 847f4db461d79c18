// Causes in the stack itself, not in its network.
import { toTags } from '../../../testing/account/model.ts';
import { addInstance } from '../../../testing/account/owners.ts';
import { getCommands, createAccountTest, testInAccount, buildVpcConfig } from '../support/account.ts';
import {
  addStack,
  buildStackArn,
  createDeletingState,
  createFailedState,
  createResource,
  UNUSABLE_ROLE_REASON,
} from '../support/stacks.ts';

const getNextCommands = ({ next }) => next.map(({ argv }) => argv.slice(1, -2).join(' '));

test.each([
  [{ statusReason: UNUSABLE_ROLE_REASON }, undefined],
  [{}, createFailedState(UNUSABLE_ROLE_REASON)],
])('reports a deleted service role, and offers no retry with it (%#)', (more, state) =>
  createAccountTest(async (account) => {
    addStack(account, 'dns', 'DELETE_FAILED', [createResource('Hosts', 'DynamoDB::Table', 'hosts', state)], more);

    const report = await account.json('explain --stack dns');

    expect(report.findings[0].reason).toMatch(/role\/cdk-exec.*sweep --stack dns --retry-delete --role-arn/);
    expect([report.code, report.next]).toEqual([3, []]);
  })(),
);

test.each([
  [{ 'Fn::GetAtt': ['Maker', 'Arn'] }, 'Custom Resource failed to stabilize in expected time'],
  [{ 'Fn::Sub': 'arn:aws:lambda:${AWS::Region}:${AWS::AccountId}:function:maker' }, 'Timed out'],
  [{ 'Fn::Sub': '${Maker.Arn}' }, 'Timed out'],
  [{ 'Fn::Join': ['', ['arn:aws:lambda:us-east-1:', { Ref: 'AWS::AccountId' }, ':function:maker']] }, 'Timed out'],
  [undefined, 'Function not found: arn:aws:lambda:us-east-1:111122223333:function:maker (Service: AWSLambda)'],
])('advises retaining a custom resource whose function is deleted, instead of a retry (%#)', (ServiceToken, reason) =>
  createAccountTest(async (account) => {
    addStack(account, 'app', 'DELETE_FAILED', [
      createResource('Maker', 'Lambda::Function', 'maker'),
      createResource('Index', 'Custom::Index', 'faces', {
        ...createFailedState(reason),
        declared: { Properties: { ServiceToken } },
      }),
    ]);

    const report = await account.json('explain --stack app');
    account.functions.put({ FunctionName: 'maker' });

    expect(report.findings).toMatchObject([{ id: 'Index', reason: expect.stringContaining('maker no longer exists') }]);
    expect(getNextCommands(report)).toEqual(['cloudformation delete-stack --stack-name app --retain-resources Index']);
    expect(getNextCommands(await account.json('explain --stack app'))).toContain('sweep --stack app --retry-delete');
  })(),
);

testInAccount(
  "reports a janitor's deleted function, and does not advise retaining in an update cleanup",
  async (account) => {
    const state = createFailedState('Function not found: arn:aws:lambda:us-east-1:111122223333:function:maker');
    addStack(account, 'net', 'DELETE_FAILED', [
      createResource('Janitor0a1b2c3d', 'Custom::EniJanitor', 'eni-janitor', state),
    ]);
    const dropped = [createResource('Index', 'CloudFormation::CustomResource', 'faces', state)];
    addStack(account, 'app', 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS', [], { dropped });
    const getFirstReason = async (name) => (await account.json(`explain --stack ${name}`)).findings[0].reason;

    expect(await getFirstReason('net')).toMatch(/maker no longer exists.*--retain-resources/);
    expect(await getFirstReason('app')).toMatch(/maker no longer exists(?!.*retain)/);
  },
);

testInAccount('recognizes a service role error that contains a line break', async ({ json }) => {
  const report = await json(['explain', '--error', UNUSABLE_ROLE_REASON.replace('is invalid', 'is\n    invalid')]);

  expect(report.findings).toMatchObject([{ type: 'service-role' }]);
});

testInAccount(
  'continues a failed rollback from the root stack, and qualifies nested resources to skip',
  async (account) => {
    const state = { status: 'UPDATE_FAILED', reason: 'No such gateway' };
    const child = createResource('Child', 'CloudFormation::Stack', buildStackArn('net-child'), state);
    const parent = addStack(account, 'net', 'UPDATE_ROLLBACK_FAILED', [
      child,
      createResource('Out', 'EC2::Route', 'r1', state),
      createResource('Jobs', 'SQS::Queue', 'jobs', { ...state, reason: 'Resource update cancelled' }),
    ]);
    addStack(account, 'net-child', 'UPDATE_ROLLBACK_FAILED', [createResource('In', 'EC2::Route', 'r2', state)], {
      parent,
    });
    const resume = 'cloudformation continue-update-rollback --stack-name';

    const report = await account.json('explain --stack net');

    expect(getCommands(report)).toEqual([`${resume} net`, `${resume} net --resources-to-skip Out net-child.In`]);
    expect(report.findings.map(({ id }) => id)).toEqual(['Out', 'In', 'net']);
    expect(report.findings[0].reason).toMatch(/No such gateway.*cdk diagnose/);
    expect(getCommands(await account.json('explain --stack net-child')).at(-1)).toBe(
      `${resume} ${parent.id} --resources-to-skip net-child.In`,
    );
  },
);

test.each([createFailedState('Group did not stabilize.'), createDeletingState(2)])(
  'reports the protected instances of an Auto Scaling group that is $status',
  (state) =>
    createAccountTest(async (account) => {
      const Instances = [
        { InstanceId: 'i-0a', ProtectedFromScaleIn: true, LifecycleState: 'InService' },
        { InstanceId: 'i-0b', ProtectedFromScaleIn: false, LifecycleState: 'InService' },
        { InstanceId: 'i-0c', ProtectedFromScaleIn: true, LifecycleState: 'Terminating' },
      ];
      account.stubbedResponses.DescribeAutoScalingGroups = { AutoScalingGroups: [{ Instances }] };
      addStack(account, 'app', 'DELETE_IN_PROGRESS', [
        createResource('Fleet', 'AutoScaling::AutoScalingGroup', 'fleet', state),
      ]);

      expect(getCommands(await account.json('explain --stack app'))).toEqual([
        'autoscaling set-instance-protection --auto-scaling-group-name fleet --instance-ids i-0a --no-protected-from-scale-in',
        'ec2 terminate-instances --instance-ids i-0a',
      ]);
    })(),
);

test.each([
  [{ DurableConfig: {} }, ['executions']],
  [{ DurableConfig: {}, VpcConfig: { SubnetIds: ['subnet-0a'] } }, ['executions', 'ENIs']],
  [{}, []],
])('reports that a slow function with %j is waiting for %j', (Properties, causes) =>
  createAccountTest(async (account) => {
    const state = { ...createDeletingState(25), declared: { Properties } };
    addStack(account, 'app', 'DELETE_IN_PROGRESS', [createResource('Saga', 'Lambda::Function', 'saga', state)]);

    const [{ reason }] = (await account.json('explain --stack app')).findings;

    expect(reason.match(/executions|ENIs/g) ?? []).toEqual(causes);
  })(),
);

testInAccount('evaluates a slow function that an update removed by its configuration in Lambda', async (account) => {
  const { functions, placement, json } = account;
  functions.put({ FunctionName: 'saga', DurableConfig: { ExecutionTimeout: 60 } });
  functions.put({ FunctionName: 'api', VpcConfig: buildVpcConfig(placement) });
  const dropped = ['api', 'saga'].map((name) =>
    createResource(name, 'Lambda::Function', name, createDeletingState(25)),
  );
  addStack(account, 'app', 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS', [], { dropped });

  const report = await json('explain --stack app');

  expect(report.findings.map(({ reason }) => reason.match(/executions|ENIs/g))).toEqual([['ENIs'], ['executions']]);
  expect(getCommands(report)[0]).toBe('sweep --stack app --wait 45m');
});

testInAccount(
  'resolves an untagged security group by name only in the default VPC, and only until the stack has deleted it',
  async (account) => {
    const { network, json } = account;
    const [inDefault] = [true, false].map((IsDefault) => {
      const { VpcId } = network.addVpc({ IsDefault });
      const groupIds = [network.addGroup(VpcId, { GroupName: 'web' }).GroupId];
      return addInstance(network, { subnetId: network.addSubnet(VpcId).SubnetId, groupIds }).InstanceId;
    });
    addStack(account, 'has', 'CREATE_COMPLETE', [createResource('It', 'EC2::SecurityGroup', 'web')]);
    addStack(account, 'had', 'CREATE_COMPLETE', [
      createResource('It', 'EC2::SecurityGroup', 'web', { status: 'DELETE_COMPLETE' }),
    ]);

    expect((await json('explain --stack has')).findings).toMatchObject([{ owner: { id: inDefault } }]);
    expect((await json('explain --stack had')).findings).toEqual([]);
  },
);

testInAccount('does not resolve a security group by name if its tag names another stack', async (account) => {
  const { network, json } = account;
  const { VpcId } = network.addVpc({ IsDefault: true });
  const Tags = toTags({ 'aws:cloudformation:stack-id': buildStackArn('new') });
  const groupIds = [network.addGroup(VpcId, { GroupName: 'web', Tags }).GroupId];
  addInstance(network, { subnetId: network.addSubnet(VpcId).SubnetId, groupIds });
  for (const name of ['old', 'new'])
    addStack(account, name, 'CREATE_COMPLETE', [createResource('It', 'EC2::SecurityGroup', 'web')]);

  expect([(await json('explain --stack old')).code, (await json('explain --stack new')).code]).toEqual([0, 3]);
});

testInAccount('checks all 40 exports within the ListImports rate limit', async (account) => {
  const exports = Array.from({ length: 40 }, (_, n) => `net-${n}`);
  addStack(account, 'net', 'CREATE_COMPLETE', [], { exports });
  addStack(account, 'web', 'CREATE_COMPLETE', [], { imports: ['net-39'] });

  expect(await account.json('explain --stack net')).toMatchObject({ findings: [{ id: 'net-39' }], unchecked: [] });
  expect(account.journal.calls['cloudformation:ListImports']).toBe(40);
});
