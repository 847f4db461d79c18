import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { EC2, paginateDescribeNetworkInterfaces } from '@aws-sdk/client-ec2';
import { ECS } from '@aws-sdk/client-ecs';
import { Lambda, paginateListFunctions } from '@aws-sdk/client-lambda';
import { STS } from '@aws-sdk/client-sts';
import { MINUTE, SECOND } from '../../testing/account/clock.ts';
import { AwsError, createThrottlingError } from '../../testing/account/errors.ts';
import { addCniEni, addGuardDuty, addServiceEni, addServiceGroup } from '../../testing/account/orphans.ts';
import { addInstance } from '../../testing/account/owners.ts';
import { addRule } from '../../testing/account/rules.ts';
import { JSON_1_1, createRestJsonProtocol } from '../../testing/api/protocols/json.ts';
import { createEc2QueryProtocol } from '../../testing/api/protocols/query.ts';
import { createClient, start } from './support.ts';

async function createAccount(options?) {
  const simulation = await start(options);
  const { network, functions } = simulation.account;
  const vpcId = network.addVpc().VpcId;
  const placement = { subnetId: network.addSubnet(vpcId).SubnetId, groupIds: [network.addGroup(vpcId).GroupId] };
  const addFunction = (FunctionName) =>
    functions.put({
      FunctionName,
      VpcConfig: { SubnetIds: [placement.subnetId], SecurityGroupIds: placement.groupIds },
    });
  const getOnlyEni = () => [...network.enis.values()][0];
  return {
    ...simulation.account,
    simulation,
    vpcId,
    placement,
    addFunction,
    getOnlyEni,
    ec2: createClient(EC2, simulation),
  };
}

const getErrorCode = (call) =>
  call.then(
    () => 'OK',
    (error) => error.name,
  );

describe('Lambda ENIs', () => {
  test('detaching or deleting an ENI in use fails, and records a safety violation', async () => {
    const { ec2, addFunction, getOnlyEni, journal } = await createAccount();
    addFunction('report');
    const { NetworkInterfaceId, Attachment } = getOnlyEni();

    expect(await getErrorCode(ec2.detachNetworkInterface(Attachment))).toBe('OperationNotPermitted');
    expect(await getErrorCode(ec2.deleteNetworkInterface({ NetworkInterfaceId }))).toBe('InvalidParameterValue');
    expect(journal.safetyViolations).toEqual([
      `DetachNetworkInterface on ${NetworkInterfaceId}`,
      `DeleteNetworkInterface on ${NetworkInterfaceId}`,
    ]);
  });

  test("a published version's ENI remains attached after its function is removed from the VPC", async () => {
    const { simulation, addFunction, functions, getOnlyEni } = await createAccount();
    addFunction('report');
    functions.publish('report');
    functions.put({ FunctionName: 'report' });
    await simulation.wait(60 * MINUTE);

    expect(getOnlyEni()).toMatchObject({ Status: 'in-use', live: true });
  });

  test('an ENI is released after its last consumer is deleted, and its deletion is recorded with the lag', async () => {
    const { simulation, ec2, addFunction, functions, getOnlyEni, journal } = await createAccount();
    addFunction('report');
    functions.remove('report');
    await simulation.wait(4 * MINUTE + 7 * SECOND);
    await ec2.deleteNetworkInterface({ NetworkInterfaceId: getOnlyEni().NetworkInterfaceId });

    expect(journal.deletions).toMatchObject([{ lag: 7010 }]);
    expect(journal.safetyViolations).toEqual([]);
  });

  test('a pre-2019 ENI becomes available only after DetachNetworkInterface', async () => {
    const { simulation, ec2, addFunction, functions, getOnlyEni } = await createAccount({ lambda: { legacy: true } });
    addFunction('report');
    functions.remove('report');
    await simulation.wait(60 * MINUTE);
    await ec2.detachNetworkInterface(getOnlyEni().Attachment);
    await simulation.wait(10 * SECOND);

    expect(getOnlyEni().Status).toBe('available');
  });
});

