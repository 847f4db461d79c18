// IAM roles and policy evaluation.
import { UnsupportedFeatureError, AwsError } from './errors.ts';
import { compileWildcard } from './wildcard.ts';

type OneOrMore<Item> = Item | Item[];

export interface Statement {
  readonly Effect: string;
  readonly Action?: OneOrMore<string>;
  readonly NotAction?: OneOrMore<string>;
  readonly Resource?: OneOrMore<string>;
  readonly NotResource?: OneOrMore<string>;
  readonly Condition?: Record<string, Record<string, OneOrMore<string | boolean>>>;
}

export interface PolicyDocument {
  readonly Statement: OneOrMore<Statement>;
}

/** One resource of an API call, as IAM evaluates it. */
export interface IamResource {
  readonly arn: string;
  /** Condition keys, in lower case. */
  readonly keys?: Record<string, string | undefined>;
}

const COMPARISON =
  /^(?:ForAnyValue:)?(?<kind>Arn|String)(?<not>Not)?(?<how>Equals|Like)(?<anyCase>IgnoreCase)?(?<optional>IfExists)?$/;

function evaluateCondition(operator: string, expected: string[], actual: string | undefined): boolean {
  if (operator === 'Null') return expected.includes(String(actual === undefined));
  const operatorParts = COMPARISON.exec(operator)?.groups;
  if (!operatorParts) throw new UnsupportedFeatureError(`the condition operator ${operator}`);
  if (actual === undefined) return Boolean(operatorParts.not ?? operatorParts.optional);

  const isMatch = (pattern: string): boolean => {
    if (operatorParts.kind === 'Arn' || operatorParts.how === 'Like') return compileWildcard(pattern).test(actual);
    return operatorParts.anyCase ? pattern.toLowerCase() === actual.toLowerCase() : pattern === actual;
  };
  return expected.some(isMatch) !== Boolean(operatorParts.not);
}

function hasMatch(patterns: OneOrMore<string> = [], text: string, ignoreCase: boolean): boolean {
  return [patterns].flat().some((pattern) => compileWildcard(pattern, { ignoreCase }).test(text));
}

function isApplicable(statement: Statement, action: string, { arn, keys = {} }: IamResource): boolean {
  const { Action, NotAction, Resource, NotResource, Condition = {} } = statement;
  if (NotAction ? hasMatch(NotAction, action, true) : !hasMatch(Action, action, true)) return false;
  if (NotResource ? hasMatch(NotResource, arn, false) : !hasMatch(Resource, arn, false)) return false;
  return Object.entries(Condition).every(([operator, valuesByKey]) =>
    Object.entries(valuesByKey).every(([key, expected]) =>
      evaluateCondition(operator, [expected].flat().map(String), keys[key.toLowerCase()]),
    ),
  );
}

export function isAllowedByPolicies(policies: PolicyDocument[], action: string, target: IamResource): boolean {
  const statements = policies.flatMap((policy) => policy.Statement);
  const effects = statements.filter((statement) => isApplicable(statement, action, target)).map(({ Effect }) => Effect);
  return effects.includes('Allow') && !effects.includes('Deny');
}

export const ALLOW_ALL: PolicyDocument = { Statement: { Effect: 'Allow', Action: '*', Resource: '*' } };

/** IAM's default quotas. Sizes are in characters, without whitespace. */
const QUOTAS = { inlineSizePerRole: 10_240, managedPoliciesPerRole: 10, managedPolicySize: 6144 };

interface Role {
  readonly policies: PolicyDocument[];
  readonly managedArns: string[];
  readonly boundaryArn?: string;
}

/** A policy that is attached to a role by another resource. A resource-based policy counts toward no quota. */
interface Grant {
  readonly kind: 'inline' | 'managed' | 'resource-based';
  /** The policy's name, or its ARN if it is managed. */
  readonly name: string;
  readonly document: PolicyDocument;
}

const getRoleName = (nameOrArn: string): string => nameOrArn.slice(nameOrArn.lastIndexOf('/') + 1);
const measurePolicy = (document: PolicyDocument): number => JSON.stringify(document ?? {}).replace(/\s/g, '').length;

