import { paginateDescribeNetworkInterfaces } from '@aws-sdk/client-ec2';
import type { NetworkInterface } from '@aws-sdk/client-ec2';
import { paginateListFunctions } from '@aws-sdk/client-lambda';
import { MINUTE, SECOND } from './connection.ts';
import type { Connection } from './connection.ts';
import { findRelease } from './evidence.ts';
import type { Evidence, EniChange, EniHistory } from './evidence.ts';
import { buildStackName } from './names.ts';

/** `groupName` may end in `*`. */
export async function listEnisByGroupName({ ec2 }: Connection, groupName: string): Promise<NetworkInterface[]> {
  const found: NetworkInterface[] = [];
  const Filters = [{ Name: 'group-name', Values: [groupName] }];
  for await (const page of paginateDescribeNetworkInterfaces({ client: ec2 }, { Filters })) {
    found.push(...(page.NetworkInterfaces ?? []));
  }
  return found;
}

/** Records the state changes of every ENI that uses one of the run's security groups. */
export class EniMonitor {
  private readonly byId = new Map<string, EniHistory>();
  private readonly aws: Connection;
  private readonly runId: string;
  private readonly evidence: Evidence;
  private readonly log: (line: string) => void;

  constructor(aws: Connection, runId: string, evidence: Evidence, log: (line: string) => void) {
    this.aws = aws;
    this.runId = runId;
    this.evidence = evidence;
    this.log = log;
  }

  /** Short while a change is likely, because the janitor deletes an ENI within seconds of its release. */
  get pollIntervalMs(): number {
    const latest = this.evidence.enis.flatMap(({ changes }) => changes.at(-1) ?? []);
    const mayChange = latest.some(({ at, state }) => state === 'attached' || this.aws.now() - at < 3 * MINUTE);
    return (mayChange || latest.length === 0 ? 5 : 30) * SECOND;
  }

  async read(): Promise<void> {
    const prefix = buildStackName(this.runId, '');
    const present = new Map(
      (await listEnisByGroupName(this.aws, `${prefix}*`)).map((eni) => [String(eni.NetworkInterfaceId), eni]),
    );
    const at = this.aws.now();
    for (const [id, history] of this.byId) if (!present.has(id)) this.recordChange(history, { at, state: 'deleted' });
    for (const [id, { Groups: [group] = [], Status, InterfaceType, Description: description }] of present) {
      const history = this.byId.get(id) ?? this.createHistory(id, String(group?.GroupName).slice(prefix.length));
      this.recordChange(history, { at, description, state: Status === 'available' ? 'detached' : 'attached' });
      const releasedAt = Status === 'available' ? findRelease(history)?.after.at : undefined;
      if (releasedAt !== undefined) {
        if (InterfaceType === 'lambda') history.lambdaTypeAfterReleaseMs = at - releasedAt;
        else history.hasTypeChanged = true;
      }
      const [first, second] = history.changes;
      const isLongDetached = !second && first?.state === 'detached' && at - first.at >= 2 * MINUTE;
      if (isLongDetached) history.wasConsumerListed ??= await this.isUsed(String(group?.GroupId));
    }
    this.evidence.watchedUntil = at;
  }

  private createHistory(id: string, stack: string): EniHistory {
    const history = { stack, absentAt: this.evidence.watchedUntil, changes: [] };
    this.byId.set(id, history);
    this.evidence.enis.push(history);
    return history;
  }

  private recordChange({ stack, changes }: EniHistory, change: EniChange): void {
    // DescribeNetworkInterfaces is eventually consistent, so an ENI that reappears was not deleted.
    if (change.state !== 'deleted' && changes.at(-1)?.state === 'deleted') changes.pop();
    if (changes.at(-1)?.state === change.state) return;
    changes.push(change);
    this.log(`${stack}: its ENI is ${change.state}`);
  }

  private async isUsed(groupId: string): Promise<boolean> {
    for await (const { Functions = [] } of paginateListFunctions(
      { client: this.aws.lambda },
      { FunctionVersion: 'ALL' },
    )) {
      if (Functions.some(({ VpcConfig }) => VpcConfig?.SecurityGroupIds?.includes(groupId))) return true;
    }
    return false;
  }
}
