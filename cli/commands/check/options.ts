export const FORMATS = ['text', 'json', 'sarif', 'github'] as const;
export const FAIL_LEVELS = ['none', 'error', 'warning', 'unchecked'] as const;

export interface CheckOptions {
  readonly ignore?: readonly string[];
  readonly exclude?: readonly string[];
  readonly fix?: boolean;
  readonly format?: (typeof FORMATS)[number];
  /** Each level includes the previous ones. */
  readonly failOn?: (typeof FAIL_LEVELS)[number];
}