describe('read actions', () => {
  test('pagination skips no ENI when ENIs are deleted between pages', async () => {
    const { ec2, hyperplane, network, placement } = await createAccount();
    const ids = Array.from({ length: 12 }, () => hyperplane.addOrphan(placement).NetworkInterfaceId);
    const pages = [];
    for await (const { NetworkInterfaces } of paginateDescribeNetworkInterfaces({ client: ec2, pageSize: 5 }, {})) {
      pages.push(NetworkInterfaces.map((eni) => eni.NetworkInterfaceId));
      network.removeEnis(NetworkInterfaces);
    }

    expect(pages).toEqual([ids.slice(0, 5), ids.slice(5, 10), ids.slice(10)]);
  });

  test('a managed ENI is returned only with IncludeManagedResources', async () => {
    const { ec2, network, placement } = await createAccount();
    network.addEni(placement, { Operator: { Managed: true, HiddenByDefault: true } });

    expect((await ec2.describeNetworkInterfaces({})).NetworkInterfaces).toEqual([]);
    expect((await ec2.describeNetworkInterfaces({ IncludeManagedResources: true })).NetworkInterfaces).toHaveLength(1);
  });

  test('a filter selects ENIs, and special characters and tags are serialized unchanged', async () => {
    const { ec2, network, placement, vpcId } = await createAccount();
    const Description = '<a href="x">網 & co</a>';
    network.addEni(placement, { Description });
    addCniEni(network, placement, { instanceId: 'i-0a1b2c3d', createdAt: 0, live: false });
    addServiceEni(network, 'rds', { subnetId: network.addSubnet(vpcId).SubnetId }, { live: true });
    const listed = await ec2.describeNetworkInterfaces({ Filters: [{ Name: 'group-id', Values: placement.groupIds }] });

    expect(listed.NetworkInterfaces).toMatchObject([
      { Description, Groups: [{ GroupId: placement.groupIds[0] }] },
      { TagSet: expect.arrayContaining([{ Key: 'node.k8s.amazonaws.com/instance_id', Value: 'i-0a1b2c3d' }]) },
    ]);
  });

  test('instances are listed with their state', async () => {
    const { ec2, network, placement } = await createAccount();
    const { InstanceId } = addInstance(network, placement);
    const listed = await ec2.describeInstances({ Filters: [{ Name: 'instance-state-name', Values: ['running'] }] });

    expect(listed.Reservations).toMatchObject([{ Instances: [{ InstanceId, State: { Name: 'running' } }] }]);
  });

  test.each([
    ['InvalidParameterCombination', { NetworkInterfaceIds: ['eni-1'], MaxResults: 5 }],
    ['InvalidParameterValue', { MaxResults: 1001 }],
    ['InvalidNetworkInterfaceID.NotFound', { NetworkInterfaceIds: ['eni-1'] }],
    ['FilterLimitExceeded', { Filters: [{ Name: 'subnet-id', Values: Array(201).fill('subnet-1') }] }],
    ['NotModelled', { Filters: [{ Name: 'mac-address', Values: ['0'] }] }],
  ])('an invalid request fails with %s', async (code, input) => {
    const { ec2 } = await createAccount();

    expect(await getErrorCode(ec2.describeNetworkInterfaces(input))).toBe(code);
  });

  test('ListFunctions returns 50 functions per page, and versions only with FunctionVersion=ALL', async () => {
    const { simulation, addFunction, functions } = await createAccount();
    addFunction('report');
    for (let count = 0; count < 60; count += 1) functions.publish('report');
    const client = createClient(Lambda, simulation);
    const sizes = [];
    for await (const page of paginateListFunctions({ client }, { FunctionVersion: 'ALL' })) {
      sizes.push(page.Functions.length);
    }

    expect(sizes).toEqual([50, 11]);
    expect((await client.listFunctions({})).Functions).toHaveLength(1);
  });
});

describe('mutations', () => {
  test.each([
    [undefined, 1000],
    [10, 10],
  ])('with a concurrency quota of %s, GetAccountSettings returns %i', async (concurrency, reported) => {
    const lambda = createClient(Lambda, await start({ lambda: { concurrency } }));

    expect((await lambda.getAccountSettings({})).AccountLimit.ConcurrentExecutions).toBe(reported);
  });

  test('DeleteVpcEndpoints is throttled after four calls, until its token bucket refills', async () => {
    const { simulation, ec2 } = await createAccount();
    const attempt = () => getErrorCode(ec2.deleteVpcEndpoints({ VpcEndpointIds: ['vpce-1'] }));
    const codes = [];
    for (let count = 0; count < 5; count += 1) codes.push(await attempt());
    await simulation.wait(4 * SECOND);

    expect([...codes, await attempt()]).toEqual(['OK', 'OK', 'OK', 'OK', 'RequestLimitExceeded', 'OK']);
  });

  test('an orphaned security group can be deleted once the referencing rule is revoked, and revoking another rule is a violation', async () => {
    const { ec2, network, vpcId, placement, journal } = await createAccount();
    const [GroupId] = placement.groupIds;
    const orphanGroupId = addServiceGroup(network, 'emrMaster', vpcId, { live: false }).GroupId;
    const referring = addRule(network, GroupId, orphanGroupId).SecurityGroupRuleId;
    const unrelated = addRule(network, GroupId, '10.0.0.0/8', { port: 22 }).SecurityGroupRuleId;

    expect(await getErrorCode(ec2.deleteSecurityGroup({ GroupId: orphanGroupId }))).toBe('DependencyViolation');
    await ec2.revokeSecurityGroupIngress({ GroupId, SecurityGroupRuleIds: [referring, unrelated] });
    expect(await getErrorCode(ec2.deleteSecurityGroup({ GroupId: orphanGroupId }))).toBe('OK');
    expect(journal.safetyViolations).toEqual([`RevokeSecurityGroupIngress on ${unrelated}`]);
  });

  test("an endpoint's ENI is deleted 3 minutes after its subnet is removed, and deleting a live endpoint is a violation", async () => {
    const { simulation, ec2, network, vpcId, placement, journal } = await createAccount();
    const subnetIds = [placement.subnetId, network.addSubnet(vpcId).SubnetId];
    const { VpcEndpointId } = addGuardDuty(network, vpcId, subnetIds, { removableSubnetIds: [placement.subnetId] });
    await ec2.modifyVpcEndpoint({ VpcEndpointId, RemoveSubnetIds: [placement.subnetId] });
    const initialEniCount = network.enis.size;
    await simulation.wait(3 * MINUTE);

    expect([initialEniCount, network.enis.size]).toEqual([2, 1]);
    await ec2.deleteVpcEndpoints({ VpcEndpointIds: [VpcEndpointId] });
    expect(journal.safetyViolations).toEqual([`DeleteVpcEndpoints on ${VpcEndpointId}`]);
  });

  test("another account's ENI in a shared VPC cannot be deleted", async () => {
    const { ec2, hyperplane, placement } = await createAccount();
    const { NetworkInterfaceId } = hyperplane.addOrphan(placement, { OwnerId: '444455556666' });

    expect(await getErrorCode(ec2.deleteNetworkInterface({ NetworkInterfaceId }))).toBe('UnauthorizedOperation');
  });
});

