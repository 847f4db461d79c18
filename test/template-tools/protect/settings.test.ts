import { protectTemplate } from '../../../template-tools/protect/construct.ts';

const NETWORK = { SubnetIds: ['subnet-0aa1'], SecurityGroupIds: ['sg-0bb2'] };
const CODE = { S3Bucket: 'artifacts', S3Key: 'handler.zip' };
const buildWorker = (VpcConfig, more?) => ({ Type: 'AWS::Lambda::Function', Properties: { VpcConfig }, ...more });

function protect(settings, template = { Resources: { Worker: buildWorker(NETWORK) } }, more = {}) {
  const warnings = protectTemplate({
    tree: { template },
    settings,
    settingsPath: 'custom.eniJanitor',
    code: CODE,
    ...more,
  });
  const findAdded = (type) =>
    Object.entries(template.Resources).find(([id, { Type }]) => id !== 'Worker' && Type === type)?.[1];
  return { template, warnings, findAdded };
}

test('every setting reaches its resource, also when it is passed as a string', () => {
  const handler = {
    logRetention: '7',
    encryptionKey: { 'Fn::ImportValue': 'key' },
    runtime: 'nodejs26.x',
    architecture: 'arm64',
    memorySize: 1024,
    tracing: 'Active',
    deadLetterQueue: 'arn:aws:sqs:us-east-1:111122223333:letters',
  };
  const { findAdded } = protect({
    onBlocked: 'CONTINUE',
    patience: '90s',
    wholeVpc: true,
    dryRun: 'true',
    groupGuards: 'false',
    alsoRemove: ['GUARDDUTY'],
    handler,
  });

  expect(findAdded('Custom::EniJanitor').Properties).toMatchObject({
    OnBlocked: 'CONTINUE',
    Patience: '90s',
    WholeVpc: 'true',
    DryRun: 'true',
    AlsoRemove: ['GUARDDUTY'],
  });
  expect(findAdded('Custom::EniJanitorGuard')).toBeUndefined();
  expect(findAdded('AWS::Logs::LogGroup').Properties).toEqual({ RetentionInDays: 7, KmsKeyId: handler.encryptionKey });
  expect(findAdded('AWS::Lambda::Function').Properties).toMatchObject({
    Code: CODE,
    Runtime: 'nodejs26.x',
    Architectures: ['arm64'],
    MemorySize: 1024,
    TracingConfig: { Mode: 'Active' },
    DeadLetterConfig: { TargetArn: handler.deadLetterQueue },
  });
});

test('an existing role and log group are used unmodified', () => {
  const role = 'arn:aws:iam::111122223333:role/central';
  const { findAdded } = protect({ handler: { role, logGroup: '/previews' } });

  expect(findAdded('AWS::Lambda::Function').Properties).toMatchObject({
    Role: role,
    LoggingConfig: { LogGroup: '/previews' },
  });
  expect(['AWS::IAM::Role', 'AWS::IAM::Policy', 'AWS::Logs::LogGroup'].filter(findAdded)).toEqual([]);
});

test('with serviceToken the service gets no function', () => {
  const serviceToken = { 'Fn::ImportValue': 'eni-janitor-service-token' };
  const { findAdded } = protect({ serviceToken });

  expect(findAdded('Custom::EniJanitorGuard').Properties.ServiceToken).toEqual(serviceToken);
  expect(findAdded('AWS::Lambda::Function')).toBeUndefined();
});

test("the service's permissions boundary and tags reach the handler", () => {
  const permissionsBoundary = { 'Fn::ImportValue': 'boundary' };
  const { findAdded } = protect(undefined, undefined, { permissionsBoundary, tags: { team: 'payments' } });

  expect(findAdded('AWS::IAM::Role').Properties).toMatchObject({
    PermissionsBoundary: permissionsBoundary,
    Tags: [{ Key: 'team', Value: 'payments' }],
  });
});

test.each([
  [true, 'custom.eniJanitor must be a map of any of onBlocked'],
  [{ dryrun: true }, 'there is no setting custom.eniJanitor.dryrun. Did you mean custom.eniJanitor.dryRun?'],
  [{ dryRun: 'yes' }, 'custom.eniJanitor.dryRun must be one of true, false, but it is "yes"'],
  [{ onBlocked: 'constructor' }, 'custom.eniJanitor.onBlocked must be one of FAIL, CONTINUE'],
  [{ patience: '1h' }, 'custom.eniJanitor.patience must be from 1m to 55m'],
  [{ alsoRemove: ['RDS'] }, 'custom.eniJanitor.alsoRemove must be a list of GUARDDUTY'],
  [{ serviceToken: 'eni-janitor-service-token' }, 'such as !ImportValue eni-janitor-service-token'],
  [{ handler: { vpc: {} } }, 'there is no setting custom.eniJanitor.handler.vpc'],
  [{ handler: { runtime: 'nodejs24.x' } }, 'custom.eniJanitor.handler.runtime must be Node.js 26 or later'],
  [{ handler: { memorySize: 128 } }, 'handler.memorySize must be a whole number of megabytes from 256'],
  [{ handler: { role: 'central' } }, "custom.eniJanitor.handler.role must be a role's ARN"],
])('%j is rejected with the expected value', (settings, message) => {
  expect(() => protect(settings)).toThrow(message);
});

test.each([
  ['no network', { Worker: buildWorker(undefined), 'Fn::Transform': { Name: 'AWS::Include' } }],
  [
    'a janitor of its own',
    { Worker: buildWorker(NETWORK), Janitor: { Type: 'Custom::EniJanitor', Properties: { VpcId: 'vpc-0aa1' } } },
  ],
])('a service with %s is unchanged', (_, Resources) => {
  expect(protect({}, { Resources: structuredClone(Resources) }).template).toEqual({ Resources });
});

test("the service's conditions and parameters are preserved and used", () => {
  const VpcConfig = { 'Fn::If': ['Public', { Ref: 'AWS::NoValue' }, { ...NETWORK, SubnetIds: { Ref: 'Subnets' } }] };
  const Conditions = { Public: { 'Fn::Equals': ['a', 'b'] } };
  const Parameters = { Subnets: { Type: 'CommaDelimitedList' } };
  const { template, findAdded } = protect(
    {},
    { Parameters, Conditions, Resources: { Worker: buildWorker(VpcConfig) } },
  );

  const { Condition, Properties } = findAdded('Custom::EniJanitor');
  expect(template.Conditions).toEqual({ ...Conditions, [Condition]: { 'Fn::Not': [{ Condition: 'Public' }] } });
  expect([template.Parameters, Properties.SubnetIds]).toEqual([
    { Subnets: { Type: 'CommaDelimitedList' } },
    { Ref: 'Subnets' },
  ]);
});

test('an uncovered resource gets a warning that names it and has no CDK code', () => {
  const { warnings } = protect(
    {},
    { Resources: { Worker: buildWorker({ ...NETWORK, SubnetIds: ['{{resolve:secretsmanager:subnet}}'] }) } },
  );

  expect(warnings).toMatchObject([{ logicalId: 'Worker', text: expect.stringMatching(/ids are secrets.*[^)]\.$/) }]);
  expect(warnings[0].text).not.toContain('new EniJanitor');
});
