// Providers of roles and of the resources that grant them permissions.
import { AwsError } from '../../account/errors.ts';
import type { PolicyDocument } from '../../account/iam.ts';
import { ALLOW_ALL } from '../../account/iam.ts';
import { generateName, createReplacingProvider } from '../provider.ts';
import type { ResourceProvider, Provisioned, ResourceRequest } from '../provider.ts';

const AWS_MANAGED = ':iam::aws:policy/';
/** The AWS managed policies that let Lambda delete ENIs. Here they grant only that, and all others grant nothing. */
const ENI_DELETING_POLICIES =
  /\/(AWSLambda(VPCAccessExecutionRole|ENIManagementAccess|MSKExecutionRole)|(Administrator|PowerUser|Amazon(EC2|VPC)Full)Access)$/;
const DELETE_ENI_POLICY = { Statement: { Effect: 'Allow', Action: 'ec2:DeleteNetworkInterface', Resource: '*' } };

/** Returns the stub for a managed policy that no template declares, or `undefined`. */
function findExternalPolicy(
  arn: string,
  { account, externalStubs }: ResourceRequest<unknown>,
): PolicyDocument | undefined {
  if (arn.includes(AWS_MANAGED)) return ENI_DELETING_POLICIES.test(arn) ? DELETE_ENI_POLICY : undefined;
  return externalStubs && !account.roles.managedPolicies.has(arn) ? ALLOW_ALL : undefined;
}

/** Returns a provider whose update removes the resource and calls `apply` again with the same generated name. */
function createReapplyingProvider<Props>(
  apply: (request: ResourceRequest<Props>, name: string) => Provisioned<Props> & { remove(): void },
): ResourceProvider<Props> {
  function provide(request: ResourceRequest<Props>, name: string): Provisioned<Props> {
    const applied = apply(request, name);
    return {
      ...applied,
      update(next) {
        applied.remove();
        return provide(next, name);
      },
    };
  }
  return (request) => provide(request, generateName(request));
}

interface RoleProperties {
  readonly RoleName?: string;
  readonly Path?: string;
  readonly Policies?: { PolicyDocument: PolicyDocument }[];
  readonly ManagedPolicyArns?: string | string[];
  readonly PermissionsBoundary?: string;
}

const role = createReapplyingProvider<RoleProperties>((request, name) => {
  const { roles, names } = request.account;
  const {
    RoleName = name,
    Path = '/',
    Policies = [],
    ManagedPolicyArns = [],
    PermissionsBoundary,
  } = request.properties;
  const managedArns = [ManagedPolicyArns].flat();
  for (const arn of managedArns) {
    const document = findExternalPolicy(arn, request);
    if (document) roles.externalPolicies.set(arn, document);
  }
  const documents = Policies.map((inline) => inline.PolicyDocument);
  roles.put(RoleName, documents, managedArns, PermissionsBoundary);
  return {
    physicalId: RoleName,
    attributes: { Arn: names.buildArn('iam', `role${Path}${RoleName}`) },
    remove: () => roles.remove(RoleName),
  };
});

interface PolicyProperties {
  readonly Roles?: string[];
  readonly PolicyName?: string;
  readonly PolicyDocument: PolicyDocument;
}

const policy = createReapplyingProvider<PolicyProperties>(({ account, properties }, name) => {
  const { Roles = [], PolicyName = name, PolicyDocument } = properties;
  return {
    physicalId: name,
    remove: account.roles.grant(Roles, { kind: 'inline', name: PolicyName, document: PolicyDocument }),
  };
});

/** A new `PolicyName` or `RoleName` is a replacement, so the old policy exists until the update cleanup. */
const putRolePolicy: ResourceProvider<PolicyProperties & { RoleName: string }> = ({
  account,
  logicalId,
  properties,
}) => {
  const { RoleName, PolicyName = logicalId, PolicyDocument } = properties;
  const remove = account.roles.grant([RoleName], { kind: 'inline', name: PolicyName, document: PolicyDocument });
  return { physicalId: `${PolicyName}|${RoleName}`, update: putRolePolicy, remove };
};

interface ManagedPolicyProperties extends PolicyProperties {
  readonly ManagedPolicyName?: string;
  readonly Description?: string;
  readonly Path?: string;
}

/** A replacement is attached before the update cleanup detaches the old policy, so both count toward the role's quota. */
const managedPolicy = createReplacingProvider<ManagedPolicyProperties>(
  ['ManagedPolicyName', 'Path', 'Description'],
  (request) => {
    const { roles, names } = request.account;
    const { ManagedPolicyName = generateName(request), Path = '/' } = request.properties;
    const PolicyArn = names.buildArn('iam', `policy${Path}${ManagedPolicyName}`);
    if (roles.managedPolicies.has(PolicyArn)) {
      const message = `A policy called ${ManagedPolicyName} already exists. Duplicate names are not allowed.`;
      throw new AwsError('EntityAlreadyExists', message, 409);
    }
    function attachPolicy({ Roles = [], PolicyDocument }: ManagedPolicyProperties): () => void {
      roles.putManagedPolicy(PolicyArn, PolicyDocument);
      return roles.grant(Roles, { kind: 'managed', name: PolicyArn, document: PolicyDocument });
    }
    let detachPolicy = attachPolicy(request.properties);
    return {
      physicalId: PolicyArn,
      attributes: { PolicyArn },
      modify(properties) {
        detachPolicy();
        detachPolicy = attachPolicy(properties);
      },
      remove() {
        detachPolicy();
        roles.managedPolicies.delete(PolicyArn);
      },
    };
  },
);

/** Within one account, a function's resource-based policy is sufficient to let a principal invoke it. */
interface PermissionProperties {
  readonly Principal: string;
  readonly Action: string;
  readonly FunctionName: string;
  readonly SourceArn?: string;
}

const permission = createReapplyingProvider<PermissionProperties>((request, name) => {
  const { roles, functions } = request.account;
  const { Action, FunctionName, SourceArn } = request.properties;
  const principal = String(request.properties.Principal);
  const Statement = { Effect: 'Allow', Action, Resource: functions.getArn(FunctionName) };
  const revoke = roles.grant([principal], { kind: 'resource-based', name, document: { Statement } });
  const policyStatement = {
    Sid: name,
    ...Statement,
    Principal: principal.endsWith('.amazonaws.com') ? { Service: principal } : { AWS: principal },
    Condition: SourceArn && { ArnLike: { 'AWS:SourceArn': SourceArn } },
  };
  functions.policyStatements.add(policyStatement);
  return {
    physicalId: name,
    remove() {
      functions.policyStatements.delete(policyStatement);
      revoke();
    },
  };
});

export const IAM_PROVIDERS = {
  'AWS::IAM::Role': role,
  'AWS::IAM::Policy': policy,
  'AWS::IAM::RolePolicy': putRolePolicy,
  'AWS::IAM::ManagedPolicy': managedPolicy,
  'AWS::Lambda::Permission': permission,
};
