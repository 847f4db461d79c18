import {
  checkText,
  CLEAR,
  applyPrintedFixes,
  toFlagged,
  FORMATS,
  buildResource,
  listFlaggedIds,
} from '../../support.ts';

const buildSeed = (type = 'Custom::Seed', properties = 'ServiceToken: !GetAtt Handler.Arn') =>
  `Resources:${buildResource('Seed', type, properties)}`;

test.each(FORMATS)('the fix adds a timeout, in %s', async (_, format) => {
  const { Resources } = await applyPrintedFixes(format(buildSeed('AWS::CloudFormation::CustomResource')));

  expect(Resources.Seed.Properties).toEqual({ ServiceToken: expect.anything(), ServiceTimeout: 960 });
});

test.each([
  ['30', 300],
  ['600', 660],
  ['!Ref Seconds', 960],
])('a handler with Timeout %s gets ServiceTimeout %d', async (timeout, expected) => {
  const { Resources } = await applyPrintedFixes(
    buildSeed() + buildResource('Handler', 'AWS::Lambda::Function', `Timeout: ${timeout}`),
  );

  expect(Resources.Seed.Properties.ServiceTimeout).toBe(expected);
});

test('any ServiceTimeout passes, and a janitor needs none', async () => {
  expect(await listFlaggedIds(buildSeed('Custom::Seed', 'ServiceTimeout: !Ref Seconds'))).toEqual(CLEAR);
  expect(await listFlaggedIds(buildSeed('Custom::EniJanitor'))).toEqual(CLEAR);
});

test('a CDK library resource type is reported in a template that the CDK did not synthesize', async () => {
  expect(await listFlaggedIds(buildSeed('Custom::LogRetention'))).toEqual(toFlagged('Seed'));
});

test("the Serverless Framework's generated resources and a watcher are not reported", async () => {
  const token = 'ServiceToken: !GetAtt CustomDashresourceDashexistingDashs3LambdaFunction.Arn';

  expect(await listFlaggedIds(buildSeed('Custom::S3', token))).toEqual(CLEAR);
  expect(await listFlaggedIds(buildSeed('Custom::EniJanitorWatcher'))).toEqual(CLEAR);
});

test('the finding warns that its fix sends an Update', async () => {
  expect((await checkText(buildSeed())).findings[0].reason).toContain('sends the handler an Update');
});
