// Checks the handler's policies with an independent IAM evaluator that has AWS's own data on actions and their keys.
import { join } from 'node:path';
import { runSimulation } from '@cloud-copilot/iam-simulate';
import { App, aws_ec2 as ec2, aws_lambda as lambda, CfnParameter, Stack } from 'aws-cdk-lib';
import { EniJanitor, EniJanitorProvider, Leftover } from 'eni-janitor';
import { buildSync } from 'esbuild';
import { Simulation } from '../../testing/simulation.ts';

const ROOT = join(__dirname, '..', '..');
const [ACCOUNT, OTHER_ACCOUNT] = ['111122223333', '444455556666'];
const [VPC, OTHER_VPC] = ['vpc-0aaaaaaaaaaaaaaa1', 'vpc-0bbbbbbbbbbbbbbb2'];
const buildArn = (service, resource, account = ACCOUNT) => `arn:aws:${service}:us-east-1:${account}:${resource}`;

/** Every command of the SDK that is left in the handler's bundle, so that a new call cannot be missed. */
function findHandlerCalls() {
  const { metafile } = buildSync({
    entryPoints: [join(ROOT, 'lambda', 'index.ts')],
    bundle: true,
    platform: 'node',
    mainFields: ['module', 'main'],
    write: false,
    metafile: true,
  });
  const bundledInputs = Object.entries(Object.values(metafile.outputs)[0].inputs).filter(
    ([, file]) => file.bytesInOutput > 0,
  );
  return bundledInputs.flatMap(([path]) => {
    const [, service, command] = /@aws-sdk\/client-([\w-]+)\/dist-es\/commands\/(\w+)Command\.js$/.exec(path) ?? [];
    return command ? `${service}:${command === 'Invoke' ? 'InvokeFunction' : command}` : [];
  });
}
const CALLS = findHandlerCalls().sort();

// A call is a list of what IAM checks it on. The evaluator drops each key that AWS does not send for that resource.
const buildVpcResource = (type, vpcId, keys = {}, account = ACCOUNT) => ({
  resource: buildArn('ec2', `${type}/x-0a1b2c3d`, account),
  keys: { 'ec2:Vpc': buildArn('ec2', `vpc/${vpcId}`), ...keys },
});
const GUARDDUTY = { 'aws:ResourceTag/GuardDutyManaged': 'true' };
const lambdasInstance = { resource: buildArn('ec2', 'instance/i-0a1b2c3d', OTHER_ACCOUNT) };

/** Each mutating action of the handler, and the opt-ins of which it requires at least one. */
const CHANGES = [
  { action: 'ec2:DeleteNetworkInterface', on: (vpc) => [buildVpcResource('network-interface', vpc)] },
  { action: 'ec2:DetachNetworkInterface', on: (vpc) => [buildVpcResource('network-interface', vpc), lambdasInstance] },
  {
    action: 'ec2:DeleteVpcEndpoints',
    on: (vpc) => [buildVpcResource('vpc-endpoint', vpc, GUARDDUTY)],
    needs: ['GUARDDUTY'],
    inAnyVpc: true,
  },
  {
    action: 'ec2:ModifyVpcEndpoint',
    on: (vpc) => [buildVpcResource('vpc-endpoint', vpc, GUARDDUTY), buildVpcResource('subnet', vpc)],
    needs: ['GUARDDUTY'],
  },
  {
    action: 'ec2:DeleteSecurityGroup',
    on: (vpc) => [buildVpcResource('security-group', vpc, GUARDDUTY)],
    needs: ['GUARDDUTY', 'SERVICE_SECURITY_GROUPS'],
  },
  ...['DeleteSecurityGroup', 'RevokeSecurityGroupIngress', 'RevokeSecurityGroupEgress'].map((name) => ({
    action: `ec2:${name}`,
    on: (vpc) => [buildVpcResource('security-group', vpc)],
    needs: ['SERVICE_SECURITY_GROUPS'],
  })),
];

