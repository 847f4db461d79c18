import type { HttpRequest } from '../api/loopback.ts';
import type { CustomResourceEvent, CustomResourceResponse } from './protocol.ts';

const MAX_BYTES = 4096;
const MAX_ID_BYTES = 1024;

/** The query string of a presigned response URL, which a handler must send unchanged. */
export const SIGNATURE = '?X-Amz-Expires=7200&X-Amz-Signature=simulated%2Fsignature';

/** The request fields that a response is validated against. A forged or malformed request may lack any of them. */
export type RequestFields = Partial<Pick<CustomResourceEvent, 'StackId' | 'RequestId' | 'LogicalResourceId'>> & {
  RequestType?: string;
  PhysicalResourceId?: string;
};

function collectViolations(rules: Record<string, boolean>): string[] {
  return Object.keys(rules).filter((rule) => rules[rule]);
}

function parseResponse(body: string): Partial<CustomResourceResponse> {
  try {
    return { ...(JSON.parse(body) as object) };
  } catch {
    return {};
  }
}

/** Each violation completes the sentence "The response ...". */
export function findBodyViolations(body: string, request: RequestFields): string[] {
  const response = parseResponse(body);
  const { Status, Reason, PhysicalResourceId: id } = response;
  const echoed = ['StackId', 'RequestId', 'LogicalResourceId'] as const;
  const bytes = Buffer.byteLength(body);
  const deletedId = request.RequestType === 'Delete' ? request.PhysicalResourceId : undefined;
  return collectViolations({
    [`is ${bytes} bytes, over the limit of ${MAX_BYTES}`]: bytes > MAX_BYTES,
    'has no valid Status': Status !== 'SUCCESS' && Status !== 'FAILED',
    'is FAILED without a Reason': Status === 'FAILED' && !Reason,
    'does not echo the ids of the request': echoed.some((key) => key in request && response[key] !== request[key]),
    'has no valid PhysicalResourceId': typeof id !== 'string' || id === '' || Buffer.byteLength(id) > MAX_ID_BYTES,
    'changes the PhysicalResourceId on Delete': deletedId !== undefined && id !== deletedId,
  });
}

export function findPutViolations({ method, url, headers, body }: HttpRequest, request: RequestFields): string[] {
  const transport = collectViolations({
    'is not a PUT': method !== 'PUT',
    'has lost the signature in the query string': url.search !== SIGNATURE,
    'has a content type, which breaks the signature': Boolean(headers['content-type']),
    'has no content length': headers['content-length'] === undefined,
  });
  return [...transport, ...findBodyViolations(body, request)];
}
