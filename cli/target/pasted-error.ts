// Finds the target that a pasted error message is about.
import { UNKNOWN_VPC } from '../../core/contract.ts';
import { matchOwner } from '../../core/explain/owner-matching.ts';
import { ignoreNonRetryableError } from '../../core/model/api-error.ts';
import type { StackRecord } from '../../core/model/stack-records.ts';
import { isDeletionFailed } from '../../core/stack/status.ts';
import { findUnusableRoleArn } from '../aws/error-messages.ts';
import { COMPONENT_ID } from '../aws/live-state.ts';
import type { Session } from '../aws/session.ts';
import { EXISTING_STATUSES } from '../aws/stacks.ts';
import { PUBLIC_ADDRESS_ERROR } from '../blockers/network/public-addresses.ts';
import { UsageError } from '../errors.ts';
import { TARGET_KINDS } from './options.ts';
import type { Target } from './options.ts';
import { createNotFoundError } from './resolve.ts';

/** An ID that is part of a longer name, as in `eks-cluster-sg-12345678`, does not match. */
const buildIdPattern = (prefixes: string): RegExp =>
  new RegExp(`(?<![\\w-])(?:${prefixes})-(?:[0-9a-f]{17}|[0-9a-f]{8})(?![0-9a-z])`, 'g');

const NETWORK_ID = buildIdPattern('vpc|subnet|sg|eni');
const OWNER_ID = buildIdPattern('nat|igw|vpce|vpce-svc|tgw-attach|fsmt|eice|cvpn-endpoint|rslvr-in|rslvr-out');
/** As an ENI's description has it: `net/name/id` or the like, or the name in a Classic Load Balancer's ARN. */
const LOAD_BALANCER_ID =
  /\b(?:app|net|gwy)\/[A-Za-z0-9-]{1,32}\/[0-9a-f]{16}|(?<=:loadbalancer\/)[A-Za-z0-9-]{1,32}(?![\w/-])/g;
const STACK_ARN = /arn:[a-z-]+:cloudformation:[a-z0-9-]+:\d{12}:stack\/[A-Za-z0-9-]+\/[0-9a-f-]{36}/;
/** Text that was copied from a terminal, JSON or a URL has color codes or escape sequences directly before an ID. */
const ESCAPES = /\[[\d;]*m|\\(?:[nrt]|u[0-9a-f]{4})|%[0-9A-F]{2}/g;
const MAX_OWNER_IDS = 20;

const isHealthy = ({ status }: StackRecord): boolean => status.endsWith('_COMPLETE');

/**
 * Each tool words its message differently, so every word is compared with the Region's stack names. A stack can be named
 * `error` or `delete`, so one that has failed or is in progress takes priority.
 */
async function findNamedStack(text: string, { stacks }: Session): Promise<StackRecord | undefined> {
  const byName = new Map((await stacks.listStacks(EXISTING_STATUSES)).map((stack) => [stack.name, stack]));
  const words = text.replace(/\barn:\S+/g, ' ').split(/[^\w-]+/);
  const named = words.flatMap((word) => byName.get(word) ?? []);
  return named.find((stack) => !isHealthy(stack)) ?? named[0];
}

/** Replaces each endpoint service with its load balancers. */
async function expandEndpointServices(ids: readonly string[], { liveState }: Session): Promise<string[]> {
  const services = ids.some((id) => id.startsWith('vpce-svc-')) ? await liveState.listEndpointServices() : [];
  return ids.flatMap(
    (id) =>
      services
        .find((service) => service.id === id)
        ?.loadBalancerArns.map((arn) => arn.replace(/^.*:loadbalancer\//, '')) ?? id,
  );
}

/** An owner is explained through its ENIs. A gateway or endpoint that has none is explained as a VPC component. */
async function resolveOwners(namedIds: readonly string[], session: Session): Promise<Target> {
  const ids = await expandEndpointServices(namedIds, session);
  const candidates = await session.network.listEnis({ vpcId: UNKNOWN_VPC, descriptions: ids.map((id) => `*${id}*`) });
  const enisByOwner = Map.groupBy(candidates, (eni) => matchOwner(eni)?.id);
  const eniIds = ids.flatMap((id) => enisByOwner.get(id) ?? []).map(({ id }) => id);
  const components: { id: string; vpcId?: string }[] = [];
  for (const id of ids.filter((candidate) => !enisByOwner.has(candidate) && COMPONENT_ID.test(candidate))) {
    components.push(...(await session.liveState.locateComponent(id)).map(({ vpcId }) => ({ id, vpcId })));
  }
  const description = namedIds.join(', ');
  if (eniIds.length + components.length === 0) throw createNotFoundError(`resource ${description}`, session);
  return {
    ids: eniIds.length > 0 ? { interface: eniIds } : {},
    mayBeStale: true,
    description,
    components: components.flatMap(({ id, vpcId }) => (vpcId ? { id, vpcId } : [])),
    gatewayVpcIds: components.flatMap(({ id, vpcId }) => (vpcId && id.startsWith('igw-') ? vpcId : [])),
  };
}

function buildNetworkTarget(networkIds: readonly string[], text: string): Target {
  // Only public addresses block a gateway's detachment, so that error does not make the whole VPC the target.
  const gatewayVpcIds = PUBLIC_ADDRESS_ERROR.test(text) ? networkIds.filter((id) => id.startsWith('vpc-')) : [];
  const ids = networkIds.filter((id) => !gatewayVpcIds.includes(id));
  const idsByKind = (['vpc', 'subnet', 'group', 'interface'] as const)
    .map((kind) => [kind, ids.filter((id) => TARGET_KINDS[kind].pattern.test(id))] as const)
    .filter(([, matching]) => matching.length > 0);
  const description = ids.length === 0 ? `the internet gateway of ${gatewayVpcIds.join(', ')}` : undefined;
  return { ids: Object.fromEntries(idsByKind), mayBeStale: true, gatewayVpcIds, description };
}

export async function readPastedError(pasted: string, session: Session): Promise<Target> {
  const text = pasted.replace(ESCAPES, ' ');
  const findAll = (pattern: RegExp): string[] => [...new Set(text.match(pattern))];
  const pastedRole = findUnusableRoleArn(text);
  const networkIds = findAll(NETWORK_ID);
  if (networkIds.length > 0) {
    // Only the stack shows whether the VPC is being deleted, or the gateway attachment should be retained.
    const stack = PUBLIC_ADDRESS_ERROR.test(text)
      ? await ignoreNonRetryableError(findNamedStack(text, session))
      : undefined;
    if (stack && isDeletionFailed(stack)) return { ids: { stack: [stack.name] }, pastedRole };
    return { ...buildNetworkTarget(networkIds, text), pastedRole };
  }

  const stackArn = STACK_ARN.exec(text)?.[0];
  if (stackArn) return { ids: { stack: [stackArn] }, pastedRole };
  const stack = await findNamedStack(text, session);
  const ownerIds = [...findAll(LOAD_BALANCER_ID), ...findAll(OWNER_ID)].slice(0, MAX_OWNER_IDS);
  if (ownerIds.length > 0 && (!stack || isHealthy(stack)))
    return { ...(await resolveOwners(ownerIds, session)), pastedRole };
  if (stack || pastedRole) return { ids: stack ? { stack: [stack.name] } : {}, pastedRole };
  throw new UsageError(
    `That text has no ID of a network resource, and names no stack in ${session.env.region}: pass --stack with the stack's name instead.`,
  );
}
