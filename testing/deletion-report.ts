import type { Account } from './account/account.ts';
import { SECOND } from './account/clock.ts';
import type { StackEvent } from './account/stack-record.ts';
import type { DeletionFailure, DeletionResult, TimelineEntry } from './deletion-result.ts';

/** An update cleanup tries each resource three times, so only the last attempt counts. */
function collectFailures(events: StackEvent[]): DeletionFailure[] {
  const eventsByResource = Map.groupBy(events, (event) =>
    [event.StackId, event.LogicalResourceId, event.PhysicalResourceId].join(),
  );
  const latest = new Set(eventsByResource.values().map((resourceEvents) => resourceEvents.at(-1)));
  return events
    .filter((event) => event.ResourceStatus === 'DELETE_FAILED' && event.PhysicalResourceId !== event.StackId)
    .filter((event) => latest.has(event))
    .map((event) => ({
      stackName: event.StackName,
      logicalId: event.LogicalResourceId,
      reason: event.ResourceStatusReason ?? '',
    }));
}

function collectAccountState(accounts: Account[]): Pick<DeletionResult, 'orphanedInterfaces' | 'notModelled'> {
  const enis = accounts.flatMap(({ network }) => [...network.enis.values()]);
  return {
    orphanedInterfaces: enis.filter((eni) => !eni.live).map((eni) => eni.NetworkInterfaceId),
    notModelled: [...new Set(accounts.flatMap(({ journal }) => [...journal.unsupportedTypes]))].sort(),
  };
}

/** Call this when a deletion starts. It returns a function that builds the result from everything recorded since. */
export function startReport(account: Account): (status: string) => DeletionResult {
  const { clock, journal } = account;
  const startedAt = clock.now;
  const before = { events: journal.events.length, logs: journal.logs.length, deletions: journal.deletions.length };
  const toElapsedSeconds = (time: number): number => Math.round((time - startedAt) / SECOND);

  return (status) => {
    const events = journal.events.slice(before.events);
    const entries = [
      ...events.map(({ Timestamp, StackName, ResourceStatus, LogicalResourceId, ResourceStatusReason = '' }) => ({
        at: Timestamp.getTime(),
        source: StackName,
        message: `${ResourceStatus} ${LogicalResourceId} ${ResourceStatusReason}`.trimEnd(),
      })),
      ...journal.deletions
        .slice(before.deletions)
        .map(({ at, id }) => ({ at, source: 'ec2', message: `deleted ${id}` })),
      ...journal.logs.slice(before.logs).map(({ at, line }) => ({ at, source: 'handler', message: line })),
    ];
    const timeline = entries
      .sort((left, right) => left.at - right.at)
      .map(({ at, ...entry }): TimelineEntry => ({ seconds: toElapsedSeconds(at), ...entry }));
    return {
      status,
      simulatedSeconds: toElapsedSeconds(events.at(-1)?.Timestamp.getTime() ?? startedAt),
      failures: collectFailures(events),
      timeline,
      ...collectAccountState([account]),
    };
  };
}

/** Merges the results of sequential steps, which may be in any of `accounts`. */
export function mergeResults(accounts: Account[], steps: { region: string; result: DeletionResult }[]): DeletionResult {
  const isOneRegion = new Set(accounts.map(({ names }) => names.region)).size === 1;
  const failures = steps.flatMap(({ region, result }) =>
    result.failures.map((failure) => (isOneRegion ? failure : { ...failure, region })),
  );
  let simulatedSeconds = 0;
  const timeline = steps.flatMap(({ result }) => {
    const start = simulatedSeconds;
    simulatedSeconds += result.simulatedSeconds;
    return result.timeline.map((entry) => ({ ...entry, seconds: start + entry.seconds }));
  });
  return {
    status: steps.at(-1)?.result.status ?? '',
    simulatedSeconds,
    failures,
    timeline,
    ...collectAccountState(accounts),
  };
}
