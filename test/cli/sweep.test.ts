import { createAccessDeniedError } from '../../testing/account/errors.ts';
import { addCniEni, addGuardDuty, addServiceEni } from '../../testing/account/orphans.ts';
import { addInstance } from '../../testing/account/owners.ts';
import { AWS_ATTACHMENT, testInAccount, buildVpcConfig } from './support/account.ts';

/** Runs `callback` 20 seconds after the command's first DescribeNetworkInterfaces call. */
function runAfterFirstObservation(sim, callback) {
  sim.faults.api = (call, respond) => {
    const reply = respond();
    if (call.name !== 'DescribeNetworkInterfaces') return reply;
    delete sim.faults.api;
    sim.account.clock.scheduleTimer(20_000, callback);
    return reply;
  };
}

testInAccount(
  'deletes an orphan, and reports an ENI that a function uses',
  async ({ hyperplane, functions, network, json, placement, subnetId, vpcId }) => {
    functions.put({ FunctionName: 'reports', VpcConfig: buildVpcConfig(placement) });
    const orphan = hyperplane.addOrphan({ subnetId });
    hyperplane.addOrphan({ subnetId: network.addSubnet(vpcId).SubnetId }, { live: true });

    expect(await json(`sweep --subnet ${subnetId} --yes --wait 1h`)).toMatchObject({
      code: 3,
      deleted: [orphan.NetworkInterfaceId],
      findings: [{ owner: { id: 'reports' } }],
    });
  },
);

testInAccount(
  'shows the plan, changes nothing and exits 2 without a terminal or --yes',
  async ({ hyperplane, run, placement, subnetId }) => {
    const { NetworkInterfaceId } = hyperplane.addOrphan(placement, { live: true });

    expect(await run(`sweep --subnet ${subnetId}`)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(`${NetworkInterfaceId}[^]*pass --yes`),
    });
  },
);

async function runWithPromptInput(input, start, args) {
  const child = start(`sweep ${args}`, {}, { isTTY: true });
  child.stderr.on('data', (chunk) => chunk.includes('[y/N]') && child.stdin.writable && child.stdin.end(input));
  return (await child.ended).code;
}

testInAccount(
  'prompts in a terminal, and deletes only after the input y',
  async ({ start, hyperplane, network, placement, subnetId }) => {
    const orphan = hyperplane.addOrphan(placement, { live: true });

    expect(await runWithPromptInput('\n', start, `--subnet ${subnetId}`)).toBe(2);
    orphan.live = false;
    expect(await runWithPromptInput('y\n', start, `--subnet ${subnetId}`)).toBe(0);
    expect(network.enis.size).toBe(0);
  },
);

testInAccount(
  'prompts even if the first function scan failed',
  async ({ sim, start, hyperplane, placement, subnetId }) => {
    hyperplane.addOrphan(placement, { live: true });
    let listCallCount = 0;
    sim.faults.api = (call, respond) => (call.name === 'ListFunctions' && listCallCount++ === 0 ? {} : respond());

    expect(await runWithPromptInput('n\n', start, `--subnet ${subnetId} --wait 1m`)).toBe(2);
  },
);

testInAccount(
  'detaches and deletes a pre-2019 ENI without --wait, and waits for nothing else',
  async ({ hyperplane, network, json, placement, subnetId }) => {
    const old = hyperplane.addOrphan(placement, {
      Attachment: { AttachmentId: 'eni-attach-01', InstanceOwnerId: 'aws-lambda', Status: 'attached', DeviceIndex: 1 },
    });
    hyperplane.addOrphan(placement, { Attachment: AWS_ATTACHMENT });
    addServiceEni(network, 'glue', placement, { live: true });

    expect(await json(`sweep --subnet ${subnetId} --yes --also service-interfaces`)).toMatchObject({
      code: 4,
      deleted: [old.NetworkInterfaceId],
      findings: [{ verdict: 'wait' }, { verdict: 'delete', reason: expect.stringContaining('3 minutes') }],
    });
  },
);

