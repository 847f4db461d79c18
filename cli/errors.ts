/** A usage error or invalid input. The message is one sentence that names the cause. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
