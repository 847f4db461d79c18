import {
  applyPrintedFixes,
  buildResource,
  checkText,
  CLEAR,
  FORMATS,
  listFlaggedIds,
  toSkipped,
} from '../../support.ts';

const buildService = (properties) => `Resources:${buildResource('Service', 'AWS::ECS::Service', properties)}`;
const buildCircuitBreaker = (enable) =>
  `DeploymentConfiguration: { MaximumPercent: 200, DeploymentCircuitBreaker: { Enable: ${enable} } }`;

test.each(FORMATS)('the fix enables the circuit breaker and preserves the other settings, in %s', async (_, format) => {
  const DeploymentCircuitBreaker = { Enable: true, Rollback: true };

  expect((await applyPrintedFixes(format(buildService('')))).Resources.Service.Properties).toEqual({
    DeploymentConfiguration: { DeploymentCircuitBreaker },
  });
  expect(
    (await applyPrintedFixes(format(buildService(buildCircuitBreaker(false))))).Resources.Service.Properties,
  ).toEqual({
    DeploymentConfiguration: { MaximumPercent: 200, DeploymentCircuitBreaker },
  });
});

test.each([
  buildCircuitBreaker(true),
  buildCircuitBreaker("'True'"),
  buildCircuitBreaker('yes'),
  buildCircuitBreaker('!If [Prod, true, true]'),
  'DeploymentController: { Type: CODE_DEPLOY }',
  'LoadBalancers: [{ LoadBalancerName: classic }]',
])('does not report %s', async (properties) => {
  expect(await listFlaggedIds(buildService(properties))).toEqual(CLEAR);
});

test.each([
  buildCircuitBreaker('!Ref Choice'),
  'DeploymentController: { Type: !Ref Choice }',
  'DeploymentConfiguration: !If [Prod, {}, {}]',
])('skips the check for %s', async (properties) => {
  expect(await listFlaggedIds(buildService(properties))).toEqual(toSkipped('Service'));
});

test('the fix preserves Rollback: false', async () => {
  const { Resources } = await applyPrintedFixes(buildService(buildCircuitBreaker('false, Rollback: false')));

  expect(Resources.Service.Properties.DeploymentConfiguration.DeploymentCircuitBreaker).toEqual({
    Enable: true,
    Rollback: false,
  });
});

test('a parameter that disables the circuit breaker by default is reported, and not overwritten', async () => {
  const text = `Parameters: { Choice: { Default: false } }\n${buildService(buildCircuitBreaker('!Ref Choice'))}`;

  expect((await checkText(text)).findings).toMatchObject([
    { edits: [], reason: expect.stringContaining('default parameter values') },
  ]);
});
