import { SUBNET_TYPE } from '../../../core/template/types.ts';
import { findCidrBlocks } from '../../model/cidr-blocks.ts';
import type { Deployment } from '../../model/deployment.ts';
import type { Resource } from '../../model/resource.ts';
import {
  buildDependsOnRemediation,
  findUnorderedDependencies,
  reportSkippedCheck,
  DEPENDS_ON_UNEXPANDED,
  reportProblem,
  formatIds,
} from './rule.ts';
import type { Problem, Rule } from './rule.ts';

function evaluateSubnet(deployment: Deployment, subnet: Resource): Problem[] {
  const { certain, possible } = findCidrBlocks(deployment, subnet);
  const unordered = findUnorderedDependencies(deployment, subnet, certain);
  if (unordered.length === 0) {
    const uncertain = findUnorderedDependencies(deployment, subnet, possible);
    // A dependency on one of the candidates is assumed to be on the right one.
    if (uncertain.length === 0 || uncertain.length < possible.length) return [];
    return [
      reportSkippedCheck(
        subnet,
        `Whether its CIDR block is in ${formatIds(uncertain)} is known only during deployment.`,
      ),
    ];
  }
  if (deployment.mayDependOnUnexpanded(subnet)) return [reportSkippedCheck(subnet, DEPENDS_ON_UNEXPANDED)];
  const reason = `Its CIDR block is in ${formatIds(unordered)}, which it does not depend on.`;
  return [reportProblem(subnet, reason, buildDependsOnRemediation(subnet, unordered))];
}

export const cidrBlockRace: Rule = {
  name: 'cidr-block-race',
  severity: 'error',
  summary: 'A subnet does not depend on the VPCCidrBlock that contains it.',
  explanation: 'The VPC CIDR block may be deleted first, and fail with "currently has a subnet within CIDR block".',
  help: 'Make the subnet, or its SubnetCidrBlock, depend on the VPC CIDR block.',
  evaluate: (deployment) =>
    deployment
      .filterByType(SUBNET_TYPE, 'AWS::EC2::SubnetCidrBlock')
      .flatMap((subnet) => evaluateSubnet(deployment, subnet)),
};
