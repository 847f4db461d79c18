// The janitor as a nested stack, and as a Serverless Application Repository application.
import { Fn } from 'aws-cdk-lib';
import type { App } from 'aws-cdk-lib';
import { SETTING_NAMES, JANITOR_TYPE, MAX_WAIT_MINUTES, PLAIN_CUSTOM_TYPE } from '../../core/contract.ts';
import type { JanitorProperties, SettingName } from '../../core/contract.ts';
import { addCustomResource, PROVIDER_POLICY } from '../handler/provider.ts';
import { Handler } from '../handler/function.ts';
import { HANDLER_ZIP, buildListPattern, PlainTemplate } from './base.ts';

const DESCRIPTION =
  'eni-janitor: while the parent stack is being deleted, deletes orphaned Lambda network interfaces, and reports any other resource that blocks the deletion.';

const SETTING_DESCRIPTIONS: Record<SettingName, string> = {
  OnBlocked:
    'If a resource that is in use blocks the deletion, FAIL names it in the stack events. CONTINUE only logs it.',
  Patience: `How long the deletion may make no progress before OnBlocked applies, from 1m to ${MAX_WAIT_MINUTES}m.`,
  WholeVpc:
    "In an imported VPC, also delete other orphaned Lambda network interfaces, after 2 minutes detached. If empty, true where the parent has no subnet or security group in the VPC. false also skips those of the parent's functions on an imported security group.",
  DryRun: 'Only log what would be deleted. The role then has no mutating permission.',
  AlsoRemove: "Other services' orphans to delete too.",
};

export class NestedTemplate extends PlainTemplate {
  protected readonly handler: Handler;

  constructor(app: App, id: string, resourceType = JANITOR_TYPE) {
    super(app, id, DESCRIPTION);
    const properties = this.addParameters();
    const removes = this.addCondition('Removes', Fn.conditionEquals(properties.DryRun, 'false'));
    const handler = new Handler(this, { logGroup: this.addLogGroup() });
    this.finishHandler(handler);
    const policy = handler.addJanitorPolicy(PROVIDER_POLICY, []);
    this.setStatements(handler, properties.VpcId, properties.AlsoRemove, removes);
    const provider = { serviceToken: handler.function.functionArn, handler, policy };
    addCustomResource(this, 'Janitor', resourceType, provider, properties);
    this.handler = handler;
  }

  private addParameters(): Record<keyof JanitorProperties, string> {
    const addIdListParameter = (name: string, kind: string, prefix: string): string =>
      this.addParameter(name, {
        description: `The parent's ${kind}, separated by commas. CloudFormation deletes them after the janitor.`,
        default: '',
        allowedPattern: buildListPattern(`${prefix}-[0-9a-z]+`),
        constraintDescription: `must be empty, or ids such as ${prefix}-0a1b2c3d with commas between them`,
      });
    const network = {
      VpcId: this.addParameter('VpcId', {
        description: 'The VPC to clean.',
        allowedPattern: '^vpc-[0-9a-z]+$',
        constraintDescription: 'must be an id such as vpc-0a1b2c3d',
      }),
      SubnetIds: addIdListParameter('SubnetIds', 'subnets', 'subnet'),
      SecurityGroupIds: addIdListParameter('SecurityGroupIds', 'security groups', 'sg'),
    };
    const settings = SETTING_NAMES.map((name) => [name, this.addSettingParameter(name, SETTING_DESCRIPTIONS[name])]);
    return { ...network, ...(Object.fromEntries(settings) as Record<SettingName, string>), Host: 'parent' };
  }
}

export class RepositoryTemplate extends NestedTemplate {
  constructor(app: App, id: string, version: string) {
    // The Serverless Application Repository rejects `Custom::` types.
    super(app, id, PLAIN_CUSTOM_TYPE);
    this.addTransform('AWS::Serverless-2016-10-31');
    // The Repository packages code only for this type, which SAM transforms into the same function.
    this.handler.resource.addOverride('Type', 'AWS::Serverless::Function');
    this.handler.resource.addPropertyDeletionOverride('Code');
    this.handler.resource.addPropertyOverride('CodeUri', HANDLER_ZIP);
    this.addMetadata('AWS::ServerlessRepo::Application', {
      Name: 'eni-janitor',
      Description: DESCRIPTION,
      Author: 'The eni-janitor authors',
      SemanticVersion: version,
      SpdxLicenseId: 'Apache-2.0',
      LicenseUrl: 'LICENSE',
      ReadmeUrl: 'README.md',
      Labels: ['vpc', 'lambda', 'cleanup'],
    });
  }
}
