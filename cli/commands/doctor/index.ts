// `eni-janitor doctor`: checks that a stack's janitors and safety nets can work. It modifies no resource.
import pMap from 'p-map';
import { ApiError } from '../../../core/model/api-error.ts';
import { StackTree } from '../../../core/stack/stack-tree.ts';
import { authenticate } from '../../aws/authentication.ts';
import type { AuthenticationOptions } from '../../aws/authentication.ts';
import { formatAwsError } from '../../aws/error-messages.ts';
import { createEventBridgeApi } from '../../aws/eventbridge.ts';
import type { EventBridgeApi } from '../../aws/eventbridge.ts';
import { openSession } from '../../aws/session.ts';
import type { Session } from '../../aws/session.ts';
import type { Output } from '../../output.ts';
import { readTarget } from '../../target/options.ts';
import { createValueResolver } from '../../aws/value-resolver.ts';
import { reportNoJanitor } from './diagnostics.ts';
import { checkJanitor } from './handler-checker.ts';
import {
  findJanitors,
  findRetainedJanitors,
  findUncoveredConsumers,
  formatResourceName,
  parseStackName,
} from './janitors.ts';
import { buildOutput } from './report.ts';
import type { Diagnosis } from './report.ts';
import { checkSafetyNet, findSafetyNets } from './safety-net.ts';

export interface DoctorOptions extends AuthenticationOptions {
  readonly stack: string[];
}

/** A new account's Lambda concurrency quota can be as low as 10. */
const HANDLER_CONCURRENCY = 3;

/** Janitors that share a handler report the same problems. */
const removeDuplicates = <Item extends { readonly reason: string }>(items: readonly Item[]): Item[] => [
  ...new Map(items.map((item) => [item.reason, item])).values(),
];

/** A nested stack's janitor can be in any ancestor, so the check starts at the root stack. */
async function findRootStackId(stackName: string, { stacks, env }: Session): Promise<string> {
  const stack = await stacks.describeStack(stackName).catch((error: unknown) => {
    if (error instanceof ApiError && error.code === 'ValidationError') return undefined;
    throw error;
  });
  if (stack && stack.status !== 'DELETE_COMPLETE') return stack.rootId ?? stack.id;
  throw new Error(
    `There is no stack ${stackName} in account ${env.accountId}, Region ${env.region}: check --region and --profile.`,
  );
}

async function diagnoseStack(nameOrId: string, session: Session, eventBridge: EventBridgeApi): Promise<Diagnosis> {
  const stackId = await findRootStackId(nameOrId, session);
  const stackName = parseStackName(stackId);
  const tree = new StackTree(session.stacks, stackId);
  const allResources = await tree.listResources();
  // A resource has no definition if an update removed it, or if it is in a retained nested stack.
  const resources = allResources.filter(({ definition, status }) => definition && status !== 'DELETE_COMPLETE');
  const resolveValue = createValueResolver(allResources, session);
  const deployedJanitors = await findJanitors(resources, resolveValue);
  const uncovered = await findUncoveredConsumers(resources, deployedJanitors, resolveValue, session);

  const janitors = await pMap(
    deployedJanitors,
    async (janitor) => ({ ...janitor, ...(await checkJanitor(janitor, stackId, session)) }),
    { concurrency: HANDLER_CONCURRENCY },
  );
  const safetyNets = await pMap(
    await findSafetyNets(resources, resolveValue),
    async (safetyNet) => ({ ...safetyNet, ...(await checkSafetyNet(safetyNet, session, eventBridge)) }),
    { concurrency: HANDLER_CONCURRENCY },
  );
  const results = [...janitors, ...safetyNets];
  const unreadableTemplates = [...tree.unreadableStackIds].map((id) => ({
    action: 'cloudformation:GetTemplate',
    reason: `The template of ${parseStackName(id)} could not be read.`,
  }));
  const diagnostics = [
    ...(uncovered.length > 0 && unreadableTemplates.length === 0
      ? [reportNoJanitor(stackName, uncovered.map(formatResourceName))]
      : []),
    ...(await findRetainedJanitors(resources, resolveValue, session)),
    ...results.flatMap((result) => result.diagnostics),
  ];
  const skippedChecks = [...unreadableTemplates, ...results.flatMap((result) => result.skippedChecks)];
  return {
    session,
    stackName,
    janitors,
    safetyNets,
    diagnostics: removeDuplicates(diagnostics),
    skippedChecks: removeDuplicates(skippedChecks),
  };
}

export async function runDoctor(options: DoctorOptions): Promise<Output> {
  const [stackName = ''] = readTarget(options, '--stack', undefined)?.ids.stack ?? [];
  const authentication = await authenticate(options);
  const session = openSession(authentication);
  try {
    return buildOutput(await diagnoseStack(stackName, session, createEventBridgeApi(authentication.connection)));
  } catch (error) {
    throw formatAwsError(error, { ...session.env, profile: session.profile });
  }
}
