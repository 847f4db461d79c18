// The acceptance test cases. A case throws if the janitor violates one of its guarantees.
import { JANITOR_TYPE, SAFETY_NET_MINUTES } from '../../core/contract.ts';
import { MINUTE } from './connection.ts';
import { wasSafetyNetDenied } from './evidence.ts';
import type { DryRunResult } from './evidence.ts';
import { listEnisByGroupName } from './eni-monitor.ts';
import { SAFETY_NET_STACK, PROVIDER_STACK, buildRunName, buildStackName } from './names.ts';
import { probeUnknownParameter, observeCleanup, waitUntilLogged } from './probes.ts';
import { RunStack, waitUntil, upload } from './stack.ts';
import type { Run } from './stack.ts';
import {
  createCaseStackBuilder,
  buildNeighborStack,
  buildProviderStack,
  packageTemplate,
  readShippedFile,
} from './templates.ts';

export interface Case {
  readonly name: string;
  readonly title: string;
  /** If true, the case passes only when a handler logs that it removed a resource. */
  readonly needsJanitor: boolean;
  readonly execute: (run: Run, stack: RunStack) => Promise<void>;
}

/** The fields of `doctor --json` that the run reads. */
interface DoctorOutput {
  readonly janitors?: { calls: { action: string; verdict: string }[] }[];
  readonly findings?: { reason: string }[];
  readonly unchecked?: { reason: string }[];
  readonly error?: string;
}

const DELETE_ENI_ACTION = 'ec2:DeleteNetworkInterface';
const MUTATING_ACTIONS = [DELETE_ENI_ACTION, 'ec2:DetachNetworkInterface'];
/** IAM is eventually consistent, so a policy change is not effective at once. */
const IAM_PROPAGATION_DELAY_MS = MINUTE;
const SAFETY_NET_TIMEOUT_MS = (2 * SAFETY_NET_MINUTES + 2) * MINUTE;

function expectStatus(status: string, expected: string): void {
  if (status !== expected) throw new Error(`Expected the stack status ${expected}, but it was ${status}.`);
}

async function deleteWithJanitor(run: Run, stack: RunStack): Promise<void> {
  await stack.createOrThrow(createCaseStackBuilder({ janitor: 'construct' }));
  run.evidence.unknownParameterError = await probeUnknownParameter(run);
  expectStatus(await stack.delete(), 'DELETE_COMPLETE');
}

/** The control case. Any final status passes, because it measures what AWS does without the janitor. */
async function deleteWithoutJanitor(_run: Run, stack: RunStack): Promise<void> {
  await stack.createOrThrow(createCaseStackBuilder({ subnetOctet: 1 }));
  await stack.delete();
}

async function deleteInExpressMode(_run: Run, stack: RunStack): Promise<void> {
  await stack.createOrThrow(createCaseStackBuilder({ subnetOctet: 2, janitor: 'construct' }));
  expectStatus(await stack.delete({ express: true }), 'DELETE_COMPLETE');
}

async function removeFunction(run: Run, stack: RunStack): Promise<void> {
  const shape = { subnetOctet: 3, janitor: 'construct' } as const;
  await stack.createOrThrow(createCaseStackBuilder(shape));
  const { GroupId } = stack.outputs;
  expectStatus(
    await stack.update(createCaseStackBuilder({ ...shape, hasNoFunction: true }), () =>
      observeCleanup(run, stack, String(GroupId)),
    ),
    'UPDATE_COMPLETE',
  );
  const failure = (await stack.listEvents()).find(({ status }) => status === 'DELETE_FAILED');
  if (failure) throw new Error(`The update cleanup failed to delete ${failure.logicalId}: ${failure.reason}`);
  expectStatus(await stack.delete(), 'DELETE_COMPLETE');
}

async function failCreate(_run: Run, stack: RunStack): Promise<void> {
  expectStatus(
    await stack.create(createCaseStackBuilder({ subnetOctet: 4, janitor: 'construct', failsToCreate: true })),
    'ROLLBACK_COMPLETE',
  );
  const failure = (await stack.listEvents()).find(({ status }) => status === 'CREATE_FAILED');
  if (failure?.logicalId !== 'NeverSignalled')
    throw new Error(`The create failed before the wait condition, at ${failure?.logicalId}: ${failure?.reason}`);
  expectStatus(await stack.delete(), 'DELETE_COMPLETE');
}

async function blockAndRetry(run: Run, stack: RunStack): Promise<void> {
  await stack.createOrThrow(createCaseStackBuilder({ subnetOctet: 5, janitor: 'construct' }));
  const neighbor = new RunStack(run, 'neighbor', stack.outputs);
  await neighbor.createOrThrow(buildNeighborStack);
  const { StackResourceSummaries = [] } = await run.aws.cloudFormation.listStackResources({ StackName: neighbor.id });
  const blocker = String(
    StackResourceSummaries.find(({ LogicalResourceId }) => LogicalResourceId === 'Worker')?.PhysicalResourceId,
  );

  expectStatus(await stack.delete(), 'DELETE_FAILED');
  const { reason } =
    (await stack.listEvents()).find(({ type, status }) => type === JANITOR_TYPE && status === 'DELETE_FAILED') ?? {};
  const failed = await stack.describe();
  async function readRetry(): Promise<void> {
    const retrying = await stack.describe();
    if (failed?.StackStatus !== 'DELETE_FAILED' || retrying?.StackStatus !== 'DELETE_IN_PROGRESS') return;
    run.evidence.deletionTimes = [failed, retrying].map(({ DeletionTime }) => DeletionTime?.getTime());
  }

  // The neighbor's deletion may wait for the ENI, which only the retry deletes, so the two run concurrently.
  async function retryOnceReleased(): Promise<string> {
    const isReleased = async (): Promise<boolean> =>
      (await listEnisByGroupName(run.aws, buildStackName(run.id, stack.name))).every(
        ({ Status }) => Status === 'available',
      );
    if (!(await waitUntil(run, 45 * MINUTE, isReleased)))
      throw new Error("Lambda did not release the neighbor's ENI in 45 minutes.");
    return stack.delete({ onInProgress: readRetry });
  }
  for (const result of await Promise.allSettled([retryOnceReleased(), neighbor.delete()])) {
    if (result.status === 'rejected') throw result.reason;
    expectStatus(result.value, 'DELETE_COMPLETE');
  }
  if (!reason?.includes(blocker))
    throw new Error(`The janitor did not name the blocking function. Its reason was: ${reason ?? 'nothing'}`);
}

