// Sends a custom resource's response to CloudFormation.
import { request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { retryUntil } from '../core/util/async.ts';
import { SECOND } from '../core/util/time.ts';
import type { Clock } from '../core/util/time.ts';
import type { Request } from './protocol.ts';

export interface CustomResourceResponse {
  readonly status: 'SUCCESS' | 'FAILED';
  readonly physicalId: string;
  readonly reason?: string;
}

export class ResponseError extends Error {
  /** An HTTP status code, or the code of a network error. That error's message is omitted, as it may quote the URL. */
  readonly code: number | string;

  constructor(code: number | string) {
    super(`The response could not be sent: ${code}.`);
    this.code = code;
  }
}

const MAX_BODY_BYTES = 4096;
const MAX_REASON_LENGTH = 1000;
const PUT_TIMEOUT_MS = 10 * SECOND;
const RETRY_DELAYS_MS = [1, 2, 4, 8, 16].map((seconds) => seconds * SECOND);

function buildBody(request: Request, { status, physicalId, reason }: CustomResourceResponse): Buffer {
  const { StackId, RequestId, LogicalResourceId } = request;
  const encode = (Reason: string | undefined): Buffer =>
    Buffer.from(
      JSON.stringify({ Status: status, Reason, PhysicalResourceId: physicalId, StackId, RequestId, LogicalResourceId }),
    );
  const line = reason?.replace(/[^ -~]/g, '?').slice(0, MAX_REASON_LENGTH);
  const excessBytes = encode(line).length - MAX_BODY_BYTES;
  return encode(excessBytes > 0 ? line?.slice(0, -excessBytes) : line);
}

function putBody(url: URL, body: Buffer): Promise<void> {
  const request = url.protocol === 'https:' ? httpsRequest : httpRequest;
  // The URL is signed for an empty content type.
  const headers = { 'content-type': '', 'content-length': body.length };
  return new Promise((resolve, reject) => {
    request(url, { method: 'PUT', headers, signal: AbortSignal.timeout(PUT_TIMEOUT_MS) }, (response) => {
      const { statusCode = 0 } = response.resume();
      if (statusCode >= 200 && statusCode < 300) resolve();
      else reject(new ResponseError(statusCode));
    })
      .on('error', (error: NodeJS.ErrnoException) => reject(new ResponseError(error.code ?? error.name)))
      .end(body);
  });
}

/** Retries for about 30 seconds, and then throws a `ResponseError`, which makes Lambda deliver the request again. */
export function sendResponse(request: Request, response: CustomResourceResponse, clock: Clock): Promise<void> {
  const [url, body] = [new URL(request.ResponseURL), buildBody(request, response)];
  return retryUntil(
    clock,
    () => putBody(url, body),
    // A 403 means that the URL has expired. S3 returns 400 for a slow upload, which is worth a retry.
    (error, attempt) => (error instanceof ResponseError && error.code !== 403 ? RETRY_DELAYS_MS[attempt] : undefined),
  );
}
