// Recognizes janitor resources, and determines whether they cover a subnet or a security group.
import {
  GUARD_TYPE,
  JANITOR_PARAMETER_NAMES,
  JANITOR_TYPE,
  SERVICE_TOKEN_EXPORT,
  UNKNOWN_VPC,
  WATCHER_TYPE,
} from '../../core/contract.ts';
import { asJsonObject, getPath } from '../../core/template/values.ts';
import type { JsonObject } from '../../core/template/values.ts';
import { getLocationSuffix, getTemplateLocation, JANITOR_TEMPLATE, isParentStackJanitor } from '../source/nested.ts';
import { METADATA_KEY } from '../source/source.ts';
import type { Deployment } from './deployment.ts';
import { buildAnd, buildNot, buildOr, isSatisfiable } from './formula.ts';
import type { Formula } from './formula.ts';
import { toVpcKey, getVpcKey } from './network.ts';
import {
  buildDeletedFormula,
  isCustomResource,
  isNestedStack,
  getDeclaredProperties,
  mayBeDeleted,
} from './resource.ts';
import type { Resource } from './resource.ts';
import { Template } from './template.ts';
import { isTrue } from './values.ts';
import { SECURITY_GROUP_TYPE, VPC_TYPE } from '../../core/template/types.ts';
import type { Ternary } from './values.ts';

const PARAMETERS = [
  ...JANITOR_PARAMETER_NAMES,
  ...['LogGroupName', 'LogRetentionDays', 'EncryptionKeyArn', 'PermissionsBoundaryArn'],
];

/** A nested janitor takes its settings as stack parameters, and a custom resource as properties. */
const getJanitorSettings = (resource: Resource, properties: JsonObject): JsonObject =>
  isNestedStack(resource) ? asJsonObject(properties.Parameters) : properties;

const getDeclaredSettings = (resource: Resource): JsonObject =>
  getJanitorSettings(resource, getDeclaredProperties(resource));

/** Matches the shipped templates' names, the hash that `package` renames them to, and a fully computed URL. */
const JANITOR_TEMPLATE_NAME = /(^|\/)(eni-janitor(-v?[\d.]+)?(\.\w+|\/.*sar\.yaml)?|[0-9a-f]{32,}\.\w+)$|^$/;

/** Uses the nested template if it was read, and otherwise the stack's location and parameter names. */
function isNestedJanitor(stack: Resource): boolean {
  const child = stack.template.nested.get(stack.logicalId);
  if (child === JANITOR_TEMPLATE || child instanceof Template) return child === JANITOR_TEMPLATE;
  const end = getLocationSuffix(getTemplateLocation(getDeclaredProperties(stack)));
  const parameterNames = Object.keys(getDeclaredSettings(stack));
  const hasJanitorParameters =
    parameterNames.includes('VpcId') && parameterNames.every((name) => PARAMETERS.includes(name));
  return (
    JANITOR_TEMPLATE_NAME.test(end) &&
    hasJanitorParameters &&
    (parameterNames.length > 1 || end.includes('eni-janitor'))
  );
}

const isGuardOrWatcher = ({ type }: Resource): boolean => type === GUARD_TYPE || type === WATCHER_TYPE;

export function isJanitor(resource: Resource): boolean {
  if (isNestedStack(resource)) return isNestedJanitor(resource);
  if (!isCustomResource(resource) || isGuardOrWatcher(resource)) return false;
  const usesProvider = getPath(resource.properties, 'ServiceToken', 'Fn::ImportValue') === SERVICE_TOKEN_EXPORT;
  return resource.type === JANITOR_TYPE || usesProvider || isParentStackJanitor(resource.definition);
}

export const isJanitorResource = (resource: Resource): boolean => isJanitor(resource) || isGuardOrWatcher(resource);

export const findJanitors = (deployment: Deployment): Resource[] => deployment.resources.filter(isJanitor);

/** Returns `undefined` for a janitor that looks up its VPC from its subnets. */
export function getJanitorVpc(janitor: Resource): string | undefined {
  const { VpcId } = getJanitorSettings(janitor, janitor.properties);
  return VpcId === UNKNOWN_VPC ? undefined : toVpcKey(VpcId);
}

export const buildDryRunFormula = (janitorOrGuard: Resource): Formula =>
  janitorOrGuard.template.conditions.buildPredicate(getDeclaredSettings(janitorOrGuard).DryRun, isTrue);

/** A janitor resource deletes ENIs only if it is itself deleted and is not a dry run. */
export const buildEffectiveFormula = (janitorOrGuard: Resource): Formula =>
  buildAnd([buildDeletedFormula(janitorOrGuard), buildNot(buildDryRunFormula(janitorOrGuard))]);

export const findGuards = (deployment: Deployment, group: Resource): Resource[] =>
  deployment
    .findReferrers(group.id, GUARD_TYPE)
    .filter(({ properties }) => deployment.findReferenced(properties.GroupId).includes(group));

export const hasGuardsDisabled = ({ definition }: Resource): boolean =>
  getPath(definition, 'Metadata', METADATA_KEY, 'groupGuards') === false;

/** Why a janitor resource has no effect, and how to correct that. */
export interface Defect {
  readonly cause: string;
  readonly remediation: string;
}

