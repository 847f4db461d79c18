// Random CDK apps of raw resources: nested stacks, shared security groups, dependencies and conditions. Not all are valid.
import {
  Aspects,
  Aws,
  CfnResource,
  Fn,
  NestedStack,
  RemovalPolicy,
  Stack,
  Tokenization,
  aws_ec2 as ec2,
} from 'aws-cdk-lib';
import { Construct } from 'constructs';
import * as fc from 'fast-check';
import { EniJanitor } from 'eni-janitor';
import { addBareFunction, addCondition, importVpc, createApp, PROVIDER_ARN } from './support.ts';

/** An index into whatever there is to choose from. */
const choice = fc.nat(59);
const rarely = fc.nat(4).map((value) => value === 4);
/** Half of everything is in the first stack, so that more apps are valid. */
const stack = fc.oneof(fc.constant(0), choice);
const part = fc.record({ stack, vpc: choice, conditional: rarely, retained: rarely });
const createArrayArbitrary = (item, minLength, maxLength) => fc.array(item, { minLength, maxLength, size: 'max' });

export const blueprints = fc.record({
  stabilization: fc.boolean(),
  stacks: createArrayArbitrary(fc.record({ parent: choice, topLevel: rarely, conditional: rarely }), 0, 3),
  vpcs: createArrayArbitrary(fc.record({ stack, imported: rarely, conditional: rarely }), 1, 2),
  subnets: createArrayArbitrary(part, 1, 3),
  groups: createArrayArbitrary(part, 1, 3),
  functions: createArrayArbitrary(
    fc.record({
      stack,
      subnet: choice,
      group: choice,
      imported: rarely,
      conditional: rarely,
      behindIf: rarely,
    }),
    1,
    4,
  ),
  janitors: createArrayArbitrary(fc.record({ stack, vpc: choice, shared: rarely }), 0, 2),
  protect: fc.boolean(),
  dependencies: createArrayArbitrary(
    fc.record({ from: choice, to: choice, onHandler: fc.boolean(), byAspect: fc.boolean() }),
    0,
    3,
  ),
});

const pick = (items, index) => items[index % items.length];

export function buildApp(blueprint, withJanitors) {
  const app = createApp({
    '@aws-cdk/core:aspectStabilization': blueprint.stabilization,
    '@aws-cdk/core:defaultCrossStackReferences': 'strong',
  });
  const getOrCreateCondition = (stack) => stack.node.tryFindChild('Wanted') ?? addCondition(stack, 'Wanted');
  const setCondition = (resource) => (resource.cfnOptions.condition = getOrCreateCondition(resource.stack));

  const stacks = [new Stack(app, 'Top')];
  for (const [i, { parent, topLevel, conditional }] of blueprint.stacks.entries()) {
    const stack = topLevel ? new Stack(app, `Top${i}`) : new NestedStack(pick(stacks, parent), `Nested${i}`);
    if (conditional && !topLevel) setCondition(stack.nestedStackResource);
    stacks.push(stack);
  }

  const scopes = [];
  function add(name, { stack, conditional, retained }, make) {
    const parentScope = new Construct(pick(stacks, stack), `${name}${scopes.length}`);
    const resource = make(parentScope);
    if (conditional) setCondition(resource);
    if (retained) resource.applyRemovalPolicy(RemovalPolicy.RETAIN);
    scopes.push(parentScope);
    return resource;
  }
  const vpcIds = blueprint.vpcs.map((vpc, i) =>
    vpc.imported ? `vpc-${i}` : add('Vpc', vpc, (parentScope) => new ec2.CfnVPC(parentScope, 'Resource')).ref,
  );
  const createResourceFactory = (name, type) => (each) =>
    add(
      name,
      each,
      (parentScope) =>
        new CfnResource(parentScope, 'Resource', { type, properties: { VpcId: pick(vpcIds, each.vpc) } }),
    );
  const subnets = blueprint.subnets.map(createResourceFactory('Subnet', 'AWS::EC2::Subnet'));
  const groups = blueprint.groups.map(createResourceFactory('Group', 'AWS::EC2::SecurityGroup'));
  const functions = blueprint.functions.map((fn) =>
    add('Function', fn, (parentScope) => {
      const SubnetIds = [fn.imported && fn.subnet % 2 ? `subnet-${fn.subnet % 3}` : pick(subnets, fn.subnet).ref];
      const config = { SubnetIds, SecurityGroupIds: [fn.imported ? `sg-${fn.group % 2}` : pick(groups, fn.group).ref] };
      const wrapInIf = () =>
        Fn.conditionIf(getOrCreateCondition(Stack.of(parentScope)).logicalId, config, Aws.NO_VALUE);
      return addBareFunction(parentScope, 'Resource', fn.behindIf ? wrapInIf() : config);
    }),
  );

  const handlers = blueprint.janitors.flatMap(({ stack, vpc, shared }, i) => {
    const [scope, VpcId] = [pick(stacks, stack), pick(vpcIds, vpc)];
    if (!withJanitors) return addJanitorStub(scope, VpcId, shared);
    const props = { id: `Janitor${i}`, serviceToken: shared ? PROVIDER_ARN : undefined };
    return (
      new EniJanitor(scope, importVpc(scope, VpcId, `Wrapped${i}`), props).handlerFunction?.node.defaultChild ?? []
    );
  });
  const isProtected = withJanitors && (blueprint.protect || blueprint.janitors.length === 0);
  if (isProtected) EniJanitor.protect(app);

  for (const { from, to, onHandler, byAspect } of blueprint.dependencies) {
    const source = pick(onHandler && handlers.length > 0 ? handlers : scopes, from);
    const target = pick(onHandler ? functions : scopes, to);
    if (!byAspect) source.node.addDependency(target);
    else Aspects.of(app).add({ visit: (node) => void (node === target && source.node.addDependency(target)) });
  }
  const isRetained = ({ cfnOptions }) => cfnOptions.deletionPolicy === 'Retain';
  const getRootStack = (stack) => (stack.nestedStackParent ? getRootStack(stack.nestedStackParent) : stack);
  const groupsInNeed = blueprint.functions
    .filter((fn) => !fn.imported && getRootStack(pick(groups, fn.group).stack) === getRootStack(pick(stacks, fn.stack)))
    .map((fn) => pick(groups, fn.group))
    .filter((group) => !isRetained(group));
  return { app, stacks, groupsInNeed: isProtected ? groupsInNeed : [] };
}

/**
 * Models the preconditions of an explicit janitor: its stack can reference the VPC, and nothing prevents the creation of
 * the handler. Repeats the documented rule for the placement of the janitor and the handler.
 */
function addJanitorStub(scope, VpcId, shared) {
  const vpc = Tokenization.reverse(VpcId)?.target;
  const isInside = (stack) => stack && (stack === scope || isInside(stack.nestedStackParent));
  const home = isInside(vpc?.stack) ? vpc.stack : scope;
  const handler = shared
    ? undefined
    : (home.node.tryFindChild('Handler') ?? new CfnResource(home, 'Handler', { type: 'Test::Stand::In' }));
  const properties = { VpcId, Handler: handler?.ref };
  const janitor = new CfnResource(home, `Janitor${home.node.children.length}`, { type: 'Test::Stand::In', properties });
  if (vpc?.stack === home) janitor.cfnOptions.condition = vpc.cfnOptions.condition;
  return handler ?? [];
}
