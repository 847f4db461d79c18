// The names and settings that templates and the handler share. Deployed stacks depend on every value here.
import { MINUTE, parseDuration } from './util/time.ts';

export const JANITOR_TYPE = 'Custom::EniJanitor';
export const GUARD_TYPE = 'Custom::EniJanitorGuard';
/** Exists only in stacks that an earlier release deployed. It is handled as a janitor with `OnBlocked: CONTINUE`. */
export const WATCHER_TYPE = 'Custom::EniJanitorWatcher';
/** The janitor's type in the Serverless Application Repository. */
export const PLAIN_CUSTOM_TYPE = 'AWS::CloudFormation::CustomResource';
export const isCustomType = (type: string): boolean => type.startsWith('Custom::') || type === PLAIN_CUSTOM_TYPE;
/** Gains a hash suffix when an update replaces the network. It also identifies a janitor of PLAIN_CUSTOM_TYPE. */
export const JANITOR_PHYSICAL_ID = 'eni-janitor';
export const SERVICE_TOKEN_EXPORT = 'eni-janitor-service-token';

/** The `VpcId` of a janitor whose template has only subnet IDs, which `SubnetIds` then lists. */
export const UNKNOWN_VPC = 'vpc-unknown';

/** The physical ID of a guard whose `GroupId` is empty, because its function is in no VPC. It matches no ENI. */
export const NO_SECURITY_GROUP = 'sg-none';

const MIN_NODE_VERSION = 26;
export const HANDLER_RUNTIME = `nodejs${MIN_NODE_VERSION}.x`;
export const EXPECTED_RUNTIME = `Node.js ${MIN_NODE_VERSION} or later, such as ${HANDLER_RUNTIME}`;
/** The handler uses APIs that older runtimes lack, so it would crash and leave CloudFormation waiting for an hour. */
export const isSupportedRuntime = (name: unknown): name is string =>
  typeof name === 'string' && Number(/^nodejs(\d+)\.x$/.exec(name)?.[1]) >= MIN_NODE_VERSION;

/** Whether a `DeletionPolicy` or `UpdateReplacePolicy` may retain its resource. True for a computed policy. */
export const isRetainedBy = (policy: unknown): boolean =>
  policy !== undefined && policy !== 'Delete' && policy !== 'Snapshot';

export const OPT_INS = ['GUARDDUTY', 'SERVICE_SECURITY_GROUPS', 'SERVICE_INTERFACES'] as const;
export type OptIn = (typeof OPT_INS)[number];

export const GUARDDUTY_TAG = 'GuardDutyManaged';

/** The environment variable of a shared provider that lists its allowed opt-ins, separated by commas. */
export const ALLOWED_VARIABLE = 'ENI_JANITOR_ALLOWED';
export const WHOLE_VPC_OPT_IN = 'WHOLE_VPC';

export const SERVICE_TIMEOUT_SECONDS = 3600;
/** The handler responds within this time, which is less than SERVICE_TIMEOUT_SECONDS. */
export const MAX_WAIT_MINUTES = 55;
/** Lambda's recursive loop detection stops a chain at 16 invocations, which must together cover MAX_WAIT_MINUTES. */
export const MIN_TIMEOUT_SECONDS = 300;

export const SAFETY_NET_MINUTES = 5;
/** The safety net's environment variables. */
export const DRY_RUN_VARIABLE = 'ENI_JANITOR_DRY_RUN';
export const RETRY_STACKS_VARIABLE = 'ENI_JANITOR_RETRY_STACKS';
export const EXCLUDE_STACKS_VARIABLE = 'ENI_JANITOR_EXCLUDE_STACKS';
export const NOTIFICATION_TOPIC_VARIABLE = 'ENI_JANITOR_NOTIFICATION_TOPIC';
export const SAFETY_NET_SCHEDULE = `rate(${SAFETY_NET_MINUTES} minutes)`;
/** Shorter than the schedule's interval, so that two runs never overlap. */
export const SAFETY_NET_TIMEOUT_SECONDS = SAFETY_NET_MINUTES * 60 - 10;
/** `doctor` invokes a safety net only if it has this description. An older release would start a run on any event. */
export const SAFETY_NET_DESCRIPTION =
  'eni-janitor: the safety net, which deletes the orphaned ENIs that block stack deletions';
