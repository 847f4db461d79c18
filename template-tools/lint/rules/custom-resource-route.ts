import { findReferencedNames } from '../../../core/template/references.ts';
import { VPC_ENDPOINT_TYPE, SECURITY_GROUP_TYPE, NAT_GATEWAY_TYPE, SUBNET_TYPE } from '../../../core/template/types.ts';
import { asJsonObject, asList, getPath, isAbsent, isIntrinsic } from '../../../core/template/values.ts';
import { hasServerlessProvider, resolveProvider } from '../../model/custom-resources.ts';
import type { Deployment } from '../../model/deployment.ts';
import { findGatewayAttachments, getVpcKey } from '../../model/network.ts';
import { isCustomResource, mayBeDeleted } from '../../model/resource.ts';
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

const isDefaultRoute = ({ properties }: Resource): boolean =>
  !isAbsent(properties.NatGatewayId) ||
  properties.DestinationCidrBlock === '0.0.0.0/0' ||
  (properties.DestinationIpv6CidrBlock === '::/0' && !isAbsent(properties.EgressOnlyInternetGatewayId));

/** Returns a subnet's route table associations, its route tables and their default routes. */
function findRouting(
  deployment: Deployment,
  subnet: string,
): { associations: Resource[]; tables: string[]; routes: Resource[] } {
  const associations = deployment
    .findReferrers(subnet, 'AWS::EC2::SubnetRouteTableAssociation')
    .filter(({ properties }) => findReferencedNames(properties.SubnetId).includes(subnet));
  const tables = findReferencedNames(associations.map(({ properties }) => properties.RouteTableId));
  const routes = tables.flatMap((table) => deployment.findReferrers(table, 'AWS::EC2::Route')).filter(isDefaultRoute);
  return { associations, tables, routes };
}

/** Returns the route's NAT gateway, and the resources that connect that gateway's subnet to the internet. */
function findNatPath(deployment: Deployment, route: Resource): Resource[] {
  return deployment.findReferenced(route.properties.NatGatewayId, NAT_GATEWAY_TYPE).flatMap((nat) => {
    const routing = findReferencedNames(nat.properties.SubnetId).map((subnet) => findRouting(deployment, subnet));
    const vpcs = deployment.findReferenced(nat.properties.SubnetId, SUBNET_TYPE).map(getVpcKey);
    const attachments = findGatewayAttachments(deployment).filter((attachment) => vpcs.includes(getVpcKey(attachment)));
    return [nat, ...routing.flatMap(({ associations, routes }) => [...associations, ...routes]), ...attachments];
  });
}

function findEndpoints(deployment: Deployment, handler: Resource, tables: readonly string[]): Resource[] {
  const vpcs = deployment.findReferenced(handler.properties.VpcConfig, SUBNET_TYPE, SECURITY_GROUP_TYPE).map(getVpcKey);
  return deployment.filterByType(VPC_ENDPOINT_TYPE).filter((endpoint) => {
    const { VpcEndpointType, RouteTableIds } = endpoint.properties;
    if (VpcEndpointType === 'Interface') return vpcs.includes(getVpcKey(endpoint));
    return findReferencedNames(RouteTableIds).some((table) => tables.includes(table));
  });
}

const HTTPS_PORT = 443;

/** The response is sent over HTTPS. A protocol or port that is an intrinsic function may allow it. */
function mayAllowHttps(rule: unknown): boolean {
  const { IpProtocol, FromPort, ToPort } = asJsonObject(rule);
  if (String(IpProtocol) === '-1') return true;
  const mayBeTcp = isIntrinsic(IpProtocol) || /^(tcp|6)$/i.test(String(IpProtocol));
  return mayBeTcp && !(Number(FromPort) > HTTPS_PORT || Number(ToPort) < HTTPS_PORT);
}

