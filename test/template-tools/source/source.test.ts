import { join } from 'node:path';
import {
  applyPrintedFixes,
  buildResource,
  checkPath,
  checkText,
  CLEAR,
  FUNCTION,
  listFlaggedIds,
  NETWORK,
  parseText,
  saveDirectory,
  scratch,
  SERVICE,
  toFlagged,
  toSkipped,
} from '../support.ts';

const TEMPLATE = `# A service${NETWORK}${FUNCTION}${SERVICE}\n`;

async function listFindings(content) {
  const { findings } = await checkText(content);
  return findings.map(({ id, rule, line, reason, fix }) => ({
    id,
    rule,
    line,
    reason,
    fix: fix.replaceAll(/^ +|template-\d+/gm, ''),
  }));
}

test("a finding has its rule, its location, and a fix with the template's indentation", async () => {
  expect((await checkText(`Resources:${SERVICE}`.replaceAll('  ', '    '))).findings).toMatchObject([
    {
      id: 'Service',
      rule: 'no-circuit-breaker',
      file: expect.stringContaining(scratch),
      line: 2,
      fix: [
        '            DeploymentConfiguration:',
        '                DeploymentCircuitBreaker:',
        '                    Enable: true',
        '                    Rollback: true',
      ].join('\n'),
    },
  ]);
});

test.each([
  ['a byte-order mark', `\ufeff${TEMPLATE}`],
  ['CRLF', TEMPLATE.replaceAll('\n', '\r\n')],
  ['CR', TEMPLATE.replaceAll('\n', '\r')],
  ['other indentation', TEMPLATE.replaceAll('  ', '   ')],
  ['non-ASCII comments', TEMPLATE.replace('A service', 'サービス 🚀')],
  ['Latin-1 comments', Buffer.from(TEMPLATE.replace('A service', 'Café'), 'latin1')],
  ['no final newline', TEMPLATE.trimEnd()],
  ['a document marker', TEMPLATE.replace('# A service', '---')],
])('a template saved with %s gives the same findings', async (_, content) => {
  expect(await listFindings(content)).toEqual(await listFindings(TEMPLATE));
});

test.each([
  ['brackets', "!Join ['', [\n      a\n    ]]"],
  ['braces', '[{\n      a: b\n    }]'],
  ['a quote', "!Sub '{\n      a\n    }'"],
])('reads a value that closes %s at the indentation of its key, as CloudFormation does', async (_, value) => {
  const { findings } = await checkText(
    `Resources:\n  Topic:\n    Type: AWS::SNS::Topic\n    Metadata: ${value}${SERVICE}`,
  );

  expect(findings).toMatchObject([{ id: 'Service', line: 7 }]);
});

test('reads JSON that has a line break between a key and its colon', async () => {
  const { Resources } = await applyPrintedFixes('{"Resources"\n: {"Service"\n  : {"Type"\n:"AWS::ECS::Service"}}}');

  expect(Resources.Service.Properties).toHaveProperty('DeploymentConfiguration');
});

test('the last of two resources with one logical ID is checked', async () => {
  const { findings } = await checkText(`Resources:\n  Service: { Type: AWS::SNS::Topic }${SERVICE}`);

  expect(findings).toMatchObject([{ id: 'Service', line: 3 }]);
});

test('500 resources may each merge 30 shared keys', async () => {
  const shared = Array.from({ length: 30 }, (_, n) => `Key${n}: a`).join(', ');
  const topics = Array.from({ length: 500 }, (_, n) => buildResource(`Topic${n}`, 'AWS::SNS::Topic', '<<: *shared'));

  expect(await listFlaggedIds(`Metadata: &shared { ${shared} }\nResources:${topics.join('')}`)).toEqual(CLEAR);
});

test('hundreds of functions may share an anchor', async () => {
  const copies = Array.from({ length: 300 }, (_, n) => `\n  Copy${n}: { <<: *worker }`).join('');

  expect((await checkText(NETWORK + FUNCTION.replace('Worker:', 'Worker: &worker') + copies)).findings).toHaveLength(
    301,
  );
});

test('a fix can change Properties that are an alias', async () => {
  const shared = 'Metadata: { Shared: &shared { DesiredCount: 2 } }';

  const { Resources } = await applyPrintedFixes(
    `${shared}\nResources:\n  Service:\n    Type: AWS::ECS::Service\n    Properties: *shared\n`,
  );

  expect(Resources.Service.Properties.DesiredCount).toBe(2);
});

test('a dependency cycle does not make check hang', async () => {
  const cycle =
    buildResource('A', 'AWS::EC2::EIP', '', 'DependsOn: B') +
    buildResource('B', 'Custom::EniJanitor', '', 'DependsOn: [A, B, SubnetA, Group]');

  expect(await listFlaggedIds(NETWORK + FUNCTION + cycle)).toEqual(CLEAR);
});

