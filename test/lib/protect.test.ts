import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  Aspects,
  BootstraplessSynthesizer,
  CfnParameter,
  CfnResource,
  Fn,
  NestedStack,
  PermissionsBoundary,
  PropertyInjectors,
  Stack,
  Stage,
  Tags,
} from 'aws-cdk-lib';
import { aws_ec2 as ec2, aws_lambda as lambda, pipelines, ReferenceStrength } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { CfnInclude } from 'aws-cdk-lib/cloudformation-include';
import { Dependable } from 'constructs';
import { EniJanitor } from 'eni-janitor';
import { simulateDeletion } from 'eni-janitor/testing';
import {
  addBareFunction,
  addFunction,
  addGroup,
  addUsedGroup,
  addVpc,
  addCondition,
  importGroup,
  importVpc,
} from './support.ts';
import {
  GUARD,
  getGuardedGroups,
  getGuardDependencies,
  JANITOR,
  getResourceNames,
  createApp,
  getOnlyResource,
  PROVIDER_ARN,
  findResources,
} from './support.ts';
import { scratch, createStackWithVpc, getStatements, getWarnings, POLICY } from './support.ts';

const CLEAN = { status: 'DELETE_COMPLETE', failures: [], orphanedInterfaces: [] };
const getTemplate = (stack) => Template.fromStack(stack).toJSON();
const getJanitorProperties = (stack) =>
  Object.values(findResources(stack, JANITOR)).map(({ Properties }) => Properties);
const getMutationConditions = (stack) =>
  getStatements(stack).flatMap(({ Sid, Condition }) => (Sid === 'RemoveOrphans' ? [Condition.ArnLike] : []));

function createProtectedStack(props?, context?) {
  const app = createApp(context);
  EniJanitor.protect(app, props);
  return { app, stack: new Stack(app, 'Service') };
}

test.each([
  [{ groupGuards: false }, 'true'],
  [{ dryRun: false }, undefined],
])('inside a dry run of the app, a stack that is protected with %j has DryRun %s', (props, dryRun) => {
  const { stack } = createProtectedStack({ dryRun: true });
  addVpc(stack);
  EniJanitor.protect(stack, props);

  expect(getJanitorProperties(stack).map(({ DryRun }) => DryRun)).toEqual([dryRun]);
  expect(getMutationConditions(stack)).toHaveLength(dryRun ? 0 : 1);
});

test.each([
  ['the stack', (stack) => stack],
  ['a nested stack', (stack) => new NestedStack(stack, 'Network')],
])('a VPC in %s gets just what new EniJanitor gives it', (_, scopeIn) => {
  const [explicit, automatic] = [(stack, vpc) => new EniJanitor(stack, vpc), (stack) => EniJanitor.protect(stack)].map(
    (add) => {
      const stack = new Stack(createApp(), 'Preview');
      const vpc = addVpc(scopeIn(stack));
      addFunction(stack, 'Worker', { vpc });
      add(stack, vpc);
      // A nested template's file is named after its text, in which the order of resources differs.
      const text = JSON.stringify([getTemplate(stack), getTemplate(Stack.of(vpc))]);
      return JSON.parse(text.replace(/\w{64}\.json/, ''));
    },
  );

  expect(automatic).toEqual(explicit);
});

test('protect does not change a stack with no network, one with only a security group, and one outside its scope', () => {
  const build = (protect) => {
    const app = createApp();
    const stacks = ['Plain', 'Database', 'Outside'].map((id) => new Stack(app, id));
    addFunction(stacks[0], 'Worker', {});
    addGroup(stacks[1], 'Group', importVpc(stacks[1], 'vpc-0aa1'));
    addVpc(stacks[2]);
    if (protect) stacks.slice(0, 2).forEach((stack) => EniJanitor.protect(stack));
    return stacks.map(getTemplate);
  };

  expect(build(true)).toEqual(build(false));
});

