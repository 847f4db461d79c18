// A failed AWS API call, classified by how the caller can handle it.

/** `transient` is throttling, a 5xx status or a connection failure. `rejected` is any other error response. */
export type ApiErrorKind = 'denied' | 'credentials' | 'transient' | 'rejected';

export class ApiError extends Error {
  override readonly name = 'ApiError';
  readonly kind: ApiErrorKind;
  /** The IAM action, such as `ec2:DescribeSubnets`. */
  readonly action: string;
  readonly code: string;

  constructor(kind: ApiErrorKind, action: string, code: string, detail?: string) {
    super(`${action} failed: ${code}${detail ? ` (${detail})` : ''}`);
    this.kind = kind;
    this.action = action;
    this.code = code;
  }
}

export const isTransientError = (error: unknown): boolean => error instanceof ApiError && error.kind === 'transient';

/** For an optional read: returns `undefined` on a non-retryable ApiError. A transient error is rethrown for a retry. */
export async function ignoreNonRetryableError<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read;
  } catch (error) {
    if (error instanceof ApiError && !isTransientError(error)) return undefined;
    throw error;
  }
}

/** Collects the ApiErrors of optional reads, so that the caller can continue and report them. */
export class ErrorCollector {
  readonly errors: ApiError[] = [];

  async tryCall<T>(read: () => Promise<T>): Promise<T | undefined> {
    try {
      return await read();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.errors.push(error);
      return undefined;
    }
  }
}
