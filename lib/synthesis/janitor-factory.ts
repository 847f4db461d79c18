// Creates an automatic janitor, and a handler if its stack has none.
import { Token, aws_s3_assets as assets } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import type { Stack } from 'aws-cdk-lib';
import { UNKNOWN_VPC } from '../../core/contract.ts';
import { Handler, HANDLER_DIRECTORY, HANDLER_ID } from '../handler/function.ts';
import { addJanitor, getJanitorResources, getItemResource } from '../janitor.ts';
import type { Janitor, JanitorSettings } from '../janitor.ts';
import type { EniJanitorProps, EniJanitorHandlerProps } from '../props.ts';
import { setCondition } from '../analysis/conditions.ts';
import { Dependencies } from '../analysis/dependencies.ts';
import { ResourceResolver } from '../analysis/resource-resolver.ts';
import { hasSecret } from '../analysis/references.ts';
import { removeConstruct } from '../analysis/tree.ts';
import { addWarning } from '../validation.ts';
import { getResourceLimit, getRemainingResourceCapacity } from './context.ts';
import { applyAspects } from './aspects.ts';
import type { JanitorSpec } from './janitor-specs.ts';

export const EXPLICIT_JANITOR_ADVICE =
  "Add new EniJanitor(this, ec2.Vpc.fromLookup(this, 'Vpc', { vpcId })) to its stack.";

const CYCLE =
  'a janitor here would make a circular dependency. Remove what makes the handler depend on this nested stack.';

const NO_ASSETS =
  "the stack takes no assets, and the handler is one. Deploy a shared provider, and add EniJanitor.protect(this, { serviceToken: Fn.importValue('eni-janitor-service-token') }) to the stack.";

/** A janitor adds itself and a policy. A handler adds a function, a role, a policy and a log group. */
const RESOURCES = { janitor: 2, handler: 4 };

/** Returns why the janitor cannot be created, with the remediation. */
function findObstacle(
  { stack, handlerStack, vpcId, subnetIds }: JanitorSpec,
  props: EniJanitorProps,
): string | undefined {
  if (hasSecret(vpcId === UNKNOWN_VPC ? subnetIds : vpcId)) {
    return `its network's ids are secrets, which a custom resource cannot read. ${EXPLICIT_JANITOR_ADVICE}`;
  }
  const forHandler = props.serviceToken || Handler.findInStack(handlerStack) ? 0 : RESOURCES.handler;
  const full = [...new Set([stack, handlerStack])].find(
    (candidate) =>
      getRemainingResourceCapacity(candidate) <
      (candidate === stack ? RESOURCES.janitor : 0) + (candidate === handlerStack ? forHandler : 0),
  );
  return (
    full &&
    `${full.node.path} is too near its limit of ${getResourceLimit(full)} resources. Move some to a nested stack.`
  );
}

type Origin = Pick<JanitorSettings, 'props' | 'isAutomatic'>;

/** Returns the janitor, or the reason why it cannot be created, in which case the tree is unchanged. */
function tryCreateJanitor(spec: JanitorSpec, { props, isAutomatic }: Origin): Janitor | string {
  const { stack, handlerStack, subnetIds } = spec;
  const existing = Handler.findInStack(handlerStack);
  const handler = props.serviceToken ? undefined : (existing ?? addHandler(handlerStack, props.handler ?? {}));
  if (!handler && !props.serviceToken) return NO_ASSETS;
  const vpcId = Token.asString(spec.vpcId);
  const isSelective =
    vpcId === UNKNOWN_VPC || spec.coveredItems.length === 0 || spec.when.every((clauses) => clauses.length > 0);
  const scope = new Construct(stack, spec.id);
  const exclusiveItems = isSelective ? new Set(spec.coveredItems) : undefined;
  const janitor = addJanitor(scope, handler, { props, vpcId, subnetIds, isAutomatic, exclusiveItems, when: spec.when });
  for (const resource of getJanitorResources(janitor)) setCondition(resource, ...spec.when);

  const handlerConstruct = handler && (existing ? janitor.provider.policy : handler);
  const created = handlerConstruct ? [handlerConstruct, scope] : [scope];
  applyAspects(created);
  if (!stack.nested || !new Dependencies(new ResourceResolver()).isInCycle(janitor.resource)) return janitor;
  created.forEach(removeConstruct);
  return CYCLE;
}

/** Returns `undefined`, and adds a warning, if the janitor cannot be created. */
export function createJanitor(spec: JanitorSpec, origin: Origin): Janitor | undefined {
  const outcome = findObstacle(spec, origin.props) ?? tryCreateJanitor(spec, origin);
  if (typeof outcome !== 'string') return outcome;
  const uncovered = outcome === NO_ASSETS ? [spec.handlerStack] : spec.coveredItems.map(getItemResource);
  for (const candidate of uncovered) addWarning(candidate, 'notProtected', `no janitor covers this, as ${outcome}`);
  return undefined;
}

/** A synthesizer without asset support, such as BootstraplessSynthesizer, reveals that only by throwing. */
function supportsAssets(stack: Stack): boolean {
  try {
    new assets.Asset(stack, HANDLER_ID, { path: HANDLER_DIRECTORY });
    return true;
  } catch {
    return false;
  } finally {
    stack.node.tryRemoveChild(HANDLER_ID);
  }
}

/** Returns `undefined`, with the tree unchanged, if the stack does not support assets. */
export function addHandler(stack: Stack, props: EniJanitorHandlerProps): Handler | undefined {
  try {
    return new Handler(stack, props);
  } catch (error) {
    stack.node.tryRemoveChild(HANDLER_ID);
    if (supportsAssets(stack)) throw error;
    return undefined;
  }
}