test("a network's stack and its services' stacks are all covered, with no new export, and delete", async () => {
  const build = (protect) => {
    const { app, stack, vpc } = createStackWithVpc({ '@aws-cdk/core:defaultCrossStackReferences': 'strong' });
    if (protect) EniJanitor.protect(app);
    addFunction(new Stack(app, 'Guest'), 'Worker', { vpc, securityGroups: [addGroup(stack, 'Shared', vpc)] });
    return { app, exports: Object.keys(getTemplate(stack).Outputs).sort() };
  };
  const { app, exports } = build(true);

  expect(exports).toEqual(build(false).exports);
  expect(app.node.children.filter(Stack.isStack).map((stack) => getJanitorProperties(stack).length)).toEqual([1, 1]);
  expect(await simulateDeletion(app)).toMatchObject(CLEAN);
});

test('a reference that the app has weakened is also weak in the janitor and the guard', () => {
  const { app, stack, vpc } = createStackWithVpc({ '@aws-cdk/core:defaultCrossStackReferences': 'strong' });
  const toWeakReference = (id) => [Stack.consumeReference(id, ReferenceStrength.WEAK)];
  const guest = new Stack(app, 'Guest');
  const SecurityGroupIds = toWeakReference(addGroup(stack, 'Shared', vpc).securityGroupId);
  addBareFunction(guest, 'Worker', { SubnetIds: toWeakReference(vpc.privateSubnets[0].subnetId), SecurityGroupIds });
  EniJanitor.protect(app);

  const { VpcConfig } = getTemplate(guest).Resources.Worker.Properties;
  expect(getOnlyResource(guest, JANITOR).Properties.SubnetIds).toEqual(VpcConfig.SubnetIds);
  expect([getOnlyResource(guest, GUARD).Properties.GroupId]).toEqual(VpcConfig.SecurityGroupIds);
  expect(Object.values(getTemplate(stack).Outputs).filter(({ Export }) => Export)).toEqual([]);
});

