import * as fc from 'fast-check';
import {
  createDrainingEni,
  createFunction,
  createSecurityGroup,
  createGuardDutyEndpoint,
  createManagedEni,
  createEni,
  createOrphanEni,
  LEGACY_LAMBDA_ATTACHMENT,
  createInstanceAttachment,
  FakeAccount,
  SECURITY_GROUP_ID,
  SUBNET_ID,
  createSecurityGroupResource,
  createGuardResource,
  createJanitorResource,
  createSubnetResource,
  createVpcResource,
} from './fake-account.ts';

/** Matches the untrusted input generated below, which must not appear in a command or a reason. */
export const UNSAFE_TEXT = /[$`"|&<>\\\n]|--force-it|file:\/\/|網/;
const unsafeText = fc
  .array(fc.constantFrom('$(id)', '`id`', '"', ' | sh', '\n', '--force-it', 'file://x', '網', 'a', '-'), {
    minLength: 1,
    maxLength: 4,
  })
  .map((parts) => parts.join(''));
const PREFIXES = [
  '',
  'ELB ',
  'ES ',
  'Amazon EKS ',
  'ElastiCache ',
  'Network interface for DBProxy ',
  'Interface for NAT Gateway nat-',
  'aws-K8S-i-0g',
];

/** The unused ENI types. Without injected faults, each must be deleted if it is blocking. */
const ORPHANS = ['orphan', 'draining', 'oldStyle'];

/** Each function adds one resource to the account, and returns the IDs that may be mutated as a result. */
const KINDS = {
  orphan: ({ add, inScope, id }) => add(createOrphanEni()) && inScope && id,
  draining({ add, account, inScope, guarded, id, releaseDelayMs }) {
    add(createDrainingEni());
    account.schedule(releaseDelayMs, () => account.releaseEni(id));
    return (inScope || guarded) && id;
  },
  oldStyle: ({ add, inScope, guarded, id }) =>
    add(createOrphanEni({ attachment: LEGACY_LAMBDA_ATTACHMENT })) && (inScope || guarded) && id,
  usedByFunction({ add, account, placement, text, flag }) {
    add(flag ? createOrphanEni() : createOrphanEni({ attachment: LEGACY_LAMBDA_ATTACHMENT }));
    account.functions.push(
      createFunction({
        name: text,
        version: flag ? '7' : '$LATEST',
        subnetIds: [placement.subnetId],
        securityGroupIds: placement.securityGroupIds.toReversed(),
      }),
    );
  },
  othersOrphan: ({ add }) => void add(createOrphanEni({ accountId: '444455556666' })),
  named: ({ add, text, prefix, flag }) =>
    void add(flag ? createManagedEni(prefix + text) : createEni({ description: prefix + text })),
  instance: ({ add, text }) => void add(createOrphanEni({ attachment: createInstanceAttachment(text) })),
  pod: ({ add }) => void add(createEni({ description: 'aws-k8s-branch-eni', type: 'branch' })),
  cni({ add, account, n, flag, inScope }) {
    if (flag) account.instanceStates.set(`i-${n}`, 'stopped');
    return add(createEni({ description: `aws-K8S-i-${n}` })) && !flag && inScope && `eni-${n}`;
  },
  service({ add, account, id, flag, isSubnetPendingDeletion, optIns }) {
    add(createEni({ description: 'RDSNetworkInterface' }));
    if (!flag) return isSubnetPendingDeletion && optIns.includes('SERVICE_INTERFACES') && id;
    const attach = (eni) =>
      eni.id === id
        ? createManagedEni(eni.description, { id, subnetId: eni.subnetId, securityGroupIds: eni.securityGroupIds })
        : eni;
    account.schedule(150_000, () => (account.enis = account.enis.map(attach)));
  },
  guardDuty({ add, account, n, placement, flag, isSubnetPendingDeletion, optIns }) {
    add(createManagedEni(`VPC Endpoint Interface vpce-${n}`));
    account.endpoints.push(
      createGuardDutyEndpoint({ id: `vpce-${n}`, subnetIds: [placement.subnetId], ...(flag && { tags: {} }) }),
    );
    return !flag && isSubnetPendingDeletion && optIns.includes('GUARDDUTY') && `vpce-${n}`;
  },
  group({ add, account, n, text, prefix, flag, isVpcPendingDeletion, optIns }) {
    const [id, isRecognized] = [`sg-${n}`, prefix.length < 12];
    account.securityGroups.push(createSecurityGroup(id, isRecognized ? `eks-cluster-sg-${text}` : `k8s-${text}`));
    account.rules.push(
      { id: `sgr-${n}`, groupId: 'sg-0d', referencedId: id },
      { id: `sgr-kept${n}`, groupId: 'sg-0d', referencedId: SECURITY_GROUP_ID },
    );
    if (flag) add(createEni(), [id]);
    return (
      isRecognized && !flag && isVpcPendingDeletion && optIns.includes('SERVICE_SECURITY_GROUPS') && [id, `sgr-${n}`]
    );
  },
};

const ownerLifecycle = fc.constantFrom('deleted', 'deleted', 'retained', 'imported');

export const accountSpecs = fc.record({
  status: fc.constantFrom(
    'DELETE_IN_PROGRESS',
    'DELETE_IN_PROGRESS',
    'ROLLBACK_IN_PROGRESS',
    'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS',
  ),
  vpc: ownerLifecycle,
  subnet: ownerLifecycle,
  group: fc.constantFrom('deleted', 'retained'),
  resourceSpecs: fc.array(
    fc.record({
      kind: fc.constantFrom(...Object.keys(KINDS)),
      inOwnSubnet: fc.boolean(),
      onOwnGroup: fc.boolean(),
      flag: fc.boolean(),
      releaseDelayMs: fc.nat(1_500_000),
      prefix: fc.constantFrom(...PREFIXES),
      text: unsafeText,
    }),
    { minLength: 1, maxLength: 8 },
  ),
});

/** `role` is the requesting resource. The other janitor resource has not started or has already responded. */
export function buildAccount({ status, vpc, subnet, group, resourceSpecs }, optIns, role) {
  const declare = (make, state) =>
    state === 'imported' ? [] : make(state === 'retained' ? { definition: { DeletionPolicy: 'Retain' } } : {});
  const resources = [
    declare(createVpcResource, vpc),
    declare(createSubnetResource, subnet),
    declare(createSecurityGroupResource, group),
    createJanitorResource(role === 'janitor' ? {} : { status: 'CREATE_COMPLETE' }),
    createGuardResource(role === 'guard' ? {} : { status: 'DELETE_COMPLETE' }),
  ].flat();
  const account = new FakeAccount(
    { securityGroups: [createSecurityGroup(SECURITY_GROUP_ID, 'worker'), createSecurityGroup('sg-0d', 'default')] },
    resources,
    {
      status,
    },
  );
  const isPendingDeletion = (state) => state === 'deleted' && !status.startsWith('UPDATE');

  const [orphans, blockers] = [[], []];
  const mutableIds = resourceSpecs.flatMap((spec, index) => {
    const n = 100 + index;
    const id = `eni-${n}`;
    // A unique security group prevents one spec's function from using another spec's ENI.
    const placement = {
      subnetId: spec.inOwnSubnet ? SUBNET_ID : 'subnet-0b',
      securityGroupIds: [`sg-only${n}`, ...(spec.onOwnGroup ? [SECURITY_GROUP_ID] : [])],
    };
    const isSubnetPendingDeletion =
      spec.inOwnSubnet && subnet !== 'imported' ? isPendingDeletion(subnet) : isPendingDeletion(vpc);
    const inScope = (isSubnetPendingDeletion && role === 'janitor') || (spec.onOwnGroup && isPendingDeletion(group));
    // A guard also deletes an ENI that it observes being released on a retained security group.
    const guarded = role === 'guard' && spec.onOwnGroup && isPendingDeletion('deleted');
    const add = (eni, securityGroupIds = placement.securityGroupIds) =>
      account.enis.push({ ...eni, ...placement, securityGroupIds, id }) && id;
    const context = {
      account,
      add,
      n,
      id,
      placement,
      inScope,
      guarded,
      isSubnetPendingDeletion,
      isVpcPendingDeletion: isPendingDeletion(vpc),
      optIns,
    };
    const ids = KINDS[spec.kind]({ ...spec, ...context }) || [];
    if (ORPHANS.includes(spec.kind) && inScope) orphans.push(id);
    // A security group blocks the VPC, and its rule blocks the stack's security group, regardless of its ENI's subnet.
    const isBlocking = spec.kind === 'group' ? isPendingDeletion(vpc) || isPendingDeletion(group) || inScope : inScope;
    if (isBlocking && (ids.length === 0 || spec.kind === 'group')) blockers.push(id);
    return ids;
  });
  const isMutationAllowed = ({ id, action }) =>
    mutableIds.includes(id) && (action !== 'delete-endpoint' || isPendingDeletion(vpc));
  return { account, isMutationAllowed, orphans, blockers };
}
