// The CloudFormation calls that only the CLI makes.
import {
  DescribeStackEventsCommand,
  DescribeStacksCommand,
  paginateDescribeStackEvents,
  paginateListExports,
  paginateListImports,
  StackStatus,
} from '@aws-sdk/client-cloudformation';
import type { CloudFormationClient } from '@aws-sdk/client-cloudformation';
import { readAllPages, wrapSdkErrors } from '../../core/aws/client.ts';
import { toEventRecord } from '../../core/aws/cloudformation.ts';
import { ApiError } from '../../core/model/api-error.ts';
import type { EventRecord } from '../../core/model/stack-records.ts';

/** A stack keeps all its events, so only this many are read from before its latest update. */
const MAX_EARLIER_EVENTS = 300;

/** The statuses of every stack that has not been deleted. */
export const EXISTING_STATUSES = Object.values(StackStatus).filter((status) => status !== 'DELETE_COMPLETE');

/** The events of the stack's resources, newest first. */
export interface UpdateHistory {
  /** Since the latest update started. */
  readonly latest: readonly EventRecord[];
  readonly earlier: readonly EventRecord[];
}

export interface StackDetailsApi {
  /** The latest event of the stack itself. Returns `undefined` if a page of resource events has followed it. */
  readonly getLatestStackEvent: (stackId: string) => Promise<EventRecord | undefined>;
  readonly getUpdateHistory: (stackId: string) => Promise<UpdateHistory>;
  readonly getExportValue: (exportName: string) => Promise<string | undefined>;
  readonly getOutput: (stackNameOrId: string, outputKey: string) => Promise<string | undefined>;
  /** The names of the stacks that import the export. */
  readonly listImporters: (exportName: string) => Promise<string[]>;
}

export function createStackDetailsApi(client: CloudFormationClient): StackDetailsApi {
  return {
    async getLatestStackEvent(StackName) {
      const command = new DescribeStackEventsCommand({ StackName });
      const { StackEvents = [] } = await wrapSdkErrors('cloudformation:DescribeStackEvents', () =>
        client.send(command),
      );
      const event = StackEvents.find(({ PhysicalResourceId, StackId }) => PhysicalResourceId === StackId);
      return event && toEventRecord(event);
    },

    getUpdateHistory: (StackName) =>
      wrapSdkErrors('cloudformation:DescribeStackEvents', async () => {
        const history = { latest: [] as EventRecord[], earlier: [] as EventRecord[] };
        let events = history.latest;
        for await (const page of paginateDescribeStackEvents({ client }, { StackName })) {
          for (const event of page.StackEvents ?? []) {
            if (event.PhysicalResourceId !== event.StackId) events.push(toEventRecord(event));
            else if (event.ResourceStatus === 'UPDATE_IN_PROGRESS') events = history.earlier;
          }
          if (history.earlier.length >= MAX_EARLIER_EVENTS) break;
        }
        return history;
      }),

    async getExportValue(exportName) {
      const pages = paginateListExports({ client }, {});
      const exports = await readAllPages('cloudformation:ListExports', pages, (page) => page.Exports);
      return exports.find(({ Name }) => Name === exportName)?.Value;
    },

    async getOutput(StackName, outputKey) {
      const command = new DescribeStacksCommand({ StackName });
      const { Stacks = [] } = await wrapSdkErrors('cloudformation:DescribeStacks', () => client.send(command));
      return Stacks[0]?.Outputs?.find(({ OutputKey }) => OutputKey === outputKey)?.OutputValue;
    },

    async listImporters(ExportName) {
      const pages = paginateListImports({ client }, { ExportName });
      return readAllPages('cloudformation:ListImports', pages, (page) => page.Imports).catch((error: unknown) => {
        // CloudFormation returns an error in place of an empty list.
        if (error instanceof ApiError && /not imported|does not exist/i.test(error.message)) return [];
        throw error;
      });
    },
  };
}