describe('an imported network', () => {
  test("is identified by a security group's VpcId, and nested stacks share one janitor for it", () => {
    const { stack } = createProtectedStack();
    const nested = ['A', 'B'].map((id) => new NestedStack(stack, id));
    for (const each of nested) addFunction(each, 'Worker', { vpc: importVpc(each, Fn.importValue('vpc')) });

    expect(getJanitorProperties(stack)).toMatchObject([{ VpcId: { 'Fn::ImportValue': 'vpc' } }]);
    expect(nested.map((each) => [getJanitorProperties(each), getGuardedGroups(each)])).toEqual(
      Array(2).fill([[], ['WorkerSecurityGroup']]),
    );
  });

  test("has its janitor in the nested stack whose parameter names it, and the parent's handler", () => {
    const { stack } = createProtectedStack();
    const nested = new NestedStack(stack, 'Nested');
    addFunction(nested, 'Worker', { vpc: importVpc(nested, new CfnParameter(nested, 'VpcId').valueAsString) });

    expect([getJanitorProperties(stack), getJanitorProperties(nested)]).toMatchObject([
      [],
      [{ VpcId: { Ref: 'VpcId' } }],
    ]);
    expect(getResourceNames(stack, 'AWS::Lambda::Function')).toEqual(['EniJanitorHandlerFunction']);
  });

  test('has a janitor only while something that names it exists', () => {
    const { stack } = createProtectedStack();
    const vpcId = new CfnParameter(stack, 'VpcId', { default: '' }).valueAsString;
    for (const id of ['A', 'B'])
      new ec2.CfnSubnet(stack, `Subnet${id}`, { vpcId }).cfnOptions.condition = addCondition(stack, id);

    const { Condition } = getOnlyResource(stack, JANITOR);
    expect(getTemplate(stack).Conditions[Condition]).toEqual({ 'Fn::Or': [{ Condition: 'A' }, { Condition: 'B' }] });
    expect(getOnlyResource(stack, POLICY).Condition).toBe(Condition);
  });

  test('with no VPC id is known by its subnets, to which removal is limited, and deletes leaving nothing', async () => {
    const { stack } = createProtectedStack();
    addFunction(stack, 'Worker', {
      vpc: importVpc(stack, 'vpc-0aa1'),
      securityGroups: [importGroup(stack, 'sg-0bb2')],
    });

    const network = { VpcId: 'vpc-unknown', SubnetIds: ['subnet-0aa1'] };
    expect([JANITOR, GUARD].map((type) => getOnlyResource(stack, type).Properties)).toMatchObject([
      network,
      { VpcId: 'vpc-unknown', GroupId: 'sg-0bb2' },
    ]);
    expect(JSON.stringify(getMutationConditions(stack))).toMatch(/^\[\{"ec2:Subnet":.*:subnet\/subnet-0aa1"/);
    expect(await simulateDeletion(stack)).toMatchObject(CLEAN);
  });

  test('with no VPC id has one janitor for functions that share a subnet, and another for any that may be elsewhere', () => {
    const { stack } = createProtectedStack();
    const lists = [['subnet-a'], ['subnet-b'], ['subnet-a', 'subnet-b'], ['subnet-c']];
    lists.forEach((SubnetIds, i) => addBareFunction(stack, `Worker${i}`, { SubnetIds, SecurityGroupIds: [`sg-${i}`] }));

    expect(getJanitorProperties(stack).map(({ SubnetIds }) => SubnetIds)).toEqual([
      ['subnet-a', 'subnet-b'],
      ['subnet-c'],
    ]);
  });

  test('may have its subnets as a list that is known only at deployment', async () => {
    const { stack } = createProtectedStack();
    const subnets = new CfnParameter(stack, 'Subnets', {
      type: 'CommaDelimitedList',
      default: 'subnet-0aa1,subnet-0aa2',
    });
    const { defaultChild } = addFunction(stack, 'Worker', {}).node;
    defaultChild.vpcConfig = { subnetIds: subnets.valueAsList, securityGroupIds: ['sg-0bb2'] };

    expect(getJanitorProperties(stack)).toMatchObject([{ SubnetIds: { Ref: 'Subnets' } }]);
    expect(await simulateDeletion(stack)).toMatchObject(CLEAN);
  });
});

test('protect covers an included template and the templates nested in that', () => {
  const save = (name, template) => (writeFileSync(join(scratch, name), JSON.stringify(template)), join(scratch, name));
  const VpcConfig = { SubnetIds: [{ Ref: 'SubnetId' }], SecurityGroupIds: [{ 'Fn::GetAtt': 'Group.GroupId' }] };
  const child = save('child.json', {
    Parameters: { VpcId: { Type: 'String' }, SubnetId: { Type: 'String' } },
    Resources: {
      Group: {
        Type: 'AWS::EC2::SecurityGroup',
        Properties: { VpcId: { Ref: 'VpcId' }, GroupDescription: { 'Fn::Sub': 'in ${VpcId}' } },
      },
      Worker: { Type: 'AWS::Lambda::Function', Properties: { Code: { ZipFile: '//' }, Role: 'arn', VpcConfig } },
    },
  });
  const Parameters = { VpcId: { Ref: 'Vpc' }, SubnetId: { Ref: 'Subnet' } };
  const templateFile = save('parent.json', {
    Resources: {
      Vpc: { Type: 'AWS::EC2::VPC' },
      Subnet: { Type: 'AWS::EC2::Subnet', Properties: { VpcId: { Ref: 'Vpc' } } },
      Child: { Type: 'AWS::CloudFormation::Stack', Properties: { TemplateURL: 'child.json', Parameters } },
    },
  });
  const { stack } = createProtectedStack();
  const included = new CfnInclude(stack, 'Old', { templateFile, loadNestedStacks: { Child: { templateFile: child } } });

  const nested = included.getNestedStack('Child').stack;
  expect([getJanitorProperties(stack), getJanitorProperties(nested)]).toMatchObject([[{ VpcId: { Ref: 'Vpc' } }], []]);
  expect(getGuardDependencies(nested, 'Worker')).toEqual([expect.stringContaining('GroupEniGuard')]);
  expect(getOnlyResource(stack, JANITOR).Properties.SubnetIds).toEqual([{ Ref: 'Subnet' }]);
});

test("protect reads an included SAM template's globals as part of each function", async () => {
  const group = {
    Type: 'AWS::EC2::SecurityGroup',
    Properties: { VpcId: 'vpc-0aa1', GroupDescription: 'workers' },
  };
  const Properties = { InlineCode: '//', Handler: 'index.handler', Runtime: 'nodejs24.x' };
  const templateFile = join(scratch, 'sam.json');
  const template = {
    Transform: 'AWS::Serverless-2016-10-31',
    Globals: { Function: { VpcConfig: { SubnetIds: ['subnet-0aa1'], SecurityGroupIds: [{ Ref: 'Common' }] } } },
    Resources: { Common: group, Worker: { Type: 'AWS::Serverless::Function', Properties } },
  };
  writeFileSync(templateFile, JSON.stringify(template));
  const { stack } = createProtectedStack();
  const included = new CfnInclude(stack, 'Old', { templateFile });
  const own = addGroup(stack, 'Own', importVpc(stack, 'vpc-0aa1'));
  included.getResource('Worker').addPropertyOverride('VpcConfig.SecurityGroupIds', [own.securityGroupId]);

  expect(getGuardedGroups(stack)).toEqual(['Common', 'Own']);
  expect(await simulateDeletion(stack)).toMatchObject(CLEAN);
});

describe('protect defers', () => {
  test("to an explicit janitor, whose props apply, and still covers the stack's other VPC", () => {
    const { stack } = createProtectedStack({ dryRun: true });
    const [mine, other] = [addVpc(stack, 'Mine'), addVpc(stack, 'Other')];
    new EniJanitor(stack, mine, { groupGuards: false });
    addUsedGroup(stack, 'Unguarded', mine);
    addUsedGroup(stack, 'Guarded', other);

    expect(getJanitorProperties(stack).map(({ DryRun }) => DryRun)).toEqual([undefined, 'true']);
    expect(getGuardedGroups(stack)).toEqual(['Guarded']);
  });

  test('to a raw Custom::EniJanitor resource', () => {
    const { stack } = createProtectedStack();
    const properties = { ServiceToken: PROVIDER_ARN, VpcId: addVpc(stack).vpcId };
    new CfnResource(stack, 'Written', { type: JANITOR, properties });

    expect(getResourceNames(stack, JANITOR)).toEqual(['Written']);
  });

  test('to a call on an inner scope', () => {
    const { app, stack } = createProtectedStack({ serviceToken: PROVIDER_ARN });
    const careful = new Stack(app, 'Careful');
    EniJanitor.protect(careful, { dryRun: true });
    [stack, careful].forEach((each) => addVpc(each));

    expect(getJanitorProperties(stack)).toMatchObject([{ ServiceToken: PROVIDER_ARN }]);
    expect(getJanitorProperties(stack)[0].DryRun).toBeUndefined();
    expect(getJanitorProperties(careful)).toMatchObject([
      { DryRun: 'true', ServiceToken: { 'Fn::GetAtt': expect.anything() } },
    ]);
  });
});

describe.each([true, false])('with aspect stabilization %s', (stabilization) => {
  const context = { '@aws-cdk/core:aspectStabilization': stabilization };

  test.each(['before', 'after'])(
    "called %s the app's Aspects, it sees what they add, and they reach the handler once",
    (order) => {
      const app = createApp(context);
      const boundary = 'arn:aws:iam::111122223333:policy/boundary';
      const stack = new Stack(app, 'Service', { permissionsBoundary: PermissionsBoundary.fromArn(boundary) });
      const seen = [];
      if (order === 'before') EniJanitor.protect(app);
      Tags.of(app).add('team', 'payments');
      Aspects.of(app).add({
        visit: (node) => void (node === stack && addFunction(stack, 'Late', { vpc: importVpc(stack, 'vpc-0aa1') })),
      });
      Aspects.of(app).add(
        { visit: (node) => void (node instanceof lambda.Function && seen.push(node.node.id)) },
        { priority: 1000 },
      );
      if (order === 'after') EniJanitor.protect(app);

      expect(getGuardDependencies(stack, 'Late')).toEqual(['LateSecurityGroupEniGuard']);
      expect(seen).toEqual(['Late', 'Function']);
      const [[, role]] = Object.entries(findResources(stack, 'AWS::IAM::Role')).filter(([id]) =>
        id.startsWith('EniJanitor'),
      );
      expect(role.Properties).toMatchObject({
        PermissionsBoundary: boundary,
        Tags: [{ Key: 'team', Value: 'payments' }],
      });
    },
  );

  describe.each([
    ['constructs', (node, before) => node.node.addDependency(before)],
    ['resources', (node, before) => node.addResourceDependency(before)],
  ])('an Aspect that chains the functions of the whole app as %s', (_, chain) => {
    test.each([
      ['another stack', (app) => addVpc(new Stack(app, 'Network'))],
      ['a nested stack', (_, service) => addVpc(new NestedStack(service, 'Network'))],
      ['no stack', (_, service) => importVpc(service, 'vpc-0aa1')],
    ])('does not put a handler behind them, with the VPC in %s', (_, vpcIn) => {
      const app = createApp(context);
      const [service, later] = ['Service', 'Later'].map((id) => new Stack(app, id));
      const vpc = vpcIn(app, service);
      ['A', 'B'].forEach((id) => addFunction(service, id, { vpc }));
      addFunction(later, 'C', { vpc: importVpc(later, 'vpc-0bb2') });
      let before;
      const visit = (node) => {
        if (!(node instanceof lambda.CfnFunction)) return;
        if (before) chain(node, before);
        before = node;
      };
      Aspects.of(app).add({ visit });
      EniJanitor.protect(app);

      expect([getGuardDependencies(service, 'A'), getWarnings(app)]).toEqual([['ASecurityGroupEniGuard'], []]);
      expect(service.dependencies).not.toContain(later);
    });
  });

  test("an Aspect that reads every dependency does not hide a later Aspect's function", () => {
    const { app, stack } = createProtectedStack({}, context);
    const vpc = addVpc(stack);
    const paths = [];
    const read = ({ node }) =>
      node.scopes
        .flatMap((scope) => scope.node.dependencies)
        .flatMap((target) => Dependable.of(target).dependencyRoots.map((it) => it.node.path));
    Aspects.of(app).add({ visit: (node) => void paths.push(...read(node)) }, { priority: 100 });
    const [last] = vpc.node.findAll().reverse();
    Aspects.of(last).add({ visit: () => void addFunction(stack, 'Late', { vpc }) }, { priority: 200 });

    expect(getGuardDependencies(stack, 'Late')).toEqual(['LateSecurityGroupEniGuard']);
    expect(paths).not.toEqual([]);
  });
});

test.each([
  ['is added', (stack) => addBareFunction(stack, 'Worker2', { SubnetIds: ['subnet-a'], SecurityGroupIds: ['sg-b'] })],
  [
    'gets another security group',
    (stack, vpc, worker) =>
      worker.addPropertyOverride('VpcConfig.SecurityGroupIds', [addGroup(stack, 'Other', vpc).securityGroupId]),
  ],
])('synthesis fails if a function %s after the first synthesis', (_, change) => {
  const { app, stack } = createProtectedStack();
  const vpc = addVpc(stack);
  const worker = addFunction(stack, 'Worker', { vpc }).node.defaultChild;
  app.synth();
  change(stack, vpc, worker);

  expect(() => app.synth({ force: true })).toThrow(/Service\/Worker.* after the janitors were configured/);
});

describe('Stages', () => {
  const env = { account: '111122223333', region: 'eu-west-1' };
  function addStage(scope, inConstructor = (stage) => stage) {
    const stage = new Stage(scope, 'Test', { env });
    inConstructor(stage);
    const stack = new Stack(stage, 'Service');
    addFunction(stack, 'Worker', { vpc: addVpc(stack) });
    return { stage, stack };
  }
  // CDK Pipelines calls its own deprecated Role#addToPolicy when it publishes an asset. Any other warning is printed.
  beforeAll(() => {
    const { warn } = console;
    jest.spyOn(console, 'warn').mockImplementation((message) => message.includes('Role#addToPolicy') || warn(message));
  });
  afterAll(() => jest.restoreAllMocks());

  function addPipeline(app, inConstructor?) {
    const owner = new Stack(app, 'Pipeline', { env });
    const input = pipelines.CodePipelineSource.connection('team/app', 'main', { connectionArn: 'arn' });
    const pipeline = new pipelines.CodePipeline(owner, 'Pipeline', {
      synth: new pipelines.ShellStep('Synth', { input, commands: ['true'] }),
    });
    const { stage, stack } = addStage(owner, inConstructor);
    pipeline.addStage(stage);
    return { owner, stack };
  }
  const MISSED = /protect did not reach (Pipeline\/)?Test\/Service: .*EniJanitor\.protect\(this\).*skip\(this\)/;

  test('that exist are reached from the app', () => {
    const app = createApp();
    const { stack } = addStage(app);
    EniJanitor.protect(app);

    expect([getWarnings(app), getGuardedGroups(stack)]).toEqual([[], ['WorkerSecurityGroup']]);
  });

  test("that come later are reached too, and the app's own injectors still run", () => {
    const app = createApp();
    const inject = (props) => ({ ...props, memorySize: 1024 });
    PropertyInjectors.of(app).add({ constructUniqueId: lambda.Function.PROPERTY_INJECTION_ID, inject });
    EniJanitor.protect(app);
    const { stack } = addStage(app);

    expect([getWarnings(app), getGuardedGroups(stack)]).toEqual([[], ['WorkerSecurityGroup']]);
    const functions = Object.values(findResources(stack, 'AWS::Lambda::Function'));
    expect(functions.map(({ Properties }) => Properties.MemorySize)).toEqual([1024, 1024]);
  });

  test('that come later with only bare resources fail the synthesis, until they do as the message says', () => {
    const synthesize = (inConstructor) => {
      const app = createApp();
      EniJanitor.protect(app);
      new Stack(new Stage(app, 'Plain'), 'Service');
      const stage = new Stage(app, 'Test');
      inConstructor(stage);
      const stack = new Stack(stage, 'Service');
      new ec2.CfnVPC(stack, 'Vpc');
      app.synth();
      return getJanitorProperties(stack).length;
    };

    expect(() => synthesize(() => {})).toThrow(MISSED);
    expect([EniJanitor.protect, EniJanitor.skip].map(synthesize)).toEqual([1, 0]);
  });

  test("of a pipeline are reached from the app, and the pipeline publishes the handler's asset", () => {
    const app = createApp();
    EniJanitor.protect(app);
    const { owner, stack } = addPipeline(app);

    expect([getWarnings(app), getGuardedGroups(stack)]).toEqual([[], ['WorkerSecurityGroup']]);
    const { Stages } = getOnlyResource(owner, 'AWS::CodePipeline::Pipeline').Properties;
    expect(JSON.stringify(Stages.find(({ Name }) => Name === 'Assets'))).toContain('EniJanitorHandler');
  });

  test('of a pipeline may be skipped', () => {
    const app = createApp();
    EniJanitor.protect(app);
    const { stack } = addPipeline(app, (stage) => EniJanitor.skip(stage));

    expect([getWarnings(app), getJanitorProperties(stack)]).toEqual([[], []]);
  });

  test('that a pipeline has already synthesized fail the synthesis, and protect throws when called on their stacks', () => {
    const app = createApp();
    const { stack } = addPipeline(app);
    EniJanitor.protect(app);

    expect(() => EniJanitor.protect(stack)).toThrow('Pipeline/Test/Service is already synthesized');
    expect(() => app.synth()).toThrow(MISSED);
  });
});

test('a call after synthesis throws', () => {
  const { app } = createStackWithVpc();
  app.synth();

  expect(() => EniJanitor.protect(app)).toThrow('the app is already synthesized');
});

test('skip leaves a stack as it was, nested or not, but for a call further in or an explicit janitor', () => {
  const { app, stack } = createProtectedStack();
  const [skipped, explicit] = ['Skipped', 'ByHand'].map((id) => new Stack(app, id));
  const [nested, inner] = [new NestedStack(stack, 'Nested'), new NestedStack(skipped, 'Inner')];
  [skipped, explicit, nested].forEach((each) => EniJanitor.skip(each));
  EniJanitor.protect(skipped);
  EniJanitor.protect(inner);
  addFunction(nested, 'Worker', { vpc: addVpc(stack) });
  addFunction(skipped, 'Worker', { vpc: addVpc(inner) });
  addUsedGroup(explicit, 'Group', importVpc(explicit, 'vpc-0aa1'));
  new EniJanitor(explicit, explicit.node.findChild('Imported'));

  const getJanitorLogicalIds = (each) => Object.keys(getTemplate(each).Resources).filter((id) => id.includes('Eni'));
  expect([getJanitorLogicalIds(skipped), getJanitorLogicalIds(nested), getWarnings(app)]).toEqual([[], [], []]);
  expect([getJanitorProperties(stack).length, getJanitorProperties(inner).length, getGuardedGroups(explicit)]).toEqual([
    1,
    1,
    ['Group'],
  ]);
  expect(() => EniJanitor.skip(explicit.node.findChild('Group'))).toThrow('skip takes an App, a Stage or a Stack');
});

describe('protect warns, with a remediation, about', () => {
  test.each([
    ['ids that are secrets', { SubnetIds: ['{{resolve:secretsmanager:subnet}}'], SecurityGroupIds: ['sg-0bb2'] }],
    ['a computed VpcConfig', { 'Fn::FindInMap': ['Networks', 'Test', 'Config'] }],
  ])('%s', (_, config) => {
    const { stack } = createProtectedStack();
    addBareFunction(stack, 'Worker', config);

    expect(getWarnings(stack)).toEqual([
      expect.stringMatching(/^Service\/Worker: notProtected: .*Add new EniJanitor\(this, /),
    ]);
    expect(Object.keys(getTemplate(stack).Resources)).toEqual(['Worker']);
  });

  test('a nested stack that the handler depends on', () => {
    const { stack } = createProtectedStack();
    const nested = new NestedStack(stack, 'Nested');
    new ec2.CfnSubnet(nested, 'Subnet', { vpcId: new CfnParameter(nested, 'VpcId').valueAsString });
    new EniJanitor(stack, addVpc(stack)).handlerFunction.node.addDependency(nested);

    expect(getWarnings(stack)).toEqual([expect.stringMatching(/^Service\/Nested\/Subnet: notProtected: .*circular/)]);
    expect(getJanitorProperties(nested)).toEqual([]);
  });

  test('a stack that does not support assets, until it has a shared provider', () => {
    const [plain, shared] = [{}, { serviceToken: PROVIDER_ARN }].map((props) => {
      const stack = new Stack(createApp(), 'Service', { synthesizer: new BootstraplessSynthesizer() });
      new ec2.CfnSubnet(stack, 'Subnet', { vpcId: new ec2.CfnVPC(stack, 'Vpc').ref });
      EniJanitor.protect(stack, props);
      return stack;
    });

    expect(getWarnings(plain)).toEqual([expect.stringMatching(/notProtected: .*takes no assets.*serviceToken/)]);
    expect(Object.keys(getTemplate(plain).Resources)).toEqual(['Vpc', 'Subnet']);
    expect([getWarnings(shared), getJanitorProperties(shared).length]).toEqual([[], 1]);
  });

  test('a stack at its limit of resources', () => {
    const { stack } = createProtectedStack({}, { '@aws-cdk/core:stackResourceLimit': 3 });
    new ec2.CfnVPC(stack, 'Vpc');

    expect(getWarnings(stack)).toEqual([expect.stringMatching(/notProtected: .*limit of 3 resources\. Move some/)]);
  });
});

test('an invalid call of protect throws with a remediation', () => {
  const { app, vpc } = createStackWithVpc();

  expect(() => EniJanitor.protect(vpc)).toThrow('protect takes an App, a Stage or a Stack');
  expect(() => EniJanitor.protect()).toThrow('protect takes an App, a Stage or a Stack');
  expect(() => EniJanitor.protect(app, { dryrun: true })).toThrow('Did you mean dryRun?');
  expect(() => EniJanitor.protect(app, vpc)).toThrow('props must be an object of settings');
  expect(() => EniJanitor.protect(app, { id: 'Mine' })).toThrow('Remove the prop id');
  EniJanitor.protect(app, { handler: { vpc, securityGroups: [importGroup(vpc, 'sg-0bb2')] } });
  expect(() => app.synth()).toThrow('Give handler.vpc another VPC');
});
