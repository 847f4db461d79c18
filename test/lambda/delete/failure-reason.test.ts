import { invokeHandler, createJanitorRequest } from '../../support/invoke-handler.ts';
import {
  createDrainingEni,
  createFunction,
  createSecurityGroup,
  createManagedEni,
  createEni,
  createOrphanEni,
  createResource,
  createInstanceAttachment,
  DELETING,
  FakeAccount,
  SECURITY_GROUP_ID,
  getStackId,
  START_TIME,
  createFunctionResource,
  createSecurityGroupResource,
  createJanitorResource,
  createSubnetResource,
} from '../../support/fake-account.ts';

const getFailureReason = async (account, fields) =>
  (await invokeHandler(account, createJanitorRequest({ Patience: '2m' }, fields))).reason;

test('names the blocked resource, the blocker, the remediation and the command that skips the janitor', async () => {
  const enis = [createDrainingEni({ securityGroupIds: ['sg-0b'] }), createOrphanEni({ id: 'eni-02' })];
  const functions = [createFunction({ name: 'report-export', version: '7', securityGroupIds: ['sg-0b'] })];

  expect(await getFailureReason(new FakeAccount({ enis, functions }))).toBe(
    'Subnet (subnet-0a) is blocked by Lambda function report-export version 7, which exists outside this stack (eni-01). ' +
      'If its owner agrees: aws lambda delete-function --function-name report-export --qualifier 7 --region eu-west-1 ; ' +
      'Then delete this stack again. Waited 4 min, deleted 1 orphan. ' +
      'To skip the janitor: aws cloudformation delete-stack --stack-name app --retain-resources Janitor --region eu-west-1 . ' +
      'To retain a blocked resource, add it to that list. ' +
      'Logs: /logs/janitor',
  );
});

test.each([
  ['DELETE_IN_PROGRESS', true],
  ['ROLLBACK_IN_PROGRESS', false],
  ['UPDATE_COMPLETE_CLEANUP_IN_PROGRESS', false],
])('under a root stack that is %s, offers to skip the janitor: %s', async (status, offered) => {
  const account = new FakeAccount(
    { enis: [createEni()] },
    [createResource('Child', 'CloudFormation::Stack', getStackId('child'), DELETING)],
    { status },
  );
  account.addStack('child', [createSubnetResource(), createJanitorResource()], { rootId: getStackId('app') });

  const reason = await getFailureReason(account, { StackId: getStackId('child') });

  expect(reason.includes('--stack-name child --retain-resources Janitor')).toBe(offered);
});

test('omits --retain-resources in a create rollback', async () => {
  const account = new FakeAccount({ enis: [createEni()] }, undefined, { status: 'ROLLBACK_IN_PROGRESS' });

  expect(await getFailureReason(account)).toMatch(/^(?!.*retain-resources).*eni-01/);
});

describe('after another resource has failed', () => {
  const FAILED = { status: 'DELETE_FAILED', at: START_TIME };
  const bucket = createResource('Uploads', 'S3::Bucket', 'b', FAILED);

  test('names that resource, and not the in-stack function that it delays', async () => {
    const resources = [createSubnetResource(), createJanitorResource(), createFunctionResource(), bucket];

    const reason = await getFailureReason(
      new FakeAccount({ enis: [createDrainingEni()], functions: [createFunction()] }, resources),
    );

    expect(reason).toMatch(/^Uploads failed to delete: .* the janitor remains .* Then delete this stack again/);
    expect(reason).not.toMatch(/retain-resources|eni-01|delete-function/);
  });

  test('names that resource and the blocker when both exist', async () => {
    const reason = await getFailureReason(
      new FakeAccount({ enis: [createEni()] }, [createSubnetResource(), createJanitorResource(), bucket]),
    );

    expect(reason).toMatch(/^Uploads failed to delete: .* Subnet \(subnet-0a\) is blocked by .*eni-01/);
    expect(reason).not.toContain('retain-resources');
  });

  test('names a DELETE_FAILED security group once, as blocked', async () => {
    const reason = await getFailureReason(
      new FakeAccount({ enis: [createEni()] }, [createSecurityGroupResource(FAILED), createJanitorResource()]),
    );

    expect(reason).toMatch(/^Group \(sg-0a\) is blocked by/);
  });
});

test('ends with a count and truncates no command when there are 300 owners', async () => {
  const enis = Array.from({ length: 300 }, (_, n) =>
    createEni({ id: `eni-${n}`, attachment: createInstanceAttachment(`i-${n}`) }),
  );

  const reason = await getFailureReason(new FakeAccount({ enis }));

  const shown = reason.match(/aws ec2 terminate-instances --instance-ids i-\d+ --region eu-west-1 ;/g);
  expect(reason.length).toBeLessThanOrEqual(900);
  expect(shown).toHaveLength(reason.split('terminate-instances').length - 1);
  expect(reason).toMatch(new RegExp(`Logs: .* \\+${300 - shown.length} more$`));
});

