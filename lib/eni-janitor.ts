import { Stack, Stage, Tokenization } from 'aws-cdk-lib';
import type { CfnResource, aws_ec2 as ec2, aws_iam as iam, aws_lambda as lambda, aws_logs as logs } from 'aws-cdk-lib';
import { Construct, Dependable } from 'constructs';
import { VPC_TYPE } from '../core/template/types.ts';
import { isSynthesized } from './cdk-internals.ts';
import { Handler } from './handler/function.ts';
import { addJanitor } from './janitor.ts';
import type { EniJanitorProps } from './props.ts';
import { markProtected, markSkipped } from './analysis/protected-scopes.ts';
import { isReference } from './analysis/references.ts';
import { protectAtSynthesis, configureAtSynthesis } from './synthesis/index.ts';
import { isOfType, isWithin, getPathId, getStage } from './analysis/tree.ts';
import { assertValid, validateSameHandler, validateProps, validateVpc } from './validation.ts';

/**
 * Prevents DELETE_FAILED in a stack that has Lambda functions in a VPC.
 *
 * During the stack's deletion, it deletes orphaned network interfaces (ENIs). If a resource that is in use blocks the
 * deletion, it reports that resource and a remediation. Add one to each root stack that uses the VPC, or call
 * `EniJanitor.protect(app)`.
 */
export class EniJanitor extends Construct {
  /**
   * Adds a janitor to every stack in `scope` that has a VPC, a subnet or a function in a VPC, and no janitor for it.
   *
   * Call it before a pipeline's `addStage`. Stacks and Stages may be added before or after the call. If it cannot reach
   * a Stage that has a network, synthesis fails with the line to add.
   *
   * @param scope An App, a Stage or a Stack. The innermost call's props apply, and only `dryRun` is inherited.
   */
  static protect(scope: Construct, props: EniJanitorProps = {}): void {
    validateScope('protect', scope);
    validateProps(props);
    assertValid(props.id === undefined, 'protect generates the IDs of its janitors. Remove the prop id.');
    assertValid(
      !isSynthesized(getStage(scope)),
      `${scope.node.path || 'the app'} is already synthesized, so protect can add nothing. Call it before app.synth(), and before a pipeline's addStage.`,
    );
    markProtected(scope, props);
    protectAtSynthesis(scope);
  }

  /**
   * Excludes `scope` from `protect`, whether that is called before or after.
   *
   * An explicit janitor in `scope` still applies, and so does `protect` on an inner scope.
   *
   * @param scope A Stage or a Stack.
   */
  static skip(scope: Construct): void {
    validateScope('skip', scope);
    markSkipped(scope);
  }

  /** The stack's handler, for alarms and grants. Undefined with `serviceToken`. */
  readonly handlerFunction?: lambda.Function;
  /** The handler's role. Undefined with `serviceToken`. */
  readonly role?: iam.IRole;
  /** The handler's log group. Undefined with `serviceToken`. */
  readonly logGroup?: logs.ILogGroup;

  /**
   * @param scope The stack, or any construct in it.
   *
   * @param vpc The VPC, defined in the app or imported.
   */
  constructor(scope: Construct, vpc: ec2.IVpc, props: EniJanitorProps = {}) {
    super(scope, getValidatedId(scope, vpc, props));
    const stack = Stack.of(this);
    const cfnVpc = findCfnVpc(vpc);
    // If a nested stack defines the VPC, the janitor goes there: from the parent it could not depend on individual
    // subnets.
    const janitorStack = cfnVpc && isWithin(cfnVpc.stack, stack) ? cfnVpc.stack : stack;
    // The janitor must be deleted first, so none of the app's dependencies may include it. Its resource is therefore a
    // direct child of the stack, and a dependency on this construct has no effect.
    const idInStack = this.node.path.slice(stack.node.path.length + 1).replaceAll('/', '-');
    const parent =
      scope === janitorStack ? this : new Construct(janitorStack, requireUnusedId(janitorStack, idInStack));
    Dependable.implement(this, { dependencyRoots: [] });

    const handler = props.serviceToken ? undefined : getOrCreateHandler(janitorStack, props);
    const subnets = [vpc.publicSubnets, vpc.privateSubnets, vpc.isolatedSubnets].flat();
    const subnetIds = subnets.map(({ subnetId }) => subnetId);
    const janitor = addJanitor(parent, handler, { props, vpcId: vpc.vpcId, subnetIds });
    configureAtSynthesis(janitor);
    this.node.defaultChild = janitor.resource;
    this.handlerFunction = handler?.function;
    this.role = handler?.role;
    this.logGroup = handler?.logGroup;
  }
}

function validateScope(method: string, scope: Construct): void {
  assertValid(
    Construct.isConstruct(scope) &&
      (Stack.isStack(scope) || Stage.isStage(scope) || !scope.node.scopes.some((ancestor) => Stack.isStack(ancestor))),
    `${method} takes an App, a Stage or a Stack. For one VPC, use new EniJanitor(this, vpc).`,
  );
}

function getValidatedId(scope: Construct, vpc: ec2.IVpc, props: EniJanitorProps): string {
  validateVpc(vpc);
  validateProps(props);
  return requireUnusedId(scope, props.id ?? `EniJanitor${getPathId(vpc)}`);
}

/** Returns `undefined` for an imported VPC. */
function findCfnVpc({ vpcId }: ec2.IVpc): CfnResource | undefined {
  const token = Tokenization.reverse(vpcId, { failConcat: false });
  return isReference(token) && isOfType(token.target, VPC_TYPE) ? token.target : undefined;
}

function requireUnusedId(scope: Construct, id: string): string {
  assertValid(
    !scope.node.tryFindChild(id),
    `${scope.node.path} already has a construct ${id}. One janitor for each VPC is enough; for another VPC, set the prop id.`,
  );
  return id;
}

function getOrCreateHandler(stack: Stack, props: EniJanitorProps): Handler {
  const handler = Handler.findInStack(stack) ?? new Handler(stack, props.handler ?? {});
  validateSameHandler(handler.props, props.handler);
  return handler;
}
