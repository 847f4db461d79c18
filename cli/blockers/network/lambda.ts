// Lambda blockers that ListFunctions does not show: aliases, which block a version's deletion, and event sources.
import { ApiError } from '../../../core/model/api-error.ts';
import type { ErrorCollector } from '../../../core/model/api-error.ts';
import type { Finding } from '../../../core/model/finding.ts';
import { buildAwsCommand } from '../../../core/model/remediation.ts';
import { LATEST } from '../../../core/model/network.ts';
import type { Iteration } from '../../../core/reconcile/reconciler.ts';
import type { Session } from '../../aws/session.ts';
import type { PolledSource } from '../../aws/lambda.ts';
import { getOwnerLifecycle } from '../../../core/model/finding.ts';
import { getPlacementKey } from '../../../core/model/placement.ts';
import { isDraining } from '../../../core/explain/lambda-enis.ts';
import type { Eni } from '../../../core/model/network.ts';
import { matchOwner } from '../../../core/explain/owner-matching.ts';
import { getBlockedResourceIds } from '../../../core/model/scope.ts';

/** Each lookup is a call from the Lambda quota that the account's deployments share. */
const MAX_ALIAS_LOOKUPS = 15;

export async function findAliases(
  { findings, scope }: Iteration,
  session: Session,
  unchecked: ErrorCollector,
): Promise<Finding[]> {
  const byFunctionName = new Map<string, { versions: Set<string>; blockedResourceIds: Set<string> }>();
  for (const { consumers = [], blockedResourceIds } of findings) {
    for (const { name, version } of consumers.filter((consumer) => consumer.version !== LATEST)) {
      const entry = byFunctionName.get(name) ?? { versions: new Set(), blockedResourceIds: new Set() };
      byFunctionName.set(name, entry);
      entry.versions.add(version);
      for (const id of blockedResourceIds) entry.blockedResourceIds.add(id);
    }
  }
  if (byFunctionName.size > MAX_ALIAS_LOOKUPS) {
    const detail = `only the aliases of the first ${MAX_ALIAS_LOOKUPS} functions were read`;
    unchecked.errors.push(new ApiError('rejected', 'lambda:ListAliases', 'TooManyFunctions', detail));
  }

  const found = [...byFunctionName]
    .slice(0, MAX_ALIAS_LOOKUPS)
    .map(async ([name, { versions, blockedResourceIds }]) => {
      const aliases = (await unchecked.tryCall(() => session.functions.listAliases(name))) ?? [];
      return aliases.flatMap((alias): Finding[] => {
        const version = alias.versions.find((candidate) => versions.has(candidate));
        if (!version) return [];
        const pattern = 'lambda delete-alias --function-name {name} --name {alias}';
        return [
          {
            id: `${name}:${alias.name}`,
            type: 'lambda-alias',
            disposition: 'skip',
            blockedResourceIds: [...blockedResourceIds],
            owner: { service: 'lambda', id: `${name}:${version}` },
            summary: `alias ${alias.name} of Lambda function ${name}, which blocks the deletion of version ${version}`,
            advice: 'Point it at another version, or delete it.',
            remediations: buildAwsCommand(pattern, scope.env, { name, alias: alias.name }),
          },
        ];
      });
    });
  return (await Promise.all(found)).flat();
}

const isDocumentDb = (arn = ''): boolean => /^arn:[\w-]+:(rds|docdb):/.test(arn);

/** Returns the ENIs of the event source's broker or cluster. */
function findSourceEnis({ brokerArn = '' }: PolledSource, enis: readonly Eni[]): Eni[] {
  return enis.filter((eni) => {
    const { rule, id } = matchOwner(eni) ?? {};
    // A DocumentDB cluster's ENIs have the RDS description, which does not name the cluster.
    if (isDocumentDb(brokerArn)) return rule?.service === 'rds' && !id;
    return (rule?.service === 'msk' || rule?.service === 'mq') && id !== undefined && brokerArn.endsWith(id);
  });
}

function formatSourceKind(brokerArn = ''): string {
  if (isDocumentDb(brokerArn)) return 'a DocumentDB';
  return brokerArn.includes(':mq:') ? 'an MQ' : 'a Kafka';
}

function evaluateEventSource(
  source: PolledSource,
  draining: readonly Eni[],
  { inventory, scope }: Iteration,
): Finding[] {
  const { uuid, functionName, brokerArn, subnetIds, securityGroupIds } = source;
  const isDatabase = isDocumentDb(brokerArn);
  // A database may have an instance in only one of Lambda's subnets, so only security groups are compared.
  const getKey = (eni: Eni): string => getPlacementKey(isDatabase ? '' : eni.subnetId, eni.securityGroupIds);
  const placementKeys = new Set([
    ...subnetIds.map((subnetId) => getPlacementKey(subnetId, securityGroupIds)),
    ...findSourceEnis(source, inventory.enis).map(getKey),
  ]);
  const matching = draining.filter((eni) => placementKeys.has(getKey(eni)));
  if (placementKeys.size > 0 && matching.length === 0) return [];
  const affectedEnis = matching.length > 0 ? matching : draining;
  const isCertain = matching.length > 0 && !isDatabase;
  return [
    {
      id: uuid,
      type: 'event-source-mapping',
      disposition: matching.length > 0 ? 'skip' : 'wait',
      blockedResourceIds: [...new Set(affectedEnis.flatMap((eni) => getBlockedResourceIds(eni, scope)))],
      description: brokerArn,
      owner: { service: 'lambda', id: functionName },
      summary: `${formatSourceKind(brokerArn)} event source of Lambda function ${functionName}`,
      advice: isCertain
        ? 'Lambda does not release its ENI while it exists.'
        : 'Check that its cluster or broker is in this network. If so, Lambda does not release its ENI while it exists.',
      remediations: buildAwsCommand('lambda delete-event-source-mapping --uuid {uuid}', scope.env, { uuid }),
      ownerLifecycle: getOwnerLifecycle(
        scope.resources.getState('AWS::Lambda::EventSourceMapping', uuid) === 'to-delete',
      ),
    },
  ];
}

/** A Kafka, MQ or DocumentDB event source uses a Lambda ENI that no function lists, so it appears to be draining. */
export async function findEventSources(
  iteration: Iteration,
  session: Session,
  unchecked: ErrorCollector,
): Promise<Finding[]> {
  const ids = new Set(iteration.findings.filter(isDraining).map(({ id }) => id));
  const draining = iteration.inventory.enis.filter(({ id }) => ids.has(id));
  if (draining.length === 0) return [];
  const sources = (await unchecked.tryCall(session.functions.listPolledSources)) ?? [];
  return sources.flatMap((source) => evaluateEventSource(source, draining, iteration));
}
