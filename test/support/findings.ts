import { isDeletedWithStack } from '../../core/model/finding.ts';
import { ConsumerIndex } from '../../core/model/placement.ts';
import { StackResources } from '../../core/model/stack-resources.ts';
import { buildFindings } from '../../core/reconcile/reconciler.ts';
import { SECURITY_GROUP_ID, ENV, START_TIME, SUBNET_ID, VPC_ID } from './fake-account.ts';

/**
 * Returns the findings by ID while SUBNET_ID and SECURITY_GROUP_ID are pending deletion. `functions: null` simulates a
 * failed function scan, and `instanceStates: null` a failed DescribeInstances call.
 */
export function getFindingsById({
  functions = [],
  endpoints = [],
  optIns = [],
  stackResources = [],
  scope = {},
  instanceStates = {},
  instances = [],
  securityGroups = [],
  rules = [],
  ...rest
}) {
  const resources = stackResources.map(([type, physicalId, state = 'to-delete']) => ({
    logicalId: 'Own',
    type: `AWS::${type}`,
    physicalId,
    state,
    at: START_TIME,
  }));
  const findings = buildFindings({
    scope: {
      env: ENV,
      vpcId: VPC_ID,
      isVpcPendingDeletion: false,
      subnetIds: new Set([SUBNET_ID]),
      securityGroupIds: new Set([SECURITY_GROUP_ID]),
      resources: new StackResources(resources),
      ...scope,
    },
    enabledOptIns: new Set(optIns),
    findConsumers: (eni) => new ConsumerIndex(functions ?? []).findConsumers(eni),
    hasFunctionScanFailed: !functions,
    observedAttachedEniIds: new Set(),
    now: START_TIME,
    enis: [],
    securityGroups: securityGroups.map((group) => ({
      ...group,
      referencedIds: rules.filter((r) => r.groupId === group.id).map((r) => r.referencedId),
    })),
    rules,
    endpoints: new Map(endpoints.map((endpoint) => [endpoint.id, endpoint])),
    instanceStates: instanceStates ? new Map(Object.entries(instanceStates)) : undefined,
    instances: new Map(instances.map((instance) => [instance.id, { tags: {}, ...instance }])),
    scalingGroupSubnets: new Map(),
    subnetsByOwner: new Map(),
    deletedOwnerIds: new Set(),
    existingOwnerIds: new Set(),
    ...rest,
  });
  const commands = ({ remediations }) => remediations.map(({ argv }) => argv.slice(1, -2).join(' '));
  return Object.fromEntries(
    findings.map((finding) => [
      finding.id,
      { ...finding, isDeletedWithStack: isDeletedWithStack(finding), commands: commands(finding) },
    ]),
  );
}

export const getEniFinding = (eni, context = {}) => getFindingsById({ enis: [eni], ...context })[eni.id];
