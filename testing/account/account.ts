import type { Clock } from './clock.ts';
import { Functions } from './functions.ts';
import { ASSUMPTIONS } from './assumptions.ts';
import type { Assumptions } from './assumptions.ts';
import { DEFAULT_LAMBDA_BEHAVIOR, Hyperplane } from './hyperplane.ts';
import type { LambdaBehavior } from './hyperplane.ts';
import { Journal } from './journal.ts';
import type { Names } from './names.ts';
import { Network } from './network.ts';
import { Roles } from './iam.ts';
import type { StackRecord } from './stack-record.ts';

/** The credentials of one execution environment. An access key without a session has every permission. */
export interface RoleSession {
  readonly roleArn: string;
  readonly functionArn: string;
  /** The length of the invocation chain that ends in the running one. Undefined while the environment is frozen. */
  readonly invocationDepth: number | undefined;
  /** Marks the request from this client port as hanging, so that the clock can advance without it. */
  markStalled(port: number): void;
}

/** An EventBridge rule, in the shape of the API's responses. Tests may change it to simulate drift. */
export interface EventRule {
  readonly Name: string;
  readonly Arn: string;
  readonly ScheduleExpression?: string;
  State: string;
  Targets: { Id?: string; Arn: string; Input?: string }[];
}

export interface Topic {
  /** The KMS key that encrypts it, which a publisher must be allowed to use. */
  readonly kmsKeyArn?: string;
}

/** Throws on an unknown key, because tests are not type-checked and would silently run with the default. */
function applyOverrides<Settings extends object>(defaults: Settings, overrides: Partial<Settings> = {}): Settings {
  const unknownKey = Object.keys(overrides).find((key) => !(key in defaults));
  if (unknownKey) throw new Error(`Unknown setting ${unknownKey}. Use one of ${Object.keys(defaults).join(', ')}.`);
  return { ...defaults, ...Object.fromEntries(Object.entries(overrides).filter(([, value]) => value !== undefined)) };
}

/** One simulated account in one Region. */
export class Account {
  readonly journal = new Journal();
  readonly roles = new Roles();
  readonly stacks: StackRecord[] = [];
  /** By name. */
  readonly eventRules = new Map<string, EventRule>();
  /** By ARN, which may be in another account. A topic's policy is assumed to allow this account. */
  readonly topics = new Map<string, Topic>();
  /** By access key. */
  readonly sessions = new Map<string, RoleSession>();
  readonly assumptions: Assumptions;
  readonly network: Network;
  readonly hyperplane: Hyperplane;
  readonly functions: Functions;
  readonly names: Names;
  readonly clock: Clock;

  constructor(names: Names, clock: Clock, lambda?: Partial<LambdaBehavior>, assumptions?: Partial<Assumptions>) {
    this.names = names;
    this.clock = clock;
    this.assumptions = applyOverrides(ASSUMPTIONS, assumptions);
    this.network = new Network(names, clock);
    this.hyperplane = new Hyperplane(
      this.network,
      this.roles,
      this.assumptions,
      applyOverrides(DEFAULT_LAMBDA_BEHAVIOR, lambda),
    );
    this.functions = new Functions(this.network, this.hyperplane);
  }
}
