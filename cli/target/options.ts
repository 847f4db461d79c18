// Parses and validates the target options, before any AWS API call.
import type { AuthenticationOptions } from '../aws/authentication.ts';
import { UsageError } from '../errors.ts';

export interface TargetOptions extends AuthenticationOptions {
  readonly stack?: string[];
  readonly vpc?: string[];
  readonly subnet?: string[];
  readonly securityGroup?: string[];
  readonly interface?: string[];
}

export interface ExplainOptions extends TargetOptions {
  readonly error?: string;
  readonly watch?: boolean;
}

export const TARGET_KINDS = {
  stack: {
    flag: '--stack',
    noun: 'stack',
    pattern: /^([A-Za-z][A-Za-z0-9-]{0,127}|arn:[\w:/-]{1,400})$/,
    example: 'pr-123',
  },
  vpc: { flag: '--vpc', noun: 'VPC', pattern: /^vpc-[0-9a-f]{1,32}$/, example: 'vpc-0a1b2c3d' },
  subnet: { flag: '--subnet', noun: 'subnet', pattern: /^subnet-[0-9a-f]{1,32}$/, example: 'subnet-0a1b2c3d' },
  group: { flag: '--security-group', noun: 'security group', pattern: /^sg-[0-9a-f]{1,32}$/, example: 'sg-0a1b2c3d' },
  interface: {
    flag: '--interface',
    noun: 'network interface',
    pattern: /^eni-[0-9a-f]{1,32}$/,
    example: 'eni-0a1b2c3d',
  },
} as const;

export type TargetKind = keyof typeof TARGET_KINDS;

export interface Target {
  /** A stack excludes the other kinds. Only a pasted error has IDs of several kinds. */
  readonly ids: Readonly<Partial<Record<TargetKind, readonly string[]>>>;
  /** The IDs come from an earlier error or scan, so some of the resources may no longer exist. */
  readonly mayBeStale?: boolean;
  /** The service role that a pasted error says cannot be assumed. */
  readonly pastedRole?: string;
  /** VPCs in which only the detachment of the internet gateway is the target. */
  readonly gatewayVpcIds?: readonly string[];
  /** Gateways and endpoints without ENIs. */
  readonly components?: readonly { readonly id: string; readonly vpcId: string }[];
  /** What a pasted error named, if `ids` does not show that. */
  readonly description?: string;
}

export const getIdsByKind = ({ ids }: Target): [TargetKind, readonly string[]][] =>
  (Object.entries(ids) as [TargetKind, readonly string[] | undefined][]).flatMap(([kind, input]) =>
    input ? [[kind, input]] : [],
  );

function validateIds(kind: TargetKind, input: readonly string[]): Target {
  const ids = [...new Set(input)];
  const { flag, noun, pattern, example } = TARGET_KINDS[kind];
  if (ids.length > 1 && (kind === 'stack' || kind === 'vpc')) throw new UsageError(`${flag} takes one ${noun}.`);
  const malformed = ids.find((id) => !pattern.test(id));
  if (malformed !== undefined) {
    throw new UsageError(
      `'${malformed.slice(0, 80)}' is not a ${noun} ${kind === 'stack' ? 'name' : 'ID'}, which looks like ${example}.`,
    );
  }
  return { ids: { [kind]: ids } };
}

/** Returns `undefined` if the command's own target option, `otherFlag`, is set instead. */
export function readTarget(options: TargetOptions, otherFlag: string, other: string | undefined): Target | undefined {
  const { stack, vpc, subnet, securityGroup: group } = options;
  const input = getIdsByKind({ ids: { stack, vpc, subnet, group, interface: options.interface } });
  if (input.length === (other === undefined ? 1 : 0)) return input[0] && validateIds(...input[0]);
  const flags = Object.values(TARGET_KINDS).map(({ flag }) => flag);
  throw new UsageError(`Pass exactly one of a stack name, ${flags.join(', ')} and ${otherFlag}.`);
}
