// Deletes the resources of acceptance runs. It finds them through CloudFormation, so it also works after a run was
// killed.
import { paginateDescribeStacks } from '@aws-sdk/client-cloudformation';
import { paginateListObjectsV2 } from '@aws-sdk/client-s3';
import { MINUTE, SECOND } from './connection.ts';
import type { Connection } from './connection.ts';
import { listEnisByGroupName } from './eni-monitor.ts';
import { PROVIDER_STACK, RUN_TAG, buildRunName, SHARED_STACK, buildStackName } from './names.ts';

const MAX_DELETE_ATTEMPTS = 3;
const SWEEP_INTERVAL_MS = 5 * MINUTE;
const DELETION_TIMEOUT_MS = 90 * MINUTE;

interface CleanupContext {
  readonly aws: Connection;
  readonly accountId: string;
  readonly log: (line: string) => void;
}

interface TaggedStack {
  readonly id: string;
  readonly name: string;
  readonly runId: string;
}

/** Lists the root stacks that have both `RUN_TAG` and the name prefix of the run in that tag. */
async function listRunStacks({ cloudFormation }: Connection): Promise<TaggedStack[]> {
  const runStacks: TaggedStack[] = [];
  for await (const { Stacks = [] } of paginateDescribeStacks({ client: cloudFormation }, {})) {
    for (const { StackId: id = '', StackName: name = '', Tags, ParentId } of Stacks) {
      const runId = Tags?.find(({ Key }) => Key === RUN_TAG)?.Value;
      if (runId && !ParentId && name.startsWith(buildStackName(runId, ''))) runStacks.push({ id, name, runId });
    }
  }
  return runStacks;
}

const hasDetachedEni = async (aws: Connection, groupName: string): Promise<boolean> =>
  (await listEnisByGroupName(aws, groupName)).some(({ Status }) => Status === 'available');

async function deleteStack({ aws, log }: CleanupContext, { id, name }: TaggedStack): Promise<void> {
  let attempts = 0;
  let sweepAt = aws.now();
  for (const deadline = aws.now() + DELETION_TIMEOUT_MS; aws.now() < deadline; await aws.sleep(30 * SECOND)) {
    const { Stacks: [{ StackStatus: status = '', StackStatusReason: reason } = {}] = [] } =
      await aws.cloudFormation.describeStacks({ StackName: id });
    if (status === 'DELETE_COMPLETE') return;
    if (aws.now() >= sweepAt && /^(DELETE|ROLLBACK)_/.test(status) && (await hasDetachedEni(aws, name))) {
      sweepAt = aws.now() + SWEEP_INTERVAL_MS;
      const { code } = await aws.runCli('sweep', '--stack', id, '--yes');
      log(`cleanup: sweep on ${name} exited with ${code}`);
    }
    if (status.endsWith('_IN_PROGRESS')) continue;
    if (attempts === MAX_DELETE_ATTEMPTS) throw new Error(`${status}: ${reason}`);
    attempts += 1;
    log(`cleanup: deleting ${name}`);
    await aws.cloudFormation.deleteStack({ StackName: id });
  }
  throw new Error(`it still existed after ${DELETION_TIMEOUT_MS / MINUTE} minutes`);
}

async function emptyBucket({ aws: { s3 }, accountId }: CleanupContext, Bucket: string): Promise<void> {
  const bucket = { Bucket, ExpectedBucketOwner: accountId };
  for await (const { Contents = [] } of paginateListObjectsV2({ client: s3 }, bucket)) {
    for (const { Key } of Contents) await s3.deleteObject({ ...bucket, Key });
  }
}

/** An update cleanup may abandon a security group, which no stack would delete and which would block the shared VPC. */
async function deleteAbandonedSecurityGroups({ aws, log }: CleanupContext, { id, runId }: TaggedStack): Promise<void> {
  const { StackResourceSummaries = [] } = await aws.cloudFormation.listStackResources({ StackName: id });
  const vpcId = StackResourceSummaries.find(({ ResourceType }) => ResourceType === 'AWS::EC2::VPC')?.PhysicalResourceId;
  if (!vpcId) return;
  const { SecurityGroups = [] } = await aws.ec2.describeSecurityGroups({
    Filters: [{ Name: 'vpc-id', Values: [vpcId] }],
  });
  for (const { GroupId, GroupName = '' } of SecurityGroups) {
    if (!GroupName.startsWith(buildStackName(runId, ''))) continue;
    log(`cleanup: deleting the abandoned security group ${GroupName}`);
    await aws.ec2.deleteSecurityGroup({ GroupId }).catch((error: Error) => {
      // DescribeSecurityGroups is eventually consistent, so the security group may already be deleted.
      if (error.name !== 'InvalidGroup.NotFound') throw error;
    });
  }
}

async function deleteSharedStack(context: CleanupContext, stack: TaggedStack): Promise<void> {
  await emptyBucket(context, buildRunName(stack.runId)).catch((error: Error) => {
    if (error.name !== 'NoSuchBucket') throw error;
  });
  await deleteAbandonedSecurityGroups(context, stack);
  await deleteStack(context, stack);
}

/** Stacks are deleted in ascending rank: the cases, then the provider, then the shared stack. */
const getDeletionRank = ({ name, runId }: TaggedStack): number =>
  [PROVIDER_STACK, SHARED_STACK].findIndex((last) => name === buildStackName(runId, last)) + 1;

async function cleanRun(context: CleanupContext, stacks: TaggedStack[]): Promise<string[]> {
  for (const [rank, remove] of [deleteStack, deleteStack, deleteSharedStack].entries()) {
    const attempt = (stack: TaggedStack): Promise<string[]> =>
      remove(context, stack).then(
        () => [],
        (error: Error) => [`${stack.name} (${error.message})`],
      );
    const remaining = (
      await Promise.all(stacks.filter((stack) => getDeletionRank(stack) === rank).map(attempt))
    ).flat();
    const needed = stacks
      .filter((stack) => getDeletionRank(stack) > rank)
      .map(({ name }) => `${name} (the other stacks depend on it)`);
    if (remaining.length > 0) return [...remaining, ...needed];
  }
  return [];
}

/** Cleans up the run `onlyRunId`, or all runs. Returns each remaining stack with the reason. */
export async function cleanUp(context: CleanupContext, onlyRunId?: string): Promise<string[]> {
  const stacks = await listRunStacks(context.aws);
  const runIds = [...new Set(stacks.map(({ runId }) => runId))].filter((runId) => runId === (onlyRunId ?? runId));
  const remaining = runIds.map((runId) =>
    cleanRun(
      context,
      stacks.filter((stack) => stack.runId === runId),
    ),
  );
  return (await Promise.all(remaining)).flat();
}
