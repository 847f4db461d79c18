import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  Aspects,
  CfnResource,
  Fn,
  NestedStack,
  RemovalPolicies,
  RemovalPolicy,
  Stack,
  Stage,
  Tags,
  aws_ec2 as ec2,
} from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { CfnInclude } from 'aws-cdk-lib/cloudformation-include';
import { Construct } from 'constructs';
import { EniJanitor } from 'eni-janitor';
import {
  addBareFunction,
  addFunction,
  addUsedGroup,
  addVpc,
  importVpc,
  createApp,
  scratch,
  createStackWithVpc,
} from './support.ts';
import {
  addCondition,
  GUARD,
  getGuardedGroups,
  getDependencyNames,
  JANITOR,
  getResourceNames,
  getOnlyResource,
  POLICY,
  findResources,
} from './support.ts';

const NETWORK = ['VpcPrivateSubnet1Subnet', 'VpcPublicSubnet1Subnet', 'VpcVPCGW'];

describe.each([true, false])('with aspect stabilization %s', (stabilization) => {
  const context = { '@aws-cdk/core:aspectStabilization': stabilization };

  test("the janitor depends on the subnets and the gateway attachment, and each function on its security group's guard", () => {
    const { app, stack, vpc } = createStackWithVpc(context);
    addFunction(stack, 'Earlier', { vpc });
    new EniJanitor(stack, vpc);
    addFunction(stack, 'Later', { vpc });
    Tags.of(app).add('team', 'payments');

    expect(getDependencyNames(getOnlyResource(stack, JANITOR))).toEqual([
      'EniJanitorHandlerEniJanitorVpcPolicy',
      ...NETWORK,
    ]);
    expect(getGuardedGroups(stack)).toEqual(['EarlierSecurityGroup', 'LaterSecurityGroup']);
    const waitedFor = Object.values(Template.fromStack(stack).toJSON().Resources).flatMap(getDependencyNames);
    expect(waitedFor.filter((name) => /EniGuard$|^EniJanitorVpc$/.test(name))).toEqual([
      'EarlierSecurityGroupEniGuard',
      'LaterSecurityGroupEniGuard',
    ]);
    expect(Annotations.fromStack(stack).findWarning('*', Match.anyValue())).toEqual([]);
  });

  test('what an aspect retains gets neither a dependency nor a guard', () => {
    const { stack, vpc } = createStackWithVpc(context);
    new EniJanitor(stack, vpc);
    addUsedGroup(stack, 'Goes', vpc);
    RemovalPolicies.of(addUsedGroup(stack, 'Stays', vpc)).retain();
    RemovalPolicies.of(stack).retain({ applyToResourceTypes: ['AWS::EC2::Subnet'] });

    expect(getGuardedGroups(stack)).toEqual(['Goes']);
    expect(getDependencyNames(getOnlyResource(stack, JANITOR))).toEqual([
      'EniJanitorHandlerEniJanitorVpcPolicy',
      'VpcVPCGW',
    ]);
  });

  test("a security group that the app's own aspect adds is guarded", () => {
    const { app, stack, vpc } = createStackWithVpc(context);
    new EniJanitor(stack, vpc);
    Aspects.of(app).add({ visit: (node) => void (node === stack && addUsedGroup(stack, 'Added', vpc)) });

    expect(getGuardedGroups(stack)).toEqual(['Added']);
  });

  test('synthesizing again gives the same template', () => {
    const { app, stack, vpc } = createStackWithVpc(context);
    new EniJanitor(stack, vpc);
    addUsedGroup(stack, 'Group', vpc);
    const synthesize = () => app.synth({ force: true }).getStackArtifact(stack.artifactId).template;

    expect(synthesize()).toEqual(synthesize());
  });
});

