import { SECOND } from '../../account/clock.ts';
import type { ReceivedResponse } from '../../account/journal.ts';
import { stringifyScalars } from '../protocol.ts';
import { createUnsupportedResource, ResourceFailure } from '../provider.ts';
import type { ResourceProvider, Provisioned, ResourceRequest } from '../provider.ts';
import { MAX_SERVICE_TIMEOUT_SECONDS } from '../requests.ts';

interface CustomProperties {
  readonly ServiceToken: string;
  readonly ServiceTimeout?: number | string;
}

type CustomRequest = ResourceRequest<CustomProperties>;

async function sendRequest(
  request: CustomRequest,
  functionArn: string,
  fields: { RequestType: string },
): Promise<ReceivedResponse> {
  const { account, requests, stack, properties } = request;
  const timeout = Number(properties.ServiceTimeout ?? MAX_SERVICE_TIMEOUT_SECONDS);
  if (!(timeout >= 1 && timeout <= MAX_SERVICE_TIMEOUT_SECONDS)) {
    throw new ResourceFailure(`ServiceTimeout must be between 1 and ${MAX_SERVICE_TIMEOUT_SECONDS}`);
  }
  const event = {
    StackId: stack.id,
    LogicalResourceId: request.logicalId,
    ResourceType: request.type,
    ResourceProperties: stringifyScalars(properties),
    ...fields,
  };
  const response = await requests.send(account.functions.get(functionArn), event, timeout);
  if (!response)
    throw new ResourceFailure('CloudFormation did not receive a valid response from your Custom Resource.');
  await account.clock.sleep(SECOND);
  if (response.status === 'SUCCESS') return response;
  throw new ResourceFailure(
    `Received response status [FAILED] from custom resource. Message returned: ${response.reason}`,
  );
}

function toProvisioned(
  request: CustomRequest,
  functionArn: string,
  response: ReceivedResponse,
): Provisioned<CustomProperties> {
  const existing = { PhysicalResourceId: response.physicalId };
  return {
    physicalId: response.physicalId,
    attributes: response.data,
    async update(next) {
      const fields = {
        RequestType: 'Update',
        ...existing,
        OldResourceProperties: stringifyScalars(request.properties),
      };
      return toProvisioned(next, functionArn, await sendRequest(next, functionArn, fields));
    },
    remove: () => sendRequest(request, functionArn, { RequestType: 'Delete', ...existing }),
  };
}

export const createCustomResource: ResourceProvider<CustomProperties> = async (request) => {
  const fn = await request.resolveProvider(request.type, request.properties.ServiceToken);
  if (!fn) return createUnsupportedResource(request);
  return toProvisioned(request, fn.FunctionArn, await sendRequest(request, fn.FunctionArn, { RequestType: 'Create' }));
};
