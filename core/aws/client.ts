// The configuration, pagination and error handling that all SDK clients share.
import type { Agent } from 'node:http';
import { SECOND } from '../util/time.ts';
import { ApiError } from '../model/api-error.ts';
import type { ApiErrorKind } from '../model/api-error.ts';

export interface HttpAgents {
  readonly httpAgent: Agent;
  readonly httpsAgent: Agent;
}

/** An omitted field comes from the SDK's default provider chain. */
export interface Connection {
  readonly profile?: string;
  readonly region?: string;
  readonly credentials?: () => Promise<{ accessKeyId: string; secretAccessKey: string }>;
  readonly agents?: HttpAgents;
  readonly logger?: Record<'debug' | 'info' | 'warn' | 'error', (entry: object) => void>;
}

const REQUEST_TIMEOUT_MS = 15 * SECOND;

/** By default, the SDK has no timeouts. */
const TIMEOUTS = {
  connectionTimeout: 5 * SECOND,
  requestTimeout: REQUEST_TIMEOUT_MS,
  socketTimeout: REQUEST_TIMEOUT_MS,
  throwOnRequestTimeout: true,
};

interface ClientConfig extends Omit<Connection, 'agents'> {
  readonly maxAttempts: number;
  readonly requestHandler: typeof TIMEOUTS & Partial<HttpAgents>;
}

export const buildClientConfig = ({ agents, ...connection }: Connection, maxAttempts = 4): ClientConfig => ({
  ...connection,
  maxAttempts,
  requestHandler: { ...TIMEOUTS, ...agents },
});

/** Returns the items of every page, or throws. `getItems` runs as each page arrives, so that responses are not retained. */
export function readAllPages<Page, Item>(
  action: string,
  pages: AsyncIterable<Page>,
  getItems: (page: Page) => Item[] | undefined | Promise<Item[] | undefined>,
): Promise<Item[]> {
  return wrapSdkErrors(action, async () => {
    const items: Item[] = [];
    for await (const page of pages) items.push(...((await getItems(page)) ?? []));
    return items;
  });
}

interface SdkError extends Error {
  readonly code?: string;
  readonly $fault?: string;
  readonly $metadata?: { readonly httpStatusCode?: number };
}

const ACCESS_DENIED_CODES = /^(UnauthorizedOperation|AccessDenied(Exception)?|OptInRequired)$/;
const CREDENTIAL_ERROR_CODES =
  /^(AuthFailure|ExpiredToken(Exception)?|RequestExpired|InvalidClientTokenId|UnrecognizedClientException|SignatureDoesNotMatch|InvalidSignatureException|(Credentials|Token)ProviderError)$/;
const THROTTLING_CODES = /^(RequestLimitExceeded|Throttling(Exception)?|TooManyRequestsException|RequestThrottled)$/;

function classifyError({ name, $fault, $metadata }: SdkError): ApiErrorKind {
  if (ACCESS_DENIED_CODES.test(name)) return 'denied';
  if (CREDENTIAL_ERROR_CODES.test(name)) return 'credentials';
  const status = $metadata?.httpStatusCode ?? 0;
  return $fault && status >= 400 && status < 500 && status !== 429 && !THROTTLING_CODES.test(name)
    ? 'rejected'
    : 'transient';
}

/** The SDK adds `$metadata` to any error between sending a request and parsing its response, but not to a credentials error. */
function isSdkError(error: SdkError): boolean {
  if (error.$metadata !== undefined || CREDENTIAL_ERROR_CODES.test(error.name)) return true;
  return error.code !== undefined && !/^(Type|Range)Error$/.test(error.name);
}

/** Converts an SDK error from `calls` to an `ApiError`. Any other error is a bug, and is rethrown with its stack trace. */
export async function wrapSdkErrors<T>(action: string, calls: () => Promise<T>): Promise<T> {
  try {
    return await calls();
  } catch (thrown) {
    const error = thrown as SdkError;
    if (error instanceof ApiError || !isSdkError(error)) throw error;
    const kind = classifyError(error);
    // Keep only messages from AWS: a parser error may quote the response, and ListFunctions returns environment variables.
    const detail = error.$fault || kind === 'credentials' ? error.message.slice(0, 300) : undefined;
    throw new ApiError(kind, action, error.code ?? error.name, detail);
  }
}

/** Returns `undefined` if `call` fails with `ResourceNotFoundException`. */
export async function ignoreNotFound<T>(call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof ApiError && error.code === 'ResourceNotFoundException') return undefined;
    throw error;
  }
}
