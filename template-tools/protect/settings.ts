// Converts the settings in a template's Metadata or in serverless.yml to the construct's props.
import {
  Duration,
  Token,
  aws_iam as iam,
  aws_kms as kms,
  aws_lambda as lambda,
  aws_logs as logs,
  aws_sqs as sqs,
} from 'aws-cdk-lib';
import type { Stack } from 'aws-cdk-lib';
import { EXPECTED_RUNTIME, isSupportedRuntime, JANITOR_SETTINGS } from '../../core/contract.ts';
import { findUnknownKeyError } from '../../core/util/validation.ts';
import { findReferencedNames } from '../../core/template/references.ts';
import { isJsonObject } from '../../core/template/values.ts';
import { Leftover, OnBlocked } from '../../lib/index.ts';
import type { EniJanitorHandlerProps, EniJanitorProps } from '../../lib/index.ts';
import { ResourceResolver } from '../../lib/analysis/resource-resolver.ts';
import { assertValid } from '../../lib/validation.ts';
import { expandSubs } from './cdk-stack.ts';
import type { Request } from './template.ts';

type AllSettings = Omit<EniJanitorProps, 'id'> & { readonly permissionsBoundary?: iam.IManagedPolicy };

interface Context {
  readonly stack: Stack;
  /** The setting's dotted path, for error messages. */
  readonly path: string;
}

interface Setting<Value> {
  readonly expected: string;
  /** Returns `undefined` if `input` is invalid. */
  read(input: unknown, context: Context): Value | undefined;
}
type Settings<Props> = { [Name in keyof Props]-?: Setting<Props[Name]> };

/** A variable such as `${env:X}` always resolves to a string. */
const toText = (input: unknown): string => (typeof input === 'string' ? input : JSON.stringify(input));

const defineChoice = <Value>(choices: Record<string, Value>): Setting<Value> => ({
  expected: `one of ${Object.keys(choices).join(', ')}`,
  read: (input) => new Map(Object.entries(choices)).get(toText(input)),
});

const BOOLEAN_SETTING = defineChoice({ true: true, false: false });

/** Converts `input` to a CDK token, so that the CDK can pass its references to a nested stack. */
const toToken = (input: unknown, stack: Stack): string =>
  Token.asString(new ResourceResolver().resolve(expandSubs(input), stack));

/** A setting that is a string matching `pattern`, or an intrinsic function such as `!ImportValue`. */
const defineReference = <Value>(
  expected: string,
  pattern: RegExp,
  convert: (text: string, stack: Stack) => Value,
): Setting<Value> => ({
  expected,
  read(input, { stack, path }) {
    const unknown = findReferencedNames(input).find((name) => !new ResourceResolver().find(stack, name));
    assertValid(!unknown, `${path} refers to ${unknown}, which is no parameter or resource of the template.`);
    const isFunction = isJsonObject(input) && /^(Ref|Fn::\w+)$/.test(Object.keys(input).join());
    return isFunction || pattern.test(toText(input)) ? convert(toToken(input, stack), stack) : undefined;
  },
});

const RETENTION_DAYS = Object.values(logs.RetentionDays).filter((days) => typeof days === 'number');

