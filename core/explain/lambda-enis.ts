// Explains Lambda ENIs: which functions still use one, and how to move those functions.
import type { Decision, EvaluationContext } from '../model/decision.ts';
import type { Explanation, Finding } from '../model/finding.ts';
import { markAsAlternatives, buildAwsCommand, isShellSafe } from '../model/remediation.ts';
import type { Remediation } from '../model/remediation.ts';
import { LATEST } from '../model/network.ts';
import type { Eni, FunctionVersion } from '../model/network.ts';
import { FUNCTION_TYPE } from '../model/stack-resources.ts';
import { buildDeleteEniCommand } from './service-enis.ts';
import { getRetainVerb } from './ownership.ts';
import type { RemediationPlan } from './remediation.ts';
import { getReplacementSecurityGroupIds, getDeletedSecurityGroupIds, getRetainedSubnetIds } from './remediation.ts';

/** The next run reports the rest. */
const MAX_REMEDIATIONS = 50;
const LAMBDA = { service: 'lambda' };

export const NEVER_DRAINS_WARNING =
  'Lambda may never release an ENI that a Kafka, MQ or DocumentDB event source uses, or whose security groups were edited manually.';

/** An attached Lambda ENI that no function uses. */
export const isDraining = ({ disposition, owner }: Finding): boolean =>
  disposition === 'wait' && owner.service === LAMBDA.service;

export function explainLambdaEni(
  eni: Eni,
  { reasonCode, evidence }: Decision,
  context: EvaluationContext,
): Explanation {
  const { scope, findConsumers } = context;
  const buildExplanation = (summary: string, remediations: Remediation[] = []): Explanation => ({
    owner: LAMBDA,
    summary,
    remediations,
  });
  const unused = evidence === 'scan' ? 'that no function uses' : 'that may be unused';
  const [consumer, ...others] = findConsumers(eni) ?? [];
  if (reasonCode === 'in-use' && consumer) return explainConsumers([consumer, ...others], context);
  switch (reasonCode) {
    case 'released':
      return buildExplanation('an ENI that Lambda has released', buildDeleteEniCommand(eni, scope));
    case 'unused':
      return buildExplanation(`a detached Lambda ENI ${unused}`, buildDeleteEniCommand(eni, scope));
    case 'legacy-attachment': {
      const detach = 'ec2 detach-network-interface --attachment-id {id} --force';
      const remediations = [
        ...buildAwsCommand(detach, scope.env, { id: eni.attachment?.id }),
        ...buildDeleteEniCommand(eni, scope),
      ];
      return buildExplanation(`a pre-2019 Lambda ENI ${unused}`, remediations);
    }
    case 'draining':
      return {
        ...buildExplanation(`a Lambda ENI ${unused}, which AWS has not released yet`),
        advice: 'That usually takes up to 20 minutes, and no command speeds it up.',
      };
    case 'function-scan-failed':
      return buildExplanation('a Lambda ENI whose functions could not be listed');
    case 'declared':
      return buildExplanation("an ENI that is described as Lambda's, but that a stack declares");
    default:
      return buildExplanation('a Lambda ENI');
  }
}

function explainConsumers(consumers: [FunctionVersion, ...FunctionVersion[]], context: EvaluationContext): Explanation {
  const { scope } = context;
  const getState = ({ name }: FunctionVersion): string | undefined => scope.resources.getState(FUNCTION_TYPE, name);
  const externalConsumers = consumers.filter((consumer) => getState(consumer) !== 'to-delete');
  const firstConsumer = externalConsumers[0] ?? consumers[0];
  const name = isShellSafe(firstConsumer.name) ? firstConsumer.name : '(unprintable name)';
  const title = `Lambda function ${name}${firstConsumer.version === LATEST ? '' : ` version ${firstConsumer.version}`}`;
  const owner = {
    ...LAMBDA,
    id: firstConsumer.version === LATEST ? firstConsumer.name : `${firstConsumer.name}:${firstConsumer.version}`,
  };
  if (externalConsumers.length === 0) {
    return {
      ownerLifecycle: 'deleted-with-stack',
      owner,
      summary: `${title}, which is deleted with this stack`,
      remediations: [],
    };
  }
  const stackClause = {
    retained: `this stack ${getRetainVerb(scope.resources.find(FUNCTION_TYPE, firstConsumer.name))}`,
    failed: 'this stack failed to delete',
  }[getState(firstConsumer) ?? ''];
  const externalClause = scope.resources.all.length > 0 ? 'exists outside this stack' : 'still exists';
  const othersClause =
    externalConsumers.length > 1
      ? `, and ${externalConsumers.length - 1} more on the same subnet and security groups`
      : '';
  return {
    owner,
    summary: `${title}, which ${stackClause ?? externalClause}${othersClause}`,
    ...buildConsumerRemediation(externalConsumers, context),
    consumers: externalConsumers,
    ownerLifecycle: externalConsumers.some((consumer) => getState(consumer) === 'retained') ? 'retained' : undefined,
  };
}

const SET_NETWORK = 'lambda update-function-configuration --function-name {name} --vpc-config';

/** Returns `[]` if the function would have no subnet left, or if no replacement security group is known. */
function buildMoveCommands(
  { name, subnetIds, securityGroupIds }: FunctionVersion,
  context: EvaluationContext,
): Remediation[] {
  const { scope } = context;
  const values = {
    name,
    subnetIds: getRetainedSubnetIds(subnetIds, scope),
    securityGroupIds: getReplacementSecurityGroupIds(securityGroupIds, context),
  };
  const changes =
    values.subnetIds.length < subnetIds.length || getDeletedSecurityGroupIds(securityGroupIds, scope).length > 0;
  return changes
    ? buildAwsCommand(`${SET_NETWORK} SubnetIds={subnetIds,},SecurityGroupIds={securityGroupIds,}`, scope.env, values)
    : [];
}

/** $LATEST can be moved. A published version's VpcConfig is immutable, so the version can only be deleted. */
function buildConsumerRemediation(consumers: readonly FunctionVersion[], context: EvaluationContext): RemediationPlan {
  const { env, isVpcPendingDeletion } = context.scope;
  const functions = consumers.filter(({ version }) => version === LATEST).slice(0, MAX_REMEDIATIONS);
  const versions = consumers.filter(({ version }) => version !== LATEST).slice(0, MAX_REMEDIATIONS - functions.length);
  const moves = functions.map((fn) => ({ name: fn.name, move: buildMoveCommands(fn, context)[0] }));
  // Lambda rejects removing a dual-stack function from its VPC unless the same call disables IPv6.
  const leaveVpc = `${SET_NETWORK} SubnetIds=[],SecurityGroupIds=[],Ipv6AllowedForDualStack=false`;
  const remove = 'lambda delete-function --function-name {name}';
  const mayNeedVpc = !isVpcPendingDeletion && moves.some(({ move }) => !move);
  return {
    advice: mayNeedVpc ? 'If it needs the VPC, put other subnets and security groups in the command.' : undefined,
    remediations: [
      ...moves.flatMap(({ name, move }) => move ?? buildAwsCommand(leaveVpc, env, { name })),
      ...versions.flatMap(({ name, version }) =>
        buildAwsCommand(`${remove} --qualifier {version}`, env, { name, version }),
      ),
      ...markAsAlternatives(functions.flatMap(({ name }) => buildAwsCommand(remove, env, { name }))),
    ],
  };
}
