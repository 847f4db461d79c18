// Places and configures the janitors of a Stage once its construct tree is complete.
import { Stage } from 'aws-cdk-lib';
import type { CfnResource, Stack } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { runAfterAspects, isSynthesized } from '../cdk-internals.ts';
import type { Janitor } from '../janitor.ts';
import { placeJanitors } from './janitor-placement.ts';
import { observeNetworkConstructs, findMissedStacks } from './stage-tracking.ts';
import { findProtection } from '../analysis/protected-scopes.ts';
import { ResourceResolver } from '../analysis/resource-resolver.ts';
import { readStage } from '../analysis/stage-contents.ts';
import type { EniConsumer } from '../analysis/eni-consumers.ts';
import { getStage } from '../analysis/tree.ts';
import { Coverage } from '../analysis/coverage.ts';
import { replaceAbsentVpcId } from '../janitor.ts';
import { Dependencies } from '../analysis/dependencies.ts';
import {
  validateHandlerVpcs,
  warnAboutDeletedDryRunLogs,
  warnAboutHandlerDependencies,
  warnAboutUncoveredFunctions,
  warnAboutHandlerLimits,
} from './checks.ts';
import { addGuards, addGuardDependencies, removeCyclicGuards, buildGuardSpecs } from './guards.ts';
import { addNetworkDependencies, shareVpcCondition } from './janitor-dependencies.ts';
import { LogicalIds } from './logical-ids.ts';
import { addJanitorsForNestedSubnets } from './nested-subnets.ts';
import type { SynthesisContext } from './context.ts';

/** The stacks that were protected when their Stage was configured. */
const reachedStacks = new WeakSet<Stack>();

const getConsumerResources = ({ resource, subnets, securityGroups }: EniConsumer): CfnResource[] => [
  resource,
  ...subnets,
  ...securityGroups,
];

class StagePlan {
  readonly explicitJanitors: Janitor[] = [];
  /** The explicit janitors and the consumers that were configured, with the consumers' subnets and security groups. */
  private configuredResources?: ReadonlySet<CfnResource>;
  private readonly stage: IConstruct;

  constructor(stage: IConstruct) {
    this.stage = stage;
    runAfterAspects(stage, () => this.execute());
    stage.node.addValidation({ validate: () => this.findValidationErrors() });
  }

  private execute(): void {
    if (this.configuredResources) return;
    this.configuredResources = new Set();
    const resolver = new ResourceResolver();
    const before = readStage(resolver, this.stage);
    for (const stack of before.stacks.filter(findProtection)) reachedStacks.add(stack);
    const janitors = placeJanitors(resolver, before, this.explicitJanitors);
    // The app's Aspects have now visited the new handlers, and may have added functions.
    const contents = readStage(resolver, this.stage);
    configureStage({ resolver, contents, coverage: new Coverage(resolver, janitors) });
    this.configuredResources = new Set([
      ...this.explicitJanitors.map(({ resource }) => resource),
      ...contents.consumers.flatMap(getConsumerResources),
    ]);
  }

  /** `execute` relies on the order of the CDK's steps. Validation always runs last, so it detects anything missed. */
  private findValidationErrors(): string[] {
    const { consumers } = readStage(new ResourceResolver(), this.stage);
    const late = [...this.explicitJanitors.map(({ resource }) => [resource]), ...consumers.map(getConsumerResources)]
      .filter((nodes) => !nodes.every((node) => this.configuredResources?.has(node)))
      .map(
        ([resource]) =>
          `${resource?.node.path} was added, or put in its network, after the janitors were configured. ` +
          "Do that in the app's own code or in an Aspect, and synthesize only once the app is complete.",
      );
    const missed = this.stage.node.scope ? [] : findMissedStacks(this.stage, reachedStacks);
    return [...late, ...missed].map((message) => `EniJanitor: ${message}`);
  }
}

const plans = new WeakMap<IConstruct, StagePlan>();

function getStagePlan(scope: IConstruct): StagePlan {
  return plans.getOrInsertComputed(getStage(scope), (stage) => new StagePlan(stage));
}

export function configureAtSynthesis(janitor: Janitor): void {
  getStagePlan(janitor.resource).explicitJanitors.push(janitor);
}

const watchedApps = new WeakSet<IConstruct>();

/** Each Stage is synthesized separately and needs its own plan. The App's plan reports the Stages that have none. */
export function protectAtSynthesis(scope: IConstruct): void {
  const { root } = scope.node;
  const stages = scope.node.findAll().filter((node) => Stage.isStage(node) && !isSynthesized(node));
  [root, scope, ...stages].forEach(getStagePlan);
  if (!watchedApps.has(root)) observeNetworkConstructs(root, (later) => findProtection(later) && getStagePlan(later));
  watchedApps.add(root);
}

export function configureStage(context: SynthesisContext): void {
  const { resolver, coverage } = context;
  validateHandlerVpcs(context);
  warnAboutHandlerLimits(context);
  warnAboutUncoveredFunctions(context);
  warnAboutDeletedDryRunLogs(context);
  for (const janitor of coverage.janitors) shareVpcCondition(context, janitor);

  const janitors = [...coverage.janitors, ...addJanitorsForNestedSubnets(context)];
  const added = addGuards(context, buildGuardSpecs(context));

  // Built after the guards, because a dependency on a security group's construct now includes its guard.
  const dependencies = new Dependencies(resolver);
  const guards = removeCyclicGuards(dependencies, added);
  warnAboutHandlerDependencies(context, dependencies);
  for (const guard of guards) addGuardDependencies(dependencies, guard);
  for (const janitor of janitors) addNetworkDependencies(context, dependencies, janitor);

  for (const { resource, vpcId } of janitors) {
    const definedVpcId = replaceAbsentVpcId(vpcId, resource);
    if (definedVpcId !== vpcId) resource.addPropertyOverride('VpcId', definedVpcId);
  }

  // Last, because the resolver indexes resources by their original logical IDs.
  const logicalIds = new LogicalIds(context);
  for (const janitor of janitors) logicalIds.finishJanitor(janitor);
  for (const guard of guards) logicalIds.finishGuard(guard);
}
