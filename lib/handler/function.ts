// The handler's Lambda function, role and log group.
import { join } from 'node:path';
import {
  Aws,
  Duration,
  Fn,
  RemovalPolicy,
  aws_iam as iam,
  aws_lambda as lambda,
  aws_logs as logs,
  PropertyInjectors,
} from 'aws-cdk-lib';
import type { CfnResource, Stack, aws_kms as kms, InjectionContext } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import type { IConstruct } from 'constructs';
import { HANDLER_RUNTIME, EXPECTED_RUNTIME, isSupportedRuntime } from '../../core/contract.ts';
import { removeNodeDependency } from '../cdk-internals.ts';
import { acknowledgeNagRules } from './nag-suppressions.ts';
import { buildContinuationStatement, buildRuntimeStatements } from './permissions.ts';
import type { Statement } from './permissions.ts';
import type { EniJanitorHandlerProps } from '../props.ts';
import { removeConstruct, computeShortHash } from '../analysis/tree.ts';
import { assertValid } from '../validation.ts';
import { ResourceResolver } from '../analysis/resource-resolver.ts';

export const HANDLER_ID = 'EniJanitorHandler';
const MEMORY_MEGABYTES = 512;
export const HANDLER_DIRECTORY = join(__dirname, '..', '..', 'handler');

/** The code and the settings that differ between the janitor's handler and the safety net. */
export interface FunctionBundle {
  readonly directory: string;
  readonly description: string;
  readonly timeout: Duration;
}

const JANITOR: FunctionBundle = {
  directory: HANDLER_DIRECTORY,
  description: 'eni-janitor: deletes orphaned network interfaces while a stack is being deleted',
  timeout: Duration.minutes(15),
};

export function createRetainedLogGroup(
  scope: Construct,
  retention = logs.RetentionDays.ONE_MONTH,
  encryptionKey?: kms.IKey,
): logs.LogGroup {
  // Retained, so that the log of the stack's deletion survives that deletion.
  return new logs.LogGroup(scope, 'Logs', { retention, encryptionKey, removalPolicy: RemovalPolicy.RETAIN });
}

/** Creates new objects for each policy, because the CDK freezes the statements that it has rendered. */
const toStatements = (statements: Statement[]): iam.PolicyStatement[] =>
  statements.map((statement) => iam.PolicyStatement.fromJson(statement));

/**
 * Includes the stack ID, because stacks that share a role would otherwise overwrite and delete each other's inline
 * policy.
 */
const buildPolicyName = (id: string): string =>
  `EniJanitor-${computeShortHash(id)}-${Fn.select(2, Fn.split('/', Aws.STACK_ID))}`;

export class Handler extends Construct {
  static findInStack(stack: Stack): Handler | undefined {
    const existing = stack.node.tryFindChild(HANDLER_ID) as Handler | undefined;
    assertValid(
      !existing || existing.function,
      `the id ${HANDLER_ID} is reserved for the handler. Give ${existing?.node.path} a different id.`,
    );
    return existing;
  }

  /** Returns the handler whose `AWS::Lambda::Function` is `resource`. */
  static findByResource(resource: IConstruct): Handler | undefined {
    const owner = resource.node.scope?.node.scope;
    return owner instanceof Handler && owner.resource === resource ? owner : undefined;
  }

  readonly function: lambda.Function;
  readonly role: iam.IRole;
  readonly logGroup: logs.ILogGroup;
  readonly props: EniJanitorHandlerProps;

  constructor(scope: Construct, props: EniJanitorHandlerProps, bundle = JANITOR) {
    super(scope, HANDLER_ID);
    this.props = props;
    const { tracing, deadLetterQueue } = props;
    this.logGroup = props.logGroup ?? createRetainedLogGroup(this, props.logRetention, props.encryptionKey);
    const runtimeStatements = buildRuntimeStatements(this.logGroup.logGroupArn, props);
    this.role =
      props.role ??
      new iam.Role(this, 'Role', {
        assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com'),
        inlinePolicies: { Run: new iam.PolicyDocument({ statements: toStatements(runtimeStatements) }) },
      });
    restrictInjectors(this);
    this.function = new lambda.Function(this, 'Function', {
      description: bundle.description,
      code: lambda.Code.fromAsset(bundle.directory),
      handler: 'index.handler',
      runtime: props.runtime ?? new lambda.Runtime(HANDLER_RUNTIME, lambda.RuntimeFamily.NODEJS),
      architecture: props.architecture,
      memorySize: props.memorySize ?? MEMORY_MEGABYTES,
      timeout: bundle.timeout,
      role: props.role ? importWithoutPolicies(this, props.role) : this.role,
      logGroup: this.logGroup,
      vpc: props.vpc,
      vpcSubnets: props.vpcSubnets,
      securityGroups: props.securityGroups,
      // Omitted unless set, so that a property injector's defaults apply.
      ...(tracing && { tracing }),
      ...(deadLetterQueue && { deadLetterQueue }),
    });
    if (props.role) this.function.node.addDependency(this.attachPolicy(this, 'RunPolicy', runtimeStatements));
    this.node.addValidation({ validate: () => findInvocationErrors(this.resource) });
    acknowledgeNagRules(this);
  }

