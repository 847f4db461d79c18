// Extra API calls that collect evidence during a case.
import { DescribeNetworkInterfacesCommand } from '@aws-sdk/client-ec2';
import { paginateFilterLogEvents } from '@aws-sdk/client-cloudwatch-logs';
import { isCustomType } from '../../core/contract.ts';
import { MINUTE } from './connection.ts';
import { buildRunName, SAFETY_NET_STACK, parseShortName } from './names.ts';
import { waitUntil } from './stack.ts';
import type { Run, RunStack } from './stack.ts';
import type { HandlerSummary } from './evidence.ts';

const CLEANUP_STATUS = 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS';

/** EC2 may recognize `IncludeManagedResources`, so the request sends an invented parameter instead. */
export async function probeUnknownParameter({ aws, id }: Run): Promise<string | undefined> {
  const command = new DescribeNetworkInterfacesCommand({
    Filters: [{ Name: 'group-name', Values: [buildRunName(id)] }],
    IncludeManagedResources: true,
  });
  command.middlewareStack.add(
    (next) => (args) => {
      const request = args.request as { body: string };
      request.body = request.body.replace('IncludeManagedResources', 'IncludeMadeUpResources');
      return next(args);
    },
    { step: 'build', priority: 'high' },
  );
  return aws.ec2.send(command).then(
    () => 'none',
    // Any other error, such as UnauthorizedOperation, is no evidence about the parameter.
    ({ name, message }: Error) => (/Parameter|IncludeMadeUpResources/i.test(name + message) ? name : undefined),
  );
}

/** Reads the stack when a handler would: during the update cleanup, once a custom resource is being deleted. */
export async function observeCleanup(run: Run, stack: RunStack, groupId: string): Promise<void> {
  const { cloudFormation } = run.aws;
  const StackName = stack.id;
  async function readProgress(): Promise<{ status?: string; eventTypes: string[] }> {
    const events = await stack.listEvents();
    const deleted = events.filter(({ type, status }) => isCustomType(type) && status.startsWith('DELETE'));
    const status = events.findLast(({ physicalId }) => physicalId === StackName)?.status;
    return { status, eventTypes: deleted.map(({ type }) => type) };
  }
  await waitUntil(run, 30 * MINUTE, async () => {
    const { status, eventTypes } = await readProgress();
    return eventTypes.length > 0 || /^UPDATE_.*(COMPLETE|FAILED)$/.test(status ?? '');
  });

  const { StackResourceSummaries: listed = [] } = await cloudFormation.listStackResources({ StackName });
  const { TemplateBody = '' } = await cloudFormation.getTemplate({ StackName, TemplateStage: 'Processed' });
  const { status, eventTypes } = await readProgress();
  if (status !== CLEANUP_STATUS) return;
  const listedTypes = listed
    .filter(
      ({ ResourceType = '', ResourceStatus }) => isCustomType(ResourceType) && ResourceStatus?.startsWith('DELETE'),
    )
    .map(({ ResourceType = '' }) => ResourceType);
  run.evidence.cleanup = {
    showsRemovedGroup:
      listed.some(({ PhysicalResourceId }) => PhysicalResourceId === groupId) ||
      (await stack.listEvents()).some(
        (event) => event.physicalId === groupId && event.logicalId === 'Group' && event.status.startsWith('DELETE'),
      ),
    showsNewTemplate: TemplateBody.includes('AWS::EC2::Subnet') && !TemplateBody.includes('AWS::EC2::SecurityGroup'),
    listedTypes: [...new Set(listedTypes)],
    eventTypes: [...new Set(eventTypes)],
  };
}

// The handlers' logs distinguish an ENI that the janitor deleted from one that Lambda deleted.

/** Returns `{}` for a line that is not JSON, such as Lambda's START and REPORT lines. */
function parseLine(line = ''): Partial<HandlerSummary> & { event?: string } {
  try {
    return JSON.parse(line.slice(line.indexOf('{'))) as object;
  } catch {
    return {};
  }
}

/** Reads the handlers' `summary` log lines into `evidence.summaries`. */
export async function readSummaries({ aws: { logs }, id: runId, evidence }: Run): Promise<void> {
  const summaries: HandlerSummary[] = [];
  const input = { logGroupName: buildRunName(runId), filterPattern: '"summary"' };
  for await (const { events = [] } of paginateFilterLogEvents({ client: logs, stopOnSameToken: true }, input)) {
    for (const { message } of events) {
      const { event, stack, resource = '', status = '', rule = '', removed = 0, cause } = parseLine(message);
      if (event !== 'summary') continue;
      // The safety net's summary has no `stack` field.
      summaries.push({
        stack: stack ? parseShortName(runId, stack) : SAFETY_NET_STACK,
        resource,
        status,
        rule,
        removed,
        cause,
      });
    }
  }
  evidence.summaries = summaries;
}

/** Polls the log, which is delivered with a delay. Returns whether `isLogged` became true within `timeoutMs`. */
export const waitUntilLogged = (run: Run, timeoutMs: number, isLogged: () => boolean): Promise<boolean> =>
  waitUntil(run, timeoutMs, () => readSummaries(run).then(isLogged));