/** Returns the separate egress rules that allow HTTPS, unless a security group allows it by itself. */
function findEgressRules(deployment: Deployment, { properties: { VpcConfig } }: Resource): Resource[] {
  const findRules = (group: string): Resource[] =>
    deployment
      .findReferrers(group, 'AWS::EC2::SecurityGroupEgress')
      .filter(({ properties }) => findReferencedNames(properties.GroupId).includes(group));
  const isOpen = ({ id, properties }: Resource): boolean => {
    const inlineRules = asList(properties.SecurityGroupEgress);
    // A security group allows all outbound traffic until it has an egress rule.
    return (
      inlineRules.length + findRules(id).length === 0 ||
      inlineRules.some((rule) => getPath(rule, 'CidrIp') === '0.0.0.0/0' && mayAllowHttps(rule))
    );
  };
  if (deployment.findReferenced(VpcConfig, SECURITY_GROUP_TYPE).some(isOpen)) return [];
  return findReferencedNames(VpcConfig)
    .flatMap(findRules)
    .filter(({ properties }) => mayAllowHttps(properties));
}

/** Returns the resources that the handler's response passes through. Endpoints count only without a default route. */
function findEgressPath(deployment: Deployment, handler: Resource): Resource[] {
  const subnets = findReferencedNames(
    getPath(handler.properties.VpcConfig, 'SubnetIds') ?? handler.properties.VpcConfig,
  );
  const hops = subnets.flatMap((subnet) => {
    const { associations, tables, routes } = findRouting(deployment, subnet);
    // A function has no public IP address, so it cannot use an internet gateway.
    const usable = routes.filter(
      ({ properties }) => deployment.findReferenced(properties, 'AWS::EC2::InternetGateway').length === 0,
    );
    const onward = usable.flatMap((route) => [route, ...findNatPath(deployment, route)]);
    return [...associations, ...(onward.length > 0 ? onward : findEndpoints(deployment, handler, tables))];
  });
  return [...new Set([...hops, ...findEgressRules(deployment, handler)])];
}

function evaluateResource(
  deployment: Deployment,
  resource: Resource,
  handler: Resource,
  hops: readonly Resource[],
): Problem[] {
  const unordered = findUnorderedDependencies(deployment, resource, hops);
  const hasUnexpandedSubnets = deployment.hasUnexpandedReference(handler.properties.VpcConfig);
  if (hasUnexpandedSubnets || (unordered.length > 0 && deployment.mayDependOnUnexpanded(resource))) {
    return [reportSkippedCheck(resource, DEPENDS_ON_UNEXPANDED)];
  }
  if (unordered.length === 0) return [];
  const hasDeclaredSubnets = deployment.findReferenced(handler.properties.VpcConfig, SUBNET_TYPE).length > 0;
  if (!hasDeclaredSubnets && unordered.every(({ properties }) => properties.VpcEndpointType === 'Interface')) {
    return [
      reportSkippedCheck(
        resource,
        `The routes of ${handler.id}'s subnets are not in the template, so it may need ${formatIds(unordered)}.`,
      ),
    ];
  }
  const minimal = unordered.filter(
    (hop) => !unordered.some((other) => !other.condition && deployment.dependsOn(other, hop)),
  );
  const reason = `${handler.id} handles it from inside the VPC, and ${formatIds(unordered)} may be deleted first.`;
  return [
    reportProblem(resource, reason, buildDependsOnRemediation(resource, minimal.length > 0 ? minimal : unordered)),
  ];
}

export const customResourceRoute: Rule = {
  name: 'custom-resource-route',
  severity: 'error',
  summary: "A custom resource's handler can lose its route out of the VPC before it responds.",
  explanation: 'The response then never reaches CloudFormation, and the deletion hangs until it times out.',
  help: "Make the custom resource depend on the handler's routes and egress rules.",
  evaluate(deployment) {
    const hopsByHandler = new Map<Resource, Resource[]>();
    return deployment.resources.filter(isCustomResource).flatMap((resource) => {
      if (hasServerlessProvider(resource) || !mayBeDeleted(resource)) return [];
      return resolveProvider(deployment, resource).handlers.flatMap((handler) => {
        const hops = hopsByHandler.get(handler) ?? findEgressPath(deployment, handler);
        hopsByHandler.set(handler, hops);
        return evaluateResource(deployment, resource, handler, hops);
      });
    });
  },
};
