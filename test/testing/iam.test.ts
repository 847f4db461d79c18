import { NETWORK, ref, createSource, start } from './support.ts';

const ROLE = { Type: 'AWS::IAM::Role', Properties: { RoleName: 'role' } };

/** Returns a policy document that allows `Action` and has exactly `size` characters. */
function createDocument(size = 200, Action = 'ec2:DescribeVpcs') {
  const build = (Sid) => ({ Statement: [{ Sid, Effect: 'Allow', Action, Resource: '*' }] });
  return build('x'.repeat(size - JSON.stringify(build('')).length));
}

const createManagedPolicy = (overrides = {}) => ({
  Type: 'AWS::IAM::ManagedPolicy',
  Properties: { Roles: [ref('Role')], PolicyDocument: createDocument(), ...overrides },
});

const createManagedPolicies = (count) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`Policy${index}`, createManagedPolicy()]));

const deploy = (simulation, resources) =>
  simulation.deployTemplate('App', createSource({ Resources: { Role: ROLE, ...resources } }));

const isAllowed = ({ account }, action) => account.roles.isAllowed('role', action, { arn: '*' });

describe('AWS::IAM::ManagedPolicy', () => {
  test('grants its actions to Roles until it is deleted', async () => {
    const simulation = await start();
    await deploy(simulation, { Policy: createManagedPolicy() });
    expect(isAllowed(simulation, 'ec2:DescribeVpcs')).toBe(true);

    await deploy(simulation, {});
    expect(isAllowed(simulation, 'ec2:DescribeVpcs')).toBe(false);
  });

  test('is updated in place when only PolicyDocument changes', async () => {
    const simulation = await start();
    await deploy(simulation, { Policy: createManagedPolicy() });
    const arns = simulation.getPhysicalIds('AWS::IAM::ManagedPolicy');
    await deploy(simulation, { Policy: createManagedPolicy({ PolicyDocument: createDocument(200, 'ec2:DeleteVpc') }) });

    expect(simulation.getPhysicalIds('AWS::IAM::ManagedPolicy')).toEqual(arns);
    expect([isAllowed(simulation, 'ec2:DescribeVpcs'), isAllowed(simulation, 'ec2:DeleteVpc')]).toEqual([false, true]);
  });

  test('is replaced when Description changes, and the old policy applies until the update cleanup deletes it', async () => {
    const simulation = await start();
    const Nat = { Type: 'AWS::EC2::NatGateway', DependsOn: 'Policy', Properties: { SubnetId: ref('Subnet') } };
    await deploy(simulation, { ...NETWORK, Nat, Policy: createManagedPolicy({ Description: 'old' }) });
    const Policy = createManagedPolicy({ Description: 'new', PolicyDocument: createDocument(200, 'ec2:DeleteVpc') });
    const getAccess = () => [isAllowed(simulation, 'ec2:DescribeVpcs'), isAllowed(simulation, 'ec2:DeleteVpc')];

    const update = deploy(simulation, { ...NETWORK, Policy });
    await simulation.wait(30_000);
    expect(getAccess()).toEqual([true, true]);
    await update;
    expect(getAccess()).toEqual([false, true]);
  });

  test('cannot be replaced when it has a ManagedPolicyName', async () => {
    const simulation = await start();
    const createNamed = (Description) => ({ Policy: createManagedPolicy({ ManagedPolicyName: 'named', Description }) });
    await deploy(simulation, createNamed('old'));

    await expect(deploy(simulation, createNamed('new'))).rejects.toThrow('A policy called named already exists');
  });
});

describe('IAM quotas', () => {
  const createInlinePolicies = (totalSize) => ({
    Role: { ...ROLE, Properties: { RoleName: 'role', Policies: [{ PolicyDocument: createDocument(4000) }] } },
    First: { Type: 'AWS::IAM::Policy', Properties: { Roles: [ref('Role')], PolicyDocument: createDocument(4000) } },
    Second: {
      Type: 'AWS::IAM::RolePolicy',
      Properties: { RoleName: ref('Role'), PolicyDocument: createDocument(totalSize - 8000) },
    },
  });
  const createAttachments = (count) => ({
    Role: { ...ROLE, Properties: { ManagedPolicyArns: ['arn:aws:iam::aws:policy/AdministratorAccess'] } },
    ...createManagedPolicies(count - 1),
  });
  const createSizedPolicy = (size) => ({ Policy: createManagedPolicy({ PolicyDocument: createDocument(size) }) });

  test.each([
    [10_240, 'Maximum policy size of 10240 bytes exceeded for role', createInlinePolicies],
    [10, 'Cannot exceed quota for PoliciesPerRole: 10', createAttachments],
    [6144, 'Cannot exceed quota for PolicySize: 6144', createSizedPolicy],
  ])('a deployment succeeds at %i, and one more fails with "%s"', async (quota, message, createResources) => {
    expect((await deploy(await start(), createResources(quota))).status).toBe('CREATE_COMPLETE');
    await expect(deploy(await start(), createResources(quota + 1))).rejects.toThrow(message);
  });

  test('a replacement fails on a role with 10 managed policies, because the old policy is still attached', async () => {
    const simulation = await start();
    await deploy(simulation, createManagedPolicies(10));
    const replaced = { ...createManagedPolicies(10), Policy0: createManagedPolicy({ Description: 'new' }) };

    await expect(deploy(simulation, replaced)).rejects.toThrow('PoliciesPerRole');
  });
});
