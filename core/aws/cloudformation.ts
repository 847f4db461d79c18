// The CloudFormation calls that the handlers and the CLI share.
import {
  CloudFormationClient,
  DescribeStacksCommand,
  GetTemplateCommand,
  paginateDescribeStackEvents,
  paginateListStackResources,
  DeleteStackCommand,
  paginateListStacks,
} from '@aws-sdk/client-cloudformation';
import type { Stack, StackEvent, StackResourceSummary, StackStatus } from '@aws-sdk/client-cloudformation';
import { ApiError } from '../model/api-error.ts';
import type { StackApi, StackControl } from '../model/ports.ts';
import type { EventRecord, ResourceRecord, StackRecord } from '../model/stack-records.ts';
import type { Clock } from '../util/time.ts';
import { buildClientConfig, readAllPages, wrapSdkErrors } from './client.ts';
import type { Connection } from './client.ts';
import { RateLimiter } from '../util/async.ts';

const toResourceRecord = (item: StackResourceSummary | StackEvent, at: Date | undefined): ResourceRecord => ({
  logicalId: item.LogicalResourceId ?? '',
  physicalId: item.PhysicalResourceId ?? '',
  type: item.ResourceType ?? '',
  status: item.ResourceStatus ?? '',
  reason: item.ResourceStatusReason,
  at: at?.getTime() ?? 0,
});

export const toEventRecord = (event: StackEvent): EventRecord => ({
  ...toResourceRecord(event, event.Timestamp),
  eventId: event.EventId,
  requestToken: event.ClientRequestToken,
});

/** A summary from ListStacks has no parameters, exports, service role or termination protection. */
export const toStackRecord = (stack: Stack): StackRecord => ({
  id: stack.StackId ?? '',
  name: stack.StackName ?? '',
  status: stack.StackStatus ?? '',
  reason: stack.StackStatusReason,
  parentId: stack.ParentId,
  rootId: stack.RootId,
  deletedAt: stack.DeletionTime?.getTime(),
  createdAt: stack.CreationTime?.getTime(),
  updatedAt: stack.LastUpdatedTime?.getTime(),
  roleArn: stack.RoleARN,
  isProtected: stack.EnableTerminationProtection ?? false,
  exportNames: stack.Outputs?.flatMap(({ ExportName }) => ExportName ?? []) ?? [],
  parameters: new Map(
    stack.Parameters?.map(({ ParameterKey = '', ParameterValue = '', ResolvedValue }) => [
      ParameterKey,
      ResolvedValue ?? ParameterValue,
    ]),
  ),
});

/** CloudFormation's limit on most actions. `StackRetrier` limits DeleteStack further. */
const CALLS_PER_SECOND = 10;
const LIST_IMPORTS_CALLS_PER_SECOND = 2;
/** The rest is left to the account's other callers. */
const RATE_SHARE = 0.8;

/** The rate limits belong to the client, so create one for each Region and share it. */
export function createCloudFormationClient(connection: Connection, clock: Clock): CloudFormationClient {
  // Many guards of a stack can start at once, so throttling is expected.
  const client = new CloudFormationClient(buildClientConfig(connection, 5));
  const limiters = new Map<string, RateLimiter>();
  client.middlewareStack.add((next, { commandName = '' }) => async (call) => {
    const rate = commandName.startsWith('ListImports') ? LIST_IMPORTS_CALLS_PER_SECOND : CALLS_PER_SECOND;
    await limiters.getOrInsertComputed(commandName, () => new RateLimiter(clock, rate, RATE_SHARE * rate)).acquire();
    return next(call);
  });
  return client;
}

export function createCloudFormationApi(client: CloudFormationClient): StackApi {
  /** Returns the events after the latest one of the stack itself whose status matches `start`. */
  const listEventsSince = (StackName: string, start: RegExp): Promise<EventRecord[]> =>
    wrapSdkErrors('cloudformation:DescribeStackEvents', async () => {
      const events: EventRecord[] = [];
      for await (const page of paginateDescribeStackEvents({ client }, { StackName })) {
        for (const event of page.StackEvents ?? []) {
          if (event.PhysicalResourceId === event.StackId && start.test(event.ResourceStatus ?? '')) return events;
          events.push(toEventRecord(event));
        }
      }
      return events;
    });

  return {
    async describeStack(StackName) {
      const action = 'cloudformation:DescribeStacks';
      const [stack] =
        (await wrapSdkErrors(action, () => client.send(new DescribeStacksCommand({ StackName })))).Stacks ?? [];
      if (!stack) throw new ApiError('rejected', action, 'ValidationError', 'the stack does not exist');
      return toStackRecord(stack);
    },
    listResources: (StackName) =>
      readAllPages('cloudformation:ListStackResources', paginateListStackResources({ client }, { StackName }), (page) =>
        page.StackResourceSummaries?.map((summary) => toResourceRecord(summary, summary.LastUpdatedTimestamp)),
      ),
    async getTemplate(StackName) {
      const command = new GetTemplateCommand({ StackName, TemplateStage: 'Processed' });
      return (await wrapSdkErrors('cloudformation:GetTemplate', () => client.send(command))).TemplateBody ?? '';
    },
    listUpdateEvents: (stackId) => listEventsSince(stackId, /^UPDATE_IN_PROGRESS$/),
    listDeletionEvents: (stackId) => listEventsSince(stackId, /^(CREATE|UPDATE|IMPORT)_/),
  };
}

export function createStackControlApi(client: CloudFormationClient): StackControl {
  return {
    listStacks(statuses) {
      const pages = paginateListStacks({ client }, { StackStatusFilter: statuses as StackStatus[] });
      return readAllPages('cloudformation:ListStacks', pages, (page) => page.StackSummaries?.map(toStackRecord));
    },
    async deleteStack(StackName, { requestToken, roleArn }) {
      await wrapSdkErrors('cloudformation:DeleteStack', () =>
        client.send(new DeleteStackCommand({ StackName, RoleARN: roleArn, ClientRequestToken: requestToken })),
      );
    },
  };
}