test('the janitor neither waits for what its scope depends on, nor for what depends on that scope or on itself', () => {
  const { stack, vpc } = createStackWithVpc();
  const api = new Construct(stack, 'Api');
  const janitor = new EniJanitor(api, vpc);
  api.node.addDependency(new CfnResource(stack, 'Data', { type: 'Test::Data::Base' }));
  new CfnResource(stack, 'Front', { type: 'Test::Front::End' }).node.addDependency(api, janitor);

  expect(getDependencyNames(getOnlyResource(stack, JANITOR))).toEqual([
    'EniJanitorHandlerApiEniJanitorVpcPolicy',
    ...NETWORK,
  ]);
  expect(getDependencyNames(getOnlyResource(stack, 'Test::Front::End'))).toEqual([]);
  expect([janitor.node.path, janitor.node.defaultChild.cfnResourceType]).toEqual([
    'Preview/Api/EniJanitorVpc',
    JANITOR,
  ]);
});

test('raw resources get dependencies and guards', () => {
  const stack = new Stack(createApp(), 'Raw');
  const cfnVpc = new ec2.CfnVPC(stack, 'Vpc', { cidrBlock: '10.0.0.0/16' });
  new EniJanitor(stack, importVpc(stack, cfnVpc.ref));
  new ec2.CfnSubnet(stack, 'Subnet', { vpcId: cfnVpc.attrVpcId, cidrBlock: '10.0.0.0/24' });
  new ec2.CfnSecurityGroup(stack, 'Generated', { vpcId: cfnVpc.attrVpcId, groupDescription: 'a' });
  new CfnResource(stack, 'Bare', { type: 'AWS::EC2::SecurityGroup', properties: { VpcId: cfnVpc.ref } });
  new CfnResource(stack, 'Literal', { type: 'AWS::EC2::SecurityGroup', properties: { VpcId: { Ref: 'Vpc' } } });
  new ec2.CfnSecurityGroup(stack, 'InDefaultVpc', { groupDescription: 'b' });
  const SecurityGroupIds = [Fn.getAtt('Generated', 'GroupId'), { Ref: 'Bare' }, { 'Fn::GetAtt': 'Literal.GroupId' }];
  addBareFunction(stack, 'Worker', { SubnetIds: [{ Ref: 'Subnet' }], SecurityGroupIds });

  expect(getGuardedGroups(stack)).toEqual(['Bare', 'Generated', 'Literal']);
  expect(getDependencyNames(getOnlyResource(stack, JANITOR))).toContain('Subnet');
});

test('the resources of an included template get dependencies and guards', () => {
  const templateFile = join(scratch, 'included.json');
  const VpcId = { Ref: 'Vpc' };
  const Resources = {
    Vpc: { Type: 'AWS::EC2::VPC' },
    Subnet: { Type: 'AWS::EC2::Subnet', Properties: { VpcId } },
    Group: { Type: 'AWS::EC2::SecurityGroup', Properties: { VpcId, GroupDescription: 'a' } },
    Kept: { Type: 'AWS::EC2::SecurityGroup', Properties: { VpcId, GroupDescription: 'b' }, DeletionPolicy: 'Retain' },
    Worker: {
      Type: 'AWS::Lambda::Function',
      Properties: {
        Code: { ZipFile: '//' },
        Role: 'arn:aws:iam::111122223333:role/worker',
        VpcConfig: { SubnetIds: [{ Ref: 'Subnet' }], SecurityGroupIds: [{ Ref: 'Group' }, { Ref: 'Kept' }] },
      },
    },
  };
  writeFileSync(templateFile, JSON.stringify({ Resources }));
  const stack = new Stack(createApp(), 'Migrated');
  new EniJanitor(stack, importVpc(stack, new CfnInclude(stack, 'Old', { templateFile }).getResource('Vpc').ref));

  expect(getGuardedGroups(stack)).toEqual(['Group']);
  expect(getDependencyNames(getOnlyResource(stack, JANITOR))).toContain('Subnet');
});

