// The shared provider's template: one handler for an account and Region.
import { Fn } from 'aws-cdk-lib';
import type { App } from 'aws-cdk-lib';
import { ALLOWED_VARIABLE, JANITOR_TYPE, WHOLE_VPC_OPT_IN } from '../../core/contract.ts';
import { EniJanitorProvider } from '../eni-janitor-provider.ts';
import type { Handler } from '../handler/function.ts';
import { formatAllowedOptIns } from '../handler/provider.ts';
import { PlainTemplate } from './base.ts';

export class ProviderTemplate extends PlainTemplate {
  constructor(app: App, id: string) {
    super(app, id, `eni-janitor: serves ${JANITOR_TYPE} to every stack in this account and Region.`);
    const alsoRemove = this.addSettingParameter('AlsoRemove', 'The opt-ins that a stack may request.');
    const wholeVpc = this.addSettingParameter(
      'WholeVpc',
      'Allow a stack to delete orphaned Lambda network interfaces in an imported VPC.',
      'false',
    );
    const allowsWholeVpc = this.addCondition('AllowsWholeVpc', Fn.conditionEquals(wholeVpc, 'true'));
    const provider = new EniJanitorProvider(this, 'Provider', { handler: { logGroup: this.addLogGroup() } });
    const handler = provider.handlerFunction.node.scope as Handler;
    this.finishHandler(handler);

    // Template parameters replace the construct's props.
    const optIn = Fn.conditionIf(allowsWholeVpc.logicalId, WHOLE_VPC_OPT_IN, '').toString();
    provider.handlerFunction.addEnvironment(ALLOWED_VARIABLE, formatAllowedOptIns(alsoRemove, optIn));
    this.setStatements(handler, '*', alsoRemove);
  }
}
