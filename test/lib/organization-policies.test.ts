// Organization-wide Aspects and property injectors, and the errors and warnings for a janitor that cannot work.
import {
  Aspects,
  Duration,
  NestedStack,
  PropertyInjectors,
  RemovalPolicies,
  Stack,
  aws_lambda as lambda,
} from 'aws-cdk-lib';
import { EniJanitor, EniJanitorProvider } from 'eni-janitor';
import { simulateDeletion } from 'eni-janitor/testing';
import {
  addFunction,
  addGroup,
  getGuardedGroups,
  importVpc,
  getOnlyResource,
  createStackWithVpc,
  getWarnings,
} from './support.ts';

describe.each([
  ['new EniJanitor', (stack, vpc, props?) => new EniJanitor(stack, vpc, props)],
  ['protect', (stack, _, props?) => EniJanitor.protect(stack.node.root, props)],
])('with %s', (_, add) => {
  test.each([
    ['where it has none', (props, rule) => ({ ...rule, ...props, vpc: props.vpc ?? rule.vpc })],
    ['whatever it has', (props, rule) => ({ ...props, ...rule })],
  ])('an injector that gives a function the VPC %s sets all else on the handler but its timeout', (_, inject) => {
    const { app, stack, vpc } = createStackWithVpc();
    const rule = { vpc, allowAllOutbound: false, tracing: lambda.Tracing.ACTIVE, timeout: Duration.seconds(30) };
    const constructUniqueId = lambda.Function.PROPERTY_INJECTION_ID;
    PropertyInjectors.of(app).add({ constructUniqueId, inject: (props) => inject(props, rule) });
    add(stack, vpc);

    const { VpcConfig, Timeout, TracingConfig } = getOnlyResource(stack, 'AWS::Lambda::Function').Properties;
    expect([VpcConfig, Timeout, TracingConfig]).toEqual([undefined, 900, { Mode: 'Active' }]);
  });

  function synthesizeWithInjector(rule) {
    const { app, stack, vpc } = createStackWithVpc();
    const constructUniqueId = lambda.Function.PROPERTY_INJECTION_ID;
    PropertyInjectors.of(app).add({ constructUniqueId, inject: (props) => ({ ...props, ...rule }) });
    add(stack, vpc);
    return getOnlyResource(stack, 'AWS::Lambda::Function').Properties;
  }

  test.each([
    { tenancyConfig: lambda.TenancyConfig.PER_TENANT },
    { durableConfig: { executionTimeout: Duration.hours(1) } },
  ])('an injector cannot change how the handler is invoked (%#)', (rule) => {
    expect(synthesizeWithInjector(rule)).toEqual(synthesizeWithInjector({}));
  });

  test('an injector that sets an older runtime fails synthesis', () => {
    expect(synthesizeWithInjector({}).Runtime).toBe('nodejs26.x');
    expect(() => synthesizeWithInjector({ runtime: lambda.Runtime.NODEJS_24_X })).toThrow(
      /Node.js 26 or later.* is nodejs24.x.*skip the/,
    );
  });

  test.each(['nodejs24.x', 'python3.13', { Ref: 'AWS::Region' }])(
    'an Aspect that sets Runtime to %j fails synthesis',
    (runtime) => {
      const { app, stack, vpc } = createStackWithVpc();
      add(stack, vpc);
      Aspects.of(app).add({
        visit: (node) => void (node instanceof lambda.CfnFunction && node.addPropertyOverride('Runtime', runtime)),
      });

      expect(() => app.synth()).toThrow(/Runtime must be Node.js 26 or later.*skip the/);
    },
  );

  test('an injector may reserve executions for the handler, but not 0', () => {
    expect(synthesizeWithInjector({ reservedConcurrentExecutions: 5 }).ReservedConcurrentExecutions).toBe(5);
    expect(() => synthesizeWithInjector({ reservedConcurrentExecutions: 0 })).toThrow(
      /reserved concurrency of 0.*skip the/,
    );
  });

  test.each([
    ['ReservedConcurrentExecutions', 0],
    ['TenancyConfig', { TenantIsolationMode: 'PER_TENANT' }],
    ['DurableConfig', { ExecutionTimeout: 60 }],
  ])('an Aspect that sets %s to %j on the handler fails the synthesis', (name, value) => {
    const { app, stack, vpc } = createStackWithVpc();
    add(stack, vpc);
    Aspects.of(app).add({
      visit: (node) => void (node instanceof lambda.CfnFunction && node.addPropertyOverride(name, value)),
    });

    expect(() => app.synth()).toThrow('so it could never be invoked');
  });

  test('an Aspect that moves the handler into its VPC fails the synthesis, until it does as the message says', () => {
    const synthesize = (isSkipped) => {
      const { app, stack, vpc } = createStackWithVpc();
      const vpcConfig = {
        subnetIds: [vpc.privateSubnets[0].subnetId],
        securityGroupIds: [addGroup(stack, 'Group', vpc).securityGroupId],
      };
      Aspects.of(app).add({
        visit: (node) => void (node instanceof lambda.CfnFunction && !isSkipped(node) && (node.vpcConfig = vpcConfig)),
      });
      add(stack, vpc);
      addFunction(stack, 'Worker', {});
      return getGuardedGroups(stack);
    };

    expect(() => synthesize(() => false)).toThrow(
      /in the VPC that it cleans.*skip those whose path has EniJanitorHandler/,
    );
    expect(synthesize(({ node }) => node.path.includes('EniJanitorHandler'))).toEqual(['Group']);
  });

  test.each([
    [{ timeout: 30 }, ['a timeout of 300 seconds,']],
    [{ memorySize: 128 }, ['256 MB of memory,']],
    [{ timeout: 300, memorySize: 256 }, []],
  ])('an Aspect that sets %j on every function gives warnings that ask for %j', (settings, needs) => {
    const { app, stack, vpc } = createStackWithVpc();
    add(stack, vpc);
    Aspects.of(app).add({
      visit: (node) => void (node instanceof lambda.CfnFunction && Object.assign(node, settings)),
    });

    expect(getWarnings(app)).toEqual(
      needs.map((need) => expect.stringContaining(`handlerWeakened: the handler needs at least ${need}`)),
    );
  });

  test.each([
    [true, {}, 1],
    [true, { excludeResourceTypes: ['AWS::Logs::LogGroup'] }, 0],
    [false, {}, 0],
  ])('dryRun %s and a policy of destroying everything but %j give %d warnings', (dryRun, options, count) => {
    const { app, stack, vpc } = createStackWithVpc();
    add(stack, vpc, { dryRun });
    RemovalPolicies.of(app).destroy(options);

    expect(getWarnings(app)).toEqual(Array(count).fill(expect.stringContaining('Logs/Resource: dryRunLogDeleted: ')));
  });
});

