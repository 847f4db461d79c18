// An in-memory account that implements the handler's ports. Its clock advances only in `sleep`.
// The simulator in testing/ is the stricter one; this one runs an hour in a millisecond.
import { ApiError } from '../../core/model/api-error.ts';

const MAX_CALL_COUNT = 30_000;
const ACCOUNT_ID = '111122223333';
export const ENV = { partition: 'aws', region: 'eu-west-1', accountId: ACCOUNT_ID };
export const [VPC_ID, SUBNET_ID, SECURITY_GROUP_ID] = ['vpc-0a', 'subnet-0a', 'sg-0a'];
export const START_TIME = Date.UTC(2027, 0, 1);

export const getStackId = (name) => `arn:aws:cloudformation:eu-west-1:${ACCOUNT_ID}:stack/${name}/1`;
export const createDeniedError = (action) => new ApiError('denied', action, 'UnauthorizedOperation');
export const createTransientError = (action) => new ApiError('transient', action, 'RequestLimitExceeded');

export const createEni = (fields = {}) => ({
  id: 'eni-01',
  accountId: ACCOUNT_ID,
  vpcId: VPC_ID,
  subnetId: SUBNET_ID,
  securityGroupIds: [SECURITY_GROUP_ID],
  status: fields.attachment ? 'in-use' : 'available',
  type: 'interface',
  description: '',
  requesterId: '',
  requesterManaged: false,
  tags: {},
  ...fields,
});

export const AWS_ATTACHMENT = { id: 'ela-attach-01', ownerId: 'amazon-aws', status: 'attached' };
export const LEGACY_LAMBDA_ATTACHMENT = { id: 'eni-attach-01', ownerId: 'aws-lambda', status: 'attached' };
export const createInstanceAttachment = (instanceId) => ({
  id: 'eni-attach-02',
  ownerId: ACCOUNT_ID,
  status: 'attached',
  instanceId,
});

export const createOrphanEni = (fields = {}) => createEni({ description: 'AWS Lambda VPC ENI-gone', ...fields });
export const createDrainingEni = (fields = {}) =>
  createOrphanEni({ type: 'lambda', attachment: AWS_ATTACHMENT, ...fields });
export const createManagedEni = (description, fields = {}) =>
  createEni({ description, requesterManaged: true, attachment: AWS_ATTACHMENT, ...fields });
export const createFunction = (fields = {}) => ({
  name: 'reports',
  version: '$LATEST',
  subnetIds: [SUBNET_ID],
  securityGroupIds: [SECURITY_GROUP_ID],
  ...fields,
});
export const createSecurityGroup = (id, name, fields = {}) => ({
  id,
  name,
  vpcId: VPC_ID,
  accountId: ACCOUNT_ID,
  tags: {},
  referencedIds: [],
  ...fields,
});
export const createGuardDutyEndpoint = (fields = {}) => ({
  id: 'vpce-0d',
  accountId: ACCOUNT_ID,
  state: 'available',
  serviceName: 'com.amazonaws.eu-west-1.guardduty-data',
  subnetIds: [SUBNET_ID],
  tags: { GuardDutyManaged: 'true' },
  ...fields,
});

/** `definition` is the resource's template entry without its type. `null` omits it from the template. */
export const createResource = (logicalId, type, physicalId, fields = {}) => ({
  logicalId,
  type: type.startsWith('Custom::') ? type : `AWS::${type}`,
  physicalId,
  status: 'CREATE_COMPLETE',
  at: START_TIME - 3_600_000,
  definition: {},
  ...fields,
});

const IMPORTED_NETWORK = { SubnetIds: { Ref: 'Subnets' }, SecurityGroupIds: { Ref: 'Groups' } };

export const DELETING = { status: 'DELETE_IN_PROGRESS', at: START_TIME };
export const createJanitorResource = (fields = {}) =>
  createResource('Janitor', 'Custom::EniJanitor', 'eni-janitor', { ...DELETING, ...fields });
export const createGuardResource = (fields = {}) =>
  createResource('Guard', 'Custom::EniJanitorGuard', SECURITY_GROUP_ID, { ...DELETING, ...fields });
export const createWatcherResource = (fields = {}) =>
  createResource('Watcher', 'Custom::EniJanitorWatcher', 'eni-janitor', { ...DELETING, ...fields });
export const createFunctionResource = (fields = {}) =>
  createResource('Fn', 'Lambda::Function', 'reports', {
    definition: { Properties: { VpcConfig: IMPORTED_NETWORK } },
    ...fields,
  });
