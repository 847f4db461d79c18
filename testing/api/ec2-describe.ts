// EC2's Describe actions, with their common handling of IDs, filters, hidden resources and pagination.
import type { OperatorResponse, Tag } from '@aws-sdk/client-ec2';
import { AwsError, createDryRunError, UnsupportedFeatureError } from '../account/errors.ts';
import type { Network } from '../account/network.ts';
import { compileWildcard } from '../account/wildcard.ts';
import { paginate } from './paging.ts';
import type { Action } from './service.ts';
import type {
  Endpoint,
  Eni,
  SecurityGroup,
  Instance,
  NatGateway,
  SecurityGroupRule,
  Subnet,
  Vpc,
} from '../account/model.ts';
import { withPermissions } from '../account/rules.ts';

const MAX_FILTER_VALUES = 200;
const PARAMETERS = ['Version', 'Filter', 'MaxResults', 'NextToken', 'IncludeManagedResources', 'DryRun'];
const PAGE_SIZES = { min: 5, max: 1000 };

interface DescribedResource {
  readonly Tags?: Tag[];
  readonly TagSet?: Tag[];
  readonly Operator?: OperatorResponse;
}

type Values = string | boolean | undefined | (string | undefined)[];

interface DescribeSpec<Item> {
  /** By id. */
  readonly items: (network: Network) => Map<string, Item>;
  /** The name of the ID list in the query string. */
  readonly idParameter: string;
  readonly notFoundCode: string;
  readonly filters: Record<string, (item: Item) => Values>;
  readonly reply: (items: Item[]) => object;
}

interface Filter {
  readonly Name: string;
  readonly Value?: string[];
}

interface Input extends Record<string, unknown> {
  readonly Filter?: Filter[] | '';
  readonly MaxResults?: string;
  readonly NextToken?: string;
  readonly IncludeManagedResources?: string;
}

export const getTags = (item: DescribedResource): Tag[] => item.TagSet ?? item.Tags ?? [];

function getFilterReader<Item extends DescribedResource>(
  { filters }: DescribeSpec<Item>,
  name: string,
): (item: Item) => Values {
  if (name === 'tag-key') return (item) => getTags(item).map((tag) => tag.Key);
  if (name.startsWith('tag:')) return (item) => getTags(item).find((tag) => `tag:${tag.Key}` === name)?.Value;
  const read = filters[name];
  if (!read) throw new UnsupportedFeatureError(`the filter ${name}`);
  return read;
}

function compileFilters<Item extends DescribedResource>(
  spec: DescribeSpec<Item>,
  filters: Filter[],
): (item: Item) => boolean {
  if (filters.flatMap((filter) => filter.Value ?? []).length > MAX_FILTER_VALUES) {
    const message = `The maximum number of filter values specified on a single call is ${MAX_FILTER_VALUES}`;
    throw new AwsError('FilterLimitExceeded', message);
  }
  const predicates = filters.map(({ Name, Value }) => {
    if (!Value?.length)
      throw new UnsupportedFeatureError(`the filter ${Name} with no values, whose result AWS does not document`);
    const read = getFilterReader(spec, Name);
    const patterns = Value.map((value) => compileWildcard(value));
    const isMatch = (value: Values): boolean =>
      value !== undefined && patterns.some((pattern) => pattern.test(String(value)));
    return (item: Item) => [read(item)].flat().some(isMatch);
  });
  return (item) => predicates.every((predicate) => predicate(item));
}

function parsePageSize(maxResults: string | undefined, ids: string[]): number {
  if (maxResults === undefined) return Infinity;
  if (ids.length > 0) throw new AwsError('InvalidParameterCombination', 'Ids cannot be used with maxResults');
  const size = Number(maxResults);
  if (size >= PAGE_SIZES.min && size <= PAGE_SIZES.max) return size;
  throw new AwsError('InvalidParameterValue', `maxResults must be between ${PAGE_SIZES.min} and ${PAGE_SIZES.max}`);
}

export function createDescribeAction<Item extends DescribedResource>(spec: DescribeSpec<Item>): Action<Input> {
  return ({ account, input, authorize }) => {
    authorize();
    const unknown = Object.keys(input).find((name) => name !== spec.idParameter && !PARAMETERS.includes(name));
    if (unknown === 'GroupName') throw new UnsupportedFeatureError(`the parameter ${unknown} of a Describe action`);
    if (unknown && account.assumptions.rejectsUnknownParameters) {
      throw new AwsError('UnknownParameter', `The parameter ${unknown} is not recognized`);
    }
    if (input.DryRun === 'true') throw createDryRunError();
    const all = spec.items(account.network);
    const ids = (input[spec.idParameter] || []) as string[];
    const size = parsePageSize(input.MaxResults, ids);
    const named = ids.map((id): [string, Item] => {
      const item = all.get(id);
      if (!item) throw new AwsError(spec.notFoundCode, `The ID '${id}' does not exist`);
      return [id, item];
    });
    const isVisible = (item: Item): boolean =>
      input.IncludeManagedResources === 'true' || !item.Operator?.HiddenByDefault;
    const candidates = ids.length > 0 ? named : [...all].filter(([, item]) => isVisible(item));
    const isMatch = compileFilters(spec, input.Filter || []);
    const found = candidates.filter(([, item]) => isMatch(item));
    const { items, token } = paginate(found, ([id]) => id, size, input.NextToken);
    return { ...spec.reply(items.map(([, item]) => item)), NextToken: token };
  };
}

