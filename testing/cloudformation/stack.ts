import { isDeepStrictEqual } from 'node:util';
import { AwsError } from '../account/errors.ts';
import { isStackDeleted } from '../account/stack-record.ts';
import type { StackRecord } from '../account/stack-record.ts';
import { buildGraph, walkGraph } from './graph.ts';
import type { GraphNode } from './graph.ts';
import { collectReferences, resolve } from './intrinsics.ts';
import type { TemplateValues } from './intrinsics.ts';
import { getTemplate } from './parse.ts';
import type { NestedStack, StackContext } from './provider.ts';
import { findProvider } from './providers/index.ts';
import { createStackRecord, setStackStatus } from './stack-events.ts';
import { Resource } from './resource.ts';
import { StackValues } from './stack-values.ts';
import type { Properties, TemplateSource } from './template.ts';
import { findUnknownMacros } from './unsupported-types.ts';

const CLEANUP_ATTEMPTS = 3;
const CLIENT_REQUEST_TOKEN = /^[a-zA-Z0-9][-a-zA-Z0-9]{0,127}$/;

export interface OperationOptions {
  /** CloudFormation's Express mode, which nested stacks inherit. It disables rollback. */
  readonly express?: boolean;
  /** The service role, which later operations also use. It must exist in `account.roles`. */
  readonly roleArn?: string;
  /** Every event of the operation carries it. A stack accepts each token once. */
  readonly clientRequestToken?: string;
}

export interface DeploymentOptions extends OperationOptions {
  readonly terminationProtection?: boolean;
}

export interface DeletionOptions extends OperationOptions {
  /** As after a failed create: the stack is `ROLLBACK_IN_PROGRESS` meanwhile. */
  readonly asRollback?: boolean;
  /** Logical IDs. As on AWS, valid only for a stack in DELETE_FAILED. */
  readonly retainResources?: string[];
}

/** The current operation of a root stack and its nested stacks. */
interface Operation extends Pick<OperationOptions, 'express'> {
  readonly isRollback?: boolean;
  /** Once a resource has failed, no other is started. */
  hasFailed?: boolean;
}

/** One stack's operations: create, update with its cleanup, their rollbacks, and delete. */
export class Stack implements NestedStack {
  readonly record: StackRecord;
  private readonly root: Stack;
  private readonly resources = new Map<string, Resource>();
  private readonly children: Stack[] = [];
  /** The resources that the current update has removed or replaced. */
  private readonly obsolete: Resource[] = [];
  private operation: Operation = {};
  private deployed?: { source: TemplateSource; parameters: Properties };
  private readonly context: StackContext;

  constructor(context: StackContext, name: string, parent?: Stack) {
    this.context = context;
    this.record = createStackRecord(context.account, name, parent?.record);
    this.root = parent?.root ?? this;
    parent?.children.push(this);
  }

  /** Creates or updates a root stack. An injected failure is rolled back, and any other failure throws. */
  async deploy(source: TemplateSource, parameters: Properties = {}, options: DeploymentOptions = {}): Promise<void> {
    const { express, roleArn, terminationProtection, clientRequestToken } = options;
    this.assumeRole(roleArn);
    this.setClientRequestToken(clientRequestToken);
    this.record.terminationProtection = terminationProtection;
    const previous = this.deployed;
    this.operation = { express };
    if (await this.apply(source, parameters)) {
      this.deployed = { source, parameters };
      if (previous) await this.cleanUp();
      return;
    }
    if (express) return;
    if (!previous) return this.destroy({ asRollback: true });
    this.operation = { isRollback: true };
    await this.apply(previous.source, previous.parameters);
    await this.cleanUp();
  }

