import { Stack } from 'aws-cdk-lib';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { Code, Function, Runtime } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';

/** A function in a VPC: all that it takes for a deletion to hang. */
export class PreviewStack extends Stack {
  readonly vpc: Vpc;

  constructor(scope: Construct, id: string) {
    super(scope, id);
    this.vpc = new Vpc(this, 'Vpc', { maxAzs: 2, natGateways: 1 });
    new Function(this, 'Worker', {
      vpc: this.vpc,
      runtime: Runtime.NODEJS_26_X,
      handler: 'index.handler',
      code: Code.fromInline("exports.handler = async () => 'hello';"),
    });
  }
}
