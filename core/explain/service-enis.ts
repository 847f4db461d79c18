// Explains an ENI that is not Lambda's, from the owner table.
import type { EvaluationContext } from '../model/decision.ts';
import type { Explanation } from '../model/finding.ts';
import { buildAwsCommand, interpolatePattern, sanitizeName } from '../model/remediation.ts';
import type { Remediation } from '../model/remediation.ts';
import { ORPHANING_SERVICES } from '../model/orphan-types.ts';
import { isDetached } from '../model/network.ts';
import type { Eni } from '../model/network.ts';
import type { Scope } from '../model/scope.ts';
import { MINUTE } from '../util/time.ts';
import { explainInstance } from './instances.ts';
import { INSTANCE_OWNER } from './eni-owners.ts';
import { inferOwnershipByType, inferOwnershipBySecurityGroups, getOwnership, applyOwnership } from './ownership.ts';
import type { Ownership } from './ownership.ts';
import type { OwnerMatch } from './owner-matching.ts';
import { buildOwnerRemediation } from './remediation.ts';

/** An owner whose state cannot be read is assumed to exist if its ENI is still attached this long after its deletion. */
const MAX_RELEASE_DELAY_MS = 20 * MINUTE;

export const buildDeleteEniCommand = ({ id }: Eni, { env }: Scope): Remediation[] =>
  buildAwsCommand('ec2 delete-network-interface --network-interface-id {id}', env, { id });

export function explainUnknownEni(eni: Eni, { scope }: EvaluationContext): Explanation {
  const { id } = eni;
  const type = eni.type === 'interface' ? undefined : sanitizeName(eni.type);
  const requester = sanitizeName(eni.requesterId);
  const details = [type && `type ${type}`, requester && `requester ${requester}`].filter(Boolean).join(' and ');
  const pattern = 'cloudtrail lookup-events --lookup-attributes AttributeKey=ResourceName,AttributeValue={id}';
  const lookup = buildAwsCommand(pattern, scope.env, { id });
  return {
    owner: { service: 'unknown' },
    summary: `${isDetached(eni) ? 'a detached' : 'an attached'} ENI whose owner is unknown${details && `, with ${details}`}`,
    advice: 'CloudTrail shows who created it, if that was in the last 90 days.',
    remediations: isDetached(eni)
      ? [...lookup, ...buildDeleteEniCommand(eni, scope)]
      : [
          ...buildAwsCommand('ec2 describe-network-interfaces --network-interface-ids {id}', scope.env, { id }),
          ...lookup,
        ],
  };
}

export function explainServiceEni(eni: Eni, match: OwnerMatch, context: EvaluationContext): Explanation {
  const { rule, id } = match;
  const parentId = sanitizeName(match.captured?.of);
  const { scope } = context;
  const owner = { service: rule.service, id };
  const article = /^(?:[aeiouAEIO]|RDS|MSK|MQ|FSx)/.test(rule.noun) ? 'an' : 'a';
  const title = id ? `${rule.noun} ${id}${parentId ? ` of ${parentId}` : ''}` : `${article} ${rule.noun}`;
  const ownership = getOwnershipByRule(eni, match, scope);
  const buildExplanation = (rest: Omit<Explanation, 'owner'>): Explanation =>
    applyOwnership({ owner, ...rest }, ownership);

  const releaseClause = !isDetached(eni) && findReleaseClause(eni, match, ownership, context);
  if (releaseClause) {
    const advice = `AWS releases its ENI automatically${rule.eniReleaseDelay ? `, after ${rule.eniReleaseDelay}` : ''}.`;
    return {
      ownerLifecycle: 'releasing',
      owner,
      summary: `${title}, which ${releaseClause}`,
      advice,
      remediations: [],
    };
  }
  const isOrphaningService = Object.values(ORPHANING_SERVICES).some(
    ({ description }) => description === rule.description,
  );
  // Deleting the owner would not delete an ENI that it has already detached.
  if (isDetached(eni) && (!eni.requesterManaged || isOrphaningService || rule.eniReleaseDelay)) {
    const advice = rule.eniReleaseDelay && `AWS should delete it automatically, after ${rule.eniReleaseDelay}.`;
    return buildExplanation({
      summary: `a detached ENI of ${title}`,
      advice,
      remediations: buildDeleteEniCommand(eni, scope),
    });
  }
  const instanceExplanation =
    rule.resource === INSTANCE_OWNER.resource && explainInstance(eni, { owner, summary: title }, context);
  const explanation =
    instanceExplanation ||
    buildExplanation({ summary: title, deletesData: rule.deletesData, ...buildOwnerRemediation(eni, match, context) });
  if (ownership.state !== 'deleted') return explanation;
  return {
    ...explanation,
    summary: `${explanation.summary}, which CloudFormation recorded as deleted but still has an ENI attached`,
  };
}

function getOwnershipByRule(eni: Eni, { rule, id }: OwnerMatch, scope: Scope): Ownership {
  const { resource, stackTypes = [], hasUnrelatedPhysicalId } = rule;
  const physicalId = resource && interpolatePattern(resource.physicalId ?? '{id}', { ...scope.env, id });
  const stackResource = resource && physicalId ? scope.resources.find(resource.type, physicalId) : undefined;
  if (stackResource) return getOwnership(stackResource);
  // An ENI on an instance has different security groups from the cluster or service that attached it.
  if (!resource && !id && !rule.attachesToInstances)
    return inferOwnershipBySecurityGroups(scope.resources, stackTypes, eni.securityGroupIds);
  if (!resource) return inferOwnershipByType(scope.resources, stackTypes, hasUnrelatedPhysicalId ? undefined : id);
  // Without an ID, any stack resource of the owner's type may be the owner.
  if (!physicalId) return inferOwnershipByType(scope.resources, [resource.type, ...stackTypes]);
  return scope.resources.hasPendingDeletion(stackTypes) ? { state: 'to-delete' } : {};
}

/** Returns why AWS will release the ENI without manual action. The owner's live state overrides CloudFormation's record. */
function findReleaseClause(
  eni: Eni,
  { rule, id = '' }: OwnerMatch,
  { deletedAt }: Ownership,
  { instanceStates, existingOwnerIds, deletedOwnerIds, now }: EvaluationContext,
): string | undefined {
  if (instanceStates?.get(eni.attachment?.instanceId ?? '') === 'shutting-down') return 'is shutting down';
  if (existingOwnerIds.has(id)) return undefined;
  const isRecordTrusted =
    deletedAt !== undefined && (rule.eniReleaseDelay !== undefined || now - deletedAt <= MAX_RELEASE_DELAY_MS);
  return isRecordTrusted || deletedOwnerIds.has(id) ? 'is already deleted' : undefined;
}
