// Fetches, once each, the stacks, templates and exports that the evaluator of deployed values needs.
import { fetchDeployedValue } from '../../core/stack/deployed-values.ts';
import type { DeployedStack } from '../../core/stack/deployed-values.ts';
import type { TreeRecord } from '../../core/stack/stack-tree.ts';
import { parseDeployedTemplate } from '../../core/template/parse.ts';
import type { Session } from './session.ts';

/** Returns `undefined` if the value of `expression` in the stack `stackId` cannot be determined. */
export type ValueResolver = (expression: unknown, stackId: string) => Promise<string[] | undefined>;

export function createValueResolver(resources: readonly TreeRecord[], session: Session): ValueResolver {
  const stacks = new Map<string, Promise<DeployedStack>>();
  const exportValues = new Map<string, Promise<string | undefined>>();
  const readStack = async (stackId: string): Promise<DeployedStack> => ({
    stack: await session.stacks.describeStack(stackId),
    template: parseDeployedTemplate(await session.stacks.getTemplate(stackId)),
    resources,
  });
  return async (expression, stackId) => {
    if (expression === undefined) return [];
    return fetchDeployedValue(expression, await stacks.getOrInsertComputed(stackId, readStack), {
      getExport: (name) => exportValues.getOrInsertComputed(name, () => session.stacks.getExportValue(name)),
      getOutput: session.stacks.getOutput,
    });
  };
}
