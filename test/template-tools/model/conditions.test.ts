import { CLEAR, toFlagged, FUNCTION, NETWORK, SERVICE, listFlaggedIds } from '../support.ts';

const buildTemplate = (expression, resources = `Resources:${SERVICE}\n    Condition: Tested`) => `
Parameters:
  Stage: { Type: String, Default: preview }
  Size: { Type: String, AllowedValues: [small, large, true] }
Mappings: { Features: { Service: { Enabled: false } } }
Conditions:
  Never: !Equals [a, b]
  Production: !Equals [!Ref Stage, production]
  Tested: ${expression}
${resources}`;

test.each([
  '!Equals [a, b]',
  "!Equals [true, 'false']",
  "!Not [!Equals [1, '1']]",
  '!Not [!Equals [!Ref Stage, !Ref Stage]]',
  '!And [!Condition Production, !Condition Never]',
  '!Or [!Condition Never, !Equals [x, y]]',
  '!And [!Condition Production, !Not [!Equals [production, !Ref Stage]]]',
  '!And [!Condition Production, !Equals [preview, !Ref Stage]]',
  '!Equals [!FindInMap [Features, !Ref Stage, Enabled], true]',
  '!Equals [!Ref Size, medium]',
  '!Equals [!FindInMap [Features, Service, Enabled], true]',
])('a resource with the always-false condition %s is not reported', async (expression) => {
  expect(await listFlaggedIds(buildTemplate(expression))).toEqual(CLEAR);
});

test.each([
  '!Condition Production',
  '!Not [!Condition Never]',
  '!Or [!Condition Never, !Condition Production]',
  '!And [!Condition Production, !Equals [!Ref Size, large]]',
  '!Equals [!FindInMap [Features, !Ref Stage, Enabled, { DefaultValue: true }], true]',
  '!Equals [!Ref Size, large]',
  '!Equals [!Ref Size, yes]',
  '!Equals [!Ref AWS::Region, nowhere]',
  '!Condition Tested',
  '!Condition Undefined',
])('a resource with the condition %s is reported, regardless of parameter defaults', async (expression) => {
  expect(await listFlaggedIds(buildTemplate(expression))).toEqual(toFlagged('Service'));
});

test('an unreachable Fn::If branch is ignored', async () => {
  const sometimes = NETWORK + FUNCTION.replace(/\{.*/, '!If [Tested, $&, !Ref AWS::NoValue]');

  expect(await listFlaggedIds(buildTemplate('!Condition Never', sometimes))).toEqual(CLEAR);
  expect(await listFlaggedIds(buildTemplate('!Condition Production', sometimes))).toEqual(toFlagged('Worker'));
});

test('a chain of 150 conditions that each reference the previous one twice is evaluated without exponential time', async () => {
  const chain = Array.from({ length: 150 }, (_, n) => `\n  C${n + 1}: !And [!Condition C${n}, !Condition C${n}]`);

  expect(await listFlaggedIds(buildTemplate(`!Condition C150${chain.join('')}`))).toEqual(toFlagged('Service'));
});
