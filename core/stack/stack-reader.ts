// The one way in which the handlers and the CLI read a stack: its resources, with the deployed values that matter.
import { ignoreNonRetryableError } from '../model/api-error.ts';
import type { SecurityGroup } from '../model/network.ts';
import { getPlacementKey } from '../model/placement.ts';
import type { NetworkApi, StackApi } from '../model/ports.ts';
import type { ResourceRecord, StackRecord } from '../model/stack-records.ts';
import { FUNCTION_TYPE } from '../model/stack-resources.ts';
import { findEniPlacements } from '../template/eni-consumers.ts';
import { getDefinedProperty } from './definitions.ts';
import { resolveDeployedValue } from './deployed-values.ts';
import { isJanitor } from './janitor-resources.ts';
import { findUnlistedResources, getStackOperation } from './pending-deletion.ts';
import { findSecurityGroupsByName, resolveSecurityGroupNames } from './security-groups.ts';
import type { DefaultVpcCheck } from './security-groups.ts';
import { isNestedStack, StackTree } from './stack-tree.ts';
import type { TreeRecord } from './stack-tree.ts';
import { isUpdateCleanup, wasDeletionAttempted } from './status.ts';
import { summarizeStack } from './summary.ts';
import type { ResolvedRecord, StackSummary } from './summary.ts';

export interface StackReaderApis {
  readonly stacks: StackApi;
  readonly network: NetworkApi;
}

export interface StackReaderOptions {
  /** Results of DescribeStacks that the caller already has. */
  readonly describedStacks?: readonly StackRecord[];
  readonly isDefaultVpc?: DefaultVpcCheck;
}

/** For a resource that appears only in a stack's events, because an update replaced or abandoned it. */
export const toUnlistedRecord = (event: ResourceRecord, stackId: string): TreeRecord => ({
  ...event,
  stackId,
  rootLogicalId: event.logicalId,
  isRetained: !wasDeletionAttempted(event),
  isRemoved: true,
});

export class StackReader {
  readonly tree: StackTree;
  /** Undefined if it cannot be read. */
  readonly rootStack?: StackRecord;
  private records: readonly TreeRecord[] = [];
  private securityGroupsByName?: SecurityGroup[];
  private readonly describedStacks: Map<string, StackRecord | undefined>;
  private readonly apis: StackReaderApis;
  private readonly stack: StackRecord;
  private readonly options: StackReaderOptions;

  static async open(apis: StackReaderApis, stack: StackRecord, options: StackReaderOptions = {}): Promise<StackReader> {
    const rootStack = stack.rootId ? await ignoreNonRetryableError(apis.stacks.describeStack(stack.rootId)) : stack;
    return new StackReader(apis, stack, rootStack, options);
  }

  private constructor(
    apis: StackReaderApis,
    stack: StackRecord,
    rootStack: StackRecord | undefined,
    options: StackReaderOptions,
  ) {
    this.apis = apis;
    this.stack = stack;
    this.rootStack = rootStack;
    this.options = options;
    this.tree = new StackTree(apis.stacks, stack.id, getStackOperation(stack, rootStack));
    this.describedStacks = new Map(options.describedStacks?.map((described) => [described.id, described]));
  }

  /** @param listUnlisted Returns further records to append to those of ListStackResources. */
  async listResources(listUnlisted?: (listed: TreeRecord[]) => Promise<TreeRecord[]>): Promise<ResolvedRecord[]> {
    const listed = await this.tree.listResources();
    const all = [...listed, ...((await listUnlisted?.(listed)) ?? [])];
    this.securityGroupsByName ??= await findSecurityGroupsByName(all, this.apis.network, this.options.isDefaultVpc);
    this.records = resolveSecurityGroupNames(all, this.securityGroupsByName);

    const resolved: ResolvedRecord[] = [];
    for (const record of this.records) {
      const isStackFunction = record.type === FUNCTION_TYPE && !record.isRetained;
      resolved.push(isStackFunction ? { ...record, placementKeys: await this.getPlacementKeys(record) } : record);
    }
    return resolved;
  }