describe('the server', () => {
  test("an injected fault fails one service's calls and not another's", async () => {
    const { simulation, ec2, journal } = await createAccount();
    simulation.faults.api = (call, proceed) => {
      if (call.service === 'ec2') throw createThrottlingError('ec2');
      return proceed();
    };

    expect(await getErrorCode(ec2.describeVpcs({}))).toBe('RequestLimitExceeded');
    expect(await createClient(STS, simulation).getCallerIdentity({})).toMatchObject({ Account: '111122223333' });
    expect(journal.calls).toEqual({ 'ec2:DescribeVpcs': 1, 'sts:GetCallerIdentity': 1 });
  });

  test('an unsupported action fails with NotModelled, and is recorded as a protocol violation', async () => {
    const { ec2, journal } = await createAccount();

    expect(await getErrorCode(ec2.describeVolumes({}))).toBe('NotModelled');
    expect(journal.protocolViolations).toEqual(['The simulator does not model ec2:DescribeVolumes.']);
  });

  test('a test can add actions and services in each protocol', async () => {
    const { simulation, ec2 } = await createAccount();
    simulation.api.add({
      name: 'ec2',
      protocol: createEc2QueryProtocol({ RouteTables: 'routeTableSet' }),
      actions: { DescribeRouteTables: ({ input }) => ({ RouteTables: [{ RouteTableId: input.RouteTableId[0] }] }) },
    });
    simulation.api.add({
      name: 'lambda',
      protocol: createRestJsonProtocol({ ListAliases: 'GET /2015-03-31/functions/{FunctionName}/aliases' }),
      actions: { ListAliases: ({ input }) => ({ Aliases: [{ Name: input.FunctionName }] }) },
    });
    const DescribeServices = ({ input }) => {
      throw new AwsError('ClusterNotFoundException', input.cluster);
    };
    simulation.api.add({ name: 'ecs', protocol: JSON_1_1, actions: { DescribeServices } });

    const tables = await ec2.describeRouteTables({ RouteTableIds: ['rtb-1'] });
    const aliases = await createClient(Lambda, simulation).listAliases({ FunctionName: 'report' });
    expect(tables.RouteTables).toEqual([{ RouteTableId: 'rtb-1' }]);
    expect(aliases.Aliases).toEqual([{ Name: 'report' }]);
    expect(await getErrorCode(createClient(ECS, simulation).describeServices({ services: [] }))).toBe(
      'ClusterNotFoundException',
    );
    expect((await ec2.describeVpcs({})).Vpcs).toHaveLength(1);
  });

  test("in real time, a polling child process observes Lambda's release of an ENI", async () => {
    const { simulation, addFunction, functions } = await createAccount({
      realTime: true,
      lambda: { eniReleaseDelayMs: 300 },
    });
    addFunction('report');
    functions.remove('report');
    const poll = `
      const ec2 = new (require('@aws-sdk/client-ec2').EC2)();
      setInterval(async () => {
        const [{ Status }] = (await ec2.describeNetworkInterfaces({})).NetworkInterfaces;
        if (Status !== 'in-use') process.stdout.write(Status, () => process.exit());
      }, 100);`;
    const { stdout } = await promisify(execFile)(process.execPath, ['-e', poll], { env: simulation.environment });

    expect(stdout).toMatch(/^available/);
  });
});
