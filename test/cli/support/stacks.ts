// Stacks in states that the simulator would not reach by itself.
const MINUTE = 60_000;
const STACK = 'AWS::CloudFormation::Stack';

export const buildStackArn = (name) =>
  `arn:aws:cloudformation:us-east-1:111122223333:stack/${name}/00000000-0000-4000-8000-000000000000`;

/** `type` omits `AWS::`. `since` is in minutes, and `declared` is the rest of the resource's definition. */
export const createResource = (
  logicalId,
  type,
  id,
  { status = 'CREATE_COMPLETE', reason, since = 5, declared } = {},
) => ({
  LogicalResourceId: logicalId,
  ResourceType: type.startsWith('Custom::') ? type : `AWS::${type}`,
  PhysicalResourceId: id,
  ResourceStatus: status,
  ResourceStatusReason: reason,
  since,
  declared,
});

export const createFailedState = (reason) => ({ status: 'DELETE_FAILED', reason });
export const createDeletingState = (since) => ({ status: 'DELETE_IN_PROGRESS', since });
export const IN_USE = createFailedState('It has dependencies and cannot be deleted.');
export const UNUSABLE_ROLE_REASON = 'Role arn:aws:iam::111122223333:role/cdk-exec is invalid or cannot be assumed';
export const RETAINED = { status: 'DELETE_SKIPPED', declared: { DeletionPolicy: 'Retain' } };

/**
 * `updates` has the events of each update, oldest first. `dropped` resources are listed but no longer in the template.
 * `exports` and `imports` are lists of names. `onDelete` replaces DeleteStack.
 */
export function addStack({ stacks, clock }, name, status, resources, more = {}) {
  const { since = 60, updates = [], dropped = [], exports = [], imports = [], ...fields } = more;
  const id = buildStackArn(name);
  const getTimeAgo = (minutes) => new Date(clock.now - minutes * MINUTE);
  const addTimestamp = (resource) => ({ ...resource, Timestamp: getTimeAgo(resource.since ?? since) });
  const createStackEvent = (ResourceStatus) => ({ ResourceType: STACK, PhysicalResourceId: id, ResourceStatus });
  const events = [
    createStackEvent('CREATE_COMPLETE'),
    ...updates.flatMap((update) => [createStackEvent('UPDATE_IN_PROGRESS'), ...update]),
  ];
  const declarations = resources.map((resource) => [
    resource.LogicalResourceId,
    { Type: resource.ResourceType, ...resource.declared },
  ]);
  const body = JSON.stringify({ Resources: Object.fromEntries(declarations) });
  const exported = Object.fromEntries(exports.map((name) => [name, name]));
  const stack = {
    id,
    name,
    status,
    deletionTime: /^(DELETE|ROLLBACK)_/.test(status) ? getTimeAgo(since) : undefined,
    updateTime: status.startsWith('UPDATE_') ? getTimeAgo(since) : undefined,
    bodies: { Original: body, Processed: body },
    parameters: {},
    outputs: exported,
    exports: exported,
    exportNames: exported,
    imports: new Set(imports),
    events: events.map((event, index) => ({ ...addTimestamp(event), StackId: id, EventId: String(index) })),
    resources: new Map(
      [...resources, ...dropped].map((resource) => [resource.LogicalResourceId, addTimestamp(resource)]),
    ),
    ...fields,
  };
  stacks.push(stack);
  setStatus(stack, status);
  return stack;
}

export function setStatus(stack, status) {
  const { id, events } = stack;
  const createStackEvent = {
    StackId: id,
    PhysicalResourceId: id,
    ResourceType: STACK,
    Timestamp: events.at(-1).Timestamp,
  };
  events.push({ ...createStackEvent, EventId: String(events.length), ResourceStatus: status });
  stack.status = status;
}
