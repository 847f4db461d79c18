// Deployed stacks depend on every literal here: changing one replaces their resources or breaks their next update.
import { Duration, NestedStack, Stack, aws_ec2 as ec2 } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { EniJanitor, Leftover, OnBlocked } from 'eni-janitor';
import { read, getShippedPath, start } from '../templates/support.ts';
import {
  addBareFunction,
  importVpc,
  createApp,
  addUsedGroup,
  GUARD,
  JANITOR,
  getOnlyResource,
  PROVIDER_ARN,
  createStackWithVpc,
} from './support.ts';

function createPreview(props?) {
  const { app, stack, vpc } = createStackWithVpc();
  addUsedGroup(stack, 'Group', vpc);
  new EniJanitor(stack, vpc, props);
  return { app, stack };
}

const getTypesById = (resources) => Object.fromEntries(Object.entries(resources).map(([id, { Type }]) => [id, Type]));
const getJanitorResourceTypes = ({ stack }) =>
  Object.fromEntries(
    Object.entries(getTypesById(Template.fromStack(stack).toJSON().Resources)).filter(([id]) => /Eni/.test(id)),
  );

describe('the construct', () => {
  test('preserves its logical IDs', () => {
    expect(getJanitorResourceTypes(createPreview())).toEqual({
      EniJanitorVpc2E55A4C9c70fcd02: 'Custom::EniJanitor',
      EniJanitorHandlerEniJanitorVpcPolicyD3456E7292181298: 'AWS::IAM::ManagedPolicy',
      GroupEniGuardB62A85929d9ad6cd: 'Custom::EniJanitorGuard',
      EniJanitorHandlerLogs382BD5E5: 'AWS::Logs::LogGroup',
      EniJanitorHandlerRole160E9A04: 'AWS::IAM::Role',
      EniJanitorHandlerFunctionE17D76C2: 'AWS::Lambda::Function',
    });
    expect(getJanitorResourceTypes(createPreview({ serviceToken: PROVIDER_ARN }))).toEqual({
      EniJanitorVpc2E55A4C975c0d485: 'Custom::EniJanitor',
      GroupEniGuardB62A85928ffdaf02: 'Custom::EniJanitorGuard',
    });
  });

  test('preserves the logical IDs that protect assigns when the network is imported', () => {
    const stack = new Stack(createApp(), 'Preview');
    addBareFunction(stack, 'Guest', { SubnetIds: ['subnet-0bb2'], SecurityGroupIds: ['sg-0bb2'] });
    addUsedGroup(stack, 'Group', importVpc(stack, 'vpc-0aa1'));
    EniJanitor.protect(stack);

    expect(
      Object.keys(getJanitorResourceTypes({ stack }))
        .filter((id) => !id.startsWith('EniJanitorHandler'))
        .sort(),
    ).toMatchInlineSnapshot(`
     [
       "EniGuard3a67f8f69d9ad6cd",
       "EniJanitorSubnets6acaf742ADEE95C685cc9aee",
       "EniJanitorVpc73198f5694058869aa2cb9b4",
       "GroupEniGuardB62A85929d9ad6cd",
     ]
    `);
  });

  test("preserves the logical ID of the janitor for a nested stack's subnets", () => {
    const { stack, vpc } = createStackWithVpc();
    const nested = new NestedStack(stack, 'Nested');
    const subnet = new ec2.CfnSubnet(nested, 'Subnet', { vpcId: vpc.vpcId });
    addBareFunction(nested, 'Worker', { SubnetIds: [subnet.ref], SecurityGroupIds: ['sg-0bb2'] });
    new EniJanitor(stack, vpc, { wholeVpc: false });

    expect(getJanitorResourceTypes({ stack: nested })).toEqual({
      EniJanitorNestedbdbb5978deb7ae9d: 'Custom::EniJanitor',
    });
  });

  test("preserves its resources' properties", () => {
    const { stack } = createPreview({
      onBlocked: OnBlocked.CONTINUE,
      patience: Duration.minutes(10),
      wholeVpc: false,
      dryRun: true,
      alsoRemove: [Leftover.GUARDDUTY, Leftover.SERVICE_SECURITY_GROUPS, Leftover.SERVICE_INTERFACES],
    });
    const SubnetIds = [{ Ref: 'VpcPublicSubnet1Subnet5C2D37C4' }, { Ref: 'VpcPrivateSubnet1Subnet536B997A' }];
    const common = {
      ServiceToken: { 'Fn::GetAtt': ['EniJanitorHandlerFunctionE17D76C2', 'Arn'] },
      ServiceTimeout: 3600,
      VpcId: { Ref: 'Vpc8378EB38' },
    };

    expect(getOnlyResource(createPreview().stack, JANITOR).Properties).toEqual({ ...common, SubnetIds });
    expect(getOnlyResource(stack, JANITOR).Properties).toEqual({
      ...common,
      SubnetIds,
      OnBlocked: 'CONTINUE',
      Patience: '600s',
      WholeVpc: 'false',
      DryRun: 'true',
      AlsoRemove: ['GUARDDUTY', 'SERVICE_SECURITY_GROUPS', 'SERVICE_INTERFACES'],
    });
    expect(getOnlyResource(stack, GUARD).Properties).toEqual({
      ...common,
      GroupId: { 'Fn::GetAtt': ['GroupC77FDACD', 'GroupId'] },
      DryRun: 'true',
    });
  });

  test('preserves its physical IDs: a constant for the janitor, the security group ID for a guard', async () => {
    const simulation = await start();

    await simulation.deploy(createPreview().app);

    expect(simulation.getPhysicalIds('Custom::EniJanitor')).toEqual(['eni-janitor']);
    expect(simulation.getPhysicalIds('Custom::EniJanitorGuard')).toEqual([expect.stringMatching(/^sg-/)]);
    expect(simulation.getPhysicalIds('Custom::EniJanitorGuard')).toEqual(
      simulation.getPhysicalIds('AWS::EC2::SecurityGroup'),
    );
  });
});

