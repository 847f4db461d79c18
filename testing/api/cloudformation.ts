// CloudFormation's read actions, and DeleteStack.
import type { Account } from '../account/account.ts';
import { AwsError } from '../account/errors.ts';
import { isStackDeleted, getRootStack } from '../account/stack-record.ts';
import type { StackEvent, StackRecord } from '../account/stack-record.ts';
import type { Stack } from '../cloudformation/stack.ts';
import { paginate } from './paging.ts';
import { AWS_QUERY } from './protocols/query.ts';
import type { Call, Service } from './service.ts';

const PAGE_SIZE = 100;

type StackCall = Call<{ StackName?: string; NextToken?: string; TemplateStage?: 'Original' | 'Processed' }>;

/** A deleted stack is found only by its ID. */
function findStack({ account, input: { StackName }, authorize }: Call<{ StackName?: string }>): StackRecord {
  const stack = account.stacks.find(
    (candidate) => candidate.id === StackName || (candidate.name === StackName && !isStackDeleted(candidate)),
  );
  const requestedArn = StackName?.startsWith('arn:')
    ? StackName
    : account.names.buildArn('cloudformation', `stack/${StackName}/*`);
  authorize({ arn: stack?.id ?? requestedArn });
  if (!stack) throw new AwsError('ValidationError', `Stack with id ${StackName} does not exist`);
  return stack;
}

const getActiveStacks = ({ stacks }: Account): StackRecord[] => stacks.filter((stack) => !isStackDeleted(stack));

/** Returns a ListStacks summary, whose status may be stale. */
function summarizeStack({ clock }: Account, stack: StackRecord): { StackId: string; StackStatus: string } {
  const state = stack.staleStates?.find(({ until }) => until > clock.now) ?? stack;
  const summary = {
    StackId: stack.id,
    StackName: stack.name,
    StackStatus: state.status,
    StackStatusReason: state.statusReason,
    CreationTime: stack.events[0]?.Timestamp,
    LastUpdatedTime: state.updateTime,
    DeletionTime: state.deletionTime,
    ParentId: stack.parent?.id,
    RootId: stack.parent && getRootStack(stack).id,
  };
  return summary;
}

function describeStack(account: Account, stack: StackRecord): object {
  const { tags, roleArn, terminationProtection = false } = getRootStack(stack);
  return {
    ...summarizeStack(account, stack),
    Tags: tags,
    RoleARN: roleArn,
    EnableTerminationProtection: terminationProtection,
    Parameters: Object.entries(stack.parameters).map(([key, value]) => ({
      ParameterKey: key,
      ParameterValue: String(value),
    })),
    Outputs: Object.entries(stack.outputs).map(([OutputKey, OutputValue]) => ({
      OutputKey,
      OutputValue,
      ExportName: stack.exportNames?.[OutputKey],
    })),
  };
}

function summarizeResource(latest: StackEvent): object {
  const { LogicalResourceId, PhysicalResourceId, ResourceType, ResourceStatus, ResourceStatusReason } = latest;
  const LastUpdatedTimestamp = latest.Timestamp;
  return {
    LogicalResourceId,
    PhysicalResourceId,
    ResourceType,
    ResourceStatus,
    ResourceStatusReason,
    LastUpdatedTimestamp,
  };
}

export const CLOUDFORMATION_ACTIONS = {
  DescribeStacks(call: StackCall): object {
    const { account } = call;
    if (call.input.StackName) return { Stacks: [describeStack(account, findStack(call))] };
    call.authorize();
    return { Stacks: getActiveStacks(account).map((stack) => describeStack(account, stack)) };
  },

  ListStacks({ account, input, authorize }: Call<{ StackStatusFilter?: string[]; NextToken?: string }>): object {
    authorize();
    const summaries = account.stacks
      .map((stack) => summarizeStack(account, stack))
      .filter(({ StackStatus }) => input.StackStatusFilter?.includes(StackStatus) ?? true);
    const { items, token } = paginate(summaries, ({ StackId }) => StackId, PAGE_SIZE, input.NextToken);
    return { StackSummaries: items, NextToken: token };
  },

  ListExports({ account, input, authorize }: StackCall): object {
    authorize();
    const exports = getActiveStacks(account).flatMap(({ id, exports }) =>
      Object.entries(exports).map(([Name, Value]) => ({ ExportingStackId: id, Name, Value })),
    );
    const { items, token } = paginate(exports, ({ Name }) => Name, PAGE_SIZE, input.NextToken);
    return { Exports: items, NextToken: token };
  },

  ListImports({ account, input: { ExportName }, authorize }: Call<{ ExportName: string }>): object {
    authorize();
    const importers = getActiveStacks(account).filter(({ imports }) => imports.has(ExportName));
    if (importers.length > 0) return { Imports: importers.map(({ name }) => name) };
    throw new AwsError('ValidationError', `Export '${ExportName}' is not imported by any stack.`);
  },

  ListStackResources(call: StackCall): object {
    const resources = [...findStack(call).resources.values()];
    const { items, token } = paginate(resources, (latest) => latest.LogicalResourceId, PAGE_SIZE, call.input.NextToken);
    return { StackResourceSummaries: items.map(summarizeResource), NextToken: token };
  },

  DescribeStackEvents(call: StackCall): object {
    const getDescendingKey = (event: StackEvent): string => String(Number.MAX_SAFE_INTEGER - Number(event.EventId));
    const { items, token } = paginate(findStack(call).events, getDescendingKey, PAGE_SIZE, call.input.NextToken);
    return { StackEvents: items, NextToken: token };
  },

  GetTemplate(call: StackCall): object {
    return { TemplateBody: findStack(call).bodies[call.input.TemplateStage ?? 'Processed'] };
  },
};

type DeleteCall = Call<{
  StackName: string;
  RoleARN?: string;
  ClientRequestToken?: string;
  RetainResources?: string[];
  DeploymentConfig?: { Mode?: string };
}>;

export function createCloudFormationService(getStack: (stackId: string) => Stack): Service {
  function DeleteStack(call: DeleteCall): object {
    const { account, session, input } = call;
    const { id, name, status, parent, roleArn } = findStack(call);
    if (status === 'DELETE_IN_PROGRESS' || status === 'DELETE_COMPLETE') return {};
    // A user may delete any stack. A function may only retry a root stack in DELETE_FAILED that has a service role.
    if (session && (status !== 'DELETE_FAILED' || parent || !roleArn)) {
      account.journal.safetyViolations.push(`DeleteStack on ${name}`);
    }
    if (parent || status.endsWith('_IN_PROGRESS')) {
      throw new AwsError('ValidationError', `Stack [${name}] cannot be deleted while it is nested or in progress`);
    }
    const express = input.DeploymentConfig?.Mode === 'EXPRESS';
    getStack(id)
      .destroy({
        express,
        roleArn: input.RoleARN,
        retainResources: input.RetainResources,
        clientRequestToken: input.ClientRequestToken,
      })
      .catch((error: Error) => account.clock.abort(error));
    return {};
  }
  return { name: 'cloudformation', protocol: AWS_QUERY, actions: { ...CLOUDFORMATION_ACTIONS, DeleteStack } };
}
