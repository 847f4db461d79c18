// Lists the resources of a stack and its nested stacks, each with its definition and whether it is retained.
import { ApiError, isTransientError } from '../model/api-error.ts';
import type { StackApi } from '../model/ports.ts';
import type { ResourceRecord } from '../model/stack-records.ts';
import { STACK_TYPE } from '../model/stack-resources.ts';
import { parseTemplateText } from './definitions.ts';
import type { DeployedTemplate, ResourceDefinition } from './definitions.ts';
import { isPendingDeletion } from './pending-deletion.ts';
import type { StackOperation } from './pending-deletion.ts';
import { isDeleted, isSkipped, isTerminalStatus } from './status.ts';

export interface TreeRecord extends ResourceRecord {
  readonly stackId: string;
  /** The logical ID, in the tree's root stack, of the resource itself or of the nested stack that contains it. */
  readonly rootLogicalId: string;
  readonly definition?: ResourceDefinition;
  /** It is neither pending deletion nor deleted. */
  readonly isRetained: boolean;
  /** An update has removed it, or a nested stack that contains it, from the template. */
  readonly isRemoved: boolean;
}

export const isNestedStack = ({ type, physicalId }: ResourceRecord): boolean =>
  type === STACK_TYPE && physicalId.startsWith('arn:');

export class StackTree {
  /** The stacks whose template could not be read. */
  readonly unreadableStackIds = new Set<string>();
  private readonly templates = new Map<string, DeployedTemplate | undefined>();
  /** In a stack deletion, a nested stack changes only while its resource in the parent is in progress. */
  private readonly unchangedNestedStacks = new Map<string, TreeRecord[]>();
  private readonly stacks: StackApi;
  private readonly rootId: string;
  private readonly operation: StackOperation;

  constructor(stacks: StackApi, rootId: string, operation: StackOperation = 'stack-deletion') {
    this.stacks = stacks;
    this.rootId = rootId;
    this.operation = operation;
  }

  listResources(): Promise<TreeRecord[]> {
    return this.listStack(this.rootId);
  }

  /** Returns `undefined` if the template cannot be read. */
  async getTemplate(stackId: string): Promise<DeployedTemplate | undefined> {
    if (!this.templates.has(stackId)) {
      const template = parseTemplateText(await this.getTemplateText(stackId));
      this.templates.set(stackId, template);
      if (!template) this.unreadableStackIds.add(stackId);
    }
    return this.templates.get(stackId);
  }

  private async getTemplateText(stackId: string): Promise<string> {
    try {
      return await this.stacks.getTemplate(stackId);
    } catch (error) {
      // The caller retries a transient error, and any error on the root template, without which nothing is in scope.
      if (stackId === this.rootId || !(error instanceof ApiError) || isTransientError(error)) throw error;
      return '';
    }
  }

  /** @param parent The stack's AWS::CloudFormation::Stack resource in its parent stack. */
  private async listStack(stackId: string, parent?: TreeRecord): Promise<TreeRecord[]> {
    const summaries = await this.stacks.listResources(stackId);
    // The template of a nested stack that is retained, or that an update has removed, does not apply.
    const isUpdate = this.operation === 'update-cleanup';
    const hasTemplate = !parent || (isUpdate ? parent.definition !== undefined : !parent.isRetained);
    const definitions = hasTemplate ? (await this.getTemplate(stackId))?.definitions : undefined;

    const records = summaries.map((summary): TreeRecord => {
      const definition = definitions?.get(summary.logicalId);
      return {
        ...summary,
        stackId,
        rootLogicalId: parent?.rootLogicalId ?? summary.logicalId,
        definition,
        isRetained: !isPendingDeletion(summary, definition, this.operation),
        isRemoved: !isSkipped(summary) && (parent?.isRemoved === true || (definitions !== undefined && !definition)),
      };
    });
    for (const record of records.filter(isNestedStack)) {
      const key = `${record.physicalId} ${record.status} ${record.at}`;
      const nested = this.unchangedNestedStacks.get(key) ?? (await this.listNestedStack(record));
      if (!isUpdate && isTerminalStatus(record)) this.unchangedNestedStacks.set(key, nested);
      records.push(...nested);
    }
    return records;
  }

  private async listNestedStack(parent: TreeRecord): Promise<TreeRecord[]> {
    try {
      return await this.listStack(parent.physicalId, parent);
    } catch (error) {
      // CloudFormation keeps a deleted stack for 90 days.
      if (isDeleted(parent) && error instanceof ApiError && error.kind === 'rejected') return [];
      throw error;
    }
  }
}