export class JanitorCoverage {
  readonly janitors: readonly Resource[];
  private readonly janitorResources = new Map<Resource, Resource[]>();
  private readonly deployment: Deployment;

  constructor(deployment: Deployment) {
    this.deployment = deployment;
    this.janitors = findJanitors(deployment);
  }

  /**
   * Returns true if a janitor resource runs between the deletions of `consumer` and `resource` in every deployment,
   * false if in none, and otherwise `undefined`.
   */
  isCovered(resource: Resource, consumer: Resource): Ternary {
    const { VpcId } = resource.properties;
    const vpcs = getPath(VpcId, 'Fn::If') ? [] : this.deployment.findReferenced(VpcId);
    const bothDeleted = [
      buildDeletedFormula(resource),
      buildDeletedFormula(consumer),
      ...vpcs.map(({ exists }) => exists),
    ];
    const janitorResources = this.findJanitorResources(resource, consumer).filter(
      (janitorResource) => !this.deployment.dependsOn(janitorResource, consumer),
    );
    const effective = buildOr(janitorResources.map(buildEffectiveFormula));
    if (!isSatisfiable(...bothDeleted, buildNot(effective))) return true;
    return isSatisfiable(...bothDeleted, effective) ? undefined : false;
  }

  /** Returns the defect of the janitor resource that should cover `resource`, if there is one. */
  findDefect(resource: Resource, consumer: Resource): Defect | undefined {
    const localJanitor = this.findJanitor(resource.template, getVpcKey(resource));
    for (const janitorResource of [
      ...this.findJanitorResources(resource, consumer),
      ...(localJanitor ? [localJanitor] : []),
    ]) {
      const { id } = janitorResource;
      // A janitor in a parent stack is not a defect: the nested stack can have its own.
      if (this.deployment.dependsOn(janitorResource, consumer) && janitorResource.template === resource.template) {
        return {
          cause: `${id} depends on it, so is deleted first and has no effect`,
          remediation: `Remove the dependency of ${id} on ${consumer.id}.`,
        };
      }
      if (!isSatisfiable(buildNot(buildDryRunFormula(janitorResource)))) {
        return { cause: `${id} is a dry run, which deletes nothing`, remediation: `Turn off the dry run of ${id}.` };
      }
      if (!mayBeDeleted(janitorResource)) {
        return { cause: `${id} is retained, so never runs`, remediation: `Remove the DeletionPolicy of ${id}.` };
      }
      if (
        !isSatisfiable(
          buildEffectiveFormula(janitorResource),
          buildDeletedFormula(resource),
          buildDeletedFormula(consumer),
        )
      ) {
        return {
          cause: `${id} never runs when they are deleted`,
          remediation: `Give ${id} the Condition of ${resource.id}.`,
        };
      }
    }
    return undefined;
  }

  /** Ignores janitors in other templates. */
  private findJanitor(template: Template, vpc: string | undefined): Resource | undefined {
    return this.janitors.find((janitor) => janitor.template === template && getJanitorVpc(janitor) === vpc);
  }

  private findJanitorResources(resource: Resource, consumer: Resource): Resource[] {
    const janitorResources = this.janitorResources.get(resource) ?? [
      ...this.janitors.filter((janitor) => this.isInJanitorScope(janitor, resource)),
      ...(resource.type === SECURITY_GROUP_TYPE ? findGuards(this.deployment, resource) : []),
    ];
    this.janitorResources.set(resource, janitorResources);
    if (consumer.template.root !== resource.template.root)
      return [...janitorResources, ...this.findGuardsInRootStack(consumer)];
    // A janitor in a sibling stack may depend on `resource`, but is not ordered after `consumer`.
    const templates = [...resource.template.ancestry, ...consumer.template.ancestry];
    return janitorResources.filter(
      (janitorResource) => templates.includes(janitorResource.template) || hasGuardsDisabled(janitorResource),
    );
  }

  /** An importing stack is deleted before its exporter, so each of its guards has finished by then. */
  private findGuardsInRootStack(consumer: Resource): Resource[] {
    return this.deployment.filterByType(GUARD_TYPE).filter(({ template }) => template.root === consumer.template.root);
  }

  private isInJanitorScope(janitor: Resource, resource: Resource): boolean {
    const [janitorsVpc, vpc] = [getJanitorVpc(janitor), getVpcKey(resource)];
    // Two different expressions may resolve to the same VPC, unless both reference declared VPCs.
    const isDeclaredVpc = (name?: string): boolean =>
      this.deployment.findReferenced({ Ref: name }, VPC_TYPE).length > 0;
    if (janitorsVpc !== vpc && isDeclaredVpc(janitorsVpc) && isDeclaredVpc(vpc)) return false;
    if (this.deployment.dependsOn(janitor, resource)) return true;
    if (resource.type === SECURITY_GROUP_TYPE && hasGuardsDisabled(janitor)) return true;
    // A parent stack's janitor cannot depend on a nested resource, but deletes its ENIs while CloudFormation retries.
    return janitorsVpc === vpc && resource.template.ancestry.slice(1).includes(janitor.template);
  }
}
