// Explains instances, ENIs and VPC endpoints that an AWS service manages. EC2 rejects changes to them by anyone else.
import type { EvaluationContext } from '../model/decision.ts';
import type { Explanation } from '../model/finding.ts';
import { buildAwsCommand, sanitizeName } from '../model/remediation.ts';
import { NETWORK_CONNECTOR, EKS_TYPES } from '../model/orphan-types.ts';
import { isDetached } from '../model/network.ts';
import type { Endpoint, Eni } from '../model/network.ts';
import type { Scope } from '../model/scope.ts';
import { findClusterName } from './instance-launchers.ts';
import { formatInstanceDetails } from './instances.ts';
import { inferOwnershipByType, applyOwnership } from './ownership.ts';
import { matchOwner } from './owner-matching.ts';

export interface Manager {
  /** Matched against an operator's principal, or an endpoint's service name and tag keys. */
  readonly pattern: RegExp;
  readonly service: string;
  /** The service's display name. */
  readonly name: string;
  readonly advice: string;
  readonly lookup?: string;
  /** Resource types whose deletion also deletes the managed resource. */
  readonly stackTypes: readonly string[];
}

export const OPERATORS: readonly Manager[] = [
  {
    pattern: NETWORK_CONNECTOR,
    service: 'lambda',
    name: 'a Lambda network connector',
    advice:
      'Delete the connector, or change its network and then delete its earlier versions, which keep their ENIs until then.',
    stackTypes: ['AWS::Lambda::NetworkConnector'],
  },
  {
    pattern: /\blambda\./,
    service: 'lambda',
    name: 'Lambda Managed Instances',
    advice: 'Delete the function versions that use its capacity provider, and then the provider.',
    lookup: 'lambda list-capacity-providers',
    stackTypes: ['AWS::Lambda::CapacityProvider'],
  },
  {
    pattern: /\beks\./,
    service: 'eks',
    name: 'EKS Auto Mode',
    advice: "Change its node pool's node class, or delete the pool or the cluster.",
    lookup: 'eks list-clusters',
    stackTypes: EKS_TYPES,
  },
  {
    pattern: /\becs\./,
    service: 'ecs',
    name: 'ECS Managed Instances',
    advice: 'Change or delete its capacity provider.',
    lookup: 'ecs list-clusters',
    stackTypes: ['AWS::ECS::CapacityProvider'],
  },
];

export const ENDPOINT_MANAGERS: readonly Manager[] = [
  {
    pattern: /elasticache/i,
    service: 'elasticache',
    name: 'ElastiCache Serverless',
    advice:
      'To unblock a security group, give the cache other security groups with aws elasticache modify-serverless-cache. A subnet is unblocked only by aws elasticache delete-serverless-cache, and the cache stores data.',
    lookup: 'elasticache describe-serverless-caches',
    stackTypes: ['AWS::ElastiCache::ServerlessCache'],
  },
  {
    pattern: /(\b|amazon)rds|db-?proxy/i,
    service: 'rds',
    name: 'RDS Proxy',
    advice:
      'To unblock a security group, give the proxy other security groups with aws rds modify-db-proxy. A subnet is unblocked only by aws rds delete-db-proxy.',
    lookup: 'rds describe-db-proxy-endpoints',
    stackTypes: ['AWS::RDS::DBProxy', 'AWS::RDS::DBProxyEndpoint'],
  },
  {
    pattern: /network-?firewall/i,
    service: 'network-firewall',
    name: 'Network Firewall',
    advice:
      'Remove the subnet from the firewall with aws network-firewall disassociate-subnets, or delete the firewall.',
    lookup: 'network-firewall list-firewalls',
    stackTypes: ['AWS::NetworkFirewall::Firewall'],
  },
];

function explainManaged(
  summary: string,
  id: string | undefined,
  manager: Omit<Manager, 'pattern'>,
  scope: Scope,
  /** The name of the resource that manages it, where that is known. */
  managerId?: string,
): Explanation {
  const explanation: Explanation = {
    owner: { service: manager.service, id },
    summary: `${summary}, managed by ${manager.name}`,
    advice: `Only that service can delete it. ${manager.advice}`,
    remediations: manager.lookup ? buildAwsCommand(manager.lookup, scope.env, { id }) : [],
  };
  return applyOwnership(explanation, inferOwnershipByType(scope.resources, manager.stackTypes, managerId));
}

const buildUnknownManager = (principal: string): Omit<Manager, 'pattern'> => ({
  service: /([a-z0-9-]{1,40})\.amazonaws\.com/.exec(principal)?.[1] ?? 'unknown',
  name: sanitizeName(principal) ?? 'an AWS service',
  advice: 'Delete it through that service.',
  stackTypes: [],
});

/** Returns `undefined` if neither the ENI nor its instance has an `Operator`. */
export function explainManagedEni(
  eni: Eni,
  { scope, instances, instanceStates }: EvaluationContext,
): Explanation | undefined {
  const instanceId = eni.attachment?.instanceId;
  const instance = instances.get(instanceId ?? '');
  const principal = eni.operator ?? instance?.operator;
  if (principal === undefined) return undefined;
  // The owner table has more specific advice for a Fargate task, or an instance that is shutting down.
  if (
    instanceId
      ? instanceStates?.get(instanceId) === 'shutting-down'
      : !isDetached(eni) && matchOwner(eni)?.matchedDescription
  ) {
    return undefined;
  }
  const manager = OPERATORS.find(({ pattern }) => pattern.test(principal)) ?? buildUnknownManager(principal);
  const id = sanitizeName(instanceId);
  const tags = instance?.tags ?? {};
  const summary = id ? `instance ${id}${formatInstanceDetails(tags)}` : 'an ENI';
  return explainManaged(summary, id, manager, scope, manager.service === 'eks' ? findClusterName(tags) : undefined);
}

export const OTHER_ENDPOINT_MANAGER: Omit<Manager, 'pattern'> = {
  service: 'vpc-endpoint',
  name: 'an AWS service',
  advice:
    'It is deleted with the resource that it serves, such as an RDS proxy or a serverless cache. Its tags may identify that.',
  lookup: 'ec2 describe-vpc-endpoints --vpc-endpoint-ids {id}',
  stackTypes: [
    ...ENDPOINT_MANAGERS.flatMap(({ stackTypes }) => stackTypes),
    'AWS::OpenSearchServerless::VpcEndpoint',
    'AWS::MWAA::Environment',
    'AWS::Transfer::Server',
  ],
};

/** Returns `undefined` for an endpoint that the account can modify. */
export function explainManagedEndpoint(endpoint: Endpoint, scope: Scope): Explanation | undefined {
  const { id, serviceName, tags, requesterManaged } = endpoint;
  if (!requesterManaged && !('AWSNetworkFirewallManaged' in tags)) return undefined;
  const identifiers = [serviceName, ...Object.keys(tags)].join(' ');
  const manager = ENDPOINT_MANAGERS.find(({ pattern }) => pattern.test(identifiers));
  const service = manager ? undefined : sanitizeName(serviceName);
  return explainManaged(
    `VPC endpoint ${id}${service ? ` to ${service}` : ''}`,
    id,
    manager ?? OTHER_ENDPOINT_MANAGER,
    scope,
  );
}