async function deleteWithNestedTemplate(run: Run, stack: RunStack): Promise<void> {
  await upload(run, packageTemplate('eni-janitor.yaml', buildRunName(run.id)));
  await stack.createOrThrow(createCaseStackBuilder({ subnetOctet: 6, janitor: 'nested' }));
  expectStatus(await stack.delete(), 'DELETE_COMPLETE');
}

async function deleteWithSharedProvider(run: Run, stack: RunStack): Promise<void> {
  await upload(run, packageTemplate('provider.yaml', buildRunName(run.id)));
  const provider = new RunStack(run, PROVIDER_STACK);
  await provider.createOrThrow(buildProviderStack);
  await stack.createOrThrow(
    createCaseStackBuilder({ subnetOctet: 7, janitor: 'construct', serviceToken: provider.outputs.ServiceToken }),
  );
  expectStatus(await stack.delete(), 'DELETE_COMPLETE');
}

async function runDoctor(run: Run, stack: RunStack, expected: DryRunResult['expected']): Promise<string | undefined> {
  await run.aws.sleep(IAM_PROPAGATION_DELAY_MS);
  const { code, output } = await run.aws.runCli('doctor', '--stack', String(stack.id), '--json');
  const { janitors = [], findings = [], unchecked = [], error } = JSON.parse(output) as DoctorOutput;
  const tried = janitors.flatMap(({ calls }) => calls).filter(({ action }) => MUTATING_ACTIONS.includes(action));
  run.evidence.dryRuns.push(...tried.map(({ action, verdict }) => ({ action, expected, verdict })));

  const verdict = tried.find(({ action }) => action === DELETE_ENI_ACTION)?.verdict ?? 'not tried';
  if (verdict === expected && code === (expected === 'allowed' ? 0 : 3)) return undefined;
  const reasons = [...findings, ...unchecked].map(({ reason }) => reason).join(' ');
  return `With ${DELETE_ENI_ACTION} ${expected}, doctor exited with ${code} and reported ${verdict}. ${error ?? reasons}`;
}

async function diagnoseAndDelete(run: Run, stack: RunStack): Promise<void> {
  const shape = { subnetOctet: 8, janitor: 'construct' } as const;
  await stack.createOrThrow(createCaseStackBuilder(shape));
  const allowedProblem = await runDoctor(run, stack, 'allowed');
  expectStatus(await stack.update(createCaseStackBuilder({ ...shape, denied: MUTATING_ACTIONS })), 'UPDATE_COMPLETE');
  const deniedProblem = await runDoctor(run, stack, 'denied');
  expectStatus(await stack.delete(), 'DELETE_COMPLETE');
  if (allowedProblem ?? deniedProblem) throw new Error(allowedProblem ?? deniedProblem);
}

/**
 * The safety net covers every stack in the Region, so it is deployed as a dry run, with a permissions boundary that
 * allows only logging.
 */
async function deploySafetyNet(run: Run, stack: RunStack): Promise<void> {
  const key = 'safety-net.yaml';
  await upload(run, { [key]: readShippedFile(key) });
  const parameters = {
    DryRun: 'true',
    PermissionsBoundaryArn: stack.parameterValues.OnlyLogsArn,
    LogGroupName: buildRunName(run.id),
  };
  await stack.createOrThrow({ key, parameters });
  const hasRun = await waitUntilLogged(run, SAFETY_NET_TIMEOUT_MS, () => wasSafetyNetDenied(run.evidence));
  expectStatus(await stack.delete(), 'DELETE_COMPLETE');
  if (!hasRun) throw new Error('The safety net never logged that its permissions boundary denied ListStacks.');
}

const createJanitorCase = (name: string, title: string, execute: Case['execute']): Case => ({
  name,
  title,
  execute,
  needsJanitor: true,
});

/** A `name` has no hyphen, because `parseShortName` reads it back from a stack name. */
export const CASES: Case[] = [
  createJanitorCase('janitor', 'a standard deletion with the janitor, in a dedicated VPC', deleteWithJanitor),
  {
    name: 'control',
    title: 'a standard deletion without the janitor',
    execute: deleteWithoutJanitor,
    needsJanitor: false,
  },
  createJanitorCase('express', 'a deletion in Express mode', deleteInExpressMode),
  createJanitorCase('update', 'an update that removes the function and its security group', removeFunction),
  createJanitorCase('rollback', 'a create that fails', failCreate),
  createJanitorCase('blocked', "a deletion that a second stack's live function blocks, and its retry", blockAndRetry),
  createJanitorCase('nested', 'a deletion with the nested template', deleteWithNestedTemplate),
  createJanitorCase('provider', 'a deletion with a shared provider', deleteWithSharedProvider),
  createJanitorCase(
    'doctor',
    'doctor on a healthy stack, and again after its handler is denied deletion',
    diagnoseAndDelete,
  ),
  {
    name: SAFETY_NET_STACK,
    title: 'the safety net, which may only write its log',
    execute: deploySafetyNet,
    needsJanitor: false,
  },
];