testInAccount(
  '--wait follows a draining ENI and a node that is shutting down, with progress on standard error',
  async ({ sim, hyperplane, network, run, placement, groupId }) => {
    const draining = hyperplane.addOrphan(placement, { Attachment: AWS_ATTACHMENT });
    const node = Object.assign(addInstance(network, placement), { State: { Name: 'shutting-down' } });
    const leak = addCniEni(network, placement, { instanceId: node.InstanceId, createdAt: 0, live: true });
    runAfterFirstObservation(sim, () => {
      network.release(draining);
      network.removeEnis(node.enis);
      [node.State, leak.live] = [{ Name: 'terminated' }, false];
    });

    const { code, stdout, stderr } = await run(`sweep --security-group ${groupId} --yes --wait 5m --json`);

    expect({ code, deleted: JSON.parse(stdout).deleted.sort() }).toEqual({
      code: 0,
      deleted: [draining.NetworkInterfaceId, leak.NetworkInterfaceId],
    });
    expect(stderr).toMatch(/Waiting 0 s \(5 min left\) for eni-[^]*Confirming that nothing uses[^]*Deleted eni-/);
  },
);

testInAccount(
  '--wait exits 4 if an ENI is still draining at the timeout',
  async ({ hyperplane, json, placement, subnetId }) => {
    hyperplane.addOrphan(placement, { Attachment: AWS_ATTACHMENT });

    expect(await json(`sweep --subnet ${subnetId} --yes --wait 1s`)).toMatchObject({
      code: 4,
      result: 'pending',
      deleted: [],
    });
  },
);

testInAccount(
  "--also guardduty removes only the target subnet from GuardDuty's endpoint",
  async ({ network, json, subnetId, vpcId }) => {
    const retainedSubnetId = network.addSubnet(vpcId).SubnetId;
    const endpoint = addGuardDuty(network, vpcId, [subnetId, retainedSubnetId], { removableSubnetIds: [subnetId] });

    expect(await json(`sweep --subnet ${subnetId} --yes --also guardduty`)).toMatchObject({
      code: 4,
      findings: [{ verdict: 'wait' }],
    });
    expect(endpoint.SubnetIds).toEqual([retainedSubnetId]);
  },
);

testInAccount(
  'exits 1 and names the action if a deletion is denied',
  async ({ sim, hyperplane, json, placement, subnetId }) => {
    hyperplane.addOrphan(placement);
    sim.faults.api = (call, respond) => {
      if (call.name === 'DeleteNetworkInterface') throw createAccessDeniedError(call.action);
      return respond();
    };

    expect(await json(`sweep --subnet ${subnetId} --yes`)).toMatchObject({
      code: 1,
      deleted: [],
      error: expect.stringContaining('ec2:DeleteNetworkInterface'),
    });
  },
);

testInAccount(
  'Ctrl-C stops the sweep, and the report lists what was deleted',
  async ({ hyperplane, start, placement, subnetId }) => {
    const { NetworkInterfaceId } = hyperplane.addOrphan(placement);
    hyperplane.addOrphan(placement, { Attachment: AWS_ATTACHMENT });
    const child = start(`sweep --subnet ${subnetId} --yes --wait 1h --json`);
    child.stderr.on('data', (chunk) => chunk.includes('Deleted') && child.emit('SIGINT'));

    const { code, stdout } = await child.ended;

    expect({ code, ...JSON.parse(stdout) }).toMatchObject({
      code: 1,
      deleted: [NetworkInterfaceId],
      findings: [{ verdict: 'wait' }],
      error: expect.stringContaining('Interrupted'),
    });
  },
);

testInAccount(
  '--interface deletes only the named ENIs that no function uses after the 2-minute grace period',
  async (account) => {
    const { hyperplane, functions, network, journal, clock, placement, subnetId, json } = account;
    const [orphan, newFunctionEni] = [{ subnetId }, placement].map((where) =>
      hyperplane.addOrphan(where, { live: true }),
    );
    hyperplane.addOrphan({ subnetId, groupIds: [network.addGroup(account.vpcId).GroupId] }, { live: true });
    clock.scheduleTimer(100_000, () => functions.put({ FunctionName: 'new', VpcConfig: buildVpcConfig(placement) }));
    clock.scheduleTimer(120_000, () => (orphan.live = false));

    const report = await json(
      `sweep --interface ${orphan.NetworkInterfaceId} ${newFunctionEni.NetworkInterfaceId} eni-0f --yes`,
    );

    expect(report).toMatchObject({
      code: 3,
      deleted: [orphan.NetworkInterfaceId],
      findings: [{ id: newFunctionEni.NetworkInterfaceId, owner: { id: 'new' } }],
      warning: expect.stringContaining('eni-0f'),
    });
    expect(journal.deletions).toHaveLength(1);
  },
);
