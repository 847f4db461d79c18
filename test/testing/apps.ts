// Typical CDK apps. Each function adds its resources to `stack`, which already contains `vpc`.
import {
  aws_apigateway as apigateway,
  aws_ec2 as ec2,
  aws_ecs as ecs,
  aws_ecs_patterns as patterns,
  aws_lambda as lambda,
  aws_rds as rds,
  aws_s3 as s3,
  aws_ssm as ssm,
  aws_stepfunctions as sfn,
  aws_stepfunctions_tasks as tasks,
  CfnParameter,
  CustomResource,
  custom_resources as cr,
  Fn,
  NestedStack,
  RemovalPolicy,
  SecretValue,
} from 'aws-cdk-lib';

export const addFunction = (scope, id, props?) =>
  new lambda.Function(scope, id, {
    runtime: lambda.Runtime.NODEJS_26_X,
    handler: 'index.handler',
    code: lambda.Code.fromInline('console.log("The code of the app was run.")'),
    ...props,
  });

export const ORDINARY_APPS = {
  'Fargate behind a load balancer, with databases'(stack, vpc) {
    const taskImageOptions = { image: ecs.ContainerImage.fromRegistry('nginx') };
    const settings = { vpc, taskImageOptions, minHealthyPercent: 100 };
    const { service } = new patterns.ApplicationLoadBalancedFargateService(stack, 'Web', settings);
    const engine = rds.DatabaseInstanceEngine.POSTGRES;
    const database = new rds.DatabaseInstance(stack, 'Database', { vpc, engine, removalPolicy: RemovalPolicy.DESTROY });
    database.connections.allowDefaultPortFrom(service);
    const cluster = new rds.DatabaseCluster(stack, 'Aurora', {
      vpc,
      engine: rds.DatabaseClusterEngine.auroraPostgres({ version: rds.AuroraPostgresEngineVersion.VER_16_4 }),
      removalPolicy: RemovalPolicy.DESTROY,
      writer: rds.ClusterInstance.serverlessV2('Writer'),
    });
    cluster.connections.allowDefaultPortFrom(addFunction(stack, 'Worker', { vpc }));
    vpc.addInterfaceEndpoint('Secrets', { service: ec2.InterfaceVpcEndpointAwsService.SECRETS_MANAGER });
    vpc.addGatewayEndpoint('S3', { service: ec2.GatewayVpcEndpointAwsService.S3 });
    new ec2.BastionHostLinux(stack, 'Bastion', { vpc, subnetSelection: { subnetType: ec2.SubnetType.PUBLIC } });
  },

  'an API and a state machine over a published version, in a nested stack'(stack, vpc) {
    const nested = new NestedStack(stack, 'Nested');
    const handler = addFunction(nested, 'Worker', { vpc }).addAlias('live');
    new apigateway.LambdaRestApi(stack, 'Api', { handler });
    const step = new tasks.LambdaInvoke(nested, 'Step', { lambdaFunction: handler });
    new sfn.StateMachine(nested, 'Machine', { definitionBody: sfn.DefinitionBody.fromChainable(step) });
  },

  'custom resources, parameters and dynamic references'(stack, vpc) {
    new s3.Bucket(stack, 'Bucket', { autoDeleteObjects: true, removalPolicy: RemovalPolicy.DESTROY });
    const provider = new cr.Provider(stack, 'Provider', { onEventHandler: addFunction(stack, 'OnEvent', { vpc }) });
    const own = new CustomResource(stack, 'Own', { serviceToken: provider.serviceToken });
    const environment = {
      NAME: own.getAttString('Name'),
      SETTING: ssm.StringParameter.valueForStringParameter(stack, '/setting'),
      SECRET: SecretValue.secretsManager('secret').unsafeUnwrap(),
      STAGE: new CfnParameter(stack, 'Stage', { allowedValues: ['test', 'live'] }).valueAsString,
      SECOND: Fn.select(1, Fn.split(',', Fn.importValue('list'))),
      BLOCK: Fn.select(3, Fn.cidr(vpc.vpcCidrBlock, 4, '8')),
    };
    addFunction(stack, 'Worker', { vpc, environment });
  },
};