const NEVER = [
  [
    "detach from the account's own instance",
    'ec2:DetachNetworkInterface',
    [buildVpcResource('network-interface', VPC), buildVpcResource('instance', VPC)],
  ],
  [
    "delete another account's ENI",
    'ec2:DeleteNetworkInterface',
    [buildVpcResource('network-interface', VPC, {}, OTHER_ACCOUNT)],
  ],
  ['delete an untagged endpoint', 'ec2:DeleteVpcEndpoints', [buildVpcResource('vpc-endpoint', VPC)]],
  [
    'change an untagged endpoint',
    'ec2:ModifyVpcEndpoint',
    [buildVpcResource('vpc-endpoint', VPC), buildVpcResource('subnet', VPC)],
  ],
  ['create an ENI', 'ec2:CreateNetworkInterface', [buildVpcResource('subnet', VPC)]],
  ['invoke another function', 'lambda:InvokeFunction', [{ resource: buildArn('lambda', 'function:other') }]],
];

function getReadResource(action, functionArn) {
  if (action === 'lambda:InvokeFunction') return functionArn;
  return action.startsWith('cloudformation:') ? buildArn('cloudformation', 'stack/parent/0a1b2c3d') : '*';
}

const createConstructDeployer = (props) => (simulation) => {
  const stack = new Stack(new App(), 'App');
  const importVpc = (id, vpcId) =>
    ec2.Vpc.fromVpcAttributes(stack, id, { vpcId, availabilityZones: ['a'], privateSubnetIds: ['subnet-0a1b2c3d'] });
  const vpc = importVpc('Vpc', VPC);
  const buildHandlerVpcProps = () => ({
    vpc: importVpc('Tools', 'vpc-0ccccccccccccccc3'),
    securityGroups: [ec2.SecurityGroup.fromSecurityGroupId(stack, 'Group', 'sg-0a1b2c3d')],
  });
  new EniJanitor(stack, vpc, { ...props, handler: props.handler && buildHandlerVpcProps() });
  return simulation.deploy(stack.node.root);
};
const createProviderDeployer = (props) => (simulation) => {
  const app = new App();
  new EniJanitorProvider(new Stack(app, 'App'), 'Provider', props);
  return simulation.deploy(app);
};
const createTemplateDeployer = (name, parameters) => (simulation) =>
  simulation.deployTemplate('App', join(ROOT, 'dist', 'templates', name), parameters);

const ALL = Object.values(Leftover);
const OPTIONS = [[], ...ALL.map((option) => [option]), ALL];
const SETUPS = [
  ...OPTIONS.flatMap((options) => [
    { title: 'the construct', options, deploy: createConstructDeployer({ alsoRemove: options }) },
    ...['eni-janitor.yaml', 'sar.yaml'].map((title) => ({
      title,
      options,
      deploy: createTemplateDeployer(title, { VpcId: VPC, AlsoRemove: options.join() }),
    })),
    {
      title: 'provider.yaml',
      options,
      deploy: createTemplateDeployer('provider.yaml', { AlsoRemove: options.join() }),
      coversEveryVpc: true,
    },
  ]),
  {
    title: 'the provider construct',
    options: ALL,
    deploy: createProviderDeployer({ alsoRemove: ALL }),
    coversEveryVpc: true,
  },
  {
    title: 'the construct with handler.vpc',
    options: [],
    deploy: createConstructDeployer({ handler: true }),
    isInVpc: true,
  },
  {
    title: "the construct's dry run",
    options: ALL,
    deploy: createConstructDeployer({ alsoRemove: ALL, dryRun: true }),
    isDryRun: true,
  },
  {
    title: "eni-janitor.yaml's dry run",
    options: ALL,
    deploy: createTemplateDeployer('eni-janitor.yaml', { VpcId: VPC, AlsoRemove: ALL.join(), DryRun: 'true' }),
    isDryRun: true,
  },
];

/** The simulator only resolves the template's expressions here. It evaluates no policy. */
async function deployHandler(deploy) {
  const simulation = await Simulation.start({ stubExternalReferences: true, resolveProvider: async () => undefined });
  try {
    await deploy(simulation);
    const { FunctionArn, Role } = simulation.account.functions.listAll().find(({ code }) => code && 'path' in code);
    const documents = simulation.account.roles.getPolicies(Role);
    const policies = documents.map((policy, index) => ({
      name: `policy${index}`,
      policy: { Version: '2012-10-17', ...policy },
    }));
    return { functionArn: FunctionArn, role: Role, policies };
  } finally {
    await simulation.close();
  }
}