  /** Creates and updates resources to match the template, and deletes none. Returns whether all succeeded. */
  async apply(source: TemplateSource, parameters: Properties = {}): Promise<boolean> {
    const { record, resources, context } = this;
    const template = getTemplate(source);
    const values = new StackValues(context, record, template, parameters, (id) => resources.get(id)?.provisioned);
    const graph = buildGraph(values);
    const verb = record.events.length === 0 ? 'CREATE' : this.updateVerb;
    for (const macro of findUnknownMacros(template)) context.account.journal.unsupportedTypes.add(macro);
    record.parameters = values.parameters;
    if (verb === 'CREATE' || context.account.assumptions.cleanupReturnsNewTemplate) {
      record.bodies = { Original: source.text, Processed: template.Transform ? JSON.stringify(template) : source.text };
    }
    record.imports.clear();
    this.setStatus(`${verb}_IN_PROGRESS`);
    if (verb === 'UPDATE_ROLLBACK') this.undoReplacements();

    this.stubImportedVpcs(graph, values);
    const getDependencies = ({ dependsOn }: GraphNode): GraphNode[] => dependsOn.flatMap((id) => graph.get(id) ?? []);
    if (!(await walkGraph([...graph.values()], getDependencies, (node) => this.putResource(node, source, values)))) {
      this.setStatus(`${verb}_FAILED`, 'A resource failed to create.');
      return false;
    }
    const results = values.resolveOutputs();
    this.assertImportsUnaffected(results.exports);
    Object.assign(record, results);
    this.obsolete.push(...[...resources.values()].filter(({ logicalId }) => !graph.has(logicalId)));
    if (verb === 'CREATE') this.setStatus('CREATE_COMPLETE');
    return true;
  }

  /**
   * Throws synchronously if DeleteStack would fail. The dependencies of a failed resource are not deleted, and other
   * deletions continue. It may be called again.
   */
  destroy(options: DeletionOptions = {}): Promise<void> {
    const { asRollback = false, retainResources = [], express, roleArn, clientRequestToken } = options;
    if (!asRollback) this.assertDeletable(retainResources);
    this.assumeRole(roleArn);
    if (!asRollback) this.setClientRequestToken(clientRequestToken);
    this.operation = { express, isRollback: asRollback };
    return this.deleteAll(asRollback ? 'ROLLBACK' : 'DELETE', retainResources);
  }

  private async deleteAll(verb: string, retainResources: string[]): Promise<void> {
    this.setStatus(`${verb}_IN_PROGRESS`);
    const all = [...this.resources.values()];
    const deleted = await deleteInOrder(all, (resource) => this.delete(resource, retainResources));
    if (deleted) return this.setStatus(`${verb}_COMPLETE`);
    const failed = all.filter((resource) => resource.failed).map(({ logicalId }) => logicalId);
    this.setStatus(`${verb}_FAILED`, `The following resource(s) failed to delete: [${failed.join(', ')}].`);
  }

  private get updateVerb(): string {
    return this.root.operation.isRollback ? 'UPDATE_ROLLBACK' : 'UPDATE';
  }

  private assumeRole(roleArn = this.record.roleArn): void {
    if (roleArn && !this.context.account.roles.hasRole(roleArn)) {
      throw new AwsError('ValidationError', `Role ${roleArn} is invalid or cannot be assumed`);
    }
    this.record.roleArn = roleArn;
  }

  private setClientRequestToken(token: string | undefined): void {
    if (token !== undefined && !CLIENT_REQUEST_TOKEN.test(token)) {
      throw new AwsError('ValidationError', `ClientRequestToken '${token}' must match ${CLIENT_REQUEST_TOKEN.source}`);
    }
    if (token !== undefined && this.record.events.some((event) => event.ClientRequestToken === token)) {
      throw new AwsError('TokenAlreadyExistsException', `ClientRequestToken '${token}' already exists.`);
    }
    this.record.clientRequestToken = token;
  }

  private assertDeletable(retainResources: string[]): void {
    if (this.record.terminationProtection) {
      const message = `Stack [${this.record.name}] cannot be deleted while TerminationProtection is enabled`;
      throw new AwsError('ValidationError', message);
    }
    if (retainResources.length > 0 && this.record.status !== 'DELETE_FAILED') {
      throw new AwsError('ValidationError', 'Resources can be retained only when the stack is DELETE_FAILED.');
    }
    this.assertImportsUnaffected({});
  }

  private assertImportsUnaffected(next: StackRecord['exports']): void {
    for (const [name, value] of Object.entries(this.record.exports)) {
      const importer = this.context.account.stacks.find((stack) => !isStackDeleted(stack) && stack.imports.has(name));
      if (!importer || next[name] === value) continue;
      const verb = name in next ? 'update' : 'delete';
      throw new AwsError('ValidationError', `Cannot ${verb} export ${name} as it is in use by ${importer.name}.`);
    }
  }

