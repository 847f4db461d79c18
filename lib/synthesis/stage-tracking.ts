// Detects Stages that are created after `protect` is called. Aspects stop at a Stage, but property injectors do not.
import { PropertyInjectors, aws_ec2 as ec2, aws_lambda as lambda, Stack } from 'aws-cdk-lib';
import type { InjectionContext } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { JANITOR_TYPE } from '../../core/contract.ts';
import { SUBNET_TYPE, VPC_TYPE } from '../../core/template/types.ts';
import { ResourceResolver } from '../analysis/resource-resolver.ts';
import { readStage } from '../analysis/stage-contents.ts';
import { isOfType, getStage, getRootStack } from '../analysis/tree.ts';
import { findProtection } from '../analysis/protected-scopes.ts';

/** Changes no prop. The app's own injector for the same class still runs, whether it was added before or after. */
export function observeNetworkConstructs(app: IConstruct, onConstruct: (scope: IConstruct) => void): void {
  const injectors = PropertyInjectors.of(app);
  for (const { PROPERTY_INJECTION_ID: constructUniqueId } of [ec2.Vpc, ec2.SecurityGroup, lambda.Function]) {
    const earlier = injectors.for(constructUniqueId);
    injectors.add({
      constructUniqueId,
      inject(props: unknown, context: InjectionContext): unknown {
        onConstruct(context.scope);
        return earlier ? earlier.inject(props, context) : props;
      },
    });
  }
}

/** Returns an error for each Stage in which a protected stack has a network but no janitor. */
export function findMissedStacks(app: IConstruct, reachedStacks: WeakSet<Stack>): string[] {
  const missed = new Set(
    app.node
      .findAll()
      .filter((construct) => Stack.isStack(construct) && !reachedStacks.has(construct) && findProtection(construct)),
  );
  return [...new Set([...missed].map(getStage))].flatMap((stage) => {
    const { resources, consumers } = readStage(new ResourceResolver(), stage);
    const network = [
      ...resources.filter((resource) => isOfType(resource, VPC_TYPE, SUBNET_TYPE)),
      ...consumers.map((consumer) => consumer.resource),
    ];
    const unprotectedStacks = new Set(
      network.filter(({ stack }) => missed.has(stack)).map(({ stack }) => getRootStack(stack)),
    );
    for (const { stack } of resources.filter((resource) => isOfType(resource, JANITOR_TYPE)))
      unprotectedStacks.delete(getRootStack(stack));
    if (unprotectedStacks.size === 0) return [];
    return (
      `protect did not reach ${[...unprotectedStacks].map(({ node }) => node.path).join(', ')}: their Stage was synthesized before the call, ` +
      "as CDK Pipelines does, or was made after it with no construct that protect could notice. Add EniJanitor.protect(this) to the Stage's constructor, " +
      'or EniJanitor.skip(this) to leave it out.'
    );
  });
}
