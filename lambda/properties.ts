// Parses a custom resource's properties into the handler's settings.
import {
  defineChoice,
  JANITOR_PARAMETER_NAMES,
  JANITOR_SETTINGS,
  NO_SECURITY_GROUP,
  UNKNOWN_VPC,
  WHOLE_VPC_OPT_IN,
} from '../core/contract.ts';
import type { GuardProperties, JanitorProperties, OptIn, SettingDefinition } from '../core/contract.ts';
import { getJanitorResourceKind } from '../core/stack/janitor-resources.ts';
import type { JanitorResourceKind } from '../core/stack/janitor-resources.ts';

export interface Settings {
  readonly kind: JanitorResourceKind;
  readonly vpcId: string;
  /** These can narrow the scope or identify an unknown VPC. They never widen the scope. */
  readonly subnetIds: readonly string[];
  /** Set only for a guard. */
  readonly securityGroupId?: string;
  readonly failOnBlocked: boolean;
  readonly stallTimeoutMs: number;
  /**
   * The `WholeVpc` property. True adds other stacks' orphans in an imported VPC to the scope. False removes even the
   * ENIs of the stack's functions in a network that the stack does not delete. If it is undefined, those are in scope,
   * and other stacks' orphans are too if the stack has no subnet or security group in the VPC.
   */
  readonly includeImportedVpc?: boolean;
  readonly dryRun: boolean;
  readonly enabledOptIns: ReadonlySet<OptIn>;
  readonly targetsParentStack: boolean;
}

export class InvalidPropertyError extends Error {}

type PropertyName = keyof JanitorProperties | keyof GuardProperties;
type Parser<Value> = Pick<SettingDefinition<Value>, 'expected' | 'parse'> & { readonly defaultText?: string };

const CLOUDFORMATION_PROPERTY_NAMES = ['ServiceToken', 'ServiceTimeout'];
const PROPERTY_NAMES: Record<JanitorResourceKind, PropertyName[]> = {
  janitor: [...JANITOR_PARAMETER_NAMES, 'Host'],
  guard: ['VpcId', 'GroupId', 'DryRun'],
};

const quoteValue = (value: unknown): string => JSON.stringify(value ?? '').slice(0, 80);

const toText = (value: unknown): string =>
  typeof value === 'string' ? value.trim() : (JSON.stringify(value ?? undefined) ?? '');

function throwInvalid(name: PropertyName, value: unknown, expected: string): never {
  throw new InvalidPropertyError(`${name} must be ${expected}, but it is ${quoteValue(value)}.`);
}

/** Returns `undefined` if the value is absent or empty and has no default. */
function parseProperty<Value>(name: PropertyName, value: unknown, parser: Parser<Value>): Value | undefined {
  const text = toText(value) || parser.defaultText;
  return text ? (parser.parse(text) ?? throwInvalid(name, value, parser.expected)) : undefined;
}

/** An optional parameter or a mapping can produce an empty string in a valid template, which means `emptyId`. */
function parseId(name: PropertyName, value: unknown, prefix: string, emptyId: string): string {
  if (value === '') return emptyId;
  const text = toText(value);
  const isValid = new RegExp(`^${prefix}-[0-9a-z]{1,64}$`).test(text);
  return isValid ? text : throwInvalid(name, value, `an id such as ${prefix}-0a1b2c3d`);
}

/** Accepts a list or comma-separated text. */
export const parseList = (value: unknown): string[] =>
  [value]
    .flat()
    .flatMap((item) => toText(item).split(','))
    .map((item) => item.trim())
    .filter(Boolean);

/** The fields of a CloudFormation request that determine the settings. */
interface SettingsSource {
  readonly ResourceType?: string;
  readonly PhysicalResourceId?: string;
  readonly ResourceProperties?: unknown;
}

export function parseSettings(request: SettingsSource): Settings {
  const kind =
    getJanitorResourceKind({ type: request.ResourceType ?? '', physicalId: request.PhysicalResourceId ?? '' }) ??
    'janitor';
  const input = (request.ResourceProperties ?? {}) as Partial<Record<PropertyName, unknown>>;
  const vpcId = parseId('VpcId', input.VpcId, 'vpc', UNKNOWN_VPC);
  // Ignoring a misspelled DryRun would delete resources.
  const validNames = PROPERTY_NAMES[kind];
  const unknownName = Object.keys(input).find(
    (name) => ![...CLOUDFORMATION_PROPERTY_NAMES, ...validNames].includes(name),
  );
  if (unknownName !== undefined) {
    throw new InvalidPropertyError(
      `There is no property ${quoteValue(unknownName)}. The properties are ${validNames.join(', ')}.`,
    );
  }
  const { OnBlocked, Patience, WholeVpc, DryRun, AlsoRemove } = JANITOR_SETTINGS;
  return {
    kind,
    vpcId,
    subnetIds: parseList(input.SubnetIds),
    securityGroupId: kind === 'guard' ? parseId('GroupId', input.GroupId, 'sg', NO_SECURITY_GROUP) : undefined,
    failOnBlocked: parseProperty('OnBlocked', input.OnBlocked, OnBlocked) === 'FAIL',
    stallTimeoutMs: parseProperty('Patience', input.Patience, Patience) as number,
    includeImportedVpc: parseProperty('WholeVpc', input.WholeVpc, WholeVpc),
    dryRun: parseProperty('DryRun', input.DryRun, DryRun) === true,
    enabledOptIns: new Set(
      parseList(input.AlsoRemove).flatMap((name) => parseProperty('AlsoRemove', name, AlsoRemove) ?? []),
    ),
    targetsParentStack: parseProperty('Host', input.Host, defineChoice(['parent'])) === 'parent',
  };
}

/** Removes the opt-ins that a shared provider does not allow. `allowed` is undefined for a stack's own handler. */
export function restrictToAllowed(settings: Settings, allowed: string | undefined): Settings {
  if (allowed === undefined) return settings;
  const names = allowed.split(',').map((name) => name.trim());
  return {
    ...settings,
    enabledOptIns: new Set([...settings.enabledOptIns].filter((optIn) => names.includes(optIn))),
    includeImportedVpc: names.includes(WHOLE_VPC_OPT_IN) ? settings.includeImportedVpc : false,
  };
}