  /** Runs before any resource is created, so that imported subnets and security groups are stubbed in the right VPC. */
  private stubImportedVpcs(graph: Map<string, GraphNode>, values: TemplateValues): void {
    for (const { definition } of graph.values()) {
      const { Properties = {} } = definition;
      const VpcId = Properties.VpcId ?? (Properties.Parameters as Properties | undefined)?.VpcId;
      const isImported = !collectReferences(VpcId, values).some((name) => graph.has(name));
      if (isImported) this.context.externalStubs?.stubProperties({ VpcId: resolve(VpcId, values) });
    }
  }

  private async putResource(node: GraphNode, source: TemplateSource, values: TemplateValues): Promise<boolean> {
    const { context, record: stack, root } = this;
    if (root.operation.hasFailed) return false;
    const { logicalId, definition, dependsOn } = node;
    const { Type: type, Properties = {}, DeletionPolicy, UpdateReplacePolicy } = definition;
    const resolved = resolve(Properties, values) as Properties;
    const properties =
      context.externalStubs && findProvider(type) ? context.externalStubs.stubProperties(resolved) : resolved;
    const nest = (name: string): Stack => new Stack(context, name, this);

    const old = this.resources.get(logicalId);
    // A nested template on disk may have changed under the same path.
    const isUnchanged = type !== 'AWS::CloudFormation::Stack' && isDeepStrictEqual(old?.request.properties, properties);
    const request = { ...context, stack, source, logicalId, type, properties, nest };
    const resource = old && isUnchanged ? old : await Resource.put(request, old);
    resource.dependsOn = dependsOn;
    resource.deletionPolicy = resolve(DeletionPolicy, values);
    this.resources.set(logicalId, resource);
    if (old && old.provisioned.physicalId !== resource.provisioned.physicalId) {
      old.deletionPolicy = resolve(UpdateReplacePolicy, values);
      this.obsolete.push(old);
    }
    if (resource.provisioned.failure) root.operation.hasFailed = true;
    return !resource.provisioned.failure;
  }

  /** Restores the resources that the failed update replaced, and marks their replacements for deletion. */
  private undoReplacements(): void {
    for (const old of this.obsolete.splice(0)) {
      const replacement = this.resources.get(old.logicalId);
      if (!replacement || replacement === old) continue;
      this.obsolete.push(replacement);
      this.resources.set(old.logicalId, old);
      old.reinstate();
    }
  }

  private delete(resource: Resource, retainResources: string[] = []): Promise<boolean> {
    const { express = false, isRollback } = this.root.operation;
    const retaining = isRollback ? ['Retain'] : ['Retain', 'RetainExceptOnCreate'];
    const retain = retainResources.includes(resource.logicalId) || retaining.includes(String(resource.deletionPolicy));
    return resource.delete({ retain, express });
  }

  /** A resource that fails three attempts is abandoned, and the update still succeeds. */
  private async cleanUp(): Promise<void> {
    const verb = this.updateVerb;
    this.setStatus(`${verb}_COMPLETE_CLEANUP_IN_PROGRESS`);
    const obsolete = this.obsolete.splice(0);
    const deleteObsolete = async (): Promise<void> => {
      for (let attempt = 1; attempt <= CLEANUP_ATTEMPTS; attempt += 1) {
        // The last attempt also tries the dependencies of an abandoned resource.
        await deleteInOrder(
          obsolete,
          async (resource) => (await this.delete(resource)) || attempt === CLEANUP_ATTEMPTS,
        );
      }
    };
    const updated = this.children.filter((child) => child.record.status === `${verb}_IN_PROGRESS`);
    await Promise.all([deleteObsolete(), ...updated.map((child) => child.cleanUp())]);

    for (const { logicalId } of obsolete.filter((resource) => this.resources.get(resource.logicalId) === resource)) {
      this.resources.delete(logicalId);
      this.record.resources.delete(logicalId);
    }
    const isClean = obsolete.every((resource) => resource.isDone);
    this.setStatus(
      `${verb}_COMPLETE`,
      isClean ? undefined : 'Update successful. One or more resources could not be deleted.',
    );
  }

  private setStatus(status: string, reason?: string): void {
    setStackStatus(this.context.account, this.record, status, reason);
  }
}

/** Deletes each resource after all of its dependents. Returns whether all were deleted. */
function deleteInOrder(resources: Resource[], remove: (resource: Resource) => Promise<boolean>): Promise<boolean> {
  const remaining = resources.filter((resource) => !resource.isDone);
  const getDependents = ({ logicalId }: Resource): Resource[] =>
    remaining.filter(({ dependsOn }) => dependsOn.includes(logicalId));
  return walkGraph(remaining, getDependents, remove);
}