describe('the templates', () => {
  const HANDLER = {
    HandlerLogs: 'AWS::Logs::LogGroup',
    HandlerRole: 'AWS::IAM::Role',
    Handler: 'AWS::Lambda::Function',
    HandlerPolicy: 'AWS::IAM::Policy',
  };
  const HANDLER_DEFAULTS = { LogGroupName: '', LogRetentionDays: 30, EncryptionKeyArn: '', PermissionsBoundaryArn: '' };
  const getParameterDefaults = ({ Parameters }) =>
    Object.fromEntries(Object.entries(Parameters).map(([name, { Default = 'required' }]) => [name, Default]));

  test.each([
    ['eni-janitor.yaml', 'Custom::EniJanitor', 'AWS::Lambda::Function'],
    ['sar.yaml', 'AWS::CloudFormation::CustomResource', 'AWS::Serverless::Function'],
  ])('%s preserves its logical IDs, parameters and properties', (file, Janitor, Handler) => {
    const template = read(getShippedPath(file));
    const defaults = {
      VpcId: 'required',
      SubnetIds: '',
      SecurityGroupIds: '',
      OnBlocked: 'FAIL',
      Patience: '25m',
      WholeVpc: '',
      DryRun: 'false',
      AlsoRemove: '',
    };

    expect(getTypesById(template.Resources)).toEqual({ ...HANDLER, Handler, Janitor });
    expect(getParameterDefaults(template)).toEqual({ ...defaults, ...HANDLER_DEFAULTS });
    expect(template.Resources.Janitor.Properties).toMatchObject({
      ...Object.fromEntries(Object.keys(defaults).map((Ref) => [Ref, { Ref }])),
      ServiceTimeout: 3600,
      Host: 'parent',
    });
  });

  test('provider.yaml preserves its logical IDs, parameters and export', () => {
    const template = read(getShippedPath('provider.yaml'));

    expect(getTypesById(template.Resources)).toEqual(HANDLER);
    expect(getParameterDefaults(template)).toEqual({ AlsoRemove: '', WholeVpc: 'false', ...HANDLER_DEFAULTS });
    expect(template.Outputs).toMatchObject({ ServiceToken: { Export: { Name: 'eni-janitor-service-token' } } });
  });
});