/** The current IAM state: a role or policy that CloudFormation has deleted grants nothing. */
export class Roles {
  /** Customer managed policies, by ARN. */
  readonly managedPolicies = new Map<string, PolicyDocument>();
  /** Whether a change that exceeds one of IAM's default quotas throws `LimitExceeded`. */
  enforcesQuotas = true;
  /** Stubs for managed policies that no template declares, by ARN. */
  readonly externalPolicies = new Map<string, PolicyDocument>();
  private readonly roles = new Map<string, Role>();
  /** By role name, then by policy name. */
  private readonly grants = new Map<string, Map<string, Grant>>();

  hasRole(role: string): boolean {
    return this.roles.has(getRoleName(role));
  }

  /** A `boundaryArn` that is not in `managedPolicies` restricts nothing. */
  put(role: string, policies: PolicyDocument[], managedArns: string[] = [], boundaryArn?: string): void {
    const name = getRoleName(role);
    this.assertRoleQuotas(name, { policies, managedArns }, this.getGrants(name));
    this.roles.set(name, { policies, managedArns, boundaryArn });
  }

  remove(role: string): void {
    this.roles.delete(getRoleName(role));
  }

  putManagedPolicy(arn: string, document: PolicyDocument): void {
    const { managedPolicySize } = QUOTAS;
    this.assertQuota(
      measurePolicy(document) <= managedPolicySize,
      `Cannot exceed quota for PolicySize: ${managedPolicySize}`,
    );
    this.managedPolicies.set(arn, document);
  }

  /** Replaces any policy of the same name, as IAM does. Returns a function that revokes the grant. */
  grant(roles: string[], grant: Grant): () => void {
    const names = roles.map(getRoleName);
    for (const name of names) {
      const otherGrants = this.getGrants(name).filter((existing) => existing.name !== grant.name);
      this.assertRoleQuotas(name, this.roles.get(name), [...otherGrants, grant]);
    }
    for (const name of names) this.grants.getOrInsert(name, new Map()).set(grant.name, grant);
    return () => names.forEach((name) => this.grants.get(name)?.delete(grant.name));
  }

  getPolicies(roleArn: string): PolicyDocument[] {
    const name = getRoleName(roleArn);
    const role = this.roles.get(name);
    if (!role) return [];
    const managed = role.managedArns.flatMap(
      (arn) => this.managedPolicies.get(arn) ?? this.externalPolicies.get(arn) ?? [],
    );
    return [...role.policies, ...managed, ...this.getGrants(name).map(({ document }) => document)];
  }

  isAllowed(roleArn: string, action: string, target: IamResource): boolean {
    const boundary = this.managedPolicies.get(this.roles.get(getRoleName(roleArn))?.boundaryArn ?? '');
    return (
      isAllowedByPolicies(this.getPolicies(roleArn), action, target) &&
      (!boundary || isAllowedByPolicies([boundary], action, target))
    );
  }

  private getGrants(roleName: string): Grant[] {
    return [...(this.grants.get(roleName)?.values() ?? [])];
  }

  private assertRoleQuotas(roleName: string, role: Role | undefined, grants: Grant[]): void {
    const { inlineSizePerRole, managedPoliciesPerRole } = QUOTAS;
    const { inline = [], managed = [] } = Object.groupBy(grants, ({ kind }) => kind);
    const inlineDocuments = [...(role?.policies ?? []), ...inline.map(({ document }) => document)];
    const inlineSize = inlineDocuments.reduce((sum, document) => sum + measurePolicy(document), 0);
    const managedArns = new Set([...(role?.managedArns ?? []), ...managed.map(({ name }) => name)]);
    this.assertQuota(
      inlineSize <= inlineSizePerRole,
      `Maximum policy size of ${inlineSizePerRole} bytes exceeded for role ${roleName}`,
    );
    this.assertQuota(
      managedArns.size <= managedPoliciesPerRole,
      `Cannot exceed quota for PoliciesPerRole: ${managedPoliciesPerRole}`,
    );
  }

  private assertQuota(isWithinQuota: boolean, message: string): void {
    if (this.enforcesQuotas && !isWithinQuota) throw new AwsError('LimitExceeded', message, 409);
  }
}
