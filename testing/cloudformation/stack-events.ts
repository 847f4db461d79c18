// Writes the stack events and statuses that CloudFormation's read actions return.
import { randomUUID } from 'node:crypto';
import { PLAIN_CUSTOM_TYPE } from '../../core/contract.ts';
import type { Account } from '../account/account.ts';
import { getRootStack } from '../account/stack-record.ts';
import type { StackEvent, StackRecord } from '../account/stack-record.ts';

export function createStackRecord(account: Account, name: string, parent?: StackRecord): StackRecord {
  const record: StackRecord = {
    id: account.names.buildArn('cloudformation', `stack/${name}/${randomUUID()}`),
    name,
    parent,
    status: 'REVIEW_IN_PROGRESS',
    bodies: { Original: '', Processed: '' },
    parameters: {},
    outputs: {},
    exports: {},
    imports: new Set(),
    events: [],
    resources: new Map(),
  };
  account.stacks.push(record);
  return record;
}

interface ResourceIdentity {
  readonly logicalId: string;
  readonly type: string;
  readonly physicalId?: string;
}

function addEvent(
  account: Account,
  stack: StackRecord,
  identity: ResourceIdentity,
  status: string,
  reason?: string,
): StackEvent {
  const event = {
    EventId: String(account.journal.events.length),
    StackId: stack.id,
    StackName: stack.name,
    Timestamp: new Date(account.clock.now),
    LogicalResourceId: identity.logicalId,
    PhysicalResourceId: identity.physicalId,
    ResourceType: identity.type,
    ResourceStatus: status,
    ResourceStatusReason: reason,
    ClientRequestToken: getRootStack(stack).clientRequestToken,
  };
  stack.events.push(event);
  account.journal.events.push(event);
  return event;
}

/** Records a resource's new status. In an update cleanup, a `Custom::` resource may get the generic type. */
export function setResourceStatus(
  account: Account,
  stack: StackRecord,
  identity: ResourceIdentity,
  status: string,
  reason?: string,
): void {
  const { logicalId, physicalId, type } = identity;
  const isCustomResourceCleanup = type.startsWith('Custom::') && stack.status.endsWith('CLEANUP_IN_PROGRESS');
  const getReportedType = (records: 'events' | 'resources'): string =>
    isCustomResourceCleanup && account.assumptions.genericTypeSources.includes(records) ? PLAIN_CUSTOM_TYPE : type;
  const event = addEvent(account, stack, { ...identity, type: getReportedType('events') }, status, reason);
  const isReplaced = status.startsWith('DELETE') && stack.resources.get(logicalId)?.PhysicalResourceId !== physicalId;
  if (!isReplaced) stack.resources.set(logicalId, { ...event, ResourceType: getReportedType('resources') });
}

export function setStackStatus(account: Account, stack: StackRecord, status: string, reason?: string): void {
  const { clock, assumptions } = account;
  if (stack.events.length > 0) {
    const { statusReason, updateTime, deletionTime } = stack;
    const until = clock.now + assumptions.statusLagMs;
    (stack.staleStates ??= []).push({ status: stack.status, statusReason, updateTime, deletionTime, until });
  }
  stack.status = status;
  stack.statusReason = reason;
  if (status === 'UPDATE_IN_PROGRESS') stack.updateTime = new Date(clock.now);
  const startsDeletion = /^(DELETE|ROLLBACK)_IN_PROGRESS$/.test(status);
  if (startsDeletion && (!stack.deletionTime || assumptions.retryResetsDeletionTime)) {
    stack.deletionTime = new Date(clock.now);
  }
  const identity = { logicalId: stack.name, physicalId: stack.id, type: 'AWS::CloudFormation::Stack' };
  addEvent(account, stack, identity, status, reason);
}