test('names an owner once when it has several ENIs', async () => {
  const enis = [1, 2, 3, 4].map((n) => createManagedEni('ELB app/shop/0a1b', { id: `eni-0${n}` }));

  const reason = await getFailureReason(new FakeAccount({ enis }));

  expect(reason).toContain('load balancer app/shop/0a1b (eni-01, eni-02 +2 more). If that is already deleted, wait');
  expect(reason.match(/delete-load-balancer/g)).toHaveLength(1);
});

test("names the opt-in and the manual command for a service's security group", async () => {
  const account = new FakeAccount({ securityGroups: [createSecurityGroup('sg-0e', 'eks-cluster-sg-demo-1')] });

  expect(await getFailureReason(account)).toContain(
    'Vpc (vpc-0a) is blocked by a security group created by EKS (sg-0e). The alsoRemove option SERVICE_SECURITY_GROUPS deletes it. ' +
      'If its owner agrees: aws ec2 delete-security-group --group-id sg-0e --region eu-west-1 ;',
  );
});

test("names another security group's rule, and the command that revokes it alone", async () => {
  const securityGroups = [createSecurityGroup(SECURITY_GROUP_ID, 'worker'), createSecurityGroup('sg-0d', 'default')];
  const rules = [{ id: 'sgr-01', groupId: 'sg-0d', referencedId: SECURITY_GROUP_ID, egress: true }];

  expect(await getFailureReason(new FakeAccount({ securityGroups, rules }))).toContain(
    'aws ec2 revoke-security-group-egress --group-id sg-0d --security-group-rule-ids sgr-01 --region eu-west-1 ;',
  );
});

test('includes the first command when every name has its maximum length', async () => {
  const name = 'f'.repeat(64);
  const resources = [createSubnetResource({ logicalId: 'S'.repeat(255) }), createJanitorResource()];
  const account = new FakeAccount({ enis: [createDrainingEni()], functions: [createFunction({ name })] }, resources, {
    name: 'n'.repeat(128),
  });

  const reason = await getFailureReason(account);

  expect(reason.length).toBeLessThanOrEqual(900);
  expect(reason).toContain(`aws lambda update-function-configuration --function-name ${name} --vpc-config `);
});

test('offers to take a function out of the VPC, quoted for the shell, before deleting it', async () => {
  expect(
    await getFailureReason(new FakeAccount({ enis: [createDrainingEni()], functions: [createFunction()] })),
  ).toContain(
    'If its owner agrees: aws lambda update-function-configuration --function-name reports ' +
      '--vpc-config "SubnetIds=[],SecurityGroupIds=[],Ipv6AllowedForDualStack=false" --region eu-west-1 ; ' +
      'or, as a last resort: aws lambda delete-function --function-name reports --region eu-west-1 ;',
  );
});

test('suggests set-subnets when a load balancer has ENIs in enough other subnets', async () => {
  const enis = ['a', 'b', 'c'].map((zone) =>
    createManagedEni('ELB app/shop/0a1b', { id: `eni-0${zone}`, subnetId: `subnet-0${zone}` }),
  );

  const reason = await getFailureReason(new FakeAccount({ enis }, [createSubnetResource(), createJanitorResource()]));

  expect(reason).toMatch(/aws elbv2 set-subnets \S+ \S+ --subnets subnet-0b subnet-0c --region/);
  expect(reason).not.toMatch(/(?<!last resort: aws elbv2 )delete-load-balancer/);
});

test.each([10, 128, 256])(
  "names an instance's Auto Scaling group and terminates it only as a last resort, with tags of %d characters",
  async (length) => {
    const keys = [
      'Name',
      'aws:autoscaling:groupName',
      'eks:nodegroup-name',
      'eks:cluster-name',
      'aws:cloudformation:stack-name',
    ];
    const tags = Object.fromEntries(keys.map((key) => [key, 'n'.repeat(length)]));
    const enis = [createEni({ attachment: createInstanceAttachment('i-0a') })];

    const reason = await getFailureReason(new FakeAccount({ enis, instances: [{ id: 'i-0a', tags }] }));

    expect(reason).toMatch(
      /^(?!.*(?<!would replace.*last resort: aws ec2 )terminate-instances).*instance i-0a .*Auto Scaling group/,
    );
    expect(reason.length).toBeLessThanOrEqual(900);
  },
);