/** The function that `createOrphanEni` is named after. With it, an orphan on the stack's security group needs no grace period. */
export const createDeletedFunctionResource = (fields = {}) =>
  createFunctionResource({ logicalId: 'Deleted', physicalId: 'gone', status: 'DELETE_COMPLETE', ...fields });
export const createVpcResource = (fields = {}) => createResource('Vpc', 'EC2::VPC', VPC_ID, fields);
export const createSubnetResource = (fields = {}) => createResource('Subnet', 'EC2::Subnet', SUBNET_ID, fields);
export const createSecurityGroupResource = (fields = {}) =>
  createResource('Group', 'EC2::SecurityGroup', SECURITY_GROUP_ID, fields);

export class FakeAccount {
  now = START_TIME;
  enis = [];
  securityGroups = [createSecurityGroup(SECURITY_GROUP_ID, 'worker')];
  rules = [];
  endpoints = [];
  functions = [];
  /** The number of function versions outside any VPC, which only add pages to ListFunctions. */
  nonVpcVersionCount = 0;
  subnets = [{ id: SUBNET_ID, vpcId: VPC_ID }];
  concurrencyQuota = 1000;
  instanceStates = new Map();
  /** The instances whose tags can be read. */
  instances = [];
  stackList = [];
  /** Every mutating call, with `at` counted from the start. */
  mutations = [];
  calls = [];
  /** Called before each API call. It may throw, or return a response that replaces the real one. */
  interceptCall = (action) => void action;
  random = () => 0.5;
  timers = [];

  clock = {
    now: () => this.now,
    random: () => this.random(),
    sleep: async (ms) => {
      this.now += ms;
      const due = this.timers.filter(({ at }) => at <= this.now);
      this.timers = this.timers.filter(({ at }) => at > this.now);
      for (const { run } of due) run();
    },
  };

  /** By default a stack with a VPC, a subnet and a security group is being deleted. */
  constructor(
    contents = {},
    resources = [createVpcResource(), createSubnetResource(), createSecurityGroupResource(), createJanitorResource()],
    stack = {},
  ) {
    Object.assign(this, contents);
    this.stack = this.addStack('app', resources, stack);
  }

  get elapsedMs() {
    return this.now - START_TIME;
  }

  addStack(name, resources, fields = {}) {
    const stack = {
      id: getStackId(name),
      name,
      status: 'DELETE_IN_PROGRESS',
      deletedAt: START_TIME,
      events: [],
      parameters: new Map(),
      resources,
      ...fields,
    };
    this.stackList.push(stack);
    return stack;
  }

  schedule(ms, run) {
    this.timers.push({ at: this.now + ms, run });
    return this;
  }

  releaseEni(id) {
    this.enis = this.enis.map((eni) =>
      eni.id === id ? { ...eni, status: 'available', type: 'interface', attachment: undefined } : eni,
    );
  }

  setStatus(logicalId, status) {
    Object.assign(
      this.stack.resources.find((resource) => resource.logicalId === logicalId),
      { status, at: this.now },
    );
  }

  createApiMethod(action, respond) {
    return async (...args) => {
      // A loop that never sleeps would otherwise hang the test process, since no timer can interrupt it.
      if (this.calls.push({ action, at: this.elapsedMs }) > MAX_CALL_COUNT)
        throw new Error(`Too many calls of ${action}.`);
      return this.interceptCall(action, ...args) ?? respond(...args);
    };
  }