test('two VPCs share one handler, and each janitor covers only its own VPC', () => {
  const { stack, vpc } = createStackWithVpc();
  const other = addVpc(stack, 'Other');
  new EniJanitor(stack, vpc);
  new EniJanitor(stack, other, { groupGuards: false });
  addUsedGroup(stack, 'Guarded', vpc);
  addUsedGroup(stack, 'Unguarded', other);

  const [first, second] = Object.values(findResources(stack, JANITOR)).map(getDependencyNames);
  expect(first).toEqual(['EniJanitorHandlerEniJanitorVpcPolicy', ...NETWORK]);
  expect(second).toEqual(first.map((name) => name.replace('Vpc', 'Other')));
  expect(getGuardedGroups(stack)).toEqual(['Guarded']);
  expect(getResourceNames(stack, 'AWS::Lambda::Function')).toEqual([
    'EniJanitorHandlerFunction',
    'GuardedUser',
    'UnguardedUser',
  ]);
});

describe('an imported VPC', () => {
  test.each(['strong', 'weak'])(
    'is not a dependency of the janitor in a stack with a %s reference to it',
    (strength) => {
      const {
        app,
        stack: network,
        vpc,
      } = createStackWithVpc({ '@aws-cdk/core:defaultCrossStackReferences': strength });
      const service = new Stack(app, 'Service');
      new EniJanitor(network, vpc);
      new EniJanitor(service, vpc);
      addFunction(service, 'Worker', { vpc });

      expect([getGuardedGroups(network), getGuardedGroups(service)]).toEqual([[], ['WorkerSecurityGroup']]);
      expect(getDependencyNames(getOnlyResource(service, JANITOR))).toEqual(['EniJanitorHandlerEniJanitorVpcPolicy']);
      expect(network.dependencies).toEqual([]);
    },
  );

  test('can be looked up, in a stage', () => {
    const env = { account: '111122223333', region: 'eu-west-1' };
    const stack = new Stack(new Stage(createApp(), 'Test', { env }), 'Service');
    const vpc = ec2.Vpc.fromLookup(stack, 'Shared', { vpcName: 'shared' });
    new EniJanitor(stack, vpc);
    addUsedGroup(stack, 'Group', vpc);

    expect(getOnlyResource(stack, JANITOR).Properties.VpcId).toBe(vpc.vpcId);
    expect(getGuardedGroups(stack)).toEqual(['Group']);
  });

  test('is the same VPC when it is imported twice', () => {
    const stack = new Stack(createApp(), 'Service');
    new EniJanitor(stack, importVpc(stack, Fn.importValue('vpc')));
    addUsedGroup(stack, 'Same', importVpc(stack, Fn.importValue('vpc'), 'Again'));
    addUsedGroup(stack, 'Different', importVpc(stack, Fn.importValue('another-vpc'), 'Another'));

    expect(getGuardedGroups(stack)).toEqual(['Same']);
  });
});

describe('nested stacks', () => {
  test('have their security groups guarded at any depth by the one handler, unless they are retained', () => {
    const { stack, vpc } = createStackWithVpc();
    new EniJanitor(stack, vpc);
    const inner = new NestedStack(new NestedStack(stack, 'Outer'), 'Inner');
    const retained = new NestedStack(stack, 'Kept', { removalPolicy: RemovalPolicy.RETAIN });
    addFunction(inner, 'Worker', { vpc });
    addUsedGroup(retained, 'Group', vpc);

    expect([getGuardedGroups(inner), getGuardedGroups(retained)]).toEqual([['WorkerSecurityGroup'], []]);
    expect(getResourceNames(inner, 'AWS::Lambda::Function')).toEqual(['Worker']);
    expect(getDependencyNames(getOnlyResource(stack, JANITOR))).toEqual([
      'EniJanitorHandlerEniJanitorVpcPolicy',
      ...NETWORK,
    ]);
  });

  test('get a janitor where one of them has the VPC, and the parent gets one with a handler of its own', () => {
    const stack = new Stack(createApp(), 'Preview');
    const [network, service] = [new NestedStack(stack, 'Network'), new NestedStack(stack, 'Service')];
    const vpc = addVpc(network);
    new EniJanitor(stack, vpc);
    addFunction(service, 'Worker', { vpc });
    addUsedGroup(stack, 'Top', vpc);

    expect(getDependencyNames(getOnlyResource(network, JANITOR))).toEqual([
      'EniJanitorHandlerNetworkEniJanitorNetworkVpcPolicy',
      ...NETWORK,
    ]);
    expect(getDependencyNames(getOnlyResource(stack, JANITOR))).toEqual([
      'EniJanitorHandlerEniJanitorNetworkVpcAbovePolicy',
    ]);
    expect(getResourceNames(stack, 'AWS::Lambda::Function')).toEqual(['EniJanitorHandlerFunction', 'TopUser']);
    expect([getGuardedGroups(stack), getGuardedGroups(service)]).toEqual([['Top'], ['WorkerSecurityGroup']]);
  });

  test('may have a janitor of their own, and each security group still has one guard', () => {
    const { stack, vpc } = createStackWithVpc();
    const service = new NestedStack(stack, 'Service');
    new EniJanitor(stack, vpc);
    new EniJanitor(service, vpc);
    addUsedGroup(service, 'Group', vpc);

    expect(getGuardedGroups(service)).toEqual(['Group']);
  });
});

