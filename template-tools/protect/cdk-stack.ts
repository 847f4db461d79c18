// Mirrors templates as CDK stacks, for the construct to analyze. The stacks are never deployed.
import { CfnOutput, CfnParameter, CfnResource, NestedStack, Token } from 'aws-cdk-lib';
import type { Stack } from 'aws-cdk-lib';
import { countTransformedResources, getPropertiesWithGlobals } from '../../core/template/sam.ts';
import { getDependsOn, PLACEHOLDER } from '../../core/template/references.ts';
import { asJsonObject, asList, getPath, isJsonObject, replaceNodes } from '../../core/template/values.ts';
import { assertValid } from '../../lib/validation.ts';
import type { Template, TemplateTree } from './template.ts';

const MAX_RESOURCES = 500;

export interface StackCopy {
  readonly template: Template;
  readonly stack: Stack;
  /** An upper bound on the template's resources after the SAM transform, without the additions. */
  readonly resourceCount: number;
  /** The logical IDs of the resources that were in the stack before the construct ran. */
  readonly logicalIds: ReadonlySet<string>;
}

/** Converts each `Fn::Sub` to an `Fn::Join`, because the construct follows only `Ref` and `Fn::GetAtt`. */
export function expandSubs(value: unknown): unknown {
  return replaceNodes(value, (node) => {
    const [text, variables] = asList(getPath(node, 'Fn::Sub'));
    if (typeof text !== 'string') return undefined;
    const resolveName = (name: string): unknown =>
      expandSubs(getPath(variables, name)) ?? (name.includes('.') ? { 'Fn::GetAtt': name } : { Ref: name });
    const pieces = text
      .split(PLACEHOLDER)
      .map((piece, index) => (index % 2 === 1 ? resolveName(piece) : piece.replaceAll('${!', '${')))
      .filter((piece) => piece !== '');
    return pieces.length === 1 ? pieces[0] : { 'Fn::Join': ['', pieces] };
  });
}

/** Adds untyped resources, because `CfnInclude` rejects what it cannot parse. Returns one entry for each template. */
export function addTemplateToStack(stack: Stack, { template, nested }: TemplateTree): StackCopy[] {
  const { Parameters, Resources, Outputs, Globals } = asJsonObject(expandSubs(template));
  for (const [name, parameter] of Object.entries(asJsonObject(Parameters))) {
    const { Type, Default } = asJsonObject(parameter);
    const props = {
      type: typeof Type === 'string' ? Type : undefined,
      default: typeof Default === 'string' ? Default : undefined,
    };
    new CfnParameter(stack, `Parameter ${name}`, props).overrideLogicalId(name);
  }
  for (const [name, output] of Object.entries(asJsonObject(Outputs))) {
    const value = Token.asString(getPath(output, 'Value') ?? { Loop: output });
    new CfnOutput(stack, `Output ${name}`, { value: String(value) }).overrideLogicalId(name);
  }

  const logicalIds = new Set<string>();
  const resourceCount = countTransformedResources(template);
  const copies: StackCopy[] = [{ template, stack, logicalIds, resourceCount }];
  for (const [name, definition] of Object.entries(asJsonObject(Resources))) {
    // A macro's entry, such as Fn::Transform, has no type.
    if (!isJsonObject(definition) || typeof definition.Type !== 'string') continue;
    const properties = getPropertiesWithGlobals(definition, Globals);
    const child = nested?.get(name);
    const childStack = child && new NestedStack(stack, name);
    const resource = childStack?.nestedStackResource ?? new CfnResource(stack, name, { type: definition.Type });
    resource.overrideLogicalId(name);
    resource.addOverride('Properties', properties);
    for (const attribute of ['Condition', 'DeletionPolicy', 'Metadata']) {
      if (definition[attribute] !== undefined) resource.addOverride(attribute, definition[attribute]);
    }
    // Passed as references, so that the synthesized DependsOn has only what the construct adds.
    resource.addOverride(
      'After',
      getDependsOn(definition).map((Ref) => ({ Ref })),
    );
    if (child && childStack) copies.push(...addTemplateToStack(childStack, child));
    logicalIds.add(name);
  }

  assertValid(
    logicalIds.size <= MAX_RESOURCES,
    `a template has ${logicalIds.size} resources, and CloudFormation takes ${MAX_RESOURCES} at most.`,
  );
  // Placeholders for the resources that SAM generates, so that the construct counts them toward the limit.
  const generatedCount = resourceCount - logicalIds.size;
  for (let index = 0; index < generatedCount && logicalIds.size < MAX_RESOURCES; index += 1) {
    const name = `SamPlaceholder${index}`;
    new CfnResource(stack, name, { type: 'EniJanitor::Sam::Placeholder' }).overrideLogicalId(name);
    logicalIds.add(name);
  }
  return copies;
}
