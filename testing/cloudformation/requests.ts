import { randomUUID } from 'node:crypto';
import type { Account } from '../account/account.ts';
import { SECOND } from '../account/clock.ts';
import type { LambdaFunction } from '../account/functions.ts';
import type { ReceivedResponse } from '../account/journal.ts';
import type { HttpReply, HttpRequest } from '../api/loopback.ts';
import type { Invoker } from '../runtime/invoker.ts';
import type { CustomResourceResponse } from './protocol.ts';
import { findPutViolations, SIGNATURE } from './response-validation.ts';
import type { RequestFields } from './response-validation.ts';

export const RESPONSE_PATH = '/response/';
export const MAX_SERVICE_TIMEOUT_SECONDS = 3600;

export interface DeliveryFaults {
  /** The response URL returns HTTP 500 to this many PUTs of each request. */
  failedPutCount?: number;
  /** Lambda delivers each of CloudFormation's requests twice. */
  duplicateDelivery?: boolean;
}

interface PendingRequest {
  readonly event: RequestFields;
  readonly complete: (response?: ReceivedResponse) => void;
  putCount: number;
}

/** Sends custom resource requests to functions, and implements their response URL. */
export class CustomResourceRequests {
  private readonly byPath = new Map<string, PendingRequest>();
  private readonly account: Account;
  private readonly invoker: Invoker;
  private readonly endpoint: string;
  private readonly faults: DeliveryFaults;

  constructor(account: Account, invoker: Invoker, endpoint: string, faults: DeliveryFaults) {
    this.account = account;
    this.invoker = invoker;
    this.endpoint = endpoint;
    this.faults = faults;
  }

  /** Adds `RequestId` and `ResponseURL`. Returns the first response, or `undefined` if it is invalid or times out. */
  async send(
    fn: LambdaFunction,
    fields: RequestFields,
    timeoutSeconds = MAX_SERVICE_TIMEOUT_SECONDS,
  ): Promise<ReceivedResponse | undefined> {
    const { clock, journal } = this.account;
    const RequestId = randomUUID();
    const path = RESPONSE_PATH + RequestId;
    const event = { ServiceToken: fn.FunctionArn, RequestId, ResponseURL: this.endpoint + path + SIGNATURE, ...fields };
    this.invoker.enqueue(fn, event);
    if (this.faults.duplicateDelivery) clock.scheduleTimer(SECOND / 2, () => this.invoker.enqueue(fn, event));

    const { promise, resolve } = Promise.withResolvers<ReceivedResponse | undefined>();
    const cancelTimeout = clock.scheduleTimer(timeoutSeconds * SECOND, () => {
      journal.protocolViolations.push(`${event.LogicalResourceId} never responded to its ${event.RequestType}`);
      resolve(undefined);
    });
    this.byPath.set(path, { event, complete: resolve, putCount: 0 });
    return promise.finally(cancelTimeout);
  }

  receive(put: HttpRequest): HttpReply {
    // With a keep-alive connection, `fetch` would set a timer that needlessly wakes the function.
    return { status: this.recordResponse(put), headers: { connection: 'close' } };
  }

  private recordResponse(put: HttpRequest): number {
    const { clock, journal } = this.account;
    const request = this.byPath.get(put.url.pathname);
    if (!request) return 403;
    request.putCount += 1;
    if (request.putCount <= (this.faults.failedPutCount ?? 0)) return 500;

    const { RequestType: requestType = '', LogicalResourceId: logicalId = '' } = request.event;
    const violations = findPutViolations(put, request.event);
    if (violations.length > 0) {
      journal.protocolViolations.push(
        ...violations.map((violation) => `The ${requestType} response of ${logicalId} ${violation}`),
      );
      request.complete();
      return 200;
    }
    const { Status, Reason, PhysicalResourceId, Data } = JSON.parse(put.body) as CustomResourceResponse;
    const fields = { status: Status, reason: Reason, physicalId: PhysicalResourceId, data: Data };
    const response = { at: clock.now, logicalId, requestType, ...fields };
    journal.responses.push(response);
    request.complete(response);
    return 200;
  }
}