describe('conditions', () => {
  test("a guard has its security group's condition, and a conditional subnet is depended on through a conditional reference", () => {
    const { stack, vpc } = createStackWithVpc();
    const condition = addCondition(stack, 'Wanted');
    new EniJanitor(stack, vpc);
    addUsedGroup(stack, 'Group', vpc).node.defaultChild.cfnOptions.condition = condition;
    new ec2.CfnSubnet(stack, 'Extra', { vpcId: vpc.vpcId }).cfnOptions.condition = condition;

    const janitor = getOnlyResource(stack, JANITOR);
    expect(getOnlyResource(stack, GUARD).Condition).toBe('Wanted');
    expect(getDependencyNames(janitor)).not.toContain('Extra');
    expect(janitor.Properties.SubnetIds).toContainEqual({
      'Fn::If': ['Wanted', { Ref: 'Extra' }, { Ref: 'AWS::NoValue' }],
    });
  });

  test("the janitor and its policy have their VPC's condition", () => {
    const stack = new Stack(createApp(), 'Optional');
    const cfnVpc = new ec2.CfnVPC(stack, 'Vpc');
    new EniJanitor(stack, importVpc(stack, cfnVpc.ref));
    cfnVpc.cfnOptions.condition = addCondition(stack, 'Wanted');

    expect(getOnlyResource(stack, JANITOR).Condition).toBe('Wanted');
    expect(getOnlyResource(stack, POLICY).Condition).toBe('Wanted');
  });
});

test.each([
  ['a function depends on the whole VPC', ({ worker, vpc }) => worker.node.addDependency(vpc)],
  ['a function depends on the janitor', ({ worker, janitor }) => worker.node.addDependency(janitor)],
  [
    'two security groups refer to each other',
    ({ worker, group }) => {
      group.connections.allowFrom(worker, ec2.Port.HTTPS);
      worker.connections.allowFrom(group, ec2.Port.HTTPS);
    },
  ],
  ['a security group depends on a function', ({ worker, group }) => group.node.addDependency(worker)],
  [
    'the VPC has an endpoint',
    ({ vpc }) => vpc.addInterfaceEndpoint('Sts', { service: ec2.InterfaceVpcEndpointAwsService.STS }),
  ],
])('there is no cycle where %s', (_, arrange) => {
  const { stack, vpc } = createStackWithVpc();
  const janitor = new EniJanitor(stack, vpc);
  const worker = addFunction(stack, 'Worker', { vpc, allowAllOutbound: false });
  arrange({ vpc, janitor, worker, group: new ec2.SecurityGroup(stack, 'Group', { vpc, allowAllOutbound: false }) });

  expect(getGuardedGroups(stack)).toEqual(['WorkerSecurityGroup']);
});
