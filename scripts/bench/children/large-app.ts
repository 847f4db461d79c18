// Synthesizes 20 stacks with 200 functions in a VPC. Arguments: the project directory, the output directory, and `protect`.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type * as Cdk from 'aws-cdk-lib';
import type * as Library from '../../../lib/index.ts';

const [root = '', outdir, protect] = process.argv.slice(2);
const load = createRequire(join(root, 'package.json'));
const { App, Stack, aws_ec2: ec2, aws_lambda: lambda } = load('aws-cdk-lib') as typeof Cdk;

const context = load('./node_modules/aws-cdk-lib/recommended-feature-flags.json') as Record<string, unknown>;
const app = new App({ outdir, context });
if (protect) (load('eni-janitor') as typeof Library).EniJanitor.protect(app);

let vpc: Cdk.aws_ec2.Vpc | undefined;
for (let i = 0; i < 20; i++) {
  const stack = new Stack(app, `Service${i}`);
  vpc ??= new ec2.Vpc(stack, 'Vpc', { maxAzs: 2 });
  for (let j = 0; j < 10; j++) {
    const code = lambda.Code.fromInline('exports.handler = async () => {};');
    new lambda.Function(stack, `Worker${j}`, {
      vpc,
      code,
      handler: 'index.handler',
      runtime: lambda.Runtime.NODEJS_24_X,
    });
  }
}
const { stacks } = app.synth();
console.log(stacks.flatMap(({ template }) => Object.keys((template as { Resources: object }).Resources)).length);
