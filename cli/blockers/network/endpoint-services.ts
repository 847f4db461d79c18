// AWS rejects the deletion of a Network or Gateway Load Balancer while a VPC endpoint service uses it.
import type { ErrorCollector } from '../../../core/model/api-error.ts';
import { getOwnerLifecycle } from '../../../core/model/finding.ts';
import type { Finding } from '../../../core/model/finding.ts';
import { buildAwsCommand } from '../../../core/model/remediation.ts';
import type { Remediation } from '../../../core/model/remediation.ts';
import type { StackResources } from '../../../core/model/stack-resources.ts';
import { joinSentences } from '../../../core/util/text.ts';
import type { EndpointService } from '../../aws/live-state.ts';
import type { Session } from '../../aws/session.ts';

/** The IDs of the resources that each load balancer blocks, by the load balancer's ARN. */
export type BlockedIdsByArn = ReadonlyMap<string, readonly string[]>;

export const supportsEndpointServices = (arn: string): boolean => /:loadbalancer\/(net|gwy)\//.test(arn);

/** The load balancers that `findings` advise deleting, with no less destructive command. */
export function getLoadBalancersToDelete(findings: readonly Finding[]): BlockedIdsByArn {
  const blockedIds = new Map<string, string[]>();
  for (const { remediations, blockedResourceIds } of findings) {
    const firstChange = remediations.find(({ destructive }) => destructive);
    const arn = firstChange?.argv[2] === 'delete-load-balancer' && firstChange.argv.find(supportsEndpointServices);
    if (arn) blockedIds.getOrInsert(arn, []).push(...blockedResourceIds);
  }
  return blockedIds;
}

/** @param endpointIds The connected endpoints, or `undefined` if they could not be read. */
function buildDeleteCommands(id: string, endpointIds: string[] | undefined, { env }: Session): Remediation[] {
  const lookup = 'ec2 describe-vpc-endpoint-connections --filters Name=service-id,Values={id}';
  const reject = 'ec2 reject-vpc-endpoint-connections --service-id {id} --vpc-endpoint-ids {endpointIds}';
  return [
    ...(endpointIds ? buildAwsCommand(reject, env, { id, endpointIds }) : buildAwsCommand(lookup, env, { id })),
    ...buildAwsCommand('ec2 delete-vpc-endpoint-service-configurations --service-ids {id}', env, { id }),
  ];
}

function buildRemoveCommands(id: string, arns: readonly string[], { env }: Session): Remediation[] {
  const isGateway = arns.some((arn) => arn.includes('/gwy/'));
  const pattern = `ec2 modify-vpc-endpoint-service-configuration --service-id {id} --remove-${isGateway ? 'gateway' : 'network'}-load-balancer-arns {arns}`;
  return buildAwsCommand(pattern, env, { id, arns });
}

export async function findEndpointServices(
  blockedIds: BlockedIdsByArn,
  resources: StackResources,
  session: Session,
  collector: ErrorCollector,
): Promise<Finding[]> {
  if (blockedIds.size === 0) return [];
  const { env, liveState } = session;

  async function evaluateService({ id, loadBalancerArns }: EndpointService): Promise<Finding[]> {
    const arns = loadBalancerArns.filter((arn) => blockedIds.has(arn));
    if (arns.length === 0) return [];
    const hasOtherLoadBalancer = arns.length < loadBalancerArns.length;
    const endpointIds = hasOtherLoadBalancer
      ? []
      : await collector.tryCall(() => liveState.listConnectedEndpointIds(id));
    const names = arns.map((arn) => arn.replace(/^.*:loadbalancer\//, '')).join(', ');
    return [
      {
        id,
        type: 'vpc-endpoint-service',
        disposition: 'skip',
        blockedResourceIds: [...new Set(arns.flatMap((arn) => blockedIds.get(arn) ?? []))],
        owner: { service: 'vpc-endpoint-service', id },
        summary: `endpoint service ${id}, which blocks the deletion of load balancer ${names}`,
        advice: hasOtherLoadBalancer
          ? 'It has other load balancers, so remove only this one from it.'
          : joinSentences(
              'If an API Gateway VPC link created it, delete that link with aws apigateway delete-vpc-link instead.',
              endpointIds?.length !== 0 &&
                'Its endpoint connections must be rejected first, which disconnects its clients.',
            ),
        remediations: hasOtherLoadBalancer
          ? buildRemoveCommands(id, arns, session)
          : [...buildAwsCommand('apigateway get-vpc-links', env), ...buildDeleteCommands(id, endpointIds, session)],
        ownerLifecycle: getOwnerLifecycle(resources.getState('AWS::EC2::VPCEndpointService', id) === 'to-delete'),
      },
    ];
  }
  const services = (await collector.tryCall(liveState.listEndpointServices)) ?? [];
  return (await Promise.all(services.map(evaluateService))).flat();
}
