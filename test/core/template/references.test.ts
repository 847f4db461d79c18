import { parseTemplate } from '../../../core/template/parse.ts';
import { findDependencies, findReferencedNames } from '../../../core/template/references.ts';
import { collectNodes } from '../../../core/template/values.ts';

test("a resource's dependencies include every reference, but no Fn::Sub variable, literal or pseudo parameter", () => {
  const definition = parseTemplate(`
    DependsOn: Awaited
    Metadata: { Note: !Ref InMetadata }
    Properties:
      A: !GetAtt Stack.Outputs.Id
      B: !Sub ['\${Free.Arn} \${Own} \${!Literal} \${AWS::Region}', { Own: !Ref Passed }]
      C: { 'Fn::GetAtt': [Listed, !Ref Attribute] }`);
  expect(findDependencies(definition).sort().join(' ')).toBe('Attribute Awaited Free InMetadata Listed Passed Stack');
});

test('a class instance is not searched for references', () => {
  const reference = new (class {
    inside = { Ref: 'Hidden' };
  })();
  expect(collectNodes([reference])).toContain(reference);
  expect(findReferencedNames([reference, structuredClone({ Ref: 'Plain' })])).toEqual(['Plain']);
});