  /** For a sweep, which has no janitor in the stack to tell it what an update has replaced. */
  async summarize(
    listAbandoned?: (listed: TreeRecord[]) => Promise<TreeRecord[]>,
  ): Promise<{ records: ResolvedRecord[]; summary: StackSummary }> {
    const listUnlisted = isUpdateCleanup(this.stack) ? this.listReplaced.bind(this) : listAbandoned;
    const records = await this.listResources(listUnlisted);
    const { unreadableStackIds } = this.tree;
    let isDryRun = false;
    for (const janitor of records.filter(isJanitor)) {
      // A DryRun that cannot be determined counts as true.
      isDryRun ||= unreadableStackIds.has(janitor.stackId) || ((await this.isDryRun(janitor)) ?? true);
    }
    const flags = { isDryRun, hasUnreadableTemplate: unreadableStackIds.size > 0 };
    return { records, summary: summarizeStack(this.stack, records, flags) };
  }

  /** The DryRun property of a janitor or guard. Returns `undefined` if its value cannot be determined. */
  async isDryRun(record: TreeRecord): Promise<boolean | undefined> {
    return (await this.evaluateProperty(record, 'DryRun'))?.some((value) => value.toLowerCase() === 'true');
  }

  /** Returns the property's deployed value as a list, or `undefined` if it cannot be determined. */
  evaluateProperty({ definition, stackId }: TreeRecord, name: string): Promise<string[] | undefined> {
    return this.evaluate(getDefinedProperty(definition, name), stackId);
  }

  private async evaluate(expression: unknown, stackId: string): Promise<string[] | undefined> {
    if (expression === undefined) return [];
    const template = (await this.tree.getTemplate(stackId))?.body;
    const evaluateIn = (stack: Pick<StackRecord, 'id' | 'name' | 'parameters'> | undefined): string[] | undefined =>
      stack && resolveDeployedValue(expression, { stack, resources: this.records, template });
    // Most values need no parameter, and then DescribeStacks is not called.
    const value = evaluateIn({ id: stackId, name: stackId.split('/')[1] ?? '', parameters: new Map() });
    if (value) return value;
    if (!this.describedStacks.has(stackId)) {
      this.describedStacks.set(stackId, await ignoreNonRetryableError(this.apis.stacks.describeStack(stackId)));
    }
    return evaluateIn(this.describedStacks.get(stackId));
  }

  private async getPlacementKeys({ definition, stackId }: TreeRecord): Promise<string[] | undefined> {
    const [network] = findEniPlacements(FUNCTION_TYPE, definition?.properties);
    const subnetIds = await this.evaluate(network?.subnetIds, stackId);
    const securityGroupIds = await this.evaluate(network?.groupIds, stackId);
    return securityGroupIds && subnetIds?.map((subnetId) => getPlacementKey(subnetId, securityGroupIds));
  }

  /** The old physical resources of this update's replacements, once CloudFormation has started to delete them. */
  private async listReplaced(listed: readonly TreeRecord[]): Promise<TreeRecord[]> {
    const { id, updatedAt = 0 } = this.stack;
    const nestedStacks = listed.filter((record) => isNestedStack(record) && !record.isRemoved);
    const replaced: TreeRecord[] = [];
    for (const stackId of [id, ...nestedStacks.map(({ physicalId }) => physicalId)]) {
      // A nested stack that this update did not change has only the events of an earlier one.
      const events = (await this.apis.stacks.listUpdateEvents(stackId)).filter(({ at }) => at >= updatedAt);
      const deleting = findUnlistedResources(events, listed).filter(wasDeletionAttempted);
      replaced.push(...deleting.map((event) => toUnlistedRecord(event, stackId)));
    }
    return replaced;
  }
}

export async function readStackSummary(apis: StackReaderApis, stack: StackRecord): Promise<StackSummary> {
  const reader = await StackReader.open(apis, stack);
  return (await reader.summarize()).summary;
}
