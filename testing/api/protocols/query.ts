// The query protocols, which take a form and return XML: EC2's, and that of CloudFormation, SNS, STS and Elastic Load
// Balancing.
import { isDate } from 'node:util/types';
import type { AwsError } from '../../account/errors.ts';
import type { HttpReply, HttpRequest } from '../loopback.ts';
import type { Protocol } from '../service.ts';

type Tree = Record<string | number, unknown>;
type ElementNamer = (key: string, parent: object) => string;

/** `Filter.1.Value.1=x` becomes `{ Filter: [{ Value: ['x'] }] }`, and `Names.member.1=x` becomes `{ Names: ['x'] }`. */
function parse({ body }: HttpRequest): ReturnType<Protocol['parse']> {
  const input = Object.create(null) as Tree;
  for (const [path, value] of new URLSearchParams(body)) {
    const keys = path.split(/\.(?:member\.)?/).map((key) => (/^\d+$/.test(key) ? Number(key) - 1 : key));
    let node = input;
    keys.forEach((key, depth) => {
      const next = keys[depth + 1];
      if (next === undefined) node[key] = value;
      else node = (node[key] ??= typeof next === 'number' ? [] : Object.create(null)) as Tree;
    });
  }
  const { Action: name, ...rest } = input;
  return typeof name === 'string' ? { name, input: rest } : undefined;
}

const escapeXml = (text: string): string => text.replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);
const buildElement = (name: string, content: string): string => `<${name}>${content}</${name}>`;

function toXml(value: unknown, itemName: string, getElementName: ElementNamer): string {
  if (Array.isArray(value))
    return value.map((item) => buildElement(itemName, toXml(item, itemName, getElementName))).join('');
  if (isDate(value)) return value.toISOString();
  if (typeof value !== 'object' || value === null) return escapeXml(String(value));
  return Object.entries(value)
    .filter(([key, member]) => /^[A-Z]/.test(key) && member !== undefined)
    .map(([key, member]) => buildElement(getElementName(key, value), toXml(member, itemName, getElementName)))
    .join('');
}

function buildXmlReply(root: string, content: string, status?: number): HttpReply {
  return { status, headers: { 'content-type': 'text/xml' }, body: buildElement(root, content) };
}

function buildErrorElement({ code, message }: AwsError): string {
  return buildElement('Error', buildElement('Code', code) + buildElement('Message', escapeXml(message)));
}

export const AWS_QUERY: Protocol = {
  parse,
  serializeResult(name, output) {
    const members = toXml(output, 'member', (key) => key);
    return buildXmlReply(`${name}Response`, buildElement(`${name}Result`, members));
  },
  serializeError: (error) => buildXmlReply('ErrorResponse', buildErrorElement(error), error.status),
};

/** The EC2 element names that are not the member name with a lowercase first letter. */
const EC2_ELEMENTS: Record<string, string> = {
  Groups: 'groupSet',
  Instances: 'instancesSet',
  NatGatewayAddresses: 'natGatewayAddressSet',
  NatGateways: 'natGatewaySet',
  NetworkInterfaceIds: 'networkInterfaceIdSet',
  NetworkInterfaces: 'networkInterfaceSet',
  PrivateIpAddresses: 'privateIpAddressesSet',
  Reservations: 'reservationSet',
  SecurityGroupRules: 'securityGroupRuleSet',
  SecurityGroups: 'securityGroupInfo',
  SubnetIds: 'subnetIdSet',
  Subnets: 'subnetSet',
  Tags: 'tagSet',
  UserIdGroupPairs: 'groups',
  VpcEndpoints: 'vpcEndpointSet',
  Vpcs: 'vpcSet',
};

/** `elements` maps additional members to element names, such as `{ RouteTables: 'routeTableSet' }`. */
export function createEc2QueryProtocol(elements: Record<string, string> = {}): Protocol {
  const getElementName: ElementNamer = (key, parent) => {
    if (key === 'State' && 'InstanceId' in parent && 'SubnetId' in parent) return 'instanceState';
    if (key === 'Description' && 'IpPermissions' in parent) return 'groupDescription';
    return elements[key] ?? EC2_ELEMENTS[key] ?? key.charAt(0).toLowerCase() + key.slice(1);
  };
  return {
    parse,
    serializeResult: (name, output) =>
      buildXmlReply(`${name}Response`, toXml({ RequestId: 'simulated', ...output }, 'item', getElementName)),
    serializeError: (error) =>
      buildXmlReply('Response', buildElement('Errors', buildErrorElement(error)), error.status),
  };
}
