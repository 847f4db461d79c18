// The CDK apps and simulated accounts that the benchmark measures.
import { createRequire } from 'node:module';
import { App } from 'aws-cdk-lib';
import { PreviewStack } from '../../examples/cdk-app/preview-stack.ts';
import type * as Library from '../../lib/index.ts';
import { getDistPath } from './programs.ts';
import type { Account } from '../../testing/account/account.ts';
import { MINUTE } from '../../testing/account/clock.ts';
import { addInstance } from '../../testing/account/owners.ts';
import type { StackEvent, StackRecord } from '../../testing/account/stack-record.ts';

/** Uses the built construct, which can locate the handler bundle. */
export function addJanitor(stack: PreviewStack, props?: Library.EniJanitorProps): void {
  const { EniJanitor } = createRequire(import.meta.filename)(getDistPath('lib/index.js')) as typeof Library;
  new EniJanitor(stack, stack.vpc, props);
}

export function createExampleApp(): { app: App; stack: PreviewStack } {
  const app = new App();
  return { app, stack: new PreviewStack(app, 'Example') };
}

export const SIZES = [500, 5000] as const;

const ORPHAN_SHARE = 0.02;
const VERSIONS_PER_FUNCTION = 10;
const GROUPS = 100;
const ENVIRONMENT = { Variables: { SETTINGS: 'x'.repeat(1024) } };

/** Adds `size` Lambda ENIs to the subnet, and `size` function versions that use all but ORPHAN_SHARE of them. */
export function addBulkEnis({ network, functions, hyperplane }: Account, subnetId: string, size: number): void {
  const { VpcId } = network.getSubnet(subnetId);
  const addSecurityGroups = (length: number): string[] => Array.from({ length }, () => network.addGroup(VpcId).GroupId);
  // Lambda creates one ENI per set of security groups, so pairs of 150 security groups yield thousands of ENIs.
  const firsts = addSecurityGroups(GROUPS);
  const pairs = addSecurityGroups(size / GROUPS).flatMap((second) => firsts.map((first) => [first, second]));
  pairs.forEach((groupIds, index) => {
    const isOrphan = index < size * ORPHAN_SHARE;
    if (isOrphan) hyperplane.addOrphan({ subnetId, groupIds });
    functions.put({
      FunctionName: `service-${Math.floor(index / VERSIONS_PER_FUNCTION)}`,
      Version: String(1 + (index % VERSIONS_PER_FUNCTION)),
      Environment: ENVIRONMENT,
      VpcConfig: isOrphan ? undefined : { SubnetIds: [subnetId], SecurityGroupIds: groupIds },
    });
  });
}

const SUBNET = 'AWS::EC2::Subnet';

interface StackResource {
  readonly definition: { readonly Type: string; readonly Properties?: object };
  readonly physicalId: string;
  /** The stack's status by default. */
  readonly status?: string;
}

/** Adds a stack whose last operation ended an hour ago. `resources` are keyed by logical ID. */
function addStack(
  { names, stacks, clock }: Account,
  name: string,
  status: string,
  resources: Record<string, StackResource>,
): StackRecord {
  const id = names.buildArn('cloudformation', `stack/${name}/1`);
  const Timestamp = new Date(clock.now - 60 * MINUTE);
  const entries = Object.entries(resources);
  const template = JSON.stringify({
    Resources: Object.fromEntries(entries.map(([logicalId, { definition }]) => [logicalId, definition])),
  });
  const events = entries.map(([LogicalResourceId, resource], index): StackEvent => ({
    EventId: String(index + 1),
    StackId: id,
    StackName: name,
    Timestamp,
    LogicalResourceId,
    PhysicalResourceId: resource.physicalId,
    ResourceType: resource.definition.Type,
    ResourceStatus: resource.status ?? status,
  }));
  const stack: StackRecord = {
    id,
    name,
    status,
    [status === 'DELETE_FAILED' ? 'deletionTime' : 'updateTime']: Timestamp,
    bodies: { Original: template, Processed: template },
    parameters: {},
    outputs: {},
    exports: {},
    imports: new Set(),
    events,
    resources: new Map(events.map((event) => [event.LogicalResourceId, event])),
  };
  stacks.push(stack);
  return stack;
}

/** Each stack has a subnet. The first `stuck` are DELETE_FAILED, blocked by an orphaned ENI and an external instance. */
export function addStacks(account: Account, vpcId: string, count: number, stuck: number): void {
  const { network, hyperplane } = account;
  for (let index = 0; index < count; index++) {
    const subnetId = network.addSubnet(vpcId).SubnetId;
    const isStuck = index < stuck;
    if (isStuck) {
      hyperplane.addOrphan({ subnetId });
      addInstance(network, { subnetId });
    }
    addStack(account, `preview-${index}`, isStuck ? 'DELETE_FAILED' : 'UPDATE_COMPLETE', {
      Subnet: { definition: { Type: SUBNET }, physicalId: subnetId },
    });
  }
}

/** Adds a stack that deleted its function, and then failed to delete the function's subnet and security group. */
export function addFailedStack(
  account: Account,
  {
    vpcId,
    subnetId,
    securityGroupId,
    functionName,
  }: Record<'vpcId' | 'subnetId' | 'securityGroupId' | 'functionName', string>,
): StackRecord {
  const VpcConfig = { SubnetIds: [{ Ref: 'Subnet' }], SecurityGroupIds: [{ Ref: 'SecurityGroup' }] };
  return addStack(account, 'preview', 'DELETE_FAILED', {
    Function: {
      definition: { Type: 'AWS::Lambda::Function', Properties: { FunctionName: functionName, VpcConfig } },
      physicalId: functionName,
      status: 'DELETE_COMPLETE',
    },
    Subnet: { definition: { Type: SUBNET, Properties: { VpcId: vpcId } }, physicalId: subnetId },
    SecurityGroup: {
      definition: { Type: 'AWS::EC2::SecurityGroup', Properties: { VpcId: vpcId } },
      physicalId: securityGroupId,
    },
  });
}