const toUsageError = (cause) => ({ exitCode: 2, result: 'error', error: expect.stringContaining(cause) });
const doubling = Array.from({ length: 40 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join('\n');

test.each(
  [
    ['', 'it is empty'],
    ['{"name": "a package"}', 'no Resources section'],
    ['Resources: [a, b]', 'no Resources section'],
    ['Resources:\n  Queue:\n    Properties: {}', ':2 is not a CloudFormation template: the resource Queue has no Type'],
    ['Resources:\n  a: b: c', ':2:7 is not valid JSON or YAML'],
    ['Description:\u00a0pasted\nResources: {}', 'no-break space'],
    ['// mine\n{"Resources": {}}', '// comments'],
    ['// mine\n{\n  "Resources": {}\n}', '// comments'],
    ['Resources: {}\n---\nResources: {}', 'a second document'],
    [Buffer.from('\ufeffResources: {}', 'utf16le'), 'save it as UTF-8'],
    [`Resources: {}\na0: &a0 [x]\n${doubling}`, 'expands through YAML aliases'],
    ['Resources: &all { A: *all }', 'expands through YAML aliases'],
    ['Resources: *missing', 'unidentified alias "missing"'],
    [`Resources: {}\nDeep: ${'['.repeat(100_000)}`, 'nested too deeply'],
    [`{"Resources": {}, "Flat": [${'0,'.repeat(500_000)}0]}`, 'limit of 500,000 keys and values'],
    [`Resources: {}\n#${'x'.repeat(10 * 1024 * 1024)}`, 'over the limit of 10 MB'],
  ].map(([content, cause]) => ({ content, cause })),
)('invalid input is rejected with "$cause"', async ({ content, cause }) => {
  expect(await checkText(content)).toMatchObject(toUsageError(cause));
});

test('a missing file and a directory without a template are rejected', async () => {
  expect(await checkPath(join(scratch, 'absent.yaml'))).toMatchObject(
    toUsageError('absent.yaml: no such file or directory.'),
  );
  expect(await checkPath(saveDirectory({ 'package.json': '{}' }))).toMatchObject(
    toUsageError('no CloudFormation template'),
  );
});

test('serverless.yml is rejected with instructions for checking the service', async () => {
  const directory = saveDirectory({ 'serverless.yml': 'service: shop\nresources:\n  Resources: {}' });

  expect(await checkPath(join(directory, 'serverless.yml'))).toMatchObject(toUsageError('run serverless package'));
});

describe('skipped checks', () => {
  test('a macro does not hide a finding, which has a caveat', async () => {
    expect(await checkText(`Transform: [Defaults]\nResources:${SERVICE}`)).toMatchObject({
      exitCode: 3,
      findings: [{ id: 'Service', reason: expect.stringContaining('unless the macro Defaults changes it') }],
      unchecked: [{ id: 'Defaults' }],
    });
  });

  test("a macro in a function's properties does not hide its VpcConfig", async () => {
    expect((await listFlaggedIds(`${NETWORK}${FUNCTION}\n      Fn::Transform: { Name: Defaults }`)).flagged).toEqual([
      'Worker',
    ]);
  });

  test('a resource with a macro in its properties is skipped', async () => {
    expect(await listFlaggedIds(`Resources:${SERVICE}\n      Fn::Transform: { Name: Defaults }`)).toEqual(
      toSkipped('Service'),
    );
  });

  test('an Fn::ForEach over a parameter is skipped, and the other resources are checked', async () => {
    const loop = 'Transform: AWS::LanguageExtensions\nResources:\n  Fn::ForEach::Topics: [Name, !Ref Names, {}]';

    expect(await listFlaggedIds(loop + SERVICE)).toEqual({ flagged: ['Service'], unchecked: ['Fn::ForEach::Topics'] });
  });

  test('a misspelled DeletionPolicy is reported', async () => {
    expect(
      await listFlaggedIds(`Resources:${buildResource('Ip', 'AWS::EC2::EIP', '', 'DeletionPolicy: DELETE')}`),
    ).toEqual(toSkipped('Ip'));
  });

  test("another tool's tag is reported", async () => {
    expect(await listFlaggedIds('Resources:\n  Bucket: !Rain::Include bucket.yaml')).toEqual(
      toSkipped('!Rain::Include', 'Bucket'),
    );
  });
});

describe('ignoring a rule', () => {
  const buildIgnoreMetadata = (rules) => `Metadata: { eni-janitor: { ignore: ${rules} } }`;

  test('--ignore leaves the other rules on', async () => {
    expect((await checkText(TEMPLATE, { ignore: ['no-janitor'] })).findings).toMatchObject([{ id: 'Service' }]);
  });

  test("an ignore in a resource's Metadata applies to that resource, and one in the template's to all", async () => {
    const other = SERVICE.replace('Service:', 'Other:');

    expect(
      await listFlaggedIds(`Resources:${SERVICE}\n    ${buildIgnoreMetadata('[no-circuit-breaker]')}${other}`),
    ).toEqual(toFlagged('Other'));
    expect(await listFlaggedIds(`${buildIgnoreMetadata('no-circuit-breaker')}\nResources:${SERVICE}${other}`)).toEqual(
      CLEAR,
    );
  });

  test("every unknown rule in the template's Metadata is reported at its line", async () => {
    const { unchecked } = await checkText(`Resources: {}\n${buildIgnoreMetadata('[no-janitor, nojanitor, gateway]')}`);

    expect(unchecked).toMatchObject([
      { line: 2, reason: expect.stringContaining('nojanitor, which is not a rule') },
      { line: 2, reason: expect.stringContaining('gateway, which is not a rule') },
    ]);
  });

  test("an unknown rule in a resource's Metadata is reported", async () => {
    const { unchecked } = await checkText(`Resources:${SERVICE}\n    ${buildIgnoreMetadata('no-breaker')}`);

    expect(unchecked).toMatchObject([
      { id: 'Service', reason: expect.stringContaining('no-breaker, which is not a rule') },
    ]);
  });
});

test('a tag whose block starts on the next line is preserved', () => {
  expect(parseText('UserData:\n  Fn::Base64:\n    !Sub\n    |\n      echo ${Name}\n')).toEqual({
    UserData: { 'Fn::Base64': { 'Fn::Sub': 'echo ${Name}\n' } },
  });
});