  network = {
    listEnis: this.createApiMethod('ec2:DescribeNetworkInterfaces', ({ subnetIds, securityGroupIds }) =>
      this.enis.filter(
        (eni) =>
          (subnetIds?.includes(eni.subnetId) ?? true) &&
          (securityGroupIds?.some((id) => eni.securityGroupIds.includes(id)) ?? true),
      ),
    ),
    listSecurityGroups: this.createApiMethod('ec2:DescribeSecurityGroups', () =>
      this.securityGroups.map((group) => ({
        ...group,
        referencedIds: this.rules.filter((r) => r.groupId === group.id).map((r) => r.referencedId),
      })),
    ),
    listSecurityGroupRules: this.createApiMethod('ec2:DescribeSecurityGroupRules', (ids) =>
      this.rules.filter((rule) => ids.includes(rule.groupId)),
    ),
    listEndpoints: this.createApiMethod('ec2:DescribeVpcEndpoints', () => this.endpoints),
    getInstanceStates: this.createApiMethod(
      'ec2:DescribeInstances',
      (ids) => new Map([...this.instanceStates].filter(([id]) => ids.includes(id))),
    ),
    listInstances: this.createApiMethod('ec2:DescribeInstances', (ids) =>
      this.instances.filter(({ id }) => ids.includes(id)),
    ),
    listShuttingDownInstanceIds: this.createApiMethod('ec2:DescribeInstances', () =>
      [...this.instanceStates.keys()].filter((id) => this.instanceStates.get(id) === 'shutting-down'),
    ),
    findSecurityGroups: async (by, values) =>
      values.length === 0
        ? []
        : this.createApiMethod('ec2:DescribeSecurityGroups', () =>
            this.securityGroups.filter((group) => values.includes(group[by])),
          )(),
    findSubnets: async (ids) =>
      ids.length === 0
        ? []
        : this.createApiMethod('ec2:DescribeSubnets', () => this.subnets.filter(({ id }) => ids.includes(id)))(),
    // The VPC functions are on the last page.
    getFunctionPage: this.createApiMethod('lambda:ListFunctions', (marker = '0', versions = 'all') =>
      versions === 'all' && Number(marker) + 50 <= this.nonVpcVersionCount
        ? { functions: [], nextMarker: String(Number(marker) + 50) }
        : { functions: this.functions },
    ),
    executeMutation: async (mutation) => {
      this.mutations.push({ ...mutation, at: this.elapsedMs });
      await this.createApiMethod(`ec2:${mutation.action}`, () => this.apply(mutation))(mutation);
    },
  };

  getConcurrencyQuota = this.createApiMethod('lambda:GetAccountSettings', () => this.concurrencyQuota);

  stacks = {
    describeStack: this.createApiMethod('cloudformation:DescribeStacks', (id) => ({ ...this.getStack(id) })),
    listResources: this.createApiMethod('cloudformation:ListStackResources', (id) =>
      this.getStack(id).resources.map((resource) => ({ ...resource })),
    ),
    listUpdateEvents: this.createApiMethod('cloudformation:DescribeStackEvents', (id) => this.getStack(id).events),
    listDeletionEvents: this.createApiMethod('cloudformation:DescribeStackEvents', (id) => this.getStack(id).events),
    getTemplate: this.createApiMethod('cloudformation:GetTemplate', (id) => {
      const { template, resources } = this.getStack(id);
      const definition = resources
        .filter((r) => r.definition)
        .map((r) => [r.logicalId, { Type: r.type, ...r.definition }]);
      return template ?? JSON.stringify({ Resources: Object.fromEntries(definition) });
    }),
  };

  /** The names of the stacks that `control` was asked to delete. */
  deletedStacks = [];

  control = {
    listStacks: this.createApiMethod('cloudformation:ListStacks', (statuses) =>
      this.stackList
        .filter(({ status }) => statuses.includes(status))
        .map((stack) => ({ ...stack, roleArn: undefined })),
    ),
    deleteStack: this.createApiMethod(
      'cloudformation:DeleteStack',
      (id) => void this.deletedStacks.push(this.getStack(id).name),
    ),
  };

  getStack(id) {
    const stack = this.stackList.find((candidate) => candidate.id === id);
    if (!stack) throw new ApiError('rejected', 'cloudformation:DescribeStacks', 'ValidationError');
    return stack;
  }

  apply({ action, id, subnetIds }) {
    const omitTarget = (items) => items.filter((item) => item.id !== id);
    if (action === 'delete-interface') this.enis = omitTarget(this.enis);
    else if (action === 'detach-interface') this.schedule(8000, () => this.releaseEni(id));
    else if (action === 'revoke-rule') this.rules = omitTarget(this.rules);
    else if (action === 'delete-group') {
      if (this.rules.some((rule) => rule.referencedId === id && rule.groupId !== id)) {
        throw new ApiError('rejected', 'ec2:DeleteSecurityGroup', 'DependencyViolation');
      }
      this.securityGroups = omitTarget(this.securityGroups);
      this.rules = this.rules.filter((rule) => rule.groupId !== id);
    } else {
      const endpoint = this.endpoints.find((candidate) => candidate.id === id);
      const leaving = subnetIds ?? endpoint.subnetIds;
      if (subnetIds) endpoint.subnetIds = endpoint.subnetIds.filter((subnetId) => !leaving.includes(subnetId));
      else endpoint.state = 'deleting';
      this.schedule(180_000, () => {
        this.enis = this.enis.filter((eni) => !(eni.description.endsWith(id) && leaving.includes(eni.subnetId)));
        if (!subnetIds) this.endpoints = omitTarget(this.endpoints);
      });
    }
  }
}
