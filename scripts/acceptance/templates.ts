// The stacks of a run. None has a NAT gateway, an instance or a public address.
import { mkdtempSync, rmSync, readFileSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as cdk from 'aws-cdk-lib';
import { aws_ec2 as ec2, aws_iam as iam, aws_lambda as lambda, aws_logs as logs, aws_s3 as s3 } from 'aws-cdk-lib';
import type * as Package from 'eni-janitor';
import { buildRunName, buildStackName } from './names.ts';
import { parseTemplate } from '../../core/template/parse.ts';
import { readAssetPaths } from '../../testing/sources/template-file.ts';
import { DIST } from './connection.ts';

// Loads the built package. An import of `eni-janitor` would resolve to the source.
const { EniJanitor } = createRequire(import.meta.filename)('../..') as typeof Package;

const VPC_ACCESS_ACTIONS = [
  'ec2:AssignPrivateIpAddresses',
  'ec2:CreateNetworkInterface',
  'ec2:DeleteNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:UnassignPrivateIpAddresses',
];

export interface CaseStackOptions {
  /** The third octet of the subnet's CIDR block in the shared VPC. If undefined, the stack creates a VPC. */
  readonly subnetOctet?: number;
  readonly janitor?: 'construct' | 'nested';
  /** The shared provider that the construct uses instead of creating a handler. */
  readonly serviceToken?: string;
  /** Actions denied to the handler by a policy that CloudFormation deletes first. */
  readonly denied?: string[];
  readonly hasNoFunction?: boolean;
  /** Adds a wait condition that times out after the function is created. */
  readonly failsToCreate?: boolean;
}

export type StackBuilder = (stack: cdk.Stack, runId: string) => void;

const addParameter = (stack: cdk.Stack, name: string): string => new cdk.CfnParameter(stack, name).valueAsString;
const addOutput = (stack: cdk.Stack, name: string, value: string): void =>
  void new cdk.CfnOutput(stack, name, { value });

const buildPolicy = (Effect: string, Action: string[], Resource = '*'): object => ({
  Version: '2012-10-17',
  Statement: [{ Effect, Action, Resource }],
});

const buildBucketUrl = (stack: cdk.Stack, runId: string): string =>
  `https://${buildRunName(runId)}.s3.${stack.region}.${stack.urlSuffix}`;

function addFunction(stack: cdk.Stack, subnetId: string, groupId: string): lambda.CfnFunction {
  const role = new iam.Role(stack, 'WorkerRole', {
    assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com'),
    inlinePolicies: { JoinTheVpc: iam.PolicyDocument.fromJson(buildPolicy('Allow', VPC_ACCESS_ACTIONS)) },
  });
  return new lambda.CfnFunction(stack, 'Worker', {
    role: role.roleArn,
    runtime: lambda.Runtime.NODEJS_26_X.name,
    handler: 'index.handler',
    code: { zipFile: 'exports.handler = async () => {};' },
    vpcConfig: { subnetIds: [subnetId], securityGroupIds: [groupId] },
  });
}

function addNetwork(stack: cdk.Stack, subnetOctet?: number): { vpc: ec2.IVpc; subnetId: string } {
  if (subnetOctet === undefined) {
    const subnetConfiguration = [{ name: 'Isolated', subnetType: ec2.SubnetType.PRIVATE_ISOLATED }];
    const vpc = new ec2.Vpc(stack, 'Vpc', { maxAzs: 1, subnetConfiguration, restrictDefaultSecurityGroup: false });
    return { vpc, subnetId: String(vpc.isolatedSubnets[0]?.subnetId) };
  }
  const vpcId = addParameter(stack, 'VpcId');
  const availabilityZone = cdk.Fn.select(0, cdk.Fn.getAzs());
  const subnet = new ec2.CfnSubnet(stack, 'Subnet', { vpcId, availabilityZone, cidrBlock: `10.0.${subnetOctet}.0/24` });
  const vpc = ec2.Vpc.fromVpcAttributes(stack, 'Vpc', { vpcId, availabilityZones: [availabilityZone] });
  return { vpc, subnetId: subnet.ref };
}

/** Returns the builder of a stack with one subnet, one security group and one function. */
export const createCaseStackBuilder =
  (options: CaseStackOptions): StackBuilder =>
  (stack, runId) => {
    const { vpc, subnetId } = addNetwork(stack, options.subnetOctet);
    const { vpcId } = vpc;
    if (options.janitor === 'construct') {
      const logGroup = logs.LogGroup.fromLogGroupName(stack, 'Logs', buildRunName(runId));
      const { serviceToken } = options;
      const providerProps = serviceToken ? { serviceToken } : { handler: { logGroup } };
      const { role } = new EniJanitor(stack, vpc, { patience: cdk.Duration.minutes(10), ...providerProps });
      if (role && options.denied) {
        const policyDocument = buildPolicy('Deny', options.denied);
        new iam.CfnRolePolicy(stack, 'Denial', { roleName: role.roleName, policyName: 'Denial', policyDocument });
      }
    }
    if (options.hasNoFunction) return;

    const group = new ec2.CfnSecurityGroup(stack, 'Group', {
      vpcId,
      groupName: stack.stackName,
      groupDescription: 'Worker',
    });
    const worker = addFunction(stack, subnetId, group.attrGroupId);
    addOutput(stack, 'SubnetId', subnetId);
    addOutput(stack, 'GroupId', group.attrGroupId);
    if (options.janitor === 'nested') {
      const parameters = {
        VpcId: vpcId,
        SubnetIds: subnetId,
        SecurityGroupIds: group.attrGroupId,
        LogGroupName: buildRunName(runId),
        // Otherwise the janitor also matches ENIs by function name prefix, which the control's function shares.
        WholeVpc: 'false',
      };
      new cdk.CfnStack(stack, 'EniJanitor', {
        templateUrl: `${buildBucketUrl(stack, runId)}/eni-janitor.yaml`,
        parameters,
      });
    }
    if (options.failsToCreate) {
      const handle = new cdk.CfnWaitConditionHandle(stack, 'Handle').ref;
      new cdk.CfnWaitCondition(stack, 'NeverSignalled', { handle, timeout: '30' }).node.addDependency(worker);
    }
  };

/** Adds a function that uses another stack's subnet and security group. */
export const buildNeighborStack: StackBuilder = (stack) =>
  void addFunction(stack, addParameter(stack, 'SubnetId'), addParameter(stack, 'GroupId'));

export const buildProviderStack: StackBuilder = (stack, runId) => {
  const templateUrl = `${buildBucketUrl(stack, runId)}/provider.yaml`;
  const provider = new cdk.CfnStack(stack, 'Provider', {
    templateUrl,
    parameters: { LogGroupName: buildRunName(runId) },
  });
  addOutput(stack, 'ServiceToken', provider.getAtt('Outputs.ServiceToken').toString());
};

/** Most cases share one VPC, because the default quota is five per Region. */
export const buildSharedStack: StackBuilder = (stack, runId) => {
  addOutput(stack, 'VpcId', new ec2.CfnVPC(stack, 'Vpc', { cidrBlock: '10.0.0.0/16' }).ref);
  new s3.CfnBucket(stack, 'Bucket', { bucketName: buildRunName(runId) });
  addOutput(stack, 'BucketUrl', buildBucketUrl(stack, runId));
  const logGroup = new logs.CfnLogGroup(stack, 'Logs', { logGroupName: buildRunName(runId), retentionInDays: 1 });
  const policyDocument = buildPolicy('Allow', ['logs:CreateLogStream', 'logs:PutLogEvents'], logGroup.attrArn);
  addOutput(stack, 'OnlyLogsArn', new iam.CfnManagedPolicy(stack, 'OnlyLogs', { policyDocument }).ref);
};

/** Assets are uploaded to the run's bucket, so the account needs no CDK bootstrap. */
export function synthesize(runId: string, name: string, build: StackBuilder): { body: string; uploads: Uploads } {
  const outdir = mkdtempSync(join(tmpdir(), 'acceptance-'));
  try {
    const app = new cdk.App({
      outdir,
      context: { 'aws:cdk:disable-asset-staging': true },
      analyticsReporting: false,
      stackTraces: false,
      treeMetadata: false,
    });
    const synthesizer = new cdk.CliCredentialsStackSynthesizer({ fileAssetsBucketName: buildRunName(runId) });
    build(new cdk.Stack(app, 'Case', { stackName: buildStackName(runId, name), synthesizer }), runId);
    return { body: JSON.stringify(app.synth().getStackArtifact('Case').template), uploads: buildAssetUploads(outdir) };
  } finally {
    rmSync(outdir, { recursive: true, force: true });
  }
}

// Uploads to the run's bucket.

/** File contents by object key. */
export type Uploads = Record<string, Uint8Array>;

const CODE_KEY = 'handler.zip';

export const readShippedFile = (name: string): Buffer => readFileSync(join(DIST, 'templates', name));

/** The only directory asset is the handler's, and the shipped zip contains the same files. */
export function buildAssetUploads(outdir: string): Uploads {
  const directories = [...readAssetPaths(outdir)].filter(([, path]) => statSync(path).isDirectory());
  return Object.fromEntries(directories.map(([key]) => [key, readShippedFile(CODE_KEY)]));
}

/**
 * Rewrites a shipped template as `aws cloudformation package` would. Exports are removed: they could collide with a
 * provider in the account, and no other stack may import them.
 */
export function packageTemplate(name: string, bucket: string): Uploads {
  const template = JSON.stringify(parseTemplate(readShippedFile(name).toString()), (key, value: unknown) => {
    if (key === 'Export') return undefined;
    return key === 'Code' ? { S3Bucket: bucket, S3Key: CODE_KEY } : value;
  });
  return { [name]: Buffer.from(template), [CODE_KEY]: readShippedFile(CODE_KEY) };
}
