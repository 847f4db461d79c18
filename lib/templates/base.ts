// The base of the shipped templates: the construct's handler and permissions, configured by template parameters.
import {
  Aws,
  BootstraplessSynthesizer,
  CfnCondition,
  CfnParameter,
  Fn,
  Stack,
  aws_kms as kms,
  aws_logs as logs,
} from 'aws-cdk-lib';
import type {
  App,
  aws_iam as iam,
  CfnElement,
  CfnParameterProps,
  CfnResource,
  ICfnConditionExpression,
} from 'aws-cdk-lib';
import { JANITOR_SETTINGS, OPT_INS } from '../../core/contract.ts';
import type { SettingDefinition, SettingName } from '../../core/contract.ts';
import { createRetainedLogGroup } from '../handler/function.ts';
import type { Handler } from '../handler/function.ts';
import { PROVIDER_POLICY } from '../handler/provider.ts';
import { isOfType } from '../analysis/tree.ts';
import { buildContinuationStatement, OPT_IN_STATEMENTS, buildVpcStatements } from '../handler/permissions.ts';
import type { Statement } from '../handler/permissions.ts';
import { useHandlerCode } from './handler-code.ts';

/** A local path in `Code`, which `aws cloudformation package` replaces with an S3 location. */
export const HANDLER_ZIP = 'handler.zip';

const LOGICAL_IDS: Record<string, string> = {
  'AWS::Logs::LogGroup': 'HandlerLogs',
  'AWS::IAM::Role': 'HandlerRole',
  'AWS::IAM::Policy': 'HandlerPolicy',
  'AWS::Lambda::Function': 'Handler',
  'AWS::Lambda::EventInvokeConfig': 'HandlerRetries',
};
const RETENTION_DAYS = [1, 3, 7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653];

export const buildListPattern = (item: string): string => `^$|^${item}(, ?${item})*$`;

const toPascalCase = (name: string): string =>
  name.toLowerCase().replace(/(?:^|_)(.)/g, (_, first: string) => first.toUpperCase());

export abstract class PlainTemplate extends Stack {
  protected constructor(app: App, id: string, description: string, code: unknown = HANDLER_ZIP) {
    super(app, id, { description, synthesizer: new BootstraplessSynthesizer(), analyticsReporting: false });
    useHandlerCode(this, code);
  }

  protected override allocateLogicalId(element: CfnElement): string {
    const type = Object.keys(LOGICAL_IDS).find((known) => isOfType(element, known));
    return LOGICAL_IDS[type ?? ''] ?? element.node.id;
  }

  protected addParameter(name: string, props: CfnParameterProps): string {
    return new CfnParameter(this, name, props).valueAsString;
  }

  protected addCondition(name: string, expression: ICfnConditionExpression): CfnCondition {
    return new CfnCondition(this, name, { expression });
  }

  protected addSettingParameter(name: SettingName, description: string, defaultOverride?: string): string {
    const setting: SettingDefinition = JANITOR_SETTINGS[name];
    const { isList, choices = [], pattern, expected } = setting;
    const defaultText = defaultOverride ?? setting.defaultText;
    const props = { description, default: defaultText };
    if (isList) {
      const items = `any of ${choices.join(', ')}, separated by commas`;
      return this.addParameter(name, {
        ...props,
        description: `${description} Empty, or ${items}.`,
        allowedPattern: buildListPattern(`(${choices.join('|')})`),
        constraintDescription: `must be empty, or ${items}`,
      });
    }
    if (pattern)
      return this.addParameter(name, {
        ...props,
        allowedPattern: pattern,
        constraintDescription: `must be ${expected}`,
      });
    return this.addParameter(name, { ...props, allowedValues: defaultText ? [...choices] : ['', ...choices] });
  }

  protected finishHandler(handler: Handler): void {
    // The function's Role property already implies this DependsOn, and linters report the redundancy.
    handler.resource.addDeletionOverride('DependsOn');
    const description = "A permissions boundary for the handler's role.";
    const resource = handler.role.node.defaultChild as iam.CfnRole;
    resource.permissionsBoundary = this.addOptionalArnParameter('PermissionsBoundaryArn', description, 'iam');
  }

  /** `removes` is the condition for every mutating statement. */
  protected setStatements(handler: Handler, vpcId: string, alsoRemove: string, removes?: CfnCondition): void {
    const applyCondition = (condition: CfnCondition | undefined, statements: Statement[]): unknown[] =>
      statements.map((statement) =>
        condition ? Fn.conditionIf(condition.logicalId, statement, Aws.NO_VALUE) : statement,
      );
    const optInStatements = OPT_INS.flatMap((optIn) => {
      const statements = OPT_IN_STATEMENTS[optIn](vpcId);
      if (statements.length === 0) return [];
      // Conditions have no "contains" function. The list contains the name if removing the name changes the list.
      const listed = Fn.conditionNot(
        Fn.conditionEquals({ 'Fn::Join': ['', { 'Fn::Split': [optIn, alsoRemove] }] }, alsoRemove),
      );
      return applyCondition(
        this.addCondition(`Removes${toPascalCase(optIn)}`, removes ? Fn.conditionAnd(removes, listed) : listed),
        statements,
      );
    });
    (handler.findPolicy(PROVIDER_POLICY)?.node.defaultChild as CfnResource).addPropertyOverride(
      'PolicyDocument.Statement',
      [
        buildContinuationStatement(handler.function.functionArn),
        ...applyCondition(removes, buildVpcStatements(vpcId)),
        ...optInStatements,
      ],
    );
  }

  protected addLogGroup(): logs.ILogGroup {
    const name = this.addParameter('LogGroupName', {
      description:
        'An existing log group to write to. If empty, a new one is created, and retained after the stack is deleted.',
      default: '',
      allowedPattern: '^[A-Za-z0-9_./#-]{0,512}$',
    });
    const days = new CfnParameter(this, 'LogRetentionDays', {
      type: 'Number',
      description: 'How long a new log group keeps its events.',
      default: logs.RetentionDays.ONE_MONTH,
      // cfn-lint compares these with the numeric default, so they are numbers although the CDK's type is string[].
      allowedValues: RETENTION_DAYS as unknown as string[],
    });
    const keyArn = this.addOptionalArnParameter('EncryptionKeyArn', 'A KMS key for a new log group.', 'kms');
    const created = createRetainedLogGroup(this, days.valueAsNumber, kms.Key.fromKeyArn(this, 'Key', keyArn));
    const isNew = this.addCondition('MakesLogGroup', Fn.conditionEquals(name, ''));
    (created.node.defaultChild as CfnResource).cfnOptions.condition = isNew;
    return logs.LogGroup.fromLogGroupName(
      this,
      'ChosenLogs',
      Fn.conditionIf(isNew.logicalId, created.logGroupName, name).toString(),
    );
  }

  private addOptionalArnParameter(name: string, description: string, service: string): string {
    const arn = this.addParameter(name, { description, default: '', allowedPattern: `^$|^arn:[a-z-]+:${service}:.+$` });
    const input = this.addCondition(`Has${name}`, Fn.conditionNot(Fn.conditionEquals(arn, '')));
    return Fn.conditionIf(input.logicalId, arn, Aws.NO_VALUE).toString();
  }
}
