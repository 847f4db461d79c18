// Reports app configurations that prevent a janitor from working.
import { CfnResource } from 'aws-cdk-lib';
import { MIN_TIMEOUT_SECONDS, UNKNOWN_VPC } from '../../core/contract.ts';
import { FUNCTION_TYPES } from '../../core/template/types.ts';
import { getProviderResources } from '../handler/provider.ts';
import { HANDLER_ID } from '../handler/function.ts';
import type { Handler } from '../handler/function.ts';
import type { Janitor } from '../janitor.ts';
import { getEniConsumers } from '../analysis/eni-consumers.ts';
import type { Dependencies } from '../analysis/dependencies.ts';
import { isOfType, getRootStack } from '../analysis/tree.ts';
import { assertValid, MIN_MEMORY_MEGABYTES, addWarning } from '../validation.ts';
import type { Coverage } from '../analysis/coverage.ts';
import type { SynthesisContext } from './context.ts';

const getHandlers = ({ janitors }: Coverage): Set<Handler> =>
  new Set(janitors.flatMap(({ provider }) => provider.handler ?? []));

export function warnAboutHandlerDependencies(
  { contents, coverage }: SynthesisContext,
  dependencies: Dependencies,
): void {
  for (const consumer of contents.consumers) {
    const [janitor] = coverage.getJanitorsForConsumer(consumer);
    if (
      !janitor ||
      !getProviderResources(janitor.provider).some((node) => dependencies.dependsOn(node, consumer.resource))
    )
      continue;
    addWarning(
      consumer.resource,
      'handlerDependsOnFunction',
      'the handler depends on this resource and is deleted before it, so nothing can delete its ENIs. ' +
        'Remove the dependency: look for an Aspect that adds one, or a role, key or log group in the prop handler that names this resource or shares its nested stack.',
    );
  }
}

/** A handler in its janitor's VPC would block the deletion with its own ENIs, which nothing could then delete. */
export function validateHandlerVpcs({ resolver, coverage }: SynthesisContext): void {
  for (const handler of getHandlers(coverage)) {
    const related = coverage.janitors.filter(
      ({ resource }) => getRootStack(resource.stack) === getRootStack(handler.resource.stack),
    );
    const { vpc } = handler.props;
    const networks = getEniConsumers(resolver, handler.resource);
    // Prefer the VPC ID, because an imported VPC's subnet IDs may be placeholders.
    const isInside = (janitor: Janitor): boolean =>
      vpc && janitor.vpcId !== UNKNOWN_VPC
        ? coverage.hasVpcId(janitor, resolver.resolve(vpc.vpcId, handler)) ||
          networks.some((network) => coverage.usesJanitorVpc(janitor, { ...network, subnetIds: [] }))
        : networks.some((network) => coverage.usesJanitorVpc(janitor, network));
    const message = vpc
      ? 'Give handler.vpc another VPC, or none, and let no Aspect move it.'
      : `Make the Aspect that moves functions there skip those whose path has ${HANDLER_ID}. If every function must be in a VPC, set handler.vpc to another one.`;
    assertValid(
      !related.some(isInside),
      `${handler.function.node.path} is in the VPC that it cleans, and its ENIs would block that VPC's deletion. ${message}`,
    );
  }
}

export function warnAboutHandlerLimits({ resolver, coverage }: SynthesisContext): void {
  for (const { resource } of getHandlers(coverage)) {
    const { Timeout, MemorySize } = resolver.getProperties(resource);
    const unmetMinimums = [
      Number(Timeout) < MIN_TIMEOUT_SECONDS && `a timeout of ${MIN_TIMEOUT_SECONDS} seconds`,
      Number(MemorySize) < MIN_MEMORY_MEGABYTES && `${MIN_MEMORY_MEGABYTES} MB of memory`,
    ].filter(Boolean);
    if (unmetMinimums.length === 0) continue;
    addWarning(
      resource,
      'handlerWeakened',
      `the handler needs at least ${unmetMinimums.join(' and ')}, or it may stop before it has deleted the ENIs or responded. ` +
        `Make the Aspect or injector that lowers this skip the functions whose path has ${HANDLER_ID}.`,
    );
  }
}

export function warnAboutUncoveredFunctions({ contents, coverage }: SynthesisContext): void {
  for (const consumer of contents.consumers.filter(({ resource }) => isOfType(resource, ...FUNCTION_TYPES))) {
    if (coverage.getJanitorsForConsumer(consumer).length > 0) continue;
    const misplaced = coverage.janitors.find(
      (janitor) => !janitor.isAutomatic && coverage.usesJanitorVpc(janitor, consumer),
    );
    if (!misplaced) continue;
    addWarning(
      consumer.resource,
      'functionNotCovered',
      `this function is in the VPC of the janitor in ${misplaced.resource.stack.node.path}, which does not cover its stack. ` +
        `Add new EniJanitor(this, vpc) to ${getRootStack(consumer.resource.stack).node.path}, or call EniJanitor.protect(app).`,
    );
  }
}

export function warnAboutDeletedDryRunLogs({ resolver, coverage }: SynthesisContext): void {
  for (const { props, provider, resource } of coverage.janitors) {
    const logGroup = provider.handler?.logGroup.node.defaultChild;
    if (!props.dryRun || !logGroup || !CfnResource.isCfnResource(logGroup)) continue;
    if (getRootStack(logGroup.stack) !== getRootStack(resource.stack) || resolver.isRetainedOnDelete(logGroup))
      continue;
    addWarning(
      logGroup,
      'dryRunLogDeleted',
      'a dry run only writes to this log group, which is deleted with the stack, as after RemovalPolicies.of(app).destroy(). ' +
        "Pass that call excludeResourceTypes: ['AWS::Logs::LogGroup'], or set handler.logGroup to a group outside the stack.",
    );
  }
}
