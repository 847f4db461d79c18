// Collects the resources of one Stage that are relevant to janitors.
import { CfnOutput, CfnResource, Stage } from 'aws-cdk-lib';
import type { Stack } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import {
  GATEWAY_ATTACHMENT_TYPE,
  SECURITY_GROUP_TYPE,
  STACK_TYPES,
  SUBNET_TYPE,
  VPC_TYPE,
} from '../../core/template/types.ts';
import { Handler } from '../handler/function.ts';
import { getElements, isOfType } from './tree.ts';
import { getEniConsumers } from './eni-consumers.ts';
import type { EniConsumer } from './eni-consumers.ts';
import type { ResourceResolver } from './resource-resolver.ts';

const EXPORTING_TYPES = ['AWS::SSM::Parameter', ...STACK_TYPES];

export interface StageContents {
  /** Every stack that has a resource, including nested stacks. */
  readonly stacks: Stack[];
  readonly resources: CfnResource[];
  /** VPCs, subnets, gateway attachments and security groups. */
  readonly network: CfnResource[];
  /** Excludes the janitors' handlers. */
  readonly consumers: EniConsumer[];
  /**
   * Security groups whose IDs are passed to unknown consumers: to an output, an SSM parameter or an external template.
   */
  readonly exportedSecurityGroups: CfnResource[];
}

/** Excludes nested Stages, which the CDK synthesizes separately. */
export function readStage(resolver: ResourceResolver, stage: IConstruct): StageContents {
  const elements = getElements(stage, (node) => Stage.isStage(node));
  const resources = elements.filter((element) => CfnResource.isCfnResource(element));
  const sharing = elements.filter(
    (element) =>
      element instanceof CfnOutput || (isOfType(element, ...EXPORTING_TYPES) && !resolver.findNestedStack(element)),
  );
  return {
    stacks: [...new Set(resources.map(({ stack }) => stack))],
    resources,
    network: resources.filter((resource) =>
      isOfType(resource, VPC_TYPE, SUBNET_TYPE, GATEWAY_ATTACHMENT_TYPE, SECURITY_GROUP_TYPE),
    ),
    consumers: resources.flatMap((resource) =>
      Handler.findByResource(resource) ? [] : getEniConsumers(resolver, resource),
    ),
    exportedSecurityGroups: resolver.findSourceResources(sharing.map(resolver.getDefinition), SECURITY_GROUP_TYPE),
  };
}
