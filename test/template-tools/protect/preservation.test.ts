import * as fc from 'fast-check';
import { FAILSAFE_SCHEMA, constructFromEvents, EVENT_ID, parseEvents } from 'js-yaml';
import { countTransformedResources } from '../../../core/template/sam.ts';
import { generateTemplates } from './random-templates.ts';
import { protectText } from './support.ts';

/** Parses each scalar as its exact spelling, with its quotes, independently of the product's schema. */
function parseSpellings(text) {
  const events = parseEvents(text, {}).map((event) => {
    const isFragile = event.type === EVENT_ID.SCALAR && /^(\d|on$)/.test(text.slice(event.valueStart, event.valueEnd));
    const isQuoted = isFragile && /['"]/.test(text[event.valueStart - 1]);
    const quotedRange = isQuoted && { valueStart: event.valueStart - 1, valueEnd: event.valueEnd + 1 };
    return { ...event, ...quotedRange, tagStart: -1, tagEnd: -1 };
  });
  return JSON.parse(JSON.stringify(constructFromEvents(events, { source: text, schema: FAILSAFE_SCHEMA })[0]));
}

function removeAdditions({ Metadata, Resources, ...sections }, input, addedIds) {
  delete Metadata['eni-janitor'];
  for (const id of addedIds) delete Resources[id];
  for (const [id, resource] of Object.entries(Resources)) {
    const declared = input.Resources[id].DependsOn;
    const remaining = [resource.DependsOn ?? []].flat().filter((name) => !addedIds.includes(name));
    expect(remaining).toEqual([declared ?? []].flat());
    Resources[id] = { ...resource, DependsOn: declared };
  }
  return { ...sections, Metadata, Resources };
}

test('the output equals the input apart from the additions, and does not exceed 500 resources', async () => {
  const seen = { guarded: 0, limited: 0 };
  const property = fc.asyncProperty(generateTemplates(), async (input) => {
    const { text, template, added, exitCode } = await protectText(input);

    const expected = parseSpellings(input);
    expect(
      removeAdditions(
        parseSpellings(text),
        expected,
        added.map(({ id }) => id),
      ),
    ).toEqual(expected);
    const listLookupKeys = (data) => new Set(JSON.stringify(data).match(/(?<=\["Subnets",)[^,]+/g));
    expect(listLookupKeys(parseSpellings(text))).toEqual(listLookupKeys(expected));
    expect(countTransformedResources(template)).toBeLessThanOrEqual(500);
    seen[exitCode === 0 ? 'guarded' : 'limited'] += 1;
  });

  await fc.assert(property, { seed: 1, numRuns: 20 });

  expect(Math.min(seen.guarded, seen.limited)).toBeGreaterThan(2);
});