const HANDLER_SETTINGS: Settings<Omit<EniJanitorHandlerProps, 'vpc' | 'vpcSubnets' | 'securityGroups'>> = {
  role: defineReference("a role's ARN", /^arn:[\w-]+:iam::\d+:role\/./, (arn, stack) =>
    iam.Role.fromRoleArn(stack, 'Given role', arn, { mutable: false }),
  ),
  logGroup: defineReference("a log group's name", /^[\w./#-]+$/, (name, stack) =>
    logs.LogGroup.fromLogGroupName(stack, 'Given log group', name),
  ),
  logRetention: defineChoice(Object.fromEntries(RETENTION_DAYS.map((days) => [days, days]))),
  encryptionKey: defineReference("a KMS key's ARN", /^arn:[\w-]+:kms:.+:key\/./, (arn, stack) =>
    kms.Key.fromKeyArn(stack, 'Given key', arn),
  ),
  runtime: {
    expected: EXPECTED_RUNTIME,
    read: (input) =>
      isSupportedRuntime(input) ? new lambda.Runtime(toText(input), lambda.RuntimeFamily.NODEJS) : undefined,
  },
  architecture: defineChoice({ x86_64: lambda.Architecture.X86_64, arm64: lambda.Architecture.ARM_64 }),
  memorySize: {
    expected: 'a number of megabytes, such as 1024',
    read: (input) => (/^\d+$/.test(toText(input)) ? Number(input) : undefined),
  },
  tracing: defineChoice({ Active: lambda.Tracing.ACTIVE, PassThrough: lambda.Tracing.PASS_THROUGH }),
  deadLetterQueue: defineReference("a queue's ARN", /^arn:[\w-]+:sqs:.+:.+:./, (arn, stack) =>
    sqs.Queue.fromQueueArn(stack, 'Given queue', arn),
  ),
};

const importBoundary = (arn: string, stack: Stack): iam.IManagedPolicy =>
  iam.ManagedPolicy.fromManagedPolicyArn(stack, 'Given boundary', arn);

const PROTECT_SETTINGS: Settings<AllSettings> = {
  onBlocked: defineChoice(OnBlocked),
  patience: {
    expected: JANITOR_SETTINGS.Patience.expected,
    read(input) {
      const timeoutMs = JANITOR_SETTINGS.Patience.parse(toText(input));
      return timeoutMs === undefined ? undefined : Duration.millis(timeoutMs);
    },
  },
  wholeVpc: BOOLEAN_SETTING,
  groupGuards: BOOLEAN_SETTING,
  dryRun: BOOLEAN_SETTING,
  alsoRemove: {
    expected: `a list of ${JANITOR_SETTINGS.AlsoRemove.choices.join(', ')}`,
    read(input, context) {
      const optIns = [input].flat().map((name) => defineChoice(Leftover).read(name, context));
      return optIns.every((optIn) => optIn !== undefined) ? optIns : undefined;
    },
  },
  serviceToken: defineReference(
    "the provider's ARN, such as !ImportValue eni-janitor-service-token",
    /^arn:[\w-]+:lambda:/,
    String,
  ),
  handler: { expected: 'a map', read: (input, context) => readSettingMap(HANDLER_SETTINGS, input, context) },
  permissionsBoundary: defineReference("a managed policy's ARN", /^arn:[\w-]+:iam::\w+:policy\/./, importBoundary),
};

function readSettingMap<Props>(settings: Settings<Props>, input: unknown, context: Context): Props {
  const settingsByName = new Map<string, Setting<unknown>>(Object.entries(settings));
  const names = [...settingsByName.keys()];
  const prefix = context.path && `${context.path}.`;
  assertValid(isJsonObject(input), `${context.path || 'the settings'} must be a map of any of ${names.join(', ')}.`);
  const unknownKeyError = findUnknownKeyError(input, names, 'setting', prefix);
  assertValid(!unknownKeyError, `${unknownKeyError}`);
  const entries = [...settingsByName].flatMap(([name, setting]) => {
    const [value, path] = [input[name], prefix + name];
    if (value === null || value === undefined) return [];
    const read = setting.read(value, { ...context, path });
    assertValid(
      read !== undefined,
      `${path} must be ${setting.expected}, but it is ${JSON.stringify(value).slice(0, 80)}.`,
    );
    return [[name, read]];
  });
  return Object.fromEntries(entries) as Props;
}

export function readSettings({ settings, settingsPath = '', permissionsBoundary }: Request, stack: Stack): AllSettings {
  const read = readSettingMap(PROTECT_SETTINGS, settings ?? {}, { stack, path: settingsPath });
  if (read.permissionsBoundary || !permissionsBoundary) return read;
  return { ...read, permissionsBoundary: importBoundary(toToken(permissionsBoundary, stack), stack) };
}
