export const EXIT = {
  clear: 0,
  /** An AWS call or a file operation failed. */
  error: 1,
  /** A usage error, or invalid input. */
  usageError: 2,
  /** Manual action is required. */
  blocked: 3,
  /** Only orphaned or draining ENIs remain. */
  pending: 4,
} as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];