test('a shared provider that could never be invoked fails the synthesis too', () => {
  const { app, stack } = createStackWithVpc();
  new EniJanitorProvider(stack, 'Provider').handlerFunction.node.defaultChild.reservedConcurrentExecutions = 0;

  expect(() => app.synth()).toThrow('reserved concurrency of 0');
});

test('the shortest timeout that gives no warning still outlasts a slow release', async () => {
  const { app, stack, vpc } = createStackWithVpc();
  addFunction(stack, 'Worker', { vpc });
  new EniJanitor(stack, vpc).handlerFunction.node.defaultChild.timeout = 300;

  expect(await simulateDeletion(app, { releaseAfter: Duration.minutes(53) })).toMatchObject({
    status: 'DELETE_COMPLETE',
    orphanedInterfaces: [],
  });
});

test.each([true, false])('an Aspect may add the janitor, with stabilization %s', (stabilization) => {
  const { app, stack, vpc } = createStackWithVpc({ '@aws-cdk/core:aspectStabilization': stabilization });
  addFunction(stack, 'Worker', { vpc });
  Aspects.of(app).add({ visit() {} }, { priority: 1000 });
  Aspects.of(app).add({ visit: (node) => void (node === vpc && new EniJanitor(stack, vpc)) });

  expect(getGuardedGroups(stack)).toEqual(['WorkerSecurityGroup']);
});

describe('a misplaced janitor warns of the function that it leaves uncovered', () => {
  test('in another stack', () => {
    const { app, stack, vpc } = createStackWithVpc();
    new EniJanitor(stack, vpc);
    const service = new Stack(app, 'Service');
    addFunction(service, 'Worker', { vpc });
    addFunction(service, 'Elsewhere', { vpc: importVpc(service, 'vpc-0aa1') });

    expect(getWarnings(app)).toEqual([
      expect.stringMatching(/^Service\/Worker\/Resource: functionNotCovered: .*new EniJanitor\(this, vpc\) to Service/),
    ]);
  });

  test('in the parent of its nested stack', () => {
    const { app, stack, vpc } = createStackWithVpc();
    const nested = new NestedStack(stack, 'Nested');
    new EniJanitor(nested, vpc);
    addFunction(nested, 'Covered', { vpc });
    addFunction(stack, 'Worker', { vpc });

    expect(getWarnings(app)).toEqual([expect.stringMatching(/^Preview\/Worker\/Resource: functionNotCovered: /)]);
  });
});
