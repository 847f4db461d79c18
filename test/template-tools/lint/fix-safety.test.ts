import * as fc from 'fast-check';
import { hasCycle, samTemplates } from './random-sam.ts';
import { fixText, GATEWAY, NETWORK, parseText, buildResource, SERVICE } from '../support.ts';

test('--fix never adds a cycle to a SAM template', async () => {
  const seen = { fixed: 0, withheld: 0 };
  const property = fc.asyncProperty(samTemplates, async ({ text, dependencies }) => {
    const after = await fixText(text);

    const added = Object.entries(parseText(after.text).Resources).flatMap(([id, { DependsOn = [] }]) =>
      DependsOn.map((to) => [id, to]),
    );
    expect(hasCycle([...dependencies, ...added])).toBe(false);
    seen.fixed += added.length;
    if (hasCycle([...dependencies, ...[0, 1, 2].map((n) => [`Seed${n}`, `Policy${n}`])])) seen.withheld += 1;
  });

  await fc.assert(property, { seed: 1, numRuns: 100 });

  expect(seen.fixed).toBeGreaterThan(100);
  expect(seen.withheld).toBeGreaterThan(20);
});

const RACE = NETWORK + GATEWAY + buildResource('Address', 'AWS::EC2::EIP');

test.each([
  ['a timeout', `Resources:${buildResource('Seed', 'Custom::Seed')}`, 'slowest request'],
  ['a circuit breaker', `Resources:${SERVICE}`, 'several attempts'],
  ['the byte that makes a template too large to send', `${RACE}\n#`.padEnd(51_190, '-'), '51,200 bytes'],
  ['a dependency in a template with a macro', `Transform: Tags${RACE}`, 'macro'],
  [
    'a cycle through a resource that is never created',
    `Conditions: { Never: !Equals [a, b] }${RACE.replace('::InternetGateway', '$&\n    Metadata: !If [Never, !Ref Off, a]')}` +
      buildResource('Off', 'AWS::SNS::Topic', '', 'Condition: Never', 'DependsOn: Address'),
    'cycle',
  ],
  [
    'a cycle through an include',
    RACE.replace('::InternetGateway', '$&\n    Metadata: { Fn::Transform: { Name: AWS::Include } }'),
    'cycle',
  ],
])('--fix prints %s, and does not apply it', async (_, text, why) => {
  expect(await fixText(text)).toMatchObject({
    text,
    findings: [{ edits: [expect.anything()], manual: expect.stringContaining(why) }],
  });
});
