// Stubs and placeholders for values that a template takes from outside the simulation.
import { createHash } from 'node:crypto';
import { UNKNOWN_VPC } from '../../core/contract.ts';
import type { Names } from '../account/names.ts';
import type { Network } from '../account/network.ts';
import { ALLOW_ALL } from '../account/iam.ts';
import type { Roles } from '../account/iam.ts';
import type { Properties } from './template.ts';

export const PLACEHOLDER = 'placeholder-';

/** Returns a deterministic placeholder. If `name` ends in `Arn`, it has the format of an ARN. */
export function buildPlaceholder(names: Names, name: string): string {
  const text = PLACEHOLDER + name.replace(/\W/g, '-');
  return /arn$/i.test(name) ? names.buildArn('placeholder', `resource/${text}`) : text;
}

const KINDS = { vpc: /^VpcId$/, subnet: /^SubnetIds?$/, sg: /^(GroupSet|VPCSecurityGroups|(\w*Security)?GroupIds?)$/i };

/** Properties whose whole list may be one placeholder, as when it is an attribute of a custom resource. */
const LISTS = /^(SubnetIds|SecurityGroupIds|GroupSet)$/;

/** The ARN of one VPC or subnet in a policy. */
const NETWORK_IN_ARN = /^(arn:\S*):(vpc|subnet)\/([^*]+)$/;

function deriveId(kind: string, text: string): string {
  const isWellFormed = new RegExp(`^${kind}-[0-9a-f]{8,17}$`).test(text);
  return isWellFormed ? text : `${kind}-${createHash('sha256').update(text).digest('hex').slice(0, 17)}`;
}

/** Creates the VPCs, subnets, security groups and roles that a stack imports or looks up. */
export class ExternalStubs {
  /**
   * The VPC referenced last. Imported subnets and security groups are created in it, since a template does not name
   * theirs.
   */
  private vpcId?: string;
  private readonly network: Network;
  private readonly roles: Roles;

  constructor(network: Network, roles: Roles) {
    this.network = network;
    this.roles = roles;
  }

  stubRole(arn?: string): void {
    if (arn && !this.roles.hasRole(arn)) this.roles.put(arn, [ALLOW_ALL]);
  }

  /** Replaces each placeholder and dynamic reference in a network property with the ID of a stub. */
  stubProperties(properties: Properties, parentKey?: string): Properties {
    const entries = Object.entries(properties).map(([key, value]) => {
      const isList = typeof value === 'string' && LISTS.test(key) && value.startsWith(PLACEHOLDER);
      // A nested stack's list parameters are comma-separated strings.
      return [key, this.stubValue(key, isList && parentKey !== 'Parameters' ? [value] : value)] as const;
    });
    return Object.fromEntries(entries);
  }

  private stubValue(key: string, value: unknown): unknown {
    if (Array.isArray(value)) return value.map((item) => this.stubValue(key, item));
    if (typeof value === 'object' && value !== null) return this.stubProperties(value as Properties, key);
    if (typeof value !== 'string' || value === '' || value === UNKNOWN_VPC) return value;
    const [kind] = Object.entries(KINDS).find(([, keys]) => keys.test(key)) ?? [];
    if (!kind) {
      return value.replace(
        NETWORK_IN_ARN,
        (_, start: string, named: string, text: string) => `${start}:${named}/${deriveId(named, text)}`,
      );
    }
    const ids = value.split(',').map((text) => this.stubId(kind, text.trim()));
    return ids.join();
  }

  /** `kind` is `vpc`, `subnet` or `sg`. */
  stubId(kind: string, text: string): string {
    const { network } = this;
    const id = deriveId(kind, text);
    if (network.vpcs.has(id) || network.subnets.has(id) || network.groups.has(id)) return id;

    if (kind === 'vpc') this.vpcId = network.addVpc({ VpcId: id }).VpcId;
    this.vpcId ??= network.addVpc().VpcId;
    if (kind === 'subnet') network.addSubnet(this.vpcId, { SubnetId: id });
    if (kind === 'sg') network.addGroup(this.vpcId, { GroupId: id });
    return id;
  }
}
