import { fetchDeployedValue, resolveDeployedValue } from '../../../core/stack/deployed-values.ts';
import { parseTemplate } from '../../../core/template/parse.ts';

const STACK_ID = 'arn:aws-cn:cloudformation:cn-north-1:111122223333:stack/app/1';

const createResource = (logicalId, type, physicalId, properties = {}) => ({
  stackId: STACK_ID,
  logicalId,
  type,
  physicalId,
  definition: { properties },
});

const deployedStack = {
  stack: {
    id: STACK_ID,
    name: 'app',
    parameters: new Map(Object.entries({ Stage: 'dev', Subnets: 'subnet-1, subnet-2', Secret: '****', Empty: '' })),
  },
  resources: [
    { ...createResource('Vpc', 'AWS::EC2::VPC', 'vpc-other'), stackId: 'another-stack' },
    createResource('Vpc', 'AWS::EC2::VPC', 'vpc-1'),
    createResource('Subnet', 'AWS::EC2::Subnet', 'subnet-3', { VpcId: { Ref: 'Vpc' } }),
    createResource('Group', 'AWS::EC2::SecurityGroup', 'sg-1'),
    createResource('NamedGroup', 'AWS::EC2::SecurityGroup', 'app-NamedGroup-ABC'),
    createResource('Handler', 'AWS::Lambda::Function', 'handler'),
    createResource('Creating', 'AWS::EC2::Subnet', ''),
    createResource('Nested', 'AWS::CloudFormation::Stack', 'nested-id'),
  ],
  template: parseTemplate(`
    Mappings: { Stages: { dev: { Subnets: [subnet-4, subnet-5] } } }
    Conditions:
      IsDev: !Equals [!Ref Stage, dev]
      IsProd: !And [!Not [!Condition IsDev], !Equals [1, '1']]`),
};

test.each([
  ['true', ['true']],
  ['!Ref AWS::NoValue', []],
  ['!Ref Empty', []],
  ['!Ref Subnets', ['subnet-1', 'subnet-2']],
  ['!Select [1, !Ref Subnets]', ['subnet-2']],
  ['!Ref Vpc', ['vpc-1']],
  ['!GetAtt Subnet.VpcId', ['vpc-1']],
  ['[!GetAtt Group.GroupId, !If [IsProd, sg-2, !Ref AWS::NoValue]]', ['sg-1']],
  ['!If [IsDev, !Ref Subnet, !Ref Secret]', ['subnet-3']],
  ['!FindInMap [Stages, !Ref Stage, Subnets]', ['subnet-4', 'subnet-5']],
  ["!Split ['|', !Join ['|', [a, !Ref Stage]]]", ['a', 'dev']],
  ["!Sub ['${AWS::StackName}-${Stage}-${Id}', { Id: !Ref Vpc }]", ['app-dev-vpc-1']],
  ['!GetAtt Handler.Arn', ['arn:aws-cn:lambda:cn-north-1:111122223333:function:handler']],
])('resolves %s to %j', (expression, expected) => {
  expect(resolveDeployedValue(parseTemplate(expression), deployedStack)).toEqual(expected);
});

test.each([
  '!Ref Secret',
  "'{{resolve:ssm:vpc}}'",
  '[subnet-1, !Ref Creating]',
  '!Ref Missing',
  '!GetAtt Subnet.CidrBlock',
  '!GetAtt NamedGroup.GroupId',
  '!If [Missing, a, b]',
  '!Select [2, !Ref Subnets]',
  '!GetAZs ""',
  '!ImportValue vpc',
  '!GetAtt Nested.Outputs.VpcId',
])('returns undefined for %s, which the stack alone does not determine', (expression) => {
  expect(resolveDeployedValue(parseTemplate(expression), deployedStack)).toBeUndefined();
});

test('fetches each export and stack output once through the lookups', async () => {
  const getExport = jest.fn(async (name) => `export-${name}`);
  const getOutput = async (stack, key) => `${stack}-${key}`;
  const expression = parseTemplate(`
    - !ImportValue dev
    - Fn::ImportValue: !Ref Stage
    - !GetAtt Nested.Outputs.VpcId
    - Fn::GetStackOutput: { StackName: network, OutputName: Id }`);

  const values = await fetchDeployedValue(expression, deployedStack, { getExport, getOutput });

  expect(values).toEqual(['export-dev', 'export-dev', 'nested-id-VpcId', 'network-Id']);
  expect(getExport).toHaveBeenCalledTimes(1);
});

test.each([{}, { getExport: async () => undefined }])(
  'returns undefined when no lookup finds an export',
  async (lookups) => {
    expect(await fetchDeployedValue({ 'Fn::ImportValue': 'vpc' }, deployedStack, lookups)).toBeUndefined();
  },
);
