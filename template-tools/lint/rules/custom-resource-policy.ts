import { findReferencedNames } from '../../../core/template/references.ts';
import { FUNCTION_TYPES } from '../../../core/template/types.ts';
import { getIfBranches, asList, getPath, isAbsent } from '../../../core/template/values.ts';
import { findUserCustomResources, isCdkProvider, resolveProvider } from '../../model/custom-resources.ts';
import type { Deployment } from '../../model/deployment.ts';
import type { Resource } from '../../model/resource.ts';
import { CONNECTOR_TYPE } from '../../model/sam.ts';
import { formatPlaceholder, toCanonicalText } from '../../model/values.ts';
import {
  buildDependsOnRemediation,
  findUnorderedDependencies,
  reportSkippedCheck,
  DEPENDS_ON_UNEXPANDED,
  reportProblem,
  formatIds,
} from './rule.ts';
import type { Problem, Rule } from './rule.ts';

const ROLE_TYPE = 'AWS::IAM::Role';
const POLICY_TYPES = ['AWS::IAM::Policy', 'AWS::IAM::ManagedPolicy', 'AWS::IAM::RolePolicy'];

/**
 * Returns keys that are equal for a role's name and its ARN. Sharing only a parameter does not make two roles equal.
 */
function getRoleKeys(deployment: Deployment, role: unknown): string[] {
  const name = toCanonicalText(role)
    ?.replace(/\.Arn\}$/, '}')
    .split('/')
    .at(-1);
  if (name === undefined) return [...findReferencedNames(role).map(formatPlaceholder), JSON.stringify(role)];
  return [name, ...deployment.findReferenced(role, ROLE_TYPE).map(({ id }) => formatPlaceholder(id))];
}

function getFunctionRoleKeys(deployment: Deployment, { id, properties: { Role } }: Resource): string[] {
  // SAM generates the role `<LogicalId>Role` for a function that has none.
  if (isAbsent(Role)) return [formatPlaceholder(`${id}Role`)];
  const givenNames = deployment
    .findReferenced(Role, ROLE_TYPE)
    .flatMap(({ properties }) => asList(properties.RoleName));
  return [Role, ...givenNames].flatMap((role) => getRoleKeys(deployment, role));
}

/** Groups the separate policy resources by role key. A role does not depend on them. */
function groupPoliciesByRole(deployment: Deployment): Map<string, Resource[]> {
  const byRole = new Map<string, Resource[]>();
  for (const policy of deployment.filterByType(...POLICY_TYPES)) {
    const roles = asList(policy.properties.Roles ?? policy.properties.RoleName);
    for (const key of roles.flatMap((role) => getRoleKeys(deployment, role))) byRole.getOrInsert(key, []).push(policy);
  }
  // SAM turns a connector into a policy on the role of its source.
  for (const connector of deployment.filterByType(CONNECTOR_TYPE)) {
    const source = { Ref: connector.template.getQualifiedName(String(getPath(connector.properties, 'Source', 'Id'))) };
    const keys = deployment
      .findReferenced(source, ...FUNCTION_TYPES)
      .flatMap((candidate) => getFunctionRoleKeys(deployment, candidate));
    for (const key of keys) byRole.getOrInsert(key, []).push(connector);
  }
  return byRole;
}

/** A function can run and respond without these actions. */
const OBSERVABILITY_ACTIONS =
  /^(logs:(\*|Create(Log)?(Group|Stream|\*)|PutLogEvents|Put\*|Describe.*|Tag.*)|xray:.*)$/i;
/** A CDK `Provider` grants itself this action, only to wait for an inactive function. */
const CDK_PROVIDER_ACTION = 'lambda:GetFunction';

function mayBeNeeded({ properties }: Resource, byCdkProvider: boolean): boolean {
  const statements = asList(getPath(properties.PolicyDocument, 'Statement')).flatMap(getIfBranches);
  const isOptional = (action: unknown): boolean =>
    typeof action === 'string' &&
    (OBSERVABILITY_ACTIONS.test(action) || (byCdkProvider && action === CDK_PROVIDER_ACTION));
  const hasRequiredAction = (statement: unknown): boolean =>
    getPath(statement, 'Effect') !== 'Deny' && !asList(getPath(statement, 'Action') ?? '*').every(isOptional);
  return statements.length === 0 || statements.some(hasRequiredAction);
}

function evaluateResource(
  deployment: Deployment,
  resource: Resource,
  byRole: ReadonlyMap<string, Resource[]>,
): Problem[] {
  const { handlers, workers, delivery } = resolveProvider(deployment, resource);
  const policies = new Set(
    workers.flatMap((candidate) => getFunctionRoleKeys(deployment, candidate)).flatMap((key) => byRole.get(key) ?? []),
  );
  const needed = [...policies].filter((policy) => mayBeNeeded(policy, handlers.some(isCdkProvider)));
  const unordered = findUnorderedDependencies(deployment, resource, [...needed, ...delivery]);
  if (unordered.length === 0) return [];
  if (deployment.mayDependOnUnexpanded(resource)) return [reportSkippedCheck(resource, DEPENDS_ON_UNEXPANDED)];
  const reason = `It is handled by ${formatIds(workers)} using ${formatIds(unordered)}, which may be deleted first.`;
  return [reportProblem(resource, reason, buildDependsOnRemediation(resource, unordered))];
}

export const customResourcePolicy: Rule = {
  name: 'custom-resource-policy',
  severity: 'error',
  summary:
    "A custom resource does not depend on a separate policy of its handler's role, or on its handler's subscription.",
  explanation:
    'Without its policy the handler gets AccessDenied, and without its subscription no request, so the deletion fails or hangs.',
  help: 'Make the custom resource depend on the policy or the subscription.',
  evaluate(deployment) {
    const byRole = groupPoliciesByRole(deployment);
    return findUserCustomResources(deployment).flatMap((resource) => evaluateResource(deployment, resource, byRole));
  },
};
