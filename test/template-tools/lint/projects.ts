// Complete templates with findings, for the tests that hand the result to a linter or to the simulator.
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { parseText, buildResource, saveDirectory } from '../support.ts';

const ROOT = join(__dirname, '../../..');

const VPC = buildResource('Vpc', 'AWS::EC2::VPC', 'CidrBlock: 10.0.0.0/16');
const buildSubnet = (...attributes) =>
  buildResource('Subnet', 'AWS::EC2::Subnet', 'VpcId: !Ref Vpc, CidrBlock: 10.0.0.0/24', ...attributes);
const GROUP = buildResource('Group', 'AWS::EC2::SecurityGroup', 'VpcId: !Ref Vpc, GroupDescription: Workers');
const buildGateway = (...attributes) =>
  buildResource('Gateway', 'AWS::EC2::InternetGateway') +
  buildResource(
    'Attachment',
    'AWS::EC2::VPCGatewayAttachment',
    'VpcId: !Ref Vpc, InternetGatewayId: !Ref Gateway',
    ...attributes,
  );
const NAT =
  buildResource('Address', 'AWS::EC2::EIP', 'Domain: vpc') +
  buildResource('Nat', 'AWS::EC2::NatGateway', 'SubnetId: !Ref Subnet, AllocationId: !GetAtt Address.AllocationId');
const ROLE = buildResource(
  'Role',
  'AWS::IAM::Role',
  "AssumeRolePolicyDocument: { Statement: [{ Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: 'sts:AssumeRole' }] }",
);
const buildWorker = (...attributes) =>
  ROLE +
  buildResource(
    'Worker',
    'AWS::Lambda::Function',
    'Runtime: python3.13, Handler: index.handler, Code: { ZipFile: pass }, Role: !GetAtt Role.Arn, ' +
      'VpcConfig: { SubnetIds: [!Ref Subnet], SecurityGroupIds: [!Ref Group] }',
    ...attributes,
  );
const buildStack = (id, file, parameters) =>
  buildResource(id, 'AWS::CloudFormation::Stack', `TemplateURL: ${file}, Parameters: { ${parameters} }`);

const PLAIN = `Resources:${VPC}${buildSubnet()}${GROUP}${buildGateway()}${NAT}${buildWorker()}\n`;
const CHILD = `Parameters: { Vpc: { Type: String }, Subnet: { Type: String } }\nResources:${GROUP}${buildWorker()}\n`;
const BIG = 'Parameters: { Size: { Type: String, Default: big } }\nConditions: { Big: !Equals [!Ref Size, big] }\n';

const withoutJanitor = (example) =>
  readFileSync(join(ROOT, 'examples', example), 'utf8').replace(/^ {2}EniJanitor:\n( {4}.*\n)+/m, '');

/** In each project, Lambda ENIs block the deletion. The first file is the root template. */
export const STUCK_PROJECTS = Object.entries({
  'the plain example without its janitor': { 'parent.yaml': withoutJanitor('cloudformation/parent.yaml') },
  'the SAM example without its janitor': { 'template.yaml': withoutJanitor('sam/template.yaml') },
  'JSON in a subdirectory': { 'infra/app.json': JSON.stringify(parseText(PLAIN), null, 2) },
  'a conditional subnet and gateway': {
    'app.yaml': `${BIG}Resources:${VPC}${buildSubnet('Condition: Big')}${GROUP}${buildGateway('Condition: Big')}${buildWorker('Condition: Big')}\n`,
  },
  "a child in its parent's subnet": {
    'parent.yaml': `Resources:${VPC}${buildSubnet()}${buildStack('App', 'app/child.yaml', 'Vpc: !Ref Vpc, Subnet: !Ref Subnet')}\n`,
    'app/child.yaml': CHILD,
  },
  "a child in its sibling's subnet": {
    'parent.yaml': `Resources:${buildStack('Net', 'net.yaml', '')}${buildStack('App', 'child.yaml', 'Vpc: !GetAtt Net.Outputs.Vpc, Subnet: !GetAtt Net.Outputs.Subnet')}\n`,
    'net.yaml': `Resources:${VPC}${buildSubnet()}\nOutputs: { Vpc: { Value: !Ref Vpc }, Subnet: { Value: !Ref Subnet } }\n`,
    'child.yaml': CHILD,
  },
});

/** A template that needs the automatic fix of every other rule. */
export const OTHER_FIXES = {
  'services.yaml':
    `${BIG}Resources:${VPC}${buildSubnet()}${GROUP}${buildGateway('Condition: Big')}${NAT}${buildWorker()}` +
    buildResource('Table', 'AWS::EC2::RouteTable', 'VpcId: !Ref Vpc') +
    buildResource('Link', 'AWS::EC2::SubnetRouteTableAssociation', 'SubnetId: !Ref Subnet, RouteTableId: !Ref Table') +
    buildResource(
      'Policy',
      'AWS::IAM::Policy',
      "PolicyName: seed, Roles: [!Ref Role], PolicyDocument: { Statement: [{ Effect: Allow, Action: 's3:GetObject', Resource: '*' }] }",
    ) +
    buildResource('Seed', 'Custom::Seed', 'ServiceToken: !GetAtt Worker.Arn, ServiceTimeout: 300') +
    buildResource('Block', 'AWS::EC2::VPCCidrBlock', 'VpcId: !Ref Vpc, CidrBlock: 100.64.0.0/16') +
    buildResource('Pods', 'AWS::EC2::Subnet', 'VpcId: !Ref Vpc, CidrBlock: 100.64.0.0/20'),
};

/** Saves the files in a project that has the package installed, and returns their paths. */
export function saveProject(files) {
  const directory = saveDirectory(files);
  mkdirSync(join(directory, 'node_modules'));
  symlinkSync(ROOT, join(directory, 'node_modules/eni-janitor'));
  return Object.keys(files).map((name) => join(directory, name));
}