const IN_VPC = { 'vpc-id': (item: { VpcId?: string }) => item.VpcId };
const IN_SUBNET = { ...IN_VPC, 'subnet-id': (item: { SubnetId?: string }) => item.SubnetId };

const createReferencedGroupReader = (egress: boolean) => (group: SecurityGroup) =>
  group.rules.filter((rule) => rule.IsEgress === egress).map((rule) => rule.ReferencedGroupInfo?.GroupId);

export const DESCRIBE_ACTIONS = {
  DescribeNetworkInterfaces: createDescribeAction<Eni>({
    items: (network) => network.enis,
    idParameter: 'NetworkInterfaceId',
    notFoundCode: 'InvalidNetworkInterfaceID.NotFound',
    filters: {
      ...IN_SUBNET,
      'network-interface-id': (eni) => eni.NetworkInterfaceId,
      'group-id': (eni) => eni.Groups.map((group) => group.GroupId),
      'group-name': (eni) => eni.Groups.map((group) => group.GroupName),
      description: (eni) => eni.Description,
      status: (eni) => eni.Status,
      'interface-type': (eni) => eni.InterfaceType,
      'requester-id': (eni) => eni.RequesterId,
    },
    reply: (NetworkInterfaces) => ({ NetworkInterfaces }),
  }),
  DescribeSecurityGroups: createDescribeAction<SecurityGroup>({
    items: (network) => network.groups,
    idParameter: 'GroupId',
    notFoundCode: 'InvalidGroup.NotFound',
    filters: {
      ...IN_VPC,
      'group-id': (group) => group.GroupId,
      'group-name': (group) => group.GroupName,
      'ip-permission.group-id': createReferencedGroupReader(false),
      'egress.ip-permission.group-id': createReferencedGroupReader(true),
    },
    reply: (groups) => ({ SecurityGroups: groups.map(withPermissions) }),
  }),
  DescribeSecurityGroupRules: createDescribeAction<SecurityGroupRule>({
    items: (network) => new Map(network.listRules().map((rule) => [rule.SecurityGroupRuleId, rule])),
    idParameter: 'SecurityGroupRuleId',
    notFoundCode: 'InvalidSecurityGroupRuleId.NotFound',
    filters: { 'group-id': (rule) => rule.GroupId },
    reply: (SecurityGroupRules) => ({ SecurityGroupRules }),
  }),
  // Security group VPC associations are not simulated.
  DescribeSecurityGroupVpcAssociations: (): object => ({}),
  DescribeInstances: createDescribeAction<Instance>({
    items: (network) => network.instances,
    idParameter: 'InstanceId',
    notFoundCode: 'InvalidInstanceID.NotFound',
    filters: {
      ...IN_SUBNET,
      'instance-id': (instance) => instance.InstanceId,
      'instance-state-name': (instance) => instance.State?.Name,
    },
    reply: (instances) => ({ Reservations: instances.map((instance) => ({ Instances: [instance] })) }),
  }),
  DescribeVpcEndpoints: createDescribeAction<Endpoint>({
    items: (network) => network.endpoints,
    idParameter: 'VpcEndpointId',
    notFoundCode: 'InvalidVpcEndpointId.NotFound',
    filters: {
      ...IN_VPC,
      'service-name': (endpoint) => endpoint.ServiceName,
      'vpc-endpoint-id': (endpoint) => endpoint.VpcEndpointId,
    },
    reply: (VpcEndpoints) => ({ VpcEndpoints }),
  }),
  DescribeNatGateways: createDescribeAction<NatGateway>({
    items: (network) => network.natGateways,
    idParameter: 'NatGatewayId',
    notFoundCode: 'NatGatewayNotFound',
    filters: { ...IN_SUBNET, state: (gateway) => gateway.State, 'nat-gateway-id': (gateway) => gateway.NatGatewayId },
    reply: (NatGateways) => ({ NatGateways }),
  }),
  DescribeSubnets: createDescribeAction<Subnet>({
    items: (network) => network.subnets,
    idParameter: 'SubnetId',
    notFoundCode: 'InvalidSubnetID.NotFound',
    filters: IN_SUBNET,
    reply: (Subnets) => ({ Subnets }),
  }),
  DescribeVpcs: createDescribeAction<Vpc>({
    items: (network) => network.vpcs,
    idParameter: 'VpcId',
    notFoundCode: 'InvalidVpcID.NotFound',
    filters: IN_VPC,
    reply: (Vpcs) => ({ Vpcs }),
  }),
};
