import { isStackDeleted } from '../../account/stack-record.ts';
import { createUnsupportedResource, ResourceFailure } from '../provider.ts';
import type { NestedStack, ResourceProvider, Provisioned, ResourceRequest } from '../provider.ts';
import type { Properties } from '../template.ts';
import { ENI_CONSUMER_PROVIDERS } from './eni-consumers.ts';

const ROTATION_APPLICATION = /:applications\/SecretsManager\w*Rotation/;

interface StackProperties extends Properties {
  /** An object where it names an application in the Serverless Application Repository. */
  readonly TemplateURL?: string | { ApplicationId?: string };
  readonly Parameters?: Properties;
}

async function deployNestedStack(
  request: ResourceRequest<StackProperties>,
  existing?: NestedStack,
): Promise<Provisioned<StackProperties>> {
  const { account, stack, logicalId } = request;
  const { TemplateURL, Parameters } = request.properties;
  const location = (typeof TemplateURL === 'string' ? TemplateURL : TemplateURL?.ApplicationId) ?? '';
  const nesting = { logicalId, parameters: Object.keys(Parameters ?? {}) };
  const source = location ? request.source.findNested(location, nesting) : undefined;
  if (!source) {
    const rotation = ROTATION_APPLICATION.test(location) ? ENI_CONSUMER_PROVIDERS.SecretsManagerRotation : undefined;
    return (rotation ?? createUnsupportedResource)(request);
  }
  const child = existing ?? request.nest(`${stack.name}-${logicalId}-${account.names.generateSuffix()}`);
  const isComplete = await child.apply(source, Parameters);

  const { id, outputs } = child.record;
  return {
    physicalId: id,
    failure: isComplete ? undefined : `Embedded stack ${id} was not successfully created or updated.`,
    attributes: Object.fromEntries(Object.entries(outputs).map(([name, value]) => [`Outputs.${name}`, value])),
    update: (next) => deployNestedStack(next, child),
    async remove() {
      await child.destroy();
      if (isStackDeleted(child.record)) return;
      throw new ResourceFailure(`Embedded stack ${id} was not successfully deleted: ${child.record.statusReason}`);
    },
  };
}

export const createNestedStack: ResourceProvider<StackProperties> = (request) => deployNestedStack(request);
