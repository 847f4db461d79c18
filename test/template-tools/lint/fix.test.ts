import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { dump } from 'js-yaml';
import { checkPath, fixText, GATEWAY, NETWORK, parseText, buildResource, saveFile, saveDirectory } from '../support.ts';

const BEFORE = `# Café orders
Resources:   # all of them

  # For the partner's firewall.
  Address:
    Type: "AWS::EC2::EIP"  # static
    # Never changes.
    Properties:
      PublicIpv4Pool: !ImportValue    pool
      Account: 012345678901
      Enabled: yes${GATEWAY}
`;
const AFTER = BEFORE.replace('    # Never', '    DependsOn:\n      - Attachment\n$&');

test.each([
  ['LF', (text) => text],
  ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
  ['CR', (text) => text.replaceAll('\n', '\r')],
  ['mixed line endings', (text) => text.replace('\n', '\r\n')],
  ['a byte-order mark', (text) => `\ufeff${text}`],
  ['no final line break', (text) => text.trimEnd()],
])('--fix preserves every existing byte of a file with %s', async (_, saved) => {
  expect(await fixText(saved(BEFORE))).toMatchObject({ exitCode: 0, text: saved(AFTER) });
});

test('replacing the last line preserves its comment and adds no line break', async () => {
  const { text } = await fixText(
    `${NETWORK}${GATEWAY}${buildResource('Address', 'AWS::EC2::EIP', '', 'DependsOn: Vpc # why')}`,
  );

  expect(text).toMatch(/DependsOn:\n {6}- Attachment\n {6}- Vpc # why$/);
});

test('--fix lists the fixed and the remaining findings, and exits with 3 if any remain', async () => {
  const retained = buildResource('Server', 'AWS::EC2::Instance', 'SubnetId: !Ref SubnetA', 'DeletionPolicy: Retain');

  const { exitCode, fixed, findings, printed, text } = await fixText(
    NETWORK + GATEWAY + buildResource('Address', 'AWS::EC2::EIP') + retained,
  );

  expect(exitCode).toBe(3);
  expect(fixed).toMatchObject([{ id: 'Address', rule: 'gateway-race' }]);
  expect(findings).toMatchObject([{ id: 'Server', line: text.split('\n').indexOf('  Server:') + 1 }]);
  expect(printed.join('\n')).toMatch(
    /fixed gateway-race: Address[^]*Not fixed[^]*1 finding left in 1 template; 1 fixed\.$/,
  );
});

test('an ignored rule is not fixed, and a file with nothing to fix is not written', async () => {
  const file = saveFile(BEFORE);
  const { ino } = statSync(file);

  expect(await checkPath(file, { fix: true, ignore: ['gateway-race'] })).toMatchObject({ fixed: [] });
  expect(statSync(file).ino).toBe(ino);
});

test('--fix replaces the file atomically, and preserves its mode and symbolic links', async () => {
  const directory = saveDirectory({ 'real.yaml': BEFORE });
  const [real, link] = [join(directory, 'real.yaml'), join(directory, 'link.yaml')];
  chmodSync(real, 0o640);
  symlinkSync('real.yaml', link);
  const { ino } = statSync(real);

  await checkPath(link, { fix: true });

  expect(readFileSync(real, 'utf8')).toBe(AFTER);
  expect(statSync(real).ino).not.toBe(ino);
  expect(statSync(real).mode & 0o777).toBe(0o640);
  expect(lstatSync(link).isSymbolicLink()).toBe(true);
  expect(readdirSync(directory)).toHaveLength(2);
});

test('an invalid file does not prevent the others from being fixed', async () => {
  const directory = saveDirectory({ 'a.yaml': `${BEFORE}    Metadata: [`, 'b.yaml': BEFORE });

  expect(await checkPath(directory, { fix: true })).toMatchObject({ exitCode: 2, fixed: [{ id: 'Address' }] });
});

test('--fix does not modify a file that is not UTF-8', async () => {
  const bytes = Buffer.from(BEFORE, 'latin1');
  const file = saveFile(bytes);

  expect((await checkPath(file, { fix: true })).findings).toMatchObject([{ manual: expect.stringContaining('UTF-8') }]);
  expect(readFileSync(file)).toEqual(bytes);
});

test.each([
  [
    'an alias',
    `Metadata: &shared [Gateway]\nResources:${GATEWAY}\n  A: { Type: AWS::EC2::EIP, DependsOn: *shared }`,
    'anchor',
  ],
  ['an anchor that is used', `Resources:${GATEWAY}\n  A: &shared { Type: AWS::EC2::EIP }\nMetadata: *shared`, 'anchor'],
  [
    'a merged entry',
    `Metadata: &shared { Type: AWS::EC2::EIP, DependsOn: Gateway }\nResources:${GATEWAY}\n  A: { <<: *shared }`,
    'anchor',
  ],
  [
    'a comment',
    `${NETWORK}${GATEWAY}${buildResource('A', 'AWS::EC2::EIP', '', 'DependsOn: # why', '  Vpc')}`,
    'comment',
  ],
])('a fix that would rewrite %s is not applied', async (_, text, why) => {
  expect(await fixText(text)).toMatchObject({ text, findings: [{ manual: expect.stringContaining(why) }] });
});

test('--fix adds a key next to a merge key', async () => {
  const { text } = await fixText(
    `Metadata: &shared { Type: AWS::EC2::EIP }\nResources:${GATEWAY}\n  A: { <<: *shared }`,
  );

  expect(text).toContain('A: { DependsOn: [Attachment], <<: *shared }');
});

const buildCustomResource = (name, ...policyAttributes) =>
  buildResource(`${name}Handler`, 'AWS::Lambda::Function', `Role: !Ref ${name}Role`) +
  buildResource(`${name}Policy`, 'AWS::IAM::Policy', `Roles: [!Ref ${name}Role]`, ...policyAttributes) +
  buildResource(name, 'Custom::Seed', `ServiceToken: !GetAtt ${name}Handler.Arn, ServiceTimeout: 60`);

test('only one of two fixes that together would create a cycle is applied', async () => {
  const { text } = await fixText(
    `Resources:${buildCustomResource('A', 'DependsOn: B')}${buildCustomResource('B', 'DependsOn: A')}`,
  );

  const { A, B } = parseText(text).Resources;
  expect([A.DependsOn, B.DependsOn]).toEqual([['APolicy'], undefined]);
});

test('--fix gives the same data for any YAML layout, and is idempotent', async () => {
  const route = buildResource('Link', 'AWS::EC2::SubnetRouteTableAssociation', 'SubnetId: !Ref SubnetA');
  const seed = buildCustomResource('Seed').replace(
    'Role: !Ref SeedRole',
    '$&, VpcConfig: { SubnetIds: [!Ref SubnetA] }',
  );
  const text =
    NETWORK +
    GATEWAY +
    buildResource('Janitor', 'Custom::EniJanitor', '', 'DependsOn: [SubnetA]') +
    route +
    seed +
    buildResource('Address', 'AWS::EC2::EIP', '', 'DependsOn: [Vpc]');
  const expected = parseText((await fixText(text)).text);
  expect(expected.Resources.Seed.DependsOn.sort()).toEqual(['Link', 'SeedPolicy']);
  const layouts = fc.record({
    indent: fc.integer({ min: 1, max: 5 }),
    flowLevel: fc.integer({ min: -1, max: 5 }),
    seqNoIndent: fc.boolean(),
    forceQuotes: fc.boolean(),
    lineEnd: fc.constantFrom('\n', '\r\n', '  \n', ' # note\n', '\n\n', '\n# note\n'),
  });

  await fc.assert(
    fc.asyncProperty(layouts, async ({ lineEnd, ...options }) => {
      const before = dump(parseText(text), options).replaceAll('\n', lineEnd);
      const after = await fixText(before);

      expect(after).toMatchObject({ exitCode: 0, findings: [] });
      const data = parseText(after.text);
      data.Resources.Seed.DependsOn.sort();
      expect(data).toEqual(expected);
      expect(after.text.split('# note')).toHaveLength(before.split('# note').length);
      expect((await fixText(after.text)).text).toBe(after.text);
    }),
    { seed: 1, numRuns: 60 },
  );
});