async function isAllowed({ role, policies, functionArn }, action, checks) {
  for (const { resource, keys } of checks) {
    const accountId = resource.split(':')[4] ?? ACCOUNT;
    const contextVariables = { 'aws:ResourceAccount': accountId, 'lambda:SourceFunctionArn': functionArn, ...keys };
    const evaluation = await runSimulation(
      {
        // EC2 has no resource policies, so only the role's own policies are in question, whoever owns the resource.
        request: { principal: role, action, resource: { resource, accountId: ACCOUNT }, contextVariables },
        identityPolicies: policies,
        serviceControlPolicies: [],
        resourceControlPolicies: [],
      },
      {},
    );
    if (evaluation.resultType === 'error')
      throw new Error(`${action} on ${resource}: ${JSON.stringify(evaluation.errors)}`);
    if (evaluation.overallResult !== 'Allowed') return false;
  }
  return true;
}

test("the handler's calls are found, and every mutating call is listed in this file", () => {
  const changes = CALLS.filter((action) => !/:(Describe|List|Get|InvokeFunction)/.test(action));

  expect(CALLS).toContain('ec2:DescribeNetworkInterfaces');
  expect(changes).toEqual([...new Set(CHANGES.map(({ action }) => action))].sort());
});

describe.each(SETUPS)(
  '$title with $options',
  ({ options, deploy, isDryRun = false, coversEveryVpc = false, isInVpc = false }) => {
    let handler;
    beforeAll(async () => (handler = await deployHandler(deploy)));

    test('every read-only call is allowed', async () => {
      for (const action of CALLS.filter((call) => !CHANGES.some((change) => change.action === call))) {
        const allowed = await isAllowed(handler, action, [{ resource: getReadResource(action, handler.functionArn) }]);
        expect({ action, allowed }).toEqual({ action, allowed: true });
      }
    });

    test('a mutating call is allowed only with its opt-in, and only in the VPC', async () => {
      for (const { action, on, needs, inAnyVpc = false } of CHANGES) {
        const inside = !isDryRun && (needs?.some((option) => options.includes(option)) ?? true);
        expect({
          action,
          inside: await isAllowed(handler, action, on(VPC)),
          outside: await isAllowed(handler, action, on(OTHER_VPC)),
        }).toEqual({
          action,
          inside,
          outside: inside && (inAnyVpc || coversEveryVpc),
        });
      }
    });

    test('nothing else is allowed', async () => {
      for (const [what, action, checks] of NEVER) {
        expect({ what, allowed: await isAllowed(handler, action, checks) }).toEqual({ what, allowed: false });
      }
      const granted = handler.policies
        .flatMap(({ policy }) => policy.Statement)
        .filter(({ Sid }) => !(isInVpc && Sid === 'LetLambdaJoinTheVpc'));
      expect(
        granted
          .flatMap(({ Action }) => Action)
          .filter((action) => !CALLS.includes(action) && !action.startsWith('logs:')),
      ).toEqual([]);
    });
  },
);

test.each([
  ['a list', (_stack, id) => [id]],
  [
    'a parameter',
    (stack, id) => new CfnParameter(stack, 'Subnets', { type: 'CommaDelimitedList', default: id }).valueAsList,
  ],
])('where only %s of subnets is known, ENIs can be modified in those subnets alone', async (_what, subnetsOf) => {
  const app = new App();
  const stack = new Stack(app, 'App');
  const vpcConfig = { subnetIds: subnetsOf(stack, 'subnet-0a1b2c3d'), securityGroupIds: ['sg-0a1b2c3d'] };
  new lambda.CfnFunction(stack, 'Worker', {
    role: `arn:aws:iam::${ACCOUNT}:role/worker`,
    code: { zipFile: '//' },
    vpcConfig,
  });
  EniJanitor.protect(app);
  const handler = await deployHandler((simulation) => simulation.deploy(app));
  const buildSubnetResources = (id) => [
    buildVpcResource('network-interface', VPC, { 'ec2:Subnet': buildArn('ec2', `subnet/${id}`) }),
  ];

  for (const action of ['ec2:DeleteNetworkInterface', 'ec2:DetachNetworkInterface']) {
    expect(await isAllowed(handler, action, buildSubnetResources('subnet-0a1b2c3d'))).toBe(true);
    expect(await isAllowed(handler, action, buildSubnetResources('subnet-0ffffffff'))).toBe(false);
  }
});