export const METRIC_NAMESPACE = 'EniJanitor';
/** The characters of a stack name, plus `*` and `?`. In an ARN, a `/` or `:` could match beyond the name. */
export const NAME_PATTERN = '[A-Za-z*?][A-Za-z0-9*?-]{0,127}';

/** One setting, in the text form that template parameters and resource properties have. */
export interface SettingDefinition<Value = unknown> {
  /** The name in the construct's props and in the settings of `protect`. */
  readonly prop: string;
  /** Applies to an absent or empty value. */
  readonly defaultText: string;
  /** Whether the value is a list, or comma-separated text, to whose items the other fields apply. */
  readonly isList?: boolean;
  /** A setting has either a list of valid texts or a regular expression for them. */
  readonly choices?: readonly string[];
  readonly pattern?: string;
  /** Completes the sentence "The setting must be ...". */
  readonly expected: string;
  /** Returns `undefined` for invalid text. */
  readonly parse: (text: string) => Value | undefined;
}

type ChoiceDefinition<Value> = Required<Pick<SettingDefinition<Value>, 'choices' | 'expected' | 'parse'>>;

export const defineChoice = <Choice extends string>(choices: readonly Choice[]): ChoiceDefinition<Choice> => ({
  choices,
  expected: choices.join(' or '),
  parse: (text) => choices.find((choice) => choice.toLowerCase() === text.toLowerCase()),
});

const BOOLEAN_TEXT = defineChoice(['true', 'false']);
const BOOLEAN: ChoiceDefinition<boolean> = {
  ...BOOLEAN_TEXT,
  parse(text) {
    const choice = BOOLEAN_TEXT.parse(text);
    return choice && choice === 'true';
  },
};

function parseStallTimeoutMs(text: string): number | undefined {
  const timeoutMs = parseDuration(text) ?? 0;
  return timeoutMs >= MINUTE && timeoutMs <= MAX_WAIT_MINUTES * MINUTE ? timeoutMs : undefined;
}

/** The janitor's settings, by the name of their resource property and template parameter. */
export const JANITOR_SETTINGS = {
  OnBlocked: { prop: 'onBlocked', defaultText: 'FAIL', ...defineChoice(['FAIL', 'CONTINUE']) },
  Patience: {
    prop: 'patience',
    defaultText: '25m',
    pattern: '^[0-9]+[sm]$',
    expected: `from 1m to ${MAX_WAIT_MINUTES}m, written like 90s or 25m`,
    parse: parseStallTimeoutMs,
  },
  WholeVpc: { prop: 'wholeVpc', defaultText: '', ...BOOLEAN },
  DryRun: { prop: 'dryRun', defaultText: 'false', ...BOOLEAN },
  AlsoRemove: { prop: 'alsoRemove', defaultText: '', isList: true, ...defineChoice(OPT_INS) },
} as const satisfies Record<string, SettingDefinition>;

export type SettingName = keyof typeof JANITOR_SETTINGS;
export const SETTING_NAMES = Object.keys(JANITOR_SETTINGS) as SettingName[];

/** The parameters of the nested templates that they pass on to the janitor. */
export const JANITOR_PARAMETER_NAMES = ['VpcId', 'SubnetIds', 'SecurityGroupIds', ...SETTING_NAMES] as const;

export interface JanitorProperties extends Readonly<Partial<Record<SettingName, string | string[]>>> {
  readonly VpcId: string;
  /** These two make the janitor depend on the resources that they list. They never widen the handler's scope. */
  readonly SubnetIds?: string | string[];
  readonly SecurityGroupIds?: string | string[];
  /** `parent` in the nested templates, whose janitor acts for the parent stack. */
  readonly Host?: string;
}

export interface GuardProperties {
  readonly VpcId: string;
  readonly GroupId: string;
  readonly DryRun?: string;
}