  get resource(): CfnResource {
    return this.function.node.defaultChild as CfnResource;
  }

  /**
   * The function depends on the role's default policy, so the permission to invoke itself needs a separate policy. By
   * default that is the handler's child: under the janitor, it would pass the dependencies of the janitor's scope on to
   * the guards.
   */
  addJanitorPolicy(name: string, statements: Statement[], scope: Construct = this): iam.Policy {
    const all = [buildContinuationStatement(this.function.functionArn), ...statements];
    const policy = this.attachPolicy(scope, `${name}Policy`, all);
    if (scope !== this) acknowledgeNagRules(policy);
    return policy;
  }

  /** Frees the inline policy quota of a shared role, for a handler that no janitor uses. */
  removeRunPolicy(): void {
    const policy = this.findPolicy('Run');
    // Lambda checks these two permissions when it creates the function.
    if (!policy || this.props.vpc || this.props.deadLetterQueue) return;
    removeNodeDependency(this.function, policy);
    removeConstruct(policy);
  }

  findPolicy(name: string): iam.Policy | undefined {
    return this.node.tryFindChild(`${name}Policy`) as iam.Policy | undefined;
  }

  attachPolicy(scope: Construct, id: string, statements: Statement[]): iam.Policy {
    const policyName = this.props.role && buildPolicyName(id);
    const policy = new iam.Policy(scope, id, { policyName, statements: toStatements(statements) });
    this.role.attachInlinePolicy(policy);
    return policy;
  }
}

/**
 * A function depends on every policy of its role. If one of them refers to a function in the VPC, that function would
 * be deleted only after the janitor that waits for it.
 */
function importWithoutPolicies(scope: Construct, role: iam.IRole): iam.IRole {
  return iam.Role.fromRoleArn(scope, 'GivenRole', role.roleArn, { mutable: false });
}

const FUNCTION_ID = lambda.Function.PROPERTY_INJECTION_ID;

/** The props that a property injector cannot override. */
const LOCKED_PROPS = [
  'timeout',
  // In the janitor's VPC, the handler's own ENIs would block the deletion.
  'vpc',
  'vpcSubnets',
  'securityGroups',
  'allowAllOutbound',
  'allowAllIpv6Outbound',
  'allowPublicSubnet',
  'ipv6AllowedForDualStack',
  'filesystem',
  // These require a tenant ID or a version in each invocation, and CloudFormation sends neither.
  'tenancyConfig',
  'durableConfig',
] as const;

/**
 * The CDK runs only the nearest injector. This one calls the injector that it shadows, and then restores LOCKED_PROPS.
 */
export function restrictInjectors(scope: Construct): void {
  const hidden = scope.node.scopes
    .filter((ancestor) => PropertyInjectors.hasPropertyInjectors(ancestor))
    .flatMap((ancestor) => PropertyInjectors.of(ancestor).for(FUNCTION_ID) ?? [])
    .at(-1);
  if (!hidden) return;
  PropertyInjectors.of(scope).add({
    constructUniqueId: FUNCTION_ID,
    inject: (props: lambda.FunctionProps, context: InjectionContext): object => ({
      ...(hidden.inject({ ...props }, context) as object),
      ...Object.fromEntries(LOCKED_PROPS.map((name) => [name, props[name]])),
    }),
  });
}

/** A handler that cannot run would leave a deployment, and then its rollback, waiting for an hour. */
export function findInvocationErrors(handler: CfnResource): string[] {
  const { Runtime, ReservedConcurrentExecutions, TenancyConfig, DurableConfig } = new ResourceResolver().getProperties(
    handler,
  );
  const settings = [
    Number(ReservedConcurrentExecutions) === 0 && 'a reserved concurrency of 0',
    TenancyConfig !== undefined && 'a TenancyConfig',
    DurableConfig !== undefined && 'a DurableConfig',
  ];
  const errors = settings
    .filter(Boolean)
    .map(
      (setting) =>
        `EniJanitor: the handler has ${setting}, so it could never be invoked. ` +
        'Make the Aspect or injector that sets this skip the functions whose path has EniJanitorHandler.',
    );
  if (Runtime === undefined || isSupportedRuntime(Runtime)) return errors;
  const actual = typeof Runtime === 'string' ? Runtime : 'a computed value';
  return [
    ...errors,
    `EniJanitor: the handler's Runtime must be ${EXPECTED_RUNTIME}, but it is ${actual}. ` +
      'Make the Aspect or injector that sets it skip the functions whose path contains EniJanitorHandler.',
  ];
}
