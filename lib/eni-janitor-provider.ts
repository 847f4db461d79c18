import { CfnOutput } from 'aws-cdk-lib';
import type { aws_iam as iam, aws_lambda as lambda, aws_logs as logs } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import { ALLOWED_VARIABLE, JANITOR_TYPE, SERVICE_TOKEN_EXPORT, WHOLE_VPC_OPT_IN } from '../core/contract.ts';
import { Handler } from './handler/function.ts';
import { buildVpcStatements } from './handler/permissions.ts';
import type { EniJanitorProviderProps } from './props.ts';
import { formatAllowedOptIns, PROVIDER_POLICY } from './handler/provider.ts';
import { validateProviderProps } from './validation.ts';

/**
 * One handler for an account and Region. Stacks that set `serviceToken` need no function, role or asset.
 *
 * Its role covers every VPC of the account and Region. See the shared provider in docs/cloudformation.md.
 */
export class EniJanitorProvider extends Construct {
  /** The value for the janitors' prop `serviceToken`. */
  readonly serviceToken: string;
  /** The handler, for alarms and grants. */
  readonly handlerFunction: lambda.Function;
  /** The handler's role. */
  readonly role: iam.IRole;
  /** The handler's log group, for all the stacks that use this provider. */
  readonly logGroup: logs.ILogGroup;

  constructor(scope: Construct, id: string, props: EniJanitorProviderProps = {}) {
    super(scope, id);
    validateProviderProps(props);
    const { alsoRemove = [], wholeVpc, exportServiceToken = true } = props;
    const handler = new Handler(this, props.handler ?? {});
    handler.addJanitorPolicy(PROVIDER_POLICY, buildVpcStatements('*', alsoRemove));
    handler.function.addEnvironment(
      ALLOWED_VARIABLE,
      formatAllowedOptIns(alsoRemove.join(), wholeVpc ? WHOLE_VPC_OPT_IN : ''),
    );
    this.serviceToken = handler.function.functionArn;
    this.handlerFunction = handler.function;
    this.role = handler.role;
    this.logGroup = handler.logGroup;
    if (!exportServiceToken) return;
    new CfnOutput(this, 'ServiceToken', {
      description: `The ServiceToken of ${JANITOR_TYPE}.`,
      value: this.serviceToken,
      exportName: SERVICE_TOKEN_EXPORT,
    });
  }
}
