import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  App,
  CfnCondition,
  CfnParameter,
  CfnResource,
  Fn,
  Stack,
  aws_ec2 as ec2,
  aws_lambda as lambda,
} from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import RECOMMENDED_FLAGS from '../../node_modules/aws-cdk-lib/recommended-feature-flags.json';

export const JANITOR = 'Custom::EniJanitor';
export const GUARD = 'Custom::EniJanitorGuard';
export const POLICY = 'AWS::IAM::ManagedPolicy';
export const PROVIDER_ARN = 'arn:aws:lambda:us-east-1:111122223333:function:provider';

export const scratch = mkdtempSync(join(tmpdir(), 'construct-'));
afterAll(() => rmSync(scratch, { recursive: true }));

/** An app as `cdk init` sets it up. */
export const createApp = (context = {}) =>
  new App({
    outdir: mkdtempSync(join(scratch, 'app-')),
    stackTraces: false,
    treeMetadata: false,
    // Without this, the CDK prints each warning that a test provokes.
    context: { ...RECOMMENDED_FLAGS, '@aws-cdk/core:annotationsInValidationReport': false, ...context },
  });

export const addVpc = (scope, id = 'Vpc') => new ec2.Vpc(scope, id, { maxAzs: 1, restrictDefaultSecurityGroup: false });

export const importVpc = (scope, vpcId, id = 'Imported') =>
  ec2.Vpc.fromVpcAttributes(scope, id, {
    vpcId,
    availabilityZones: ['us-east-1a'],
    privateSubnetIds: ['subnet-0aa1'],
    privateSubnetRouteTableIds: ['rtb-0aa1'],
  });

export const addGroup = (scope, id, vpc) => new ec2.SecurityGroup(scope, id, { vpc });

export const addFunction = (scope, id, props) =>
  new lambda.Function(scope, id, {
    runtime: lambda.Runtime.NODEJS_24_X,
    handler: 'index.handler',
    code: lambda.Code.fromInline('exports.handler = async () => {};'),
    ...props,
  });

/** A bare function, with the template's own words for its network. */
export const addBareFunction = (scope, id, VpcConfig) =>
  new CfnResource(scope, id, { type: 'AWS::Lambda::Function', properties: { VpcConfig } });

export function addUsedGroup(scope, id, vpc) {
  const group = addGroup(scope, id, vpc);
  addFunction(scope, `${id}User`, { vpc, securityGroups: [group] });
  return group;
}

export function createStackWithVpc(context?) {
  const app = createApp(context);
  const stack = new Stack(app, 'Preview');
  return { app, stack, vpc: addVpc(stack) };
}

/** By logical id. Synthesizing throws on a circular dependency. */
export const findResources = (stack, type) => Template.fromStack(stack).findResources(type);

export function getOnlyResource(stack, type) {
  const found = Object.values(findResources(stack, type));
  expect(found).toHaveLength(1);
  return found[0];
}

const withoutHash = (logicalId) => logicalId.replace(/[0-9A-F]{8}([0-9a-f]{8})?$/, '');

export const getResourceNames = (stack, type) => Object.keys(findResources(stack, type)).map(withoutHash).sort();

export const getGuardedGroups = (stack) =>
  Object.values(findResources(stack, GUARD))
    .map(({ Properties }) => withoutHash(Properties.GroupId['Fn::GetAtt'][0]))
    .sort();

export const getDependencyNames = ({ DependsOn = [], Properties }) =>
  [...DependsOn, ...(Properties?.SubnetIds ?? []).flatMap(({ Ref }) => Ref ?? [])].map(withoutHash).sort();

export const getPolicies = (stack) =>
  ['AWS::IAM::Policy', POLICY].flatMap((type) => Object.values(findResources(stack, type)).map((it) => it.Properties));

/** Those of every role and policy in the stack. */
export const getStatements = (stack) =>
  [
    ...Object.values(findResources(stack, 'AWS::IAM::Role')).flatMap(({ Properties }) => Properties.Policies ?? []),
    ...getPolicies(stack),
  ].flatMap(({ PolicyDocument }) => PolicyDocument.Statement);

export const addCondition = (stack, id) =>
  new CfnCondition(stack, id, { expression: Fn.conditionEquals(new CfnParameter(stack, `${id}Flag`), 'yes') });

export const importGroup = (scope, groupId, id = 'ImportedGroup') =>
  ec2.SecurityGroup.fromSecurityGroupId(scope, id, groupId);

/** The guards that a resource depends on. */
export const getGuardDependencies = (stack, name) =>
  Object.entries(Template.fromStack(stack).toJSON().Resources)
    .filter(([logicalId]) => withoutHash(logicalId) === name)
    .map(([, resource]) => getDependencyNames(resource).filter((target) => target.includes('EniGuard')))[0];

/** Returns the janitor's warnings in the whole app, as `path: id: message`. */
export function getWarnings({ node }) {
  node.root.synth();
  return node.root.node.findAll().flatMap((construct) =>
    construct.node.metadata.flatMap(({ data }) => {
      const [, message, id] = /^EniJanitor: (.*) \[ack: eni-janitor:(\w+)\]$/.exec(data) ?? [];
      return id ? [`${construct.node.path}: ${id}: ${message}`] : [];
    }),
  );
}
